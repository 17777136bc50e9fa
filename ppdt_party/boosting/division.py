"""Division by a shared number, through a public table of reciprocals."""

from dataclasses import replace

from ppdt_core.floats import FloatFormat
from ppdt_core.learning.boosting.public_tables import Divisor, Entries
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.exact import entries_at, entries_of_few, float_codes, rounded_off
from ppdt_party.mpc.sharing.shares import Shares


def reciprocals_of(engine: Engine, denominators: Shares, divisor: Divisor) -> Shares:
    return entries_at(engine, divisor.entries, float_codes(engine, denominators, divisor.format))


def reciprocals_of_nodes(
    engine: Engine, table: Entries, form: FloatFormat, hessians: Shares, dropped: int, added: int
) -> Shares:
    """The entries for (hessians >> dropped) + added. A code ignores low bits at no cost."""
    wide = replace(form, bits=form.bits + dropped, low=form.low + dropped)
    least = added << dropped
    return entries_of_few(engine, table, hessians + engine.constant(least), wide, least)


def divided(engine: Engine, numerators: Shares, denominators: Shares, divisor: Divisor) -> Shares:
    reciprocals = reciprocals_of(engine, denominators, divisor)
    return rounded_off(engine, engine.multiply(numerators, reciprocals), divisor.shift)

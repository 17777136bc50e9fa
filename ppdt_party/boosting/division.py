"""Division by a shared number, through a public table of reciprocals."""

from ppdt_core.learning.boosting.public_tables import Divisor
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.exact import entries_at, float_codes, rounded_off
from ppdt_party.mpc.sharing.shares import Shares


def reciprocals_of(engine: Engine, denominators: Shares, divisor: Divisor) -> Shares:
    return entries_at(engine, divisor.entries, float_codes(engine, denominators, divisor.format))


def divided(engine: Engine, numerators: Shares, denominators: Shares, divisor: Divisor) -> Shares:
    reciprocals = reciprocals_of(engine, denominators, divisor)
    return rounded_off(engine, engine.multiply(numerators, reciprocals), divisor.shift)

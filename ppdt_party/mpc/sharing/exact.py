"""Arithmetic on shares that never rounds at random, so that it repeats what whole numbers give.

Every function here opens nothing. Gives: the holders, shares. Learns: nobody anything.
"""

import numpy as np
from numpy.typing import NDArray

from ppdt_core.floats import FloatFormat
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import words


@computation
def rounded_down(engine: Engine, x: Shares, drop: int) -> Shares:
    """As `Engine.rounded_down`, where `drop` may also be 0."""
    return engine.rounded_down(x, drop) if drop else x


def rounded_off(engine: Engine, x: Shares, drop: int) -> Shares:
    """x / 2**drop to the nearest whole number. A half goes up."""
    return rounded_down(engine, x + engine.constant(1 << drop >> 1), drop)


@computation
def clipped(engine: Engine, x: Shares, lower: Shares, upper: Shares, bits: int) -> Shares:
    """For lower <= upper, where no difference of the three reaches 2**bits."""
    excess = Shares.stack([x - lower, upper - x])
    ((below, above),) = keep_numbers(engine, engine.is_negative(excess, bits), excess)
    return x - below + above


@computation
def float_codes(engine: Engine, x: Shares, form: FloatFormat) -> XorShares:
    """Labels of `form.codes(x)`."""
    return codes_of_wires(engine, float_wires(engine, x, form), form)


def float_wires(engine: Engine, x: Shares, form: FloatFormat) -> XorShares:
    """The bits of x on which its code depends, lowest first."""
    return engine.wires_of(x, form.low, form.mantissa + form.octaves - 1)


def codes_of_wires(
    engine: Engine, wires: XorShares, form: FloatFormat, is_wanted: XorShares | None = None
) -> XorShares:
    """The codes of `float_wires`. A number that is not wanted gets the last code of the table.

    1. [clear] says for each octave whether it and all above it are 0. It changes at the top bit.
       For a number that is not wanted it is 0 from the start, and never changes.
    2. Where it changes, it selects that octave's number and the bits that follow the top one.
    """
    falling = engine.negated(wires[form.mantissa :][::-1])
    if is_wanted is None:
        clear = XorShares.concatenate(
            [engine.negated(wires.blank(1)), engine.running_ands(falling)]
        )
    else:
        clear = engine.running_ands(XorShares.concatenate([is_wanted[None], falling]))
    # From here on the lowest octave comes first. It is taken if all the others are clear.
    clear = XorShares.concatenate([wires.blank(1), clear[::-1]])
    is_octave = clear[1:] ^ clear[:-1]

    mantissas = engine.window(is_octave, wires, _mantissa_starts(form), form.mantissa)
    octaves = np.arange(form.octaves, dtype=np.uint16).reshape(-1, *[1] * (len(wires.shape) - 1))
    codes = is_octave.choose(octaves << np.uint16(form.mantissa))
    unwanted = engine.negated(clear[-1]).choose(np.array([form.table_length - 1], np.uint16))
    return codes.group_xors(np.array([form.octaves]))[0] ^ mantissas.astype(np.uint16) ^ unwanted


def entries_of_few(
    engine: Engine, table: NDArray[np.int64], x: Shares, form: FloatFormat, least: int
) -> Shares:
    """The entries at the codes of a flat x >= `least`, in half the rounds of `float_codes`.

    It makes a comparison and a look-up for every octave, so it is for few numbers.

    1. [wires] are the bits of x. Meanwhile, comparisons with powers of two give [is_octave].
    2. Each octave looks up its own [mantissa], in a table that has zeros unless it [is_octave].
    """
    lowest = max((least >> form.low).bit_length() - form.mantissa, 0)
    octaves = np.arange(min(lowest, form.octaves - 1), form.octaves)
    starts = engine.constant(1 << form.low + form.mantissa - 1 + octaves[1:, None])
    wires, is_below = engine.side_by_side(
        lambda: float_wires(engine, x, form),
        lambda: engine.is_negative(x - starts, form.bits),
    )
    never = wires.blank(1)
    is_below = XorShares.concatenate([never, is_below, engine.negated(never)])
    is_octave = (is_below[1:] ^ is_below[:-1]).astype(np.uint16)
    places = np.take(_mantissa_starts(form), octaves) + np.arange(form.mantissa)[:, None]
    index = label_of(wires[places]) ^ is_octave << form.mantissa
    by_octave = words(table).reshape(-1, 1 << form.mantissa)[octaves]
    return engine.look_up(np.hstack([np.zeros_like(by_octave), by_octave]), index).sum(axis=0)


def _mantissa_starts(form: FloatFormat) -> tuple[int, ...]:
    """For each octave, the lowest wire of its mantissa. The first two octaves have the same."""
    return (0, *range(form.octaves - 1))


def entries_at(engine: Engine, table: NDArray[np.int64], index: XorShares) -> Shares:
    """`Engine.look_up` in one table, for an index of any shape."""
    return engine.look_up(words(table)[None], index.reshape(1, -1)).reshape(*index.shape)


def label_of(wires: XorShares) -> XorShares:
    """Up to 16 bits along the first axis, lowest first, as one label."""
    label = XorShares.zeros(*wires.shape[1:], word=np.uint16)
    for place, wire in enumerate(wires):
        label ^= wire.astype(np.uint16) << place
    return label


@computation
def numbers_of_columns(engine: Engine, columns: list[Residues]) -> Shares:
    """(columns, rows): the same numbers, shared modulo 2**64.

    The two residues add up to the number, or to the number plus the modulus.
    """
    sums = Shares.stack([column.widened() for column in columns])
    moduli = engine.constant([[column.modulus] for column in columns])
    bits = max(column.modulus for column in columns).bit_length()
    has_wrapped = engine.negated(engine.is_negative(sums - moduli, bits))
    return sums - keep_numbers(engine, has_wrapped, moduli)[0]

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
def rounded_down(engine: Engine, x: Shares, drop: int, ignored: int = 0) -> Shares:
    """As `Engine.rounded_down`, where `drop` may also be 0."""
    return engine.rounded_down(x, drop, ignored) if drop else x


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
    """Labels of `form.codes(x)`.

    1. [wires] are the bits of x.
    2. [clear] says for each octave whether it and all above it are 0. It changes at x's top bit.
    3. Where it changes, it selects that octave's number and the bits that follow the top one.
    """
    wires = engine.wires_of(x, form.low, form.mantissa + form.octaves - 1)
    clear = engine.running_ands(engine.negated(wires[form.mantissa :][::-1]))
    # From here on the lowest octave comes first. It is taken if all the others are clear.
    nothing_above = engine.negated(wires.blank(1))
    clear = XorShares.concatenate([wires.blank(1), clear[::-1], nothing_above])
    is_octave = clear[1:] ^ clear[:-1]

    first_bits = np.maximum(np.arange(form.octaves) - 1, 0)
    mantissas = XorShares.zeros(form.octaves, *x.shape, word=np.uint8)
    for place in range(form.mantissa):
        mantissas ^= wires[first_bits + place] << place
    _, (chosen,) = engine.keep(is_octave, Shares.zeros(0, *is_octave.shape), mantissas[None])
    octaves = np.arange(form.octaves, dtype=np.uint16).reshape(-1, *[1] * len(x.shape))
    codes = chosen.astype(np.uint16) ^ is_octave.choose(octaves << np.uint16(form.mantissa))
    return codes.group_xors(np.array([form.octaves]))[0]


def entries_at(engine: Engine, table: NDArray[np.int64], index: XorShares) -> Shares:
    """`Engine.look_up` in one table, for an index of any shape."""
    return engine.look_up(words(table)[None], index.reshape(1, -1)).reshape(*index.shape)


def label_of(wires: XorShares) -> XorShares:
    """Up to 16 bits along the first axis, lowest first, as one label."""
    label = XorShares.zeros(*wires.shape[1:], word=np.uint16)
    for place, wire in enumerate(wires):
        label ^= wire.astype(np.uint16) << place
    return label


def all_set(engine: Engine, wires: XorShares) -> XorShares:
    """The AND along the first axis."""
    return engine.all_set(wires)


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

"""Whole numbers that are too wide for a word, as shared *limbs* along the first axis.

A number is the sum of its limbs, where each counts 2**LIMB_BITS times as much as the one before.
Limbs may be negative or much wider than that, so adding numbers needs no carry.

Every function here opens nothing. Gives: the holders, shares. Learns: nobody anything.
"""

import numpy as np

from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import rounded_down, rounded_off
from ppdt_party.mpc.sharing.selection import keep_numbers, tournament
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import Words, words

LIMB_BITS = 14
LIMBS_IN_WORD = 4
WORD_BITS = LIMB_BITS * LIMBS_IN_WORD

_LEAST_WINDOW_BITS = WORD_BITS - LIMB_BITS - 2
_KEPT_BITS = 24  # of a double's mantissa
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023  # of a double, in IEEE 754


def limbs_of(number: int, count: int) -> Words:
    """In the clear. The last limb has the sign, and all that the others leave."""
    low = [(number >> LIMB_BITS * place) % (1 << LIMB_BITS) for place in range(count - 1)]
    return words(np.array([*low, number >> LIMB_BITS * (count - 1)], np.int64))


@computation
def split(engine: Engine, x: Shares) -> Shares:
    """The narrow limbs of words, for |x| < 2**WORD_BITS."""
    above = [rounded_down(engine, x, LIMB_BITS * place) for place in range(LIMBS_IN_WORD)]
    limbs = Shares.stack(above)
    limbs[:-1] -= limbs[1:] << LIMB_BITS
    return limbs


@computation
def narrowed(engine: Engine, limbs: Shares) -> Shares:
    """The same numbers in limbs of little more than 2**(LIMB_BITS - 1), from limbs below 2**61.

    All limbs carry at once, to the nearest multiple. Each pass leaves the carries LIMB_BITS
    narrower, and so a few passes do for a number of any length.
    """
    limbs = Shares.concatenate([limbs, limbs.blank(LIMBS_IN_WORD)])
    for _ in range(LIMBS_IN_WORD):
        carries = rounded_off(engine, limbs[:-1], LIMB_BITS)
        limbs[:-1] -= carries << LIMB_BITS
        limbs[1:] += carries
    return limbs


@computation
def squared(engine: Engine, limbs: Shares) -> Shares:
    """For narrow limbs, which are at most 2**LIMB_BITS either way."""
    first, second = np.triu_indices(len(limbs))
    products = engine.multiply_narrow(limbs[first], LIMB_BITS + 1, limbs[second])
    squares = limbs.blank(2 * len(limbs) - 1)
    for one, other, product in zip(first, second, products.split([1] * len(first)), strict=True):
        squares[[one + other]] += product if one == other else product * 2
    return squares


@computation
def multiplied(engine: Engine, narrow: Shares, other: Shares) -> Shares:
    """Of numbers in narrow limbs, and numbers whose limbs are below 2**(2 * LIMB_BITS + 4)."""
    terms = engine.multiply_narrow(narrow[None], LIMB_BITS + 1, other[:, None])
    limbs = narrow.blank(len(narrow) + len(other) - 1)
    for place, term in enumerate(terms):
        limbs[place : place + len(narrow)] += term
    return limbs


def total(one: Shares, other: Shares) -> Shares:
    length = max(len(one), len(other))
    return padded(one, length) + padded(other, length)


def padded(limbs: Shares, count: int) -> Shares:
    return Shares.concatenate([limbs, limbs.blank(count - len(limbs))])


@computation
def doubles(engine: Engine, limbs: Shares, exponents: Shares) -> Shares:
    """The bits of the double for each number times 2**exponent, to about seven digits.

    No number may be negative. Opened limbs would show what went into a sum, and an opened whole
    number would show its unit. A double shows only the number.

    1. Each limb and the three below it make a [window]. The highest that is large enough wins.
    2. It is doubled once for each power of two that it is [below], which gives the [mantissa].
    """
    limbs = narrowed(engine, limbs)
    extended = Shares.concatenate([limbs.blank(LIMBS_IN_WORD - 1), limbs])
    windows = limbs.blank(len(limbs))
    for place in range(LIMBS_IN_WORD):
        windows += extended[place : place + len(limbs)] << LIMB_BITS * place
    places = np.arange(len(limbs))[:, None] + 1 - LIMBS_IN_WORD
    shifts = engine.constant(LIMB_BITS * places) + exponents

    def is_large(numbers: Shares) -> XorShares:
        return engine.is_negative(engine.constant(1 << _LEAST_WINDOW_BITS) - numbers, WORD_BITS + 1)

    ((window,), (shift,)), _ = tournament(
        engine,
        Shares.stack([windows, shifts]),
        XorShares.zeros(0, *windows.shape, word=np.uint8),
        [len(windows)],
        lambda later, _: is_large(later[0]),
    )
    steps = np.arange(WORD_BITS - 1 - _LEAST_WINDOW_BITS, dtype=np.uint64)[:, None]
    powers = engine.constant(np.uint64(1 << WORD_BITS - 1) >> steps)
    is_below = engine.is_negative(window[None] - powers, WORD_BITS + 1)
    added, doublings = keep_numbers(engine, is_below, window[None] << steps, engine.constant(1))
    mantissa = rounded_off(engine, window + added.sum(axis=0), WORD_BITS - _KEPT_BITS)
    # The mantissa's top bit adds 1 to the exponent's field.
    field = shift - doublings.sum(axis=0) + engine.constant(WORD_BITS - 2 + _EXPONENT_BIAS)
    bits = (field << _MANTISSA_BITS) + (mantissa << _MANTISSA_BITS + 1 - _KEPT_BITS)
    return keep_numbers(engine, is_large(window), bits)[0]

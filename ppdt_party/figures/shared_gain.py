"""`gain_words` on shares, from the sums of two models' folds.

The holders call everything here. Gives: the holders, shares. Learns: nobody anything.
"""

from collections.abc import Sequence

import numpy as np

from ppdt_core.metrics.calculator import COUNT_BITS
from ppdt_core.metrics.gain import GAIN_UNIT
from ppdt_party.figures.ratios import divided
from ppdt_party.figures.shared_tally import SharedTally, pair_counts
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import clipped, rounded_off
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares

_ROWS_AT_ONCE = 1 << 12
_FRACTION_BITS = 28  # of a fold's part of the whole
_RESIDUAL_BITS = 8  # the fraction bits of a residual in `GAIN_UNIT`s
_SPREAD_BITS = (2 * GAIN_UNIT).bit_length()
# An error counts for at most this, which is several times the range of the outcomes.
_LARGEST_ERROR = 1 << 30
# A sum of squared errors can overflow, so it is also taken without so many low bits. That coarse
# sum is used once it reaches `_COARSE_FROM`, and below that the exact one cannot have overflowed.
_COARSE_BITS, _COARSE_FROM = 26, 1 << 32


def ranked_by_fold(engine: Engine, tally: SharedTally) -> Shares:
    """(4, classes, folds): the rows, and each class's members, wins and pairs."""
    ranked = Shares.stack([pair_counts(engine, steps) for steps in tally.folds], axis=2)
    rows = Shares.stack([steps[0].sum(axis=1) for steps in tally.folds], axis=1)
    return Shares.concatenate([rows[None], ranked])


def squared_by_fold(engine: Engine, errors: Shares, in_fold: Sequence[XorShares]) -> Shares:
    """(2, folds): the exact and the coarse sum of each fold's squared errors."""
    folds, sums = XorShares.stack(in_fold), Shares.zeros(2, len(in_fold))
    for block in (slice(k, k + _ROWS_AT_ONCE) for k in range(0, len(errors), _ROWS_AT_ONCE)):
        sums += _sum_squares(engine, errors[block], folds[:, block])
    return sums


@computation
def _sum_squares(engine: Engine, errors: Shares, in_fold: XorShares) -> Shares:
    ends = engine.constant([-_LARGEST_ERROR]), engine.constant([_LARGEST_ERROR])
    errors = clipped(engine, errors, *ends, 48)
    squares = engine.multiply(errors, errors)
    coarse = engine.truncate(squares, _COARSE_BITS)
    return keep_numbers(engine, in_fold, squares, coarse).sum(axis=2)


@computation
def gain_in_errors(engine: Engine, joint: Shares, lesser: Shares) -> Shares:
    """From each model's `squared_by_fold`."""
    exact, coarse = Shares.stack([lesser, joint], axis=1)
    total = coarse.reshape(1, -1).sum(axis=1)
    is_small = engine.is_negative(total - engine.constant(_COARSE_FROM))
    sums = coarse + keep_numbers(engine, is_small.broadcast_to(exact.shape), exact - coarse)[0]
    parts = Shares.concatenate([sums, sums.sum(axis=0)[None]])[:, None]
    return _gain(engine, parts, engine.constant_xor(np.ones(1, np.uint8)))


@computation
def gain_in_auc(engine: Engine, joint: Shares, lesser: Shares, least: int) -> Shares:
    """From each model's `ranked_by_fold`. A class counts if it has an AUC in the figures."""
    rows, members, _, pairs = joint.sum(axis=2)
    too_few = engine.constant(least - 1)
    shortfalls = Shares.stack([too_few - members, too_few - (rows - members), -pairs])
    is_scored = engine.all_of(list(engine.is_negative(shortfalls, 2 * COUNT_BITS)))
    return _gain(engine, Shares.stack([joint[2], lesser[2], joint[3]]), is_scored)


def _gain(engine: Engine, sums: Shares, is_scored: XorShares) -> Shares:
    """`sums` is (3, classes, folds): what counts for the joint model, what against, and the sizes.

    1. Each sum becomes its [part] of its class's whole size, or 0 unless the class [is_scored].
    2. Those give each class's [gain] and [residuals], whose [means] are rounded.
    """
    wholes = sums[2].sum(axis=1)[:, None].broadcast_to(sums.shape)
    parts = _fractions(engine, sums.reshape(-1), wholes.reshape(-1)).reshape(*sums.shape)
    counts = is_scored[:, None].broadcast_to(sums.shape[1:])
    differences, sizes, ones = keep_numbers(
        engine, counts, parts[0] - parts[1], parts[2], engine.constant(1)
    )
    gains = differences.sum(axis=1)[:, None]
    residuals = differences - engine.truncate(engine.multiply(sizes, gains), _FRACTION_BITS)

    classes = ones.sum(axis=0)[:1]
    totals = Shares.concatenate([gains, residuals], axis=1).sum(axis=0)
    inverse = _fractions(engine, engine.constant([1]), classes)
    means = engine.truncate(engine.multiply(totals, inverse), _FRACTION_BITS) * GAIN_UNIT
    is_known = engine.as_numbers(engine.is_negative(-classes))
    spread = _length(engine, engine.truncate(means[1:], _FRACTION_BITS - _RESIDUAL_BITS))
    return Shares.concatenate([is_known, rounded_off(engine, means[:1], _FRACTION_BITS), spread])


def _fractions(engine: Engine, parts: Shares, wholes: Shares) -> Shares:
    return divided(engine, parts, wholes, 4, _FRACTION_BITS // 2, 62)[0]


def _length(engine: Engine, residuals: Shares) -> Shares:
    """The root of the sum of their squares, to the nearest whole number, a bit at a time."""
    squares, root = engine.multiply(residuals, residuals)[None].sum(axis=1), Shares.zeros(1)
    for place in reversed(range(_SPREAD_BITS)):
        bit = engine.constant(1 << place)
        least = (root + bit) * 2 - engine.constant(1) << _RESIDUAL_BITS - 1
        fits = engine.negated(engine.is_negative(squares - engine.multiply(least, least)))
        root += keep_numbers(engine, fits, bit)[0]
    return root

"""An `ErrorTally` on shares, in wide numbers so that no outcome can make a sum wrap.

The holders call everything here. Gives: the holders, shares. Learns: nobody anything.
"""

from typing import NamedTuple

import numpy as np

from ppdt_core.metrics.calculator import COUNT_BITS
from ppdt_party.figures.ratios import divided
from ppdt_party.figures.shared_tally import SharedSums
from ppdt_party.mpc.sharing import wide
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares

_ROWS_AT_ONCE = 1 << 12
_DIGIT_BITS = 4  # of each step of a division


class SharedErrors(NamedTuple):
    """The rows of an evaluation count as one fold."""

    rows: Shares  # (folds,)
    sums: Shares  # (limbs, tallies + folds): of each tally's errors, then of each fold's outcomes
    squares: Shares  # (limbs, tallies + 1): of each tally's errors, and last of all the outcomes
    exponent: Shares  # (1,): the sums' unit is 2 to this power


def errors_of_rows(
    engine: Engine,
    predictions: Shares,
    outcomes: Shares,
    is_counted: XorShares,
    exponent: Shares,
    in_fold: XorShares | None = None,
) -> SharedErrors:
    """`predictions` is (tallies, rows). No outcome or error may reach 2**wide.WORD_BITS.

    In a validation, `in_fold` is (folds, rows), and has each row that is counted in one fold.
    """
    folds = is_counted[None] if in_fold is None else in_fold
    blocks = (
        slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(outcomes), _ROWS_AT_ONCE)
    )
    parts = [
        _sum_rows(engine, predictions[:, k], outcomes[k], is_counted[k], folds[:, k])
        for k in blocks
    ]
    rows, sums, squares = (Shares.stack(each).sum(axis=0) for each in zip(*parts, strict=True))
    return SharedErrors(rows, sums, squares, exponent)


def sums_of_errors(engine: Engine, errors: SharedErrors) -> SharedSums:
    """As `Sums.of`. The sum of the outcomes stays out of it, since no figure gives their mean."""
    return SharedSums(errors=_totals(engine, *errors))


@computation
def _sum_rows(
    engine: Engine, predictions: Shares, outcomes: Shares, is_counted: XorShares, in_fold: XorShares
) -> tuple[Shares, Shares, Shares]:
    errors = outcomes[None] - predictions
    errors -= keep_numbers(engine, engine.is_negative(errors, wide.WORD_BITS), errors * 2)[0]
    limbs = wide.split(engine, keep_numbers(engine, is_counted, *errors, outcomes))
    by_fold = keep_numbers(engine, in_fold, engine.constant(1), *limbs[:, -1]).sum(axis=2)
    sums = Shares.concatenate([limbs[:, :-1].sum(axis=2), by_fold[1:]], axis=1)
    return by_fold[0], sums, wide.squared(engine, limbs).sum(axis=2)


@computation
def _totals(
    engine: Engine, fold_rows: Shares, sums: Shares, squares: Shares, exponent: Shares
) -> Shares:
    """(tallies, ERROR_WORDS), as `ErrorTally.totals`."""
    tallies = squares.shape[1] - 1
    rows, outcomes = fold_rows[None].sum(axis=1), sums[:, tallies:]
    larger = engine.multiply_narrow(rows, COUNT_BITS, wide.narrowed(engine, squares[:, -1:]))
    smaller = wide.squared(engine, wide.narrowed(engine, outcomes.sum(axis=1)[:, None]))
    spread = wide.total(larger, -smaller)
    powers = np.repeat(np.array([1, 2], np.uint64), [tallies, tallies + 1])
    exponents = exponent * powers
    if len(fold_rows) > 1:
        finer = Shares.concatenate([spread.blank(2 * wide.LIMBS_IN_WORD), spread])
        spread = wide.total(finer, _spread_of_folds(engine, fold_rows, outcomes))
        exponents[-1:] -= engine.constant(2 * wide.WORD_BITS)
    parts = sums[:, :tallies], squares[:, :-1], spread
    length = max(map(len, parts))
    numbers = Shares.concatenate([wide.padded(each, length) for each in parts], axis=1)
    absolute, squared, spread = wide.doubles(engine, numbers, exponents).split(
        [tallies, tallies, 1]
    )
    # Without any error R2 is 1, whatever the spread, which would then not follow from the figures.
    (spreads,) = keep_numbers(engine, engine.is_negative(-squared), spread)
    return Shares.stack([rows.broadcast_to((tallies,)), absolute, squared, spreads], axis=1)


def _spread_of_folds(engine: Engine, fold_rows: Shares, outcomes: Shares) -> Shares:
    """What the folds add in `ErrorTally._spread`, with twice WORD_BITS fraction bits.

    1. Each fold has an [excess] of outcomes. It is 0 if the fold has no row, or all of them.
    2. The [inverses] of the other folds' rows and of all rows give its [factor].
    """
    rows, outcomes = fold_rows[None].sum(axis=1), wide.narrowed(engine, outcomes)
    excess = engine.multiply_narrow(rows, COUNT_BITS, outcomes) - engine.multiply_narrow(
        fold_rows, COUNT_BITS, outcomes.sum(axis=1)[:, None]
    )
    squares = wide.narrowed(engine, wide.squared(engine, wide.narrowed(engine, excess)))

    counts = Shares.concatenate([rows - fold_rows, rows])
    ones, places = engine.constant(np.ones(len(counts), int)), wide.WORD_BITS // _DIGIT_BITS
    quotients, _ = divided(engine, ones, counts, 1 << _DIGIT_BITS, places, COUNT_BITS + _DIGIT_BITS)
    inverses = wide.split(engine, quotients)
    factors = wide.multiplied(engine, inverses[:, :-1], inverses[:, :-1] + inverses[:, -1:])
    return wide.multiplied(engine, squares, factors).sum(axis=1)[:, None]

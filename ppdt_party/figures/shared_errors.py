"""An `ErrorTally` on shares, in wide numbers so that no outcome can make a sum wrap.

The holders call everything here. Gives: the holders, shares. Learns: nobody anything.
"""

from typing import NamedTuple

import numpy as np

from ppdt_party.figures.shared_tally import COUNT_BITS, SharedSums
from ppdt_party.mpc.sharing import wide
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares

_ROWS_AT_ONCE = 1 << 12


class SharedErrors(NamedTuple):
    """The sums are (limbs, tallies + 1): of each tally's errors, and last of the outcomes."""

    rows: Shares  # (1,)
    sums: Shares
    squares: Shares
    exponent: Shares  # (1,): the sums' unit is 2 to this power


def errors_of_rows(
    engine: Engine, predictions: Shares, outcomes: Shares, is_counted: XorShares, exponent: Shares
) -> SharedErrors:
    """`predictions` is (tallies, rows). No outcome or error may reach 2**wide.WORD_BITS."""
    blocks = (
        slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(outcomes), _ROWS_AT_ONCE)
    )
    parts = [_sum_rows(engine, predictions[:, k], outcomes[k], is_counted[k]) for k in blocks]
    rows, sums, squares = (Shares.stack(each).sum(axis=0) for each in zip(*parts, strict=True))
    return SharedErrors(rows, sums, squares, exponent)


def sums_of_errors(engine: Engine, errors: SharedErrors) -> SharedSums:
    """As `Sums.of`. The sum of the outcomes stays out of it, since no figure gives their mean."""
    return SharedSums(errors=_totals(engine, *errors))


@computation
def _sum_rows(
    engine: Engine, predictions: Shares, outcomes: Shares, is_counted: XorShares
) -> tuple[Shares, Shares, Shares]:
    errors = outcomes[None] - predictions
    errors -= keep_numbers(engine, engine.is_negative(errors, wide.WORD_BITS), errors * 2)[0]
    kept = keep_numbers(engine, is_counted, engine.constant(1), *errors, outcomes)
    limbs = wide.split(engine, kept[1:])
    return kept[:1].sum(axis=1), limbs.sum(axis=2), wide.squared(engine, limbs).sum(axis=2)


@computation
def _totals(
    engine: Engine, rows: Shares, sums: Shares, squares: Shares, exponent: Shares
) -> Shares:
    """(tallies, ERROR_WORDS), as `ErrorTally.totals`."""
    tallies = sums.shape[1] - 1
    larger = engine.multiply_narrow(rows, COUNT_BITS, wide.narrowed(engine, squares[:, -1:]))
    smaller = wide.squared(engine, wide.narrowed(engine, sums[:, -1:]))
    length = max(len(larger), len(smaller))
    parts = (
        sums[:, :-1],
        squares[:, :-1],
        wide.padded(larger, length) - wide.padded(smaller, length),
    )
    numbers = Shares.concatenate([wide.padded(each, length) for each in parts], axis=1)
    powers = np.repeat(np.array([1, 2], np.uint64), [tallies, tallies + 1])
    absolute, squared, spread = wide.doubles(engine, numbers, exponent * powers).split(
        [tallies, tallies, 1]
    )
    # Without any error R2 is 1, whatever the spread, which would then not follow from the figures.
    (spreads,) = keep_numbers(engine, engine.is_negative(-squared), spread)
    return Shares.stack([rows.broadcast_to((tallies,)), absolute, squared, spreads], axis=1)

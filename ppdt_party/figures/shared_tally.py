"""A `Tally` on shares, and the sums of it that may be opened.

The holders call everything here. Gives: the holders, shares. Learns: nobody anything.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ppdt_core.metrics.calculator import COUNT_BITS
from ppdt_core.metrics.deciles import possible_cuts
from ppdt_core.metrics.scale import BOUNDS, MIDDLE_BAND
from ppdt_core.metrics.tally import (
    AUC_PLACES,
    LEAST_IN_BAND,
    Extent,
    Sums,
    Tally,
    brier_code,
    details_of,
    least_to_score,
    with_deciles,
)
from ppdt_party.figures.calculator import OnShares
from ppdt_party.figures.ratios import divided
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import words

# Twice the pairs of a member and another row are at most half the square of the rows. This holds
# ten times that.
_PAIR_BITS = 2 * COUNT_BITS + 3
_STEPS_AT_ONCE = 1 << 14
_NOTHING = Shares.zeros(0)


@dataclass
class SharedTally:
    """The arrays of a `Tally`."""

    confusion: Shares
    loss: Shares
    steps: Shares
    bands: Shares
    folds: list[Shares] = field(default_factory=list)

    def end_fold(self) -> None:
        self.folds.append(self.steps)
        self.steps = Shares.zeros(*self.steps.shape)

    @classmethod
    def like(cls, tally: Tally) -> "SharedTally":
        """An empty one."""
        arrays = tally.confusion, tally.loss, tally.steps, tally.bands
        confusion, loss, steps, bands = (Shares.zeros(*each.shape) for each in arrays)
        return cls(confusion, loss, steps, bands)


class SharedSums(NamedTuple):
    """The arrays of `Sums`."""

    confusion: Shares = _NOTHING
    totals: Shares = _NOTHING
    bands: Shares = _NOTHING
    errors: Shares = _NOTHING
    design: Shares = _NOTHING

    @classmethod
    def known(cls, engine: Engine, sums: Sums) -> "SharedSums":
        """Of sums that the first holder knows. Any other party's give only the shapes."""
        return cls(*map(engine.constant, sums))


def sums_of(
    engine: Engine,
    tallies: Sequence[SharedTally],
    floor: int = 1,
    floor_sums: Shares | None = None,
    by_party: Shares | None = None,
) -> SharedSums:
    """As `Sums.of`.

    Horizontal data under a floor also has `floor_sums`: (2, bounds, bounds + 1, classes) sums of
    the owners' `floor_terms` for their rows between any two bounds, of which the last stands for 1.
    Before the last of the second bounds comes the confusion matrix's cut. It also has `by_party`,
    as `decile_cuts` takes that.
    """
    whole = tallies[-1]
    steps = sum(whole.folds, whole.steps)
    brier, details, bands = _of_whole_model(
        engine, steps, whole.bands, whole.confusion, whole.loss[1:], floor, floor_sums, by_party
    )
    return SharedSums(whole.confusion, _totals(engine, tallies, brier, details), bands)


@computation
def _of_whole_model(
    engine: Engine,
    steps: Shares,
    bands: Shares,
    confusion: Shares,
    squared: Shares,
    floor: int,
    floor_sums: Shares | None,
    by_party: Shares | None,
) -> tuple[Shares, Shares, Shares]:
    """Its `brier_code`, the `details_of` its steps, and `Sums.bands`."""
    calc = OnShares(engine)

    def groups() -> Shares:
        merged = _merged_bands(engine, bands, confusion, floor, floor_sums)
        cuts = possible_cuts(calc, steps, bands, confusion)
        return with_deciles(calc, cuts, merged, floor, by_party)

    rows = confusion[:-1].reshape(1, -1).sum(axis=1)
    brier, details, merged = calc.side_by_side(
        lambda: brier_code(calc, squared, rows), lambda: details_of(calc, steps), groups
    )
    return brier, details, merged


def _totals(
    engine: Engine, tallies: Sequence[SharedTally], brier: Shares, details: Shares
) -> Shares:
    """Each `Tally.totals`. The folds' [wins] and [pairs] are added up, and only then divided."""
    counts, ranked = [], []
    for tally in tallies:
        seen = tally.confusion[:-1]
        parts = seen.reshape(1, -1), seen[np.diag_indices(len(seen))][None]
        counts.append(Shares.concatenate([*(each.sum(axis=1) for each in parts), tally.loss[:1]]))
        by_fold = [pair_counts(engine, steps) for steps in tally.folds or [tally.steps]]
        ranked.append(Shares.stack(by_fold).sum(axis=0))
    totals, (members, wins, pairs) = Shares.stack(counts), Shares.stack(ranked, axis=1)
    least, has_folds = least_to_score(tallies[0].confusion.shape[1]), bool(tallies[0].folds)
    aucs = _aucs(engine, members, totals[:, :1] - members, wins, pairs, least, has_folds)
    whole, classes = tallies[-1], members.shape[1]
    more = Shares.zeros(len(tallies), 2 + 4 * classes)  # An earlier round has none of these.
    expected, extent = whole.bands[2].sum(axis=1), engine.constant([Extent.WHOLE])
    more[-1] = Shares.concatenate([brier, extent, expected, *details])
    return Shares.concatenate([totals, more[:, :2], members, more[:, 2:], *aucs], axis=1)


def pair_counts(engine: Engine, steps: Shares) -> Shares:
    """The [others] up to each step are [beaten] by its [members]. Each count is doubled."""
    at_step, members = (each.transpose() for each in steps)
    others = at_step - members
    beaten = others.cumsum() * 2 - others
    wins = Shares.zeros(members.shape[1])
    size = max(1, _STEPS_AT_ONCE // len(wins))
    for block in (slice(first, first + size) for first in range(0, len(members), size)):
        wins += engine.multiply_narrow(members[block], COUNT_BITS, beaten[block]).sum(axis=0)
    pairs = engine.multiply_narrow(members.sum(axis=0), COUNT_BITS, others.sum(axis=0) * 2)
    return Shares.stack([members.sum(axis=0), wins, pairs])


@computation
def _aucs(
    engine: Engine,
    members: Shares,
    others: Shares,
    wins: Shares,
    pairs: Shares,
    least: int,
    has_folds: bool,
) -> Shares:
    """Each AUC's numerator and denominator. Both are 0 unless the class [is_scored]."""
    too_few = engine.constant(least - 1)
    shortfalls = Shares.stack([too_few - members, too_few - others, -pairs])
    is_scored = engine.all_of(list(engine.is_negative(shortfalls, _PAIR_BITS)))
    if not has_folds:
        return keep_numbers(engine, is_scored, wins, pairs)
    whole = pairs.reshape(-1)
    below, remainder = divided(engine, wins.reshape(-1), whole, 10, AUC_PLACES, _PAIR_BITS)
    goes_up = engine.negated(engine.is_negative(remainder * 2 - whole, _PAIR_BITS))
    rounded = below + engine.as_numbers(goes_up)
    unit = engine.constant(10**AUC_PLACES)
    return keep_numbers(engine, is_scored, rounded.reshape(*pairs.shape), unit)


@computation
def _merged_bands(
    engine: Engine, bands: Shares, confusion: Shares, floor: int, floor_sums: Shares | None
) -> Shares:
    """As `Tally.merged_bands`. Where a band ends is itself a shared bit.

    With `floor_sums`, a band also ends only if it and all the rows above it keep the floor by
    party. Nobody knows where the open band starts, so [keeps_up_to] follows that on shares.
    """
    merged, least = bands.transpose().copy(), engine.constant(max(LEAST_IN_BAND, floor) - 1)
    rows = merged[..., 0]
    from_here_on = rows[::-1].cumsum()[::-1]
    has_rows, leaves_enough = engine.is_negative(
        Shares.stack([-rows, least - from_here_on]), COUNT_BITS
    )
    conditions = [has_rows, leaves_enough]
    keeps = None if floor_sums is None else floor_bits(engine, floor_sums, floor)[0]
    if keeps is not None:
        conditions.append(keeps[:-1, -1])
    if floor > 1 and rows.shape[1] == 1:  # only the second of two classes is scored
        beyond = from_here_on - confusion[:-1, 1:].sum(axis=0)[None]
        conditions.append(_clear_of_middle(engine, beyond, floor, keeps))
    may_start = engine.all_of(conditions)

    keeps_up_to = None if keeps is None else keeps[0]
    for band in range(1, len(merged)):
        is_full = engine.is_negative(least - merged[band - 1, :, 0], COUNT_BITS)
        if keeps is None or keeps_up_to is None:
            ends = engine.all_of([is_full, may_start[band]])
        else:
            ends = engine.all_of([is_full, may_start[band], keeps_up_to[band]])
            change = keeps_up_to ^ keeps[band]
            keeps_up_to = keeps_up_to ^ engine.all_of([ends.broadcast_to(change.shape), change])
        closed = keep_numbers(engine, ends, *merged[band - 1].transpose()).transpose()
        merged[band] += merged[band - 1] - closed
        merged[band - 1] = closed
    return merged.transpose()


def _clear_of_middle(
    engine: Engine, beyond: Shares, floor: int, keeps: XorShares | None
) -> XorShares:
    """Whether the rows between each band's start and the matrix's cut are none, or keep the floor.

    `beyond` is the rows from each band up, less those that are predicted to have the second class.
    """
    between = beyond * words(np.where(np.arange(len(BOUNDS)) <= MIDDLE_BAND, 1, -1)[:, None])
    differences = Shares.stack([between - engine.constant(1), engine.constant(floor - 1) - between])
    are_none, are_enough = engine.is_negative(differences, COUNT_BITS)
    return are_none ^ (are_enough if keeps is None else keeps[:-1, -2])

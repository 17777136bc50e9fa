"""A `Tally` on shares, and the sums of it that may be opened.

The holders call everything here. Gives: the holders, shares. Learns: nobody anything.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_core.metrics.tally import BOUNDS, LEAST_IN_BAND, MIDDLE_BAND, Sums, Tally
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import words

COUNT_BITS = MAX_POOLED_ROWS.bit_length()

_STEPS_AT_ONCE = 1 << 14
_NOTHING = Shares.zeros(0)


@dataclass
class SharedTally:
    """The arrays of a `Tally`."""

    confusion: Shares
    loss: Shares
    steps: Shares
    bands: Shares

    @classmethod
    def like(cls, tally: Tally) -> "SharedTally":
        """An empty one."""
        arrays = tally.confusion, tally.loss, tally.steps, tally.bands
        return cls(*(Shares.zeros(*each.shape) for each in arrays))


class SharedSums(NamedTuple):
    """The arrays of `Sums`."""

    confusion: Shares = _NOTHING
    totals: Shares = _NOTHING
    bands: Shares = _NOTHING
    errors: Shares = _NOTHING

    @classmethod
    def known(cls, engine: Engine, sums: Sums) -> "SharedSums":
        """Of sums that the first holder knows. Any other party's give only the shapes."""
        return cls(*map(engine.constant, sums))


def sums_of(
    engine: Engine, tallies: Sequence[SharedTally], floor: int = 1, floor_sums: Shares | None = None
) -> SharedSums:
    """As `Sums.of`.

    Horizontal data under a floor also has `floor_sums`: (2, bounds, bounds, classes) sums of the
    owners' `floor_terms` for their rows between any two bounds, of which the last stands for 1.
    """
    whole = tallies[-1]
    totals = Shares.stack([_totals(engine, each) for each in tallies])
    return SharedSums(
        whole.confusion, totals, _merged_bands(engine, whole.bands, floor, floor_sums)
    )


def _totals(engine: Engine, tally: SharedTally) -> Shares:
    """The [rows] up to each step give its [rank], which is multiplied by its [members]."""
    at_step, members = (each.transpose() for each in tally.steps)
    double_ranks = at_step.cumsum() * 2 - at_step + engine.constant(1)
    ranks = Shares.zeros(members.shape[1])
    size = max(1, _STEPS_AT_ONCE // len(ranks))
    for block in (slice(first, first + size) for first in range(0, len(members), size)):
        ranks += engine.multiply_narrow(members[block], COUNT_BITS, double_ranks[block]).sum(axis=0)
    seen = tally.confusion[:-1]
    counts = [seen.reshape(1, -1), seen[np.diag_indices(len(seen))][None]]
    return Shares.concatenate(
        [*(each.sum(axis=1) for each in counts), tally.loss, members.sum(axis=0), ranks]
    )


@computation
def _merged_bands(engine: Engine, bands: Shares, floor: int, floor_sums: Shares | None) -> Shares:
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
        conditions.append(_clear_of_middle(engine, from_here_on, floor, keeps))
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
    engine: Engine, from_here_on: Shares, floor: int, keeps: XorShares | None
) -> XorShares:
    """Whether the rows between each band's start and a half are none, or keep the floor."""
    sides = np.where(np.arange(len(BOUNDS)) < MIDDLE_BAND, 1, -1)[:, None]
    between = (from_here_on - from_here_on[MIDDLE_BAND]) * words(sides)
    differences = Shares.stack([between - engine.constant(1), engine.constant(floor - 1) - between])
    are_none, are_enough = engine.is_negative(differences, COUNT_BITS)
    return are_none ^ (are_enough if keeps is None else keeps[:-1, MIDDLE_BAND])

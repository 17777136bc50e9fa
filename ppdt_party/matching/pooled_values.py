"""What values a column takes across all parties' rows: their union, quantiles or round cuts."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.round_cuts import STEPS, Grid, Questions, Search, run_searches
from ppdt_core.limits import MAX_BINS, MAX_PARTIES
from ppdt_party.mpc.cipher.items import points_needed
from ppdt_party.mpc.cipher.ring import in_ring_order
from ppdt_party.mpc.cipher.union import EncryptedUnions, require_feasible
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.votes import sums_are_positive
from ppdt_party.mpc.sharing.words import words
from ppdt_party.site.bins import quantiles
from ppdt_party.site.dataset import Dataset

# The sizes to which sets and items are rounded up.
_POWERS = np.array([0, *(2**exponent for exponent in range(24))])


class Union(NamedTuple):
    items: list[bytes]
    # Whether the parties fall into groups with no item in common. Only the first owner knows
    # that, and the others have False.
    divided: bool


def unions(
    engine: Engine, sets: Sequence[Collection[bytes]], limits: Sequence[int]
) -> list[Union | None]:
    """The sorted union of each set across the parties, or None if it is larger than its limit.

    Gives: each owner, its sets. One with more than twice the limit may be cut to that.
    Learns: each owner, the unions within their limits, and the largest set and longest item
    rounded up to powers of two. The first owner, the sizes of the overlaps. A union past its
    limit is never decrypted.
    """
    link = engine.link
    is_first = link.me == in_ring_order(engine.owners)[0]
    sizes_row = link.applicable(catalogue.sets.UNION, catalogue.training.BINS)
    shapes = _padded_shapes(engine, sizes_row, sets)
    # A set that was rounded up to twice its limit or more is too large by itself.
    tried = [k for k, limit in enumerate(limits) if shapes[k, 0] // 2 < limit]
    require_feasible(shapes[tried].prod(axis=1).sum())
    encrypted = EncryptedUnions(
        link, engine.owners, [sets[k] for k in tried], [tuple(shapes[k].tolist()) for k in tried]
    )

    # The owners' terms add up to each union's size, and one owner subtracts the limit.
    excess = encrypted.size_terms
    if is_first:
        excess = excess - np.array(limits)[tried]
    bits = (4 * MAX_BINS * MAX_PARTIES).bit_length()
    too_large = sums_are_positive(engine, sizes_row, excess, bits)

    wanted = np.flatnonzero(~too_large).tolist()
    found: list[Union | None] = [None] * len(sets)
    row = link.applicable(catalogue.lowered.EXACT_VALUES, sizes_row)
    for k, items in zip(wanted, encrypted.open(wanted, row), strict=True):
        found[tried[k]] = Union(items, is_first and encrypted.divided[k])
    return found


def _padded_shapes(
    engine: Engine, row: Disclosure, sets: Sequence[Collection[bytes]]
) -> NDArray[np.int64]:
    """(sets, 2): the number of items, and of curve points in each, to which every set is padded.

    Gives: each owner, whether its own two sizes exceed each power of two.
    Learns: each owner, the largest of all the owners' sizes, rounded up to a power of two.
    """
    own = np.array([(len(each), max(map(points_needed, each), default=1)) for each in sets])
    votes = (own[..., None] > _POWERS[:-1]).astype(np.int64)
    exceeded = sums_are_positive(engine, row, votes, 7)
    shapes: NDArray[np.int64] = _POWERS[exceeded.sum(axis=-1)]
    return shapes


def quantile_edges(
    engine: Engine,
    dataset: Dataset,
    columns: Sequence[str],
    options: TrainingOptions,
    pooled_rows: int,
) -> list[NDArray[np.float64]]:
    """The `quantiles` of all the owners' rows together.

    Gives: each owner, its numbers. Learns: each owner, the value at each rank. It is found two
    bits at a time, and every comparison opened on the way follows from the result.
    """
    if not columns:
        return []
    bits = (options.max_bins * pooled_rows).bit_length()
    return quantiles(
        dataset,
        columns,
        options,
        lambda own: sums_are_positive(engine, catalogue.lowered.EXACT_VALUES, own, bits),
    )


def floored_edges(
    engine: Engine,
    dataset: Dataset,
    grids: Mapping[str, tuple[Grid, int]],
    floor: int,
    pooled_rows: int,
) -> list[NDArray[np.float64]]:
    """The bins of numeric columns under a floor. `grids` has each one's candidates and most bins.

    Gives: each owner, at each step of the `Search`, its terms of that step's questions.
    Learns: each owner, the two answers for each cell, and none of the sums.

    Every step is taken, and is padded to one size. Otherwise the dealer's work and the traffic
    would show how large the values are.
    """
    if not grids:
        return []
    searches = [Search([dataset.ranks(name)], *grid, floor) for name, grid in grids.items()]
    most_bins = max(bins for _, bins in grids.values())
    bits = (3 * most_bins * pooled_rows + 2 * floor).bit_length()
    most_cells = sum(search.cells_a_step for search in searches)

    def decide(asked: Questions) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        cells = asked.amounts.shape[-1]
        excesses = asked.amounts - asked.least if engine.is_first else asked.amounts
        own = np.concatenate([asked.groups.reshape(6, cells), excesses])
        own = np.pad(own, [(0, 0), (0, most_cells - cells)])
        sums = engine.pool(words(own))
        answers = [XorShares.zeros(own.shape[-1], word=np.uint8)] * 2
        if engine.computes:
            answers = list(_decide_on_shares(engine, sums, floor, bits))
        are_entered, are_cuts = reveal(engine, catalogue.training.BINS, engine.owners, *answers)
        return are_entered[:cells].astype(np.bool_), are_cuts[:cells].astype(np.bool_)

    for _ in range(run_searches(searches, decide), STEPS):
        decide(Questions.none())
    return [search.edges for search in searches]


@computation
def _decide_on_shares(
    engine: Engine, sums: Shares, floor: int, bits: int
) -> tuple[XorShares, XorShares]:
    """As `decide_in_the_clear`. `sums` has the six terms of the groups, and the two excesses."""
    keeps, is_short = engine.side_by_side(
        lambda: floor_bits(engine, sums[:6].reshape(2, 3, -1), floor)[0],
        lambda: engine.is_negative(sums[6:], bits),
    )
    cell, lower, upper = keeps
    to_enter = [cell, *engine.negated(is_short)]
    return engine.side_by_side(
        lambda: engine.all_of(to_enter), lambda: engine.all_of([*to_enter, lower, upper])
    )

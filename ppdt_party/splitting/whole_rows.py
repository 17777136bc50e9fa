"""One tree's tests under a floor, on shares: which are allowed, and where every row then goes.

Rows stay whole. A category that does not keep the floor at a node counts as missing there, and a
missing value follows the largest branch. `plain_scoring.py` has the same rules in the clear.

Every node takes the same work, whatever its rows and its test. A dealer so learns nothing from it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.row import Disclosure
from ppdt_core.learning.nodes import Split
from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.selection import keep_numbers, tournament
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import positions_in_groups, words
from ppdt_party.splitting.best_split import COLUMN_SHIFT, FIELD_BITS
from ppdt_party.splitting.gains import ColumnCounts, Cuts
from ppdt_party.splitting.layout import Layout

_ROW_BITS = MAX_POOLED_ROWS.bit_length()


class Groups:
    """The groups of a node's rows that could become a branch. Each is a range of slots.

    They are each nominal bin, each cut's left side, each cut's right side, and last the whole node.
    The bins and the cuts are in the order of `ColumnCounts` and `Cuts`.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        bins, is_numeric = np.array(layout.bins, np.int64), np.array(layout.numeric, np.bool_)
        categories = np.where(~is_numeric & (bins > 1), bins, 0)
        cuts = np.where(is_numeric & (bins > 1), bins - 1, 0)
        self.sizes = [int(categories.sum()), int(cuts.sum()), int(cuts.sum()), 1]
        self.most_branches = max(2, int(categories.max()))
        self._first_category = categories.cumsum() - categories
        self._first_cut = self.sizes[0] + cuts.cumsum() - cuts

        category = np.repeat(layout.starts, categories) + positions_in_groups(categories)
        column_start = np.repeat(layout.starts, cuts)
        after_cut = column_start + positions_in_groups(cuts) + 1
        missing_slot = np.repeat(layout.starts + bins, cuts)
        self._firsts = np.concatenate([category, column_start, after_cut, [0]])
        self._ends = np.concatenate([category + 1, after_cut, missing_slot, bins[:1] + 1])

    def own_rows(self, by_slot: NDArray[np.int64]) -> NDArray[np.int64]:
        """From one party's (slots, nodes) rows to its (groups, nodes) rows."""
        before = np.pad(by_slot.cumsum(axis=0), ((1, 0), (0, 0)))
        return np.asarray(before[self._ends] - before[self._firsts])

    def shared_rows(self, by_slot: Shares) -> Shares:
        """The same on shares."""
        before = Shares.concatenate([by_slot.blank(1), by_slot.cumsum()])
        return before[self._ends] - before[self._firsts]

    def of_test(self, column: int, cut: int) -> Sequence[int]:
        """The groups that are the test's possible branches."""
        if self._layout.numeric[column]:
            left = self._first_cut[column] + cut
            return [left, left + self.sizes[1]]
        first = self._first_category[column]
        return range(first, first + self._layout.bins[column])


class Judged(NamedTuple):
    """(groups, nodes) shares of what the floor says about a batch of nodes' `Groups`."""

    rows: Shares
    keeps_floor: XorShares
    is_spread: XorShares | None  # None on vertical data, where every party has every row


def judge(engine: Engine, rows: Shares, sums: Shares | None, floor: int) -> Judged:
    """Gives: the holders, each group's [rows] and, on horizontal data, its pooled `floor_terms`.

    Learns: nobody anything.
    """
    if sums is None:
        return Judged(rows, engine.is_negative(engine.constant(floor - 1) - rows, _ROW_BITS), None)
    return Judged(rows, *floor_bits(engine, sums, floor))


def without_light_categories(
    engine: Engine, layout: Layout, counts: Shares, judged: Judged
) -> Shares:
    """The (slots, classes, nodes) counts, with each light category's moved to the missing values.

    Gives: the holders, [counts] and [keeps_floor]. Learns: nobody anything.
    """
    nominal = ColumnCounts(layout, counts, numeric=False)
    if not len(nominal.slots):
        return counts
    by_class = Shares.stack(list(nominal.by_bin), axis=1)
    kept = keep_numbers(engine, judged.keeps_floor[: len(nominal.slots)], *by_class)
    heavy = Shares.stack(list(kept), axis=1)
    counts = counts.copy()
    counts[nominal.slots] = heavy
    missing_slots = layout.starts[nominal.columns] + nominal.sizes
    counts[missing_slots] += nominal.known - heavy.group_sums(nominal.sizes)
    return counts


@computation
def allowed_tests(
    engine: Engine,
    layout: Layout,
    counts: Shares,
    keeps_floor: XorShares,
    is_spread: XorShares | None,
) -> list[XorShares]:
    """Whether the floor allows each nominal column, and each cut.

    Gives: the holders, [counts] without light categories, and their groups' bits.
    Learns: nobody anything.

    1. Both sides of a cut must keep the floor.
    2. On horizontal data, missing values must not add a few rows of one party to a branch that is
       all another's. So a test is [blocked] if some row lacks the value and no branch is spread,
       unless the whole node is one party's.
    """
    sizes = Groups(layout).sizes
    nominal = ColumnCounts(layout, counts, numeric=False)
    _, left_keeps, right_keeps, _ = keeps_floor.split(sizes)
    if is_spread is None:
        every_column = engine.negated(XorShares.zeros(*nominal.missing.shape, word=np.uint8))
        return [every_column, engine.all_of([left_keeps, right_keeps])]

    numeric = ColumnCounts(layout, counts, numeric=True)
    category_spread, left_spread, right_spread, node_spread = is_spread.split(sizes)
    spread = engine.as_numbers(category_spread)
    differences = [
        spread.group_sums(nominal.sizes) - engine.constant(1),
        -nominal.missing,
        -numeric.missing,
    ]
    signs = engine.is_negative(Shares.concatenate(differences))
    none_spread, nominal_lacks, numeric_lacks = signs.split([len(each) for each in differences])
    lacks = XorShares.concatenate([nominal_lacks, numeric_lacks[Cuts(numeric).column]])
    blocked = engine.all_of(
        [
            lacks,
            node_spread.broadcast_to(lacks.shape),
            XorShares.concatenate([none_spread, engine.negated(left_spread)]),
            XorShares.concatenate([none_spread, engine.negated(right_spread)]),
        ]
    )
    columns, cuts = engine.negated(blocked).split([len(none_spread), len(left_spread)])
    return [columns, engine.all_of([cuts, left_keeps, right_keeps])]


def open_tests(
    engine: Engine,
    row: Disclosure,
    to: Sequence[str],
    layout: Layout,
    labels: XorShares,
    judged: Judged | None,
) -> list[Split | None]:
    """Each party in `to` calls this, and gets each node's test. One that computes has `judged`.

    Gives: the holders, the [labels] from `best_splits`.
    Learns: each party in `to`, the tests. The bins on either side of a cut are not opened, but a
    party that knows one of them from its own rows can work out the other to within a bin.

    1. The [cut] lies halfway between the non-empty bins in the label. Open it, and the column.
    2. Gather the test's possible branches, padded to the most that any column has.
    3. Find the [largest]. Open it, and which of them keep the floor.
    """
    groups, nodes = Groups(layout), len(labels)
    cuts = XorShares.zeros(nodes, word=np.uint16)
    if judged:
        cuts = _halfway(engine, labels, max(2, *layout.bins).bit_length())
    numbers, opened_cuts = reveal(engine, row, to, labels >> COLUMN_SHIFT, cuts)
    winners = {
        node: (number - 1, int(opened_cuts[node]))
        for node, number in enumerate(numbers.tolist())
        if number
    }

    largest = XorShares.zeros(nodes, word=np.uint16)
    has_branch = XorShares.zeros(groups.most_branches, nodes, word=np.uint8)
    if judged:
        rows, is_spread = Shares.zeros(*has_branch.shape), has_branch.copy()
        for node, winner in winners.items():
            own = list(groups.of_test(*winner))
            rows[: len(own), node] = judged.rows[own, node]
            has_branch[: len(own), node] = judged.keeps_floor[own, node]
            if judged.is_spread is not None:
                is_spread[: len(own), node] = judged.is_spread[own, node]
        largest = _largest(engine, rows, has_branch, is_spread)
    opened_largest, opened_branches = reveal(engine, row, to, largest, has_branch)

    tests: list[Split | None] = [None] * nodes
    for node, (column, cut) in winners.items():
        kept = np.flatnonzero(opened_branches[:, node]).tolist()
        branch = kept.index(opened_largest[node])
        if layout.numeric[column]:
            tests[node] = Split(column, cut, largest=branch)
        else:
            tests[node] = Split(column, categories=tuple(kept), largest=branch)
    return tests


@computation
def _halfway(engine: Engine, labels: XorShares, bits: int) -> XorShares:
    """(below + above - 1) // 2, which is a constant where the label has no cut."""
    places = [field + place for field in (0, FIELD_BITS) for place in range(bits)]
    wires = XorShares.stack([(labels >> place & 1).astype(np.uint8) for place in places])
    values = engine.constant(words([[1 << place % FIELD_BITS] for place in places]))
    total = keep_numbers(engine, wires, values)[0].sum(axis=0)
    return engine.bits_of(total - engine.constant(1), 1, bits)


@computation
def _largest(
    engine: Engine, rows: Shares, has_branch: XorShares, is_spread: XorShares
) -> XorShares:
    """The first of the branches with most rows. Any that is spread beats any that is not."""
    bonus = engine.constant(1 << _ROW_BITS).broadcast_to(rows.shape)
    bits = XorShares.stack([has_branch, is_spread])
    merits = keep_numbers(engine, bits, Shares.stack([rows, bonus]))[0].sum(axis=0)
    positions = engine.constant_xor(np.arange(len(rows), dtype=np.uint16)[:, None])
    _, winners = tournament(
        engine,
        merits[None],
        positions.broadcast_to(rows.shape)[None],
        [len(rows)],
        lambda later, earlier: engine.is_negative(earlier[0] - later[0], _ROW_BITS + 1),
    )
    return winners[0, 0]

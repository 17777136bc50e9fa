"""One round of boosting on shares, whatever the partitioning. It opens only the winning tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.row import Disclosure
from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.learning.boosting.candidates import Candidates, TwoWay, candidates_for
from ppdt_core.learning.boosting.formulas import shape_of
from ppdt_core.learning.boosting.growth import GrownTree, Rows, Tests, grow_trees, repeating
from ppdt_core.model.forest import Forest, NodeShares, Scales, TreeNode
from ppdt_party.boosting import node_values
from ppdt_party.boosting.best_tests import best_tests, blank_winners
from ppdt_party.boosting.floor import unless_too_few
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shared, Shares, XorShares
from ppdt_party.mpc.sharing.storage import for_storage

CANDIDATES_AT_ONCE = 150_000  # of all nodes in a batch; it bounds a holder's memory


class SharedRows(Protocol[Rows]):
    """The training rows, as each partitioning has them. Every party that follows calls each step.

    Shares mean something only at the holders. Any other party gets zeros of the same shape.
    """

    def roots(self, number: int) -> list[Rows]:
        """For each score, the rows of this round's sample, with their gradients and Hessians."""

    def histograms(self, nodes: Sequence[Rows]) -> Shares:
        """(statistics, slots, nodes): the sums of gradients, Hessians and perhaps rows, by slot."""

    def totals(self, nodes: Sequence[Rows]) -> Shares:
        """(statistics, nodes): the same, over all of each node's rows."""

    def floor_sums(self, nodes: Sequence[Rows], candidates: Candidates) -> Shares | None:
        """The owners' `group_terms` added up, once the nodes' level has its histograms.

        It is None without a floor, and on vertical data, where the number of rows is enough.
        """

    def sample_floor_sums(self, root: Rows) -> Shares | None:
        """The same for the `floor_terms` of one group: all the rows of this round's sample."""

    def divide(self, requests: Sequence[tuple[Rows, TwoWay]]) -> list[tuple[Rows, Rows]]: ...

    def add(self, trees: Sequence[GrownTree[Rows]], values: Shares) -> None:
        """Add the leaves to every row's scores. `values` has every node's, tree after tree."""


class NodeNumbers(NamedTuple):
    """Shares for every node of every tree, tree after tree."""

    values: Shares
    covers: Shares
    gains: Shares


@dataclass(eq=False)
class _Node(Generic[Rows]):
    rows: Rows
    sums: Shares | None = None  # (statistics,)
    histogram: Shares | None = None  # (statistics, slots), from its search to its division
    parent_histogram: Shares | None = None  # only at a right child


class Booster(Generic[Rows]):
    def __init__(
        self,
        engine: Engine,
        arithmetic: Arithmetic,
        depth: int,
        bins: tuple[int, ...],
        numeric: tuple[bool, ...],
        rows: SharedRows[Rows],
        directions: XorShares | None,
        winners: Disclosure,
        followers: Sequence[str],
    ) -> None:
        """The `followers` learn each test, under the row `winners` of the catalogue.

        `directions` is as `best_tests` takes it.
        """
        self._engine, self._arithmetic, self._depth = engine, arithmetic, depth
        self._columns, self._candidates = (bins, numeric), candidates_for(bins, numeric)
        self._rows, self._directions = rows, directions
        self._winners, self._followers = winners, followers
        self.trees: list[Tests] = []
        self._values: list[Shares] = []
        self._covers: list[Shares] = []

    def add_round(self, known: Sequence[Tests] | None = None) -> list[Tests]:
        """Grow a tree for each score, or with `known` tests work a finished round out again.

        1. The rows give [gradients] and [Hessians].
        2. Level by level, `_search` finds each node's test, and the rows are divided by it.
        3. Each node's [sums] give its [value], and the rows add the leaves' to their scores.
        """
        number = len(self.trees) // self._arithmetic.scores
        roots = [_Node(rows) for rows in self._rows.roots(number)]
        search = self._search if known is None else repeating(known)
        grown = grow_trees(roots, self._depth, search, self._divide)
        tests: list[Tests] = [tree.tests for tree in grown]

        sums = self._sums_of(grown)
        if self._arithmetic.floor > 1 and self._arithmetic.is_sampled:
            floor_sums = self._rows.sample_floor_sums(roots[0].rows)
            blank = partial(unless_too_few, self._engine, self._arithmetic, sums, floor_sums)
            if (kept := self._engine.among_holders(blank)) is not None:
                sums = kept
        work = partial(
            node_values.values_and_covers,
            self._engine,
            self._arithmetic,
            _shapes_of(tests),
            sums,
            self._directions_at(tests),
        )
        values, covers = self._engine.among_holders(work) or (sums[0], sums[1])
        self._rows.add(
            [GrownTree([n.rows for n in tree.nodes], tree.tests) for tree in grown], values
        )
        self.trees += tests
        self._values.append(values)
        self._covers.append(covers)
        return tests

    def numbers(self) -> NodeNumbers | None:
        """At the holders, what they keep of the model. Learns: nobody anything."""
        values, covers = Shares.concatenate(self._values), Shares.concatenate(self._covers)
        shapes = _shapes_of(self.trees)
        gains = self._engine.among_holders(
            lambda: node_values.gains(self._engine, self._arithmetic, shapes, values, covers)
        )
        return None if gains is None else NodeNumbers(values, covers, gains)

    def _search(self, nodes: Sequence[_Node[Rows]]) -> Tests:
        """Gives: the holders, [histograms]. Learns: the followers, each node's test, if it has one.

        Only roots and left children are counted. A right child has what its parent has left over.
        """
        engine, candidates = self._engine, self._candidates
        counted = [node.rows for node in nodes if node.parent_histogram is None]
        found = iter(self._rows.histograms(counted).transpose())
        histograms: list[Shares] = []
        for node in nodes:
            if node.parent_histogram is None:
                node.histogram = next(found).transpose()
            else:
                node.histogram = node.parent_histogram - histograms[-1]
            node.parent_histogram = None
            node.sums = node.histogram[:, : candidates.first_column_slots].sum(axis=1)
            histograms.append(node.histogram)

        numbers: Shared = blank_winners(self._arithmetic, candidates, len(nodes))
        step = max(1, CANDIDATES_AT_ONCE // len(candidates))
        for batch in (slice(first, first + step) for first in range(0, len(nodes), step)):
            search = partial(
                best_tests,
                engine,
                self._arithmetic,
                *self._columns,
                Shares.stack(histograms[batch], axis=-1),
                self._directions,
                self._rows.floor_sums([node.rows for node in nodes[batch]], candidates),
            )
            if (best := engine.among_holders(search)) is not None:
                numbers[batch] = best
        (winners,) = reveal(engine, self._winners, self._followers, numbers)
        return [candidates.tests[winner] for winner in winners.tolist()]

    def _divide(
        self, requests: Sequence[tuple[_Node[Rows], TwoWay]]
    ) -> list[tuple[_Node[Rows], _Node[Rows]]]:
        divided = self._rows.divide([(node.rows, test) for node, test in requests])
        pairs = []
        for (node, test), (left_rows, right_rows) in zip(requests, divided, strict=True):
            left, right = _Node(left_rows), _Node(right_rows)
            if node.histogram is not None and node.sums is not None:
                slots = [slot for run in self._candidates.runs_of(test) for slot in range(*run)]
                left.sums = node.histogram[:, slots].sum(axis=1)
                right.sums = node.sums - left.sums
                right.parent_histogram, node.histogram = node.histogram, None
            pairs.append((left, right))
        return pairs

    def _sums_of(self, grown: Sequence[GrownTree[_Node[Rows]]]) -> Shares:
        """(statistics, nodes). Where no search has given them, the leaves' rows are added up."""
        nodes = [node for tree in grown for node in tree.nodes]
        if all(node.sums is not None for node in nodes):
            return Shares.stack([node.sums for node in nodes if node.sums is not None], axis=1)
        shapes = _shapes_of([tree.tests for tree in grown])
        leaves = np.flatnonzero(np.concatenate(shapes) == 0)
        sums = Shares.zeros(self._arithmetic.statistics, len(nodes))
        sums[:, leaves] = self._rows.totals([nodes[leaf].rows for leaf in leaves])
        for parents, children in reversed(node_values.levels_of(shapes)):
            sums[:, parents] = sums[:, children].sum(axis=1)
        return sums

    def _directions_at(self, trees: Sequence[Tests]) -> XorShares | None:
        """(2, nodes): the directions of each node's column, where its test has a cut."""
        if self._directions is None:
            return None
        tests = [test for tree in trees for test in tree]
        has_cut = np.array([bool(test and test.stop) for test in tests], np.uint8)
        return self._directions[:, [test.column if test else 0 for test in tests]].choose(has_cut)


def direction_bits(directions: NDArray[np.int64]) -> NDArray[np.uint8]:
    """(2, columns): whether the score may only rise with a column, and whether it may only fall."""
    return np.stack([directions > 0, directions < 0]).astype(np.uint8)


def with_shares(
    engine: Engine,
    forest: Forest,
    numbers: NodeNumbers,
    scales: Scales,
    baselines: Shares | None = None,
) -> Forest:
    """A holder's piece: the forest, with this holder's shares of every node's numbers."""
    by_node = zip(*(for_storage(engine, each) for each in numbers), strict=True)

    def with_own(node: TreeNode) -> TreeNode:
        value, cover, gain = next(by_node)
        shares = NodeShares(value=(value,), cover=cover, gain=gain if node.branches else None)
        return node.model_copy(update={"shares": shares})

    changes = {
        "trees": tuple(tuple(map(with_own, tree)) for tree in forest.trees),
        "baseline_shares": () if baselines is None else tuple(for_storage(engine, baselines)),
        "scales": scales,
    }
    return forest.model_copy(update=changes)


def _shapes_of(trees: Sequence[Tests]) -> node_values.Shapes:
    return tuple(tuple(shape_of(tests)) for tests in trees)

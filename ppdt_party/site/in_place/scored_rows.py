"""The `ScoredRows` of a table in place.

One query gives the histograms of a level, in all of a round's trees.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.learning.boosting.formulas import Numbers
from ppdt_core.learning.boosting.growth import Tests
from ppdt_core.learning.sampling import Keys
from ppdt_party.site.in_place import gradients
from ppdt_party.site.in_place.gradients import whole
from ppdt_party.site.in_place.histograms import sums_by_bin
from ppdt_party.site.in_place.running_scores import RunningScores
from ppdt_party.site.in_place.sql import choice
from ppdt_party.site.in_place.stages import Stages
from ppdt_party.site.in_place.view import View

# With the casts, every engine gives the sums as integers, and none as decimals.
_SUMS = (whole("SUM(g * w)"), whole("SUM(h * w)"), "COUNT(*)")


@dataclass(eq=False)
class Node:
    sums: Numbers | None = None  # (statistics,), once they are known
    histogram: Numbers | None = None  # (statistics, slots), from its search to its division
    test: TwoWay | None = None
    children: Sequence["Node"] = ()

    def leaves(self) -> Iterator["Node"]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()


class RowsInPlace:
    _scores: RunningScores  # from `start` on

    def __init__(
        self, view: View, arithmetic: Arithmetic, outcome_exponent: int, keys: Keys, *, by_id: bool
    ) -> None:
        """The view's `y` is the outcome in a regression."""
        self._view, self._arithmetic, self._keys, self._by_id = view, arithmetic, keys, by_id
        self._target = gradients.target(arithmetic, outcome_exponent)
        self._class_weights: Numbers | None = None
        self._sums = _SUMS[: arithmetic.statistics]
        self._firsts = np.cumsum([0, *(feature.bins + 1 for feature in view.features)])
        self._round = 0
        self._drawn: tuple[View, View] | None = None  # a view, and this round's sample of it
        self._tested: set[int] = set()  # the features that this round tests so far
        self._roots: list[Node] = []

    def target_totals(self) -> Numbers:
        db, rows = self._view.db, self._weighed(self._view, ()).relation
        if self._arithmetic.is_regression:
            sums = (whole(f"COALESCE(SUM({term}), 0)") for term in ("w", "w * target"))
            return np.array(db.rows(f"SELECT {', '.join(sums)} FROM {rows}")[0], np.int64)
        totals = np.zeros(self._arithmetic.classes, np.int64)
        query = f"SELECT target, {whole('SUM(w)')} FROM {rows} GROUP BY target"
        for target, weight in db.rows(query):
            totals[target] = weight
        return totals

    def class_rows(self) -> Numbers:
        db, rows = self._view.db, self._weighed(self._view, ()).relation
        if self._arithmetic.is_regression:
            return np.array(db.rows(f"SELECT COUNT(*) FROM {rows}")[0], np.int64)
        counts = np.zeros(self._arithmetic.classes, np.int64)
        for target, count in db.rows(f"SELECT target, COUNT(*) FROM {rows} GROUP BY target"):
            counts[target] = count
        return counts

    def weigh_classes(self, class_weights: Numbers) -> None:
        self._class_weights = class_weights

    def start(self, baselines: Numbers) -> None:
        draws = self._view.draws(self._by_id) if self._arithmetic.is_sampled else None
        self._scores = RunningScores(self._view, draws, baselines)

    def roots(self, number: int) -> list[Node]:
        self._scores.copy_if_due()
        self._round, self._drawn, self._tested = number, None, set()
        self._roots = [Node() for _ in range(self._arithmetic.scores)]
        return list(self._roots)

    def totals(self, nodes: Sequence[Node]) -> Numbers:
        """It takes a query only if a round is repeated without its searches."""
        unknown = [node for node in nodes if node.sums is None]
        if leaves := list(dict.fromkeys(leaf for node in unknown for leaf in node.leaves())):
            found = self._scores.ask(partial(self._sums_by_node, leaves))
            by_leaf = dict(zip(leaves, found, strict=True))
            for node in unknown:
                node.sums = np.sum([by_leaf[leaf] for leaf in node.leaves()], axis=0)
        return np.array([node.sums for node in nodes], np.int64).T

    def histograms(self, nodes: Sequence[Node]) -> Numbers:
        found = self._scores.ask(partial(self._sums_by_slot, nodes))
        for place, node in enumerate(nodes):
            node.histogram = found[..., place]
            by_column = np.add.reduceat(node.histogram, self._firsts[:-1], axis=1).T
            if node.sums is None:
                node.sums = by_column[0]
            if (by_column != node.sums).any():
                raise self._view.db.changed()
        return found.copy()

    def divide(self, node: Node, test: TwoWay) -> tuple[Node, Node]:
        left, right = Node(), Node()
        if node.histogram is not None and node.sums is not None:
            own = node.histogram[:, self._firsts[test.column] : self._firsts[test.column + 1]]
            bins = np.arange(own.shape[1], dtype=np.uint16)
            left.sums = own[:, test.goes_left(bins, len(bins) - 1)].sum(axis=1)
            right.sums = node.sums - left.sums
        node.histogram, node.test, node.children = None, test, (left, right)
        self._tested.add(test.column)
        return left, right

    def add(self, trees: Sequence[Tests], values: Sequence[Numbers]) -> None:
        self._scores.add(trees, values)
        if self._scores.rounds == self._arithmetic.rounds:
            self._scores.drop_copy()

    def _sums_by_node(self, nodes: Sequence[Node]) -> Numbers:
        found = np.zeros((len(nodes), len(self._sums)), np.int64)
        query = (
            f"SELECT node, {', '.join(self._sums)} FROM {self._routed(self._sample(), nodes, ())} "
            "WHERE node IS NOT NULL GROUP BY node"
        )
        for place, *sums in self._view.db.rows(query):
            found[place] = sums
        return found

    def _sums_by_slot(self, nodes: Sequence[Node]) -> Numbers:
        found = np.zeros((len(self._sums), self._firsts[-1], len(nodes)), np.int64)
        sample = self._sample()
        rows_with = partial(self._routed, sample, nodes)
        for n, bins, places, sums in sums_by_bin(sample, rows_with, "node", self._sums, np.int64):
            np.add.at(found.transpose(1, 2, 0), (self._firsts[n] + bins, places), sums.T)
        return found

    def _sample(self) -> View:
        """This round's rows."""
        view, draws = self._scores.view, self._scores.draws
        if draws is None:
            return view
        if self._drawn is None or self._drawn[0] is not view:
            drawn = view.with_drawn(draws, thrown=draws.throw(self._keys, self._round))
            self._drawn = view, drawn.where(f"thrown < {self._arithmetic.sample_bound}")
        return self._drawn[1]

    def _weighed(self, view: View, features: Collection[int]) -> Stages:
        """The rows that weigh anything, with the features, their `target` and their weight `w`."""
        given = "1" if view.weight is None else "weight"
        weight = gradients.weight(view.db, self._arithmetic, given, self._class_weights)
        rows = view.where(f"{weight} > 0").select(features, target=self._target, w=weight)
        kept = [*(f"x{n}" for n in sorted(features)), *view.carried, "target", "w"]
        return Stages(view.db, rows, kept)

    def _routed(self, sample: View, nodes: Sequence[Node], features: Collection[int]) -> str:
        """A relation of the features, `g`, `h`, `w` and `node`: a place among the `nodes`."""
        places = {node: place for place, node in enumerate(nodes)}
        rows = self._weighed(sample, {*features, *self._tested, *self._scores.tested})
        rows = gradients.with_gradients(rows, self._arithmetic, self._scores.sql())
        way = gradients.of_own_tree([self._way(root, places) for root in self._roots])
        return rows.then("g", "h", node=f"CAST({way} AS INT)").relation

    def _way(self, node: Node, places: dict[Node, int]) -> str:
        if node in places or node.test is None:
            return str(places.get(node, "NULL"))
        left, right = (self._way(child, places) for child in node.children)
        if left == right == "NULL":
            return "NULL"
        return choice(self._scores.goes_left(node.test), left, right)

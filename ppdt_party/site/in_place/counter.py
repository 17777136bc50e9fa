"""The `Counter` and the `Sampler` of a table in place. A node is the way that leads to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import DRAW_BITS, SCORE_BITS, GrownTree, TwoWay, scored_classes
from ppdt_core.learning.rules import EPSILON
from ppdt_core.learning.sampling import Keys
from ppdt_core.model.ensemble import EnsembleNode, named
from ppdt_core.model.schema import Schema
from ppdt_core.model.tree import Split
from ppdt_party.site.dataset import HeldOut, Weights
from ppdt_party.site.in_place import routing
from ppdt_party.site.in_place.draws import Draws
from ppdt_party.site.in_place.routing import Fork, Multiway, Node, Start
from ppdt_party.site.in_place.scores import goes_left, score_of, tested
from ppdt_party.site.in_place.sql import choice, double, search
from ppdt_party.site.in_place.view import View


class _Twoway(NamedTuple):
    column: int
    goes_left: str

    def sql(self, branches: Sequence[object], missing: object) -> str:
        return choice(self.goes_left, *branches)


@dataclass
class InPlaceCounter:
    view: View
    schema: Schema
    unit: float
    _known_rows: tuple[Sequence[Node], NDArray[np.int64]] | None = None

    def root(self, by_class: Weights | None = None) -> Node:
        classes = len(self.schema.classes)
        units = (np.ones(classes) if by_class is None else by_class) / self.unit
        weight = search("y", range(classes - 1), list(map(double, np.rint(units))))
        return _weighed(Node(Start(self.view, classes, weight=weight, unit=self.unit)))

    def class_weights(self, nodes: Sequence[Node]) -> Weights:
        return np.array([node.weights for node in nodes], np.float64)

    def count(self, nodes: Sequence[Node]) -> Weights:
        weights, known = routing.count(nodes)
        self._known_rows = list(nodes), known
        return weights

    def known_rows(self, nodes: Sequence[Node]) -> NDArray[np.int64]:
        if self._known_rows and self._known_rows[0] == list(nodes):
            return self._known_rows[1]
        return routing.count(nodes)[1]

    def divide(
        self,
        requests: Sequence[tuple[Node, Split]],
        proportions: Callable[[Sequence[Weights]], Sequence[Weights]],
    ) -> list[list[Node]]:
        """One query, which treats the rows that lack the value as one more branch."""
        forks = [self._fork(node, split) for node, split in requests]
        ends = [Node(f.node.start, f, branch) for f in forks for branch in range(f.branches + 1)]
        place, label, units, rows = routing.by_weight(ends).T
        place, label = place.astype(np.intp), label.astype(np.intp)
        weights = np.zeros((len(ends), len(self.schema.classes)))
        np.add.at(weights, (place, label), units * rows * self.unit)
        lasts = np.cumsum([fork.branches + 1 for fork in forks]) - 1
        by_fork = np.split(weights, lasts[:-1] + 1)
        if any(
            (w.sum(axis=0) != f.node.weights).any() for f, w in zip(forks, by_fork, strict=True)
        ):
            raise self.view.db.changed()

        divided = []
        shares = proportions([each[:-1].sum(axis=1) for each in by_fork])
        for fork, own, last, share in zip(forks, by_fork, lasts, shares, strict=True):
            lacking = np.flatnonzero(place == last) if own[-1].any() else ()
            parts = {b: p for b, p in enumerate(share.tolist()) if p > EPSILON and len(lacking)}
            for branch, part in parts.items():
                spread = routing.parts_of(units[lacking], part) * rows[lacking] * self.unit
                np.add.at(own[branch], label[lacking], spread)
            settled = replace(fork, parts=parts)
            divided.append(
                [Node(fork.node.start, settled, b, own[b]) for b in range(fork.branches)]
            )
        return divided

    def without(self, fold: HeldOut) -> "InPlaceCounter":
        return InPlaceCounter(self.view.of_fold(fold, held=False), self.schema, self.unit)

    def sampler(self, keys: Keys, baselines: Sequence[int], *, by_id: bool) -> "InPlaceSampler":
        return InPlaceSampler(self.view, self.schema, self.view.draws(by_id), keys, baselines)

    def _fork(self, node: Node, split: Split) -> Fork:
        test = Multiway.of(self.view, split, has_gaps=self.view.columns[split.column].missing > 0)
        return Fork(node, test, len(test.bounds) + 1)


class InPlaceSampler:
    """Nothing can be written to the engine, so each query works out the rows' scores anew."""

    def __init__(
        self, view: View, schema: Schema, draws: Draws, keys: Keys, baselines: Sequence[int]
    ) -> None:
        self._view, self._schema, self._baselines = view, schema, baselines
        self._draws, self._keys = draws, keys
        self._trees: list[list[Sequence[EnsembleNode]]] = [[] for _ in baselines]
        self._counts: dict[Node, NDArray[np.int64]] = {}  # of this round's nodes

    def draw(self, number: int) -> list[Node]:
        self._counts.clear()
        # That entry of `logistic_draws`. It mentions the throw once, since that is a costly hash.
        draw = self._view.db.sql(
            "ROUND(-_scale * LN(CAST(_sides AS DOUBLE) / (thrown + 0.5) - 1))",
            scale=1 << SCORE_BITS,
            sides=1 << DRAW_BITS,
        )
        roots = []
        for place, scored in enumerate(scored_classes(len(self._schema.classes))):
            trees, thrown = self._trees[place], self._draws.throw(self._keys, number, scored)
            guess = f"{self._baselines[place]} + {score_of(self._view, trees)} >= {draw}"
            start = Start(
                self._view.with_drawn(self._draws, thrown=thrown),
                classes=2,
                needs=tested(self._view, trees),
                label=choice(f"y = {scored}", 1, 0),
                condition=f"({guess}) <> (y = {scored})",
            )
            roots.append(_weighed(Node(start)))
        return roots

    def class_counts(self, nodes: Sequence[Node]) -> NDArray[np.int64]:
        return np.array([node.weights for node in nodes], np.int64)

    def count(self, nodes: Sequence[Node]) -> NDArray[np.int64]:
        by_tree = [routing.count([*each])[0] for _, each in groupby(nodes, lambda n: n.start)]
        counts = np.concatenate(by_tree, axis=2).astype(np.int64)
        self._counts.update(zip(nodes, counts.transpose(2, 0, 1), strict=True))
        return counts

    def divide(self, node: Node, test: TwoWay) -> list[Node]:
        """It has been counted, so that takes no query."""
        *before, bins = (each.bins for each in self._schema.features[: test.column + 1])
        slots = np.arange(bins + 1, dtype=np.uint16)
        counts = self._counts.pop(node)[sum(before) + len(before) :][: bins + 1].astype(np.float64)
        left = test.goes_left(slots, bins)
        condition = goes_left(self._view, named(self._schema, None, test, None))
        fork = Fork(node, _Twoway(test.column, condition), 2)
        return [
            Node(node.start, fork, n, counts[s].sum(axis=0)) for n, s in enumerate([left, ~left])
        ]

    def add(self, trees: Sequence[GrownTree]) -> None:
        for own, tree in zip(self._trees, trees, strict=True):
            own.append([named(self._schema, *node) for node in tree])


def _weighed(root: Node) -> Node:
    _, label, units, rows = routing.by_weight([root]).T
    start = root.start
    sums = np.bincount(label.astype(np.intp), units * rows * start.unit, start.classes)
    root.weights = sums.astype(np.float64)
    return root

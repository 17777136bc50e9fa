"""The `Counter` of a table in place. A node is the way that leads to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.nodes import Split
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.schema import Schema
from ppdt_party.site.dataset import FoldChoice, WeightArray
from ppdt_party.site.in_place import routing
from ppdt_party.site.in_place.routing import Fork, Multiway, Node, Start
from ppdt_party.site.in_place.sql import double, search
from ppdt_party.site.in_place.view import View


class _Survey(NamedTuple):
    """What one query finds out about the rows at some splits.

    Each split has an end for each branch, and then one for the rows that lack the value. The rows
    at an end come in groups of one class and one weight.
    """

    requests: list[tuple[Node, Split]]
    forks: list[Fork]
    weights: list[WeightArray]  # for each fork, (ends, classes)
    end: NDArray[np.intp]  # these four have an entry for each group; ends count across the forks
    label: NDArray[np.intp]
    units: NDArray[np.float64]  # the weight of one row
    rows: NDArray[np.float64]


@dataclass
class InPlaceCounter:
    view: View
    schema: Schema
    unit: float
    _known_rows: tuple[Sequence[Node], NDArray[np.int64]] | None = None
    _latest_survey: _Survey | None = None

    def root(self, by_class: WeightArray | None = None) -> Node:
        classes = len(self.schema.classes)
        units = (np.ones(classes) if by_class is None else by_class) / self.unit
        weight = search("y", range(classes - 1), list(map(double, np.rint(units))))
        return _weighed(Node(Start(self.view, classes, weight=weight, unit=self.unit)))

    def class_weights(self, nodes: Sequence[Node]) -> WeightArray:
        return np.array([node.weights for node in nodes], np.float64)

    def count(self, nodes: Sequence[Node]) -> WeightArray:
        weights, known = routing.count(nodes)
        self._known_rows = list(nodes), known
        return weights

    def known_rows(self, nodes: Sequence[Node]) -> NDArray[np.int64]:
        if self._known_rows and self._known_rows[0] == list(nodes):
            return self._known_rows[1]
        return routing.count(nodes)[1]

    def known_weights(self, requests: Sequence[tuple[Node, Split]]) -> list[WeightArray]:
        return [each[:-1].sum(axis=1) for each in self._survey(requests).weights]

    def divide(
        self, requests: Sequence[tuple[Node, Split]], proportions: Sequence[WeightArray]
    ) -> list[list[Node]]:
        """It takes no query of its own after `known_weights` of the same requests."""
        survey, divided, missing_end = self._survey(requests), [], -1
        for fork, by_end, shares in zip(survey.forks, survey.weights, proportions, strict=True):
            missing_end += fork.branches + 1
            weights, parts = by_end[:-1].copy(), {}
            if by_end[-1].any():
                lacking = np.flatnonzero(survey.end == missing_end)
                parts = {b: part for b, part in enumerate(shares.tolist()) if part > EPSILON}
                for branch, part in parts.items():
                    units = routing.parts_of(survey.units[lacking], part) * survey.rows[lacking]
                    np.add.at(weights[branch], survey.label[lacking], units * self.unit)
            settled = replace(fork, parts=parts)
            divided.append(
                [Node(fork.node.start, settled, b, weights[b]) for b in range(fork.branches)]
            )
        return divided

    def _survey(self, requests: Sequence[tuple[Node, Split]]) -> _Survey:
        if self._latest_survey and self._latest_survey.requests == list(requests):
            return self._latest_survey
        forks = [self._fork(node, split) for node, split in requests]
        ends = [Node(f.node.start, f, branch) for f in forks for branch in range(f.branches + 1)]
        end, label, units, rows = routing.by_weight(ends).T
        end, label = end.astype(np.intp), label.astype(np.intp)
        weights = np.zeros((len(ends), len(self.schema.classes)))
        np.add.at(weights, (end, label), units * rows * self.unit)
        by_fork = np.split(weights, np.cumsum([fork.branches + 1 for fork in forks])[:-1])
        for fork, by_end in zip(forks, by_fork, strict=True):
            if (by_end.sum(axis=0) != fork.node.weights).any():
                raise self.view.db.changed()
        self._latest_survey = _Survey(list(requests), forks, by_fork, end, label, units, rows)
        return self._latest_survey

    def without(self, fold: FoldChoice) -> "InPlaceCounter":
        return InPlaceCounter(self.view.of_fold(fold, held=False), self.schema, self.unit)

    def _fork(self, node: Node, split: Split) -> Fork:
        test = Multiway.of(self.view, split, has_gaps=self.view.columns[split.column].missing > 0)
        return Fork(node, test, len(test.bounds) + 1)


def _weighed(root: Node) -> Node:
    _, label, units, rows = routing.by_weight([root]).T
    start = root.start
    sums = np.bincount(label.astype(np.intp), units * rows * start.unit, start.classes)
    root.weights = sums.astype(np.float64)
    return root

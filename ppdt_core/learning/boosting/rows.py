"""Rows that a party has in the clear, with their scores: what boosting asks of them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import formulas
from ppdt_core.learning.boosting.arithmetic import CLASS_WEIGHT_BITS, Arithmetic
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.learning.boosting.formulas import Numbers
from ppdt_core.learning.boosting.growth import Rows, Tests
from ppdt_core.learning.boosting.targets import Targets
from ppdt_core.learning.sampling import Dice


class ScoredRows(Protocol[Rows]):
    """They may be in memory or in a database. A row that weighs 0 is in no sum."""

    def target_totals(self) -> Numbers:
        """The totals that `formulas.baselines` takes."""

    def class_rows(self) -> Numbers:
        """How many rows each class has. In regression, all rows are of one class."""

    def weigh_classes(self, class_weights: Numbers) -> None:
        """Multiply each row's weight by its class's, and round off `CLASS_WEIGHT_BITS`."""

    def start(self, baselines: Numbers) -> None:
        """Set every row's scores."""

    def roots(self, number: int) -> list[Rows]:
        """For each score, the rows of this round's sample, with their gradients and Hessians."""

    def totals(self, nodes: Sequence[Rows]) -> Numbers:
        """(statistics, nodes): the sums of gradients, of Hessians and perhaps of rows."""

    def histograms(self, nodes: Sequence[Rows]) -> Numbers:
        """(statistics, slots, nodes): the same by each column's bins, and then for missing."""

    def divide(self, node: Rows, test: TwoWay) -> tuple[Rows, Rows]: ...

    def add(self, trees: Sequence[Tests], values: Sequence[Numbers]) -> None:
        """Add one round's leaves to every row's scores. `values` has each tree's, by node."""


class NodeRows(NamedTuple):
    score: int  # which of the round's trees the node is in
    positions: NDArray[np.intp]

    def among(self, is_kept: NDArray[np.bool_]) -> "NodeRows":
        """`is_kept` has an entry for every row of the table."""
        return NodeRows(self.score, self.positions[is_kept[self.positions]])


class RowsInMemory:
    def __init__(
        self,
        arithmetic: Arithmetic,
        sizes: Sequence[int],
        bins: Sequence[NDArray[np.uint16]],
        targets: Targets,
        dice: Dice,
    ) -> None:
        """`sizes` has each column's number of bins, which is also its bin for a missing value."""
        self._arithmetic, self._sizes, self._bins, self._dice = arithmetic, sizes, bins, dice
        self._targets, self._weights = targets
        self._scores = np.zeros((arithmetic.scores, len(self._weights)), np.int64)
        self._statistics = np.zeros((0, *self._scores.shape), np.int64)

    def target_totals(self) -> Numbers:
        if self._arithmetic.is_regression:
            return np.array([self._weights.sum(), (self._weights * self._targets).sum()])
        totals = np.zeros(self._arithmetic.classes, np.int64)
        np.add.at(totals, self._targets, self._weights)
        return totals

    def class_rows(self) -> Numbers:
        used = self._targets[self._weights > 0]
        if self._arithmetic.is_regression:
            return np.array([len(used)])
        return np.bincount(used, minlength=self._arithmetic.classes)

    def weigh_classes(self, class_weights: Numbers) -> None:
        products = self._weights * class_weights[self._targets]
        self._weights = formulas.rounded_off(products, CLASS_WEIGHT_BITS)

    def start(self, baselines: Numbers) -> None:
        self._scores[:] = baselines[:, None]

    def roots(self, number: int) -> list[NodeRows]:
        arithmetic = self._arithmetic
        gradients, hessians = formulas.gradients(arithmetic, self._scores, self._targets)
        statistics = [gradients * self._weights, hessians * self._weights, np.ones_like(hessians)]
        self._statistics = np.stack(statistics[: arithmetic.statistics])
        is_used = self._weights > 0
        if arithmetic.is_sampled:
            is_used &= self._dice.throw(number) < arithmetic.sample_bound
        return [NodeRows(score, np.flatnonzero(is_used)) for score in range(arithmetic.scores)]

    def totals(self, nodes: Sequence[NodeRows]) -> Numbers:
        return np.stack([self._statistics_of(node).sum(axis=1) for node in nodes], axis=1)

    def histograms(self, nodes: Sequence[NodeRows]) -> Numbers:
        positions = np.concatenate([node.positions for node in nodes])
        statistics = np.concatenate([self._statistics_of(node) for node in nodes], axis=1)
        node_of_row = np.repeat(np.arange(len(nodes)), [len(node.positions) for node in nodes])
        tables = []
        for column, size in zip(self._bins, self._sizes, strict=True):
            cells = column.take(positions) * np.intp(len(nodes)) + node_of_row
            table = np.zeros((len(statistics), (size + 1) * len(nodes)), np.int64)
            for sums, terms in zip(table, statistics, strict=True):
                np.add.at(sums, cells, terms)  # np.bincount would round the sums to doubles
            tables.append(table.reshape(len(statistics), size + 1, len(nodes)))
        return np.concatenate(tables, axis=1)

    def divide(self, node: NodeRows, test: TwoWay) -> tuple[NodeRows, NodeRows]:
        bins = self._bins[test.column].take(node.positions)
        left = test.goes_left(bins, self._sizes[test.column])
        return NodeRows(node.score, node.positions[left]), NodeRows(
            node.score, node.positions[~left]
        )

    def add(self, trees: Sequence[Tests], values: Sequence[Numbers]) -> None:
        for score, (tests, by_node) in enumerate(zip(trees, values, strict=True)):
            nodes = [NodeRows(score, np.arange(len(self._weights)))]
            for number, test in enumerate(tests):
                if test:
                    nodes += self.divide(nodes[number], test)
                else:
                    self._scores[score, nodes[number].positions] += by_node[number]

    def _statistics_of(self, node: NodeRows) -> Numbers:
        return self._statistics[:, node.score].take(node.positions, axis=1)

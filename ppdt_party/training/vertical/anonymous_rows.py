"""The shuffled rows at the holders, who know each one's class and branches but not its values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.learning.boosting import TwoWay
from ppdt_core.learning.pruning import Branch
from ppdt_core.learning.rules import EPSILON
from ppdt_core.model.prediction import descend
from ppdt_core.model.tree import Node, Split
from ppdt_core.tables.table import MISSING
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import MAX_GROUP, Octets, Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import Unsigned, positions_in_groups
from ppdt_party.splitting.few_values import Weights
from ppdt_party.splitting.forest import left_of
from ppdt_party.splitting.layout import Layout

# A node's count table is kept for its children only while that takes little memory.
_ROWS_PER_CLASS_TO_KEEP = 256
_MOST_SIBLINGS_TO_SUBTRACT = 8
_SUMS_PER_ROUND = 1 << 25


@dataclass(eq=False)
class NodeRows:
    """Sorted by class and weight. Weights are integers, so that both holders agree exactly."""

    index: NDArray[np.intp]
    weights: NDArray[np.int64]
    path: tuple[int, ...] = ()  # the columns that a single tree tests above it
    table: Shares | None = None  # (classes, slots)
    parent_table: Shares | None = None  # if this node's table is that one less its siblings'
    siblings: list["NodeRows"] = field(default_factory=list)


class HeldRows(NamedTuple):
    positions: NDArray[np.intp]
    classes: NDArray[np.uint16]


@computation
def _anonymise(
    engine: Engine, bins: list[Residues], others: list[Residues]
) -> tuple[list[Residues], list[Residues], Octets]:
    """Shuffle all the columns alike, and expand the bins to one-hots."""
    shuffled = engine.shuffle([*bins, *others])
    return shuffled[: len(bins)], shuffled[len(bins) :], engine.one_hots(shuffled[: len(bins)])


class AnonymousRows:
    def __init__(
        self,
        engine: Engine,
        layout: Layout,
        bins: list[Residues],
        one_hots: Octets,
        classes: Residues,
        fraction_bits: int,
    ) -> None:
        """Of rows that are already shuffled. Learns: the holders, each one's class."""
        self._engine, self._layout, self._fraction_bits = engine, layout, fraction_bits
        self._bins, self._one_hots = bins, one_hots
        self._classes = self._open(classes)[0].astype(np.uint16)
        self._to_exact = np.ones(layout.classes)  # see `Layout.rounded`

    @classmethod
    def of_all(
        cls, engine: Engine, layout: Layout, bins: list[Residues], classes: Residues
    ) -> Self:
        """Gives: the holders, shares of each column's bins and of the classes, aligned.

        Learns: the holders, each row's class, once the rows are in an order that nobody knows.
        """
        bins, (classes,), one_hots = _anonymise(engine, bins, [classes])
        return cls(engine, layout, bins, one_hots, classes, layout.fraction_bits)

    @classmethod
    def of_fold(
        cls,
        engine: Engine,
        layout: Layout,
        bins: list[Residues],
        classes: Residues,
        held: XorShares,
    ) -> tuple[Self, HeldRows]:
        """As `of_all`, less the rows that are `held` out. That bit is opened after the shuffle."""
        bins, (classes, shuffled), one_hots = _anonymise(engine, bins, [classes, held.residues()])
        rows = cls(engine, layout, bins, one_hots, classes, layout.fraction_bits)
        (is_held,) = reveal(engine, Disclosure.HELD_OUT, engine.holders, shuffled)
        index = np.flatnonzero((is_held == 1) & (rows._classes < layout.classes))
        actual, rows._classes[index] = rows._classes[index], layout.classes
        return rows, HeldRows(index, actual)

    @classmethod
    def of_sample(
        cls,
        engine: Engine,
        layout: Layout,
        bins: list[Residues],
        has_class: XorShares,
        kept: XorShares,
    ) -> Self:
        """As `of_all`, for the rows that are `kept`. That bit is opened after the shuffle.

        The other rows are dropped with nothing opened about them: where a class is rare, not
        being kept nearly gives the class. Any party that computes may learn the sample's size.
        """
        *columns, shuffled = engine.shuffle([*bins, has_class.residues(), kept.residues()])
        rows = np.flatnonzero(reveal(engine, Disclosure.SAMPLES, engine.holders, shuffled)[0])
        *bins, classes = (column[rows] for column in columns)
        return cls(engine, layout, bins, engine.one_hots(bins), classes, 0)

    def with_class_below(self, classes: int) -> HeldRows:
        positions = np.flatnonzero(self._classes < classes)
        return HeldRows(positions, self._classes[positions])

    def root(self) -> Branch[NodeRows]:
        index = np.argsort(self._classes, kind="stable")
        index = index[: np.count_nonzero(self._classes < self._layout.classes)]
        return self._branch(index, np.full(len(index), 1 << self._fraction_bits))

    def weigh(self, root: NodeRows, by_class: NDArray[np.float64]) -> Branch[NodeRows]:
        """The root again, with each row at its class's weight."""
        rounded = self._layout.rounded(by_class)
        self._to_exact = by_class / rounded
        weights = np.ldexp(rounded, self._fraction_bits).astype(np.int64)
        return self._branch(root.index, weights[self._classes[root.index]])

    def weight(self, node: NodeRows) -> float:
        """The total of any column in its count table."""
        return math.ldexp(node.weights.sum(), -self._fraction_bits)

    def known_rows(self, nodes: Sequence[NodeRows]) -> Shares:
        """Shares of (columns, nodes): the rows that have a value, whatever they weigh.

        Learns: the dealer, the work to a factor of two, if divided rows outnumber the table's.
        """
        layout, lengths = self._layout, np.array([len(node.index) for node in nodes])
        index = np.concatenate([node.index for node in nodes])
        node = np.repeat(np.arange(len(nodes)), lengths)
        starts = _group_starts(node[1:] != node[:-1])
        is_missing = self._one_hots[index[:, None], layout.starts + layout.bins]
        sums = is_missing.sum_groups(
            np.arange(len(index)), starts, np.diff(starts, append=len(index))
        )
        groups = max(len(starts), len(nodes) + layout.rows // MAX_GROUP)
        missing = Shares.zeros(len(nodes), len(layout.bins))
        for block, lifted in self._engine.lift(sums, 1 << (groups - 1).bit_length()):
            present, sizes = np.unique(node[starts[block]], return_counts=True)
            missing[present] += lifted.group_sums(sizes)
        return self._engine.constant(lengths) - missing.transpose()

    def weights(self, node: NodeRows) -> Weights | None:
        """None if there are too many rows for any table."""
        if len(node.index) >> self._engine.table_bits[-1]:
            return None
        weights, rows = np.unique(node.weights, return_counts=True)
        return Weights(np.ldexp(weights, -self._fraction_bits).tolist(), rows.tolist())

    def count(
        self, nodes: Sequence[NodeRows], tabled: Sequence[Weights] = ()
    ) -> tuple[Shares, Shares]:
        """Shares of the nodes' count table, and of the same table of indexes for the first nodes.

        Learns: the dealer, the work to a factor of two.
        """
        for node in nodes[: len(tabled)]:  # a parent's indexes have other places
            node.parent_table, node.siblings = None, []
        direct = [node for node in nodes if node.parent_table is None]
        direct = list(dict.fromkeys([*direct, *(s for node in nodes for s in node.siblings)]))
        places = [
            each.places()[np.unique(node.weights, return_inverse=True)[1]]
            for node, each in zip(nodes, tabled, strict=False)
        ]
        counted, indexes = self._count_directly(direct, places)
        tables = dict(zip(direct, counted, strict=True))
        for node in nodes:
            if node.parent_table is not None:
                tables[node] = reduce(
                    Shares.__sub__, map(tables.__getitem__, node.siblings), node.parent_table
                )
                node.parent_table, node.siblings = None, []
            if len(node.index) >= _ROWS_PER_CLASS_TO_KEEP * self._layout.classes:
                node.table = tables[node].copy()
        return Shares.stack([tables[n].transpose() for n in nodes], axis=-1), indexes.transpose()

    def divide(self, requests: Sequence[tuple[NodeRows, Split]]) -> list[list[Branch[NodeRows]]]:
        """Learns: the holders, the branch that each anonymous row takes, or that it is missing."""
        widths = [self._width(split) for _, split in requests]
        shares = [self._branch_shares(rows.index, split) for rows, split in requests]
        routes = zip(requests, self._open(*shares), widths, strict=True)
        divided = [self._children(rows, route, width) for (rows, _), route, width in routes]
        for (rows, split), children in zip(requests, divided, strict=True):
            for child in children:
                child.rows.path = (*rows.path, split.column)
        return divided

    def divide_in_two(
        self, requests: Sequence[tuple[NodeRows, TwoWay]]
    ) -> list[list[Branch[NodeRows]]]:
        """Learns: the holders, the branch that each anonymous row takes, missing or not."""
        one = self._engine.constant(1).octets()
        shares = [
            (left_of(self._layout, self._one_hots, test, rows.index) + one).modulo(2)
            for rows, test in requests
        ]
        routes = zip(requests, self._open(*shares), strict=True)
        return [self._children(rows, route, 2) for (rows, _), route in routes]

    def probabilities(self, root: Node, held: HeldRows) -> NDArray[np.float64]:
        """Learns: the holders, the branches that each anonymous row takes in the finished tree."""

        def route(level: Sequence[tuple[Split, NDArray[np.intp]]]) -> list[NDArray[np.int32]]:
            shares = [self._branch_shares(held.positions[rows], split) for split, rows in level]
            opened = reveal(self._engine, Disclosure.HELD_OUT, self._engine.holders, *shares)
            return [
                np.where(branches == self._width(split), MISSING, branches.astype(np.int32))
                for (split, _), branches in zip(level, opened, strict=True)
            ]

        return descend(root, len(held.positions), route)

    def _width(self, split: Split) -> int:
        return 2 if split.cut is not None else self._layout.bins[split.column]

    def _branch_shares(self, index: NDArray[np.intp], split: Split) -> Residues:
        if split.cut is None:
            return self._bins[split.column][index]
        # Modulo 4: 0 for left, 1 for right and 2 for missing, summed over the shorter side.
        start, bins = self._layout.starts[split.column], self._layout.bins[split.column]
        cut, missing = start + split.cut + 1, start + bins
        if split.cut >= bins // 2:
            right = self._one_hots[index, cut : missing + 1]
            return (right.row_sums() + right[:, -1]).modulo(4)
        left, one = self._one_hots[index, start:cut].row_sums(), self._engine.constant(1).octets()
        return (self._one_hots[index, missing] - left + one).modulo(4)

    def _open(self, *shares: Residues) -> list[Unsigned]:
        return reveal(self._engine, Disclosure.ROUTING, self._engine.holders, *shares)

    def _children(self, rows: NodeRows, route: Unsigned, width: int) -> list[Branch[NodeRows]]:
        order = np.argsort(route, kind="stable")
        ends = np.bincount(route, minlength=width + 1).cumsum()[:-1]
        *indexes, missing = np.split(rows.index[order], ends)
        *weights, missing_weights = np.split(rows.weights[order], ends)
        known = np.array([each.sum() for each in weights])
        largest, conserved = int(known.argmax()), True
        if len(missing):
            proportions = known / max(known.sum(), 1)
            taking = np.flatnonzero(proportions > EPSILON).tolist()
            # However light a row is, its bin must not look empty.
            parts = {b: np.maximum(np.rint(missing_weights * proportions[b]), 1) for b in taking}
            parts[largest] = missing_weights - sum(parts[b] for b in taking if b != largest)
            conserved = bool(parts[largest].min() >= 1)
            for branch in taking:
                index = np.concatenate([indexes[branch], missing])
                weight = np.concatenate([weights[branch], parts[branch].clip(1).astype(np.int64)])
                tidy = np.lexsort((weight, self._classes[index]))
                indexes[branch], weights[branch] = index[tidy], weight[tidy]
        branches = list(map(self._branch, indexes, weights))
        siblings = [b.rows for k, b in enumerate(branches) if k != largest and len(b.rows.index)]
        if rows.table is not None and conserved and len(siblings) <= _MOST_SIBLINGS_TO_SUBTRACT:
            heir = branches[largest].rows
            heir.parent_table, heir.siblings = rows.table, siblings
        rows.table = None
        return branches

    def _branch(self, index: NDArray[np.intp], weights: NDArray[np.int64]) -> Branch[NodeRows]:
        counts = np.zeros(self._layout.classes, np.int64)
        np.add.at(counts, self._classes[index], weights)
        return Branch(NodeRows(index, weights), counts / 2**self._fraction_bits * self._to_exact)

    def _count_directly(
        self, nodes: Sequence[NodeRows], places: Sequence[NDArray[np.int64]]
    ) -> tuple[Shares, Shares]:
        """(nodes, classes, slots), by weight and then by the `places` of the first nodes' rows.

        Rows of one node, class and weight are summed in groups.
        """
        classes, slots = self._layout.classes, self._layout.slots
        totals = [Shares.zeros(len(each), classes, slots) for each in (nodes, places)]
        if not nodes:
            return totals[0], totals[1]
        index = np.concatenate([node.index for node in nodes])
        weights = np.concatenate([node.weights for node in nodes])
        cells = np.repeat(np.arange(len(nodes)) * classes, [len(node.index) for node in nodes])
        cells += self._classes[index]
        starts = _group_starts((cells[1:] != cells[:-1]) | (weights[1:] != weights[:-1]))
        sizes = np.diff(starts, append=len(index))
        by_row = weights, np.concatenate([weights[:0], *places])
        padded = 1 << (len(starts) - 1).bit_length()
        step = min(padded, 1 << (_SUMS_PER_ROUND // slots).bit_length() - 1)
        for first in range(0, padded, step):
            own = starts[first : first + step]
            sums = self._one_hots.sum_groups(index, own, sizes[first : first + step])
            for block, lifted in self._engine.lift(sums, step):
                for total, factors in zip(totals, by_row, strict=True):
                    if len(rows := own[block][own[block] < len(factors)]):
                        weighed = lifted[: len(rows)] * factors[rows, None].view(np.uint64)
                        present, groups = np.unique(cells[rows], return_counts=True)
                        total.reshape(-1, slots)[present] += weighed.group_sums(groups)
        return totals[0], totals[1]


def _group_starts(changes: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Where groups start, if one starts after each change and none is longer than MAX_GROUP."""
    runs = np.concatenate([[0], np.flatnonzero(changes) + 1])
    groups = -(-np.diff(runs, append=len(changes) + 1) // MAX_GROUP)
    return np.asarray(np.repeat(runs, groups) + positions_in_groups(groups) * MAX_GROUP)

"""Which anonymous rows are at each node, and what they weigh.

The holders know this in the clear, and each works it out alone. Nothing here sends a message.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.pruning import Branch
from ppdt_core.model.counts import EPSILON
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.words import Unsigned
from ppdt_party.splitting.layout import Layout

_MOST_SIBLINGS_TO_SUBTRACT = 8


@dataclass(eq=False)
class NodeRows:
    """The rows at one node, sorted by class and then by weight."""

    index: NDArray[np.intp]  # their places among the anonymous rows
    weights: NDArray[np.int64]  # in fixed point, so that both holders agree exactly
    path: tuple[int, ...] = ()  # the columns that are tested above the node
    # The rest lets `counting.py` find a node's counts as its parent's less its siblings'.
    table: Shares | None = None  # (classes, slots), kept until the node is divided
    parent_table: Shares | None = None
    siblings: list["NodeRows"] = field(default_factory=list)


class RowClasses:
    """Every anonymous row's class, from which the class counts of any node follow."""

    def __init__(self, layout: Layout, classes: NDArray[np.uint16], fraction_bits: int) -> None:
        """A weight of 1 is 2**`fraction_bits`."""
        self.of_row = classes
        self.fraction_bits = fraction_bits
        self._layout = layout
        self._to_exact = np.ones(layout.classes)  # see `Layout.rounded`

    def root(self, is_held: NDArray[np.bool_] | None = None) -> Branch[NodeRows]:
        """All the rows that have a class and are not held out, each with a weight of 1."""
        is_trained_on = self.of_row < self._layout.classes
        if is_held is not None:
            is_trained_on &= ~is_held
        by_class = np.argsort(self.of_row, kind="stable")
        index = by_class[is_trained_on[by_class]]
        return self._branch(index, np.full(len(index), 1 << self.fraction_bits))

    def weigh(self, root: NodeRows, by_class: NDArray[np.float64]) -> Branch[NodeRows]:
        """The root again, with each row at its class's weight."""
        rounded = self._layout.rounded(by_class)
        self._to_exact = by_class / rounded
        weights = np.ldexp(rounded, self.fraction_bits).astype(np.int64)
        return self._branch(root.index, weights[self.of_row[root.index]])

    def weight(self, node: NodeRows) -> float:
        """The node's weight, which is also the total of any one column in its count table."""
        return math.ldexp(node.weights.sum(), -self.fraction_bits)

    def children(self, parent: NodeRows, route: Unsigned, width: int) -> list[Branch[NodeRows]]:
        """Divide a node's rows. `route` has each row's branch, or `width` if its value is missing.

        A row with a missing value goes down every branch, in proportion to the branches' weights.
        """
        order = np.argsort(route, kind="stable")
        ends = np.bincount(route, minlength=width + 1).cumsum()[:-1]
        *indexes, missing = np.split(parent.index[order], ends)
        *weights, missing_weights = np.split(parent.weights[order], ends)
        known = np.array([each.sum() for each in weights])
        largest = int(known.argmax())
        adds_up = True  # whether the children together weigh exactly what the parent does
        if len(missing):
            parts, adds_up = _apportion(missing_weights, known)
            for branch, part in parts.items():
                index = np.concatenate([indexes[branch], missing])
                weight = np.concatenate([weights[branch], part])
                by_class = np.lexsort((weight, self.of_row[index]))
                indexes[branch] = index[by_class]
                weights[branch] = weight[by_class]
        branches = list(map(self._branch, indexes, weights))

        # The largest child need not be counted: its table is the parent's less its siblings'.
        heir = branches[largest].rows
        siblings = [
            each.rows for each in branches if each.rows is not heir and len(each.rows.index)
        ]
        if parent.table is not None and adds_up and len(siblings) <= _MOST_SIBLINGS_TO_SUBTRACT:
            heir.parent_table = parent.table
            heir.siblings = siblings
        parent.table = None
        return branches

    def _branch(self, index: NDArray[np.intp], weights: NDArray[np.int64]) -> Branch[NodeRows]:
        counts = np.zeros(self._layout.classes, np.int64)
        np.add.at(counts, self.of_row[index], weights)
        return Branch(NodeRows(index, weights), counts / 2**self.fraction_bits * self._to_exact)


def _apportion(
    weights: NDArray[np.int64], known: NDArray[np.int64]
) -> tuple[dict[int, NDArray[np.int64]], bool]:
    """Divide rows' `weights` among the branches, in proportion to the branches' `known` weights.

    The largest branch takes the remainder. No part is 0, because a bin with a row in it must not
    look empty, however light the row is. Returns each branch's parts, and whether they add up.
    """
    proportions = known / max(known.sum(), 1)
    taking = np.flatnonzero(proportions > EPSILON).tolist()
    largest = int(known.argmax())
    parts = {branch: np.maximum(np.rint(weights * proportions[branch]), 1) for branch in taking}
    parts[largest] = weights - sum(parts[branch] for branch in taking if branch != largest)
    adds_up = bool(parts[largest].min() >= 1)
    return {branch: parts[branch].clip(1).astype(np.int64) for branch in taking}, adds_up

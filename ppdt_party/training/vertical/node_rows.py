"""Which anonymous rows are at each node, and how much of each.

The holders know this in the clear, and each works it out alone. Nothing here sends a message.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.counts import EPSILON
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.words import Unsigned, words
from ppdt_party.training.vertical.shuffling import AnonymousRows

_MOST_SIBLINGS_TO_SUBTRACT = 8
_NUMBERS_AT_ONCE = 1 << 22


@dataclass(eq=False)
class NodeRows:
    """The rows at one node, sorted by their parts. Under a floor every part is a whole row."""

    index: NDArray[np.intp]  # their places among the anonymous rows
    parts: NDArray[np.int64]  # in the layout's fixed point, so that both holders agree exactly
    path: tuple[int, ...] = ()  # the columns that are tested above the node
    # The rest lets `counting.py` find a node's counts as its parent's less its siblings'.
    table: Shares | None = None  # (slots, classes), kept until the node is divided
    parent_table: Shares | None = None
    siblings: list["NodeRows"] = field(default_factory=list)

    @classmethod
    def root(cls, rows: AnonymousRows) -> Self:
        return cls(rows.trained_on, np.full(len(rows.trained_on), 1 << rows.layout.fraction_bits))

    def size(self, rows: AnonymousRows) -> float:
        """The number of rows, in which a divided row counts for its part."""
        return math.ldexp(self.parts.sum(), -rows.layout.fraction_bits)

    def class_counts(self, rows: AnonymousRows) -> Shares:
        """(classes,) shares of `size` by class, in fixed point."""
        others = Shares.zeros(len(rows.is_class))
        step = _NUMBERS_AT_ONCE // rows.layout.classes
        for block in (slice(first, first + step) for first in range(0, len(self.index), step)):
            others += (rows.is_class[:, self.index[block]] * words(self.parts[block])).sum(axis=1)
        first_class = rows.engine.constant([self.parts.sum()]) - others[None].sum(axis=1)
        return Shares.concatenate([first_class, others])

    def by_route(self, route: Unsigned, branches: int) -> tuple[list["NodeRows"], "NodeRows"]:
        """The rows that take each branch, and those to be divided, whose route is `branches`."""
        order = np.argsort(route, kind="stable")
        ends = np.bincount(route, minlength=branches + 1).cumsum()[:-1]
        indexes, parts = np.split(self.index[order], ends), np.split(self.parts[order], ends)
        *taken, divided = map(NodeRows, indexes, parts)
        return taken, divided


def children_of(
    parent: NodeRows, taken: list[NodeRows], divided: NodeRows, proportions: NDArray[np.float64]
) -> list[NodeRows]:
    """The rows that have `taken` each branch, with the `divided` ones in these proportions."""
    children = list(taken)
    adds_up = True  # whether the children together have exactly what the parent has
    if len(divided.index):
        by_branch, adds_up = _apportion(divided.parts, proportions)
        for branch, own in by_branch.items():
            index = np.concatenate([taken[branch].index, divided.index])
            parts = np.concatenate([taken[branch].parts, own])
            order = np.argsort(parts, kind="stable")
            children[branch] = NodeRows(index[order], parts[order])

    # The largest child need not be counted: its table is the parent's less its siblings'.
    heir = max(children, key=lambda child: len(child.index))
    siblings = [child for child in children if child is not heir and len(child.index)]
    if parent.table is not None and adds_up and 0 < len(siblings) <= _MOST_SIBLINGS_TO_SUBTRACT:
        heir.parent_table = parent.table
        heir.siblings = siblings
    parent.table = None
    return children


def _apportion(
    parts: NDArray[np.int64], proportions: NDArray[np.float64]
) -> tuple[dict[int, NDArray[np.int64]], bool]:
    """Divide rows' `parts` further among the branches. Returns each branch's, and if they add up.

    The largest branch takes the remainder. No part is 0, because a bin with a row in it must not
    look empty, however light the row is.
    """
    taking = np.flatnonzero(proportions > EPSILON).tolist()
    largest = int(proportions.argmax())
    by_branch = {branch: np.maximum(np.rint(parts * proportions[branch]), 1) for branch in taking}
    by_branch[largest] = parts - sum(by_branch[branch] for branch in taking if branch != largest)
    adds_up = bool(by_branch[largest].min() >= 1)
    return {branch: by_branch[branch].clip(1).astype(np.int64) for branch in taking}, adds_up

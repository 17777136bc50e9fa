"""A decision tree over a schema's bins."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.rules import EPSILON
from ppdt_core.model.schema import Schema


@dataclass(frozen=True)
class Split:
    column: int  # position in the schema's features
    cut: int | None = None  # numeric: bins up to this one go left. Nominal: a branch for each bin.


@dataclass(eq=False)
class Node:
    counts: NDArray[np.float64]  # (classes,) weight of the training rows that reach the node
    split: Split | None = None
    children: list["Node"] = field(default_factory=list)

    @property
    def weight(self) -> float:
        return float(self.counts.sum())

    @property
    def is_empty(self) -> bool:
        return self.weight < EPSILON

    def make_leaf(self) -> None:
        self.split, self.children = None, []

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, level by level. The order gives nodes their numbers."""
        level = [self]
        while level:
            yield from level
            level = [child for node in level for child in node.children]

    def leaves(self) -> Iterator["Node"]:
        return (node for node in self.walk() if not node.children)


@dataclass(frozen=True, eq=False)
class Tree:
    schema: Schema
    root: Node

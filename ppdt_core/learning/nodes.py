"""One tree while it is grown and pruned: linked nodes, whose tests are in a schema's bins."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.counts import EPSILON
from ppdt_core.model.forest import Forest, Missing, Nodes, TreeNode
from ppdt_core.model.schema import Feature, NominalFeature, Schema


@dataclass(frozen=True)
class Split:
    """A test of one tree. Without a floor it is J48's, and has neither of the last two fields."""

    column: int  # position in the schema's features
    cut: int | None = None  # numeric: bins up to this one go left
    # The bins of a nominal column that have a branch, ascending. None: they all have one.
    categories: tuple[int, ...] | None = field(default=None, kw_only=True)
    # The branch that also takes the rows that lack the value, or whose category has no branch.
    # None: a row that lacks the value is divided among all the branches.
    largest: int | None = field(default=None, kw_only=True)

    def branches(self, bins: int) -> int:
        """How many there are, if the column has so many bins."""
        if self.cut is not None:
            return 2
        return bins if self.categories is None else len(self.categories)

    def branch_of_slot(self, bins: int) -> NDArray[np.uint16]:
        """Each bin's branch, and then that of a missing value.

        A row that is to be divided gets the number after the last branch.
        """
        otherwise = self.branches(bins) if self.largest is None else self.largest
        branch_of = np.full(bins + 1, otherwise, np.uint16)
        if self.cut is not None:
            branch_of[:-1] = np.arange(bins) > self.cut
        else:
            with_branch = range(bins) if self.categories is None else self.categories
            branch_of[list(with_branch)] = range(len(with_branch))
        return branch_of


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


def finished_tree(schema: Schema, root: Node) -> Forest:
    """The model of a tree whose every test and count is known."""
    splits = {number: node.split for number, node in enumerate(root.walk()) if node.split}
    return tree_with_tests(schema, _without_tests(root), splits)


def tree_with_tests(schema: Schema, nodes: Nodes, splits: Mapping[int, Split]) -> Forest:
    """One tree, or a party's piece of one. `splits` has the known tests, by node number."""
    named = list(nodes)
    for number, split in splits.items():
        test = _named_test(schema.features[split.column], split)
        named[number] = nodes[number].model_copy(update=test)
    return Forest.one_tree(schema, named)


def _named_test(feature: Feature, split: Split) -> dict[str, object]:
    """The fields of a `TreeNode` that say what the test is."""
    test: dict[str, object] = {"column": feature.name, "missing": Missing.EVERY_BRANCH}
    if not isinstance(feature, NominalFeature):
        test["threshold"] = float(feature.edges[split.cut])
        if split.largest is not None:
            test["missing"] = Missing.RIGHT if split.largest else Missing.LEFT
    elif split.categories is not None:
        test["listed"] = tuple(feature.values[each] for each in split.categories)
        test["others"] = split.largest
        test["missing"] = Missing.WITH_OTHERS
    return test


def _without_tests(root: Node) -> list[TreeNode]:
    return [
        TreeNode(branches=len(node.children), counts=tuple(node.counts.tolist()))
        for node in root.walk()
    ]

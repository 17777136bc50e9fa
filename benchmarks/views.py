"""What a vertical holder has of a model, for the benchmarks of inference and of membership.

Training is in the clear, which gives the same model as a secure run. The tables at the top of
`ppdt_party/training/vertical/protocol.py` and `boosting.py` say what a secure run opens.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from benchmarks.accuracy import Floats, Rows
from ppdt_core.learning import plain
from ppdt_core.learning.nodes import Node, Split
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.pruning import prune
from ppdt_core.model.forest import Forest, TreeNode, children_in
from ppdt_core.model.prediction import Router
from ppdt_core.model.schema import Schema, bin_numbers
from ppdt_core.tables.table import Table

Mask, Codes = NDArray[np.bool_], NDArray[np.int32]

# The part of the columns that the holder without the class has. The other has the rest.
DIVISIONS = {"half the columns": 0.5, "only the class": 1.0}


@dataclass(eq=False)
class Seen:
    """A node of one tree as it was grown."""

    counts: Floats  # by class for the party with the class, and otherwise only their sum
    split: Split | None = None  # the other's tests are serial numbers, and cannot be followed
    children: list["Seen"] = field(default_factory=list)
    is_kept: bool = False  # whether its test is still there after the pruning
    neighbours: tuple[int, int] | None = None  # without a floor, the bins with rows around a cut

    @property
    def rows(self) -> float:
        return float(self.counts.sum())

    def walk(self) -> Iterator["Seen"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def without_classes(self) -> "Seen":
        children = [child.without_classes() for child in self.children]
        return replace(self, counts=np.array([self.rows]), children=children)


class Holder(NamedTuple):
    """All that one side has of one tree."""

    root: Seen
    sizes: list[int]  # every column's number of bins
    bins: dict[int, Codes]  # of its own columns, by serial number. Missing comes after the last.
    classes: Codes  # of its records, and all 0 if it lacks the class

    def branches(self, split: Split, rows: Rows) -> NDArray[np.uint16]:
        """At a test of its own."""
        return split.branch_of_slot(self.sizes[split.column])[self.bins[split.column][rows]]


def grown(table: Table, options: TrainingOptions) -> tuple[Schema, Seen]:
    """One tree, as the holder with the class sees it."""
    with patch.object(plain, "prune"):
        schema, root = plain.grow(table, options)
    seen: dict[Node, Seen] = {}
    for node in reversed(list(root.walk())):
        seen[node] = Seen(node.counts, node.split, [seen[child] for child in node.children])
    prune(root, options, {}, lambda _: [])
    for node in root.walk():
        seen[node].is_kept = bool(node.children)
    return schema, seen[root]


def holders(table: Table, schema: Schema, root: Seen, part: float) -> tuple[Holder, Holder]:
    """The one without the class, which has this part of the columns, and the one with it."""
    columns = list(enumerate(map(bin_numbers, table.features, schema.features)))
    sizes, first = [each.bins for each in schema.features], int(part * len(columns))
    return (
        Holder(
            root.without_classes(), sizes, dict(columns[:first]), np.zeros(table.rows, np.int32)
        ),
        Holder(root, sizes, dict(columns[first:]), table.label.codes),
    )


def own_tables(table: Table, part: float) -> tuple[Table, Table]:
    """The columns of each of `holders`."""
    first = int(part * len(table.features))
    return (
        Table(table.rows, table.features[:first], None),
        Table(table.rows, table.features[first:], table.label),
    )


class BoostedTest(NamedTuple):
    node: TreeNode
    tree: int
    chances: Floats  # that each record reaches it, if each of the other's tests halves the records
    goes_left: Mask | None  # None at the other's tests
    leaves: tuple[int, int]  # how many there are on each side

    @property
    def centred(self) -> Floats:
        return self.chances * (self.goes_left - self.chances @ self.goes_left / self.chances.sum())


def boosted_tests(model: Forest, own: Table) -> Iterator[BoostedTest]:
    """No count or leaf is read, since no holder has any. Nor are the other's tests followed."""
    names = {column.name for column in own.features}
    trees = tuple(
        tuple(node if node.column in names else TreeNode(branches=node.branches) for node in tree)
        for tree in model.trees
    )
    router, rows = Router(model.model_copy(update={"trees": trees}), own), np.arange(own.rows)
    for number, tree in enumerate(model.trees):
        families, leaves = children_in(tree), [1] * len(tree)
        for place in reversed(range(len(tree))):
            leaves[place] = sum(leaves[child] for child in families[place]) or 1
        chances = [np.ones(own.rows)]
        for place, (node, children) in enumerate(zip(tree, families, strict=True)):
            if children:
                goes_left = router.branches(node, rows) == 0 if node.column in names else None
                sides = leaves[children[0]], leaves[children[1]]
                yield BoostedTest(node, number, chances[place], goes_left, sides)
                left = 0.5 if goes_left is None else goes_left
                chances += [chances[place] * left, chances[place] * (1 - left)]


def own_tests(model: Forest, own: Table) -> list[BoostedTest]:
    return [test for test in boosted_tests(model, own) if test.goes_left is not None]

"""The level-by-level loop of one boosting round, which the plain and the secure trainers share."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from ppdt_core.learning.boosting.candidates import TwoWay

Rows = TypeVar("Rows")  # a trainer's own handle on the rows at a node
Tests = Sequence[TwoWay | None]  # of one tree, level by level; None is a leaf


class GrownTree(NamedTuple, Generic[Rows]):
    """Both lists have an entry for each node, level by level."""

    nodes: list[Rows]
    tests: list[TwoWay | None]


def grow_trees(
    roots: Sequence[Rows],
    depth: int,
    search: Callable[[Sequence[Rows]], Tests],
    divide: Callable[[Sequence[tuple[Rows, TwoWay]]], Sequence[tuple[Rows, Rows]]],
) -> list[GrownTree[Rows]]:
    """Grow one tree from each root. Each call covers a level of all trees, to save round trips."""
    trees = [GrownTree[Rows]([], []) for _ in roots]
    level = list(zip(trees, roots, strict=True))
    for levels_left in reversed(range(depth + 1)):
        tests = search([node for _, node in level]) if levels_left else [None] * len(level)
        parents = []
        for (tree, node), test in zip(level, tests, strict=True):
            tree.nodes.append(node)
            tree.tests.append(test)
            if test:
                parents.append((tree, node, test))
        if not parents:
            break
        divided = divide([(node, test) for _, node, test in parents])
        level = [
            (tree, child)
            for (tree, _, _), children in zip(parents, divided, strict=True)
            for child in children
        ]
    return trees


def repeating(trees: Sequence[Tests]) -> Callable[[Sequence[object]], Tests]:
    """A `search` that finds the tests of these trees again, for a training that is resumed."""
    remaining = [iter(tests) for tests in trees]
    widths = [1] * len(trees)

    def search(_: Sequence[object]) -> Tests:
        found: list[TwoWay | None] = []
        for number, tests in enumerate(remaining):
            level = [next(tests) for _ in range(widths[number])]
            widths[number] = 2 * sum(test is not None for test in level)
            found += level
        return found

    return search

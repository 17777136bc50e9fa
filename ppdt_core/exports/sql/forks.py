"""A tree with one number at each leaf, and ways to reshape it that keep every row's number."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.forest import Forest, children_in, missing_parts
from ppdt_core.model.schema import Feature, NominalFeature

# SQL lists the other categories at each branch that has a subtree.
_MOST_SUBTREES = 4


@dataclass(frozen=True, eq=False)
class Prong:
    """One branch of a fork, or several that lead to the same place."""

    keys: tuple[str, ...]  # its categories, or one of "<=" and ">"
    share: float  # of a row with a missing value
    below: "Fork | float"


@dataclass(eq=False)
class Fork:
    feature: Feature
    threshold: float | None
    branches: Sequence[Prong]
    height: int = field(init=False)  # 0 if only leaves are below

    def __post_init__(self) -> None:
        below = (branch.below for branch in self.branches)
        self.height = max((each.height + 1 for each in below if isinstance(each, Fork)), default=0)


Step = tuple[Fork, Prong]
Part = tuple[tuple[Step, ...], Fork]  # the way to a fork, and the fork


def forks_of(forest: Forest, class_weights: NDArray[np.float64]) -> Fork | float:
    """A leaf's number is its probabilities times `class_weights`. A subtree of zeros is 0."""
    (tree,) = forest.trees
    features = forest.features()
    made: dict[int, Fork | float] = {
        leaf: float(value @ class_weights) for leaf, value in forest.leaf_values(tree).items()
    }
    for number, children in reversed(list(enumerate(children_in(tree)))):
        if not children:
            continue
        feature = features[tree[number].column or ""]
        keys = feature.values if isinstance(feature, NominalFeature) else ("<=", ">")
        branches = [
            Prong((key,), share, made[child])
            for key, share, child in zip(keys, missing_parts(tree, children), children, strict=True)
        ]
        made[number] = _narrowed(Fork(feature, tree[number].threshold, branches))
    return made[0]


def cut_up(root: Fork, height: int) -> tuple[Fork | float, list[Part]]:
    """Parts of that height, from the bottom up, and what is left with 0 in their places."""
    parts: list[Part] = []

    def rest(fork: Fork, path: tuple[Step, ...]) -> Fork | float:
        branches = []
        for branch in fork.branches:
            below, way = branch.below, (*path, (fork, branch))
            if isinstance(below, Fork):
                below = rest(below, way)
            if isinstance(below, Fork) and below.height == height:
                parts.append((way, below))
                below = 0.0
            branches.append(replace(branch, below=below))
        return _unless_zero(replace(fork, branches=branches))

    return rest(root, ()), parts


def _narrowed(fork: Fork) -> Fork | float:
    """With many subtrees, a test for a group of categories, and then one within the group."""
    subtrees = [branch for branch in fork.branches if isinstance(branch.below, Fork)]
    if len(subtrees) <= _MOST_SUBTREES:
        return _unless_zero(fork)
    branches = [branch for branch in fork.branches if not isinstance(branch.below, Fork)]
    size = -(-len(subtrees) // _MOST_SUBTREES)
    for start in range(0, len(subtrees), size):
        group = subtrees[start : start + size]
        share = sum(branch.share for branch in group)
        within = [replace(branch, share=branch.share / (share or 1)) for branch in group]
        below = _narrowed(replace(fork, branches=within)) if group[1:] else group[0].below
        branches.append(Prong(tuple(key for each in group for key in each.keys), share, below))
    return replace(fork, branches=branches)


def _unless_zero(fork: Fork) -> Fork | float:
    return fork if any(branch.below != 0 for branch in fork.branches) else 0.0

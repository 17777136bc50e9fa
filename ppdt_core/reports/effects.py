"""What each column adds to the scores of boosted trees, worked out from the trees alone.

The effect is the partial dependence, in which the branches of other columns' tests count by their
covers. With classes, covers favour uncertain rows, so the effect can differ from an average over
the table.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.forest import Forest, Nodes, children_in
from ppdt_core.model.prediction import branch_by_bin
from ppdt_core.model.schema import Feature, NominalFeature


@dataclass(frozen=True, eq=False)
class Effect:
    """A nominal column has a slot for each category. An ordered column has a slot for the values
    up to each threshold, and one for those above the last. The final slot is for a missing value.
    """

    feature: Feature
    scores: NDArray[np.float64]  # (the model's scores, slots)


def effect_of(forest: Forest, feature: Feature) -> Effect:
    """Friedman's partial dependence of each score on the column, minus that score's mean."""
    slots = feature.bins + (1 if isinstance(feature, NominalFeature) else 2)
    scores = np.zeros((forest.score_count, slots))
    for tree, score in zip(forest.trees, forest.adds_to, strict=True):
        if any(node.column == feature.name for node in tree):
            scores[score] += _mean_score(tree, given=feature) - _mean_score(tree, given=None)
    return Effect(feature, scores)


def _mean_score(tree: Nodes, given: Feature | None) -> NDArray[np.float64] | float:
    """The tree's mean score in each slot of the given column, or over all rows if none is given.

    At a test of any other column both branches count, each by the weight of its training rows.
    """
    means: list[NDArray[np.float64] | float] = [node.score or 0.0 for node in tree]
    children = children_in(tree)
    for number in reversed(range(len(tree))):  # Children come before their parent.
        node = tree[number]
        if not node.branches:
            continue
        left, right = children[number]
        if given is not None and node.column == given.name:
            goes_left = branch_by_bin(node, given) == 0
            means[number] = np.where(goes_left, means[left], means[right])
        else:
            weight = tree[left].weight + tree[right].weight
            left_share = tree[left].weight / weight if weight else 0.5
            means[number] = left_share * means[left] + (1 - left_share) * means[right]
    return means[0]

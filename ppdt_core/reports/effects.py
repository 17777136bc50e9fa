"""What each column adds to the scores, worked out from the trees alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.exports.boosted.render import Nodes, children_in
from ppdt_core.model.ensemble import Ensemble, EnsembleNode
from ppdt_core.model.schema import Feature, NominalFeature


@dataclass(frozen=True, eq=False)
class Effect:
    feature: Feature
    # (scored classes, slots). A slot for each category, or for each stretch up to a threshold and
    # the one above the last. Then one for a missing value.
    scores: NDArray[np.float64]


def effect_of(model: Ensemble, feature: Feature) -> Effect:
    """Friedman's partial dependence, less the mean score.

    At a test of another column, both branches count, each by its rows of the tree's sample.
    """
    slots = feature.bins + (1 if isinstance(feature, NominalFeature) else 2)
    scores = np.zeros((len(model.baselines), slots))
    for number, tree in enumerate(model.trees):
        if any(node.column == feature.name for node in tree):
            scores[number % len(scores)] += _mean(tree, feature, slots) - _mean(tree, None, 1)
    return Effect(feature, scores)


def _mean(tree: Nodes, given: Feature | None, slots: int) -> NDArray[np.float64] | float:
    values: list[NDArray[np.float64] | float] = [node.score or 0.0 for node in tree]
    for number, below in reversed(list(enumerate(children_in(tree)))):
        if not below:
            continue
        left, right = (values[child] for child in below)
        if given and tree[number].column == given.name:
            values[number] = np.where(_goes_left(tree[number], given, slots), left, right)
        else:
            rows = [sum(tree[child].counts or ()) for child in below]
            share = rows[0] / sum(rows) if any(rows) else 0.5
            values[number] = share * left + (1 - share) * right
    return values[0]


def _goes_left(node: EnsembleNode, feature: Feature, slots: int) -> NDArray[np.bool_]:
    left = np.zeros(slots, np.bool_)
    if isinstance(feature, NominalFeature):
        if node.category is not None:
            left[feature.values.index(node.category)] = True
    elif node.threshold is not None:
        left[: np.searchsorted(feature.edges, node.threshold) + 1] = True
    left[-1] = node.missing_left
    return left

"""The warning for a tree that hardly tells rows apart.

With a rare class, a tree can put nearly every row in one leaf and still be accurate. The warning is
given if at least 90% of the training rows get the same probabilities, and those rows include most
of the rows outside their predicted class.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ppdt_core.exports.wording import percent
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.forest import Forest

_NEARLY_ALL = 0.9


def tree_warnings(forest: Forest) -> list[str]:
    """Boosted trees get none, and neither does a piece that lacks the class counts."""
    if forest.is_boosted:
        return []
    return one_score_warnings(node.counts or () for node in forest.trees[0] if not node.branches)


def one_score_warnings(leaves: Iterable[ArrayLike]) -> list[str]:
    """From each leaf's class counts. Empty if all is well."""
    counts = np.array(list(leaves), np.float64)
    counts = counts[counts.sum(axis=1) >= EPSILON]
    if not len(counts):
        return []
    weights = counts.sum(axis=1)
    scores = (counts / weights[:, None]).round(6)
    groups = np.unique(scores, axis=0, return_inverse=True)[1].ravel()
    alike = counts[groups == np.bincount(groups, weights).argmax()].sum(axis=0)
    share, others = alike.sum() / weights.sum(), np.arange(len(alike)) != alike.argmax()
    # A tree that finds most rows of a rare class is right to give all the rest one score.
    if share < _NEARLY_ALL or 2 * alike[others].sum() <= counts[:, others].sum():
        return []
    return [
        f"The tree gives {percent(share)} of the training rows one score, so it hardly tells "
        "them apart. Try --boost 30, or --class-weight balanced for one tree."
    ]

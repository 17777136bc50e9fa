"""The ROC curve, from figures that are printed anyway. It discloses nothing further."""

from collections.abc import Sequence
from itertools import accumulate
from statistics import NormalDist

import numpy as np

from ppdt_core.metrics.quality import Band, Decile

Point = tuple[float, float]  # the false positive rate, and the recall

_NORMAL = NormalDist()
_SMOOTH_POINTS = 101


def roc_points(bands: Sequence[Band], deciles: Sequence[Decile]) -> list[Point]:
    """The exact points at the lower end of each band and decile, from (0, 0) to (1, 1).

    There are none if those divide the rows nowhere, since the diagonal would belie the AUC.
    """
    flagged = {(0, 0)}
    for groups in (bands[::-1], deciles):
        others = accumulate(each.rows - each.members for each in groups)
        flagged.update(zip(others, accumulate(each.members for each in groups), strict=True))
    all_others, all_members = max(flagged)
    if len(flagged) < 3 or not all_others or not all_members:
        return []
    return [(wrong / all_others, right / all_members) for wrong, right in sorted(flagged)]


def smooth_roc(points: Sequence[Point]) -> list[Point]:
    """A curve through the `roc_points` that is straight between them on normal scales.

    That is its shape if the scores are normal in each class. Where the points reach an edge of the
    square, which those scales do not, the curve is simply straight.
    """
    inner = [point for point in points if min(point) > 0 and max(point) < 1]
    if not inner:
        return list(points)
    across, up = np.vectorize(_NORMAL.inv_cdf)(inner).T
    # Towards a corner it goes on as if both classes' scores had the same spread.
    across = np.concatenate([[across[0] - 8], across, [across[-1] + 8]])
    up = np.concatenate([[up[0] - 8], up, [up[-1] + 8]])
    first, last = points.index(inner[0]), points.index(inner[-1])
    start = 0 if first == 1 else inner[0][0]
    end = 1 if last == len(points) - 2 else inner[-1][0]
    places = np.linspace(-3, 3, _SMOOTH_POINTS)
    between = (
        (_NORMAL.cdf(x), _NORMAL.cdf(y))
        for x, y in zip(places.tolist(), np.interp(places, across, up).tolist(), strict=True)
    )
    return sorted([*points, *(point for point in between if start < point[0] < end)])

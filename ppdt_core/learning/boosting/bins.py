"""A numeric column's bins for boosting, which has few of them and so must not waste any.

Plain quantiles would spend most of their cuts on one heavy value, such as a zero in nine rows of
ten. So the cuts that are left over are placed again, among the rows whose values are not cuts yet.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.schema import Feature, NumericFeature, feature_of
from ppdt_core.tables.table import Column, NominalColumn

Values = NDArray[np.float64]
PASSES = 3


def spread_feature(column: Column, max_bins: int) -> Feature:
    """The bins of a column whose every row is at hand."""
    feature = feature_of(column, max_bins)
    if isinstance(column, NominalColumn) or not isinstance(feature, NumericFeature):
        return feature
    if not feature.binned:
        return feature
    known = np.sort(column.numbers[~np.isnan(column.numbers)])

    def quantiles(taken: list[Values], counts: list[int]) -> list[Values]:
        rest, count = known[~np.isin(known, taken[0])], counts[0]
        ranks = -(-np.arange(1, count + 1) * len(rest) // max(count, 1))
        return [rest[ranks - 1] if len(rest) else rest]

    (edges,) = spread_edges([feature.edges], max_bins, quantiles)
    return NumericFeature(feature.name, edges, True, feature.dates)


def spread_edges(
    edges: list[Values], max_bins: int, quantiles: Callable[[list[Values], list[int]], list[Values]]
) -> list[Values]:
    """Add to each column's plain quantiles, up to `max_bins`.

    `quantiles(taken, counts)` gives, for each column, that many quantiles of the rows whose value
    is not among those taken.
    """
    for _ in range(PASSES - 1):
        spare = [max_bins - len(each) for each in edges]
        if not any(spare):
            break
        edges = list(map(np.union1d, edges, quantiles(edges, spare)))
    return edges

"""Facts about a party's own columns that every protocol needs."""

import logging
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.model.schema import Feature, NumericFeature, bin_numbers, feature_of
from ppdt_core.tables.table import MISSING, Column, Kind, NumericColumn
from ppdt_party.site.dataset import Dataset, Heading

log = logging.getLogger(__name__)

_SIGN = np.uint64(1 << 63)


def branch_of_bin(bins: int, cut: int | None) -> tuple[NDArray[np.uint16], int]:
    """Each slot's branch, and the number of branches, which is also the branch of missing."""
    slots = np.arange(bins + 1, dtype=np.uint16)
    if cut is None:
        return slots, bins
    return (slots > cut).astype(np.uint16) + (slots == bins), 2


def coarse_feature(column: Column, max_bins: int, min_bin_size: int) -> Feature:
    """A column's bins. Numeric ones are merged upwards until each has `min_bin_size` rows."""
    feature = feature_of(column, max_bins)
    if min_bin_size == 1 or not isinstance(feature, NumericFeature):
        return feature
    sizes = np.bincount(bin_numbers(column, feature), minlength=feature.bins + 1)[:-1]
    kept, gathered, left = [], 0, int(sizes.sum())
    for position, size in enumerate(sizes.tolist()):
        gathered, left = gathered + size, left - size
        if not left or min(gathered, left) >= min_bin_size:
            kept.append(position)
            gathered = 0
    binned = feature.binned or len(kept) < feature.bins
    return NumericFeature(feature.name, feature.edges[kept], binned, feature.dates)


def own_bins(dataset: Dataset, column: Heading, max_bins: int) -> NumericFeature:
    """As `feature_of`, without the rows."""
    edges = dataset.distinct_numbers(column.name, max_bins + 1)
    if binned := len(edges) > max_bins:
        (edges,) = quantiles(dataset, [column.name], max_bins, lambda excess: excess > 0)
    return NumericFeature(column.name, edges, binned, column.kind is Kind.DATE)


def quantiles(
    dataset: Dataset,
    columns: Sequence[str],
    bins: int,
    are_positive: Callable[[NDArray[np.int64]], NDArray[np.bool_]],
) -> list[NDArray[np.float64]]:
    """For each column of n values, the distinct ones at ranks ceil(i * n / bins).

    They are found two bits at a time. `are_positive` may first add other parties' terms.
    """
    ranks = list(map(dataset.ranks, columns))
    known = [rank(np.array([np.inf])) for rank in ranks]
    own_ranks = np.outer(known, np.arange(1, bins + 1))[..., None]
    found = np.zeros((len(ranks), bins), np.uint64)
    for shift in map(np.uint64, range(62, -1, -2)):
        probes = found[..., None] + (np.arange(1, 4, dtype=np.uint64) << shift)
        below = np.stack([rank(each) for rank, each in zip(ranks, _doubles(probes), strict=True)])
        # The value is at or above a probe if fewer than i * n / bins values are below that.
        found += are_positive(own_ranks - bins * below).sum(axis=-1).astype(np.uint64) << shift
    return list(map(np.unique, _doubles(found)))


def _doubles(keys: NDArray[np.uint64]) -> NDArray[np.float64]:
    """The doubles that sort as these words do. Words past either end give an infinity."""
    positive = keys >= _SIGN
    numbers = np.where(positive, keys ^ _SIGN, ~keys).view(np.float64)
    return np.where(np.isnan(numbers), np.where(positive, np.inf, -np.inf), numbers)


def is_incomplete(column: Column) -> bool:
    if isinstance(column, NumericColumn):
        return bool(np.isnan(column.numbers).any())
    return bool((column.codes == MISSING).any())


def unfit_for_id3(is_unfit: Mapping[str, bool]) -> bool:
    """Whether any of the columns is. The log names them."""
    unfit = [name for name, found in is_unfit.items() if found]
    if unfit:
        log.error("ID3 cannot use the columns %r.", unfit)
    return bool(unfit)


def id3_refusal(who: str) -> DataError:
    return DataError(
        f"{who} has a numeric column or missing values, which ID3 cannot use.",
        fix="Use C4.5 instead: --algorithm c45.",
        shareable=True,
    )

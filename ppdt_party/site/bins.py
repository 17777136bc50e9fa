"""Facts about a party's own columns that every protocol needs."""

import logging
from collections.abc import Callable, Mapping, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning.boosting.bins import spread_edges
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.pooled_schema import feature_for
from ppdt_core.learning.round_cuts import Ranks, round_edges
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature, bin_numbers
from ppdt_core.tables.table import MISSING, Column, Kind, NumericColumn
from ppdt_party.site.dataset import Dataset, Heading

log = logging.getLogger(__name__)

Values = NDArray[np.float64]
Vote = Callable[[NDArray[np.int64]], NDArray[np.bool_]]

_SIGN = np.uint64(1 << 63)


def common_categories(dataset: Dataset, column: str, floor: int) -> Sequence[str]:
    """Those that at least `floor` rows have, and which this party may therefore name."""
    categories = dataset.categories(column)
    if floor == 1 or not categories:
        return categories
    return list(compress(categories, dataset.rows_by_category(column) >= floor))


def coarse_feature(column: Column, options: TrainingOptions, min_bin_size: int) -> Feature:
    """A column's bins. Numeric ones are merged upwards until each has `min_bin_size` rows."""
    feature = feature_for(column, options)
    if min_bin_size <= options.min_branch or not isinstance(feature, NumericFeature):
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


def own_feature(dataset: Dataset, column: Heading, options: TrainingOptions) -> Feature:
    """The bins that the plain trainer would give a column, found without its rows."""
    if column.kind in (Kind.NUMERIC, Kind.DATE):
        return own_bins(dataset, column, options)
    categories = common_categories(dataset, column.name, options.min_branch)
    return NominalFeature(column.name, tuple(categories))


def own_bins(dataset: Dataset, column: Heading, options: TrainingOptions) -> NumericFeature:
    """As `own_feature`, for a numeric column."""
    dates = column.kind is Kind.DATE
    if options.min_branch > 1:
        ranks = [dataset.ranks(column.name)]
        edges = round_edges(ranks, options.max_bins, options.min_branch, dates=dates)
        return NumericFeature(column.name, edges, True, dates)
    edges = dataset.distinct_numbers(column.name, options.max_bins + 1)
    if binned := len(edges) > options.max_bins:
        (edges,) = quantiles(dataset, [column.name], options, lambda excess: excess > 0)
    return NumericFeature(column.name, edges, binned, dates)


def quantiles(
    dataset: Dataset, columns: Sequence[str], options: TrainingOptions, are_positive: Vote
) -> list[Values]:
    """For each column of n values, the distinct ones at ranks ceil(i * n / max_bins).

    Boosting then places the cuts that are left over: see `spread_edges`. `are_positive` may add
    other parties' terms before it answers.
    """
    ranks = list(map(dataset.ranks, columns))
    edges = _search(ranks, [options.max_bins] * len(ranks), are_positive)
    if not options.boost:
        return edges

    def among_the_rest(taken: list[Values], counts: list[int]) -> list[Values]:
        return _search(list(map(_ranks_without, ranks, taken)), counts, are_positive)

    return spread_edges(edges, options.max_bins, among_the_rest)


def _search(ranks: Sequence[Ranks], counts: Sequence[int], are_positive: Vote) -> list[Values]:
    """So many quantiles of each column. They are found two bits at a time."""
    ends = np.cumsum(counts)[:-1]
    known = [int(rank(np.array([np.inf]))[0]) for rank in ranks]
    parts = np.repeat(counts, counts)[:, None]
    positions = np.concatenate([np.arange(1, count + 1) for count in counts])
    wanted = (np.repeat(known, counts) * positions)[:, None]
    found = np.zeros(sum(counts), np.uint64)
    for shift in map(np.uint64, range(62, -1, -2)):
        probes = _doubles(found[:, None] + (np.arange(1, 4, dtype=np.uint64) << shift))
        by_column = zip(ranks, np.split(probes, ends), strict=True)
        below = np.concatenate([rank(each) for rank, each in by_column if len(each)])
        # The value is at or above a probe if fewer than i * n / count values are below that.
        found += are_positive(wanted - parts * below).sum(axis=-1).astype(np.uint64) << shift
    # The search ends at an infinity if a column has no value.
    return [np.unique(each[np.isfinite(each)]) for each in np.split(_doubles(found), ends)]


def _ranks_without(rank: Ranks, taken: Values) -> Ranks:
    """The ranks among the rows whose values are not `taken`."""
    rows_at = rank(np.nextafter(taken, np.inf)) - rank(taken)
    taken_below = np.append(0, rows_at.cumsum())
    return lambda probes: rank(probes) - taken_below[np.searchsorted(taken, probes)]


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

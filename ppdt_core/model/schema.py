"""The columns, bins and classes that a tree is grown on, and a table expressed in them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ppdt_core.tables.column_reading import AS_NAMED, ColumnReading
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, distinct_numbers
from ppdt_core.text import ordered_text


@dataclass(frozen=True, eq=False)
class _Named:
    name: str
    reading: ColumnReading = field(default_factory=lambda: AS_NAMED, kw_only=True)

    @property
    def header(self) -> str:
        """The column's name in the raw table."""
        return self.reading.header or self.name


@dataclass(frozen=True, eq=False)
class NominalFeature(_Named):
    values: tuple[str, ...]  # in code point order; a bin and a branch for each

    @property
    def bins(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class NumericFeature(_Named):
    edges: NDArray[np.float64]  # ascending; a value's bin is the least edge at or above it
    binned: bool = False  # whether a bin may hold several distinct values
    dates: bool = False

    @property
    def bins(self) -> int:
        return len(self.edges)

    def text(self, edge: int | None) -> str:
        return ordered_text(float(self.edges[edge]), dates=self.dates)


Feature = NominalFeature | NumericFeature


@dataclass(frozen=True, eq=False)
class Schema:
    features: tuple[Feature, ...]  # in pooled order, which breaks ties
    label: str
    classes: tuple[str, ...]  # in code point order


def feature_of(column: Column, max_bins: int) -> Feature:
    """The bins of a column whose every row is at hand."""
    if isinstance(column, NominalColumn):
        return NominalFeature(column.name, column.values)
    distinct = distinct_numbers(column)
    if len(distinct) <= max_bins:
        return NumericFeature(column.name, distinct, column.binned, column.dates)
    known = np.sort(column.numbers[~np.isnan(column.numbers)])
    ranks = -(-np.arange(1, max_bins + 1) * len(known) // max_bins)
    return NumericFeature(column.name, np.unique(known[ranks - 1]), True, column.dates)


def named_features(
    tests: Iterable[tuple[str, float | None]],
    categories: Mapping[str, tuple[str, ...]],
    dates: Collection[str],
    readings: Mapping[str, ColumnReading],
) -> dict[str, Feature]:
    """The columns of a stored model's tests, each with its thresholds as edges."""
    thresholds: dict[str, list[float]] = {}
    for name, threshold in tests:
        thresholds.setdefault(name, []).extend([] if threshold is None else [threshold])
    features: dict[str, Feature] = {}
    for name, own in thresholds.items():
        reading = readings.get(name, AS_NAMED)
        if name in categories:
            features[name] = NominalFeature(name, categories[name], reading=reading)
        else:
            edges = np.unique(np.array(own, np.float64))
            features[name] = NumericFeature(name, edges, dates=name in dates, reading=reading)
    return features


def bin_numbers(column: Column, feature: Feature) -> NDArray[np.int32]:
    """Each row's bin. A missing or unlisted value gets the extra bin `feature.bins`."""
    if isinstance(column, NumericColumn) and isinstance(feature, NumericFeature):
        return _numeric_bins(feature.edges, column.numbers)
    if isinstance(column, NominalColumn) and isinstance(feature, NominalFeature):
        position = {value: index for index, value in enumerate(feature.values)}
        bins = np.empty(len(column.values) + 1, np.int32)
        bins[:-1] = [position.get(value, feature.bins) for value in column.values]
        bins[MISSING] = feature.bins
        return bins[column.codes]
    # The kinds differ only for a column with no known value, which fits either.
    rows = len(column.codes if isinstance(column, NominalColumn) else column.numbers)
    return np.full(rows, feature.bins, np.int32)


def _numeric_bins(edges: NDArray[np.float64], numbers: NDArray[np.float64]) -> NDArray[np.int32]:
    """NaN sorts last, which is the extra bin."""
    whole = len(edges) and np.abs(edges).max() < 2**31 and (edges == np.ceil(edges)).all()
    if not whole or edges[-1] - edges[0] > len(numbers):
        return np.searchsorted(edges, numbers).astype(np.int32)
    # Looking each number's ceiling up is several times faster than searching.
    ceilings = np.arange(edges[0], edges[-1] + 2)
    places = np.ceil(np.fmin(numbers, ceilings[-1]).clip(min=edges[0])) - edges[0]
    return np.asarray(np.searchsorted(edges, ceilings).take(places.astype(np.intp)), np.int32)

"""A model's columns as XGBoost's features, and its tests as XGBoost's splits.

XGBoost has only one kind of split that every tool reads: a row goes left if a feature is below a
cut, both in float32, and NaN takes a side that the split names.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.forest import Forest, Missing, TreeNode
from ppdt_core.model.lookup import known_bins, numbers_in
from ppdt_core.model.schema import NominalFeature, NumericFeature
from ppdt_core.tables.table import MISSING, Table

Floats = NDArray[np.float32]

# XGBoost refuses infinite values, so encoded numbers stay within this limit either way. The cuts
# stay within half of it, which leaves room to move them apart.
_LARGEST_VALUE = 2e38
_BELOW_EVERY_VALUE = -3e38
_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal
_UP, _DOWN = np.float32(np.inf), np.float32(-np.inf)
_NO_COLUMN = "(no column is tested)"


class Split(NamedTuple):
    feature: int
    cut: float
    missing_left: bool
    swaps_sides: bool = False  # whether XGBoost's left is the test's right


class Encoding:
    """The features of boosted trees, with the columns in the order of their first tests.

    - A column of numbers or dates is one feature.
    - A tested category is a feature that is 1 or 0, or NaN for a missing or unseen value.
    - If a test asks only whether a nominal value is missing, that is a feature too.
    """

    def __init__(self, forest: Forest) -> None:
        self._columns = forest.features()
        self._cuts = {
            name: _cuts_of(column)
            for name, column in self._columns.items()
            if isinstance(column, NumericFeature)
        }
        places = {name: place for place, name in enumerate(self._columns)}
        tested = {(test.column or "", test.category) for test in forest.tests()}
        ordered = sorted(tested, key=lambda key: (places[key[0]], key[1] is None, key[1]))
        self._features = {key: number for number, key in enumerate(ordered)}

    @property
    def names(self) -> tuple[str, ...]:
        """XGBoost needs a feature even if no tree has a test."""
        return tuple(self._name(*key) for key in self._features) or (_NO_COLUMN,)

    def split(self, test: TreeNode) -> Split:
        column = self._columns[test.column or ""]
        feature = self._features[column.name, test.category]
        missing_left = test.missing is Missing.LEFT
        if isinstance(column, NominalFeature):
            # The test sends a 1 to the left, and XGBoost can only send it to the right.
            return Split(feature, 0.5, not missing_left, swaps_sides=True)
        if test.threshold is None:
            return Split(feature, _BELOW_EVERY_VALUE, missing_left)
        cut = self._cuts[column.name][column.edges.searchsorted(test.threshold)]
        return Split(feature, float(cut), missing_left)

    def matrix(self, table: Table) -> Floats:
        """(rows, features). Each row takes the branches that it takes in `predict`."""
        found = np.zeros((table.rows, len(self.names)), np.float32)
        bins = {name: known_bins(table, column) for name, column in self._columns.items()}
        for (name, category), feature in self._features.items():
            column, is_missing = self._columns[name], bins[name] == MISSING
            if isinstance(column, NumericFeature):
                numbers = numbers_in(table, name)
                found[:, feature] = _within_bins(numbers, bins[name], self._cuts[name])
            elif category is None:
                found[:, feature] = is_missing
            else:
                is_category = bins[name] == column.values.index(category)
                found[:, feature] = np.where(is_missing, np.nan, is_category)
        return found

    def _name(self, column: str, category: str | None) -> str:
        if column in self._cuts:
            return column
        return f"{column} is missing" if category is None else f"{column} = {category}"


def _cuts_of(column: NumericFeature) -> Floats:
    """For each threshold the next float32 above it, which turns "at most" into "below".

    Thresholds that float32 cannot tell apart get successive cuts.
    """
    limit = _LARGEST_VALUE / 2
    cuts = np.nextafter(column.edges.clip(-limit, limit).astype(np.float32), _UP)
    previous = _DOWN
    for place, cut in enumerate(cuts):
        cut = max(cut, np.nextafter(previous, _UP))
        # Some runtimes read a subnormal number as 0, and the cut above 0 would be one.
        if -_SMALLEST_NORMAL <= cut < _SMALLEST_NORMAL:
            cut = _SMALLEST_NORMAL
        cuts[place] = previous = cut
    return cuts


def _within_bins(numbers: NDArray[np.float64], bins: NDArray[np.int32], cuts: Floats) -> Floats:
    """Each number as the nearest float32 that is on the same side of every cut. NaN stays NaN."""
    lowest = np.append(-_LARGEST_VALUE, cuts)
    highest = np.append(np.nextafter(cuts, _DOWN), _LARGEST_VALUE)
    return np.asarray(numbers.clip(lowest[bins], highest[bins]), np.float32)

"""How good a split is, from class weights in the clear.

These are J48's rules, where M is `min_leaf`.

1. A column's gain is scaled by the fraction of the node's weight that has a value in the column.
   For the gain ratio, the missing values form one more branch.
2. A nominal column has a branch for every category in the table. It competes if two branches get a
   known weight of at least M.
3. A numeric column may be cut between two values at the node that are more than `least_gap` apart,
   if each side has enough weight. Enough is a tenth of the known weight divided by the number of
   classes, capped at 25. It is M if the uncapped figure does not exceed M.
4. The cut with the most gain is charged log2(allowed cuts) / the node's weight. The column competes
   with the gain that is left, if any. Its threshold is the greatest value in the table that does
   not pass the middle of the cut.
5. The best ratio wins, among the columns whose gain is at most 0.001 below the competitors'
   average. A nominal column with at least 0.3 categories for each row of the table is left out of
   that average, unless all columns are like that. It can still win, unless the average is empty.
6. Scores and weights within 1e-6 of each other tie, and the earlier candidate wins. Columns are
   ordered as in the file, cuts from low to high, and categories and classes by Unicode code point.

A floor changes them as follows.

- A nominal test has a branch for each category that keeps the floor at the node, and needs two.
- Both sides of a cut must keep the floor, and `least_gap` does not apply. The threshold is halfway
  between the nearest bins on either side that have rows at the node.
- Gains are worked out as above, but the rows without a value then go whole down the `_largest`
  branch. A test is barred if no branch `_can_take_the_rest`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppdt_core.learning.floor import floor_terms, is_spread, keeps_floor
from ppdt_core.learning.nodes import Split
from ppdt_core.learning.options import Algorithm, TrainingOptions
from ppdt_core.learning.rules import (
    AVERAGE_GAIN_SLACK,
    MAX_SIDE_MINIMUM,
    least_gap,
    many_valued,
    threshold_bin,
)
from ppdt_core.model.counts import EPSILON, information, scan
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature, Schema


class Score(NamedTuple):
    """An admissible column at a node."""

    gain: float
    ratio: float
    last_left: int | None = None  # numeric: the best cut follows this one of the values given


class Histogram(NamedTuple):
    """One column's known values at one node."""

    bins: NDArray[np.integer]  # those present, ascending
    counts: NDArray[np.float64]  # (bins present, classes)
    rows: int  # whatever they weigh: a part of a row is one
    # Under a floor, (bins present + 1, parties): each party's rows by bin, and without a value.
    by_party: NDArray[np.int64] | None = None

    @classmethod
    def of_one_party(
        cls, counts: NDArray[np.float64], by_class: NDArray[np.float64], rows: int | None = None
    ) -> Self:
        """From the (bins + 1, classes) weights of whole rows, or of any if `rows` is given."""
        present = np.flatnonzero(counts[:-1].any(axis=1))
        by_slot = np.rint((counts / by_class).sum(axis=1)).astype(np.int64)
        known = int(by_slot[:-1].sum()) if rows is None else rows
        return cls(present, counts[present], known, by_slot[[*present, -1], None])


class Choice(NamedTuple):
    """An admissible column's best split."""

    split: Split
    gain: float
    ratio: float


def best_split(
    schema: Schema,
    table_rows: int,
    histograms: Sequence[Histogram],
    weight: float,
    options: TrainingOptions,
) -> Split | None:
    """At a node of this weight, from a histogram of each column."""
    choices = [
        score_column(column, feature, histograms[column], weight, options)
        for column, feature in enumerate(schema.features)
    ]
    if options.algorithm is Algorithm.ID3:
        winner = scan(each.gain if each else 0.0 for each in choices)
    else:
        sizes = [f.bins if isinstance(f, NominalFeature) else None for f in schema.features]
        winner = best_column(choices, many_valued(sizes, table_rows))
    choice = None if winner is None else choices[winner]
    return choice.split if choice else None


def score_column(
    column: int, feature: Feature, histogram: Histogram, weight: float, options: TrainingOptions
) -> Choice | None:
    """At a node of this weight."""
    if len(histogram.bins) < 2:
        return None
    if isinstance(feature, NominalFeature):
        return _by_category(column, histogram, weight, options)
    return _by_cut(column, feature, histogram, weight, options)


def _by_category(
    column: int, histogram: Histogram, weight: float, options: TrainingOptions
) -> Choice | None:
    split, counts = Split(column), histogram.counts
    if options.has_floor:
        assert histogram.by_party is not None
        floor, by_bin = options.min_branch, histogram.by_party[:-1]
        is_heavy = keeps_floor(_sums(by_bin, floor), floor)
        branches, node = by_bin[is_heavy], histogram.by_party.sum(axis=0)
        if len(branches) < 2 or not _can_take_the_rest(branches, node, floor):
            return None
        categories = tuple(histogram.bins[is_heavy].tolist())
        split = Split(column, categories=categories, largest=_largest(branches, floor))
        counts = counts[is_heavy]
    if options.algorithm is Algorithm.ID3:
        gain = information_gain(counts) * float(counts.sum()) / weight
        return Choice(split, gain, gain)
    score = score_nominal(counts, weight, options.min_leaf)
    return Choice(split, score.gain, score.ratio) if score else None


def _by_cut(
    column: int,
    feature: NumericFeature,
    histogram: Histogram,
    weight: float,
    options: TrainingOptions,
) -> Choice | None:
    present, counts, rows, by_party = histogram
    # J48 holds the number of rows against a weight here, which tells only if some weigh over 1.
    if 2 * _side_minimum(counts, options.min_leaf) - rows > EPSILON:
        return None
    floor = options.min_branch
    if options.has_floor:
        assert by_party is not None
        left = by_party[:-2].cumsum(axis=0)
        sides = np.stack([left, by_party[:-1].sum(axis=0) - left], axis=1)  # (cuts, 2, parties)
        both_keep = keeps_floor(_sums(sides, floor), floor).all(axis=1)
        allowed = both_keep & _can_take_the_rest(sides, by_party.sum(axis=0), floor)
    else:
        values = feature.edges[present]
        allowed = values[:-1] + least_gap(feature.edges) < values[1:]
    score = score_numeric(counts, weight, options.min_leaf, allowed)
    if score is None or score.last_left is None:
        return None
    below, above = present[score.last_left : score.last_left + 2].tolist()
    if options.has_floor:
        largest = _largest(sides[score.last_left], floor)
        split = Split(column, (below + above - 1) // 2, largest=largest)
    else:
        split = Split(column, threshold_bin(feature.edges, below, above))
    return Choice(split, score.gain, score.ratio)


def _sums(by_party: NDArray[np.int64], floor: int) -> NDArray[np.int64]:
    """What `keeps_floor` takes, from (..., parties) rows."""
    return np.asarray(floor_terms(by_party, floor).sum(axis=-1))


def _can_take_the_rest(
    branches: NDArray[np.int64], node: NDArray[np.int64], floor: int
) -> NDArray[np.bool_]:
    """Whether the node's rows that are in none of the (..., branches, parties) can join one.

    They must not add a few rows of one party to a branch that is all another's.
    """
    has_rest = branches.sum(axis=(-2, -1)) < node.sum()
    any_spread = is_spread(_sums(branches, floor), floor).any(axis=-1)
    return np.asarray(~has_rest | any_spread | ~is_spread(_sums(node, floor), floor))


def _largest(branches: NDArray[np.int64], floor: int) -> int:
    """The first of the branches with most rows. Any that is spread beats any that is not."""
    merits = list(zip(is_spread(_sums(branches, floor), floor), branches.sum(axis=1), strict=True))
    return merits.index(max(merits))


def information_gain(counts_by_value_and_class: ArrayLike) -> float:
    """The entropy in bits that a split removes, from weights of shape (values, classes)."""
    counts = np.asarray(counts_by_value_and_class, np.float64)
    removed = float(_information_removed(counts))  # rounding can take a zero just below 0
    return removed / float(counts.sum()) if removed > 0 else 0.0


def score_nominal(counts: NDArray[np.float64], weight: float, min_leaf: int) -> Score | None:
    """`counts` (values, classes) has the rows with a known value; `weight` is the whole node's."""
    if np.count_nonzero(min_leaf - counts.sum(axis=1) < EPSILON) < 2:
        return None
    gain = float(_gain(counts, weight))
    return Score(gain, _ratio(gain, counts, weight))


def score_numeric(
    counts: NDArray[np.float64], weight: float, min_leaf: int, allowed: NDArray[np.bool_]
) -> Score | None:
    """As `score_nominal`, for the best cut among the ascending values present at the node.

    `allowed` says which cuts keep the floor or, without one, lie in a wide enough gap.
    """
    left = counts.cumsum(axis=0)[:-1]
    sides = np.stack([left, counts.sum(axis=0) - left], axis=1)  # (cuts, 2, classes)
    heavy_enough = _side_minimum(counts, min_leaf) - sides.sum(axis=2) < EPSILON
    candidates = np.flatnonzero(heavy_enough.all(axis=1) & allowed)
    gains = _gain(sides[candidates], weight).tolist()
    best = scan(gains)
    if best is None:
        return None
    # The MDL correction: the more cuts there are to try, the luckier the best one is.
    gain = gains[best] - math.log2(len(candidates)) / weight
    if gain < EPSILON:
        return None
    last_left = int(candidates[best])
    return Score(gain, _ratio(gain, sides[last_left], weight), last_left)


def best_column(scores: Sequence[Choice | None], many_valued: Sequence[bool]) -> int | None:
    """The best gain ratio among the columns of at least average gain."""
    gains = [
        score.gain for score, many in zip(scores, many_valued, strict=True) if score and not many
    ]
    if not gains:
        return None
    least_gain = sum(gains) / len(gains) - AVERAGE_GAIN_SLACK
    return scan(score.ratio if score and score.gain >= least_gain else 0.0 for score in scores)


def _side_minimum(counts: NDArray[np.float64], min_leaf: int) -> float:
    classes = counts.shape[1]
    minimum = 0.1 * float(counts.sum()) / classes
    if minimum - min_leaf < EPSILON:
        return min_leaf
    return MAX_SIDE_MINIMUM if minimum - MAX_SIDE_MINIMUM > EPSILON else minimum


def _gain(counts: NDArray[np.float64], weight: float) -> NDArray[np.float64]:
    """(..., branches, classes) to (...). Dividing by the node's weight discounts missing values."""
    removed = _information_removed(counts)
    negligible = np.abs(removed * counts.sum(axis=(-2, -1)) / weight) < EPSILON
    return np.where(negligible, 0.0, removed / weight)


def _ratio(gain: float, counts: NDArray[np.float64], weight: float) -> float:
    # The rows with a missing value act as one more branch.
    branches = np.append(counts.sum(axis=1), weight - counts.sum())
    split_information = float(information(branches))
    return 0.0 if abs(split_information) < EPSILON else gain / (split_information / weight)


def _information_removed(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """(..., branches, classes) to (...)."""
    return np.asarray(information(counts.sum(axis=-2)) - information(counts).sum(axis=-1))

"""How good a split is, from class weights in the clear. See docs/tree-rules.md."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppdt_core.learning.nodes import Split
from ppdt_core.learning.options import Algorithm, TrainingOptions
from ppdt_core.learning.rules import (
    AVERAGE_GAIN_SLACK,
    MAX_SIDE_MINIMUM,
    MIN_GAP,
    many_valued,
    threshold_bin,
)
from ppdt_core.model.counts import EPSILON, information, scan
from ppdt_core.model.schema import Feature, NominalFeature, Schema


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
    floor: float,
    options: TrainingOptions,
) -> Split | None:
    """At a node of this weight, from a histogram of each column."""
    if options.algorithm is Algorithm.ID3:
        winner = scan(id3_gain(each.counts, options.min_branch) for each in histograms)
        return None if winner is None else Split(winner)
    choices = [
        score_column(column, feature, histograms[column], weight, options.min_leaf, floor)
        for column, feature in enumerate(schema.features)
    ]
    sizes = [each.bins if isinstance(each, NominalFeature) else None for each in schema.features]
    winner = best_column(choices, many_valued(sizes, table_rows))
    choice = None if winner is None else choices[winner]
    return choice.split if choice else None


def score_column(
    column: int,
    feature: Feature,
    histogram: Histogram,
    weight: float,
    min_leaf: int,
    floor: float,
) -> Choice | None:
    """At a node of this weight. `floor` is a weight too: see `rules.Weighting`."""
    present, counts, rows = histogram
    if len(present) < 2:
        return None
    if isinstance(feature, NominalFeature):
        if not keeps_floor(counts, floor):
            return None
        score = score_nominal(counts, weight, min_leaf)
        return Choice(Split(column), score.gain, score.ratio) if score else None
    # J48 holds the number of rows against a weight here, which tells only if some weigh over 1.
    if 2 * _side_minimum(counts, min_leaf) - rows > EPSILON:
        return None
    score = score_numeric(feature.edges[present], counts, weight, min_leaf, floor)
    if score is None or score.last_left is None:
        return None
    below, above = present[score.last_left : score.last_left + 2].tolist()
    return Choice(
        Split(column, threshold_bin(feature.edges, below, above)), score.gain, score.ratio
    )


def keeps_floor(counts: NDArray[np.float64], floor: float) -> bool:
    """Whether each branch of `counts` (branches, classes) is empty or weighs at least `floor`."""
    weights = counts.sum(axis=1)
    return floor == 1 or bool((floor - weights[weights > 0] < EPSILON).all())


def id3_gain(counts: NDArray[np.float64], floor: int) -> float:
    return information_gain(counts) if keeps_floor(counts, floor) else 0.0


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
    values: NDArray[np.float64],
    counts: NDArray[np.float64],
    weight: float,
    min_leaf: int,
    floor: float = 1,
) -> Score | None:
    """As `score_nominal`, for the best cut among the ascending `values` present at the node."""
    left = counts.cumsum(axis=0)[:-1]
    sides = np.stack([left, counts.sum(axis=0) - left], axis=1)  # (cuts, 2, classes)
    heavy_enough = max(_side_minimum(counts, min_leaf), floor) - sides.sum(axis=2) < EPSILON
    candidates = np.flatnonzero(heavy_enough.all(axis=1) & (values[:-1] + MIN_GAP < values[1:]))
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

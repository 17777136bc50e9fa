"""Boosting on one table in the clear: what a secure run is checked against."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning import boosting
from ppdt_core.learning.boosted_nodes import grown_forest
from ppdt_core.learning.boosting import TwoWay
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.plain import require_trainable
from ppdt_core.learning.pruning import Branch
from ppdt_core.learning.sampling import Dice, Sampler, ScoredRows, sampling_keys
from ppdt_core.model.forest import Forest
from ppdt_core.model.schema import NominalFeature, NumericFeature, Schema, bin_numbers, feature_of
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table


def boost(
    table: Table,
    options: TrainingOptions,
    seed: int | None = None,
    ids: Sequence[str] = (),
    fold: int | None = None,
) -> Forest:
    """With a seed, a row's draws go by its ID: one of `ids`, or else as the table has it."""
    label = require_trainable(table, options)
    boosting.most_nodes(options, len(label.values))
    features = tuple(feature_of(column, options.max_bins) for column in table.features)
    schema = Schema(features, label.name, label.values)
    bins = [
        bin_numbers(*pair).astype(np.uint16) for pair in zip(table.features, features, strict=True)
    ]
    classes = bin_numbers(label, NominalFeature(label.name, label.values)).astype(np.uint16)
    baselines = boosting.baselines(
        np.bincount(classes, minlength=len(label.values) + 1)[:-1].tolist()
    )
    dice = Dice(
        sampling_keys(seed, fold), table.rows, () if seed is None else ids or row_ids(table)
    )
    rows = ScoredRows(schema, bins, classes, dice, baselines)
    return boost_sampled(schema, rows, baselines, table.rows, options)


def boost_sampled(
    schema: Schema,
    rows: Sampler[Any],
    baselines: Sequence[int],
    table_rows: int,
    options: TrainingOptions,
) -> Forest:
    samples, trees = _Samples(schema, rows, boosting.least_side(options)), []
    for number in range(options.boost or 0):
        trees += (grown := boosting.grow_round(samples, number, table_rows, options))
        rows.add(grown)
    return grown_forest(schema, baselines, trees)


class _Samples:
    def __init__(self, schema: Schema, rows: Sampler[Any], least_side: int) -> None:
        self._features, self._rows, self._least_side = schema.features, rows, least_side

    def draw(self, number: int) -> list[Branch[Any]]:
        return self._counted(self._rows.draw(number))

    def search(self, nodes: Sequence[Branch[Any]]) -> list[TwoWay | None]:
        counts = self._rows.count([node.rows for node in nodes])
        tables = np.split(
            counts, np.cumsum([feature.bins + 1 for feature in self._features[:-1]], dtype=int)
        )
        best: list[TwoWay | None] = [None] * len(nodes)
        records = np.zeros(len(nodes), np.int64)
        for column, (feature, table) in enumerate(zip(self._features, tables, strict=True)):
            numeric = isinstance(feature, NumericFeature)
            scores, smaller = _score(table, numeric, self._least_side)
            for node in np.flatnonzero(scores.max(axis=0) > records).tolist():
                slot = int(scores[:, node].argmax())
                records[node], is_left = scores[slot, node], bool(smaller[slot, node])
                best[node] = TwoWay.at(
                    column, slot, feature.bins, numeric=numeric, left_is_smaller=is_left
                )
        return best

    def divide(self, requests: Sequence[tuple[Any, TwoWay]]) -> list[list[Branch[Any]]]:
        return [self._counted(self._rows.divide(*request)) for request in requests]

    def _counted(self, nodes: Sequence[Any]) -> list[Branch[Any]]:
        return list(map(Branch, nodes, self._rows.class_counts(nodes).astype(np.float64)))


def _score(
    table: NDArray[np.int64], numeric: bool, least_side: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """(slots, 2, nodes) to each candidate's score, and whether its left side is the smaller."""
    known, missing, whole = table[:-1], table[-1:], table.sum(axis=0)
    left = known.cumsum(axis=0) if numeric else known
    right = np.concatenate([known.sum(axis=0) - left, whole - missing])
    left = np.concatenate([left, missing])
    left_is_smaller = left.sum(axis=1) < right.sum(axis=1)
    smaller = np.where(left_is_smaller[:, None], left, right)
    size, rows = smaller.sum(axis=1), whole.sum(axis=0)
    excess = np.abs(smaller[:, 1] * rows - whole[1] * size)
    factor = boosting.balance_factors()[
        size * boosting.balance_unit(rows) >> boosting.BALANCE_SHIFT
    ]
    return np.where(size >= least_side, excess * factor, 0), left_is_smaller

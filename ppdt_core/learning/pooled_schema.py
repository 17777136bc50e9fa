"""The bins and classes that the plain trainer learns on, which are those of a secure run.

Under a floor only common values are named: a category or class needs that many rows at one party.
Rows without a class count too, since naming a value describes whoever has it.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning.boosting.bins import spread_feature
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.round_cuts import Ranks, round_edges
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature, Schema, feature_of
from ppdt_core.tables.table import MISSING, Column, NominalColumn, Table

Parties = NDArray[np.uint8] | None  # as `Table.parties`


def schema_of(table: Table, label: NominalColumn, options: TrainingOptions) -> Schema:
    """It has every class, since a rare one stops the job: see `require_common_classes`."""
    features = tuple(feature_for(column, options, table.parties) for column in table.features)
    return Schema(features, label.name, () if options.is_regression else label.values)


def feature_for(column: Column, options: TrainingOptions, parties: Parties = None) -> Feature:
    """The bins of a column whose every row is at hand."""
    floor = options.min_branch
    if floor == 1:
        return (spread_feature if options.boost else feature_of)(column, options.max_bins)
    if isinstance(column, NominalColumn):
        return NominalFeature(column.name, common_values(column, floor, parties))
    ranks = [ranks_among(column.numbers[rows]) for rows in _rows_of_each(parties)]
    edges = round_edges(ranks, options.max_bins, floor, dates=column.dates)
    return NumericFeature(column.name, edges, True, column.dates)


def common_values(column: NominalColumn, floor: int, parties: Parties = None) -> tuple[str, ...]:
    """The categories that at least `floor` rows of some one party have."""
    is_common = np.zeros(len(column.values), np.bool_)
    for rows in _rows_of_each(parties):
        codes = column.codes[rows]
        is_common |= np.bincount(codes[codes != MISSING], minlength=len(is_common)) >= floor
    return tuple(compress(column.values, is_common))


def ranks_among(numbers: NDArray[np.float64]) -> Ranks:
    known = np.sort(numbers[~np.isnan(numbers)])
    return lambda probes: np.searchsorted(known, probes)


def rare_classes(table: Table, options: TrainingOptions) -> list[str]:
    """The classes that no party may name."""
    if table.label is None or options.is_regression or options.min_branch == 1:
        return []
    common = common_values(table.label, options.min_branch, table.parties)
    return sorted(set(table.label.values) - set(common))


def require_common_classes(table: Table, options: TrainingOptions) -> None:
    """For the plain trainer, whose user has every table, and so may be told the class."""
    if rare := rare_classes(table, options):
        raise DataError(
            f"No table has {options.min_branch:,} rows of the class {rare[0]!r}, so under that "
            "floor no party could name it.",
            fix="Map it to another class with --map, list it under --missing, or lower "
            "--min-branch.",
        )


def rare_class_refusal(floor: int) -> DataError:
    """For a secure run. It says neither which class it is nor who has it."""
    return DataError(
        f"A class is too rare to be named: no party has {floor:,} rows of it, which is the floor.",
        fix="The log of a party that has it names it. In that party.yaml, map it to another class "
        "under table.values, or list it under table.missing.",
        shareable=True,
    )


def _rows_of_each(parties: Parties) -> Sequence[slice | NDArray[np.bool_]]:
    if parties is None:
        return [slice(None)]
    return [parties == party for party in np.flatnonzero(np.bincount(parties, minlength=1))]

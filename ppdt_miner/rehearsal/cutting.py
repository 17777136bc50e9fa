"""Cutting one pooled table into the parties' tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.learning.options import Partition
from ppdt_core.tables.table import Column, IdFormat, NominalColumn, NumericColumn, Table, column_key


@dataclass(frozen=True)
class Part:
    """One party's share of the table."""

    ids: tuple[NominalColumn, ...]
    features: tuple[Column, ...]
    label: NominalColumn | None
    rows: NDArray[np.intp]
    id_format: IdFormat = IdFormat.EXACT  # stated, since one table has one spelling
    # These two go wherever the label does.
    outcome: NumericColumn | None = None
    weights: NumericColumn | None = None


def cut(
    table: Table, partition: Partition, parties: int, rows: NDArray[np.intp] | None = None
) -> list[Part]:
    """Of `rows`, or of them all."""
    rows = np.arange(table.rows) if rows is None else rows
    if not table.features:
        raise DataError(
            "The table has no feature column.",
            fix="Include at least one column besides the class and the IDs.",
        )
    ids = table.ids or (_row_numbers(table),)
    id_format = table.id_format or IdFormat.EXACT
    whole = Part(ids, table.features, table.label, rows, id_format, table.outcome, table.weights)
    if partition is Partition.VERTICAL:
        return _by_columns(whole, parties)
    if parties > len(rows):
        raise ConfigError(
            f"{len(rows):,} rows are too few for {parties} parties.", fix="Lower --parties."
        )
    return [replace(whole, rows=block) for block in np.array_split(rows, parties)]


def party_of_each(parts: Sequence[Part], rows: NDArray[np.intp]) -> NDArray[np.uint8] | None:
    """`Table.parties` for the ascending `rows` that were cut up. Vertical parts have them all."""
    if len(parts[0].rows) == len(rows):
        return None
    parties = np.zeros(len(rows), np.uint8)
    for number, part in enumerate(parts):
        parties[np.searchsorted(rows, part.rows)] = number
    return parties


def _by_columns(whole: Part, parties: int) -> list[Part]:
    """The last party gets the label."""
    if parties > len(whole.features) + 1:
        raise ConfigError(
            f"{len(whole.features):,} columns and the class are too few for {parties} parties.",
            fix="Lower --parties.",
        )
    unlabelled = replace(whole, label=None, outcome=None, weights=None)
    blocks = np.array_split(np.arange(len(whole.features)), parties)
    return [
        replace(
            whole if block is blocks[-1] else unlabelled,
            features=tuple(whole.features[k] for k in block),
            rows=whole.rows[np.argsort(np.frombuffer(os.urandom(8 * len(whole.rows)), np.uint64))],
        )
        for block in blocks
    ]


def _row_numbers(table: Table) -> NominalColumn:
    taken = {
        column_key(column.name)
        for column in (*table.features, table.label, table.weights)
        if column
    }
    name = "id"
    while name in taken:
        name = f"row_{name}"
    values = tuple(map(str, range(1, table.rows + 1)))
    return NominalColumn(name, values, np.arange(table.rows, dtype=np.int32))

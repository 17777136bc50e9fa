"""Cutting one pooled table into the parties' tables."""

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.learning.options import Partition
from ppdt_core.tables.table import Column, IdFormat, NominalColumn, Table, column_key


@dataclass(frozen=True)
class Part:
    """One party's share of the table."""

    ids: tuple[NominalColumn, ...]
    features: tuple[Column, ...]
    label: NominalColumn | None
    rows: NDArray[np.intp]
    id_format: IdFormat = IdFormat.EXACT  # stated, since one table has one spelling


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
    if partition is Partition.VERTICAL:
        return _by_columns(table, ids, parties, rows)
    if parties > len(rows):
        raise ConfigError(
            f"{len(rows):,} rows are too few for {parties} parties.", fix="Lower --parties."
        )
    blocks = np.array_split(rows, parties)
    return [
        Part(ids, table.features, table.label, block, table.id_format or IdFormat.EXACT)
        for block in blocks
    ]


def _by_columns(
    table: Table, ids: tuple[NominalColumn, ...], parties: int, rows: NDArray[np.intp]
) -> list[Part]:
    if parties > len(table.features) + 1:
        raise ConfigError(
            f"{len(table.features):,} columns and the class are too few for {parties} parties.",
            fix="Lower --parties.",
        )
    blocks = np.array_split(np.arange(len(table.features)), parties)
    return [
        Part(
            ids,
            tuple(table.features[k] for k in block),
            table.label if block is blocks[-1] else None,
            rows[np.argsort(np.frombuffer(os.urandom(8 * len(rows)), np.uint64))],
            table.id_format or IdFormat.EXACT,
        )
        for block in blocks
    ]


def _row_numbers(table: Table) -> NominalColumn:
    taken = {column_key(column.name) for column in (*table.features, table.label) if column}
    name = "id"
    while name in taken:
        name = f"row_{name}"
    values = tuple(map(str, range(1, table.rows + 1)))
    return NominalColumn(name, values, np.arange(table.rows, dtype=np.int32))

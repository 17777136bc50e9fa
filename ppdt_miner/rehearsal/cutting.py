"""Cutting one pooled table into the parties' tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.learning.options import Partition
from ppdt_core.tables.people import lacks_group, names_in, people
from ppdt_core.tables.reading.settings import DEFAULT_GROUP
from ppdt_core.tables.table import Column, IdFormat, NominalColumn, NumericColumn, Table, column_key


@dataclass(frozen=True)
class Part:
    """One party's share of the table."""

    ids: tuple[NominalColumn, ...]
    features: tuple[Column, ...]
    label: NominalColumn | None
    rows: NDArray[np.intp]
    id_format: IdFormat = IdFormat.EXACT  # stated, since one table has one spelling
    # These go wherever the label does.
    outcome: NumericColumn | None = None
    weights: NumericColumn | None = None
    groups: tuple[NominalColumn, ...] = ()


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
    ids = table.ids or (_added_column(table, "id", names_in(table, ())),)
    id_format = table.id_format or IdFormat.EXACT
    whole = Part(ids, table.features, table.label, rows, id_format, table.outcome, table.weights)
    whole = replace(whole, groups=_groups(table, ids))
    if partition is Partition.VERTICAL:
        return _by_columns(whole, parties)
    return [replace(whole, rows=block) for block in _by_people(table, rows, parties)]


def first_of_each(names: Sequence[str]) -> NDArray[np.intp]:
    """For each name, the first place that has it."""
    firsts: dict[str, int] = {}
    return np.array([firsts.setdefault(name, place) for place, name in enumerate(names)], np.intp)


def party_of_each(parts: Sequence[Part], rows: NDArray[np.intp]) -> NDArray[np.uint8] | None:
    """`Table.parties` for the ascending `rows` that were cut up. Vertical parts have them all."""
    if len(parts[0].rows) == len(rows):
        return None
    parties = np.zeros(len(rows), np.uint8)
    for number, part in enumerate(parts):
        parties[np.searchsorted(rows, part.rows)] = number
    return parties


def _groups(table: Table, ids: tuple[NominalColumn, ...]) -> tuple[NominalColumn, ...]:
    """The columns that tell the parties which rows are one person's, unless their ID does.

    They are written even without a holdout. The parties' rows are numbered, so a later validation
    in the folder could not find the copies. If those are unclear the column is blank, and it stops.
    """
    if table.groups or lacks_group(table):
        return table.groups or ()
    if len(ids) == 1 and people(table) == names_in(table, table.ids):
        return ()
    return (_added_column(table, DEFAULT_GROUP, people(table)),)


def _by_people(table: Table, rows: NDArray[np.intp], parties: int) -> list[NDArray[np.intp]]:
    """Blocks of about one size. A person's rows go to the block that has the first of them.

    Each party draws its own folds, so a person at two would be trained on and tested on at once.
    """
    firsts = rows
    if not lacks_group(table):
        names = people(table)
        is_named = np.array([bool(name) for name in names])
        firsts = np.where(is_named, first_of_each(names), np.arange(table.rows))[rows]
    _, person, sizes = np.unique(firsts, return_inverse=True, return_counts=True)
    if parties > len(sizes):
        counted = "rows" if len(sizes) == len(rows) else "people"
        raise ConfigError(
            f"{len(sizes):,} {counted} are too few for {parties} parties.", fix="Lower --parties."
        )
    even_ends = np.cumsum([len(block) for block in np.array_split(rows, parties)])
    blocks, start = [], 0
    for number, even_end in enumerate(even_ends, start=1):
        # Every block gets somebody, however many rows the others have.
        end = int(np.searchsorted(sizes.cumsum(), even_end)) + 1
        end = min(max(end, start + 1), len(sizes) - (parties - number))
        blocks.append(rows[(start <= person) & (person < end)])
        start = end
    return blocks


def _by_columns(whole: Part, parties: int) -> list[Part]:
    """The last party gets the label."""
    if parties > len(whole.features) + 1:
        raise ConfigError(
            f"{len(whole.features):,} columns and the class are too few for {parties} parties.",
            fix="Lower --parties.",
        )
    unlabelled = replace(whole, label=None, outcome=None, weights=None, groups=())
    blocks = np.array_split(np.arange(len(whole.features)), parties)
    return [
        replace(
            whole if block is blocks[-1] else unlabelled,
            features=tuple(whole.features[k] for k in block),
            rows=whole.rows[np.argsort(np.frombuffer(os.urandom(8 * len(whole.rows)), np.uint64))],
        )
        for block in blocks
    ]


def _added_column(table: Table, name: str, cells: Sequence[str]) -> NominalColumn:
    """Only for writing: its values are not in order, and may repeat."""
    taken = {
        column_key(column.name)
        for column in (*table.naming, *table.features, table.label, table.weights)
        if column
    }
    while name in taken:
        name = f"row_{name}"
    return NominalColumn(name, tuple(cells), np.arange(table.rows, dtype=np.int32))

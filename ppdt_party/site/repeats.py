"""Whether a party's held-out table repeats the rows or the people of its training table."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ppdt_core.tables.keys import Key, in_order
from ppdt_core.tables.people import people
from ppdt_core.tables.row_ids import in_one_spelling, row_ids
from ppdt_core.tables.table import Kind, Table, column_key
from ppdt_party.site.dataset import Dataset

_PROBES = 16


def repeats(held: Dataset, training: Dataset) -> bool:
    """Whether each ID that both have stands for the same cells. Without IDs, each position.

    Records in place cannot be compared. With IDs it assumes so, and without it goes by summaries.
    """
    if not held.outline.ids and held.rows != training.rows:
        return False
    if not (held.in_place or training.in_place):
        return _same_records(held.table(), training.table())
    columns = filter(None, [*held.features, held.label])
    return bool(held.outline.ids) or all(_look_alike(held, training, *each) for each in columns)


def ids_of_people(names: Iterable[str], table: Dataset) -> list[str]:
    """The IDs of all the rows that these people have in a table with a group."""
    wanted = set(names) - {""}
    return [
        row_id
        for batch in table.naming_batches()
        for name, row_id in zip(people(batch), row_ids(batch), strict=True)
        if name in wanted
    ]


def _same_records(held: Table, training: Table) -> bool:
    held = in_order(held, Key.of(training).names)
    ours, theirs = (in_one_spelling(row_ids(t), held.id_format) for t in (training, held))
    own_rows = {each: row for row, each in enumerate(ours)}
    found = np.array([own_rows.get(each, -1) for each in theirs])
    columns = {column_key(column.name): column for column in training.features}
    features = tuple(columns.get(column_key(c.name), c) for c in held.features)
    own = replace(training, features=features).at(found[found >= 0])
    common = held.at(np.flatnonzero(found >= 0))
    if own.outcome and common.outcome:  # Only one of the two may have kept the numbers' texts.
        return _with_outcome(own).digest == _with_outcome(common).digest
    return replace(own, weights=None).digest == replace(common, weights=None).digest


def _with_outcome(table: Table) -> Table:
    assert table.outcome is not None
    return Table(table.rows, (*table.features, table.outcome), None)


def _look_alike(held: Dataset, training: Dataset, name: str, kind: Kind | None) -> bool:
    kinds = {
        column_key(each.name): each.kind for each in (*training.features, training.label) if each
    }
    if kind is None or kinds.get(column_key(name)) is None:
        return True
    if kind is not kinds[column_key(name)]:
        return False
    if kind is Kind.NOMINAL:
        return bool(np.array_equal(held.rows_by_category(name), training.rows_by_category(name)))
    some = training.distinct_numbers(name, _PROBES)
    return bool(np.array_equal(training.ranks(name)(some), held.ranks(name)(some)))

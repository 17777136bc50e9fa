"""The parties' tables as one, on which the plain trainer gives the model of a secure run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning.options import Match, Partition, Protocol, TrainingOptions
from ppdt_core.learning.pooled_schema import require_common_classes
from ppdt_core.limits import MAX_PARTIES
from ppdt_core.tables.design_effect import pooled_step, step_of_table
from ppdt_core.tables.keys import Key, common_order, in_order
from ppdt_core.tables.people import people, require_people
from ppdt_core.tables.row_ids import in_one_spelling, row_ids
from ppdt_core.tables.table import (
    ANY_NUMBER,
    MISSING,
    Column,
    NominalColumn,
    NumericColumn,
    Table,
    column_key,
    kind_of,
)


def pooled_table(
    tables: Sequence[Table],
    partition: Partition,
    options: TrainingOptions,
    *,
    for_folds: bool = False,
) -> Table:
    """`tables` are in the order of the topology. One table stays as it is.

    `for_folds`: the result's group names each row's person, as the parties would.
    """
    if len(tables) > MAX_PARTIES:
        raise DataError(
            f"There are more than {MAX_PARTIES} tables.", fix="Give one for each party."
        )
    if len(tables) > 1 and partition is Partition.VERTICAL:
        for table in tables:
            require_common_classes(table, options)
        order = common_order({f"table {n}": Key.of(t).names for n, t in enumerate(tables, 1)})
        tables = [in_order(table, order) for table in tables]
        joined = _joined(tables, options)
        return _with_stated_people(joined, tables) if for_folds else joined
    pooled = _stacked(tables) if len(tables) > 1 else tables[0]
    if for_folds and len(tables) > 1:
        for number, table in enumerate(tables, start=1):
            require_people(table, f"table {number}")
        step = pooled_step((step_of_table(table), table.rows) for table in tables)
        names = [name for table in tables for name in people(table)]
        pooled = replace(pooled, groups=(_id_column(names),), design_step=step)
    require_common_classes(pooled, options)
    return pooled


def _stacked(tables: Sequence[Table]) -> Table:
    """Horizontal tables, in the first one's order and spelling of the columns."""
    by_key = [{column_key(column.name): column for column in each.features} for each in tables]
    labels = [each.label for each in tables if each.label]
    weights = [each.weights for each in tables if each.weights]
    for number, columns in enumerate(by_key, start=1):
        if differing := sorted(columns.keys() ^ by_key[0].keys()):
            raise DataError(
                f"Only one of tables 1 and {number} has the column {differing[0]!r}.",
                fix="Give horizontal tables the same columns, or use --partition vertical.",
            )
    if len(labels) < len(tables) or 0 < len(weights) < len(tables):
        raise DataError(
            "Only some of the tables have the label or the weights.",
            fix="Give horizontal tables the same columns, or use --partition vertical.",
        )
    label = _stacked_categories(labels)
    if ANY_NUMBER in label.values:
        codes = np.where(label.codes == MISSING, MISSING, 0).astype(np.int32)
        label = NominalColumn(label.name, (ANY_NUMBER,), codes)
    outcomes = [each.outcome for each in tables if each.outcome]
    sizes = [each.rows for each in tables]
    ids = [text for each in tables for text in row_ids(each)]
    return Table(
        sum(sizes),
        tuple(_stacked_column([columns[key] for columns in by_key]) for key in by_key[0]),
        label,
        ids=(_id_column(ids),) if all(each.ids for each in tables) else (),
        outcome=_stacked_numbers(outcomes) if len(outcomes) == len(tables) else None,
        weights=_stacked_numbers(weights) if weights else None,
        parties=np.repeat(np.arange(len(tables), dtype=np.uint8), sizes),
    )


def _stacked_column(parts: Sequence[Column]) -> Column:
    """A part without a value fits any kind."""
    stated = [part for part in parts if isinstance(part, NumericColumn) or part.values]
    if len(set(map(kind_of, stated))) > 1:
        raise DataError(
            f"Column {parts[0].name!r} is not of the same type in all the tables.",
            fix="State its type with --nominal or --dates, or list its words under --missing.",
        )
    if not stated or isinstance(stated[0], NominalColumn):
        return _stacked_categories([part for part in parts if isinstance(part, NominalColumn)])
    numbers = [
        part.numbers if isinstance(part, NumericColumn) else np.full(len(part.codes), np.nan)
        for part in parts
    ]
    return NumericColumn(parts[0].name, np.concatenate(numbers), stated[0].dates)


def _stacked_numbers(parts: Sequence[NumericColumn]) -> NumericColumn:
    return replace(parts[0], numbers=np.concatenate([part.numbers for part in parts]))


def _stacked_categories(parts: Sequence[NominalColumn]) -> NominalColumn:
    values = tuple(sorted({value for part in parts for value in part.values}))
    place = {value: code for code, value in enumerate(values)}
    codes = [
        np.array([*(place[value] for value in part.values), MISSING], np.int32)[part.codes]
        for part in parts
    ]
    return NominalColumn(parts[0].name, values, np.concatenate(codes))


def _joined(tables: Sequence[Table], options: TrainingOptions) -> Table:
    """Vertical tables: the common records, and then any others that a secure run's bins rest on.

    Each of those others has a row of its own, without the other parties' columns. It has a label
    only where boosting needs that for its scales, and then `common_rows` keeps it out of training.
    """
    _require_vertical_columns(tables)
    indexes = [_rows_by_id(table, number) for number, table in enumerate(tables, start=1)]
    ids = sorted(set(indexes[0]).intersection(*indexes[1:]))
    if not ids:
        raise DataError(
            "No ID is in every table.",
            fix="Check --id. Name any of its columns that hold dates under --dates, and check "
            "--id-format: without it, 007 is not 7.",
        )
    matched = [np.array([index[each] for each in ids], np.intp) for index in indexes]
    _require_same_labels([table.at(rows) for table, rows in zip(tables, matched, strict=True)])
    is_hidden = options.match is not Match.OPEN and options.protocol is Protocol.SHARES
    if not is_hidden and options.min_branch == 1:
        tables = [table.at(rows) for table, rows in zip(tables, matched, strict=True)]
        matched = [np.arange(len(ids))] * len(tables)

    size = len(ids) + sum(table.rows - len(ids) for table in tables)
    features: list[Column] = []
    labelled, first = None, len(ids)
    for table, common in zip(tables, matched, strict=True):
        others = np.setdiff1d(np.arange(table.rows), common)
        source = np.full(size, MISSING, np.intp)  # each pooled row's place in this table
        source[: len(ids)] = common
        source[first : first + len(others)] = others
        first += len(others)
        features += [_placed(column, source) for column in table.features]
        if table.label and labelled is None:
            labelled = table, source
    assert labelled is not None
    table, source = labelled
    assert table.label is not None
    only_common = np.where(np.arange(size) < len(ids), source, MISSING)
    # Only hidden matching takes the scales of the outcome and the weights from the whole table.
    scaled = source if is_hidden and options.boost else only_common
    return Table(
        size,
        tuple(features),
        replace(table.label, codes=np.append(table.label.codes, np.int32(MISSING))[scaled]),
        ids=(_id_column([*ids, *[""] * (size - len(ids))]),),
        outcome=table.outcome and _placed_numbers(table.outcome, scaled, np.nan),
        weights=table.weights and _placed_numbers(table.weights, scaled, 0),
        common_rows=np.arange(len(ids)) if size > len(ids) else None,
    )


def _with_stated_people(joined: Table, tables: Sequence[Table]) -> Table:
    """The group of any vertical table counts, and several must agree."""
    ids, stated = row_ids(joined), []
    for number, table in enumerate(tables, start=1):
        if table.groups or table.label:
            require_people(table, f"table {number}")
        if table.groups:
            rows, names = _rows_by_id(table, number), people(table)
            stated.append([names[rows[each]] if each else "" for each in ids])
    if any(names != stated[0] for names in stated):
        raise DataError(
            "The tables that have the group's columns disagree on some common record.",
            fix="Keep those columns in one table.",
        )
    step = pooled_step((step_of_table(table), 1) for table in tables if table.groups)
    return replace(joined, groups=(_id_column(stated[0]),), design_step=step) if stated else joined


def _placed(column: Column, source: NDArray[np.intp]) -> Column:
    if isinstance(column, NumericColumn):
        return _placed_numbers(column, source, np.nan)
    return replace(column, codes=np.append(column.codes, np.int32(MISSING))[source])


def _placed_numbers(column: NumericColumn, source: NDArray[np.intp], blank: float) -> NumericColumn:
    return replace(column, numbers=np.append(column.numbers, blank)[source])


def _require_vertical_columns(tables: Sequence[Table]) -> None:
    if not any(table.label for table in tables):
        raise DataError("No table has the label.", fix="Check the spelling of --label.")
    uses = Counter(column_key(column.name) for table in tables for column in table.features)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise DataError(
            f"More than one table has the column {repeated[0]!r}.",
            fix="Give vertical tables different columns, or use --partition horizontal.",
        )


def _require_same_labels(matched: Sequence[Table]) -> None:
    first, *others = (table.label for table in matched if table.label)
    for label in others:
        if label.values != first.values or not np.array_equal(label.codes, first.codes):
            raise DataError(
                "The tables that have the label disagree on some common record.",
                fix="Keep the label in one table.",
            )


def _rows_by_id(table: Table, number: int) -> dict[str, int]:
    ids = in_one_spelling(row_ids(table), table.id_format)
    rows = {text: row for row, text in enumerate(ids)}
    if not table.ids or "" in rows or len(rows) < table.rows:
        raise DataError(
            f"Table {number} cannot be joined, since not every row has an ID of its own.",
            fix="Name a column that identifies the rows with --id.",
        )
    return rows


def _id_column(ids: Sequence[str]) -> NominalColumn:
    values = tuple(sorted(set(ids) - {""}))
    place = {value: code for code, value in enumerate(values)}
    return NominalColumn("id", values, np.array([place.get(i, MISSING) for i in ids], np.int32))

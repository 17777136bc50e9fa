"""Signs that a table was misread, or is unwise to train on, which are too weak to stop for.

What is ordinary in a correct table, such as a rare category, gets a note and never a warning.
"""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ppdt_core.limits import MAX_NUMBERED_CLASSES
from ppdt_core.tables.reading import read_date
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table

_EXAMPLES = 5
RARE = 5  # a category with fewer rows says something about particular people
_ENOUGH = 20  # known cells; with fewer, every value is rare and any column may be unique
_ID_NAME = re.compile(r"(?i:(\b|_)(id|key|mrn))$|[a-z]I[Dd]$")
# What databases, spreadsheets and statistics programs write for "unknown".
_NULLS = frozenset(
    [
        "NULL",
        "Null",
        "null",
        "(null)",
        "\\N",
        "N/A",
        "n/a",
        "#N/A",
        "<NA>",
        "NaN",
        "nan",
        "NaT",
        ".",
    ]
)


def warnings_of(table: Table, *, classifies: bool = True) -> list[str]:
    """They name columns and values, so they stay with whoever has the table."""
    found = [_id_like(c) or _null(c) for c in table.features]
    if label := _classes(table, classifies=classifies):
        found.append(_dates(label) or _null(label))
    return [*table.warnings, *filter(None, found)]


def notes_on(table: Table, *, classifies: bool = True) -> list[str]:
    """What is worth knowing though nothing seems wrong. No miner hears even how many there are."""
    columns = [c for c in table.features if not _id_like(c)]
    if (label := _classes(table, classifies=classifies)) and not _dates(label):
        columns.append(label)
    return [*table.notes, *filter(None, map(_rare, columns))]


def id_like_columns(table: Table) -> list[str]:
    return [column.name for column in table.features if _id_like(column)]


def remarks_on(table: Table, warnings: Sequence[str], *, classifies: bool = True) -> list[str]:
    """Lines for a terminal or a log."""
    return [*notes_on(table, classifies=classifies), *(f"Warning: {each}" for each in warnings)]


def _classes(table: Table, *, classifies: bool) -> NominalColumn | None:
    return table.label if classifies and not table.label_is_quantity else None


def _id_like(column: Column) -> str | None:
    if isinstance(column, NominalColumn):
        known = int(np.count_nonzero(column.codes != MISSING))
        if known < _ENOUGH or len(column.values) < 0.9 * known:
            return None
        evidence = f"{len(column.values):,} different values in {known:,} rows"
    elif _is_counter(column):
        evidence = "whole numbers that hardly repeat"
    else:
        return None
    return (
        f"{column.name!r} looks like an ID: {evidence}. A tree could single rows out by it. "
        "Name it under `id`, or set it to ignore under `columns`."
    )


def _is_counter(column: NumericColumn) -> bool:
    """Measurements are often all different too, but do not fill their range or rise row by row."""
    top = column.numbers[:1000]
    if column.dates or (top % 1 > 0).any():
        return False
    numbers = column.numbers[~np.isnan(column.numbers)]
    known = len(numbers)
    if known < _ENOUGH or (span := float(numbers.max()) - float(numbers.min()) + 1) < 0.9 * known:
        return False
    named = _ID_NAME.search(column.name) is not None
    steps = np.diff(top)
    evenly_rising = 0 < steps.min() <= steps.max() <= 10 * steps.min()
    if not (named or evenly_rising or span <= 2 * known) or (numbers % 1).any():
        return False
    return len(np.unique(numbers)) >= (0.9 * known if named else known)


def _null(column: Column) -> str | None:
    if not isinstance(column, NominalColumn) or not (found := _NULLS.intersection(column.values)):
        return None
    return (
        f"{column.name!r} has the value {min(found)!r}, which often means unknown. If it does, add "
        "it to `missing`, in quotes; if not, give it another name under `values`."
    )


def _dates(label: NominalColumn) -> str | None:
    dates = sum(read_date(value, None) is not None for value in label.values)
    if 2 * dates <= len(label.values) or dates <= MAX_NUMBERED_CLASSES:
        return None
    return (
        f"The class column {label.name!r} looks like a quantity: it has {dates:,} different "
        "dates, and each is a class of its own, in no order. Group them under `values`, "
        "or set `label` to a column of categories."
    )


def _rare(column: Column) -> str | None:
    if not isinstance(column, NominalColumn):
        return None
    counts = _counts(column)
    rare = [*compress(column.values, (counts < RARE).tolist())]
    if not rare or counts.sum() < _ENOUGH:
        return None
    return (
        f"{column.name!r} has {len(rare):,} rare {'value' if len(rare) == 1 else 'values'}, "
        f"in fewer than {RARE} rows: {some_of(rare)}. To keep a floor from leaving a value out, "
        "merge it with another under `values`."
    )


def _counts(column: NominalColumn) -> NDArray[np.intp]:
    return np.bincount(column.codes - MISSING, minlength=len(column.values) + 1)[1:]


def some_of(values: Sequence[str]) -> str:
    return ", ".join(values[:_EXAMPLES]) + (", ..." if len(values) > _EXAMPLES else "")

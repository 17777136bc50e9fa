"""Finds rows that are not records, and values that are one category spelled in two ways.

Two spellings differ only in letter case, character width, a final period, repeated spaces,
invisible characters, typeset apostrophes and dashes, or as 1 does from 1.0 and +1. But 007 and 7
are different codes. So are values that the file declares apart, such as the genotypes Aa and aa.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np

from ppdt_core.errors import DataError, raise_all
from ppdt_core.tables.reading.advice import values_setting
from ppdt_core.tables.reading.cells import Cells, literal
from ppdt_core.tables.reading.columns import looks_like_number
from ppdt_core.tables.reading.date_forms import read_date
from ppdt_core.tables.table import (
    MISSING,
    Column,
    NominalColumn,
    NumericColumn,
    column_key,
    has_two_spellings,
    spelling_key,
)

_HEADERS_COMPARED = 50


def require_stated_header(cells: Cells, names: Sequence[str] | None) -> None:
    if names and not set(map(column_key, cells.headers)) <= {"", *map(column_key, names)}:
        raise DataError(
            f"{cells.source} is a kind of table that names its own columns.",
            fix="Remove `header`, and use `rename` (--rename OLD=NEW) to change names.",
        )


def require_header(cells: Cells, features: Sequence[Column], label: NominalColumn) -> None:
    """A first record passes for the header once its class is given as `label`."""
    numbered = cells.headers == tuple(map(str, range(len(cells.headers))))  # as pandas does
    if numbered or label.name not in label.values:
        return
    alike = sum(
        c.name in c.values
        if isinstance(c, NominalColumn)
        else looks_like_number(c.name) or read_date(c.name, None) is not None
        for c in features
    )
    if 2 * alike > len(features):
        raise DataError(
            f"{cells.source} seems to have no header: {label.name!r} is one of the classes, and "
            "the cells beside it are like those below them.",
            fix="Name the columns with `header` (--header A,B,C). "
            "If that line is the header, set `skip` to the number of lines above it, even 0.",
        )


def require_one_header(cells: Cells) -> None:
    """Files joined end to end repeat their header, which would turn numbers into categories."""
    pairs = zip(cells.texts, cells.headers, strict=True)
    same = [f"{text} = {literal(header)}" for text, header in pairs if header]
    if len(same) < 2:  # a lone column may well hold its own name
        return
    query = f"SELECT rowid FROM cells WHERE {' AND '.join(same[:_HEADERS_COMPARED])} LIMIT 1"
    if found := cells.db.execute(query).fetchone():
        raise DataError(
            f"{cells.source}: data row {found[0] + 1} repeats the header.", fix="Remove that row."
        )


def require_no_totals(cells: Cells, rows: int, label: int | None) -> None:
    """A spreadsheet's line of sums would pass for a row without a class.

    `label` is None if it is a quantity, which that line may well add up too.
    """
    first = next(n for n, header in enumerate(cells.headers) if header)
    cell = cells.texts[first]
    class_cell = "NULL" if label is None else cells.texts[label]
    found = cells.db.execute(f"""
        SELECT {cell} FROM cells WHERE rowid = {rows - 1} AND {class_cell} IS NULL
        AND lower({cell}) IN ('total', 'totals', 'grand total', 'sum')
    """).fetchone()
    if found:
        query = f"SELECT count(*) FROM cells WHERE {cell} = {literal(found[0])}"
        if cells.db.execute(query).fetchall() == [(1,)]:
            raise cells.error(rows - 1, first, "starts a row of totals", fix="Remove that row.")


def require_no_units(cells: Cells, inferred: dict[int, Column], label: Column | None) -> None:
    """In a short table, a row of units under the header would turn numbers into categories."""
    if isinstance(label, NominalColumn) and not (label.codes[0] == MISSING or _only_first(label)):
        return
    if any(isinstance(c, NumericColumn) and not np.isnan(c.numbers[0]) for c in inferred.values()):
        return
    for n, column in inferred.items():
        if isinstance(column, NominalColumn) and len(column.values) > 2 and _only_first(column):
            words = (v for v in column.values if not (looks_like_number(v) or read_date(v, None)))
            if [next(words, None), next(words, None)] == [column.values[column.codes[0]], None]:
                raise cells.error(
                    0,
                    n,
                    "looks like part of a row of units: only numbers or dates are below it",
                    fix="Remove that row. If it is a record, add the text to `missing`, or state "
                    "the column as nominal under `columns` (--nominal).",
                )


def _only_first(column: NominalColumn) -> bool:
    return bool(column.codes[0] != MISSING and (column.codes == column.codes[0]).sum() == 1)


def require_one_spelling(cells: Cells, columns: Sequence[Column | None]) -> None:
    raise_all(
        _two_spellings(cells, column)
        for column in columns
        if isinstance(column, NominalColumn) and has_two_spellings(column.values, column.declared)
    )


def _two_spellings(cells: Cells, column: NominalColumn) -> DataError:
    counts = np.bincount(column.codes - MISSING, minlength=len(column.values) + 1)[1:]
    usual: dict[str, str] = {}
    changes = {}
    # The tidy spelling is a declared one, or else the shortest, or else the commonest.
    undeclared = np.array([value not in column.declared for value in column.values])
    for code in np.lexsort((-counts, np.array([*map(len, column.values)]), undeclared)):
        value = column.values[code]
        if (kept := usual.setdefault(spelling_key(value), value)) != value and undeclared[code]:
            changes[value] = kept
    odd, other = next(iter(changes.items()))
    row = int((column.codes == column.values.index(odd)).argmax())
    return DataError(
        f"{cells.source}: {cells.row_name(row)}, column {column.name!r}: {odd[:40]!r} differs from "
        f"{other[:40]!r} only in {_difference(odd, other)}.",
        fix="Correct the cells, or map one to the other under `values` (--map COLUMN:OLD=NEW), as "
        f"in {values_setting(column.name, changes)}. "
        "If they really differ, set `case_sensitive: true` (--case-sensitive).",
    )


def _difference(one: str, other: str) -> str:
    if one.casefold() == other.casefold():
        return "letter case"
    if one.endswith(".") != other.endswith("."):
        return "a final period"
    if looks_like_number(one) and looks_like_number(other):
        return "how the number is written"
    if one.split() == other.split():
        return "its spaces"
    if any(unicodedata.category(character) == "Cf" for character in one + other):
        return "invisible characters"
    return "the width or form of its characters"

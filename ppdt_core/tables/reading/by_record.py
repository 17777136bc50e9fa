"""Reads the columns of a prediction table, in which a bad cell spoils only its own record.

A cell is read as training would read it, or its row is noted in `Cells.flaws`. A column that is in
another format altogether goes to the strict reader, whose error names the setting that it needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.tables.reading import columns
from ppdt_core.tables.reading.cells import Cells, column_names
from ppdt_core.tables.reading.date_forms import read_date
from ppdt_core.tables.reading.dates import as_dates
from ppdt_core.tables.reading.id_columns import read_id, rounded_rows
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.reading.text import UNDECODED
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn

_FORMAT_EXAMPLES = 3  # So many different cells in one wrong form are a format, and no slip.


def decimal_mark(cells: Cells, numeric: Sequence[int], settings: TableSettings) -> str:
    """The mark that most cells show, so that one cell cannot change how the others are read."""
    if settings.decimal or len(cells.decimal_marks) == 1:
        return settings.decimal or cells.decimal_marks
    shown = {
        mark: sum(
            len(columns.rows_with(cells, n, mark, settings.thousands, doubtful=False))
            for n in numeric
        )
        for mark in cells.decimal_marks
    }
    if any(shown.values()):
        return max(shown, key=shown.__getitem__)
    return "" if cells.decimal_marks[0] == "," else "."  # Between semicolons, 1.234 is in doubt.


def numeric(cells: Cells, column: int, settings: TableSettings, decimal: str) -> NumericColumn:
    """`decimal` is empty if no cell settles it."""
    numbers = columns.parse(cells, column, settings, decimal or ".")
    if not decimal:
        numbers[columns.rows_with(cells, column, ".", settings.thousands, doubtful=True)] = np.inf
    if (is_bad := np.isinf(numbers)).any():
        texts = columns.nominal(cells, column, settings.missing, settings.decimal)
        if _is_another_format(texts, is_bad, columns.looks_like_number):
            strict = decimal or columns.decimal_mark(cells, [column], settings.thousands)
            return columns.numeric(cells, column, settings, strict)
        _note(cells, np.flatnonzero(is_bad), column, "is not a plain number")
    return NumericColumn(cells.headers[column], np.where(is_bad, np.nan, numbers))


def nominal(cells: Cells, column: int, settings: TableSettings) -> NominalColumn:
    texts = columns.nominal(cells, column, settings.missing, settings.decimal)
    return _only_decoded(cells, column, texts, settings)


def dates(cells: Cells, column: int, settings: TableSettings) -> Column:
    if found := columns.iso_dates(cells, column, settings.missing, settings.date_format):
        return found
    texts = columns.nominal(cells, column, settings.missing, settings.decimal)
    found = as_dates(cells, column, _only_dates(cells, column, texts, settings), settings, share=0)
    assert found is not None  # no share is less than 0
    return found


def ids(cells: Cells, column: int, settings: TableSettings, *, is_date: bool) -> NominalColumn:
    """An ID that cannot be trusted is blank, so that it is never taken for somebody else's."""
    texts = _only_decoded(cells, column, columns.nominal(cells, column, missing=()), settings)
    if is_date:
        texts = _only_dates(cells, column, texts, settings)
    else:
        is_bad = np.isin(np.arange(len(texts.codes)), rounded_rows(cells, column, texts))
        texts = _without(cells, column, texts, is_bad, "may have been rounded", lambda _: False)
    return read_id(cells, column, settings, is_date=is_date, texts=texts)


def name_torn_rows(cells: Cells, id_columns: Sequence[int]) -> None:
    """Add a row for each ID that a line with too few or too many cells may have.

    That line may be a newer copy of a whole one, which then must not be scored either.
    """
    assert cells.flaws is not None
    if not cells.torn:
        return
    # The lines keep their places as rows of blanks, so that the later rows keep their numbers.
    is_blank = " AND ".join(f"{name} IS NULL" for name in column_names(len(cells.headers)))
    blanks = cells.db.execute(f"SELECT rowid FROM cells WHERE {is_blank} ORDER BY rowid").fetchall()
    cells.flaws.update((row, flaw) for (row,), (flaw, _) in zip(blanks, cells.torn, strict=False))
    for (row,) in blanks[len(cells.torn) :]:  # The file's own blank rows look just the same.
        cells.flaws[row] = f"{cells.row_name(row)} is blank or ragged"
    if not id_columns:
        return
    width, names = len(cells.headers), ", ".join(f"c{n}" for n in id_columns)
    [(row,)] = cells.db.execute("SELECT count(*) FROM cells").fetchall()
    named: list[list[str | None]] = []
    for flaw, found in cells.torn:
        surplus = len(found) - width
        shifts = range(min(surplus, 0), max(surplus, 0) + 1)
        for shift in shifts if max(id_columns) >= len(id_columns) else [0]:
            places = [n + shift for n in id_columns]
            if min(places) >= 0 and max(places) < len(found):
                cells.flaws[row + len(named)] = flaw
                named.append([found[place] or None for place in places])
    if named:
        parts = ", ".join(f"parts[{n + 1}]" for n in range(len(id_columns)))
        source = "(SELECT unnest(?::VARCHAR[][]) AS parts)"
        cells.db.execute(f"INSERT INTO cells ({names}) SELECT {parts} FROM {source}", [named])


def _only_decoded(
    cells: Cells, column: int, texts: NominalColumn, settings: TableSettings
) -> NominalColumn:
    are_bad = np.array([*(UNDECODED in text for text in texts.values), False])
    if not are_bad.any():
        return texts
    problem = f"is not {settings.encoding} text, so check `encoding`"
    return _blanked(cells, column, texts, are_bad[texts.codes], problem)


def _only_dates(
    cells: Cells, column: int, texts: NominalColumn, settings: TableSettings
) -> NominalColumn:
    """Without the cells that are not surely one date, in the order that the column has."""
    form = settings.date_format
    readings = [read_date(text, form, settings.first_year) for text in texts.values]
    days = np.array(
        [each[:2] if each and not each.short_year else (None, None) for each in [*readings, None]],
        np.float64,
    )[texts.codes]  # MISSING indexes the last
    fits = ~np.isnan(days)
    if form is not None and "%d" in form and "%m" in form:
        is_sure = fits[:, int(form.index("%m") < form.index("%d"))]
    else:
        votes = (fits & ~fits[:, ::-1]).sum(axis=0)
        is_settled = votes.max() > columns.MOSTLY * votes.sum()
        is_sure = fits[:, votes.argmax()] if is_settled else days[:, 0] == days[:, 1]
        if not is_settled and votes[0] != votes[1]:  # The commoner order's own dates are clear.
            is_sure |= fits[:, votes.argmax()] & ~fits[:, votes.argmin()]
    is_bad = ~is_sure & (texts.codes != MISSING)

    def is_like(text: str) -> bool:
        return read_date(text, form) is not None

    return _without(cells, column, texts, is_bad, "is not clearly a date", is_like)


def _without(
    cells: Cells,
    column: int,
    texts: NominalColumn,
    is_bad: NDArray[np.bool_],
    problem: str,
    is_like: Callable[[str], bool],
) -> NominalColumn:
    """The bad cells stay only if they are the column's format, for the strict reader to refuse."""
    if not is_bad.any() or _is_another_format(texts, is_bad, is_like):
        return texts
    return _blanked(cells, column, texts, is_bad, problem)


def _blanked(
    cells: Cells, column: int, texts: NominalColumn, is_bad: NDArray[np.bool_], problem: str
) -> NominalColumn:
    _note(cells, np.flatnonzero(is_bad), column, problem)
    codes = np.where(is_bad, np.int32(MISSING), texts.codes)
    return replace(texts, codes=codes).at(np.arange(len(codes)))


def _is_another_format(
    texts: NominalColumn, is_bad: NDArray[np.bool_], is_like: Callable[[str], bool]
) -> bool:
    """Then even the cells that can be read may mean something else, as 1.234 beside 1.234,50."""
    known, bad = np.count_nonzero(texts.codes != MISSING), texts.at(np.flatnonzero(is_bad))
    if len(bad.values) >= _FORMAT_EXAMPLES and 2 * len(bad.codes) > known:
        return True
    are_like = np.array([*map(is_like, bad.values), False])
    is_common = are_like[bad.codes].sum() > (1 - columns.MOSTLY) * known
    return bool(are_like.sum() >= _FORMAT_EXAMPLES and is_common)


def _note(cells: Cells, rows: NDArray[np.intp], column: int, problem: str) -> None:
    assert cells.flaws is not None
    for row in rows.tolist():
        cells.flaws.setdefault(row, f"{cells.row_name(row)}: {cells.headers[column]!r} {problem}")

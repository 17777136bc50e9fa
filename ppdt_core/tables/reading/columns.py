"""Turns columns of text into nominal, numeric and date columns.

A column with no stated type is numeric if all its known cells are finite numbers, so nan and inf
are words. It holds dates if all are dates. If 95% are numbers or dates, the first other cell is an
error. Any other column is nominal, and `misreads` then judges whether that is likely to be right.
Categories are compared in Unicode form NFC, and sorted by code point.

Comma-separated files and typed sources have decimal points. In other files the feature columns
settle the mark together. The label and the weight follow the features' mark, or else their own.
Thousands marks are never guessed.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.ma import filled  # not np.ma, whose lazy import fails if two threads race to it
from numpy.typing import NDArray

from ppdt_core.days import END_DAY, FIRST_DAY, SECONDS_PER_DAY
from ppdt_core.limits import MAX_ROWS
from ppdt_core.tables.reading.advice import stray_fix
from ppdt_core.tables.reading.cells import (
    Cells,
    composed,
    has_digits,
    is_missing,
    literal,
    with_point,
)
from ppdt_core.tables.reading.codes import code_key, code_number
from ppdt_core.tables.reading.date_forms import read_date
from ppdt_core.tables.reading.dates import as_dates
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn

MOSTLY = 0.95  # from this share of numbers or dates on, other cells are likelier slips

# What a person would call a number, whatever its marks, grouping, sign or unit symbol.
_SYMBOL = r"[-+−(]?[$€£¥₹]?\s?[-+−]?"
_DIGITS = r"(\d{1,3}(,\d\d)*([,.'’\s]\d{3})+([.,]\d+)?|\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?"
_NUMBER_LIKE = re.compile(rf"'?{_SYMBOL}{_DIGITS}\s?[%$€£¥₹]?\)?")
_ISO_DATE = r"[1-9]\d{3}-\d\d-\d\d([ T]([01]\d|2[0-3]):[0-5]\d:[0-5]\d)?"
_GROUPED = re.compile(r"\W?[1-9]\d?\d?(?:,\d\d)*([,.'’\s])\d{3}(?!\d)")
GROUP_MARKS = {" ": " \u00a0\u2009\u202f", "'": "'’"}  # as typed, and as typeset
_FEW_VALUES = 1_000  # quicker to try as dates than to count the rows of
_AS_CATEGORIES = "state it as nominal under `columns` (--nominal on the command line)"


def looks_like_number(text: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(text))


def nominal(
    cells: Cells, column: int, missing: Sequence[str], decimal: str | None = None
) -> NominalColumn:
    # Encoded before fetching, so that only distinct values become Python strings.
    db, cell = cells.db, cells.texts[column]
    db.execute(f"""
        CREATE OR REPLACE TEMPORARY TYPE known AS ENUM (
            SELECT DISTINCT {cell} AS value FROM cells WHERE value IS NOT NULL ORDER BY value
        )
    """)
    [(found,)] = db.execute("SELECT enum_range(NULL::known)").fetchall()
    fetched = db.execute(f"SELECT enum_code(({cell})::known) AS code FROM cells").fetchnumpy()
    codes = filled(np.asanyarray(fetched["code"]).astype(np.int32), MISSING)

    texts = list(map(composed, found))
    unknown = {composed(word.strip()) for word in missing}
    if has_digits(missing):
        keys = {code_key(word, decimal) for word in unknown}
        unknown = {text for text in texts if code_key(text, decimal) in keys}
    name, declared = cells.headers[column], cells.declared.get(column, frozenset())
    if texts == found and unknown.isdisjoint(texts):  # UTF-8 order is code point order
        return NominalColumn(name, tuple(texts), codes, declared)
    values = sorted(set(texts) - unknown)
    positions = {value: code for code, value in enumerate(values)}
    # The last entry is the one that MISSING indexes.
    recoded = np.array([*(positions.get(text, MISSING) for text in texts), MISSING], np.int32)
    return NominalColumn(name, tuple(values), recoded[codes], declared)


def dates(cells: Cells, column: int, settings: TableSettings) -> Column:
    found = iso_dates(cells, column, settings.missing, settings.date_format) or as_dates(
        cells, column, nominal(cells, column, settings.missing, settings.decimal), settings, share=0
    )
    assert found is not None  # no share is less than 0
    return found


def numeric(
    cells: Cells,
    column: int,
    settings: TableSettings,
    decimal: str,
    reason: str = "the column is stated to be numeric",
    fix_for_words: str | None = None,
) -> NumericColumn:
    """`reason` says why every cell should be a number."""
    numbers = parse(cells, column, settings, decimal)
    if (wrong := np.isinf(numbers)).any():
        row = int(wrong.argmax())
        text = cells.at(row, column)
        raise cells.error(
            row,
            column,
            f"is not a number, but {reason}",
            fix=_marks_fix(text)
            if looks_like_number(text)
            else fix_for_words or stray_fix(cells.headers[column], [text], settings.missing),
        )
    return NumericColumn(cells.headers[column], numbers)


def only_numbers(
    cells: Cells, column: int, settings: TableSettings, decimal: str
) -> NumericColumn | None:
    """None if any cell is neither a number nor missing."""
    if column not in cells.numbers and _has_many_words(cells, column, settings.missing):
        return None
    numbers = parse(cells, column, settings, decimal)
    return None if np.isinf(numbers).any() else NumericColumn(cells.headers[column], numbers)


def inferred(cells: Cells, column: int, settings: TableSettings, decimal: str) -> Column:
    missing, date_format = settings.missing, settings.date_format

    def dates_or(categories: NominalColumn) -> Column:
        values = categories.values
        if len(values) < _FEW_VALUES and not any(read_date(v, date_format) for v in values):
            return categories
        return as_dates(cells, column, categories, settings, share=MOSTLY) or categories

    if column not in cells.numbers:
        if found := iso_dates(cells, column, missing, date_format):
            return found
        if _has_many_words(cells, column, missing):
            return dates_or(nominal(cells, column, missing, settings.decimal))
    numbers = parse(cells, column, settings, decimal)
    known, wrong = ~np.isnan(numbers), np.isinf(numbers)
    if known.any() and not wrong.any():
        return NumericColumn(cells.headers[column], numbers)

    categories = nominal(cells, column, missing, settings.decimal)
    # The last entry is the one that MISSING indexes.
    like = np.array([*map(looks_like_number, categories.values), False])
    number_like = like[categories.codes] | np.isfinite(numbers)
    if not known.any() or number_like.sum() / known.sum() < MOSTLY:
        return dates_or(categories)

    row = int(wrong.argmax())
    if number_like[row]:
        raise cells.error(
            row,
            column,
            f"is ambiguous: it is not a plain number with {decimal!r} as the decimal mark",
            fix=_marks_fix(cells.at(row, column)),
        )
    words = [categories.values[code] for code in np.unique(categories.codes[wrong & ~number_like])]
    raise cells.error(
        row,
        column,
        f"is not a number, though {number_like.sum():,} of the {known.sum():,} known cells are",
        fix=stray_fix(categories.name, words, missing)
        + (" If the row holds units, remove it." if row == 0 and cells.header_fix else ""),
    )


def _marks_fix(text: str) -> str:
    other = f"set `decimal`, save the column as plain numbers, or {_AS_CATEGORIES}."
    if not (grouped := _GROUPED.match(text)):
        return f"Correct the cell, {other}"
    mark = "space" if grouped[1].isspace() else grouped[1].replace("’", "'")
    return (
        f'If the mark separates thousands, set `thousands: "{mark}"` (--thousands "{mark}"). '
        f"Otherwise {other}"
    )


def decimal_mark(cells: Cells, columns: Sequence[int], thousands: str | None) -> str:
    """The mark that these columns show. A cell such as 1,234 shows nothing: it may be 1234."""
    if len(cells.decimal_marks) == 1:
        return cells.decimal_marks
    for mark in ".,":
        if any(rows_with(cells, n, mark, thousands, doubtful=False, most=1) for n in columns):
            return mark
    if cells.decimal_marks[0] == ",":
        for column in columns:
            for row in rows_with(cells, column, ".", thousands, doubtful=True, most=1):
                raise cells.error(
                    row,
                    column,
                    "is ambiguous: the point may mark decimals or thousands",
                    fix='Set `decimal: "."` (--decimal .) or `thousands: "."` (--thousands .).',
                )
    return "."


def iso_dates(
    cells: Cells, column: int, missing: Sequence[str], date_format: str | None
) -> NumericColumn | None:
    """A quick way to read a column of nothing but plain ISO dates. None for any other."""
    cell = cells.texts[column]
    if column in cells.days and not has_digits(missing):
        days = f"coalesce({cells.days[column]}, 'nan'::DOUBLE)"
    elif date_format is None:
        query = f"SELECT {cell} FROM cells WHERE NOT {is_missing(cell, missing)} LIMIT 1"
        first = cells.db.execute(query).fetchone()
        if first is None or not re.fullmatch(_ISO_DATE, first[0]):
            return None
        days = f"""CASE WHEN {is_missing(cell, missing)} THEN 'nan'::DOUBLE
            WHEN {cell} LIKE '____-__-__' OR regexp_full_match({cell}, '{_ISO_DATE}')
            THEN coalesce(epoch(TRY_CAST({cell} AS TIMESTAMP)) / {SECONDS_PER_DAY}, 'inf'::DOUBLE)
            ELSE 'inf'::DOUBLE END"""
    else:
        return None
    numbers = _fetch(cells, f"SELECT {days} AS x FROM cells")
    if np.isnan(numbers).all() or ((numbers < FIRST_DAY) | (numbers >= END_DAY)).any():
        return None
    return NumericColumn(cells.headers[column], numbers, dates=True)


def _has_many_words(cells: Cells, column: int, missing: Sequence[str]) -> bool:
    """Whether over a tenth of the rows start with a letter. Much quicker than failing to parse."""
    cell = cells.texts[column]
    [(many,)] = cells.db.execute(f"""
        SELECT count(*) > (SELECT count(*) FROM cells) / 10 FROM cells
        WHERE {cell} BETWEEN 'A' AND '~' AND NOT {is_missing(cell, missing)}
    """).fetchall()
    return bool(many)


def rows_with(
    cells: Cells,
    column: int,
    mark: str,
    thousands: str | None,
    *,
    doubtful: bool,
    most: int = MAX_ROWS,
) -> list[int]:
    """The rows with a number that holds `mark`, where it could or could not mean thousands."""
    cell = cells.texts[column]
    text = _plain(cell, thousands)
    found = cells.db.execute(rf"""
        SELECT rowid FROM cells WHERE CASE WHEN contains({cell}, '{mark}') THEN
            regexp_full_match({text}, '[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?')
            AND regexp_full_match({text}, '[-+]?[1-9]\d?\d?[{mark}]\d\d\d') = {doubtful}
        END LIMIT {most}
    """).fetchnumpy()
    return list(found["rowid"].tolist())


def grouping(thousands: str) -> tuple[str, str]:
    """Regular expressions for the mark, and for a number whose digits it groups properly."""
    mark = f"[{GROUP_MARKS.get(thousands, thousands)}]"
    point = f"[{'.,'.replace(thousands, '')}]"
    return mark, rf"[-+−]?[1-9]\d?\d?({mark}\d\d)*({mark}\d\d\d)+({point}\d*)?"


def _plain(cell: str, thousands: str | None) -> str:
    """SQL for the text with an ASCII minus, and without marks that group its digits properly."""
    text = f"CASE WHEN contains({cell}, '−') THEN replace({cell}, '−', '-') ELSE {cell} END"
    if thousands is None:
        return text
    mark, grouped = grouping(thousands)
    return f"""CASE WHEN regexp_full_match({cell}, {literal(grouped)})
        THEN regexp_replace({text}, {literal(mark)}, '', 'g') ELSE {text} END"""


def parse(cells: Cells, column: int, settings: TableSettings, decimal: str) -> NDArray[np.float64]:
    """(rows,) each cell's number, NaN if it is missing, or infinity if it is anything else."""
    numbers = None
    if column in cells.numbers:
        query = f"SELECT coalesce({cells.numbers[column]}, 'nan'::DOUBLE) AS x FROM cells"
        numbers = _fetch(cells, query)
    if numbers is None or np.isinf(numbers).any():
        numbers = _cast(cells, cells.texts[column], settings, decimal)
    if column in cells.recodings:
        _recode_by_value(cells, column, numbers, settings, decimal)
    codes = [code_number(word, decimal, settings.thousands) for word in settings.missing]
    numbers[np.isin(numbers, [code for code in codes if code is not None])] = np.nan
    return numbers


def _cast(cells: Cells, cell: str, settings: TableSettings, decimal: str) -> NDArray[np.float64]:
    """As `parse`, but a code under `missing` matches only by its text."""
    text = with_point(_plain(cell, settings.thousands), decimal)
    query = f"""
        SELECT CASE
            WHEN {is_missing("cell", settings.missing)} THEN 'nan'::DOUBLE
            -- DuckDB would read 18_25 as 1825 and +-1 as -1.
            WHEN isfinite(number) AND NOT (contains(text, '_') OR prefix(text, '+-')) THEN number
            ELSE 'inf'::DOUBLE
        END AS x
        FROM (SELECT {cell} AS cell, {text} AS text, TRY_CAST(text AS DOUBLE) AS number FROM cells)
    """
    return _fetch(cells, query)


def _recode_by_value(
    cells: Cells, column: int, numbers: NDArray[np.float64], settings: TableSettings, decimal: str
) -> None:
    """Replace the `numbers` that equal a code under `values`, but are spelled in another way."""
    unmatched, changes = cells.recodings[column]
    codes = {old: code_number(old, decimal, settings.thousands) for old in changes}
    if all(code is None for code in codes.values()):
        return
    left = _cast(cells, unmatched, settings.model_copy(update={"missing": ()}), decimal)
    for old, new in changes.items():
        if codes[old] is None or not (equal := left == codes[old]).any():
            continue
        is_unknown = not new or new in map(str.strip, settings.missing)
        number = np.nan if is_unknown else code_number(new, decimal, settings.thousands)
        if number is None:
            raise cells.error(
                int(equal.argmax()),
                column,
                f"is ambiguous: as a number it is the code {old!r} under `values`, "
                "but as a category it is another",
                fix="If it is that code, spell it under `values` as the cell does. "
                f"If not, {_AS_CATEGORIES}.",
            )
        numbers[equal], left[equal] = number + 0.0, np.nan


def _fetch(cells: Cells, query: str) -> NDArray[np.float64]:
    numbers = np.asarray(cells.db.execute(query).fetchnumpy()["x"], dtype=np.float64)
    numbers += 0.0  # turns -0.0 into 0.0
    return numbers

"""Turns columns of text into nominal and numeric ones."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.reading.cells import Cells, literal
from ppdt_core.table import MISSING, Column, NominalColumn, NumericColumn

MOSTLY = 0.95  # from this share of numbers on, the other cells are likelier slips than categories

# What a person would call a number, whatever its marks, grouping, sign or unit symbol.
_SYMBOL = r"[-+−(]?[$€£¥₹]?\s?[-+−]?"
_DIGITS = r"(\d{1,3}(,\d\d)*([,.'’\s]\d{3})+([.,]\d+)?|\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?"
_NUMBER_LIKE = re.compile(rf"'?{_SYMBOL}{_DIGITS}\s?[%$€£¥₹]?\)?")
_AS_CATEGORIES = "state it as nominal under `columns` (--nominal on the command line)"


def nominal(cells: Cells, column: int, missing: Sequence[str]) -> NominalColumn:
    # Encoded before fetching, so that only distinct values become Python strings.
    cell = f"nfc_normalize(c{column})"  # é is one value, whether one code point or two
    cells.db.execute(f"""
        CREATE OR REPLACE TABLE known AS
        SELECT DISTINCT {cell} AS value FROM cells WHERE NOT {_is_missing(cell, missing)}
        ORDER BY value  -- by UTF-8 bytes, which is by code point
    """)
    pairs = cells.db.execute(f"""
        SELECT cells.rowid AS row, coalesce(known.rowid, {MISSING})::INTEGER AS code
        FROM cells LEFT JOIN known ON {cell} = value
    """).fetchnumpy()
    codes = np.empty(len(pairs["row"]), dtype=np.int32)
    codes[pairs["row"]] = pairs["code"]
    values = cells.db.execute("SELECT value FROM known").fetchnumpy()["value"]
    return NominalColumn(cells.headers[column], tuple(values), codes)


def numeric(cells: Cells, column: int, missing: Sequence[str], decimal: str) -> NumericColumn:
    numbers = _parse(cells, column, missing, decimal)
    if (wrong := np.isinf(numbers)).any():
        raise cells.error(
            int(wrong.argmax()),
            column,
            "is not a number, but the column is stated to be numeric",
            fix=f"Correct the cell, add its text to `missing`, set `decimal`, or {_AS_CATEGORIES}.",
        )
    return NumericColumn(cells.headers[column], numbers)


def inferred(cells: Cells, column: int, missing: Sequence[str], decimal: str) -> Column:
    if _has_many_words(cells, column, missing):
        return nominal(cells, column, missing)
    numbers = _parse(cells, column, missing, decimal)
    known, wrong = ~np.isnan(numbers), np.isinf(numbers)
    if known.any() and not wrong.any():
        return NumericColumn(cells.headers[column], numbers)

    categories = nominal(cells, column, missing)
    # The last entry is the one that MISSING indexes.
    like = np.array([*(bool(_NUMBER_LIKE.fullmatch(v)) for v in categories.values), False])
    number_like = like[categories.codes] | np.isfinite(numbers)
    if not known.any() or number_like.sum() / known.sum() < MOSTLY:
        return categories

    row = int(wrong.argmax())
    if number_like[row]:
        raise cells.error(
            row,
            column,
            f"is ambiguous: it is not a plain number with {decimal!r} as the decimal mark",
            fix="Set `decimal`, or save the column without thousands separators and symbols, "
            f"or {_AS_CATEGORIES}.",
        )
    raise cells.error(
        row,
        column,
        f"is not a number, though {number_like.sum():,} of the {known.sum():,} known cells are",
        fix=f"Correct the cell, add its text to `missing`, or {_AS_CATEGORIES}.",
    )


def decimal_mark(cells: Cells, columns: Sequence[int]) -> str:
    """The mark that these columns show. A cell such as 1,234 shows nothing: it may be 1234."""
    if cells.decimal_marks == "." or not columns:
        return "."
    if any(_first_with(cells, column, ".", doubtful=False) is not None for column in columns):
        return "."
    if any(_first_with(cells, column, ",", doubtful=False) is not None for column in columns):
        return ","
    if cells.decimal_marks[0] == ",":
        for column in columns:
            if (row := _first_with(cells, column, ".", doubtful=True)) is not None:
                raise cells.error(
                    row,
                    column,
                    "is ambiguous: the point may mark decimals or thousands",
                    fix="Set `decimal` to '.', or save the column without thousands separators.",
                )
    return "."


def _has_many_words(cells: Cells, column: int, missing: Sequence[str]) -> bool:
    """Whether over a tenth of the rows start with a letter. Much quicker than failing to parse."""
    cell = f"c{column}"
    [(many,)] = cells.db.execute(f"""
        SELECT count(*) > (SELECT count(*) FROM cells) / 10 FROM cells
        WHERE {cell} BETWEEN 'A' AND '~' AND NOT {_is_missing(cell, missing)}
    """).fetchall()
    return bool(many)


def _first_with(cells: Cells, column: int, mark: str, *, doubtful: bool) -> int | None:
    """The first row with a number that holds `mark`, where it could or could not mean thousands."""
    cell = f"c{column}"
    found = cells.db.execute(rf"""
        SELECT rowid FROM cells WHERE CASE WHEN contains({cell}, '{mark}') THEN
            regexp_full_match({cell}, '[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?')
            AND regexp_full_match({cell}, '[-+]?[1-9]\d?\d?[{mark}]\d\d\d') = {doubtful}
        END LIMIT 1
    """).fetchone()
    return None if found is None else int(found[0])


def _parse(cells: Cells, column: int, missing: Sequence[str], decimal: str) -> NDArray[np.float64]:
    """(rows,) each cell's number, NaN if it is missing, or infinity if it is anything else."""
    cell = f"c{column}"
    # Swapped, so that a point is no number where the mark is a comma.
    text = cell if decimal == "." else f"replace(replace({cell}, '.', '_'), ',', '.')"
    numbers = cells.db.execute(f"""
        SELECT CASE
            WHEN {_is_missing(cell, missing)} THEN 'nan'::DOUBLE
            -- DuckDB would read 18_25 as 1825 and +-1 as -1.
            WHEN isfinite(number) AND NOT (contains(text, '_') OR prefix(text, '+-')) THEN number
            ELSE 'inf'::DOUBLE
        END AS x
        FROM (SELECT {cell}, {text} AS text, TRY_CAST(text AS DOUBLE) AS number FROM cells)
    """).fetchnumpy()["x"]
    return np.asarray(numbers, dtype=np.float64) + 0.0  # turns -0.0 into 0.0


def _is_missing(cell: str, missing: Sequence[str]) -> str:
    words = "".join(f" OR {cell} = {literal(word.strip())}" for word in missing if word.strip())
    return f"({cell} IS NULL{words})"

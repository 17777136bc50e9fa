"""The source for a sheet of an xlsx workbook.

It gives stored values rather than formatted ones, from hidden rows too. A formula gives its saved
result, or a blank if it has none. An error such as #DIV/0! is a word like any other.
"""

import re
import warnings
from collections.abc import Set
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import Any, BinaryIO
from zipfile import ZipFile

import duckdb

from ppdt_core.errors import DataError, PpdtError
from ppdt_core.tables.reading.cells import Cells, driver
from ppdt_core.tables.reading.header import SAMPLE_LINES, Record, below_titles
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.reading.text import open_binary
from ppdt_core.tables.reading.typed import cell_text, load_rows
from ppdt_core.tables.table import column_key

_HEADER_FIX = (
    "If the sheet has no header, name its columns with `header` (--header A,B,C). "
    "If the header was misread, set `sheet`, or `skip` to the rows above it."
)
# Only control characters and the underscore: openpyxl has already stripped the mark that tells
# a shared string's literal _x0041_ from an escape.
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)


def load_workbook(
    db: duckdb.DuckDBPyConnection, path: Path, settings: TableSettings, expected: Set[str]
) -> Cells:
    """Load the sheet. `expected` has the keys of columns that help to recognise its header."""
    title, rows = _read_sheet(path, settings)
    source = f"{path}, sheet {title!r}"
    rows = [row for row in rows[settings.skip :] if row]
    if not rows:
        raise DataError(f"{source} is empty.", fix="Check `sheet` and `skip`.")
    # A table need not start in column A.
    margin = min(next(n for n, text in enumerate(row) if text) for row in rows[:SAMPLE_LINES])
    if settings.header is not None:
        rows = _with_header(source, rows, margin, settings.header)
    top = [Record("", row[margin:], n) for n, row in enumerate(rows[:SAMPLE_LINES], start=1)]
    usual = max(multimode(len(record.cells) for record in top))
    titles = settings.skip is None and settings.header is None
    header = below_titles(top, usual, expected) if titles else top[0]
    width = max(map(len, rows[header.end - 1 :]))
    padded = (row + ("",) * (width - len(row)) for row in rows[header.end - 1 :])
    return replace(load_rows(db, source, next(padded), padded), header_fix=_HEADER_FIX)


def _with_header(
    source: str, rows: list[tuple[str, ...]], margin: int, names: tuple[str, ...]
) -> list[tuple[str, ...]]:
    """The rows under `names`, unless they start with those, as a sheet for prediction may."""
    if {"", *map(column_key, names)}.issuperset(map(column_key, rows[0])):
        return rows
    width = max(map(len, rows))
    if len(names) not in (width - margin, width):
        raise DataError(
            f"{source} has {width - margin:,} columns, but `header` names {len(names):,}.",
            fix="Name each column that holds cells in `header` (--header), or set `skip`.",
        )
    return [("",) * (width - len(names)) + names, *rows]


def _read_sheet(path: Path, settings: TableSettings) -> tuple[str, list[tuple[str, ...]]]:
    # Not fastexcel: it types whole columns, and read as text its numbers keep only 9 decimals.
    openpyxl = driver("openpyxl", "xlsx")
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it would not save
    with open_binary(path) as file:
        try:
            if _is_strict(file):
                raise DataError(
                    f"{path} is a Strict Open XML workbook, which cannot be read.",
                    fix="Save it again with the type Excel Workbook (.xlsx), or as CSV.",
                )
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # some programs record too few rows
                sheet = _chosen(book.worksheets, path, settings)
                return sheet.title, [_texts(row, settings.decimal) for row in sheet.values]
        except (PpdtError, MemoryError):
            raise
        except Exception as error:  # openpyxl has no error class for a damaged file
            raise DataError(
                f"{path} is not a readable xlsx workbook: {error}.",
                fix="Save it again as xlsx without a password, or as CSV.",
            ) from None


def _is_strict(file: BinaryIO) -> bool:
    """openpyxl finds no sheets in such a workbook, and does not say why."""
    with ZipFile(file) as archive:
        links = archive.read("_rels/.rels") if "_rels/.rels" in archive.namelist() else b""
    return b"purl.oclc.org/ooxml/officeDocument/relationships/officeDocument" in links


def _chosen(sheets: list[Any], path: Path, settings: TableSettings) -> Any:
    name = settings.sheet
    if name is None:
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        found = [s for s in shown if any(_texts(row, None) for row in s.values)] or shown[:1]
        if len(found) > 1 and settings.label is not None:
            found = [sheet for sheet in found if _names(sheet, settings.label)]
    else:
        found = [sheet for sheet in sheets if column_key(sheet.title) == column_key(name)]
    if len(found) == 1:
        return found[0]
    problem = "several sheets" if name is None else f"no sheet {name!r}"
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    raise DataError(f"{path} has {problem}.", fix=f"Set `sheet` (--sheet) to one of {titles}.")


def _names(sheet: Any, column: str) -> bool:
    top = islice(sheet.values, SAMPLE_LINES)
    return any(column_key(column) in map(column_key, _texts(row, None)) for row in top)


def _texts(row: tuple[object, ...], decimal: str | None) -> tuple[str, ...]:
    """The row as a spreadsheet would save it in CSV, without blank cells at its end."""
    texts = [_text(value, decimal) for value in row]
    while texts and not texts[-1]:
        texts.pop()
    return tuple(texts)


def _text(value: object, decimal: str | None) -> str:
    if isinstance(value, str) and "_x" in value:
        value = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
    return str(value).upper() if isinstance(value, bool) else cell_text(value, decimal)

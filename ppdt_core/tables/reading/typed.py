"""Loads rows of Python values, each as the text that a clean CSV file would hold."""

import csv
import math
import tempfile
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal

import duckdb

from ppdt_core.errors import DataError
from ppdt_core.limits import MAX_COLUMNS
from ppdt_core.tables.reading.cells import SPACES, Cells, column_names
from ppdt_core.text import number_text

SINGLE_BITS, DOUBLE_BITS = 24, 53  # of a whole number that a float of 4 or 8 bytes can hold
_LINE_BYTES = 2_000_000  # DuckDB's default, and so the limit for CSV files too


def cell_text(value: object, decimal: str | None) -> str:
    """Numbers take the table's decimal mark, to agree with any that are stored as text."""
    match value:
        case None:
            return ""
        case str():
            return value.strip(SPACES + "\r")
        case float() if 2**DOUBLE_BITS < abs(value) < 1e16:
            text = f"{value:.15e}"  # like every larger one, so that it cannot pass for an exact ID
        case float():
            text = "" if math.isnan(value) else number_text(value + 0.0)
        case bool():
            return str(value).lower()
        case Decimal():
            text = "" if value.is_nan() else f"{value:f}"
            text = text.rstrip("0").removesuffix(".") if "." in text else text
        case datetime():
            return _in_utc(value).isoformat(" ").removesuffix(" 00:00:00")
        case bytes():
            return value.hex()
        case _:
            return str(value)
    return text.replace(".", decimal or ".")


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except OverflowError:  # 9999-12-31 stands for "no end", and must stay the last date
        return datetime.min if moment.year == 1 else datetime.max.replace(microsecond=0)


def load_rows(
    db: duckdb.DuckDBPyConnection,
    source: str,
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
) -> Cells:
    require_width(source, len(headers))
    names = column_names(len(headers))
    # Through a file without a name: inserting row by row is far slower.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as body:
        writer = csv.writer(body, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow(names)
        writer.writerows(rows)
        body.seek(0)
        try:
            db.execute(f"""
                CREATE TABLE cells AS FROM read_csv(
                    '/dev/fd/{body.fileno()}', columns = {dict.fromkeys(names, "VARCHAR")},
                    delim = ',', quote = '"', escape = '"', new_line = '\\n', header = true,
                    auto_detect = false, parallel = false, max_line_size = {_LINE_BYTES}
                )
            """)
        except duckdb.InvalidInputException:
            raise DataError(
                f"{source} has a row of over {_LINE_BYTES:,} bytes.",
                fix="Leave out the columns that hold documents or pictures.",
            ) from None
    trimmed = tuple(header.strip() for header in headers)
    return Cells(db, source, trimmed, names, source_headers=tuple(headers))


def require_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.",
            fix="Leave some columns out of it.",
        )

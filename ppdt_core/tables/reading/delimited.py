"""The source for CSV and TSV files.

It accepts a byte order mark and any kind of line ending. Delimiters, line breaks and doubled quotes
may stand inside double quotes. Spaces around a cell are removed, and empty rows are skipped, as are
empty cells past the last column. The encoding is never guessed.

The rows are copied to a file in TMPDIR, which needs room for the uncompressed table.
"""

import csv
import math
import tempfile
from bisect import bisect_right
from collections.abc import Collection, Mapping, Set
from dataclasses import replace
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import IO

import duckdb

from ppdt_core.errors import DataError
from ppdt_core.limits import MAX_COLUMNS
from ppdt_core.tables.reading.cells import (
    SPACES,
    Cells,
    column_names,
    is_missing,
    literal,
    with_point,
)
from ppdt_core.tables.reading.header import (
    DELIMITERS,
    SAMPLE_LINES,
    Record,
    above_row_names,
    as_written,
    find_header,
    stated_header,
)
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.reading.survey import Survey, likely_numbers
from ppdt_core.tables.reading.text import ENCODING_FIX, UNDECODED, open_text

_MOST_OPEN_QUOTES = 50  # Each hides the lines after it, so the file is loaded again.
_WRONG_WIDTH = ("MISSING COLUMNS", "TOO MANY COLUMNS")
TORN = "line"  # how the flaw of a ragged line begins
HEADER_FIX = (
    "If the file has no header, name its columns with `header` (--header A,B,C). "
    "If the header was misread, set `delimiter`, or `skip` to the lines above it."
)


def load_delimited(
    db: duckdb.DuckDBPyConnection,
    path: Path,
    settings: TableSettings,
    expected: Set[str],
    *,
    by_record: bool = False,
) -> Cells:
    """Load the file. `expected` has the keys of columns that help to recognise its header."""
    # DuckDB expands patterns in file names, knows three encodings and refuses mixed line endings,
    # so it gets a plain copy of the rows. The copy has no name and cannot outlive the process.
    with tempfile.TemporaryFile() as body:
        with open_text(path, settings.encoding, lenient=by_record) as text:
            skip = settings.skip or 0
            lines = list(islice(text, skip, skip + SAMPLE_LINES))
            lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
            header = _header(lines, path, settings, expected)
            # The blank line keeps DuckDB from guessing at a line ending or byte order mark.
            body.write(b"\n")
            survey = Survey(header.delimiter)
            blocks = iter(lambda: text.read(1 << 18) + text.readline(), "")
            for block in chain(lines[header.end :], blocks):
                encoded = block.encode()
                survey.add(block, encoded)
                body.write(encoded)
            body.write(f"\n{_end_marker(header)}\n".encode())
        numeric, mark = likely_numbers(header, lines[header.end :], survey, settings)
        _load(db, body, header, survey, settings, numeric, mark)
        torn: dict[int, tuple[str, list[str]]] = {}
        for _ in range(_MOST_OPEN_QUOTES if by_record else 0):
            if not (rejected := _rejected(db, header)) or _is_mostly_ragged(
                db, len(rejected), torn
            ):
                break
            torn |= _take_out(body, rejected, header, skip)
            db.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
            survey.empty_quotes = True
            _load(db, body, header, survey, settings, numeric, mark)
        _require_every_row(db, body, header, path, skip)
        if not _all_finite(db, numeric):
            numeric = {}  # the text decides what such a column is, and what to say about it
            _load(db, body, header, survey, settings, numeric, mark)
    marks = mark if numeric else {",": ".", ";": ",."}.get(header.delimiter, ".,")
    numbers = {n: f"c{n}" for n in numeric}
    texts = tuple(f"c{n}::VARCHAR" for n in range(len(header.cells)))
    written = as_written(header, lines)
    cells = Cells(
        db, str(path), header.cells, texts, marks, HEADER_FIX, numbers, source_headers=written
    )
    return replace(cells, torn=[torn[line] for line in sorted(torn)])


def _header(lines: list[str], path: Path, settings: TableSettings, expected: Set[str]) -> Record:
    if any("\0" in line for line in lines):
        raise DataError(
            f"{path} has zero bytes, unlike {settings.encoding} text.", fix=ENCODING_FIX
        )
    delimiters = settings.delimiter or DELIMITERS
    header = find_header(lines, delimiters, expected, titles=settings.skip is None)
    if header is None:
        raise DataError(
            f"{path} is empty, or has no header near the top.",
            fix="Check `path`, and set `skip` to the number of lines above the header.",
        )
    if settings.header is None:
        if any(UNDECODED in name for name in header.cells):
            raise DataError(
                f"{path}: the header is not {settings.encoding} text.", fix=ENCODING_FIX
            )
        header = above_row_names(header, lines)
    elif stated := stated_header(lines, delimiters, settings.header):
        header = stated
    else:
        raise DataError(
            f"{path}: `header` names {len(settings.header):,} columns, but the first row has "
            "another number of cells.",
            fix="Name every column in `header` (--header), or set `delimiter` or `skip`.",
        )
    if len(header.cells) > MAX_COLUMNS:
        raise DataError(
            f"{path} has {len(header.cells):,} columns, and the limit is {MAX_COLUMNS:,}.",
            fix="Remove columns from the file, or check `delimiter`.",
        )
    return header


def _end_marker(header: Record) -> str:
    """A last line that is always rejected, and takes with it any row whose quote is still open.

    DuckDB would otherwise drop such a row, and all after it, without a word.
    """
    return header.delimiter.join(['\x01"\x01'] * (len(header.cells) + 1))


def _load(
    db: duckdb.DuckDBPyConnection,
    body: IO[bytes],
    header: Record,
    survey: Survey,
    settings: TableSettings,
    numeric: Mapping[int, str],
    mark: str,
) -> None:
    """Make the table `cells`. The `numeric` columns are cast, with infinity for a stray word."""
    raw = [f"r{name}" for name in column_names(len(header.cells))]
    texts = [_text(cell, survey) for cell in raw]
    stored = list(texts)
    for n, sample in numeric.items():
        number = with_point(raw[n], mark)
        if mark == "," and not survey.points:  # each replace() costs more than the cast
            number = f"replace({raw[n]}, ',', '.')" if "," in sample else raw[n]
        stored[n] = f"""coalesce(
            TRY_CAST({number} AS DOUBLE),
            CASE WHEN NOT {is_missing(texts[n], settings.missing)} THEN 'inf'::DOUBLE END
        )"""
    # A row of nothing but "" and separators is how a writer marks a row of missing values.
    marked = f"{raw[0]} = '' AND coalesce({', '.join([*raw[1:], 'NULL'])}) IS NULL"
    body.seek(0)
    db.execute("PRAGMA disable_optimizer")  # it gains nothing here, and is slow on wide tables
    # A thread that starts mid-file can take a quoted line break for the end of a row.
    db.execute(f"""
        CREATE OR REPLACE TABLE cells AS
        SELECT {", ".join(f"{value} AS c{n}" for n, value in enumerate(stored))}
        FROM read_csv(
            '/dev/fd/{body.fileno()}', columns = {dict.fromkeys(raw, "VARCHAR")},
            delim = {literal(header.delimiter)}, quote = '"', escape = '"', new_line = '\\n',
            auto_detect = false, header = false, strict_mode = true, store_rejects = true,
            allow_quoted_nulls = false, parallel = {not survey.multiline}
        ) WHERE coalesce({", ".join(texts)}) IS NOT NULL OR ({marked})
    """)
    db.execute("PRAGMA enable_optimizer")


def _all_finite(db: duckdb.DuckDBPyConnection, columns: Collection[int]) -> bool:
    ends = [f"{end}(c{n})" for n in columns for end in ("min", "max")]  # NaN is the greatest
    [found] = db.execute(f"SELECT {', '.join(['count(*)', *ends])} FROM cells").fetchall()
    return all(end is None or math.isfinite(end) for end in found)


def _text(cell: str, survey: Survey) -> str:
    if not survey.padded:
        return f"nullif({cell}, '')" if survey.empty_quotes else cell
    # trim() costs several times the whole read, so only padded cells go through it.
    padded = " OR ".join(f"{end}({cell}, '{s}')" for s in SPACES for end in ("prefix", "suffix"))
    # DuckDB takes quotes for text when they follow more than one space.
    bare = rf"""regexp_replace(trim({cell}, '{SPACES}'), '^"\s*([^"]*?)\s*"$', '\1')"""
    return f"CASE WHEN {padded} THEN nullif({bare}, '') ELSE nullif({cell}, '') END"


def _rejected(db: duckdb.DuckDBPyConnection, header: Record) -> list[tuple[int, str, str]]:
    """The place, fault and text of each row that DuckDB left out, unless it had nothing in it."""
    return db.execute(f"""
        SELECT DISTINCT ON (line) line_byte_position, error_type, csv_line FROM reject_errors
        WHERE trim(csv_line, {literal(SPACES + header.delimiter)}) <> ''
            AND trim(csv_line, chr(10)) <> {literal(_end_marker(header))}
        ORDER BY line
    """).fetchall()


def _is_mostly_ragged(db: duckdb.DuckDBPyConnection, rejected: int, torn: Collection[int]) -> bool:
    """Then the header or the delimiter is wrong, and no line."""
    [(whole,)] = db.execute("SELECT count(*) FROM cells").fetchall()
    return not torn and rejected > max(whole, 2)


def _take_out(
    body: IO[bytes], rejected: list[tuple[int, str, str]], header: Record, skip: int
) -> dict[int, tuple[str, list[str]]]:
    """Put a row of blanks in place of each rejected one. Gives their flaws and cells, by line."""
    body.seek(0)
    lines = body.read().split(b"\n")
    starts = list(accumulate(len(line) + 1 for line in lines))
    torn = {}
    for position, kind, text in rejected:
        first = bisect_right(starts, position - 1)  # DuckDB counts bytes from 1.
        while not lines[first]:
            first += 1
        is_closed = text.count('"') % 2 == 0
        length = text.strip("\n").count("\n") + 1 if is_closed and kind in _WRONG_WIDTH else 1
        row = b" ".join(lines[first : first + length]).decode()[: csv.field_size_limit()]
        has_open_quote = row.count('"') % 2 == 1
        cells = next(csv.reader([row], delimiter=header.delimiter))
        cells = row.split(header.delimiter) if has_open_quote else cells
        flaw = f"{TORN} {skip + header.end + first} {_problem(kind, header)}"
        torn[first] = flaw, [cell.strip(SPACES + '"') for cell in cells]
        blanks = '""' + header.delimiter * (len(header.cells) - 1)
        lines[first : first + length] = [blanks.encode(), *[b""] * (length - 1)]
        if has_open_quote:
            break  # What DuckDB made of the later lines depends on that quote.
    body.seek(0)
    body.truncate()
    body.write(b"\n".join(lines))
    return torn


def _problem(kind: str, header: Record) -> str:
    return {
        "MISSING COLUMNS": f"has fewer cells than the header's {len(header.cells)}",
        "TOO MANY COLUMNS": f"has more cells than the header's {len(header.cells)}",
        "UNQUOTED VALUE": "has a quote that is not closed at the end of its cell",
    }.get(kind, "is too long, or has a quote that is never closed")


def _require_every_row(
    db: duckdb.DuckDBPyConnection, body: IO[bytes], header: Record, path: Path, skip: int
) -> None:
    if not (rejected := _rejected(db, header)):
        return
    position, kind, _ = rejected[0]
    body.seek(0)
    before = body.read(position).count(b"\n")
    line, problem = skip + header.end + before, _problem(kind, header)
    fix = HEADER_FIX
    if kind == "TOO MANY COLUMNS" and before == 1 and header.end:
        fix = (
            f"If rows start with a name that the header lacks, set `skip: {skip + header.end}` and "
            f"list `id` and the other columns in `header` (--header id,A,B). {fix}"
        )
    raise DataError(
        f"{path}: line {line} {problem}.",
        fix=f"Correct or remove it; a cell that holds {header.delimiter!r} needs double quotes. "
        + fix,
    )

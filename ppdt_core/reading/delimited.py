"""The source for CSV and TSV files."""

import tempfile
from collections.abc import Set
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path

import duckdb

from ppdt_core.errors import DataError
from ppdt_core.limits import MAX_COLUMNS
from ppdt_core.reading.cells import SPACES, Cells, column_names, is_padded, literal
from ppdt_core.reading.layout import DELIMITERS, SAMPLE_LINES, Record, find_header
from ppdt_core.reading.settings import TableSettings
from ppdt_core.reading.text import ENCODING_FIX, open_text

LAYOUT_FIX = "If the header was misread, set `delimiter`, or `skip` to the lines above it."
_NOT_QUOTE_OR_BREAK = bytes(set(range(256)) - set(b'"\n'))


def load_delimited(
    db: duckdb.DuckDBPyConnection, path: Path, settings: TableSettings, expected: Set[str]
) -> Cells:
    """Load the file. `expected` has the keys of columns that help to recognise its header."""
    # DuckDB expands patterns in file names, knows three encodings and refuses mixed line endings,
    # so it gets a plain copy of the rows. The copy has no name and cannot outlive the process.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as body:
        with open_text(path, settings.encoding) as text:
            skip = settings.skip or 0
            lines = list(islice(text, skip, skip + SAMPLE_LINES))
            lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
            header = _header(lines, path, settings, expected)
            # The blank line keeps DuckDB from guessing at a line ending or byte order mark.
            body.write("\n")
            spaces: set[str] = set()
            broken = False
            blocks = iter(lambda: text.read(1 << 20) + text.readline(), "")
            for block in chain(lines[header.end :], blocks):
                spaces.update(space for space in SPACES if space in block)
                broken = broken or _has_unpaired_quote(block)
                body.write(block)
            body.write(f"\n{_end_marker(header)}\n")
            body.seek(0)
        # Only look for padding that a cell can hold.
        spaces -= set() if broken else {"\n"}
        # A thread that starts mid-file can take a quoted line break for the end of a row.
        _load(db, body, header, "".join(sorted(spaces)), parallel=not broken)
        _require_every_row(db, body, header, path, settings.skip or 0)
    marks = {",": ".", ";": ",."}.get(header.delimiter, ".,")
    return Cells(db, str(path), header.cells, column_names(len(header.cells)), marks, LAYOUT_FIX)


def _has_unpaired_quote(lines: str) -> bool:
    """Whether a line has an odd number of quotes, as one that ends inside a cell does."""
    if '"' not in lines:
        return False
    marks = lines.encode().translate(None, _NOT_QUOTE_OR_BREAK)
    return marks.count(b'"') != 2 * marks.count(b'""')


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
    body: TextIOWrapper,
    header: Record,
    spaces: str,
    *,
    parallel: bool,
) -> None:
    names = column_names(len(header.cells))
    raw = [f"r{name}" for name in names]
    # A row of nothing but "" and separators is how a writer marks a row of missing values.
    marked = f"{raw[0]} = '' AND coalesce({', '.join([*raw[1:], 'NULL'])}) IS NULL"
    db.execute("PRAGMA disable_optimizer")  # it gains nothing here, and is slow on wide tables
    db.execute(f"""
        CREATE TABLE cells AS SELECT {", ".join(names)} FROM (
            SELECT {", ".join(f"{_trimmed(f'r{name}', spaces)} AS {name}" for name in names)},
                {marked} AS marked
            FROM read_csv(
                '/dev/fd/{body.fileno()}', columns = {dict.fromkeys(raw, "VARCHAR")},
                delim = {literal(header.delimiter)}, quote = '"', escape = '"', new_line = '\\n',
                auto_detect = false, header = false, strict_mode = true, store_rejects = true,
                allow_quoted_nulls = false, parallel = {parallel}
            )
        ) WHERE coalesce({", ".join(names)}) IS NOT NULL OR marked
    """)
    db.execute("PRAGMA enable_optimizer")


def _trimmed(cell: str, spaces: str) -> str:
    # DuckDB takes quotes for text when they follow more than one space.
    bare = rf"""regexp_replace(trim({cell}, '{SPACES}'), '^"\s*([^"]*?)\s*"$', '\1')"""
    padded = is_padded(cell, spaces)
    return f"CASE WHEN {padded} THEN nullif({bare}, '') ELSE nullif({cell}, '') END"


def _require_every_row(
    db: duckdb.DuckDBPyConnection, body: TextIOWrapper, header: Record, path: Path, skip: int
) -> None:
    """Fail on the first row that DuckDB left out, unless there was nothing in it."""
    rejected = db.execute(f"""
        SELECT line_byte_position, error_type FROM reject_errors
        WHERE trim(csv_line, {literal(SPACES + header.delimiter)}) <> ''
            AND trim(csv_line, chr(10)) <> {literal(_end_marker(header))}
        ORDER BY line LIMIT 1
    """).fetchone()
    if rejected is None:
        return
    position, kind = rejected
    body.seek(0)
    before = bytes(body.buffer.read(position)).count(b"\n")
    line = skip + header.end + before
    width = len(header.cells)
    problem = {
        "MISSING COLUMNS": f"has fewer cells than the header's {width}",
        "TOO MANY COLUMNS": f"has more cells than the header's {width}",
        "UNQUOTED VALUE": "has a quote that is not closed at the end of its cell",
    }.get(kind, "is too long, or has a quote that is never closed")
    raise DataError(
        f"{path}: line {line} {problem}.",
        fix=f"Correct or remove it; a cell that holds {header.delimiter!r} needs double quotes. "
        + LAYOUT_FIX,
    )

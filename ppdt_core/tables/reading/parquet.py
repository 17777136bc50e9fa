"""The source for Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ppdt_core.days import EPOCH
from ppdt_core.errors import DataError
from ppdt_core.tables.reading.cells import SPACES, Cells, column_names
from ppdt_core.tables.reading.text import open_binary
from ppdt_core.tables.reading.typed import DOUBLE_BITS, require_width


@contextmanager
def open_parquet(db: duckdb.DuckDBPyConnection, path: Path, decimal: str | None) -> Iterator[Cells]:
    with open_binary(path) as file:
        name = f"'/dev/fd/{file.fileno()}'"  # DuckDB expands patterns in file names
        try:
            yield _cells(db, name, str(path), decimal or ".")
        except duckdb.Error as error:
            raise unreadable(path, name, error) from None


def unreadable(path: Path, name: str, error: duckdb.Error) -> DataError:
    problem = str(error).partition("\n")[0].replace(name, path.name)
    return DataError(
        f"{path} is not a readable Parquet file: {problem}.",
        fix="Copy or export it again, or correct `path`.",
    )


def rows_of(file: str) -> str:
    """A file's statistics leave NaN out, and by default DuckDB then takes it that there is none."""
    return f"read_parquet({file}, can_have_nan = true)"


def columns_of(
    db: duckdb.DuckDBPyConnection, file: str, source: str
) -> tuple[tuple[str, ...], list[str]]:
    """Their headers, with any spaces around them, and their types."""
    described = db.execute(f"DESCRIBE FROM read_parquet({file})").fetchall()
    require_width(source, len(described))
    headers, types = [row[0] for row in described], [row[1] for row in described]
    # DuckDB renames a repeated header; the schema, which also lists nested fields, does not.
    stored = [name for (name,) in db.execute(f"SELECT name FROM parquet_schema({file})").fetchall()]
    if len(stored[1:]) == len(headers):
        headers = stored[1:]
    return tuple(headers), types


def _cells(db: duckdb.DuckDBPyConnection, file: str, source: str, decimal: str) -> Cells:
    stored, types = columns_of(db, file, source)
    headers = tuple(header.strip() for header in stored)
    names = column_names(len(headers))
    # A view, so that each column is decoded straight into the form that it is needed in.
    db.execute(f"""
        CREATE VIEW cells AS SELECT *, row_number() OVER () - 1 AS rowid
        FROM {rows_of(file)} AS file({", ".join(names)})
    """)
    texts, numbers, days = [], {}, {}
    for n, (name, kind) in enumerate(zip(names, types, strict=True)):
        texts.append(_text(db, name, kind, decimal))
        if kind in ("DOUBLE", "BIGINT", "INTEGER", "SMALLINT", "TINYINT"):
            numbers[n] = f"{name}::DOUBLE"
        elif kind == "DATE":
            days[n] = f"({name}::DATE - DATE '{EPOCH}')::DOUBLE"
    singles = {n for n, kind in enumerate(types) if kind == "FLOAT"}
    return Cells(
        db,
        source,
        headers,
        tuple(texts),
        numbers=numbers,
        days=days,
        singles=singles,
        source_headers=stored,
    )


def _text(db: duckdb.DuckDBPyConnection, cell: str, kind: str, decimal: str) -> str:
    """SQL for the text that `typed.cell_text` gives to the same value."""
    if kind == "VARCHAR":
        trimmed = f"trim({cell}, '{SPACES}\r')"
        query = f"SELECT 1 FROM cells WHERE {trimmed} <> {cell} OR {cell} = '' LIMIT 1"
        return f"nullif({trimmed}, '')" if db.execute(query).fetchone() else cell
    if kind.endswith("]"):  # a list, whatever its elements are
        return f"{cell}::VARCHAR"
    if kind in ("DOUBLE", "FLOAT") or kind.startswith("DECIMAL"):
        text = rf"regexp_replace({cell}::VARCHAR, '\.0+$|(\.\d*[1-9])0+$', '\1')"
        if kind == "DOUBLE":
            is_rounded = f"abs({cell}) > {2**DOUBLE_BITS} AND abs({cell}) < 1e16"
            text = f"CASE WHEN {is_rounded} THEN printf('%.15e', {cell}) ELSE {text} END"
        return f"""CASE WHEN {cell} = 0 THEN '0' WHEN NOT isnan({cell}::DOUBLE)
            THEN replace({text}, '.', '{decimal}') END"""
    if kind.startswith("TIMESTAMP"):
        utc = f"timezone('UTC', {cell})" if kind.endswith("ZONE") else cell
        return f"regexp_replace({utc}::VARCHAR, ' 00:00:00$', '')"
    return f"nullif(lower(hex({cell})), '')" if kind == "BLOB" else f"{cell}::VARCHAR"

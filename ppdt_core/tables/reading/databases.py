"""The sources for a query on SQLite or PostgreSQL. Neither may change the database."""

import sqlite3
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from types import ModuleType
from typing import Any

import duckdb

from ppdt_core.errors import DataError
from ppdt_core.limits import MAX_ROWS
from ppdt_core.tables.reading.cells import Cells
from ppdt_core.tables.reading.narrowing import Wanted
from ppdt_core.tables.reading.postgres import STANDBY_FIX, PostgresSession
from ppdt_core.tables.reading.sessions import Session, one_line
from ppdt_core.tables.reading.settings import Postgres
from ppdt_core.tables.reading.text import open_binary
from ppdt_core.tables.reading.typed import cell_text, load_rows
from ppdt_core.tables.table import column_key

QUERY_FIX = "Set `query` (--query) to one SELECT statement on tables that this user may read."
_NO_WAL_FILES = ("SQLITE_READONLY_DIRECTORY", "SQLITE_READONLY_CANTINIT", "SQLITE_CANTOPEN")
_WAL_FIX = (
    "A database in WAL mode keeps -wal and -shm files beside it, even to be read. Let this user "
    "write to its folder and read those files, or have its owner run PRAGMA journal_mode = DELETE."
)
_DATE_TYPES = ("date", "timestamp", "timestamptz")
_BATCH_ROWS = 10_000


def load_sqlite(
    db: duckdb.DuckDBPyConnection,
    path: Path,
    query: str,
    decimal: str | None,
    wanted: Wanted | None = None,
) -> Cells:
    with open_binary(path) as file:  # SQLite does not say why it cannot open a file
        in_wal_mode = file.read(20).endswith(b"\2\2")
    source = f"The query on {path}"
    try:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        session = Session(source, interrupt=connection.interrupt, close=connection.close)
        with closing(session):
            with session.waiting():
                cursor = connection.execute(*wanted.in_sqlite(query) if wanted else (query,))
            if cursor.description is None:
                raise DataError(f"{source} returns no columns.", fix=QUERY_FIX)
            headers = [column[0] for column in cursor.description]
            return _load(db, source, headers, session.batches(_fetched(cursor)), decimal)
    except sqlite3.Error as error:
        fix = {
            "SQLITE_NOTADB": "Set `path` to a SQLite database, or remove `query`.",
            "SQLITE_CORRUPT": "Set `path` to a sound copy of the database.",
            "SQLITE_BUSY": "Try again when the program that is writing to it has finished.",
            **dict.fromkeys(_NO_WAL_FILES if in_wal_mode else (), _WAL_FIX),
        }.get(getattr(error, "sqlite_errorname", ""), QUERY_FIX)
        raise DataError(f"{source} failed: {one_line(error)}.", fix=fix) from None


def load_postgres(
    db: duckdb.DuckDBPyConnection,
    server: Postgres,
    query: str,
    decimal: str | None,
    wanted: Wanted | None = None,
) -> Cells:
    session = PostgresSession(server)
    psycopg, connection, source = session.psycopg, session.connection, session.source
    for name in (*_DATE_TYPES, "time", "timetz", "interval"):
        _fall_back_to_text(psycopg, connection.adapters, name)
    try:
        # A named cursor streams the rows, and takes nothing but one query. The session is closed
        # first, so that closing the cursor does not wait for the server.
        with connection.cursor("ppdt") as cursor, closing(session):
            with session.waiting():
                session.begin()
                narrowed = wanted and _narrowed(cursor, query, wanted)
                columns = cursor.execute(*narrowed or (query,)).description
            if not columns:
                raise DataError(f"{source} returns no columns.", fix=QUERY_FIX)
            headers = [column.name for column in columns]
            dates = [connection.adapters.types[name].oid for name in _DATE_TYPES]
            dated = [n for n, column in enumerate(columns) if column.type_code in dates]
            cells = _load(db, source, headers, session.batches(_fetched(cursor)), decimal)
    except psycopg.Error as error:
        if session.is_recovery_conflict(error):
            cause = f"{source} was ended by a conflict with the standby's recovery."
            raise DataError(cause, fix=STANDBY_FIX) from None
        problem = one_line(error.diag.message_primary or error)
        raise DataError(f"{source} failed: {problem}.", fix=QUERY_FIX) from None
    real = connection.adapters.types["float4"].oid
    cells = replace(cells, singles={n for n, c in enumerate(columns) if c.type_code == real})
    # However many cells are infinite, they do not make categories of the dates.
    return replace(cells, kinds={n: "date" for n in dated if _has_infinity(cells, n)})


def _narrowed(cursor: Any, query: str, wanted: Wanted) -> tuple[str, list[Any]] | None:
    """Declaring the cursor fetches no row, but tells the ID's type."""
    for column in cursor.execute(query).description or ():
        if column_key(column.name) == column_key(wanted.header):
            kind = cursor.adapters.types.get(column.type_code)
            return wanted._replace(header=column.name).in_postgres(query, kind.name if kind else "")
    return None


def _fall_back_to_text(psycopg: ModuleType, adapters: Any, type_name: str) -> None:
    """Keep a value that Python lacks, such as infinity, as a word for the settings to deal with."""
    usual = adapters.get_loader(adapters.types[type_name].oid, psycopg.pq.Format.TEXT)

    class Loader(psycopg.adapt.Loader):  # type: ignore[misc, name-defined]
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._load = usual(oid, context).load

        def load(self, data: bytes) -> object:
            try:
                return self._load(data)
            except (psycopg.DataError, OverflowError):
                return bytes(data).decode()

    adapters.register_loader(type_name, Loader)


def _has_infinity(cells: Cells, column: int) -> bool:
    query = f"SELECT 1 FROM cells WHERE {cells.texts[column]} LIKE '%infinity' LIMIT 1"
    return cells.db.execute(query).fetchone() is not None


def _fetched(cursor: Any) -> Generator[Sequence[Sequence[object]], None, None]:
    while batch := cursor.fetchmany(_BATCH_ROWS):
        yield batch


def _load(
    db: duckdb.DuckDBPyConnection,
    source: str,
    headers: Sequence[str],
    batches: Iterable[Sequence[Sequence[object]]],
    decimal: str | None,
) -> Cells:
    rest = chain.from_iterable(batches)
    texts = ([cell_text(value, decimal) for value in row] for row in islice(rest, MAX_ROWS))
    cells = load_rows(db, source, headers, texts)
    if next(rest, None) is not None:
        raise DataError(
            f"{source} returns more rows than the limit of {MAX_ROWS:,}.",
            fix="Select a sample of the rows in `query`, or, for PostgreSQL, set `in_place: true`.",
        )
    return cells

"""The sources for a query on SQLite or PostgreSQL. Neither may change the database."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import duckdb

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.limits import MAX_ROWS
from ppdt_core.tables.reading.cells import Cells, driver
from ppdt_core.tables.reading.settings import Postgres
from ppdt_core.tables.reading.text import open_binary
from ppdt_core.tables.reading.typed import cell_text, load_rows

QUERY_FIX = "Set `query` (--query) to one SELECT statement on tables that this user may read."
_NO_WAL_FILES = ("SQLITE_READONLY_DIRECTORY", "SQLITE_READONLY_CANTINIT", "SQLITE_CANTOPEN")
_WAL_FIX = (
    "A database in WAL mode keeps -wal and -shm files beside it, even to be read. Let this user "
    "write to its folder and read those files, or have its owner run PRAGMA journal_mode = DELETE."
)
_DATE_TYPES = ("date", "timestamp", "timestamptz")
_CONNECT_SECONDS = 10
# A server that vanishes during a long query is noticed in half a minute.
_NOTICE_LOSS = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
# A server's own defaults may round doubles, or spell dates in a form the driver lacks.
EXACT_TEXT = "SET LOCAL extra_float_digits = 3; SET LOCAL DateStyle = ISO"
_BATCH_ROWS = 10_000


def load_sqlite(
    db: duckdb.DuckDBPyConnection, path: Path, query: str, decimal: str | None
) -> Cells:
    with open_binary(path) as file:  # SQLite does not say why it cannot open a file
        in_wal_mode = file.read(20).endswith(b"\2\2")
    source = f"The query on {path}"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            cursor = connection.execute(query)
            if cursor.description is None:
                raise DataError(f"{source} returns no columns.", fix=QUERY_FIX)
            return _load(db, source, [column[0] for column in cursor.description], cursor, decimal)
    except sqlite3.Error as error:
        fix = {
            "SQLITE_NOTADB": "Set `path` to a SQLite database, or remove `query`.",
            "SQLITE_CORRUPT": "Set `path` to a sound copy of the database.",
            "SQLITE_BUSY": "Try again when the program that is writing to it has finished.",
            **dict.fromkeys(_NO_WAL_FILES if in_wal_mode else (), _WAL_FIX),
        }.get(getattr(error, "sqlite_errorname", ""), QUERY_FIX)
        raise DataError(f"{source} failed: {one_line(error)}.", fix=fix) from None


def connect_postgres(server: Postgres) -> tuple[Any, str]:
    """A read-only connection, and what messages call a query on it."""
    psycopg = driver("psycopg", "postgres")
    place = f"PostgreSQL database {server.database!r} at {server.host}:{server.port}"
    try:
        connection = psycopg.connect(
            host=server.host,
            port=server.port,
            dbname=server.database,
            user=server.user,
            password=_password(server),
            connect_timeout=_CONNECT_SECONDS,
            client_encoding="utf8",
            **_NOTICE_LOSS,
        )
    except psycopg.Error as error:
        raise DataError(
            f"Cannot connect to {place}: {one_line(error)}.",
            fix="Check that the server runs, the settings under `postgres`, and the password in "
            "the environment variable that `password_env` names.",
        ) from None
    connection.read_only = True
    return connection, f"The query on {place}"


def load_postgres(
    db: duckdb.DuckDBPyConnection, server: Postgres, query: str, decimal: str | None
) -> Cells:
    psycopg, (connection, source) = driver("psycopg", "postgres"), connect_postgres(server)
    try:
        with closing(connection):
            for name in (*_DATE_TYPES, "time", "timetz", "interval"):
                _fall_back_to_text(psycopg, connection.adapters, name)
            connection.execute(EXACT_TEXT)
            # A named cursor streams the rows, and takes nothing but one query.
            with connection.cursor("ppdt") as cursor:
                cursor.itersize = _BATCH_ROWS
                cursor.execute(query)
                if not cursor.description:
                    raise DataError(f"{source} returns no columns.", fix=QUERY_FIX)
                headers = [column.name for column in cursor.description]
                dates = [connection.adapters.types[name].oid for name in _DATE_TYPES]
                dated = [n for n, c in enumerate(cursor.description) if c.type_code in dates]
                cells = _load(db, source, headers, cursor, decimal)
                real = connection.adapters.types["float4"].oid
                singles = {n for n, c in enumerate(cursor.description) if c.type_code == real}
                cells = replace(cells, singles=singles)
                # However many cells are infinite, they do not make categories of the dates.
                return replace(cells, kinds={n: "date" for n in dated if _has_infinity(cells, n)})
    except psycopg.Error as error:
        problem = one_line(error.diag.message_primary or error)
        raise DataError(f"{source} failed: {problem}.", fix=QUERY_FIX) from None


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


def _password(server: Postgres) -> str | None:
    if server.password_env is None:
        return None
    if password := os.environ.get(server.password_env):
        return password
    # The name is not quoted, in case the password itself was put there.
    raise ConfigError(
        "The environment variable that `postgres.password_env` names is empty or not set.",
        fix="Export the password under that name where this command or daemon starts.",
    )


def _load(
    db: duckdb.DuckDBPyConnection,
    source: str,
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    decimal: str | None,
) -> Cells:
    rest = iter(rows)
    texts = ([cell_text(value, decimal) for value in row] for row in islice(rest, MAX_ROWS))
    cells = load_rows(db, source, headers, texts)
    if next(rest, None) is not None:
        raise DataError(
            f"{source} returns more rows than the limit of {MAX_ROWS:,}.",
            fix="Select a sample of the rows in `query`, or, for PostgreSQL, set `in_place: true`.",
        )
    return cells


def one_line(error: object) -> str:
    return str(error).partition("\n")[0].rstrip(".")

"""DuckDB, inside the daemon, on a Parquet or delimited file."""

import json
import os
import tempfile
import threading
import weakref
from collections.abc import Generator, Iterator, Sequence, Set
from contextlib import ExitStack, closing
from pathlib import Path

import duckdb

from ppdt_core.errors import DataError
from ppdt_core.tables.reading import TableSettings, checks
from ppdt_core.tables.reading.cells import Cells, column_names, connect, literal
from ppdt_core.tables.reading.delimited import load_delimited
from ppdt_core.tables.reading.parquet import columns_of, rows_of, unreadable
from ppdt_core.tables.reading.sessions import Session, one_line
from ppdt_core.tables.reading.settings import PARQUET
from ppdt_core.tables.reading.text import open_binary
from ppdt_core.tables.table import column_key
from ppdt_party.site.in_place.database import BATCH_ROWS, Copy, Database, Family, Row

_MEGABYTES_A_THREAD = 200
_CELLS_A_ROW_GROUP = 1_000_000  # Each thread holds one of a copy's while it writes.
_LEAST_ROW_GROUP = 2048  # DuckDB works on that many rows at once.


class Duck(Database):
    engine, dialect = "DuckDB", "duckdb"
    text_of = "CAST({} AS VARCHAR)"
    hash_of = "hash({})"
    sha256_of = "CAST('0x' || left(sha256({}), 8) AS BIGINT)"
    entry_of = "list_extract(CAST('[{}]' AS INTEGER[]), {})"
    # As JSON, since DuckDB is slow to take a Python list.
    number_in = (
        "list_extract(${name}_x::JSON::DOUBLE[], "
        "list_position(${name}_cell::JSON::VARCHAR[], {text}))"
    )
    position = "cells.rowid"
    is_query = False
    relation = "cells"

    def __init__(self, owner: str, path: Path, settings: TableSettings, expected: Set[str]) -> None:
        super().__init__(owner)
        self.source, self._file, held = str(path), None, ExitStack()
        self._delimited: Cells | None = None
        self._sent: set[str] = set()
        self._sending = threading.Lock()
        # A file holds nobody up, so it stays open for any number of runs. Only a cursor is a run's.
        self._release = weakref.finalize(self, held.close)
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="ppdt-")))
        self._db = db = held.enter_context(connect())
        [(threads,)] = db.execute("SELECT current_setting('threads')").fetchall()
        db.execute(f"""
            SET memory_limit = '{_MEGABYTES_A_THREAD * max(threads, 2)}MB';
            SET temp_directory = {literal(str(folder))};
            SET GLOBAL TimeZone = 'UTC';
            SET enable_external_file_cache = false
        """)
        if path.suffix.lower() in PARQUET:
            # While it is open, a new file of the same name leaves this one as it is.
            self._file = held.enter_context(open_binary(path)).fileno()
            self._opened_as = self._status()
            self._view_parquet(path, f"'/dev/fd/{self._file}'")
        else:
            with (
                closing(Session(self.source, interrupt=db.interrupt)) as session,
                session.waiting(),
            ):
                self._copy_delimited(path, settings, expected, folder / "cells")
        described = db.execute("DESCRIBE cells").fetchall()[: len(self.headers)]
        self.families = tuple(_family(row[1]) for row in described)
        self.singles = frozenset(n for n, row in enumerate(described) if row[1] == "FLOAT")

    def batches(self, query: str) -> Iterator[Sequence[Row]]:
        cursor = self._db.cursor()
        session = Session(
            f"A query on {self.source}", interrupt=cursor.interrupt, close=cursor.close
        )
        try:
            with closing(session):
                yield from session.batches(self._fetched(cursor, query))
        except duckdb.Error as error:
            self._require_unchanged()
            raise DataError(
                f"{self.source} cannot be counted: {one_line(error)}.",
                fix="Correct the file, or make room in the folder that TMPDIR names.",
            ) from None
        self._require_unchanged()

    def copy(self, query: str, columns: int) -> Copy:
        """Into a Parquet file without a name, so that not even a killed daemon leaves it behind."""
        rows_a_group = max(_CELLS_A_ROW_GROUP // columns, _LEAST_ROW_GROUP)
        with ExitStack() as held:
            file = f"'/dev/fd/{held.enter_context(tempfile.TemporaryFile()).fileno()}'"
            self.rows(
                f"COPY ({query}) TO {file} (FORMAT parquet, USE_TMP_FILE false, "
                f"PRESERVE_ORDER false, ROW_GROUP_SIZE {rows_a_group})"
            )
            # As a session it ends with the run, which this database outlives.
            session = Session(self.source, interrupt=lambda: None, close=held.pop_all().close)
        return Copy(f"{rows_of(file)} AS copied", session.close)

    def require_no_totals(self) -> None:
        if self._delimited:
            [(rows,)] = self.rows("SELECT count(*) FROM cells")
            checks.require_no_totals(self._delimited, rows, None)

    def close(self) -> None:
        self._release()

    def _fetched(
        self, cursor: duckdb.DuckDBPyConnection, query: str
    ) -> Generator[Sequence[Row], None, None]:
        cursor.execute("SET enable_progress_bar = false; SET max_expression_depth = 5000")
        arrays: dict[str, str] = {}
        for name, lookup in self._lookups_in(query).items():
            if not self._is_joined(lookup):
                arrays[f"{name}_cell"], arrays[f"{name}_x"] = map(json.dumps, lookup)
                continue
            with self._sending:
                if name not in self._sent:
                    pairs = "SELECT unnest($1::VARCHAR[]) AS cell, unnest($2::DOUBLE[]) AS x"
                    cursor.execute(f"CREATE OR REPLACE TABLE {name} AS {pairs}", list(lookup))
                    self._sent.add(name)
        cursor.execute(query, arrays)
        yield from iter(lambda: cursor.fetchmany(BATCH_ROWS), [])

    def _view_parquet(self, path: Path, file: str) -> None:
        try:
            headers, types = columns_of(self._db, file, self.source)
            self.headers = tuple(header.strip() for header in headers)
            names = column_names(len(types))
            cells = (
                f"lower(hex({name})) AS {name}" if kind == "BLOB" else name
                for name, kind in zip(names, types, strict=True)
            )
            # The file's columns have new names, so `file_row_number` can only be DuckDB's own.
            self._db.execute(f"""
                CREATE VIEW cells AS SELECT {", ".join(cells)}, file_row_number AS rowid
                FROM {rows_of(file)} AS file({", ".join(names)})
            """)
        except duckdb.Error as error:
            raise unreadable(path, file, error) from None

    def _copy_delimited(
        self, path: Path, settings: TableSettings, expected: Set[str], copy: Path
    ) -> None:
        """Parsed once, as for memory, into a file without a name. That is also its snapshot."""
        self._db.execute(f"ATTACH {literal(str(copy))} AS parsed; USE parsed")
        copy.unlink()
        try:
            cells = load_delimited(self._db, path, settings, expected)
            self._db.execute("CHECKPOINT; USE memory")
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise DataError(
                f"{path} cannot be parsed in place: {one_line(error)}.",
                fix="Make room in the folder that TMPDIR names, or save the table as Parquet.",
            ) from None
        self._db.execute("CREATE VIEW cells AS SELECT *, rowid FROM parsed.cells")
        self.headers, self.decimal_marks = cells.headers, cells.decimal_marks
        self.header_fix, self._delimited = cells.header_fix, cells
        checks.require_one_header(cells)
        [(rows,)] = self.rows("SELECT count(*) FROM cells")
        names = {column_key(old): column_key(new) for old, new in settings.rename.items()}
        for n, key in enumerate(map(column_key, cells.headers)):
            if rows and names.get(key, key) == column_key(settings.label or "\0"):
                checks.require_no_totals(cells, rows, n)

    def _status(self) -> tuple[int, int] | None:
        status = None if self._file is None else os.fstat(self._file)
        return status and (status.st_size, status.st_mtime_ns)

    def _require_unchanged(self) -> None:
        if self._file is not None and self._status() != self._opened_as:
            raise self.changed()


def _family(kind: str) -> Family:
    if kind.endswith("]"):  # a list, whatever its elements are
        return Family.TEXT
    if kind.endswith(("INT", "INTEGER")):
        return Family.WHOLE
    if kind.startswith(("DATE", "TIMESTAMP")):
        return Family.TIME
    if kind.startswith(("FLOAT", "DECIMAL")):
        return Family.DECIMAL
    return Family.DOUBLE if kind == "DOUBLE" else Family.TEXT

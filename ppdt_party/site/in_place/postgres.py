"""PostgreSQL, in one read-only transaction, which sees the table as it was at its start."""

import json
import math
import weakref
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from ppdt_core.errors import DataError, PartyLostError
from ppdt_core.tables.reading.cells import column_names
from ppdt_core.tables.reading.databases import QUERY_FIX
from ppdt_core.tables.reading.postgres import STANDBY_FIX, PostgresSession
from ppdt_core.tables.reading.sessions import one_line
from ppdt_core.tables.reading.settings import Postgres
from ppdt_party.site.in_place.database import BATCH_ROWS, Database, Family, Row

_FAMILIES = {
    **dict.fromkeys(["int2", "int4", "int8"], Family.WHOLE),
    "float8": Family.DOUBLE,
    **dict.fromkeys(["float4", "numeric"], Family.DECIMAL),
    **dict.fromkeys(["date", "timestamp", "timestamptz"], Family.TIME),
}
_AS_READ = {"timestamptz": "{} AT TIME ZONE 'UTC'", "bytea": "encode({}, 'hex')"}
# Compiling a tree costs more than it saves, and the planner cannot know the size of a join.
# The transaction rests while the other parties work.
_SETTINGS = """SET LOCAL jit = off;
    SET LOCAL enable_nestloop = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL idle_in_transaction_session_timeout = 0"""
# Within a snapshot, these steps of a plan give the same rows in whatever order they get theirs.
_STEADY_STEPS = {
    *("Seq Scan", "Index Scan", "Index Only Scan", "Bitmap Heap Scan", "Bitmap Index Scan"),
    *("BitmapAnd", "BitmapOr", "Values Scan", "Subquery Scan", "Result", "Append", "Merge Append"),
    *("Hash Join", "Merge Join", "Nested Loop", "Hash", "Materialize", "Memoize"),
    *("Sort", "Incremental Sort", "Gather", "Gather Merge"),
}


class PostgresDatabase(Database):
    engine, dialect = "PostgreSQL", "postgres"
    text_of = 'CAST({} AS TEXT) COLLATE "C"'
    hash_of = "hashtextextended(CAST(ROW({}) AS TEXT), 0)"
    sha256_of = "('x' || left(encode(sha256(convert_to({}, 'UTF8')), 'hex'), 8))::BIT(32)::BIGINT"
    entry_of = "(CAST('{{{}}}' AS INT[]))[{}]"
    # A JSON object's keys are sorted, so a long one is searched quickly too.
    number_in = "CAST(${name}::JSONB ->> ({text}) AS FLOAT8)"
    most_searched = math.inf
    fence = " OFFSET 0"
    distinct_of = "count(DISTINCT {})"  # it has no estimate, but sorts on disk
    has_try_cast = False
    relation = "cells"

    def __init__(self, owner: str, server: Postgres, query: str) -> None:
        super().__init__(owner)
        self._session = session = PostgresSession(server)
        weakref.finalize(self, session.close).atexit = False
        self._psycopg, self._connection = session.psycopg, session.connection
        self.source = session.source
        self._pinned: tuple[str, str] | None = None  # a checksum's query, and its result
        # As a prepared statement, it can be nothing but one query.
        probe = f"SELECT * FROM ({query}\n) AS given LIMIT 0"
        with self._explained(), session.waiting():
            self._connection.isolation_level = self._psycopg.IsolationLevel.REPEATABLE_READ
            # Any wait for the tables comes before the snapshot. To one from before a TRUNCATE, the
            # table would look empty, even if it was filled again.
            session.begin()
            self._cursor().execute(probe, prepare=True)
            self._connection.rollback()
            session.begin()
            self._connection.execute(_SETTINGS)
            described = self._cursor().execute(probe, prepare=True).description
        if not described:
            raise DataError(f"{self.source} returns no columns.", fix=QUERY_FIX)
        types = self._connection.adapters.types
        families = {types[name].oid: family for name, family in _FAMILIES.items()}
        self.headers = tuple(column.name.strip() for column in described)
        self.families = tuple(families.get(each.type_code, Family.TEXT) for each in described)
        real = types["float4"].oid
        self.singles = frozenset(n for n, each in enumerate(described) if each.type_code == real)
        names = column_names(len(described))
        forms = {types[name].oid: form for name, form in _AS_READ.items()}
        cells = ", ".join(
            f"{forms.get(column.type_code, '{}').format(name)} AS {name}"
            for name, column in zip(names, described, strict=True)
        )
        given = f"({query}\n) AS given({', '.join(names)})"
        self._cells = f"(SELECT {cells} FROM {given})"

    def pin_rows(self, columns: Sequence[str]) -> str:
        """Most queries only filter and join stored rows, which the snapshot keeps the same.

        What any other gives may depend on order or chance: it has LIMIT, a window, an aggregate or
        a volatile function, which the plan shows as a CTE Scan. Every pass then works it out whole
        and by one process, so that all follow one plan, and takes the checksum of those very rows.
        """
        [(plan,)] = self._all(f"EXPLAIN (FORMAT JSON) {self._with('TABLE cells', whole=False)}")
        if set(_steps(plan[0]["Plan"])) <= _STEADY_STEPS:
            return self.checksum(columns)
        with self._explained(), self._session.waiting():
            self._connection.execute("SET LOCAL max_parallel_workers_per_gather = 0")
        query = self._checksum_query(columns)
        [(rows, total)] = self._all(self._with(query, whole=True))
        self._pinned = query, f"{rows} {total}"
        return self._pinned[1]

    def batches(self, query: str) -> Iterator[Sequence[Row]]:
        if self._pinned is None:
            yield from self._batches(self._with(query, whole=False))
            return
        # The outer join gives the checksum a line even if the query has none.
        checked = (
            f"SELECT seen.n || ' ' || seen.sum, asked.* FROM ({self._pinned[0]}) AS seen(n, sum) "
            f"LEFT JOIN (SELECT TRUE, * FROM ({query}) AS own) AS asked ON TRUE"
        )
        for batch in self._batches(self._with(checked, whole=True)):
            checksum, has_lines = batch[0][:2]
            if checksum != self._pinned[1]:
                raise self.changed()
            if has_lines:
                yield [line[2:] for line in batch]

    def copy(self, query: str, columns: int) -> None:
        """Even a temporary table is a write, and a steward was promised that there are none.

        A read-only transaction cannot create one, nor can a standby. It would change the catalogue,
        and take room on the server's disk that `temp_file_limit` does not bound.
        """

    def close(self) -> None:
        self._session.close()

    def _with(self, query: str, *, whole: bool) -> str:
        return f"WITH cells AS {'' if whole else 'NOT '}MATERIALIZED {self._cells} {query}"

    def _cursor(self) -> Any:
        return self._psycopg.RawCursor(self._connection)

    def _all(self, statement: str) -> list[Row]:
        return [line for batch in self._batches(statement) for line in batch]

    def _batches(self, statement: str) -> Iterator[Sequence[Row]]:
        with self._explained():
            yield from self._session.batches(self._fetched(statement))

    def _fetched(self, statement: str) -> Generator[list[Row], None, None]:
        lookups: list[str] = []
        for name, (cells, numbers) in self._lookups_in(statement).items():
            lookups.append(json.dumps(dict(zip(cells, map(repr, numbers), strict=True))))
            statement = statement.replace(name, str(len(lookups)))
        with (
            self._connection.transaction(),  # a savepoint: to stop reading is to cancel the query
            closing(self._cursor().stream(statement, lookups)) as rows,
        ):
            yield from iter(lambda: list(islice(rows, BATCH_ROWS)), [])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._psycopg.Error as error:
            problem = one_line(error.diag.message_primary or error)
            if self._session.is_recovery_conflict(error):
                raise PartyLostError(
                    f"The PostgreSQL standby with {self.owner} ended the run's transaction, which "
                    "was in conflict with its recovery.",
                    fix=STANDBY_FIX,
                    shareable=True,
                ) from None
            if self._connection.closed or error.diag.severity_nonlocalized == "FATAL":
                raise self.lost(problem) from None
            raise DataError(f"{self.source} failed: {problem}.", fix=QUERY_FIX) from None


def _steps(plan: Mapping[str, Any]) -> Iterator[str]:
    yield plan["Node Type"]
    for each in plan.get("Plans", ()):
        yield from _steps(each)

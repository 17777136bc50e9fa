"""PostgreSQL, in one read-only transaction, which sees the table as it was at its start."""

import re
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice

from ppdt_core.errors import DataError
from ppdt_core.tables.reading.cells import column_names, driver
from ppdt_core.tables.reading.databases import EXACT_TEXT, QUERY_FIX, connect_postgres, one_line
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
_SETTINGS = f"""{EXACT_TEXT}; SET LOCAL jit = off;
    SET LOCAL enable_nestloop = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL idle_in_transaction_session_timeout = 0"""


class PostgresDatabase(Database):
    engine, dialect = "PostgreSQL", "postgres"
    text_of = 'CAST({} AS TEXT) COLLATE "C"'
    hash_of = "hashtextextended(CAST(ROW({}) AS TEXT), 0)"
    sha256_of = "('x' || left(encode(sha256(convert_to({}, 'UTF8')), 'hex'), 8))::BIT(32)::BIGINT"
    entry_of = "(CAST('{{{}}}' AS INT[]))[{}]"
    fence = " OFFSET 0"
    distinct_of = "count(DISTINCT {})"  # it has no estimate, but sorts on disk
    relation = "cells"

    def __init__(self, owner: str, server: Postgres, query: str) -> None:
        super().__init__(owner)
        self._psycopg = psycopg = driver("psycopg", "postgres")
        self._connection, self.source = connect_postgres(server)
        weakref.finalize(self, self._connection.close)
        self._arrays: dict[str, object] = {}
        with self._explained():
            self._connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            self._connection.execute(_SETTINGS)
            # As a prepared statement, it can be nothing but one query.
            probe = f"SELECT * FROM ({query}\n) AS given LIMIT 0"
            described = psycopg.RawCursor(self._connection).execute(probe, prepare=True).description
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
        self._cells = f"WITH cells AS NOT MATERIALIZED (SELECT {cells} FROM {given})"

    def batches(self, query: str) -> Iterator[Sequence[Row]]:
        used = list(dict.fromkeys(re.findall(r"\$\w+", query)))
        query = re.sub(r"\$\w+", lambda name: f"${used.index(name[0]) + 1}", query)
        arrays, cursor = [self._arrays[name] for name in used], self._psycopg.RawCursor
        with (
            self._explained(),
            self._connection.transaction(),  # a savepoint: to stop reading is to cancel the query
            closing(cursor(self._connection).stream(f"{self._cells} {query}", arrays)) as rows,
        ):
            yield from iter(lambda: list(islice(rows, BATCH_ROWS)), [])

    def _send(self, name: str, cells: list[str], numbers: list[float]) -> str:
        self._arrays |= {f"${name}_cells": cells, f"${name}_numbers": numbers}
        arrays = f"${name}_cells::TEXT[], ${name}_numbers::FLOAT8[]"
        return f"(SELECT * FROM unnest({arrays}) AS pairs(cell, x))"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._psycopg.Error as error:
            problem = one_line(error.diag.message_primary or error)
            if self._connection.closed or error.diag.severity_nonlocalized == "FATAL":
                raise self.lost(problem) from None
            raise DataError(f"{self.source} failed: {problem}.", fix=QUERY_FIX) from None

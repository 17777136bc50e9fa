"""Databases that take a data frame, with the types that a loader would choose, and run a query."""

import math
import sqlite3
from contextlib import closing, contextmanager
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import ClassVar

import duckdb
import numpy as np
import pandas as pd
import pytest

from tests.support.engines import POSTGRES, needs_postgres, on_server

# ZetaSQL takes many seconds to start, so one worker runs all its tests.
BIGQUERY = pytest.param("bigquery", marks=[pytest.mark.slow, pytest.mark.xdist_group("zetasql")])
QUICK = ["duckdb", "sqlite", pytest.param("postgres", marks=needs_postgres)]
# Spark takes seconds for each query, so few tests add it.
WITH_BIGQUERY = ["duckdb", "sqlite", POSTGRES, BIGQUERY]
# A zone that is far from UTC, and whose offset has minutes.
_ZONE = "Asia/Kathmandu"


class Engine:
    """`load` makes the table `scored`, whose column `place` counts the rows."""

    def load(self, frame):
        self._store(frame.reset_index(drop=True).assign(place=range(len(frame))))

    def select(self, items):
        """The outputs' names, and the rows."""
        return self._run(f"SELECT {items}\nFROM scored ORDER BY place")

    def _run(self, query):
        cursor = self.connection.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


class DuckDb(Engine):
    def __init__(self, connection):
        self.connection = connection
        connection.execute(f"SET TimeZone = '{_ZONE}'")

    def _store(self, frame):
        self.connection.register("frame", frame)
        self.connection.execute("CREATE OR REPLACE TABLE scored AS FROM frame")


class Sqlite(Engine):
    def __init__(self, connection):
        self.connection = connection

    def _store(self, frame):
        # SQLite has no decimals.
        decimals = {name: float for name in frame if _type_of(frame[name]) is Decimal}
        frame.astype(decimals).to_sql("scored", self.connection, index=False, if_exists="replace")


class Postgres(Engine):
    def __init__(self, connection):
        self.connection = connection
        connection.autocommit, connection.prepare_threshold = True, None
        connection.execute(f"SET jit = off; SET TimeZone = '{_ZONE}'")

    def _store(self, frame):
        self.connection.execute("DROP TABLE IF EXISTS pg_temp.scored")
        copy_to_postgres(self.connection, "pg_temp.scored", frame)


class Literals(Engine):
    """The table is part of each query, as text that is cast to each column's type."""

    def _store(self, frame):
        types = [self.types[_type_of(frame[name])] for name in frame]
        self._rows = [
            ", ".join(
                f"CAST({'NULL' if cell is None else self.string(str(cell))} AS {kind}) "
                f"AS {self.name(name)}"
                for cell, kind, name in zip(row, types, frame, strict=True)
            )
            for row in _rows(frame, widened=self.types[np.float32] == self.types[float])
        ]

    def string(self, text):
        return "'" + "".join(c if c.isalnum() else f"\\u{ord(c):04x}" for c in text) + "'"

    def name(self, text):
        return f"`{text}`"


class BigQuery(Literals):
    """ZetaSQL is the parser and the reference evaluator of BigQuery's dialect."""

    types: ClassVar = {
        **{str: "STRING", bool: "BOOL", int: "INT64", Decimal: "NUMERIC", date: "DATE"},
        **{float: "FLOAT64", np.float32: "FLOAT64", datetime: "DATETIME", "zoned": "TIMESTAMP"},
    }

    def _run(self, query):
        rows = ", ".join(f"STRUCT({row})" for row in self._rows)
        found = _zetasql()(f"WITH scored AS (SELECT * FROM UNNEST([{rows}])) {query}")
        return [column.name for column in found.prepared.columns], [
            tuple(c.double_value if c.string_value is None else c.string_value for c in row.cell)
            for row in found.content.table_data.row
        ]


class Spark(Literals):
    types: ClassVar = {
        **{str: "STRING", bool: "BOOLEAN", int: "BIGINT", Decimal: "DECIMAL(18, 4)", date: "DATE"},
        **{float: "DOUBLE", np.float32: "FLOAT", datetime: "TIMESTAMP", "zoned": "TIMESTAMP"},
    }

    def __init__(self, session):
        self._session = session
        session.conf.set("spark.sql.session.timeZone", "UTC")

    def _run(self, query):
        rows = ", ".join(f"STRUCT({row})" for row in self._rows)
        found = self._session.sql(f"WITH scored AS (SELECT INLINE(ARRAY({rows}))) {query}")
        return found.columns, list(map(tuple, found.collect()))


@contextmanager
def opened(dialect, request):
    if dialect == "bigquery":
        yield BigQuery()
    elif dialect == "spark":
        from pyspark.sql import SparkSession

        session = SparkSession.builder.remote(request.getfixturevalue("spark").remote).create()
        yield Spark(session)
        session.stop()
    else:
        engine, connect = {
            "duckdb": (DuckDb, duckdb.connect),
            "sqlite": (Sqlite, lambda: sqlite3.connect("")),
            "postgres": (Postgres, on_server),
        }[dialect]
        with closing(connect()) as connection:
            yield engine(connection)


def copy_to_postgres(connection, table, frame):
    types = {str: "TEXT", bool: "BOOLEAN", int: "BIGINT", Decimal: "NUMERIC", date: "DATE"}
    types |= {float: "FLOAT8", np.float32: "REAL", datetime: "TIMESTAMP", "zoned": "TIMESTAMPTZ"}
    columns = ", ".join(f'"{name}" {types[_type_of(frame[name])]}' for name in frame)
    connection.execute(f"CREATE TABLE {table} ({columns})")
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in _rows(frame):
            copy.write_row([None if cell is None else str(cell) for cell in row])


def _type_of(column):
    if column.dtype == np.float32:
        return np.float32
    cells = column.dropna().tolist()
    if cells and isinstance(cells[0], datetime) and cells[0].tzinfo:
        return "zoned"
    for kind in (bool, int, int | float, Decimal, datetime, date):
        if cells and all(isinstance(cell, kind) for cell in cells):
            return float if kind == int | float else kind
    return str


def _rows(frame, *, widened=False):
    """A missing float stays NaN in every other row, as some loaders leave it."""

    def cells(column):
        is_float = column.dtype.kind == "f"
        as_held = column.to_numpy() if is_float and not widened else column.tolist()
        return [
            cell if not pd.isna(cell) else math.nan if is_float and n % 2 else None
            for n, cell in enumerate(as_held)
        ]

    return zip(*(cells(frame[name]) for name in frame), strict=True)


@cache
def _zetasql():
    from zetasql import api, types
    from zetasql.core import ZetaSqlLocalService

    service = ZetaSqlLocalService.get_instance()
    language = types.LanguageOptions.maximum_features()
    language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
    functions = types.ZetaSQLBuiltinFunctionOptions(language_options=language)
    catalog = api.CatalogBuilder("empty").with_builtin_functions(functions).build()
    options = types.AnalyzerOptions(language_options=language)
    return lambda sql: service.evaluate_query(sql=sql, options=options, simple_catalog=catalog)


def has_no_java_type(column):
    return _type_of(column) in (Decimal, date, datetime, "zoned")

"""Tables in DuckDB, PostgreSQL and Spark, and the servers that have them, all on loopback."""

import importlib.util
import os
import secrets
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from psycopg import sql

from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.table import NominalColumn, NumericColumn, kind_of
from ppdt_party.site.files import FileTables
from tests.support.commands import wait_until

SERVER = {
    key: os.environ.get(f"PPDT_TEST_POSTGRES_{key.upper()}")
    for key in ("host", "port", "database", "user")
} | {"password_env": "PPDT_TEST_POSTGRES_PASSWORD"}
needs_postgres = pytest.mark.skipif(
    not SERVER["host"], reason="no PostgreSQL server: run under .ci/with-postgres"
)
ON_SPARK = [pytest.mark.slow, pytest.mark.xdist_group("spark")]
POSTGRES = pytest.param("postgres", marks=[needs_postgres, pytest.mark.slow])
SPARK = pytest.param("spark", marks=ON_SPARK)
ENGINES = ["parquet", POSTGRES, SPARK]
_FLOATS = {"FLOAT": "FLOAT4", "DOUBLE": "FLOAT8"}
_TYPES = {"nominal": "TEXT", "numeric": "FLOAT8", "date": "TIMESTAMP"}


def on_server():
    names = {key: SERVER[key] for key in ("host", "port", "user")}
    password = os.environ[SERVER["password_env"]]
    return psycopg.connect(**names, dbname=SERVER["database"], password=password)


class SparkServer:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.remote = f"sc://127.0.0.1:{self.port}"
        settings = {
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": self.port,
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": 2,
        }
        home = Path(importlib.util.find_spec("pyspark").origin).parent
        command = [home / "bin/spark-submit", "--master", "local[2]"]
        command += [word for each in settings.items() for word in ("--conf", "%s=%s" % each)]  # noqa: UP031
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        places = {
            "SPARK_HOME": home,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "PYSPARK_PYTHON": sys.executable,
        }
        with (folder / "spark.log").open("w") as log:
            self._process = subprocess.Popen(
                [*command, "spark-internal"],
                cwd=folder,
                env=os.environ | places,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        try:
            wait_until(self._listens, seconds=120)
        except BaseException:
            self.stop()  # No fixture has it yet, so nothing else would.
            raise

    def _listens(self):
        assert self._process.poll() is None, "Spark has stopped: see spark.log"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def signal(self, number):
        os.killpg(self._process.pid, number)

    def stop(self):
        if self._process.poll() is None:
            self.signal(signal.SIGKILL)
        self._process.wait()


class Engines:
    """Each method stores a table, and gives the settings that read it in place."""

    def __init__(self, folder, spark):
        self._folder, self._spark = folder, spark

    def store(self, engine, table, **settings):
        columns = [*table.ids, *table.features, *filter(None, [table.exact_label, table.weights])]
        typed = ", ".join(f"{_name(c.name)} {_TYPES[kind_of(c)]}" for c in columns)
        with duckdb.connect() as db:
            db.register("cells", pd.DataFrame({f"c{n}": _cells(c) for n, c in enumerate(columns)}))
            db.execute(f"CREATE TABLE t ({typed}); INSERT INTO t FROM cells")
            source = self._store(engine, db.table("t"))
        return source | {
            "label": table.label and table.label.name,
            "weight": table.weights and table.weights.name,
            "id": [column.name for column in table.ids],
            "columns": {column.name: str(kind_of(column)) for column in table.features},
            **settings,
        }

    def made_by(self, engine, query):
        """Its result in DuckDB, with types that the other engines have too."""
        with duckdb.connect() as db:
            return self._store(engine, db.sql(query))

    def _store(self, engine, rows):
        name = f"t{secrets.token_hex(8)}"
        if engine == "postgres":
            types = (_FLOATS.get(each, each) for each in map(str, rows.types))
            typed = ", ".join(map("{} {}".format, map(_name, rows.columns), types))
            with on_server() as db:
                db.execute(sql.SQL(f"CREATE TABLE {name} ({typed})"))
                with db.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                    for row in rows.fetchall():
                        copy.write_row(row)
            return {"postgres": SERVER, "query": f"SELECT * FROM {name}", "in_place": True}
        path = self._folder / f"{name}.{'csv' if engine == 'csv' else 'parquet'}"
        (rows.write_csv if engine == "csv" else rows.write_parquet)(str(path))
        if engine == "spark":
            return {"spark": {"remote": self._spark()}, "query": f"SELECT * FROM parquet.`{path}`"}
        return {"path": str(path), "in_place": True}

    def place(self, federation, *engines):
        """The first parties' tables go to these engines."""
        for (name, table), engine in zip(federation.tables.items(), engines, strict=False):
            use_settings(federation, name, self.store(engine, table))
        return federation


def use_settings(federation, name, table, holdout=None, study=None):
    config = SimpleNamespace(
        name=name,
        policy=federation.policy,
        table=TableSettings(**table),
        study=study,
        prediction_table=None,
        holdout_table=TableSettings(**holdout or table),
    )
    federation.sites[name] = replace(federation.sites[name], tables=FileTables(config), study=study)


def with_dates_and_fractions(table, seed=0):
    """Two more columns, with gaps, in which nearly every value is different."""
    rng, classes = np.random.default_rng(seed), table.label.codes
    gaps = np.where(rng.random((2, table.rows)) < 0.1, np.nan, 0)
    seconds = rng.integers(0, 4e7, table.rows) + 2e7 * (classes == 1) - 3e7
    more = (
        NumericColumn("seen", seconds / 86_400 + gaps[0], dates=True),
        NumericColumn("dose", rng.normal(classes == 0, 1) + gaps[1]),
    )
    return replace(table, features=(*table.features, *more))


def _name(text):
    return '"' + text.replace('"', '""') + '"'


def _cells(column):
    if isinstance(column, NominalColumn):
        return pd.Series(np.array([*column.values, None], object)[column.codes], dtype=object)
    if column.dates:
        return np.datetime64(0, "us") + np.rint(column.numbers * 86_400).astype("timedelta64[s]")
    return column.numbers

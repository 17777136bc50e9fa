"""Engines of the benchmark's own, on loopback, which take a site's rows from a Parquet file."""

import importlib.util
import os
import secrets
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

Store = Callable[[Path], dict[str, Any]]  # It gives the settings that read those rows in place.

_WITH_POSTGRES = Path(__file__).resolve().parents[1] / ".ci" / "with-postgres"
_PREFIX = "PPDT_TEST_POSTGRES_"


class AbsentError(Exception):
    """An engine is not installed."""


@contextmanager
def duck(_: Path) -> Iterator[Store]:
    yield lambda file: {"path": str(file), "in_place": True}


@contextmanager
def postgres(_: Path) -> Iterator[Store]:
    if not any(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        raise AbsentError("install Debian's package postgresql")
    _require("psycopg", "postgres")
    # The server runs until the command's input is closed, as it is even if this process is killed.
    command = ["bash", _WITH_POSTGRES, "sh", "-c", f"env | grep ^{_PREFIX}; echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as own:
        told = dict(line.split("=") for line in iter(lambda: own.stdout.readline().strip(), ""))
        if not told:
            raise AbsentError("its server did not start")
        os.environ.update(told)  # The daemons take the password from there.
        yield _into_postgres


def _into_postgres(file: Path) -> dict[str, Any]:
    import psycopg

    host, port, database, user, password = (
        os.environ[_PREFIX + key] for key in ("HOST", "PORT", "DATABASE", "USER", "PASSWORD")
    )
    name, text = f"t{secrets.token_hex(8)}", file.with_suffix(".csv")
    with duckdb.connect() as db:
        rows = db.read_parquet(str(file))
        typed = ", ".join(map("{} {}".format, rows.columns, rows.types))
        rows.write_csv(str(text), header=False)
    with psycopg.connect(host=host, port=port, dbname=database, user=user, password=password) as db:
        # Frozen and analysed, as a table at rest is. Otherwise the first pass would rewrite it.
        db.execute(f"CREATE UNLOGGED TABLE {name} ({typed})")
        load = f"COPY {name} FROM STDIN (FORMAT csv, FREEZE)"
        with text.open("rb") as lines, db.cursor().copy(load) as copy:
            shutil.copyfileobj(lines, copy)
        db.execute(f"ANALYZE {name}")
    text.unlink()
    server = {"host": host, "port": int(port), "database": database, "user": user}
    server["password_env"] = f"{_PREFIX}PASSWORD"
    return {"postgres": server, "query": f"SELECT * FROM {name}", "in_place": True}


@contextmanager
def spark(folder: Path) -> Iterator[Store]:
    """One server with two cores, which the sites share."""
    _require("pyspark", "spark")
    _require("pytest", "test")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise AbsentError("install Java 17")
    from tests.support.engines import SparkServer

    server = SparkServer(folder)
    try:
        yield lambda file: {
            "spark": {"remote": server.remote},
            "query": f"SELECT * FROM parquet.`{file}`",
        }
    finally:
        server.stop()


def _require(module: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise AbsentError(f"pip install '.[{extra}]'")


ENGINES = {"DuckDB": duck, "PostgreSQL": postgres, "Spark": spark}

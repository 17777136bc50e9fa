"""Spark, through Spark Connect. It has no snapshot, so the table's digest is taken twice."""

import os
import secrets
import socket
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any

from ppdt_core.errors import DataError
from ppdt_core.tables.reading.cells import column_names, driver
from ppdt_core.tables.reading.databases import QUERY_FIX, one_line
from ppdt_party.site.in_place.database import BATCH_ROWS, Database, Family, Row

_FAMILIES = {
    **dict.fromkeys(["byte", "short", "integer", "long"], Family.WHOLE),
    "double": Family.DOUBLE,
    **dict.fromkeys(["float", "decimal"], Family.DECIMAL),
    **dict.fromkeys(["date", "timestamp", "timestamp_ntz"], Family.TIME),
}
_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.constraintPropagation.enabled": "false",  # which can double with each join
}
# Such a server runs the daemon's queries, and must not offer that to the network.
_LOCAL = {
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.sql.shuffle.partitions": "16",
    "spark.log.level": "ERROR",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
# A few seconds; by default it goes on for ten minutes.
_RETRIES = {"max_retries": 3, "initial_backoff": 250, "backoff_multiplier": 2}
_CHANGED = ("FAILED_READ_FILE", "FileNotFoundException")
_LOST = ("RETRIES_EXCEEDED", "StatusCode.UNAVAILABLE", "INVALID_HANDLE", "NO_ACTIVE_SESSION")
_starting = threading.Lock()


class SparkDatabase(Database):
    engine, dialect = "Spark", "spark"
    text_of = "CAST({} AS STRING)"
    hash_of = "xxhash64(to_json(struct({})))"  # by itself it skips a null
    sha256_of = "CAST(conv(left(sha2({}, 256), 8), 16, 10) AS BIGINT)"
    entry_of = "element_at(CAST(split('{}', ',') AS ARRAY<INT>), CAST({} AS INT))"
    has_snapshot = False

    def __init__(self, owner: str, remote: str, query: str) -> None:
        super().__init__(owner)
        self.source, self.relation = f"The query on Spark at {remote}", f"t{secrets.token_hex(8)}"
        self._errors = driver("pyspark.errors", "spark")
        with self._explained():
            self._spark = _session(remote)
            weakref.finalize(self, self._spark.stop)
            for name, value in _SETTINGS.items():
                self._spark.conf.set(name, value)
            # Spark would carry out a command at once. As a subquery, it can only be a query.
            given = self._spark.sql(f"SELECT * FROM ({query}\n) AS given")
            fields = given.schema.fields
            names = column_names(len(fields))
            cells = (
                f"lower(hex({name})) AS {name}" if field.dataType.typeName() == "binary" else name
                for name, field in zip(names, fields, strict=True)
            )
            given.toDF(*names).selectExpr(*cells).createTempView(self.relation)
        self.headers = tuple(each.name.strip() for each in fields)
        self.families = tuple(_FAMILIES.get(f.dataType.typeName(), Family.TEXT) for f in fields)
        self.singles = frozenset(
            n for n, f in enumerate(fields) if f.dataType.typeName() == "float"
        )

    def batches(self, query: str) -> Iterator[Sequence[Row]]:
        with self._explained():
            rows = self._spark.sql(query).toLocalIterator()
            yield from iter(lambda: list(islice(rows, BATCH_ROWS)), [])

    def _send(self, name: str, cells: list[str], numbers: list[float]) -> str:
        with self._explained():
            pairs = self._spark.createDataFrame(
                list(zip(cells, numbers, strict=True)), "cell STRING, x DOUBLE"
            )
            pairs.hint("broadcast").createTempView(view := f"{self.relation}_{name}")
        return view

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._errors.PySparkException as error:
            # A failed call has its cause on a later line.
            problem = one_line(str(error).partition("details = ")[2] or str(error).strip())
            if any(sign in str(error) for sign in _LOST):
                raise self.lost(problem) from None
            if any(sign in str(error) for sign in _CHANGED):
                raise self.changed() from None
            raise DataError(f"{self.source} failed: {problem}.", fix=QUERY_FIX) from None


def _session(remote: str) -> Any:
    if remote.startswith("local"):
        with _starting:
            remote = _local_server(remote)
    session = driver("pyspark.sql.connect.session", "spark").SparkSession.builder
    session = session.remote(remote).create()
    policy = driver("pyspark.sql.connect.client.retries", "spark").DefaultPolicy
    session.client.set_retry_policies([policy(**_RETRIES)])
    return session


@cache
def _local_server(master: str) -> str:
    """Its URL. PySpark's own would take port 15002, which another daemon or `check` may have."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, token = probe.getsockname()[1], secrets.token_hex()
    own = {"spark.connect.grpc.binding.port": port, "spark.connect.authenticate.token": token}
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    builder = driver("pyspark.sql", "spark").SparkSession.builder
    builder.master(master).config(map=_LOCAL | own).getOrCreate()
    return f"sc://localhost:{port}/;token={token}"

"""Spark, through Spark Connect. It has no snapshot, so the table's digest is taken twice."""

import os
import re
import secrets
import socket
import threading
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from ppdt_core.errors import DataError
from ppdt_core.tables.reading.cells import column_names, driver
from ppdt_core.tables.reading.databases import QUERY_FIX
from ppdt_core.tables.reading.sessions import AT_WORK, Cause, Session, one_line
from ppdt_party.site.in_place.database import BATCH_ROWS, Copy, CopyLostError, Database, Family, Row

Answer = TypeVar("Answer")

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
_SECONDS_TO_END = 10
_CHANGED = ("FAILED_READ_FILE", "FileNotFoundException")
_LOST = ("RETRIES_EXCEEDED", "StatusCode.UNAVAILABLE", "INVALID_HANDLE", "NO_ACTIVE_SESSION")
_CLOSED = ("INVALID_HANDLE.SESSION_CLOSED", "INVALID_HANDLE.SESSION_CHANGED")
# A copy goes with the executor that has a part of it, and its view goes with the session.
_COPY_LOST = re.compile(
    r"CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND|TABLE_OR_VIEW_NOT_FOUND.*`copy[0-9a-f]{16}`"
)
# The steps of a plan whose rows may depend on which executor is the quickest.
_UNSTEADY_STEP = re.compile(r"[-+:] (GlobalLimit|Offset|Window|Sample|Aggregate|Deduplicate)\b")
_starting = threading.Lock()


class SparkDatabase(Database):
    engine, dialect = "Spark", "spark"
    text_of = "CAST({} AS STRING)"
    hash_of = "xxhash64(to_json(struct({})))"  # by itself it skips a null
    sha256_of = "CAST(conv(left(sha2({}, 256), 8), 16, 10) AS BIGINT)"
    entry_of = "element_at(CAST(split('{}', ',') AS ARRAY<INT>), CAST({} AS INT))"
    number_in = "get(:{name}_x, CAST(array_position(:{name}_cell, {text}) AS INT) - 1)"

    def __init__(self, owner: str, remote: str, query: str) -> None:
        super().__init__(owner)
        self.source = f"The query on Spark at {remote}"
        self.relation = self._view = f"t{secrets.token_hex(8)}"
        with _starting:  # PySpark's imports are circular, and fail if two threads begin them.
            self._errors = driver("pyspark.errors", "spark")
            driver("pyspark.sql.connect.session", "spark")
        self._remote, self._query = remote, query
        self._copied: Sequence[str] = ()  # the columns that the cluster keeps a copy of
        self._open()

    def pin_rows(self, columns: Sequence[str]) -> str:
        """A query that could give other rows in each pass is run once, and its rows are kept."""
        with self._explained(), self._session.waiting():
            [(plan,)] = self._spark.sql(f"EXPLAIN EXTENDED TABLE {self._view}").collect()
            if _UNSTEADY_STEP.search(plan):
                self._copied = columns
                self._keep_copy()
        return self.checksum(columns)

    def batches(self, query: str) -> Iterator[Sequence[Row]]:
        def begin() -> tuple[Sequence[Row], Iterator[Sequence[Row]]]:
            batches = self._session.batches(self._fetched(query))
            return next(batches, []), batches

        with self._explained():
            first, batches = self._in_open_session(begin)
            if first:
                yield first
                yield from batches

    def copy(self, query: str, columns: int) -> Copy:
        """The executors keep it for as long as a view of this session refers to it."""
        name = f"copy{secrets.token_hex(8)}"

        def make() -> None:
            with self._session.waiting():
                self._checkpointed(self._frame(query)).createTempView(name)

        def drop() -> None:
            # A server that is lost, or has closed the session, leaves nothing to drop.
            with self._session.waiting(), suppress(self._errors.PySparkException):
                self._spark.catalog.dropTempView(name)

        with self._explained():
            self._in_open_session(make)
        return Copy(name, drop)

    def close(self) -> None:
        self._session.close()

    def _in_open_session(self, call: Callable[[], Answer]) -> Answer:
        try:
            return call()
        except self._errors.PySparkException as error:
            if not any(sign in str(error) for sign in _CLOSED):
                raise
        # The server closes a session that is idle, as this one is while the other parties work.
        # The last checksum shows whether a new one has the same rows.
        self._session.close()
        self._open()
        return call()

    def _open(self) -> None:
        with self._explained():
            self._spark = spark = _connect(self._remote)
        self._session = session = Session(
            self.source,
            interrupt=partial(_end, spark, spark.interruptAll),
            close=partial(_end, spark, spark.stop),
            find_cause=partial(_ask_why, spark),
        )
        weakref.finalize(self, session.close).atexit = False
        self._sent: set[str] = set()
        with self._explained(), session.waiting():
            for name, value in _SETTINGS.items():
                spark.conf.set(name, value)
            # Spark would carry out a command at once. As a subquery, it can only be a query.
            given = spark.sql(f"SELECT * FROM ({self._query}\n) AS given")
            fields = given.schema.fields
            names = column_names(len(fields))
            cells = (
                f"lower(hex({name})) AS {name}" if field.dataType.typeName() == "binary" else name
                for name, field in zip(names, fields, strict=True)
            )
            self._cells = given.toDF(*names).selectExpr(*cells)
            self._cells.createTempView(self._view)
            if self._copied:
                self._keep_copy()
        self.headers = tuple(each.name.strip() for each in fields)
        self.families = tuple(_FAMILIES.get(f.dataType.typeName(), Family.TEXT) for f in fields)
        self.singles = frozenset(
            n for n, f in enumerate(fields) if f.dataType.typeName() == "float"
        )

    def _keep_copy(self) -> None:
        # The server drops the copy once the client lets go of it.
        self._cells = self._checkpointed(self._cells.select(*self._copied))
        self._cells.createOrReplaceTempView(self._view)

    def _checkpointed(self, frame: Any) -> Any:
        # PySpark looks for the result in the thread's active session, which is the first that was
        # opened, and perhaps another table's or run's. It has no public way to choose one.
        self._spark._active_session.session = self._spark
        return frame.localCheckpoint()

    def _fetched(self, query: str) -> Generator[list[Row], None, None]:
        rows = self._frame(query).toLocalIterator()
        yield from iter(lambda: list(islice(rows, BATCH_ROWS)), [])

    def _frame(self, query: str) -> Any:
        as_array = driver("pyspark.sql.connect.functions", "spark").lit
        arrays: dict[str, object] = {}
        for name, lookup in self._lookups_in(query).items():
            cells, numbers = lookup
            if not self._is_joined(lookup):
                arrays |= {f"{name}_cell": as_array(cells), f"{name}_x": as_array(numbers)}
            elif name not in self._sent:
                pairs = list(zip(cells, numbers, strict=True))
                frame = self._spark.createDataFrame(pairs, "cell STRING, x DOUBLE")
                frame.hint("broadcast").createTempView(name)
                self._sent.add(name)
        return self._spark.sql(query, arrays)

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
            kind = CopyLostError if _COPY_LOST.search(str(error)) else DataError
            raise kind(f"{self.source} failed: {problem}.", fix=QUERY_FIX) from None


def _end(spark: Any, ending: Callable[[], object]) -> None:
    """No call has a time limit, but closing the channel ends all that wait for a frozen server."""
    give_up = threading.Timer(_SECONDS_TO_END, spark.client.close)
    give_up.daemon = True
    give_up.start()
    # A server that is lost, or has closed the session, leaves nothing to end.
    with suppress(driver("pyspark.errors", "spark").PySparkException):
        ending()
    give_up.cancel()


def _ask_why(spark: Any) -> Cause:
    """Any answer shows that the server is alive."""
    spark.conf.get("spark.sql.session.timeZone")
    return AT_WORK


def _connect(remote: str) -> Any:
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

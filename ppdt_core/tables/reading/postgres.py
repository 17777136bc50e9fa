"""A read-only session with PostgreSQL, for a table that is read into memory or counted in place."""

import os
import socket
from collections import deque
from contextlib import closing, suppress
from typing import Any

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.tables.reading.cells import driver
from ppdt_core.tables.reading.sessions import AT_WORK, SILENCE, Cause, Session, one_line
from ppdt_core.tables.reading.settings import Postgres

STANDBY_FIX = (
    "Set hot_standby_feedback = on at the standby, so that the primary's vacuum keeps the rows "
    "that it reads. If the table is truncated or altered meanwhile, raise "
    "max_standby_streaming_delay there too."
)
# In a read-only transaction that is not serializable, only a standby's recovery gives this code.
_SERIALIZATION_FAILURE = "40001"
_CONNECT_SECONDS = 10
_CANCEL_SECONDS = 2
# A server that vanishes during a long query is noticed in half a minute.
_NOTICE_LOSS = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
# A server's own defaults may round doubles, or spell dates in a form the driver lacks. They also
# start the scan of a large table wherever the last one stopped, which changes what LIMIT takes.
_SAME_EVERY_TIME = """SET LOCAL extra_float_digits = 3; SET LOCAL DateStyle = ISO;
    SET LOCAL synchronize_seqscans = off"""
_NOTICE_DEATH = "SET LOCAL client_connection_check_interval = '1s'"
_ACTIVITY = """
    SELECT own.state, wanted.relation::REGCLASS::TEXT, other.pid, other.usename,
        other.application_name, date_trunc('second', other.xact_start)::TEXT
    FROM pg_stat_activity AS own
    LEFT JOIN pg_locks AS wanted ON wanted.pid = own.pid AND NOT wanted.granted
    LEFT JOIN pg_stat_activity AS other ON other.pid = ANY(pg_blocking_pids(own.pid))
    WHERE own.pid = %s ORDER BY other.pid
"""


class PostgresSession(Session):
    def __init__(self, server: Postgres) -> None:
        self.psycopg, self._server = driver("psycopg", "postgres"), server
        place = f"PostgreSQL database {server.database!r} at {server.host}:{server.port}"
        self.source = f"The query on {place}"
        try:
            self.connection = self._connect()
        except self.psycopg.Error as error:
            raise DataError(
                f"Cannot connect to {place}: {one_line(error)}.",
                fix="Check that the server runs, the settings under `postgres`, and the password "
                "in the environment variable that `password_env` names.",
            ) from None
        self.connection.read_only = True
        self._process = self.connection.info.backend_pid
        # A server that ends an idle session gives its reason as a notice.
        self._notices: deque[str | None] = deque(maxlen=1)
        self.connection.add_notice_handler(lambda notice: self._notices.append(notice.sqlstate))
        super().__init__(
            self.source, interrupt=self._hang_up, close=self._end, find_cause=self._ask_why
        )

    def begin(self) -> None:
        """Start a transaction. Call it while `waiting`."""
        connection, errors = self.connection, self.psycopg.errors
        connection.execute(_SAME_EVERY_TIME)
        # The server then ends a query whose client was killed. Before version 14, and on Windows,
        # it cannot.
        with (
            suppress(errors.UndefinedObject, errors.InvalidParameterValue),
            connection.transaction(),
        ):
            connection.execute(_NOTICE_DEATH)
        # Behind a pooler, only the server knows which of its processes has the transaction.
        (self._process,) = connection.execute("SELECT pg_backend_pid()").fetchone()

    def is_recovery_conflict(self, error: Any) -> bool:
        return _SERIALIZATION_FAILURE in (error.sqlstate, *self._notices)

    def _connect(self) -> Any:
        server = self._server
        return self.psycopg.connect(
            host=server.host,
            port=server.port,
            dbname=server.database,
            user=server.user,
            password=_password(server),
            connect_timeout=_CONNECT_SECONDS,
            client_encoding="utf8",
            fallback_application_name="ppdt",
            **_NOTICE_LOSS,
        )

    def _cancel(self) -> None:
        with suppress(self.psycopg.Error):  # The server is lost or frozen.
            self.connection.cancel_safe(timeout=_CANCEL_SECONDS)

    def _hang_up(self) -> None:
        """Shutting the socket wakes the thread that reads it, even if the server is frozen."""
        with (
            suppress(self.psycopg.Error, OSError),  # The connection is already lost.
            socket.socket(fileno=os.dup(self.connection.fileno())) as line,
        ):
            self._cancel()
            line.shutdown(socket.SHUT_RDWR)

    def _end(self) -> None:
        if self.connection.info.transaction_status == self.psycopg.pq.TransactionStatus.ACTIVE:
            self._cancel()
        self.connection.close()

    def _ask_why(self) -> Cause:
        """Over a second connection. Another session's query is left out: it may quote values."""
        try:
            second = self._connect()
        except self.psycopg.errors.ConnectionTimeout:
            return SILENCE
        with closing(second):
            found = second.execute(_ACTIVITY, [self._process]).fetchall()
        state, relation = found[0][:2] if found else (None, None)
        if holders := [_holder(*row[2:]) for row in found if row[2]]:
            return Cause(f"a lock on {relation or 'its table'}, behind {' and '.join(holders)}")
        if relation:  # Neither a standby's recovery nor a prepared transaction has a user.
            return Cause(f"a lock on {relation}, behind recovery or a prepared transaction")
        if state is None or state.startswith("idle"):
            return Cause(f"the server's process {self._process}, which does not answer")
        return AT_WORK


def _holder(process: int, user: str | None, program: str | None, since: str | None) -> str:
    """The server shows when another user's transaction began only to privileged users."""
    facts = [user and f"user {user}", program, since and f"in a transaction since {since}"]
    return f"process {process} ({', '.join(filter(None, facts)) or 'the server itself'})"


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

"""PostgreSQL servers of a test's own, which it may freeze or replicate, and a steward's looks."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

_OWNER = "postgres" if os.getuid() == 0 else None  # The server refuses to run as root.


class PostgresServer:
    """On loopback and without a password. With a `primary` it is that one's hot standby."""

    def __init__(self, primary=None, **settings):
        self._primary, self._settings = primary, settings

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="ppdt-postgres-"))
        if _OWNER:
            shutil.chown(self._folder, _OWNER)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.named = {"host": "127.0.0.1", "port": self.port, "database": "postgres", "user": "u"}
        if self._primary:
            source = "-h", "127.0.0.1", "-p", str(self._primary.port), "-U", "u"
            self._run("pg_basebackup", *source, "-R", "--checkpoint=fast", "--no-sync")
        else:
            self._run("initdb", "-U", "u", "--auth=trust", "-E", "UTF8", "--locale=C", "--no-sync")
        settings = {"unix_socket_directories": "", "autovacuum": "off", **self._settings}
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -F {options}")
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(self._folder)

    def connect(self, **more):
        return psycopg.connect(
            host="127.0.0.1", port=self.port, dbname="postgres", user="u", **more
        )

    def execute(self, statement):
        with self.connect(autocommit=True) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def sessions(self):
        """What each client but the one that asks is waiting for."""
        found = self.execute("""
            SELECT wait_event_type FROM pg_stat_activity
            WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
        """)
        return [wait for (wait,) in found]

    @contextmanager
    def frozen(self):
        first = int((self._folder / "data/postmaster.pid").read_text().split()[0])
        processes = [first, *(pid for (pid,) in self.execute("SELECT pid FROM pg_stat_activity"))]
        try:
            _signal(processes, signal.SIGSTOP)
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def _run(self, program, *arguments):
        *_, newest = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        command = [newest, "-D", self._folder / "data", *arguments]
        subprocess.run(
            command, cwd=self._folder, user=_OWNER, check=True, stdout=subprocess.DEVNULL
        )


def _signal(processes, number):
    for process in processes:
        with suppress(ProcessLookupError):  # It served the query that listed them.
            os.kill(process, number)

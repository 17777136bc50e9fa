"""A daemon's sessions with a database end with their run, and no wait is silent or endless."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.commands import edit_yaml, miner, party, split, wait_until
from tests.support.engines import ON_SPARK, needs_postgres
from tests.support.forks import fork_server
from tests.support.postgres_servers import PostgresServer

pytestmark = [pytest.mark.slow, needs_postgres]
in_place_or_not = pytest.mark.parametrize("in_place", [True, False], ids=["in place", "in memory"])
FILL = """INSERT INTO days SELECT (ARRAY['sunny', 'rain', 'overcast'])[n % 3 + 1],
    (ARRAY['no', 'yes'])[n % 2 + 1] FROM generate_series(1, 30) AS n"""


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as server:
        yield server


class Sites:
    """Three parties, of which the first has its table in a database."""

    def __init__(self, folder, **table):
        (rows := folder / "days.csv").write_text(
            "sky,y\n" + "sunny,no\nrain,yes\novercast,no\n" * 9
        )
        self.daemons = split(folder / "sites", table=rows, label="y")
        self.topology, self._said = folder / "sites/topology.yaml", folder / "miner.log"
        self.config = folder / "sites/party1/party.yaml"
        edit_yaml(self.config, lambda config: config.update(table={"label": "y", **table}))

    def log(self):
        return self.daemons.log("party1").read_text()

    def miner_said(self):
        return self._said.read_text()

    def training(self):
        return self.miner("train", "--model", "m")

    @contextmanager
    def miner(self, name, *flags):
        """The miner is killed at the end, unless it has ended."""
        command = ["-m", "ppdt_miner", name, self.topology, *flags]
        with (
            Path(os.devnull).open() as nothing,
            self._said.open("w") as said,
            fork_server(2).start(command, (nothing, said, said)) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    def status_on_sigterm(self):
        (daemon := self.daemons.processes["party1"]).terminate()
        return daemon.wait(30)


def on_postgres(folder, server, in_place=True, query="SELECT * FROM days"):
    server.execute(f"DROP TABLE IF EXISTS days; CREATE TABLE days (sky TEXT, y TEXT); {FILL}")
    return Sites(folder, postgres=server.named, query=query, in_place=in_place)


def assert_table_is_free(server):
    wait_until(lambda: not server.sessions(), seconds=20)
    server.execute(f"SET lock_timeout = '1s'; TRUNCATE days; {FILL}")


def test_no_refusal_or_failure_leaves_a_transaction_open(tmp_path, postgres):
    sites = on_postgres(tmp_path, postgres)
    with sites.daemons:
        assert_table_is_free(postgres)

        postgres.execute("UPDATE days SET sky = 'Sunny' WHERE sky = 'rain'")
        assert "party1 cannot use its table" in miner("check", sites.topology, status=2).stdout
        assert_table_is_free(postgres)

        postgres.execute("ALTER TABLE days RENAME sky TO heaven")
        assert "column" in miner("train", sites.topology, "--model", "m", status=2).stderr
        assert_table_is_free(postgres)

        postgres.execute("ALTER TABLE days RENAME heaven TO sky")
        miner("train", sites.topology, "--model", "m")
        assert_table_is_free(postgres)


@in_place_or_not
def test_a_wait_for_a_lock_names_its_holder_and_ends_with_the_miner(tmp_path, postgres, in_place):
    sites = on_postgres(tmp_path, postgres, in_place)
    with sites.daemons, postgres.connect(application_name="nightly-load") as loader:
        loader.execute("LOCK days")
        with sites.training():
            wait_until(lambda: "party1 is waiting for its table" in sites.miner_said())
            holder = f"process {loader.info.backend_pid} (user u, nightly-load, in a transaction"
            assert f"for a lock on days, behind {holder}" in sites.log()
            assert not any(word in sites.miner_said() for word in ("lock", "nightly", "days"))
            assert "waiting for its table" in party("health", sites.config, status=4).stderr
        wait_until(lambda: postgres.sessions() == ["Client"])  # which is the loader
        wait_until(lambda: "waits no longer" in sites.log())
        assert party("health", sites.config).stdout == "serving\n"

        with sites.training():
            wait_until(lambda: "Lock" in postgres.sessions())
            assert sites.status_on_sigterm() == 0
        wait_until(lambda: postgres.sessions() == ["Client"])
        assert "did not end" not in sites.log()


def test_a_run_that_waited_for_a_reload_sees_the_new_rows(tmp_path, postgres):
    sites = on_postgres(tmp_path, postgres)
    with sites.daemons, postgres.connect() as loader:
        loader.execute(f"TRUNCATE days; {FILL}")
        with sites.training() as training:
            wait_until(lambda: "Lock" in postgres.sessions())
            loader.commit()
            assert training.wait(60) == 0, sites.miner_said()


def test_a_lost_miner_cancels_a_query_in_the_midst_of_a_run(tmp_path, postgres):
    # A union has no inspection before it, so the run is the first to read the table.
    query = "SELECT days.* FROM days, (SELECT pg_sleep(seconds) FROM pause) AS slept"
    postgres.execute("CREATE TABLE pause AS SELECT 0 AS seconds")
    sites = on_postgres(tmp_path, postgres, query=query)
    with sites.daemons:
        postgres.execute("UPDATE pause SET seconds = 600")
        with sites.miner("union", "--column", "sky"):
            wait_until(lambda: "which is at work on it" in sites.log())
            assert "opened by" in sites.log()
            assert party("health", sites.config).stdout == "serving\n"
        assert_table_is_free(postgres)


@in_place_or_not
def test_a_frozen_postgres_is_named_and_does_not_delay_sigterm(tmp_path, postgres, in_place):
    sites = on_postgres(tmp_path, postgres, in_place)
    with sites.daemons, postgres.connect() as loader:
        loader.execute("LOCK days")  # so that the query is under way when the server freezes
        with sites.training():
            wait_until(lambda: "Lock" in postgres.sessions())
            with postgres.frozen():
                wait_until(lambda: "for the server, which does not answer" in sites.log())
                assert sites.status_on_sigterm() == 0
    assert "did not end" not in sites.log()
    assert_table_is_free(postgres)


def test_sigterm_stops_a_daemon_that_waits_for_its_table_at_the_start(tmp_path, postgres):
    sites = on_postgres(tmp_path, postgres)
    with postgres.connect() as loader, sites.daemons.log("party1").open("wb") as log:
        loader.execute("LOCK days")
        with sites.daemons.launch("party1", ["serve", str(sites.config)], log) as daemon:
            try:
                wait_until(lambda: "Lock" in postgres.sessions())
                daemon.terminate()
                assert daemon.wait(30) == 0
            finally:
                daemon.kill()
        wait_until(lambda: postgres.sessions() == ["Client"])


def test_a_command_says_what_it_waits_for_and_leaves_no_query_when_killed(tmp_path, postgres):
    sites, said = on_postgres(tmp_path, postgres), tmp_path / "said"
    with postgres.connect() as loader, said.open("wb") as errors:
        loader.execute("LOCK days")
        with sites.daemons.launch("party1", ["check", str(sites.config)], errors) as check:
            try:
                wait_until(lambda: "for a lock on days" in said.read_text())
            finally:
                check.kill()
        wait_until(lambda: postgres.sessions() == ["Client"])


@pytest.mark.parametrize("engine", [pytest.param("spark", marks=ON_SPARK)])
def test_a_frozen_spark_is_named_and_does_not_keep_the_daemon_running(
    tmp_path, engines, engine, spark
):
    rows = "SELECT ['sunny', 'rain'][range % 2 + 1] AS sky, 'no' AS y FROM range(20)"
    source = engines.made_by(engine, rows)
    sites = Sites(tmp_path, **source)
    with sites.daemons:
        spark.signal(signal.SIGSTOP)
        try:
            with sites.training():
                wait_until(lambda: "party1 is waiting for its table" in sites.miner_said())
                assert "for the server, which does not answer" in sites.log()
            wait_until(lambda: "waits no longer" in sites.log())  # since the miner is gone
            with sites.training():
                wait_until(lambda: "party1 is waiting for its table" in sites.miner_said())
                assert sites.status_on_sigterm() == 0
        finally:
            spark.signal(signal.SIGCONT)

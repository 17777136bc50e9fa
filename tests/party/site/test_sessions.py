"""An owner ends its sessions and cancels their queries, and every pass sees the same rows."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest

from ppdt_core.errors import DataError, PartyLostError, PpdtError
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.reading import TableSettings, sessions
from ppdt_core.tables.reading.sessions import Sessions
from ppdt_party.site.files import open_table
from tests.party.site.test_reading_in_place import finish, opened, until_loaded
from tests.support.commands import wait_until
from tests.support.engines import ENGINES, POSTGRES, SPARK, needs_postgres, on_server, use_settings
from tests.support.federation import federation, mixed
from tests.support.postgres_servers import PostgresServer
from tests.support.reference import assert_same_tree

ENDLESS = {
    "parquet": "SELECT SUM(hash(range)) FROM range(1000000000000)",
    "postgres": "SELECT pg_sleep(600)",
    "spark": "SELECT java_method('java.lang.Thread', 'sleep', 600000L) FROM range(2)",
}
on_own_server = [needs_postgres, pytest.mark.slow]


def cancel_when_slow(work, monkeypatch):
    """It returns only if the engine gives up."""
    monkeypatch.setattr(sessions, "PATIENCE_SECONDS", 0.3)
    began, is_slow = Event(), Event()
    owner = Sessions(tell=lambda _: began.is_set() and is_slow.set())

    def owned():
        with owner:
            work(began.set)

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(owned)
        outcome.add_done_callback(lambda _: is_slow.set())
        try:
            is_slow.wait()  # A Spark that has just started can take minutes to open the table.
        finally:
            owner.cancel(PartyLostError("The miner left.", fix=""))
        with pytest.raises(PartyLostError, match="The miner left"):
            outcome.result()
    assert not owner.open


@pytest.mark.timeout(500)
@pytest.mark.parametrize("engine", ENGINES)
def test_a_running_query_is_cancelled(engines, engine, monkeypatch):
    source = engines.store(engine, mixed())

    def work(begin):
        db = opened(source).db
        begin()
        db.rows(ENDLESS[engine])

    cancel_when_slow(work, monkeypatch)
    assert opened(source).rows == 150  # Spark has two cores, and the query had taken both.


@pytest.mark.timeout(200)
def test_a_query_on_sqlite_is_cancelled(tmp_path, monkeypatch):
    with closing(sqlite3.connect(path := tmp_path / "t.db")) as db:
        db.execute("CREATE TABLE t (x)")
    query = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n"

    def work(begin):
        begin()
        opened({"path": path, "query": query})

    cancel_when_slow(work, monkeypatch)


@needs_postgres
def test_a_run_that_fails_frees_its_table_though_its_error_is_kept(engines):
    sites = federation(mixed(), "horizontal")
    source = engines.store("postgres", sites.tables["p1"])
    use_settings(sites, "p1", source | {"rename": {"w": "other"}})
    with pytest.raises(PpdtError, match="column") as kept:
        sites.train()
    with on_server() as db:
        db.execute("SET lock_timeout = '5s'")
        db.execute(source["query"].replace("SELECT * FROM", "TRUNCATE"))
    assert kept.tb


@needs_postgres
def test_a_run_asks_for_its_table_twice_and_gets_one_snapshot(engines):
    sites = federation(mixed(), "horizontal")
    use_settings(sites, "p1", source := engines.store("postgres", sites.tables["p1"]))
    tables = sites.sites["p1"].tables
    with Sessions():
        assert tables.training().rows == 50
        with on_server() as db:
            db.execute(source["query"].replace("SELECT *", "DELETE") + " WHERE id = '7'")
        assert tables.training().rows == 50
    assert tables.training().rows == 49


@pytest.fixture(scope="module")
def primary():
    """A scan starts where another stopped only if the table fills a quarter of the buffers."""
    with PostgresServer(shared_buffers="1MB") as server:
        server.execute("""
            CREATE TABLE visits AS SELECT n AS id, n % 7 AS x, (n % 7 > 2)::TEXT AS y,
                repeat('.', 500) AS note FROM generate_series(1, 4000) AS n
        """)
        yield server


@pytest.mark.parametrize("in_place", [pytest.param(each, marks=on_own_server) for each in (1, 0)])
def test_a_limit_without_an_order_takes_the_same_rows_each_time(primary, in_place):
    query = "SELECT id, x, y FROM visits LIMIT 700"
    source = {"postgres": primary.named, "query": query, "label": "y", "in_place": in_place}
    for _ in range(2):
        table = opened(source)
        for _ in range(2):
            assert sorted(map(int, table.table().ids[0].values)) == list(range(1, 701))


@pytest.mark.parametrize("engine", [SPARK])
def test_spark_keeps_the_rows_that_a_limit_took(engines, engine):
    source = engines.made_by(engine, "SELECT range AS id, range % 3 AS x, 'a' AS y FROM range(90)")
    by_chance = "java_method('java.lang.Math', 'random')"
    query = f"SELECT * FROM ({source['query']} DISTRIBUTE BY {by_chance}) LIMIT 20"
    table = opened(source, query=query, label="y")
    first, second = (sorted(table.table().ids[0].values) for _ in range(2))
    assert (len(first), first) == (20, second)


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize("engine", [POSTGRES])
def test_ids_that_are_drawn_anew_in_each_pass_stop_the_run(engines, engine, partition):
    sites = federation(mixed(), partition)
    source = engines.store(engine, sites.tables["p1"])
    others = "x" if partition == "vertical" else "x, a, w, class"
    shuffled = f"row_number() OVER (ORDER BY random()) - 1 AS id, {others}"
    use_settings(sites, "p1", source | {"query": source["query"].replace("*", shuffled)})
    with pytest.raises(DataError, match=r"p1's table changed during the run.*no random"):
        sites.train()
    assert not sites.sites["p1"].checkpoints.names()


@pytest.mark.parametrize("engine", [POSTGRES])
def test_a_single_pass_that_sees_other_rows_is_noticed(engines, engine):
    source, lock = engines.made_by(engine, "SELECT range AS x, 'a' AS y FROM range(9)"), 4_242
    is_held = f"(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = {lock})"
    table = opened(source, query=source["query"].replace("*", f"x + {is_held} AS x, y"), label="y")
    with on_server() as db:
        db.execute(f"SELECT pg_advisory_lock({lock})")
        with pytest.raises(DataError, match="two passes over it saw different rows"):
            table.db.rows("SELECT x FROM (SELECT c0 AS x FROM cells) AS t WHERE x = 0")
        db.execute(f"SELECT pg_advisory_unlock({lock})")
    table.require_unchanged()  # which alone would not have noticed


@pytest.mark.parametrize("engine", [POSTGRES])
@pytest.mark.parametrize("end", ["WHERE now() > '2020-01-01'", "LIMIT 1000"])
def test_a_query_whose_passes_agree_trains_the_plain_tree(engines, engine, end, as_if_large):
    sites = federation(table := mixed(), "horizontal")
    source = engines.store(engine, sites.tables["p1"])
    query = source["query"].replace("*", "*, random() AS unused" if "LIMIT" in end else "*")
    ignored = {"unused": "ignore"} if "LIMIT" in end else {}
    changes = {"query": f"{query} {end}", "columns": source["columns"] | ignored}
    use_settings(sites, "p1", source | changes)
    assert_same_tree(as_json(sites.train()), as_json(plain.train(table, TrainingOptions())))


@pytest.mark.parametrize("engine", [SPARK])
def test_a_session_that_spark_closed_is_opened_again(engines, engine):
    """To release a session is what the server does to one that is idle."""
    sites = engines.place(federation(table := mixed(), "horizontal"), engine)
    until_loaded(sites)
    with sites.steps["p1"].sessions.at_work():
        sites.sites["p1"].tables.training().db._spark.client.release_session()
    assert_same_tree(finish(sites), as_json(plain.train(table, TrainingOptions())))


@pytest.mark.parametrize("in_place", [pytest.param(each, marks=on_own_server) for each in (1, 0)])
def test_a_standbys_conflict_with_recovery_is_named(primary, in_place):
    def vacuum():
        primary.execute("UPDATE visits SET x = x WHERE id > 3990")
        primary.execute("VACUUM visits")

    with PostgresServer(primary, max_standby_streaming_delay=0) as standby:
        source = {"postgres": standby.named, "label": "y", "in_place": in_place}
        if in_place:  # Its transaction is idle, as while the other parties work.
            table = opened(source, query="SELECT id, x, y FROM visits")
            vacuum()
            wait_until(lambda: not standby.sessions())
            with pytest.raises(PartyLostError, match=r"conflict with.*hot_standby_feedback"):
                table.table()
        with ThreadPoolExecutor(1) as pool:
            settings = TableSettings(**source, query="SELECT x, y, pg_sleep(60)::TEXT FROM visits")
            reading = pool.submit(open_table, settings)
            wait_until(lambda: "Timeout" in standby.sessions())
            vacuum()
            with pytest.raises(PpdtError, match=r"conflict with.*hot_standby_feedback"):
                reading.result()

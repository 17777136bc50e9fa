"""A table in place is read as in memory, is never written to, and may not change unnoticed."""

import re
import secrets
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from ppdt_core.errors import DataError, PartyLostError, RefusedError
from ppdt_core.exports.render import as_json
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.tally import Tally
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.row_ids import row_ids
from ppdt_party.site.files import open_for, open_table
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.in_place import cells, columns, fetching
from ppdt_party.site.in_place import table as in_place
from ppdt_party.site.repeats import repeats
from tests.support.engines import (
    ENGINES,
    POSTGRES,
    SERVER,
    SPARK,
    SparkServer,
    needs_postgres,
    on_server,
    use_settings,
)
from tests.support.evaluating import evaluate
from tests.support.federation import Federation, federation, mixed, with_ids
from tests.support.reference import assert_same_tree
from tests.support.tables import table_from
from tests.support.trees import HOSTILE, cells_of
from tests.support.whole_rows import CLINIC, PATIENTS, long_stay

TYPED = """SELECT range AS id, (range % 7)::INT AS whole, (range / 3)::DECIMAL(8, 2) AS money,
    (range / 10)::FLOAT4 AS single,
    CASE WHEN range % 9 = 0 THEN -99 ELSE range * 0.37e0 END AS dose,
    CASE WHEN range % 8 = 0 THEN 'NaN'::DOUBLE ELSE -0e0 END AS zero, range % 2 = 0 AS flag,
    DATE '1969-12-01' + range::INT AS born, TIMESTAMP '2020-01-01' + to_hours(range) AS seen,
    CASE WHEN range % 5 = 0 THEN 'NA' ELSE (range * 1.5)::TEXT END AS spelled,
    (DATE '2001-01-01' + range::INT)::TEXT AS iso,
    ['red', 'red ', 'blue', NULL, ''][range % 5 + 1] AS colour, ['no', 'yes'][range % 2 + 1] AS y
    , CASE WHEN range % 3 = 0 THEN range END AS visits, CASE WHEN range < 9 THEN 'y' END AS smokes
    FROM range(60)"""
STRICT = Policy.allowing_everything("miner").model_copy(update={"predict_training_ids": False})
ROLES = {
    "label": "y",
    "missing": ["", "NA", "-99", "-99.0"],
    "values": {
        "colour": {"blue": "navy"},
        "visits": {"": "0"},
        "smokes": {"": "n"},
        "y": {"": "x"},
    },
}


def opened(settings, **changes):
    return open_table(TableSettings(**settings | changes))


def by_id(table):
    return {
        name: dict(zip(row_ids(table), each, strict=True)) for name, each in cells_of(table).items()
    }


@pytest.mark.parametrize("engine", [*ENGINES, "csv"])
@pytest.mark.parametrize("most_listed", [100, 8])
def test_types_and_settings_apply_as_in_memory(engines, engine, most_listed, monkeypatch):
    monkeypatch.setattr(cells, "MOST_LISTED", most_listed)
    monkeypatch.setattr(columns, "OUTLINE_ROWS", 4 * most_listed)
    query = TYPED.replace("'NaN'::DOUBLE", "NULL") if engine == "csv" else TYPED
    memory = opened(engines.made_by("parquet", query) | ROLES, in_place=False)
    placed = opened(engines.made_by(engine, query) | ROLES)
    assert (placed.rows, placed.features, placed.label) == (60, memory.features, memory.label)
    for name, _ in memory.features:
        assert placed.categories(name) == memory.categories(name)
        assert placed.is_incomplete(name) == memory.is_incomplete(name)
        numbers = memory.distinct_numbers(name, 100)
        assert placed.distinct_numbers(name, 100).tolist() == numbers.tolist()
        if len(numbers):
            probes = np.append(numbers, np.nextafter(numbers, np.inf))
            assert placed.ranks(name)(probes).tolist() == memory.ranks(name)(probes).tolist()
    assert placed.categories("y") == ("no", "yes")
    assert by_id(placed.table()) == by_id(memory.table())
    assert re.search(
        r"dose +numeric +(53|many) values, 7 missing: 0.37 to 21.83", placed.overview(None)
    )


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("CASE WHEN range = 977 THEN '<5' ELSE range::TEXT END", "'<5'"),
        ("CASE WHEN range = 977 THEN 'inf'::DOUBLE ELSE range END", "'inf' is not a number"),
        ("'word ' || range", "more than 16 different values"),
    ],
)
def test_an_odd_cell_outside_the_sample_stops_it(engines, engine, cell, cause, monkeypatch):
    monkeypatch.setattr(cells, "MOST_LISTED", 16)
    monkeypatch.setattr(columns, "OUTLINE_ROWS", 200)
    source = engines.made_by(engine, f"SELECT {cell} AS x, range % 2 AS y FROM range(1000)")
    with pytest.raises(DataError, match=cause):
        opened(source, label="y")


@pytest.mark.parametrize("engine", ENGINES)
def test_names_and_values_stay_text(engines, engine):
    texts = [*HOSTILE, "$1 %s {x} `y` ${env:HOME}"]
    rows = [(text, text) for text in texts] * 4
    table = table_from(["x'); DROP TABLE t;-- \"`{0}$1%s", "c1"], rows)
    sites = engines.place(Federation([table, table]), engine)
    expected = plain.train(table.at(np.arange(2 * table.rows) % table.rows), TrainingOptions())
    assert expected.trees[0][0].branches == len(texts)
    assert_same_tree(as_json(sites.train()), as_json(expected))


@pytest.mark.parametrize("engine", [POSTGRES, SPARK])
def test_only_a_query_is_run(engines, engine):
    source, name = engines.store(engine, mixed()), f"t{secrets.token_hex(8)}"
    for query in (f"CREATE TABLE {name} AS SELECT 1", f"SELECT 1) a; CREATE TABLE {name} (x INT"):
        with pytest.raises(DataError, match="failed"):
            opened(source, query=query)
    with pytest.raises(DataError, match="does not exist|cannot be found"):  # noqa: RUF043
        opened(source, query=f"SELECT * FROM {name}")


@needs_postgres
def test_postgres_is_read_only(engines):
    source, name = engines.store("postgres", mixed()), f"s{secrets.token_hex(8)}"
    with on_server() as db:
        db.execute(f"CREATE SEQUENCE {name}")
    with pytest.raises(DataError, match="read-only transaction"):
        opened(source, query=source["query"].replace("*", f"*, nextval('{name}')"))


def until_loaded(sites):
    sites.open("train", model="m", training=TrainingOptions())
    sites.step(Rpc.SECURE_UNION)


def finish(sites):
    sites._grow()
    sites.step(Rpc.SAVE)
    sites.step(Rpc.FINISH)
    return as_json(sites.piece("p1").forest)


def path_of(source):
    return Path(source.get("path") or source["query"].split("`")[1])


@pytest.mark.parametrize("engine", ["parquet", "csv", POSTGRES])
def test_a_run_keeps_its_snapshot_and_the_next_sees_the_change(engines, engine):
    sites = federation(table := mixed(), "horizontal")
    use_settings(sites, "p1", source := engines.store(engine, sites.tables["p1"]))
    before = sites.sites["p1"].tables.training().digest
    assert sites.sites["p1"].tables.training().digest == before
    until_loaded(sites)
    if engine == "postgres":
        with on_server() as db:
            db.execute(source["query"].replace("SELECT * FROM", "UPDATE") + " SET x = x + 1")
    else:
        path_of(engines.store(engine, sites.tables["p2"])).replace(path_of(source))
    assert_same_tree(finish(sites), as_json(plain.train(table, TrainingOptions())))
    assert sites.sites["p1"].tables.training().digest != before


@pytest.mark.parametrize("engine", ["parquet", SPARK])
def test_a_file_that_is_overwritten_stops_the_run(engines, engine):
    sites = federation(mixed(), "horizontal")
    use_settings(sites, "p1", source := engines.store(engine, sites.tables["p1"]))
    until_loaded(sites)
    path_of(source).write_bytes(path_of(engines.store(engine, sites.tables["p2"])).read_bytes())
    with pytest.raises(DataError, match="p1's table changed during the run") as caught:
        finish(sites)
    assert caught.value.shareable


@pytest.mark.parametrize("engine", [SPARK])
def test_a_change_that_no_count_shows_stops_the_run_before_it_is_saved(engines, engine):
    sites = federation(mixed(), "horizontal")
    source = engines.store(engine, sites.tables["p1"])
    source["query"] = source["query"].replace("*", "current_timestamp() AS id, x, a, w, class")
    use_settings(sites, "p1", source)
    with pytest.raises(DataError, match="p1's table changed during the run"):
        sites.train(TrainingOptions(max_depth=1))
    assert not sites.sites["p1"].models.has("m")


@needs_postgres
def test_a_lost_postgres_is_named(engines):
    sites = engines.place(federation(mixed(), "horizontal"), "postgres")
    until_loaded(sites)
    name = sites.sites["p1"].tables._training._settings.query.split()[-1]
    with on_server() as db:
        holders = f"SELECT pid FROM pg_locks WHERE relation = '{name}'::regclass"
        db.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM ({holders}) AS holders")
    with pytest.raises(PartyLostError, match="PostgreSQL server with p1's table was lost"):
        finish(sites)


@pytest.mark.parametrize("engine", [SPARK])
def test_a_lost_spark_is_named(engines, engine, tmp_path):
    source, server = engines.store(engine, mixed()), SparkServer(tmp_path)
    try:
        table = opened(source, spark={"remote": server.remote})
    finally:
        server.stop()
    with pytest.raises(PartyLostError, match="The Spark server with the table was lost"):
        table.require_unchanged()


@pytest.mark.slow
def test_training_ids_stay_in_the_engine_and_are_still_refused(engines, monkeypatch):
    monkeypatch.setattr(fetching, "_IDS_A_BATCH", 16)
    sites = federation(mixed(), "horizontal", policy=STRICT)
    own = dict(sites.tables)
    engines.place(sites, "parquet").train()
    assert sites.sites["p1"].models.trained_ids("m", sites.piece("p1")).ids == ()

    def hold_out(last_id):
        for name, table in own.items():
            ids = [*(f"new{n}" for n in range(table.rows - 1)), last_id]
            held = engines.store("parquet", with_ids(table, ids))
            use_settings(sites, name, engines.store("parquet", table), held)
        return evaluate(sites)

    assert hold_out("new").rows == (mixed().label.codes >= 0).sum()
    with pytest.raises(RefusedError, match=r"p1.*predict_training_ids"):
        hold_out("49")


def test_a_table_without_ids_is_not_its_own_holdout(engines):
    parts = [mixed(seed=seed).at(np.arange(100)) for seed in range(6)]
    sites = engines.place(Federation(parts[:3], policy=STRICT), "parquet", "parquet")
    sites.train()
    with pytest.raises(RefusedError, match="predict_training_ids"):
        evaluate(sites)
    for name, held in zip(sites.tables, parts[3:], strict=True):
        use_settings(
            sites, name, *(engines.store("parquet", t) for t in (sites.tables[name], held))
        )
    assert evaluate(sites).rows == sum((each.label.codes >= 0).sum() for each in parts[3:])


def test_tables_of_one_size_and_the_same_categories_are_told_apart(engines):
    first, second = (
        opened(
            engines.store(
                "parquet", table_from(["a", "y"], [("p", "n")] * k + [("q", "y")] * (9 - k))
            )
        )
        for k in (4, 5)
    )
    assert repeats(first, first)
    assert not repeats(second, first)


def test_numbers_are_binned_at_the_models_thresholds_in_any_letter_case(engines, as_if_large):
    table = table_from(["dose", "class"], [(n, "ab"[n > 50]) for n in range(99)], ["dose"])
    (sites := Federation([table, table])).train()
    source = engines.made_by("parquet", "SELECT range AS DOSE FROM range(99)")
    [found] = open_for(TableSettings(**source), sites.piece("p1")).table().features
    assert np.unique(found.numbers, return_counts=True)[1].tolist() == [51, 48]


def test_held_out_categories_are_spelled_as_in_training(engines):
    table = table_from(["a", "class"], [("red", "no"), ("blue", "yes")] * 4)
    (sites := Federation([table, table])).train()
    rows = [("RED", "No"), ("blue", "yes"), ("green", "No"), ("green", "No")]
    source = engines.store("parquet", table_from(["a", "class"], rows))
    held = open_for(TableSettings(**source), sites.piece("p1"))
    assert sorted(cells_of(held.table())["a"]) == ["blue", "green", "green", "red"]
    assert held.categories("class") == ("no", "yes")
    assert re.search(r"2 .*'green'", held.outline.warnings[-1])


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("x,z,y\nmg,kg,\n1,2,a\n2,3,b\n3,4,a\n", {}, "row of units"),
        ("7,1,y\n8,2,b\n9,3,y\n", {}, "no header"),
        ("k,x,out\np,1,a\nq,2,b\nTotal,3,\n", {"rename": {"out": "y"}}, "row of totals"),
        ("x;y\n" + "".join(f"{n};a\n" for n in range(99)) + "1.234;b\n", {}, "ambiguous"),
    ],
)
def test_a_misread_file_is_refused(tmp_path, text, settings, cause, as_if_large):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(DataError, match=cause):
        opened(settings, path=path, label="y", in_place=True)


def test_thousands_after_many_whole_numbers(tmp_path, as_if_large):
    (path := tmp_path / "t.csv").write_text(
        "x;y\n" + "".join(f"{n};a\n" for n in [*range(99), "1.234"])
    )
    table = opened({"thousands": "."}, path=path, label="y", in_place=True)
    assert table.distinct_numbers("x", 200).tolist() == [*range(99), 1234]


def test_row_names_that_repeat_past_the_sample_are_no_id(engines, as_if_large):
    query = "SELECT range % 90 AS __index_level_0__, range % 3 AS x, 'a' AS y FROM range(100)"
    assert not opened(engines.made_by("parquet", query), label="y").outline.ids


@needs_postgres
def test_a_query_keeps_its_time_zone_and_can_be_left_unread(monkeypatch):
    monkeypatch.setenv("PGTZ", "America/New_York")
    monkeypatch.setattr(fetching, "_IDS_A_BATCH", 10)
    query = """SELECT int4send(n) AS id, seen, extract(hour FROM seen) AS hour
        FROM generate_series(1, 60000) n, CAST('2024-01-02 03:00+00' AS TIMESTAMPTZ) seen"""
    table = opened({"postgres": SERVER, "query": query, "in_place": True})
    assert next(table.id_batches())[0] == "00000001"
    assert table.digest
    assert table.distinct_numbers("hour", 2).tolist() == [22]
    assert table.distinct_numbers("seen", 2).tolist() == [19_724 + 3 / 24]


def test_too_many_rows_are_not_fetched(engines, monkeypatch):
    monkeypatch.setattr(in_place, "MAX_ROWS", 100)
    with pytest.raises(DataError, match="more than 100 rows, the limit for matching"):
        opened(engines.store("parquet", mixed())).identified()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"path": "t.xlsx", "in_place": True}, "`in_place` is for"),
        ({"spark": {"remote": "sc://host"}}, "needs a `query`"),
        ({"spark": {"remote": "spark://host:7077"}, "query": "q"}, "Spark Connect URL"),
        ({"spark": {"remote": "sc://host/;token=x"}, "query": "q"}, "token does not belong"),
    ],
)
def test_settings_that_cannot_work(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        TableSettings(**settings)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_tree_that_keeps_rows_whole_is_scored_in_place(engines, engine):
    rows = [
        (dx, age, "long" if long_stay(dx, age) > 0.5 else "short")
        for dx, age in zip(*PATIENTS.values(), strict=True)
    ]
    table = table_from(["dx", "age", "class"], rows, ["age"])
    by_engine, in_memory = Tally(2), Tally(2)

    open_table(TableSettings(**engines.store(engine, table))).tally([by_engine], CLINIC)
    LoadedTable(table).tally([in_memory], CLINIC)

    assert by_engine.confusion.tolist() == [[18, 0], [0, 10], [0, 0]]
    assert (by_engine.steps == in_memory.steps).all()

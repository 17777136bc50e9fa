"""Boosting in place starts from a copy of the rows' scores, and leaves no copy behind."""

import resource
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from ppdt_core.learning.boosting import plain
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.learning.boosting.setup import arithmetic_for
from ppdt_core.metrics.folds import fold_keys
from ppdt_core.tables.reading.sessions import Sessions
from ppdt_party.site.dataset import FoldChoice
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.in_place import running_scores
from ppdt_party.site.in_place import table as in_place
from ppdt_party.site.in_place.spark import SparkDatabase
from tests.party.site.test_boosting_in_place import (
    CASES,
    KEYS,
    TWO,
    boosting,
    placed,
    schema_of,
    values_of,
)
from tests.support.engines import POSTGRES, SPARK
from tests.support.federation import federation, with_ids
from tests.support.tables import table_from

SMALL = with_ids(
    table_from(["x", "class"], [(n % 8, f"k{n % 3 % 2}") for n in range(60)], ["x"]),
    [f"r{n}" for n in range(60)],
)


@pytest.fixture
def copy_each_round(monkeypatch):
    """The first copy has the bins of only some features."""
    monkeypatch.setattr(running_scores, "ROUNDS_A_COPY", 1)
    monkeypatch.setattr(running_scores, "COLUMNS_A_QUERY", 3)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def files_open_in(folder):
    found = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            found.append(link.readlink())
    return [each for each in found if each.is_relative_to(folder)]


def started(dataset, table=SMALL, fold=None, **options):
    options = boosting(**{"boost": 30} | options)
    arithmetic = arithmetic_for(options, table.rows, 2, None)
    rows = dataset.scored_rows(schema_of(table, options), arithmetic, 0, KEYS, fold, by_id=True)
    rows.start(np.zeros(1, np.int64))
    return rows


def replay(rows, number):
    """A round as a resumed run has it, with a made-up tree. Returns the sums at its leaves."""
    test = TwoWay(0, 0, 1 + number % 4, False)
    sums = rows.totals(rows.divide(*rows.roots(number), test)).tolist()
    rows.add([[test, None, None]], [np.array([0, 900, -700])])
    return sums


def recorded(db, monkeypatch):
    queries, batches = [], db.batches
    monkeypatch.setattr(db, "batches", lambda query: queries.append(query) or batches(query))
    return queries


def test_late_rounds_route_rows_through_no_more_trees_than_early_ones(engines, monkeypatch):
    own, expected, tests = placed(engines, "parquet", SMALL), started(LoadedTable(SMALL)), []
    rows, queries = started(own, boost=21), recorded(own.db, monkeypatch)
    for number in range(21):
        queries.clear()
        assert replay(rows, number) == replay(expected, number)
        tests.append("".join(queries).count("THEN 900"))
    assert tests[:5] == [0, 1, 2, 3, 4]
    assert tests[17:] == tests[1:5]


@pytest.mark.parametrize(
    ("engine", "case"),
    [
        pytest.param("parquet", "softmax", marks=pytest.mark.slow),
        pytest.param("csv", "regression", marks=pytest.mark.slow),
    ],
)
def test_a_run_with_copies_gives_the_plain_model(
    engines, engine, case, as_if_large, copy_each_round, caplog
):
    table, options = CASES[case]
    found = engines.place(federation(table, "horizontal", seed=1), engine).train(options)
    assert values_of(found) == values_of(plain.boost(table, options, 1))
    assert "more slowly" not in caplog.text


def test_folds_that_take_turns_keep_their_own_rows_draws_and_scores(engines, copy_each_round):
    def sums(dataset):
        folds = [FoldChoice(number, 2, fold_keys(1), None) for number in range(2)]
        models = [started(dataset, TWO, fold, boost=3, subsample=0.6) for fold in folds]
        found = []
        for number in range(3):
            roots = [rows.roots(number) for rows in models]
            for rows, own in zip(models, roots, strict=True):
                found.append(rows.histograms(own).tolist())
                test = TwoWay(len(TWO.features) - 1, 0, 3, number == 1)
                rows.add([[test, None, None]], [np.array([0, 900, -700 * len(found)])])
        return found

    assert sums(placed(engines, "parquet", TWO)) == sums(LoadedTable(TWO))


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
def test_an_engines_own_draws_are_the_same_with_copies(engines, engine, monkeypatch):
    monkeypatch.setattr(in_place, "MOST_REPRODUCED", 0)
    own, found = placed(engines, engine, SMALL), []
    for rounds in (1, 3):
        monkeypatch.setattr(running_scores, "ROUNDS_A_COPY", rounds)
        rows = started(own, boost=3, subsample=0.5)
        found.append([replay(rows, number) for number in range(3)])
    assert found[0] == found[1]


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it lists open files as Linux does")
@pytest.mark.parametrize("is_finished", [True, False])
def test_a_copy_has_no_name_and_ends_with_its_model_or_run(
    engines, scratch, copy_each_round, is_finished
):
    own = placed(engines, "parquet", SMALL)
    with Sessions():
        rows = started(own, boost=4)
        for number in range(3):
            replay(rows, number)
        assert len(files_open_in(scratch)) == 1
        assert not [each for each in scratch.rglob("*") if each.is_file()]
        if is_finished:
            replay(rows, 3)
            assert not files_open_in(scratch)
    assert not files_open_in(scratch)


@contextmanager
def full_disk():
    """No file of this process can grow."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_without_room_for_a_copy_boosting_goes_on(engines, copy_each_round, caplog):
    rows, expected = (
        started(placed(engines, "parquet", SMALL), boost=5),
        started(LoadedTable(SMALL)),
    )
    found = [replay(rows, number) for number in range(2)]
    with full_disk():
        found += [replay(rows, number) for number in range(2, 5)]
    assert found == [replay(expected, number) for number in range(5)]
    (warning,) = caplog.messages
    assert "more slowly" in warning


@pytest.mark.parametrize("engine", [SPARK])
def test_spark_keeps_one_copy_and_does_without_a_lost_one(engines, engine, copy_each_round, caplog):
    """To release a session is what the server does to one that is idle."""
    with Sessions():
        own = placed(engines, engine, SMALL)
        rows, expected = (started(each, subsample=0.7) for each in (own, LoadedTable(SMALL)))
        # Another table's session is this thread's first.
        other = SparkDatabase("another table", own.db._remote, "SELECT 1")
        other._spark._active_session.session = other._spark
        for number in range(3):
            assert replay(rows, number) == replay(expected, number)
        assert len(own.db._spark.sql("SHOW VIEWS LIKE 'copy*'").collect()) == 1

        roots = rows.roots(3)
        own.db._spark.client.release_session()
        assert rows.histograms(roots).tolist() == expected.histograms(expected.roots(3)).tolist()
    assert "more slowly" not in caplog.text

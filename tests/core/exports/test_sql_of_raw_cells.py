"""The SQL reads a cell as training did, whatever type a loader has given its column."""

import math
import re
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ppdt_core.errors import ConfigError
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.folds import train_in_the_clear
from ppdt_core.output import TreeFormat, formatted
from ppdt_core.tables.column_reading import ColumnReading
from ppdt_core.tables.reading import TableSettings, read_table
from tests.support.boosted_models import fork, leaf, model_of
from tests.support.engines import SPARK
from tests.support.scored_cases import assert_as_predict
from tests.support.sql_engines import BIGQUERY, QUICK, WITH_BIGQUERY
from tests.support.trees import dated_tree, two_way_tree

in_most_engines = pytest.mark.parametrize("engine", WITH_BIGQUERY, indirect=True)


def trained_on(path, frame, *, floor=5, **settings):
    (frame.to_parquet if path.suffix == ".parquet" else frame.to_csv)(path, index=False)
    table = read_table(TableSettings(path=path, label="y", **settings))
    forest = train_in_the_clear(table, TrainingOptions(min_branch=floor))
    return forest.with_readings(table.readings)


def frame_of(dtype=object, name="x", **cells):
    """Ten rows for each cell, whose class is the keyword that it is listed under."""
    rows = [(cell, label) for label, listed in cells.items() for cell in listed] * 10
    return pd.DataFrame(
        {name: pd.Series([c for c, _ in rows], dtype=dtype), "y": [y for _, y in rows]}
    )


def sql(model, dialect=None):
    return formatted(model, TreeFormat.SQL, dialect=dialect)


def classes_in(engine, model, frame):
    """From the SQL with scores, with which the SQL without them must agree."""
    engine.load(frame)
    labels = [row[0] for row in engine.select(sql(model, engine.dialect))[1]]
    if engine.dialect in ("duckdb", "sqlite"):
        assert [label for (label,) in engine.select(sql(model))[1]] == labels
    return labels


@in_most_engines
@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (frame_of(no=["False"], yes=["True"]), {}),
        (frame_of(a=["1", "1", ""], b=["2"], c=["30"]), {"columns": {"x": "nominal"}}),
        (frame_of(a=["07"], b=["12"]), {"columns": {"x": "nominal"}}),
        (frame_of(low=["1", "2"], high=["8", "9", "10", "-999"]), {"missing": ["-999"]}),
        (frame_of(low=["1", "2"], high=["8", "9", "10", "?"]), {}),
        (frame_of(a=["M", "male"], b=["F"]), {"values": {"x": {"M": "male", "F": "female"}}}),
        (frame_of(a=["1.00", "2.00"], b=["3.00"]), {"values": {"x": {"1": "p", "2": "p"}}}),
        (frame_of(a=["red  "], b=["\u00a0blue"], name="Farbe"), {"rename": {"Farbe": "x"}}),
        (frame_of(low=["1,25", "−2,5"], high=["1,75"]), {"decimal": ","}),
        (frame_of(low=["950", "1.200,5"], high=["1.200,75"]), {"thousands": "."}),
        (frame_of(early=["31/01/2020", "1/2/2020"], late=["2/2/2020", "1/3/2020"]), {}),
        (frame_of(early=["21st September 2020"], late=["2nd November 2020"]), {}),
        (frame_of(early=["1/31/2020 12:30 a.m."], late=["1/31/2020 12:10 PM"]), {}),
    ],
    ids=lambda each: str(each.iloc[0, 0]) if isinstance(each, pd.DataFrame) else "",
)
def test_a_csv_file_that_pandas_loaded_gets_its_own_classes(engine, frame, settings, tmp_path):
    model = trained_on(path := tmp_path / "t.csv", frame, **settings)
    distinct = pd.read_csv(path).drop_duplicates()

    assert classes_in(engine, model, distinct) == list(distinct["y"])


@in_most_engines
def test_a_four_byte_float_at_the_threshold_is_not_above_it(engine, tmp_path):
    frame = frame_of(np.float32, low=[0.2, 0.3], high=[0.7, 0.9])
    model = trained_on(tmp_path / "t.parquet", frame, floor=1)

    assert classes_in(engine, model, frame[:4]) == ["low", "low", "high", "high"]


@pytest.mark.parametrize("engine", QUICK, indirect=True)
def test_a_threshold_that_sqlite_misreads_is_exact_for_text_too(engine):
    for x in (0.002877, 0.005754, 0.011227):
        frame = pd.DataFrame({"x": [str(x), str(x * 1.01)]})
        assert classes_in(engine, two_way_tree(x, 1.0), frame) == ["no", "yes"]


@in_most_engines
@pytest.mark.parametrize("test", [{}, {"threshold": 5.0}])
@pytest.mark.parametrize("missing_left", [False, True])
def test_nan_is_missing(engine, test, missing_left):
    model = model_of((fork("x", missing_left=missing_left or not test, **test), leaf(-1), leaf(1)))
    missing = "no" if missing_left or not test else "yes"

    found = classes_in(engine, model, pd.DataFrame({"x": [math.nan, math.nan, 9.0]}))

    assert found == [missing, missing, "yes"]


@pytest.mark.parametrize("dialect", [None, "duckdb"])
def test_nan_that_the_statistics_of_a_parquet_file_leave_out_is_missing(dialect, tmp_path):
    pq.write_table(pa.table({"x": [1.0, math.nan, 2.0]}), path := tmp_path / "t.parquet")
    model = model_of((fork("x", threshold=5.0), leaf(-1), leaf(1)))

    rows = duckdb.connect().execute(f"SELECT {sql(model, dialect)} FROM '{path}'").fetchall()

    assert [row[0] for row in rows] == ["no", "yes", "no"]


@in_most_engines
def test_an_offset_from_utc_counts(engine):
    texts = {
        "2021-06-01T01:30:00+02:00": "no",
        "2021-06-01T02:00:00.9+0200": "no",
        "2021-05-31 20:30:01-03:30": "yes",
        "2021-06-01 00:00Z": "no",
        "2021-06-01T00:00:01": "yes",
    }
    frame = pd.DataFrame({"x": list(texts)})

    assert classes_in(engine, dated_tree("2021-06-01"), frame) == list(texts.values())


@pytest.mark.parametrize("engine", QUICK, indirect=True)
def test_a_days_number_is_that_of_the_calendar(engine):
    for day in np.datetime64("0001-03-01") + np.random.default_rng(0).integers(3_600_000, size=8):
        frame = pd.DataFrame({"x": [f"{day - 1} 23:59:59", str(day), f"{day} 00:00:01"]})
        assert classes_in(engine, dated_tree(str(day)), frame) == ["no", "no", "yes"]


@pytest.mark.parametrize("engine", QUICK, indirect=True)
def test_a_category_is_found_in_another_letter_case(engine, tmp_path):
    model = trained_on(tmp_path / "t.csv", frame_of(a=["red"], b=["blue", "blue"]))

    assert classes_in(engine, model, pd.DataFrame({"x": ["Red ", "teal"]})) == ["a", "b"]


@in_most_engines
@pytest.mark.parametrize(
    ("model", "cell"),
    [
        *((two_way_tree(1, 9), cell) for cell in ("many", "18_25", "1,5")),
        *((dated_tree("2020-02-29"), cell) for cell in ("1/2/2020", "2020-13-01", "2020-xx-01")),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_text_that_is_no_number_or_date_stops_the_query(engine, model, cell):
    engine.load(pd.DataFrame({"x": [cell]}))
    for dialect in {
        engine.dialect,
        None if engine.dialect in ("duckdb", "sqlite") else engine.dialect,
    }:
        with pytest.raises(Exception, match=f"ppdt: not a .* in x: {cell}"):
            engine.select(sql(model, dialect))


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
@pytest.mark.parametrize("name", ["colour", "色", "7"])
@pytest.mark.parametrize("cells", [("red", "blue"), ("1", "9"), ("2020-01-01", "2021-01-01")])
def test_an_absent_column_is_never_taken_for_a_string(engine, name, cells, tmp_path):
    model = trained_on(tmp_path / "t.csv", frame_of(name=name, a=cells[:1], b=cells[1:]), skip=0)
    engine.load(pd.DataFrame({"other": [1]}))

    with pytest.raises(sqlite3.Error, match=f"no such column: {name}"):
        engine.select(sql(model))


@pytest.mark.parametrize("dialect", [None, "duckdb"])
def test_duckdb_keeps_the_order_of_the_rows(dialect):
    query = f"SELECT x, {sql(two_way_tree(1, 9), dialect)} FROM t"
    with duckdb.connect(config={"threads": 4}) as db:
        db.execute("CREATE TABLE t AS SELECT range AS x FROM range(300000)")
        assert (np.diff(db.execute(query).fetchnumpy()["x"]) == 1).all()


def ten_classes(rounds):
    """Full trees of four levels, whose numbers have all their digits."""
    rng = np.random.default_rng(0)
    trees = [
        (
            *(fork(f"column {rng.integers(8)}", threshold=rng.normal()) for _ in range(15)),
            *(leaf(rng.normal() / 10) for _ in range(16)),
        )
        for _ in range(10 * rounds)
    ]
    return model_of(*trees, classes=tuple("abcdefghij"), baselines=(0.0,) * 10, link="softmax")


@pytest.mark.parametrize("dialect", ["duckdb", "spark", "bigquery", "trino"])
def test_ten_classes_and_thirty_rounds_take_under_half_a_megabyte(dialect):
    assert len(sql(ten_classes(30), dialect)) < 500_000


@pytest.mark.parametrize("engine", ["duckdb", BIGQUERY, SPARK], indirect=True)
def test_outputs_that_share_one_formula_are_still_a_column_each(engine):
    model, rng = ten_classes(2), np.random.default_rng(1)
    cells = {name: rng.normal(size=5).tolist() for name in model.features()}
    engine.load(pd.DataFrame(cells))

    select = sql(model, engine.dialect)
    names, rows = engine.select(select)

    assert select.count("in column 0") == 1
    assert names == ["predicted", *(f"p_{name}" for name in model.classes)]
    assert_as_predict(model, cells, [row[0] for row in rows], [row[1:] for row in rows])


@pytest.mark.parametrize("dialect", ["bigquery", "trino"])
def test_sql_past_an_engines_limit_is_refused(dialect):
    with pytest.raises(ConfigError, match=f"in {dialect} may have 1,000,000") as refused:
        sql(ten_classes(90), dialect)
    assert "--boost" in refused.value.fix


def test_more_columns_than_a_subquery_may_have_are_refused():
    model = model_of(*((fork(f"c{k}", threshold=0.0), leaf(-1), leaf(1)) for k in range(900)))
    with pytest.raises(ConfigError, match="the limit of postgres is 1,664"):
        sql(model, "postgres")


def test_bigquery_gets_only_names_that_it_allows():
    model = model_of(
        *[(fork("cost ($)", threshold=0.0), leaf(-1), leaf(1))] * 4,
        classes=("<=9.", "<=9?", "<=9_", "größer"),
        baselines=(0.0,) * 4,
    )

    select = sql(model, "bigquery")

    assert re.findall("AS `(.*)`", select) == [
        "predicted",
        "p_<=9_2",
        "p_<=9_3",
        "p_<=9_",
        "p_größer",
    ]
    assert select.splitlines()[0].endswith("Rename that column to `cost ___`")


def test_columns_that_bigquery_cannot_tell_apart_are_refused():
    model = model_of(*((fork(name, threshold=0.0), leaf(-1), leaf(1)) for name in ("a.b", "a/b")))
    with pytest.raises(ConfigError, match=r"'a\.b' and 'a/b' would have one name in bigquery"):
        sql(model, "bigquery")


@pytest.mark.parametrize("form", ["%Y day %j", "%Y-%d-%m"])
def test_a_form_of_date_that_sql_cannot_read_is_refused(form):
    model = dated_tree("2020-02-29").with_readings({"x": ColumnReading(date_forms=(form,))})
    with pytest.raises(ConfigError, match=f"Column 'x' held dates in the form {form}"):
        sql(model)

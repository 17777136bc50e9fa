import math
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from ppdt_core.exports.sql.writer import as_sql
from ppdt_core.limits import MAX_DEPTH
from ppdt_core.model.prediction import predicted, probabilities
from tests.support.reference import INDEX, needs_reference, weka_tree
from tests.support.tables import EMPTY_BRANCH, WEATHER, reference_table
from tests.support.trees import (
    HOSTILE,
    REFERENCE_CASES,
    cells_of,
    dated_tree,
    deepest_tree,
    hostile_tree,
    reference_tree,
    train,
    two_way_tree,
)


@pytest.fixture(params=["duckdb", "sqlite"])
def db(request):
    with closing(duckdb.connect() if request.param == "duckdb" else sqlite3.connect("")) as opened:
        yield opened


def run(db, tree, cells):
    frame = pd.DataFrame(cells)
    if isinstance(db, sqlite3.Connection):
        frame.to_sql("t", db, index=False, if_exists="replace")
    else:
        db.from_df(frame).create("t")
    # In a subquery and a call, to show that the expression leaves the parser some room.
    query = f"SELECT * FROM (SELECT coalesce({as_sql(tree)}, NULL) FROM t ORDER BY rowid)"
    found = [label for (label,) in db.execute(query).fetchall()]
    db.execute("DROP TABLE t")
    return found


def wekas_class(node, row):
    while "leaf" not in node:
        cell = row[node["column"]]
        if "branches" in node:
            node = node["branches"][cell]
        else:
            node = node["le" if cell <= node["threshold"] else "gt"]
    return node["leaf"]


@needs_reference
@pytest.mark.parametrize(("name", "variant"), REFERENCE_CASES)
def test_every_row_gets_the_products_class_and_a_complete_one_wekas(db, name, variant):
    table, tree = reference_table(name), reference_tree(name, variant)
    cells, wekas = cells_of(table), weka_tree(name, variant)
    products = [tree.classes[k] for k in predicted(probabilities(tree, table))]

    found = run(db, tree, cells)

    assert len(found) == INDEX[name]["rows"]
    for position, (label, expected) in enumerate(zip(found, products, strict=True)):
        row = {column: values[position] for column, values in cells.items()}
        assert label == expected
        if None not in row.values():
            assert label == wekas_class(wekas, row)


def test_null_or_unseen_category_takes_every_branch(db):
    cells = {
        "outlook": [None, "foggy", "sunny", "sunny", "overcast"],
        "humidity": [70, 70, None, 70, None],
        "windy": ["TRUE", "TRUE", "TRUE", None, None],
    }
    assert run(db, train(WEATHER), cells) == ["yes", "yes", "no", "yes", "yes"]


def test_single_leaf_and_empty_leaf(db):
    assert run(db, train(WEATHER, max_depth=0), {"a": [1]}) == ["yes"]
    assert run(db, train(EMPTY_BRANCH), {"a": ["p"], "b": ["w"]}) == ["yes"]


def test_thresholds_are_exact_to_the_last_bit(db):
    # Written in the shortest way, the last three are misread by SQLite 3.40 on x86.
    awkward = [0.1, 0.1 + 0.2, -2.5, 1e-7, 1e22, 2.0**53, 0.002877, 0.005754, 0.011227]
    for x in [*awkward, *np.random.default_rng(0).normal(size=15).tolist()]:
        cells = {"x": [math.nextafter(x, -math.inf), x, math.nextafter(x, math.inf)]}
        assert run(db, two_way_tree(x, 1e30), cells) == ["no", "no", "yes"], x


@pytest.mark.parametrize(
    ("threshold", "kind", "last_no", "first_yes"),
    [
        ("2020-02-29", "DATE", "2020-02-29", "2020-03-01"),
        ("2020-02-29", "TIMESTAMP", "2020-02-29 00:00:00", "2020-02-29 00:00:01"),
        ("1960-01-05 10:20:31", "DATE", "1960-01-05", "1960-01-06"),
        ("1960-01-05 10:20:31", "TIMESTAMP", "1960-01-05 10:20:31", "1960-01-05 10:20:32"),
        ("2020-02-29", "TEXT", "2020-02-29", "2020-03-01"),
    ],
)
def test_dates(db, threshold, kind, last_no, first_yes):
    sql = as_sql(dated_tree(threshold))
    db.execute(f"CREATE TABLE t (x {kind})")
    db.execute("INSERT INTO t VALUES (?), (?)", [last_no, first_yes])

    assert f"/* {threshold}" in sql
    assert db.execute(f"SELECT {sql} FROM t ORDER BY x").fetchall() == [("no",), ("yes",)]


@pytest.mark.parametrize(
    "db", ["sqlite", pytest.param("duckdb", marks=pytest.mark.slow)], indirect=True
)
def test_deepest_tree(db):
    stops = [0, 8, 9, 10, MAX_DEPTH - 1, MAX_DEPTH]
    cells = {f"c{k}": [float(k != stop) for stop in stops] for k in range(MAX_DEPTH)}

    assert run(db, deepest_tree(), cells) == [f"{stop:03}" for stop in stops]


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_is_matched_and_returned_as_it_is(db, text):
    tree = hostile_tree(text)
    renamed = "\x1b" in text or "\u202e" in text

    found = run(db, tree, {HOSTILE[text] if renamed else text: [text, "plain", "x"]})

    assert found == [text, "other", min(text, "other")]  # an even split is a tie
    assert as_sql(tree).startswith("-- SQL cannot spell") == renamed

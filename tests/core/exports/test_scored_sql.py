import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime

import duckdb
import numpy as np
import psycopg
import pytest
import sqlglot

from ppdt_core.errors import ConfigError
from ppdt_core.exports.sql.dialects import DIALECTS
from ppdt_core.output import TreeFormat, formatted, require_form
from ppdt_miner import load_model
from tests.support import scored_cases as cases
from tests.support.boosted_models import LOANS, PRICES, hostile_model
from tests.support.engines import needs_postgres, on_server
from tests.support.reference import needs_reference
from tests.support.tables import WEATHER
from tests.support.trees import dated_tree, hostile_tree, train
from tests.support.whole_rows import hostile_whole_rows

TYPES = {str: "TEXT", float: "FLOAT8", datetime: "TIMESTAMP"}
CONNECT = {"duckdb": duckdb.connect, "sqlite": lambda: sqlite3.connect(""), "postgres": on_server}


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, cells, kind=None):
        kinds = (next((type(c) for c in each if c is not None), str) for each in cells.values())
        names = ('"' + name.replace('"', '""') + '"' for name in cells)
        columns = ", ".join(f"{n} {kind or TYPES[k]}" for n, k in zip(names, kinds, strict=True))
        self.connection.execute("DROP TABLE IF EXISTS scored")
        self.connection.execute(f"CREATE TEMPORARY TABLE scored (place INTEGER, {columns})")
        rows = [(k, *row) for k, row in enumerate(zip(*cells.values(), strict=True))]
        if self.dialect == "duckdb":
            # Row by row, it would take most of these tests' time.
            lists = ", ".join(["unnest(?)"] * len(rows[0]))
            as_text = [
                [None if c is None else str(c) for c in each] for each in zip(*rows, strict=True)
            ]
            self.connection.execute(f"INSERT INTO scored SELECT {lists}", as_text)
        else:
            marks = ", ".join(["?" if self.dialect == "sqlite" else "%s"] * len(rows[0]))
            rows = [[str(c) if isinstance(c, datetime) else c for c in row] for row in rows]
            self.connection.cursor().executemany(f"INSERT INTO scored VALUES ({marks})", rows)

    def scored(self, model):
        """The outputs' names, the classes and the probabilities."""
        select = formatted(model, TreeFormat.SQL, scores=True, dialect=self.dialect)
        assert select.replace("\n", "").replace("\t", "").isprintable()
        # In a subquery too, to show that the list leaves the parser some room.
        if self.dialect == "sqlite":
            self.connection.execute(f"SELECT * FROM (SELECT {select} FROM scored) LIMIT 0")
        cursor = self.connection.execute(f"SELECT {select} FROM scored ORDER BY place")
        rows = cursor.fetchall()
        numbers = slice(0 if model.is_regression else 1, None)
        assert {type(cell) for row in rows for cell in row[numbers]} == {float}
        names = [column[0] for column in cursor.description]
        return names, [row[0] for row in rows], np.array([row[1:] for row in rows])


@pytest.fixture(
    scope="module", params=["duckdb", "sqlite", pytest.param("postgres", marks=needs_postgres)]
)
def db(request):
    with closing(CONNECT[request.param]()) as connection:
        if request.param == "postgres":
            # A prepared INSERT would keep the types of an earlier table.
            connection.autocommit, connection.prepare_threshold = True, None
            connection.execute("SET jit = off")
        yield Database(request.param, connection)


@pytest.mark.parametrize(
    "case",
    [
        *cases.params(cases.CASES),
        *cases.params(cases.LARGE_CASES, pytest.mark.slow),
        *cases.params(cases.REFERENCE_CASES, pytest.mark.slow, needs_reference),
    ],
)
def test_answers_are_those_of_predict(db, case):
    model, cells = case()
    db.load(cells)

    names, *answers = db.scored(model)

    assert names == ["predicted", *(f"p_{name}" for name in model.classes)]
    cases.assert_as_predict(model, cells, *answers)


@pytest.mark.parametrize("db", ["duckdb", "sqlite"], indirect=True)
@pytest.mark.parametrize("case", cases.params(cases.CASES))
def test_the_class_alone_is_the_first_column(db, case):
    model, cells = case()
    db.load(cells)
    alone = formatted(model, TreeFormat.SQL)

    rows = db.connection.execute(f"SELECT * FROM (SELECT {alone} FROM scored ORDER BY place)")

    assert [label for (label,) in rows.fetchall()] == db.scored(model)[1]


def test_a_regression_gives_its_number(db):
    db.load({"x": [1.0, 3.0, 3.0, None], "a": ["p", "p", "unseen", None]})
    for dialect in [db.dialect] if db.dialect == "postgres" else [None, db.dialect]:
        select = formatted(PRICES, TreeFormat.SQL, dialect=dialect)
        rows = db.connection.execute(f"SELECT {select} FROM scored ORDER BY place").fetchall()
        assert rows == [(96.5,), (108.5,), (101.5,), (95.75,)]


@pytest.mark.parametrize("case", cases.params(cases.HOSTILE_CASES))
def test_hostile_text_stays_text(db, case):
    model, cells = case()
    [(text, column)] = cells.items()
    escapes = {0x1B: r"\x1b", 0x202E: r"\u202e", 0x0D: r"\r", 0x85: r"\x85"}
    name = text if db.dialect == "postgres" else text.translate(escapes)
    db.load({name: column})

    names, *answers = db.scored(model)

    assert f"p_{name}" in names
    cases.assert_as_predict(model, cells, *answers)
    select = formatted(model, TreeFormat.SQL, dialect=db.dialect)
    assert select.startswith("-- SQL cannot spell") == (name != text)


def test_weather_by_hand(db):
    db.load({"outlook": ["foggy", "sunny"], "humidity": [90.0, None], "windy": [None, "TRUE"]})

    _, labels, probabilities = db.scored(train(WEATHER))

    # Of 14 days, 4 were overcast and 3 rainy without wind. Of 5 sunny ones, 2 were dry.
    assert probabilities[:, 1] == pytest.approx([(4 + 3) / 14, 2 / 5])
    assert labels == ["no", "no"]


@pytest.mark.parametrize("kind", ["DATE", "TEXT"])
def test_days_without_a_time(db, kind):
    db.load({"x": ["2020-02-29", "2020-03-01"]}, kind)
    assert db.scored(dated_tree("2020-02-29 23:59:59"))[1] == ["no", "yes"]


def test_an_absent_column_is_an_error(db):
    db.load({"outlook": ["sunny"], "windy": ["TRUE"]})
    with pytest.raises((duckdb.Error, sqlite3.Error, psycopg.Error), match="humidity"):
        db.scored(train(WEATHER))


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
@pytest.mark.parametrize("make", [cases.chain, cases.wide])
def test_size_grows_about_as_the_nodes_do(make, dialect):
    small, large = (len(formatted(make(n)[0], TreeFormat.SQL, dialect=dialect)) for n in (50, 200))
    assert large / small < 8  # 4 is linear, and 16 quadratic


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_reads_back_with_its_values(dialect):
    text = "x'); \"--\\"
    for model in (hostile_tree(text), hostile_model(text), hostile_whole_rows(text)):
        select = formatted(model, TreeFormat.SQL, dialect=dialect)
        [query] = sqlglot.parse(f"SELECT {select} FROM t", dialect)
        name = "x'__ _--_" if dialect == "bigquery" else text
        outputs = (f"p_{name if c == text else c}" for c in model.classes)
        assert query.named_selects == ["predicted", *outputs]
        columns = {column.name for column in query.find_all(sqlglot.exp.Column)}
        assert {each for each in columns if not re.fullmatch(r"ppdt|(ppdt_)?v\d+", each)} == {name}
        assert text in {literal.name for literal in query.find_all(sqlglot.exp.Literal)} or (
            dialect == "postgres"  # which spells a backslash by its code
        )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_names_a_regressions_number(dialect):
    select = formatted(PRICES, TreeFormat.SQL, dialect=dialect)
    [query] = sqlglot.parse(f"SELECT {select} FROM t", dialect)
    assert query.named_selects == ["predicted"]


def test_spark_finds_no_variable_to_substitute():
    select = formatted(hostile_tree("${name}"), TreeFormat.SQL, dialect="spark")

    assert "${" not in select
    assert select.splitlines()[0].endswith(r"Rename that column to `$\x7bname}`")


def test_python_has_the_options_and_a_dialect_implies_scores(tmp_path):
    (tmp_path / "model.json").write_text(formatted(LOANS, TreeFormat.JSON))
    model = load_model(tmp_path / "model.json")

    assert model.export("sql", scores=True) == model.export("sql", dialect="duckdb")
    assert model.export("sql", dialect="PostgreSQL") == model.export("sql", dialect="postgres")
    assert "p_yes" not in model.export("sql")
    assert 'name="p_yes"' in model.export("pmml")


@pytest.mark.parametrize(
    ("form", "options", "cause", "fix"),
    [
        ("sql", {"dialect": "oracle"}, "no SQL dialect named 'oracle'", "duckdb, sqlite"),
        ("sql", {"dialect": ""}, "no SQL dialect named ''", "postgres"),
        ("json", {"scores": True}, "--scores is for SQL", "--format sql"),
        ("pmml", {"scores": True}, "--scores is for SQL", "always has"),
        ("text", {"dialect": "spark"}, "--dialect is for SQL", "--format sql"),
        ("dot", {}, "no dot form", "pmml"),
    ],
)
def test_bad_combinations_are_refused_with_or_without_a_model(form, options, cause, fix):
    with pytest.raises(ConfigError, match=cause) as refused:
        require_form(TreeFormat(form), boosted=True, **options)
    assert fix in refused.value.fix
    with pytest.raises(ConfigError, match=cause):
        formatted(LOANS, TreeFormat(form), **options)


def test_sqlglot_is_not_loaded_until_it_is_needed():
    script = "import sys, ppdt_core.output; sys.exit('sqlglot' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)

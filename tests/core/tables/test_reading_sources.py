"""Parquet, xlsx, SQLite and PostgreSQL give the table that the clean CSV file gives."""

import os
import socket
import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager
from datetime import date, datetime
from pathlib import Path
from zipfile import ZipFile

import duckdb
import openpyxl
import pytest

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.output import TreeFormat, formatted
from ppdt_core.settings import validated
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_party.site.files import _FreshTable
from tests.support.engines import SERVER, needs_postgres, on_server
from tests.support.reading import content, read

CLEAN = """\
id,code,grade,size,day,seen,note,y
1,007,1,0.1234567890123456,2020-12-31,2020-01-02 03:04:05,"a,""b""\nc",1
2,7,2.5,1e-12,1999-02-01,2020-01-02,晴れ,0
30,,10,,,,NA,1
"""
HEADERS = CLEAN.partition("\n")[0].split(",")
ROWS = [
    (1.0, "007", 1.0, 0.1234567890123456, date(2020, 12, 31), datetime(2020, 1, 2, 3, 4, 5)),
    (2.0, " 7 ", 2.5, 1e-12, date(1999, 2, 1), datetime(2020, 1, 2)),
    (30.0, "", 10.0, None, None, None),
]
ENDS = [('a,"b"\nc', 1.0), ("晴れ", 0.0), ("NA", 1.0)]
ROWS = [row + end for row, end in zip(ROWS, ENDS, strict=True)]
TYPES = """id FLOAT8, code TEXT, grade DECIMAL(6, 2), size FLOAT8, day DATE, seen TIMESTAMP,
    note TEXT, y FLOAT4"""
ROLES = {"label": "y", "columns": {"code": "nominal", "grade": "nominal"}}


def parquet(folder, rows=ROWS, query="FROM t"):
    with duckdb.connect() as db:
        db.execute(f"CREATE TABLE t ({TYPES})")
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        db.sql(query).write_parquet(str(folder / "t.parquet"))
    return {"path": (folder / "t.parquet").rename(folder / "t'[1]*.PARQUET")}


def workbook(folder, **sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "t.xlsx")
    return {"path": folder / "t.xlsx"}


def xlsx(folder, rows=ROWS):
    table = [[None, *row] for row in [HEADERS, rows[0], [], [" "], *rows[1:]]]
    return workbook(folder, Data=[[None, "Patients"], [], *table])


def sqlite(folder, rows=ROWS):
    path = folder / "t #1?.db"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE IF NOT EXISTS t ({TYPES})")
        db.execute("DELETE FROM t")
        stored = [[str(v) if isinstance(v, date) else v for v in row] for row in rows]
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?)", stored)
    return {"path": path, "query": "SELECT * FROM t;"}


def postgres(folder, rows=ROWS):
    name = f"t{os.getpid()}"  # test workers share the server
    with on_server() as db:
        db.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({TYPES})")
        db.cursor().executemany(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * 8)})", rows)
    return {"postgres": SERVER, "query": f"SELECT * FROM {name} WHERE note LIKE '%';"}


DATABASES = [sqlite, pytest.param(postgres, marks=needs_postgres)]
SOURCES = [parquet, xlsx, *DATABASES]


def table_of(source, **settings):
    return read_table(TableSettings(**source | settings))


def tree(table):
    return formatted(plain.train(table, TrainingOptions(min_leaf=1)), TreeFormat.JSON)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("step", [1, -1])
def test_same_table_in_any_row_order(tmp_path, source, step):
    clean, found = read(tmp_path, CLEAN, **ROLES), table_of(source(tmp_path, ROWS[::step]), **ROLES)
    assert {name: cells[::step] for name, cells in content(found).items()} == content(clean)
    assert tree(found) == tree(clean)


@pytest.mark.parametrize("source", SOURCES)
def test_settings_apply_to_typed_cells(tmp_path, source):
    settings = {"missing": ["10", "1999-02-01"], "values": {"y": {"1": "yes"}}, "label": "y"}
    found = table_of(source(tmp_path), date_format="%d/%m/%Y", decimal=",", **settings)
    assert content(found) == content(read(tmp_path, CLEAN, **settings))


@pytest.mark.parametrize("source", ["parquet", "sqlite", pytest.param("pg", marks=needs_postgres)])
def test_doubles_survive(tmp_path, monkeypatch, source):
    monkeypatch.setenv("PGOPTIONS", "-c extra_float_digits=0")
    numbers = [0.1 + 0.2, 5e-324, 1.7976931348623157e308, -1 / 3, float("nan")]
    rows = [(*ROWS[0][:3], number, *ROWS[0][4:]) for number in numbers]
    make = {"parquet": parquet, "sqlite": sqlite, "pg": postgres}[source]
    assert content(table_of(make(tmp_path, rows)))["size"] == [*numbers[:-1], None]


@pytest.mark.parametrize("source", ["parquet", pytest.param("postgres", marks=needs_postgres)])
def test_zones_booleans_and_floats(tmp_path, source):
    query = "SELECT TIMESTAMPTZ '1970-01-02 14:00:00.5+02' AS a, true AS b, 0.1::FLOAT4 AS c"
    named = parquet(tmp_path, query=query) if source == "parquet" else {"postgres": SERVER}
    found = table_of(named, query=query if source == "postgres" else None)
    assert content(found) == {"a": [1.5], "b": ["true"], "c": [0.1]}


def test_parquet_infinity_is_not_a_number(tmp_path):
    query = "SELECT CASE WHEN range = 25 THEN 'inf'::DOUBLE ELSE range END AS x FROM range(30)"
    with pytest.raises(DataError, match=r"row 26.*'inf' is not a number"):
        table_of(parquet(tmp_path, query=query))


def test_sheets(tmp_path):
    book = workbook(tmp_path, A=[["x"], [True]], B=[["p", "q"], ["x", "y"], [1, 2]], C=[])
    assert content(table_of(book, sheet="a")) == {"x": ["TRUE"]}
    assert content(table_of(book, sheet="B", skip=1)) == {"x": [1], "y": [2]}
    assert content(table_of(book, label="q", skip=0)) == {"p": ["x", "1"], "q": ["y", "2"]}
    with pytest.raises(DataError, match="several"):
        table_of(book, label="x")
    for sheet, message in [(None, "several.*`sheet`.*'A', 'B'"), ("D", "no sheet"), ("C", "empty")]:
        with pytest.raises(DataError, match=message):
            table_of(book, sheet=sheet)


@pytest.mark.parametrize("margin", [[], [None]])
@pytest.mark.parametrize("top", [[], [HEADERS]])
def test_a_sheet_without_a_header(tmp_path, margin, top):
    book = workbook(tmp_path, S=[["Patients"], *([*margin, *row] for row in [*top, *ROWS])])
    with pytest.raises(DataError, match="8 columns, but `header` names 6"):
        table_of(book, header=HEADERS[2:], skip=1)
    found = table_of(book, header=HEADERS, skip=1, **ROLES)
    assert content(found) == content(read(tmp_path, CLEAN, **ROLES))


@pytest.mark.parametrize("source", [parquet, *DATABASES])
def test_sources_with_names_refuse_a_header(tmp_path, source):
    with pytest.raises(DataError, match=r"names its own columns.*Remove `header`"):
        table_of(source(tmp_path), header=list("abcdefgh"))


def test_escapes_in_a_sheet(tmp_path):
    rows = [["y_x000D_"], ["yes"], ["yes_x000D_"], ["a_x000d_\nb"], ["a\nb"], ["p_x0041_"]]
    found = table_of(workbook(tmp_path, S=rows), label="y")
    assert content(found) == {"y": ["yes", "yes", "a\nb", "a\nb", "p_x0041_"]}


def test_a_strict_workbook(tmp_path):
    usual, strict = xlsx(tmp_path), tmp_path / "strict.xlsx"
    with ZipFile(usual["path"]) as old, ZipFile(strict, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            for space in (b"spreadsheetml", b"officeDocument"):
                transitional = b"schemas.openxmlformats.org/%s/2006" % space
                part = part.replace(transitional, b"purl.oclc.org/ooxml/" + space)
            new.writestr(name, part)
    with pytest.raises(DataError, match=r"Strict Open XML.*type Excel Workbook"):
        table_of({"path": strict})
    assert content(table_of(usual, **ROLES)) == content(read(tmp_path, CLEAN, **ROLES))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["x"], *[[1]] * 19, ["#DIV/0!"]], "row 20.*'#DIV/0!' is not a number"),
        ([["x", "X"], [1, 2]], "repeat the header"),
        ([["x", "y"], [1, 2], [1, 2, 3]], "column 3 has a blank header"),
        ([["x", "y", "z"], [1, 2, 3], [1, 2, 3, 4]], "column 4 has a blank header"),
    ],
)
def test_sheet_errors(tmp_path, rows, message):
    with pytest.raises(DataError, match=f"sheet 'S'.*{message}"):
        table_of(workbook(tmp_path, S=rows))


@pytest.mark.parametrize(
    ("name", "query", "message"),
    [
        ("t.parquet", None, "not a readable Parquet"),
        ("t.xlsx", None, "not a readable xlsx"),
        ("t.xls", None, "Save it as xlsx"),
        ("t.db", None, "Set `query`"),
        ("t.db", "SELECT * FROM t", "not a database.*`path`"),
    ],
)
def test_wrong_files(tmp_path, name, query, message):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises((DataError, ConfigError), match=message):
        table_of({"path": tmp_path / name, "query": query})


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.db", "t.arff", "t.sav"])
def test_absent_files(tmp_path, name):
    with pytest.raises(DataError, match="No such file"):
        table_of({"path": tmp_path / name, "query": "SELECT 1" if name == "t.db" else None})
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("source", DATABASES)
def test_wrong_queries_change_nothing(tmp_path, source):
    named = source(tmp_path)
    select = named["query"].rstrip(";")
    delete = select.replace("SELECT *", "DELETE")
    for query in ["SELECT * FROM absent", delete, f"{select}; COMMIT; {delete}"]:
        with pytest.raises(DataError, match=r"failed.*`query`"):
            table_of(named, query=query)
    with pytest.raises(DataError, match="no data rows"):
        table_of(named, query=f"{select} LIMIT 0")
    with pytest.raises(DataError, match="repeat the header"):
        table_of(named, query="SELECT 1 AS a, 2 AS a")
    assert table_of(named).rows == 3


@pytest.mark.parametrize("source", DATABASES)
def test_a_party_queries_afresh(tmp_path, source):
    fresh = _FreshTable("a", "data", TableSettings(**source(tmp_path)), None)
    assert fresh.get(None).rows == 3
    source(tmp_path, ROWS[:1])
    assert fresh.get(None).rows == 1


def test_a_party_sees_the_write_ahead_log(tmp_path):
    named = sqlite(tmp_path)
    with closing(sqlite3.connect(named["path"], isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        fresh = _FreshTable("a", "data", TableSettings(**named), None)
        assert fresh.get(None).rows == 3
        writer.execute("INSERT INTO t DEFAULT VALUES")  # a row of nulls is a row
        assert fresh.get(None).rows == 4


@contextmanager
def unprivileged():
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write to any folder
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("fix", ["write to its folder", "PRAGMA journal_mode = DELETE"])
def test_write_ahead_log_in_a_read_only_folder(fix):
    with tempfile.TemporaryDirectory() as name:  # other users cannot reach tmp_path
        folder = Path(name)
        named = sqlite(folder)
        clean = content(table_of(named))
        named["path"].chmod(0o644)
        with closing(sqlite3.connect(named["path"])) as owner:
            owner.execute("PRAGMA journal_mode = WAL")
        folder.chmod(0o555)
        with unprivileged(), pytest.raises(DataError, match=f"WAL mode.*{fix}"):
            table_of(named)
        folder.chmod(0o777)
        if fix.startswith("PRAGMA"):
            with closing(sqlite3.connect(named["path"])) as owner:
                owner.execute(fix)
            folder.chmod(0o555)
        with unprivileged():
            assert content(table_of(named)) == clean


@needs_postgres
@pytest.mark.parametrize("zone", ["", "+00"])
def test_the_last_timestamp_west_of_utc(tmp_path, monkeypatch, zone):
    monkeypatch.setenv("PGTZ", "America/New_York")
    query = f"SELECT TIMESTAMPTZ '9999-12-31 23:59:59{zone}' AS until"
    found = table_of({"postgres": SERVER, "query": query})
    assert content(found) == content(read(tmp_path, "until\n9999-12-31 23:59:59\n"))


@needs_postgres
@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_infinite_dates(monkeypatch, kind):
    monkeypatch.setenv("PGTZ", "UTC")
    ends = f"'{{1970-01-03, infinity, -infinity}}'::{kind}[]"
    named = {"postgres": SERVER, "query": f"SELECT 1 AS x, unnest({ends}) AS until"}
    with pytest.raises(DataError, match=r"row 2.*'infinity' is not a date.*`missing`"):
        table_of(named)
    assert content(table_of(named, missing=["infinity", "-infinity"]))["until"] == [2, None, None]
    assert content(table_of(named, columns={"until": "ignore"})) == {"x": [1, 1, 1]}


@needs_postgres
def test_wrong_password(monkeypatch):
    monkeypatch.setenv(SERVER["password_env"], "hunter2")
    with pytest.raises(DataError, match=r"authentication failed.*`password_env`") as raised:
        table_of({"postgres": SERVER, "query": "SELECT 1"})
    assert "hunter2" not in str(raised.value)


LOCAL = {"host": "127.0.0.1", "database": "d", "user": "u"}


def test_no_server():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        server = LOCAL | {"port": silent.getsockname()[1]}
        with pytest.raises(DataError, match=r"Cannot connect.*`postgres`"):
            table_of({"postgres": server, "query": "SELECT 1"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"postgres": LOCAL | {"password": "hunter2"}, "query": "q"}, "password_env"),
        ({"postgres": LOCAL | {"password_env": "hunter2"}, "query": "q"}, "not set"),
        ({"postgres": LOCAL | {"host": "postgres://u:hunter2@h"}, "query": "q"}, "not a URL"),
        ({"postgres": LOCAL}, "needs a `query`"),
        ({"postgres": LOCAL, "query": "q", "path": "t.db"}, "either `path`"),
        ({}, "either `path`"),
        ({"path": "t.csv", "sheet": "S"}, "`sheet` is only"),
    ],
)
def test_wrong_sources(settings, message):
    with pytest.raises(ConfigError, match=message) as raised:
        read_table(validated(TableSettings, settings, "party.yaml"))
    assert "hunter2" not in str(raised.value)


def test_another_file_keeps_only_what_applies():
    queried = TableSettings(postgres=LOCAL, query="q", label="y")
    assert queried.at_path(Path("t.csv")) == TableSettings(path="t.csv", label="y")
    assert queried.at_path(Path("t.db")) == TableSettings(path="t.db", query="q", label="y")
    assert TableSettings(path="t.xlsx", sheet="S").at_path(Path("t.csv")).sheet is None


@pytest.mark.parametrize(
    ("module", "extra", "source"),
    [
        ("openpyxl", "xlsx", {"path": "t.xlsx"}),
        ("psycopg", "postgres", {"postgres": LOCAL, "query": "q"}),
    ],
)
def test_missing_driver(monkeypatch, module, extra, source):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=rf"pip install '\.\[{extra}\]'"):
        table_of(source)

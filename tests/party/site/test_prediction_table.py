import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from ppdt_core.errors import DataError
from ppdt_core.model.schema import NumericFeature
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.reader import read_records
from ppdt_party.site import prediction_table
from ppdt_party.site.files import FileTables
from ppdt_party.site.lookup import NoRow, look_up, unscorable_rows
from tests.support.engines import POSTGRES, SERVER, on_server

UNKNOWN, REPEATED, UNREADABLE = NoRow
FOREST = SimpleNamespace(
    categories={},
    dates=(),
    classes=(),
    case_sensitive=(),
    is_whole_row_tree=False,
    features=lambda: {"x": NumericFeature("x", [5.0])},
)
PIECE = SimpleNamespace(
    forest=FOREST, training_identity="model", training=SimpleNamespace(min_branch=1)
)


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(prediction_table, "QUIET_SECONDS_IF_CUT", 0.02)


def tables_of(**settings):
    config = SimpleNamespace(
        name="p1",
        policy=SimpleNamespace(partition=None),
        table=TableSettings(**settings),
        prediction_table=None,
        holdout_table=None,
        study=None,
    )
    return FileTables(config)


def answers(table, ids):
    """Each ID's number as text, or why it has none."""
    found, numbers = look_up("p1", table, ids), table.features[0].numbers
    return [NoRow(why) if why else f"{numbers[row]:g}" for row, why in zip(*found, strict=True)]


def asked(tables, *ids):
    return answers(tables.prediction(PIECE, ids), ids)


def read(tmp_path, text, kind="numeric", **settings):
    (path := tmp_path / "t.csv").write_text(text)
    return read_records(TableSettings(path=path, columns={"x": kind}, **settings), ["x"])


@pytest.mark.parametrize("in_place", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_bad_row_affects_only_its_own_record(tmp_path, caplog, in_place):
    lines = [
        *("id,x,other", "a,1,p", "b,n/a,p", "c,NA,p", "d,4,p", "d,4.0,q", "e,5,p", "e,6,p", ",7,p"),
        *("f,8", "", "g,9,p,q", 'h,"10,p', "i,11,p", 'j,12,"two\nlines",q', "k,13,p", "k,14"),
        *("l,inf,p", 'm,15,"say "hi" twice"', "id,x,other", "n,16,n/a"),
    ]
    (path := tmp_path / "t.csv").write_text("\n".join(lines) + "\n")
    tables = tables_of(path=path, in_place=in_place)
    expected = dict.fromkeys("bfghjklm", UNREADABLE) | {"e": REPEATED, "z": UNKNOWN, "": UNKNOWN}
    expected |= {"a": "1", "c": "nan", "d": "4", "i": "11", "n": "16"}
    assert dict(zip(expected, asked(tables, *expected), strict=True)) == expected
    assert tables.prediction(PIECE) is tables.prediction(PIECE, ["a"])
    for place in ("data row 2: 'x'", "data rows 6, 7,", "for data row 8,", "line 12 has more"):
        assert caplog.text.count(place) == 1
    assert "data row 16: 'x'" in caplog.text


def test_a_ragged_line_spoils_its_record_wherever_the_cells_have_shifted(tmp_path):
    table = read(tmp_path, "name,id,x\nAnn,a,1\nBo,b,2\nLee, Bo,b,3\nc,4\nDi,d,5\n")
    assert answers(table, [*"abcd"]) == ["1", UNREADABLE, UNREADABLE, "5"]


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("numeric", ["1,5", "2,5", "3.5", "1,250"], ["1.5", "2.5", UNREADABLE, "1.25"]),
        ("numeric", ["1", "1.234"], ["1", UNREADABLE]),
        ("numeric", ["n/a"], [UNREADABLE]),
        ("date", ["1970-01-03", "03/04/1970", "soon"], ["2", UNREADABLE, UNREADABLE]),
        ("date", ["1970-01-03", "1/1/70"], ["2", UNREADABLE]),
        ("date", ["14/01/1970", "02/01/1970", "31/02/1970"], ["13", "1", UNREADABLE]),
        ("date", ["14/01/1970", "15/01/1970", "01/16/1970"], ["13", "14", UNREADABLE]),
    ],
)
def test_one_odd_cell_does_not_change_how_the_others_are_read(tmp_path, kind, cells, expected):
    text = "id;x\n" + "".join(f"r{n};{cell}\n" for n, cell in enumerate(cells))
    assert answers(read(tmp_path, text, kind), [f"r{n}" for n in range(len(cells))]) == expected


def test_a_stray_id_does_not_change_how_whole_floats_are_asked_for(tmp_path):
    rounded = str(2**53 + 2)
    (path := tmp_path / "t.csv").write_text(f"id,x\n11.0,1\nnew,2\n9.0,3\n{rounded}.0,4\n")
    found = asked(tables_of(path=path), "11", "11.0", "new", "9", rounded)
    assert found == ["1", "1", "2", "3", UNKNOWN]


@pytest.mark.parametrize("kind", ["numeric", "nominal"])
def test_bytes_in_another_encoding_spoil_only_their_record(tmp_path, kind):
    rows = b"a,1,p\nb,2\xe4,p\nc,3,\xfc\nd\xe9,4,p\n" + "\ufffd,5,p\n".encode()
    (path := tmp_path / "t.csv").write_bytes(b"id,x,other\n" + rows)
    settings = TableSettings(path=path, columns={"x": kind})
    table = read_records(settings, ["x"])
    found = look_up("p1", table, [*"abcd\ufffd"])
    assert found.reasons.tolist() == [0, UNREADABLE, 0, UNKNOWN, 0]
    assert "data row 4: 'id' is not utf-8 text" in next(unscorable_rows(table))
    path.write_bytes(b"id,x,Gr\xf6\xdfe\n" + rows)
    with pytest.raises(DataError, match="header is not utf-8 text"):
        read_records(settings, ["x"])


def test_an_id_that_may_have_been_rounded_is_nobodys(tmp_path):
    table = read(tmp_path, "id,x\n1,1\n1.2e+17,2\n")
    assert answers(table, ["1", "1.2e+17"]) == ["1", UNKNOWN]
    assert "data row 2: 'id' may have been rounded" in next(unscorable_rows(table))


@pytest.mark.parametrize(
    ("kind", "text", "advice"),
    [
        ("numeric", 'id,x\na,"1.000,5"\nb,"2,5"\nc,"3,5"\nd,1.234\ne,1\nf,2\ng,3\n', "decimal"),
        ("numeric", "id,x\na,5 mg\nb,6 mg\nc,7 mg\n", "not a number"),
        ("date", "id,x\na,01/02/2020\nb,03/04/2020\nc,05/06/2020\n", "date_format"),
        ("numeric", "id,y\na,1\n", "no column 'x'"),
        ("numeric", "id,x\na,1,2\nb,1,2\nc,1,2\n", "line 2 has more cells"),
    ],
)
def test_a_table_in_another_format_is_an_error(tmp_path, kind, text, advice):
    with pytest.raises(DataError, match=advice):
        read(tmp_path, text, kind)


def test_a_half_written_line_is_not_scored(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,x\na,1\n")
    tables = tables_of(path=path)
    assert asked(tables, "a", "b") == ["1", UNKNOWN]
    path.write_text("id,x\na,2\nb,12")
    assert asked(tables, "a", "b") == ["2", UNREADABLE]
    path.write_text("id,x\na,2\nb,12000\n")
    assert asked(tables, "a", "b") == ["2", "12000"]


def test_a_file_that_changes_while_it_is_read_is_read_again(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,x\na,1\n")

    def read_beside_a_writer(settings, *_):
        table = read_records(settings, ["x"])
        if table.rows == 1:
            path.write_text("id,x\na,1\nb,2\n")
        return table

    settings = TableSettings(path=path, columns={"x": "numeric"})
    watched = prediction_table.PredictionTable("p1", settings, read_beside_a_writer)
    assert answers(watched.get(PIECE, ["b"]), ["b"]) == ["2"]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["sqlite", POSTGRES])
@pytest.mark.parametrize(
    ("form", "kind", "other", "new", "copy"),
    [
        ("exact", "BIGINT", 1, "7", 7),
        ("exact", "TEXT", "1", "7", " 7"),
        ("exact", "TEXT", "a", "x'%s", "x'%s\u00a0"),
        ("caseless", "TEXT", "a", "Ab", "aB"),
        ("number", "TEXT", "1", "007", "7.0"),
        ("digits", "TEXT", "1", "23", "2-3"),
        ("email", "TEXT", "b@c.de", "A.B+x@gmail.com", "Ann <ab@googlemail.com>"),
    ],
)
def test_a_database_gives_a_new_row_and_its_copy_but_not_the_others(
    tmp_path, engine, form, kind, other, new, copy
):
    path, name = tmp_path / "t.db", f"t{abs(hash(tmp_path))}"
    is_sqlite = engine == "sqlite"

    def run(statement, *values):
        with (
            closing(sqlite3.connect(path, isolation_level=None)) if is_sqlite else on_server() as db
        ):
            db.execute(statement if is_sqlite else statement.replace("?", "%s"), values)

    run(f'CREATE TABLE {name} ("Key" {kind}, x TEXT)')
    run(f"INSERT INTO {name} VALUES (?, '1')", other)
    source = {"path": path} if is_sqlite else {"postgres": SERVER}
    query = f"SELECT * FROM {name} WHERE x NOT LIKE 'z%' -- all"
    tables = tables_of(**source, query=query, rename={"key": "id"}, id_format=form)
    assert tables.prediction(PIECE).rows == 1
    assert tables.prediction(PIECE, [new]).rows == 0
    assert asked(tables, new, "\0") == [UNKNOWN, UNKNOWN]
    run(f"INSERT INTO {name} VALUES (?, '2')", new)
    table = tables.prediction(PIECE, [new])
    assert (table.rows, answers(table, [new])) == (1, ["2"])
    run(f"INSERT INTO {name} VALUES (?, '3')", copy)
    assert asked(tables, new, str(other)) == [REPEATED, "1"]


def test_a_cell_that_spoils_its_record_is_not_said_to_be_taken_as_missing(tmp_path):
    (path := tmp_path / "new.csv").write_text("id,x\na,1\nb,n/a\nc,\nd,4\n")
    table = read_records(TableSettings(path=path, columns={"x": "numeric"}), ["x"])
    assert list(table.unreadable) == [1]
    assert any("1 in 'x'" in note for note in table.notes)

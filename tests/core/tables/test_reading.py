import gzip
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from pydantic import ValidationError

from ppdt_core.errors import DataError
from ppdt_core.tables.reading import TableSettings, read_table, write_table
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn
from tests.support.reading import cells, content, read

CLEAN = "sky,heat,play\nsun,1.5,no\nrain,?,yes\nnone,-20,\n"
EXPECTED = {"sky": ["sun", "rain", "none"], "heat": [1.5, None, -20], "play": ["no", "yes", None]}


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons-points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed-endings": CLEAN.replace("\n", "\r\n", 2),
    "no-last-newline": CLEAN.rstrip(),
    "spaces": CLEAN.replace(",", " ,\u00a0 "),
    "spaces-quotes": CLEAN.replace("1.5", '  "1.5" '),
    "empty-rows": "\n" + CLEAN.replace("\n", '\n\n,,\n  \n,\n"","",""\n,,,,\n'),
    "title": "Weather, by day\n\n" + CLEAN,
    "padded-title": "Weather,,\n,,\n" + CLEAN,
    "empty-column": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_forms_of_one_table(tmp_path: Path, form: str) -> None:
    assert content(read(tmp_path, SAME_TABLE[form], label=" PLAY")) == EXPECTED


def test_title_without_a_name_to_go_by(tmp_path: Path) -> None:
    assert content(read(tmp_path, "Weather;;\n" + SAME_TABLE["semicolons"])) == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_stated_format(tmp_path: Path, encoding: str) -> None:
    text = "a:b\nx:y\n€é:1,234\n".encode(encoding)
    table = read(tmp_path, text, encoding=encoding, delimiter=":", skip=1, decimal=",")
    assert content(table) == {"x": ["€é"], "y": [1.234]}


def test_gzip_and_patterns_in_the_name(tmp_path: Path) -> None:
    path = tmp_path / "t'[1]*.csv.gz"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    (tmp_path / "t'1x.csv.gz").write_bytes(gzip.compress(b"other\n1\n"))
    assert content(read_table(TableSettings(path=path))) == EXPECTED
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(DataError, match="not a complete gzip"):
        read_table(TableSettings(path=path))


def test_text_stays_text(tmp_path: Path) -> None:
    text = 'a"b,x\'); DROP TABLE t;--,天気\n"1,\r\n""2""",#it\'s,晴れ\n5" disk,\\N,o\'no\n'
    assert content(read(tmp_path, text, missing=["o'no"])) == {
        'a"b': ['1,\n"2"', '5" disk'],
        "x'); DROP TABLE t;--": ["#it's", "\\N"],
        "天気": ["晴れ", None],
    }


def test_values_are_composed_and_in_code_point_order(tmp_path: Path) -> None:
    values = ["😀", "b", "\uff21", "é", "B", "10", "9"]
    text = "\n".join(["y", *values, "e\u0301"])
    label = read(tmp_path, text, label="y", case_sensitive=True).label
    assert label is not None
    assert label.values == tuple(sorted(values))


def test_ids_and_classes_are_text(tmp_path: Path) -> None:
    text = "ID,y\n007,1\n7,1.0\nNA,NA\n,2\n"
    table = read(tmp_path, text, label="y", case_sensitive=True)
    assert (table.rows, table.features) == (4, ())
    assert content(table) == {"ID": ["007", "7", "NA", None], "y": ["1", "1.0", None, "2"]}
    assert [column.name for column in read(tmp_path, text, id="Y").ids] == ["y"]
    assert read(tmp_path, text, id=()).ids == ()


def test_types(tmp_path: Path) -> None:
    text = "a,b,c,d,e,f,g\n1,1,,,1,1,1_0\n2,2,?,?,nan,inf,+-1\n"
    table = read(tmp_path, text, columns={"A": "nominal", "b": "ignore", "c": "numeric"})
    assert [c.name for c in table.features if isinstance(c, NumericColumn)] == ["c"]
    assert content(table) == {
        "a": ["1", "2"],
        "c": [None, None],
        "d": [None, None],
        "e": ["1", "nan"],
        "f": ["1", "inf"],
        "g": ["1_0", "+-1"],
    }


def test_doubles_are_pythons(tmp_path: Path) -> None:
    texts = ["-0.0", "+.5", "5.", "1E3", "4.9e-324", "1e-999", "9007199254740993", "0." + "3" * 40]
    texts += [f"{x:.25e}" for x in np.random.default_rng(0).lognormal(0, 50, 500)]
    [column] = read(tmp_path, "\n".join(["x", *texts, " -99 "]), missing=["-99"]).features
    assert cells(column) == [*map(float, texts), None]
    assert not np.signbit(cells(column)[0])


def test_decimal_mark_comes_from_the_whole_table(tmp_path: Path) -> None:
    assert content(read(tmp_path, "a;b\n1,234;0,5\n")) == {"a": [1.234], "b": [0.5]}


def test_only(tmp_path: Path) -> None:
    settings: dict[str, Any] = {"label": "y", "columns": {"gone": "numeric", "b": "nominal"}}
    table = read(tmp_path, "id,a,b,c\n1,2,3,4\n", ["B", "a"], **settings)
    assert list(content(table).items()) == [("id", ["1"]), ("a", [2]), ("b", ["3"])]
    assert table.label is None


ERRORS: list[tuple[str | bytes, dict[str, Any], str]] = [
    ("", {}, "is empty"),
    (" \n,,\n", {}, "is empty"),
    ("a,b\n,\n", {}, "no data rows"),
    (CLEAN, {"label": "yes"}, "no class column 'yes'.*'sky', 'heat', 'play'.*`label`"),
    (CLEAN, {"id": "key"}, "no ID column 'key'.*`id`"),
    (CLEAN, {"columns": {"wind": "ignore"}}, "no column 'wind'.*`columns`"),
    (CLEAN, {"only": ["wind"]}, "no column 'wind'"),
    (CLEAN + "a,1,b,c", {}, "line 5 has more cells"),
    ('Title\na,b,c\n"x\ny",1,2\n\n3,4\n5,6,7\n', {}, "line 6 has fewer cells"),
    ("a,b\n1,2,3\n4,5,6\n", {"label": "b"}, "line 2 has more cells"),
    ("id\n1\n2,3\n", {}, "line 3 has more cells"),
    ('a,b\n1,2\n3,"4\n5,6\n', {}, "line 3 .*quote"),
    ('a,b\n1,"2"x\n5,6\n', {}, "line 2 .*quote"),
    ("a,A\n1,2\n", {}, "columns 1 and 2 repeat"),
    ("a,,c\n1,2,3\n", {}, "column 2 has a blank header"),
    ("a,\n1,2\n3,4\n", {}, "column 2 has a blank header"),
    (CLEAN + CLEAN, {}, "data row 4 repeats the header"),
    (CLEAN + "Total,-18.5,\n", {"label": "play"}, "data row 4.*row of totals"),
    (b"a,b\n1,2\n\xe9,3\n", {}, "line 3 is not utf-8.*`encoding`"),
    (CLEAN.encode("utf-16-le"), {}, "`encoding`"),
    ("a;b\nx;1,234\n", {}, "row 1, column 'b'.*ambiguous.*`decimal`"),
    ("a;b\nx;1.234\n", {}, "row 1, column 'b'.*ambiguous.*`decimal.*`thousands"),
    ("a;b\nx;1.5\ny;2,5\n", {}, "row 2, column 'b'.*ambiguous"),
    ('a,b\nx,7\ny,"1,234.5"\n', {}, "row 2, column 'b'.*ambiguous"),
    ("a\n" + "1\n" * 19 + "n/a\n", {}, "row 20, column 'a'.*`missing`.*`columns`.*--nominal"),
    ("a\n1\n1e999\n", {"columns": {"a": "numeric"}}, "row 2, column 'a'.*not a number"),
    ("a," * 1000 + "a\n", {}, "1,001 columns"),
    ("y\n" + "\n".join(f"k{n}" for n in range(1001)), {"label": "y"}, "1,001 different.*`label`"),
]


@pytest.mark.parametrize(("text", "settings", "message"), ERRORS, ids=[e[2] for e in ERRORS])
def test_errors(tmp_path: Path, text: str | bytes, settings: dict[str, Any], message: str) -> None:
    with pytest.raises(DataError, match=rf"t\.csv.*{message}"):
        read(tmp_path, text, **settings)


def test_fewer_numbers_than_95_percent_are_categories(tmp_path: Path) -> None:
    assert content(read(tmp_path, "a\n" + "1\n" * 18 + "more\n")) == {"a": ["1"] * 18 + ["more"]}


def test_row_limit(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("ppdt_core.tables.reading.reader.MAX_ROWS", 2)
    with pytest.raises(DataError, match="3 data rows, and the limit is 2"):
        read(tmp_path, CLEAN)


@pytest.mark.parametrize(("name", "cause"), [("absent.csv", "No such file"), ("", "directory")])
def test_not_a_file(tmp_path: Path, name: str, cause: str) -> None:
    with pytest.raises(DataError, match=f"{cause}.*`path`"):
        read_table(TableSettings(path=tmp_path / name))


@pytest.mark.parametrize(
    "settings", [{"delimiter": ",,"}, {"encoding": "hex"}, {"skip": -1}, {"id": "a", "label": "A"}]
)
def test_wrong_settings(settings: dict[str, Any]) -> None:
    with pytest.raises(ValidationError):
        TableSettings(path=Path("t.csv"), **settings)


@pytest.mark.parametrize("width", [1, 2])
def test_written_table_reads_back(tmp_path: Path, width: int) -> None:
    columns: list[Column] = [
        NumericColumn("x;y", np.array([3.0, np.nan, 0.1 + 0.2, 1e300, 5e-324])),
        NominalColumn('a,"b"', ("007", 'l\n"m",'), np.array([0, MISSING, 1, 0, 1], np.int32)),
    ]
    del columns[width:]
    rows = np.array([1, 4, 0, 3, 2, 1])
    path = tmp_path / "out.csv"
    write_table(path, columns, rows)

    stated: dict[str, Any] = dict(
        zip(["x;y", 'a,"b"'][:width], ["numeric", "nominal"], strict=False)
    )
    table = read_table(TableSettings(path=path, columns=stated))
    assert content(table) == {c.name: [cells(c)[row] for row in rows] for c in columns}
    assert ("\n3\n", "\n3,007\n")[width - 1] in path.read_text()


def test_the_readers_threads_import_no_part_of_numpy(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    script = """
import sys
from ppdt_core.tables.reading import TableSettings, read_table
before = set(sys.modules)
read_table(TableSettings(path="t.csv"))
print([name for name in set(sys.modules) - before if name.startswith("numpy.")])
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"[]\n"

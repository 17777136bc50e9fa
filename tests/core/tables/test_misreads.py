"""Tables that could be misread in silence. A fix is followed as its message spells it."""

import re
import shlex
from dataclasses import replace
from datetime import date, timedelta

import duckdb
import pytest
import yaml

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.settings import load_settings
from ppdt_core.tables.reading import TableSettings, read_table, reader
from ppdt_core.tables.table import has_two_spellings
from ppdt_core.tables.warnings import warnings_of
from tests.support.reading import content, from_flags, read

ROWS = range(40)
LEVELS = [f"{5 + n * 7 % 23}.5" for n in ROWS]
DAYS = [date(1941, 3, 14) + timedelta(days=n * 397) for n in ROWS]
ISO = list(map(str, DAYS))
CLASSES = [("stay", "leave")[n % 2] for n in ROWS]


def text_of(x=LEVELS, y=CLASSES, delimiter=","):
    return "".join(f'"{a}"{delimiter}{b}\n' for a, b in [("x", "y"), *zip(x, y, strict=True)])


def among(cells, *words, every=3):
    return [cell if n % every else words[n // every % len(words)] for n, cell in enumerate(cells)]


def table_of(folder, text, **settings):
    return read(folder, text, label="y", **settings)


def refusal(folder, text, **settings):
    with pytest.raises(DataError) as raised:
        table_of(folder, text, **settings)
    return str(raised.value)


def pasted(message):
    """The first setting that the message spells out."""
    return yaml.safe_load(re.search(r"`(\w+: [^`]+)`", message)[1])


def grouped(marks):
    return [f"{float(x) * 50_001:,.2f}".translate(str.maketrans(",.", marks)) for x in LEVELS]


LARGE = text_of([float(x) * 50_001 for x in LEVELS])
UNKNOWN = text_of(among(LEVELS, ""))
FIXED = {
    "bound": (text_of(among(LEVELS, "<4")), text_of(among(LEVELS, "4"))),
    "bounds": (text_of(among(LEVELS, "≥ 90", "<=4")), text_of(among(LEVELS, "90", "4"))),
    "one-bound": (text_of([*LEVELS[1:], "90+"]), text_of([*LEVELS[1:], "90"])),
    "null": (text_of(among(LEVELS, "NULL", "NA")), UNKNOWN),
    "words": (text_of(among(LEVELS, ".", "not done", "-")), UNKNOWN),
    "half": (text_of(among(LEVELS, "n.d.", every=2)), text_of(among(LEVELS, "", every=2))),
    "zero-date": (text_of(among(ISO, "0000-00-00")), text_of(among(ISO, ""))),
    "commas": (text_of(grouped(",.")), LARGE),
    "points": (text_of(grouped(".,"), delimiter=";"), LARGE),
    "spaces": (text_of(grouped("\u202f,"), delimiter=";"), LARGE),
    "apostrophes": (text_of(grouped("’.")), LARGE),
    "float-class": (text_of(y=among(["1"] * 40, "1.0")), text_of(y=["1"] * 40)),
    "zero-width": (text_of(y=among(CLASSES, "stay\u200b", "\ufeffleave")), text_of()),
    "two-spaces": (text_of(among(["a b"] * 40, "a  b")), text_of(["a b"] * 40)),
}


@pytest.mark.parametrize("kind", FIXED)
def test_the_suggested_setting_gives_the_clean_table(tmp_path, kind):
    text, clean = FIXED[kind]
    fixed = table_of(tmp_path, text, **pasted(refusal(tmp_path, text)))
    assert fixed.digest == table_of(tmp_path, clean).digest


@pytest.mark.parametrize("kind", ["bound", "null", "words", "points", "spaces"])
def test_the_suggested_flag_gives_the_clean_table(tmp_path, kind):
    text, clean = FIXED[kind]
    flag = shlex.split(re.search(r"\((--[^)]+)\)", refusal(tmp_path, text))[1])
    fixed = read_table(from_flags(tmp_path / "t.csv", "--label", "y", *flag))
    assert fixed.digest == table_of(tmp_path, clean).digest


def test_setting_missing_does_not_hide_na(tmp_path):
    text, clean = FIXED["null"]
    fix = pasted(refusal(tmp_path, text, missing=["NULL"]))
    assert table_of(tmp_path, text, **fix).digest == table_of(tmp_path, clean).digest
    assert "'NA' is a value" in table_of(tmp_path, "y\nNA\na\n", missing=["NULL"]).notes[0]


@pytest.mark.parametrize(
    ("x", "settings"),
    [
        (LEVELS, {}),
        (ISO, {}),
        (["2", "3", "4", "5more"] * 10, {}),
        (among(["1", "2"] * 20, "<1"), {}),
        (["1", "2", "3", "4", "x"] * 8, {"columns": {"x": "nominal"}}),
    ],
)
def test_clean_tables_are_quiet(tmp_path, x, settings):
    table = table_of(tmp_path, text_of(x), **settings)
    assert (warnings_of(table), table.notes) == ([], ())


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (text_of(among(LEVELS, "V27", "E909", "V45.1")), "nominal because of: 'E909'"),
        (text_of([f"{x} kg" for x in LEVELS]), "numbers with units"),
        (text_of([f"{day:%b %Y}" for day in DAYS]), "unknown form"),
        (text_of(ROWS), "looks like an ID"),
        (text_of([500 + 13 * n for n in ROWS]), "looks like an ID"),
        (text_of([7**n % 9973 for n in ROWS]).replace('"x"', "caseId"), "looks like an ID"),
        (text_of(y=among(CLASSES, "NULL")), "'y' has the value 'NULL'"),
        (text_of(among(CLASSES, "\\N")), "'x' has the value"),
        (text_of(y=[f"{day:%Y-%m-%d}" for day in DAYS]), "looks like a quantity"),
    ],
    ids=lambda text: text[:20],
)
def test_warnings(tmp_path, text, warning):
    assert warning in warnings_of(table_of(tmp_path, text))[0]


def test_sas_dates_and_typeset_minus(tmp_path):
    sas = text_of([f"{day:%d%b%Y}:00:00:00" for day in DAYS])
    assert table_of(tmp_path, sas).digest == table_of(tmp_path, text_of(ISO)).digest
    table = read(tmp_path, "a;b\n−1,5;−99\n2;1e−1\n", missing=["-99"])
    assert content(table) == {"a": [-1.5, 2], "b": [None, 0.1]}


def test_thousands_must_group_by_three(tmp_path):
    assert "not a plain number" in refusal(tmp_path, 'x,y\n"1,5",a\n', thousands=",")
    with pytest.raises(ConfigError, match="different marks"):
        from_flags("t.csv", "--label", "y", "--thousands", ",", "--decimal", ",")


def test_codes_keep_their_zeros():
    assert not has_two_spellings(["7", "007", "250.1", "250.10", "1", "1,000", "10"])


def test_two_digit_years(tmp_path):
    text = text_of([f"{day:%d/%m/%y}" for day in DAYS])
    assert "`first_year`" in refusal(tmp_path, text)
    [warning] = table_of(tmp_path, text, date_format="%d/%m/%y").warnings
    assert re.search("future, up to 2068.*--first-year", warning)
    for form in (None, "%d/%m/%y"):
        fixed = table_of(tmp_path, text, date_format=form, first_year=1930)
        assert (fixed.digest, fixed.warnings) == (table_of(tmp_path, text_of(ISO)).digest, ())


def test_missing_cells_are_counted(tmp_path):
    text = text_of(among(["ZA"] * 40, "NA"))
    table = table_of(tmp_path, text)
    assert ("14 in 'x'" in table.notes[0], warnings_of(table)) == (True, [])
    assert table_of(tmp_path, text, values={"x": {"NA": "Namibia"}}).notes == ()


NAMED = {"id": ["01", "02"], "x": [5, 6], "y": ["a", "b"]}


@pytest.mark.parametrize(
    "text",
    [
        ",x,y\n01,5,a\n02,6,b\n",
        "Unnamed: 0,x,y\n01,5,a\n02,6,b\n",
        '"x"\t"y"\n"01"\t5\t"a"\n"02"\t6\t"b"\n',
        '"","id","x","y"\n"1","01",5,"a"\n"2","02",6,"b"\n',
    ],
)
def test_row_names(tmp_path, text):
    table = table_of(tmp_path, text)
    assert (content(table), len(table.ids)) == (NAMED, 1)
    assert "row names" in table.notes[0]


def test_doubtful_row_names(tmp_path):
    assert "blank header" in refusal(tmp_path, ",x,y\n1,5,a\n1,6,b\n")
    text = "x,y\n01,5,a\n02,6,b\n"
    fix = pasted(refusal(tmp_path, text))
    assert content(table_of(tmp_path, text, header=["id", "x", "y"], **fix)) == NAMED


def test_parquet_index(tmp_path):
    path, index = tmp_path / "t.parquet", "__index_level_0__"
    duckdb.execute(f"COPY (SELECT 5 AS x, 8 AS {index}) TO '{path}'")
    assert content(read_table(TableSettings(path=path))) == {"id": ["8"], "x": [5]}
    assert content(read_table(TableSettings(path=path, id="x"))) == {"x": ["5"]}
    assert content(read_table(TableSettings(path=path, id=index))) == {index: ["8"], "x": [5]}
    with pytest.raises(DataError, match="names its own columns"):
        read_table(TableSettings(path=path, header=["a", "b"]))


def test_no_header(tmp_path):
    clean = table_of(tmp_path, text_of()).digest
    assert table_of(tmp_path, text_of(), header=["x", "y"]).digest == clean
    text = text_of(delimiter=";").partition("\n")[2]
    assert "--header A,B,C" in refusal(tmp_path, text)
    with pytest.raises(DataError, match=r"no header.*--header"):
        read(tmp_path, text, label="stay")
    assert "names 3 columns" in refusal(tmp_path, text, header=["x", "y", "z"])
    settings = from_flags(tmp_path / "t.csv", "--label", "y", "--header", "x,y")
    assert read_table(settings).digest == clean


@pytest.mark.parametrize("line", ["missing: [NULL]", "missing: NULL", "values: {x: {null: a}}"])
def test_bare_null_in_yaml(tmp_path, line):
    (tmp_path / "t.yaml").write_text(f"path: t.csv\n{line}\n")
    with pytest.raises(ConfigError, match='quote it, as "NULL"'):
        load_settings(TableSettings, tmp_path / "t.yaml")


def test_declared_types_yield_to_the_settings(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    settings = TableSettings(path=tmp_path / "t.csv", columns={"b": "numeric"})
    with reader.open_cells(settings, set()) as cells:
        declared = replace(cells, texts=("'1'", "'2'"), kinds={0: "nominal", 1: "nominal"})
        assert content(reader.read_cells(declared, settings, None)[0]) == {"a": ["1"], "b": [2]}

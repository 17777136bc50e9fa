"""Dates, mapped values, spellings, and what `check` and the flags make of them."""

from datetime import datetime

import numpy as np
import pytest
from pydantic import ValidationError

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.tables.reading import TableSettings, read_table, write_table
from ppdt_core.tables.table import Kind, NumericColumn, kind_of
from ppdt_party.site.overview import table_overview
from tests.support.reading import cells, content, from_flags, read


def days(*parts):
    return (datetime(*parts) - datetime(1970, 1, 1)).total_seconds() / 86_400


def column(*texts):
    return "x\n" + "".join(f'"{text}"\n' for text in texts)


@pytest.mark.parametrize(
    "form",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y"],
        *["%b %d, %Y", "%d-%b-%Y", "%d%b%Y", "%A, %B %d, %Y", "%Y年%m月%d日", "%Y-%m-%d %H:%M:%S"],
    ],
)
def test_forms_of_dates(tmp_path, form):
    texts = [datetime(*date).strftime(form) for date in [(1969, 2, 1), (2020, 12, 31)]]
    [found] = read(tmp_path, column(*texts, "?")).features
    assert kind_of(found) is Kind.DATE
    assert cells(found) == [days(1969, 2, 1), days(2020, 12, 31), None]


def test_times_are_whole_seconds_in_utc(tmp_path):
    texts = ["2020-12-31 15:04:05", "2020-12-31T15:04:05.9Z", "2020-12-31T17:34:05+02:30"]
    texts += ["12/31/2020 3:04:05 PM", "31st December 2020, 15:04:05"]
    assert content(read(tmp_path, column(*texts))) == {"x": [days(2020, 12, 31, 15, 4, 5)] * 5}


@pytest.mark.parametrize(
    ("text", "form"),
    [("01/02/2020", "%d/%m/%Y"), ("2.1.2020", "%m/%d/%Y"), ("1/2/20", "%d/%m/%y")],
)
def test_date_format_settles_it(tmp_path, text, form):
    table = read(tmp_path, column(text, "2020-02-01"), date_format=form)
    assert content(table) == {"x": [days(2020, 2, 1)] * 2}


def test_digits_are_dates_only_when_stated(tmp_path):
    assert content(read(tmp_path, "x\n20200201")) == {"x": [20200201]}
    table = read(tmp_path, "x\n20200201", columns={"x": "date"}, date_format="%Y%m%d")
    assert content(table) == {"x": [days(2020, 2, 1)]}


@pytest.mark.parametrize("texts", [["1.2.10", "1.3.11"], ["1234-56-78"], ["May", "June"]])
def test_lookalikes_are_categories(tmp_path, texts):
    assert content(read(tmp_path, column(*texts))) == {"x": texts}


def test_written_dates_read_back(tmp_path):
    numbers = [days(1, 1, 1), np.nan, days(1969, 12, 31, 23, 59, 59), days(9999, 12, 31, 1, 2, 3)]
    written = NumericColumn("x", np.array(numbers), dates=True)
    for rows in ([0, 1, 2, 3], [2, 3], [1]):
        write_table(tmp_path / "t.csv", [written], np.array(rows))
        settings = TableSettings(path=tmp_path / "t.csv", columns={"x": "date"})
        [found] = read_table(settings, only=["x"]).features
        assert kind_of(found) is Kind.DATE
        assert cells(found) == [cells(written)[row] for row in rows]


ERRORS = [
    (column("1/1/2020", "01/02/2020"), {}, "row 2.*swapped.*`date_format`"),
    (column("13/1/2020", "1/13/2020"), {}, "row 2.*month first, but data row 1"),
    (column("1/13/2020"), {"date_format": "%d/%m/%Y"}, "row 1.*another order"),
    (column("31/12/20"), {}, "two digits.*`date_format`"),
    (column(*["2020-01-01"] * 19, "soon"), {}, "row 20.*'soon' is not a date.*`missing`"),
    (column("soon", *["Dec 1, 2020"] * 19), {}, "row 1.*'soon' is not a date"),
    (column(*["2020-01-01"] * 19, "2020-02-30"), {}, "row 20.*not a date"),
    (column("7"), {"columns": {"x": "date"}}, "stated to hold dates"),
    (column("sun", "SUN", "sun"), {}, "row 2.*letter case.*`values`.*`case_sensitive"),
    (column("no", "No", "no"), {"label": "x"}, "row 2.*letter case"),
    (column("sun", "sun", "sun."), {}, "row 3.*final period"),
    (column("ｓｕｎ", "sun", "sun"), {}, "row 1.*width"),
    ("a,b,y\n,kg,\nx,1,p\nz,2,q\n", {"label": "y"}, "row 1, column 'b'.*units"),
    ("b,y\nkg,\n" + "1,p\n" * 30, {"label": "y"}, "row 1, column 'b'.*units"),
    (column("a"), {"values": {"z": {}}}, "no column 'z'.*`values`"),
    # Past the lines that the loader samples.
    ("x\n" + "1\n" * 300 + "nan\n", {}, "row 301.*'nan' is not a number"),
    ("x\n" + "1\n" * 300 + "1_0\n", {}, "row 301.*'1_0' is not a number"),
    ("x\n" + "1\n" * 300 + "+-1\n", {}, "row 301.*not a plain number"),
    ("x\n" + "1\n" * 300 + "-inf\n", {}, "row 301.*'-inf' is not a number"),
    ("x;y\n" + "1,5;2\n" * 300 + "1,5;2.5\n", {}, "ambiguous.*`decimal`"),
    ("x;y\n" + "1,5;a\n" * 300 + "1.5;a\n", {"decimal": ","}, "row 301.*ambiguous"),
]


@pytest.mark.parametrize(("text", "settings", "message"), ERRORS, ids=[e[2] for e in ERRORS])
def test_errors(tmp_path, text, settings, message):
    with pytest.raises(DataError, match=rf"t\.csv.*{message}"):
        read(tmp_path, text, **settings)


@pytest.mark.parametrize("last", [" ? ,a ", '""," a"', '?,"a\n"', "NA,a\t", ",\u00a0a"])
def test_late_padding_is_removed(tmp_path, last):
    table = read(tmp_path, "x,y\n" + "1,a\n" * 300 + last)
    assert content(table) == {"x": [1] * 300 + [None], "y": ["a"] * 301}


def test_late_decimal_comma(tmp_path):
    table = read(tmp_path, "x;y\n" + "1,5;2\n" * 300 + "1,234;2,5\n")
    assert content(table) == {"x": [1.5] * 300 + [1.234], "y": [2] * 300 + [2.5]}


def test_late_words_keep_the_spelling_of_numbers(tmp_path):
    texts = ["007"] * 300 + ["more"] * 30
    assert content(read(tmp_path, column(*texts))) == {"x": texts}


@pytest.mark.parametrize("form", ["dd/mm/yyyy", "%d/%m", "%Y%Q", "%Y%m%m"])
def test_wrong_date_format(tmp_path, form):
    with pytest.raises(ValidationError, match="%d/%m/%Y"):
        TableSettings(path=tmp_path, date_format=form)


def test_values_are_mapped_once_before_typing(tmp_path):
    values = {"sex": {"M": "m", "m": "f", "x": None}, "N": {"none": "0", "": "9"}, "y": {"1": "ok"}}
    text = "s,n,y\nM,none,1\nm,2,0\nx,,1\n"
    table = read(tmp_path, text, label="y", rename={"s": "sex"}, values=values)
    assert content(table) == {"sex": ["m", "f", None], "n": [0, 2, 9], "y": ["ok", "0", "ok"]}
    assert content(read(tmp_path, "n\nnone\n", ["n"], values=values)) == {"n": [0]}


def test_case_may_matter(tmp_path):
    assert content(read(tmp_path, column("a", "A"), case_sensitive=True)) == {"x": ["a", "A"]}
    assert content(read(tmp_path, column("a", "A"), id="x")) == {"x": ["a", "A"]}


def test_check_counts_a_single_value_in_the_singular(tmp_path):
    assert " 1 value, 0 missing: a" in table_overview(read(tmp_path, column("a", "a")))


def test_check_shows_dates_and_warns(tmp_path):
    rows = [
        f"2020-01-{n + 1:02},p{n},{n},{n * n},{'ab'[n < 2]},{n % 9 if n > 3 else 'n/a'},{n % 2}"
        for n in range(30)
    ]
    table = read(tmp_path, "\n".join(["day,name,row,size,kind,dose,y", *rows]), label="y")
    lines = table_overview(table).splitlines()
    assert lines[1] == "day   date     30 values, 0 missing: 2020-01-01 to 2020-01-30"
    expected = ["5 rows: b.", "'dose' has 10 rare values", "of: 'n/a'."]
    expected += ["'name' looks like an ID", "'row' looks like an ID"]
    expected += ["'dose' has the value 'n/a'"]
    assert all(part in line for part, line in zip(expected, lines[8:], strict=True))


def test_flags_override_the_settings_file(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n1/2/2020,<=5.\n1/2/2020,no\n1/2/2020,NO\n")
    saved = tmp_path / "table.yaml"
    saved.write_text("path: t.csv\nlabel: y\ncolumns: {DAY: ignore}\nvalues: {Y: {no: n}}\n")
    more = "--rename a=day --dates day --date-format %d/%m/%Y --map y:<=5.=<=5 --case-sensitive"
    settings = from_flags("--settings", saved, *more.split())
    assert settings.case_sensitive
    assert content(read_table(settings)) == {"day": [days(2020, 2, 1)] * 3, "y": ["<=5", "n", "NO"]}


def test_flags_name_the_source(tmp_path):
    assert from_flags("t.xlsx", "--label", "y", "--sheet", "S").sheet == "S"
    saved = tmp_path / "table.yaml"
    saved.write_text("postgres: {host: 127.0.0.1, database: d, user: u}\nlabel: y\n")
    assert from_flags("--settings", saved, "--query", "SELECT 1").postgres.port == 5432
    assert from_flags("t.csv", "--settings", saved).postgres is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("t.csv", "--label"), ("--label y", "No table"), ("t.csv --label y --map a=b", "COLUMN:OLD")],
)
def test_incomplete_flags(arguments, message):
    with pytest.raises(ConfigError, match=message):
        from_flags(*arguments.split())

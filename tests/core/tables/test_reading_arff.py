"""An ARFF file gives the table that it declares."""

import gzip
from datetime import date

import pytest

from ppdt_core.errors import DataError
from ppdt_core.tables.reading import TableSettings, read_table
from tests.support.reading import content, read

ARFF = r"""% Visits, made up
@relation 'ward visits'

@attribute 'body heat' real
@attribute ward {1, 2, 10}
@attribute zip string
@attribute day date "dd/MM/yyyy"
@attribute y {well, 'it\'s 5%, {bad}'}
@data
36.5,2,007,01/02/2020,well
0,1,7,?,"it's 5%, {bad}"
?,10,?,01/01/1970,well
"""
CLEAN = """\
body heat,ward,zip,day,y
36.5,2,007,2020-02-01,well
0,1,7,,"it's 5%, {bad}"
,10,,1970-01-01,well
"""
HEADER = ARFF.partition("36.5")[0]
SPARSE = r"""{0 36.5, 1 2, 2 007, 3 01/02/2020}
{2 7,3 ?,4 'it\'s 5%, {bad}'}, {1}
{ 0 ?, 1 10 }
"""


def arff(folder, text, name="t.arff", **settings):
    data = text.encode(settings.get("encoding", "utf-8"))
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return content(read_table(TableSettings(path=folder / name, **settings)))


@pytest.fixture
def clean(tmp_path):
    return content(read(tmp_path, CLEAN, columns={"ward": "nominal", "zip": "nominal"}))


FORMS = {
    "plain": ARFF,
    "upper-case": ARFF.replace("@attribute", "@ATTRIBUTE").replace("real", "REAL"),
    "windows": "\ufeff" + ARFF.replace("\n", "\r\n"),
    "comments": ARFF.replace("\n", " % it's a note\n\n%\n"),
    "tabs": ARFF.replace("36.5,2,", " 36.5\t2 , ").replace("ward {", "ward{"),
    "range": ARFF.replace("real", "real [0, 45]"),
    "sparse": HEADER + SPARSE,
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(tmp_path, clean, form):
    assert arff(tmp_path, FORMS[form]) == clean


def test_gzip_and_settings(tmp_path, clean):
    assert arff(tmp_path, ARFF, "T.ARFF.gz", encoding="utf-16", decimal=",") == clean
    assert arff(tmp_path, ARFF, columns={"ward": "numeric"})["ward"] == [2, 1, 10]


@pytest.mark.parametrize(
    ("pattern", "cell", "days"),
    [
        ("", "1970-01-02T12:00:00", 1.5),
        ("yyyyMMdd", "19700201", 31),
        ("MM/dd/yyyy", "02/01/1970", 31),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"", "1970-01-02T14:00:00.000+0200", 1.5),
        ("'d MMM yyyy h:mm a'", "'2 Jan 1970 6:00 PM'", 1.75),
    ],
)
def test_dates(tmp_path, pattern, cell, days):
    assert arff(tmp_path, f"@attribute d date {pattern}\n@data\n{cell}") == {"d": [days]}


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("'body heat'", "body heat", "line 4 does not declare.*quotes"),
        ("'body heat'", "'body heat", "line 4 has a quote.*Close it"),
        ("{1, 2, 10}", "{1, 2}", "line 12 has '10'.*'ward'.*add it"),
        ("{1, 2, 10}", "{1, 2, 10", "line 5 does not declare"),
        ("zip string", "", "line 6 does not declare"),
        ("string", "relational", "line 6.*relational.*Flatten"),
        ("% Visits", "Visits", "line 1 is not part.*with %"),
        ("@data\n", "", "line 9 is not part.*@data"),
        ("7,?", "7,", "line 11 has 4 values for 5.*Write \\?"),
        ("36.5", "36,5", "line 10 has 6 values.*point"),
        ("36.5", "hot", "row 1.*'hot' is not a number"),
        ("01/02/2020", "31/02/2020", "row 1.*not a date"),
        ("1970,well", "1970,well,{2}", "line 12.*weight.*--weight"),
        ("?,10,?,01/01/1970,well", "{0 ?, 5 10}", "line 12.*sparse.*0 to 4"),
        ("?,10,?,01/01/1970,well", "{0 ?, 1 10", "line 12.*sparse"),
        (ARFF, "", "no @data"),
        (ARFF, HEADER, "no data rows"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_in_a_clean_file(tmp_path, right, wrong, message):
    with pytest.raises(DataError, match=message):
        arff(tmp_path, ARFF.replace(right, wrong))


def test_a_header_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"names its own columns.*Remove `header`"):
        arff(tmp_path, ARFF, header=list("abcde"))


def test_a_misnamed_csv_file(tmp_path):
    with pytest.raises(DataError, match=r"name in \.csv"):
        arff(tmp_path, CLEAN)
    assert arff(tmp_path, CLEAN, "t.csv") == content(read(tmp_path, CLEAN))


def test_a_year_without_its_century(tmp_path):
    text = "@attribute d date dd/MM/yy\n@data\n02/01/70"
    with pytest.raises(DataError, match="`date_format`"):
        arff(tmp_path, text)
    assert arff(tmp_path, text, date_format="%d/%m/%y") == {"d": [1]}


def test_numbers_without_a_digit_before_the_point(tmp_path):
    text = "@attribute x real\n@data\n.0\n-.0\n.5\n10.0\n"
    assert arff(tmp_path, text) == {"x": [0, 0, 0.5, 10]}


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [
        ("yy-MM-dd", "03-02-01"),
        ("MM/dd/yy", "02/01/03"),
        ("yyMMdd", "030201"),
        ("y-d-M", "2003-1-2"),
        ("'yyyy-dd-MM H:m z'", "'2003-01-02 0:0 UTC'"),
        ("'yy/MM/dd HH:mm z'", "'03/02/01 02:00 GMT+02:00'"),
    ],
)
def test_a_date_has_the_declared_order(tmp_path, pattern, cell):
    found = arff(tmp_path, f"@attribute d date {pattern}\n@data\n{cell}", first_year=1950)
    assert found == {"d": [(date(2003, 2, 1) - date(1970, 1, 1)).days]}


def test_a_date_in_another_order_than_the_declared_one_stops(tmp_path):
    text = "@attribute d date MM/dd/yyyy\n@data\n01/02/2020\n25/12/2020"
    with pytest.raises(DataError, match=r"row 2.*25/12/2020.*is not a date"):
        arff(tmp_path, text)


def test_values_that_are_declared_apart_are_different(tmp_path):
    text = "@attribute gene {BB,Bb,bb}\n@data\nBb\nbb\nBB\n"
    assert arff(tmp_path, text) == {"gene": ["Bb", "bb", "BB"]}
    with pytest.raises(DataError, match="only in letter case"):
        arff(tmp_path, text.replace("{BB,Bb,bb}", "string"))
    with pytest.raises(DataError, match="'bB' differs from"):
        arff(tmp_path, text, values={"gene": {"bb": "bB"}})

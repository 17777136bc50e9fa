"""A number under `missing` or `values` matches however the source writes it."""

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import DataError
from ppdt_core.tables.reading import TableSettings
from ppdt_party.site.files import open_table
from tests.support.reading import content, read
from tests.support.saving import SOURCES, read_saved, saved

DOSES = pd.DataFrame({"dose": [1.5, -99, 7, -9.5, 2], "sex": [1, 2, -99, 2, 1.0]})


@pytest.mark.parametrize("source", SOURCES)
def test_codes_match_by_value_in_every_source(tmp_path, source):
    values = {"sex": {"1": "male", "2.0": "female"}, "dose": {"7.00": "0.5", "2": "7"}}

    found = read_saved(tmp_path, source, DOSES, missing=["-99.00", "-9.50"], values=values)

    assert content(found) == {
        "dose": [1.5, None, 0.5, None, 7],
        "sex": ["male", "female", None, "female", "male"],
    }


@pytest.mark.parametrize("seed", range(3))
def test_any_spelling_of_a_number_is_replaced_as_pandas_does(tmp_path, seed):
    rng = np.random.default_rng(seed)
    numbers = pd.Series(rng.integers(-8, 8, 200) / 4)
    forms = ["{}", "{:.2f}", "{:+.3f}", "{:07.2f}", "{:.3e}", "{:g}"]
    unknown, old, other = rng.choice(numbers.unique(), 3, replace=False).tolist()

    def spelled(number):
        return rng.choice(forms).format(number)

    text = "x\n" + "\n".join(map(spelled, numbers))
    changes = {spelled(old): spelled(other), spelled(other): "40"}
    found = read(tmp_path, text, missing=[spelled(unknown)], values={"x": changes})

    expected = numbers.replace({unknown: np.nan, old: other, other: 40})
    np.testing.assert_array_equal(found.features[0].numbers, expected)


def test_codes_with_the_tables_marks(tmp_path):
    text = "x;n\n-9,90;1.000\n2,5;1\n-9.999,0;2.000\n"
    settings = {"missing": ["-9.9", "-9999"], "values": {"n": {"1": "5"}}, "thousands": "."}
    assert content(read(tmp_path, text, **settings)) == {
        "x": [None, 2.5, None],
        "n": [1000, 5, 2000],
    }


def test_other_zeros_make_other_categories(tmp_path):
    text = "code\n7\n007\n7.0\n250.1\n250.10\n"
    settings = {"missing": ["7"], "values": {"code": {"250.1": "k"}}}
    found = content(read(tmp_path, text, columns={"code": "nominal"}, **settings))
    assert found == {"code": [None, "007", None, "k", "250.10"]}
    with pytest.raises(DataError, match=r"'250\.10' is ambiguous.*'250\.1'.*nominal"):
        read(tmp_path, text + "1\n" * 20, **settings)


def test_a_typeset_minus_among_categories(tmp_path):
    found = read(tmp_path, "x\nyes\n−9\n−8.0\n", missing=["-9"], values={"x": {"-8": "no"}})
    assert content(found) == {"x": ["yes", None, "no"]}


def test_the_exact_text_comes_first(tmp_path):
    found = read(tmp_path, "x\n1\n1.0\n1.00\n", values={"x": {"1": "a", "1.0": "b"}})
    assert content(found) == {"x": ["a", "b", "a"]}


def test_a_coded_label_is_missing_as_a_class_and_as_a_number(tmp_path):
    table = read(tmp_path, "x,y\n1,0\n2,-9.90\n3,1\n", label="y", missing=["-9.9"])
    assert content(table)["y"] == ["0", None, "1"]
    assert table.label.values == ("0", "1")
    np.testing.assert_array_equal(table.outcome.numbers, [0, np.nan, 1])


@pytest.mark.parametrize("source", ["csv in place", "parquet in place"])
def test_codes_match_in_a_column_that_the_engine_parses(tmp_path, source, monkeypatch):
    monkeypatch.setattr("ppdt_party.site.in_place.cells.MOST_LISTED", 16)
    monkeypatch.setattr("ppdt_party.site.in_place.columns.OUTLINE_ROWS", 20)
    frame = pd.DataFrame({"x": [*np.arange(60) / 4, -99, 888.5]})
    settings = {"missing": ["-99"], "values": {"x": {"888.50": "20"}}}

    table = open_table(TableSettings(**saved(tmp_path, source, frame), **settings))

    assert table.missing_cells("x") == 1
    assert table.distinct_numbers("x", 100).tolist() == [*np.arange(60) / 4, 20]

"""Reading the label as numbers, and the rows' weights."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.warnings import notes_on, warnings_of
from tests.support.reading import cells, read

FRAME = pd.DataFrame({"x": [1, 2, 3, 4], "y": [0.1, None, -2.5, 1e6], "w": [0.5, 2.0, 0.0, 1.0]})


def labelled(values, delimiter=","):
    return f"x{delimiter}y\n" + "".join(f"{n % 2}{delimiter}{v}\n" for n, v in enumerate(values))


def as_sqlite(path):
    with closing(sqlite3.connect(path)) as db:
        FRAME.to_sql("t", db, index=False)
    return {"query": "SELECT * FROM t"}


def as_arff(path):
    header = "".join(f"@attribute {name} numeric\n" for name in FRAME)
    path.write_text(f"{header}@data\n" + FRAME.to_csv(index=False, header=False, na_rep="?"))


def as_spss(path):
    labels = {"y": {1e6: "a million or more"}, "w": {0.0: "left out"}}
    pytest.importorskip("pyreadstat").write_sav(FRAME, path, variable_value_labels=labels)
    return {"columns": {"y": "numeric"}}


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("csv", lambda path: FRAME.to_csv(path, index=False)),
        ("txt", lambda path: FRAME.to_csv(path, index=False, sep=";", decimal=",")),
        ("parquet", lambda path: duckdb.from_df(FRAME).write_parquet(str(path))),
        ("xlsx", lambda path: FRAME.to_excel(path, index=False)),
        ("db", as_sqlite),
        ("arff", as_arff),
        ("sav", as_spss),
    ],
)
def test_every_source_gives_outcomes_and_weights(tmp_path, suffix, write):
    settings = write(path := tmp_path / f"t.{suffix}") or {}
    table = read_table(TableSettings(path=path, label="y", weight="W", **settings))
    assert [column.name for column in table.features] == ["x"]
    assert cells(table.outcome) == [0.1, None, -2.5, 1e6]
    assert cells(table.weights) == [0.5, 2, 0, 1]


def test_outcomes_follow_the_tables_marks_and_words(tmp_path):
    text = labelled(["1.234,5", "-99", "2", "2,0", "<1"], ";")
    settings = {"thousands": ".", "missing": ["-99"], "values": {"y": {"<1": "0,5"}}}
    assert cells(read(tmp_path, text, label="y", **settings).outcome) == [1234.5, None, 2, 2, 0.5]
    with pytest.raises(DataError, match="decimals or thousands"):
        read(tmp_path, labelled(["1.234", "2.500"], ";"), label="y")
    codes = read(tmp_path, "x;y\n2,5;1.1\n3,5;1.2\n", label="y")
    assert (cells(codes.features[0]), codes.label.values) == ([2.5, 3.5], ("1.1", "1.2"))


@pytest.mark.parametrize(
    ("values", "is_quantity"),
    [
        ([0, 1], False),
        (range(10), False),
        ([0.5, 1.5], False),
        (["a", 1.5, 2.5], False),
        (range(11), True),
        ([1, 2, 2.5], True),
    ],
)
def test_what_looks_like_a_quantity(tmp_path, values, is_quantity):
    text = labelled(values)
    assert read(tmp_path, text, label="y").label_is_quantity == is_quantity
    assert not read(tmp_path, text, label="y", columns={"y": "nominal"}).label_is_quantity


def test_a_label_may_have_any_number_of_different_numbers(tmp_path):
    numbers = np.random.default_rng(0).normal(size=1500).tolist()
    table = read(tmp_path, labelled([*numbers, "NA"]), label="y")
    assert cells(table.outcome) == [*numbers, None]
    assert (table.can_have_classes, warnings_of(table)) == (False, [])
    assert table.digest != read(tmp_path, labelled([7, *numbers[1:], "NA"]), label="y").digest
    with pytest.raises(DataError, match="1,500 different values"):
        read(tmp_path, labelled(numbers), label="y", columns={"y": "nominal"})


def test_rare_outcomes_are_not_rare_classes(tmp_path):
    table = read(tmp_path, labelled([0, 1] * 15 + [2]), label="y")
    assert "1 rare value" in notes_on(table)[0]
    assert notes_on(table, classifies=False) == warnings_of(table) == []


def test_the_digest_changes_with_weights_and_is_otherwise_as_it_was(tmp_path):
    by_745a494 = "187cfd53c333812f7e2111ee53b49934dc51f1c2b27296ee94a66e5fd56adfc3"
    assert read(tmp_path, labelled([0, 1, 1]), label="y").digest == by_745a494
    texts = ["x,y,w\n1,a,1\n2,b,1\n", "x,y,w\n1,a,1\n2,b,2\n"]
    assert len({read(tmp_path, text, label="y", weight="w").digest for text in texts}) == 2


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (["1", "", "NA"], r"missing in data row 2\. .* 1 more.*0 or more"),
        (["1", "2", "-1"], "negative in data row 3"),
        (["1", "inf", "1"], "data row 2.*not a number.*holds weights"),
        (["0", "0", "0"], "0 in every row"),
        (["1", "1e60", "1"], r"reach 1e\+60.*another unit"),
        (["0", "1e-61", "0"], "reach 1e-61"),
    ],
)
def test_bad_weights(tmp_path, weights, message):
    text = "x,y,w\n" + "".join(f"1,a,{weight}\n" for weight in weights)
    with pytest.raises(DataError, match=message):
        read(tmp_path, text, label="y", weight="w")
    assert read(tmp_path, text, only=["x"], label="y", weight="w").weights is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (labelled([*range(20), "n/a"]), "data row 21.*'n/a'.*quantity.*--missing"),
        (labelled([f'"{n},000.5"' for n in range(1, 20)]), "data row 1.*--thousands"),
        (labelled([1, -1e60]), r"reach 1e\+60"),
        ("name,y\na,1.5\nb,2\nc,3\nTotal,6.5\n", "row of totals"),
    ],
    ids=["word", "thousands", "huge", "totals"],
)
def test_bad_outcomes(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, text, label="y")


def test_the_weight_is_a_column_of_its_own_beside_the_label(tmp_path):
    with pytest.raises(ConfigError, match="no `label`"):
        read(tmp_path, "x,w\n1,1\n", weight="w")
    with pytest.raises(DataError, match=r"no weight column 'v'.*--weight"):
        read(tmp_path, "y,w\n1,1\n", label="y", weight="v")
    with pytest.raises(ValueError, match="named twice"):
        read(tmp_path, "y,w\n1,1\n", label="y", weight="Y")

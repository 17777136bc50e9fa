import io
import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.model.prediction import probabilities
from ppdt_miner.decision_tree import DecisionTree
from tests.support.reference import INDEX, REFERENCE, needs_reference
from tests.support.tables import RULE_TABLES, WEATHER, random_case, table_from
from tests.support.trees import (
    HOSTILE,
    cells_of,
    dated_tree,
    deepest_tree,
    hostile_tree,
    reference_tree,
    train,
    two_way_tree,
)


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(tree):
        (tmp_path / "tree.json").write_text(DecisionTree(tree).export("json"))
        return DecisionTree.load(tmp_path / "tree.json")

    return through_a_file


def by_category(*values):
    """Each category of `x` is its own class."""
    return DecisionTree(train(table_from(["x", "class"], [(v, v) for v in values] * 4)))


def predictions(tree, cells):
    return tree.predict(pd.DataFrame({"x": cells})).tolist()


@needs_reference
@pytest.mark.parametrize("name", ["iris", "labor", "soybean", "vote"])
def test_loaded_tree_gives_wekas_predictions(name, reloaded):
    tree = reloaded(reference_tree(name, "pruned"))
    frame = pd.read_csv(REFERENCE / INDEX[name]["file"], na_values="?")
    wekas = pd.read_csv(REFERENCE / "predictions" / f"{name}.pruned.csv")

    assert tree.predict(frame).tolist() == wekas["predicted"].tolist()
    expected = wekas[[f"p_{name}" for name in tree.classes]].to_numpy()
    np.testing.assert_allclose(tree.predict_proba(frame), expected, atol=1e-9)


@pytest.mark.parametrize("case", [*RULE_TABLES, *range(15)])
def test_loaded_tree_is_the_original(case, reloaded):
    table, options = RULE_TABLES[case] if case in RULE_TABLES else random_case(case)
    tree = train(table, **options.model_dump())

    loaded = reloaded(tree)

    assert loaded.export("json") == DecisionTree(tree).export("json")
    found = loaded.predict_proba(pd.DataFrame(cells_of(table)))
    np.testing.assert_allclose(found, probabilities(tree, table), atol=1e-12)


def test_deepest_tree_loads(reloaded):
    assert str(reloaded(deepest_tree())) == str(DecisionTree(deepest_tree()))


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_survives_loading(text, reloaded):
    assert reloaded(hostile_tree(text)).predict(pd.DataFrame({text: [text]})).tolist() == [text]


def test_weather_as_pandas_reads_it():
    text = "Windy,other, OUTLOOK ,Humidity\nTRUE,1,rainy,\nFALSE,1,sunny,76\n,1,rainy,70\n"
    text += "TRUE,1,foggy,70\n"
    tree, frame = DecisionTree(train(WEATHER)), pd.read_csv(io.StringIO(text))

    # Foggy is unseen: it goes 4 to overcast (yes), 5 to rainy (no) and 5 to sunny (yes).
    expected = [[1, 0], [1, 0], [2 / 5, 3 / 5], [5 / 14, 9 / 14]]
    for each in (frame, frame.convert_dtypes(), frame.astype("category"), frame.astype(object)):
        np.testing.assert_allclose(tree.predict_proba(each), expected)
    assert tree.classes == ("no", "yes")
    assert tree.predict(frame[::-1]).tolist() == ["yes", "yes", "no", "no"]
    assert tree.predict_proba(frame[:0]).shape == (0, 2)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT, "?", ""])
def test_missing_cells(gap):
    trees = DecisionTree(two_way_tree(1, 2)), DecisionTree(dated_tree("2020-01-01"))
    for tree in (*trees, by_category("a", "b")):
        assert tree.predict_proba(pd.DataFrame({"x": [gap]})).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize(
    ("categories", "cells"),
    [
        (["1", "2"], [1, 2]),
        (["01", "2.50", "more"], [1.0, 2.5, "more"]),
        (["9007199254740992", "9007199254740993"], [2**53, 2**53 + 1]),
        (["false", "true"], [False, True]),
        (["0", "1"], [False, True]),
        (["2020-01-01", "2020-01-02"], pd.to_datetime(["2020-01-01", "2020-01-02"])),
        (["a", "é"], [" a ", "e\u0301"]),
    ],
)
def test_typed_cells_find_their_categories(categories, cells):
    assert predictions(by_category(*categories), cells) == categories


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float32", "Float64", "str", "category"])
def test_a_number_at_the_threshold_goes_left(dtype):
    cells = pd.Series([0.6, 0.61]).astype(dtype)

    assert predictions(DecisionTree(two_way_tree(0.6, 1)), cells) == ["no", "yes"]


MOMENTS = ["2020-02-29 10:20:31", "2020-02-29 10:20:32"]


@pytest.mark.parametrize(
    "cells",
    [
        MOMENTS,
        pd.to_datetime(MOMENTS),
        pd.to_datetime(MOMENTS).as_unit("ns") + pd.Timedelta("900ms"),
        pd.to_datetime(MOMENTS, utc=True).tz_convert("Asia/Tokyo"),
        [date(2020, 2, 29), date(2020, 3, 1)],
    ],
)
def test_dates(cells, reloaded):
    tree = reloaded(dated_tree(MOMENTS[0]))

    assert predictions(tree, cells) == ["no", "yes"]
    assert str(tree).startswith(f"x <= {MOMENTS[0]}: no")


NUMBERS, DATES = DecisionTree(two_way_tree(1, 2)), DecisionTree(dated_tree("2020-01-01"))


@pytest.mark.parametrize(
    ("tree", "frame", "message"),
    [
        (NUMBERS, [[1]], "not a list"),
        (NUMBERS, pd.DataFrame({"y": [1]}), "lacks columns that the tree tests: 'x'"),
        (NUMBERS, pd.DataFrame({"X ": [1], "X": [1]}), "several columns named 'x'"),
        (NUMBERS, pd.DataFrame({"x": ["1", "many"]}), "'many' is not a number.*to_numeric"),
        (NUMBERS, pd.DataFrame({"x": pd.to_datetime(MOMENTS)}), "is not a number"),
        (DATES, pd.DataFrame({"x": ["01/02/2020"]}), "not a date in ISO form.*to_datetime"),
        (DATES, pd.DataFrame({"x": [20200101]}), "not a date"),
        (by_category("01", "1"), pd.DataFrame({"x": [1]}), "'01' or '1'.*dtype"),
        (by_category("off", "on"), pd.DataFrame({"x": [True]}), "another kind, such as 'off'"),
    ],
)
def test_unusable_frame(tree, frame, message):
    with pytest.raises(DataError, match=message):
        tree.predict(frame)


LEAF = {"leaf": "a", "weight": 1, "counts": {"a": 1, "b": 0}}
EMPTY = {"leaf": "a", "weight": 0, "counts": {"a": 0, "b": 0}}
TEST = {"column": "x", "threshold": 1, "le": LEAF, "gt": LEAF}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("outlook = sunny", "is not JSON"),
        pytest.param("[" * 100_000, "is not JSON", id="endless"),
        ([], "the root is not a JSON object"),
        ({"version": 1, "nodes": []}, "'leaf': field required"),
        ({"version": 4}, "has version 4.*Upgrade"),
        (TEST | {"gt": TEST | {"le": None}}, "the node 'gt/le' is not a JSON object"),
        (TEST | {"threshold": "1"}, "'threshold': input should be a valid number"),
        (TEST | {"threshold": float("nan")}, "finite"),
        (TEST | {"threshold": 1e9, "date": "?"}, "'threshold'"),
        (LEAF | {"counts": {"a": -1}}, "'counts.a'"),
        (LEAF | {"leaf": "b"}, "predicts 'b', but its counts do not"),
        (TEST | {"gt": LEAF | {"counts": {"a": 1}}}, "different classes"),
        (TEST | {"gt": {"column": "x", "branches": {"p": LEAF}}}, "tests of column 'x' differ"),
        ({"column": "x", "branches": {}}, "'branches'"),
        (EMPTY, "no training rows"),
        (TEST | {"gt": TEST | {"le": EMPTY, "gt": EMPTY}}, "no training rows"),
    ],
)
def test_unusable_file(content, message, tmp_path):
    path = tmp_path / "tree.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))

    with pytest.raises(DataError, match=f"tree.json.*{message}"):
        DecisionTree.load(path)


def test_absent_file(tmp_path):
    with pytest.raises(DataError, match="Cannot read"):
        DecisionTree.load(str(tmp_path / "absent.json"))


def test_printing_and_exporting():
    tree = DecisionTree(train(WEATHER))

    assert str(tree).startswith("outlook = overcast: yes (4.0)\n")
    assert repr(tree) == "<DecisionTree label='play' nodes=8>"
    assert tree._repr_svg_().startswith("<svg ")
    assert tree.export(format="sql").startswith("CASE")
    with pytest.raises(
        ConfigError, match=r"'png'.*text, json, rules, dot, sql, pmml, xgboost, html"
    ):
        tree.export("png")


def test_pandas_is_not_imported():
    code = "import sys, ppdt_miner.decision_tree; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

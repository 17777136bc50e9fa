import json

import numpy as np
import pandas as pd
import pytest

from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.prediction import probabilities
from ppdt_miner import BoostedTrees, DataError, DecisionTree, Predictions, load_model
from tests.support.boosted_models import LOANS, PRICES, ROWS, as_a_party_has_it
from tests.support.scored_cases import regression_table
from tests.support.tables import WEATHER, table_from
from tests.support.trees import cells_of, train


def saved(folder, text):
    (folder / "model.json").write_text(text)
    return folder / "model.json"


def test_a_loaded_model_predicts_as_worked_by_hand(tmp_path):
    model = load_model(saved(tmp_path, BoostedTrees(LOANS).export("json")))
    with pytest.warns(UserWarning, match="teal"):
        found, guesses = model.predict_proba(ROWS), model.predict(ROWS)
    assert model.classes == ("no", "yes")
    assert found[:, 1] == pytest.approx(1 / (1 + np.exp(-ROWS.score.to_numpy())))
    assert guesses.tolist() == ["yes" if score > 0 else "no" for score in ROWS.score]


def test_three_trained_classes_survive_a_file(tmp_path):
    rows = [(k if k % 7 else None, "pqr"[k % 3], "abc"[(k // 20 + k % 2) % 3]) for k in range(60)]
    table = table_from(["x", "y", "class"], rows, numeric=["x"])
    trained = boost(table, TrainingOptions(boost=3), seed=1)
    model = load_model(saved(tmp_path, BoostedTrees(trained).export("json")))
    assert (
        model.predict_proba(pd.DataFrame(cells_of(table))) == probabilities(trained, table)
    ).all()
    for form in ("text", "json", "sql", "pmml", "xgboost", "html"):
        assert model.export(form) == BoostedTrees(trained).export(form)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e12])
def test_a_trained_regression_survives_a_file_and_its_reasons_add_up(tmp_path, unit):
    table = regression_table(unit)
    trained = boost(table, TrainingOptions(boost=20, objective="regression"))
    model = load_model(saved(tmp_path, BoostedTrees(trained).export("json")))
    frame = pd.DataFrame(cells_of(table))

    numbers = model.predict(frame)

    assert (model.classes, numbers.dtype) == ((), np.float64)
    assert np.std(numbers - table.outcome.numbers) < 1.5 * unit  # The noise is one unit.
    assert model.gains == BoostedTrees(trained).gains
    assert model.export("xgboost") == BoostedTrees(trained).export("xgboost")
    start = trained.baselines[0] + sum(tree[0].score for tree in trained.trees)
    moves = [sum(float(m.split()[1]) for m in why.split("; ")) for why in model.explain(frame)]
    np.testing.assert_allclose(moves, numbers - start, rtol=0, atol=0.002 * unit)


def test_a_horizontal_partys_copy_survives_a_file(tmp_path):
    model = load_model(saved(tmp_path, BoostedTrees(as_a_party_has_it(PRICES)).export("json")))
    assert model.predict(pd.DataFrame({"x": [1, 3], "a": ["p", "q"]})).tolist() == [96.5, 101.5]
    assert model.importance == {}


def test_a_file_that_lacks_one_cover_is_refused(tmp_path):
    text = json.dumps(json.loads(BoostedTrees(PRICES).export("json")))
    with pytest.raises(DataError, match="lack a cover"):
        load_model(saved(tmp_path, text.replace(', "cover": 3.0', "")))


def test_a_regressions_predictions_are_numbers():
    outputs = np.array([[0.0], [-2.5], [np.nan]])
    found = Predictions.of(["a", "b", "c"], ["ok", "ok", "unknown"], (), outputs)
    assert found.predicted == [0.0, -2.5, None]
    assert found.csv() == "id,predicted,status\na,0.0,ok\nb,-2.5,ok\nc,,unknown\n"


def test_the_two_kinds_are_told_apart(tmp_path):
    tree = DecisionTree(train(WEATHER))
    assert str(load_model(saved(tmp_path, tree.export("json")))) == str(tree)
    with pytest.raises(DataError, match="load_model"):
        DecisionTree.load(saved(tmp_path, BoostedTrees(LOANS).export("json")))


@pytest.mark.parametrize(
    ("before", "after", "advice"),
    [
        ('"version": 1', '"version": 4', "Upgrade"),
        ('"boosted"', '"forest"', "its kind"),
        ('"rounds": 3', '"rounds": 4', "3 trees for 4 rounds"),
        ('["no", "yes"]', '["yes", "no"]', "out of order"),
        ('{"yes": -0.25}', '{"no": -0.25}', "not those of its classes"),
        ('"score": 2.0', '"score": NaN', "'right/left' in tree 1 of 'yes', 'score'"),
        ('"threshold": 30.0', '"treshold": 30.0', "'treshold'"),
        ('"threshold": 30.0, ', "", "sends no row left"),
        ('"category": "red"', '"category": "teal"', "not among the categories"),
        ('"category": "red"', '"threshold": 1', "takes no threshold"),
        ("2020-02-29", "2020-03-01", "date does not fit"),
        ("18321.0", "1e30", "not a date"),
        ('"age", "missing"', '"Age", "missing"', "spelling"),
        ("]}}]}}", "]}", "is not JSON"),
    ],
)
def test_a_damaged_file_says_what_is_wrong(tmp_path, before, after, advice):
    text = json.dumps(json.loads(BoostedTrees(LOANS).export("json")))
    assert before in text
    with pytest.raises(DataError, match=advice):
        load_model(saved(tmp_path, text.replace(before, after)))

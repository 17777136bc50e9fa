"""XGBoost, SHAP and ONNX Runtime load the export. Those tests need the extra test-slow."""

import json
import math
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from ppdt_core.days import from_days, to_days
from ppdt_core.errors import ConfigError
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.links import LinkFunction
from ppdt_core.tables.table import NumericColumn
from ppdt_miner import BoostedTrees, DecisionTree
from tests.support import scored_cases as cases
from tests.support.boosted_models import (
    LOANS,
    PRICES,
    ROWS,
    as_a_party_has_it,
    fork,
    hostile_model,
    leaf,
    model_of,
)
from tests.support.reference import needs_reference
from tests.support.tables import WEATHER, table_from
from tests.support.trees import train

pytestmark = pytest.mark.filterwarnings("ignore:.*the model does not name")

TOLERANCE = 1e-5
NOON = datetime(2024, 5, 1, 12)
# Float32 merges the neighbours among these, or cannot hold them at all.
HARD_THRESHOLDS = [
    *(-1e300, -1e39, -2.5, -1e-38, -1e-300, 0.0, 5e-324, 1e-40, 0.1, math.nextafter(0.1, 1)),
    *(0.1 + 0.2, 2.0**24, 2.0**24 + 1, 2.0**53 - 2, 2.0**53 - 1, 3.4e38, 1e39, 1e300),
]


def staircase(thresholds, **fields):
    """Each threshold that a value exceeds moves its score by a step."""
    trees = [
        (fork("x", threshold=each, missing_left=bool(k % 2)), leaf(-0.1), leaf(0.1))
        for k, each in enumerate(thresholds)
    ]
    return model_of(*trees, **fields), {"x": [None]}


def seconds_apart():
    moments = [NOON + timedelta(seconds=k) for k in (0, 1, 2, 60, 86_400)]
    return staircase(list(map(to_days, moments)), dates=("x",))


def three_classes():
    table = cases.regression_table()
    classes = np.digitize(table.outcome.numbers, [50, 57]).astype(np.int32)
    label = replace(table.label, values=("a", "b", "c"), codes=classes)
    return cases.trained(replace(table, label=label, outcome=None), 60, boost=4)


def two_classes(weight=None):
    table = cases.regression_table()
    classes = (table.outcome.numbers > 57).astype(np.int32)
    table = replace(table, label=replace(table.label, values=("a", "b"), codes=classes))
    if weight:
        table = replace(table, weights=NumericColumn("w", np.full(table.rows, weight)))
    return cases.trained(table, 60, boost=4)


def stump(left, right, baseline):
    tree = (fork("x", threshold=1.0), leaf(left), leaf(right))
    return model_of(tree, baselines=(baseline,)), {"x": [None]}


CASES = {
    "two classes": two_classes,
    "covers too large for a fraction": partial(two_classes, 1e9),
    "three classes": three_classes,
    "regression": cases.regression,
    "hard thresholds": partial(staircase, HARD_THRESHOLDS),
    "seconds apart": seconds_apart,
    "no negative leaf": partial(stump, 0.25, 1.5, 0.0),
    "rare first class": partial(stump, -14.0, 1.0, 14.0),
    "no test": lambda: (model_of((leaf(0.0),), (leaf(-0.5),)), {"x": [1.0]}),
    **{
        name: cases.CASES[name]
        for name in ("loans", "prices", "regression in 1e-09", "regression in 1e+12")
    },
}
ALL_CASES = [
    *cases.params(CASES),
    *cases.params(
        {name: cases.REFERENCE_CASES[name] for name in ("adult boosted", "iris boosted")},
        needs_reference,
    ),
]


def beside(threshold, *, dates):
    if dates:
        return [from_days(threshold) + timedelta(seconds=k) for k in (-1, 0, 1)]
    near = [math.nextafter(threshold, -math.inf), threshold, math.nextafter(threshold, math.inf)]
    if abs(threshold) < 1e38:
        near += np.nextafter(np.float32(threshold), np.float32([-np.inf, np.inf])).tolist()
    return near


@cache
def prepared(case):
    """The model, and its rows with more that are at and beside every threshold."""
    forest, cells = case()
    frames = [frame := pd.DataFrame(cells, dtype=object)]
    for name, feature in forest.features().items():
        for edge in getattr(feature, "edges", np.zeros(0)).tolist():
            values = beside(edge, dates=feature.dates) * 3
            rows = frame.sample(len(values), replace=True, random_state=len(frames))
            rows[name] = pd.Series(values, rows.index, dtype=object)
            frames.append(rows)
    return BoostedTrees(forest), pd.concat(frames, ignore_index=True)


def assert_as_predict(model, frame, found):
    """`found` has a regression's numbers, all probabilities, or those of the second class."""
    if not model.classes:
        np.testing.assert_allclose(found.ravel(), model.predict(frame), rtol=TOLERANCE)
        return
    expected = model.predict_proba(frame)
    expected = expected[:, 1] if found.ndim == 1 else expected
    np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCE)


def booster_of(model, folder):
    import xgboost

    (folder / "model.json").write_text(model.export("xgboost"))
    return xgboost.Booster({"nthread": 1}, model_file=folder / "model.json")


@pytest.mark.slow
@pytest.mark.parametrize("case", ALL_CASES)
def test_xgboost_agrees_with_predict(case, tmp_path):
    import xgboost

    model, frame = prepared(case)
    booster = booster_of(model, tmp_path)
    assert_as_predict(model, frame, booster.predict(xgboost.DMatrix(model.encode(frame))))
    assert_as_predict(model, frame, booster.inplace_predict(model.encode(frame)))


@pytest.mark.slow
@pytest.mark.parametrize("names", [("a", "b"), ("a", "b", "c"), ()], ids=["two", "three", "number"])
def test_the_effects_towards_a_class_are_xgboosts_approximate_contributions(names, tmp_path):
    import xgboost

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 7)), columns=list("tuvwxyz"))
    total = frame.sum(axis=1)
    label = pd.qcut(total, len(names), names) if names else total.astype(str)
    table = table_from([*frame, "class"], frame.assign(label=label).to_numpy(), [*frame])
    table = table if names else replace(table, outcome=NumericColumn("class", total.to_numpy()))
    # XGBoost takes a test's value to be its leaves' mean, which it is only without the penalty.
    objective = {} if names else {"objective": "regression"}
    options = TrainingOptions(boost=4, max_depth=3, reg_lambda=0, **objective)
    model = BoostedTrees(boost(table, options, 1))
    parts = booster_of(model, tmp_path).predict(
        xgboost.DMatrix(model.encode(frame)), pred_contribs=True, approx_contribs=True
    )[..., :-1]
    by_class = parts.swapaxes(0, 1) if len(names) > 2 else (-parts, parts)

    for name, expected in zip(names or ("lower", "higher"), by_class, strict=True):
        for found, row in zip(model.effects(frame, name), expected.tolist(), strict=True):
            effects = [each.effect for each in found]
            of_columns = [row[model.encoded_names.index(each.column)] for each in found]
            assert effects == pytest.approx(of_columns, abs=1e-3)
            parts = list(filter(None, row))
            if min(map(abs, parts)) > 1e-3:  # Rounding may give a smaller one either sign.
                first = sorted(parts, key=lambda each: (each < 0, -abs(each)))[:4]
                assert effects == pytest.approx(first, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("with_background", [False, True])
@pytest.mark.parametrize("case", ALL_CASES)
def test_shap_values_add_up_to_predict(case, with_background, tmp_path):
    import shap

    model, frame = prepared(case)
    matrix = model.encode(frame)
    explainer = shap.TreeExplainer(
        booster_of(model, tmp_path), matrix[:20] if with_background else None
    )

    # SHAP's own check has an absolute tolerance, and the one below is stricter.
    values = explainer.shap_values(matrix, check_additivity=False)

    scores = values.sum(axis=1, dtype=np.float64) + explainer.expected_value
    link = {0: np.asarray, 2: expit}.get(len(model.classes), partial(softmax, axis=1))
    assert_as_predict(model, frame, link(scores))


@pytest.mark.slow
@pytest.mark.parametrize("case", ALL_CASES)
def test_onnx_runtime_agrees_with_predict(case, tmp_path):
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    model, frame = prepared(case)
    inputs = [("rows", FloatTensorType([None, len(model.encoded_names)]))]
    graph = onnxmltools.convert_xgboost(booster_of(model, tmp_path), initial_types=inputs)
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )

    answers = session.run(None, {"rows": model.encode(frame)})

    assert_as_predict(model, frame, answers[-1])
    if model.classes:
        is_clear = np.diff(np.sort(answers[-1]))[:, -1] > TOLERANCE
        labels = np.array(model.classes)[answers[0]]
        assert labels[is_clear].tolist() == model.predict(frame)[is_clear].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("text", cases.TEXTS)
def test_names_and_classes_come_back_from_xgboost(text, tmp_path):
    forest = hostile_model(text).model_copy(update={"link": LinkFunction.SOFTMAX})
    model = BoostedTrees(forest)
    attributes = booster_of(model, tmp_path).attributes()
    assert model.export("xgboost").isprintable()
    assert json.loads(attributes["ppdt_encoded_names"]) == [f"{text} = {text}"]
    assert json.loads(attributes["ppdt_classes"]) == list(forest.classes)


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic", "multi:softprob"])
def test_gains_are_those_of_xgboosts_own_training(objective, tmp_path):
    import xgboost

    rng = np.random.default_rng(0)
    matrix = rng.integers(3, size=(2_000, 3)).astype(float)
    outcome = matrix @ [3, -2, 1] + rng.normal(size=len(matrix))
    cuts = {"binary:logistic": [2], "multi:softprob": [0, 4]}.get(objective)
    target = np.digitize(outcome, cuts) if cuts else outcome
    rows = [(*row, str(each)) for row, each in zip(matrix, target, strict=True)]
    table = table_from(["f0", "f1", "f2", "y"], rows, numeric=["f0", "f1", "f2"])
    settings = {"learning_rate": 0.3, "reg_lambda": 1, "min_child_weight": 1, "max_depth": 2}
    if cuts:
        forest = boost(table, TrainingOptions(boost=2, **settings))
    else:
        options = TrainingOptions(boost=2, objective="regression", **settings)
        forest = boost(replace(table, outcome=NumericColumn("y", outcome)), options)
    model = BoostedTrees(forest)
    starts = np.tile(forest.baselines, (len(matrix), 1))
    settings |= {"objective": objective, "nthread": 1}
    if len(forest.classes) > 2:
        settings["num_class"] = len(forest.classes)

    theirs = xgboost.train(settings, xgboost.DMatrix(matrix, target, base_margin=starts), 2)

    gains = {each.column: each.gain for each in model.gains.columns}
    assert gains == pytest.approx(theirs.get_score(importance_type="total_gain"), rel=0.01)
    exported = booster_of(model, tmp_path)
    exported.feature_names = model.encoded_names
    assert exported.get_score(importance_type="total_gain") == pytest.approx(gains, rel=1e-5)
    splits = exported.get_score(importance_type="weight")
    assert splits == theirs.get_score(importance_type="weight")


def test_encoding_by_hand():
    model = BoostedTrees(LOANS)
    matrix = model.encode(ROWS)
    assert (model.encoded_names, matrix.dtype) == (["age", "colour = red", "seen"], np.float32)
    expected = [[30, 1, 18_321], [31, 0, np.nan], [31, np.nan, np.nan], [np.nan, np.nan, 18_628]]
    np.testing.assert_array_equal(matrix[[0, 3, 4, 7]], expected)


def test_a_test_for_a_missing_category_has_its_own_feature():
    tree = (fork("x", missing_left=True), leaf(1.0), leaf(-1.0))
    model = BoostedTrees(model_of(tree, categories={"x": ("a", "b")}))
    assert model.encoded_names == ["x is missing"]
    assert model.encode(pd.DataFrame({"x": ["a", None, "new"]})).tolist() == [[0], [1], [1]]


def test_plain_float32_input_is_right_where_float32_holds_it():
    forest, _ = staircase([0.0, 0.1, 30.0])
    document = json.loads(BoostedTrees(forest).export("xgboost"))
    trees = document["learner"]["gradient_booster"]["model"]["trees"]
    cuts = np.float32([tree["split_conditions"][0] for tree in trees])
    values = np.float32([0, 1e-30, 0.1, 0.10000001, 30, 30.000002])
    assert (values[:, None] >= cuts).sum(axis=1).tolist() == [0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (DecisionTree(train(WEATHER)), "One tree has no xgboost form"),
        (BoostedTrees(hostile_model("a")), "against the rest"),
        (BoostedTrees(as_a_party_has_it(PRICES)), "covers"),
        (BoostedTrees(PRICES.model_copy(update={"baselines": (1e39,)})), "too large"),
    ],
)
def test_what_xgboost_would_get_wrong_is_refused(model, cause):
    with pytest.raises(ConfigError, match=cause):
        model.export("xgboost")

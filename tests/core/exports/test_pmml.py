"""JPMML, an evaluator in Java, scores the documents."""

from datetime import UTC, datetime, timedelta, timezone
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.folds import train_in_the_clear
from ppdt_core.output import TreeFormat, formatted
from ppdt_core.tables.column_reading import ColumnReading
from ppdt_core.tables.reading import TableSettings, read_table
from tests.support import raw_columns
from tests.support import scored_cases as cases
from tests.support.boosted_models import LOANS, PRICES
from tests.support.reference import needs_reference
from tests.support.tables import WEATHER
from tests.support.trees import dated_tree, hostile_tree, train, two_way_tree

PMML = "{http://www.dmg.org/PMML-4_4}"


@pytest.fixture(scope="module")
def evaluate(jpmml):
    def evaluate(model, cells):
        document = formatted(model, TreeFormat.PMML)
        assert document.replace("\n", "").isprintable()
        evaluator = jpmml(document)
        text = {k: [str(c) if isinstance(c, datetime) else c for c in v] for k, v in cells.items()}
        return evaluator.evaluateAll(pd.DataFrame(text, dtype=object), nan_as_missing=False)

    return evaluate


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [
        *cases.params(cases.CASES | cases.HOSTILE_CASES | cases.LARGE_CASES),
        *cases.params(cases.REFERENCE_CASES, needs_reference),
    ],
)
def test_answers_are_those_of_predict(evaluate, case):
    model, cells = case()
    names = ["predicted", *(f"p_{name}" for name in model.classes)]
    if "predicted" in cells:
        names = ["predicted_", "p_A", "p_a__", "p_a_"]

    found = evaluate(model, cells)

    assert "errors" not in found, found["errors"].dropna().iloc[0]
    assert sorted(found.columns[1:]) == sorted(names)
    answers = found[names[0]], found[names[1:]].to_numpy()
    cases.assert_as_predict(model, cells, *answers)


@pytest.mark.slow
@pytest.mark.parametrize("name", raw_columns.COLUMNS)
def test_the_training_table_is_scored_as_it_was_read(evaluate, name, tmp_path):
    raw = raw_columns.COLUMNS[name]
    path = raw.saved(tmp_path)
    # All kinds of model get the same derived fields, so only a few columns try each.
    is_for_all = name in ("booleans", "4-byte Stata", "missing codes", "renamed")
    for model in raw.trained(path, *(raw_columns.KINDS if is_for_all else ["boosted"])):
        for frame in raw.loaded(path):
            cells = frame.astype(object).where(frame.notna(), None).to_dict("list")
            found = evaluate(model, cells)
            assert "errors" not in found, found["errors"].dropna().iloc[0]
            assert list(found["predicted"]) == raw.classes


@pytest.mark.slow
def test_dates_of_any_century_and_offset_fall_on_the_right_side(evaluate):
    rng = np.random.default_rng(0)
    for day in ["0400-02-29", "1900-03-01", "1969-12-31", "2000-02-29", "2100-01-01", "9000-07-31"]:
        start = datetime.fromisoformat(day).replace(tzinfo=UTC)
        seconds = [0, 1, -1, *rng.integers(-90_000, 90_000, 30).tolist()]
        zones = (timezone(timedelta(minutes=15 * int(k))) for k in rng.integers(-48, 48, 33))
        moments = (start + timedelta(seconds=each) for each in seconds)
        cells = [moment.astimezone(next(zones)).isoformat() for moment in moments]
        found = evaluate(dated_tree(day), {"x": cells})
        assert list(found["p_yes"]) == [each > 0 for each in seconds]


@pytest.mark.parametrize("objective", ["classification", "regression"])
def test_no_mining_schema_is_empty_if_no_tree_has_a_test(objective, tmp_path):
    root = ElementTree.fromstring(formatted(without_a_test(tmp_path, objective), TreeFormat.PMML))

    defined = {each.get("name") for each in root.iter() if each.tag != f"{PMML}MiningField"}
    schemas = [{field.get("name") for field in each} for each in root.iter(f"{PMML}MiningSchema")]
    assert len(schemas) > 2
    assert all(names and names <= defined for names in schemas)


@pytest.mark.slow
def test_boosted_trees_without_a_test_are_scored(evaluate, tmp_path):
    classifier = without_a_test(tmp_path, "classification")
    assert list(evaluate(classifier, {"x": [1]})["p_1"]) == pytest.approx([0.25], abs=1e-3)
    regression = without_a_test(tmp_path, "regression")
    assert list(evaluate(regression, {"x": [1]})["predicted"]) == pytest.approx([0.25], abs=1e-3)


def without_a_test(folder, objective):
    pd.DataFrame({"x": 1, "y": [0, 0, 0, 1] * 10}).to_csv(folder / "t.csv", index=False)
    table = read_table(TableSettings(path=folder / "t.csv", label="y"))
    asked = {"objective": objective} if objective == "regression" else {}
    return train_in_the_clear(table, TrainingOptions(boost=2, **asked), None)


def test_a_form_of_date_that_pmml_cannot_read_is_refused():
    model = dated_tree("2020-02-29").with_readings({"x": ColumnReading(date_forms=("%Y.%j",))})
    with pytest.raises(ConfigError, match="cannot read its %j"):
        formatted(model, TreeFormat.PMML)


@pytest.mark.slow
def test_a_regression_gives_its_number(evaluate):
    found = evaluate(PRICES, {"x": [1.0, 3.0, 3.0, None], "a": ["p", "p", "unseen", None]})
    assert list(found["predicted"]) == [96.5, 108.5, 101.5, 95.75]


@pytest.mark.slow
def test_cells_as_text(evaluate):
    days = [
        "2020-02-29",
        "2020-02-29T00:00:00.9Z",
        "2020-02-29 00:00:01+00:00",
        "2020-02-29 00:01",
        "?",
        "",
    ]
    assert list(evaluate(dated_tree("2020-02-29"), {"x": days})["p_yes"]) == [0, 0, 1, 1, 0.5, 0.5]
    assert list(evaluate(two_way_tree(1, 2), {"x": ["1", "1.5", "NA"]})["p_yes"]) == [0, 1, 0.5]


@pytest.mark.slow
def test_a_cell_that_cannot_be_read_is_an_error_and_not_missing(evaluate):
    days = ["29/02/2020", "20200229", "2020-02-29T00:00:00 CET"]
    assert evaluate(dated_tree("2020-02-29"), {"x": days})["errors"].notna().all()
    assert evaluate(two_way_tree(1, 2), {"x": ["1,5"]})["errors"].notna().all()


@pytest.mark.parametrize("model", [train(WEATHER), LOANS])
def test_version_and_outputs(model):
    root = ElementTree.fromstring(formatted(model, TreeFormat.PMML))

    assert (root.tag, root.get("version")) == (f"{PMML}PMML", "4.4")
    outputs = root[-1].find(f"{PMML}Output")
    assert [field.get("name") for field in outputs] == ["p_no", "p_yes", "predicted"]


def test_xml_1_1_is_only_for_characters_that_need_it():
    text = "<a>&\"'\t\r\n\u202e"
    root = ElementTree.fromstring(formatted(hostile_tree(text), TreeFormat.PMML))

    assert root.find(f".//{PMML}DataField").get("name") == text
    assert text in [each.get("binValue") for each in root.iter(f"{PMML}DiscretizeBin")]
    assert formatted(hostile_tree("\x1b"), TreeFormat.PMML).startswith('<?xml version="1.1"')
    ElementTree.fromstring(formatted(hostile_tree("\0\uffff"), TreeFormat.PMML))

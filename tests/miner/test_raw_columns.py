"""A model treats a raw row as its training did."""

import json

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import DataError
from ppdt_core.model.prediction import predictions
from ppdt_core.model.record_values import ValuesReader
from ppdt_miner import load_model
from ppdt_miner.models import for_python
from tests.support.commands import miner
from tests.support.raw_columns import COLUMNS, KINDS, RawColumn

pytestmark = pytest.mark.filterwarnings("error:Column")
PATIENTS = pd.DataFrame(
    {
        "Hb (g/l)": [90, 95, 140, 150, -999, 145] * 10,
        "sex": ["M", "F", "F", "F", "F", "M"] * 10,
        "y": ["ill", "ill", "well", "well", "well", "ill"] * 10,
    }
)
AS_READ = ["--missing=-999", "--rename", "Hb (g/l)=hb", "--map", "sex:M=male", "--map", "sex:F=f"]


def reloaded(text, folder):
    (folder / "model.json").write_text(text)
    return load_model(folder / "model.json")


def trained(raw, folder, kind="whole rows"):
    (forest,) = raw.trained(raw.saved(folder), kind)
    return reloaded(for_python(forest).export("json"), folder)


@pytest.mark.parametrize("name", COLUMNS)
def test_the_training_table_is_scored_as_it_was_read(name, tmp_path):
    raw = COLUMNS[name]
    frames = list(raw.loaded(path := raw.saved(tmp_path)))
    for forest in raw.trained(path, *KINDS):
        model = reloaded(for_python(forest).export("json"), tmp_path)
        for frame in frames:
            assert model.predict(frame).tolist() == raw.classes
        reader = ValuesReader(forest)
        for frame in frames:  # One record at a time, as a server gets them.
            records = frame.astype(object).where(frame.notna(), None).to_dict("records")
            records = json.loads(json.dumps(records, default=str))
            table = reader.table(list(map(reader.row, records)))
            assert predictions(forest, table).tolist() == raw.classes


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["booleans", "4-byte Stata", "missing codes", "renamed", "recoded"]
)
def test_xgboost_scores_the_training_table_as_it_was_read(name, tmp_path):
    xgboost, raw = pytest.importorskip("xgboost"), COLUMNS[name]
    model = trained(raw, tmp_path, "boosted")
    booster = xgboost.Booster(model_file=bytearray(model.export("xgboost").encode()))
    for frame in raw.loaded(raw.saved(tmp_path)):
        is_yes = booster.inplace_predict(model.encode(frame)) > 0.5
        assert np.where(is_yes, "yes", "no").tolist() == raw.classes


@pytest.mark.parametrize(
    "command",
    [["plain"], pytest.param(["simulate", "--partition", "vertical"], marks=pytest.mark.slow)],
)
def test_the_commands_give_a_model_for_the_raw_table_and_for_a_clean_one(command, tmp_path):
    PATIENTS.to_csv(path := tmp_path / "raw.csv", index=False)
    flags = ["--out", tmp_path / "out"] if command[1:] else []
    done = miner(*command, path, "--label", "y", *AS_READ, *flags, "--boost", 8, "--format", "json")
    model = reloaded(done.stdout, tmp_path)
    clean = PATIENTS.replace({-999: np.nan, "M": "male", "F": "f"})
    clean = clean.rename(columns={"Hb (g/l)": "hb"})

    assert model.predict(pd.read_csv(path)).tolist() == PATIENTS.y.tolist()
    assert model.predict(clean).tolist() == PATIENTS.y.tolist()
    assert model.explain(PATIENTS) == model.explain(clean)
    with pytest.raises(DataError, match=r"lacks .*'hb' \(or 'Hb \(g/l\)'\)"):
        model.predict(clean[["sex"]])


def test_codes_that_are_also_categories_are_raw_unless_the_table_is_clean(tmp_path):
    settings = {"rename": {"old": "x"}, "values": {"x": {"a": "b", "b": "a"}}}
    model = trained(RawColumn(["a"], ["b"], settings, header="old"), tmp_path)

    assert model.predict(pd.DataFrame({"old": ["a"]})).tolist() == ["no"]
    assert model.predict(pd.DataFrame({"x": ["a"]})).tolist() == ["yes"]
    assert "old" not in model.for_clean_table().export("sql")


def test_only_a_4_byte_column_takes_a_widened_float_for_its_decimal(tmp_path):
    frame = pd.DataFrame({"x": [0.6, float(np.float32(0.6)), np.nextafter(0.6, 1)]})
    for dtype, expected in {np.float32: "no", np.float64: "yes"}.items():
        raw = RawColumn([0.6], [0.7], suffix=".parquet", dtype=dtype)
        model = trained(raw, tmp_path, "divided rows")
        assert model.predict(frame).tolist() == ["no", expected, "yes"]


def test_a_date_in_a_new_form_is_read_only_if_its_order_is_known(tmp_path):
    frame = pd.DataFrame({"x": ["01.03.2020"]})
    assert trained(COLUMNS["day first"], tmp_path).predict(frame).tolist() == ["yes"]
    assert trained(COLUMNS["month first"], tmp_path).predict(frame).tolist() == ["no"]
    with pytest.raises(DataError, match="is not a date"):
        trained(COLUMNS["offsets"], tmp_path).predict(frame)


def test_a_table_that_needs_no_reading_keeps_the_earlier_format(tmp_path):
    content = json.loads(trained(COLUMNS["booleans"], tmp_path, "divided rows").export("json"))
    assert (content["version"], "readings" in content) == (1, False)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"version": 2}, "no readings in version 2"),
        ({"readings": {"z": {"header": "x"}}}, "not tested"),
        ({"readings": {"x": {"mising": ["1"]}}}, "readings.x.mising"),
        ({"site_readings": {"x": {"a": {}}}}, "has another"),
    ],
)
def test_damaged_readings_are_refused(changes, problem, tmp_path):
    content = json.loads(trained(COLUMNS["missing codes"], tmp_path).export("json"))
    with pytest.raises(DataError, match=problem):
        reloaded(json.dumps(content | changes), tmp_path)


def test_a_column_that_is_missing_in_every_row_gives_a_warning(tmp_path):
    model = trained(COLUMNS["missing codes"], tmp_path)
    with pytest.warns(UserWarning, match="'x' is missing in every row"):
        model.predict(pd.DataFrame({"x": [None, -999] * 5}))
    assert model.predict(pd.DataFrame({"x": [None]})).tolist() == ["yes"]


def test_the_exact_name_wins_over_one_in_another_case(tmp_path):
    model = trained(COLUMNS["missing codes"], tmp_path)
    assert model.predict(pd.DataFrame({"X": [9], "x": [3]})).tolist() == ["no"]

"""How a party read its table stays with it until an export, and applies to its predictions."""

import json
import logging
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.forest import Forest
from ppdt_core.model.joining import joined
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_miner import load_model
from ppdt_miner.models import for_python
from tests.support import predicting
from tests.support.commands import miner
from tests.support.engines import POSTGRES, SPARK, use_settings
from tests.support.federation import Federation

TREE = TrainingOptions(min_branch=5, max_bins=16)
BOOSTED = TrainingOptions(min_branch=5, max_bins=16, boost=3, max_depth=2, learning_rate=1)
BOTH_KINDS = pytest.mark.parametrize("options", [TREE, BOOSTED], ids=["tree", "boosted"])


def accounts(balances, first_id=0, **others):
    """A balance below 0 is bad. Most are good, and so are those that are unknown."""
    frame = pd.DataFrame({"balance": balances * 12, **{k: v * 12 for k, v in others.items()}})
    frame["y"] = np.where(frame.balance.between(-500, 0), "bad", "good")
    return frame.assign(id=range(first_id, first_id + len(frame)))


def sites_with(folder, *tables, partition="horizontal"):
    """Each table is a frame and its settings."""
    settings = []
    for number, (frame, own) in enumerate(tables):
        frame.to_csv(path := folder / f"{number}.csv", index=False)
        settings.append({"path": path, "label": "y" if "y" in frame else None, **own})
    sites = Federation([read_table(TableSettings(**each)) for each in settings], partition)
    for name, own in zip(sites.tables, settings, strict=True):
        use_settings(sites, name, own)
    return sites


def exported(sites, folder):
    pieces = predicting.opened(sites, "export").run.export()
    whole = joined(list(map(Forest.model_validate_json, pieces.values())), list(pieces))
    (folder / "model.json").write_text(for_python(whole).export("json"))
    return load_model(folder / "model.json")


@BOTH_KINDS
def test_a_code_that_is_a_value_at_another_site_needs_the_site(options, tmp_path):
    coded, plain = accounts([-50, 20, 30, 40, -999]), accounts([-50, -999, 20, 30, 40], 100)
    plain.loc[plain.balance == -999, "y"] = "bad"
    sites = sites_with(tmp_path, (coded, {"missing": ["-999"]}), (plain, {}))
    sites.train(options)
    model = exported(sites, tmp_path)

    for site, frame in {"p1": coded, "p2": plain}.items():
        assert model.for_site(site).predict(frame).tolist() == frame.y.tolist()
        own_copy = for_python(sites.piece(site).forest)
        assert own_copy.export("pmml") == model.for_site(site).export("pmml")
    assert model.predict(pd.DataFrame({"balance": [-50, 30]})).tolist() == ["bad", "good"]
    for use in (lambda: model.predict(plain), lambda: model.export("sql")):
        with pytest.raises(ConfigError, match=r"p1 and p2 .*'balance'.*-999.*--site p1"):
            use()
    with pytest.raises(ConfigError, match="no site named 'p3'"):
        model.for_site("p3")


def test_sites_that_only_add_to_each_other_need_no_naming(tmp_path):
    words = pd.DataFrame({"sex": ["m", "f", "f"] * 10, "y": ["a", "b", "b"] * 10})
    codes = words.replace({"sex": {"m": "1", "f": "2"}}).astype({"sex": int})
    recoded = {"values": {"sex": {"1": "m", "2": "f"}}}
    sites = sites_with(tmp_path, (words, {}), (codes, recoded))
    sites.train(TREE)
    model = exported(sites, tmp_path)

    assert model.predict(words).tolist() == model.predict(codes).tolist() == words.y.tolist()
    assert model.export("pmml") == model.for_site("p2").export("pmml")


def test_a_frame_is_known_by_its_headers(tmp_path):
    first, second = accounts([-50, 20, 30, -999]), accounts([-50, 20, 30], 100)
    first = first.rename(columns={"balance": "saldo"})
    german = {"rename": {"saldo": "balance"}, "missing": ["-999"]}
    sites = sites_with(tmp_path, (first, german), (second, {}))
    sites.train(TREE)
    model = exported(sites, tmp_path)

    assert model.predict(first).tolist() == first.y.tolist()
    assert model.predict(pd.DataFrame({"balance": [-999]})).tolist() == ["bad"]
    with pytest.raises(ConfigError, match="other names for it"):
        model.export("pmml")


def test_plain_reads_each_table_in_its_own_way(tmp_path):
    days = pd.to_datetime(["2020-01-13", "2020-02-03", "2020-03-02", "2020-04-14"] * 10)
    frame = pd.DataFrame({"day": days, "y": ["early", "early", "late", "late"] * 10})
    paths = [tmp_path / "1.csv", tmp_path / "2.csv"]
    for path, form in zip(paths, ["%d/%m/%Y", "%m/%d/%Y"], strict=True):
        frame.to_csv(path, index=False, date_format=form)
    command = ["plain", *paths, "--label", "y", "--partition", "horizontal", "--format"]

    assert "has the day first" in miner(*command, "pmml", status=2).stderr
    (tmp_path / "model.json").write_text(miner(*command, "json", "--site", "party2").stdout)
    found = load_model(tmp_path / "model.json").predict(pd.read_csv(paths[1]))
    assert found.tolist() == frame.y.tolist()


@BOTH_KINDS
def test_each_vertical_owner_gives_the_reading_of_its_own_tests(options, tmp_path):
    frame = accounts([-50, 20, 30, -999, 30], Kind=[1, 1, 1, 1, 2])
    frame.loc[frame.Kind == 2, "y"] = "bad"
    kinds = {"rename": {"Kind": "product"}, "values": {"product": {"1": "loan", "2": "card"}}}
    owners = (frame[["id", "balance"]], {"missing": ["-999"]}), (frame[["id", "Kind", "y"]], kinds)
    sites = sites_with(tmp_path, *owners, partition="vertical")
    sites.train(options)

    assert [list(sites.piece(each).forest.readings) for each in sites.tables] == [
        ["balance"],
        ["product"],
    ]
    assert exported(sites, tmp_path).predict(frame).tolist() == frame.y.tolist()


@BOTH_KINDS
def test_no_reading_leaves_in_training_and_an_export_has_only_what_is_tested(options, tmp_path):
    clean = pd.DataFrame({"illness": ["gout", "flu", "flu"] * 10, "ward": "east"})
    clean["y"] = np.where(clean.illness == "gout", "a", "b")
    raw = clean.replace({"gout": "podagra", "east": "ostwing"}).rename(
        columns={"illness": "morbus"}
    )
    raw.loc[:1, "morbus"] = ["laughing", "withheld"]
    values = {"podagra": "gout", "laughing": "kuru", "withheld": None}
    settings = {"values": {"illness": values, "ward": {"ostwing": "east"}}}
    sites = sites_with(tmp_path, (raw, {"rename": {"morbus": "illness"}, **settings}), (clean, {}))
    sites.train(options)

    seen = repr([sites.network.received, sites.replies, sites.piece("p2")])
    assert b"gout".hex() in seen
    for word in ("morbus", "podagra"):
        assert word not in seen
        assert word.encode().hex() not in seen
    by_site = json.loads(exported(sites, tmp_path).export("json"))["site_readings"]
    assert by_site == {
        "illness": {"p1": {"header": "morbus", "values": {"podagra": "gout"}}, "p2": {}}
    }


@pytest.mark.parametrize("in_place", [False, True])
def test_an_export_does_not_name_a_rare_class_that_is_listed_as_missing(in_place, tmp_path):
    frame = accounts([-50, 20, 30, 40, 50]).astype({"balance": str})
    frame.loc[[1, 2], "y"], frame.loc[3, "balance"] = ["kuru", "refused"], "refused"
    settings = {"missing": ["kuru", "refused", "n/a"], "in_place": in_place}
    sites = sites_with(tmp_path, (frame, settings), (accounts([-50, 20, 30, 40], 100), {}))
    sites.train(TREE)
    text = exported(sites, tmp_path).export("json")
    assert "kuru" not in text + repr(sites.replies)
    assert json.loads(text)["site_readings"]["balance"]["p1"] == {"missing": ["n/a", "refused"]}


@pytest.mark.parametrize("engine", ["parquet", POSTGRES, SPARK])
def test_a_table_in_place_records_its_reading(engine, engines):
    source = engines.made_by(
        engine,
        "SELECT (k % 10 / 10)::FLOAT AS dose, CASE WHEN k % 10 > 6 THEN 'a' ELSE 'b' END AS y "
        "FROM range(100) t(k)",
    )
    sites = Federation([SimpleNamespace(features=(), label=None)] * 2)
    for name in sites.tables:
        use_settings(sites, name, source | {"label": "y", "rename": {"dose": "x"}})
    model = for_python(sites.train(TrainingOptions(min_branch=1)))

    widened = pd.DataFrame({"dose": np.float32([0.6, 0.7]).astype(float)})
    assert model.predict(widened).tolist() == ["b", "a"]


def asked_about(folder, new, ids):
    """The predictions for a table that the first site has in place of its training table."""
    frame = pd.DataFrame({"x": ["a", "b", "b"] * 10, "y": ["no", "yes", "yes"] * 10})
    sites = sites_with(folder, (frame.assign(id=range(30)), {}), (frame.assign(id=range(30)), {}))
    sites.train(TREE)
    new.assign(id=range(100, 100 + len(new))).to_csv(folder / "0.csv", index=False)
    return predicting.predict(sites, ids)


def test_a_rare_spelling_stays_another_value_where_case_matters(tmp_path):
    frame = pd.DataFrame(
        {"x": ["A", *["a", "b", "b"] * 10], "y": ["yes", *["no", "yes", "yes"] * 10]}
    )
    sites = sites_with(tmp_path, (frame, {"case_sensitive": True}), (frame[1:], {}))
    sites.train(BOOSTED)

    with pytest.warns(UserWarning, match="does not name, such as 'A'"):
        assert np.isnan(exported(sites, tmp_path).encode(frame[:1])).all()


def test_two_spellings_in_a_prediction_table_are_both_matched(tmp_path):
    found = asked_about(tmp_path, pd.DataFrame({"x": ["a", "A", "B"]}), [100, 101, 102])
    assert list(found.predicted) == ["no", "no", "yes"]


def test_a_column_in_another_case_beside_the_tested_one_is_left_out(tmp_path):
    new = pd.DataFrame({"X": ["b"], "x": ["a"], "note": ["-"], "Note": ["-"]})
    assert list(asked_about(tmp_path, new, [100]).predicted) == ["no"]


@pytest.mark.parametrize(("rows", "notes"), [(5, 1), (4, 0)])
def test_the_miner_hears_of_a_blank_column_unless_that_describes_few(rows, notes, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    found = asked_about(tmp_path, pd.DataFrame({"x": [None] * rows}), [100])

    assert "'x' is missing in every row" in caplog.text
    expected = "p1 has 1 warning about its prediction_table, which its log names."
    assert list(found.notes) == [expected] * notes

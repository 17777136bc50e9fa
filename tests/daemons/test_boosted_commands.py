"""Boosted models through the two commands."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import yaml

from ppdt_miner import load_model
from tests.support.commands import WEATHER_CSV, miner, party, split

pytestmark = pytest.mark.slow


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(0, 20, 150).astype(float) for name in "xy"})
    frame["kind"] = rng.choice(list("pqr"), 150)
    frame["class"] = np.select([frame.x > 13, (frame.y > 8) ^ (frame.kind == "p")], ["a", "b"], "c")
    frame.loc[::9, "x"] = None
    frame.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_a_horizontal_rehearsal_prints_and_predicts_what_plain_does(table, tmp_path):
    flags, out = [table, "--label", "class", "--boost", 3], tmp_path / "out"
    flags += ["--subsample", 0.8, "--seed", 7, "--learning-rate", 0.5]
    expected = miner("plain", *flags).stdout
    assert miner("simulate", *flags, "--partition", "horizontal", "--out", out).stdout == expected
    assert party("show", out / "party2/party.yaml", "rehearsal").stdout == expected
    printed = party("predict", out / "party2/party.yaml", "rehearsal").stdout
    loaded = load_model(out / "tree.json").predict_proba(pd.read_csv(out / "party2/data.csv"))
    assert pd.read_csv(io.StringIO(printed)).filter(like="p_").to_numpy() == pytest.approx(loaded)


def test_a_vertical_rehearsal_equals_the_pooled_model_and_shows_pieces(table, tmp_path):
    flags = [table, "--label", "class", "--boost", 3, "--holdout", 0.3]
    shown = miner("simulate", *flags, "--partition", "vertical", "--out", tmp_path / "out").stdout
    assert "The joint model equals the pooled one." in shown
    piece = ["show", tmp_path / "out/party1/party.yaml", "rehearsal"]
    text = party(*piece).stdout
    assert "x <= " in text
    assert "[party2's node" in text
    assert "y <= " not in text
    assert len(json.loads(party(*piece, "--format", "json").stdout)["trees"]) == 9
    assert "tree 9, node 0: " in party(*piece, "--constraints").stdout


def test_a_weighted_regression_is_suggested_and_rehearsed(table, tmp_path):
    frame = pd.read_csv(table)
    frame.assign(cost=frame.y**2 / 3, w=1 + frame.index % 3).to_csv(table, index=False)
    flags = [table, "--label", "cost", "--weight", "w", "--boost", 2, "--monotone", "y:+"]
    assert "--objective regression" in miner("plain", *flags, status=2).stderr
    flags += ["--objective", "regression", "--format", "json"]
    expected = miner("plain", *flags).stdout
    assert '"column": "y"' in expected
    layout = ["--partition", "vertical", "--match", "hidden", "--out", tmp_path / "out"]
    assert miner("simulate", *flags, *layout).stdout == expected


def test_unseeded_samples_are_not_claimed_to_be_equal(table, tmp_path):
    flags = [table, "--label", "class", "--boost", 1, "--holdout", 0.3, "--out", tmp_path / "out"]
    flags += ["--subsample", 0.5]
    assert "--seed N" in miner("simulate", *flags, "--partition", "horizontal").stdout


def test_split_gives_every_party_the_seed(tmp_path):
    split(tmp_path, "--seed", 0, "--parties", 2)
    assert [yaml.safe_load(p.read_text())["seed"] for p in tmp_path.glob("*/party.yaml")] == [0] * 3


def test_rules_are_refused_before_anything_is_written(tmp_path):
    flags = ["--label", "Play", "--boost", 2, "--format", "rules", "--partition", "vertical"]
    refusal = miner("simulate", WEATHER_CSV, *flags, "--out", tmp_path / "out", status=2)
    assert "no rules form" in refusal.stderr
    assert not (tmp_path / "out").exists()


def test_a_tree_with_one_score_is_warned_of_where_its_counts_are(tmp_path):
    flags = [WEATHER_CSV, "--label", "Play", "--max-depth", 0]
    assert "--boost 30" in miner("plain", *flags).stderr
    rehearsal = miner("simulate", *flags, "--partition", "vertical", "--out", tmp_path)
    assert "--boost 30" in rehearsal.stderr
    assert "--boost 30" in party("show", tmp_path / "party3/party.yaml", "rehearsal").stderr

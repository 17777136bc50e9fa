"""Boosted models through the two commands."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml

from ppdt_miner import Miner, RefusedError, load_model
from tests.support.commands import WEATHER_CSV, edit_yaml, miner, party, rehearse, split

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
    assert (
        rehearse("simulate", *flags, "--partition", "horizontal", "--out", out).stdout == expected
    )
    # Importance comes from the gains, which stay shared, so a party's own copy has none.
    own = re.sub(r"Column importance\n(.+\n)+\n", "", expected)
    assert party("show", out / "party2/party.yaml", "rehearsal").stdout == own
    printed = party("predict", out / "party2/party.yaml", "rehearsal").stdout
    loaded = load_model(out / "tree.json").predict_proba(pd.read_csv(out / "party2/data.csv"))
    assert pd.read_csv(io.StringIO(printed)).filter(like="p_").to_numpy() == pytest.approx(loaded)


def test_a_vertical_rehearsal_equals_the_pooled_model_and_shows_pieces(table, tmp_path):
    flags = [table, "--label", "class", "--boost", 3, "--holdout", 0.3]
    shown = rehearse(
        "simulate", *flags, "--partition", "vertical", "--out", tmp_path / "out"
    ).stdout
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
    assert rehearse("simulate", *flags, *layout).stdout == expected


def test_a_vertical_regression_is_used_without_an_export_until_a_holder_deletes_it(table, tmp_path):
    frame = pd.read_csv(table)
    frame = frame.assign(cost=40 * frame.y + 300 * (frame.kind == "p")).drop(columns="class")
    frame[["y", "x", "kind", "cost"]].to_csv(table, index=False)
    flags = ["--parties", 2, "--no-dealer", "--boost", 2, "--objective", "regression"]
    daemons = split(
        out := tmp_path / "out", *flags, table=table, label="cost", partition="vertical"
    )
    edit_yaml(out / "party1/party.yaml", lambda c: c["policy"].update(predict_training_ids=False))
    (ids := tmp_path / "ids.txt").write_text("1\n2\nnobody\n")
    analyst, model = Miner(out / "topology.yaml"), [out / "topology.yaml", "--model", "m"]
    with daemons:
        analyst.train("m")
        whole, by_column = analyst.export("m"), analyst.importance("m")
        assert [(each.column, each.party) for each in by_column.columns[:2]] == [
            ("y", "party1"),
            ("kind", "party2"),
        ]
        found = pd.read_csv(io.StringIO(miner("predict", *model, "--ids", ids).stdout))
        assert list(found.predicted[:2]) == pytest.approx(list(whole.predict(frame[:2])))
        assert list(found.status) == ["ok", "ok", "unknown to party1 and party2"]

        strict = {"export": [], "predict_training_ids": False}
        edit_yaml(out / "party2/party.yaml", lambda c: c["policy"].update(strict))
        daemons.stop("party2")
        daemons.start("party2")
        assert json.loads(miner("importance", *model, "--format", "json").stdout) == {
            "columns": [],
            "parties": {name: round(share, 2) for name, share in by_column.parties.items()},
        }
        refused = miner("predict", *model, "--ids", ids, status=3)
        assert "1,,refused by party2: policy.predict_training_ids" in refused.stdout
        assert "2 of 3 records got no prediction" in refused.stderr

        assert "gone" in party("withdraw", out / "party1/party.yaml", "m", "--delete").stderr
        with pytest.raises(RefusedError, match="the model is gone"):
            analyst.predict("m", ["nobody"])


def test_unseeded_samples_are_not_claimed_to_be_equal(table, tmp_path):
    flags = [table, "--label", "class", "--boost", 1, "--holdout", 0.3, "--out", tmp_path / "out"]
    flags += ["--subsample", 0.5]
    assert "--seed N" in rehearse("simulate", *flags, "--partition", "horizontal").stdout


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
    rehearsal = rehearse("simulate", *flags, "--partition", "vertical", "--out", tmp_path)
    assert "--boost 30" in rehearsal.stderr
    assert "--boost 30" in party("show", tmp_path / "party3/party.yaml", "rehearsal").stderr

"""What `plain` says of tables in which there is little or nothing to learn."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.commands import miner


@pytest.fixture
def plain(tmp_path):
    def run(columns, *flags, status=0):
        pd.DataFrame(columns).to_csv(path := tmp_path / "table.csv", index=False)
        return miner("plain", path, "--label", "y", *flags, status=status)

    return run


def noise(seed, rows):
    rng = np.random.default_rng(seed)
    return {"u": rng.normal(size=rows), "v": rng.normal(size=rows)}, rng.random(rows)


@pytest.mark.parametrize("folds", ["5", "20"])
def test_noise_with_a_rare_class_has_an_auc_of_a_half(plain, folds):
    columns, draws = noise(1, 600)
    columns["y"] = np.where(draws < 0.08, "fraud", "sound")
    done = plain(columns, "--folds", folds, "--seed", "3", "--format", "json")
    assert json.loads(done.stdout)["auc"] == pytest.approx(0.5, abs=0.01)


def test_predicting_the_mean_has_an_r2_of_zero(plain):
    columns, draws = noise(2, 40)
    flags = "--objective", "regression", "--boost", "1", "--max-depth", "0", "--folds", "4"
    done = plain(columns | {"y": draws}, *flags, "--seed", "3", "--format", "json")
    assert json.loads(done.stdout)["r2"] == pytest.approx(0, abs=1e-4)


def test_one_row_of_another_class_does_not_lower_the_auc_and_is_named(plain):
    sizes = np.arange(121)
    kinds = [*np.repeat(["small", "medium", "large"], 40), "typo"]
    found = json.loads(
        plain({"size": sizes, "y": kinds}, "--folds", "5", "--seed", "3", "--format", "json").stdout
    )
    assert found["auc"] > 0.93
    assert found["class_auc"]["typo"] is None
    assert "leaves out 'typo'" in found["notes"][0]


@pytest.mark.parametrize(
    ("more", "flags", "cause"),
    [
        ({"y": "well"}, [], "one class"),
        ({"y": ["well", None] * 15}, ["--folds", "3"], "one class"),
        (
            {"y": ["well", "ill"] * 15, "w": [2, 0] * 15},
            ["--boost", "2", "--weight", "w"],
            "one class",
        ),
        ({"y": 36.6}, ["--boost", "2", "--objective", "regression"], "a constant"),
    ],
)
def test_a_table_with_one_label_stops(plain, more, flags, cause):
    assert (
        f"nothing to learn from {cause}" in plain(noise(3, 30)[0] | more, *flags, status=2).stderr
    )

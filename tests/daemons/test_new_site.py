"""Real daemons evaluate a regression at a site that was left out, and whose table is in place."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from ppdt_miner import Miner
from tests.support.commands import edit_yaml, miner, party, split

pytestmark = pytest.mark.slow


def test_a_site_that_did_not_train_needs_no_held_out_table(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(20, 28, 300), "ward": rng.choice([*"ab"], 300)})
    frame["cost"] = (frame["age"] + 5 * (frame["ward"] == "a") + rng.random(300)).round(2)
    frame.to_csv(tmp_path / "all.csv", index=False)
    folder, boosted = tmp_path / "sites", ("--boost", 2, "--objective", "regression")
    daemons = split(folder, "--holdout", 0.2, *boosted, table=tmp_path / "all.csv", label="cost")
    topology, new = folder / "topology.yaml", folder / "party1" / "party.yaml"
    edit_yaml(new, lambda config: config["table"].update(in_place=True))
    edit_yaml(new, lambda config: config.pop("holdout_table"))
    evaluate, rows = ("evaluate", topology, "--model", "m"), pd.read_csv(new.with_name("data.csv"))

    with daemons:
        train = ("--model", "m", "--without-party", "party1", "--max-depth", 2)
        for config in (folder / name / "party.yaml" for name in ("party2", "party3")):
            party("approve", config, party("plan", config, topology, *train).stdout.split()[-1])
        miner("train", topology, *train)
        found = json.loads(miner(*evaluate, "--by-site", "--format", "json").stdout)
        predicted = Miner(topology).export("m").predict(rows)
        own = next(each for each in found["by_site"] if each["site"] == "party1")
        assert own["rmse"] == pytest.approx(root_mean_squared_error(rows["cost"], predicted))
        assert (found["external"], len(found["by_site"])) == (["party1"], 3)
        assert f"on {len(rows)} rows" in miner(*evaluate, "--site", "party1").stdout

        rows.replace({"ward": {"a": "north", "b": "south"}}).to_csv(
            new.with_name("data.csv"), index=False
        )
        error = miner(*evaluate, status=2).stderr
        assert "coded differently at party1" in error
        assert "north" not in error

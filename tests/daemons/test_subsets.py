"""Real daemons train without a site that is not running, on some of the columns."""

import numpy as np
import pandas as pd
import pytest

from ppdt_miner import Miner
from tests.support.commands import edit_yaml, miner, party, split

pytestmark = pytest.mark.slow
PART = ("--without-party", "party1", "--columns", "dose,Age", "--max-depth", 2)
BOOST = ("--boost", 2)


def test_a_model_of_fewer_sites_and_columns_is_used_with_the_same_topology(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 6, (240, 3)), columns=["age", "ward", "dose"])
    frame["class"] = np.where(frame.sum(axis=1) > 7, "ill", "well")
    frame.to_csv(tmp_path / "all.csv", index=False)
    folder, flags = tmp_path / "sites", ("--parties", 4, "--holdout", 0.2)
    daemons = split(folder, *flags, table=tmp_path / "all.csv", label="class")
    topology, daemons.names = folder / "topology.yaml", ["party2", "party3", "party4"]
    configs = [folder / name / "party.yaml" for name in daemons.names]
    edit_yaml(configs[0], lambda config: config["table"].update(in_place=True))

    def approve(*job):
        for config in configs:
            sheet = party("plan", config, topology, *PART, *job).stdout
            party("approve", config, sheet.split()[-1])

    with daemons:
        assert "Any two of party4, party2, party3" in miner("plan", topology, *PART).stdout
        miner("train", topology, "--model", "m", *PART, status=3)
        approve("--folds", 2)
        miner("validate", topology, "--folds", 2, *PART)
        for options in ((), BOOST):
            approve("--model", "m", *options)
            miner("check", topology, "--model", "m", *PART, *options)
            miner("train", topology, "--model", "m", "--overwrite", "--resume", *PART, *options)
            tables = [config.with_name("data.csv") for config in configs]
            reduced = ("--label", "class", "--ignore", "ward", "--partition", "horizontal")
            plain = miner("plain", *tables, *reduced, "--max-depth", 2, *options).stdout
            assert miner("export", topology, "--model", "m").stdout == plain

        analyst = Miner(topology)
        held_out = pd.concat(pd.read_csv(config.with_name("holdout.csv")) for config in configs)
        figures = analyst.evaluate("m")
        assert figures.rows == len(held_out)
        assert any("trained without party1" in note for note in figures.notes)
        found = analyst.predict("m", pd.read_csv(tables[0])["id"][:3], explain=True)
        assert found.csv().count(",ok") == 3
        assert {each.column for each in analyst.importance("m").columns} == {"age", "dose"}
        assert "party1" in analyst.report("m")

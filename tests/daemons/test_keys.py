"""Parties whose ID columns are in different orders, through the commands."""

import io

import pandas as pd
import pytest

from tests.party.matching.test_key_columns import ONE_WAY, OTHER_WAY, PEOPLE
from tests.support.commands import edit_yaml, miner, split


@pytest.mark.slow
def test_they_join_and_predict_the_same_people(tmp_path):
    PEOPLE.drop(columns="day").assign(same="s").to_csv(table := tmp_path / "t.csv", index=False)
    folder, flags = tmp_path / "lab", ["--parties", 2, "--id", "clinic,patient"]
    daemons = split(folder, *flags, table=table, label="y", partition="vertical")
    edit_yaml(folder / "party2/party.yaml", lambda config: config["table"].update(id=OTHER_WAY))
    PEOPLE[ONE_WAY].to_csv(ids := tmp_path / "ids.csv", index=False)
    (lines := tmp_path / "ids.txt").write_text("1|2\n")
    model = [folder / "topology.yaml", "--model", "m"]

    with daemons:
        miner("train", *model)
        assert "lab <= 17: well (18.0)" in miner("export", *model).stdout
        for columns in ("clinic,patient", "Patient,Clinic"):
            printed = miner("predict", *model, "--ids", ids, "--id", columns).stdout
            assert list(pd.read_csv(io.StringIO(printed))["predicted"]) == list(PEOPLE["y"])
        assert "--id clinic,patient" in miner("predict", *model, "--ids", lines, status=2).stderr

"""The commands must not score a model on people whom it was trained on."""

import json

import pandas as pd
import pytest

from ppdt_core.net.config import PartyConfig
from ppdt_core.settings import load_settings
from ppdt_core.tables.people import people
from ppdt_core.tables.reading import read_table
from tests.support.commands import miner, party
from tests.support.people import measurements, oversampled, resampled, residents, visits

BY_ID = visits(150, 8).drop(columns=["record", "visit"]).rename(columns={"patient": "id"})
BY_VISIT = visits(150, 8).drop(columns="record")
COPIED = oversampled(measurements(600))
TWO_IDS = ("--id", "patient,visit")


def saved(frame, folder):
    frame.to_csv(folder / "table.csv", index=False)
    return folder / "table.csv", "--label", "y"


def auc_of(*arguments):
    found = miner("plain", *arguments, "--folds", "5", "--format", "json")
    return json.loads(found.stdout)["auc"]


# The classes are coin tosses. With the rows drawn one by one, each of these AUCs is 0.9 or more,
# and the bound is over five standard deviations above 0.5.
CHANCE = 0.75


def test_visits_with_one_id_share_a_fold_without_a_seed(tmp_path):
    assert auc_of(*saved(BY_ID, tmp_path)) < CHANCE


def test_an_id_of_several_columns_stops_until_a_group_names_the_person(tmp_path):
    table = saved(BY_VISIT, tmp_path)
    assert "--group" in miner("plain", *table, *TWO_IDS, "--folds", "5", status=2).stderr
    rehearsal = ("--partition", "vertical", "--holdout", "0.3", "--out", tmp_path / "out")
    assert "--group" in miner("split", *table, *TWO_IDS, *rehearsal, status=2).stderr
    assert auc_of(*table, *TWO_IDS, "--group", "patient") < CHANCE


def test_copied_rows_share_a_fold(tmp_path):
    assert auc_of(*saved(COPIED, tmp_path)) < CHANCE


@pytest.mark.parametrize(
    ("frame", "flags", "person"),
    [
        (BY_ID, (), ["id"]),
        (BY_VISIT, ("--group", "patient"), ["patient"]),
        (COPIED, (), ["x0", "x1", "x2"]),
    ],
    ids=["ID", "group", "copies"],
)
def test_a_rehearsal_keeps_each_person_in_one_file(tmp_path, frame, flags, person):
    out = tmp_path / "out"
    rehearsal = ("--partition", "horizontal", "--holdout", "0.3", "--out", out)
    miner("split", *saved(frame, tmp_path), *flags, *rehearsal)
    files = {str(path): pd.read_csv(path) for path in out.glob("party*/*.csv")}
    cut = pd.concat(files, names=["file"]).reset_index()
    assert (cut.groupby(person).file.nunique() == 1).all()
    for name, rows in files.items():
        share = 0.1 if name.endswith("holdout.csv") else 0.7 / 3
        assert len(rows) == pytest.approx(share * len(frame), abs=16)
    assert len(cut) == len(frame)

    # A daemon must find the same people, and take no name for a feature.
    table = read_table(load_settings(PartyConfig, out / "party1" / "party.yaml").table)
    assert (
        len(set(people(table))) == files[str(out / "party1" / "data.csv")].groupby(person).ngroups
    )
    assert {each.name for each in table.features} == set(frame) - {"y", "id", "patient"}


def test_a_code_beside_its_name_keeps_its_figures_and_gets_no_person_column(tmp_path):
    table = saved(residents(1500, 12, plans=3), tmp_path)
    assert auc_of(*table) > 0.99
    miner("split", *table, "--partition", "horizontal", "--out", tmp_path / "out")
    assert "ppdt_person" not in pd.read_csv(tmp_path / "out" / "party1" / "data.csv")


def test_unclear_copies_stop_only_folds_and_holdouts_even_once_they_are_cut_up(tmp_path):
    table = saved(resampled(), tmp_path)
    rehearsal = ("--partition", "horizontal", "--out", tmp_path / "out")
    assert "--group" in miner("split", *table, *rehearsal, "--holdout", "0.3", status=2).stderr
    miner("split", *table, *rehearsal)
    parts = (*sorted(tmp_path.glob("out/*/data.csv")), "--partition", "horizontal", "--label", "y")
    assert miner("plain", *parts).stdout == miner("plain", *table).stdout
    assert "--group" in miner("plain", *parts, "--folds", "3", status=2).stderr


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_the_person_column_changes_no_model(tmp_path, partition):
    miner("split", *saved(COPIED, tmp_path), "--partition", partition, "--out", tmp_path / "out")
    parts = sorted(tmp_path.glob("out/*/data.csv"))
    sampled = ("--boost", "2", "--max-depth", "2", "--subsample", "0.6", "--seed", "1")
    command = ("plain", *parts, "--partition", partition, "--label", "y", *sampled)
    with_column = miner(*command).stdout
    assert "ppdt_person" in pd.read_csv(parts[-1])
    for path in parts:
        cells = pd.read_csv(path, dtype=str)
        cells.drop(columns="ppdt_person", errors="ignore").to_csv(path, index=False)
    assert miner(*command).stdout == with_column


def test_a_rehearsals_own_files_give_the_folds_of_the_whole_table(tmp_path):
    table, folds = saved(COPIED, tmp_path), ("--folds", "3", "--seed", "1", "--max-depth", "2")
    miner("split", *table, "--partition", "horizontal", "--out", tmp_path / "out")
    parts = (*sorted(tmp_path.glob("out/*/data.csv")), "--partition", "horizontal", "--label", "y")
    assert miner("plain", *parts, *folds).stdout == miner("plain", *table, *folds).stdout


@pytest.mark.slow
def test_a_rehearsals_held_out_figures_are_those_of_chance(tmp_path):
    out = tmp_path / "out"
    rehearsal = ("--partition", "vertical", "--parties", "2", "--holdout", "0.5", "--out", out)
    miner("simulate", *saved(BY_VISIT, tmp_path), *TWO_IDS, "--group", "patient", *rehearsal)
    found = json.loads((out / "report.json").read_text())["holdout"]["auc"]
    assert max(found["joint"], found["pooled"], *found["alone"].values()) < CHANCE


def test_a_stewards_check_says_that_a_group_is_needed(tmp_path):
    rehearsal = ("--partition", "horizontal", "--out", tmp_path / "out")
    miner("split", *saved(BY_VISIT, tmp_path), *TWO_IDS, *rehearsal)
    assert "Set `group`" in party("check", tmp_path / "out" / "party1" / "party.yaml").stdout

"""The analyst's and the stewards' guides, followed to the letter by three people."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from ppdt_miner.rehearsal.folder import free_addresses
from tests.support.commands import ROOT
from tests.support.readers import Guide, Reader


def people():
    """Whoever has both a low income and late bills defaults, so neither party can tell alone."""
    draw, rows = np.random.default_rng(0), 420
    table = pd.DataFrame({"id": [f"c{number}" for number in range(rows)]})
    table["age"] = draw.choice([16, 30, 40, 50, 60, 70], rows)
    table["income"] = draw.choice([20, 60], rows)
    table["late_bills"] = draw.choice([0, 3], rows)
    table["defaulted"] = np.where((table.income < 40) & (table.late_bills > 0), "yes", "no")
    return table


PEOPLE = people()
COMMON, RECENT, APPLICANTS = PEOPLE[20:230], PEOPLE[250:400], PEOPLE[400:]


def give_tables(steward, customers, columns):
    tables = {"customers": customers, "recent": RECENT}
    for name, table in tables.items():
        table[columns].to_csv(steward.folder / f"{name}.csv", index=False)
    known = [each for each in columns if each != "defaulted"]
    APPLICANTS[known].to_csv(steward.folder / "applicants.csv", index=False)


def join(analyst, stewards, heading):
    fingerprints = set()
    for steward in stewards:
        shutil.copy(analyst.folder / "invitation.yaml", steward.folder)
        printed = steward.run(heading)
        fingerprints.add(re.search(r"have printed this one: (.*?) Confirm", printed)[1])
        steward.blanks["CODE"] = printed.split()[-1]
    assert len(fingerprints) == 1


def set_up(analyst, bank, telco):
    analyst.run("Describe the study")
    for number, steward in enumerate((bank, telco)):
        steward.run("Make a key", number)
        shutil.copy(steward.folder / f"{steward.folder.name}.crt", analyst.folder)
    analyst.run("Describe the study", 1)
    analyst.run("Invite the stewards")
    analyst.leave_running("Invite the stewards", 1, until="is listening")
    join(analyst, (bank, telco), "Join the study")
    for steward in (bank, telco):
        assert "adult customers" in (steward.folder / "sheet.html").read_text()
        steward.run("Approve the study")
        steward.leave_running("Start the daemon", until="is connected")
    assert "The study is approved." in bank.run("Start the daemon", 1)
    analyst.run("Check that everyone is ready")
    assert "bank and telco must not share" in analyst.run("Check that everyone is ready", 1)


def train_and_use(analyst, bank, telco):
    validated = analyst.run("Validate")
    assert f"on {(COMMON.age >= 18).sum()} rows" in validated
    assert "AUC 1.0000" in validated
    for steward in (bank, telco):
        # The folds are secret and random, so the gain varies around the 0.15 that late bills add.
        gain = re.search(r"telco, on the .*? AUC (\S+)", steward.run("See whether joining pays"))
        assert 0.04 < float(gain[1]) < 0.3

    analyst.run("Train")
    assert "not yet released by bank and telco" in analyst.run("Train", 1)
    assert "has not released risk" in analyst.run("Evaluate", status=3)
    pieces = [steward.run("Review and release a model") for steward in (bank, telco)]
    shown = [[column in piece for column in ("income", "late_bills")] for piece in pieces]
    assert shown == [[True, False], [False, True]]
    assert f"Accuracy 1.0000 on {(RECENT.age >= 18).sum()} rows" in analyst.run("Evaluate")

    (analyst.folder / "ids.txt").write_text("\n".join(APPLICANTS.id))
    explained = analyst.run("Predict and explain")
    scores = pd.read_csv(analyst.folder / "scores.csv")
    assert list(scores.predicted) == list(APPLICANTS.defaulted)
    for record in APPLICANTS[APPLICANTS.defaulted == "yes"].id:
        assert re.search(rf"{record},yes,ok,[^;]*(;[^;]*)?late_bills \+", explained)
    assert "late_bills" in analyst.run("Export")
    assert "income" in (analyst.folder / "risk.json").read_text()
    assert "The ledger is intact" in telco.run("See what left")
    assert "used 4 of 30 runs, 1 of 5 evaluations" in bank.run("Approve again after a change")


def change_and_withdraw(analyst, bank, telco):
    analyst.run("Train a new version")
    assert "Version 2" in analyst.run("Train a new version", 1)
    for steward in (bank, telco):
        steward.run("Review and release a model", 1)
    analyst.run("Change the study")
    assert "another study" in analyst.run("Check that everyone is ready", status=3)
    join(analyst, (bank, telco), "Accept a changed study")
    for steward in (bank, telco):
        assert "has lapsed" in steward.run("Accept a changed study", 1)
    assert "Using version 2 of risk." in analyst.run("Predict and explain")

    assert re.search(r"Version 2 \(run \w+\): taken back", telco.run("Withdraw"))
    assert "Using version 1 of risk." in analyst.run("Predict and explain")
    assert "The model is gone for good" in telco.run("Withdraw", 1)
    assert "telco has withdrawn" in analyst.run("Predict and explain", status=3)
    telco.run("Withdraw", 2)
    assert "telco has withdrawn from the study" in analyst.run("Validate", status=3)


@pytest.mark.slow
def test_three_people_run_a_study_by_following_the_guides(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    guides = [Guide(ROOT / "docs" / name) for name in ("analyst.md", "steward.md")]
    with (
        Reader(guides[0], tmp_path / "analyst") as analyst,
        Reader(guides[1], tmp_path / "bank") as bank,
        Reader(guides[1], tmp_path / "telco") as telco,
    ):
        analyst.blanks["127.0.0.1:8443"] = free_addresses(1)[0]
        give_tables(bank, PEOPLE[:230], ["id", "age", "income", "defaulted"])
        give_tables(telco, PEOPLE[20:250], ["id", "late_bills"])
        set_up(analyst, bank, telco)
        train_and_use(analyst, bank, telco)
        change_and_withdraw(analyst, bank, telco)
    assert [guide.not_run for guide in guides] == [[], []]

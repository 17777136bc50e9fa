"""From nothing to a validated and trained model, at sites that admit no connection."""

import json
import re
import shlex
import shutil
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.support.commands import ROOT, miner, party
from tests.support.namespaces import machines

pytestmark = pytest.mark.slow

STUDY = {
    "purpose": "Predict readmission within 30 days",
    "outcome": "readmitted",
    "columns": ["age", "ward"],
    "where": {"age": {"at_least": 18}},
}
BOOSTING = ("--boost", "2", "--max-depth", "2")


@pytest.fixture
def patients():
    """Among adults, those over 60 and those in ward c are readmitted. All children are."""
    draw, rows = np.random.default_rng(0), 800
    table = pd.DataFrame({"id": [f"p{number}" for number in range(rows)]})
    table["age"] = draw.choice([10, 30, 50, 70, 80], rows)
    table["ward"] = draw.choice(["a", "b", "c"], rows)
    readmitted = (table.age < 18) | (table.age > 60) | (table.ward == "c")
    table["readmitted"] = np.where(readmitted, "yes", "no")
    table["discharge_code"] = np.where(readmitted, "again", "once")  # not in the study
    return table


@contextmanager
def study_of(folder, partition, tables):
    """The sites are serving, and the last is behind a proxy. Gives the analyst's machine.

    Each steward runs `init`, `join`, `approve` and `serve`, and nothing else. Only certificates
    and the invitation pass between the machines.
    """
    with machines(folder, ["analyst", "proxy", *tables]) as made, ExitStack() as running:
        analyst, proxy, *sites = made.values()
        relay, proxy_address = f"{analyst.address}:443", f"{proxy.address}:3128"
        for site in sites[:-1]:
            site.allow_only(relay)
        sites[-1].allow_only(proxy_address)
        sites[-1].environment["https_proxy"] = f"http://steward:secret@{proxy_address}"

        analyst.run("ppdt-miner", "init")
        for name in tables:
            made[name].run("ppdt-party", "init", "--name", name, "--dir", "site")
            shutil.copy(made[name].folder / f"site/{name}.crt", analyst.folder)
        topology = yaml.safe_load((analyst.folder / "topology.yaml").read_text())
        topology["parties"] = [{"name": name, "certificate": f"{name}.crt"} for name in tables]
        topology |= {"partition": partition, "relay": relay, "study": topology["study"] | STUDY}
        (analyst.folder / "topology.yaml").write_text(yaml.safe_dump(topology))
        invitation = analyst.run("ppdt-miner", "invite", "topology.yaml").stdout

        script = (sys.executable, ROOT / "tests/support/proxy.py", proxy_address, relay)
        running.enter_context(proxy.running(*script, "steward:secret", until="listening"))
        relaying = ("ppdt-miner", "relay", "topology.yaml")
        running.enter_context(analyst.running(*relaying, until="is listening"))
        for site, table in zip(sites, tables.values(), strict=True):
            (site.folder / "invitation.yaml").write_text(invitation)
            table.to_csv(site.folder / "patients.csv", index=False)
            join = ("join", "invitation.yaml", "--dir", "site", "--table", "patients.csv")
            approve = shlex.split(site.run("ppdt-party", *join).stdout.splitlines()[-1])
            assert approve[:2] == ["ppdt-party", "approve"]
            site.run(*approve)
            serve = ("ppdt-party", "serve", "site/party.yaml")
            running.enter_context(site.running(*serve, until="is connected"))

        assert [site.open_ports() for site in sites] == [[]] * len(sites)
        assert sites[0].reaches(relay)
        assert not sites[0].reaches(proxy_address)
        assert not sites[-1].reaches(relay)
        yield analyst


def validate_and_train(analyst):
    """Gives the figures of a boosted validation. The model `risk` is one tree."""
    validated = analyst.run("ppdt-miner", "validate", "topology.yaml", *BOOSTING, "--format=json")
    analyst.run("ppdt-miner", "train", "topology.yaml", "--model", "boosted", *BOOSTING)
    analyst.run("ppdt-miner", "train", "topology.yaml", "--model", "risk")
    return json.loads(validated.stdout)


def shown_at(folder, name):
    return party("show", folder / name / "site/party.yaml", "risk").stdout


def test_four_horizontal_sites(tmp_path, patients):
    names = ["north", "south", "east", "west"]
    tables = {name: patients[number::4] for number, name in enumerate(names)}
    with study_of(tmp_path, "horizontal", tables) as analyst:
        figures = validate_and_train(analyst)

    adults = patients[patients.age >= 18]
    assert (figures["rows"], figures["auc"]) == (len(adults), 1)
    for name, table in tables.items():
        cohort = table.loc[table.age >= 18, ["age", "ward", "readmitted"]]
        cohort.to_csv(tmp_path / name / "plain.csv", index=False)
    files = [tmp_path / name / "plain.csv" for name in names]
    plain = miner("plain", *files, "--label=readmitted", "--partition=horizontal", "--min-branch=5")
    assert plain.stdout.strip() in shown_at(tmp_path, "west")


def test_two_vertical_parties_with_no_dealer(tmp_path, patients):
    tables = {
        "insurer": patients[["id", "age", "discharge_code"]][:700],
        "clinic": patients[["id", "ward", "readmitted"]][100:],
    }
    with study_of(tmp_path, "vertical", tables) as analyst:
        figures = validate_and_train(analyst)

    adults = patients[100:700].query("age >= 18")
    assert (figures["rows"], figures["auc"]) == (len(adults), 1)
    assert re.search(r"age [<>]", shown_at(tmp_path, "insurer"))
    readmitted = re.findall(r": yes \(([\d.]+)\)", shown_at(tmp_path, "clinic"))
    assert sum(map(float, readmitted)) == (adults.readmitted == "yes").sum()

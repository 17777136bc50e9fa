"""From nothing to a model on real daemons, with no edit and no restart at any site."""

import csv
import re
from contextlib import contextmanager

import pytest

from ppdt_miner.rehearsal.folder import free_addresses
from tests.support.commands import Daemons, miner, party, wait_until
from tests.support.forks import fork_server
from tests.support.joining import StudyFolders, approve, patients

pytestmark = pytest.mark.slow


def give_addresses(study):
    parties = study.topology["parties"]
    listed = zip(free_addresses(len(parties)), parties, strict=True)
    study.edit(relay=None, parties=[{"address": address} | each for address, each in listed])


@contextmanager
def relay_of(study):
    log, address = study.root / "relay.log", study.topology["relay"]
    command = ["-m", "ppdt_miner", "relay", study.topology_file, "--listen", address]
    with log.open("wb") as output, fork_server(2).start_piped(command, output) as relay:
        try:
            wait_until(lambda: "is listening" in log.read_text())
            yield
        finally:
            relay.kill()


def predictions(study, model, *, status=0):
    (ids := study.root / "ids.txt").write_text("p0\np1\np2\np3\np4\np5\n")
    done = miner("predict", study.topology_file, "--model", model, "--ids", ids, status=status)
    return [row["predicted"] for row in csv.DictReader(done.stdout.splitlines())]


OUTCOMES = patients(0, 6, columns=["readmitted"]).split()[1:]


def test_horizontal_sites_train_and_then_take_in_another(tmp_path, capsys):
    asked = {"purpose": "Predict readmission", "outcome": "readmitted"}
    allows = {"score_trained": True, "export": True}
    study = StudyFolders.of(tmp_path, ["north", "south"], study=asked | {"allows": allows})
    give_addresses(study)
    study.invite()
    for name in ("north", "south"):
        approve(study.join(name))
    with Daemons(tmp_path, names := ["north", "south"]) as daemons:
        assert "--min-branch" not in miner("validate", study.topology_file, "--folds", 2).stderr
        miner("train", study.topology_file, "--model", "first")
        for name in names:
            party("release", study.config_file(name), "first", "--predict", "--export")
        assert predictions(study, "first") == OUTCOMES

        study.add("west")
        study.edit(study=asked | {"allows": allows | {"external_validation": True}})
        give_addresses(study)
        study.invite()
        printed = [study.join_again("north"), study.join_again("south"), study.join("west")]
        names.append("west")
        daemons.start("west")
        assert predictions(study, "first", status=3) == []
        miner("export", study.topology_file, "--model", "first", status=3)
        miner("train", study.topology_file, "--model", "second", status=3)

        for each in printed:
            approve(each)
        lapsed = re.findall(r"has lapsed.* release (.*)", capsys.readouterr().err)
        assert lapsed == [f"{study.config_file(n)} first --export --predict" for n in names[:2]]
        assert predictions(study, "first", status=3) == []
        for name in ("north", "south"):
            party("release", study.config_file(name), "first", "--predict")
        assert predictions(study, "first") == OUTCOMES
        external = miner("evaluate", study.topology_file, "--model", "first").stdout
        assert "Accuracy 1.0000 on 120 rows" in external
        assert "west (did not train the model). Left out: north, south." in external
        own = party("figures", study.config_file("west"), "first").stdout
        assert own.startswith("first on west's whole table")
        miner("train", study.topology_file, "--model", "second")
    shown = party("show", study.config_file("west"), "second").stdout
    assert sum(map(float, re.findall(r"\(([\d.]+)\)", shown))) == 360


def test_two_vertical_parties_train_with_no_dealer_and_no_port(tmp_path):
    asked = {"purpose": "Predict readmission", "outcome": "readmitted"}
    asked |= {"allows": {"score_trained": True}}
    study = StudyFolders.of(tmp_path, ["insurer", "clinic"], partition="vertical", study=asked)
    study.table("insurer").write_text(patients(0, columns=["id", "age", "smoker"]))
    study.table("clinic").write_text(patients(0, columns=["id", "ward", "readmitted"]))
    study.edit(relay=free_addresses(1)[0])
    study.invite()
    for name in ("insurer", "clinic"):
        approve(study.join(name))
    with relay_of(study), Daemons(tmp_path, ["insurer", "clinic"]):
        miner("validate", study.topology_file, "--folds", 2, "--boost", 1, "--max-depth", 1)
        assert "partner_gain" in party("figures", study.config_file("insurer"), status=2).stderr
        miner("train", study.topology_file, "--model", "first")
        for name in ("insurer", "clinic"):
            party("release", study.config_file(name), "first", "--predict")
        assert predictions(study, "first") == OUTCOMES

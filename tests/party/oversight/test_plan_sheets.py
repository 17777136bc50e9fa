import csv
import re

import pytest
import yaml
from typer.testing import CliRunner

from ppdt_core.disclosure.row import Audience
from ppdt_core.errors import ConfigError
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.version import PROTOCOL_VERSION
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.net.identity import create_identity
from ppdt_core.net.trust import fingerprint, load_certificates
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner import Miner, preflight
from ppdt_miner.parties import Parties
from ppdt_party.cli.oversight import app
from tests.support.commands import edit_yaml, party
from tests.support.consortium import NAMES, Consortium
from tests.support.pages import Page

PARTIES = ("bank", "telecom", "broker")


class Office:
    """One party's files. The bank and the telecom are the holders, and the broker deals."""

    def __init__(self, folder, keys):
        self.folder, self.keys = folder, keys
        self.config, self.topology = folder / "party.yaml", folder / "topology.yaml"

    def lay_out(self, me="bank", partition="vertical", columns=("income",), seed=None, **rules):
        with (self.folder / "table.csv").open("w", newline="") as file:
            rows = ([k, *[k % 3] * len(columns), "ny"[k % 2]] for k in range(12))
            csv.writer(file).writerows([["id", *columns, "default"], *rows])
        policy = Policy.allowing_everything("analyst").model_dump(mode="json", by_alias=True)
        config = self._own(me) | {
            "listen": "127.0.0.1:1",
            "peers": [self._peer(name) for name in PARTIES if name != me],
            "miners": [self._contact("analyst")],
            "holders": ["bank", "telecom"],
            "dealer": "broker",
            "seed": seed,
            "policy": policy | {"approve_jobs": True} | rules,
            "table": None if me == "broker" else {"path": "table.csv", "label": "default"},
        }
        self.config.write_text(yaml.safe_dump(config))
        topology = {"miner": self._own("analyst"), "parties": list(map(self._peer, PARTIES))}
        topology |= {"partition": partition, "training": {"match": "open"}}
        self.topology.write_text(yaml.safe_dump(topology))
        return self

    def run(self, command, *arguments):
        words = [command, *map(str, (self.config, *arguments))]
        return CliRunner().invoke(app, words, catch_exceptions=False)

    def html(self, *flags):
        return self.run("plan", self.topology, *flags, "--format", "html").stdout

    def _contact(self, name):
        return {"name": name, "certificate": str(self.keys / f"{name}.crt")}

    def _own(self, name):
        return self._contact(name) | {"key": str(self.keys / f"{name}.key")}

    def _peer(self, name):
        return self._contact(name) | {"address": "127.0.0.1:1"}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in (*PARTIES, "analyst"):
        create_identity(name, folder)
    return folder


@pytest.fixture
def office(tmp_path, keys):
    return Office(tmp_path, keys)


def sheets(html):
    return ["".join(Page(each).texts) for each in re.findall('"sheet">(.*?)</article>', html)]


def code_on(sheet):
    return re.search("Approval code([0-9a-f]{12})", sheet)[1]


def test_a_sheet_names_who_learns_what_the_gravest_first(office, keys):
    (sheet,) = sheets(office.lay_out().html("--model", "risk"))
    in_order = [
        "To be written in",
        "12 records. The outcome to predict is “default”.",
        "income.",
        "identified by “id”. That is used to match records",
        "table learns which of its own people (customers or patients, say) are also bank's",
        "telecom learns each person's answers to the model's questions",
        "Anyone else who has the outcome column learns",
        "analyst learns the model's layout",
        "bank and telecom compute, with random numbers from broker. No two of these three",
        "There is no relay",
        "keeps its own part of each model",
        "ppdt-party withdraw party.yaml risk --delete",
        "Signature",
        fingerprint(load_certificates(keys / "telecom.crt")[0]),
    ]
    places = list(map(sheet.index, in_order))

    assert places == sorted(places)
    assert not re.search(r"\b(shares|bins?|nodes?|class|miner|holders?|dealer)\b", sheet)


def test_a_dealer_without_a_table_gives_no_data(office):
    (sheet,) = sheets(office.lay_out("broker").html())

    assert "No data: broker has no table" in sheet
    assert "broker learns each step's size" in sheet
    assert "which of its own people" not in sheet


def test_a_horizontal_sheet_warns_of_subtraction_and_of_copies(office):
    (sheet,) = sheets(office.lay_out(partition="horizontal").html())

    assert "subtract their parts" in sheet
    assert "keeps a whole copy" in sheet
    assert "which of its own people" not in sheet


def test_a_sheet_says_what_the_policy_leaves_open(office):
    (lax,) = sheets(office.lay_out(approve_jobs=False, explain=[], export=[]).html())
    (strict,) = sheets(office.lay_out(release_models=True).html())

    for phrase in ("can run unsigned", "With no further sign-off"):
        assert phrase in lax
        assert phrase not in strict
    for phrase in ("get the reasons", "copy it whole"):
        assert phrase in strict
        assert phrase not in lax


def test_each_filed_job_has_a_sheet_whose_code_approves_it(office):
    office.lay_out().html("--model", "risk")
    office.html("--folds", 3)

    html = office.run("plan", "--format", "html").stdout
    said = {office.run("approve", code_on(each)).stderr for each in sheets(html)}

    assert html.startswith("<!DOCTYPE html>")
    assert html.endswith("</html>\n")
    assert said == {
        "analyst may now train risk, once.\n",
        "analyst may now cross-validate in 3 folds, once.\n",
    }
    assert sheets(office.run("plan", "--format", "html").stdout) == []


def test_a_validation_keeps_no_model_and_shows_what_would_stop_it(office):
    office.lay_out(seed=1, validate=[])
    (sheet,) = sheets(office.html("--folds", 3))

    assert "No model is kept" in sheet
    assert "ppdt-party withdraw" not in sheet
    for text in (sheet, office.run("plan").stdout):
        assert "refuses under policy.validate" in text
        assert "has a seed" in text
    assert "has a seed" not in office.html("--model", "one-tree")


def test_folds_need_a_topology_and_no_model(office):
    office.lay_out()
    for arguments in (["--by-site"], [office.topology, "--folds", 3, "--model", "m"]):
        with pytest.raises(ConfigError, match="keeps no model"):
            office.run("plan", *arguments)


def test_columns_that_do_not_fit_the_sheet_are_attached(office):
    html = office.lay_out(columns=[f"column{k}" for k in range(90)]).html()

    assert "They are listed in the attachment" in sheets(html)[0]
    assert "column88 and column89" in html


def test_a_job_on_fewer_columns_names_only_those(office):
    (sheet,) = sheets(office.lay_out(columns=["income", "debts"]).html("--columns", "DEBTS"))

    assert ("debts" in sheet, "income." in sheet) == (True, False)


def test_names_stay_text_and_nothing_is_loaded(office):
    hostile = ["<script>alert(1)</script>", "&lt;]]><!--", "{yours}"]
    harmless = office.lay_out(columns=["a", "b", "c"]).html()
    html = office.lay_out(columns=hostile).html()

    assert Page(html).tags == Page(harmless).tags
    assert all(name in sheets(html)[0] for name in hostile)
    assert not re.search(r"<script|<link|<img|src=|url\(|@import|//", html)
    assert "default-src 'none'; style-src 'unsafe-inline'" in Page(html).values("content")


def answering(monkeypatch, silent=()):
    roles = {"protocol_version": PROTOCOL_VERSION, "holders": PARTIES[:2], "dealer": "broker"}
    answers = {
        name: wire.Profile(has_table=name != "broker", has_class=name == "bank", **roles)
        for name in PARTIES
    }
    answers |= {name: ConfigError("It is down.", fix="Start it.") for name in silent}
    monkeypatch.setattr(Parties, "profiles", lambda _: answers)


def test_the_miner_writes_a_sheet_for_each_party(office, monkeypatch):
    answering(monkeypatch)
    html = Miner(office.lay_out().topology).plan(folds=4, html=True)
    bank, telecom, broker = sheets(html)

    assert "4 times" in bank
    assert "The outcome to predict is in bank's table" in bank
    assert "bank learns how many people in each group have each outcome" in telecom
    assert "No data" in broker
    assert "if it has" not in html


def test_the_miner_rules_out_no_vertical_party_having_a_studys_outcome(office, monkeypatch):
    answering(monkeypatch)
    topology, made = office.lay_out().topology, []
    monkeypatch.setattr("ppdt_miner.preflight.sheet_text", lambda s: made.append(s) or "")
    edit_yaml(topology, lambda t: t.update(study={"purpose": "To predict", "outcome": "paid"}))
    Miner(topology).plan("risk")
    assert made[0].members[Audience.CLASS_PARTIES] == ["bank"]
    assert made[0].perhaps[Audience.CLASS_PARTIES] == ["telecom"]


def test_the_miner_guesses_no_role_while_a_party_is_silent(office, monkeypatch):
    answering(monkeypatch, silent=["telecom"])
    bank, *_ = sheets(Miner(office.lay_out().topology).plan("risk", html=True))

    assert "No answer from telecom" in bank
    assert "Each of the two that compute learns each person's" in bank


@pytest.mark.slow
def test_a_check_files_a_validation_and_passes_once_that_is_approved(tmp_path):
    strict = {"validate": ["miner"], "approve_jobs": True}
    with Consortium(tmp_path, "horizontal") as sites:
        sites.afresh(**{name: {"validate": ["miner"]} for name in NAMES} | {"party2": strict})
        with Parties(sites.miner.topology) as parties:
            before = preflight.check(parties, "", TrainingOptions(), folds=3)
            (sheet,) = sheets(party("plan", sites.config("party2"), "--format", "html").stdout)
            party("approve", sites.config("party2"), code_on(sheet))
            after = preflight.check(parties, "", TrainingOptions(), folds=3)
            other = preflight.check(parties, "", TrainingOptions(), folds=4)

    assert (before.ok, after.ok, other.ok) == (False, True, False)


def test_the_options_of_boosting_are_in_plain_words(office):
    flags = ["--boost", 9, "--objective", "regression", "--monotone", "income:-"]
    flags += ["--subsample", 0.5, "--learning-rate", 0.1, "--reg-lambda", 3]
    office.lay_out()
    text = " ".join(office.run("plan", office.topology, *flags).stdout.split())

    assert "monotone income:-" in text
    for shown in (text, sheets(office.html(*flags))[0]):
        assert "the predicted number never rises as “income” grows" in shown
        assert "a random 50% of the records" in shown
        assert "10% of the correction" in shown
        assert "with strength 3" in shown

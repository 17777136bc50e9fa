"""`ppdt-party join`, for the first time and with a later invitation."""

import re
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric import ec

from ppdt_core.errors import ConfigError, PpdtError
from ppdt_core.net.identity import load_key
from ppdt_core.net.trust import Trust, fingerprint, load_certificates
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.study_approval import Standing, StudyApproval
from ppdt_party.site.site import Site
from tests.support.commands import edit_yaml
from tests.support.joining import StudyFolders, approve, certificate_for, patients, steward


@pytest.fixture
def study(tmp_path):
    study = StudyFolders.of(tmp_path)
    study.invite()
    return study


def standing(study, name):
    return StudyApproval(Site.of(study.config(name))).standing()


def whole_fingerprint(printed):
    return re.search(r"The whole invitation.*\n +(\S+)", printed)[1]


def test_every_site_is_shown_each_fingerprint_and_the_same_one_of_the_whole(study):
    printed = [study.join(name) for name in ("north", "south")]
    for path in ("north/north.crt", "south/south.crt", "west/west.crt", "miner.crt"):
        assert fingerprint(load_certificates(study.root / path)[0]) in printed[0]
    assert whole_fingerprint(printed[0]) == whole_fingerprint(printed[1])
    assert "never through the analyst" in printed[0]
    assert "north and south hold the shares" in printed[0]
    assert "Predict readmission" in (study.root / "north" / "sheet.html").read_text()


def test_the_last_line_approves_the_study_whatever_the_folder_is_called(study, monkeypatch):
    monkeypatch.chdir(study.root)
    folder = Path("-it's $(mine)")
    Path("north").rename(folder)
    printed = steward(
        "join", "invitation.yaml", f"--dir={folder}", f"--table={folder}/patients.csv"
    )
    assert standing(study, folder) is Standing.WAITING
    approve(printed)
    folder.rename("moved")
    assert standing(study, "moved") is Standing.APPROVED


def test_joining_again_adds_no_runs_and_asks_for_no_second_approval(study):
    approve(study.join("north"))
    Quotas(Site.of(study.config("north"))).charge("runs", 5)
    printed = study.join_again("north")
    assert study.config("north").policy.max_runs == 30
    assert "Nothing that the invitation decides." in printed
    assert "The study is approved." in printed
    assert "Before you approve" not in printed


def test_the_policy_allows_the_studys_columns_and_no_export(study):
    study.edit(study=study.topology["study"] | {"columns": ["age"], "allows": {"runs": 7}})
    study.invite()
    study.join("north")
    config = study.config("north")
    assert set(config.policy.columns) == {"age", "readmitted"}
    assert (config.policy.train, config.policy.export, config.policy.max_runs) == (
        ("miner",),
        (),
        7,
    )
    assert (config.listen, config.relay) == (None, "relay.example.org:443")
    assert not list(study.root.glob("north/*.bak"))


@pytest.mark.slow
def test_the_flags_reach_party_yaml_with_paths_that_work_from_anywhere(study, monkeypatch):
    monkeypatch.chdir(study.root)
    Path("export.csv").write_text(patients(0).replace(",", ";").replace("ward", "unit"))
    Path("north/later.csv").write_text(patients(500).replace(",", ";").replace("ward", "unit"))
    flags = "--table export.csv --holdout-table north/later.csv --prediction-table north/later.csv"
    study.join_again("north", *flags.split(), "--rename", "unit=ward", "--listen", "[::1]:7009")
    monkeypatch.chdir("/")
    config = study.config("north")
    assert config.table.path == study.root / "export.csv"
    assert (
        config.holdout_table.path == config.prediction_table.path == study.root / "north/later.csv"
    )
    assert (config.holdout_table.rename, config.listen) == ({"unit": "ward"}, "[::1]:7009")


def test_join_shows_the_cohort_and_keeps_the_stewards_own_label_out_of_the_predictors(study):
    stated = {key: value for key, value in study.topology["study"].items() if key != "columns"}
    study.edit(study=stated | {"where": {"ward": "a"}})
    study.invite()
    assert "The study's cohort keeps" in study.join("north", "--label", "age")
    table = Site.of(study.config("north")).tables.training()
    assert table.label.name == "readmitted"
    assert "age" not in [each.name for each in table.features]


@pytest.mark.slow
def test_a_table_can_stay_in_place(study):
    approve(study.join("north", "--in-place"))
    assert Site.of(study.config("north")).tables.training().in_place


@pytest.mark.slow
def test_a_database_is_named_in_a_file_of_settings(study):
    with closing(sqlite3.connect(study.root / "records.db")) as database:
        pd.read_csv(study.table("north")).to_sql("visits", database, index=False)
    (settings := study.root / "table.yaml").write_text("path: records.db")
    approve(study.join_again("north", "--settings", settings, "--query", "SELECT * FROM visits"))
    assert standing(study, "north") is Standing.APPROVED


@pytest.mark.slow
def test_only_the_dealer_joins_without_a_table(study):
    with pytest.raises(ConfigError, match="west needs a table"):
        study.join_again("west")
    study.edit(dealer="west")
    study.invite()
    approve(study.join_again("west"))
    assert (study.config("west").table, standing(study, "west")) == (None, Standing.APPROVED)


def test_a_failed_join_lists_every_problem_and_changes_nothing(tmp_path):
    study = StudyFolders.of(tmp_path, declared={"categories": {"ward": ["a"], "smoker": ["never"]}})
    study.invite()
    before = study.files("north")
    with pytest.raises(PpdtError, match=r"(?s)(?=.*ward)(?=.*smoker)"):
        study.join("north")
    assert study.files("north") == before


@pytest.mark.parametrize(
    "entry",
    [
        {"certificate": certificate_for("north")},
        {"certificate": None, "authority": certificate_for("ca", is_authority=True)},
    ],
    ids=["certificate", "authority"],
)
def test_an_invitation_with_an_impostor_of_this_site_is_refused(study, entry):
    edit_yaml(study.root / "invitation.yaml", lambda it: it["parties"][0].update(entry))
    before = study.files("north")
    with pytest.raises(ConfigError, match="is not north's own"):
        study.join("north")
    assert study.files("north") == before


@pytest.mark.slow
def test_a_site_may_be_known_by_its_organisations_authority(study):
    study.join("north")
    folder, signer = study.root / "north", ec.generate_private_key(ec.SECP256R1())
    (folder / "ca.pem").write_text(certificate_for("ca", signer, is_authority=True))
    key, entry = load_key(study.config("north")), {"dns_name": "ppdt.north.example.org"}
    issued = certificate_for(entry["dns_name"], key, signer=signer, issuer="ca")
    (folder / "north.crt").write_text(issued)
    edit_yaml(study.config_file("north"), lambda it: it.update(entry, authority="ca.pem"))
    others = study.topology["parties"][1:]
    study.edit(parties=[entry | {"name": "north", "authority": "north/ca.pem"}, *others])
    study.invite()

    approve(study.join_again("north"))
    assert "whoever this authority certifies as ppdt.north.example.org" in study.join("south")
    assert Trust.of(study.config("south").peers[0]).accepts(
        *load_certificates(folder / "north.crt")
    )


def test_the_analysts_words_stay_text(study):
    purpose = "x\x1b[2J\nppdt-party approve forged\npolicy: {approve_jobs: false} <script>"
    study.edit(study=study.topology["study"] | {"purpose": purpose})
    study.invite()
    printed, config = study.join("north"), study.config("north")
    assert "\x1b" not in printed + study.config_file("north").read_text()
    assert "\nppdt-party approve forged" not in printed
    assert "<script>" not in (study.root / "north" / "sheet.html").read_text()
    assert (config.study.purpose, config.policy.approve_jobs) == (purpose, True)


@pytest.mark.slow
def test_the_same_invitation_again_changes_nothing_and_stays_approved(study):
    approve(study.join("north", "--ignore", "smoker"))
    before = study.config_file("north").read_text()
    assert "The study is approved" in study.join_again("north")
    assert study.config_file("north").read_text() == before


def test_a_new_site_needs_no_flags_from_the_others_but_a_new_approval(study):
    approve(study.join("north", "--ignore", "smoker"))
    before = study.config("north")
    study.add("east")
    study.invite()
    printed = study.join_again("north")
    assert "New party: east." in printed
    assert (study.config("north").table, study.config("north").policy) == (
        before.table,
        before.policy,
    )
    assert standing(study, "north") is Standing.TERMS_CHANGED
    assert all(peer.certificate.exists() for peer in before.peers)


@pytest.mark.slow
def test_what_the_steward_tightened_outlasts_later_invitations(study):
    def by_hand(config):
        config["memory_limit"] = "2 GB"
        config["policy"].update(min_branch=9, predict=[], expires="2099-01-01", approve_jobs=False)

    study.join("north")
    edited = edit_yaml(study.config_file("north"), by_hand).read_text()
    for floor, expected in ((5, 9), (20, 20), (5, 9)):
        study.edit(training={"min_branch": floor})
        study.invite()
        study.join_again("north")
        config = study.config("north")
        assert (config.policy.min_branch, config.policy.predict) == (expected, ())
    assert (config.memory_limit, config.policy.approve_jobs) == (2_000_000_000, True)
    assert config.policy.expires < date(2099, 1, 1)
    assert [copy.read_text() for copy in study.root.glob("north/*.bak")] == [edited]


@pytest.mark.slow
def test_a_hand_written_configuration_keeps_its_table_and_its_stricter_rules(study):
    written = {
        **{"name": "north", "key": "north.key", "certificate": "north.crt"},
        **{"listen": "127.0.0.1:7001", "table": {"path": "patients.csv", "label": "readmitted"}},
        "peers": [{"name": "south", "address": "s.example:1", "certificate": "../south/south.crt"}],
        "miners": [{"name": "old", "certificate": "gone.crt"}],
        "policy": {"train": ["old"], "columns": "all", "min_branch": 11, "max_runs": "unlimited"},
    }
    study.config_file("north").write_text(yaml.safe_dump(written))
    printed, config = study.join_again("north"), study.config("north")
    assert (config.listen, config.policy.min_branch) == ("127.0.0.1:7001", 11)
    assert (config.policy.train, config.policy.max_runs) == (("miner",), 30)
    assert "No longer trusted as analyst: old." in printed


@pytest.mark.slow
def test_the_port_follows_the_invitation_unless_the_steward_chose_it(study):
    def listens(address, *flags):
        first, *others = study.topology["parties"]
        study.edit(parties=[first | {"address": address}, *others])
        study.invite()
        study.join("north", *flags)
        return study.config("north").listen

    assert listens("north.example.org:7001") == "0.0.0.0:7001"
    assert listens("127.0.0.1:7002") == "127.0.0.1:7002"
    assert listens(None) is None
    assert listens("north.example.org:443", "--listen", "10.0.0.5:7003") == "10.0.0.5:7003"
    assert listens("north.example.org:444") == "10.0.0.5:7003"


@pytest.mark.slow
def test_another_key_under_a_known_name_is_flagged_and_a_renewal_is_not(study):
    study.join("north")
    study.join("west")
    steward("renew", study.config_file("west"))
    renewed = study.root / "west" / "west.crt"
    renewed.write_text(renewed.read_text() + renewed.with_suffix(".renewed.crt").read_text())
    (study.root / "south" / "south.crt").write_text(certificate_for("south"))
    study.invite()
    printed = study.join_again("north")
    assert "New certificate: west." in printed
    for each in (printed, study.join_again("north")):
        assert re.findall(r"WARNING: (\w+) HAS A DIFFERENT KEY", each) == ["south"]
    approve(printed)
    assert "WARNING" not in study.join_again("north")


@pytest.mark.slow
def test_options_that_wait_for_the_analysts_flags_do_not_stop_a_join(study):
    asked = {"purpose": "Predict age", "outcome": "age"}
    study.edit(study=asked, training={"objective": "regression", "learning_rate": 0.1})
    study.invite()
    study.join("north")
    assert study.config("north").table.label == "age"


@pytest.mark.slow
def test_a_vertical_site_follows_the_outcome_and_is_warned_of_open_matching(study):
    study.edit(partition="vertical")
    study.invite()
    assert "WARNING" not in study.join("north")
    study.edit(study={"purpose": "Predict cost", "outcome": "cost"}, training={"match": "open"})
    study.invite()
    assert "WARNING: the study lets the parties learn which IDs" in study.join_again("north")
    assert study.config("north").table.label is None

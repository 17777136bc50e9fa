"""One approval covers a study's jobs, within what it allows and on the table as approved."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from ppdt_core.errors import AwaitingApprovalError, ConfigError, RefusedError
from ppdt_core.jobs.job import Declared
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.study import Study
from ppdt_core.jobs.study_policy import narrowest_policy
from ppdt_core.learning.options import PartialTrainingOptions, Partition, TrainingOptions
from ppdt_core.net.identity import create_identity
from ppdt_party.oversight.ledger_summary import summarise
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.oversight.study_approval import Standing, StudyApproval
from ppdt_party.runs.obstacles import findings
from tests.party.privacy.test_near_repeats import without
from tests.support.federation import Federation, by_rows, mixed, with_ids

TABLE = mixed(rows=280, classes=2)
HALVES = [with_ids(half, list(map(str, range(140)))) for half in by_rows(TABLE, 2)]
COLUMNS = ["x", "a", "w", "class"]
STUMP = TrainingOptions(max_depth=1, max_bins=4)
USUAL = PartialTrainingOptions()


class Consortium(Federation):
    """Two sites and a dealer without a table, each with the policy that `join` would write."""

    def __init__(self, **allows):
        super().__init__(HALVES)
        self.join(Study(purpose="Predict the class", allows=allows))

    def join(self, study):
        self.study = study
        for name, site in self.sites.items():
            used = Quotas(site).usage()
            policy = narrowest_policy(
                study, "miner", Partition.HORIZONTAL, USUAL, COLUMNS, used=used
            )
            self.sites[name] = replace(site, study=study, policy=policy)

    def approved(self):
        for name, site in self.sites.items():
            StudyApproval(site).approve(self.ledgers[name], StudyApproval(site).code())
        return self

    def open(self, purpose, **fields):
        super().open(purpose, **{"study": self.study.digest(), **fields})

    def change_policy(self, name, **rules):
        site = self.sites[name]
        self.sites[name] = replace(site, policy=site.policy.model_copy(update=rules))

    def change_table(self, name):
        self.tables[name] = with_ids(
            self.tables[name].at(np.arange(120)), list(map(str, range(120)))
        )


def waiting(party=""):
    return pytest.raises(AwaitingApprovalError, match=f"{party} is waiting for its steward")


def test_one_approval_covers_jobs_until_the_runs_are_used_and_a_second_study_has_its_own():
    sites = Consortium(runs=3)
    with waiting():
        sites.open("train", model="m")
    assert not any(sites.network.received.values())

    sites.approved().validate(STUMP, folds=2)
    sites.train(TrainingOptions(boost=1, max_depth=1, max_bins=4))
    sites.change_policy("p1", max_runs="unlimited")
    sites.change_policy("p2", max_runs="unlimited")
    with pytest.raises(RefusedError, match=r"refuses under study\.allows\.runs"):
        sites.open("train", model="other")

    sites.join(Study(purpose="Predict it again", allows={"runs": 1}))
    with waiting():
        sites.open("train", model="other")
    sites.approved().train(STUMP, overwrite=True)
    quotas = Quotas(sites.sites["p1"])
    assert (quotas.usage().runs, quotas.usage_in_study().runs) == (4, 1)


def test_a_dealer_without_a_table_must_approve_too():
    sites = Consortium().approved()
    sites.change_policy("dealer", max_boost=1000)
    with waiting("dealer"):
        sites.open("train", model="m")


def test_a_quota_that_the_steward_has_lowered_binds_and_voids_nothing():
    sites = Consortium().approved()
    sites.change_policy("p2", max_runs=4)
    assert StudyApproval(sites.sites["p2"]).standing() is Standing.APPROVED
    with pytest.raises(RefusedError, match=r"p2 refuses under policy\.max_runs"):
        sites.open("validate")


@pytest.mark.parametrize(
    "change",
    [
        {"holders": ("p2", "p1")},
        {"dealer": None},
        {"has_relay": True},
        {"contacts": (("miner", "miner", "another certificate"),)},
        {"declared": Declared(classes=("k0", "k1"))},
        {"policy": {"common_ids": "open"}},
        {"policy": {"max_bins": None}},
        {"policy": {"min_holdout": 1}},
        {"policy": {"export": ("miner",)}},
    ],
)
def test_the_code_covers_the_roles_the_certificates_the_declarations_and_the_policy(change):
    sites = Consortium().approved()
    site = sites.sites["p1"]
    if "policy" in change:
        change = {
            "policy": site.policy.model_validate(
                dict(site.policy.model_dump(by_alias=True)) | change["policy"]
            )
        }
    changed = StudyApproval(replace(site, **change))
    assert changed.standing() is Standing.TERMS_CHANGED
    with pytest.raises(ConfigError, match="not the code of the study"):
        changed.approve(sites.ledgers["p1"], StudyApproval(site).code())


def test_a_changed_table_stops_trainings_but_not_predictions_and_only_its_steward_hears_why(caplog):
    sites = Consortium(score_trained=True)
    with waiting() as never_approved:
        sites.open("train", model="m")
    sites.approved().train(STUMP)
    training = sites.job
    for name in sites.tables:
        SignOff(sites.sites[name]).release(sites.ledgers[name], "m", {"predict"})

    sites.change_table("p1")
    sites.change_policy("p1", max_runs=0)  # That says nothing of the table, so it is listed too.
    (quota, told), notes = findings(
        sites.sites["p1"],
        sites.ledgers["p1"],
        training.model_copy(update={"model": "other", "run": "0" * 32}),
        "miner",
    )
    assert (told.cause.split()[1:], notes) == (never_approved.value.cause.split()[1:], [])
    assert "policy.max_runs" in quota.cause
    assert "the table has changed" in caplog.text
    assert "ppdt-party plan" in caplog.text

    del sites.sites["dealer"], sites.names[2]
    sites.open("predict", model="m", model_run=training.run, training=STUMP)
    assert sites.step(Rpc.PREDICT, ids=["0"]).HasField("prediction")


def test_a_release_holds_only_in_its_study_and_among_the_same_members(tmp_path):
    def member(name, folder):
        made = create_identity(name, tmp_path / folder)
        return name, name, made.certificate.read_text()

    sites, miner = Consortium().approved(), member("miner", "first")
    sites.train(STUMP)
    site = replace(sites.sites["p1"], contacts=(miner,))
    piece = site.models.load("m")
    SignOff(site).release(sites.ledgers["p1"], "m", {"predict", "export"})

    def released(**change):
        return SignOff(replace(site, **change)).released("m", piece.identity)

    assert released() == ("export", "predict")
    # A renewal lists a second certificate for the key.
    assert released(contacts=(("miner", "miner", miner[2] * 2),)) == ("export", "predict")
    assert not released(contacts=(member("miner", "second"),))
    assert not released(contacts=(miner, member("p3", "third")))
    assert not released(dealer=None)
    wider = Study(purpose=sites.study.purpose, allows={"explain": True})
    assert not released(study=wider)
    SignOff(replace(site, study=wider)).release(sites.ledgers["p1"], "m", {"predict"})
    assert released(study=wider) == ("predict",)


@pytest.mark.parametrize("withdraws", [False, True])
def test_joining_an_earlier_study_again_does_not_revive_its_approval(withdraws):
    sites = Consortium().approved()
    earlier = sites.sites["p1"]
    sites.join(Study(purpose="Predict it again"))
    if withdraws:
        StudyApproval(sites.sites["p1"]).withdraw(sites.ledgers["p1"])
    else:
        sites.approved()
    assert StudyApproval(earlier).standing() is Standing.WAITING


def test_no_address_of_an_invitation_is_dialled_before_approval():
    sites = Consortium()
    with waiting():
        sites.open("train", model="m")
    gate = Gate(sites.sites["p1"], sites.job, "miner")
    assert not gate.may_probe_links
    sites.approved()
    assert gate.may_probe_links


def test_other_declared_values_need_their_own_approval():
    sites, declared = Consortium().approved(), Declared(classes=("k0", "k1"))
    with pytest.raises(AwaitingApprovalError, match="declared values are not the study's"):
        sites.train(STUMP, declared=declared)
    for name, site in sites.sites.items():
        signoff, table = SignOff(site), site.tables.training()
        (code,) = signoff.pending(table)
        signoff.approve(sites.ledgers[name], code, table)
    assert sites.train(STUMP, declared=declared).classes == ("k0", "k1")


@pytest.mark.parametrize(
    ("study", "words"), [("", "only in its study"), ("f" * 64, "joined another study")]
)
def test_a_job_must_name_the_partys_study(study, words):
    with pytest.raises(RefusedError, match=f"{words}.*ppdt-miner invite"):
        Consortium().approved().open("train", model="m", study=study)


def test_a_party_without_a_study_refuses_a_job_that_has_one():
    with pytest.raises(RefusedError, match="has not joined"):
        Federation(HALVES).open("train", model="m", study="f" * 64)


@pytest.mark.parametrize(
    ("asked", "setting"),
    [
        ({"purpose": "export"}, "allows.export"),
        ({"purpose": "predict", "explain": True}, "allows.explain"),
        ({"purpose": "validate", "by_site": True}, "allows.by_site"),
    ],
)
def test_what_the_study_allows_binds_under_a_wider_policy(asked, setting):
    sites = Consortium()
    sites.sites = {name: replace(site, policy=sites.policy) for name, site in sites.sites.items()}
    with pytest.raises(RefusedError, match=f"refuses under study.{setting}"):
        sites.open(**asked)


def test_a_withdrawal_stops_a_run_under_way_until_the_study_is_approved_again():
    sites = Consortium().approved()
    sites.open("train", model="m")
    StudyApproval(sites.sites["p2"]).withdraw(sites.ledgers["p2"])
    with pytest.raises(RefusedError, match="p2 has withdrawn from the study"):
        sites.step(Rpc.SECURE_UNION)
    sites.approved().open("train", model="m")
    summary = summarise(each for each in sites.ledgers["p2"].entries() if "run" not in each)
    assert summary.count("The steward approved the study") == 2
    assert summary.count("The steward withdrew from the study") == 1


def test_a_run_goes_on_when_the_steward_approves_another_configuration():
    sites = Consortium().approved()
    sites.open("train", model="m", training=STUMP)
    before = sites.sites["p1"]
    sites.change_policy("p1", max_boost=200)
    sites.approved()
    assert sites.step(Rpc.SECURE_UNION).sizes.rows == TABLE.rows
    with waiting("p1"):
        Gate(before, sites.job, "miner").admit()


def policy_of(partition="vertical", training=None, **study):
    options = PartialTrainingOptions(**training or {})
    return narrowest_policy(Study(purpose="p", **study), "m", Partition(partition), options, ["a"])


def test_a_studys_policy_lists_the_miner_only_for_what_the_study_allows():
    rules = ("train", "validate", "evaluate", "predict", "explain", "export", "union", "overlap")

    def listed(**allows):
        return {rule for rule in rules if policy_of(allows=allows).miners(rule)}

    assert listed() == {"train", "validate", "evaluate", "predict"}
    assert listed(predicted_rows=0, evaluations=0, explain=True) == {"train", "validate"}
    assert listed(explain=True, export=True) - listed() == {"explain", "export"}
    assert policy_of(until="2040-02-03").expires == date(2040, 2, 3)


def test_a_studys_policy_widens_only_for_the_topologys_options():
    usual, wide = policy_of(), policy_of(training={"protocol": "commutative", "boost": 300})
    assert (usual.protocols, usual.common_ids, usual.max_boost) == (("shares",), "hidden", 100)
    assert ("commutative" in wide.protocols, wide.common_ids, wide.max_boost) == (True, "open", 300)
    assert policy_of("horizontal", {"match": "open"}).common_ids == "hidden"


def test_one_code_approves_a_changed_table_that_is_a_near_repeat_of_the_runs_so_far():
    sites = Consortium().approved()
    approval, shorter = StudyApproval(sites.sites["p1"]), without(HALVES[0], [0])
    sites.tables["p1"] = shorter
    unwarned = approval.code()
    sites.tables["p1"] = HALVES[0]
    sites.begin("train", model="m", training=STUMP)

    sites.tables["p1"] = shorter
    with pytest.raises(ConfigError, match="not the code of the study"):
        approval.approve(sites.ledgers["p1"], unwarned)
    approval.approve(sites.ledgers["p1"], approval.code())
    sites.begin("train", model="m", training=STUMP)
    assert "Let through as a near repeat" in summarise(sites.ledgers["p1"].entries())

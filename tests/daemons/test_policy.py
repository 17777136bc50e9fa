"""Real daemons, and a miner that makes no check of its own before it calls them."""

import re
from datetime import date

import pytest
import yaml

from ppdt_core.errors import AwaitingApprovalError, PartyLostError, RefusedError
from ppdt_core.jobs.job import Declared
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner import check
from ppdt_miner.client import Miner
from ppdt_miner.parties import Parties
from tests.support.commands import WEATHER_TREE, edit_yaml, miner, party, split

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("policy")]
OPEN = Policy.allowing_everything("miner").model_dump(mode="json", exclude_none=True, by_alias=True)


class Deployment:
    """party2's policy is the one that changes. The others allow everything."""

    def __init__(self, daemons):
        self.daemons, self.topology = daemons, daemons.folder / "topology.yaml"
        self.config, self.miner = daemons.folder / "party2/party.yaml", Miner(self.topology)
        self.miner.train("m")

    def enforce(self, **rules):
        edit_yaml(self.config, lambda content: content.update(policy=OPEN | rules))
        self.restart()

    def restart(self):
        self.daemons.stop("party2")
        self.daemons.start("party2")

    def used(self, quota):
        usage = self.config.parent / "state/quotas/usage.json"
        return yaml.safe_load(usage.read_text())[quota]


def deployed(folder, partition):
    daemons = split(folder, partition=partition)
    for name in daemons.names:
        edit_yaml(folder / name / "party.yaml", lambda c: c.update(holdout_table="data.csv"))
    with daemons:
        yield Deployment(daemons)


@pytest.fixture(scope="module")
def vertical(tmp_path_factory):
    yield from deployed(tmp_path_factory.mktemp("vertical"), "vertical")


@pytest.fixture(scope="module")
def horizontal(tmp_path_factory):
    yield from deployed(tmp_path_factory.mktemp("horizontal"), "horizontal")


@pytest.fixture(autouse=True)
def _no_checks_at_the_miner(monkeypatch):
    monkeypatch.setattr(check, "inspect", lambda p, _: (check.profiles(p)[0], check.Check({})))


def refused(rule):
    if rule == "approve_jobs":
        return pytest.raises(AwaitingApprovalError, match=r"party2.* under policy\.approve_jobs")
    return pytest.raises(RefusedError, match=rf"party2 refuses under policy\.{rule}:")


REQUESTS = {
    "train": lambda analyst: analyst.train("new"),
    "predict": lambda analyst: analyst.predict("m", ["1"]),
    "evaluate": lambda analyst: analyst.evaluate("m"),
    "union": lambda analyst: analyst.union("Wind"),
    "overlap": lambda analyst: analyst.overlap(),
    "export": lambda analyst: analyst.export("m"),
}


def test_an_empty_policy_denies_everything(vertical):
    edit_yaml(vertical.config, lambda content: content.pop("policy"))
    vertical.restart()
    for rule, request in REQUESTS.items():
        with refused(rule):
            request(vertical.miner)
    done = miner("train", vertical.topology, "--model", "new", status=3)
    assert "party2 refuses under policy.train" in done.stderr


@pytest.mark.parametrize(
    ("rules", "options"),
    [
        ({"columns": ["Wind"]}, {}),
        ({"protocols": ["shares"]}, {"protocol": "commutative"}),
        ({"subtree_raising": False}, {"pruning": "raise"}),
        ({"expires": "2020-01-01"}, {}),
        ({"approve_jobs": True}, {}),
    ],
)
def test_a_rule_refuses_a_training(vertical, rules, options):
    vertical.enforce(**rules)
    with refused(*rules) as caught:
        vertical.miner.train("new", **options)
    assert "Humidity" not in str(caught.value)


def test_the_least_overlap_binds_training_evaluation_and_overlap(vertical):
    vertical.enforce(min_overlap=15)
    for request in ("train", "evaluate", "overlap"):
        with refused("min_overlap"):
            REQUESTS[request](vertical.miner)
    vertical.enforce(min_overlap=14, columns=["HUMIDITY"], expires=str(date.max))
    assert vertical.miner.train("enough").shape.sizes.rows == 14


def test_check_and_train_list_a_party_that_is_down_beside_every_objection(vertical):
    vertical.enforce(train=[], expires="2020-01-01", max_boost=1)
    vertical.daemons.stop("party3")
    try:
        job = (vertical.topology, "--model", "all", "--boost", "2")
        answers = miner("check", *job, status=4).stdout, miner("train", *job, status=4).stderr
    finally:
        vertical.daemons.start("party3")
    for said in answers:
        assert "cannot reach party3" in said
        rules = re.findall(r"party2 refuses under policy\.(\w+)", said)
        assert sorted(rules) == ["expires", "max_boost", "train"]


def test_values_must_be_declared(horizontal):
    horizontal.enforce(values="declared")
    for request in ("train", "union"):
        with refused("values"):
            REQUESTS[request](horizontal.miner)
    categories = {
        "outlook": ("sunny", "overcast", "rain"),
        "temperature": ("hot", "mild", "cool"),
        "humidity": ("high", "normal"),
        "wind": ("weak", "strong"),
    }
    declared = Declared(classes=("no", "yes"), categories=categories).model_dump(mode="json")
    topology = edit_yaml(horizontal.topology, lambda c: c.update(declared=declared), "other.yaml")
    assert len(Miner(topology).train("declared").shape.nodes) == 8


def test_quotas_survive_a_restart(vertical):
    vertical.enforce(
        max_runs=vertical.used("runs") + 1, max_predicted_rows=vertical.used("predicted_rows") + 3
    )
    vertical.miner.train("last")
    vertical.miner.predict("last", ["1", "2"])
    vertical.restart()
    for request in ("train", "overlap", "union"):
        with refused("max_runs"):
            REQUESTS[request](vertical.miner)
    with refused("max_predicted_rows"):
        vertical.miner.predict("last", ["3", "4"])
    assert vertical.miner.predict("last", ["3"]).predicted == ["yes"]


def test_training_ids_are_refused_even_once_they_have_left_the_table(vertical):
    table = vertical.config.parent / "data.csv"
    before = table.read_text()
    vertical.enforce(predict_training_ids=False)
    with refused("predict_training_ids"):
        vertical.miner.evaluate("m")
    table.write_text(re.sub(r"(?m)^1,", "new,", before))
    try:
        new, trained_on = vertical.miner.predict("m", ["new", "1"]).statuses
        assert new == "unknown to party1 and party3"
        assert trained_on == "refused by party2: policy.predict_training_ids"
    finally:
        table.write_text(before)


def test_a_willing_party_does_not_export_without_the_others(horizontal):
    horizontal.enforce(export=[])
    shape = yaml.safe_load((horizontal.topology.parent / "models/m.json").read_text())

    def ask_party1(job, *calls):
        with Parties(horizontal.miner.topology, ["party1"]) as parties:
            attendance = parties.ask(lambda stub, _: stub.Attend(job.to_wire()))["party1"]
            next(attendance)
            for call in calls:
                parties.ask(lambda stub, _, call=call: call(stub, wire.Step(run=job.run)))

    def job():
        return horizontal.miner.topology.job(
            purpose=Purpose.EXPORT, model="m", model_run=shape["run"]
        )

    with pytest.raises(RefusedError, match="out of order"):
        ask_party1(job(), lambda stub, step: list(stub.Export(step)))
    with pytest.raises(PartyLostError, match="left the run"):
        ask_party1(job(), lambda stub, step: stub.Agree(step))


# No horizontal party has three rows of the class "no", so a floor of 3 would stop that run.
@pytest.mark.parametrize(("partition", "floor"), [("horizontal", 2), ("vertical", 3)])
def test_the_strictest_floor_applies_and_the_run_says_so(partition, floor, request):
    deployment = request.getfixturevalue(partition)
    deployment.enforce(min_branch=floor)
    training = deployment.miner.train("floored", pruning="raise", min_branch=1)
    match = "hidden" if partition == "vertical" else None
    in_force = TrainingOptions(min_branch=floor, pruning="replace", match=match)
    assert training.shape.training == in_force
    assert f"raised --min-branch to {floor}" in training.notes[0]
    assert "--pruning is replace" in training.notes[1]
    leaves = re.findall(r"\(([\d.]+)", str(deployment.miner.export("floored")))
    assert min(map(float, leaves)) >= floor
    by_default = deployment.miner.train("floored", overwrite=True)
    assert f"floor of {floor} rows" in str(by_default)
    assert "--min-branch to" not in str(by_default)


def test_a_steward_approves_releases_reads_the_ledger_and_withdraws(vertical):
    vertical.enforce(approve_jobs=True, release_models=True)
    config, analyst = vertical.config, vertical.miner
    before = party("ledger", config).stdout.count("refus")
    assert "has filed" in miner("check", vertical.topology, "--model", "s", status=3).stdout
    told = miner("train", vertical.topology, "--model", "s", status=3).stderr
    assert "Waiting: party2 has filed the job" in told
    assert party("ledger", config).stdout.count("refus") == before
    plan = party("plan", config).stdout.split("Train s on")[1]
    assert "Any two of party1, party2, party3 together" in plan
    party("approve", config, re.search(r"ppdt-party approve \S+ (\w+)", plan)[1])

    table = config.parent / "data.csv"
    before = table.read_text()
    for model, options, cells in (
        ("t", {}, before),
        ("s", {"min_leaf": 1}, before),
        ("s", {}, before.replace("high", "normal", 1)),
    ):
        table.write_text(cells)
        with refused("approve_jobs"):
            analyst.train(model, **options)
    table.write_text(before)
    analyst.train("s")
    with refused("approve_jobs"):  # the approval is used up
        analyst.train("s", overwrite=True)

    with refused("release_models"):
        analyst.predict("s", ["1"])
    party("release", config, "s", "--predict")
    assert analyst.predict("s", ["1"]).predicted == ["no"]
    with refused("release_models"):
        analyst.export("s")
    shape_only = analyst.report("s")
    assert "party2" in shape_only
    assert "Outlook" not in shape_only
    party("release", config, "s", "--export")
    assert miner("export", vertical.topology, "--model", "s").stdout == WEATHER_TREE

    party("withdraw", config, "s", "--delete")
    assert not list(config.parent.glob("**/s.json"))[1:]  # only the record of the withdrawal
    with pytest.raises(RefusedError, match="party2 has withdrawn"):
        analyst.predict("s", ["1"])
    with pytest.raises(RefusedError, match="party2 has withdrawn"):
        analyst.train("s", overwrite=True)
    party("withdraw", config, "s", "--undo")
    with refused("approve_jobs"):
        analyst.train("s", overwrite=True)

    ledger = party("ledger", config, "--model", "s").stdout
    for phrase in (
        "miner asked to train s",
        "Sent routing to party1",
        "Sent export to miner",
        "steward approved s",
        "steward withdrew s",
        "to wait: party2 has filed the job",
    ):
        assert phrase in ledger
    assert "intact" in party("ledger", config, "--verify").stdout
    assert not re.search("Humidity|high|normal", (config.parent / "state/ledger.jsonl").read_text())


def test_a_withdrawal_stops_a_training_under_way_and_its_resumption(vertical):
    def withdraw_at_a_level(line):
        if line.startswith("Depth 1"):
            party("withdraw", vertical.config, "midway")

    vertical.enforce()
    for arguments in ({"progress": withdraw_at_a_level}, {"resume": True}):
        with pytest.raises(RefusedError, match="party2 has withdrawn"):
            vertical.miner.train("midway", **arguments)
    assert not (vertical.config.parent / "models/midway.json").exists()


def test_a_resumed_run_needs_no_second_approval_or_run(vertical):
    def stop_at_a_level(line):
        if line.startswith("Depth 1"):
            raise InterruptedError

    vertical.enforce(approve_jobs=True, max_runs=vertical.used("runs") + 1)
    plan = party("plan", vertical.config, vertical.topology, "--model", "r").stdout
    party("approve", vertical.config, plan.split()[-1])
    with pytest.raises(InterruptedError):
        vertical.miner.train("r", progress=stop_at_a_level)
    vertical.restart()
    assert len(vertical.miner.train("r", resume=True).shape.nodes) == 8


def test_the_miners_plan_names_who_learns_what(vertical):
    vertical.enforce()
    usual = " ".join(miner("plan", vertical.topology).stdout.split())
    assert "Every party with the class (party3)" in usual
    assert "The two holders (party1, party2)" in usual
    assert "lacks the tested value" in usual
    assert "lacks the tested value" not in " ".join(vertical.miner.plan(min_branch=5).split())
    other = " ".join(vertical.miner.plan(protocol="commutative").split())
    assert "its own columns' counts" in other
    assert "holders" not in other

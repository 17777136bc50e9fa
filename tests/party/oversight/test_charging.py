"""A job that fails before anything is disclosed costs no quota and no approval, at any party."""

from dataclasses import replace

import pytest

from ppdt_core.errors import AwaitingApprovalError, DataError, PpdtError, RefusedError
from ppdt_core.jobs.job import Declared
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.shape import Sizes
from ppdt_core.tables.row_ids import row_ids
from ppdt_miner import training
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.signoff import SignOff
from tests.support.federation import federation, mixed, with_ids

TABLE = mixed(rows=60, classes=2)
STUMP = TrainingOptions(max_depth=1, max_bins=4)
STRICT = Policy.allowing_everything("miner").model_copy(update={"approve_jobs": True})
TOO_FEW = Declared(categories={"a": ("a0", "a1", "a2")})


def used(sites, what="runs"):
    return {getattr(Quotas(site).usage(), what) for site in sites.sites.values()}


def without_a_column(sites):
    table = sites.tables["p2"]
    sites.tables["p2"] = replace(table, features=table.features[1:])


def with_a_column_twice(sites):
    table = sites.tables["p2"]
    sites.tables["p2"] = replace(table, features=sites.tables["p1"].features)


def with_a_blank_id(sites):
    sites.tables["p2"] = with_ids(sites.tables["p2"], ["", *row_ids(sites.tables["p2"])[1:]])


def without_quota(sites):
    sites.sites["p2"] = replace(sites.sites["p2"], policy=STRICT.model_copy(update={"max_runs": 0}))


def as_they_are(sites):
    pass


@pytest.mark.parametrize(
    ("partition", "spoil", "fields", "words"),
    [
        ("horizontal", without_a_column, {}, "columns of p2 differ"),
        ("horizontal", as_they_are, {"declared": TOO_FEW}, "A party has a class or category"),
        ("horizontal", as_they_are, {"declared": Declared(cuts={"y": (1,)})}, "'y' is not"),
        ("horizontal", without_quota, {}, "max_runs"),
        ("vertical", with_a_column_twice, {}, "more than one party"),
        ("vertical", with_a_blank_id, {}, "blank"),
        (
            "vertical",
            as_they_are,
            {"options": TrainingOptions(boost=1, monotone="a:+")},
            "monotone",
        ),
    ],
)
def test_an_early_failure_leaves_every_quota_and_approval(partition, spoil, fields, words):
    sites = federation(TABLE, partition, policy=STRICT)
    spoil(sites)
    with pytest.raises(RefusedError):
        sites.train(**fields)
    for name, site in sites.sites.items():
        (code,) = SignOff(site).pending(site.tables.training())
        SignOff(site).approve(sites.ledgers[name], code, site.tables.training())

    with pytest.raises(PpdtError, match=words):
        sites.train(**fields)
    assert used(sites) == {0}
    for site in sites.sites.values():
        assert SignOff(site).is_approved(sites.job, "miner", site.tables.training())
        assert not site.checkpoints.has("m"), "resuming it would be free"


@pytest.mark.parametrize("purpose", ["train", "validate", "overlap", "union"])
def test_a_run_that_ends_after_the_parties_have_agreed_is_free(purpose):
    sites = federation(TABLE, "vertical")
    sites.open(purpose, model="m" if purpose == "train" else "")
    assert used(sites) == {0}


def test_guesses_at_values_that_no_steward_has_seen_are_free_only_three_times():
    sites, charged = federation(TABLE, "horizontal"), []
    for _ in range(4):
        with pytest.raises(DataError, match="A party has a class or category"):
            sites.train(STUMP, declared=TOO_FEW)
        charged.append(used(sites))
    assert charged == [{0}, {0}, {0}, {1}]


@pytest.mark.parametrize(("memory", "charged"), [(2**40, [5]), (1, [1, 2, 3, 4, 5])])
def test_a_fold_is_charged_as_it_begins(memory, charged):
    sites = federation(TABLE, "horizontal")
    sites.sites["p3"] = replace(sites.sites["p3"], memory_limit=memory)
    sites.open("validate", training=STUMP, folds=5)
    sites.step(Rpc.SECURE_UNION)
    assert used(sites) == {1}
    for runs in charged:
        loaded = sites.step(Rpc.LOAD_ROWS)
        assert used(sites) == {runs}
        training.grow_loaded(sites.run, Sizes(0, 0, 0, 0, 0), loaded, lambda _: None)


def test_two_open_runs_cannot_share_one_approval():
    sites = federation(TABLE, "horizontal", policy=STRICT)
    with pytest.raises(AwaitingApprovalError):
        sites.open("train", model="m", training=STUMP)
    for name, site in sites.sites.items():
        (code,) = SignOff(site).pending(site.tables.training())
        SignOff(site).approve(sites.ledgers[name], code, site.tables.training())
    sites.open("train", model="m", training=STUMP)
    first = sites.run, sites.steps, sites.network
    sites.train(STUMP)
    sites.run, sites.steps, sites.network = first
    with pytest.raises(AwaitingApprovalError):
        sites.step(Rpc.SECURE_UNION)
    assert used(sites) == {1}


def test_a_blank_held_out_id_costs_no_evaluation():
    sites = federation(TABLE, "vertical")
    sites.train(STUMP)
    with_a_blank_id(sites)
    with pytest.raises(DataError, match="blank"):
        sites.open("evaluate", model="m", model_run=sites.job.run, training=STUMP)
    assert used(sites, "evaluations") == {0}

"""Two runs a few rows apart would describe those rows, so the second waits for the steward."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import AwaitingApprovalError, DataError
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.bad_ids import without_bad_ids
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import MISSING
from ppdt_party.cli.plan_views import plan_text
from ppdt_party.oversight.ledger_summary import summarise
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.site.in_memory import LoadedTable
from tests.support.evaluating import evaluate
from tests.support.federation import Federation, by_columns, mixed, with_ids

TABLE = mixed(rows=120, classes=2)
LABELLED = np.flatnonzero(TABLE.label.codes != MISSING)
ROOT = TrainingOptions(max_depth=0)


def only(table, rows):
    ids = row_ids(table)
    return with_ids(table.at(np.asarray(rows)), [ids[row] for row in rows])


def without(table, rows):
    return only(table, np.delete(np.arange(table.rows), rows))


def sites_with(tables, partition="horizontal", **rules):
    policy = Policy.allowing_everything("miner").model_copy(update={"min_branch": 5} | rules)
    return Federation(tables, partition, policy=policy)


def horizontal(**rules):
    return sites_with([TABLE, *(mixed(rows=60, classes=2, seed=seed) for seed in (3, 4))], **rules)


def train(sites, options=ROOT, **fields):
    return sites.train(options, overwrite=True, **fields)


def overlap(sites):
    sites.open("overlap")
    return sites.step(Rpc.INTERSECTION_SIZE).sizes.rows


def held_by(party, rule="min_branch"):
    return pytest.raises(AwaitingApprovalError, match=rf"{party} has filed .* policy\.{rule}\.")


def approve(sites, party):
    """Approve the one job that is waiting, and return what `plan` said of it."""
    site = sites.sites[party]
    signoff, table = SignOff(site), site.tables.training()
    [(code, filed)] = signoff.pending(table).items()
    signoff.approve(sites.ledgers[party], code, table)
    return plan_text(site, filed)


def charged(sites):
    return [Quotas(sites.sites[name]).usage() for name in sites.tables]


def topics(sites):
    return {kind for received in sites.network.received.values() for _, kind, _ in received}


def test_two_runs_one_row_apart_do_not_give_that_rows_class_without_the_steward():
    sites, gone = horizontal(), LABELLED[0]
    before = train(sites).trees[0][0].counts
    sites.tables["p1"], paid = without(TABLE, [gone]), charged(sites)
    with held_by("p1") as refusal:
        train(sites)
    assert (topics(sites) - {"status"}, charged(sites)) == (set(), paid)
    assert "differ" not in str(refusal.value)

    assert "This party's rows differ by 1 from those of run" in approve(sites, "p1")
    with held_by("p1"):
        train(sites, TrainingOptions(max_depth=1))
    after = train(sites).trees[0][0].counts
    # This is what the steward has let through.
    assert np.subtract(before, after).tolist() == np.eye(2)[TABLE.label.codes[gone]].tolist()
    with held_by("p1"):
        train(sites)
    ledger = summarise(sites.ledgers["p1"].entries())
    for line in ("Held as a near repeat", "though it is a near repeat", "Let through as a near"):
        assert line in ledger


def test_a_row_that_is_left_out_for_its_repeated_id_makes_a_near_repeat():
    sites = horizontal()
    train(sites)
    twice = only(TABLE, [*range(TABLE.rows), LABELLED[0]])
    sites.tables["p1"] = without_bad_ids(twice, "the table")
    with held_by("p1"):
        train(sites)
    assert "This party's rows differ by 1 from" in approve(sites, "p1")


def test_the_same_rows_and_rows_a_floor_apart_need_nobody():
    sites = horizontal()
    for table in (TABLE, only(TABLE, range(119, -1, -1)), without(TABLE, LABELLED[:5])):
        sites.tables["p1"] = table
        sites.begin("union", column="a")
    assert charged(sites)[0].runs == 3


@pytest.mark.parametrize(
    ("purpose", "fields", "words"),
    [
        ("union", {"column": "a"}, "list the values of 'a'"),
        ("overlap", {}, "count the common IDs"),
        ("validate", {"folds": 2}, "Cross-validate in 2 folds"),
    ],
)
def test_every_job_on_the_training_table_is_held(purpose, fields, words):
    sites = horizontal()
    sites.begin("union", column="x")
    sites.tables["p1"] = without(TABLE, [3, 4, 5, 6])
    with held_by("p1"):
        sites.open(purpose, **fields)
    assert words in approve(sites, "p1")
    with held_by("p1"):
        sites.begin("union", column="w")
    sites.open(purpose, **fields)


def test_one_approval_serves_a_policy_that_approves_every_job():
    sites = horizontal()
    sites.begin("union", column="a")
    strict = sites.policy.model_copy(update={"approve_jobs": True})
    sites.sites["p1"] = replace(sites.sites["p1"], policy=strict)
    with held_by("p1", "approve_jobs") as ordinary:
        sites.open("train", model="m")
    sites.tables["p1"] = without(TABLE, [0])
    with held_by("p1", "approve_jobs") as repeat:
        sites.open("train", model="m")
    assert str(repeat.value) == str(ordinary.value)
    assert "near repeat" in approve(sites, "p1")
    sites.begin("train", model="m")

    # It was approved once, and resuming it is no repeat.
    sites.begin("train", model="m", resume=True)
    assert charged(sites)[0].runs == 2


def test_an_approval_from_before_a_job_became_a_near_repeat_does_not_cover_it():
    sites = horizontal()
    strict = sites.policy.model_copy(update={"approve_jobs": True})
    sites.sites["p1"] = replace(sites.sites["p1"], policy=strict)
    with held_by("p1", "approve_jobs"):
        sites.open("train", model="m")
    approve(sites, "p1")
    sites.tables["p1"] = without(TABLE, [0])
    sites.begin("union", column="a")
    sites.tables["p1"] = TABLE
    with held_by("p1", "approve_jobs"):
        sites.open("train", model="m")


def test_an_evaluation_is_held_by_its_held_out_rows():
    sites, held_out = horizontal(), mixed(rows=80, classes=2, seed=2)
    train(sites)
    sites.sites["p1"].tables.holdout = lambda _: LoadedTable(held_out)
    rows, paid = evaluate(sites).rows, charged(sites)
    held_out = without(held_out, np.flatnonzero(held_out.label.codes != MISSING)[:1])
    with held_by("p1"):
        evaluate(sites)
    assert charged(sites) == paid
    assert "to evaluate m" in approve(sites, "p1")
    assert evaluate(sites).rows == rows - 1


def vertical_after_an_overlap():
    """p1 has no floor, so that only p2 can notice when p1 drops a common record."""
    tables = by_columns(TABLE, 2)
    sites = sites_with([without(tables[0], range(10)), tables[1]], "vertical")
    sites.sites["p1"] = replace(sites.sites["p1"], policy=Policy.allowing_everything("miner"))
    assert overlap(sites) == 110
    sites.tables["p1"] = without(tables[0], range(11))
    return sites


@pytest.mark.parametrize("match", ["hidden", "open"])
def test_a_vertical_party_refuses_when_the_common_rows_move_by_a_few(match):
    sites, options = vertical_after_an_overlap(), TrainingOptions(max_depth=0, match=match)
    for resume in (False, True):
        with held_by("p2"):
            train(sites, options, resume=resume)
        assert "common-ids" not in topics(sites)
        assert not any(reply.sizes.rows == 109 for reply in sites.replies)
    paid = charged(sites)
    assert "common rows differ in number by 1" in approve(sites, "p2")
    train(sites, options, resume=True)
    assert ("common-ids" in topics(sites), charged(sites)) == (match == "open", paid)


def test_an_overlap_that_moves_by_a_few_is_not_told_to_the_miner():
    sites = vertical_after_an_overlap()
    with held_by("p2"):
        overlap(sites)
    sites.tables["p1"] = without(sites.tables["p1"], range(4))
    assert overlap(sites) == 105


def test_a_party_without_a_floor_keeps_nothing():
    sites = horizontal(min_branch=1)
    for table in (TABLE, without(TABLE, [0])):
        sites.tables["p1"] = table
        sites.begin("union", column="a")
    assert not list(sites.sites["p1"].state.glob("past-*"))


def test_a_damaged_record_stops_the_run():
    sites = horizontal()
    sites.begin("union", column="a")
    [record] = (sites.sites["p1"].state / "past-tables").iterdir()
    record.write_text("{}")
    with pytest.raises(DataError, match="damaged"):
        sites.begin("union", column="a")

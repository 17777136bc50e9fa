"""A miner that picks its run IDs, its questions and whom it calls cannot get round a steward."""

import json
import os
import re

import pytest

from ppdt_core.errors import ConfigError, PpdtError, RefusedError
from ppdt_core.jobs.job import Declared
from ppdt_core.jobs.kinds import Purpose
from ppdt_miner import Miner
from tests.compatibility.release import NoHistoryError, Release
from tests.support.commands import WEATHER_TREE, edit_yaml, party
from tests.support.consortium import FORMALITIES, NAMES, Consortium, drop_row, replace_in, shared

pytestmark = pytest.mark.xdist_group("untrusted-miner")
slow = pytest.mark.slow
# party1 guards its training IDs but has no quota, and party2 has only a quota.
UNEVEN = {"party1": {"predict_training_ids": False}, "party2": {"max_predicted_rows": 1}}


@pytest.fixture(scope="module")
def vertical(tmp_path_factory):
    yield from shared(tmp_path_factory, "vertical")


@pytest.fixture(scope="module")
def horizontal(tmp_path_factory):
    yield from shared(tmp_path_factory, "horizontal")


@pytest.fixture(scope="module", params=["f63da1c", "745a494"])
def release(request, tmp_path_factory):
    try:
        unpacked = Release(tmp_path_factory.mktemp("release"), request.param)
    except NoHistoryError as error:
        (pytest.fail if "CI" in os.environ else pytest.skip)(str(error))
    with unpacked:
        yield unpacked


def refused(rule, by="party2"):
    return pytest.raises(RefusedError, match=rf"{by} refuses under policy\.{rule}:")


def predict(sites, trained, ids):
    with sites.opened(sites.use_of(trained, "predict")) as run:
        run.step("Agree")
        return run.step("Predict", ids=ids)


def assert_withheld_by_party1(replies):
    (withheld,) = replies["party1"].prediction.withheld
    assert withheld.status == "refused by party1: policy.predict_training_ids"
    assert not any(reply.prediction.outputs for reply in replies.values())


@slow
def test_a_model_trained_under_an_old_run_id_does_not_inherit_its_release(vertical):
    sites = vertical(party2={"release_models": True})
    first = sites.train()
    party("release", sites.config("party2"), "m", "--predict")
    assert any(reply.prediction.answered for reply in predict(sites, first, ["1"]).values())
    sites.train(overwrite=True)
    # So no stored piece has the first ID. Unlike a steward's deletion, this leaves its release.
    for piece in sites.folder.glob("*/models/m.versions/1.json"):
        piece.unlink()
    sites.restart(*NAMES)
    other = sites.train(run=first.run, overwrite=True, training={"max_depth": 1})
    with refused("release_models"):
        predict(sites, other, ["1"])


@slow
def test_a_run_id_that_a_stored_model_has_is_refused_after_a_restart(vertical):
    sites = vertical()
    first = sites.train()
    sites.restart(*NAMES)
    with pytest.raises(RefusedError, match="has had that run already"):
        sites.train(run=first.run, overwrite=True)
    assert sites.used("runs") == [1, 1, 1]


@slow
def test_the_ledger_shows_a_training_under_a_reused_run_id(vertical):
    sites = vertical()
    with sites.opened(decoy := sites.job(model="decoy"), at=["party2"]):
        pass
    sites.restart("party2")
    sites.train("hidden", run=decoy.run)
    summary = party("ledger", sites.config("party2"), "--model", "hidden").stdout
    assert "miner asked to train hidden" in summary
    assert "Sent shape to miner" in summary
    assert "decoy" not in summary


@slow
@pytest.mark.parametrize("how", ["finished there alone", "checkpoint lost"])
def test_resuming_gives_no_free_run_on_another_partys_changed_table(vertical, how):
    sites = vertical(party2={"max_runs": 1})
    with sites.opened(first := sites.job(model="m")) as run:
        if how == "finished there alone":
            run.train_and_save()
            run.keep_only("party1")
            run.outcomes("Finish")
        else:
            for step in ("Agree", "SecureUnion", "IntersectionSize"):
                run.step(step)
            (sites.folder / "party1/state/checkpoints/m.json").unlink()
    replace_in(sites.table("party1"), "sunny", "rain")
    sites.restart(*NAMES)
    # party2 refuses and keeps its checkpoint, while party1 may make a new one under the same ID.
    with sites.opened(sites.job(run=first.run, model="m", resume=True, overwrite=True)) as run:
        assert isinstance(run.outcomes("Agree")["party2"], RefusedError)
    sites.mark()
    with pytest.raises(RefusedError, match=r"its table changed|policy\.max_runs"):
        sites.train(resume=True, overwrite=True)
    assert not {"columns", "id-sets", "shape"} & set(sites.sent())
    assert sites.used("runs")[1] == 1


@slow
@pytest.mark.parametrize("asked", ["party1 alone", "all"])
def test_no_party_tells_whether_an_id_was_trained_on_unless_all_are_charged(vertical, asked):
    sites = vertical(**UNEVEN)
    trained, told = sites.train(), []
    for ids in (["1", "absent"], ["new", "absent"]):  # more than party2 allows
        with sites.opened(sites.use_of(trained, "predict")) as run:
            run.step("Agree")
            if asked == "party1 alone":
                run.keep_only("party1")
            told.append(run.outcomes("Predict", ids=ids)["party1"])
    assert all(isinstance(each, PpdtError) for each in told)
    assert not [each.cause for each in told if "predict_training_ids" in each.cause]
    assert sites.used("predicted_rows") == [0, 0, 0]


@slow
def test_the_refusal_of_a_training_id_is_charged_at_every_party(vertical):
    sites = vertical(**UNEVEN)
    trained = sites.train()
    assert_withheld_by_party1(predict(sites, trained, ["1"]))
    assert sites.used("predicted_rows") == [1, 1, 1]


@slow
def test_an_evaluation_that_a_quota_refuses_opens_no_ids(vertical):
    sites = vertical(**UNEVEN)
    sites.miner.train("m")
    drop_row(sites.holdout("party1"), "h1")  # equal sets of IDs need no opening
    sites.mark()
    with refused("max_predicted_rows"):
        sites.miner.evaluate("m")
    assert "id-sets" in sites.sent()
    assert "common-ids" not in sites.sent()
    assert sites.used("predicted_rows") == [0, 0, 0]


@slow
def test_a_prediction_held_open_across_an_overwrite_keeps_its_models_training_ids(vertical):
    sites = vertical(**UNEVEN)
    with sites.opened(sites.use_of(sites.train(), "predict")) as run:
        run.step("Agree")
        before = sites.table("party1").read_text()
        drop_row(sites.table("party1"), "1")
        assert sites.miner.train("m", overwrite=True).shape.sizes.rows == 13
        sites.table("party1").write_text(before)
        assert_withheld_by_party1(run.step("Predict", ids=["1"]))


@slow
def test_a_party_keeps_to_its_partition(vertical):
    sites = vertical(party2={"partition": "vertical"})
    job = sites.job(purpose=Purpose.CHECK, partition="horizontal")
    with refused("partition"), sites.opened(job) as run:
        run.step("Agree")
    assert set(sites.sent()) <= FORMALITIES
    assert sites.miner.check().ok


@slow
def test_a_horizontal_check_of_vertical_tables_does_not_tell_who_has_which_column(vertical):
    sites = vertical()
    start = len(sites.log("party2").read_text())
    with sites.opened(sites.job(purpose=Purpose.CHECK, partition="horizontal")) as run:
        run.step("Agree")
        told = run.outcomes("SecureUnion")
    log = sites.log("party2").read_text()[start:].lower()
    assert not [column for column in ("outlook", "temperature", "wind") if column in log]
    for failure in told.values():
        assert isinstance(failure, ConfigError)
        assert "partition: vertical" in failure.fix
        assert not [name for name in NAMES if name in str(failure)]


@slow
@pytest.mark.parametrize("partition", ["vertical", "horizontal"])
def test_the_jobs_order_does_not_choose_who_gets_the_overlaps(partition, request):
    sites = request.getfixturevalue(partition)()
    for order in (NAMES, NAMES[::-1]):
        sites.mark()
        sites.train(parties=order, overwrite=True)
        assert sites.sent()["union-overlaps"] == {"party1"}


@slow
def test_a_second_miner_cannot_replace_a_model(vertical):
    sites = vertical()
    sites.miner.train("m")
    sites.await_idle()
    with pytest.raises(RefusedError, match="belongs to another miner"):
        sites.rival.train("m", overwrite=True, max_depth=1)
    assert sites.used("runs") == [1, 1, 1]
    assert str(sites.miner.export("m")).strip() == WEATHER_TREE.strip()
    assert len(sites.rival.train("its-own").shape.nodes) == 8


@slow
def test_a_second_miner_cannot_take_the_name_of_an_unfinished_training(vertical):
    sites = vertical()
    with sites.opened(sites.job(model="m")) as run:
        for step in ("Agree", "SecureUnion", "IntersectionSize"):
            run.step(step)
    with pytest.raises(RefusedError, match="belongs to another miner"):
        sites.rival.train("m")
    sites.miner.train("m", resume=True)
    assert sites.used("runs") == [1, 1, 1]


@slow
def test_a_model_that_the_release_stored_belongs_to_the_miner_that_trained_it(vertical, release):
    sites = vertical(releases=dict.fromkeys(NAMES, release))
    sites.train(protocol_version=1)
    piece = json.loads((sites.folder / "party2/models/m.json").read_text())
    assert ("miner" in piece) == (piece["version"] > 1)  # otherwise only the ledger names it
    sites.serve()
    with pytest.raises(RefusedError, match="belongs to another miner"):
        sites.rival.train("m", overwrite=True)
    assert len(sites.miner.train("m", overwrite=True).shape.nodes) == 8


@slow
def test_daemons_of_different_releases_say_who_must_upgrade(vertical, release):
    sites = vertical(releases={"party2": release})
    with pytest.raises(RefusedError, match=r"party2 at \S+ runs an older release.*must upgrade"):
        sites.miner.train("m")
    # A miner that skips its own check is refused by whichever daemons it differs from.
    with pytest.raises(RefusedError, match="party2 speaks protocol 1"):
        sites.train()
    with pytest.raises(RefusedError, match=r"The miner runs an older release.*must upgrade"):
        sites.train(protocol_version=1)
    assert sites.used("runs") == [0, 0, 0]


@slow
def test_a_miner_of_an_earlier_release_is_told_that_the_releases_differ(vertical, release):
    sites = vertical()
    done = release.run(sites.folder, f"ppdt-miner train {sites.topology.name} --model m", status=3)
    assert re.search(r"The miner runs an older release.*analyst must upgrade", done.stderr, re.S)
    assert sites.used("runs") == [0, 0, 0]


@slow
def test_no_party_exports_once_another_has_withdrawn(horizontal):
    sites = horizontal()
    with sites.opened(sites.use_of(sites.train(), "export")) as run:
        run.step("Agree")
        party("withdraw", sites.config("party2"), "m")
        told = run.outcomes("Export")
    assert "party2 has withdrawn" in str(told["party2"])
    assert [name for name, each in told.items() if not isinstance(each, PpdtError)] == []
    assert "export" not in sites.sent()


@slow
def test_horizontal_evaluations_have_a_quota(horizontal):
    sites = horizontal(party2={"max_evaluations": 1})
    sites.miner.train("m")
    assert sites.miner.evaluate("m").rows == 14
    sites.restart("party2")
    sites.mark()
    with refused("max_evaluations"):
        sites.miner.evaluate("m")
    assert set(sites.sent()) <= FORMALITIES
    assert sites.used("evaluations") == [1, 1, 1]
    sites.serve()  # which lifts the limit
    assert sites.miner.evaluate("m").rows == 14


@slow
def test_a_horizontal_evaluation_needs_enough_labelled_rows(horizontal):
    sites = horizontal(party2={"min_holdout": 5})
    sites.miner.train("m")
    assert sites.miner.evaluate("m").rows == 14  # party2 has exactly five
    replace_in(sites.holdout("party2"), ",no\n", ",\n")
    found = sites.miner.evaluate("m")
    assert (found.rows, list(found.sites_left_out)) == (9, ["party2"])
    sites.holdout("party1").write_text(sites.holdout("party1").read_text().splitlines()[0])
    sites.mark()
    with pytest.raises(RefusedError, match="No site is left"):
        sites.miner.evaluate("m")
    assert set(sites.sent()) <= FORMALITIES
    assert sites.used("evaluations") == [2, 2, 2]


@slow
@pytest.mark.parametrize("by", ["declared cuts", "max_bins"])
def test_a_grid_finer_than_the_policy_allows_is_refused(horizontal, by):
    sites = horizontal(party2={"max_bins": 8, "min_branch": 2})

    def grid(size):
        if by == "max_bins":
            return {"training": {"max_bins": size}}
        return {"declared": Declared(cuts={"Temperature": [k / 1000 for k in range(size)]})}

    for size in (9, 32_000):
        with refused("max_bins"):
            sites.train(**grid(size))
    assert set(sites.sent()) <= FORMALITIES
    sites.train(**grid(8))
    assert sites.used("runs") == [1, 1, 1]


def test_the_plan_lists_what_declared_categories_and_counts_give_away(tmp_path):
    sites = Consortium(tmp_path, "horizontal")
    padded = {"categories": {"Wind": ["weak", "strong", "padding"]}}
    topology = edit_yaml(sites.topology, lambda content: content.update(declared=padded))
    plan = " ".join(party("plan", sites.config("party2"), topology).stdout.split())
    wanted = (
        "can name its column to a miner that knows or declares how many categories each has",
        "the weight of the rows that lack the tested value can follow",
    )
    assert [phrase for phrase in wanted if phrase not in plan] == []


@slow
def test_the_miners_plan_names_the_first_party_whatever_the_order(horizontal):
    sites = horizontal()
    backwards = edit_yaml(sites.topology, lambda c: c["parties"].reverse(), "backwards.yaml")
    assert "The first party with a table (party1)" in Miner(backwards).plan()

"""A party's versions of a model, whatever the miner finishes or asks to keep."""

import itertools
import json
import os
from dataclasses import replace

import pytest

from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.limits import MAX_VERSIONS
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.oversight.releases import ReleaseDesk
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.site.models import Models, TrainingIds
from tests.support.federation import federation, mixed

STUMP = TrainingOptions(max_depth=1)
TIMES = itertools.count(1)


@pytest.fixture(scope="module")
def first():
    sites = federation(mixed(40, 2), "horizontal")
    sites.train(STUMP)
    return sites.piece("p1")


@pytest.fixture
def models(tmp_path):
    return Models(tmp_path / "models", tmp_path / "state", "p1")


def staged(models, first, number, attempt="a"):
    run = f"{attempt}{number:031}"
    piece = first.model_copy(update={"run": run}).for_keeping(f"{run}ff", "miner", number)
    models.stage("m", piece, TrainingIds(ids=(run,)))
    # Real trainings are far enough apart for their files' times to order them.
    os.utime(models.newest.path("m").with_suffix(".pending") / f"{run}.json", (0, next(TIMES)))
    return piece


def test_a_version_that_missed_its_last_step_is_kept_but_a_failed_attempt_is_not(models, first):
    staged(models, first, 1, "a")
    missed = staged(models, first, 1, "b")
    staged(models, first, 2, "a")
    models.adopt("m", last := staged(models, first, 2, "b"))
    assert [each.run for each in models.headings("m")] == [last.run, missed.run]
    assert models.trained_ids("m", models.load("m", 1)).ids == (missed.run,)


def test_the_miner_chooses_which_versions_stay_but_not_how_many(models, first):
    for number in range(1, 2 * MAX_VERSIONS):
        piece = staged(models, first, number)
        models.drop_surplus("m", piece, wanted=range(1, 100))
        if number % 3:
            models.adopt("m", piece)
    assert sorted(each.number for each in models.headings("m")) == [*range(1, MAX_VERSIONS), number]


def test_a_model_of_the_first_release_keeps_its_ids_beside_a_successor(models, first, tmp_path):
    old = json.loads(first.model_dump_json(exclude={"identity", "miner", "number"}))
    for path, content in (("models", old), ("state/training-ids", {"version": 1, "ids": ["7"]})):
        (tmp_path / path).mkdir(parents=True)
        (tmp_path / path / "m.json").write_text(json.dumps(content))
    models.adopt("m", staged(models, first, 2))
    assert models.trained_ids("m", models.load("m", 1)).ids == ("7",)
    models.delete("m", 1)
    assert not (tmp_path / "state/training-ids/m.json").exists()


def test_releases_go_by_version_and_only_a_listed_miner_hears_of_them():
    sites = federation(mixed(40, 2), "horizontal")
    site, ledger = sites.sites["p2"], sites.ledgers["p2"]
    site = replace(site, policy=site.policy.model_copy(update={"release_models": True}))
    sites.sites["p2"], runs = site, []
    for _ in range(2):
        sites.train(STUMP, overwrite=True)
        runs.append(sites.job.run)
    signoff, desk = SignOff(site), ReleaseDesk(ledger)
    signoff.release(ledger, "m", {"predict"}, 1)
    assert signoff.release(ledger, "m", {"evaluate"}) == 2

    asked = wire.Trainings(model="m", runs=runs)
    told, _ = (desk.answer(site, "miner", asked).by_run for _ in range(2))
    assert [told[run].uses for run in runs] == [["predict", "evaluate"], ["evaluate"]]
    assert sum(entry["event"] == "releases" for entry in ledger.entries()) == 1
    with pytest.raises(RefusedError, match="allows rival no use"):
        desk.answer(site, "rival", asked)

    with pytest.raises(RefusedError, match=r"not released m \(version 2\) to predict"):
        sites.open("predict", model="m", model_run=runs[1], training=STUMP)
    sites.open("predict", model="m", model_run=runs[0], training=STUMP)
    signoff.take_back(ledger, "m", 1, delete=True)
    with pytest.raises(RefusedError, match="p2 has taken back version 1"):
        sites.step(Rpc.PREDICT, ids=["1"])

    # A steward who only means to end a withdrawal must not bring back what was taken back.
    signoff.take_back(ledger, "m", 2, delete=False)
    signoff.withdraw(ledger, "m", delete=False)
    with pytest.raises(ConfigError, match=r"taken back version 2 .* --version N"):
        signoff.release(ledger, "m", {"predict"})
    assert signoff.is_withdrawn("m")
    assert signoff.release(ledger, "m", {"predict"}, 2) == 2

"""Each role's view of a boosted job follows from its own table, the sizes and its result."""

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_party.inference.shared_forest import SharedForest
from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.sharing import reveal as openings
from ppdt_party.runs.participant import Participant
from ppdt_party.training.booster import Booster
from ppdt_party.training.vertical.out_of_fold import OutOfFold
from tests.party.privacy.cases import Case
from tests.support.simulator.comparison import Trial
from tests.support.simulator.jobs import (
    BoostedEvaluation,
    BoostedPrediction,
    BoostedTraining,
    BoostedValidation,
)

HIDDEN = (("match", "hidden"),)
BALANCED = (("class_weight", "balanced"),)
CONSTRAINED = (("monotone", {"age": "+"}), ("subsample", 0.8), ("min_branch", 5))
ONE_ROUND = (("boost", 1),)
STUMP = (("boost", 1), ("max_depth", 1))
IDS = ("3", "50", "101", "106", "119", "nobody")  # p1 lacks the third, and p2 the fourth

QUICK = {"vertical": Case("vertical", 2, same_ids=True, settings=ONE_ROUND)}
SLOW = {
    "horizontal": Case("horizontal", 2),
    "hidden, four owners": Case("vertical", 4, class_at=(2, 3), settings=HIDDEN + CONSTRAINED),
    "open, no dealer": Case(
        "vertical", 3, dealer=False, classes=0, class_at=(0,), weighted=True, settings=STUMP
    ),
}
LONG = {
    "horizontal, three classes": Case("horizontal", 4, classes=3, settings=BALANCED + ONE_ROUND),
    "horizontal, no dealer": Case(
        "horizontal", 3, dealer=False, classes=0, weighted=True, settings=CONSTRAINED + ONE_ROUND
    ),
    "open": Case("vertical", 2, classes=3, class_at=(0, 1), settings=BALANCED + ONE_ROUND),
    "hidden": Case("vertical", 2, classes=0, weighted=True, settings=HIDDEN + ONE_ROUND),
    "hidden, no dealer": Case("vertical", 2, dealer=False, settings=HIDDEN + STUMP),
}
CASES = [
    pytest.param(case, id=name, marks=marks)
    for cases, marks in ((QUICK, ()), (SLOW, pytest.mark.slow), (LONG, pytest.mark.long))
    for name, case in cases.items()
]
SMALL = Case("vertical", 2, same_ids=True, settings=STUMP)


def trial_of(case):
    return Trial(case.federation(), case.options)


@pytest.mark.parametrize("case", CASES)
def test_every_view_of_every_job_can_be_rebuilt(case):
    trial = trial_of(case)
    jobs = (
        BoostedTraining(),
        BoostedPrediction(IDS),
        BoostedEvaluation(),
        BoostedValidation(by_site=case.partition == "horizontal" and not case.dealer),
    )
    found = {type(job).__name__: trial.differences(job) for job in jobs}
    assert not any(found.values()), found


def after(monkeypatch, owner, name, extra):
    """Have a method go on to call `extra` with its own arguments."""
    method = getattr(owner, name)

    def longer(*arguments, **keywords):
        result = method(*arguments, **keywords)
        extra(*arguments, **keywords)
        return result

    monkeypatch.setattr(owner, name, longer)


def assert_fails_at(found, roles, heading):
    """Exactly these roles fail, alone and with the miner, and for the reason that is expected."""
    assert set(found) == {*roles, *(f"miner with {role}" for role in roles)}
    assert all(any(line.startswith(heading) for line in lines) for lines in found.values())


def test_one_more_bit_fails_it_though_its_row_is_allowed(monkeypatch):
    def open_a_sign(booster):
        engine = booster._engine
        is_negative = engine.is_negative(booster._values[-1][-1:])
        openings.reveal(engine, catalogue.boosting.VERTICAL_WINNERS, ["p1"], is_negative)

    after(monkeypatch, Booster, "add_round", open_a_sign)
    found = trial_of(SMALL).differences(BoostedTraining())
    assert_fails_at(found, ["p1"], "boosting.VERTICAL_WINNERS, entry 1")


@pytest.mark.slow
def test_a_masked_message_whose_length_depends_on_the_data_fails_it(monkeypatch):
    def send_padding(me, **_):
        if me.site.name == "p2":
            classes = me.site.tables.training().table().label.codes
            me.link.send("p1", Hidden.MASKED, np.zeros(classes[:50].sum(), np.uint8))
        elif me.site.name == "p1":
            me.link.receive("p2", Hidden.MASKED, np.uint8)

    after(monkeypatch, Participant, "agree", send_padding)
    assert_fails_at(trial_of(SMALL).differences(BoostedTraining()), ["p1"], "messages")


@pytest.mark.slow
def test_a_request_to_the_dealer_that_depends_on_a_test_fails_it(monkeypatch):
    def work_for_each_bin(booster):
        booster._engine.is_negative(booster._values[-1][[0] * (1 + booster.trees[-1][0].stop)])

    after(monkeypatch, Booster, "add_round", work_for_each_bin)
    found = trial_of(SMALL).differences(BoostedTraining())
    assert any(line.startswith("boosting.WORK_SIZES") for line in found["dealer"])


@pytest.mark.slow
def test_opening_the_folds_fails_it(monkeypatch):
    def open_fold(kept, number, scores, held):
        openings.reveal(kept._engine, catalogue.general.STATUS, ["p1", "p2"], held)

    after(monkeypatch, OutOfFold, "keep", open_fold)
    found = trial_of(SMALL).differences(BoostedValidation())
    assert_fails_at(found, ["p1", "p2"], "general.STATUS")


@pytest.mark.slow
def test_opening_scores_to_a_party_fails_a_prediction_and_an_evaluation(monkeypatch):
    def open_score(model, outcomes):
        openings.reveal(model.engine, catalogue.general.STATUS, ["p2"], scores(model, outcomes))

    trial, scores = trial_of(SMALL), SharedForest.scores_for
    assert not trial.differences(BoostedTraining())
    after(monkeypatch, SharedForest, "scores_for", open_score)
    for job in (BoostedPrediction(IDS), BoostedEvaluation()):
        assert_fails_at(trial.differences(job), ["p2"], "general.STATUS")


@pytest.mark.slow
def test_terms_whose_masks_the_dealer_knows_fail_only_for_the_miner_joined_with_it(monkeypatch):
    trial = trial_of(SMALL)
    assert not trial.differences(BoostedTraining())
    monkeypatch.setattr(openings, "_redrawn", lambda _, secret: secret)
    assert set(trial.differences(BoostedPrediction(IDS))) == {"miner with dealer"}

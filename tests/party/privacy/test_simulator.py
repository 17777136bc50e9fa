"""Each role's view of a job follows from its own table, the sizes and its result."""

import numpy as np
import pytest

from ppdt_core.disclosure.catalogue.general import STATUS
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.study import Allows, Study
from ppdt_party.inference.handover import Handover
from ppdt_party.inference.shared_forest import SharedForest
from ppdt_party.inference.shared_scores import SharedScores
from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.sharing import reveal as openings
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.runs import comparing
from ppdt_party.runs.participant import Participant
from ppdt_party.training.booster import Booster
from ppdt_party.training.vertical.choosing import Chooser
from ppdt_party.training.vertical.out_of_fold import OutOfFold
from ppdt_party.training.vertical.protocol import Holding, LoadedColumns
from tests.party.privacy.cases import Case
from tests.support.simulator.comparison import Trial
from tests.support.simulator.jobs import (
    CheckJob,
    DescriptionJob,
    EvaluationJob,
    ExportJob,
    ExternalJob,
    ImportanceJob,
    OverlapJob,
    PredictionJob,
    StudyCheckJob,
    TrainingJob,
    UnionJob,
    ValidationJob,
)

OPEN = (("match", "open"),)
BALANCED = (("class_weight", "balanced"),)
CONSTRAINED = (("monotone", {"age": "+"}), ("subsample", 0.8))
STUMP = (("max_depth", 1),)
SHALLOW = (("max_depth", 3),)
UNPRUNED = (("pruning", "none"),)
# On vertical data p1 lacks 101, and p2 lacks 106. The region of 5 is rare, and that of 41 light.
IDS = ("3", "5", "41", "50", "77", "101", "106", "119", "nobody")

QUICK = {
    "one tree, vertical": Case("vertical", 2, settings=UNPRUNED + SHALLOW),
    "one tree, horizontal": Case("horizontal", 2, settings=SHALLOW),
    "boosted, vertical, same IDs": Case("vertical", 2, boost=1, same_ids=True),
}
SLOW = {
    "one tree, the dealer has the class": Case("vertical", 3, classes=3, settings=BALANCED),
    "one tree, no dealer, a third party has the class": Case(
        "vertical", 4, dealer=False, class_at=(2,), same_ids=True, floor=10, classes=3
    ),
    "one tree, horizontal, an owner deals": Case("horizontal", 3, settings=BALANCED),
    "boosted, horizontal": Case("horizontal", 2, boost=2),
    "boosted, four owners": Case("vertical", 4, boost=2, class_at=(2, 3), settings=CONSTRAINED),
}
LONG = {
    "one tree, a fourth party has the class": Case("vertical", 4, settings=BALANCED + UNPRUNED),
    "one tree, two have the class, open": Case("vertical", 3, class_at=(0, 2), settings=OPEN),
    "one tree, no dealer": Case("vertical", 2, dealer=False, class_at=(0,), settings=BALANCED),
    "one tree, no dealer, many rows": Case("vertical", 3, dealer=False, rows=700, settings=SHALLOW),
    "one tree, many rows": Case("vertical", 2, rows=700),
    "one tree, horizontal, no dealer": Case("horizontal", 2, dealer=False),
    "one tree, horizontal, class weights": Case("horizontal", 2, classes=3, settings=BALANCED),
    "one tree, horizontal, four owners": Case("horizontal", 4),
    "boosted, open, no dealer": Case(
        "vertical",
        3,
        boost=1,
        dealer=False,
        classes=0,
        class_at=(0,),
        weighted=True,
        settings=OPEN + STUMP,
    ),
    "boosted, no dealer": Case("vertical", 2, boost=1, dealer=False, settings=STUMP),
    "boosted, regression": Case("vertical", 2, boost=1, classes=0, weighted=True),
    "boosted, open, no floor": Case(
        "vertical", 2, boost=1, classes=3, class_at=(0, 1), floor=1, settings=OPEN + BALANCED
    ),
    "boosted, horizontal, no floor": Case(
        "horizontal", 4, boost=1, classes=3, floor=1, settings=BALANCED
    ),
    "boosted, horizontal, no dealer": Case(
        "horizontal", 3, boost=1, dealer=False, classes=0, weighted=True, settings=CONSTRAINED
    ),
}
CASES = [
    pytest.param(case, id=name, marks=marks)
    for cases, marks in ((QUICK, ()), (SLOW, pytest.mark.slow), (LONG, pytest.mark.long))
    for name, case in cases.items()
]
SMALL = Case("vertical", 2, boost=1, same_ids=True, settings=STUMP)
SMALL_TREE = Case("vertical", 2, same_ids=True, settings=STUMP)
STUDY = Study(
    purpose="To predict the class",
    outcome="class",
    columns=("age", "region", "visits", "plan"),
    where={"age": {"at_least": 2}, "ward": ["a"], "year": {"below": 2030}},
    allows=Allows(score_trained=True),
)
FEWER_COLUMNS = (("columns", "age,region,visits"), ("max_depth", 2), *UNPRUNED)
PARTS = {
    "a horizontal study": Case("horizontal", 2, boost=1, study=STUDY, settings=STUMP),
    "a vertical study": Case("vertical", 2, boost=1, study=STUDY, settings=STUMP),
    "fewer vertical columns": Case("vertical", 2, study=STUDY, settings=FEWER_COLUMNS),
    "fewer sites and columns": Case(
        "horizontal", 4, study=STUDY, settings=(*FEWER_COLUMNS, ("without_party", "p4"))
    ),
}


def trial_of(case):
    return Trial(case.federation(), case.options)


def jobs_for(case):
    is_vertical = case.partition == "vertical"
    yield from (CheckJob(), UnionJob("region"), OverlapJob(), TrainingJob())
    # In one batch, records have plain reasons, reasons towards either of two classes, or none.
    explain = [(True, 0, False, 1)[k % 4] for k in range(len(IDS))]
    some_values = {"values_for": "p2", "withheld": (3,)}
    yield from (PredictionJob(IDS, **some_values), PredictionJob(IDS, explain))
    yield from (EvaluationJob(), ExportJob())
    if is_vertical:
        yield PredictionJob(IDS, unknown_as_missing=True, **some_values)
    else:
        yield DescriptionJob()
    if is_vertical and case.boost:
        yield ImportanceJob()
    yield ValidationJob(by_site=not is_vertical and not case.dealer)


def test_a_studys_check_shows_only_the_pooled_categories():
    case = QUICK["one tree, horizontal"]._replace(study=STUDY)
    assert trial_of(case).differences(StudyCheckJob()) == {}


def test_every_kind_of_job_is_simulated_in_the_quick_suite():
    """A `Trial` checks that a job's run is of the purpose that it states."""
    assert {job.purpose for case in QUICK.values() for job in jobs_for(case)} == set(Purpose)


@pytest.mark.parametrize("case", CASES)
def test_every_view_of_every_job_can_be_rebuilt(case):
    trial = trial_of(case)
    for job in jobs_for(case):
        assert trial.differences(job) == {}, job
    (trees,) = trial.public.shapes
    assert all(len(tree) > 1 for tree in trees)  # A lone leaf would leave little to compare.


@pytest.mark.slow
def test_a_partner_that_is_told_its_gain_sees_nothing_more(monkeypatch):
    monkeypatch.setattr(comparing, "gives_partners_their_gain", lambda _: True)
    trial = trial_of(Case("vertical", 3, same_ids=True, settings=STUMP))
    assert trial.differences(ValidationJob(partner_gain=True)) == {}


@pytest.mark.slow
def test_a_validation_by_group_shows_only_its_figures():
    trial = trial_of(Case("vertical", 3, group_at=(0, 2), settings=STUMP))
    assert trial.differences(TrainingJob()) == {}
    assert trial.differences(EvaluationJob()) == {}
    assert trial.differences(ValidationJob()) == {}


@pytest.mark.slow
@pytest.mark.parametrize("case", PARTS.values(), ids=PARTS)
def test_a_job_on_a_part_of_the_tables_shows_no_more_than_that_part(case):
    trial = trial_of(case)
    pools_values = case.partition == "horizontal" and not case.options.without_party
    check = StudyCheckJob() if pools_values else CheckJob()
    for job in (check, TrainingJob(), EvaluationJob(), ValidationJob()):
        assert trial.differences(job) == {}, job
    (trees,) = trial.public.shapes
    assert all(len(tree) > 1 for tree in trees)
    if case.partition == "vertical":
        assert {"ward", "year"} <= set(trial.public.sizes.other_names)


@pytest.mark.slow
def test_a_site_that_did_not_train_sees_only_the_model_that_it_scores_with():
    settings = (("columns", "age"), ("without_party", "p4"), *STUMP)
    trial = trial_of(Case("horizontal", 4, boost=1, settings=settings))
    assert trial.differences(TrainingJob()) == {}
    assert trial.differences(ExternalJob()) == {}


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
        openings.reveal(engine, booster._winners, ["p1"], is_negative)

    after(monkeypatch, Booster, "add_round", open_a_sign)
    found = trial_of(SMALL).differences(TrainingJob())
    assert_fails_at(found, ["p1"], "opened")


def test_showing_a_holder_the_class_counts_of_one_tree_fails_it(monkeypatch):
    def open_counts(holding):
        openings.reveal(holding.rows.engine, STATUS, ["p1"], holding.class_counts[-1])

    after(monkeypatch, Holding, "grown", open_counts)
    assert_fails_at(trial_of(SMALL_TREE).differences(TrainingJob()), ["p1"], "opened")


@pytest.mark.slow
@pytest.mark.parametrize("case", [SMALL, SMALL_TREE], ids=["boosted", "one tree"])
def test_one_more_value_fails_every_kind_of_job(case, monkeypatch):
    """It is the same on the stand-in, so only the list of opened values can find it."""

    def tell_more(me, *, has_class, **_):
        if me.site.name == "p2":
            me.link.tell(["p1"], STATUS, has_class)
        elif me.site.name == "p1":
            me.link.learn("p2", STATUS, bool)

    after(monkeypatch, Participant, "agree", tell_more)
    trial = trial_of(case)
    for job in jobs_for(case):
        assert_fails_at(trial.differences(job), ["p1"], "opened")


@pytest.mark.slow
def test_a_request_to_the_dealer_that_depends_on_a_nodes_rows_fails_it(monkeypatch):
    def work_for_each_row(chooser, nodes, _):
        for node in nodes:
            chooser._engine.is_negative(Shares.zeros(len(node.index)))

    after(monkeypatch, Chooser, "whole_row_tests", work_for_each_row)
    found = trial_of(SMALL_TREE).differences(TrainingJob())
    assert any(line.startswith("requests") for line in found["dealer"])


@pytest.mark.slow
def test_showing_a_third_party_the_holders_rounds_fails_it(monkeypatch):
    def show_rounds(loaded, _):
        loaded.owner.engine.link.hides_round_from = ()

    after(monkeypatch, LoadedColumns, "new_model", show_rounds)
    case = Case("vertical", 3, dealer=False, classes=3, class_at=(0,), same_ids=True, floor=10)
    assert_fails_at(trial_of(case).differences(TrainingJob()), ["p3"], "messages")


@pytest.mark.slow
def test_handing_a_record_to_a_node_that_it_does_not_reach_fails_it(monkeypatch):
    def to_every_branch(handover, visit):
        return dict.fromkeys(handover._children[visit.number], visit.records)

    trial = trial_of(SMALL_TREE._replace(settings=SHALLOW + UNPRUNED))
    assert not trial.differences(TrainingJob())
    monkeypatch.setattr(Handover, "_divide", to_every_branch)
    assert any(line.startswith("opened") for line in trial.differences(PredictionJob(IDS))["p2"])


@pytest.mark.slow
def test_a_masked_message_whose_length_depends_on_the_data_fails_it(monkeypatch):
    def send_padding(me, **_):
        if me.site.name == "p2":
            classes = me.site.tables.training().table().label.codes
            me.link.send("p1", Hidden.MASKED, np.zeros(classes[:50].sum(), np.uint8))
        elif me.site.name == "p1":
            me.link.receive("p2", Hidden.MASKED, np.uint8)

    after(monkeypatch, Participant, "agree", send_padding)
    assert_fails_at(trial_of(SMALL).differences(TrainingJob()), ["p1"], "messages")


@pytest.mark.slow
def test_a_request_to_the_dealer_that_depends_on_a_test_fails_it(monkeypatch):
    def work_for_each_bin(booster):
        booster._engine.is_negative(booster._values[-1][[0] * (1 + booster.trees[-1][0].stop)])

    after(monkeypatch, Booster, "add_round", work_for_each_bin)
    found = trial_of(SMALL).differences(TrainingJob())
    assert any(line.startswith("requests") for line in found["dealer"])


@pytest.mark.slow
def test_opening_the_folds_fails_it(monkeypatch):
    def open_fold(kept, engine, fold, number, scores):
        openings.reveal(engine, STATUS, ["p1", "p2"], fold.held)

    after(monkeypatch, OutOfFold, "keep", open_fold)
    found = trial_of(SMALL).differences(ValidationJob())
    assert_fails_at(found, ["p1", "p2"], "opened")


@pytest.mark.slow
def test_opening_scores_to_a_party_fails_a_prediction_and_an_evaluation(monkeypatch):
    def open_score(model, outcomes):
        openings.reveal(model.engine, STATUS, ["p2"], scores(model, outcomes))

    trial, scores = trial_of(SMALL), SharedForest.scores_for
    assert not trial.differences(TrainingJob())
    after(monkeypatch, SharedForest, "scores_for", open_score)
    after(monkeypatch, SharedScores, "_terms", lambda own, bits, *_: open_score(own.model, bits))
    for job in (PredictionJob(IDS), EvaluationJob()):
        assert_fails_at(trial.differences(job), ["p2"], "opened")


@pytest.mark.slow
def test_terms_whose_masks_the_dealer_knows_fail_only_for_the_miner_joined_with_it(monkeypatch):
    trial = trial_of(SMALL)
    assert not trial.differences(TrainingJob())
    monkeypatch.setattr(openings, "_redrawn", lambda _, secret: secret)
    assert set(trial.differences(PredictionJob(IDS))) == {"miner with dealer"}

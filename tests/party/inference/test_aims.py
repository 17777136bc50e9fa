"""Reasons towards a class that the caller names."""

import numpy as np
import pytest

from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model import moves
from ppdt_core.model.aims import AS_PREDICTED, UNEXPLAINED, aim_of
from ppdt_core.model.reasons import effects, reasons
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.answers import sum_of_terms
from tests.party.inference.test_reasons import BOOSTED, FLOORED, wide
from tests.support.boosted_models import model_of
from tests.support.federation import federation, mixed
from tests.support.predicting import ask, opened
from tests.support.tables import table_from

slow = pytest.mark.slow


def stumps(steps, **fields):
    """A record with 1 in every column has its score moved by each column's step."""
    trees = [
        [
            {"branches": 2, "column": name, "threshold": 0, "missing": "right", "counts": (2, 0)},
            *({"value": (score,), "counts": (1, 0)} for score in (-step, step)),
        ]
        for name, step in steps.items()
    ]
    row = (*[1] * len(steps), "")
    return model_of(*trees, **fields), table_from([*steps, "class"], [row], list(steps))


@pytest.mark.parametrize("baseline", [-20, 20])
def test_larger_favourable_columns_do_not_crowd_out_adverse_ones_whatever_is_predicted(baseline):
    steps = {"a": 2, "b": 3, "c": 4, "d": 5, "e": 6, "late": -0.25, "debt": -0.5, "idle": 0}
    model, row = stumps(steps, classes=("bad", "good"), baselines=(baseline,))
    assert reasons(model, row, "bad") == ["debt +0.500; late +0.250; e -6.000; d -5.000"]
    assert reasons(model, row, "good") == ["e +6.000; d +5.000; c +4.000; b +3.000"]
    assert effects(model, row, "bad")[0][0].as_json() == {"column": "debt", "effect": 0.5}


def test_a_class_may_be_named_in_another_letter_case_or_as_a_number():
    assert [aim_of(name, ("bad", "good")) for name in ("GOOD", " Bad")] == [1, 0]
    assert [aim_of(name, ("0", "1")) for name in (0, 1, "0")] == [0, 1, 0]
    assert [aim_of(flag, ("0", "1")) for flag in (True, False)] == [AS_PREDICTED, UNEXPLAINED]
    assert [aim_of(name, ("Ab", "ab")) for name in ("Ab", "ab")] == [0, 1]
    assert [aim_of(name, ()) for name in ("lower", "Higher")] == [0, 1]


@pytest.mark.parametrize(
    ("name", "classes", "listed"),
    [
        ("worse", ("bad", "good"), "'bad', 'good'"),
        ("", ("bad", "good"), "'bad', 'good'"),
        ("AB", ("Ab", "ab"), "'Ab', 'ab'"),
        ("bad", (), "lower or higher"),
    ],
)
def test_an_unknown_class_is_an_error_that_lists_the_choices(name, classes, listed):
    with pytest.raises(ConfigError) as error:
        aim_of(name, classes)
    assert listed in error.value.fix


@pytest.mark.parametrize(
    ("options", "partition", "classes", "dealer"),
    [
        (BOOSTED, "vertical", 3, True),
        (FLOORED, "vertical", 2, True),
        pytest.param(BOOSTED, "vertical", 2, False, marks=slow),
        pytest.param(BOOSTED, "horizontal", 3, True, marks=slow),
        pytest.param(FLOORED, "horizontal", 2, True, marks=slow),
    ],
)
def test_each_record_of_a_batch_gets_the_reasons_that_it_asked_for_and_no_more_are_opened(
    options, partition, classes, dealer
):
    table = wide(classes)
    model = (sites := federation(table, partition, 2, seed=1, dealer=dealer)).train(options)
    choices = [False, True, *model.classes]
    asked = [choices[row % len(choices)] for row in range(table.rows)]
    whole = {each: effects(model, table, each) for each in choices[1:]}

    found = ask(used := opened(sites, "predict", explain=True), range(table.rows), asked)

    assert found.effects == [whole[each][k] if each else None for k, each in enumerate(asked)]
    told = [reply.prediction for reply in used.replies[-len(used.present) :]]
    if options.boost:
        keys = sum_of_terms(each.moves for each in told if each.moves)
        assert len(keys) == moves.MOVES_SHOWN * sum(map(bool, asked))
    else:
        has_parts = np.any([[bool(own.by_place) for own in each.reasons] for each in told], axis=0)
        assert has_parts.tolist() == list(map(bool, asked))
        first = found.effects[1][0]
        assert first.as_json() == {"column": first.column, "effect": None, "condition": first[2]}
        assert first.condition.startswith(first.column)


@pytest.fixture(scope="module")
def sites():
    trained = federation(mixed(classes=2), "vertical", 2)
    trained.train(TrainingOptions(boost=1, max_depth=1))
    return trained


def test_a_run_that_the_policies_did_not_allow_reasons_gives_none(sites):
    with pytest.raises(RefusedError, match="reasons that are not part of this run"):
        ask(opened(sites, "predict"), [1], True)


def test_each_record_must_have_one_aim(sites):
    with pytest.raises(RefusedError, match="reasons that are not part of this run"):
        opened(sites, "predict", explain=True).step(Rpc.PREDICT, ids=["1", "2"], aims=[0])


def test_the_parties_refuse_aims_that_differ_between_them(sites):
    used, aims = opened(sites, "predict", explain=True), {"p1": [0], "p2": [1], "dealer": []}

    def call(stub, party):
        ids = ["1"] * len(aims[party])
        return stub.Predict(wire.Step(run=used.job.run, number=1, ids=ids, aims=aims[party]))

    with pytest.raises(RefusedError, match="asked for different steps"):
        used.ask(call)

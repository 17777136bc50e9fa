"""Nothing of a prediction is looked up or told until every party has consented and been charged."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from ppdt_core.errors import DataError, QuotaError, RefusedError
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.runs import participant
from tests.support.federation import federation, mixed
from tests.support.predicting import ask, opened


@pytest.fixture
def sites():
    trained = federation(mixed(40, 2), "horizontal", 2)
    trained.train(TrainingOptions(max_depth=1))
    return trained


def charged(sites):
    return [Quotas(sites.sites[name]).usage().predicted_rows for name in sites.tables]


def limit_rows(sites, most):
    site = sites.sites["p2"]
    policy = site.policy.model_copy(update={"max_predicted_rows": most})
    sites.sites["p2"] = replace(site, policy=policy)


def test_without_reasons_the_classes_come_with_the_first_answer(sites):
    used = opened(sites, "predict")
    assert ask(used, []).classes == ()
    assert charged(sites) == [0, 0]
    assert ask(used, [1]).classes == ("k0", "k1")


def test_with_reasons_the_classes_cost_the_first_record_in_advance(sites):
    limit_rows(sites, 3)
    used = opened(sites, "predict", explain=True)
    assert (used.run.classes, charged(sites)) == (("k0", "k1"), [1, 1])
    ask(used, [1, 2], "k0")
    ask(used, [3], "k1")
    with pytest.raises(QuotaError):
        opened(sites, "predict", explain=True)
    assert charged(sites) == [3, 3]


@pytest.mark.parametrize(
    ("at_p2", "most", "refusal"), [(["2"], 9, "different records"), (["1"], 0, "quota")]
)
def test_no_id_is_looked_up_for_a_batch_that_is_not_charged(sites, at_p2, most, refusal):
    limit_rows(sites, most)
    used, ids = opened(sites, "predict"), {"p1": ["1"], "p2": at_p2}
    tables = sites.sites["p1"].tables
    tables.prediction = Mock(wraps=tables.prediction)
    with pytest.raises(RefusedError, match=refusal):
        used.ask(lambda stub, name: stub.Predict(wire.Step(number=1, ids=ids[name])))
    assert not tables.prediction.called
    assert charged(sites) == [0, 0]


def test_an_id_asked_of_a_vertical_table_without_ids_costs_nothing():
    sites = federation(mixed(40, 2), "vertical", 2)
    sites.train(TrainingOptions(max_depth=1))
    sites.tables["p1"] = replace(sites.tables["p1"], ids=())
    with pytest.raises(DataError, match="no ID column"):
        ask(opened(sites, "predict", unknown_as_missing=True), [1])
    assert charged(sites) == [0, 0]


def test_a_withdrawal_stops_a_batch_that_the_miner_left_waiting(sites, monkeypatch):
    monkeypatch.setattr(participant, "_HELD_UP_SECONDS", 0)
    used = opened(sites, "predict")

    def call(stub, name):
        if name == "p1":  # It is called only once p2 has consented, and then withdrawn.
            from_p2 = used.network.queues["p2", "p1"]
            from_p2.put(from_p2.get(timeout=10))
            SignOff(sites.sites["p2"]).withdraw(sites.ledgers["p2"], "m", delete=False)
        return stub.Predict(wire.Step(number=1, ids=["1"]))

    with pytest.raises(RefusedError, match="p2 has withdrawn"):
        used.ask(call)

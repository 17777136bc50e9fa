"""A session's batches, queue and recovery, against a model that the test controls."""

import threading
from contextlib import contextmanager
from unittest.mock import Mock

import numpy as np
import pytest

from ppdt_core.errors import (
    BusyError,
    ConfigError,
    DataError,
    DeadlineError,
    PartyLostError,
    QuotaError,
    RefusedError,
)
from ppdt_core.exports.predictions import Predictions
from ppdt_core.limits import MAX_RECORDS_WAITING
from ppdt_miner import lane
from ppdt_miner.session import Session


def uncharged(error):
    error.uncharged = True
    return error


class Model:
    """It predicts each ID's own number, and counts what it has been charged."""

    version, classes, has_ended = 1, (), False

    def __init__(self):
        self.batches, self.openings, self.quota = [], 0, 100_000
        self.failures, self.refusal = [], None
        self.is_asked, self.may_answer = threading.Event(), threading.Event()
        self.may_answer.set()

    @contextmanager
    def opened(self, explain):
        self.openings += 1
        if self.refusal:
            raise self.refusal
        yield self

    def is_superseded(self):
        return False

    def check(self):
        if self.refusal:
            raise uncharged(self.refusal)

    def predict(self, records, aims, **_):
        self.is_asked.set()
        self.may_answer.wait(10)
        self.check()
        ids = [record.id_text for record in records]
        if self.failures:
            raise self.failures.pop()
        if "bad" in ids:
            raise uncharged(DataError("A record is bad.", fix="Mend it."))
        if len(ids) > self.quota:
            raise uncharged(QuotaError("It would exceed the quota.", fix="Ask."))
        self.quota -= len(ids)
        self.batches.append(ids)
        return Predictions.of(ids, ["ok"] * len(ids), (), np.array(ids, float)[:, None])


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(lane, "_LEAST_PAUSE_SECONDS", 60)
    return Model()


@pytest.fixture
def session(model):
    with Session(model.opened, 10, lambda _: None) as opened:
        yield opened
        model.may_answer.set()


@contextmanager
def held_up(session, model):
    """Whatever the block submits waits behind a batch under way."""
    model.may_answer.clear()
    model.is_asked.clear()
    session.submit(["0"])
    assert model.is_asked.wait(10)
    yield
    model.may_answer.set()


def test_waiting_requests_share_a_batch_and_each_gets_its_own_answers(session, model):
    with held_up(session, model):
        answers = [session.submit(ids) for ids in (["1", "2"], "3", [4, 1])]
    assert [each.result().predicted for each in answers] == [[1, 2], [3], [4, 1]]
    assert model.batches == [["0"], ["1", "2", "3", "4", "1"]]
    assert model.openings == 1


def test_a_cancelled_request_is_not_sent(session, model):
    with held_up(session, model):
        session.submit("1").cancel()
        kept = session.submit("2")
    kept.result()
    assert model.batches == [["0"], ["2"]]


@pytest.mark.parametrize(("ids", "kind"), [(["bad"], DataError), (["9"] * 10, QuotaError)])
def test_a_request_that_the_parties_cannot_take_fails_alone(session, model, ids, kind):
    model.quota = 5
    with held_up(session, model):
        first, refused, last = session.submit("1"), session.submit(ids), session.submit("2")
    assert isinstance(refused.exception(), kind)
    assert first.result().predicted + last.result().predicted == [1, 2]
    assert model.quota == 2


def test_a_full_queue_is_busy_until_it_is_served(session, model):
    with pytest.raises(DataError, match="the limit"):
        session.submit(["1"] * (MAX_RECORDS_WAITING + 1))
    with held_up(session, model):
        large = session.submit(["1"] * (MAX_RECORDS_WAITING - 1))
        with pytest.raises(BusyError):
            session.submit("2")
    large.result()
    assert session.predict("2").predicted == [2]


def test_a_batch_is_sent_again_only_if_nobody_was_charged(session, model):
    session.predict("1")
    model.failures = [uncharged(RefusedError("It has changed.", fix="Start a new run."))]
    assert session.predict("2").predicted == [2]
    model.failures = [PartyLostError("It is lost.", fix="Wait.")]
    with pytest.raises(PartyLostError):
        session.predict("3")
    assert model.batches == [["1"], ["2"]]


def test_the_requests_of_a_batch_that_may_have_been_charged_are_not_sent_singly(session, model):
    with held_up(session, model):
        answers = [session.submit(each) for each in "12"]
        model.predict = Mock(side_effect=DataError("Its table is unreadable.", fix="Mend it."))
    assert [type(each.exception()) for each in answers] == [DataError, DataError]
    assert model.predict.call_count == 1


def test_after_a_refusal_the_parties_are_left_alone(session, model):
    assert session.healthy()
    model.refusal = RefusedError("It has withdrawn.", fix="Ask.")
    assert not session.healthy()
    for _ in range(20):
        with pytest.raises(RefusedError, match="withdrawn"):
            session.predict("1")
    assert model.openings == 2


def test_an_exhausted_quota_is_not_asked_again_at_once(session, model):
    model.quota = 0
    for _ in range(20):
        with pytest.raises(QuotaError):
            session.predict("1")
    assert model.openings == 1
    assert not session.healthy()


def test_a_silent_party_keeps_no_caller_past_the_deadline(model):
    model.may_answer.clear()
    with Session(model.opened, 0.05, lambda _: None) as session:
        with pytest.raises(DeadlineError):
            session.predict("1")
        model.may_answer.set()


def test_a_closed_session_says_so(session):
    session.close()
    with pytest.raises(ConfigError, match="closed"):
        session.predict("1")

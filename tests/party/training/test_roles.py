"""Calls that every party makes at the same line, whatever its role."""

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.sharing.reveal import reveal
from tests.support.memory import run_engines

# The holders are a and b, and the dealer is c.
OWNERS = [("a", "b"), ("a", "b", "c"), ("a", "b", "d"), ("a", "b", "c", "d")]


def _opened(engine, shares):
    return reveal(engine, catalogue.training.WINNERS, engine.holders, shares)[0].tolist()


def _signs(engine):
    return _opened(engine, engine.is_negative(engine.constant([3, -2])))


@pytest.mark.parametrize("owners", OWNERS)
def test_work_among_the_holders_nests_with_or_without_a_table_at_the_dealer(owners):
    def step(engine):
        def of_holders():
            return [_signs(engine), engine.among_holders(lambda: _signs(engine)), _signs(engine)]

        def of_owners():
            return [engine.among_holders(of_holders), engine.among_holders(lambda: _signs(engine))]

        return engine.among_owners(of_owners), engine.among_holders(lambda: _signs(engine))

    found, _ = run_engines(step, owners)
    assert found["a"] == found["b"] == ([[[0, 1]] * 3, [0, 1]], [0, 1])
    for party in set(found) - {"a", "b"}:
        assert found[party] == ([None, None] if party in owners else None, None)


@pytest.mark.parametrize("giver", "abcd")
def test_every_party_may_call_the_sharing_of_one_owners_values(giver):
    def step(engine):
        own = np.array([1, 0, 2] if engine.link.me == giver else [2, 2, 0], np.uint16)
        shares = [
            engine.share_column(giver, 3, 3, own),
            engine.share_labels(giver, 3, own),
            engine.share_bits(giver, (3,), own > 0),
        ]
        return [_opened(engine, each) for each in shares]

    found, _ = run_engines(step, tuple("abcd"))
    assert found["a"] == found["b"] == [[1, 0, 2], [1, 0, 2], [1, 0, 1]]

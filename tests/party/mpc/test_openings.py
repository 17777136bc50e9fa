"""The ways to open a share, and what each receiver observes."""

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.sharing.reveal import reveal, reveal_to_miner, reveal_whether_equal
from ppdt_party.mpc.sharing.shares import Residues, Shares
from ppdt_party.mpc.sharing.sums import open_sum
from tests.support.memory import run_engines

VALUES = np.arange(50, dtype=np.uint64)
ROW = catalogue.uses.CONFUSION


def bare_shares(engine):
    """Shares of VALUES with no mask at all, so that only redrawing can hide them."""
    return Shares(VALUES.copy() if engine.is_first else np.zeros_like(VALUES))


def test_the_miner_can_only_add_the_holders_terms():
    def step(engine):
        return [reveal_to_miner(engine, ROW, bare_shares(engine)) for _ in range(2)]

    terms, _ = run_engines(step, ("a", "b"), dealer=False)

    for first, second in zip(terms["a"], terms["b"], strict=True):
        assert (first + second).tolist() == VALUES.tolist()
        assert not (first == VALUES).any()
    assert not (terms["a"][0] == terms["a"][1]).any()


@pytest.mark.parametrize("differs", [False, True])
def test_shared_columns_are_compared_whatever_their_shares(differs):
    rng = np.random.default_rng(0)
    columns = np.tile(rng.integers(0, 5, 40), (3, 1))
    columns[2, 17] += differs
    first = rng.integers(0, 7, columns.shape)
    shares = {"a": first, "b": (columns - first) % 7}

    def step(engine):
        own = [Residues(each.astype(np.uint8), 7) for each in shares[engine.link.me]]
        return reveal_whether_equal(engine, catalogue.general.STATUS, own)

    found, _ = run_engines(step, ("a", "b"), dealer=False)

    assert found == {"a": not differs, "b": not differs}


def test_a_party_observes_values_and_never_shares_or_terms():
    def step(engine):
        link, seen = engine.link, []
        link.observe = lambda row, value: seen.append((row, np.ravel(value).tolist()))
        reveal(engine, catalogue.training.WINNERS, ["c"], bare_shares(engine))
        open_sum(link, "abc", catalogue.general.TABLE_SIZE, [7], to=["c"])
        if link.me == "c":
            link.learn("a", catalogue.general.STATUS, list[int])
        elif link.me == "a":
            link.tell(["c"], catalogue.general.STATUS, [1, 2])
        return seen

    seen, _ = run_engines(step, dealer=False)

    assert seen["a"] == seen["b"] == []
    assert seen["c"] == [
        (catalogue.training.WINNERS, VALUES.tolist()),
        (catalogue.general.TABLE_SIZE, [21]),
        (catalogue.general.STATUS, [1, 2]),
    ]

"""The parts of matching on oblivious transfer, and the bounds on their failure in the docs."""

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

from ppdt_core.errors import RefusedError
from ppdt_core.limits import MAX_PARTIES, MAX_ROWS
from ppdt_party.mpc.membership import cuckoo, oprf, store
from ppdt_party.mpc.membership.exchange import Leader, answer
from ppdt_party.mpc.membership.hashes import WAYS, Hashes
from tests.support.memory import Network
from tests.support.views import is_uniform

HASHES = Hashes(b"seed")


def items(numbers):
    return HASHES.items(list(map(str, numbers)))


@pytest.mark.parametrize("walks", [0, 200])
def test_every_item_gets_one_of_its_slots(walks, monkeypatch):
    monkeypatch.setattr(cuckoo, "_WALKS", walks)  # with none, the search places them all
    choices = np.random.default_rng(0).integers(0, 2400, (3, 2000), np.int32)
    table = cuckoo.placed(choices, 2400)
    (slots,) = np.nonzero(table != cuckoo.EMPTY)
    assert sorted(table[slots]) == list(range(2000))
    assert (choices[:, table[slots]] == slots).any(axis=0).all()


def test_a_table_that_cannot_be_made_is_an_error_and_never_a_lost_item():
    with pytest.raises(RefusedError, match="Run the job again"):
        cuckoo.placed(np.array([[0, 1, 0], [1, 0, 1], [0, 0, 1]], np.int32), 64)


@pytest.mark.parametrize(
    ("count", "size"), [(1, None), (40, None), (30_000, None), (300, 330 + store.DENSE)]
)
def test_a_store_gives_back_its_values(count, size):
    """The last is too full to peel, and so is left to elimination."""
    keys = store.Keys(HASHES, items(range(count)), size or store.store_size(count))
    values = np.random.default_rng(count).integers(0, 2**64, (count, 3), np.uint64)
    assert size is None or len(store._peeled(keys)[1]) > 100
    cells = store.encode(keys, values)
    assert np.array_equal(keys.reader(cells)(slice(None)), values)
    assert is_uniform(cells.tobytes())
    assert cells.all()


def test_a_store_refuses_keys_that_depend_on_each_other():
    with pytest.raises(RefusedError):
        store.encode(store.Keys(HASHES, items([1, 1]), 112), np.uint64([[1], [2]]))


def test_the_leader_has_each_slots_function_at_its_own_item_only():
    table, network, slots = items(range(128)), Network("ab"), np.arange(128, dtype=np.int32)
    found = network.run(
        lambda me: (
            oprf.own_values(network.link(me), "b", HASHES, table, 2)
            if me == "a"
            else oprf.Functions(network.link(me), "a", HASHES, 128)
        )
    )
    assert np.array_equal(found["b"].at(slots, table, 2), found["a"])
    assert not np.isin(found["b"].at(slots, np.roll(table, 1, axis=0), 2), found["a"]).any()
    assert is_uniform(network.received["b"][-1][2])


def test_tags_agree_and_payloads_add_up_just_for_common_items():
    network, payloads = Network("ab"), np.arange(5 * 700, dtype=np.uint16).reshape(700, 5)

    def step(me):
        link = network.link(me)
        if me == "b":
            return answer(link, "a", HASHES, items(range(200, 900)), payloads, size, lambda _: None)
        leader = Leader(link, HASHES, items(range(300)))
        return leader.placed, leader.hear("b", 700, 5, leader.ask("b", 5))

    size = cuckoo.table_size(300)
    (placed, own), other = network.run(step).values()
    common = placed >= 200
    assert np.array_equal(own.tags == other.tags, common)
    assert np.array_equal((own.payloads + other.payloads)[common], payloads[placed[common] - 200])
    assert is_uniform(own.payloads[common].tobytes())


def log_choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def log_sum(log_term, first, last):
    """Of terms at their best z. Past 2,000, a term stands for all up to the next in a fine grid."""
    s = np.unique(np.r_[first : min(last, 2000) + 1, np.geomspace(first, last, 3000).round(), last])
    terms = log_term(s[:, None], np.geomspace(1e-5, 20, 400)).min(axis=1)
    return logsumexp(np.maximum(terms, np.r_[terms[1:], -np.inf]), b=np.diff(s, append=last + 1))


@pytest.mark.parametrize("n", [2, 100, 3000, 8400, 30_000, 1_000_000, MAX_ROWS])
def test_the_chance_of_any_failure_is_below_2_to_the_minus_40(n):
    m, keys = cuckoo.table_size(n), WAYS * n
    c = (store.store_size(keys) - store.DENSE) // 3

    def crowded(s, z):
        ways = gammaln(3 * s + 1) + (s - 1) * np.log(np.expm1(z) - z) - 3 * s * np.log(z * m)
        return log_choose(n, s) + log_choose(m, s - 1) + ways

    def cancelling(s, z):
        all_even = gammaln(s + 1) + c * np.log(np.cosh(z)) - s * np.log(z * c)
        return log_choose(keys, s) + 3 * all_even

    no_table = np.exp(log_sum(crowded, 2, n))
    no_store = np.exp(log_sum(cancelling, 2, keys)) * 2.0**-store.DENSE
    assert no_table < 2**-45
    assert no_store < 2**-60
    assert no_table + MAX_PARTIES * no_store + m * 2.0**-64 < 2**-40

"""The dealer's primitives against the clear, in each form that the number of values can choose."""

from itertools import combinations

import numpy as np
import pytest

from ppdt_party.mpc.dealer.engine import DealerEngine
from ppdt_party.mpc.dealer.gates import Circuit, Formula
from ppdt_party.mpc.dealer.selection import as_number
from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.sharing.engine import RESULT_BITS, UNIT_BITS
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from tests.support.memory import added, on_shares, run_engines, xored
from tests.support.views import is_uniform


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.fixture(params=[0, 1 << 11, pytest.param(1 << 14, marks=pytest.mark.slow), 1 << 30])
def any_price(request, monkeypatch):
    """Of a round. A low price gives few values the forms that are meant for many."""
    monkeypatch.setattr(DealerEngine.__init__, "__defaults__", (request.param,))


def near_powers_of_two(rng, bits):
    """Borrows run furthest from these. All are below 2**bits either way."""
    powers = 1 << np.arange(bits)
    ends = np.concatenate([powers, powers - 1, [2**bits - 1]])
    return np.concatenate([ends, -ends, rng.integers(1 - 2**bits, 2**bits - 1, 99, endpoint=True)])


def test_a_circuit_gives_its_formulas_and_leaves_out_what_no_output_needs(rng):
    wires = a, b, c, d = rng.integers(0, 256, (4, 100), np.uint8)

    def lay_out(wires, gate):
        a, b, c, d = wires
        gate(gate(gate(a & b) & c) & d)
        return [
            a & b ^ c & d ^ a & b & c & d,
            Formula(),
            c,
            gate(a & b ^ c) & (d ^ a),
            b & c ^ c & b,
        ]

    circuit = Circuit(4, lay_out)
    found = on_shares(
        lambda e, x: XorShares(circuit.evaluate(e._dealing, x.local)), wires, xor_in=(0,)
    )
    expected = [a & b ^ c & d ^ a & b & c & d, a ^ a, c, (a & b ^ c) & (d ^ a), a ^ a]
    assert np.array_equal(xored(found), expected)
    assert circuit.rounds == 2


@pytest.mark.usefixtures("any_price")
def test_signs_of_every_width(rng):
    widths = [*range(1, 63, 3), 23, 35, 53, 59, 63]
    numbers = [near_powers_of_two(rng, bits) for bits in widths]

    def signs(engine, *shares):
        return XorShares.concatenate(list(map(engine.is_negative, shares, widths)))

    assert np.array_equal(xored(on_shares(signs, *numbers)), np.concatenate(numbers) < 0)


@pytest.mark.usefixtures("any_price")
def test_every_pair_of_keys_is_compared(rng):
    keys = rng.choice([0, 1, 2**48, 2**49 - 2, 2**49 - 1], (4, 50)) - 5
    found = xored(on_shares(lambda e, keys: e.later_is_higher(keys, 49), keys))
    assert np.array_equal(found, [later > earlier for earlier, later in combinations(keys, 2)])


@pytest.mark.usefixtures("any_price")
@pytest.mark.parametrize(("low", "count"), [(0, 3), (5, 2), (0, 33), (20, 21), (0, 64), (63, 1)])
def test_wires(low, count, rng):
    x = near_powers_of_two(rng, 63)
    found = xored(on_shares(lambda e, x: e.wires_of(x, low, count), x))
    assert np.array_equal(found, x >> np.arange(low, low + count)[:, None] & 1)


@pytest.mark.usefixtures("any_price")
@pytest.mark.parametrize("count", [1, 2, 5, 9, 10, 28])
def test_ands_wherever_the_first_clear_wire_is(count, rng):
    wires = np.hstack([1 - np.eye(count, count + 1), rng.random((count, 60)) < 0.9]).astype("u1")

    def both(engine, wires):
        return XorShares.concatenate([engine.running_ands(wires), engine.all_set(wires)[None]])

    expected = [*np.minimum.accumulate(wires), wires.all(axis=0)]
    assert np.array_equal(xored(on_shares(both, wires, xor_in=(0,))), expected)


@pytest.mark.usefixtures("any_price")
@pytest.mark.parametrize(("count", "fields"), [(1, 1), (2, 2), (5, 1), (10, 0), (34, 1), (82, 1)])
def test_values_are_kept_where_all_wires_are_set(count, fields, rng):
    wires = np.stack([1 - np.eye(count), np.ones((count, count))], axis=1).astype(np.uint8)
    numbers = rng.integers(-(2**63), 2**63, (fields, 2, count))
    labels = rng.integers(0, 2**16, (2 - fields, 2, count), np.uint16)
    found = on_shares(lambda e, *x: e.keep_where_all(*x), wires, numbers, labels, xor_in=(0, 2))
    kept_numbers, kept_labels = zip(*found, strict=True)
    assert np.array_equal(added(kept_numbers), numbers * wires.all(axis=0))
    assert np.array_equal(xored(kept_labels), labels * wires.all(axis=0))


@pytest.mark.usefixtures("any_price")
def test_label_comparisons(rng):
    a = rng.integers(0, 2**16, 400, np.uint16)
    b = a ^ rng.integers(0, 2**16, 400, np.uint16) >> rng.integers(0, 17, 400, np.uint16)
    found = on_shares(lambda e, a, b: e.exceeds(a, b, 16), a, b, xor_in=(0, 1))
    assert np.array_equal(xored(found), a > b)


@pytest.mark.usefixtures("any_price")
@pytest.mark.parametrize("entries", [1, 2, 8, 512, 4096])
@pytest.mark.parametrize("count", [5, 40])
def test_look_ups(entries, count, rng):
    tables = rng.integers(0, 2**64, (2, entries), np.uint64)
    index = np.hstack([[[0], [entries - 1]], rng.integers(0, entries, (2, count))]).astype(
        np.uint16
    )
    found = added(on_shares(lambda e, index: e.look_up(tables, index), index, xor_in=(0,)))
    assert np.array_equal(found.view(np.uint64), np.take_along_axis(tables, index, axis=1))


@pytest.mark.usefixtures("any_price")
def test_p_log_p_in_every_octave(rng):
    p = np.floor(2 ** (UNIT_BITS - rng.uniform(0.01, 34, 300))) / 2**UNIT_BITS
    found = added(on_shares(lambda e, p: e.p_log_p(p), (p * 2**UNIT_BITS).astype(np.int64)))
    assert found / 2**RESULT_BITS == pytest.approx(p * np.log2(p), abs=2**-27)


@pytest.mark.parametrize("shift", [0, 7, 62])
def test_a_bit_as_a_number(shift, rng):
    bits = rng.integers(0, 2, (3, 33), np.uint8)
    found = on_shares(lambda e, x: Shares(as_number(e._dealing, x.local, shift)), bits, xor_in=(0,))
    assert np.array_equal(added(found), bits.astype(np.int64) << shift)


def zero_bits(*shape):
    return XorShares.zeros(*shape, word=np.uint8)


# For so many values, with the most rounds for 30 of them and for 50,000.
PRIMITIVES = {
    "sign": (lambda e, n: e.is_negative(Shares.zeros(n), 49), 2, 3),
    "wires": (lambda e, n: e.wires_of(Shares.zeros(n), 0, 32), 2, 5),
    "running ANDs": (lambda e, n: e.running_ands(zero_bits(28, n)), 2, 5),
    "look-up": (lambda e, n: e.look_up(np.zeros((1, 256), np.uint64), zero_bits(1, n)), 1, 2),
    "keep": (lambda e, n: e.keep(zero_bits(n), Shares.zeros(2, n), zero_bits(1, n)), 1, 1),
    "keep where all": (
        lambda e, n: e.keep_where_all(zero_bits(4, n), Shares.zeros(1, n), zero_bits(1, n)),
        1,
        2,
    ),
    "truncate": (lambda e, n: e.truncate(Shares.zeros(n), 20), 1, 1),
}


@pytest.mark.parametrize("name", PRIMITIVES)
def test_few_values_take_few_rounds_and_all_that_is_sent_looks_random(name):
    primitive, *most_rounds = PRIMITIVES[name]
    for count, most in zip((30, 50_000), most_rounds, strict=True):
        _, network = run_engines(lambda engine, count=count: primitive(engine, count), ("a", "b"))
        assert 0 < sum(step == Hidden.MASKED for _, step, _ in network.received["a"]) <= most
        assert not network.received["c"]
        assert all(is_uniform(data) for _, _, data in network.received["b"] if len(data) > 100)


@pytest.mark.parametrize("name", PRIMITIVES)
def test_a_request_to_the_dealer_travels_beside_the_first_exchange(name):
    primitive, own_rounds, _ = PRIMITIVES[name]

    def rounds(engine):
        engine.link.round = 100  # All start level.
        engine.among_holders(lambda: primitive(engine, 8))
        return engine.link.round - 100

    assert run_engines(rounds, ("a", "b"))[0]["b"] <= own_rounds + 1

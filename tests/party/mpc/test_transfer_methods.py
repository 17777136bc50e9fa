"""Without a dealer, a primitive's method goes by the number of values. Each against the clear."""

import numpy as np
import pytest

from ppdt_party.mpc.transfer.products import FEW
from tests.support.memory import added, on_shares, xored


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def run(function, *secrets, xor_in=()):
    """`function` gives a list of shares, so that many cases pay for one set-up."""
    return zip(*on_shares(function, *secrets, xor_in=xor_in, dealer=False), strict=True)


def numbers(count, bits=62):
    """Of every length and either sign, so that carries run far. The ends come first."""
    rng, top = np.random.default_rng(count), 2**bits - 1
    spread = rng.integers(-top, top, count, endpoint=True) >> rng.integers(0, bits, count)
    return np.concatenate([[top, -top, 0, -1, 1], spread])[:count]


@pytest.mark.parametrize(
    ("count", "widths"),
    [slow(1, [1, 63]), (101, range(1, 64)), slow(4 * FEW + 1, [3, 9, 16, 29, 63])],
)
def test_signs(count, widths):
    secrets = [numbers(count, bits) for bits in widths]
    found = run(lambda e, *x: list(map(e.is_negative, x, widths)), *secrets)
    for x, shares in zip(secrets, found, strict=True):
        assert np.array_equal(xored(shares), x < 0)


@pytest.mark.parametrize("count", [slow(99), 4 * FEW + 1])
def test_bits(count):
    x, runs = numbers(count), [(low, bits) for low in (0, 3) for bits in (1, 2, 4, 5, 6, 9, 12, 16)]
    found = run(lambda e, x: [e.bits_of(x, *each) for each in runs], x)
    for (low, bits), shares in zip(runs, found, strict=True):
        assert np.array_equal(xored(shares), x >> low & 2**bits - 1)


@pytest.mark.parametrize("count", [99, slow(4 * FEW + 1)])
def test_label_comparisons(count):
    a, flips = np.random.default_rng(0).integers(0, 2**16, (2, count), np.uint16)
    b, widths = a ^ flips >> (np.arange(count) % 17).astype(np.uint16), (1, 4, 7, 16)
    found = run(lambda e, a, b: [e.exceeds(a, b, bits) for bits in widths], a, b, xor_in=(0, 1))
    for bits, shares in zip(widths, found, strict=True):
        assert np.array_equal(xored(shares), a & 2**bits - 1 > b & 2**bits - 1)


@pytest.mark.parametrize("count", [slow(35), slow(2 * FEW)])
def test_ands(count):
    wires, lengths = np.random.default_rng(0).random((65, count)) < 0.95, (2, 3, 4, 5, 9, 64, 65)
    found = run(
        lambda e, w: [gate(w[:n]) for n in lengths for gate in (e.all_set, e.running_ands)],
        wires.astype(np.uint8),
        xor_in=(0,),
    )
    for length in lengths:
        assert np.array_equal(xored(next(found)), wires[:length].all(axis=0))
        assert np.array_equal(xored(next(found)), np.minimum.accumulate(wires[:length]))


@pytest.mark.parametrize("count", [slow(FEW), slow(FEW + 2), slow(4 * FEW + 2)])
def test_look_ups(count):
    rng, lengths = np.random.default_rng(0), (2, 4, 8, 128, 2048, 8192)
    tables = [rng.integers(-(2**63), 2**63, (2, length)) for length in lengths]
    indexes = [rng.integers(0, length, (2, count // 2), np.uint16) for length in lengths]
    for length, index in zip(lengths, indexes, strict=True):
        index[:, :2] = 0, length - 1
    words = [table.view(np.uint64) for table in tables]
    found = run(lambda e, *at: list(map(e.look_up, words, at)), *indexes, xor_in=range(6))
    for table, index, shares in zip(tables, indexes, found, strict=True):
        assert np.array_equal(added(shares), np.take_along_axis(table, index, axis=1))


@pytest.mark.parametrize(
    ("factors", "others"),
    [
        slow((140,), (140,)),
        slow((9,), (7, 9)),
        slow((9,), (8, 9)),
        ((6, 1, 2), (11, 1)),
        slow((1,), (8200,)),
    ],
    ids=["none", "short-row", "long-row", "both-ways", "row-in-parts"],
)
def test_products_however_they_are_broadcast(factors, others):
    cases = [(1, 64), (3, 5), (16, 47), (24, 42), (30, 20), (61, 64), (62, 64)]
    b = numbers(np.prod(others)).reshape(others)
    secrets = [numbers(np.prod(factors), bits).reshape(factors) for bits, _ in cases]

    def products(engine, b, *a):
        pairs = zip(a, cases, strict=True)
        return [engine.multiply_low(each, bits, b, width) for each, (bits, width) in pairs]

    for a, (_, width), shares in zip(secrets, cases, run(products, b, *secrets), strict=True):
        assert np.array_equal(added(shares) << 64 - width, a * b << 64 - width)


@pytest.mark.slow
def test_work_that_is_too_large_for_one_message_goes_in_parts(monkeypatch):
    for name in ("products._BYTES", "arithmetic._PRODUCTS", "adders._DIGITS", "comparison._DIGITS"):
        monkeypatch.setattr(f"ppdt_party.mpc.transfer.{name}_AT_ONCE", 300)
    x, bit = numbers(45), np.arange(45, dtype=np.uint8) % 2

    def steps(engine, x, bit):
        kept, labels = engine.keep(bit, x[None], bit[None])
        return [kept, labels, engine.multiply(x, x), engine.wires_of(x, 30, 34)]

    kept, labels, squares, wires = run(steps, x, bit, xor_in=(1,))
    assert np.array_equal(added(kept)[0], x * bit)
    assert np.array_equal(xored(labels)[0], bit)
    assert np.array_equal(added(squares), x * x)
    assert np.array_equal(xored(wires), x >> np.arange(30, 64)[:, None] & 1)


def test_no_values_give_no_results():
    def steps(engine, x):
        wires = engine.wires_of(x, 3, 9)
        return [
            wires[0],
            engine.is_negative(x),
            engine.multiply(x, x),
            engine.rounded_down(x, 5),
            engine.all_set(wires),
            engine.running_ands(wires)[0],
            engine.look_up(np.zeros((1, 512), np.uint64), engine.bits_of(x[None], 0, 9))[0],
        ]

    assert {first.shape for first, _ in run(steps, np.zeros(0, int))} == {(0,)}


def test_few_values_take_few_rounds():
    table = np.zeros((1, 1024), np.uint64)

    def rounds(engine, x):
        index, wires = engine.bits_of(x[None], 0, 10), engine.wires_of(x, 0, 16)
        steps = {
            "narrow product": lambda: engine.multiply_narrow(x, 20, x),
            "broadcast product": lambda: engine.multiply(x[:1], x),
            "keep": lambda: engine.keep(wires[0], x[None], wires[1:]),
            "AND of 16": lambda: engine.all_set(wires),
            "sign of 16 bits": lambda: engine.is_negative(x, 16),
            "sign of 52 bits": lambda: engine.is_negative(x, 52),
            "33 bits": lambda: engine.wires_of(x, 0, 33),
            "look-up": lambda: engine.look_up(table, index),
        }
        sent, send = [], engine.link.send
        engine.link.send = lambda *message: (sent.append(name), send(*message))
        for name in steps:
            steps[name]()
        return [list(map(sent.count, steps))]

    assert list(run(rounds, numbers(8))) == [([1, 1, 1, 2, 3, 4, 5, 5],) * 2]

"""Histograms by point functions, against NumPy's, and what a holder sees of them."""

from collections import Counter

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.points import functions, histograms, trees
from ppdt_party.mpc.points.functions import PointFunctions
from ppdt_party.mpc.points.histograms import Histograms
from ppdt_party.mpc.points.packing import Packing
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from tests.support.memory import added, on_shares, run_engines, xored

SIZES = [1, 2, 3, 33, 64, 300]


def run(work, bins, values, sizes, dealer, spare_bytes=(0, 0), seed=0):
    """`work(points, engine, vectors)` at both holders, whose shares are random."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2**16, bins.shape, np.uint16)
    words = rng.integers(0, 2**64, values.shape, np.uint64)
    inputs = {
        "a": (labels, words, spare_bytes[0]),
        "b": (labels ^ bins.astype(np.uint16), values.view(np.uint64) - words, spare_bytes[1]),
    }

    def at_holder(engine):
        own_labels, own_words, spare = inputs[engine.link.me]
        points = PointFunctions(engine, XorShares(own_labels), sizes, spare)
        return work(points, engine, Shares(own_words))

    results, network = run_engines(
        lambda engine: engine.among_holders(lambda: at_holder(engine)), ("a", "b"), dealer=dealer
    )
    return (results["a"], results["b"]), network


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    bins = np.array([rng.integers(0, size, rows) for size in SIZES])
    return bins, rng.integers(-(2**62), 2**62, (3, rows))


def sums_by_slot(bins, values, sizes=SIZES):
    sums = np.zeros((sum(sizes), len(values)), np.int64)
    for column, first in zip(bins, np.cumsum(sizes) - sizes, strict=True):
        np.add.at(sums, first + column, values.T)
    return sums.T


def once(points, engine, vectors):
    return Histograms(engine, points).of(vectors)


def twice(points, engine, vectors):
    adder = Histograms(engine, points)
    adder.of(vectors)
    adder.of(vectors)


@pytest.mark.parametrize("dealer", [True, False])
@pytest.mark.parametrize("spare_bytes", [(0, 0), (10**9, 10**9), (10**6, 0)])
def test_histograms_are_the_sums_by_bin(dealer, spare_bytes, monkeypatch):
    monkeypatch.setattr(functions, "_LEAVES_MADE_AT_ONCE", 40_000)
    monkeypatch.setattr(histograms, "_WORDS_IN_MESSAGE", 3_000)
    bins, values = table(700)
    found, _ = run(once, bins, values, SIZES, dealer, spare_bytes)
    assert (added(found) == sums_by_slot(bins, values)).all()


def test_spans_of_some_rows_and_columns_have_the_low_bits_of_their_sums(monkeypatch):
    def work(points, engine, vectors):
        adder = Histograms(engine, points.of_columns([1, 3]))
        return adder.by_span(vectors[:, 20:], bits, first_row=20, span=40)

    monkeypatch.setattr(functions, "BLOCK_ROWS", 20)
    (bins, values), bits = table(130), [13, 56, 64]
    found, network = run(work, bins, values, SIZES, dealer=True)

    spans = [slice(first, first + 40) for first in (20, 60, 100)]
    expected = [sums_by_slot(bins[[1, 3], rows], values[:, rows], [2, 33]) for rows in spans]
    for errors, width in zip(added(found) - np.stack(expected, axis=1), bits, strict=True):
        assert not (errors << 64 - width).any()
    assert len(network.received["a"][-1][2]) == 2 * 110 * (2 + 7 + 8)


def test_payloads_are_the_same_however_far_ahead_a_holder_has_worked():
    def work(points, engine, vectors):
        adder, found = Histograms(engine, points), []
        for chores in (3, 100) if engine.is_first else (0, 1):
            adder.payloads.make_ahead(5)
            (chore,) = engine.link.chores
            done.append(sum(chore() for _ in range(chores)))
            found.append(adder.of(vectors))
        adder.payloads.make_ahead(0)
        assert not engine.link.chores
        return Shares.stack(found)

    (bins, values), done = table(50), []
    found, _ = run(work, bins, values, SIZES, True, (10**9, 10**9))
    assert (added(found) == sums_by_slot(bins, values)).all()
    assert 3 in done


@pytest.mark.parametrize("dealer", [True, False])
@pytest.mark.parametrize(
    "ranges",
    [
        [(-(2**27) + 1, 2**27 - 1), (0, 2**26 - 1), (0, 4095)],
        [(-(2**62) + 1, 2**62 - 1), (0, 2**40), (0, 1)],
        [(-3, 4), (0, 7)],
    ],
)
def test_packed_numbers_come_apart_whatever_the_unused_bits_hold(ranges, dealer):
    def there_and_back(engine, numbers):
        packing = Packing.of(ranges)
        packing, words = packing.repeated(packing.packed(numbers))
        for word, bits in zip(words.local, packing.bits, strict=True):
            word[:] += np.arange(len(word), dtype=np.uint64) << bits
        return packing.unpacked(engine, words)

    rng = np.random.default_rng(0)
    numbers = np.array([rng.integers(*each, (5, 200), endpoint=True) for each in ranges])
    numbers[..., :100] = [rng.choice(each, (5, 100)) for each in ranges]
    found = on_shares(there_and_back, numbers, dealer=dealer)
    assert (added(found) == numbers.reshape(-1, 200)).all()


@pytest.mark.parametrize("dealer", [True, False])
def test_the_flags_say_which_rows_are_in_some_bins(dealer):
    bins, values = table(200)
    chosen = np.random.default_rng(0).random(33) < 0.5
    found, _ = run(
        lambda points, *_: points.is_among(3, chosen, slice(5, 150)), bins, values, SIZES, dealer
    )
    assert (xored(found) == chosen[bins[3, 5:150]]).all()


def opened(network, kind, word, combine):
    """What the holders' last messages of a kind give together."""
    sent = [[p for _, step, p in network.received[name] if step == kind] for name in "ab"]
    return [
        combine(np.frombuffer(a, word), np.frombuffer(b, word)) for a, b in zip(*sent, strict=True)
    ]


@pytest.mark.parametrize("ahead", [0, 5])
def test_no_payload_masks_two_values(ahead):
    """Every row has the same bin and value, so a mask that recurred would show as a repeat."""

    def two_models(points, engine, vectors):
        adders = Histograms(engine, points), Histograms(engine, points.of_columns([1]))
        for adder in adders * 2:
            adder.payloads.make_ahead(ahead)
            while any(chore() for chore in engine.link.chores):
                pass
            adder.of(vectors)

    bins, values = np.zeros((2, 500), int), np.zeros((3, 500), np.int64)
    _, network = run(two_models, bins, values, [5, 5], False, (10**9, 10**9))
    masks = np.concatenate(opened(network, Hidden.MASKED, np.uint64, np.add))
    assert len(set(masks.tolist())) == 2 * (2 + 1) * 3 * 500  # calls, columns, vectors and rows


@pytest.mark.parametrize("point", [0, 7])
def test_the_corrections_look_the_same_wherever_the_point_is(point):
    rows = 4096
    bins, values = np.full((1, rows), point), np.zeros((1, rows), np.int64)
    _, network = run(lambda *_: None, bins, values, [8], dealer=True)
    *levels, _ = opened(network, Hidden.CORRECTION, np.uint8, np.bitwise_xor)
    assert len(levels) == 3
    last = [
        [p for _, step, p in network.received[n] if step == Hidden.CORRECTION][-1] for n in "ab"
    ]
    units = np.add(*(np.frombuffer(each, np.uint64) for each in last))
    assert abs(np.unpackbits(units.view(np.uint8)).reshape(rows, 64).mean(0) - 0.5).max() < 0.06
    for level in levels:
        seeds = np.unpackbits(level[: 16 * rows].reshape(rows, 16), axis=1, bitorder="little")
        left, right = np.unpackbits(level[16 * rows :]).reshape(2, rows)
        assert not seeds[:, 0].any()  # the flag's place
        for bits in (*seeds.T[1:], left, right, left ^ right):
            assert abs(bits.mean() - 0.5) < 0.06  # 7.7 standard errors


def test_every_root_is_one_holders_own_secret(monkeypatch):
    roots, make = [], trees.Trees.roots

    def recorded(self):
        self.hash_keys[:] = range(32)  # Whatever the holders have in common must not matter.
        roots.extend((found := make(self))[0, :, 1].tolist())
        return found

    monkeypatch.setattr(trees.Trees, "roots", recorded)
    for _ in range(2):
        run(lambda *_: None, np.zeros((2, 50), int), np.zeros((1, 50), np.int64), [4, 4], True)
    assert len(set(roots)) == 2 * 2 * 2 * 50  # runs, holders, columns and rows


def test_each_key_hashes_one_set_of_nodes_of_few_rows(monkeypatch):
    uses, encrypt = Counter(), trees.encrypted

    def recorded(blocks, key):
        uses.update([key])
        assert blocks.shape[1] <= 4096
        return encrypt(blocks, key)

    monkeypatch.setattr(trees, "encrypted", recorded)
    run(twice, np.zeros((2, 5000), int), np.zeros((3, 5000), np.int64), [4, 4], True, (10**9,) * 2)
    # Four groups have two keys for each of two levels, one for the units, and three for payloads.
    assert list(uses.values()) == [2] * 4 * 8  # once at each holder


def test_the_hashes_add_the_block_to_its_ciphertext():
    """Without that, a holder could decrypt its way back to the other's seed."""
    key, blocks = bytes(range(32)), np.arange(24, dtype=np.uint64).reshape(3, 4, 2)
    ciphertext = (
        Cipher(algorithms.AES(key), modes.XTS(bytes(16))).encryptor().update(blocks.tobytes())
    )
    expected = np.frombuffer(ciphertext, np.uint64).reshape(blocks.shape) + blocks
    group = trees.Trees(3, 4, True, np.zeros((3, 2, 32), np.uint8), unit_correction=np.uint64(0))

    by_row, by_bin = group.payloads(group.leaves_from(blocks, blocks[..., 0]), key)

    assert (trees.hashed(blocks, key) == expected).all()
    assert (by_row == expected.sum(axis=0)).all()
    assert (by_bin == expected.sum(axis=1)).all()

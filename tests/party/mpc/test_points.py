"""Histograms by point functions, against NumPy's, and what a holder sees of them."""

from collections import Counter

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.points import histograms, trees
from ppdt_party.mpc.points.histograms import PointFunctions
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from tests.support.memory import added, run_engines, xored

SIZES = [1, 2, 3, 33, 64, 300]


def run(work, bins, values, sizes, dealer, spare_bytes=(0, 0), seed=0):
    """`work(functions, engine, vectors)` at both holders, whose shares are random."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2**16, bins.shape, np.uint16)
    words = rng.integers(0, 2**64, values.shape, np.uint64)
    inputs = {
        "a": (labels, words, spare_bytes[0]),
        "b": (labels ^ bins.astype(np.uint16), values.view(np.uint64) - words, spare_bytes[1]),
    }

    def at_holder(engine):
        own_labels, own_words, spare = inputs[engine.link.me]
        functions = PointFunctions(engine, XorShares(own_labels), sizes, spare)
        return work(functions, engine, Shares(own_words))

    results, network = run_engines(
        lambda engine: engine.among_holders(lambda: at_holder(engine)), ("a", "b"), dealer=dealer
    )
    return (results["a"], results["b"]), network


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    bins = np.array([rng.integers(0, size, rows) for size in SIZES])
    return bins, rng.integers(-(2**62), 2**62, (3, rows))


@pytest.mark.parametrize("dealer", [True, False])
@pytest.mark.parametrize("spare_bytes", [(0, 0), (10**9, 10**9), (10**6, 0)])
def test_histograms_are_the_sums_by_bin(dealer, spare_bytes, monkeypatch):
    monkeypatch.setattr(histograms, "_LEAVES_MADE_AT_ONCE", 40_000)
    bins, values = table(700)
    found, _ = run(PointFunctions.histograms, bins, values, SIZES, dealer, spare_bytes)

    expected = np.zeros((sum(SIZES), len(values)), np.int64)
    for column, first in zip(bins, np.cumsum(SIZES) - SIZES, strict=True):
        np.add.at(expected, first + column, values.T)
    assert (added(found) == expected.T).all()


@pytest.mark.parametrize("dealer", [True, False])
def test_the_flags_say_which_rows_are_in_some_bins(dealer):
    bins, values = table(200)
    chosen = np.random.default_rng(0).random(33) < 0.5
    found, _ = run(lambda functions, *_: functions.is_among(3, chosen), bins, values, SIZES, dealer)
    assert (xored(found) == chosen[bins[3]]).all()


def opened(network, kind, word, combine):
    """What the holders' last messages of a kind give together."""
    sent = [[p for _, step, p in network.received[name] if step == kind] for name in "ab"]
    return [
        combine(np.frombuffer(a, word), np.frombuffer(b, word)) for a, b in zip(*sent, strict=True)
    ]


def test_no_payload_masks_two_values():
    """Every row has the same bin and value, so a mask that recurred would show as a repeat."""

    def twice(functions, engine, vectors):
        functions.histograms(engine, vectors)
        functions.histograms(engine, vectors)

    bins, values = np.zeros((2, 500), int), np.zeros((3, 500), np.int64)
    _, network = run(twice, bins, values, [5, 5], dealer=False)
    masks = np.concatenate(opened(network, Hidden.MASKED, np.uint64, np.add))
    assert len(set(masks.tolist())) == 2 * 2 * 3 * 500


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
        self.hash_keys[:] = 0  # Whatever the holders have in common must not matter.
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

    def twice(functions, engine, vectors):
        functions.histograms(engine, vectors)
        functions.histograms(engine, vectors)

    monkeypatch.setattr(trees, "encrypted", recorded)
    run(twice, np.zeros((2, 5000), int), np.zeros((3, 5000), np.int64), [4, 4], True, (10**9,) * 2)
    # Four groups have two keys for each of two levels, one for the units, and four for payloads.
    assert list(uses.values()) == [2] * 4 * 9  # once at each holder


def test_the_hashes_add_the_block_to_its_ciphertext():
    """Without that, a holder could decrypt its way back to the other's seed."""
    key, blocks = bytes(range(16)), np.arange(24, dtype=np.uint64).reshape(3, 4, 2)
    ciphertext = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(blocks.tobytes())
    expected = np.frombuffer(ciphertext, np.uint64).reshape(blocks.shape) + blocks
    group = trees.Trees(3, 4, True, np.zeros((3, 2, 16), np.uint8), unit_correction=np.uint64(0))

    by_row, by_bin = group.payloads(group.leaves_from(blocks, blocks[..., 0]), key)

    assert (trees.hashed(blocks, key) == expected).all()
    assert (by_row == expected.sum(axis=0)).all()
    assert (by_bin == expected.sum(axis=1)).all()

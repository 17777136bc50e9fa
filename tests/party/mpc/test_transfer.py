"""Oblivious transfer itself. The other files here test the primitives on it."""

import threading
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ppdt_party.mpc.randomness import Stream
from ppdt_party.mpc.transfer import shuffle
from ppdt_party.mpc.transfer.base import base_transfers
from ppdt_party.mpc.transfer.extension import BATCH, set_up
from ppdt_party.mpc.transfer.hashing import Hash, Hashes
from ppdt_party.mpc.transfer.pads import Pads
from tests.support.memory import Endpoint, Network, run_engines

OTHER = {"a": "b", "b": "a"}


def common():
    return Stream(bytes(16))


def both(step, network=None):
    network = network or Network("ab")
    return network.run(lambda me: step(network.link(me), OTHER[me]))


def test_a_base_transfer_gives_the_chosen_seed_and_not_the_other():
    choices = {me: np.random.default_rng(ord(me)).integers(0, 2, 16, np.uint8) for me in "ab"}
    found = both(lambda link, other: base_transfers(link, other, choices[link.me]))
    for me, other in OTHER.items():
        offered, chosen = found[other][0], found[me][1]
        assert (chosen == offered[np.arange(16), choices[me]]).all()
        assert len({seed.tobytes() for seed in offered.reshape(32, -1)}) == 32


def test_extended_transfers_differ_by_delta_just_where_the_bit_is_set(monkeypatch):
    monkeypatch.setattr("ppdt_party.mpc.transfer.extension._BATCHES_OF_A_NONCE", 2)
    ends = both(
        lambda link, other: set_up(link, other, Hashes.drawn(common(), is_first=other == "b"))
    )
    for me, other in OTHER.items():
        chooser, sender, seen = ends[me][0], ends[other][1], []
        for _ in range(3):
            corrections, bits, keys = chooser.batch()
            zeros, ones = sender.batch(corrections)
            seen.append(zeros)
            assert (ones == zeros ^ sender.delta).all()
            assert (keys == np.where(bits[:, None], ones, zeros)).all()
            assert abs(bits.mean() - 0.5) < 0.015
        assert len(np.unique(np.concatenate(seen)[:, 0])) == 3 * BATCH
        assert 24 < np.bitwise_count(sender.delta).sum() < 104
    assert (ends["a"][1].delta != ends["b"][1].delta).all()


def test_the_hash_is_its_definition_with_a_tweak_for_each_block_and_a_new_key_each_time():
    seed, rows = bytes(range(16)), np.arange(4, dtype=np.uint64).reshape(2, 2)
    keys = Cipher(algorithms.AES(seed), modes.CTR(bytes(16))).encryptor()

    def xor(a, b):
        return bytes(x ^ y for x, y in zip(a, b, strict=True))

    def defined(row, tweak):
        inner = permute(row.tobytes())
        return xor(permute(xor(inner, tweak.to_bytes(16, "little"))), inner)

    hashed = Hash(seed)
    for _ in range(2):
        permute = Cipher(algorithms.AES(keys.update(bytes(16))), modes.ECB()).encryptor().update
        out = hashed.pads([rows], 20)
        for number, (row, pad) in enumerate(zip(rows, out[0], strict=True)):
            tweak = 2 * number
            assert pad.tobytes() == (defined(row, tweak) + defined(row, tweak + 1))[:20]


def test_no_key_hashes_more_than_8192_blocks_however_wide_a_pad_is(monkeypatch):
    """The stated bound of 2**115 operations rests on this."""
    rows, keys, next_key = np.arange(4, dtype=np.uint64).reshape(2, 2), [], Hash._next_key
    monkeypatch.setattr(Hash, "_next_key", lambda self: keys.append(next_key(self)) or keys[-1])
    blocks = Hash(bytes(16)).pads([rows], 16 * 20_000).view(np.uint64).reshape(-1, 2)
    assert len(np.unique(blocks[:, 0])) == 40_000
    assert len(set(keys)) >= 40_000 / 8192


@pytest.mark.parametrize(("rows", "width"), [(3, 1), (BATCH + 5, 8), (70, 4000), (2, 140_000)])
def test_the_chooser_has_one_pad_of_each_pair(rows, width):
    found, _ = run_engines(lambda e: e._pair.pads.draw(rows, width), ("a", "b"), dealer=False)
    for me, other in OTHER.items():
        bits, chosen, _ = found[me]
        assert (chosen == found[other].offered[bits, np.arange(rows)]).all()
        assert (
            width == 1 or (chosen != found[other].offered[1 - bits, np.arange(rows)]).any(1).all()
        )


def draw_side_by_side(link, other):
    """Tasks that run out of transfers while each other's corrections are still on their way."""
    pads = Pads(link, other, common(), is_first=other == "b")

    def task(*sizes):
        drawn = []
        for size in sizes:
            drawn.append(pads.draw(size, 8))
            pads.exchange(np.zeros(1))
        return drawn

    def nested():
        inner = link.side_by_side(lambda: task(5, BATCH, 9), lambda: task(2 * BATCH, BATCH + 1))
        return [*inner[0], *inner[1]]

    found = link.side_by_side(lambda: task(BATCH - 1, 1, 3 * BATCH, 7), nested)
    return [*found[0], *found[1], *task(BATCH, BATCH)]


def test_tasks_side_by_side_get_matching_transfers_and_none_twice():
    found = both(draw_side_by_side)
    for me, other in OTHER.items():
        for own, others in zip(found[me], found[other], strict=True):
            assert (own.chosen == others.offered[own.bits, np.arange(len(own.bits))]).all()
    pads = [each.offered.view(np.uint64).ravel() for me in "ab" for each in found[me]]
    assert np.diff(np.sort(np.concatenate(pads))).all()


def test_how_far_the_chores_got_changes_no_message_and_no_pad(monkeypatch):
    def view(busy):
        own, chores = threading.local(), []

        def party(link, other):
            own.seeds = Stream(link.me.encode() * 16)
            return draw_side_by_side(link, other)

        def is_ready(endpoint, peer):
            chores.append(endpoint.me)
            return endpoint.me not in busy

        monkeypatch.setattr(Endpoint, "is_ready", is_ready)
        monkeypatch.setattr(
            "ppdt_party.mpc.randomness.fresh_seed", lambda: own.seeds.draw((16,), "u1").tobytes()
        )
        found = both(party, network := Network("ab"))
        drawn = [array.tobytes() for me in "ab" for each in found[me] for array in each]
        return (drawn, dict(network.received)), chores.count("a")

    def fixed_base_transfers(link, other, choices):
        own, others = (
            Stream(me.encode() * 15 + b"!").draw((130, 2, 16), "u1") for me in (link.me, other)
        )
        return own, others[np.arange(130), choices]

    monkeypatch.setattr("ppdt_party.mpc.transfer.extension.base_transfers", fixed_base_transfers)
    (idle, few), (busy, many) = view(busy=""), view(busy="a")
    assert many > few  # The link looks once more after each chore that had work.
    assert idle == busy


def test_steady_work_never_waits_for_transfers():
    def rounds(link, other):
        pads = Pads(link, other, common(), is_first=other == "b")
        pads.draw(BATCH // 4, 1)
        before = link.round
        for _ in range(20):
            pads.draw(BATCH // 4, 1)
            pads.exchange(np.zeros(1))
        return link.round - before, len(link.chores)

    assert both(rounds) == {"a": (20, 0), "b": (20, 0)}


def test_the_network_makes_every_permutation():
    rng = np.random.default_rng(0)
    orders = [
        *permutations(range(4)),
        (0, 1),
        (1, 0),
        *(rng.permutation(1 << k) for k in range(3, 13)),
    ]
    for order in map(np.array, orders):
        rows = np.arange(len(order))
        for gap, swaps in shuffle.switches(order):
            pairs = rows.reshape(-1, 2, gap)
            rows = np.where(swaps.reshape(-1, 1, gap), pairs[:, ::-1], pairs).reshape(-1)
        assert rows.tolist() == order.tolist()


def test_every_order_of_a_shuffle_is_about_as_likely():
    def shuffles(engine):
        own = np.arange(3, dtype=np.uint8)[:, None] * engine.is_first
        return [shuffle.shuffle(engine._pair, own) for _ in range(300)]

    found, _ = run_engines(shuffles, ("a", "b"), dealer=False)
    orders = Counter((a + b).tobytes() for a, b in zip(found["a"], found["b"], strict=True))
    assert len(orders) == 6
    assert all(12 < count < 100 for count in orders.values())

"""A pseudorandom function for each slot. The leader learns its value at its own item alone.

The leader sends each slot's row T0 XOR T1 XOR C(item), where C is a pseudorandom code of 512 bits.
The other has secret bits s and, from 512 transfers, the columns of T0 or T1 that those choose. So
it gets Q = T0 XOR (C(item) AND s), and the function is F(x) = H(slot, Q XOR (C(x) AND s)). At any
other x, the leader would have to guess at least 128 bits of s.

Source: Kolesnikov, Kumaresan, Rosulek and Trieu, "Efficient Batched Oblivious PRF with
Applications to Private Set Intersection" (CCS 2016). H is SHAKE128.
"""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.membership.hashes import Hashes, Items
from ppdt_party.mpc.randomness import SEED_BYTES, Stream, accept_stream, offer_stream
from ppdt_party.mpc.sharing.words import Words
from ppdt_party.mpc.transfer.extension import transposed
from ppdt_party.mpc.transfer.pads import Pads

_CODE_WORDS = 8
_AT_ONCE = 1 << 15


def own_values(link: Link, other: str, hashes: Hashes, table: Items, words: int) -> Words:
    """At the leader: (slots, words). Gives: its table. Learns: the other, nothing."""
    pads = Pads(link, other, offer_stream(link, other), is_first=True)
    offered = pads.draw(64 * _CODE_WORDS, SEED_BYTES).offered
    zeros, ones = ([Stream(seed.tobytes()) for seed in side] for side in offered)
    values = np.empty((len(table), words), np.uint64)
    for slots in _batches(len(table)):
        zero = _columns(zeros, len(slots))
        masks = transposed(zero ^ _columns(ones, len(slots)))
        link.send(other, Hidden.TRANSFER, masks ^ _code(hashes, table[slots]))
        values[slots] = _hashed(slots, transposed(zero), words)
    return values


class Functions:
    """At the other party, which can work out every slot's function at any item."""

    def __init__(self, link: Link, leader: str, hashes: Hashes, size: int) -> None:
        pads = Pads(link, leader, accept_stream(link, leader), is_first=False)
        bits, chosen, _ = pads.draw(64 * _CODE_WORDS, SEED_BYTES)
        streams = [Stream(seed.tobytes()) for seed in chosen]
        self._hashes, self._secret = hashes, np.packbits(bits, bitorder="little").view(np.uint64)
        self._rows = np.empty((size, _CODE_WORDS), np.uint64)
        for slots in _batches(size):
            told = link.receive(leader, Hidden.TRANSFER, np.uint64, (len(slots), _CODE_WORDS))
            self._rows[slots] = transposed(_columns(streams, len(slots))) ^ told & self._secret

    def at(self, slots: NDArray[np.int32], items: Items, words: int) -> Words:
        rows = self._rows.take(slots, axis=0) ^ _code(self._hashes, items) & self._secret
        return _hashed(slots, rows, words)


def _batches(size: int) -> Iterator[NDArray[np.int32]]:
    """The size is a multiple of 64."""
    return (np.arange(k, min(k + _AT_ONCE, size), dtype=np.int32) for k in range(0, size, _AT_ONCE))


def _columns(streams: Sequence[Stream], rows: int) -> Words:
    return np.array([stream.draw((rows // 64,), np.uint64) for stream in streams])


def _code(hashes: Hashes, items: Items) -> Words:
    return hashes.words(b"code", items, _CODE_WORDS)


def _hashed(slots: NDArray[np.int32], rows: Words, words: int) -> Words:
    inputs = np.column_stack([slots.astype(np.uint64), rows]).view(f"V{8 + 8 * _CODE_WORDS}")
    shake, size = hashlib.shake_128, 8 * words
    digests = b"".join([shake(each).digest(size) for each in inputs[:, 0].tolist()])
    return np.frombuffer(digests, np.uint64).reshape(-1, words)

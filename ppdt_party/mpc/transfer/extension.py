"""Any number of correlated transfers from 130 base ones, for 25 bits each.

In one direction the sender has a secret Δ of 128 bits. Each transfer gives it a random q, and the
chooser a random bit b and t = q XOR b·Δ.

Source: the semi-honest protocol of Roy, "SoftSpokenOT" (CRYPTO 2022), with k = 5 and the repetition
code. Δ is the first 128 bits of 26 digits. For each, the chooser has 32 streams r(x), and the
sender all but r(digit). Then sum of x·r(x) and sum of (x XOR digit)·r(x) differ by digit · sum of
r(x), and the sender needs no r(digit) for the second. The chooser corrects every digit's sum to the
first's.
"""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes
from numpy.typing import NDArray

from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.randomness import Stream
from ppdt_party.mpc.sharing.words import Words
from ppdt_party.mpc.transfer.base import base_transfers
from ppdt_party.mpc.transfer.hashing import Blocks, Hashes
from ppdt_party.mpc.transfer.seed_trees import all_but_one, all_leaves

_DIGITS, _DIGIT_BITS, _DELTA_BITS = 26, 5, 128
_WORDS = 1024  # drawn from each stream at a time
BATCH = 64 * _WORDS  # transfers
_AT_ONCE = 2  # digits, to stay in the processor's cache
_BATCHES_OF_A_NONCE = 1 << 22  # GCM gives at most 64 GiB for one
_SWAPS = [(1 << k, np.uint64((2**64 - 1) // (2 ** (1 << k) + 1))) for k in range(6)]


class Chooser:
    def __init__(self, leaves: Blocks) -> None:
        self._sums = _Sums([[seed.tobytes() for seed in each] for each in leaves])

    def batch(self) -> tuple[Words, NDArray[np.uint8], Words]:
        """What the sender needs, and then each transfer's b and its t as two words."""
        totals, planes = self._sums.next()
        bits = np.unpackbits(totals[0].view(np.uint8), bitorder="little").reshape(_WORDS, 64)
        return totals[1:] ^ totals[0], bits.T.reshape(-1), _keys(planes)


class Sender:
    def __init__(self, leaves: Blocks, delta_bits: NDArray[np.uint8]) -> None:
        """`delta_bits` is (digits, bits), lowest first. Each digit's own leaf is not used."""
        digits = (delta_bits << np.arange(_DIGIT_BITS)).sum(axis=1).tolist()
        self._sums = _Sums(
            [
                [each[x ^ digit].tobytes() if x else None for x in range(len(each))]
                for each, digit in zip(leaves, digits, strict=True)
            ]
        )
        self._where_set = -delta_bits[1:, :, None].astype(np.uint64)
        kept = delta_bits.reshape(-1)[:_DELTA_BITS]
        self.delta: Words = np.packbits(kept, bitorder="little").view(np.uint64)
        self._deltas = np.tile(self.delta, _WORDS)

    def batch(self, corrections: Words) -> list[Blocks]:
        """Each transfer's q, and then each one's q XOR Δ."""
        _, planes = self._sums.next()
        planes[1:] ^= corrections[:, None] & self._where_set
        keys = _keys(planes)
        # NumPy is slow to broadcast along a short axis.
        return [keys, (keys.reshape(64, -1) ^ self._deltas).reshape(keys.shape)]


def set_up(link: Link, other: str, hashes: Hashes) -> tuple[Chooser, Sender]:
    """Both directions, from fresh secrets. Two rounds. Learns: nobody anything.

    A digit's 32 seeds are the leaves of a tree, whose transfers are base ones with the roles
    exchanged. The sender chooses against its digit's bits, so it gets every leaf but that digit's.
    """
    delta_bits = Stream().draw((_DIGIT_BITS, _DIGITS), np.uint8) & np.uint8(1)
    choices = delta_bits ^ np.uint8(1)
    offered, chosen = (
        seeds.view(np.uint64).reshape(*choices.shape, *seeds.shape[1:-1], 2)
        for seeds in base_transfers(link, other, choices.reshape(-1))
    )
    leaves, own = all_leaves(hashes.choosing, np.moveaxis(offered, 2, 0))
    link.send(other, Hidden.TRANSFER, own)
    sealed = link.receive(other, Hidden.TRANSFER, np.uint64, own.shape)
    punctured = all_but_one(hashes.sending, choices, chosen, sealed)
    return Chooser(leaves.swapaxes(0, 1)), Sender(punctured.swapaxes(0, 1), delta_bits.T)


class _Sums:
    """Each seed's stream is AES in counter mode. It is drawn through GCM, which encrypts in just
    that way, because OpenSSL runs GCM twice as fast on recent processors.

    Each stream encrypts the XOR of those before it, so all the running XORs cost nothing more. The
    streams come in the order of a Gray code, which ends at x = 0. The XOR of those whose x has some
    bit is then the XOR of the running ones after which that bit changes.
    """

    def __init__(self, seeds: Sequence[Sequence[bytes | None]]) -> None:
        self._seeds = [[each[k ^ k >> 1] for k in reversed(range(len(each)))] for each in seeds]
        self._streams: list[list[CipherContext]] = []
        self._batches = 0
        # Entry k is the running XOR down to the kth x of the code. The last entry stays 0.
        self._running = np.zeros((_AT_ONCE, (1 << _DIGIT_BITS) + 1, _WORDS), np.uint64)
        self._steps = [
            list(pairwise(entry.view(np.uint8).data for entry in each[::-1]))
            for each in self._running
        ]

    def next(self) -> tuple[Words, Words]:
        """For each digit, the XOR of its streams; and for each bit, of those whose x has it."""
        nonce, used = divmod(self._batches, _BATCHES_OF_A_NONCE)
        if not used:
            mode = modes.GCM(nonce.to_bytes(12))
            # The sender has no seed for x = 0, which is in no plane, and has no use for totals.
            self._streams = [
                [Cipher(algorithms.AES(seed), mode).encryptor() for seed in each if seed]
                for each in self._seeds
            ]
        self._batches += 1
        totals = np.empty((_DIGITS, _WORDS), np.uint64)
        planes = np.empty((_DIGITS, _DIGIT_BITS, _WORDS), np.uint64)
        for digits in (slice(first, first + _AT_ONCE) for first in range(0, _DIGITS, _AT_ONCE)):
            for streams, steps in zip(self._streams[digits], self._steps, strict=True):
                for stream, (before, after) in zip(streams, steps, strict=False):
                    stream.update_into(before, after)
            for bit in range(_DIGIT_BITS):
                changes = self._running[:, 1 << bit :: 2 << bit]
                np.bitwise_xor.reduce(changes, axis=1, out=planes[digits, bit])
            totals[digits] = self._running[:, 0]
        return totals, planes


def _keys(planes: Words) -> Blocks:
    return transposed(planes.reshape(-1, _WORDS)[:_DELTA_BITS])


def transposed(planes: Words) -> Words:
    """From 64·k rows of w words, which it overwrites, to (64·w, k). Bit i of word j is i·w + j."""
    words = planes.shape[-1]
    spare = np.empty(32 * words, np.uint64)
    for square, (size, mask) in product(planes.reshape(-1, 64 * words), _SWAPS):
        upper, lower = square.reshape(-1, 2, size * words).swapaxes(0, 1)
        differ = np.right_shift(upper, np.uint64(size), out=spare.reshape(upper.shape))
        differ ^= lower
        differ &= mask
        lower ^= differ
        differ <<= np.uint64(size)
        upper ^= differ
    return np.stack(list(planes.reshape(-1, 64 * words)), axis=1)

"""The hash that turns correlated transfers into pads, and that stretches seeds.

Source: the tweakable hash of Guo, Katz, Wang and Yu, "Efficient and Secure Multiparty Computation
from Fixed-Key Block Ciphers" (S&P 2020).
"""

from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes
from numpy.typing import NDArray

from ppdt_party.mpc.randomness import SEED_BYTES, Stream
from ppdt_party.mpc.sharing.words import Words

Bytes = NDArray[np.uint8]
Blocks = Words  # of 128 bits, so that the last axis is 2

BLOCK_BYTES = 16
_BLOCKS_OF_A_KEY = 1 << 13  # This sets the level of security, and fits the processor's cache.
_BYTES_OF_A_KEY = _BLOCKS_OF_A_KEY * BLOCK_BYTES
_TWEAKS = np.outer(np.arange(_BLOCKS_OF_A_KEY), [1, 0]).astype(np.uint64)


class Hash:
    """H(x, tweak) = π(π(x) XOR tweak) XOR π(x). The tweak counts the blocks under one key of π.

    The chooser and the sender of a direction each have one, with the same seed and in step. One
    guess at π's input tests every hash under that key, so each few thousand blocks get a new key.
    """

    def __init__(self, seed: bytes) -> None:
        self._keys = Stream(seed)

    def pads(self, sides: list[Blocks], width: int) -> Bytes:
        """(sides, rows, width): the hashes of one or two (rows, 2) arrays.

        Each 16 bytes of a row's pad have a tweak of their own, which its sides share.
        """
        if width > _BYTES_OF_A_KEY:
            widths = (min(left, _BYTES_OF_A_KEY) for left in range(width, 0, -_BYTES_OF_A_KEY))
            return np.concatenate([self.pads(sides, each) for each in widths], axis=-1)
        rows, blocks = len(sides[0]), -(-width // BLOCK_BYTES)
        # The library wants a block to spare after any that it writes.
        hashed = np.empty((len(sides), rows * blocks + 1, 2), np.uint64)
        step = _BLOCKS_OF_A_KEY // blocks
        for first in range(0, rows, step):
            cipher = Cipher(algorithms.AES(self._next_key()), modes.ECB()).encryptor()
            for side, out in zip(sides, hashed[:, first * blocks :], strict=True):
                own = side[first : first + step]
                inner = _permuted(cipher, own, np.empty((len(own) + 1, 2), np.uint64))
                inner = inner.repeat(blocks, axis=0) if blocks > 1 else inner
                outer = _permuted(cipher, inner ^ _TWEAKS[: len(inner)], out)
                outer ^= inner
        whole = hashed[:, :-1].view(np.uint8).reshape(len(sides), rows, blocks * BLOCK_BYTES)
        return whole[..., :width]

    def stretched(self, seeds: Blocks, words: int) -> Words:
        """For (..., 2) secret seeds, (..., words) that look random."""
        pads = self.pads([np.ascontiguousarray(seeds).reshape(-1, 2)], 8 * words)
        return pads.view(np.uint64).reshape(*seeds.shape[:-1], words)

    def _next_key(self) -> bytes:
        return self._keys.draw((SEED_BYTES,), np.uint8).tobytes()


class Hashes(NamedTuple):
    """One holder's, for the direction in which it chooses and for that in which it sends."""

    choosing: Hash
    sending: Hash

    @classmethod
    def drawn(cls, common: Stream, *, is_first: bool) -> "Hashes":
        one, other = (Hash(seed.tobytes()) for seed in common.draw((2, SEED_BYTES), np.uint8))
        return cls(one, other) if is_first else cls(other, one)


def _permuted(cipher: CipherContext, blocks: Blocks, out: Blocks) -> Blocks:
    cipher.update_into(blocks.data.cast("B"), out.data.cast("B"))
    return out[: len(blocks)]

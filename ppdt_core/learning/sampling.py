"""Each row's random numbers: its fold in a validation, and its draws under --subsample.

Each horizontal party draws with keys of its own. Vertical rows are drawn with both holders' keys,
so nobody knows who is in a sample or a fold. Only a rehearsal's seed makes the draws repeatable.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from ppdt_core.learning.boosting.arithmetic import DRAW_BITS

Keys = tuple[bytes, bytes]  # vertical holders use one each, so that neither knows a draw


def sampling_keys(seed: int | None, use: int | str | None = None) -> Keys:
    """One seed gives other keys for each `use`, such as a fold's number."""
    if seed is None:
        return os.urandom(16), os.urandom(16)
    digest = hashlib.sha256(f"ppdt seed {seed}{'' if use is None else f' {use}'}".encode()).digest()
    return digest[:16], digest[16:]


class Dice:
    """Keyed hashes of each row and the round, by AES."""

    def __init__(self, keys: Sequence[bytes], rows: int, ids: Sequence[str] = ()) -> None:
        """Rows with the same one of `ids` get the same draws. Without any, each has its own."""
        self._keys, self._blocks = keys, np.zeros((rows, 2), "<u8")
        digests = b"".join(hashlib.blake2b(each.encode(), digest_size=8).digest() for each in ids)
        self._blocks[:, 0] = np.frombuffer(digests, "<u8") if ids else np.arange(rows)

    def throw(self, number: int) -> NDArray[np.uint16]:
        """(rows,) each row's draw in a round, of `DRAW_BITS`: the XOR of each key's hash."""
        thrown = reduce(np.bitwise_xor, self._hashes(number))
        return (thrown & np.uint32((1 << DRAW_BITS) - 1)).astype(np.uint16)

    def folds(self, count: int) -> NDArray[np.uint8]:
        """(rows,) each row's fold: the sum of each key's hash, modulo `count`."""
        return np.asarray(sum(each % count for each in self._hashes(0)) % count, np.uint8)

    def _hashes(self, number: int) -> Iterator[NDArray[np.uint32]]:
        self._blocks[:, 1] = number
        for key in self._keys:
            cipher = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
            yield np.frombuffer(cipher.update(self._blocks.tobytes()), "<u4")[::4]

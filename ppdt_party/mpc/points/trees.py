"""One holder's half of the point functions of some rows of one column. Nothing here is sent.

A node of a tree is a block of 128 bits, held as two words. Its lowest bit is the node's flag, and
the rest is its seed. Arrays of nodes are (nodes of a level, rows, 2).
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from ppdt_party.mpc.randomness import Stream, fresh_seed
from ppdt_party.mpc.sharing.words import Words

ONE = np.uint64(1)
KEY_BYTES = 32  # XTS takes two keys of AES-128
_XTS = modes.XTS(bytes(16))  # The tweak is fixed, since a holder uses a key for only one array.


def hashed(blocks: Words, key: bytes) -> Words:
    """AES(block) + block, word by word. Adding the block keeps the hash from being inverted."""
    out = encrypted(blocks, key)
    out += blocks
    return out


def encrypted(blocks: Words, key: bytes) -> Words:
    """AES in XTS mode, which XORs a mask for its position onto each block, before and after.

    Both holders know the masks, so those add no secrecy. We use this mode because OpenSSL runs it
    on the processor's widest AES instructions, which makes it three times as fast as plain blocks.
    """
    out = np.empty(blocks.size + 2, np.uint64)  # the library wants a block to spare
    cipher = Cipher(algorithms.AES(key), _XTS).encryptor()
    cipher.update_into(blocks.reshape(-1).data.cast("B"), out.data.cast("B"))
    return out[:-2].reshape(blocks.shape)


def flags_of(nodes: Words) -> Words:
    return nodes[..., 0] & ONE


class Leaves(NamedTuple):
    """The trees, expanded. The second holder has negated its `units` and its sums."""

    blocks: Words  # (bins, rows, 2)
    units: Words  # (bins, rows): additive shares of each row's one-hot
    row_sums: Words  # (rows, 2): of the blocks, which every payload's sums need
    bin_sums: Words  # (bins, 2)

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in self)


@dataclass
class Trees:
    """The short keys, from which the leaves can be worked out again at any time."""

    bins: int
    rows: int
    is_first: bool
    # (levels + 1, 2, KEY_BYTES): both holders have these, and they are fresh for these rows.
    hash_keys: NDArray[np.uint8]
    root_seed: bytes = field(default_factory=fresh_seed)
    # For each level, (rows, 2) corrections of the seeds, and (2, rows / 8) of each side's flag.
    corrections: list[tuple[Words, NDArray[np.uint8]]] = field(default_factory=list)
    unit_correction: Words = field(default_factory=lambda: np.zeros(0, np.uint64))

    @property
    def levels(self) -> int:
        return (self.bins - 1).bit_length()

    def roots(self) -> Words:
        """Each holder's seeds are its own secret. Only the second holder's flags are set."""
        roots = Stream(self.root_seed).draw((1, self.rows, 2), np.uint64)
        roots[..., 0] &= ~ONE
        if not self.is_first:
            roots[..., 0] |= ONE
        return roots

    def children(self, parents: Words, level: int) -> tuple[Words, Words]:
        """The left and the right children, before their correction."""
        left, right = (hashed(parents, key.tobytes()) for key in self.hash_keys[level])
        return left, right

    def corrected(self, parents: Words, children: tuple[Words, Words], level: int) -> Words:
        """The next level. A child is corrected if its parent's flag is set."""
        seeds, flags = self.corrections[level]
        masks = (-flags_of(parents)).repeat(2).reshape(parents.shape)
        below = np.empty((len(parents), 2, self.rows, 2), np.uint64)
        for side, nodes in enumerate(children):
            correction = seeds.copy()
            correction[:, 0] |= np.unpackbits(flags[side], count=self.rows)
            np.bitwise_xor(nodes, masks & correction, out=below[:, side])
        # A node that has no bin below it is dropped.
        width = (self.bins - 1 >> self.levels - 1 - level) + 1
        return below.reshape(-1, self.rows, 2)[:width]

    def unit_words(self, blocks: Words) -> Words:
        """(bins, rows): a payload that `unit_correction` turns into shares of the one-hot."""
        return hashed(blocks, self.hash_keys[self.levels, 0].tobytes())[..., 0]

    def leaves_from(self, blocks: Words, unit_words: Words) -> Leaves:
        units = unit_words + flags_of(blocks) * self.unit_correction
        if not self.is_first:
            np.negative(units, out=units)
        return Leaves(blocks, units, *self._signed_sums(blocks))

    def expand(self) -> Leaves:
        nodes = self.roots()
        for level in range(self.levels):
            nodes = self.corrected(nodes, self.children(nodes, level), level)
        return self.leaves_from(nodes, self.unit_words(nodes))

    def payloads(self, leaves: Leaves, key: bytes) -> tuple[Words, Words]:
        """Shares of (rows, 2) random numbers r, and of their (bins, 2) histogram.

        The holders' hashes of their leaves cancel in every bin but x, and there they leave r.
        `key` must be fresh: two openings under one r would give away the values' difference.
        """
        by_row, by_bin = self._signed_sums(encrypted(leaves.blocks, key))
        # As in `hashed`, the blocks are added to their ciphertexts. Their sums are kept.
        return by_row + leaves.row_sums, by_bin + leaves.bin_sums

    def _signed_sums(self, blocks: Words) -> tuple[Words, Words]:
        by_row, by_bin = blocks.sum(axis=0), np.empty((self.bins, 2), np.uint64)
        # NumPy is slow to add every second word, so the second sum is the whole less the first.
        by_bin[:, 0] = np.einsum("br->b", blocks[..., 0])
        by_bin[:, 1] = np.einsum("bw->b", blocks.reshape(self.bins, -1)) - by_bin[:, 0]
        return (by_row, by_bin) if self.is_first else (-by_row, -by_bin)

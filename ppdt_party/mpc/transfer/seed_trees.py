"""Trees of seeds, of which one holder knows every leaf and the other all but one.

Each level takes one random transfer. The first level's nodes are its two pads. At any other, each
pad covers the XOR of all the nodes on one side. The chooser can work out all of those but one, so
it gets that one too. It ends with every leaf but the one whose bits differ from all its choices.

Source: Boyle et al., "Efficient Two-Round OT Extension and Silent Non-Interactive Secure
Computation" (CCS 2019), on the tree of Goldreich, Goldwasser and Micali.
"""

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.transfer.hashing import Blocks, Hash


def all_leaves(hashed: Hash, offered: Blocks) -> tuple[Blocks, Blocks]:
    """From (2, levels, trees) pads, the (leaves, trees) seeds and what the chooser needs."""
    nodes, sealed = offered[:, 0], offered[:, 1:].copy()
    for level in range(sealed.shape[1]):
        nodes = _children(hashed, nodes)
        sealed[:, level] ^= _sides(nodes)
    return nodes, sealed


def all_but_one(hashed: Hash, bits: NDArray[np.uint8], chosen: Blocks, sealed: Blocks) -> Blocks:
    """The same seeds from (levels, trees) choices and their pads. The missing one means nothing."""
    trees, choices = np.arange(bits.shape[1]), bits.astype(np.intp)
    nodes, missing = np.stack([chosen[0], chosen[0]]), 1 - choices[0]
    for level, side in enumerate(choices[1:], start=1):
        half, nodes = len(nodes), _children(hashed, nodes)
        total = sealed[side, level - 1, trees] ^ chosen[level]
        nodes[missing + half * side, trees] ^= total ^ _sides(nodes)[side, trees]
        missing += half * (1 - side)
    return nodes


def _children(hashed: Hash, nodes: Blocks) -> Blocks:
    """All the left ones and then all the right, so that each level gives a higher bit."""
    return np.concatenate(np.split(hashed.stretched(nodes, 4), 2, axis=-1))


def _sides(level: Blocks) -> Blocks:
    return np.asarray(np.bitwise_xor.reduce(level.reshape(2, -1, *level.shape[1:]), axis=1))

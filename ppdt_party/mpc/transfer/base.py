"""The public-key transfers from which all others are extended.

Source: the transfer from encryption whose public keys can be drawn without their secrets, of
Gertner, Kannan, Malkin, Reingold and Viswanathan, "The Relationship between Public Key Encryption
and Oblivious Transfer" (FOCS 2000), here with hashed Diffie-Hellman keys.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.cipher.curve import POINT_BYTES, Key, Points, hashed_points, random_points
from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.randomness import SEED_BYTES

Seeds = NDArray[np.uint8]  # (..., SEED_BYTES)

_DOMAIN = b"ppdt base transfer"


def base_transfers(link: Link, other: str, choices: NDArray[np.uint8]) -> tuple[Seeds, Seeds]:
    """Random transfers both ways, in one round.

    Gives: each holder, its choice bits. Learns: each, the (choices, 2) pairs of seeds that it
    offered, and the one that it chose of each of the other's pairs.

    A chooser sends two points, and knows the logarithm of only the one that it wants. The two
    have the same distribution. Each seed is a hash of the sender's secret times one of them.
    """
    count, generator = len(choices), hashed_points([b"generator"], _DOMAIN)
    sending, choosing = Key(), [Key() for _ in range(count)]
    own_point = sending.encrypt(generator)
    own_pairs = random_points(2 * count).reshape(count, 2, POINT_BYTES).copy()
    own_pairs[np.arange(count), choices] = [key.encrypt(generator)[0] for key in choosing]
    link.send(other, Hidden.CIPHERTEXT, own_point, own_pairs)
    point, pairs = link.receive_like(other, Hidden.CIPHERTEXT, [own_point, own_pairs])

    offered = [
        [_seed(own_point, number, side, shared) for side, shared in enumerate(pair)]
        for number, pair in enumerate(sending.encrypt(pairs))
    ]
    chosen = [
        _seed(point, number, side, key.encrypt(point))
        for number, (key, side) in enumerate(zip(choosing, choices.tolist(), strict=True))
    ]
    return np.array(offered), np.array(chosen)


def _seed(senders_point: Points, number: int, side: int, shared: Points) -> Seeds:
    parts = _DOMAIN, senders_point.tobytes(), number.to_bytes(2), bytes([side]), shared.tobytes()
    return np.frombuffer(hashlib.sha256(b"".join(parts)).digest()[:SEED_BYTES], np.uint8)

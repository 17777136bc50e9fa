"""A commutative cipher: multiplication by a secret scalar on the curve P-256.

Encrypting under a and then b equals encrypting under b and then a. A point is its x coordinate
alone, which loses nothing, since x(kP) = x(-kP). Security rests on decisional Diffie-Hellman.
"""

import hashlib
import itertools
import os
import secrets
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from cryptography.hazmat.primitives.asymmetric import ec
from numpy.typing import NDArray

from ppdt_core.errors import RefusedError

Points = NDArray[np.uint8]  # (..., POINT_BYTES)

POINT_BYTES = 32
PAYLOAD_BYTES = 30
_CURVE = ec.SECP256R1()
_BATCH = 256


class Key:
    """A fresh secret scalar. Use one for one protocol run: equal inputs give equal outputs.

    `checkpoint` is called between batches, and raises to stop work that is no longer wanted.
    """

    def __init__(self, checkpoint: Callable[[], None] = lambda: None) -> None:
        self._scalar = 1 + secrets.randbelow(_CURVE.group_order - 1)
        self._checkpoint = checkpoint

    def encrypt(self, points: Points) -> Points:
        return self._multiply(points, self._scalar)

    def decrypt(self, points: Points) -> Points:
        return self._multiply(points, self._inverse())

    def replace(self, old: "Key", points: Points) -> Points:
        """Take off `old` and put on this key, for the cost of one operation."""
        return self._multiply(points, self._scalar * old._inverse() % _CURVE.group_order)

    def _inverse(self) -> int:
        return pow(self._scalar, -1, _CURVE.group_order)

    def _multiply(self, points: Points, scalar: int) -> Points:
        key, flat = ec.derive_private_key(scalar, _CURVE), points.reshape(-1, POINT_BYTES)

        def multiply_batch(start: int) -> bytes:
            self._checkpoint()
            batch = flat[start : start + _BATCH]
            return b"".join(key.exchange(ec.ECDH(), _parse(x.tobytes())) for x in batch)

        try:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                product = b"".join(pool.map(multiply_batch, range(0, len(flat), _BATCH)))
        except ValueError:
            raise RefusedError(
                "A party sent a ciphertext that is not on the curve.",
                fix="Check that every party runs the same version of ppdt, then start again.",
                shareable=True,
            ) from None
        return as_points(product).reshape(points.shape)


def as_points(data: bytes) -> Points:
    return np.frombuffer(data, np.uint8).reshape(-1, POINT_BYTES)


def embed(payload: bytes) -> bytes:
    """The point whose x is the least possible counter followed by `payload`."""
    candidates = (counter.to_bytes(2) + payload for counter in itertools.count())
    return next(filter(_on_curve, candidates))


def hashed_points(items: Iterable[bytes], domain: bytes) -> Points:
    """A point for each item, whose logarithm nobody knows. Decrypting cannot give the item."""

    def point(item: bytes) -> bytes:
        prefixes = (domain + counter.to_bytes(2) for counter in itertools.count())
        return next(x for p in prefixes if _on_curve(x := hashlib.sha256(p + item).digest()))

    return as_points(b"".join(map(point, items)))


def random_points(count: int) -> Points:
    """Points that cannot be told from ciphertexts."""
    candidates = iter(lambda: os.urandom(POINT_BYTES), None)
    points = (x for x in candidates if _on_curve(x))
    return as_points(b"".join(itertools.islice(points, count)))


def _parse(x: bytes) -> ec.EllipticCurvePublicKey:
    return ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, b"\x02" + x)


def _on_curve(x: bytes) -> bool:
    try:
        _parse(x)
    except ValueError:
        return False
    return True

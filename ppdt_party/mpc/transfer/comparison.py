"""Signs and bits of shared numbers, from the carries of adding the two shares.

Sources: the tree over hexadecimal digits is the millionaires' protocol of Rathee et al.,
"CrypTFlow2" (CCS 2020). A carry for one AND: Kolesnikov, Sadeghi and Schneider, "Improved Garbled
Circuit Building Blocks" (CANS 2009).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.words import Unsigned, Words, prefix_stages, shifted_down
from ppdt_party.mpc.transfer.products import DIGIT_BITS, Bits, Pair

# For a digit, the other digits with which it makes a carry, and the one that passes a carry on.
_CARRIES = np.array([(0xFFFF0000 >> own & 0xFFFF) | 1 << 31 - own for own in range(16)], np.uint32)
_DIGITS_AT_ONCE = 1 << 20


def is_negative(pair: Pair, x: Words, bits: int, drop: int) -> Bits:
    """`Engine.is_negative`, for a flat array."""
    x = shifted_down(x, drop, first=pair.is_first)
    return _bit(x, bits - drop) ^ _carry_into(pair, x, bits - drop)


def bits_of(pair: Pair, x: Unsigned, low: int, count: int) -> list[Bits]:
    """XOR shares of `count` bits of a flat array from bit `low` on. A round for each."""
    own = [_bit(x, place) for place in range(low, low + count)]
    none = [np.zeros(len(x), np.uint8)] * count
    a, b = (own, none) if pair.is_first else (none, own)
    carries = _ripple(pair, a[:-1], b[:-1], _carry_into(pair, x, low))
    return list(map(np.bitwise_xor, own, carries))


def wires_of(pair: Pair, x: Words, low: int, count: int) -> Bits:
    """`Engine.wires_of`, for a flat array.

    A prefix network finds the carry into every digit, and then all digits ripple at once.
    """
    digits, lowest = -(-(low + count) // DIGIT_BITS), low // DIGIT_BITS
    shifts = DIGIT_BITS * np.arange(digits, dtype=np.uint64)[:, None]
    own = (x >> shifts).astype(np.uint8) & np.uint8(15)
    carries = np.zeros((digits, len(x)), np.uint8)
    if digits > 1:
        spans = pair.entries(_CARRIES, own[:-1].reshape(-1)).reshape(digits - 1, -1, 2)
        for pairs in prefix_stages(digits - 1):
            upper, lower = np.array(pairs).T
            spans[upper] = _joined(pair, spans[lower], spans[upper])
        carries[1:] = spans[..., 0]

    own_bits = [_bit(own[lowest:], place) for place in range(DIGIT_BITS)]
    none = [np.zeros_like(own[lowest:])] * DIGIT_BITS
    a, b = (own_bits, none) if pair.is_first else (none, own_bits)
    sums = np.bitwise_xor(own_bits, _ripple(pair, a[:-1], b[:-1], carries[lowest:]))
    first = low % DIGIT_BITS
    return np.asarray(sums.swapaxes(0, 1).reshape(-1, len(x))[first : first + count])


def label_exceeds(pair: Pair, a: Unsigned, b: Unsigned, bits: int) -> Bits:
    """a > b exactly if adding the complement of b to a makes a carry."""
    complement = ~b if pair.is_first else b
    wires = ([_bit(each, place) for place in range(bits)] for each in (a, complement))
    return _ripple(pair, next(wires), next(wires), np.zeros(len(a), np.uint8))[-1]


def all_of(pair: Pair, bits: Bits) -> Bits:
    """The AND along the first axis, in log2 of its length rounds."""
    while half := len(bits) // 2:
        bits = np.concatenate([pair.and_(bits[:half], bits[half : 2 * half]), bits[2 * half :]])
    return np.asarray(bits[0])


def _ripple(pair: Pair, a: Sequence[Bits], b: Sequence[Bits], carry: Bits) -> list[Bits]:
    """The carry into each place of a + b, and the one out of the last."""
    carries = [carry]
    for left, right in zip(a, b, strict=True):
        carries.append(carry := carry ^ pair.and_(left ^ carry, right ^ carry))
    return carries


def _carry_into(pair: Pair, x: Unsigned, place: int) -> Bits:
    digits, carries = -(-place // DIGIT_BITS), np.zeros(len(x), np.uint8)
    if not digits:
        return carries
    step, spare = _DIGITS_AT_ONCE // digits, np.uint64(digits * DIGIT_BITS - place)
    shifts = DIGIT_BITS * np.arange(digits, dtype=np.uint64)[:, None]
    for part in (slice(first, first + step) for first in range(0, len(x), step)):
        own = (x[part].astype(np.uint64) << spare >> shifts).astype(np.uint8) & np.uint8(15)
        # (digits, values, 2): whether each makes a carry, and whether it passes one on.
        spans = pair.entries(_CARRIES, own.reshape(-1)).reshape(digits, -1, 2)
        while paired := len(spans) // 2 * 2:
            joined = _joined(pair, spans[:paired:2], spans[1:paired:2])
            spans = np.concatenate([joined, spans[paired:]])
        carries[part] = spans[0, :, 0]
    return carries


def _joined(pair: Pair, lower: NDArray[np.bool_], upper: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Two neighbouring spans of digits as one. The last axis is: makes a carry, passes one on."""
    passes = upper[..., 1].reshape(-1).view(np.uint8)
    joined = pair.keep_xor(passes, lower.reshape(-1, 2)).reshape(lower.shape)
    joined[..., 0] ^= upper[..., 0]
    return joined


def _bit(x: Unsigned, place: int) -> Bits:
    return (x >> place).astype(np.uint8) & np.uint8(1)

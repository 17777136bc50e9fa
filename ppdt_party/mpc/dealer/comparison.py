"""Signs and bits of shared numbers.

A number is opened under a mask, so it is (opened - mask). That subtraction is done in
hexadecimal. The dealer shares each digit of the mask as a one-hot, which makes any fact about
one digit's difference local. Only the borrows between digits need gates.

Sources: the masked opening is from Escudero, Ghosh, Keller, Rachuri and Scholl, "Improved
Primitives for MPC over Mixed Arithmetic-Binary Circuits" (CRYPTO 2020). The tree over digits is
from Rathee et al., "CrypTFlow2" (CCS 2020), with dealt one-hots in place of oblivious transfer.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.dealer.arithmetic import open_masked
from ppdt_party.mpc.dealer.boolean import all_carries, and_gates, last_carry, negate
from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.sharing.words import (
    Lanes,
    Unsigned,
    Words,
    byte_count,
    numbers_of,
    pack,
    unpack,
)

_D = np.arange(-15, 16)  # every difference of two digits
_LOWER, _TOP = slice(-1), slice(-1, None)


class _DigitDifferences:
    """For each low digit of each value, shares of a one-hot of (opened digit - mask digit)."""

    def __init__(self, dealing: Dealing, opened: Words, mask: Words, digits: int) -> None:
        self._blank = np.zeros((digits, byte_count(mask.size)), np.uint8)
        one_hot = dealing.share_xor(
            lambda: np.uint16(0x8000) >> _digits(mask, digits), (digits, mask.size), np.uint16
        )
        self._one_hot = None  # bit 16 + d stands for the difference d
        if not dealing.is_dealer:
            self._one_hot = one_hot.astype(np.uint32) << (_digits(opened, digits) + np.uint8(1))

    def where(self, holds: NDArray[Any], places: slice = slice(None)) -> list[Lanes]:
        """A wire for each place: whether its difference is one of the `_D` that `holds` marks."""
        if self._one_hot is None:
            return list(self._blank[places])
        positions = np.uint32((1 << (16 + _D[holds != 0])).sum())
        return list(np.packbits(np.bitwise_count(self._one_hot[places] & positions) & 1, axis=-1))


def is_negative(dealing: Dealing, x: Words, bits: int = 63, drop: int = 0) -> Unsigned:
    """`Engine.is_negative`. Three rounds."""
    digits = (bits - drop) // 4 + 1
    drop = min(drop, 64 - 4 * digits)
    digit = _DigitDifferences(dealing, *open_masked(dealing, x, drop, 4 * digits), digits)
    # The top digit's "carry" is the sign: what it would be, and whether a borrow flips it.
    generates = digit.where(_D < 0, _LOWER) + digit.where(_D % 16 >= 8, _TOP)
    propagates = digit.where(_D == 0, _LOWER) + digit.where(_D % 8 == 0, _TOP)
    return unpack(last_carry(dealing, generates, propagates), x.shape)


def decompose(dealing: Dealing, opened: Words, mask: Words, digits: int) -> list[Lanes]:
    """The low 4 * `digits` bits of (opened - mask), lowest first. log2(digits) + 1 rounds."""
    digit = _DigitDifferences(dealing, opened, mask, digits)

    def bit_wires(values: NDArray[np.int64]) -> list[Lanes]:
        planes = [digit.where(values >> bit & 1) for bit in range(4)]
        return [plane[place] for place in range(digits) for plane in planes]

    bits = bit_wires(_D)
    if digits == 1:
        return bits
    flipped_by_borrow = bit_wires(_D ^ (_D - 1))[4:]
    borrows = all_carries(dealing, digit.where(_D < 0, _LOWER), digit.where(_D == 0, _LOWER))
    terms = [(bit // 4, len(borrows) + bit) for bit in range(len(flipped_by_borrow))]
    flips = and_gates(dealing, borrows + flipped_by_borrow, terms)
    return bits[:4] + [bit ^ flip for bit, flip in zip(bits[4:], flips, strict=True)]


def bits_of(dealing: Dealing, x: Words, low: int, count: int) -> NDArray[np.uint16]:
    """`Engine.bits_of`. Five rounds for 32 bits."""
    return numbers_of(_lanes_of(dealing, x, low, count), x.size).reshape(x.shape)


def wires_of(dealing: Dealing, x: Words, low: int, count: int) -> Unsigned:
    """`Engine.wires_of`."""
    return np.stack([unpack(lanes, x.shape) for lanes in _lanes_of(dealing, x, low, count)])


def _lanes_of(dealing: Dealing, x: Words, low: int, count: int) -> list[Lanes]:
    digits = -(-(low + count) // 4)
    return decompose(dealing, *open_masked(dealing, x, 0, 4 * digits), digits)[low : low + count]


def label_exceeds(dealing: Dealing, a: Unsigned, b: Unsigned, bits: int) -> Unsigned:
    """Whether a > b in their low `bits` bits, for XOR-shared words. 1 + log4(bits) rounds."""
    ones = [pack((a >> bit & 1).astype(np.uint8)) for bit in range(bits)]
    zeros = [negate(dealing, pack((b >> bit & 1).astype(np.uint8))) for bit in range(bits)]
    greater = and_gates(dealing, ones + zeros, [(bit, bits + bit) for bit in range(bits)])
    equal = [one ^ zero for one, zero in zip(ones, zeros, strict=True)]
    return unpack(last_carry(dealing, greater, equal), a.shape)


def _digits(values: Words, digits: int) -> NDArray[np.uint8]:
    octets = np.ascontiguousarray(values).reshape(-1, 1).view(np.uint8)
    result = np.empty((digits, values.size), np.uint8)
    for place in range(0, digits, 2):
        octet = octets[:, place // 2].copy()
        result[place : place + 2] = (octet & 15, octet >> 4)[: digits - place]
    return result

"""Bare arrays of words and bits, and how they are laid out on the wire (little-endian)."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Unsigned = NDArray[np.unsignedinteger[Any]]
Words = NDArray[np.uint64]  # numbers modulo 2**64
Lanes = NDArray[np.uint8]  # bits, eight to a byte along the last axis


def words(integers: ArrayLike) -> Words:
    """Signed integers in two's complement."""
    return np.asarray(integers).astype(np.int64).view(np.uint64)


def fixed(reals: ArrayLike, fraction_bits: int) -> Words:
    return words(np.rint(np.ldexp(reals, fraction_bits)))


def shifted_down(share: Words, drop: int, *, first: bool) -> Words:
    """A share of x / 2**drop, modulo 2**(64 - drop).

    One holder rounds its share down and the other up. So the quotient is exact when it is whole,
    and is otherwise rounded up or down at random.
    """
    return share >> np.uint64(drop) if first else -(-share >> np.uint64(drop))


def byte_count(bits: int) -> int:
    return -(-bits // 8)


def narrow(values: Words, bits: int) -> NDArray[np.uint8]:
    """The whole bytes that hold each word's low `bits`."""
    flat = np.ascontiguousarray(values).reshape(-1)
    return np.ascontiguousarray(flat.view(_low_bytes(bits))["low"]).view(np.uint8)


def widen(data: NDArray[np.uint8], bits: int, shape: Sequence[int]) -> Words:
    values = np.zeros(shape, np.uint64)
    low = values.reshape(-1).view(_low_bytes(bits))["low"]
    low[:] = data.view(low.dtype)
    return values


@cache
def _low_bytes(bits: int) -> np.dtype[np.void]:
    return np.dtype({"names": ["low"], "formats": [f"V{byte_count(bits)}"], "itemsize": 8})


def pack(bits: Unsigned) -> Lanes:
    return np.packbits(bits.reshape(-1))


def unpack(lanes: Lanes, shape: Sequence[int]) -> NDArray[np.uint8]:
    return np.unpackbits(lanes, count=math.prod(shape)).reshape(shape)


def pack_wires(bits: Unsigned) -> Lanes:
    """`pack` for each entry of the first axis."""
    return np.packbits(bits.reshape(len(bits), math.prod(bits.shape[1:])), axis=1)


def unpack_wires(lanes: Lanes, shape: Sequence[int]) -> NDArray[np.uint8]:
    return np.unpackbits(lanes, axis=1, count=math.prod(shape)).reshape(len(lanes), *shape)


def positions_in_groups(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """0, 1, ... within each of consecutive groups."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def numbers_of(wires: Iterable[Lanes], count: int) -> NDArray[np.uint16]:
    """From a wire for each bit, lowest first."""
    numbers = np.zeros(count, np.uint16)
    for place, wire in enumerate(wires):
        numbers |= np.unpackbits(wire, count=count) * np.uint16(1 << place)
    return numbers


def prefix_stages(size: int) -> Iterator[list[tuple[int, int]]]:
    """Sklansky's prefix network: at each stage, which position absorbs which earlier one."""
    for stage in range((size - 1).bit_length()):
        yield [(high, (high >> stage << stage) - 1) for high in range(size) if high >> stage & 1]

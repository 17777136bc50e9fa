"""The kinds of share. They are not arrays, so neither mypy nor NumPy takes one for a public value.

An instance is one holder's part of a secret array, and `local` is that part. Its methods are the
operations that need no message, and both holders apply each of them alike. Only code under `mpc`
looks at `local`, and only reveal.py turns shares into values.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.metrics.calculator import Tables, weighted_sums
from ppdt_party.mpc.randomness import Stream
from ppdt_party.mpc.sharing.words import Unsigned, Words

Sizes = NDArray[np.int64]  # the lengths of consecutive groups along the first axis

# A sum of this many one-hots leaves the top bit of its byte clear, which `Engine.lift` needs.
MAX_GROUP = 127


class Shared(ABC):
    """Shares of any kind. They can be indexed, reshaped and joined end to end as arrays can."""

    def __init__(self, local: NDArray[Any]) -> None:
        self.local = local

    # This stops NumPy from taking shares for an array. It is hidden from mypy, which would accept
    # anything that has the method as an array.
    if not TYPE_CHECKING:

        def __array__(self, *_: object, **__: object) -> None:
            raise TypeError("shares are not public values")

    @abstractmethod
    def combined_with(self, other: Unsigned) -> Unsigned:
        """The secret, given the other holder's `local`."""

    @abstractmethod
    def redrawn(self, common: Stream, *, first: bool) -> Self:
        """New shares of the same secret, masked from the holders' common stream.

        Either share alone is uniformly random to anyone who lacks that stream.
        """

    def with_local(self, local: NDArray[Any]) -> Self:
        """Shares of the same kind as these, with other contents."""
        return type(self)(local)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.local.shape

    def __len__(self) -> int:
        return len(self.local)

    def __iter__(self) -> Iterator[Self]:
        return map(self.with_local, self.local)

    def __getitem__(self, index: Any) -> Self:
        return self.with_local(self.local[index])

    def __setitem__(self, index: Any, shares: Self) -> None:
        self.local[index] = shares.local

    def blank(self, length: int) -> Self:
        """Shares of zeros, of this length along the first axis."""
        return self.with_local(np.zeros((length, *self.shape[1:]), self.local.dtype))

    def copy(self) -> Self:
        return self.with_local(self.local.copy())

    def reshape(self, *shape: int) -> Self:
        return self.with_local(self.local.reshape(shape))

    def transpose(self) -> Self:
        return self.with_local(self.local.T)

    def broadcast_to(self, shape: Sequence[int]) -> Self:
        return self.with_local(np.broadcast_to(self.local, tuple(shape)))

    def repeat(self, times: Sizes) -> Self:
        return self.with_local(self.local.repeat(times, axis=0))

    def split(self, sizes: Sequence[int]) -> list[Self]:
        return list(map(self.with_local, np.split(self.local, np.cumsum(sizes[:-1]))))

    @classmethod
    def concatenate(cls, parts: Sequence[Self], axis: int = 0) -> Self:
        return parts[0].with_local(np.concatenate([each.local for each in parts], axis))

    @classmethod
    def stack(cls, parts: Sequence[Self], axis: int = 0) -> Self:
        return parts[0].with_local(np.stack([each.local for each in parts], axis))


class _Additive(Shared):
    """Shares whose two parts add up to the secret, modulo the size of their unsigned type."""

    def combined_with(self, other: Unsigned) -> Unsigned:
        return np.asarray(self.local + other)

    def redrawn(self, common: Stream, *, first: bool) -> Self:
        mask = common.draw(self.shape, self.local.dtype.type)
        return self.with_local(self.local + mask if first else self.local - mask)

    def __add__(self, other: Self) -> Self:
        return self.with_local(self.local + other.local)

    def __sub__(self, other: Self) -> Self:
        return self.with_local(self.local - other.local)

    def __neg__(self) -> Self:
        return self.with_local(-self.local)


class Shares(_Additive):
    """Additive shares of numbers modulo 2**64."""

    @classmethod
    def zeros(cls, *shape: int) -> Self:
        return cls(np.zeros(shape, np.uint64))

    def __mul__(self, public: Words | int) -> Self:
        return self.with_local(self.local * public)

    def __imul__(self, public: Words | int) -> Self:
        self.local *= public
        return self

    def __lshift__(self, public: Words | int) -> Self:
        return self.with_local(self.local << public)

    def sum(self, axis: int) -> Self:
        return self.with_local(self.local.sum(axis=axis))

    def cumsum(self) -> Self:
        return self.with_local(self.local.cumsum(axis=0))

    def group_sums(self, sizes: Sizes) -> Self:
        """The sum of each group of consecutive rows. No group may be empty."""
        return self.with_local(np.add.reduceat(self.local, np.cumsum(sizes) - sizes, axis=0))

    def weighted_sums(self, public: Tables) -> Self:
        """(tables, vectors, rows): each shared vector times each row of each public table."""
        return self.with_local(weighted_sums(self.local, public))

    def octets(self) -> "Octets":
        """Shares of the same numbers modulo 256."""
        return Octets(self.local.astype(np.uint8))

    def low_bits(self, count: int) -> "Residues":
        """Shares of the same numbers modulo 2**count, where `count` is below 31."""
        return Residues((self.local % np.uint64(1 << count)).astype(np.uint32), 1 << count)


class Octets(_Additive):
    """Additive shares of numbers modulo 256, such as rows of one-hots."""

    @classmethod
    def zeros(cls, *shape: int) -> Self:
        return cls(np.zeros(shape, np.uint8))

    def row_sums(self, factors: NDArray[np.uint8]) -> Self:
        """Of each row's entries, each multiplied by its column's public factor."""
        return self.with_local(np.einsum("ij->i", self.local * factors))

    def sum_groups(
        self, rows: NDArray[np.intp], starts: NDArray[np.intp], sizes: NDArray[np.intp]
    ) -> Self:
        """For each group, the sum of the rows at rows[start : start + size].

        The groups are taken largest first, and each step adds one more member to all the groups
        that still have one. So there is a NumPy call for each member, and not for each group.
        """
        sums = np.empty((len(starts), self.shape[1]), np.uint8)
        by_size = np.argsort(-sizes, kind="stable")
        step = max(1, (1 << 17) // self.shape[1])  # to stay in the processor's cache
        for first in range(0, len(starts), step):
            groups = by_size[first : first + step]
            start, size = starts[groups], sizes[groups]
            total = self.local.take(rows[start], axis=0)
            still_going = np.searchsorted(-size, -np.arange(1, size[0]))
            for member, count in enumerate(still_going.tolist(), start=1):
                total[:count] += self.local.take(rows[start[:count] + member], axis=0)
            sums[groups] = total
        return self.with_local(sums)

    def parity(self) -> "XorShares":
        """Shares of each number's lowest bit."""
        return XorShares(self.local & np.uint8(1))


class Residues(Shared):
    """Additive shares, modulo `modulus`, of a column of numbers that are all below `size`.

    The array's type must be wide enough for the sum of two shares.
    """

    def __init__(self, local: NDArray[Any], modulus: int, size: int | None = None) -> None:
        super().__init__(local)
        self.modulus, self.size = modulus, size or modulus

    def with_local(self, local: NDArray[Any]) -> Self:
        return type(self)(local, self.modulus, self.size)

    def combined_with(self, other: Unsigned) -> Unsigned:
        total = self.local + other
        # This is total % modulus without a division. If the total is below the modulus, the
        # subtraction wraps round to a larger number, and the minimum keeps the total.
        return np.asarray(np.minimum(total, total - total.dtype.type(self.modulus)))

    def redrawn(self, common: Stream, *, first: bool) -> Self:
        mask = common.below(self.modulus, len(self)).astype(self.local.dtype)
        return self.with_local(self.combined_with(mask if first else self.modulus - mask))

    def __add__(self, other: Self) -> Self:
        return self.with_local(self.combined_with(other.local))

    def times(self, factor: int) -> Self:
        """The same numbers times `factor`, under a modulus that is so many times as large."""
        modulus = self.modulus * factor
        word = np.min_scalar_type(2 * modulus)
        return type(self)(self.local.astype(word) * word.type(factor), modulus, self.size * factor)

    def bits(self) -> "XorShares":
        """The reverse of `XorShares.residues`."""
        return XorShares(self.local.astype(np.uint8))

    def narrowed(self, size: int) -> Self:
        """The same numbers, modulo the least power of two that holds those below `size`.

        The present modulus must be a power of two as well.
        """
        modulus = 1 << (size - 1).bit_length()
        return type(self)(
            (self.local % modulus).astype(np.min_scalar_type(2 * modulus)), modulus, size
        )

    def widened(self) -> Shares:
        """64-bit shares whose secrets are right only in the bits below the modulus.

        The modulus must be a power of two.
        """
        return Shares(self.local.astype(np.uint64))


class XorShares(Shared):
    """Shares whose two parts XOR to the secret.

    The secrets are either bits, each in a byte of its own, or labels: words of several bits.
    """

    @classmethod
    def zeros(cls, *shape: int, word: type[np.unsignedinteger[Any]] = np.uint64) -> Self:
        return cls(np.zeros(shape, word))

    def combined_with(self, other: Unsigned) -> Unsigned:
        return np.asarray(self.local ^ other)

    def redrawn(self, common: Stream, *, first: bool) -> Self:
        return self.with_local(self.local ^ common.draw(self.shape, self.local.dtype.type))

    def __xor__(self, other: Self) -> Self:
        return self.with_local(self.local ^ other.local)

    def __and__(self, public: int) -> Self:
        return self.with_local(self.local & public)

    def __lshift__(self, public: int) -> Self:
        return self.with_local(self.local << public)

    def __rshift__(self, public: int) -> Self:
        return self.with_local(self.local >> public)

    def astype(self, word: type[np.unsignedinteger[Any]]) -> Self:
        return self.with_local(self.local.astype(word))

    def group_xors(self, sizes: Sizes) -> Self:
        """The XOR of each group of consecutive rows. No group may be empty."""
        return self.with_local(np.bitwise_xor.reduceat(self.local, np.cumsum(sizes) - sizes))

    def running_xors(self) -> Self:
        """The XOR of each row and all before it."""
        return self.with_local(np.bitwise_xor.accumulate(self.local))

    def residues(self) -> Residues:
        """A column of shared bits as shares modulo 2, which is what they already are."""
        return Residues(self.local, 2)

    def choose(self, public: Unsigned) -> Self:
        """From shared bits, labels that are `public` where the bit is 1, and 0 elsewhere."""
        return self.with_local(self.local * public)

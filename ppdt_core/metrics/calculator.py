"""Exact arithmetic on arrays of whole numbers, which is the same in the clear and on shares.

KS, the calibration slope and the deciles are each written once, for a `Calculator`. So a steward's
own figures, those of `plain` and those that the holders open agree to the last bit. The code never
branches on a number, and every loop has a fixed length.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppdt_core.limits import MAX_POOLED_ROWS

COUNT_BITS = MAX_POOLED_ROWS.bit_length()

Words = NDArray[np.uint64]  # numbers modulo 2**64
Tables = NDArray[np.float32]  # public whole numbers from 0 to 2**24, which are exact in it


class Numbers(Protocol):
    """What both `Words` and shares of them can do without a message."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: Any) -> Self: ...
    def __add__(self, other: Self) -> Self: ...
    def __sub__(self, other: Self) -> Self: ...
    def __neg__(self) -> Self: ...
    def __mul__(self, public: Words | int) -> Self: ...
    def sum(self, axis: int) -> Self: ...
    def reshape(self, *shape: int) -> Self: ...
    def transpose(self) -> Self: ...


N = TypeVar("N", bound=Numbers)


class Calculator(Protocol[N]):
    def constant(self, public: ArrayLike) -> N: ...

    def stack(self, parts: Sequence[N], axis: int = 0) -> N: ...

    def concatenate(self, parts: Sequence[N], axis: int = 0) -> N: ...

    def running(self, x: N) -> N:
        """The cumulative sums along the first axis."""

    def weighted(self, x: N, tables: Tables) -> N:
        """As `weighted_sums`."""

    def multiply(self, a: N, bits: int, b: N) -> N:
        """With broadcasting, for |a| < 2**bits."""

    def shifted(self, x: N, drop: int) -> N:
        """x >> drop, for |x| < 2**61."""

    def kept(self, test: N, bits: int, *numbers: N) -> N:
        """The numbers, stacked, where `test` is negative, and 0 elsewhere. |test| < 2**bits."""

    def divided(self, part: N, whole: N, base: int, places: int, bits: int) -> tuple[N, N]:
        """Long division of vectors, as in ppdt_party/figures/ratios.py."""

    def side_by_side(self, *parts: Callable[[], N]) -> list[N]:
        """Independent parts of the work, which on shares take the rounds of the longest."""


class _InTheClear:
    def constant(self, public: ArrayLike) -> Words:
        return signed_words(public)

    def stack(self, parts: Sequence[Words], axis: int = 0) -> Words:
        return np.stack(parts, axis)

    def concatenate(self, parts: Sequence[Words], axis: int = 0) -> Words:
        return np.concatenate(parts, axis)

    def running(self, x: Words) -> Words:
        return x.cumsum(axis=0)

    def weighted(self, x: Words, tables: Tables) -> Words:
        return weighted_sums(x, tables)

    def multiply(self, a: Words, bits: int, b: Words) -> Words:
        return a * b

    def shifted(self, x: Words, drop: int) -> Words:
        return signed_words(x.astype(np.int64) >> drop)

    def kept(self, test: Words, bits: int, *numbers: Words) -> Words:
        is_negative = test >> np.uint64(63)
        return np.stack([each * is_negative for each in numbers])

    def divided(
        self, part: Words, whole: Words, base: int, places: int, bits: int
    ) -> tuple[Words, Words]:
        quotient = np.zeros_like(part)
        for _ in range(places):
            digit = np.minimum(part * base // np.maximum(whole, 1), base - 1)
            quotient = signed_words(quotient * base + digit)
            part = signed_words(part * base - digit * whole)
        return quotient, part

    def side_by_side(self, *parts: Callable[[], Words]) -> list[Words]:
        return [part() for part in parts]


IN_THE_CLEAR: Calculator[Any] = _InTheClear()


def signed_words(integers: ArrayLike) -> Words:
    return np.asarray(integers).astype(np.int64).view(np.uint64)


def weighted_sums(x: Words, tables: Tables) -> Words:
    """(tables, vectors, rows): each vector of x times each row of each table, modulo 2**64.

    NumPy multiplies matrices of floats many times faster than those of integers. So each word is
    cut into four pieces of 16 bits. A sum of at most 2**13 terms is below 2**53, and so exact.
    """
    assert x.shape[1] <= 2**13
    shifts = np.arange(0, 64, 16, dtype=np.uint64)[:, None, None]
    pieces = (x >> shifts & np.uint64(0xFFFF)).reshape(-1, x.shape[1]).astype(np.float64)
    sums = np.empty((len(tables), len(x), tables.shape[1]), np.uint64)
    for table, out in zip(tables, sums, strict=True):
        of_pieces = signed_words(pieces @ table.astype(np.float64).T).reshape(-1, *out.shape)
        (of_pieces << shifts).sum(axis=0, out=out)
    return sums


def is_negative(calc: Calculator[N], test: N, bits: int) -> N:
    """1 where it is, and 0 elsewhere."""
    return calc.kept(test, bits, calc.constant(1))[0]


def sums_below(calc: Calculator[N], x: N, ends: NDArray[np.intp]) -> N:
    """For each of the `ends`, the sum of the entries before it along the first axis."""
    return calc.concatenate([x[:1] * 0, calc.running(x)])[ends]


def chosen(calc: Calculator[N], options: N, tests: N, bits: int) -> N:
    """The option whose position is the number of negative tests, which must all come first.

    `options` is (options, fields, searches), and `tests` is (options - 1, searches).
    """
    changes = options[1:] - options[:-1]
    fields = (changes[:, field] for field in range(options.shape[1]))
    return options[0] + calc.kept(tests, bits, *fields).sum(axis=1)


def bracket(calc: Calculator[N], table: N, target: N, bits: int, block: int, margin: int = 0) -> N:
    """The last entry whose first field is below the target, and the entry after it.

    `table` is (entries, fields, searches), and rises in its first field. A search first chooses one
    `block` of entries and then one entry, so it needs few comparisons. The result has a `margin` of
    further entries at each end, and so must the table.
    """
    _, fields, searches = table.shape
    for width in (block, 1) if block > 1 else (1,):
        starts = np.arange(0, len(table) - 1 - 2 * margin, width)
        blocks = table[starts[:, None] + np.arange(width + 1 + 2 * margin)]
        options, tests = blocks.reshape(len(blocks), -1, searches), blocks[1:, margin, 0] - target
        table = chosen(calc, options, tests, bits).reshape(-1, fields, searches)
    return table


def exp(x: NDArray[np.float64]) -> NDArray[np.float64]:
    """e**x for |x| < 300, to nine digits, with the same bits on every machine.

    Both holders must multiply their shares by the very same table. NumPy's own function differs
    between processors in its last bit, but adding, multiplying and dividing do not.
    """
    power = np.ones_like(x)
    for term in range(12, 0, -1):
        power = 1 + power * x / (1024 * term)
    for _ in range(10):
        power = power * power
    return power

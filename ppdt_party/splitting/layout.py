"""The public dimensions of a count table, and the fixed-point scale of its entries."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning.rules import many_valued
from ppdt_core.limits import MAX_COUNTS_PER_NODE, MAX_ROWS, MAX_ROWS_TIMES_CLASSES
from ppdt_core.model.counts import EPSILON
from ppdt_party.mpc.sharing.engine import UNIT_BITS
from ppdt_party.mpc.sharing.words import Words

Item = TypeVar("Item")

COUNTS_PER_BATCH = 500_000  # bounds a holder's memory, however wide a level is
_COUNTED_FOR_ONE_SCORED = 16  # so many slots can be counted in the memory that scoring one takes


@dataclass(frozen=True)
class Layout:
    """A count table is (slots, classes, nodes): each column's bins, then one slot for missing."""

    rows: int
    classes: int
    bins: tuple[int, ...]
    numeric: tuple[bool, ...]
    # In a layout made by `without`, the bins before any were left out.
    full_bins: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.slots * self.classes > MAX_COUNTS_PER_NODE:
            raise DataError(
                f"{self.slots:,} bins and {self.classes:,} classes make more than "
                f"{MAX_COUNTS_PER_NODE:,} counts a node, the limit.",
                fix="Lower --max-bins, or ignore columns that have many categories.",
                shareable=True,
            )
        if self.rows * self.classes > MAX_ROWS_TIMES_CLASSES:
            raise DataError(
                f"{self.rows:,} rows times {self.classes:,} classes is more than "
                f"{MAX_ROWS_TIMES_CLASSES:,}, the limit.",
                fix=f"Group the classes into {MAX_ROWS_TIMES_CLASSES // self.rows:,} or fewer, "
                "or train on a sample.",
                shareable=True,
            )

    def averaged(self, table_rows: int) -> NDArray[np.uint64]:
        """1 for each column that counts towards the average gain, and 0 for the others."""
        pairs = zip(self.full_bins or self.bins, self.numeric, strict=True)
        categories = [None if is_numeric else bins for bins, is_numeric in pairs]
        return np.logical_not(many_valued(categories, table_rows)).astype(np.uint64)

    @property
    def slots(self) -> int:
        return sum(self.bins) + len(self.bins)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Each column's first slot."""
        widths = np.array(self.bins, np.int64) + 1
        return np.cumsum(widths) - widths

    @property
    def _heaviest(self) -> int:
        """No node's weight exceeds this by 1 or more, even if every class weight is rounded up."""
        return self.rows if self.rows <= MAX_ROWS else self.rows + (self.rows >> 21)

    @property
    def whole_bits(self) -> int:
        """Bits of 10 * classes * weight, the largest whole number that scoring compares."""
        return (10 * self.classes * max(self._heaviest, 32)).bit_length()

    @property
    def fraction_bits(self) -> int:
        """The fraction bits of a count: at least 20, within the limits on rows and classes.

        Every count must also fit a double exactly. A party's sums then depend neither on their
        order nor, once pooled, on how the parties divide the rows.
        """
        return min(32, 62 - self.whole_bits, 53 - self._heaviest.bit_length())

    def rounded(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """The nearest weights that a count can hold exactly.

        Over thousands of rows a class weight's rounding outgrows the tolerance and would break
        ties. So trainers scale the class counts that they open back to the exact weights.
        """
        return np.ldexp(np.rint(np.ldexp(weights, self.fraction_bits)), -self.fraction_bits)

    def without(self, columns: Collection[int]) -> tuple["Layout", NDArray[np.intp] | slice]:
        """This layout with no bins in `columns`, so that they are not scored, and its old slots."""
        if not columns:
            return self, slice(None)
        bins = tuple(0 if n in columns else each for n, each in enumerate(self.bins))
        firsts = self.starts + self.bins - bins
        slots = [np.arange(first, first + n + 1) for first, n in zip(firsts, bins, strict=True)]
        return replace(self, bins=bins, full_bins=self.bins), np.concatenate(slots)

    def batches(self, nodes: Sequence[Item]) -> Iterator[Sequence[Item]]:
        """The nodes, in batches that are small enough to be scored together."""
        slots = max(self.slots, sum(self.full_bins) // _COUNTED_FOR_ONE_SCORED)
        size = max(1, COUNTS_PER_BATCH // (slots * self.classes))
        return (nodes[start : start + size] for start in range(0, len(nodes), size))

    def to_unit(self, weights: NDArray[np.float64]) -> Words:
        """The left shift that makes a node's counts fractions of 2**exponent."""
        return (UNIT_BITS - self.fraction_bits - exponents(weights)).astype(np.uint64)


def exponents(weights: NDArray[np.float64]) -> NDArray[np.int64]:
    """For each node, the exponent of a power of two that is safely above its weight."""
    return np.frexp(weights * (1 + EPSILON))[1].astype(np.int64)

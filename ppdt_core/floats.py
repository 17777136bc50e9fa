"""A short floating-point code for a whole number, by which a table of any function is indexed."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class FloatFormat:
    """A code is the position of the number's top bit, followed by the next `mantissa` bits.

    The lowest `low` bits of the number are ignored. What is left of a small number is its own code.
    """

    bits: int  # the numbers are below 2 to this power
    mantissa: int
    low: int = 0

    @property
    def octaves(self) -> int:
        return max(1, self.bits - self.low - self.mantissa + 1)

    @property
    def table_length(self) -> int:
        return 1 << self.mantissa + (self.octaves - 1).bit_length()

    def codes(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        """The numbers must be below 2**53, once their low bits are dropped."""
        kept = numbers >> self.low
        shifts = np.maximum(np.frexp(kept)[1].astype(np.int64) - self.mantissa - 1, 0)
        return np.asarray((shifts << self.mantissa) + (kept >> shifts))

    def middles(self) -> list[Fraction]:
        """For each code, the middle of the whole numbers that have it."""
        middles = []
        for code in range(self.table_length):
            shift = max((code >> self.mantissa) - 1, 0)
            first = code - (shift << self.mantissa) << shift + self.low
            middles.append(Fraction(2 * first + (1 << shift + self.low) - 1, 2))
        return middles

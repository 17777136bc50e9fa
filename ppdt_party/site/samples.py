"""What a description needs of one numeric column, in some of this party's own rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.pooled_schema import ranks_among
from ppdt_core.learning.round_cuts import Ranks

# From a unit and a pivot, the sums of x / unit - pivot and of its square, over the values x.
Deviations = Callable[[float, float], tuple[float, float]]


@dataclass(frozen=True)
class Sample:
    """The known values. Fractions keep the squares of very large and of tiny ones in range."""

    rows: int
    ranks: Ranks
    commonest: tuple[int, ...] = ()  # the rows of the two commonest values, the larger first
    mean: Fraction = Fraction()
    squares: Fraction = Fraction()  # the sum of the squared distances from the mean

    @classmethod
    def measured(
        cls,
        rows: int,
        ranks: Ranks,
        commonest: tuple[int, ...],
        ends: tuple[float, float],
        deviations: Deviations,
    ) -> Self:
        """The second pass measures from the mean, so that a large offset costs no digits."""
        unit = math.ldexp(1, math.frexp(max(map(abs, ends)))[1] - 1)
        pivot = ends[0] / unit
        pivot += deviations(unit, pivot)[0] / rows
        total, squares = map(Fraction, deviations(unit, pivot))
        mean = (Fraction(pivot) + total / rows) * Fraction(unit)
        squares = max(squares - total**2 / rows, Fraction()) * Fraction(unit) ** 2
        return cls(rows, ranks, commonest, mean, squares)

    @classmethod
    def of(cls, numbers: NDArray[np.float64]) -> Self:
        known = numbers[~np.isnan(numbers)]
        if not len(known):
            return cls(0, ranks_among(known))

        def deviations(unit: float, pivot: float) -> tuple[float, float]:
            distances = known / unit - pivot
            return float(distances.sum()), float((distances**2).sum())

        commonest = np.sort(np.unique(known, return_counts=True)[1])[::-1][:2]
        ends = float(known.min()), float(known.max())
        return cls.measured(
            len(known), ranks_among(known), tuple(commonest.tolist()), ends, deviations
        )

    def squares_about(self, centre: Fraction) -> Fraction:
        return self.squares + self.rows * (self.mean - centre) ** 2

    def rows_beyond(self, values: int, floor: int) -> int:
        """The rows that have none of so many commonest values. A rare value is never common.

        A party with only rare values cannot tell whether they are other parties' common ones. So
        its repeated values do not count towards the floor, but it never passes for having no rows.
        """
        commonest = self.commonest[:values]
        if commonest and commonest[0] < floor:
            return max(self.rows - sum(rows for rows in commonest if rows > 1), 1)
        return self.rows - sum(rows for rows in commonest if rows >= floor)

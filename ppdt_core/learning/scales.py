"""How large a column's numbers usually are in one table, which shows the unit that they are in.

Two tables are taken to measure a column on one scale if their `Span`s of it overlap. A span is of
the numbers' sizes, without their signs and without the zeros, which are the same in most units.
It reaches from the median down and up to the furthest of these:

1. A fifth of the median. No usual pair of units is closer, and periods of years stay together.
2. The quartiles. Among few rows it goes further, so that chance alone seldom parts two tables.
3. The first and last deciles, likewise, but no more than a factor of 3. Otherwise a long tail
   would hide even a factor of 100.

Each figure is one row's size, rounded to five bits. Counted from either end, that row's rank is at
least the floor.

Spans often overlap despite a factor under 10 in a widely spread column, such as incomes in two
currencies. They always do for a factor under 1.4.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppdt_core.learning.pooled_schema import ranks_among
from ppdt_core.learning.round_cuts import Ranks
from ppdt_core.tables.table import NumericColumn, distinct_numbers

# The *grade* of a size is the first bits of its double: the exponent, and four more.
GRADE_BITS = 15
_DROPPED_BITS = 63 - GRADE_BITS
_LAST_GRADE = 0x7FEF  # The next is that of infinity.
_GRADES_IN_A_BLOCK = 128

_FEWEST_ROWS = 20
_LEAST_REACH, _MOST_REACH = 1.2, 3.0
_STANDARD_ERRORS = 3  # of the median's rank
_DECILE_ERROR = 1.7  # A normal decile's standard error, times the root of the number of rows.

# So many of a column's different numbers, or all of them if they are fewer.
SomeNumbers = Callable[[int], NDArray[np.float64]]


class Span(NamedTuple):
    """The grades of the least and the greatest usual size."""

    low: int
    high: int

    def __str__(self) -> str:
        low, high = (f"{size:.2g}" for size in _sizes(self))
        return f"{float(low):g} to {float(high):g}"


def are_apart(one: Span | None, other: Span | None) -> bool:
    if one is None or other is None:
        return False
    return one.high < other.low or other.high < one.low


def span_in_memory(column: NumericColumn, floor: int) -> Span | None:
    return usual_span(
        ranks_among(column.numbers), lambda most: distinct_numbers(column)[:most], floor
    )


def usual_span(ranks: Ranks, some_numbers: SomeNumbers, floor: int) -> Span | None:
    """None if the numbers other than 0 are too few to show a scale, or are nearly all one.

    A database answers each call of `ranks` with a pass over the table, so the calls are few: one
    finds each figure's block of grades, and the next its grade.
    """
    blocks = np.arange(_GRADES_IN_A_BLOCK, _LAST_GRADE, _GRADES_IN_A_BLOCK)
    below_blocks = _rows_below(ranks, blocks)
    zeros = int(below_blocks[0])  # It has the sizes below 1e-305 too.
    rows = int(ranks(np.array([np.inf]))[0]) - zeros
    if rows < max(_FEWEST_ROWS, 4 * floor):
        return None

    by_chance = int((rows - _STANDARD_ERRORS * math.sqrt(rows)) / 2)
    tail, core = (max(rank, floor, 2) for rank in (rows // 10, min(rows // 4, by_chance)))
    wanted = zeros + np.array([tail, core, (rows + 1) // 2, rows + 1 - core, rows + 1 - tail])
    firsts = blocks[np.searchsorted(below_blocks, wanted) - 1]
    probes = np.minimum(firsts[:, None] + np.arange(1, _GRADES_IN_A_BLOCK), _LAST_GRADE)
    grades = firsts + (_rows_below(ranks, probes) < wanted[:, None]).sum(axis=1)
    low_tail, low_core, median, high_core, high_tail = _sizes(grades)
    if low_tail == high_tail and _is_nearly_constant(ranks, some_numbers, rows, max(floor, 2)):
        return None

    down, up = (_reach(ratio, tail, rows) for ratio in (median / low_tail, high_tail / median))
    return Span(_grade(min(low_core, median / down)), _grade(max(high_core, median * up)))


def _reach(ratio: float, rank: int, rows: int) -> float:
    """The factor from the median to a decile, given the `ratio` to the size of this `rank`.

    Among few rows the floor keeps that rank well inside the decile, and chance moves it about. So
    the ratio is stretched, as if the sizes' logarithms were normal.
    """
    quantile = NormalDist().inv_cdf
    stretch = (quantile(0.1) - _DECILE_ERROR / math.sqrt(rows)) / quantile(rank / (rows + 1))
    stretched = math.pow(min(ratio, _MOST_REACH), stretch)
    return min(max(_LEAST_REACH, stretched), _MOST_REACH)


def _is_nearly_constant(ranks: Ranks, some_numbers: SomeNumbers, rows: int, few: int) -> bool:
    """Whether fewer than `few` of the `rows` without a 0 differ from the commonest number.

    Such a column is a flag, or a fact about the site such as its number of beds.
    """
    numbers = some_numbers(few + 2)
    numbers = numbers[numbers != 0]
    if len(numbers) > few:
        return False
    rows_of_each = ranks(np.nextafter(numbers, np.inf)) - ranks(numbers)
    return bool(rows - rows_of_each.max() < few)


def _rows_below(ranks: Ranks, grades: NDArray[np.int64]) -> NDArray[np.intp]:
    """How many numbers have a size of a lower grade than each of these."""
    sizes = np.array(_sizes(grades.ravel()))
    below, too_negative = np.split(ranks(np.append(sizes, np.nextafter(-sizes, 0))), 2)
    return (below - too_negative).reshape(grades.shape)


def _sizes(grades: ArrayLike) -> list[float]:
    """The least size of each grade."""
    bits = np.minimum(np.asarray(grades, np.int64), _LAST_GRADE) << _DROPPED_BITS
    return list(map(float, bits.view(np.float64)))


def _grade(size: float) -> int:
    return int(np.float64(size).view(np.int64)) >> _DROPPED_BITS

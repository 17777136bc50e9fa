"""A numeric column's cuts under a floor: round numbers, with enough rows in every bin.

The candidates form a public tree. The first is 0, and each divides its *cell* of the number line
into two smaller cells: by powers of ten at first, and then one decimal digit after another.
Within one day of a date they are hours, minutes and seconds. The search walks down that tree, and
asks two questions of each cell that it comes to.

1. Is it entered? It is if the rows strictly inside it keep the floor, and it is worth dividing.
2. If so, is its candidate a cut? It is if both parts of the bin around it keep the floor.

So the search never closes in on fewer rows than the floor, and no cut depends on the digits of one
record. The second answer follows from the final cuts. The first follows from them too, except that
a bin's last search may enter cells and find no cut. It then shows the last of those cells.

Every question is about sums over the parties, so one search serves the plain trainer, a vertical
owner and a horizontal run. They differ only in who `Decide`s.

A cut has at most 15 significant digits, and past 12 the search may run out of `STEPS`. While fewer
than half of the bins are used, any bin is worth dividing. After that a bin needs rows enough for
one and a half of the bins that are left. One heavy value therefore takes only one bin.
"""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.days import SECONDS_PER_DAY
from ppdt_core.learning.floor import floor_terms, keeps_floor

# The number of steps, and each column's number of cells in one, are bounded in advance. A
# secure run can then do the same work whatever the values are.
STEPS = 56
_STEPS_TO_ASK_EVERY_BIN = 6
_LEAST_CELLS_A_STEP = 8

_MOST_DIGITS = 15  # A double's later digits may be errors of rounding.
_LEAST_POWER, _GREATEST_POWER = -307, 308
_ROUND_SECONDS = (6 * 3600, 3600, 600, 60, 10, 1)  # the units in which a day is divided, in turn

Ranks = Callable[[NDArray[np.float64]], NDArray[np.intp]]  # the known values below each number
Grid = Callable[[float, float], float | None]  # a cell's candidate, from the cell's two ends


class Questions(NamedTuple):
    """The terms that the rows at hand add to one step. The last axis has the cells."""

    # (2, 3, cells): the `floor_terms` of the cell, and of the lower and upper part of its bin.
    groups: NDArray[np.int64]
    # (2, cells): a cell is worth dividing if both of its amounts reach `least`, which is public.
    amounts: NDArray[np.int64]
    least: NDArray[np.int64]

    @classmethod
    def none(cls) -> "Questions":
        return cls(*(np.zeros(shape, np.int64) for shape in [(2, 3, 0), (2, 0), (2, 0)]))


# Whether each cell is entered, and whether its candidate is a cut.
Decide = Callable[[Questions], tuple[NDArray[np.bool_], NDArray[np.bool_]]]


def decide_in_the_clear(
    asked: Questions, floor: int
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For rows that are all at hand."""
    cell, lower, upper = keeps_floor(asked.groups, floor)
    is_entered = cell & (asked.amounts >= asked.least).all(axis=0)
    return is_entered, is_entered & lower & upper


class Cell(NamedTuple):
    """The numbers strictly between `start` and `end`, in the bin above `low` and up to `high`."""

    low: float
    start: float
    candidate: float
    end: float
    high: float
    # If the candidate before was no cut, the ends of its other cell. Only the fuller is entered.
    rival: tuple[float, float] | None


class Search:
    """One column's cuts so far, and the bins that may still be divided."""

    def __init__(self, ranks: Sequence[Ranks], grid: Grid, max_bins: int, floor: int) -> None:
        """`ranks` has one function for each party whose rows are at hand."""
        self._ranks, self._grid, self._max_bins, self._floor = ranks, grid, max_bins, floor
        self.cells_a_step = max(_LEAST_CELLS_A_STEP, math.ceil(max_bins / _STEPS_TO_ASK_EVERY_BIN))
        self.cuts: list[float] = []
        self.asked: list[Cell] = []
        self._waiting: deque[list[Cell]] = deque()  # for each bin, its one or two cells
        self._wait(self._cell(-math.inf, -math.inf, math.inf, math.inf))

    @property
    def edges(self) -> NDArray[np.float64]:
        """The last bin is open-ended, so that it does not show the greatest value."""
        return np.array([*sorted(self.cuts), math.inf])

    def ask(self) -> Questions | None:
        """Take the bins that have waited longest, and no more of them than may still be cut."""
        spare = self._max_bins - 1 - len(self.cuts)
        unsettled = [cell for cells in self._waiting for cell in cells]
        bins_to_share = spare + len(self._waiting)
        self.asked = []
        for _ in range(min(spare, len(self._waiting))):
            if len(self.asked) + len(self._waiting[0]) > self.cells_a_step:
                break
            self.asked += self._waiting.popleft()
        return self._questions(unsettled, bins_to_share) if self.asked else None

    def learn(self, are_entered: Sequence[bool], are_cuts: Sequence[bool]) -> None:
        for cell, is_entered, is_cut in zip(self.asked, are_entered, are_cuts, strict=True):
            low, start, middle, end, high, _ = cell
            if is_cut:
                self.cuts.append(middle)
                self._wait(self._cell(low, start, middle, middle))
                self._wait(self._cell(middle, middle, end, high))
            elif is_entered:
                lower = self._cell(low, start, middle, high, rival=(middle, end))
                self._wait(lower, self._cell(low, middle, end, high, rival=(start, middle)))

    def _cell(
        self,
        low: float,
        start: float,
        end: float,
        high: float,
        rival: tuple[float, float] | None = None,
    ) -> Cell | None:
        candidate = self._grid(start, end)
        return None if candidate is None else Cell(low, start, candidate, end, high, rival)

    def _wait(self, *cells: Cell | None) -> None:
        if found := [cell for cell in cells if cell]:
            self._waiting.append(found)

    def _questions(self, unsettled: Sequence[Cell], bins_to_share: int) -> Questions:
        """`unsettled` has all the cells that were waiting, and those now asked come first."""
        count = len(self.asked)
        points = np.array([(*cell[:5], *(cell.rival or (0, 1))) for cell in unsettled]).T
        just_above = np.where(np.isinf(points), points, np.nextafter(points, np.inf))
        probes = np.stack([points, just_above])
        ranks = np.stack([rank(probes.ravel()).reshape(probes.shape) for rank in self._ranks], -1)
        # Each of these is (cells, parties).
        (_, _, _, below_end, _, _, below_rival_end), up_to = ranks
        to_low, to_start, to_candidate, _, to_high, to_rival_start, _ = up_to
        inside = below_end - to_start
        groups = np.stack([inside, to_candidate - to_low, to_high - to_candidate])[:, :count]

        # A new bin is worth dividing if its rows would earn it one and a half of the bins that
        # are left. While most are left any bin is, so a column of few values keeps all its cuts.
        rows = inside.sum(axis=-1)
        earned = 2 * bins_to_share * rows - 3 * rows.sum()
        if 2 * (len(self.cuts) + 1) <= self._max_bins:
            earned = np.zeros_like(earned)
        lead = rows - (below_rival_end - to_rival_start).sum(axis=-1)
        worth = np.where([cell.rival is None for cell in unsettled], earned, lead)
        amounts = np.stack([worth, (to_high - to_low).sum(axis=-1)])[:, :count]
        loses_ties = [cell.rival is not None and cell.rival[0] < cell.start for cell in self.asked]
        least = np.array([loses_ties, [2 * self._floor] * count], np.int64)
        return Questions(floor_terms(groups, self._floor).sum(axis=-1), amounts, least)


def run_searches(searches: Sequence[Search], decide: Decide) -> int:
    """Take all the searches to their ends, side by side. Returns the number of steps."""
    for step in range(STEPS):
        asking = [(search, asked) for search in searches if (asked := search.ask())]
        if not asking:
            return step
        by_field = zip(*(asked for _, asked in asking), strict=True)
        are_entered, are_cuts = decide(Questions(*(np.concatenate(each, -1) for each in by_field)))
        first = 0
        for search, _ in asking:
            own = slice(first, first + len(search.asked))
            search.learn(are_entered[own].tolist(), are_cuts[own].tolist())
            first = own.stop
    return STEPS


def round_edges(
    ranks: Sequence[Ranks], max_bins: int, floor: int, *, dates: bool
) -> NDArray[np.float64]:
    """The edges of one column whose every row is at hand."""
    search = Search(ranks, grid_for(dates=dates), max_bins, floor)
    run_searches([search], lambda asked: decide_in_the_clear(asked, floor))
    return search.edges


def grid_for(*, dates: bool) -> Grid:
    return _round_time if dates else _round_number


def declared_grid(cuts: Sequence[float]) -> Grid:
    """The middle one of the declared cuts that are in a cell."""
    ascending = sorted(set(cuts))

    def middle(start: float, end: float) -> float | None:
        first, stop = bisect_right(ascending, start), bisect_left(ascending, end)
        return ascending[(first + stop) // 2] if first < stop else None

    return middle


def _round_time(start: float, end: float) -> float | None:
    """A whole day if the cell has one inside it, and otherwise a round time on the clock."""
    if end - start > 1:
        return _round_number(start, end)
    first, last = round(start * SECONDS_PER_DAY), round(end * SECONDS_PER_DAY)
    for unit in _ROUND_SECONDS:
        if last - first > unit:
            return (first + (last - first) // unit // 2 * unit) / SECONDS_PER_DAY
    return None


@lru_cache(maxsize=1 << 14)
def _round_number(start: float, end: float) -> float | None:
    """The number with the fewest digits in a cell, and of several the middle one."""
    if start < 0 < end:
        return 0.0
    if end <= 0:
        mirrored = _round_number(abs(end), abs(start))
        return None if mirrored is None else -mirrored
    first, last = Decimal(repr(start)), Decimal(repr(end))
    if start == 0 and end == math.inf:
        return 1.0
    # Towards zero and infinity the exponent doubles, so that any scale is reached in a few steps.
    if start == 0:
        power = max(min(2 * last.adjusted(), -1), _LEAST_POWER)
    elif end == math.inf:
        power = min(max(2 * first.adjusted(), 1), _GREATEST_POWER)
    elif last > 10 * first:
        power = (first.adjusted() + last.adjusted()) // 2
    else:
        width = last - first
        place = (width / 2).adjusted()
        if first.adjusted() - place >= _MOST_DIGITS:
            return None
        return float(first + (width.scaleb(-place) // 2).scaleb(place))
    number = float(f"1e{power}")
    return number if start < number < end else None

"""The tests that a boosted node can choose among, in the order that breaks ties."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class TwoWay(NamedTuple):
    """A test that sends bins `start` to `stop - 1` left. With no such bin, it tests for missing."""

    column: int
    start: int
    stop: int
    missing_left: bool

    def goes_left(self, bins: NDArray[np.uint16], missing: int) -> NDArray[np.bool_]:
        left = (bins >= self.start) & (bins < self.stop)
        return left | (bins == missing) if self.missing_left else left


class Candidates:
    """Candidate 0 leaves the node a leaf, and sends no row left.

    A histogram has a slot for each bin of each column, and after each column's bins a slot for its
    missing values. The sum on a candidate's left is made of up to two terms: a run of slots with
    values, and the slot for missing ones. Several candidates use each term.
    """

    def __init__(self, bins: Sequence[int], numeric: Sequence[bool]) -> None:
        self._bins = bins
        widths = np.array(bins, np.intp) + 1
        self._starts = np.cumsum(widths) - widths
        self.slots = int(widths.sum())
        self.missing_slots = self._starts + widths - 1
        tests = [
            test
            for column, (count, ordered) in enumerate(zip(bins, numeric, strict=True))
            for test in _tests_of(column, count, ordered)
        ]
        self.tests: list[TwoWay | None] = [None, *tests]
        self.columns = np.array([0, *(test.column for test in tests)], np.intp)
        # A test for a missing value has no cut or category, and no monotone constraint binds it.
        self.has_operand = np.array([False, *(test.stop > 0 for test in tests)], np.bool_)
        self.is_cut = self.has_operand & np.array(numeric, np.bool_)[self.columns]
        # The first slot that a cut sends right. The next cut up is two candidates further on.
        self.slots_above = self._starts[self.columns] + [0, *(test.stop for test in tests)]
        # If no row lacks the value, missing ones go left at a cut and right at a category.
        missing_left = np.array([False, *(test.missing_left for test in tests)], np.bool_)
        self.moves_missing = self.has_operand & (missing_left != self.is_cut)

        # Term k is the sum of the slots from term_starts[k] up to term_stops[k]. Term 0 is empty.
        terms = {(0, 0): 0}
        pairs = [[0, 0]]
        for test in tests:
            pairs.append([terms.setdefault(run, len(terms)) for run in self.runs_of(test)])
        self.term_starts, self.term_stops = np.array(list(terms), np.intp).T
        self.value_terms, self.missing_terms = np.array(pairs, np.intp).T

    def __len__(self) -> int:
        return len(self.tests)

    @property
    def first_column_slots(self) -> int:
        """Any one column's slots add up to the node's total."""
        return self._bins[0] + 1

    def runs_of(self, test: TwoWay) -> tuple[tuple[int, int], tuple[int, int]]:
        """The first slot and the end of the two runs that go left. An empty run is (0, 0)."""
        first = int(self._starts[test.column])
        missing = first + self._bins[test.column]
        with_value = (first + test.start, first + test.stop) if test.stop else (0, 0)
        return with_value, (missing, missing + 1) if test.missing_left else (0, 0)


@lru_cache(maxsize=4)
def candidates_for(bins: tuple[int, ...], numeric: tuple[bool, ...]) -> Candidates:
    return Candidates(bins, numeric)


def _tests_of(column: int, bins: int, numeric: bool) -> Iterator[TwoWay]:
    if numeric:
        for cut in range(1, bins):
            yield TwoWay(column, 0, cut, True)
            yield TwoWay(column, 0, cut, False)
    else:
        # Of two categories, the second would only repeat the first one's tests, sides swapped.
        for category in range(bins if bins > 2 else bins - 1):
            # In a tie, an unseen category belongs with the other categories.
            yield TwoWay(column, category, category + 1, False)
            yield TwoWay(column, category, category + 1, True)
    yield TwoWay(column, 0, 0, True)

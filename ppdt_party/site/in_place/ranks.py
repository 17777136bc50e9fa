"""How many of a column's numbers are below any others, in few passes over the table."""

import numpy as np
from numpy.typing import NDArray

from ppdt_party.site.in_place import cells
from ppdt_party.site.in_place.columns import Summary
from ppdt_party.site.in_place.sql import bin_of, double, search
from ppdt_party.site.in_place.terms import Term, select


class Ranks:
    """It keeps every rank that it has learnt. Between two equal ones, no query is needed.

    A search asks about ever narrower gaps. Once those hold few rows, it lists their numbers.
    """

    def __init__(self, column: Summary, rows: int, among: str | None = None) -> None:
        """`among` is a relation with only some known values, as `x`. Then `rows` counts those."""
        self._db = column.cells.db
        self._points = np.array([-np.inf, np.inf])  # ascending
        self._below = np.array([0, rows if among else rows - column.missing])
        if among:
            self._numbers = among
        elif column.is_listed:
            numbers, counts = column.histogram()
            self._learn_each(numbers, counts.cumsum() - counts, counts)
        else:
            self._numbers = select(self._db, {"x": Term.number(column)})

    def __call__(self, probes: NDArray[np.float64]) -> NDArray[np.intp]:
        asked = np.unique(probes)
        gaps = np.searchsorted(self._points, asked).clip(min=1)
        unknown = (self._points[gaps] != asked) & (self._below[gaps - 1] != self._below[gaps])
        unknown &= np.isfinite(asked)
        open_gaps = np.unique(gaps[unknown])
        if (self._below[open_gaps] - self._below[open_gaps - 1]).sum() > cells.MOST_LISTED:
            self._count_below(asked[unknown])
        elif len(open_gaps):
            self._list(open_gaps)
        return self._below[np.searchsorted(self._points, probes)].astype(np.intp)

    def _count_below(self, points: NDArray[np.float64]) -> None:
        query = self._db.sql(
            "SELECT bin, COUNT(*) FROM (SELECT _bin AS bin FROM _numbers WHERE x IS NOT NULL) AS t "
            "GROUP BY bin",
            bin=bin_of("x", _before(points).tolist()),
            numbers=self._numbers,
        )
        counts = np.zeros(len(points) + 1, np.int64)
        for place, rows in self._db.rows(query):
            counts[place] = rows
        if counts.sum() != self._below[-1]:
            raise self._db.changed()
        self._learn(points, counts.cumsum()[:-1])

    def _list(self, gaps: NDArray[np.intp]) -> None:
        ends = _before(np.stack([self._points[gaps - 1], self._points[gaps]], axis=1).ravel())
        is_inside = [0, 1] * len(gaps) + [0]
        low, high = int(ends[0] == -np.inf), len(ends)
        query = self._db.sql(
            "SELECT x, COUNT(*) FROM _numbers WHERE x IS NOT NULL AND _inside = 1 GROUP BY x",
            numbers=self._numbers,
            inside=search("x", list(map(double, ends[low:high])), is_inside[low:]),
        )
        found = np.array(sorted(map(tuple, self._db.rows(query))), np.float64).reshape(-1, 2)
        numbers, counts = found[:, 0] + 0.0, found[:, 1].astype(np.int64)
        sizes = self._below[gaps] - self._below[gaps - 1]
        if counts.sum() != sizes.sum():
            raise self._db.changed()
        skipped = (self._below[gaps] - sizes.cumsum()).repeat(sizes)  # the rows outside the gaps
        before = counts.cumsum() - counts
        self._learn_each(numbers, before + skipped[before], counts)

    def _learn_each(
        self, numbers: NDArray[np.float64], below: NDArray[np.int64], counts: NDArray[np.int64]
    ) -> None:
        self._learn(
            np.append(numbers, np.nextafter(numbers, np.inf)), np.append(below, below + counts)
        )

    def _learn(self, points: NDArray[np.float64], below: NDArray[np.int64]) -> None:
        self._points, firsts = np.unique(np.append(self._points, points), return_index=True)
        self._below = np.append(self._below, below)[firsts]


def _before(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """A number is below a point if it is at most this."""
    return np.nextafter(points, -np.inf)

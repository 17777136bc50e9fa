"""Table 1: what a horizontal cohort is like. Wherever a figure is None, the floor suppressed it.

A nominal column has `missing`, and the `counts` of the categories that some site has in as many
rows as the floor. `other` counts the remaining categories. A numeric column has `missing`, `mean`,
`sd`, `quartiles` and `step`. The outcome is the last column, and a numeric one has no `by_class`.
Weights are not applied, and no minimum or maximum is given.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ppdt_core.metrics.origin import Origin
from ppdt_core.settings import Settings
from ppdt_core.tables.table import Kind
from ppdt_core.text import csv_text, number_text, ordered_text, printable

POOLED = "All"
SUPPRESSED = "*"
_MISSING, _OTHER = "(missing)", "(rare categories)"
_QUARTILES = ("q1", "median", "q3")


class Variable(Settings):
    name: str
    kind: Kind
    categories: tuple[str, ...] = ()  # the common ones, in code point order

    @property
    def slot_order(self) -> tuple[str, ...]:
        """An early slot is the first to be hidden as a cover, and "Unknown" sorts late."""
        return self.categories[::-1]


class Layout(Settings):
    """The order in which the parties count, and the miner reads, the *slots* of a group of rows.

    The first has all the rows. Each column then has its missing values, and either its known ones,
    or its rare categories and then each common one.
    """

    columns: tuple[Variable, ...]  # the outcome is the last

    @property
    def outcome(self) -> str:
        return self.columns[-1].name

    @property
    def classes(self) -> tuple[str, ...]:
        return self.columns[-1].categories

    @property
    def numeric(self) -> list[int]:
        return [n for n, column in enumerate(self.columns) if column.kind is not Kind.NOMINAL]

    def columns_of(self, *, of_class: bool) -> tuple[Variable, ...]:
        return self.columns[:-1] if of_class else self.columns

    def slots(self, *, of_class: bool = False) -> list[int]:
        """How many each column has, after the 1 of all the rows."""
        return [1, *(2 + len(each.categories) for each in self.columns_of(of_class=of_class))]


@dataclass(frozen=True)
class Categories:
    """A nominal column in one group of rows."""

    missing: int | None
    counts: Mapping[str, int | None]  # in code point order
    other: int | None = 0  # the rows of categories that are too rare to be named

    def as_json(self) -> dict[str, Any]:
        other = {} if self.other == 0 else {"other": self.other}
        return {"missing": self.missing, "counts": dict(self.counts), **other}

    def figures(self) -> Iterator[tuple[str, str, float | str | None]]:
        """Each figure's name, its category if it has one, and its value."""
        yield "missing", "", self.missing
        yield from (("count", category, rows) for category, rows in self.counts.items())
        yield "other", "", self.other

    def cells(self, rows: int | None) -> list[tuple[str, str]]:
        """Each line's heading and text, for people. Percentages are of all the group's `rows`."""
        counted = [*self.counts.items(), (_OTHER, self.other), (_MISSING, self.missing)]
        return [(heading, _count_text(count, rows)) for heading, count in counted]


@dataclass(frozen=True)
class Numbers:
    """A numeric column in one group of rows. Dates are days since 1970, and their `sd` is days."""

    missing: int | None
    mean: float | None = None
    sd: float | None = None
    quartiles: tuple[float, float, float] | None = None
    dates: bool = False
    # The least power of two that bounds the root mean square distance from the median, and the
    # step to which the mean and `sd` were rounded. Both are None if the mean is.
    scale_exponent: int | None = None
    step: float | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            "missing": self.missing,
            "mean": None if self.mean is None else self.stated(self.mean),
            "sd": self.sd,
            "quartiles": list(map(self.stated, self.quartiles)) if self.quartiles else None,
            "step": self.step,
        }

    def stated(self, value: float) -> float | str:
        """A date is ISO text."""
        return ordered_text(value, dates=True) if self.dates else value

    def figures(self) -> Iterator[tuple[str, str, float | str | None]]:
        stated = self.as_json()
        yield from ((name, "", stated[name]) for name in ("missing", "mean", "sd"))
        for name, value in zip(_QUARTILES, stated["quartiles"] or [None] * 3, strict=True):
            yield name, "", value

    def cells(self, rows: int | None) -> list[tuple[str, str]]:
        moments = quartiles = "-" if rows is not None and self.missing == rows else SUPPRESSED
        if self.mean is not None:
            moments = self._moments_text(self.mean)
        if self.quartiles:
            low, median, high = (ordered_text(each, dates=self.dates) for each in self.quartiles)
            quartiles = f"{median} [{low}, {high}]"
        return [
            ("mean (SD)", moments),
            ("median [Q1, Q3]", quartiles),
            (_MISSING, _count_text(self.missing, rows)),
        ]

    def _moments_text(self, mean: float) -> str:
        """Both end at the third digit of the standard deviation."""
        if self.dates:
            day = ordered_text(math.floor(mean), dates=True)
            return day if self.sd is None else f"{day} ({self.sd:,.1f} days)"
        if not self.sd:
            return number_text(mean) + ("" if self.sd is None else " (0)")
        places = 2 - math.floor(math.log10(self.sd))
        if abs(places) > 9:
            return f"{number_text(round(mean, places))} ({self.sd:.3g})"
        return f"{mean:z.{max(places, 0)}f} ({self.sd:.{max(places, 0)}f})"


@dataclass(frozen=True)
class Group:
    """All the rows, one class's or one site's. A class lacks the outcome's column."""

    rows: int | None
    columns: Mapping[str, Categories | Numbers]

    def as_json(self) -> dict[str, Any]:
        columns = {name: column.as_json() for name, column in self.columns.items()}
        return {"rows": self.rows, "columns": columns}


class Headed(NamedTuple):
    margin: str  # "all", "class" or "site"
    name: str
    group: Group


class Line(NamedTuple):
    """One line of the table as people read it."""

    column: str  # empty on the first line, which has the numbers of rows
    heading: str  # a category, or the name of a figure
    cells: Sequence[str]  # one for each of `Description.groups`


@dataclass(frozen=True)
class Description:
    """Table 1. It covers the rows that have an outcome, as a training does.

    `rows` and `columns` are of the whole cohort, and `by_class` and `by_site` have the same for
    each group. `csv()` and `as_json()` give what the command prints in those formats.
    """

    pooled: Group  # the outcome is its last column
    outcome: str
    by_class: Mapping[str, Group] = field(default_factory=dict)  # empty for a numeric outcome
    by_site: Mapping[str, Group] = field(default_factory=dict)
    floor: int = 1
    notes: Sequence[str] = ()  # the run's warnings
    origin: Origin | None = field(default=None, compare=False)

    @property
    def rows(self) -> int | None:
        return self.pooled.rows

    @property
    def columns(self) -> Mapping[str, Categories | Numbers]:
        return self.pooled.columns

    def groups(self) -> Iterator[Headed]:
        yield Headed("all", POOLED, self.pooled)
        yield from (Headed("class", *each) for each in self.by_class.items())
        yield from (Headed("site", *each) for each in self.by_site.items())

    def as_json(self) -> dict[str, Any]:
        found = {**self.pooled.as_json(), "outcome": self.outcome, "floor": self.floor}
        for name, groups in (("by_class", self.by_class), ("by_site", self.by_site)):
            if groups:
                found[name] = {each: group.as_json() for each, group in groups.items()}
        return found

    def lines(self) -> Iterator[Line]:
        """A line of missing values or rare categories is left out if the cohort has none."""
        groups = [each.group for each in self.groups()]
        yield Line("", "Rows", [_count_text(group.rows, None) for group in groups])
        for name, pooled in self.columns.items():
            headings = [heading for heading, _ in pooled.cells(self.rows)]
            blank = [("", "")] * len(headings)
            cells = [g.columns[name].cells(g.rows) if name in g.columns else blank for g in groups]
            for heading, across in zip(headings, zip(*cells, strict=True), strict=True):
                texts = [text for _, text in across]
                if texts[0] != "0":
                    yield Line(name, heading, texts)

    @property
    def footnotes(self) -> list[str]:
        """What a reader needs in order to take the figures rightly."""
        notes = ["Rows without an outcome are left out. Percentages are of each group's rows."]
        if any(SUPPRESSED in line.cells for line in self.lines()):
            notes.append(
                f"{SUPPRESSED} Suppressed: the figure is about too few rows for the floor of "
                f"{self.floor:,}, or would give such a figure away."
            )
        numbers = [
            column
            for each in self.groups()
            for column in each.group.columns.values()
            if isinstance(column, Numbers)
        ]
        if any(each.quartiles for each in numbers) and self.floor > 1:
            notes.append(
                f"Quartiles are round numbers, less than {2 * self.floor:,} rows from the exact "
                "ones."
            )
        if any(each.missing is None and each.mean is not None for each in numbers):
            notes.append(
                "Where the missing values are suppressed, the mean and SD are rounded by about as "
                "much as one row moves them."
            )
        return notes

    def csv(self) -> str:
        """One figure to a line. A suppressed one has no value."""
        rows: list[Sequence[str | float]] = [
            ("by", "group", "column", "figure", "category", "value")
        ]
        for margin, name, group in self.groups():
            rows.append((margin, name, "", "rows", "", "" if group.rows is None else group.rows))
            for column, found in group.columns.items():
                rows += [
                    (margin, name, column, figure, category, "" if value is None else value)
                    for figure, category, value in found.figures()
                ]
        return csv_text(rows)

    def __str__(self) -> str:
        names = [f"{self.outcome} = {n}" if m == "class" else n for m, n, _ in self.groups()]
        table, column = [["", *names]], ""
        for line in self.lines():
            if line.column != column:
                table.append([column := line.column, *[""] * len(names)])
            table.append([f"  {line.heading}" if column else line.heading, *line.cells])
        table = [list(map(printable, row)) for row in table]
        first, *widths = (max(map(len, each)) for each in zip(*table, strict=True))
        lines = [
            "  ".join([heading.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            for heading, *cells in table
        ]
        return "\n".join([*lines, "", *self.footnotes])


def _count_text(count: int | None, rows: int | None) -> str:
    if count is None:
        return SUPPRESSED
    return f"{count:,} ({count / rows:.1%})" if count and rows else f"{count:,}"

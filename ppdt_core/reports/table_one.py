"""Table 1 as a page shows it. The miner keeps the latest, for the reports of later runs.

A report shows it only if it has the same study, sites and number of rows as the validation, or as
the evaluated model's training. Otherwise the page says why it is absent. The miner cannot see an
edit that keeps the number of rows.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Annotated, Self

from ppdt_core.exports.wording import listed
from ppdt_core.metrics.description import Description, Line
from ppdt_core.metrics.origin import Origin
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section
from ppdt_core.settings import Settings, readable_up_to

_TITLE = "Table 1"
_GROUPS_ACROSS = 6  # More would not fit on a printed page.


class TableOne(Settings):
    version: Annotated[int, readable_up_to(1)] = 1
    origin: Origin
    rows: int
    site_rows: dict[str, int]  # where they were asked for, and not suppressed
    groups: tuple[tuple[str, str], ...]  # each one's margin and name
    lines: tuple[Line, ...]
    footnotes: tuple[str, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, found: Description) -> Self:
        origin = found.origin or Origin()
        return cls(
            origin=origin.model_copy(update={"outcome": found.outcome}),
            rows=found.rows or 0,
            site_rows={name: group.rows for name, group in found.by_site.items() if group.rows},
            groups=tuple((margin, name) for margin, name, _ in found.groups()),
            lines=tuple(found.lines()),
            footnotes=tuple(found.footnotes),
            notes=tuple(found.notes),
        )

    def rows_at(self, sites: Collection[str]) -> int | None:
        """None if the table does not say how many rows just these sites have."""
        if set(sites) == set(self.origin.sources):
            return self.rows
        if set(sites) <= self.site_rows.keys():
            return sum(self.site_rows[name] for name in sites)
        return None


def table_one_section(table: TableOne, lead: str = "") -> Section:
    """Many classes or sites continue in further tables, each with every line."""
    headings = [
        f"{table.origin.outcome} = {name}" if margin == "class" else name
        for margin, name in table.groups
    ]
    parts = []
    for title, shown in _side_by_side(table.groups):
        lines = [line._replace(cells=line.cells[shown]) for line in table.lines]
        filled = (line for line in lines if any(line.cells))
        columns = [(name, list(each)) for name, each in groupby(filled, lambda line: line.column)]
        parts.append((title, headings[shown], columns))
    body = View("sections/table_one.html", lead=lead, parts=parts, footnotes=table.footnotes)
    return Section(_TITLE, body)


def _side_by_side(groups: Sequence[tuple[str, str]]) -> Iterator[tuple[str, slice]]:
    """The title and the groups of each table. If one is not enough, the sites start a new one."""
    if len(groups) <= _GROUPS_ACROSS:
        yield "", slice(None)
        return
    first_site = sum(margin != "site" for margin, _ in groups)
    for title, first, end in (("", 0, first_site), ("By site", first_site, len(groups))):
        for start in range(first, end, _GROUPS_ACROSS):
            yield title, slice(start, min(start + _GROUPS_ACROSS, end))


def earlier_table_one(table: TableOne | None, run: Origin, rows: int) -> tuple[Section, list[str]]:
    """The section and its warnings, for a run whose models were trained on these `rows`.

    A stored model's `rows` include those without an outcome, which no description counts.
    """
    if table is None:
        reason = "The cohort has not been described."
    elif table.origin.study != run.study:
        reason = "The latest description is of another study."
    elif (described := table.rows_at(run.sources)) is None:
        reason = f"The latest description is of other sites: {listed(table.origin.sources)}."
    elif described > rows or (described < rows and run.training_rows is None):
        reason = f"The latest description has {described:,} rows, but training had {rows:,}."
    else:
        lead = (
            f"The training tables of {listed(table.origin.sources)}, as they were described on "
            f"{table.origin.date}."
        )
        if described < rows:
            lead += (
                f" The model's sites have {described:,} rows here, and had {rows:,} in training. "
                "The others lack an outcome, unless a table has changed since."
            )
        return table_one_section(table, lead), [f"{_TITLE}: {note}" for note in table.notes]
    # A description covers every site, and only its figures by site tell the trainers' rows.
    by_site = " --by-site" if table and set(run.sources) < set(table.origin.sources) else ""
    hint = f"{reason} To have the table here, run ppdt-miner describe{by_site} first."
    return Section(_TITLE, View("sections/grids.html", lead="", grids=[], hint=hint)), []

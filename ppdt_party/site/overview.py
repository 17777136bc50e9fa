"""How a table was read, for its own steward."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ppdt_core.exports.wording import counted
from ppdt_core.learning.options import Partition
from ppdt_core.tables.people import GROUP_FIX, lacks_group
from ppdt_core.tables.table import (
    MISSING,
    Column,
    Kind,
    NominalColumn,
    Table,
    distinct_numbers,
    kind_of,
)
from ppdt_core.tables.warnings import remarks_on, some_of
from ppdt_core.text import ordered_text, printable
from ppdt_party.site.warnings import warnings_for


class Content(NamedTuple):
    different: int | None  # None if they were not counted
    missing: int
    examples: str

    @classmethod
    def of(cls, column: Column) -> "Content":
        if isinstance(column, NominalColumn):
            missing = int((column.codes == MISSING).sum())
            return cls(len(column.values), missing, some_of(column.values))
        numbers = distinct_numbers(column).tolist()
        ends = span(numbers[:1] + numbers[1:][-1:], column)
        return cls(len(numbers), int(np.isnan(column.numbers).sum()), ends)

    def __str__(self) -> str:
        different = "many values" if self.different is None else counted(self.different, "value")
        examples = "" if self.different == 0 else f": {self.examples}"
        return f"{different}, {self.missing:,} missing{examples}"


def span(ends: Sequence[float], column: Column) -> str:
    return " to ".join(ordered_text(end, dates=kind_of(column) is Kind.DATE) for end in ends)


def table_overview(
    table: Table,
    partition: Partition | None = None,
    size: str | None = None,
    content: Callable[[Column], Content] = Content.of,
) -> str:
    roles: list[tuple[Column, str]] = [(column, "ID") for column in table.ids]
    roles += [(column, "group") for column in table.groups or ()]
    roles += [(column, kind_of(column)) for column in table.features]
    if table.outcome and table.label_is_quantity:
        roles.append((table.outcome, "outcome"))
    elif table.label:
        roles.append((table.label, "class"))
    if table.weights:
        roles.append((table.weights, "weight"))
    width = max(len(column.name) for column, _ in roles)
    lines = [f"{column.name:<{width}}  {role:<7}  {content(column)}" for column, role in roles]
    remarks = remarks_on(table, warnings_for(table, partition))
    if table.label_is_quantity:
        remarks.append(
            "The label looks like a quantity, so a job needs --objective regression. If its "
            "numbers are codes of classes, state it as nominal under `columns`."
        )
    if table.label and lacks_group(table):
        remarks.append(f"The ID has several columns, so a validation will stop. {GROUP_FIX}")
    return "\n".join(map(printable, [size or f"{table.rows:,} rows", *lines, *remarks]))

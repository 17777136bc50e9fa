"""How a table was read, for its own steward."""

import numpy as np

from ppdt_core.schema import distinct_numbers
from ppdt_core.table import MISSING, Column, NominalColumn, Table
from ppdt_core.text import number_text, printable

_EXAMPLES = 5


def describe_table(table: Table) -> str:
    roles: list[tuple[Column, str]] = [(column, "ID") for column in table.ids]
    roles += [
        (column, "nominal" if isinstance(column, NominalColumn) else "numeric")
        for column in table.features
    ]
    roles += [(table.label, "class")] if table.label else []
    width = max(len(column.name) for column, _ in roles)
    lines = [f"{column.name:<{width}}  {role:<7}  {_content(column)}" for column, role in roles]
    return "\n".join(map(printable, [f"{table.rows:,} rows", *lines]))


def _content(column: Column) -> str:
    if isinstance(column, NominalColumn):
        count, missing = len(column.values), int((column.codes == MISSING).sum())
        examples = ", ".join(column.values[:_EXAMPLES]) + (", ..." if count > _EXAMPLES else "")
    else:
        numbers = distinct_numbers(column).tolist()
        count, missing = len(numbers), int(np.isnan(column.numbers).sum())
        examples = " to ".join(map(number_text, numbers[:1] + numbers[1:][-1:]))
    return f"{count:,} values, {missing:,} missing" + (f": {examples}" if count else "")

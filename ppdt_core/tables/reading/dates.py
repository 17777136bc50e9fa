"""Turns a column of text into dates, with one order of day and month for all of it.

Any day above 12 settles the order. `date_format` applies to the whole table, and unambiguous forms
are still read beside it. 20201231 is a number unless it has both `date_format` and the type date.
A spreadsheet's serial number without a date format is a number too.
"""

import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ppdt_core.tables.reading.advice import stray_fix
from ppdt_core.tables.reading.cells import Cells
from ppdt_core.tables.reading.date_forms import Reading, forms_of, read_date
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.table import MISSING, NominalColumn, NumericColumn

_FORMAT_FIX = "Set `date_format` (--date-format) to the column's form, such as"
_AS_CATEGORIES = "state the column as nominal under `columns` (--nominal)"


class Days(NamedTuple):
    days: list[float]  # of each of the column's different texts
    day_first: bool
    order_matters: bool  # whether any text would be another date, or none, in the other order


def as_dates(
    cells: Cells, column: int, texts: NominalColumn, settings: TableSettings, *, share: float
) -> NumericColumn | None:
    """The column as dates, or None if less than `share` of its known cells are dates."""
    if (found := days_of(cells, column, texts, settings, share=share)) is None:
        return None
    forms = forms_of(texts.values, settings.date_format, day_first=found.day_first)
    numbers = np.array([*found.days, np.nan])[texts.codes]
    return NumericColumn(texts.name, numbers, dates=True, date_forms=forms)


def days_of(
    cells: Cells,
    column: int,
    texts: NominalColumn,
    settings: TableSettings,
    *,
    share: float,
    role: Literal["feature", "ID"] = "feature",
) -> Days | None:
    date_format = settings.date_format
    counts = np.bincount(texts.codes - MISSING, minlength=len(texts.values) + 1)[1:]
    known = dated = int(counts.sum())
    readings: list[Reading | None] = []
    for text, count in zip(texts.values, counts.tolist(), strict=True):
        readings.append(read_date(text, date_format, settings.first_year))
        if readings[-1] is None:
            dated -= count
            if dated / known < share:
                return None

    def first_row(flags: Sequence[bool]) -> int:
        return int(np.array([*flags, False])[texts.codes].argmax())  # MISSING indexes the last

    if dated < known:
        words = [text for text, date in zip(texts.values, readings, strict=True) if date is None]
        fix = "Correct the cell."  # No word stands for a missing ID.
        if role == "feature":
            fix = stray_fix(texts.name, words, settings.missing)
            fix += f" To do without it, state it as ignore (--ignore {shlex.quote(texts.name)})."
        raise cells.error(
            first_row([reading is None for reading in readings]),
            column,
            f"is not a date, though {dated:,} of the {known:,} known cells are"
            if share
            else "is not a date, but the column is stated to hold dates",
            fix=f"{fix} For dates in another form, set `date_format` (--date-format).",
        )
    dates = [reading for reading in readings if reading is not None]
    if any(short := [date.short_year for date in dates]):
        raise cells.error(
            first_row(short),
            column,
            "is ambiguous: its year has two digits",
            fix=f"{_FORMAT_FIX} %d/%m/%y, and `first_year` (--first-year) to the earliest year "
            f"that is possible, such as 1930. Or {_AS_CATEGORIES}.",
        )

    orders = [[date.day_first for date in dates], [date.month_first for date in dates]]
    by_day = orders[0]
    if date_format is not None and "%d" in date_format and "%m" in date_format:
        orders = [orders[date_format.index("%m") < date_format.index("%d")]]
    possible = [days for days in orders if None not in days]
    if not possible:
        row = first_row([day is None for day in orders[0]])
        if len(orders) == 1:
            problem = f"has its day and month in another order than {date_format}"
        else:
            other = first_row([day is None for day in orders[1]])
            problem = f"has its month first, but {cells.row_name(other)} has its day first"
        raise cells.error(
            row, column, problem, fix="Write every date in one order, and check `date_format`."
        )
    if possible[0] != possible[-1]:
        raise cells.error(
            first_row([date.day_first != date.month_first for date in dates]),
            column,
            "is ambiguous: its day and month could be swapped",
            fix=f"{_FORMAT_FIX} %d/%m/%Y or %m/%d/%Y.",
        )
    days = [day for day in possible[0] if day is not None]
    order_matters = any(date.day_first != date.month_first for date in dates)
    return Days(days, possible[0] is by_day, order_matters)

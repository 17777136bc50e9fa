"""One cell's text as a number or a date, by the forms that a `ColumnReading` has recorded."""

import math
import re
from contextlib import suppress
from datetime import datetime

from ppdt_core.days import to_days
from ppdt_core.tables.column_reading import ColumnReading
from ppdt_core.tables.reading.columns import grouping
from ppdt_core.tables.reading.date_forms import read_date, read_in_format

_DAY_AND_MONTH = re.compile(r"%([dm])\W+%[dm]\W+%[Yy]")


def number_in(text: str, reading: ColumnReading) -> float | None:
    """A decimal point reads beside a decimal comma, since the model's own numbers have one."""
    text = text.replace("−", "-")
    if reading.thousands:
        mark, grouped = grouping(reading.thousands)
        text = re.sub(mark, "", text) if re.fullmatch(grouped, text) else text
    try:
        number = float(text.replace(reading.decimal, "."))
    except ValueError:
        return None
    return number + 0.0 if math.isfinite(number) and "_" not in text else None


def day_orders(reading: ColumnReading) -> set[str]:
    """Which of "d" and "m" comes first in the forms in which the two could be swapped."""
    return {found[1] for found in map(_DAY_AND_MONTH.search, reading.date_forms) if found}


def days_in(text: str, reading: ColumnReading) -> float | None:
    """None also if day and month could be swapped, and training met no date that settles it."""
    for form in reading.date_forms:
        if (days := read_in_format(text, form, reading.first_year)) is not None:
            return days
    with suppress(ValueError, OverflowError):
        return to_days(datetime.fromisoformat(text))
    if not (found := read_date(text, None, reading.first_year)) or found.short_year:
        return None
    if len(orders := day_orders(reading)) == 1:
        return found.day_first if orders == {"d"} else found.month_first
    return found.day_first if found.day_first == found.month_first else None

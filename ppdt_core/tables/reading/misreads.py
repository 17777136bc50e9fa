"""Finds columns that were left nominal though they hold quantities, and says what was assumed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import compress

import numpy as np

from ppdt_core.days import from_days, to_days
from ppdt_core.tables.reading.advice import BOUND, SHOWN, stray_fix
from ppdt_core.tables.reading.cells import Cells
from ppdt_core.tables.reading.columns import looks_like_number
from ppdt_core.tables.reading.date_forms import read_date
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn

MANY = 10  # different numbers or dates; fewer may well be grades, or counts up to "more"
_SEVERAL = 4
_SAMPLE = 200
_CODE = re.compile(r"[A-Z][^a-z]*\d[^a-z]*|[a-z]\d[\w.]*|\d+([a-z]|[A-Z][A-Z\d]*)")  # V27, 12b
# A number with something after it, as in 5 mg, 12:30 or 2020-03, but no band such as 10-19.
_QUANTITY = re.compile(
    r"(?!\d{1,3} ?[-–] ?\d{1,3}$)([-+−<>≤≥=~$€£¥₹.]{0,2} ?|[A-Z]{3} "
    r"|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\W{0,2})\d"
)


def doubt_about(
    cells: Cells, position: int, column: NominalColumn, settings: TableSettings
) -> str | None:
    """For a column inferred to be nominal: an error if it is hardly so, or perhaps a warning."""

    def is_date(text: str) -> bool:
        return read_date(text, settings.date_format) is not None

    values = column.values
    if len(values) <= _SEVERAL:
        return None
    sample = values[:: len(values) // _SAMPLE + 1]  # spares a column of names a full pass
    numbers, dates = sum(map(looks_like_number, sample)), sum(map(is_date, sample))
    kind, fits = ("number", looks_like_number) if numbers >= dates else ("date", is_date)
    if 10 * max(numbers, dates) < len(sample):
        return _unread_form(column, sample)

    stray = [not fits(value) for value in values]
    strays = [*compress(values, stray)]
    fitting = len(values) - len(strays)
    words = [text for text in strays if not BOUND.fullmatch(text)]
    codes = sum(_CODE.fullmatch(word) is not None for word in words)
    if fitting >= max(MANY, len(words)) and 2 * codes < len(strays):
        rows = np.array([*stray, False])[column.codes]  # MISSING indexes the last
        raise cells.error(
            int(rows.argmax()),
            position,
            f"is not a {kind}, though the column has {fitting:,} different {kind}s. "
            f"Its other cells, in {rows.sum():,} rows, are {_listed(strays)}",
            fix=stray_fix(column.name, strays, settings.missing),
        )
    if not strays or (fitting < MANY and fitting < max(_SEVERAL, len(words))):
        return _unread_form(column, sample)
    return (
        f"{column.name!r} holds {kind}s, but is nominal because of: {_listed(strays)}. "
        + stray_fix(column.name, [] if 2 * codes >= len(strays) else strays, settings.missing)
    )


def _unread_form(column: NominalColumn, sample: Sequence[str]) -> str | None:
    found = [*filter(_QUANTITY.match, sample)]
    if len(found) < MANY or 2 * len(found) < len(sample):
        return None
    return (
        f"{column.name!r} is nominal, but looks like numbers with units, or dates in an unknown "
        f"form: {_listed(found[:3])}. Save plain numbers, or set `date_format` (--date-format). "
        "If these are categories, state the column as nominal under `columns` (--nominal)."
    )


def future_dates(columns: Iterable[Column], settings: TableSettings) -> Iterator[str]:
    """Only where the century was assumed, since a due date may well lie ahead."""
    if settings.first_year is not None or "%y" not in (settings.date_format or ""):
        return
    tomorrow = to_days(datetime.now(UTC)) + 1
    for column in columns:
        if isinstance(column, NumericColumn) and column.dates and (column.numbers > tomorrow).any():
            yield (
                f"{column.name!r} has dates in the future, up to "
                f"{from_days(np.nanmax(column.numbers)).year}: two-digit years are read as 1969 to "
                "2068. Set `first_year` (--first-year) to the earliest year that is possible."
            )


def missing_cells(column: Column, skipped_rows: Iterable[int] = ()) -> int:
    if isinstance(column, NominalColumn):
        is_missing = column.codes == MISSING
    else:
        is_missing = np.isnan(column.numbers)
    is_missing[list(skipped_rows)] = False
    return int(np.count_nonzero(is_missing))


def missing_notes(
    columns: Sequence[Column],
    missing: Sequence[str],
    gaps: Callable[[Column], int] = missing_cells,
) -> Iterator[str]:
    """NA may be Namibia, or, once `missing` is set without it, unknown after all."""
    counts = [f"{count:,} in {c.name!r}" for c in columns if (count := gaps(c))]
    if counts:
        words = ", ".join(["blank", *map(repr, filter(None, missing))])
        yield (
            f"Cells taken as missing ({words}): {', '.join(counts)}. "
            "To keep such a word as a value, rename it under `values` or change `missing`."
        )
    for word in TableSettings.model_fields["missing"].default:
        if word and word not in missing:
            names = [c.name for c in columns if isinstance(c, NominalColumn) and word in c.values]
            if names:
                yield f"{word!r} is a value in {_listed(names)}, as `missing` does not list it."


def _listed(texts: Sequence[str]) -> str:
    shown = ", ".join(repr(text[:40]) for text in texts[:SHOWN])
    return shown + (f" and {len(texts) - SHOWN:,} more" if len(texts) > SHOWN else "")

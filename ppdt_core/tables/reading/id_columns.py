"""Reads a column that identifies rows: as text, which for a date is its ISO form.

A floating-point column holds whole numbers exactly only up to a limit: 2^24 in 4 bytes, which is
Stata's default, 2^53 in 8 bytes, and less in a shortened SAS number. A larger ID is refused.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.tables.reading import columns
from ppdt_core.tables.reading.cells import Cells
from ppdt_core.tables.reading.dates import days_of
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.reading.typed import DOUBLE_BITS, SINGLE_BITS
from ppdt_core.tables.row_ids import are_whole_floats
from ppdt_core.tables.table import MISSING, DateSpelling, NominalColumn
from ppdt_core.text import ordered_text

# Every program writes a long double like this, and so does `cell_text`.
_SCIENTIFIC = r"-?\d([.,]\d+)?[eE]\+\d+"


def read_id(
    cells: Cells,
    column: int,
    settings: TableSettings,
    *,
    is_date: bool,
    texts: NominalColumn | None = None,
) -> NominalColumn:
    """`texts` has the column's cells, if some of them have been made blank."""
    texts = texts or columns.nominal(cells, column, missing=())
    if not is_date:
        are_floats = are_whole_floats(texts.values)
        _require_unrounded(cells, column, texts)
        if not are_floats:
            return texts
        whole = tuple(value.removesuffix(".0") for value in texts.values)
        return replace(texts, values=whole, has_whole_floats=True)
    found = days_of(cells, column, texts, settings, share=0, role="ID")
    assert found is not None  # no share is less than 0
    in_iso = [ordered_text(day, dates=True) for day in found.days]
    values = sorted(set(in_iso))
    places = {value: place for place, value in enumerate(values)}
    # The last entry is the one that MISSING indexes.
    codes = np.array([*map(places.__getitem__, in_iso), MISSING], np.int32)[texts.codes]
    day_first = found.day_first if found.order_matters else None
    spelling = DateSpelling(settings.date_format, settings.first_year, day_first)
    return replace(texts, values=tuple(values), codes=codes, date_spelling=spelling)


def rounded_rows(cells: Cells, column: int, texts: NominalColumn) -> NDArray[np.intp]:
    """Past its precision a float stands for several whole numbers, and so for other people too."""
    cell, bits = cells.texts[column], _exact_bits(cells, column)
    is_float = f"contains({cell}, '+') AND regexp_full_match({cell}, '{_SCIENTIFIC}')"
    are_floats = bits < DOUBLE_BITS or are_whole_floats(texts.values)
    found = cells.db.execute(f"""
        SELECT rowid FROM cells WHERE CASE WHEN {"true" if are_floats else is_float}
        THEN abs(TRY_CAST(replace({cell}, ',', '.') AS DOUBLE)) > {2**bits} END
    """).fetchnumpy()
    rows = np.asarray(found["rowid"], np.intp)
    return np.compress(texts.codes[rows] != MISSING, rows)


def _exact_bits(cells: Cells, column: int) -> int:
    return SINGLE_BITS if column in cells.singles else cells.shortened.get(column, DOUBLE_BITS)


def _require_unrounded(cells: Cells, column: int, texts: NominalColumn) -> None:
    if found := rounded_rows(cells, column, texts)[:1].tolist():
        bits = _exact_bits(cells, column)
        raise DataError(
            f"{cells.source}: the ID column {cells.headers[column]!r} holds floating-point "
            f"numbers, which are exact only up to {2**bits:,}, and {cells.row_name(found[0])} has "
            "a larger one. Such IDs may have been rounded to other people's.",
            fix="Export the IDs again from where they came from, as text or integers. Converting "
            "this column does not bring their last digits back.",
        )

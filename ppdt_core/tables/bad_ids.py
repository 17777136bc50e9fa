"""The rows of a table whose ID is blank or repeated."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.tables.row_ids import in_one_spelling, row_ids
from ppdt_core.tables.table import MISSING, IdFormat, NominalColumn, Table

_ROWS_NAMED = 20
LEFT_OUT = "`leave_out_bad_ids` leaves out"  # how the note on those rows begins


def spelled_ids(table: Table) -> tuple[Sequence[str], NDArray[np.int32]]:
    """The different IDs in code point order, and each row's place among them, or MISSING."""
    if len(table.ids) == 1 and table.id_format in (None, IdFormat.EXACT):
        return table.ids[0].values, table.ids[0].codes
    spelled = np.array(in_one_spelling(row_ids(table), table.id_format), object)
    is_blank = np.any([column.codes == MISSING for column in table.ids], axis=0) | (spelled == "")
    distinct, inverse = np.unique(spelled, return_inverse=True)
    codes = np.where(is_blank, MISSING, inverse).astype(np.int32)
    named = NominalColumn("", tuple(distinct), codes).at(np.arange(table.rows))
    return named.values, named.codes


def blank_and_repeated(codes: NDArray[np.int32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows of each kind, for the codes of `spelled_ids`. Every copy of an ID is repeated."""
    is_blank, copies = codes == MISSING, np.bincount(codes - MISSING)[codes - MISSING]
    return np.flatnonzero(is_blank), np.flatnonzero(~is_blank & (copies > 1))


def data_rows(table: Table, rows: NDArray[np.intp]) -> str:
    """Names the rows as the steward would count them in the source."""
    places = ((rows if table.source_rows is None else table.source_rows[rows]) + 1).tolist()
    some = ", ".join(map(str, places[:_ROWS_NAMED]))
    more = f" and {len(places) - _ROWS_NAMED:,} more" if places[_ROWS_NAMED:] else ""
    return f"data row{'s' if places[1:] else ''} {some}{more}"


def without_bad_ids(table: Table, source: str) -> Table:
    """All the copies of a repeated ID go, since none of them is known to be the right one."""
    if not table.ids:
        return table
    blank, repeated = blank_and_repeated(spelled_ids(table)[1])
    kept = np.setdiff1d(np.arange(table.rows), np.concatenate([blank, repeated]))
    kinds = [
        f"{len(rows):,} with a {kind} ID ({data_rows(table, rows)})"
        for kind, rows in (("blank", blank), ("repeated", repeated))
        if len(rows)
    ]
    note = left_out_note(source, len(kept), table.rows, kinds)
    return replace(table.with_rows(kept) if kinds else table, notes=(*table.notes, note))


def left_out_note(source: str, kept: int, rows: int, kinds: Sequence[str]) -> str:
    """It stops if no row is left."""
    if not kept:
        raise DataError(
            f"{source}: every ID is blank or repeated, so `leave_out_bad_ids` leaves no row.",
            fix="Check `id` (--id) and `id_format` (--id-format).",
        )
    which = f": {', and '.join(kinds)}" if kinds else ""
    return f"{LEFT_OUT} {rows - kept:,} of the {rows:,} rows{which}."

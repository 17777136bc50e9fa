"""Finds records in a prediction table, where a bad row or a repeated ID affects only itself."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ppdt_core.tables.bad_ids import data_rows, spelled_ids
from ppdt_core.tables.table import MISSING, NominalColumn, Table
from ppdt_party.site.ids import Index, require_ids

_FLAWS_NAMED = 20


class NoRow(IntEnum):
    """Why an ID has no row."""

    UNKNOWN = 1
    REPEATED = 2
    UNREADABLE = 3


BAD_ROWS = {NoRow.REPEATED: "its ID is repeated", NoRow.UNREADABLE: "it cannot be read"}


class Found(NamedTuple):
    rows: NDArray[np.intp]  # of each asked ID, or MISSING
    reasons: NDArray[np.uint8]  # a `NoRow`, or 0 where there is a row

    @property
    def are_bad(self) -> NDArray[np.bool_]:
        """The table has these records, so they must not be scored as if all were missing."""
        return np.isin(self.reasons, [NoRow.REPEATED, NoRow.UNREADABLE])


class _Records(NamedTuple):
    by_id: Index  # gives one row of each ID
    reasons: NDArray[np.uint8]  # (rows + 1,) the last entry is the one that MISSING indexes
    are_blank: NDArray[np.bool_]


_records: WeakKeyDictionary[Table, _Records] = WeakKeyDictionary()


def look_up(me: str, table: Table, ids: Sequence[str], as_written: Sequence[str] = ()) -> Found:
    """`as_written` has another spelling of each ID, to try if the first is unknown."""
    require_ids(me, table)
    index, reasons, _ = _records_of(table)
    rows = index.find(ids)
    if as_written and as_written != ids:
        rows = np.where(rows == MISSING, index.find(as_written), rows)
    return Found(np.where(reasons[rows] == 0, rows, MISSING), reasons[rows])


def unreadable_rows(table: Table) -> Iterator[str]:
    """For the steward alone: which rows cannot be read, and why."""
    flaws = list(dict.fromkeys(flaw for _, flaw in sorted(table.unreadable.items())))
    if flaws:
        more = f"; and {len(flaws) - _FLAWS_NAMED:,} more" if flaws[_FLAWS_NAMED:] else ""
        yield (
            f"These records cannot be scored: {'; '.join(flaws[:_FLAWS_NAMED])}{more}. "
            "Correct them, or list a word for unknown under `missing` (--missing)."
        )


def unscorable_rows(table: Table) -> Iterator[str]:
    """As `unreadable_rows`, with those whose IDs are blank or repeated."""
    yield from unreadable_rows(table)
    if not table.ids:
        return
    _, reasons, are_blank = _records_of(table)
    if blank := sorted(set(np.flatnonzero(are_blank).tolist()) - set(table.unreadable)):
        yield f"Nobody can ask for {data_rows(table, np.array(blank))}, where the ID is blank."
    if len(repeated := np.flatnonzero(reasons == NoRow.REPEATED)):
        yield (
            f"IDs repeat with different cells in {data_rows(table, repeated)}, so those records "
            "cannot be scored. Keep one row of each."
        )


def _records_of(table: Table) -> _Records:
    if table not in _records:
        ids, codes = spelled_ids(table)
        named = np.flatnonzero(codes != MISSING)
        chosen = np.empty(len(ids), np.intp)
        chosen[codes[named]] = named
        by_id = np.zeros(len(ids) + 1, np.uint8)  # the last entry takes the blank IDs
        others = named[chosen[codes[named]] != named]
        by_id[codes[others[_differ(table, others, chosen[codes[others]])]]] = NoRow.REPEATED
        by_id[codes[list(table.unreadable)]] = NoRow.UNREADABLE
        reasons = np.append(by_id[codes], np.uint8(NoRow.UNKNOWN))
        _records[table] = _Records(Index(ids, chosen, table.id_format), reasons, codes == MISSING)
    return _records[table]


def _differ(table: Table, rows: NDArray[np.intp], others: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Rows that agree in every column that the model tests have one score, and are one record."""
    differ = np.zeros(len(rows), np.bool_)
    for column in table.features:
        cells = column.codes if isinstance(column, NominalColumn) else column.numbers
        ours, theirs = cells[rows], cells[others]
        differ |= (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    return differ

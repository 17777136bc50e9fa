"""A table's IDs in the order that all parties share, and finding rows by them."""

import hashlib
import json
import logging
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError, raise_all
from ppdt_core.tables.keys import in_order
from ppdt_core.tables.row_ids import as_integers, in_one_spelling, row_ids
from ppdt_core.tables.table import MISSING, IdFormat, Table

log = logging.getLogger(__name__)

_ROWS_LOGGED = 20


@dataclass(frozen=True, eq=False)
class Index:
    ids: Sequence[str]  # in code point order
    rows: NDArray[np.intp]  # of each ID
    form: IdFormat | None

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(json.dumps(self.ids).encode()).digest()

    def find(self, wanted: Sequence[str]) -> NDArray[np.intp]:
        """Each ID's row, or MISSING. 11.0 finds 11, since the reader gives whole floats so."""
        rows, whole = self._find(wanted), as_integers(wanted)
        if whole == list(wanted):
            return rows
        # Under `digits`, 11.0 would be taken for 110.
        is_found = (rows != MISSING) & (self.form is not IdFormat.DIGITS)
        return np.where(is_found, rows, self._find(whole))

    def _find(self, wanted: Sequence[str]) -> NDArray[np.intp]:
        last, wanted = len(self.ids) - 1, in_one_spelling(wanted, self.form)
        places = [min(bisect_left(self.ids, each), last) for each in wanted]
        found = [self.ids[place] == each for place, each in zip(places, wanted, strict=True)]
        return np.where(found, self.rows[places], MISSING)


_indexes: WeakKeyDictionary[Table, dict[tuple[str, ...], Index]] = WeakKeyDictionary()


def index_of(me: str, table: Table, order: tuple[str, ...] = ()) -> Index:
    """The parts of each ID are in that `order` of the columns, or else in the table's own."""
    ordered, known = in_order(table, order), _indexes.setdefault(table, {})
    if (names := tuple(column.name for column in ordered.ids)) not in known:
        known[names] = _build(me, ordered)
    return known[names]


def _build(me: str, table: Table) -> Index:
    if not table.ids:
        raise DataError(
            f"{me}'s table has no ID column to match records by.",
            fix=f"{me}'s steward must name it: --id COLUMN for `join`, or table.id in party.yaml.",
            shareable=True,
        )
    is_blank = np.any([column.codes == MISSING for column in table.ids], axis=0)
    ids, codes = table.ids[0].values, table.ids[0].codes
    if len(table.ids) > 1 or table.id_format not in (None, IdFormat.EXACT):
        spelled = np.array(in_one_spelling(row_ids(table), table.id_format), object)
        is_blank |= spelled == ""
        distinct, inverse = np.unique(spelled, return_inverse=True)
        ids, codes = tuple(distinct), inverse.astype(np.int32)
    is_repeated = np.zeros(table.rows, np.bool_)
    named = codes[~is_blank]
    is_repeated[~is_blank] = np.bincount(named)[named] > 1
    places = np.arange(table.rows) if table.source_rows is None else table.source_rows
    raise_all(
        [*_faults(me, "blank", places[is_blank]), *_faults(me, "duplicate", places[is_repeated])]
    )
    rows = np.empty(table.rows, np.intp)
    rows[codes] = np.arange(table.rows)
    return Index(ids, rows, table.id_format)


def _faults(me: str, problem: str, places: NDArray[np.intp]) -> Iterator[DataError]:
    if rows := (places + 1).tolist():
        remedies = "list more columns under table.id, or to check table.id_format"
        some = ", ".join(map(str, rows[:_ROWS_LOGGED]))
        more = f" and {len(rows) - _ROWS_LOGGED:,} more" if rows[_ROWS_LOGGED:] else ""
        cause = f"The table has {problem} IDs, in data row{'s' if rows[1:] else ''} {some}{more}."
        log.warning("%s", cause)
        yield DataError(
            f"{me}'s table has {problem} IDs.",
            fix=f"Ask {me}'s steward, whose log names the rows, to correct them, to {remedies}.",
            shareable=True,
        ).told_in_full(cause, fix=f"Correct or remove them. It may also help to {remedies}.")

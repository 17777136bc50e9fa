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
from ppdt_core.tables.bad_ids import blank_and_repeated, data_rows, spelled_ids
from ppdt_core.tables.keys import in_order
from ppdt_core.tables.row_ids import as_integers, in_one_spelling
from ppdt_core.tables.table import MISSING, IdFormat, Table

log = logging.getLogger(__name__)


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
        if not self.ids:
            return np.full(len(wanted), MISSING, np.intp)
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


def require_ids(me: str, table: Table) -> None:
    if not table.ids:
        raise DataError(
            f"{me}'s table has no ID column to match records by.",
            fix=f"{me}'s steward must name it: --id COLUMN for `join`, or table.id in party.yaml.",
            shareable=True,
        )


def _build(me: str, table: Table) -> Index:
    require_ids(me, table)
    ids, codes = spelled_ids(table)
    blank, repeated = blank_and_repeated(codes)
    raise_all([*_faults(me, "blank", table, blank), *_faults(me, "duplicate", table, repeated)])
    rows = np.empty(table.rows, np.intp)
    rows[codes] = np.arange(table.rows)
    return Index(ids, rows, table.id_format)


def _faults(me: str, problem: str, table: Table, rows: NDArray[np.intp]) -> Iterator[DataError]:
    if len(rows):
        remedies = "list more columns under table.id, or to check table.id_format"
        setting = "To do without those rows, set table.leave_out_bad_ids (--leave-out-bad-ids)."
        cause = f"The table has {problem} IDs, in {data_rows(table, rows)}."
        if problem == "blank" and table.id_format is IdFormat.EMAIL:
            cause += " An ID that is not one email address counts as blank."
        log.warning("%s", cause)
        yield DataError(
            f"{me}'s table has {problem} IDs.",
            fix=f"Ask {me}'s steward, whose log names the rows, to correct them, to {remedies}. "
            + setting,
            shareable=True,
        ).told_in_full(
            cause, fix=f"Correct or remove them. It may also help to {remedies}. {setting}"
        )

"""Keeps a party's prediction table current, for runs that may stay open for weeks.

A writer that stalls between two lines for longer than the pauses below cannot be told from one that
has finished. The IDs that it has yet to write are then unknown until the file changes again.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ppdt_core.errors import DataError, NoRowsError
from ppdt_core.jobs.stored import Piece
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.delimited import TORN
from ppdt_core.tables.reading.narrowing import Wanted
from ppdt_core.tables.reading.text import open_binary
from ppdt_core.tables.table import IdFormat, NumericColumn, Table, column_key
from ppdt_party.site.lookup import unscorable_rows

log = logging.getLogger(__name__)

# A file is read once it has been left alone for a moment, which also outlasts a tick of the clock
# that dates it. One that looks half written gets longer.
QUIET_SECONDS = 0.02
QUIET_SECONDS_IF_CUT = 1.0
PATIENCE_SECONDS = 5.0
_MODELS_KEPT = 4
_TEXT_FILES = (".csv", ".tsv", ".txt", ".arff")
# The numbers of the rows that one lookup gives would mean nothing to the steward.
_SOME_BAD = "A lookup met a bad row or a repeated ID. `ppdt-party check` names the rows."

Read = Callable[[TableSettings, Piece, Wanted | None], Table]


class PredictionTable:
    """A file is read again when it changes. A database is asked for each batch's IDs."""

    def __init__(self, me: str, settings: TableSettings, read: Read) -> None:
        self.settings, self._me, self._read = settings, me, read
        self._lock = threading.Lock()
        self._version: object = None
        self._size, self._ends_its_lines = 0, False  # of the file, when it was last read
        self._kept: dict[object, Table] = {}  # for each model. Of a query, no row is kept.
        self._logged: set[str] = set()

    def get(self, piece: Piece, ids: Sequence[str] | None) -> Table:
        try:
            if self.settings.query is not None:
                return self._queried(piece, ids)
            with self._lock:
                return self._latest(piece)
        except NoRowsError as error:
            log.error("%s", error)
            raise no_rows(self._me, "prediction_table") from None

    def _latest(self, piece: Piece) -> Table:
        if file_version(self.settings) != self._version:
            self._kept.clear()  # frees the old tables first
        if (table := self._kept.get(piece.training_identity)) is None:
            version, table = self._at_rest(piece)
            if version != self._version:
                self._kept.clear()
            self._version = version
            self._keep(piece, table)
            self._log(table)
        return table

    def _at_rest(self, piece: Piece) -> tuple[object, Table]:
        """The table and its version, read while nobody was writing to the file."""
        path, deadline = self.settings.path, time.monotonic() + PATIENCE_SECONDS
        assert path is not None
        while time.monotonic() < deadline:
            version, is_cut = file_version(self.settings), _ends_within_a_line(path)
            status = path.stat()
            looks_cut = is_cut or status.st_size < self._size
            quiet = QUIET_SECONDS_IF_CUT if looks_cut else QUIET_SECONDS
            time.sleep(min(max(status.st_ctime + quiet - time.time(), 0), quiet))
            if file_version(self.settings) != version:
                continue
            # An engine gives its rows in any order, so it cannot say which is the last.
            settings = self.settings.model_copy(update={"in_place": False} if is_cut else {})
            try:
                table = self._read(settings, piece, None)
            except DataError:
                if file_version(self.settings) == version:
                    raise
                continue
            if file_version(self.settings) == version:
                self._size = status.st_size
                self._ends_its_lines |= not is_cut
                return version, _without_last(table) if is_cut and self._ends_its_lines else table
        raise DataError(
            f"{self._me}'s prediction_table changes faster than it can be read.",
            fix="Try again. Its steward can write a new file and then rename it over the old one, "
            "or keep the records in a database.",
            shareable=True,
        )

    def _queried(self, piece: Piece, ids: Sequence[str] | None) -> Table:
        outline = self._kept.get(piece.training_identity)
        if outline and ids is not None and (wanted := self._wanted(outline, ids)):
            try:
                some = self._read(self.settings, piece, wanted)
            except NoRowsError:
                return outline
            except DataError:
                pass  # Only the whole table can say whether a column or just these cells are wrong.
            else:
                if not (some.unreadable and _has_dates(some)):  # It also settles day and month.
                    if any(unscorable_rows(some)) and _SOME_BAD not in self._logged:
                        self._logged.add(_SOME_BAD)
                        log.warning("prediction_table: %s", _SOME_BAD)
                    # The miner hears how many warnings there are, which must not describe a record.
                    return replace(some, warnings=outline.warnings)
        table = self._read(self.settings, piece, None)
        with self._lock:
            self._keep(piece, replace(table.with_rows(np.zeros(0, np.intp)), unreadable={}))
            self._log(table)
        return table

    def _wanted(self, outline: Table, ids: Sequence[str]) -> Wanted | None:
        """None unless the ID is one column whose cells are compared as the database has them."""
        if self.settings.spark or len(outline.ids) != 1:
            return None
        column, key = outline.ids[0], column_key(outline.ids[0].name)
        is_mapped = key in map(column_key, self.settings.values)
        if is_mapped or column.date_spelling or column.has_whole_floats or outline.has_row_names:
            return None
        old = (old for old, new in self.settings.rename.items() if column_key(new) == key)
        return Wanted(next(old, column.name), outline.id_format or IdFormat.EXACT, ids)

    def _keep(self, piece: Piece, table: Table) -> None:
        self._kept[piece.training_identity] = table
        if len(self._kept) > _MODELS_KEPT:
            del self._kept[next(iter(self._kept))]

    def _log(self, table: Table) -> None:
        """Only what is new since the last reading, which may have been for the last request."""
        remarks = dict.fromkeys(table.notes, logging.INFO)
        remarks |= dict.fromkeys([*table.warnings, *unscorable_rows(table)], logging.WARNING)
        for remark, level in remarks.items():
            if remark not in self._logged:
                log.log(level, "prediction_table: %s", remark)
        self._logged = set(remarks)


def no_rows(me: str, key: str) -> NoRowsError:
    return NoRowsError(
        f"{me}'s {key} has no rows, and every party needs some.",
        fix=f"{me}'s steward must add rows, or check {key} in party.yaml.",
        shareable=True,
    )


def file_version(settings: TableSettings) -> object:
    if settings.path is None:
        return None
    try:
        status = settings.path.stat()
    except OSError:
        return ()  # the reader will say what is wrong
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _ends_within_a_line(path: Path) -> bool:
    with open_binary(path) as file:
        file.seek(max(file.seek(0, 2) - 4, 0))
        end = file.read().replace(b"\0", b"")  # UTF-16 pads its line breaks with zeros.
    return path.suffix.lower() in _TEXT_FILES and not end.endswith((b"\n", b"\r"))


def _without_last(table: Table) -> Table:
    """Its writer ends every line, so this one is cut short, and 12 may be the start of 12000."""
    last = table.rows - 1
    # The rows that name ragged lines come after the file's own.
    while last and table.unreadable.get(last, "").startswith(TORN):
        last -= 1
    flaw = f"data row {last + 1} may be half written until it is ended with a line break"
    return replace(table, unreadable={last: flaw, **table.unreadable})


def _has_dates(table: Table) -> bool:
    return any(isinstance(each, NumericColumn) and each.dates for each in table.features)

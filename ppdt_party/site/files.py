"""A party's tables: for training, for prediction and held out."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from ppdt_core.errors import ConfigError, DataError, NoRowsError
from ppdt_core.jobs.stored import Piece
from ppdt_core.jobs.study import Study
from ppdt_core.learning.options import Partition
from ppdt_core.model.lookup import as_in_training, blank_warning, speller, unseen_warning
from ppdt_core.net.config import PartyConfig
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.reading.narrowing import Wanted
from ppdt_core.tables.reading.reader import read_records
from ppdt_core.tables.reading.sessions import Sessions
from ppdt_core.tables.reading.settings import DEFAULT_ID
from ppdt_core.tables.row_ids import despite_strays
from ppdt_core.tables.table import Column, Kind, NominalColumn, Table, column_key, has_two_spellings
from ppdt_core.tables.warnings import notes_on
from ppdt_party.site.cohort import (
    Cohort,
    lacking,
    read_cohort,
    require_columns,
    require_same_filter,
)
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.in_place.table import InPlaceTable, open_in_place
from ppdt_party.site.prediction_table import PredictionTable, file_version, no_rows

log = logging.getLogger(__name__)

Opened = TypeVar("Opened")


class Tables(Protocol):
    def training(self) -> Dataset | None: ...

    def prediction(self, piece: Piece, ids: Sequence[str] | None = None) -> Table:
        """As it is now, with the columns that the piece tests, typed as they were in training.

        Given `ids`, it may lack the rows of any others.
        """

    def holdout(self, piece: Piece) -> Dataset: ...

    def whole(self, piece: Piece) -> Dataset:
        """The training table as held-out rows, for a model that this party did not train."""


class FileTables:
    def __init__(self, config: PartyConfig) -> None:
        me, study, partition = config.name, config.study, config.policy.partition
        self._me, self._study, self._partition = me, study, partition
        self._training = _FreshTable(me, "table", config.table, study, partition)
        predicted = prediction_settings(config)
        read = partial(records_for, f"{me}'s prediction_table")
        self._prediction = PredictionTable(me, predicted, read) if predicted else None
        self._holdout = _FreshTable(me, "holdout_table", config.holdout_table, study)
        self._whole = _FreshTable(me, "table", config.table, study, partition)
        self._has_prediction_table = config.prediction_table is not None

    def training(self) -> Dataset | None:
        table = self._training.get(None)
        if table and self._study and self._partition is Partition.HORIZONTAL:
            require_columns(self._study.named_columns, table.outline, f"{self._me}'s table")
        return table

    def prediction(self, piece: Piece, ids: Sequence[str] | None = None) -> Table:
        return self._required(self._prediction, "prediction_table").get(piece, ids)

    def holdout(self, piece: Piece) -> Dataset:
        table = self._required(self._holdout.get(piece), "holdout_table")
        if self._study and lacking(self._study.where, table.outline):
            trained, owner = self._required(self.training(), "table"), f"{self._me}'s holdout_table"
            require_same_filter(self._study, table.outline, trained.outline, owner)
        return table

    def whole(self, piece: Piece) -> Dataset:
        return self._required(self._whole.get(piece), "table")

    def reuse(self, earlier: "FileTables") -> None:
        """After a change of party.yaml, take over each table that would be read as it was."""
        self._training = self._training.or_same(earlier._training)
        ours, theirs = self._prediction, earlier._prediction
        if ours and theirs and (self._me, ours.settings) == (earlier._me, theirs.settings):
            self._prediction = theirs
        self._holdout = self._holdout.or_same(earlier._holdout)
        self._whole = self._whole.or_same(earlier._whole)

    def try_others(self, earlier: "FileTables") -> None:
        """Raise unless each other table that is new since `earlier` can be opened."""
        if self._holdout is not earlier._holdout:
            self._holdout.try_to_open()
        own = self._prediction if self._has_prediction_table else None
        if own and own is not earlier._prediction:
            with suppress(NoRowsError):  # Rows may arrive before the table is needed.
                open_records(own.settings, (), "prediction_table")

    def shares_training_with(self, other: "FileTables") -> bool:
        return self._training is other._training

    def _required(self, table: Opened | None, key: str) -> Opened:
        if table is None:
            raise ConfigError(
                f"{self._me} has no {key}.",
                fix=f"{self._me}'s steward must set {key} in party.yaml, or give `join` "
                f"--{key.replace('_', '-')} FILE.",
                shareable=True,
            )
        return table


def prediction_settings(config: PartyConfig) -> TableSettings | None:
    """A record outside the study's cohort is scored too. To refuse it would show that it is."""
    settings = config.prediction_table or config.table
    if settings is None:
        return None
    settings = settings.model_copy(update={"leave_out_bad_ids": False})  # They get a status.
    return Cohort(config.study, settings).settings if config.study else settings


def open_records(
    settings: TableSettings, only: Collection[str], owner: str, wanted: Wanted | None = None
) -> LoadedTable | InPlaceTable:
    """As `open_table`, but a bad row spoils only its own record."""
    if settings.stays_in_place and not wanted:
        try:
            return open_in_place(owner, settings, only, None)
        except DataError:  # An engine stops at the first bad cell, and cannot tell its row.
            if settings.spark:
                raise
    return LoadedTable(read_records(settings, only, wanted))


def records_for(owner: str, settings: TableSettings, piece: Piece, wanted: Wanted | None) -> Table:
    """As `open_for`, but a bad row spoils only its own record."""
    with Sessions.current().briefly():  # A run that stays open must hold no snapshot.
        opener = partial(open_records, owner=owner, wanted=wanted)
        table = _for_model(settings, piece, opener).table()
    return replace(table, ids=tuple(map(despite_strays, table.ids)))


def open_table(
    settings: TableSettings,
    only: Collection[str] | None = None,
    owner: str = "the table",
    cohort: Cohort | None = None,
) -> LoadedTable | InPlaceTable:
    """`owner` is what other parties may hear it called. With a `cohort`, give its `settings`."""
    if settings.stays_in_place:
        return open_in_place(owner, settings, only, cohort)
    table = read_cohort(cohort, settings, only) if cohort else read_table(settings, only=only)
    return LoadedTable(table)


def open_for(
    settings: TableSettings, piece: Piece, owner: str = "the table", cohort: Cohort | None = None
) -> Dataset:
    """The columns that the piece tests, typed and spelled as in training."""
    return _for_model(settings, piece, partial(open_table, owner=owner, cohort=cohort), cohort)


def _for_model(
    settings: TableSettings,
    piece: Piece,
    opener: Callable[[TableSettings, Collection[str]], LoadedTable | InPlaceTable],
    cohort: Cohort | None = None,
) -> Dataset:
    stated = dict.fromkeys(piece.forest.categories, Kind.NOMINAL) | dict.fromkeys(
        piece.forest.dates, Kind.DATE
    )
    kinds = {name: stated.get(name, Kind.NUMERIC) for name in piece.forest.features()}
    label_key = column_key(settings.label or "")
    of_label = {n: kind for n, kind in settings.columns.items() if column_key(n) == label_key}
    if settings.label and piece.forest.classes:
        of_label = {settings.label: "nominal"}
    ids = set(map(column_key, (DEFAULT_ID,) if settings.id is None else settings.id))
    ids -= {*map(column_key, kinds), label_key}
    of_ids = {name: kind for name, kind in settings.columns.items() if column_key(name) in ids}
    columns = (cohort.filter_kinds if cohort else {}) | kinds | of_label | of_ids
    # Two spellings of a value are no slip here, since the model says which is meant.
    lenient = settings.model_copy(update={"columns": columns, "case_sensitive": True})
    found = opener(lenient, kinds)
    seen = {column_key(name): values for name, values in piece.forest.categories.items()}
    table = found.outline
    exact = set(seen if settings.case_sensitive else map(column_key, piece.forest.case_sensitive))
    exact |= {column_key(c.name) for c in table.features if _declares_two_spellings(c)}
    warnings = _unseen(found, seen, exact, lists_some=piece.forest.is_whole_row_tree)
    table = replace(table, warnings=(*table.warnings, *warnings))
    table = _with_blanks_noted(table, found, piece.training.min_branch)
    if not settings.case_sensitive:
        features = tuple(
            as_in_training(c, seen[column_key(c.name)])
            if isinstance(c, NominalColumn) and column_key(c.name) not in exact
            else c
            for c in table.features
        )
        label = table.label
        if label and not _declares_two_spellings(label):
            label = as_in_training(label, piece.forest.classes)
        table = replace(table, features=features, label=label)
    if isinstance(found, InPlaceTable):
        return found.respelled(table, piece.forest.features())
    return LoadedTable(table)


def _with_blanks_noted(table: Table, dataset: Dataset, floor: int) -> Table:
    """The miner hears how many warnings there are. Of a few rows, that would describe each one."""
    names = (column.name for column in table.features)
    blanks = [blank_warning(name) for name in names if dataset.missing_cells(name) == dataset.rows]
    if dataset.rows < floor:
        return replace(table, notes=(*table.notes, *blanks))
    return replace(table, warnings=(*table.warnings, *blanks))


def _declares_two_spellings(column: Column) -> bool:
    return isinstance(column, NominalColumn) and has_two_spellings([*column.declared])


def _unseen(
    dataset: Dataset, seen: Mapping[str, Sequence[str]], exact: Collection[str], *, lists_some: bool
) -> Iterator[str]:
    """`exact` has the keys of the columns in which another spelling is another value.

    A tree that `lists_some` categories has a branch for the others, which are often ordinary ones.
    Then only a column with none of the listed categories looks miscoded.
    """
    for column in dataset.outline.features:
        if isinstance(column, NominalColumn):
            key = column_key(column.name)
            known = set(categories := seen[key])
            spelled = column.values if key in exact else map(speller(categories), column.values)
            unseen = [code for code, value in enumerate(spelled) if value not in known]
            if unseen and (len(unseen) == len(column.values) or not lists_some):
                cells = int(dataset.rows_by_category(column.name)[unseen].sum())
                yield unseen_warning(column.name, cells, column.values[unseen[0]])


class _FreshTable:
    """A file stays open, and is read again when it changes. A query is run anew for each run."""

    def __init__(
        self,
        me: str,
        key: str,
        settings: TableSettings | None,
        study: Study | None,
        partition: Partition | None = None,
    ) -> None:
        self._me, self._key, self._settings, self._partition = me, key, settings, partition
        self._study, self._lock = study, threading.Lock()
        self._cached: tuple[object, Dataset] | None = None

    def get(self, piece: Piece | None) -> Dataset | None:
        if (settings := self._settings) is None:
            return None
        # Nothing says when a query's result has changed, and it must not hold its snapshot.
        read = self._latest if settings.query is None else self._read
        key = self, piece and piece.training_identity
        return Sessions.current().once(key, lambda: read(settings, piece))

    def try_to_open(self) -> None:
        """No feature is read, since only a model says which are needed, and as what."""
        if settings := self._settings:
            cohort = Cohort(self._study, settings) if self._study else None
            with suppress(NoRowsError):  # Rows may arrive before the table is needed.
                open_table(cohort.settings if cohort else settings, (), self._key, cohort)

    def or_same(self, earlier: "_FreshTable") -> "_FreshTable":
        """`earlier`, with what it has read, if it was made from the same arguments."""
        return earlier if self._arguments() == earlier._arguments() else self

    def _arguments(self) -> dict[str, object]:
        """All but what is known to have no bearing on the rows, so that no change is missed."""
        study = self._study and self._study.model_dump(exclude={"purpose", "allows", "until"})
        return vars(self) | {"_study": study, "_lock": None, "_cached": None}

    def _latest(self, settings: TableSettings, piece: Piece | None) -> Dataset:
        with self._lock:
            version = file_version(settings), piece and piece.training_identity
            if not self._cached or self._cached[0] != version:
                self._cached = None  # frees the old table first
                self._cached = version, self._read(settings, piece)
            return self._cached[1]

    def _read(self, settings: TableSettings, piece: Piece | None) -> Dataset:
        owner = f"{self._me}'s {self._key}"
        cohort = Cohort(self._study, settings) if self._study else None
        settings = cohort.settings if cohort else settings
        try:
            dataset = (
                open_for(settings, piece, owner, cohort)
                if piece
                else open_table(settings, None, owner, cohort)
            )
        except NoRowsError as error:
            log.error("%s", error)
            raise no_rows(self._me, self._key) from None
        for note in dataset.outline.notes if piece else notes_on(dataset.outline):
            log.info("%s: %s", self._key, note)
        for warning in dataset.outline.warnings if piece else dataset.warnings(self._partition):
            log.warning("%s: %s", self._key, warning)
        return dataset

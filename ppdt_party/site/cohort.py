"""The part of a table that a study uses: its outcome, its predictors and the rows of its cohort.

A column is read whole, and rows are left out afterwards. Its type, its decimal mark and its order
of day and month are therefore the same with any filter, and fit the records outside the cohort too.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.jobs.conditions import Condition, in_words
from ppdt_core.jobs.study import Study
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.labels import require_some_weight
from ppdt_core.tables.reading.misreads import missing_notes
from ppdt_core.tables.reading.reader import named_keys, read_cells, with_chosen_ids
from ppdt_core.tables.reading.row_names import may_be_row_names
from ppdt_core.tables.reading.settings import DEFAULT_GROUP, DEFAULT_ID, ColumnType
from ppdt_core.tables.reading.sources import open_cells
from ppdt_core.tables.table import Table, column_key
from ppdt_party.site.filters import Filter, numbers_of


@dataclass(frozen=True)
class Cohort:
    """A study, at one table. It applies whatever the table has columns for."""

    study: Study
    stated: TableSettings  # as party.yaml has them

    @property
    def settings(self) -> TableSettings:
        """With the study's outcome as the label, unless the steward ignores that column."""
        stated, outcome = self.stated, self.study.outcome
        if outcome is None:
            return stated
        if column_key(outcome) in _keys([*(stated.id or ()), *(stated.group or ()), stated.weight]):
            raise ConfigError(
                f"The study's outcome {outcome!r} is this table's `id`, `group` or `weight`.",
                fix="Give that role to another column, or ask the analyst to correct the study.",
            )
        is_ignored = column_key(outcome) in self._ignored
        return stated.model_copy(update={"label": None if is_ignored else outcome})

    @property
    def filter_kinds(self) -> dict[str, ColumnType]:
        """The types that are stated for the filter's columns."""
        keys = _keys(self.study.where) - self._ignored
        return {
            name: kind for name, kind in self.stated.columns.items() if column_key(name) in keys
        }

    @property
    def filter_settings(self) -> TableSettings:
        """These read the filter's columns as features, whatever other role they have."""
        roles = {"label": None, "weight": None, "id": (), "group": ()}
        # Two spellings of a category are no slip here, since the filter takes both.
        return self.stated.model_copy(
            update={**roles, "columns": self.filter_kinds, "case_sensitive": True}
        )

    def training_settings(self, headers: Sequence[str]) -> TableSettings:
        """With every column ignored that the study does not use, so that none is even read."""
        settings, places = self.settings, self.places(headers)
        if self.study.outcome and column_key(settings.label or "") not in places.keys() - {""}:
            settings = settings.model_copy(update={"label": None, "weight": None})
        roles = [*(settings.id or ()), *(settings.group or [DEFAULT_GROUP])]
        kept = _keys([*roles, settings.label, settings.weight]) | {""}
        # Naming a column of row names would keep the reader from taking it for the ID.
        unused: dict[str, ColumnType] = {
            key: "ignore"
            for key, n in places.items()
            if not (key in kept or self._is_predictor(key) or may_be_row_names(n, headers[n]))
        }
        if settings.id is None:
            unused.pop(DEFAULT_ID, None)
        columns = {n: kind for n, kind in settings.columns.items() if column_key(n) not in unused}
        return settings.model_copy(update={"columns": columns | unused})

    def places(self, headers: Sequence[str]) -> dict[str, int]:
        """Each column's position, by the key that it has after `rename`."""
        renamed = {column_key(old): new for old, new in self.stated.rename.items()}
        return {column_key(renamed.get(column_key(h), h)): n for n, h in enumerate(headers)}

    def conditions(self, headers: Sequence[str]) -> dict[str, Condition]:
        """Those on the columns that the table has and does not ignore, by their keys."""
        found, where = self.found_keys(headers), self.study.where.items()
        return {column_key(name): each for name, each in where if column_key(name) in found}

    def filters(
        self, conditions: Mapping[str, Condition], read: Table, source: str
    ) -> list[Filter]:
        """`read` has the conditions' columns, by `filter_settings`."""
        exact = self.stated.case_sensitive
        return [
            Filter.of(conditions[column_key(column.name)], column, source, case_sensitive=exact)
            for column in read.features
        ]

    def predictors(self, table: Table) -> list[str]:
        return [each.name for each in table.features if self._is_predictor(column_key(each.name))]

    def found_keys(self, headers: Sequence[str]) -> frozenset[str]:
        """`Table.study_keys`. An ignored column counts as absent, since a filter would show it."""
        offered = self.places(headers).keys() - self._ignored
        return frozenset(_keys(self.study.named_columns) & offered)

    def size_note(self, source: str, kept: int, rows: int, typos: Sequence[str]) -> str:
        """How many rows the cohort keeps. It stops if there are none."""
        where = self.study.where.items()
        rule = "; ".join(f"{name} is {in_words(each)}" for name, each in where)[:300]
        if not kept:
            raise DataError(
                " ".join([f"{source} has no row in the study's cohort ({rule}).", *typos]),
                fix="Check how those columns are coded here, or ask the analyst to widen `where`.",
            )
        return f"The study's cohort keeps {kept:,} of the {rows:,} rows ({rule})."

    @property
    def _ignored(self) -> set[str]:
        return _keys(name for name, kind in self.stated.columns.items() if kind == "ignore")

    def _is_predictor(self, key: str) -> bool:
        """A site's own label is another outcome, so it predicts only if the study lists it."""
        if key == column_key(self.stated.weight or ""):
            return False
        if self.study.columns is None:
            return key != column_key(self.stated.label or "")
        return key in _keys(self.study.columns)


def lacking(names: Iterable[str], table: Table) -> list[str]:
    """Those of a study's columns that the table cannot give."""
    return [name for name in names if column_key(name) not in table.study_keys]


def require_columns(names: Iterable[str], table: Table, owner: str) -> None:
    """For horizontal data. Everyone has the study's names, so the error shows no other column."""
    if absent := lacking(names, table):
        raise DataError(
            f"The study needs {', '.join(map(repr, absent))}, which {owner} lacks or ignores.",
            fix="Its steward can give a column that name under table.rename (--rename OLD=NEW), or "
            "stop ignoring it. If the study has misspelt it, the analyst must correct that and "
            "invite again.",
            shareable=True,
        )


def require_same_filter(study: Study, held_out: Table, training: Table, owner: str) -> None:
    """The error stays at the party, since it shows which of the filter's columns are its own."""
    elsewhere = lacking(study.where, training)
    if absent := [name for name in lacking(study.where, held_out) if name not in elsewhere]:
        raise DataError(
            f"{owner} lacks {', '.join(map(repr, absent))}, by which the study filters.",
            fix="Add that to the table, so that the held-out rows are of the same cohort.",
        )


def read_cohort(cohort: Cohort, settings: TableSettings, only: Collection[str] | None) -> Table:
    """As `read_table`, with only what the study uses."""
    with open_cells(settings, named_keys(settings, only)) as cells:
        source, headers = cells.source, cells.headers
        own = cohort.training_settings(headers) if only is None else settings
        table, _ = read_cells(cells, own, only)
        filters = []
        if conditions := cohort.conditions(headers):
            # The checks of the header have been made, on more columns than these.
            read, _ = read_cells(replace(cells, header_fix=""), cohort.filter_settings, conditions)
            filters = cohort.filters(conditions, read, source)
    if only is None:
        table = table.with_features(cohort.predictors(table))
    notes = []
    if filters:
        rows = np.flatnonzero(np.all([f.passes(numbers_of(f.column)) for f in filters], axis=0))
        typos = [note for each in filters for note in each.likely_typos(numbers_of(each.column))]
        notes = [cohort.size_note(source, len(rows), table.rows, typos), *typos]
        table = table.with_rows(rows)
        if table.weights:
            require_some_weight(source, table.weights.name, table.weights.numbers.max())
    table = with_chosen_ids(replace(table, notes=(*table.notes, *notes)), settings, source)
    notes = [*missing_notes([*filter(None, [*table.features, table.label])], settings.missing)]
    return replace(table, notes=(*table.notes, *notes), study_keys=cohort.found_keys(headers))


def _keys(names: Iterable[str | None]) -> set[str]:
    return {column_key(name) for name in names if name}

"""The `Dataset` of a table that stays in its engine."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning.boosting import targets
from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.plain import require_trainable
from ppdt_core.learning.sampling import Keys
from ppdt_core.learning.suitability import LabelRange, WeightTotals, require_varied_label
from ppdt_core.limits import MAX_BINS, MAX_ROWS
from ppdt_core.metrics.tally import AnyTally
from ppdt_core.model.forest import Forest
from ppdt_core.model.schema import Feature, NumericFeature, Schema
from ppdt_core.tables.design_effect import step_of
from ppdt_core.tables.people import may_have_copies, person_columns, require_few_blanks
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.reader import named_keys
from ppdt_core.tables.table import Column, NominalColumn, Table, column_key, distinct_numbers
from ppdt_party.site.bins import own_bins
from ppdt_party.site.cohort import Cohort
from ppdt_party.site.dataset import Dataset, FoldChoice
from ppdt_party.site.in_place import fetching
from ppdt_party.site.in_place.alone import cross_validate_counts
from ppdt_party.site.in_place.cells import are_unique, as_digested, checksum, row_hash
from ppdt_party.site.in_place.cohort import read_cohort_in_place, without_bad_ids_in_place
from ppdt_party.site.in_place.columns import Reading, Summary, read_in_place, with_missing_notes
from ppdt_party.site.in_place.counter import InPlaceCounter
from ppdt_party.site.in_place.database import Database
from ppdt_party.site.in_place.draws import MOST_REPRODUCED, Draws, HashedDraws, ReproducedDraws
from ppdt_party.site.in_place.duck import Duck
from ppdt_party.site.in_place.people import blank_rows, draws_by_person
from ppdt_party.site.in_place.postgres import PostgresDatabase
from ppdt_party.site.in_place.ranks import Ranks
from ppdt_party.site.in_place.samples import sample_in_place
from ppdt_party.site.in_place.scored_rows import RowsInPlace
from ppdt_party.site.in_place.scores import tally_in_place
from ppdt_party.site.in_place.sketching import tallies_in_place
from ppdt_party.site.in_place.spark import SparkDatabase
from ppdt_party.site.in_place.sql import choice, double
from ppdt_party.site.in_place.terms import Term, select
from ppdt_party.site.in_place.view import View
from ppdt_party.site.overview import Content, span, table_overview
from ppdt_party.site.samples import Sample
from ppdt_party.site.sketch import Sketch, SketchKey, hashed_columns, tally_of_ids


def open_in_place(
    owner: str, settings: TableSettings, only: Collection[str] | None, cohort: Cohort | None
) -> "InPlaceTable":
    """`owner` is what other parties may hear the table called."""
    db: Database
    query = (settings.query or "").rstrip("; \t\r\n")
    if settings.path:
        db = Duck(owner, settings.path, settings, named_keys(settings, only))
    elif settings.postgres:
        db = PostgresDatabase(owner, settings.postgres, query)
    else:
        assert settings.spark  # TableSettings requires one of them
        db = SparkDatabase(owner, settings.spark.remote, query)
    if cohort is None:
        reading = read_in_place(db, settings, only)
    else:
        settings = cohort.training_settings(db.headers) if only is None else settings
        reading = read_cohort_in_place(db, cohort, settings, only)
    if settings.leave_out_bad_ids and reading.ids:
        reading = without_bad_ids_in_place(db, reading, settings)
    return InPlaceTable(db, settings, with_missing_notes(reading, settings))


class InPlaceTable(Dataset):
    in_place = True

    def __init__(
        self,
        db: Database,
        settings: TableSettings,
        reading: Reading,
        tested: Mapping[str, Feature] | None = None,
    ) -> None:
        """`tested` has the columns of the model that it is read for, if it is."""
        super().__init__(reading.outline, reading.rows)
        self.db, self.settings, self.reading = db, settings, reading
        self._tested = {column_key(name): each for name, each in (tested or {}).items()}

    def with_features(self, names: Collection[str]) -> "InPlaceTable":
        return InPlaceTable(self.db, self.settings, self.reading.with_features(names), self._tested)

    @cached_property
    def digest(self) -> str:
        """Of the cells, and of how they are read."""
        read = [
            (c.outline.name, c.categories, sorted(c.meanings.items()), as_digested(c.parsed))
            for c in self.reading.columns.values()
        ]
        roles = self.features, self.label, [each.name for each in self.outline.ids], self.id_format
        cells = self.reading.checksum or checksum(self.db, self.reading.used)
        digested: list[object] = [cells, read, roles]
        if self.outline.groups is not None:
            digested.append([each.name for each in self.outline.groups])
        return hashlib.sha256(json.dumps(digested).encode()).hexdigest()

    def sketch(self, key: SketchKey, *, with_ids: bool) -> Sketch:
        label, names = self.outline.exact_label, [c.name for c in hashed_columns(self.outline)]
        columns = list(map(self._column, names))
        labels = self._column(label.name) if label else None
        tallies = tallies_in_place(self.db, labels, columns, key)
        if with_ids and self.reading.ids:
            return Sketch.of(key, names, tallies, ids=tally_of_ids(self.id_batches(), key))
        return Sketch.of(key, names, tallies)

    def require_unchanged(self) -> None:
        first = self.reading.checksum
        if first and checksum(self.db, self.reading.used) != first:
            raise self.db.changed()

    def overview(self, partition: Partition | None) -> str:
        size = f"{self.rows:,} rows, in place in {self.db.engine}"
        return table_overview(self.outline, partition, size, self._content)

    def distinct_numbers(self, column: str, most: int, floor: int = 1) -> NDArray[np.float64]:
        if isinstance((found := self._numbers(column)).outline, NominalColumn):
            return np.zeros(0)
        if found.is_listed:
            numbers, rows = found.histogram()
            return numbers[rows >= floor][:most]
        # Any will do if there are more, and the outline has some without a query.
        if floor == 1 and len(some := distinct_numbers(found.outline)) >= most:
            return some[:most]
        query = self.db.sql(
            "SELECT x FROM _numbers WHERE x IS NOT NULL GROUP BY x HAVING COUNT(*) >= _least "
            "LIMIT _most",
            least=floor,
            numbers=select(self.db, {"x": Term.number(found)}),
            most=most,
        )
        return np.unique(np.array(self.db.rows(query), np.float64) + 0.0)

    def missing_cells(self, column: str) -> int:
        return self._column(column).missing

    def ranks(self, column: str) -> Callable[[NDArray[np.float64]], NDArray[np.intp]]:
        return Ranks(self._numbers(column), self.rows)

    def weight_totals(self, unit: float) -> WeightTotals:
        rows = self._view((), self.categories(self.label.name) if self.label else ()).select(())
        units = f"weight / {double(unit)}"
        sums = f"COALESCE(SUM({units}), 0), COALESCE(SUM(CEIL({units})), 0)"
        [found] = self.db.rows(f"SELECT {sums} FROM {rows}")
        return WeightTotals(*map(float, found))

    def label_range(self, options: TrainingOptions, classes: Sequence[str] = ()) -> LabelRange:
        if not (self.label and self.labelled_rows):
            return LabelRange()
        listed = () if options.is_regression else classes or self.categories(self.label.name)
        view = self._view((), listed)
        rows = (view.where("weight > 0") if view.weight else view).select(())
        [(count, *ends)] = self.db.rows(f"SELECT COUNT(*), MIN(y), MAX(y) FROM {rows}")
        return LabelRange(count, *(float(end or 0) for end in ends))

    def _labelled_rows_with_weight(self) -> int:
        view = self._view((), self.categories(self.label.name) if self.label else ())
        [(count,)] = self.db.rows(f"SELECT COUNT(*) FROM {view.where('weight > 0').select(())}")
        return int(count)

    def weight_bound(self, floor: int) -> float | None:
        if (largest := self.largest_weight()) is None:
            return None
        view = self._view((), self.categories(self.label.name) if self.label else ())
        ranked = self._kth_largest(view, "weight", floor)
        return targets.with_headroom(largest, ranked * targets.WEIGHT_HEADROOM)

    def outcome_bound(self, floor: int) -> float:
        ranked = self._kth_largest(self._view((), ()), "ABS(y)", floor)
        largest = targets.largest_outcome(self.outline)
        return targets.with_headroom(largest, ranked * targets.OUTCOME_HEADROOM)

    def _kth_largest(self, view: View, size: str, floor: int) -> float:
        """It is 0 if there is no floor, or there are fewer rows."""
        if floor == 1:
            return 0
        query = f"SELECT {size} AS k FROM {view.select(())} ORDER BY k DESC LIMIT {floor}"
        found = self.db.rows(query)
        return float(min(size for (size,) in found)) if len(found) == floor else 0

    def scored_rows(
        self,
        schema: Schema,
        arithmetic: Arithmetic,
        outcome_exponent: int,
        keys: Keys,
        fold: FoldChoice | None,
        *,
        by_id: bool,
    ) -> RowsInPlace:
        view = self._view(schema.features, schema.classes)
        view = view.of_fold(fold, held=False) if fold else view
        return RowsInPlace(view, arithmetic, outcome_exponent, keys, by_id=by_id)

    def counter(self, schema: Schema, fraction_bits: int) -> InPlaceCounter:
        view = self._view(schema.features, schema.classes)
        return InPlaceCounter(view, schema, 2.0**-fraction_bits)

    def tally(
        self, tallies: Sequence[AnyTally], model: Forest, fold: FoldChoice | None = None
    ) -> None:
        view = self._view(list(model.features().values()), model.classes)
        tally_in_place(view.of_fold(fold, held=True) if fold else view, tallies, model)
        self.require_unchanged()

    def rows_by_fold(self, options: TrainingOptions, keys: Keys, folds: int) -> NDArray[np.int64]:
        found = np.zeros(folds, np.int64)
        if self.label and self.labelled_rows:
            view = self._view((), () if options.is_regression else self.categories(self.label.name))
            rows = (view.where("weight > 0") if view.weight else view).with_folds(keys, folds)
            query = f"SELECT fold, COUNT(*) FROM {rows.select(())} GROUP BY fold"
            for fold, count in self.db.rows(query):
                found[int(fold)] = count
        return found

    def cross_validate(
        self,
        options: TrainingOptions,
        folds: int,
        keys: Keys,
        seed: int | None,
        between: Callable[[], None],
    ) -> list[AnyTally]:
        require_trainable(self.outline, options)
        require_varied_label(self.label_range(options), options)
        return cross_validate_counts(self, options, folds, keys, seed, between)

    def naming_batches(self) -> Iterator[Table]:
        return fetching.fetch_ids(self.db, self.reading, self.settings)

    def require_people(self, owner: str) -> None:
        if may_have_copies(self.outline):
            _ = self._draws_by_person  # Making them stops if it is unclear which rows are copies.
        if columns := person_columns(self.outline, owner):
            require_few_blanks(blank_rows(self.db, self.reading, columns), self.rows, owner)

    def _design_step(self) -> int:
        return step_of(self._draws_by_person.people_by_rows())

    def identified(self) -> Table:
        self._require_few_rows()
        table = fetching.fetch_columns(self.db, self.reading, self.settings, [], {})[0]
        self.require_unchanged()
        return table

    def table(self, options: TrainingOptions | None = None) -> Table:
        self._require_few_rows()
        bins = {}
        # Round cuts depend on where the rows lie within each bin, so a floor needs the numbers.
        has_floor = options is not None and options.min_branch > 1
        for heading in self.features:
            column = self._column(heading.name)
            if isinstance(tested := self._tested.get(column_key(heading.name)), NumericFeature):
                bins[column] = tested
            elif not (column.is_listed or has_floor):
                bins[column] = own_bins(
                    self, heading, options or TrainingOptions(max_bins=MAX_BINS)
                )
        table = fetching.fetch_table(self.db, self.reading, self.settings, bins)
        self.require_unchanged()
        return table

    def rows_by_category(self, column: str) -> NDArray[np.int64]:
        found = self._column(column)
        if isinstance(found.outline, NominalColumn):
            return found.histogram()[1]
        return np.array([self.labelled_rows])  # it is a label of `ANY_NUMBER`

    def category_rows(self, column: str, of_class: str | None) -> dict[str, int]:
        if not (values := self.categories(column)):
            return {}
        known = self._known(column, Term.category(self._column(column), values), of_class)
        found = self.db.rows(f"SELECT x, COUNT(*) FROM {known} GROUP BY x")
        return {values[int(place)]: int(rows) for place, rows in found}

    def sample(self, column: str, of_class: str | None) -> Sample:
        found = self._numbers(column)
        return sample_in_place(found, self._known(column, Term.number(found), of_class))

    def _known(self, column: str, value: Term, of_class: str | None) -> str:
        """A relation of the column's known values, as `x`, in a class or in all labelled rows."""
        assert self.label is not None
        terms = {"x": value}
        if of_class is not None:
            terms["y"] = Term.category(self._column(self.label.name), [of_class])
        elif column_key(column) != column_key(self.label.name):
            terms["y"] = self._label(self.categories(self.label.name))
        are_known = " AND ".join(f"{name} IS NOT NULL" for name in terms)
        return f"(SELECT x FROM {select(self.db, terms)} WHERE {are_known}) AS t"

    def respelled(self, outline: Table, tested: Mapping[str, Feature]) -> "InPlaceTable":
        """For a model that tests those columns. In `outline`, only categories have changed."""
        columns = dict(self.reading.columns)
        for new in (*outline.features, outline.exact_label):
            if isinstance(new, NominalColumn):
                columns[column_key(new.name)] = self._column(new.name).respelled(new)
        reading = self.reading._replace(outline=outline, columns=columns)
        return InPlaceTable(self.db, self.settings, reading, tested)

    def _column(self, name: str) -> Summary:
        return self.reading.columns[column_key(name)]

    def _numbers(self, name: str) -> Summary:
        outcome = self.reading.outcome
        is_label = outcome and column_key(outcome.outline.name) == column_key(name)
        return outcome if outcome and is_label else self._column(name)

    def _view(self, features: Sequence[Feature], classes: Sequence[str]) -> View:
        """Without `classes`, the label is a regression's outcome."""
        columns = [self._column(feature.name) for feature in features]
        terms = list(map(Term.of, columns, features))
        weight = Term.number(self.reading.weights) if self.reading.weights else None
        label, draws = self._label(classes), (self._draws, lambda: self._draws_by_person)
        return View(self.db, features, columns, terms, label, weight, *draws)

    def _label(self, classes: Sequence[str]) -> Term:
        assert self.label is not None
        column = self._column(self.label.name)
        if not classes:
            return Term.number(self.reading.outcome or column)
        if not self.outline.can_have_classes:  # so every label is one that the model never saw
            number = Term.number(column)
            return Term(choice(f"{number.sql} IS NOT NULL", len(classes)), number.join)
        return Term.category(column, classes, unseen=len(classes))

    def _draws(self, by_id: bool) -> Draws:
        db, name = self.db, fetching.name_of(self.reading.ids)
        if by_id and self.reading.ids and self.rows <= MOST_REPRODUCED:
            return ReproducedDraws(db, name, db.relation, *self._names)
        if (by_id or not db.position) and self._ids_tell_rows_apart:
            return HashedDraws(db, name, db.relation)
        return HashedDraws.of_any_rows(db, row_hash(db, self.reading.used))

    @cached_property
    def _draws_by_person(self) -> Draws:
        return draws_by_person(self.db, self.reading, self.settings)

    @cached_property
    def _names(self) -> tuple[list[str], list[str]]:
        return fetching.fetch_names(self.db, self.reading, self.settings)

    @cached_property
    def _ids_tell_rows_apart(self) -> bool:
        name = fetching.name_of(self.reading.ids)
        return bool(self.reading.ids) and are_unique(self.db, name, self.rows)

    def _aggregate(self, term: str, source: str | None = None) -> float:
        query = self.db.sql("SELECT _term FROM _rows", term=term, rows=source or self.db.relation)
        [(found,)] = self.db.rows(query)
        return found  # type: ignore[no-any-return]

    def _content(self, outline: Column) -> Content:
        if cells := self.reading.naming.get(outline.name):
            blank = self.rows - int(self._aggregate(f"COUNT({cells.name})"))
            return Content.of(outline)._replace(different=None, missing=blank)
        if (column := self._column(outline.name)).is_listed:
            return Content.of(outline)._replace(missing=column.missing)
        numbers = select(self.db, {"x": Term.number(column)})
        ends = [self._aggregate(f"{end}(x)", numbers) for end in ("MIN", "MAX")]
        return Content(None, column.missing, span(ends, outline))

    def _require_few_rows(self) -> None:
        if self.rows > MAX_ROWS:
            raise DataError(
                f"{self.db.owner} has more than {MAX_ROWS:,} rows, the limit for matching records "
                "or predicting them by ID.",
                fix="Its steward can select fewer. A horizontal model can score any number in "
                "their engine, with `export --format sql --scores`.",
                shareable=True,
            )

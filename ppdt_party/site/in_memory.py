"""The `Dataset` of a table that has been read into memory."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import targets
from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.learning.boosting.rows import RowsInMemory
from ppdt_core.learning.nodes import Split
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.pooled_schema import ranks_among
from ppdt_core.learning.sampling import Dice, Keys
from ppdt_core.metrics.folds import cross_validate, folds_of, is_counted, tally_rows
from ppdt_core.metrics.tally import AnyTally
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.forest import Forest
from ppdt_core.model.schema import NominalFeature, Schema, bin_numbers
from ppdt_core.tables.design_effect import step_of_table
from ppdt_core.tables.people import require_people
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import (
    MISSING,
    Column,
    NominalColumn,
    NumericColumn,
    Table,
    column_key,
)
from ppdt_party.site.dataset import Dataset, FoldChoice, WeightArray
from ppdt_party.site.overview import table_overview
from ppdt_party.site.samples import Sample
from ppdt_party.site.sketch import Sketch, SketchKey, sketch_in_memory


class LoadedTable(Dataset):
    in_place = False

    def __init__(self, table: Table) -> None:
        super().__init__(table, table.rows)
        self._folds = lru_cache(maxsize=1)(partial(folds_of, table))

    def with_features(self, names: Collection[str]) -> "LoadedTable":
        return LoadedTable(self.outline.with_features(names))

    @property
    def digest(self) -> str:
        return self.outline.digest

    def sketch(self, key: SketchKey, *, with_ids: bool) -> Sketch:
        return sketch_in_memory(self.outline, key, with_ids=with_ids)

    def require_unchanged(self) -> None:
        """It is a copy, and so cannot change."""

    def overview(self, partition: Partition | None) -> str:
        return table_overview(self.outline, partition)

    def distinct_numbers(self, column: str, most: int, floor: int = 1) -> NDArray[np.float64]:
        numbers = self._numeric(column).numbers
        distinct, rows = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        return distinct[rows >= floor][:most]

    def missing_cells(self, column: str) -> int:
        found = self._column(column)
        is_missing = (
            np.isnan(found.numbers) if isinstance(found, NumericColumn) else found.codes == MISSING
        )
        return int(np.count_nonzero(is_missing))

    def ranks(self, column: str) -> Callable[[NDArray[np.float64]], NDArray[np.intp]]:
        return ranks_among(self._numeric(column).numbers)

    def scored_rows(
        self,
        schema: Schema,
        arithmetic: Arithmetic,
        outcome_exponent: int,
        keys: Keys,
        fold: FoldChoice | None,
        *,
        by_id: bool,
    ) -> RowsInMemory:
        bins = [bin_numbers(self._column(f.name), f).astype(np.uint16) for f in schema.features]
        wanted = targets.targets_of(self.outline, arithmetic, schema.classes, outcome_exponent)
        if fold:
            wanted = wanted.without(self._held_rows(fold))
        dice = Dice(keys, self.rows, self._ids() if by_id and arithmetic.is_sampled else ())
        return RowsInMemory(arithmetic, [f.bins for f in schema.features], bins, wanted, dice)

    def counter(self, schema: Schema, fraction_bits: int) -> "TableCounter":
        features = (*schema.features, NominalFeature(schema.label, schema.classes))
        *bins, classes = (bin_numbers(self._column(f.name), f).astype(np.uint16) for f in features)
        return TableCounter(schema, bins, classes, 2.0**-fraction_bits, self._held_rows)

    def tally(
        self, tallies: Sequence[AnyTally], model: Forest, fold: FoldChoice | None = None
    ) -> None:
        table = self.outline
        if fold:
            table = table.at(np.flatnonzero(self._held_rows(fold)))
        tally_rows(tallies, model, table)

    def rows_by_fold(self, options: TrainingOptions, keys: Keys, folds: int) -> NDArray[np.int64]:
        return np.bincount(self._folds(keys, folds)[is_counted(self.outline)], minlength=folds)

    def cross_validate(
        self,
        options: TrainingOptions,
        folds: int,
        keys: Keys,
        seed: int | None,
        between: Callable[[], None],
    ) -> list[AnyTally]:
        return cross_validate(self.outline, options, folds, keys, seed, between)

    def naming_batches(self) -> Iterator[Table]:
        yield self.outline

    def require_people(self, owner: str) -> None:
        require_people(self.outline, owner)

    def _design_step(self) -> int:
        return step_of_table(self.outline)

    def identified(self) -> Table:
        return self.outline

    def table(self, options: TrainingOptions | None = None) -> Table:
        return self.outline

    def rows_by_category(self, column: str) -> NDArray[np.int64]:
        found = self._column(column)
        assert isinstance(found, NominalColumn)
        return np.bincount(found.codes[found.codes != MISSING])

    def category_rows(self, column: str, of_class: str | None) -> dict[str, int]:
        if not isinstance(found := self._column(column), NominalColumn):
            return {}
        codes = found.codes[self._of_class(of_class)]
        rows = np.bincount(codes[codes != MISSING], minlength=len(found.values))
        return dict(zip(found.values, rows.tolist(), strict=True))

    def sample(self, column: str, of_class: str | None) -> Sample:
        numbers = self._numeric(column).numbers
        return Sample.of(numbers[self._of_class(of_class)] if len(numbers) else numbers)

    def _of_class(self, name: str | None) -> NDArray[np.bool_]:
        label = self.outline.label
        assert label
        wanted = [code for code, value in enumerate(label.values) if name in (None, value)]
        return np.isin(label.codes, wanted)

    def _held_rows(self, fold: FoldChoice) -> NDArray[np.bool_]:
        if fold.leaves_me_out is not None:
            return np.full(self.rows, fold.leaves_me_out)
        return np.asarray(self._folds(fold.keys, fold.count) == fold.number)

    def _ids(self) -> list[str]:
        return row_ids(self.outline) if self.outline.ids else []

    def _column(self, name: str) -> Column:
        return self._outlines[column_key(name)]

    def _numeric(self, name: str) -> NumericColumn:
        found = self._column(name)
        if found is self.outline.label and self.outline.outcome:
            return self.outline.outcome
        return found if isinstance(found, NumericColumn) else NumericColumn(name, np.zeros(0))


class WeightedRows(NamedTuple):
    positions: NDArray[np.intp]
    weights: WeightArray


class TableCounter:
    def __init__(
        self,
        schema: Schema,
        bins: Sequence[NDArray[np.uint16]],
        classes: NDArray[np.uint16],
        least_weight: float,
        held_rows: Callable[[FoldChoice], NDArray[np.bool_]],
    ) -> None:
        self._schema, self._held_rows = schema, held_rows
        self._bins, self._classes, self._least_weight = bins, classes, least_weight
        self._sizes, self._class_count = [f.bins for f in schema.features], len(schema.classes)

    def root(self, by_class: WeightArray | None = None) -> WeightedRows:
        labelled = np.flatnonzero(self._classes < self._class_count)
        weights = np.ones(len(labelled)) if by_class is None else by_class[self._classes[labelled]]
        return WeightedRows(labelled, weights)

    def class_weights(self, nodes: Sequence[WeightedRows]) -> WeightArray:
        sums = [np.bincount(self._classes[at], weights, self._class_count) for at, weights in nodes]
        return np.array(sums, np.float64)

    def count(self, nodes: Sequence[WeightedRows]) -> WeightArray:
        positions = np.concatenate([rows.positions for rows in nodes])
        weights = np.concatenate([rows.weights for rows in nodes])
        node = np.repeat(np.arange(len(nodes)), [len(rows.positions) for rows in nodes])
        cells = self._class_count * len(nodes)
        cell = self._classes[positions] * np.intp(len(nodes)) + node
        unless_whole = None if (weights == 1).all() else weights  # counting is faster than adding
        tables = [
            np.bincount(
                column.take(positions) * np.intp(cells) + cell, unless_whole, (size + 1) * cells
            )
            for column, size in zip(self._bins, self._sizes, strict=True)
        ]
        return np.concatenate(tables, dtype=np.float64).reshape(-1, self._class_count, len(nodes))

    def known_rows(self, nodes: Sequence[WeightedRows]) -> NDArray[np.int64]:
        positions = np.concatenate([rows.positions for rows in nodes])
        node = np.repeat(np.arange(len(nodes)), [len(rows.positions) for rows in nodes])
        known = [
            np.bincount(node[column.take(positions) < size], minlength=len(nodes))
            for column, size in zip(self._bins, self._sizes, strict=True)
        ]
        return np.array(known, np.int64)

    def known_weights(self, requests: Sequence[tuple[WeightedRows, Split]]) -> list[WeightArray]:
        known = []
        for rows, split in requests:
            route, branches = self._route(rows, split)
            known.append(np.bincount(route, rows.weights, branches + 1)[:-1].astype(float))
        return known

    def divide(
        self, requests: Sequence[tuple[WeightedRows, Split]], proportions: Sequence[WeightArray]
    ) -> list[list[WeightedRows]]:
        return [
            self._children(rows, self._route(rows, split)[0], parts)
            for (rows, split), parts in zip(requests, proportions, strict=True)
        ]

    def without(self, fold: FoldChoice) -> "TableCounter":
        classes = np.where(self._held_rows(fold), np.uint16(self._class_count), self._classes)
        return TableCounter(self._schema, self._bins, classes, self._least_weight, self._held_rows)

    def _route(self, rows: WeightedRows, split: Split) -> tuple[NDArray[np.uint16], int]:
        """Each row's branch, and the number of branches. That number stands for a divided row."""
        bins = self._sizes[split.column]
        branch_of, branches = split.branch_of_slot(bins), split.branches(bins)
        return branch_of.take(self._bins[split.column].take(rows.positions)), branches

    def _children(
        self, rows: WeightedRows, route: NDArray[np.uint16], proportions: WeightArray
    ) -> list[WeightedRows]:
        ends = np.bincount(route, minlength=len(proportions) + 1).cumsum()
        *by_branch, missing = np.split(np.argsort(route, kind="stable"), ends[:-1])
        children = []
        for taken, proportion in zip(by_branch, proportions, strict=True):
            spread = missing if proportion > EPSILON else missing[:0]
            positions = rows.positions[np.concatenate([taken, spread])]
            parts = self._rounded(rows.weights[spread] * proportion)
            children.append(WeightedRows(positions, np.concatenate([rows.weights[taken], parts])))
        return children

    def _rounded(self, weights: WeightArray) -> WeightArray:
        """Row by row, or the sums' last bits would show how the parties divide the rows.

        However light a row is, its bin must not look empty.
        """
        return np.maximum(np.rint(weights / self._least_weight), 1) * self._least_weight

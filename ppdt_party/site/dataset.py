"""What a run may ask of this party's training data, wherever the rows are kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import targets
from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.learning.boosting.rows import ScoredRows
from ppdt_core.learning.nodes import Split
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.sampling import Keys
from ppdt_core.learning.suitability import LabelRange, WeightTotals, label_range, weight_totals
from ppdt_core.metrics.tally import AnyTally
from ppdt_core.model.forest import Forest
from ppdt_core.model.schema import Schema
from ppdt_core.tables.people import may_have_copies, names_people
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Column, Kind, NominalColumn, Table, column_key, kind_of
from ppdt_party.site.samples import Sample
from ppdt_party.site.sketch import Sketch, SketchKey
from ppdt_party.site.warnings import warnings_for

Rows = TypeVar("Rows")  # a counter's own handle on the weighted rows at a node
WeightArray = NDArray[np.float64]


class Heading(NamedTuple):
    name: str
    kind: Kind | None  # None without a known value or a stated type: it then fits any

    @classmethod
    def of(cls, column: Column) -> "Heading":
        is_blank = isinstance(column, NominalColumn) and not column.values
        return cls(column.name, None if is_blank else kind_of(column))


@dataclass(frozen=True)
class FoldChoice:
    """Which of this party's rows one fold of a validation holds out."""

    number: int
    count: int
    keys: Keys  # this party's own secrets, the same for all folds
    leaves_me_out: bool | None  # None unless the folds are sites


class Counter(Protocol[Rows]):
    """Weighs this party's rows at the nodes of any number of trees over one schema."""

    def root(self, by_class: WeightArray | None = None) -> Rows:
        """Every row that has a class. It weighs 1, or what `by_class` says."""

    def class_weights(self, nodes: Sequence[Rows]) -> WeightArray:
        """(nodes, classes)."""

    def count(self, nodes: Sequence[Rows]) -> WeightArray:
        """(slots, classes, nodes): each column's bins, and then a slot for missing."""

    def known_rows(self, nodes: Sequence[Rows]) -> NDArray[np.int64]:
        """(columns, nodes): the rows that have a value, whatever they weigh."""

    def known_weights(self, requests: Sequence[tuple[Rows, Split]]) -> list[WeightArray]:
        """For each request, the weight in each branch of the rows that have a value."""

    def divide(
        self, requests: Sequence[tuple[Rows, Split]], proportions: Sequence[WeightArray]
    ) -> list[list[Rows]]:
        """Send rows down their splits. A row with a missing value takes every branch in part.

        `proportions` has those parts for each request.
        """

    def without(self, fold: FoldChoice) -> "Counter[Rows]":
        """The same rows, as if those that are held out had no class."""


class Dataset(ABC):
    """A table that answers questions. Columns are named in any letter case.

    The members that follow from the outline are written here once. A kind of storage implements
    the abstract ones.
    """

    in_place: bool  # whether the rows stay in a database

    def __init__(self, outline: Table, rows: int) -> None:
        """`outline` has the columns, categories and reader's remarks, but maybe not the rows.

        It does have the least and the greatest weight and outcome.
        """
        self.outline, self.rows, self.id_format = outline, rows, outline.id_format
        self.features = tuple(map(Heading.of, outline.features))
        self.label = Heading.of(outline.label) if outline.label else None
        self._outlines = {column_key(c.name): c for c in (*outline.features, outline.label) if c}

    @property
    def labelled_rows(self) -> int:
        return self.rows - self.missing_cells(self.label.name) if self.label else 0

    @property
    def trained_rows(self) -> int:
        """Those that have a label and some weight."""
        if self.label and self.outline.weights and self.labelled_rows:
            return self._labelled_rows_with_weight()
        return self.labelled_rows

    def _labelled_rows_with_weight(self) -> int:
        """The same holds as for `weight_totals`."""
        return label_range(self.outline, TrainingOptions()).rows

    def is_incomplete(self, column: str) -> bool:
        return self.missing_cells(column) > 0

    def categories(self, column: str) -> Sequence[str]:
        """In code point order."""
        found = self._outlines[column_key(column)]
        return found.values if isinstance(found, NominalColumn) else ()

    def declared(self, column: str) -> frozenset[str]:
        """The categories that the table's file lists, each as one of its own."""
        found = self._outlines[column_key(column)]
        return found.declared if isinstance(found, NominalColumn) else frozenset()

    def largest_weight(self) -> float | None:
        """None if the table has no column of weights."""
        return targets.largest_weight(self.outline)

    def warnings(self, partition: Partition | None, *, classifies: bool = True) -> Sequence[str]:
        """Signs that the table was misread or is unwise to use. They name columns and values."""
        return warnings_for(self.outline, partition, classifies=classifies)

    @abstractmethod
    def with_features(self, names: Collection[str]) -> "Dataset":
        """The same rows with only the named features. Names that it lacks are passed over.

        The ID, the group, the label and the weights stay. Nothing is read again, and the digest
        and the sketch are of what is left.
        """

    # Questions about the whole table.

    @property
    @abstractmethod
    def digest(self) -> str:
        """Changes with any name or cell. It never leaves the party."""

    @abstractmethod
    def sketch(self, key: SketchKey, *, with_ids: bool) -> Sketch:
        """Of the rows that a run would use. It never leaves the party."""

    @abstractmethod
    def require_unchanged(self) -> None:
        """Before a result is used: every answer so far must have been of one state of the table."""

    @abstractmethod
    def overview(self, partition: Partition | None) -> str:
        """For the table's own steward."""

    # Questions about one column. The label's numbers are those of the `outcome`.

    @abstractmethod
    def missing_cells(self, column: str) -> int: ...

    @abstractmethod
    def rows_by_category(self, column: str) -> NDArray[np.int64]: ...

    @abstractmethod
    def distinct_numbers(self, column: str, most: int, floor: int = 1) -> NDArray[np.float64]:
        """Ascending, and only those that at least `floor` rows have."""

    @abstractmethod
    def ranks(self, column: str) -> Callable[[NDArray[np.float64]], NDArray[np.intp]]:
        """For any numbers, how many of the column's known values are below each."""

    # Questions about one column in the rows of a class, or in all the rows that have a label.

    @abstractmethod
    def category_rows(self, column: str, of_class: str | None) -> dict[str, int]:
        """The rows of each of its categories."""

    @abstractmethod
    def sample(self, column: str, of_class: str | None) -> Sample: ...

    # Sums over the rows, for training and evaluation.

    def weight_totals(self, unit: float) -> WeightTotals:
        """Of the outline's rows. A kind of storage whose outline is a sample must override it."""
        return weight_totals(self.outline, unit)

    def label_range(self, options: TrainingOptions, classes: Sequence[str] = ()) -> LabelRange:
        """The same holds as for `weight_totals`."""
        return label_range(self.outline, options, classes)

    def weight_bound(self, floor: int) -> float | None:
        """As `targets.weight_bound`. Under a floor, the same holds as for `weight_totals`."""
        return targets.weight_bound(self.outline, floor)

    def outcome_bound(self, floor: int) -> float:
        """As `targets.outcome_bound`, and likewise."""
        return targets.outcome_bound(self.outline, floor)

    @abstractmethod
    def scored_rows(
        self,
        schema: Schema,
        arithmetic: Arithmetic,
        outcome_exponent: int,
        keys: Keys,
        fold: FoldChoice | None,
        *,
        by_id: bool,
    ) -> ScoredRows[Any]:
        """The rows for boosting, but for those of the `fold`.

        `keys` draw the samples of --subsample. With `by_id` a row's draws must follow from its ID,
        so as to agree with another run's.
        """

    @abstractmethod
    def counter(self, schema: Schema, fraction_bits: int) -> Counter[Any]:
        """The counter rounds each part of a divided row to `fraction_bits`."""

    @abstractmethod
    def tally(
        self, tallies: Sequence[AnyTally], model: Forest, fold: FoldChoice | None = None
    ) -> None:
        """As `tally_rows`, of all rows or of a fold's."""

    @abstractmethod
    def rows_by_fold(self, options: TrainingOptions, keys: Keys, folds: int) -> NDArray[np.int64]:
        """How many rows that have a label and some weight these keys put in each fold."""

    @abstractmethod
    def cross_validate(
        self,
        options: TrainingOptions,
        folds: int,
        keys: Keys,
        seed: int | None,
        between: Callable[[], None],
    ) -> list[AnyTally]:
        """In the clear, on these rows alone. The last tally is of the whole model."""

    # The rows themselves, for work by ID.

    def id_batches(self) -> Iterator[list[str]]:
        """There are no batches if there is no ID column."""
        if self.outline.ids:
            yield from map(row_ids, self.naming_batches())

    @abstractmethod
    def naming_batches(self) -> Iterator[Table]:
        """Every row, with at least its ID and its group."""

    @abstractmethod
    def require_people(self, owner: str) -> None:
        """Stop unless it is clear enough which rows are one person's, and so share a fold."""

    def design_step(self, *, with_copies: bool) -> int:
        """Of the whole table. It is 0 where nothing says which rows are one person's."""
        finds_copies = with_copies and may_have_copies(self.outline)
        return self._design_step() if finds_copies or names_people(self.outline) else 0

    @abstractmethod
    def _design_step(self) -> int:
        """As `step_of_table`."""

    @abstractmethod
    def identified(self) -> Table:
        """Every row, with at least its ID."""

    @abstractmethod
    def table(self, options: TrainingOptions | None = None) -> Table:
        """Every row. A feature's number may stand for its bin, under those `options`."""


def column_names(dataset: Dataset) -> list[str]:
    columns = (*dataset.features, dataset.label, dataset.outline.weights)
    return [column.name for column in columns if column]


def with_chosen_columns(dataset: Dataset | None, options: TrainingOptions) -> Dataset | None:
    """What a job grows its model on. Approvals and the history of runs go by the whole table."""
    return dataset.with_features(options.columns) if dataset and options.columns else dataset

"""What a run may ask of this party's training data, wherever the rows are kept."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.sampling import Keys, Sampler
from ppdt_core.metrics.tally import Tally
from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.schema import Schema
from ppdt_core.model.tree import Split, Tree
from ppdt_core.tables.table import Column, IdFormat, Kind, NominalColumn, Table, kind_of

Rows = TypeVar("Rows")  # a counter's own handle on the weighted rows at a node
Weights = NDArray[np.float64]


class Heading(NamedTuple):
    name: str
    kind: Kind | None  # None without a known value or a stated type: it then fits any

    @classmethod
    def of(cls, column: Column) -> "Heading":
        is_blank = isinstance(column, NominalColumn) and not column.values
        return cls(column.name, None if is_blank else kind_of(column))


@dataclass(frozen=True)
class HeldOut:
    """Which of this party's rows one fold of a validation holds out."""

    number: int
    count: int
    keys: Keys  # this party's own secrets, the same for all folds
    by_id: bool  # a row's fold must follow from its ID, so as to agree with another run's
    leaves_me_out: bool | None  # None unless the folds are sites


class Counter(Protocol[Rows]):
    """Weighs this party's rows at the nodes of any number of trees over one schema."""

    def root(self, by_class: Weights | None = None) -> Rows:
        """Every row that has a class. It weighs 1, or what `by_class` says."""

    def class_weights(self, nodes: Sequence[Rows]) -> Weights:
        """(nodes, classes)."""

    def count(self, nodes: Sequence[Rows]) -> Weights:
        """(slots, classes, nodes): each column's bins, and then a slot for missing."""

    def known_rows(self, nodes: Sequence[Rows]) -> NDArray[np.int64]:
        """(columns, nodes): the rows that have a value, whatever they weigh."""

    def divide(
        self,
        requests: Sequence[tuple[Rows, Split]],
        proportions: Callable[[Sequence[Weights]], Sequence[Weights]],
    ) -> list[list[Rows]]:
        """Send rows down their splits. A row with a missing value takes every branch in part.

        `proportions` gives those parts, from the weight of known values in each branch.
        """

    def without(self, fold: HeldOut) -> "Counter[Rows]":
        """The same rows, as if those that are held out had no class."""

    def sampler(self, keys: Keys, baselines: Sequence[int], *, by_id: bool) -> Sampler[Any]:
        """`by_id`: a row's draws must follow from its ID, so as to agree with another run's."""


class Dataset(Protocol):
    """Columns are named in any letter case."""

    @property
    def in_place(self) -> bool:
        """Whether the rows stay in an engine."""

    @property
    def outline(self) -> Table:
        """It has the columns, their categories and the reader's remarks, but maybe not the rows."""

    @property
    def rows(self) -> int: ...

    @property
    def labelled_rows(self) -> int: ...

    @property
    def features(self) -> Sequence[Heading]: ...

    @property
    def label(self) -> Heading | None: ...

    @property
    def digest(self) -> str:
        """Changes with any name or cell. It never leaves the party."""

    @property
    def id_format(self) -> IdFormat | None: ...

    def require_unchanged(self) -> None:
        """Before a result is used: every answer so far must have been of one state of the table."""

    def describe(self, partition: Partition | None) -> str:
        """For its own steward."""

    def warnings(self, partition: Partition | None) -> Sequence[str]:
        """Signs that it was misread. They name columns and values."""

    def categories(self, column: str) -> Sequence[str]:
        """In code point order."""

    def rows_by_category(self, column: str) -> NDArray[np.int64]: ...

    def distinct_numbers(self, column: str, most: int) -> NDArray[np.float64]:
        """Ascending."""

    def is_incomplete(self, column: str) -> bool: ...

    def ranks(self, column: str) -> Callable[[NDArray[np.float64]], NDArray[np.intp]]:
        """For any numbers, how many of the column's known values are below each."""

    def counter(self, schema: Schema, fraction_bits: int) -> Counter[Any]:
        """It rounds each part of a divided row to `fraction_bits`."""

    def tally(
        self, tallies: Sequence[Tally], model: Tree | Ensemble, fold: HeldOut | None = None
    ) -> None:
        """As `tally_rows`, of all rows or of a fold's."""

    def cross_validate(
        self,
        options: TrainingOptions,
        folds: int,
        keys: Keys,
        seed: int | None,
        between: Callable[[], None],
    ) -> list[Tally]:
        """In the clear, on these rows alone. The last tally is of the whole model."""

    def id_batches(self) -> Iterator[list[str]]:
        """None if there is no ID column."""

    def identified(self) -> Table:
        """Every row, with at least its ID."""

    def table(self, max_bins: int | None = None) -> Table:
        """Every row, for work by ID. A number may stand for its bin."""


def column_names(dataset: Dataset) -> list[str]:
    return [heading.name for heading in (*dataset.features, dataset.label) if heading]

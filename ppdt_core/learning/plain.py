"""ID3 and C4.5 on one table in the clear: what a secure run is checked against.

Without a floor or binning, C4.5 gives the tree of Weka 3.9.7's J48. plain_scoring.py has the rules
for choosing a test, pruning.py those for pruning, and docs/reference/models.md those of the floor.

A row weighs 1 at the root, unless its class is weighted. A row without a class is not learned from,
but it still adds to the table's size, its categories and its possible thresholds. Growth stops at a
node that has one class, weighs less than twice `min_leaf`, lies at `max_depth` or has no winning
column. A branch that receives no rows stays in the tree, and predicts as its parent does.

ID3 splits on the greatest information gain until no gain is left, and ignores `min_leaf`. It
differs from Weka 3.6.14's Id3 in two ways. Of gains within 1e-6 the first column wins here, where
Weka lets rounding decide. A branch without rows predicts as its parent does, and in Weka nothing.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.learning import rules
from ppdt_core.learning.boosting.floor import too_few_to_train
from ppdt_core.learning.floor import floor_terms, keeps_floor
from ppdt_core.learning.nodes import Node, Split, finished_tree
from ppdt_core.learning.options import Algorithm, TrainingOptions, under_floor
from ppdt_core.learning.plain_scoring import Histogram, best_split, information_gain
from ppdt_core.learning.pooled_schema import schema_of
from ppdt_core.learning.pruning import Branch, attach, prune
from ppdt_core.learning.suitability import (
    label_range,
    require_even_weights,
    require_suitable_label,
    require_varied_label,
    weight_totals,
)
from ppdt_core.limits import MAX_CATEGORIES
from ppdt_core.model.counts import EPSILON, entropy
from ppdt_core.model.forest import Forest
from ppdt_core.model.schema import Schema, bin_numbers
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table

__all__ = ["entropy", "grow", "information_gain", "require_learnable", "require_trainable", "train"]


class _Rows(NamedTuple):
    positions: NDArray[np.intp]  # in the table
    weights: NDArray[np.float64]


def train(table: Table, options: TrainingOptions) -> Forest:
    """Grow and prune one tree."""
    return finished_tree(*grow(table, options))


def grow(table: Table, options: TrainingOptions) -> tuple[Schema, Node]:
    """The bins of every column, and the root of the pruned tree over those bins."""
    label, options = require_trainable(table, options), under_floor(options)
    trainer = _Trainer(table, label, options)

    everything = trainer.root()
    root = Node(everything.counts)
    rows = {root: everything.rows}

    def expand(node: Node, depth: int) -> None:
        is_searched = rules.is_shallow(depth, options) and rules.may_split(node.counts, options)
        if is_searched and (split := trainer.choose(rows[node])):
            rules.require_room(depth)
            attach(node, split, trainer.divide(rows[node], split), rows)
            for child in node.children:
                expand(child, depth + 1)

    expand(root, 0)
    prune(root, options, rows, trainer.divide_each)
    return trainer.schema, root


class _Trainer:
    """A binned table, and how to choose and apply a split for some of its rows."""

    def __init__(self, table: Table, label: NominalColumn, options: TrainingOptions) -> None:
        self.schema = schema_of(table, label, options)
        self._options = options
        self._labels = label.codes
        class_rows = np.bincount(label.codes[label.codes != MISSING], minlength=len(label.values))
        self._by_class = rules.class_weights(class_rows.astype(np.float64), options)
        self._bins = list(map(bin_numbers, table.features, self.schema.features))
        self._rows = rules.rows_that_count(table.rows, class_rows.sum(), options)
        self._parties = np.zeros(table.rows, np.uint8) if table.parties is None else table.parties
        self._party_count = int(self._parties.max()) + 1

    def root(self) -> Branch[_Rows]:
        with_class = np.flatnonzero(self._labels != MISSING)
        floor = self._options.min_branch
        sums = floor_terms(np.bincount(self._parties[with_class]), floor).sum(axis=-1)
        if not keeps_floor(sums, floor):
            raise too_few_to_train(floor, by_party=self._party_count > 1)
        return self.branch(_Rows(with_class, self._by_class[self._labels[with_class]]))

    def choose(self, rows: _Rows) -> Split | None:
        histograms = [self._histogram(rows, column) for column in range(len(self._bins))]
        weight = float(rows.weights.sum())
        return best_split(self.schema, self._rows, histograms, weight, self._options)

    def divide(self, rows: _Rows, split: Split) -> list[Branch[_Rows]]:
        """Without a floor, a row with a missing value goes down every branch, in proportion."""
        bin_count = self.schema.features[split.column].bins
        branch_count = split.branches(bin_count)
        taken = split.branch_of_slot(bin_count)[self._bins[split.column][rows.positions]]
        missing = taken == branch_count
        known = np.bincount(taken[~missing], rows.weights[~missing], branch_count)
        shares = known / known.sum() if known.any() else known

        branches = []
        for number, share in enumerate(shares):
            goes = np.where(missing, share > EPSILON, taken == number)
            weights = rows.weights[goes] * np.where(missing[goes], share, 1.0)
            branches.append(self.branch(_Rows(rows.positions[goes], weights)))
        return branches

    def divide_each(self, batch: Sequence[tuple[_Rows, Split]]) -> list[list[Branch[_Rows]]]:
        return [self.divide(rows, split) for rows, split in batch]

    def branch(self, rows: _Rows) -> Branch[_Rows]:
        counts = np.zeros(len(self.schema.classes))
        np.add.at(counts, self._labels[rows.positions], rows.weights)
        return Branch(rows, counts)

    def _histogram(self, rows: _Rows, column: int) -> Histogram:
        present, places = np.unique(self._bins[column][rows.positions], return_inverse=True)
        counts = np.zeros((len(present), len(self.schema.classes)))
        np.add.at(counts, (places, self._labels[rows.positions]), rows.weights)
        known = present < self.schema.features[column].bins
        by_party = None
        if self._options.has_floor:
            # The missing value's bin sorts last, so its rows fill the last line or leave it empty.
            by_party = np.zeros((np.count_nonzero(known) + 1, self._party_count), np.int64)
            np.add.at(by_party, (places, self._parties[rows.positions]), 1)
        known_rows = int(np.count_nonzero(known[places]))
        return Histogram(present[known], counts[known], known_rows, by_party)


def require_learnable(table: Table, options: TrainingOptions) -> NominalColumn:
    """As `require_trainable`, for a whole table. Unlike a fold's rows, it must have two labels."""
    label = require_trainable(table, options)
    require_varied_label(label_range(table, options), options)
    return label


def require_trainable(table: Table, options: TrainingOptions) -> NominalColumn:
    """Returns the class column."""
    if table.label is None or (table.label.codes == MISSING).all():
        raise DataError(
            "No row of the table has a class or an outcome, so there is nothing to learn.",
            fix="Name a label that has values.",
        )
    require_suitable_label(table, options)
    if table.weights is not None:
        heaviest = float(table.weights.numbers.max())
        require_even_weights(options, table.rows, heaviest, partial(weight_totals, table))
    # A record that only some vertical parties have lacks the others' values, but is not trained on.
    common = table if table.common_rows is None else table.at(table.common_rows)
    _require_features(common.features, options.algorithm)
    return table.label


def _require_features(columns: Sequence[Column], algorithm: Algorithm) -> None:
    if not columns:
        raise DataError(
            "The table has no feature column.",
            fix="Include at least one column besides the class and the IDs.",
        )
    for column in columns:
        if isinstance(column, NominalColumn) and len(column.values) > MAX_CATEGORIES:
            raise DataError(
                f"Column {column.name!r} has {len(column.values):,} different values, "
                f"and the limit for a nominal column is {MAX_CATEGORIES:,}.",
                fix="Leave the column out, or group its values.",
            )
        if algorithm is Algorithm.ID3 and (obstacle := _id3_obstacle(column)):
            raise DataError(
                f"Column {column.name!r} {obstacle}, which ID3 cannot handle.",
                fix="Use C4.5 (--algorithm c45).",
            )


def _id3_obstacle(column: Column) -> str | None:
    if isinstance(column, NumericColumn):
        return "is numeric"
    return "has missing values" if (column.codes == MISSING).any() else None

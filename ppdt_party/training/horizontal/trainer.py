"""Training on horizontal data, where the parties have different rows with the same columns.

For each level of the tree, every owner counts its own rows and shares the counts. The holders add
them up and score every candidate test on shares. Only the winning tests and the new nodes' class
counts are opened, to every owner, so that each builds the whole tree.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_core.errors import DataError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.boosting.floor import too_few_to_train
from ppdt_core.learning.boosting.setup import most_nodes
from ppdt_core.learning.floor import floor_terms
from ppdt_core.learning.nodes import Node, Split, finished_tree
from ppdt_core.learning.options import Algorithm
from ppdt_core.learning.pruning import Branch
from ppdt_core.learning.rules import class_weights, may_split, rows_that_count, threshold_bin
from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.model.schema import NominalFeature, NumericFeature, Schema
from ppdt_core.model.shape import Sizes
from ppdt_core.tables.table import Kind
from ppdt_party.matching.horizontal_schema import (
    Columns,
    agree_on_schema,
)
from ppdt_party.matching.one_label import require_varied_pool
from ppdt_party.matching.pooled_floor import group_keeps_floor
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.functions import QUOTIENT_BITS, proportions
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.votes import anyone_objects, sums_are_positive
from ppdt_party.mpc.sharing.words import fixed, words
from ppdt_party.site.bins import id3_refusal, unfit_for_id3
from ppdt_party.site.dataset import Counter, Dataset, WeightArray
from ppdt_party.site.site import Leniency
from ppdt_party.splitting import few_values
from ppdt_party.splitting.batches import Batch, Batches
from ppdt_party.splitting.best_split import Winner, best_splits
from ppdt_party.splitting.candidates import reach_of_bins
from ppdt_party.splitting.layout import Layout
from ppdt_party.splitting.whole_rows import (
    Groups,
    Judged,
    allowed_tests,
    judge,
    open_tests,
    without_light_categories,
)
from ppdt_party.training.growth import Growth
from ppdt_party.training.horizontal.boosting import BoostingRows, agree_on_scale
from ppdt_party.training.horizontal.digests import require_same
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold, Loaded, Report


def agree_on_bins(
    engine: Engine,
    job: Job,
    dataset: Dataset,
    columns: Columns,
    leniency: Leniency,
    report: Callable[[int], None],
) -> "BinnedRows":
    """Agree on the classes, and on the bins of the `columns` that the owners have agreed on.

    Gives: each owner, its columns' values, and its number of rows.
    Learns: each owner, the pooled number of rows, and what `agree_on_schema` shows it.
    """
    options = job.training
    features, label = columns
    if options.algorithm is Algorithm.ID3:
        unfit = {n: kind != Kind.NOMINAL or dataset.is_incomplete(n) for n, kind in features}
        if anyone_objects(engine, unfit_for_id3(unfit)):
            raise id3_refusal("A party")
    shared_rows = engine.pool(words([dataset.rows]))
    (rows,) = reveal(engine, catalogue.general.TABLE_SIZE, engine.owners, shared_rows)
    if rows.item() > MAX_POOLED_ROWS:
        raise DataError(
            f"The parties have {rows.item():,} rows together, and the limit is "
            f"{MAX_POOLED_ROWS:,}.",
            fix="Train on a sample.",
            shareable=True,
        )
    schema = agree_on_schema(
        engine, dataset, features, label, job.declared_in_use, options, leniency, rows.item()
    )
    if not (schema.classes or options.is_regression):
        raise DataError(
            "No row at any party has a class.",
            fix="Check table.label and table.missing in each party.yaml.",
            shareable=True,
        )
    most_nodes(options, len(schema.classes))  # This raises if the model could be too large.
    bins = tuple(each.bins for each in schema.features)
    numeric = tuple(isinstance(each, NumericFeature) for each in schema.features)
    layout = Layout(rows.item(), len(schema.classes), bins, numeric)
    return BinnedRows(engine, job, dataset, schema, layout, report)


@dataclass(frozen=True)
class BinnedRows:
    """This party's table, once the bins are agreed. It is the `Binned` phase."""

    engine: Engine
    job: Job
    dataset: Dataset
    schema: Schema
    layout: Layout
    report: Callable[[int], None]  # is told how much of a long level is done, in percent

    @property
    def sizes(self) -> Sizes:
        layout = self.layout
        binned = sum(isinstance(f, NumericFeature) and f.binned for f in self.schema.features)
        return Sizes(layout.rows, len(layout.bins), layout.classes, sum(layout.bins), binned)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.schema.classes

    def trained_ids(self) -> list[str]:
        return list(chain.from_iterable(self.dataset.id_batches()))

    def load(self) -> Loaded:
        options = self.job.training
        require_varied_pool(self.engine, self.dataset.label_range(options, self.classes), options)
        if options.boost:
            scale = agree_on_scale(
                self.engine, self.job, self.dataset, self.schema, self.layout.rows
            )
            return BoostingRows(self.engine, self.job, self.dataset, self.schema, scale)
        return CountedRows(self, self.dataset.counter(self.schema, self.layout.fraction_bits))


class NodeRows(NamedTuple):
    """What this party knows of the rows at a node."""

    own: Any  # its own rows there, as its `Counter` keeps them
    pooled_weight: float  # of all the parties' rows there
    whole: bool  # whether every one of those rows weighs exactly 1
    path: tuple[int, ...] = ()  # the columns that are tested above the node

    def weights(self) -> few_values.RowWeights | None:
        """The weights of the pooled rows, which the holders know only if all are whole."""
        return few_values.RowWeights.of_whole(round(self.pooled_weight)) if self.whole else None


class CountedRows:
    """This party's rows, ready to count. It is the `Loaded` phase, and each tree's `Splitter`."""

    def __init__(self, binned: BinnedRows, counter: Counter[Any]) -> None:
        self._binned = binned
        self._counter = counter
        self._engine = binned.engine
        self._job = binned.job
        self._schema = binned.schema
        self._layout = binned.layout
        self._options = options = binned.job.training
        reach = np.concatenate([reach_of_bins(each) for each in binned.schema.features])
        self._reach = binned.engine.constant_xor(reach)
        engine = binned.engine
        self._batches = Batches(engine, binned.layout, options, engine.owners, binned.report)
        # These two are settled once the root is open.
        self._by_class = np.ones(binned.layout.classes)
        self._averaged = binned.layout.averaged(binned.layout.rows)

    def new_model(self, journal: Journal) -> Growth[NodeRows]:
        root = self._root()
        table_rows = rows_that_count(self._layout.rows, root.counts.sum(), self._options)
        self._averaged = self._layout.averaged(table_rows)
        if self._options.class_weight:
            root = self._weigh(root.counts)
        return Growth(self, root, self._options, journal)

    def without(self, fold: Fold, engine: Engine, report: Report) -> "CountedRows":
        binned = replace(self._binned, engine=engine, report=report)
        return CountedRows(binned, self._counter.without(fold))

    def is_worth_searching(self, node: Branch[NodeRows]) -> bool:
        return self._batches.is_uniform or may_split(node.counts, self._options)

    def search(self, nodes: Sequence[Branch[NodeRows]]) -> list[Split | None]:
        """Find each node's best test, or None if it is to be a leaf.

        Gives: each owner, its counts by bin and class at the nodes. Under a floor, also its
        `floor_terms`. Under class weights, also how many of its rows have a value in each column.
        Learns: each owner, each node's test. Without a floor, also the non-empty bins on either
        side of its cut. The counts and all the gains stay shared.
        """
        engine = self._engine
        rows = [node.rows for node in nodes]
        splits: list[Split | None] = [None] * len(nodes)
        for batch in self._batches([each.path for each in rows], self._row_weights(rows)):
            labels, judged = self._shared_winners(batch, [rows[place] for place in batch.places])
            if self._options.has_floor:
                row = catalogue.training.MODEL
                tests = open_tests(engine, row, engine.owners, batch.layout, labels, judged)
            else:
                (opened,) = reveal(engine, catalogue.lowered.EXACT_VALUES, engine.owners, labels)
                tests = [self._place(Winner.read(label)) for label in opened.tolist()]
            for place, test in zip(batch.places, tests, strict=True):
                splits[place] = test
        return splits

    def _row_weights(self, nodes: Sequence[NodeRows]) -> list[few_values.RowWeights | None]:
        return [None if self._batches.is_uniform else node.weights() for node in nodes]

    def _shared_winners(
        self, batch: Batch, nodes: Sequence[NodeRows]
    ) -> tuple[XorShares, Judged | None]:
        """Pool the owners' counts at a batch of nodes, and score them. Nothing is opened."""
        engine, layout, options = self._engine, batch.layout, self._options
        own = [node.own for node in nodes]
        own_counts = self._counter.count(own)[batch.slots]

        # The batch's first nodes have so few rows that their logarithms are looked up in tables.
        # A whole count is its own index there, so their counts are pooled without a fraction.
        tables = few_values.tables_for(engine, self._row_weights(nodes))
        has_table = np.arange(len(nodes)) < sum(map(len, tables))
        pooled_bits = np.where(has_table, 0, layout.fraction_bits)
        pooled = engine.pool(fixed(np.ldexp(own_counts, pooled_bits), 0))
        groups = self._pool_groups(own_counts) if options.has_floor else None
        known_rows = None
        if options.class_weight:
            known_rows = engine.pool(words(self._counter.known_rows(own)))
        if not engine.computes:
            return XorShares.zeros(len(nodes)), None

        judged = None
        if groups is not None:
            judged = judge(engine, groups[0], groups[1:], options.min_branch)
            pooled = without_light_categories(engine, layout, pooled, judged)
        weights = np.array([node.pooled_weight for node in nodes])
        counts = pooled << words(layout.fraction_bits - pooled_bits)
        cells = pooled << np.where(has_table, np.uint64(0), layout.to_unit(weights))
        score = partial(best_splits, engine, layout, options, counts, cells, tables, weights)
        if judged:
            allowed = allowed_tests(engine, layout, counts, judged.keeps_floor, judged.is_spread)
            score = partial(score, allowed=allowed)
        else:
            score = partial(score, reach=self._reach[batch.slots])
        return score(self._averaged, known_rows=known_rows), judged

    def _pool_groups(self, own_counts: WeightArray) -> Shares:
        """(3, groups, nodes): the [rows] of each of the `Groups`, and its two [floor_terms]."""
        row_weights = self._layout.rounded(self._by_class)[:, None]
        by_slot = np.rint(own_counts / row_weights).sum(axis=1).astype(np.int64)
        rows = Groups(self._layout).own_rows(by_slot)
        terms = floor_terms(rows, self._options.min_branch)
        return self._engine.pool(words(np.concatenate([rows[None], terms])))

    def divide(
        self, requests: Sequence[tuple[NodeRows, Split]], *, raising: bool = False
    ) -> list[list[Branch[NodeRows]]]:
        """Send each node's rows down its test.

        Without a floor, a row that lacks the tested value takes every branch, in proportion to the
        pooled weight of the rows that have it.

        Gives: each owner, the weight of its rows in each branch, by class.
        Learns: each owner, each branch's pooled class counts. Without a floor, also whether any row
        lacks the tested value and, if so, those proportions.
        """
        row = catalogue.lowered.EXACT_VALUES if raising else catalogue.training.MODEL
        parents = [rows for rows, _ in requests]
        own_requests = [(rows.own, split) for rows, split in requests]
        known = self._counter.known_weights(own_requests)
        if self._options.has_floor:
            lacking, parts = [False] * len(known), list(map(np.zeros_like, known))
        else:
            lacking, parts = self._parts_of_missing(parents, known)
        divided = self._counter.divide(own_requests, parts)

        children = [
            NodeRows(own, 0, parent.whole and not lacks, (*parent.path, split.column))
            for (parent, split), lacks, owns in zip(requests, lacking, divided, strict=True)
            for own in owns
        ]
        branches = self._open_nodes(row, children)
        if self._options.class_weight:
            # The rows were counted with rounded class weights, and the tree keeps exact ones.
            to_exact = self._by_class / self._layout.rounded(self._by_class)
            branches = [Branch(rows, counts * to_exact) for rows, counts in branches]
        in_order = iter(branches)
        return [list(islice(in_order, len(owns))) for owns in divided]

    def party_of(self, node: Node) -> str:
        return ""

    def hand_out(self, root: Node) -> Piece:
        model = Piece.of(self._job, self._engine.owners, finished_tree(self._schema, root))
        return require_same(self._engine, model)

    def _root(self) -> Branch[NodeRows]:
        rows = NodeRows(self._counter.root(), 0, whole=True)
        floor, own_rows = self._options.min_branch, self._counter.class_weights([rows.own]).sum()
        if self._options.has_floor and not group_keeps_floor(self._engine, round(own_rows), floor):
            raise too_few_to_train(floor, by_party=True)
        (root,) = self._open_nodes(catalogue.training.MODEL, [rows])
        require_training_rows(root.counts.sum())
        return root

    def _weigh(self, class_rows: WeightArray) -> Branch[NodeRows]:
        """The root under class weights, which each owner works out from the open counts."""
        exact = self._by_class = class_weights(class_rows, self._options)
        rounded = self._layout.rounded(exact)
        rows = NodeRows(self._counter.root(rounded), float(class_rows @ rounded), whole=False)
        return Branch(rows, class_rows * exact)

    def _place(self, winner: Winner | None) -> Split | None:
        if winner is None:
            return None
        feature = self._schema.features[winner.column]
        if isinstance(feature, NominalFeature):
            return Split(winner.column)
        return Split(winner.column, threshold_bin(feature.edges, winner.below, winner.above))

    def _parts_of_missing(
        self, nodes: Sequence[NodeRows], known: Sequence[WeightArray]
    ) -> tuple[list[bool], list[WeightArray]]:
        """For each node, whether any row lacks the tested value, and its part in each branch.

        `known` is the weight, in each branch, of this party's rows that have the value.
        """
        # Pooling before the vote saves a round, though only some nodes will need their shares.
        pooled = self._pool(np.concatenate(known)).split([len(each) for each in known])
        row = catalogue.lowered.EXACT_VALUES
        lacking = self._any_missing(row, nodes, known)
        places = np.flatnonzero(lacking).tolist()
        opened = self._proportions(row, [nodes[k] for k in places], [pooled[k] for k in places])
        parts = [np.zeros_like(each) for each in known]
        for place, proportion in zip(places, opened, strict=True):
            parts[place] = proportion
        return lacking, parts

    def _any_missing(
        self, row: Disclosure, nodes: Sequence[NodeRows], known: Sequence[WeightArray]
    ) -> list[bool]:
        """Gives: each owner, whether a row of its own at each node lacks the tested value.

        Learns: each owner, whether anyone's does.
        """
        if self._options.algorithm is Algorithm.ID3:
            return [False] * len(nodes)
        weights = self._counter.class_weights([each.own for each in nodes]).sum(axis=1)
        own = (weights > [each.sum() for each in known]).astype(np.int64)
        found = sums_are_positive(self._engine, row, own, len(self._engine.owners).bit_length())
        return list(map(bool, found))

    def _proportions(
        self, row: Disclosure, nodes: Sequence[NodeRows], known: Sequence[Shares]
    ) -> list[WeightArray]:
        """Gives: the holders, shares of the weight of known values in each branch.

        Learns: each owner, each branch's part of the pooled known weight, which is also its
        part of the node's weight.
        """
        if not nodes:
            return []
        engine = self._engine
        sizes = np.array([len(each) for each in known])
        to_unit = self._layout.to_unit(np.array([each.pooled_weight for each in nodes]))
        parts = Shares.concatenate(known) << to_unit.repeat(sizes)
        if engine.computes:
            parts = proportions(engine, parts, tuple(sizes.tolist()))
        (opened,) = reveal(engine, row, engine.owners, parts)
        found = np.split(opened / 2**QUOTIENT_BITS, sizes.cumsum()[:-1])
        return [each / each.sum() for each in found]

    def _open_nodes(self, row: Disclosure, nodes: Sequence[NodeRows]) -> list[Branch[NodeRows]]:
        """Gives: each owner, its class counts at new nodes. Learns: each owner, the sums."""
        shares = self._pool(self._counter.class_weights([each.own for each in nodes]))
        (opened,) = reveal(self._engine, row, self._engine.owners, shares)
        pooled = opened / 2**self._layout.fraction_bits
        return [
            Branch(rows._replace(pooled_weight=float(counts.sum())), counts)
            for rows, counts in zip(nodes, pooled, strict=True)
        ]

    def _pool(self, weights: WeightArray) -> Shares:
        return self._engine.pool(fixed(weights, self._layout.fraction_bits))

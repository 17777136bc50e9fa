"""Each party counts its own rows, the holders score the sums, and all learn the tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.errors import DataError
from ppdt_core.jobs.job import Job
from ppdt_core.learning.boosting import baselines, most_nodes
from ppdt_core.learning.options import Algorithm
from ppdt_core.learning.pruning import Branch
from ppdt_core.learning.rules import Weighting, threshold_bin, weighting
from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.model.schema import NominalFeature, NumericFeature, Schema
from ppdt_core.model.shape import Sizes
from ppdt_core.model.stored import Model
from ppdt_core.model.tree import Node, Split, Tree
from ppdt_core.tables.table import Kind
from ppdt_party.matching.horizontal_schema import agree_on_columns, agree_on_schema
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.functions import QUOTIENT_BITS, proportions
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.votes import anyone, sums_are_positive
from ppdt_party.mpc.sharing.words import fixed, words
from ppdt_party.site.bins import id3_refusal, unfit_for_id3
from ppdt_party.site.dataset import Counter, Dataset, Weights
from ppdt_party.site.site import Leniency
from ppdt_party.splitting import few_values
from ppdt_party.splitting.batches import Batches
from ppdt_party.splitting.best_split import Winner, best_splits
from ppdt_party.splitting.candidates import reach_of_bins
from ppdt_party.splitting.layout import Layout
from ppdt_party.splitting.two_way import two_classes
from ppdt_party.training.growth import Growth
from ppdt_party.training.horizontal.boosting import RowBooster
from ppdt_party.training.horizontal.digests import require_same
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold
from ppdt_party.training.rounds import Rounds


def agree_on_bins(
    engine: Engine, job: Job, dataset: Dataset, leniency: Leniency, report: Callable[[int], None]
) -> "BinnedRows":
    """Gives and learns: as `agree_on_schema`. Each owner also learns the pooled number of rows."""
    options = job.training
    features, label = agree_on_columns(engine.link, engine.owners, dataset, job.declared)
    if options.algorithm is Algorithm.ID3:
        unfit = {n: kind != Kind.NOMINAL or dataset.is_incomplete(n) for n, kind in features}
        if anyone(engine, unfit_for_id3(unfit)):
            raise id3_refusal("A party")
    (rows,) = reveal(
        engine, Disclosure.TABLE_SIZE, engine.owners, engine.pool(words([dataset.rows]))
    )
    if rows.item() > MAX_POOLED_ROWS:
        raise DataError(
            f"The parties have {rows.item():,} rows together, and the limit is "
            f"{MAX_POOLED_ROWS:,}.",
            fix="Train on a sample.",
            shareable=True,
        )
    schema = agree_on_schema(
        engine, dataset, features, label, job.declared, options.max_bins, leniency, rows.item()
    )
    if not schema.classes:
        raise DataError(
            "No row at any party has a class.",
            fix="Check table.label and table.missing in each party.yaml.",
            shareable=True,
        )
    most_nodes(options, len(schema.classes))
    bins = tuple(each.bins for each in schema.features)
    numeric = tuple(isinstance(each, NumericFeature) for each in schema.features)
    layout = Layout(rows.item(), len(schema.classes), bins, numeric)
    return BinnedRows(engine, job, dataset, schema, layout, report)


@dataclass(frozen=True)
class BinnedRows:
    engine: Engine
    job: Job
    dataset: Dataset
    schema: Schema
    layout: Layout
    report: Callable[[int], None]  # the percentage of a long level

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

    def load(self) -> "CountedRows":
        return CountedRows(self, self.dataset.counter(self.schema, self.layout.fraction_bits))


class NodeRows(NamedTuple):
    own: Any  # the counter's handle
    pooled_weight: float  # of all parties' rows at the node
    whole: bool  # each of those weighs 1
    path: tuple[int, ...] = ()  # the columns that are tested above it

    def weights(self) -> few_values.Weights | None:
        return few_values.Weights.of_whole(round(self.pooled_weight)) if self.whole else None


class CountedRows:
    def __init__(self, binned: BinnedRows, counter: Counter[Any]) -> None:
        self._binned, self._counter = binned, counter
        self._engine, self._job = binned.engine, binned.job
        self._schema, self._layout = binned.schema, binned.layout
        reach = np.concatenate([reach_of_bins(each) for each in binned.schema.features])
        self._reach = binned.engine.constant_xor(reach)
        self._batches = Batches(binned.engine, binned.layout, binned.engine.owners, binned.report)
        self._weighting: Weighting | None = None  # under class weights, once the root is open

    def new_tree(self, journal: Journal) -> Growth[NodeRows]:
        root = self._root()
        if self._job.training.class_weight:
            root = self._weigh(root.counts)
        return Growth(self, root, self._job.training, journal)

    def new_ensemble(self, journal: Journal) -> Rounds:
        root = self._root()
        starts = baselines(root.counts.astype(int).tolist())
        sampler = self._counter.sampler(journal.keys, starts, by_id=journal.is_seeded)
        layout = two_classes(self._layout)
        booster = RowBooster(self._engine, self._job, self._schema, layout, sampler, starts)
        return Rounds(booster, self._job.training.boost or 0, journal)

    def without(self, fold: Fold) -> "CountedRows":
        return CountedRows(self._binned, self._counter.without(fold))

    def search(self, nodes: Sequence[Branch[NodeRows]]) -> list[Split | None]:
        """Gives: each owner, its counts at the nodes. Learns: each owner, only the winners.

        Under class weights each also gives its numbers of rows with a value, which stay shared.
        """
        engine, splits = self._engine, dict[int, Split | None]()
        kinds = [node.rows.weights() for node in nodes]
        for places, layout, slots in self._batches([node.rows.path for node in nodes], kinds):
            batch, own = [nodes[k] for k in places], [nodes[k].rows.own for k in places]
            tables = few_values.tables_for(engine, [kinds[k] for k in places])
            # A whole count is its own index, so those are pooled without a fraction.
            bits = (np.arange(len(batch)) >= sum(map(len, tables))) * self._layout.fraction_bits
            pooled = engine.pool(fixed(np.ldexp(self._counter.count(own)[slots], bits), 0))
            counts, indexes = (
                pooled << words(self._layout.fraction_bits - bits),
                pooled[..., bits == 0],
            )
            score = partial(best_splits, engine)
            if self._weighting:
                known_rows = engine.pool(words(self._counter.known_rows(own)))
                floor = np.array(self._weighting.floor, np.float64)
                score = partial(score, known_rows=known_rows, floor=floor)
            labels = XorShares.zeros(len(batch))
            if engine.computes:
                weights = np.array([node.rows.pooled_weight for node in batch])
                options, reach = self._job.training, self._reach[slots]
                labels = score(layout, options, counts, weights, reach, indexes, tables)
            (opened,) = reveal(engine, Disclosure.WINNERS, engine.owners, labels)
            for place, winner in zip(places, map(Winner.read, opened.tolist()), strict=True):
                splits[place] = self._place(winner) if winner else None
        return [splits[place] for place in range(len(nodes))]

    def divide(self, requests: Sequence[tuple[NodeRows, Split]]) -> list[list[Branch[NodeRows]]]:
        parents, lacking = [rows for rows, _ in requests], list[bool]()

        def shares_of_missing(known: Sequence[Weights]) -> list[Weights]:
            pooled = self._pool(np.concatenate(known))  # ahead of the vote, to save a round
            lacking.extend(self._any_missing(parents, known))
            shared = compress(pooled.split([len(each) for each in known]), lacking)
            found = iter(self._proportions([*compress(parents, lacking)], [*shared]))
            return [
                next(found) if lacks else 0 * k for k, lacks in zip(known, lacking, strict=True)
            ]

        divided = self._counter.divide([(r.own, split) for r, split in requests], shares_of_missing)
        branches = self._open_nodes(
            [
                NodeRows(own, 0, rows.whole and not lacks, (*rows.path, split.column))
                for (rows, split), lacks, children in zip(requests, lacking, divided, strict=True)
                for own in children
            ]
        )
        if self._weighting:
            to_exact = self._weighting.by_class / self._layout.rounded(self._weighting.by_class)
            branches = [Branch(rows, counts * to_exact) for rows, counts in branches]
        opened = iter(branches)
        return [[next(opened) for _ in children] for children in divided]

    def party_of(self, node: Node) -> str:
        return ""

    def hand_out(self, root: Node) -> Model:
        model = Model.of_tree(self._job, self._engine.owners, Tree(self._schema, root))
        return require_same(self._engine, model)

    def _root(self) -> Branch[NodeRows]:
        (root,) = self._open_nodes([NodeRows(self._counter.root(), 0, whole=True)])
        require_training_rows(root.counts.sum())
        return root

    def _weigh(self, class_rows: Weights) -> Branch[NodeRows]:
        """The root under class weights, which each owner works out from the open counts."""
        self._weighting = weighting(class_rows, self._job.training)
        exact = self._weighting.by_class
        rounded = self._layout.rounded(exact)
        rows = NodeRows(self._counter.root(rounded), float(class_rows @ rounded), whole=False)
        return Branch(rows, class_rows * exact)

    def _place(self, winner: Winner) -> Split:
        feature = self._schema.features[winner.column]
        if isinstance(feature, NominalFeature):
            return Split(winner.column)
        return Split(winner.column, threshold_bin(feature.edges, winner.below, winner.above))

    def _any_missing(self, nodes: Sequence[NodeRows], known: Sequence[Weights]) -> list[bool]:
        """Gives: each owner, whether a row of its own at each node lacks the tested value.

        Learns: each owner, whether anyone's does.
        """
        if self._job.training.algorithm is Algorithm.ID3:
            return [False] * len(nodes)
        weights = self._counter.class_weights([each.own for each in nodes]).sum(axis=1)
        own = (weights > [each.sum() for each in known]).astype(np.int64)
        found = sums_are_positive(
            self._engine, Disclosure.NODE_COUNTS, own, len(self._engine.owners).bit_length()
        )
        return list(map(bool, found))

    def _proportions(self, nodes: Sequence[NodeRows], known: Sequence[Shares]) -> list[Weights]:
        """Gives: the holders, shares of the weight of known values in each branch.

        Learns: each owner, each branch's part of the pooled known weight, which is also its
        part of the node's weight.
        """
        if not nodes:
            return []
        engine, sizes = self._engine, np.array([len(each) for each in known])
        to_unit = self._layout.to_unit(np.array([each.pooled_weight for each in nodes]))
        parts = Shares.concatenate(known) << to_unit.repeat(sizes)
        if engine.computes:
            parts = proportions(engine, parts, tuple(sizes.tolist()))
        (opened,) = reveal(engine, Disclosure.NODE_COUNTS, engine.owners, parts)
        found = np.split(opened / 2**QUOTIENT_BITS, sizes.cumsum()[:-1])
        return [each / each.sum() for each in found]

    def _open_nodes(self, nodes: Sequence[NodeRows]) -> list[Branch[NodeRows]]:
        """Gives: each owner, its class counts at new nodes. Learns: each owner, the sums."""
        shares = self._pool(self._counter.class_weights([each.own for each in nodes]))
        (opened,) = reveal(self._engine, Disclosure.NODE_COUNTS, self._engine.owners, shares)
        pooled = opened / 2**self._layout.fraction_bits
        return [
            Branch(rows._replace(pooled_weight=float(counts.sum())), counts)
            for rows, counts in zip(nodes, pooled, strict=True)
        ]

    def _pool(self, weights: Weights) -> Shares:
        return self._engine.pool(fixed(weights, self._layout.fraction_bits))

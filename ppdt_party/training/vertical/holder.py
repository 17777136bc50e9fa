"""An owner that also computes on everyone's shares. It knows columns by serial number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.learning.boosting import most_nodes
from ppdt_core.learning.pruning import Branch
from ppdt_core.learning.rules import weighting
from ppdt_core.learning.sampling import Dice
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.metrics.tally import Tally
from ppdt_core.model.shape import Sizes
from ppdt_core.model.stored import Model
from ppdt_core.model.tree import Node, Split
from ppdt_party.matching.vertical_schema import require_same_classes
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Residues, XorShares
from ppdt_party.splitting import few_values
from ppdt_party.splitting.batches import Batches
from ppdt_party.splitting.best_split import COLUMN_SHIFT, best_splits
from ppdt_party.splitting.candidates import reach_of_bins
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.growth import Growth
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold
from ppdt_party.training.rounds import Rounds
from ppdt_party.training.vertical.anonymous_rows import AnonymousRows, HeldRows, NodeRows
from ppdt_party.training.vertical.boosted_holder import ColumnBooster
from ppdt_party.training.vertical.held_out import HeldOut
from ppdt_party.training.vertical.memory import require_memory
from ppdt_party.training.vertical.owner import ColumnSizes, Owner, OwnTest, PieceNode, PooledColumn


def gather_sizes(owner: Owner, memory_limit: int) -> "PooledColumns":
    """Gives: each owner, its columns' sizes. Learns: the holders, those."""
    link, own = owner.engine.link, owner.tell_sizes()
    told = {
        party: own if party == link.me else link.learn(party, Disclosure.COLUMN_SIZES, ColumnSizes)
        for party in owner.engine.owners
    }
    columns = [
        PooledColumn(party, k) for party, each in told.items() for k in range(len(each.bins))
    ]
    layout = Layout(
        owner.own.rows,
        told[owner.class_holders[0]].classes,
        tuple(told[party].bins[k] for party, k in columns),
        tuple(told[party].numeric[k] for party, k in columns),
        hidden.rows_in_all - hidden.size if (hidden := owner.own.hidden) else 0,
    )
    options = owner.job.training
    depth = options.boosted_depth if options.boost else options.max_depth
    require_memory(
        link.me,
        layout,
        depth,
        memory_limit,
        boosted_nodes=most_nodes(options, layout.classes),
        engine_bytes=owner.engine.working_bytes(layout.rows, len(columns)),
    )
    binned = sum(each.binned for each in told.values())
    sizes = Sizes(layout.rows, len(columns), layout.classes, sum(layout.bins), binned)
    return PooledColumns(owner, columns, layout, sizes)


@dataclass(frozen=True)
class PooledColumns:
    owner: Owner
    columns: Sequence[PooledColumn]
    layout: Layout
    sizes: Sizes

    @property
    def classes(self) -> tuple[str, ...]:
        return self.owner.own.schema.classes

    def trained_ids(self) -> list[str]:
        return self.owner.own.trained_ids()

    def load(self) -> "SharedColumns":
        """Gives: each owner, its bins, their closeness and maybe the class. Learns: nobody."""
        engine, own, keeper = self.owner.engine, self.owner.own, self.owner.class_holders[0]
        me, listed = engine.link.me, list(zip(self.columns, self.layout.bins, strict=True))
        reach = [
            engine.share_labels(
                p, n + 1, reach_of_bins(own.schema.features[k]) if p == me else None
            )
            for (p, k), n in listed
        ]
        if own.hidden:
            sizes = {each: [n + 1 for (p, _), n in listed if p == each] for each in engine.owners}
            for each in self.owner.class_holders:
                sizes[each].append(self.layout.classes + 1)
            shared = own.hidden.anonymous(sizes)
            require_same_classes(engine, {p: shared[p][-1] for p in self.owner.class_holders})
            bins, classes = [shared[party][k] for party, k in self.columns], shared[keeper][-1]
        else:
            bins = [
                engine.share_column(party, n + 1, own.rows, own.bins[k] if party == me else None)
                for (party, k), n in listed
            ]
            own_classes = own.classes if keeper == me else None
            classes = engine.share_column(keeper, self.layout.classes + 1, own.rows, own_classes)
        return SharedColumns(self, bins, classes, XorShares.concatenate(reach))


@dataclass(frozen=True)
class SharedColumns:
    pooled: PooledColumns
    bins: list[Residues]
    classes: Residues
    reach: XorShares
    held_out: HeldOut | None = None

    def without(self, fold: Fold) -> "SharedColumns":
        engine, own = self.pooled.owner.engine, self.pooled.owner.own
        with engine.without(engine.other_owners):
            return replace(self, held_out=HeldOut.draw(engine, fold, own, self.classes))

    def new_tree(self, journal: Journal) -> Growth[NodeRows]:
        pooled, owner = self.pooled, self.pooled.owner
        columns, test = (owner.engine, pooled.layout, self.bins, self.classes), None
        with owner.engine.without(owner.engine.other_owners):
            if self.held_out:
                rows, held = AnonymousRows.of_fold(*columns, self.held_out.held)
                test = held, self.held_out.fold.tallies[-1]
            else:
                rows = AnonymousRows.of_all(*columns)
        options, root = owner.job.training, rows.root()
        require_training_rows(root.counts.sum(), in_fold=bool(self.held_out))
        by_class, floor = weighting(root.counts, options)
        if options.class_weight:
            root = rows.weigh(root.rows, by_class)
        return Growth(_Splitter(pooled, rows, self.reach, floor, test), root, options, journal)

    def new_ensemble(self, journal: Journal) -> Rounds:
        pooled, owner = self.pooled, self.pooled.owner
        key = journal.keys[owner.engine.holders.index(owner.engine.link.me)]
        dice = Dice([key], owner.own.rows, owner.own.ids() if journal.is_seeded else ())
        booster = ColumnBooster(
            owner, pooled.columns, pooled.layout, self.bins, self.classes, dice, self.held_out
        )
        return Rounds(booster, owner.job.training.boost or 0, journal)


class _Splitter:
    def __init__(
        self,
        pooled: PooledColumns,
        rows: AnonymousRows,
        reach: XorShares,
        floor: float,
        test: tuple[HeldRows, Tally] | None,
    ) -> None:
        self._test = test
        self._owner, self._engine, self._others = (
            pooled.owner,
            pooled.owner.engine,
            pooled.owner.engine.other_owners,
        )
        self._columns, self._layout = pooled.columns, pooled.layout
        self._rows, self._reach, self._floor = rows, reach, np.array(floor, np.float64)
        self._batches = Batches(
            self._engine, self._layout, self._engine.holders, self._owner.report
        )

    def search(self, nodes: Sequence[Branch[NodeRows]]) -> list[Split | None]:
        """Gives: the holders, shares of the counts. Learns: the holders, the winning columns."""
        engine, options, found = self._engine, self._owner.job.training, [XorShares.zeros(0)]
        kinds = [self._rows.weights(node.rows) for node in nodes]
        order: list[int] = []
        with engine.without(self._others):
            for batch, layout, slots in self._batches([node.rows.path for node in nodes], kinds):
                order += batch
                rows = [nodes[k].rows for k in batch]
                tabled = [w for k in batch if (w := kinds[k]) and few_values.has_table(engine, w)]
                counts, indexes = (each[slots] for each in self._rows.count(rows, tabled))
                tables, score = few_values.tables_for(engine, tabled), partial(best_splits, engine)
                if options.class_weight:
                    score = partial(
                        score, known_rows=self._rows.known_rows(rows), floor=self._floor
                    )
                weights = np.array([self._rows.weight(each) for each in rows])
                found.append(
                    score(layout, options, counts, weights, self._reach[slots], indexes, tables)
                )
        labels = XorShares.concatenate(found)[np.argsort(order)]
        (opened,) = reveal(engine, Disclosure.WINNERS, engine.holders, labels >> COLUMN_SHIFT)
        columns = [label - 1 if label else None for label in opened.tolist()]
        cuts = self._have_thresholds_placed(columns, labels & (1 << COLUMN_SHIFT) - 1)
        return [None if c is None else Split(c, cuts.get(k)) for k, c in enumerate(columns)]

    def divide(self, requests: Sequence[tuple[NodeRows, Split]]) -> list[list[Branch[NodeRows]]]:
        return self._rows.divide(requests)

    def party_of(self, node: Node) -> str:
        return (
            self._columns[node.split.column].party if node.split else self._owner.class_holders[0]
        )

    def hand_out(self, root: Node) -> Model | None:
        """Learns: each owner, the shape and its own nodes. Class holders, the class counts.

        A fold's tree stays with the holders, who score its held-out rows instead.
        """
        if self._test:
            held, tally = self._test
            probabilities = self._rows.probabilities(root, held)
            if self._engine.is_first:  # both know them, and their tallies are added up
                tally.add(probabilities, held.classes)
            return None
        link, class_holders, nodes = self._engine.link, self._owner.class_holders, list(root.walk())
        counts = [tuple(node.counts.tolist()) for node in nodes]
        for party in self._others if self._engine.is_first else ():
            link.tell([party], Disclosure.OWN_NODES, [self._seen_by(party, n) for n in nodes])
            if party in class_holders:
                link.tell([party], Disclosure.NODE_COUNTS, counts)
        own = [self._seen_by(link.me, node) for node in nodes]
        return self._owner.piece(own, counts if link.me in class_holders else None)

    def _have_thresholds_placed(
        self, columns: Sequence[int | None], labels: XorShares
    ) -> dict[int, int]:
        engine, link = self._engine, self._engine.link
        wanted: dict[str, dict[int, int]] = {party: {} for party in engine.owners}
        for node, column in enumerate(columns):
            if column is not None and self._layout.numeric[column]:
                party, position = self._columns[column]
                wanted[party][node] = position
        placed = {}
        for party in (*self._others, *engine.holders):
            own_labels, positions = labels[list(wanted[party])], list(wanted[party].values())
            if party == link.me:
                placed[party] = self._owner.place_thresholds(positions, own_labels)
                continue
            if engine.is_first and party in self._others:
                link.tell([party], Disclosure.OWN_NODES, positions)
            reveal(engine, Disclosure.OWN_NODES, [party], own_labels)
            if party in engine.holders:
                placed[party] = link.learn(party, Disclosure.WINNERS, list[int])
        for party in self._others:
            placed[party] = link.learn(party, Disclosure.WINNERS, list[int])
        return {n: cut for p in wanted for n, cut in zip(wanted[p], placed[p], strict=True)}

    def _seen_by(self, party: str, node: Node) -> PieceNode:
        test = None
        if node.split and self.party_of(node) == party:
            weights = tuple(child.weight for child in node.children)
            knows_counts = party in (*self._engine.holders, *self._owner.class_holders)
            if self._owner.job.training.class_weight and not knows_counts:
                # They would give the class counts away, and prediction asks only which are empty.
                weights = tuple(float(not child.is_empty) for child in node.children)
            test = OwnTest(self._columns[node.split.column].position, node.split.cut, weights)
        return PieceNode(len(node.children), self.party_of(node), test)

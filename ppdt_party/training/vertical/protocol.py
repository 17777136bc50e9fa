"""The training of one tree on vertical data, from top to bottom.

Every owner runs this file, whatever its role. Each step is one function, whose docstring says who
gives what and who learns what. The rows have already been matched and binned, by
`matching/vertical_schema.py`. The miner starts each phase through `runs/growing.py`.

    Phase          Step                          What is opened, and to whom
    begin          sizes.pool_sizes              the columns' sizes, to the holders
    load           columns.share_columns         whether hidden labels pass checks, to the holders
    new_model      shuffling.shuffle_rows        which anonymous rows are trained on, to the holders
    advance,       Chooser.whole_row_tests       each node's test, by number, to the holders
    once a level   dividing.divide_rows          each anonymous row's branch, to the holders
    finish         pruning.prune_at_class_owner  each node's class counts, to the class owner;
                                                 which nodes are kept, to the holders
                   pieces.hand_out_tree          its own piece, to each owner

No row's class is opened to anyone. Under class weights, `ClassCounts` shows the class owner its
counts sooner, so that it can share the weights.

Without a floor the tree is J48's, which needs more. `choosing.share_reach` opens nothing.
`Chooser.winners` and `thresholds.place_thresholds` then find the tests, and show a column's owner
the bins around each cut. `divide_rows` also shows which rows lack a value, and serves raising.

The miner is told the table's sizes after `begin`, and the tree's shape as it grows and at the end.
A dealer is told the size of each computation.

A validation adds `held_out.draw_folds`, which opens whether the folds keep the floor, and
`HeldOutRows`, which opens nothing.
Boosting takes the step `begin` too, and goes on in `boosting.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ppdt_core.learning.boosting.floor import too_few_to_train
from ppdt_core.learning.nodes import Split
from ppdt_core.learning.pruning import Branch
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.model.shape import ShapeNode, Sizes
from ppdt_party.figures.shared_tally import SharedSums
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.training.growth import GrowingTree
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold, Grown, Loaded, Report
from ppdt_party.training.vertical.boosting import load_for_boosting
from ppdt_party.training.vertical.choosing import Chooser, share_reach
from ppdt_party.training.vertical.class_counts import ClassCounts, NodeFactors
from ppdt_party.training.vertical.columns import SharedColumns, share_columns
from ppdt_party.training.vertical.dividing import divide_rows
from ppdt_party.training.vertical.held_out import HeldOutRows, SharedFold, draw_folds
from ppdt_party.training.vertical.memory import require_memory_for
from ppdt_party.training.vertical.node_rows import NodeRows
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.pieces import hand_out_tree, party_of, piece_of
from ppdt_party.training.vertical.pruning import GrownTree, prune_at_class_owner
from ppdt_party.training.vertical.shuffling import AnonymousRows, shuffle_rows
from ppdt_party.training.vertical.sizes import PooledSizes, pool_sizes
from ppdt_party.training.vertical.thresholds import place_thresholds


def begin(owner: Owner, memory_limit: int) -> "BinnedColumns":
    pooled = pool_sizes(owner)
    spare_bytes = require_memory_for(owner, pooled, memory_limit) if owner.engine.is_holder else 0
    return BinnedColumns(owner, pooled, spare_bytes)


@dataclass(frozen=True)
class BinnedColumns:
    """The phase `Binned`: the holders know the table's sizes, and no cell has been shared."""

    owner: Owner
    pooled: PooledSizes
    spare_bytes: int  # what a holder may use beyond its needs, to save time

    @property
    def sizes(self) -> Sizes | None:
        return self.pooled.totals() if self.owner.engine.is_holder else None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.owner.own.schema.classes

    def trained_ids(self) -> list[str]:
        return self.owner.own.trained_ids()

    def load(self) -> Loaded:
        owner, pooled, options = self.owner, self.pooled, self.owner.job.training
        columns = share_columns(owner, pooled)
        folds = draw_folds(owner, columns)
        if options.boost:
            return load_for_boosting(owner, pooled, columns, folds, self.spare_bytes)
        reach = None if options.has_floor else share_reach(owner, pooled)
        held_out = HeldOutRows(owner, pooled, columns) if owner.job.kind.has_folds else None
        return LoadedColumns(owner, pooled, columns, reach, held_out, folds)


@dataclass(frozen=True)
class LoadedColumns:
    """The phase `Loaded`: the holders have shares of every cell."""

    owner: Owner
    pooled: PooledSizes
    columns: SharedColumns
    reach: XorShares | None
    held_out: HeldOutRows | None  # in a validation
    folds: Sequence[SharedFold]  # likewise
    fold: SharedFold | None = None

    def without(self, fold: Fold, engine: Engine, report: Report) -> Self:
        owner = replace(self.owner, engine=engine, report=report)
        return replace(self, owner=owner, fold=self.folds[fold.number])

    def new_model(self, journal: Journal) -> "VerticalTree":
        owner, engine = self.owner, self.owner.engine
        classes = ClassCounts(owner, self.pooled.rows, self.pooled.classes)
        held = self.fold.held if self.fold else None
        rows = engine.among_holders(
            lambda: shuffle_rows(engine, self.pooled.layout, self.columns, held)
        )
        holding = Holding(self, rows, classes, journal) if rows else None
        classes.weigh_classes(holding.class_counts if holding else [])
        return VerticalTree(self, classes, holding)

    def tallying(self) -> list[Callable[[Engine], None]]:
        """There is none left after the last fold, since each has tallied its own held-out rows."""
        return []

    def held_out_sums(self, engine: Engine) -> SharedSums | None:
        """Every owner calls this after the last fold, and the holders get the result."""
        return self.held_out.sums(engine) if self.held_out else None

    def sums_by_fold(self, engine: Engine) -> Shares:
        """The holders call this, for the gain over another model."""
        assert self.held_out, "only a validation gets here"
        return self.held_out.sums_by_fold(engine)


class Holding:
    """What only the holders have. No other owner follows the tree while it grows.

    A node's `counts` here are just its number of rows. Its class counts stay shared.
    """

    def __init__(
        self, loaded: LoadedColumns, rows: AnonymousRows, classes: ClassCounts, journal: Journal
    ) -> None:
        owner, options = loaded.owner, loaded.owner.job.training
        require_training_rows(len(rows.trained_on), in_fold=loaded.fold is not None)
        if len(rows.trained_on) < options.min_branch:
            raise too_few_to_train(options.min_branch, by_party=False)
        self.rows = rows
        self.chooser = Chooser(owner, loaded.pooled, rows, loaded.reach)
        self.class_counts: list[Shares] = []  # of every node so far, level by level
        self._classes = classes
        self.tree = GrowingTree(
            self._new_node(NodeRows.root(rows)),
            options,
            journal,
            self._divide,
            lambda node: party_of(owner, loaded.pooled, node.split),
            self.chooser.is_worth_searching,
        )

    def grown(self) -> GrownTree:
        nodes, rows = list(self.tree.root.walk()), self.tree.rows
        return GrownTree(
            self.rows,
            [len(node.children) for node in nodes],
            [node.split for node in nodes],
            self.class_counts,
            {number: rows.pop(node) for number, node in enumerate(nodes) if node in rows},
        )

    def _divide(
        self, requests: Sequence[tuple[NodeRows, Split]], *, raising: bool = False
    ) -> list[list[Branch[NodeRows]]]:
        families = divide_rows(self.rows, self._classes, requests)
        return [list(map(self._new_node, children)) for children in families]

    def _new_node(self, node: NodeRows) -> Branch[NodeRows]:
        self.class_counts.append(node.class_counts(self.rows))
        return Branch(node, np.array([node.size(self.rows)]))


@dataclass(frozen=True)
class VerticalTree:
    """The phase `Growing`."""

    loaded: LoadedColumns
    classes: ClassCounts
    holding: Holding | None

    @property
    def remaining(self) -> int | None:
        return self.holding.tree.remaining if self.holding else None

    def replay(self) -> Sequence[ShapeNode]:
        return self.classes.while_dividing(lambda: self._held.tree.replay()) or ()

    def advance(self) -> Sequence[ShapeNode]:
        tests = self._choose_tests()
        # `add_level` calls `divide_rows`.
        return self.classes.while_dividing(lambda: self._held.tree.add_level(tests)) or ()

    def finish(self) -> Grown:
        owner, pooled, held_out = self.loaded.owner, self.loaded.pooled, self.loaded.held_out
        grown = self.holding.grown() if self.holding else None
        kept, counts = prune_at_class_owner(self.classes, owner.job.training, grown)
        tree = hand_out_tree(owner, pooled, grown, kept, counts)
        shape = tree.shape if self.holding else ()
        if held_out and self.loaded.fold:
            held_out.add(owner.engine, self.loaded.fold, tree)
            return Grown(shape, None)  # Nobody keeps a fold's tree.
        return Grown(shape, piece_of(owner, tree))

    def _choose_tests(self) -> list[Split | None]:
        """Only the holders get any."""
        owner, engine = self.loaded.owner, self.loaded.owner.engine
        nodes = [node.rows for node in self.holding.tree.nodes_to_search()] if self.holding else []
        factors: list[NodeFactors] = []
        if self.classes.are_weighted:
            counts = [node.class_counts(self._held.rows) for node in nodes]
            factors = self.classes.factors(counts, [np.unique(n.parts).tolist() for n in nodes])
        if owner.job.training.has_floor:
            tests = engine.among_holders(lambda: self._held.chooser.whole_row_tests(nodes, factors))
            return tests or []
        winners = engine.among_holders(lambda: self._held.chooser.winners(nodes, factors))
        return place_thresholds(owner, self.loaded.pooled, winners)

    @property
    def _held(self) -> Holding:
        assert self.holding is not None  # only the holders get here
        return self.holding

"""The training of one tree on vertical data, from top to bottom.

Every owner runs this file, whatever its role. Each step is one function, whose docstring says who
gives what and who learns what. The rows have already been matched and binned, by
`matching/vertical_schema.py`. The miner starts each phase through `runs/growing.py`.

    Phase          Step                          What is opened, and to whom
    begin          sizes.pool_sizes              the columns' sizes, to the holders
    load           choosing.share_reach          nothing
                   columns.share_columns         nothing
    new_model      shuffling.shuffle_rows        each anonymous row's class, to the holders
    advance,       choosing.choose_tests         each node's best column, to the holders
    once a level   thresholds.place_thresholds   which of its numeric columns won, and the bins
                                                 around each cut, to the column's owner;
                                                 the threshold's bin, to the holders
                   dividing.divide_rows          each anonymous row's branch, to the holders
    finish         GrowingTree.prune             as `divide_rows`, for subtree raising
                   pieces.hand_out_pieces        its own piece, to each owner; every final node's
                                                 class counts, to the parties with the class

The miner is told the table's sizes after `begin`, and the tree's shape as it grows and at the end.
A dealer is told the size of each computation.

A validation adds `held_out.draw_fold` before the shuffle, and ends with `held_out.tally_tree`.
Boosting takes the step `begin` too, and goes on in `boosting.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

from ppdt_core.learning.rules import weighting
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.model.shape import ShapeNode, Sizes
from ppdt_party.mpc.sharing.shares import XorShares
from ppdt_party.training.growth import GrowingTree
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold, Grown, Loaded
from ppdt_party.training.vertical.boosting import load_for_boosting
from ppdt_party.training.vertical.choosing import Chooser, Winners, share_reach
from ppdt_party.training.vertical.columns import SharedColumns, share_columns
from ppdt_party.training.vertical.dividing import divide_rows
from ppdt_party.training.vertical.held_out import SharedFold, draw_fold, tally_tree
from ppdt_party.training.vertical.memory import require_memory_for
from ppdt_party.training.vertical.node_rows import NodeRows, RowClasses
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.pieces import hand_out_pieces, party_of
from ppdt_party.training.vertical.shuffling import ShuffledTable, shuffle_rows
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
        if self.owner.job.training.boost:
            columns = share_columns(self.owner, self.pooled)
            return load_for_boosting(self.owner, self.pooled, columns, self.spare_bytes)
        reach = share_reach(self.owner, self.pooled)
        columns = share_columns(self.owner, self.pooled)
        return LoadedColumns(self.owner, self.pooled, columns, reach)


@dataclass(frozen=True)
class LoadedColumns:
    """The phase `Loaded`: the holders have shares of every cell."""

    owner: Owner
    pooled: PooledSizes
    columns: SharedColumns
    reach: XorShares
    fold: SharedFold | None = None

    def without(self, fold: Fold) -> Self:
        return replace(self, fold=draw_fold(self.owner, fold, self.columns.classes))

    def new_model(self, journal: Journal) -> "VerticalTree":
        engine = self.owner.engine
        held = self.fold.held if self.fold else None
        table = engine.among_holders(
            lambda: shuffle_rows(engine, self.pooled.layout, self.columns, held)
        )
        holding = self._open_root(table, journal) if table else None
        return VerticalTree(self.owner, self.pooled, self.fold, holding)

    def _open_root(self, table: ShuffledTable, journal: Journal) -> "Holding":
        """Each holder does this alone, since it now knows every anonymous row's class."""
        options, layout = self.owner.job.training, self.pooled.layout
        classes = RowClasses(layout, table.classes, layout.fraction_bits)
        root = classes.root(table.is_held)
        require_training_rows(root.counts.sum(), in_fold=self.fold is not None)
        class_weights, floor = weighting(root.counts, options)
        if options.class_weight:
            root = classes.weigh(root.rows, class_weights)
        tree = GrowingTree(
            root,
            options,
            journal,
            divide=partial(divide_rows, table.rows, classes),
            party_of=partial(party_of, self.owner, self.pooled),
        )
        return Holding(table, Chooser(self.owner, table.rows, classes, self.reach, floor), tree)


class Holding(NamedTuple):
    """What only the holders have. No other owner follows the tree while it grows."""

    table: ShuffledTable
    chooser: Chooser
    tree: GrowingTree[NodeRows]


@dataclass(frozen=True)
class VerticalTree:
    """The phase `Growing`."""

    owner: Owner
    pooled: PooledSizes
    fold: SharedFold | None
    holding: Holding | None

    @property
    def remaining(self) -> int | None:
        return self.holding.tree.remaining if self.holding else None

    def replay(self) -> Sequence[ShapeNode]:
        return self.holding.tree.replay() if self.holding else ()

    def advance(self) -> Sequence[ShapeNode]:
        winners = self.owner.engine.among_holders(self._choose_tests)
        tests = place_thresholds(self.owner, self.pooled, winners)
        if self.holding is None:
            return ()
        return self.holding.tree.add_level(tests)  # which calls `divide_rows`

    def finish(self) -> Grown:
        root = None
        shape: Sequence[ShapeNode] = ()
        if self.holding:
            root = self.holding.tree.prune()
            shape = self.holding.tree.shape()
            if self.fold:
                tally_tree(self.fold, self.holding.table, root)
        if self.fold:
            return Grown(shape, None)  # a fold's tree stays with the holders
        return Grown(shape, hand_out_pieces(self.owner, self.pooled, root))

    def _choose_tests(self) -> Winners:
        assert self.holding is not None  # only the holders get here
        nodes = self.holding.tree.nodes_to_search()
        return self.holding.chooser.choose_tests([node.rows for node in nodes])

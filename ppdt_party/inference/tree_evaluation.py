"""The `Scoring` of one vertical tree."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.metrics.tally import Tally
from ppdt_core.model.forest import Forest, Missing
from ppdt_core.model.prediction import Router
from ppdt_core.tables.table import Table
from ppdt_party.figures.shared_tally import SharedSums, SharedTally, sums_of
from ppdt_party.figures.shared_tree import SharedTree, share_tree
from ppdt_party.inference.branch_bits import BranchBits, InBlocks
from ppdt_party.inference.evaluation import class_column
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Residues, XorShares


class TreeKind(NamedTuple):
    """What one owner's piece says of the tree, and another's may not."""

    classes: int  # 0 if the owner lacks the class
    divides: bool  # whether it has tests, and they divide a row that lacks the value


class TreeScoring:
    def __init__(self, engine: Engine, piece: Forest, table: Table, floor: int = 1) -> None:
        """Gives: each owner, its `TreeKind`. Learns: each owner, those.

        The floor and the release that trained a tree settle whether it divides rows. No row does.
        """
        self._engine, self._piece, self._floor = engine, piece, floor
        self.class_owner = piece.class_owner or ""
        divides = any(test.missing is Missing.EVERY_BRANCH for test in piece.tests())
        told = engine.link.tell_each_other(
            engine.owners,
            catalogue.general.TABLE_SIZE,
            TreeKind(len(piece.classes), divides),
            TreeKind,
        )
        self._classes = told[self.class_owner].classes
        self._divides = any(each.divides for each in told.values())
        self.bits = BranchBits(engine, piece, Router(piece, table), divides=self._divides)
        has_labels = engine.link.me == self.class_owner
        self.labels = [class_column(table, piece.classes)] if has_labels else []
        self.label_sizes = [self._classes + 2]

    def sums(self, in_blocks: InBlocks, labels: Sequence[Residues]) -> SharedSums | None:
        """Gives: the class owner, as `share_tree`. Learns: nobody anything."""
        engine, (classes,) = self._engine, labels
        tally = SharedTally.like(Tally(self._classes))
        tree = share_tree(engine, self._piece, tally, divides=self._divides)
        for block, bits in in_blocks(tree.rows_at_once):
            engine.among_holders(partial(self._add_rows, tree, bits, classes[block]))
        engine.among_holders(tree.finish)
        return engine.among_holders(lambda: sums_of(engine, [tally], self._floor))

    def _add_rows(self, tree: SharedTree, bits: XorShares, classes: Residues) -> None:
        # The last value of a label means that the row is not counted.
        tree.add_rows(bits, self._engine.one_hots([classes]).parity().transpose()[:-1])

"""A stored boosted model on shares, and its scores: nobody learns a path or a leaf."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.boosting.arithmetic import ONE, UNIT_BITS
from ppdt_party.boosting.node_values import Shapes
from ppdt_party.boosting.reached_scores import reached_scores
from ppdt_party.inference.branch_bits import InBlocks
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.storage import from_storage
from ppdt_party.mpc.sharing.words import fixed

_NUMBERS_AT_ONCE = 1 << 21  # nodes times rows


@dataclass(frozen=True)
class SharedForest:
    """The numbers of boosted trees. They are shares at the holders, and zeros elsewhere."""

    engine: Engine
    shapes: Shapes
    values: Shares  # of every node, tree after tree
    baselines: Shares  # of each score. They are 0 for a horizontal model, whose owners know them.
    unit: float  # the whole number that stands for 1; in regression only the holders know it

    @classmethod
    def of(cls, engine: Engine, piece: Piece) -> Self:
        """Every owner calls this.

        Gives: the holders, their stored shares. Of a model that was boosted by sampling, they give
        the leaves, and the class owner gives the baselines. Learns: nobody anything.
        """
        forest = piece.forest
        shapes = tuple(tuple(node.branches for node in tree) for tree in forest.trees)
        values, baselines = Shares.zeros(sum(map(len, shapes))), Shares.zeros(forest.score_count)
        if piece.by_sampling:
            giver = forest.class_owner or ""
            own = forest.baselines if engine.link.me == giver else [0] * forest.score_count
            baselines = engine.pool(fixed(own, UNIT_BITS), [giver])
            if engine.is_holder:
                known = [node.score or 0 for tree in forest.trees for node in tree]
                values = engine.constant(fixed(known, UNIT_BITS))
        elif engine.is_holder:
            stored = (node.shares for tree in forest.trees for node in tree)
            values = from_storage([each.value[0] for each in stored if each and each.value])
            if forest.baseline_shares:
                baselines = from_storage(forest.baseline_shares)
        return cls(engine, shapes, values, baselines, forest.scales.value if forest.scales else ONE)

    @property
    def rows_at_once(self) -> int:
        return max(1, _NUMBERS_AT_ONCE // len(self.values))

    def scores(self, rows: int, in_blocks: InBlocks) -> Shares:
        """(scores, rows) shares of the baselines plus the leaves that the rows reach.

        Every party that takes part in `in_blocks` calls this.
        Gives: the holders, [outcomes] of the tests, which are 1 where a row goes left.
        Learns: nobody anything. A party that computes may learn the shapes.
        """
        total = Shares.zeros(len(self.baselines), rows)
        for block, outcomes in in_blocks(self.rows_at_once):
            found = self.engine.among_holders(partial(self.scores_for, outcomes))
            if found is not None:
                total[:, block] = found
        return total

    def scores_for(self, outcomes: XorShares) -> Shares:
        """One block of `scores`. Only the holders call it."""
        return reached_scores(self.engine, self.shapes, outcomes, self.values, self.baselines)

"""An owner's part in boosting: it is told its own tests, and supplies their outcomes as shares."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning import boosting
from ppdt_core.learning.boosted_nodes import forest_of, named
from ppdt_core.learning.boosting import TwoWay
from ppdt_core.model.forest import TreeNode
from ppdt_core.model.shape import ShapeNode
from ppdt_party.matching.vertical_schema import OwnColumns
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.words import words
from ppdt_party.splitting.forest import forest_scores, shared_outcomes
from ppdt_party.training.phases import Grown


class SeenNode(NamedTuple):
    """A boosted node as one owner knows it. The last two are known only to the holders."""

    branches: int
    party: str
    test: TwoWay | None  # if it is this owner's, by the column's place among its own
    counts: tuple[int, int] | None = None
    score: int | None = None


SeenRounds = list[list[list[SeenNode]]]


class OwnTrees:
    """The trees so far at any party with a table, a holder too."""

    def __init__(
        self, engine: Engine, job: Job, own: OwnColumns, class_parties: Sequence[str]
    ) -> None:
        self._engine, self._job, self._own, self._class_owner = engine, job, own, class_parties[0]
        # They need the common records' baselines for their pieces, and cannot count them.
        self._told = class_parties if own.hidden and job.kind.stores_model else ()
        self._trees: list[list[TreeNode]] = []
        self._baselines: list[int] = []
        if own.classes is not None:
            counts = np.bincount(own.classes, minlength=len(own.schema.classes) + 1)[:-1]
            self._baselines = boosting.baselines(counts.tolist())

    def share_baselines(self, scores: int) -> Shares:
        """Gives: the class owner, the classes' log odds. Learns: nobody anything."""
        gives = self._engine.link.me == self._class_owner
        return self._engine.pool(
            words(self._baselines if gives else [0] * scores), [self._class_owner]
        )

    def tell_baselines(self, counted: list[int]) -> None:
        """Gives: the first holder, the baselines. Learns: the class holders, if they need them."""
        engine, link = self._engine, self._engine.link
        if engine.is_first:
            others = [party for party in self._told if party not in engine.holders]
            link.tell(others, catalogue.boosting.CLASS_COUNTS_FOR_CLASS_PARTIES, counted)
        if link.me in self._told and not engine.is_holder:
            counted = link.learn(
                engine.holders[0], catalogue.boosting.CLASS_COUNTS_FOR_CLASS_PARTIES, list[int]
            )
        self._baselines = counted if link.me in self._told else self._baselines

    def record(self, rounds: SeenRounds) -> list[list[TreeNode]]:
        trees = [list(map(self._named, tree)) for each in rounds for tree in each]
        self._trees += trees
        return trees

    def add(self, rounds: SeenRounds) -> Shares:
        """What these rounds add to the rows' scores. Gives and learns: as `shared_outcomes`."""
        own, seen = self._own, [tree for trees in rounds for tree in trees]
        tests = [node.test for tree in seen for node in tree if node.test]

        def goes_left(rows: slice) -> list[NDArray[np.bool_]]:
            features = own.schema.features
            return [t.goes_left(own.bins[t.column][rows], features[t.column].bins) for t in tests]

        trees = self.record(rounds)
        outcomes = partial(shared_outcomes, self._engine, trees, own.rows, goes_left)
        return forest_scores(self._engine, trees, len(rounds), own.rows, outcomes)

    def piece(self) -> Piece:
        rounds = self._job.training.boost or 0
        forest = forest_of(self._own.schema, self._baselines, self._trees, rounds)
        return Piece.of(self._job, self._engine.owners, forest, self._engine.holders)

    def _named(self, node: SeenNode) -> TreeNode:
        known = named(self._own.schema, node.counts, node.test, node.score)
        return known.model_copy(update={"branches": node.branches, "party": node.party})


class UnseenRounds:
    """Boosting at an owner that is not a holder."""

    remaining = None

    def __init__(self, engine: Engine, trees: OwnTrees, *, is_fold: bool, is_hidden: bool) -> None:
        self._is_hidden = is_hidden
        self._engine, self._trees, self._is_fold = engine, trees, is_fold
        trees.share_baselines(0)
        self._serve()
        trees.tell_baselines([])

    def replay(self) -> Sequence[ShapeNode]:
        self._take_in()
        return ()

    def advance(self) -> Sequence[ShapeNode]:
        self._serve()
        self._take_in()
        return ()

    def finish(self) -> Grown:
        if not self._is_fold:
            return Grown((), self._trees.piece())
        self._serve()
        return Grown((), None)

    def _serve(self) -> None:
        """The other side of a call to `among_holders` in `ColumnBooster`."""
        self._engine.among_holders(lambda: None)

    def _take_in(self) -> None:
        engine = self._engine
        rounds = engine.link.learn(engine.holders[0], catalogue.boosting.OWN_NODES, SeenRounds)
        if rounds and self._is_hidden:
            self._trees.record(rounds)
            self._serve()
        elif rounds:
            self._trees.add(rounds)

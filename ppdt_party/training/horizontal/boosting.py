"""Every party has each tree, so it scores and samples its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning import boosting
from ppdt_core.learning.boosted_nodes import grown_forest
from ppdt_core.learning.boosting import GrownNode, GrownTree, TwoWay
from ppdt_core.learning.pruning import Branch
from ppdt_core.learning.sampling import Sampler
from ppdt_core.model.schema import Schema
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import XorShares
from ppdt_party.mpc.sharing.words import words
from ppdt_party.splitting.layout import Layout
from ppdt_party.splitting.two_way import best_two_way, read_label
from ppdt_party.training.horizontal.digests import require_same
from ppdt_party.training.rounds import Round


@dataclass
class RowBooster:
    engine: Engine
    job: Job
    schema: Schema
    layout: Layout  # of two classes
    sampler: Sampler[Any]
    baselines: Sequence[int]
    trees: list[GrownTree] = field(default_factory=list)

    def grow(self, number: int) -> Round:
        return boosting.grow_round(self, number, self.layout.rows, self.job.training)

    def draw(self, number: int) -> list[Branch[Any]]:
        return self._open_nodes(self.sampler.draw(number))

    def search(self, nodes: Sequence[Branch[Any]]) -> list[TwoWay | None]:
        """Gives: each owner, its counts at the nodes. Learns: each owner, only the winners."""
        engine, least, tests = self.engine, boosting.least_side(self.job.training), []
        for batch in self.layout.batches(nodes):
            counts = engine.pool(words(self.sampler.count([node.rows for node in batch])))
            labels = XorShares.zeros(len(batch), word=np.uint32)
            if engine.computes:
                sizes = words([node.counts for node in batch]).T
                labels = best_two_way(engine, self.layout, least, counts, sizes)
            (opened,) = reveal(engine, catalogue.boosting.HORIZONTAL_WINNERS, engine.owners, labels)
            tests += [read_label(self.layout, label) for label in opened.tolist()]
        return tests

    def divide(self, requests: Sequence[tuple[Any, TwoWay]]) -> list[list[Branch[Any]]]:
        sides = self._open_nodes([side for each in requests for side in self.sampler.divide(*each)])
        return [sides[first : first + 2] for first in range(0, len(sides), 2)]

    def add(self, rounds: Sequence[Round]) -> None:
        for trees in rounds:
            self.sampler.add(trees)
            self.trees += trees

    def party_of(self, node: GrownNode) -> str:
        return ""

    def hand_out(self) -> Piece:
        whole = grown_forest(self.schema, self.baselines, self.trees)
        return require_same(self.engine, Piece.of(self.job, self.engine.owners, whole))

    def _open_nodes(self, nodes: Sequence[Any]) -> list[Branch[Any]]:
        """Gives: each owner, its class counts at new nodes. Learns: each owner, the sums."""
        engine, own = self.engine, self.sampler.class_counts(nodes)
        (sums,) = reveal(
            engine,
            catalogue.boosting.HORIZONTAL_NODE_COUNTS,
            engine.owners,
            engine.pool(words(own)),
        )
        counts: NDArray[np.float64] = sums.astype(np.float64)
        return list(map(Branch, nodes, counts))

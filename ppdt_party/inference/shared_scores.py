"""The scores of named records in vertical boosted trees, on shares. No path is ever sent."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.model.prediction import Router
from ppdt_core.tables.table import Table
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.splitting.forest import SharedForest, shared_outcomes


class SharedScores:
    """Every owner makes one, and calls each method. A party without a test needs no table."""

    def __init__(self, engine: Engine, piece: Piece, table: Table | None, job: Job) -> None:
        self._engine, self._piece, self._job = engine, piece.forest, job
        self._router = Router(piece.forest, table) if table else None
        self.model = SharedForest.of(engine, piece)

    def scores(self, rows: NDArray[np.intp]) -> Shares:
        """(scores, records) shares.

        Gives: each party with a test, its row for each record, or MISSING. Learns: nobody anything.
        """
        return self.model.scores(len(rows), partial(self._outcomes, rows))

    def _outcomes(self, rows: NDArray[np.intp], step: int) -> Iterator[tuple[slice, XorShares]]:
        def goes_left(block: slice) -> list[NDArray[np.bool_]]:
            assert self._router is not None  # a party with a test has a table
            return [self._router.branches(node, rows[block]) == 0 for node in self._piece.tests()]

        return shared_outcomes(self._engine, self._piece.trees, len(rows), goes_left, step)

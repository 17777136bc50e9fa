"""A party's answers to Predict, for either partitioning and either kind of model."""

import numpy as np
from numpy.typing import NDArray

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition
from ppdt_core.model.prediction import probabilities
from ppdt_core.model.reasons import reasons
from ppdt_core.tables.table import MISSING, Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.handover import Handover, Outcome
from ppdt_party.inference.shared_scores import SharedScores
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.site.ids import index_of
from ppdt_party.site.site import Site


def across_parties(
    link: Link, engine: Engine | None, piece: Piece, table: Table | None, job: Job
) -> Handover | SharedScores:
    """What predicts aligned rows with a vertical model."""
    if not piece.forest.is_boosted:
        return Handover(link, piece.forest, table, job)
    assert engine is not None  # see `Job.predicts_on_shares`
    return SharedScores(engine, piece, table, job)


class Predictor:
    def __init__(
        self, link: Link, engine: Engine | None, site: Site, piece: Piece, job: Job
    ) -> None:
        self._link, self._forest, self._explains = link, piece.forest, job.explain
        horizontal = piece.partition is Partition.HORIZONTAL
        # A party without a test needs no records, unless only it might know that an ID exists.
        looks_up = horizontal or piece.forest.features() or job.unknown_as_missing
        self.table = site.tables.prediction(piece) if looks_up else None
        self._vertical = (
            None if horizontal else across_parties(link, engine, piece, self.table, job)
        )

    def predict(self, ids: list[str]) -> wire.StepReply:
        rows = np.zeros(len(ids), np.intp)
        if self.table:
            rows = index_of(self._link.me, self.table).find(ids)
        outcome = self._vertical.run(rows) if self._vertical else self._alone(rows)
        found = wire.Prediction(
            handled=outcome.handled,
            answered=outcome.answered.tolist(),
            probabilities=outcome.probabilities.ravel().tolist(),
            reasons=[wire.Reasons(by_place=each) for each in outcome.reasons],
            moves=outcome.moves,
        )
        if self._vertical:
            found.lacking.extend(np.flatnonzero(rows == MISSING).tolist())
            if self._explains and self._forest.is_boosted:
                found.columns.extend(self._forest.features())
        return wire.StepReply(prediction=found, values=self._forest.classes)

    def _alone(self, rows: NDArray[np.intp]) -> Outcome:
        """With a horizontal model, this party predicts the records that it has."""
        assert self.table is not None
        answered = np.flatnonzero(rows != MISSING).astype(np.uint32)
        records = self.table.at(rows[answered])
        parts = []
        if self._explains:
            own = dict(zip(answered.tolist(), reasons(self._forest, records), strict=True))
            parts = [{0: own[k]} if k in own else {} for k in range(len(rows))]
        return Outcome([len(answered)], answered, probabilities(self._forest, records), parts)

"""A party's answers to Predict, for either partitioning and either kind of model."""

import numpy as np

from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import Partition
from ppdt_core.model.reasons import reasons
from ppdt_core.model.stored import BoostedModel, Piece, whole
from ppdt_core.tables.table import MISSING, Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.handover import Handover
from ppdt_party.inference.shared_scores import SharedScores
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.site.ids import index_of
from ppdt_party.site.site import Site


def across_parties(
    link: Link, engine: Engine | None, piece: Piece, table: Table | None, job: Job
) -> Handover | SharedScores:
    """What predicts aligned rows with a vertical model."""
    if not isinstance(piece, BoostedModel):
        return Handover(link, piece, table, job)
    assert engine is not None  # see `Job.predicts_on_shares`
    return SharedScores(engine, piece, table, job)


class Predictor:
    def __init__(
        self, link: Link, engine: Engine | None, site: Site, piece: Piece, job: Job
    ) -> None:
        self._link, self._piece, self._explains = link, piece, job.explain
        horizontal = piece.partition is Partition.HORIZONTAL
        # A party without a test needs no records, unless only it might know that an ID exists.
        looks_up = horizontal or piece.features() or job.unknown_as_missing
        self.table = site.tables.prediction(piece) if looks_up else None
        self._vertical = (
            None if horizontal else across_parties(link, engine, piece, self.table, job)
        )

    def predict(self, ids: list[str]) -> wire.StepReply:
        rows = np.zeros(len(ids), np.intp)
        if self.table:
            rows = index_of(self._link.me, self.table).find(ids)
        if self._vertical:
            outcome = self._vertical.run(rows)
            answered, probabilities = outcome.answered, outcome.probabilities
            found = wire.Prediction(
                lacking=np.flatnonzero(rows == MISSING).tolist(),
                handled=outcome.handled,
                moves=outcome.moves,
            )
            parts = outcome.reasons
            if self._explains and isinstance(self._piece, BoostedModel):
                found.columns.extend(self._piece.features())
        else:
            assert self.table is not None
            answered = np.flatnonzero(rows != MISSING).astype(np.uint32)
            probabilities = self._piece.probabilities(records := self.table.at(rows[answered]))
            found, parts = wire.Prediction(handled=[len(answered)]), ()
            if self._explains:
                own = dict(
                    zip(answered.tolist(), reasons(whole(self._piece), records), strict=True)
                )
                parts = [{0: own[k]} if k in own else {} for k in range(len(ids))]
        found.reasons.extend(wire.Reasons(by_place=each) for each in parts)
        found.answered.extend(answered.tolist())
        found.probabilities.extend(probabilities.ravel().tolist())
        return wire.StepReply(prediction=found, values=self._piece.classes)

"""A party's answers to Predict, for either partitioning and either kind of model."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition
from ppdt_core.model.aims import UNEXPLAINED, Aims
from ppdt_core.model.prediction import Router, outputs, predicted
from ppdt_core.model.reasons import Reason, aimed_effects
from ppdt_core.tables.table import MISSING, Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.batch import Batch
from ppdt_party.inference.handover import Handover, Outcome
from ppdt_party.inference.shared_moves import HorizontalReasons
from ppdt_party.inference.shared_scores import SharedScores
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine


class Predictor:
    def __init__(self, link: Link, engine: Engine | None, piece: Piece, job: Job) -> None:
        """There is an `engine` only if the answers, or their reasons, need the holders' shares."""
        self._forest, self._router = piece.forest, Router(piece.forest)
        horizontal = piece.partition is Partition.HORIZONTAL
        self._vertical: Handover | SharedScores | None = None
        self._shared_reasons: HorizontalReasons | None = None
        if not horizontal and engine:
            self._vertical = SharedScores(engine, piece, self._router, job)
        elif not horizontal:
            self._vertical = Handover(link, piece.forest, self._router, job)
        elif engine:
            self._shared_reasons = HorizontalReasons(engine, piece, self._router)

    def predict(self, batch: Batch, aims: Aims) -> wire.StepReply:
        """Only the miner is told which records this party withholds, and why."""
        rows, withheld = batch.rows, batch.withheld
        self._router.read(batch.table)
        if isinstance(self._vertical, SharedScores):
            found = self._vertical.for_miner(rows, aims, withheld=withheld)
        elif self._vertical:
            found = _on_wire(self._vertical.run(rows, aims, withheld))
            found.lacking.extend(np.flatnonzero((rows == MISSING) & ~withheld).tolist())
        else:
            found = self._own_records(batch.table, rows, aims)
        for record, problem in sorted(batch.problems.items()):
            found.withheld.add(record=record, status=problem.status)
        return wire.StepReply(prediction=found)

    def _own_records(self, table: Table, rows: NDArray[np.intp], aims: Aims) -> wire.Prediction:
        """With a horizontal model, this party predicts the records that it has."""
        answered = np.flatnonzero(rows != MISSING).astype(np.uint32)
        records = table.at(rows[answered])
        answers = outputs(self._forest, records)
        found = _on_wire(Outcome([len(answered)], answered, answers))
        if (aims == UNEXPLAINED).all():
            return found
        if self._shared_reasons:
            winners = np.zeros(len(rows), np.intp)
            winners[answered] = predicted(answers)
            found.MergeFrom(self._shared_reasons.for_miner(rows, aims, winners))
        else:
            asked = answered[aims[answered] != UNEXPLAINED]
            effects = aimed_effects(self._forest, table.at(rows[asked]), aims[asked])
            own = dict(zip(asked.tolist(), effects, strict=True))
            for record in range(len(rows)):
                found.reasons.append(_reasons_on_wire(dict(enumerate(own.get(record, ())))))
        return found


def _on_wire(outcome: Outcome) -> wire.Prediction:
    return wire.Prediction(
        handled=outcome.handled,
        answered=outcome.answered.tolist(),
        outputs=outcome.probabilities.ravel().tolist(),
        reasons=map(_reasons_on_wire, outcome.reasons),
    )


def _reasons_on_wire(parts: Mapping[int, Reason]) -> wire.Reasons:
    return wire.Reasons(
        by_place={place: wire.Reason(**each._asdict()) for place, each in parts.items()}
    )

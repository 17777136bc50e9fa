"""A party's answers to Predict, for either partitioning and either kind of model."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition
from ppdt_core.model.aims import UNEXPLAINED, Aims
from ppdt_core.model.prediction import outputs, predicted
from ppdt_core.model.reasons import Reason, aimed_effects
from ppdt_core.tables.table import MISSING
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.asked_ids import OwnIds
from ppdt_party.inference.handover import Handover, Outcome
from ppdt_party.inference.shared_moves import HorizontalReasons
from ppdt_party.inference.shared_scores import SharedScores
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.site.ids import index_of
from ppdt_party.site.site import Site


class Predictor:
    def __init__(
        self, link: Link, engine: Engine | None, site: Site, piece: Piece, job: Job
    ) -> None:
        """There is an `engine` only if the answers, or their reasons, need the holders' shares."""
        forest = piece.forest
        self._link, self._forest = link, forest
        horizontal = piece.partition is Partition.HORIZONTAL
        # A party without a test needs no records, unless only it might know that an ID exists.
        looks_up = horizontal or forest.features() or job.unknown_as_missing
        self.table = site.tables.prediction(piece) if looks_up else None
        self._vertical: Handover | SharedScores | None = None
        self._shared_reasons: HorizontalReasons | None = None
        if not horizontal and engine:
            self._vertical = SharedScores(engine, piece, self.table, job)
        elif not horizontal:
            self._vertical = Handover(link, forest, self.table, job)
        elif engine and self.table:
            self._shared_reasons = HorizontalReasons(engine, piece, self.table)

    def predict(self, ids: OwnIds, aims: Aims, *, refuses: bool = False) -> wire.StepReply:
        """Only with a vertical boosted model can a party take part although it `refuses`."""
        rows = np.zeros(len(ids.in_iso), np.intp)
        if self.table:
            index = index_of(self._link.me, self.table)
            rows = index.find(ids.in_iso)
            if ids.as_written != ids.in_iso:
                rows = np.where(rows == MISSING, index.find(ids.as_written), rows)
        if isinstance(self._vertical, SharedScores):
            found = self._vertical.for_miner(rows, aims, refuses=refuses)
        elif self._vertical:
            found = _on_wire(self._vertical.run(rows, aims))
            found.lacking.extend(np.flatnonzero(rows == MISSING).tolist())
        else:
            found = self._own_records(rows, aims)
        return wire.StepReply(prediction=found)

    def _own_records(self, rows: NDArray[np.intp], aims: Aims) -> wire.Prediction:
        """With a horizontal model, this party predicts the records that it has."""
        assert self.table is not None
        answered = np.flatnonzero(rows != MISSING).astype(np.uint32)
        records = self.table.at(rows[answered])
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
            effects = aimed_effects(self._forest, self.table.at(rows[asked]), aims[asked])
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

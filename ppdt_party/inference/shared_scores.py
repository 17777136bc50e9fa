"""The scores of named records in vertical boosted trees, on shares. No path is ever sent."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.limits import MAX_PARTIES
from ppdt_core.model.aims import UNEXPLAINED, Aims
from ppdt_core.model.links import LinkFunction
from ppdt_core.model.prediction import Router
from ppdt_core.tables.table import MISSING
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.boosting.node_values import Shapes
from ppdt_party.boosting.reached_scores import reached_scores
from ppdt_party.inference.branch_bits import BranchBits
from ppdt_party.inference.shared_forest import SharedForest
from ppdt_party.inference.shared_moves import SharedMoves
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal_to_miner
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares


class SharedScores:
    """Every owner makes one, and calls `for_miner`."""

    def __init__(self, engine: Engine, piece: Piece, router: Router, job: Job) -> None:
        self._engine, self._piece, self._job = engine, piece.forest, job
        self._columns = list(piece.forest.features())
        self._bits = BranchBits(engine, piece.forest, router)
        self.model = SharedForest.of(engine, piece)
        self._moves = SharedMoves(self.model, piece) if job.explain else None

    def for_miner(
        self, rows: NDArray[np.intp], aims: Aims, *, withheld: NDArray[np.bool_]
    ) -> wire.Prediction:
        """This owner's part of the answer to a prediction.

        Gives: each owner, its row for each record or MISSING, and the records that it withholds.
        Learns: no party anything, not even that another withholds one. Of each record that none
        withholds, the miner learns which parties lack it, and its scores if it gets a prediction.
        Of those records it does not learn whether a party without a test lacks them.

        1. The owners pool for each record their [refusals], who [lacks] it and how [many] do.
        2. The holders work out which records are [answered], and their [scores] and any [moves].
        3. They put 0 for all that the miner is not to have, and each sends the miner its terms.
        """
        engine, piece, found = self._engine, self._piece, wire.Prediction()
        lacks = (rows == MISSING).astype(np.uint64)
        own_bit = np.uint64(1 << engine.owners.index(engine.link.me))
        absences = np.zeros((2, len(rows)), np.uint64)  # of parties with a test, and without
        absences[0 if self._columns else 1] = lacks * own_bit
        pooled = engine.pool(np.stack([withheld.astype(np.uint64), *absences, lacks]))
        for block, outcomes in self._bits.of_rows(rows, self.model.rows_at_once):
            work = partial(self._terms, outcomes, pooled[:, block], aims[block])
            if terms := engine.among_holders(work):
                found.MergeFrom(terms)
        if engine.is_first:
            found.unit = self.model.unit
        if engine.link.me == piece.class_owner:
            found.link, found.outcome_exponent = piece.link, piece.outcome_exponent or 0
        if (aims != UNEXPLAINED).any():
            found.columns.extend(self._columns)
        return found

    def _terms(self, outcomes: XorShares, pooled: Shares, aims: Aims) -> wire.Prediction:
        engine, model = self._engine, self.model
        too_many = len(engine.owners) if self._job.unknown_as_missing else 1
        answered, absences, scores = _answers(
            engine, model.shapes, outcomes, model.values, model.baselines, pooled, too_many
        )
        if self._piece.link is LinkFunction.SOFTMAX:
            scores = scores - scores[:1]  # The probabilities depend only on the differences.
        row = engine.link.applicable(catalogue.uses.PARTIAL_PREDICTIONS, catalogue.uses.PREDICTIONS)
        found = wire.Prediction(
            scores=reveal_to_miner(engine, row, scores.transpose()).ravel().tolist(),
            absences=reveal_to_miner(engine, row, absences).tolist(),
        )
        if self._moves:
            found.moves.extend(self._moves.of_scores(outcomes, scores, answered, aims))
        return found


@computation
def _answers(
    engine: Engine,
    shapes: Shapes,
    outcomes: XorShares,
    values: Shares,
    baselines: Shares,
    pooled: Shares,
    too_many: int,
) -> tuple[XorShares, Shares, Shares]:
    """The results of `_answered`, and the (scores, records) [scores], or 0 if not answered.

    A small batch's time goes on messages. So this is one request to a dealer, and the way through
    the trees shares its rounds with `_answered`.
    """
    who_has, scores = engine.side_by_side(
        partial(_answered, engine, pooled, too_many),
        partial(reached_scores, engine, shapes, outcomes, values, baselines),
    )
    answered, absences = who_has
    return answered, absences, keep_numbers(engine, answered.broadcast_to(scores.shape), scores)[0]


def _answered(engine: Engine, pooled: Shares, too_many: int) -> tuple[XorShares, Shares]:
    """Whether each record gets a prediction, and a word with a bit for each owner that lacks it.

    A record gets none if `too_many` owners lack it. If it gets one, only the owners with a test
    have a bit, since its status names no others. After a refusal, both results are 0.
    """
    refusals, with_test, without_test, lacking = pooled
    excess = Shares.stack([refusals, lacking]) - engine.constant([[1], [too_many]])
    is_allowed, is_known = engine.is_negative(excess, MAX_PARTIES.bit_length() + 1)
    answered = engine.all_of([is_allowed, is_known])
    are_told = XorShares.stack([is_allowed, is_allowed ^ answered])
    (absences,) = keep_numbers(engine, are_told, Shares.stack([with_test, without_test]))
    return answered, absences.sum(axis=0)

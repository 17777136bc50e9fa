"""Prediction with vertical boosted trees. Thirty paths would describe a record, so none is sent."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.jobs.job import Job
from ppdt_core.learning.boosting import SCORE_BITS
from ppdt_core.model.ensemble import Outcomes
from ppdt_core.model.prediction import predicted
from ppdt_core.model.stored import BoostedModel
from ppdt_core.tables.table import MISSING, Table
from ppdt_party.inference.handover import Outcome
from ppdt_party.inference.shared_moves import largest_moves
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.splitting.forest import forest_scores, shared_outcomes


class SharedScores:
    def __init__(self, engine: Engine, piece: BoostedModel, table: Table | None, job: Job) -> None:
        self._job = job
        self._engine, self._piece, self._answering = engine, piece, piece.answering or ""
        self._outcomes = Outcomes(piece, table) if table else None
        self._testers = sorted({n.party or "" for t in piece.trees for n in t if n.branches})

    def run(self, rows: NDArray[np.intp]) -> Outcome:
        """Gives: each party with a test, its row for each record, or MISSING.

        Learns: the party that answers, which records another party lacks, and the other records'
        scores. Nobody else learns anything. With reasons, see also `largest_moves`.
        """
        engine, piece, me = self._engine, self._piece, self._engine.link.me
        present = self._gather_presence((rows != MISSING) | self._job.unknown_as_missing)

        def goes_left(block: slice) -> list[NDArray[np.bool_]]:
            assert self._outcomes is not None  # a party with a test has a table
            return [self._outcomes.goes_left(node, rows[block]) for node in piece.tests()]

        outcomes = partial(shared_outcomes, engine, piece.trees, len(rows), goes_left)
        scores = forest_scores(engine, piece.trees, piece.training.boost or 1, len(rows), outcomes)
        if engine.is_holder or me == self._answering:
            complete = engine.share_bits(self._answering, (len(rows),), present)
        if engine.is_holder:
            with engine.without(engine.other_owners):
                scores = keep_numbers(engine, complete.broadcast_to(scores.shape), scores)[0]
        else:
            engine.stand_by()
        (opened,) = reveal(engine, Disclosure.SCORES, [self._answering], scores)
        outcome, explained = Outcome([], np.zeros(0, np.uint32), np.zeros((0, 0))), None
        if present is not None:
            probabilities = piece.probabilities_from(opened.view(np.int64) / 2**SCORE_BITS)
            outcome = Outcome([], np.flatnonzero(present).astype(np.uint32), probabilities[present])
            wins = predicted(probabilities) == np.arange(len(opened))[:, None]
            explained = present & (wins | (len(opened) == 1))
        if not (self._job.explain and self._testers):
            return outcome
        terms = largest_moves(engine, piece, len(rows), goes_left, explained)
        return replace(outcome, moves=terms.ravel().tolist())

    def _gather_presence(self, own: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
        link = self._engine.link
        if link.me != self._answering:
            if link.me in self._testers:
                link.send(self._answering, Disclosure.SCORES, own)
            return None
        for party in self._testers:
            if party != link.me:
                own &= link.receive(party, Disclosure.SCORES, np.bool_, own.shape)
        return own

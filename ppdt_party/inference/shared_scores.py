"""Prediction with vertical boosted trees. Thirty paths would describe a record, so none is sent."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job
from ppdt_core.learning.boosting.arithmetic import UNIT_BITS as SCORE_BITS  # TRANSITION
from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import Router, from_totals, predicted
from ppdt_core.tables.table import MISSING, Table
from ppdt_party.inference.handover import Outcome
from ppdt_party.inference.shared_moves import largest_moves
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.splitting.forest import forest_scores, shared_outcomes


class SharedScores:
    def __init__(self, engine: Engine, piece: Forest, table: Table | None, job: Job) -> None:
        self._engine, self._piece, self._job = engine, piece, job
        self._row = engine.link.applicable(
            catalogue.boosting.PARTIAL_SCORES, catalogue.boosting.SCORES
        )
        self._class_owner = piece.class_owner or ""
        self._router = Router(piece, table) if table else None
        tests = (node for tree in piece.trees for node in tree if node.branches)
        self._test_owners = sorted({node.party or "" for node in tests})

    def run(self, rows: NDArray[np.intp]) -> Outcome:
        """Gives: each party with a test, its row for each record, or MISSING.

        Learns: the class owner, which records another party lacks, and the other records' scores.
        Nobody else learns anything. With reasons, see also `largest_moves`.
        """
        engine, piece = self._engine, self._piece
        present = self._gather_presence((rows != MISSING) | self._job.unknown_as_missing)

        def goes_left(block: slice) -> list[NDArray[np.bool_]]:
            assert self._router is not None  # a party with a test has a table
            return [self._router.branches(node, rows[block]) == 0 for node in piece.tests()]

        outcomes = partial(shared_outcomes, engine, piece.trees, len(rows), goes_left)
        scores = forest_scores(engine, piece.trees, piece.rounds, len(rows), outcomes)
        # The scores of a record that some party lacks are set to 0 before anything is opened.
        complete = engine.share_bits(self._class_owner, (len(rows),), present)
        kept = engine.among_holders(
            lambda: keep_numbers(engine, complete.broadcast_to(scores.shape), scores)[0]
        )
        (opened,) = reveal(engine, self._row, [self._class_owner], scores if kept is None else kept)
        outcome, explained = Outcome([], np.zeros(0, np.uint32), np.zeros((0, 0))), None
        if present is not None:
            probabilities = from_totals(piece, opened.view(np.int64) / 2**SCORE_BITS)
            outcome = Outcome([], np.flatnonzero(present).astype(np.uint32), probabilities[present])
            wins = predicted(probabilities) == np.arange(len(opened))[:, None]
            explained = present & (wins | (len(opened) == 1))
        if not (self._job.explain and self._test_owners):
            return outcome
        terms = largest_moves(engine, piece, len(rows), goes_left, explained)
        return replace(outcome, moves=terms.ravel().tolist())

    def _gather_presence(self, own: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
        """At the class owner, which records it and every party with a test have."""
        link = self._engine.link
        if link.me != self._class_owner:
            if link.me in self._test_owners:
                link.send(self._class_owner, self._row, own)
            return None
        for party in self._test_owners:
            if party != link.me:
                own &= link.receive(party, self._row, np.bool_, own.shape)
        return own

"""The script of a prediction: the miner names records by ID, in any number of batches."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Piece
from ppdt_core.model.aims import UNEXPLAINED, Aims
from ppdt_core.tables.keys import Key
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.asked_ids import AskedIds, OwnIds
from ppdt_party.inference.predictor import Predictor
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.opening import open_model
from ppdt_party.runs.participant import DiscreetRefusalError, Participant, Script
from ppdt_party.site.warnings import count_for_miner


def predict(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, piece = open_model(me)
    if piece and not me.gate.allows_trained_ids:
        me.gate.load_trained_ids(piece)
    on_shares = me.job.uses_shares_of_model
    if piece and piece.by_sampling:  # If it is horizontal, each owner knows all its numbers.
        on_shares = me.job.predicts_on_shares
    engine = me.new_engine(roster) if on_shares else None
    predictor = Predictor(me.link, engine, me.site, piece, me.job) if piece else None
    asked = None
    if piece and predictor:
        key = Key.of(predictor.table) if predictor.table else _key_of_training(me, piece)
        asked = AskedIds(me.link, roster.owners, key, me.job.id_columns)
    refuse_trained_ids = me.gate.record_check(asked.key if asked else Key())
    _name_classes(me, roster, piece)

    while True:
        call = yield Rpc.PREDICT
        ids, aims = list(call.step.ids), _aims(me.job, call.step)
        own = asked.as_own(ids) if asked else OwnIds(ids, ids)
        # The charge comes first, because even a refusal shows that an ID was trained on. An empty
        # batch costs one row, so that the quota bounds the number of batches too.
        me.charge_batch(roster, max(len(ids), 1), [ids, aims.tolist()])
        refusal = _refusal(refuse_trained_ids, own.as_written)
        # Stopping here would show the other parties that this one has some of these records. On
        # shares it can go on instead, and have the holders blank the whole answer unawares.
        if not me.job.predicts_on_shares:
            if refusal:
                raise refusal
            me.consent()
        me.among_owners(engine, partial(_answer, me, predictor, own, aims, refuses=bool(refusal)))
        if refusal:
            raise DiscreetRefusalError(refusal.cause, fix=refusal.fix, shareable=refusal.shareable)


def _name_classes(me: Participant, roster: Roster, piece: Piece | None) -> None:
    """Gives: each party that knows them, the classes. Learns: the miner, if every policy allows.

    The miner can then refuse a wrong class for the reasons before any record is charged.
    """
    me.consent()
    if piece and piece.forest.classes:
        reply = wire.StepReply(min_branch=roster.floor, values=piece.forest.classes)
        me.answer(catalogue.uses.PREDICTIONS, reply)


def _aims(job: Job, step: wire.Step) -> Aims:
    """What each record's reasons are to count towards. The policy has only seen the job."""
    if not step.aims:
        return np.full(len(step.ids), UNEXPLAINED)
    if not job.explain or len(step.aims) != len(step.ids):
        raise RefusedError(
            "The miner asked for reasons that are not part of this run, or of these records.",
            fix="Start a new run with --explain.",
            shareable=True,
        )
    return np.array(step.aims, np.intp)


def _key_of_training(me: Participant, piece: Piece) -> Key:
    """A party without a test opens no table, yet the miner may write IDs as that party does."""
    stated = me.site.key
    if any(stated.dates) and (stored := me.site.models.trained_ids(me.job.model, piece).key):
        return stated.with_dates_of([stored])
    return stated


def _refusal(check: Callable[[Sequence[str]], bool], ids: Sequence[str]) -> RefusedError | None:
    try:
        check(ids)
    except RefusedError as refusal:
        return refusal
    return None


def _answer(
    me: Participant, predictor: Predictor | None, ids: OwnIds, aims: Aims, *, refuses: bool
) -> None:
    assert predictor, "every owner has a piece"
    reply = predictor.predict(ids, aims, refuses=refuses)
    if refuses:
        return
    warnings = predictor.table.warnings if predictor.table else ()
    me.notes += count_for_miner(me.site.name, "prediction_table", warnings)
    row = me.link.applicable(catalogue.uses.PARTIAL_PREDICTIONS, catalogue.uses.PREDICTIONS)
    me.answer(row, reply)

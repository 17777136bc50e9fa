"""The script of a prediction: the miner names records by ID, in any number of batches."""

import logging
from collections.abc import Iterator, Sequence, Set
from functools import partial

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.statuses import Fault
from ppdt_core.jobs.stored import Piece
from ppdt_core.model.aims import UNEXPLAINED, Aims
from ppdt_core.tables.keys import Key
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.inference.asked_ids import AskedIds
from ppdt_party.inference.batch import Batch, Batches
from ppdt_party.inference.predictor import Predictor
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.opening import open_model
from ppdt_party.runs.participant import Participant, Script

log = logging.getLogger(__name__)


def predict(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, piece = open_model(me)
    if piece and not me.gate.allows_trained_ids:
        me.gate.load_trained_ids(piece)
    on_shares = me.job.uses_shares_of_model
    if piece and piece.by_sampling:  # If it is horizontal, each owner knows all its numbers.
        on_shares = me.job.predicts_on_shares
    engine = me.new_engine(roster) if on_shares else None
    if piece is None:
        _name_classes_first(me, roster, ())
        while True:  # A dealer without a table is told nothing of the records.
            yield Rpc.PREDICT
            me.charge_batch(roster, 1, None)
            me.among_owners(engine, lambda: None)

    batches = Batches(me.site, piece, me.job, roster.barring_values)
    key = batches.key() or _key_of_training(me, piece)
    predictor = Predictor(me.link, engine, piece, me.job)
    asked = AskedIds(me.link, roster.owners, key, me.job.id_columns)
    classes = () if me.job.explain else piece.forest.classes
    is_refused, noted = me.gate.refused_records(asked.key), set[str]()
    _name_classes_first(me, roster, piece.forest.classes)

    while True:
        step = (yield Rpc.PREDICT).step
        ids, aims = list(step.ids), _aims(me.job, step)
        own = asked.as_own(ids, are_unrelated=step.ids_are_unrelated)
        batches.require_answerable(len(ids), step.given)
        # The owners compare which records come with values, so the miner cannot hide any.
        given = [(each.record, each.party) for each in step.given]
        request = [ids, aims.tolist(), given, step.ids_are_unrelated]
        # The charge comes first, because even the time that a look-up takes can show that a party
        # has an ID. An empty batch costs one row, so that the quota bounds the batches too.
        me.charge_batch(roster, max(len(ids), 1), request)
        batch = batches.of(own, step.given, is_refused)
        for detail in _remarks(batch, {party for _, party in given} & set(roster.owners)):
            if detail not in noted:  # Once a run, since a run may have a million batches.
                noted.add(detail)
                log.info("Run %s: %s", me.job.run[:8], detail)
                me.ledger.append("records", run=me.job.run, detail=detail)
        me.among_owners(engine, partial(_answer, me, predictor, batch, aims, classes))


def _name_classes_first(me: Participant, roster: Roster, classes: Sequence[str]) -> None:
    """Gives: each party that knows them, the classes. Learns: the miner, once all have charged it.

    A miner needs them beforehand only to aim its reasons. Otherwise they come with the answers.
    """
    if not me.job.explain:
        return
    me.prepay_row()
    if classes:
        reply = wire.StepReply(min_branch=roster.floor, values=classes)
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


def _remarks(batch: Batch, with_values: Set[str]) -> Iterator[str]:
    """For the steward. They quote nothing from the request."""
    for party in sorted(with_values):
        yield f"Some records came with values for {party}."
    for problem in dict.fromkeys(batch.problems.values()):
        status = problem.heading if problem.fault is Fault.BAD_VALUES else problem.status
        yield f"The miner was told of some records: {status}."


def _answer(
    me: Participant, predictor: Predictor, batch: Batch, aims: Aims, classes: Sequence[str]
) -> None:
    reply = predictor.predict(batch, aims)
    reply.values.extend(classes)
    me.notes += batch.notes
    row = me.link.applicable(catalogue.uses.PARTIAL_PREDICTIONS, catalogue.uses.PREDICTIONS)
    me.answer(row, reply)

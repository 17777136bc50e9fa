"""The script of a training. The miner's side of it is ppdt_miner/training.py."""

from collections.abc import Sequence
from functools import partial

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition, Protocol
from ppdt_core.model.table_columns import TableColumns
from ppdt_core.tables.keys import Key
from ppdt_party.runs.growing import agree_on_table, grow, in_force
from ppdt_party.runs.opening import open_table
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.site.dataset import Dataset, with_chosen_columns
from ppdt_party.site.models import TrainingIds
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Binned

_STARTS_AGAIN = (
    "The unfinished training used the method of an earlier release, so it started again from the "
    "beginning, free of charge."
)


def train(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, dataset = open_table(me)
    job = in_force(me.job, roster)
    journal = Journal(me.site, job, me.miner, dataset, roster.identity, id_order=roster.id_order)
    engine = me.new_engine(roster) if job.training.protocol is Protocol.SHARES else None
    if engine and job.partition is Partition.VERTICAL:
        follows_tree = engine.is_holder
    else:
        follows_tree = dataset is not None
    resumed = journal.agree(me.link, follows_tree=follows_tree)
    if job.resume and not resumed:
        _admit_as_new(me, dataset)
    if resumed and journal.starts_again:
        me.notes.append(_STARTS_AGAIN)

    # SecureUnion and, for vertical data, IntersectionSize.
    charge = partial(_charge, me, dataset, journal, resumed=resumed)
    columns = TableColumns.of(dataset.outline) if dataset else None
    dataset = with_chosen_columns(dataset, job.training)
    binned = yield from agree_on_table(me, job, roster, engine, dataset, charge)

    # LoadRows. Then CompareGain for each level and Prune, or each BoostRound and EndBoosting.
    grown = yield from grow(me, engine, binned.load, journal)

    call = yield Rpc.SAVE
    number = roster.new_version
    piece = grown.piece.for_keeping(roster.identity, me.miner, number) if grown.piece else None
    if piece and dataset:
        forest = piece.forest.with_readings(dataset.outline.readings)
        piece = piece.model_copy(update={"forest": forest, "columns": columns})
        _stage(me, piece, dataset, binned)
        _drop_surplus(me, piece, call.step.wanted_versions)
    reply = me.costs(job.training)
    reply.model_version = number
    me.answer(catalogue.general.STATUS, reply)

    # A party consents to this step only once it has saved, so now every party has.
    yield Rpc.FINISH
    if piece:
        me.site.models.adopt(job.model, piece)
    journal.discard()


def _admit_as_new(me: Participant, dataset: Dataset | None) -> None:
    """The job was admitted as a resumed run, but the parties' checkpoints do not match."""
    me.gate.file_for_approval(dataset)
    for objection in me.gate.objections(dataset):
        raise objection
    me.consent()


def _charge(me: Participant, dataset: Dataset | None, journal: Journal, *, resumed: bool) -> None:
    """A resumed training is usually free: the same job on the same tables discloses nothing new.

    A checkpoint therefore says that its training was paid for, and is stored only after that.
    """
    if not resumed:
        me.charge_run(dataset, once_paid=journal.save)
        return
    if me.job.hides_ids and me.job.training.subsample:
        # Hidden matching gives the rows new places, so boosting draws new samples.
        me.charge_together(1)
    journal.save()


def _stage(me: Participant, piece: Piece, dataset: Dataset, binned: Binned) -> None:
    """Store the piece and the IDs that it was trained on, beside the model's other versions."""
    dataset.require_unchanged()
    horizontal = me.job.partition is Partition.HORIZONTAL
    ids_stay_in_place = horizontal and dataset.in_place and bool(dataset.outline.ids)
    ids = TrainingIds.model_construct(
        ids=() if ids_stay_in_place else tuple(binned.trained_ids()),
        id_format=dataset.id_format,
        in_place=ids_stay_in_place,
        key=Key.of(dataset.outline),
    )
    me.site.models.stage(me.job.model, piece, ids)
    _record(me, f"Stored version {piece.number} of {me.job.model}")


def _drop_surplus(me: Participant, piece: Piece, wanted: Sequence[int]) -> None:
    """Only the miner knows which version serves, so it says which to keep, but not how many."""
    for number in me.site.models.drop_surplus(me.job.model, piece, wanted):
        _record(me, f"Deleted version {number} of {me.job.model}, to make room")


def _record(me: Participant, detail: str) -> None:
    me.ledger.append("version", run=me.job.run, model=me.job.model, detail=detail)

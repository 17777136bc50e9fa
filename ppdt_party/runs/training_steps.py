"""The order of a training's steps, and which code takes them at this party."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import Partition, Protocol, under_floor
from ppdt_core.model.shape import ShapeNode
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.matching.coding import partial_codings
from ppdt_party.matching.vertical_schema import align_and_bin, require_distinct_names
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.participant import Participant, Rpc, Script
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.models import TrainingIds
from ppdt_party.site.warnings import count_for_miner
from ppdt_party.training.commutative.trainer import agree_on_sizes, require_few_rows
from ppdt_party.training.horizontal.trainer import agree_on_bins
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Binned, Fold, Grown, Loaded, NoTable
from ppdt_party.training.vertical.holder import gather_sizes
from ppdt_party.training.vertical.owner import BinnedColumns, Owner


def train(me: Participant, roster: Roster, dataset: Dataset | None) -> Script[None]:
    site, job = me.site, in_force(me.job, roster)
    journal = Journal(site, job, me.miner, dataset, roster.identity)
    engine = me.new_engine(roster) if job.training.protocol is Protocol.SHARES else None
    horizontal = job.partition is Partition.HORIZONTAL
    follows_tree = bool(dataset) and (horizontal or engine is None or engine.is_holder)
    # The same job on the same tables discloses nothing new, so it counts once.
    if not journal.agree(me.link, follows_tree=follows_tree):
        if job.resume:  # it was let in as a resumption, and is none
            me.gate.file_for_approval(dataset)
            for objection in me.gate.objections(dataset):
                raise objection
            me.consent()
        me.gate.charge_run(dataset)
    elif job.hides_ids and job.training.boost:  # rows have new places, and so draw new samples
        me.charge("runs", 1)
    journal.save()

    binned = yield from agree_on_table(me, job, roster, engine, dataset)
    grown = yield from grow(me, engine, binned.load, journal)

    yield Rpc.SAVE
    piece = grown.piece and grown.piece.for_keeping(roster.identity, me.miner)
    if piece and dataset:
        dataset.require_unchanged()
        stay = horizontal and dataset.in_place and bool(dataset.outline.ids)
        ids = TrainingIds.model_construct(
            ids=() if stay else tuple(binned.trained_ids()),
            id_format=dataset.id_format,
            in_place=stay,
        )
        site.models.stage(job.model, piece, ids)
    me.answer(Disclosure.STATUS, costs(me))

    yield Rpc.FINISH  # which every party consents to only once it has saved
    if piece:
        site.models.adopt(job.model, piece)
    journal.discard()


def in_force(job: Job, roster: Roster) -> Job:
    return job.model_copy(update={"training": under_floor(job.training, roster.floor)})


def costs(me: Participant) -> wire.StepReply:
    """Only once in a run, and rounded up: exact figures would show the lengths of names."""
    spare_bits = max(0, me.link.bytes_sent.bit_length() - 7)
    bytes_sent = -(-me.link.bytes_sent >> spare_bits) << spare_bits
    return wire.StepReply(bytes_sent=bytes_sent, rounds=me.link.round)


def agree_on_table(
    me: Participant, job: Job, roster: Roster, engine: Engine | None, dataset: Dataset | None
) -> Script[Binned]:
    yield Rpc.SECURE_UNION
    binned: Binned = NoTable()
    if engine and job.partition is Partition.HORIZONTAL:
        with me.among_owners(engine):
            if dataset:
                binned = rows = agree_on_bins(engine, job, dataset, me.site.leniency, me.report)
                doubts = partial_codings(dataset, rows.schema, job.declared, me.site.leniency)
                me.notes += count_for_miner(me.site.name, "table beside the others'", doubts)
    else:
        if dataset:
            require_distinct_names(me.link, roster, dataset)
        yield Rpc.INTERSECTION_SIZE
        with me.among_owners(engine):
            if dataset:
                binned = _align(me, job, roster, engine, dataset)
    sizes = wire.Sizes(**asdict(binned.sizes)) if binned.sizes else None
    me.answer(Disclosure.TABLE_SIZE, wire.StepReply(sizes=sizes))
    return binned


def _align(
    me: Participant, job: Job, roster: Roster, engine: Engine | None, dataset: Dataset
) -> Binned:
    matcher, table = me.matcher(roster, engine), dataset.table(job.training.max_bins)
    if engine is None:
        own = align_and_bin(matcher, table, job.training, roster.min_bin_size, require_few_rows)
        return agree_on_sizes(me.link, job, roster, own, me.report)
    own = align_and_bin(matcher, table, job.training)
    owner = Owner(engine, job, own, roster.class_holders, me.report)
    if engine.is_holder:
        return gather_sizes(owner, me.site.memory_limit)
    owner.tell_sizes()
    return BinnedColumns(owner)


def grow(
    me: Participant,
    engine: Engine | None,
    load: Callable[[], Loaded],
    journal: Journal,
    fold: Fold | None = None,
) -> Script[Grown]:
    yield Rpc.LOAD_ROWS
    with me.among_owners(engine):
        loaded = load().without(fold) if fold else load()
        tree = loaded.new_ensemble(journal) if me.job.training.boost else loaded.new_tree(journal)
        nodes = tree.replay()
    _tell_shape(me, nodes, levels=journal.steps_done)

    while True:
        due = Rpc.COMPARE_GAIN if tree.remaining else Rpc.PRUNE
        call = yield Rpc.COMPARE_GAIN | Rpc.PRUNE if tree.remaining is None else due
        if call.rpc is Rpc.PRUNE:
            break
        if tree.remaining not in (None, call.step.open_nodes):
            raise me.out_of_order()
        with me.among_owners(engine):
            nodes = tree.advance()
        _tell_shape(me, nodes)

    with me.among_owners(engine):
        grown = tree.finish()
    _tell_shape(me, grown.shape)
    return grown


def _tell_shape(me: Participant, nodes: Sequence[ShapeNode], levels: int = 0) -> None:
    shape = [wire.ShapeNode(branches=node.branches, party=node.party) for node in nodes]
    me.answer(Disclosure.SHAPE, wire.StepReply(nodes=shape, levels=levels))

"""The steps of both training and validation: agreeing on the table, and growing a model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain
from typing import NamedTuple, Protocol

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Declared, Job
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Partition, under_floor
from ppdt_core.metrics.folds import fold_keys
from ppdt_core.model.shape import ShapeNode
from ppdt_core.tables.people import people
from ppdt_core.tables.table import Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.matching.coding import partial_codings
from ppdt_party.matching.horizontal_schema import Columns, declared_features
from ppdt_party.matching.vertical_schema import (
    align_and_bin,
    require_ordered_columns,
)
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.check import compare_columns
from ppdt_party.runs.participant import Participant, Result, Script
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.warnings import count_for_miner
from ppdt_party.training.commutative.trainer import agree_on_sizes, require_few_rows
from ppdt_party.training.horizontal.trainer import agree_on_bins
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Binned, Growing, Grown, Loaded, NoTable
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.person_draws import Grouping, own_columns
from ppdt_party.training.vertical.protocol import begin


def in_force(job: Job, roster: Roster) -> Job:
    """The job under the strictest floor of any party's policy."""
    return job.model_copy(update={"training": under_floor(job.training, roster.floor)})


def agree_on_table(
    me: Participant,
    job: Job,
    roster: Roster,
    engine: Engine | None,
    dataset: Dataset | None,
    charge: Callable[[], None],
) -> Script[Binned]:
    """Agree on the columns and their bins, and match vertical rows. The miner learns the sizes.

    The job is free until it calls `charge`. By then the parties have only checked that their tables
    fit each other and the job, and have disclosed nothing about rows.
    """
    yield Rpc.SECURE_UNION
    columns = compare_columns(me, roster, dataset) if dataset else None
    if engine and job.partition is Partition.HORIZONTAL:
        if job.declared_in_use != Declared():
            engine.among_owners(lambda: _compare_declared(me, job, engine, dataset, columns))
        charge()
        binned = engine.among_owners(lambda: _pool_bins(me, job, engine, dataset, columns))
    else:
        yield Rpc.INTERSECTION_SIZE
        table = dataset.table(job.training) if dataset else None
        if engine and job.training.monotone:
            engine.among_owners(lambda: _compare_monotone(job, engine, dataset))
        charge()
        if engine and job.training.has_floor and not job.training.boost:
            # The holders' rounds can go by the nodes' numbers of rows. A dealer's follow theirs.
            me.link.hides_round_from = engine.other_owners
        binned = me.among_owners(engine, lambda: _align(me, job, roster, engine, table))
    if binned is None:
        binned = NoTable()
    sizes = wire.Sizes(**asdict(binned.sizes)) if binned.sizes else None
    me.answer(catalogue.general.TABLE_SIZE, wire.StepReply(sizes=sizes))
    return binned


def _compare_declared(
    me: Participant, job: Job, engine: Engine, dataset: Dataset | None, columns: Columns | None
) -> None:
    """A party that may not object here does so once the job has been charged."""
    assert dataset, "only the owners get here"
    assert columns
    declared, floor = job.declared_in_use, job.training.min_branch
    declared_features(engine, dataset, *columns, declared, floor, me.gate.may_fail_for_free)


def _compare_monotone(job: Job, engine: Engine, dataset: Dataset | None) -> None:
    assert dataset, "only the owners get here"
    require_ordered_columns(engine, dataset, job.training)


def _pool_bins(
    me: Participant, job: Job, engine: Engine, dataset: Dataset | None, columns: Columns | None
) -> Binned:
    """Horizontal data: the owners agree on the classes, and on every column's bins."""
    assert dataset, "only the owners get here"
    assert columns
    binned = agree_on_bins(engine, job, dataset, columns, me.site.leniency, me.report)
    floor = job.training.min_branch
    doubts = partial_codings(dataset, binned.schema, job.declared, me.site.leniency, floor)
    me.notes += count_for_miner(me.site.name, "table beside the others'", doubts)
    return binned


def _align(
    me: Participant, job: Job, roster: Roster, engine: Engine | None, table: Table | None
) -> Binned:
    """Vertical data: the owners match their rows by ID, and each bins its own columns."""
    assert table, "only the owners get here"
    matcher = me.matcher(roster, engine)
    if engine is None:
        own = align_and_bin(matcher, table, job.training, roster.min_bin_size, require_few_rows)
        return agree_on_sizes(me.link, job, roster, own, me.report)
    grouping, persons = Grouping(roster.group_parties, fold_keys(me.site.seed)), []
    if me.site.name in grouping.parties:
        persons = own_columns(people(table), grouping.keys, job.folds)
    own = align_and_bin(matcher, table, job.training, persons=persons)
    owner = Owner(engine, job, own, roster.class_parties, me.report, grouping)
    return begin(owner, me.site.memory_limit)


class Model(NamedTuple):
    """One that has been started, with the engine that it grows on."""

    engine: Engine | None
    growing: Growing


class Runner(Protocol):
    """Does a piece of work for each model."""

    def __call__(self, work: Sequence[Callable[[], Result]], /) -> list[Result]: ...


def grow(
    me: Participant, engine: Engine | None, load: Callable[[], Loaded], journal: Journal
) -> Script[Grown]:
    """Grow one model. The miner learns only its shape.

    The miner calls each step, and `training/phases.py` says what the model does in it:

    1. `LoadRows` loads the rows and starts the model. A resumed run replays its journal.
    2. `CompareGain` adds one level to a single tree, or `BoostRound` adds one round of trees.
    3. `Prune` or `EndBoosting` finishes the model, and gives each party its piece.

    `among_owners` returns None at a dealer without a table, which has no model and no nodes.
    """

    def start() -> tuple[Growing, Sequence[ShapeNode]]:
        growing = load().new_model(journal)
        return growing, growing.replay()

    yield Rpc.LOAD_ROWS
    growing, replayed_nodes = me.among_owners(engine, start) or (NoTable(), ())
    _tell_shape(me, replayed_nodes, levels=journal.steps_done)
    (grown,) = yield from grow_to_the_end(me, [Model(engine, growing)], _in_turn)
    return grown


def grow_to_the_end(me: Participant, models: Sequence[Model], run: Runner) -> Script[list[Grown]]:
    """The steps after `LoadRows`. A tree that has ended adds empty levels until the others have."""

    def advance(model: Model) -> Sequence[ShapeNode]:
        return me.among_owners(model.engine, model.growing.advance) or ()

    def finish(model: Model) -> Grown:
        return me.among_owners(model.engine, model.growing.finish) or Grown((), None)

    is_boosted = bool(me.job.training.boost)
    if is_boosted:
        growing_step, last_step = Rpc.BOOST_ROUND, Rpc.END_BOOSTING
    else:
        growing_step, last_step = Rpc.COMPARE_GAIN, Rpc.PRUNE
    while True:
        remaining = _remaining(models, is_boosted=is_boosted)
        call = yield _steps_due(remaining, growing_step, last_step)
        if call.rpc is last_step:
            break
        # The miner says how many rounds are left or nodes are open, and must be right.
        if remaining not in (None, call.step.rounds_left if is_boosted else call.step.open_nodes):
            raise me.out_of_order()
        new_nodes = run([partial(advance, each) for each in models])
        _tell_shape(me, chain.from_iterable(new_nodes))

    grown = run([partial(finish, each) for each in models])
    _tell_shape(me, chain.from_iterable(each.shape for each in grown))
    return grown


def _in_turn(work: Sequence[Callable[[], Result]]) -> list[Result]:
    return [each() for each in work]


def _remaining(models: Sequence[Model], *, is_boosted: bool) -> int | None:
    """The rounds that each model has left, or the open nodes of them all."""
    known = [left for each in models if (left := each.growing.remaining) is not None]
    if not known:
        return None
    return known[0] if is_boosted else sum(known)


def _steps_due(remaining: int | None, growing_step: Rpc, last_step: Rpc) -> tuple[Rpc, ...]:
    """What the miner may call next."""
    if remaining is None:
        # This party does not follow the tree, so it cannot tell. It accepts either step, and the
        # parties that do follow the tree refuse the wrong one.
        return growing_step, last_step
    return (growing_step,) if remaining > 0 else (last_step,)


def _tell_shape(me: Participant, nodes: Iterable[ShapeNode], levels: int = 0) -> None:
    shape = [wire.ShapeNode(branches=node.branches, party=node.party) for node in nodes]
    me.answer(catalogue.training.SHAPE, wire.StepReply(nodes=shape, levels=levels))

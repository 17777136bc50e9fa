"""A training as the miner drives it. The miner learns each node's branches, but not its test."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from rich import filesize

from ppdt_core.errors import PartyLostError, PpdtError, RefusedError
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.model_versions import VersionStore, surplus
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.store import CANNOT_STORE
from ppdt_core.jobs.stored import Shape
from ppdt_core.learning.options import (
    Partition,
    TrainingOptions,
    floor_notes,
    under_floor,
)
from ppdt_core.model.shape import ShapeNode, Sizes, depth_of, trees_of
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.estimate.notices import TreeWatch, announce
from ppdt_miner.estimate.workload import Workload
from ppdt_miner.parties import Parties
from ppdt_miner.progress import Line, Narrator, Progress, Span
from ppdt_miner.run import Run, new_job, opened
from ppdt_miner.versions import ModelVersions


@dataclass(frozen=True)
class Training:
    """What a training cost. Printing it gives the summary that the command prints.

    It has the model's `version`, the `seconds` taken, the `bytes_sent` between parties, the
    `rounds` of messages and any `notes`. For one tree under a floor, `bytes_sent` and `rounds` are
    0, since the miner is not told them.
    """

    shape: Shape
    seconds: float
    bytes_sent: int
    rounds: int
    levels: int
    notes: tuple[str, ...] = ()  # such as how a policy changed the options

    @property
    def version(self) -> int:
        return self.shape.number

    def __str__(self) -> str:
        sizes, branches = self.shape.sizes, [node.branches for node in self.shape.nodes]
        trees = trees_of(self.shape.nodes)
        depth = max(depth_of([node.branches for node in tree]) for tree in trees)
        label = f"{sizes.classes:,} classes" if sizes.classes else "a number to predict"
        columns = "1 column" if sizes.columns == 1 else f"{sizes.columns:,} columns"
        options = self.shape.training
        floor = f", floor of {options.min_branch:,} rows" if options.has_floor else ""
        lines = [
            f"Data: {sizes.rows:,} rows, {columns}, {label}",
            f"{'Tree:' if len(trees) == 1 else f'Model: {len(trees):,} boosted trees,'} "
            f"{len(branches):,} nodes, {branches.count(0):,} leaves, depth {depth}{floor}",
            cost_text(self.seconds, self.bytes_sent, self.rounds),
        ]
        if sizes.binned_columns and not options.boost:
            lines.append(binning_note(sizes.binned_columns, options.max_bins))
        return "\n".join([*lines, *self.notes])


def total_cost(replies: Collection[wire.StepReply]) -> tuple[int, int]:
    return sum(each.bytes_sent for each in replies), max(each.rounds for each in replies)


def cost_text(seconds: float, bytes_sent: int, rounds: int) -> str:
    if not rounds:  # Under a floor, the parties keep the traffic of one tree to their ledgers.
        return f"Cost: {seconds:.1f} s"
    traffic = filesize.decimal(bytes_sent)
    return f"Cost: {seconds:.1f} s, {traffic} between parties, {rounds:,} message exchanges"


def binning_note(columns: int, max_bins: int) -> str:
    return (
        f"Binned: {columns:,} of the numeric columns (more than {max_bins:,} values, declared "
        "cuts, a floor, or a party's least bin size). The tree is grown on the binned table."
    )


def train(
    parties: Parties,
    versions: ModelVersions,
    model: str,
    options: TrainingOptions,
    progress: Progress,
    *,
    overwrite: bool = False,
    resume: bool = False,
) -> Training:
    started = time.perf_counter()
    shapes = versions.shapes
    shapes.newest.require_room(model, overwrite=overwrite)
    shapes.newest.require_writable()
    job = new_job(
        parties,
        Purpose.TRAIN,
        model=model,
        model_version=max(shapes.numbers(model), default=0) + 1,
        overwrite=overwrite,
        resume=resume,
        training=options,
    )
    say = Narrator(progress)
    say("Checking every party and link")
    with opened(parties, job, say.percent) as run:
        return take_steps(run, shapes, say, started, partial(versions.worth_keeping, model))


def take_steps(
    run: Run,
    shapes: VersionStore[Shape],
    progress: Progress,
    started: float,
    worth_keeping: Callable[[], Sequence[int]] = tuple,
) -> Training:
    """Every step of a training after `Agree`. The parties follow ppdt_party/runs/train.py."""
    job = run.job
    with _advising_resume():
        sizes = agree_on_table(run, progress)
        nodes, levels = grow(run, sizes, progress)
        progress("Saving")
        wanted = worth_keeping()  # only now, since releases may change during a long training
        saved = run.step(Rpc.SAVE, wanted_versions=wanted)
        shape = Shape(
            number=saved[run.owners[0]].model_version,
            run=job.run,
            partition=job.partition,
            parties=run.owners,
            training=under_floor(job.training, run.floor),
            sizes=sizes,
            nodes=nodes,
            lone_holders=run.lone_holders,
        )
        bytes_sent, rounds = total_cost(saved.values())
        dropped = surplus(shapes.numbers(job.model), wanted)
        shapes.save(job.model, shape)
        for number in dropped:
            shapes.delete(job.model, number)
    seconds = time.perf_counter() - started
    notes = [*floor_notes(job.training, shape.training), *_few_leaves(shape)]
    if shape.number > 1:
        notes.append(f"This is version {shape.number}. `ppdt-miner versions` says which serves.")
    notes += [f"Version {number} was deleted to make room." for number in dropped]
    try:
        run.step(Rpc.FINISH)
    except PpdtError as error:
        notes.append(
            f"Every party has stored the model, but then: {error.cause} Those that missed the "
            "last step finish it when it is first used."
        )
    notes += [f"Warning: {each}" for each in run.warnings]
    return Training(shape, seconds, bytes_sent, rounds, levels, tuple(notes))


@contextmanager
def _advising_resume() -> Iterator[None]:
    try:
        yield
    except PpdtError as error:
        if not isinstance(error, PartyLostError) and CANNOT_STORE not in error.cause:
            raise
        kind = PartyLostError if isinstance(error, PartyLostError) else type(error)
        raise kind(
            error.cause, fix=f"{error.fix} Then run the same command with --resume."
        ) from None


def agree_on_table(run: Run, progress: Progress) -> Sizes:
    job, started = run.job, time.perf_counter()
    progress("Agreeing on columns and values")
    replies = run.step(Rpc.SECURE_UNION)
    if job.partition is Partition.VERTICAL:
        progress("Aligning rows by ID")
        replies = run.step(Rpc.INTERSECTION_SIZE)
    sizes = _sizes(replies)
    announce(Workload.of(run, sizes), time.perf_counter() - started, progress)
    return sizes


def grow(run: Run, sizes: Sizes, progress: Progress) -> tuple[tuple[ShapeNode, ...], int]:
    """Grow one model. Returns its shape, and the number of levels or rounds that it took."""
    return grow_loaded(run, sizes, load(run, sizes, progress), progress)


def load(run: Run, sizes: Sizes, progress: Progress) -> wire.StepReply:
    """Start one model, or as many of a validation's as the reply says."""
    progress(f"Preparing {sizes.rows:,} rows")
    # Only the parties that follow the tree say how far a resumed training had come.
    return max(run.step(Rpc.LOAD_ROWS).values(), key=lambda reply: reply.levels)


def grow_loaded(
    run: Run, sizes: Sizes, loaded: wire.StepReply, progress: Progress
) -> tuple[tuple[ShapeNode, ...], int]:
    """The rest of `grow`. Each step advances all the models that were started together."""
    if rounds := run.job.training.boost:
        _boost(run, loaded.levels, rounds, progress)
        return _nodes(run.step(Rpc.END_BOOSTING)), rounds
    levels = _grow_levels(run, sizes, loaded, progress)
    return _nodes(run.step(Rpc.PRUNE)), levels


def _grow_levels(run: Run, sizes: Sizes, loaded: wire.StepReply, progress: Progress) -> int:
    levels = loaded.levels
    grown = max(loaded.models, 1) + sum(node.branches for node in loaded.nodes)
    open_nodes = grown - len(loaded.nodes)
    if levels:
        progress(Line(f"Resuming after depth {levels - 1}", is_notice=True))
    watch = TreeWatch(Workload.of(run, sizes), max(loaded.models, 1), progress)
    watch.add(loaded.nodes)
    while open_nodes:
        span = _span_of_level(levels, sizes, run.job.training.max_depth)
        progress(Line(f"Depth {levels}: {open_nodes:,} open of {grown:,} nodes", span))
        level = _nodes(run.step(Rpc.COMPARE_GAIN, open_nodes=open_nodes))
        open_nodes = sum(node.branches for node in level)
        grown += open_nodes
        levels += 1
        watch.add(level)
    progress(f"Pruning {grown:,} nodes")
    return levels


def _span_of_level(level: int, sizes: Sizes, max_depth: int | None) -> Span:
    """Nobody knows yet how deep the tree will be, so this guesses from the number of rows."""
    levels = max(sizes.rows.bit_length(), level + 2)
    if max_depth is not None:
        levels = min(levels, max(max_depth, level) + 1)
    return Span(level / levels, (level + 1) / levels, is_exact=level == 0)


def _boost(run: Run, done_before: int, rounds: int, progress: Progress) -> None:
    if done_before:
        progress(Line(f"Resuming after round {done_before}", is_notice=True))
    for done in range(done_before, rounds):
        progress(Line(f"Round {done + 1} of {rounds}", Span(done / rounds, (done + 1) / rounds)))
        _nodes(run.step(Rpc.BOOST_ROUND, rounds_left=rounds - done))


def _few_leaves(shape: Shape) -> list[str]:
    """A warning about a very small tree. The miner sees no counts, so it goes by the shape."""
    options, leaves = shape.training, sum(not node.branches for node in shape.nodes)
    if options.boost or options.max_depth is not None or leaves > 3:
        return []
    remedies = "--boost 30" + ("" if options.class_weight else " or --class-weight balanced")
    return [
        "Warning: The tree has so few leaves that it may give nearly every row one score, as "
        f"happens when a class is rare. Try {remedies}."
    ]


def _sizes(replies: Mapping[str, wire.StepReply]) -> Sizes:
    sizes = next(reply.sizes for reply in replies.values() if reply.HasField("sizes"))
    return Sizes(
        sizes.rows,
        sizes.columns,
        sizes.classes,
        sizes.bins,
        sizes.binned_columns,
        sizes.seconds_per_node,
    )


def _nodes(replies: Mapping[str, wire.StepReply]) -> tuple[ShapeNode, ...]:
    """The nodes of a step's replies, on which all the parties that give any must agree."""
    told = {
        tuple(ShapeNode(node.branches, node.party) for node in reply.nodes)
        for reply in replies.values()
        if reply.nodes
    }
    if len(told) != 1:
        raise RefusedError(
            "The parties disagree on the tree's shape.",
            fix="Check that every party runs the same version of ppdt.",
        )
    return told.pop()

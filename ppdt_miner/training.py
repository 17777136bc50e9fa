"""The level-by-level loop. The miner learns how many branches each node has, and no more."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from rich import filesize

from ppdt_core.errors import PartyLostError, PpdtError, RefusedError
from ppdt_core.jobs.job import Purpose
from ppdt_core.jobs.store import CANNOT_STORE, Store
from ppdt_core.learning.options import (
    LATER_OPTIONS,
    Partition,
    TrainingOptions,
    floor_notes,
    under_floor,
)
from ppdt_core.model.shape import ShapeNode, Sizes, depth_of, trees_of
from ppdt_core.model.stored import Shape
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.estimate import estimate
from ppdt_miner.parties import Parties
from ppdt_miner.run import Run, new_job, opened

Progress = Callable[[str], None]
ESTIMATE = "Estimated time:"


class Narrator:
    """Progress that repeats the current step with the parties' percentages."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._doing = progress, ""

    def __call__(self, message: str) -> None:
        self._doing = message
        self._progress(message)

    def percent(self, done: int) -> None:
        self._progress(f"{self._doing}, {done}%")


@dataclass(frozen=True)
class Training:
    """What a training cost. Printing it gives the summary that the command prints."""

    shape: Shape
    seconds: float
    bytes_sent: int
    rounds: int
    levels: int
    notes: tuple[str, ...] = ()  # such as how a policy changed the options

    def __str__(self) -> str:
        sizes, branches = self.shape.sizes, [node.branches for node in self.shape.nodes]
        trees = trees_of(self.shape.nodes)
        depth = max(depth_of([node.branches for node in tree]) for tree in trees)
        lines = [
            f"Data: {sizes.rows:,} rows, {sizes.columns:,} columns, {sizes.classes:,} classes",
            f"{'Tree:' if len(trees) == 1 else f'Model: {len(trees):,} boosted trees,'} "
            f"{len(branches):,} nodes, {branches.count(0):,} leaves, depth {depth}",
            cost_text(self.seconds, self.bytes_sent, self.rounds),
        ]
        if sizes.binned_columns and not self.shape.training.boost:
            lines.append(binning_note(sizes.binned_columns, self.shape.training.max_bins))
        return "\n".join([*lines, *self.notes])


def total_cost(replies: Collection[wire.StepReply]) -> tuple[int, int]:
    return sum(each.bytes_sent for each in replies), max(each.rounds for each in replies)


def cost_text(seconds: float, bytes_sent: int, rounds: int) -> str:
    traffic = filesize.decimal(bytes_sent)
    return f"Cost: {seconds:.1f} s, {traffic} between parties, {rounds:,} rounds"


def binning_note(columns: int, max_bins: int) -> str:
    return (
        f"Binned: {columns:,} of the numeric columns (more than {max_bins:,} values, declared "
        "cuts, or a party's least bin size). This is J48's tree on the binned table."
    )


def train(
    parties: Parties,
    shapes: Store[Shape],
    model: str,
    options: TrainingOptions,
    progress: Progress,
    *,
    overwrite: bool = False,
    resume: bool = False,
) -> Training:
    started = time.perf_counter()
    shapes.require_room(model, overwrite=overwrite)
    shapes.require_writable()
    job = new_job(
        parties, Purpose.TRAIN, model=model, overwrite=overwrite, resume=resume, training=options
    )
    say = Narrator(progress)
    say("Checking every party and link")
    with opened(parties, job, say.percent) as run:
        with _advising_resume():
            shape, levels = _train(run, say)
            say("Saving")
            costs = run.step("Save").values()
            shapes.save(model, shape)
        seconds, notes = time.perf_counter() - started, [*floor_notes(options, shape.training)]
        notes += _few_leaves(shape)
        try:
            run.step("Finish")
        except PpdtError as error:
            notes.append(
                f"Every party has stored the model, but then: {error.cause} Those that missed the "
                "last step switch to it when it is next used."
            )
    bytes_sent, rounds = total_cost(costs)
    return Training(
        shape,
        seconds,
        bytes_sent,
        rounds,
        levels,
        (*notes, *(f"Warning: {each}" for each in run.warnings)),
    )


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


def _train(run: Run, progress: Progress) -> tuple[Shape, int]:
    job, sizes = run.job, agree_on_table(run, progress)
    nodes, levels = grow(run, sizes, progress)
    later = any(getattr(job.training, option) for option in LATER_OPTIONS)
    shape = Shape(
        version=2 if later or run.lone_holders else 1,
        run=job.run,
        partition=job.partition,
        parties=run.owners,
        training=under_floor(job.training, run.floor),
        sizes=sizes,
        nodes=nodes,
        lone_holders=run.lone_holders,
    )
    return shape, levels


def agree_on_table(run: Run, progress: Progress, trainings: int = 1) -> Sizes:
    job = run.job
    progress("Agreeing on columns and values")
    replies = run.step("SecureUnion")
    if job.partition is Partition.VERTICAL:
        progress("Aligning rows by ID")
        replies = run.step("IntersectionSize")
    sizes = _sizes(replies)
    progress(f"{ESTIMATE} {estimate(sizes, job, trainings, dealer=not run.lone_holders)}")
    return sizes


def grow(run: Run, sizes: Sizes, progress: Progress) -> tuple[tuple[ShapeNode, ...], int]:
    """The finished shape, and the levels or rounds that it took."""
    progress(f"Preparing {sizes.rows:,} rows")
    loaded = max(run.step("LoadRows").values(), key=lambda reply: reply.levels)
    levels = (_boost if run.job.training.boost else _grow_levels)(run, loaded, progress)
    return _nodes(run.step("Prune")), levels


def _grow_levels(run: Run, loaded: wire.StepReply, progress: Progress) -> int:
    grown, levels = 1 + sum(node.branches for node in loaded.nodes), loaded.levels
    open_nodes = grown - len(loaded.nodes)
    if levels:
        progress(f"Resuming after depth {levels - 1}")
    while open_nodes:
        progress(f"Depth {levels}: {open_nodes:,} open of {grown:,} nodes")
        level = _nodes(run.step("CompareGain", open_nodes=open_nodes))
        open_nodes = sum(node.branches for node in level)
        grown, levels = grown + open_nodes, levels + 1
    progress(f"Pruning {grown:,} nodes")
    return levels


def _boost(run: Run, loaded: wire.StepReply, progress: Progress) -> int:
    rounds, started = run.job.training.boost or 0, time.perf_counter()
    if loaded.levels:
        progress(f"Resuming after round {loaded.levels}")
    for done in range(loaded.levels, rounds):
        pace = (time.perf_counter() - started) / max(done - loaded.levels, 1)
        left = f", about {timedelta(seconds=round(pace * (rounds - done)))} left"
        progress(f"Round {done + 1} of {rounds}{left * (done > loaded.levels)}")
        _nodes(run.step("CompareGain", open_nodes=rounds - done))
    return rounds


def _few_leaves(shape: Shape) -> list[str]:
    """The miner sees no counts, so it can go only by the shape."""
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

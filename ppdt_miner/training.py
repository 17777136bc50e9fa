"""The level-by-level loop. The miner learns how many branches each node has, and no more."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from ppdt_core.errors import RefusedError
from ppdt_core.job import Purpose
from ppdt_core.model import Shape
from ppdt_core.options import Partition, TrainingOptions
from ppdt_core.shape import ShapeNode, Sizes
from ppdt_core.store import Store
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.parties import Parties
from ppdt_miner.run import new_job, opened

Progress = Callable[[str], None]
ESTIMATE = "Estimated time:"


@dataclass(frozen=True)
class Training:
    shape: Shape
    seconds: float
    bytes_sent: int
    rounds: int
    levels: int


def train(
    parties: Parties,
    shapes: Store[Shape],
    model: str,
    options: TrainingOptions,
    progress: Progress,
    *,
    overwrite: bool = False,
) -> Training:
    started = time.perf_counter()
    shapes.require_room(model, overwrite=overwrite)
    job = new_job(parties, Purpose.TRAIN, model=model, overwrite=overwrite, training=options)
    progress("Connecting")
    doing = ""
    with opened(parties, job, lambda percent: progress(f"{doing}, {percent}%")) as run:
        progress("Agreeing on columns and values")
        replies = run.step("SecureUnion")
        if job.partition is Partition.VERTICAL:
            progress("Aligning rows by ID")
            replies = run.step("IntersectionSize")
        sizes = _sizes(replies)
        if sizes.seconds_per_node:
            progress(_estimate(sizes))
        progress(f"Preparing {sizes.rows:,} rows")
        run.step("LoadRows")
        open_nodes, grown, levels = 1, 1, 0
        while open_nodes:
            progress(doing := f"Depth {levels}: {open_nodes:,} open of {grown:,} nodes")
            level = _nodes(run.step("CompareGain", open_nodes=open_nodes))
            open_nodes = sum(node.branches for node in level)
            grown, levels = grown + open_nodes, levels + 1
        progress(doing := f"Pruning {grown:,} nodes")
        nodes = _nodes(run.step("Prune"))
        progress("Saving")
        costs = run.step("Save").values()
        shape = Shape(
            run=job.run,
            partition=job.partition,
            parties=run.owners,
            training=options,
            sizes=sizes,
            nodes=nodes,
        )
        shapes.save(model, shape)
    bytes_sent, rounds = sum(c.bytes_sent for c in costs), max(c.rounds for c in costs)
    return Training(shape, time.perf_counter() - started, bytes_sent, rounds, levels)


def _estimate(sizes: Sizes) -> str:
    """The number of nodes is not known yet. Most tables search one for every 5 to 100 rows."""
    fewest, most = (
        timedelta(seconds=round(sizes.seconds_per_node * (1 + sizes.rows // rows)))
        for rows in (100, 5)
    )
    return f"{ESTIMATE} {sizes.seconds_per_node:.1f} s a node, typically {fewest} to {most} in all"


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

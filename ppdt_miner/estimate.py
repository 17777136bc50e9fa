"""What a training is likely to cost. docs/performance.md has the measurements behind the rates."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from rich import filesize

from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import Algorithm, Partition
from ppdt_core.model.links import scored_classes
from ppdt_core.model.shape import Sizes

_ROWS_PER_NODE = 100, 5  # most tables search a node for every so many rows
_BYTES_PER_COUNT, _BYTES_PER_ONE_HOT = 530, 1.5
_BYTES_PER_CANDIDATE = 600  # in boosting
_BYTES_PER_ROW, _BYTES_PER_CELL = 240, 6  # for each vertical tree: draws, scores and the shuffle
_ROUNDS_PER_LEVEL, _ROUNDS_PER_BOOSTED_LEVEL = 70, 40
_TRANSFER_TRAFFIC, _TRANSFER_ROUNDS = 5, 2  # factors, without a dealer
_BYTES_PER_SECOND, _SECONDS_PER_ROUND = 100e6, 0.0015


class _Cost(NamedTuple):
    traffic: float
    rounds: int

    @property
    def time(self) -> timedelta:
        seconds = self.traffic / _BYTES_PER_SECOND + self.rounds * _SECONDS_PER_ROUND
        return timedelta(seconds=max(round(seconds), 1))


def estimate(sizes: Sizes, job: Job, trainings: int, *, dealer: bool) -> str:
    """For one tree it is a range, since the number of nodes is not known yet."""
    options = job.training
    least = options.min_leaf if options.algorithm is Algorithm.C45 else 1
    nodes = [1 + sizes.rows // max(rows, least, options.min_branch) for rows in _ROWS_PER_NODE]
    if options.max_depth is not None:  # as if each test had two branches, or else three
        limits = (max((width**options.max_depth - 1) // (width - 1), 1) for width in (2, 3))
        nodes = list(map(min, nodes, limits))
    if sizes.seconds_per_node:
        fewest, most = (timedelta(seconds=round(sizes.seconds_per_node * n)) for n in nodes)
        return f"{sizes.seconds_per_node:.1f} s a node, typically {fewest} to {most} in all"
    costs = [_boosting(sizes, job)] if options.boost else [_tree(sizes, job, n) for n in nodes]
    more_traffic, more_rounds = (1, 1) if dealer else (_TRANSFER_TRAFFIC, _TRANSFER_ROUNDS)
    costs = [
        _Cost(each.traffic * trainings * more_traffic, each.rounds * trainings * more_rounds)
        for each in costs
    ]
    remedies = (
        "A lower --boost, --max-depth or --max-bins"
        if options.boost
        else "A lower --max-depth or --max-bins, a higher --min-leaf or fewer categories"
    )
    return (
        f"{_span(str(each.time) for each in costs)} on a fast local network, for about "
        f"{_span(filesize.decimal(round(each.traffic)) for each in costs)} and "
        f"{_span(f'{each.rounds:,}' for each in costs)} messages in a row. "
        f"{remedies} would cut that."
    )


def _span(ends: Iterable[str]) -> str:
    return " to ".join(dict.fromkeys(ends))


def _tree(sizes: Sizes, job: Job, nodes: int) -> _Cost:
    slots, depth = sizes.bins + sizes.columns, job.training.max_depth
    traffic = _BYTES_PER_COUNT * (sizes.classes + 1.6) * slots * nodes
    if job.partition is Partition.VERTICAL:
        traffic += _BYTES_PER_ONE_HOT * sizes.rows * slots
    levels = 2 * nodes.bit_length()  # trees are lopsided
    return _Cost(traffic, _ROUNDS_PER_LEVEL * (1 + min(levels, levels if depth is None else depth)))


def _boosting(sizes: Sizes, job: Job) -> _Cost:
    """For full trees, and samples of a third of the rows in all."""
    rounds, depth = job.training.boost or 0, job.training.boosted_depth
    trees, slots = rounds * len(scored_classes(sizes.classes)), sizes.bins + sizes.columns
    traffic = trees * min(2**depth - 1, sizes.rows // 8 + 1) * slots * _BYTES_PER_CANDIDATE
    if job.partition is Partition.VERTICAL:
        traffic += trees * sizes.rows * (_BYTES_PER_ROW + _BYTES_PER_CELL * sizes.columns)
        traffic += rounds * sizes.rows * slots // 2
    return _Cost(traffic, rounds * (depth + 1) * _ROUNDS_PER_BOOSTED_LEVEL)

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
_BYTES_PER_COUNT, _BYTES_PER_ONE_HOT = 530, 1.3
_ROUNDS_PER_LEVEL = 70
# In boosting:
_BYTES_PER_SLOT = 1_900  # of a node that is searched
_BYTES_PER_POINT = 550  # once for each vertical cell
_BYTES_PER_WORD = 16  # of each vertical cell, at each node that is added up
_BYTES_PER_ROW = 80  # likewise, to find out whether it is there, and to add its leaf
_ROUNDS_PER_BOOSTED_LEVEL = 55
_TRANSFER_TRAFFIC, _TRANSFER_ROUNDS = 5, 2  # factors, without a dealer
_BYTES_PER_SECOND, _SECONDS_PER_ROUND = 100e6, 0.0015


class _Cost(NamedTuple):
    traffic: float
    rounds: int

    def on_engine(self, *, dealer: bool) -> "_Cost":
        if dealer:
            return self
        return _Cost(self.traffic * _TRANSFER_TRAFFIC, self.rounds * _TRANSFER_ROUNDS)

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
    if options.boost:
        costs = [_boosting(sizes, job, dealer=dealer)]
    else:
        costs = [_tree(sizes, job, each, dealer=dealer) for each in nodes]
    costs = [_Cost(each.traffic * trainings, each.rounds * trainings) for each in costs]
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


def _tree(sizes: Sizes, job: Job, nodes: int, *, dealer: bool) -> _Cost:
    slots, depth = sizes.bins + sizes.columns, job.training.max_depth
    traffic = _BYTES_PER_COUNT * (sizes.classes + 1.6) * slots * nodes
    if job.partition is Partition.VERTICAL:
        traffic += _BYTES_PER_ONE_HOT * sizes.rows * slots * sizes.classes
    levels = 2 * nodes.bit_length()  # trees are lopsided
    rounds = _ROUNDS_PER_LEVEL * (1 + min(levels, levels if depth is None else depth))
    return _Cost(traffic, rounds).on_engine(dealer=dealer)


def _boosting(sizes: Sizes, job: Job, *, dealer: bool) -> _Cost:
    """For full trees, and rows without weights."""
    options = job.training
    rounds, depth = options.boost or 0, options.boosted_depth
    trees = rounds * (len(scored_classes(sizes.classes)) or 1)
    nodes = min(2**depth - 1, sizes.rows // 8 + 1)
    scoring = _Cost(
        trees * nodes * (sizes.bins + sizes.columns) * _BYTES_PER_SLOT,
        rounds * (depth + 1) * _ROUNDS_PER_BOOSTED_LEVEL,
    ).on_engine(dealer=dealer)
    if job.partition is Partition.HORIZONTAL:
        return scoring
    words = 2 if options.is_regression or options.class_weight else 1
    if options.min_branch > 2:
        words += 1  # the rows are counted too
    per_node = _BYTES_PER_WORD * words * sizes.columns + _BYTES_PER_ROW
    per_row = _BYTES_PER_POINT * sizes.columns + trees * (nodes + 1) // 2 * per_node
    return scoring._replace(traffic=scoring.traffic + sizes.rows * per_row)

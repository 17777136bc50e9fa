"""The estimate in words: once before the costly part, and again if a tree outgrows it."""

from collections.abc import Sequence
from datetime import timedelta

from rich import filesize

from ppdt_core.model.shape import ShapeNode
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.estimate.cost import Cost, tree_levels, whole_job
from ppdt_miner.estimate.tree_size import Level
from ppdt_miner.estimate.workload import Workload
from ppdt_miner.progress import Line, Progress

_WARNING_BYTES = 0.5e9  # A gigabyte is within the estimate's error of this.
_OUTGROWN = 1.5  # A tree that will cost so many times its estimate gets a new one,
_NOTICEABLE_SECONDS = 2  # unless it is about to end.
_WARNING = Line(
    "Warning: This tree may send gigabytes between the parties. If that is too much, stop now with "
    "Ctrl-C, and give a lower --max-depth or a higher --min-leaf.",
    is_notice=True,
)
_SMALLER_TREE = "A lower --max-depth or --max-bins, a higher --min-leaf or fewer categories"


def announce(work: Workload, seconds_so_far: float, progress: Progress) -> None:
    cost = _in_words(work, whole_job(work, seconds_so_far))
    if work.options.boost:
        remark = "A lower --boost, --max-depth or --max-bins would cut that."
    else:
        remark = (
            "The tree's size is a guess: a clear-cut class costs far less, and columns of many "
            f"categories can cost far more. {_SMALLER_TREE} would cut it."
        )
    progress(Line(f"Estimated time: {cost}. {remark}", is_notice=True))
    if not work.options.boost and tree_levels(work).traffic >= _WARNING_BYTES:
        progress(_WARNING)


class TreeWatch:
    """Compares a tree with its estimate as it grows, by the shape that the miner is told anyway."""

    def __init__(self, work: Workload, models: int, progress: Progress) -> None:
        """`models` is the number of trees that grow together, more than one in a validation."""
        self._models, self._progress = models, progress
        self._work, self._seen, self._open_nodes = work, list[Level](), models
        self._expected = tree_levels(work)
        self._has_warned = self._expected.traffic >= _WARNING_BYTES

    def add(self, nodes: Sequence[ShapeNode | wire.ShapeNode]) -> None:
        """Take the levels that have just grown, or been replayed, before the next is searched."""
        while nodes and self._open_nodes:
            level, nodes = nodes[: self._open_nodes], nodes[self._open_nodes :]
            branches = [node.branches for node in level if node.branches]
            self._open_nodes = sum(branches)
            totals = len(level), len(branches), self._open_nodes
            self._seen.append(Level(*(each / self._models for each in totals)))
        if self._seen and self._open_nodes:
            self._estimate_again()

    def _estimate_again(self) -> None:
        whole = tree_levels(self._work, self._seen)
        rest = tree_levels(self._work, self._seen, since=len(self._seen))
        if rest.seconds < _NOTICEABLE_SECONDS:
            return
        must_warn = rest.traffic >= _WARNING_BYTES and not self._has_warned
        is_slower = whole.seconds > _OUTGROWN * self._expected.seconds
        if must_warn or is_slower or whole.traffic > _OUTGROWN * self._expected.traffic:
            self._expected = whole
            text = f"The tree is larger than estimated. To come: {_in_words(self._work, rest)}."
            self._progress(Line(text, is_notice=True))
        if must_warn:
            self._has_warned = True
            self._progress(_WARNING)


def _in_words(work: Workload, cost: Cost) -> str:
    time = f"{cost.seconds:.1f} s" if cost.seconds < 10 else f"{cost.seconds:.0f} s"
    if cost.seconds >= 100:
        time = str(timedelta(seconds=_rounded(cost.seconds)))
    if work.sizes.seconds_per_node:
        return f"{time}, at {work.sizes.seconds_per_node:.1f} s a node"
    return (
        f"{time} on a fast local network, for about {filesize.decimal(_rounded(cost.traffic))} and "
        f"{_rounded(cost.rounds):,} messages in a row"
    )


def _rounded(number: float) -> int:
    """To two digits, since more would claim too much."""
    return round(float(f"{number:.2g}"))

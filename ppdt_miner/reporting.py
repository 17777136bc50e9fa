"""What the miner shows while it works and when it is done."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import filesize, progress
from rich.console import Console

from ppdt_core.shape import depth_of
from ppdt_core.terminal import say
from ppdt_miner.training import ESTIMATE, Progress, Training


@contextmanager
def live_progress() -> Iterator[Progress]:
    """A spinner on a terminal, and a line for each step in a log."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield say
        return
    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True) as display:
        task = display.add_task("Starting", total=None)

        def show(message: str) -> None:
            if message.startswith(ESTIMATE):
                console.print(message, markup=False, highlight=False)
            display.update(task, description=message)

        yield show


def summary(training: Training) -> str:
    shape, sizes = training.shape, training.shape.sizes
    branches = [node.branches for node in shape.nodes]
    lines = [
        f"Data: {sizes.rows:,} rows, {sizes.columns:,} columns, {sizes.classes:,} classes",
        f"Tree: {len(branches):,} nodes, {branches.count(0):,} leaves, depth {depth_of(branches)}",
        f"Cost: {training.seconds:.1f} s, {filesize.decimal(training.bytes_sent)} between "
        f"parties, {training.rounds:,} rounds",
    ]
    if sizes.binned_columns:
        lines.append(binning_note(sizes.binned_columns, shape.training.max_bins))
    return "\n".join([*lines, *training.notes])


def binning_note(columns: int, max_bins: int) -> str:
    return (
        f"Binned: {columns:,} of the numeric columns (more than {max_bins:,} values, declared "
        "cuts, or a party's least bin size). This is J48's tree on the binned table."
    )

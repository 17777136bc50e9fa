"""What the miner shows while it works: one bar on a terminal, and about ten lines in a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta

from rich import progress
from rich.console import Console
from rich.table import Column

from ppdt_core.terminal import say
from ppdt_core.text import printable
from ppdt_miner.progress import Line, Progress

_PARTS = 8  # A log gets a line as each of these begins.
_SILENT_SECONDS = 60


def live_progress() -> AbstractContextManager[Progress]:
    console = Console(stderr=True)
    return bar(console) if console.is_interactive else _log()


@contextmanager
def bar(console: Console) -> Iterator[Progress]:
    """It pulses until the job's size is known."""
    columns = (
        progress.BarColumn(20),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=Column()),
    )
    with progress.Progress(*columns, console=console, transient=True) as display:
        task = display.add_task("Starting", total=None)

        def show(text: str) -> None:
            line = Line.of(text)
            if line.is_notice:
                console.print(printable(line), markup=False, highlight=False)
                return
            display.update(task, description=printable(line))
            if line.span:
                done = max(display.tasks[0].completed, line.span.start)
                display.update(task, total=1, completed=done)

        yield show


class SparseLog:
    """The first line, each notice, and a line for each part of the job."""

    def __init__(self, write: Progress, clock: Callable[[], float] = time.monotonic) -> None:
        self._write, self._clock = write, clock
        self._began = self._last_written = clock()
        self._latest: Line | None = None
        self._part = -1
        self._lock = threading.Lock()  # Percentages and the clock have threads of their own.

    def __call__(self, text: str) -> None:
        line = Line.of(text)
        with self._lock:
            part = int(line.span.start * _PARTS) if line.span else self._part
            if self._latest is None or line.is_notice or part > self._part:
                self._write(line)
                self._last_written = self._clock()
            self._latest, self._part = line, max(part, self._part)

    def break_long_silence(self) -> None:
        """The silence that counts as long grows with the job, so a day adds only ten lines."""
        with self._lock:
            now = self._clock()
            if now - self._last_written >= max(_SILENT_SECONDS, self._last_written - self._began):
                elapsed = timedelta(seconds=round(now - self._began))
                self._write(f"Still at work after {elapsed}. {self._latest or 'Starting'}")
                self._last_written = now


@contextmanager
def _log() -> Iterator[Progress]:
    log, ended = SparseLog(say), threading.Event()

    def watch() -> None:
        while not ended.wait(1):
            log.break_long_silence()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield log
    finally:
        ended.set()

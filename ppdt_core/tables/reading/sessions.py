"""Sessions with database engines: who owns them, and what happens while one is waited for.

A driver's call blocks its thread, maybe for good. So each call has a second thread beside it, which
interrupts it once its owner is cancelled, and which finds out why it takes long.
"""

import logging
import time
from collections.abc import Callable, Generator, Hashable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from threading import Event, Lock, Thread, local
from typing import Any, NamedTuple, Self, TypeVar

from ppdt_core.errors import PpdtError

log = logging.getLogger(__name__)

Result = TypeVar("Result")

PATIENCE_SECONDS = 4.0  # before a wait is looked into, and then for the server's answer
_MOST_SECONDS_BETWEEN_LOOKS = 15
_TICK_SECONDS = 0.1
_thread = local()  # A context variable would not reach the greenlets of a run.


class Cause(NamedTuple):
    """Of a long wait."""

    words: str  # for the steward alone. They go on from "has waited 4 s for".
    is_stall: bool = True  # False if the engine is at work


AT_WORK = Cause("the engine, which is at work on it", is_stall=False)
SILENCE = Cause("the server, which does not answer")


class Sessions:
    """The owner of every session that one run, request or command opens.

    As a context manager it owns those that its block opens, and closes them at the end.
    """

    def __init__(
        self,
        tell: Callable[[str], object] = log.warning,
        count_stalls: Callable[[int], object] = lambda _: None,
    ) -> None:
        """`count_stalls` gets 1 when a stall begins and -1 when it ends, on any thread."""
        self.tell, self.count_stalls = tell, count_stalls
        self.cancelled: PpdtError | None = None
        self.open: set[Session] = set()
        self._kept: dict[Hashable, Any] = {}
        self._block = ExitStack()

    @staticmethod
    def current() -> "Sessions":
        """The one that this thread works for. Outside any, a session is its opener's to close."""
        return getattr(_thread, "owner", None) or Sessions()

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Own the sessions that this thread opens in the block, and leave them open."""
        outer, _thread.owner = getattr(_thread, "owner", None), self
        try:
            yield
        finally:
            _thread.owner = outer

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """Close the sessions that the block opens as soon as it ends."""
        earlier = set(self.open)
        try:
            with self.at_work():
                yield
        finally:
            for session in self.open - earlier:
                session.close()

    def once(self, key: Hashable, read: Callable[[], Result]) -> Result:
        """A second session would see another state of the table, and could wait for the first."""
        if key not in self._kept:
            self._kept[key] = read()
        return self._kept[key]  # type: ignore[no-any-return]

    def cancel(self, reason: PpdtError) -> None:
        """From any thread, and without waiting. Every call, under way or later, raises `reason`."""
        self.cancelled = self.cancelled or reason

    def close(self) -> None:
        """From the thread that used them."""
        with ExitStack() as closing:
            for session in list(self.open):
                closing.callback(session.close)
        self._kept.clear()

    def __enter__(self) -> Self:
        self._block.callback(self.close)
        self._block.enter_context(self.at_work())
        return self

    def __exit__(self, *_: object) -> None:
        self._block.close()


class Session:
    """A connection or a cursor. Every call that may block goes in `waiting` or `batches`."""

    def __init__(
        self,
        source: str,
        *,
        interrupt: Callable[[], object],
        close: Callable[[], object] = lambda: None,
        find_cause: Callable[[], Cause] = lambda: AT_WORK,
    ) -> None:
        """`interrupt` and `find_cause` are called on other threads, and may block."""
        self._source, self._owner = source, Sessions.current()
        self._interrupt, self._close, self._find_cause = interrupt, close, find_cause
        self._lock = Lock()  # no driver may be closed while it is being interrupted
        self._owner.open.add(self)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._require_wanted()
        try:
            with self._watched():
                yield
        finally:
            self._require_wanted()  # in place of whatever the driver made of the interruption

    def batches(self, batches: Generator[Result, None, None]) -> Iterator[Result]:
        """The time that the caller spends on a batch is no part of a wait."""
        while True:
            with self.waiting():
                batch = next(batches, None)
            if batch is None:
                return
            try:
                yield batch
            except GeneratorExit:
                with self._watched():  # The driver cancels the query, and waits for that.
                    batches.close()
                raise

    def close(self) -> None:
        if self in self._owner.open:
            with self._watched(), self._lock:
                self._owner.open.discard(self)
                self._close()

    def _require_wanted(self) -> None:
        if self._owner.cancelled:
            raise self._owner.cancelled from None

    @contextmanager
    def _watched(self) -> Iterator[None]:
        done = Event()
        Thread(target=self._watch, args=[done], daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _watch(self, done: Event) -> None:
        wait = _Wait(self._source, self._owner, self._find_cause)
        try:
            while not done.wait(_TICK_SECONDS):
                if not self._owner.cancelled:
                    wait.look_into()
                    continue
                # Again at each tick, since an engine forgets an interruption between two queries.
                with self._lock:
                    if self in self._owner.open:
                        self._interrupt()
        finally:
            wait.end()


class _Wait:
    """Tells the steward of each new cause, and looks for it less often as time goes by."""

    def __init__(self, source: str, owner: Sessions, find_cause: Callable[[], Cause]) -> None:
        self._source, self._owner, self._find_cause = source, owner, find_cause
        self._began, self._next_look = time.monotonic(), PATIENCE_SECONDS
        self._finding: Future[Cause] | None = None
        self._told: Cause | None = None
        self._is_stalled = False

    def look_into(self) -> None:
        """It never blocks, so that a cancellation is noticed at the next tick."""
        waited = time.monotonic() - self._began
        if self._finding is None:
            if waited >= self._next_look:
                self._finding, self._next_look = _in_background(self._find_cause), waited
        elif self._finding.done():
            self._report(self._finding.result(), waited)
            self._finding = None
            self._next_look = waited + min(waited, _MOST_SECONDS_BETWEEN_LOOKS)
        elif waited >= self._next_look + PATIENCE_SECONDS:
            self._report(SILENCE, waited)

    def end(self) -> None:
        if self._is_stalled:
            self._owner.count_stalls(-1)
            self._owner.tell(f"{self._source} waits no longer.")

    def _report(self, cause: Cause, waited: float) -> None:
        if cause != self._told:
            self._owner.tell(f"{self._source} has waited {waited:.0f} s for {cause.words}.")
        if cause.is_stall != self._is_stalled:
            self._owner.count_stalls(1 if cause.is_stall else -1)
        self._told, self._is_stalled = cause, cause.is_stall


def _in_background(find_cause: Callable[[], Cause]) -> Future[Cause]:
    """A pool's thread would keep the process from ending while the server is silent."""
    found: Future[Cause] = Future()

    def find() -> None:
        try:
            found.set_result(find_cause())
        except Exception as error:  # The watch must go on, whatever a driver raises.
            # Such as a limit on connections, which says nothing against the query under way.
            words = f"the server, which cannot be asked why: {one_line(error)}"
            found.set_result(Cause(words, is_stall=False))

    Thread(target=find, daemon=True).start()
    return found


def one_line(error: object) -> str:
    return str(error).partition("\n")[0].rstrip(".")

"""Bounded queues between a run's thread and the event loop that serves its links."""

import asyncio
import threading
from collections import deque
from collections.abc import Iterable, Iterator

from ppdt_core.errors import PpdtError
from ppdt_core.net.channels import CHUNK_BYTES, SecondhandError
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.mpc.link import Hidden, Message, out_of_step

_BACKLOG_BYTES = 16 << 20  # a queue accepts one more message while it holds less than this
_GATHER_BYTES = 1 << 17
_FRAME_OVERHEAD = 256  # so that empty frames fill a queue too
MAX_MESSAGE_BYTES = 1 << 30


class _Queue:
    """The run's thread waits on a condition, and the loop on an event."""

    def __init__(self, peer: str, stirred: threading.Event) -> None:
        """`stirred` is set at every change, for a thread that waits on several queues."""
        self.peer, self._stirred = peer, stirred
        self._loop = asyncio.get_running_loop()
        self._changed = threading.Condition()
        self._loop_may_go_on = asyncio.Event()
        self._loop_waits = False
        self._backlog = 0
        self._error: PpdtError | None = None
        self._ended = False

    def fail(self, error: PpdtError) -> None:
        with self._changed:
            self._error = self._error or error
            self._wake_thread()
        self._loop_may_go_on.set()

    def end(self) -> None:
        """Nothing more will be added, but what is queued still counts."""
        with self._changed:
            self._ended = True
            self._wake_thread()
        self._loop_may_go_on.set()

    def _wake_thread(self) -> None:
        self._changed.notify_all()
        self._stirred.set()

    def _wake_loop(self) -> None:
        if self._loop_waits:
            self._loop_waits = False
            self._loop.call_soon_threadsafe(self._loop_may_go_on.set)

    def _prepare_to_wait(self) -> None:
        self._loop_waits = True
        self._loop_may_go_on.clear()


class Outbox(_Queue):
    def __init__(self, peer: str, stirred: threading.Event) -> None:
        super().__init__(peer, stirred)
        self._pieces: deque[tuple[Message, memoryview, bool]] = deque()

    def has_room(self) -> bool:
        return self._backlog < _BACKLOG_BYTES or self._error is not None

    def put(self, message: Message) -> None:
        pieces = list(_pieces(message.parts)) or [memoryview(b"")]
        with self._changed:
            self._changed.wait_for(self.has_room)
            if self._error:
                raise self._error
            self._pieces.extend((message, piece, piece is not pieces[-1]) for piece in pieces)
            self._backlog += sum(len(piece) + _FRAME_OVERHEAD for piece in pieces)
            # The dealer's many small messages go together, since each write costs the same.
            if message.step != Hidden.DEALT or self._backlog >= _GATHER_BYTES:
                self._wake_loop()

    def flush(self) -> None:
        if self._pieces:
            with self._changed:
                self._wake_loop()

    async def fill(self, envelope: wire.Envelope) -> bool:
        """Move about a chunk's worth of frames into `envelope`. False at the end."""
        while True:
            with self._changed:
                if self._error or (self._ended and not self._pieces):
                    return False
                taken, size = [], 0
                while self._pieces and size < CHUNK_BYTES:
                    taken.append(self._pieces.popleft())
                    size += len(taken[-1][1]) + _FRAME_OVERHEAD
                if taken:
                    self._backlog -= size
                    self._wake_thread()
                    break
                self._prepare_to_wait()
            await self._loop_may_go_on.wait()
        for message, piece, more in taken:
            envelope.frames.add(
                step=message.step,
                round=message.round,
                strand=message.strand,
                data=bytes(piece),
                more=more,
            )
        return True


class Inbox(_Queue):
    def __init__(self, peer: str, stirred: threading.Event) -> None:
        super().__init__(peer, stirred)
        self.claimed = False  # a peer has one stream in a run, so nothing can be replayed
        self._messages: deque[tuple[Message, int]] = deque()
        self._parts: list[bytes] = []
        self._size = 0

    async def add(self, frames: Iterable[wire.Frame]) -> None:
        """Returns once there is room for more, which slows the sender down."""
        with self._changed:
            for frame in frames:
                self._parts.append(frame.data)
                self._size += len(self._parts[-1]) + _FRAME_OVERHEAD
                if self._size > MAX_MESSAGE_BYTES:
                    raise out_of_step(self.peer, "a message past the size limit")
                if not frame.more:
                    message = Message(frame.step, frame.round, self._parts, frame.strand)
                    self._messages.append((message, self._size))
                    self._backlog += self._size
                    self._parts, self._size = [], 0
            self._wake_thread()
        while True:
            with self._changed:
                if self._error:
                    raise self._error
                if self._backlog < _BACKLOG_BYTES:
                    return
                self._prepare_to_wait()
            await self._loop_may_go_on.wait()

    def is_ready(self) -> bool:
        return bool(self._messages or self._ended or self._error)

    def get(self) -> Message:
        with self._changed:
            self._changed.wait_for(self.is_ready)
            if self._error:
                raise self._error
            if not self._messages:
                raise left_the_run(self.peer)
            message, size = self._messages.popleft()
            self._backlog -= size
            self._wake_loop()
            return message


def left_the_run(name: str) -> SecondhandError:
    return SecondhandError(
        f"{name} left the run.", fix=f"{name}'s log has the cause.", shareable=True
    )


def _pieces(parts: Iterable[bytes | memoryview]) -> Iterator[memoryview]:
    for part in (memoryview(each) for each in parts):
        yield from (part[start : start + CHUNK_BYTES] for start in range(0, len(part), CHUNK_BYTES))

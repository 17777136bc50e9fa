"""Copying bytes between two sockets, no faster than the receiver takes them."""

import asyncio
import socket
from threading import local

IDLE_SECONDS = 120  # gRPC pings every few seconds, so a connection this quiet has been cut
BUFFER_BYTES = 256 << 10  # the most that is held for one direction of one connection


class _Scratch(local):
    """Bytes are passed on as soon as they are read, so one buffer serves a whole event loop."""

    def __init__(self) -> None:
        self.buffer = memoryview(bytearray(BUFFER_BYTES))


_scratch = _Scratch()


async def splice(one: socket.socket, other: socket.socket) -> None:
    """Returns when both ends have finished, or either has failed. The caller closes the sockets."""
    flows = [_Flow(one, other), _Flow(other, one)]
    try:
        while under_way := [flow.ended for flow in flows if not flow.ended.done()]:
            moves = sum(flow.moves for flow in flows)
            ended, _ = await asyncio.wait(
                under_way, timeout=IDLE_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            is_idle = not ended and moves == sum(flow.moves for flow in flows)
            if is_idle or any(flow.has_failed for flow in flows):
                return
    finally:
        for flow in flows:
            flow.end()


class _Flow:
    """One direction. It uses callbacks, since a task's switch would add to every round trip."""

    def __init__(self, source: socket.socket, sink: socket.socket) -> None:
        self._source, self._sink = source, sink
        self._loop, self._buffer = asyncio.get_running_loop(), _scratch.buffer
        self._unsent = self._buffer[:0]
        self.ended: asyncio.Future[None] = self._loop.create_future()
        self.has_failed = False
        self.moves = 0
        self._loop.add_reader(source.fileno(), self._read)

    def end(self, *, failed: bool = False) -> None:
        if not self.ended.done():
            self._loop.remove_reader(self._source.fileno())
            self._loop.remove_writer(self._sink.fileno())
            self.has_failed = failed
            self.ended.set_result(None)

    def _read(self) -> None:
        try:
            count = self._source.recv_into(self._buffer)
            if not count:
                self._sink.shutdown(socket.SHUT_WR)
                self.end()
            elif unsent := self._send(self._buffer[:count]):
                self._unsent = memoryview(bytes(unsent))
                self._loop.remove_reader(self._source.fileno())
                self._loop.add_writer(self._sink.fileno(), self._catch_up)
        except BlockingIOError:
            pass
        except OSError:
            self.end(failed=True)

    def _catch_up(self) -> None:
        try:
            self._unsent = self._send(self._unsent)
        except OSError:
            self.end(failed=True)
            return
        if not self._unsent:
            self._loop.remove_writer(self._sink.fileno())
            self._loop.add_reader(self._source.fileno(), self._read)

    def _send(self, data: memoryview) -> memoryview:
        """Returns what the sink has no room for."""
        self.moves += 1
        try:
            return data[self._sink.send(data) :]
        except BlockingIOError:
            return data

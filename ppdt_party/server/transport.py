"""A run's links to the other parties: one gRPC stream each way, and a watch on each party.

The pings that judge whether a party is alive have a connection of their own, so that they never
queue behind data.
"""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from ppdt_core.errors import PartyLostError, PpdtError
from ppdt_core.net.channels import CONNECT_SECONDS, Route, reported_failure
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyStub
from ppdt_party.mpc.link import Hidden, Message, out_of_step
from ppdt_party.server.mailbox import Inbox, Outbox, left_the_run

log = logging.getLogger(__name__)

_LAST_WORDS_SECONDS = 2  # what a peer sent before it left may give this party a better cause
_FAILED_WRITE = (grpc.aio.AioRpcError, grpc.aio.InternalError, asyncio.InvalidStateError)


class GrpcTransport:
    """The methods up to `check_alive` are for the run's thread, and the rest for the event loop."""

    def __init__(self, me: str, run: str, routes: Sequence[Route]) -> None:
        self._me, self._run, self.routes = me, run, routes
        self._stirred = threading.Event()
        self.inboxes = {route.name: Inbox(route.name, self._stirred) for route in routes}
        self._outboxes = {route.name: Outbox(route.name, self._stirred) for route in routes}
        self._tasks: list[asyncio.Task[None]] = []
        self._reached: dict[str, float] = {}  # when each peer first answered
        self._error: PpdtError | None = None

    def put(self, peer: str, message: Message) -> None:
        if message.step != Hidden.DEALT:  # this may wait for room, so nothing can be held back
            self.flush()
        self._outboxes[peer].put(message)

    def get(self, peer: str) -> Message:
        self.flush()
        return self.inboxes[peer].get()

    def is_ready(self, peer: str) -> bool:
        self.flush()
        return self.inboxes[peer].is_ready()

    def has_room(self, peer: str) -> bool:
        return self._outboxes[peer].has_room()

    def wait(self) -> None:
        self.flush()
        self._stirred.wait()
        self._stirred.clear()
        self.check_alive()

    def flush(self) -> None:
        """Start sending whatever `put` has held back."""
        for outbox in self._outboxes.values():
            outbox.flush()

    def check_alive(self) -> None:
        if self._error:
            raise self._error

    def connect(self) -> None:
        for route in self.routes:
            for work in (self._send_to(route), self._watch(route)):
                self._tasks.append(asyncio.create_task(work))
                self._tasks[-1].add_done_callback(self._fail_if_crashed)

    async def receive_from(self, sender: str, envelopes: AsyncIterator[wire.Envelope]) -> None:
        inbox = self.inboxes.get(sender)
        if inbox is None or inbox.claimed:
            raise out_of_step(sender, "a stream that the run has no place for")
        inbox.claimed = True
        try:
            async for envelope in envelopes:
                await inbox.add(envelope.frames)
        except PpdtError as error:
            self.fail(error)  # the run may be waiting for another peer
            raise left_the_run(self._me) from None
        finally:
            inbox.end()

    def hang_up(self) -> None:
        """Deliver what is queued, then end the streams. A peer that waits for more then fails."""
        for outbox in self._outboxes.values():
            outbox.end()

    def fail(self, error: PpdtError) -> None:
        self._error = self._error or error
        for queue in (*self.inboxes.values(), *self._outboxes.values()):
            queue.fail(error)

    def close(self, reason: PpdtError) -> None:
        self.fail(reason)
        for task in self._tasks:
            task.cancel()

    async def _send_to(self, route: Route) -> None:
        """Unless the stream ends because this party hung up, the run fails."""
        outbox = self._outboxes[route.name]
        async with route.aio_channel() as channel:
            call = PartyStub(channel).Deliver()
            # The call may end while there is nothing to write.
            call.add_done_callback(lambda _: outbox.end())
            with suppress(*_FAILED_WRITE):  # the status below says why
                await call.write(wire.Envelope(run=self._run))
                self._reached.setdefault(route.name, time.monotonic())
                while await outbox.fill(envelope := wire.Envelope()):
                    await call.write(envelope)
                await call.done_writing()
            code, reported = await call.code(), reported_failure(await call.trailing_metadata())
        if code == grpc.StatusCode.OK or self._error:
            return
        if code == grpc.StatusCode.INTERNAL:
            code, reported = await _ask_again(route)
        if not reported:
            await self._lose(route, code)
        elif code == grpc.StatusCode.PERMISSION_DENIED:
            self.fail(reported)
        else:
            outbox.fail(left_the_run(route.name))
            if self.inboxes[route.name].claimed:
                await asyncio.sleep(_LAST_WORDS_SECONDS)
            self.fail(left_the_run(route.name))

    async def _watch(self, route: Route) -> None:
        """Keep a call open on a connection without data, which ends only with the peer."""
        async with route.aio_channel(watch=True) as channel:
            call = HealthStub(channel).Watch(HealthCheckRequest())
            with suppress(grpc.aio.AioRpcError):
                async for _ in call:
                    self._reached.setdefault(route.name, time.monotonic())
            await self._lose(route, await call.code())

    async def _lose(self, route: Route, code: grpc.StatusCode) -> None:
        if route.name in self._reached:
            self.fail(await asyncio.to_thread(route.why_lost, self._me, self._reached[route.name]))
        else:
            self.fail(await asyncio.to_thread(route.why_unreachable, self._me, code))

    def _fail_if_crashed(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            log.error("Unexpected failure.", exc_info=error)
            cause, fix = f"A link of {self._me} failed.", f"{self._me}'s log has the details."
            self.fail(PartyLostError(cause, fix=fix, shareable=True))


async def _ask_again(route: Route) -> tuple[grpc.StatusCode, PpdtError | None]:
    """After a failed write, grpc.aio can put INTERNAL in place of the status (grpc/grpc#36066).

    A stream for no run gets the same refusal, or else word that the peer is alive.
    """
    async with route.aio_channel(watch=True) as channel:
        call = PartyStub(channel).Deliver(timeout=CONNECT_SECONDS)
        with suppress(*_FAILED_WRITE):
            await call.write(wire.Envelope())
        return await call.code(), reported_failure(await call.trailing_metadata())

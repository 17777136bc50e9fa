"""The daemon's work on its tables: each piece can be cancelled, and a stall shows in its health."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from grpc_health.v1 import health
from grpc_health.v1.health_pb2 import HealthCheckResponse

from ppdt_core.errors import PartyLostError
from ppdt_core.net.channels import TABLE_HEALTH
from ppdt_core.tables.reading.sessions import Sessions

Result = TypeVar("Result")


class TableWork:
    def __init__(self, healthy: health.aio.HealthServicer) -> None:
        self._healthy, self._loop = healthy, asyncio.get_running_loop()
        self._stalls = 0
        self._publishing: set[asyncio.Task[None]] = set()

    def new_sessions(self) -> Sessions:
        return Sessions(count_stalls=self._count_from_any_thread)

    async def do(self, work: Callable[[], Result]) -> Result:
        """On a thread. Its sessions end with it, and to cancel this call cancels its query."""
        sessions = self.new_sessions()

        def owned() -> Result:
            with sessions:
                return work()

        try:
            return await asyncio.to_thread(owned)
        except asyncio.CancelledError:
            sessions.cancel(PartyLostError("The request was cancelled.", fix="Ask again."))
            raise

    async def publish(self) -> None:
        """Whoever may ask learns that the party waits for its table, and not why."""
        status = HealthCheckResponse.NOT_SERVING if self._stalls else HealthCheckResponse.SERVING
        await self._healthy.set(TABLE_HEALTH, status)

    def _count_from_any_thread(self, change: int) -> None:
        with suppress(RuntimeError):  # The daemon has stopped.
            self._loop.call_soon_threadsafe(self._count, change)

    def _count(self, change: int) -> None:
        was_stalled, self._stalls = bool(self._stalls), self._stalls + change
        if was_stalled != bool(self._stalls):
            self._publishing.add(task := asyncio.create_task(self.publish()))
            task.add_done_callback(self._publishing.discard)

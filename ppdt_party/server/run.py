"""A run inside the daemon: its steps on a thread of their own, its links on the event loop."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.net.channels import Route, SecondhandError
from ppdt_core.tables.reading.sessions import Sessions
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.runs.participant import DiscreetRefusalError, Participant
from ppdt_party.runs.steps import Steps
from ppdt_party.server.freed_memory import give_back
from ppdt_party.server.transport import GrpcTransport
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)


class Run:
    def __init__(
        self,
        site: Site,
        ledger: Ledger,
        job: Job,
        miner: str,
        routes: Sequence[Route],
        sessions: Sessions,
    ) -> None:
        self.job, self.miner = job, miner
        self.transport = GrpcTransport(site.name, job.run, routes)
        self.progress: asyncio.Queue[int] = asyncio.Queue()  # percent of the current step
        self.closed = asyncio.Event()
        loop = asyncio.get_running_loop()

        def notify(percent: int) -> None:
            loop.call_soon_threadsafe(self.progress.put_nowait, percent)

        self._steps = Steps(Participant(site, ledger, job, miner, self.transport, notify), sessions)
        self._thread = ThreadPoolExecutor(1, f"run-{job.run[:8]}")
        self._connected = False

    async def take(self, rpc: Rpc, step: wire.Step) -> wire.StepReply | bytes:
        # Only at the first step has the miner opened the run at every peer.
        if not self._connected:
            self._connected = True
            self.transport.connect()
        link = self._steps.me.link
        log.info(
            "Run %s: %s, after %d rounds and %d bytes.",
            self.job.run[:8],
            rpc.name.lower(),
            link.round,
            link.bytes_sent,
        )
        try:
            return await asyncio.wrap_future(self._thread.submit(self._steps.take, rpc, step))
        except DiscreetRefusalError:
            raise  # No peer is waiting, and hanging up would show them the refusal.
        except BaseException:
            self.transport.hang_up()
            raise
        finally:
            self.transport.flush()

    def close(self) -> None:
        """Stop the run's thread at its next message or in its query, and let go of everything."""
        cause = f"{self.miner} closed the run."
        reason = SecondhandError(cause, fix="Start a new run.", shareable=True)
        self.transport.close(reason)
        self._steps.sessions.cancel(reason)
        self._thread.submit(self._steps.sessions.close)
        loop = asyncio.get_running_loop()
        self._thread.submit(
            lambda: loop.call_soon_threadsafe(lambda: loop.call_later(1, give_back))
        )
        self._thread.shutdown(wait=False)
        self.closed.set()
        log.info("Run %s closed; %d bytes sent.", self.job.run[:8], self._steps.me.link.bytes_sent)

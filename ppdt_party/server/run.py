"""A run inside the daemon: its steps on a thread of their own, its links on the event loop."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from ppdt_core.errors import PpdtError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.net.channels import Route, SecondhandError
from ppdt_core.tables.reading.sessions import Sessions
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.narrowing import objection_of
from ppdt_party.oversight.rules import withdrawal_from_study
from ppdt_party.runs.obstacles import refused
from ppdt_party.runs.participant import Participant
from ppdt_party.runs.steps import Steps
from ppdt_party.server.callers import Callers, Chain
from ppdt_party.server.freed_memory import give_back
from ppdt_party.server.setup import Setup
from ppdt_party.server.transport import GrpcTransport

log = logging.getLogger(__name__)


class Run:
    """It keeps the setup that it had at its first step, and stops if a later one forbids it."""

    def __init__(
        self, setup: Setup, ledger: Ledger, job: Job, miner: str, sessions: Sessions
    ) -> None:
        self.job, self.miner = job, miner
        self.shown: dict[str, Chain] = {}  # the certificates of the miner and the peers
        self.transport = GrpcTransport(setup.site.name, job.run, self._routes(setup))
        self.progress: asyncio.Queue[int | None] = asyncio.Queue()  # percent of the current step
        self.closed = asyncio.Event()
        self.can_be_renewed = False  # whether its miner would open another, and lose nothing
        self._loop, self._ledger = asyncio.get_running_loop(), ledger
        self._steps = self._steps_under(setup, sessions)
        self._thread = ThreadPoolExecutor(1, f"run-{job.run[:8]}")
        self._connected = False
        self._stopped: PpdtError | None = None
        self._allowed_by: Policy | None = None  # at the last step that succeeded
        self._floor = 1  # as the parties agreed it

    async def take(self, rpc: Rpc, step: wire.Step, setup: Setup) -> wire.StepReply | bytes:
        """`setup` is the daemon's newest."""
        # Only at the first step has the miner opened the run at every peer.
        if not self._connected:
            self._connected = True
            if setup.site is not self._steps.me.site:
                self._steps = self._steps_under(setup, self._steps.sessions)
                # Or the run would send to a certificate that the steward has since replaced.
                self.transport.routes = self._routes(setup)
            self.transport.connect()
        self.stop_unless_trusted(setup.callers)
        is_between_requests = rpc is Rpc.AGREE or step.wants_newest
        self.can_be_renewed = self.job.purpose is Purpose.PREDICT and is_between_requests
        link = self._steps.me.link
        log.log(
            logging.DEBUG if rpc is Rpc.PREDICT else logging.INFO,  # A session has millions.
            "Run %s: %s, after %d rounds and %d bytes.",
            self.job.run[:8],
            rpc.name.lower(),
            link.round,
            link.bytes_sent,
        )
        sent_before = link.bytes_sent
        try:
            return await asyncio.wrap_future(self._thread.submit(self._take, rpc, step, setup))
        except BaseException as error:
            if isinstance(error, PpdtError) and link.bytes_sent == sent_before:
                for part in error.parts:  # No party goes on without this one's consent.
                    part.uncharged = True
            self.transport.hang_up()
            raise
        finally:
            self.transport.flush()

    def stop_unless_trusted(self, callers: Callers) -> None:
        """Even within a step, so that nothing more goes to somebody whom the steward removed."""
        me = self._steps.me.site.name
        for name in (self.miner, *(party for party in self.job.parties if party != me)):
            is_miner = name == self.miner
            if not callers.still_trusts(name, self.shown.get(name, []), as_miner=is_miner):
                self._stopped = self._stopped or refused(
                    f"{me} no longer trusts {name}, so it has stopped the run",
                    f"Only {me}'s steward can change that, in party.yaml.",
                )
                self.transport.fail(self._stopped)
                self._steps.sessions.cancel(self._stopped)
                if is_miner:  # It may not keep the run's place and memory.
                    self.progress.put_nowait(None)

    def close(self) -> None:
        """Stop the run's thread at its next message or in its query, and let go of everything."""
        cause = f"{self.miner} closed the run."
        reason = SecondhandError(cause, fix="Start a new run.", shareable=True)
        self.transport.close(reason)
        self._steps.sessions.cancel(reason)
        self._thread.submit(self._steps.sessions.close)
        self._thread.submit(self._steps.me.outlet.flush)
        loop = asyncio.get_running_loop()
        self._thread.submit(
            lambda: loop.call_soon_threadsafe(lambda: loop.call_later(1, give_back))
        )
        self._thread.shutdown(wait=False)
        self.closed.set()
        log.info("Run %s closed; %d bytes sent.", self.job.run[:8], self._steps.me.link.bytes_sent)

    def _take(self, rpc: Rpc, step: wire.Step, setup: Setup) -> wire.StepReply | bytes:
        """On the run's thread, since the rules may need its table."""
        policy, site = setup.site.policy, self._steps.me.site
        if self._allowed_by and self._allowed_by != policy and not self._stopped:
            with self._steps.sessions.at_work():
                objection = objection_of(policy, site, self.job, self.miner, self._floor)
            self._stopped = self._stopped or objection
        if setup.site.study != site.study:  # The steward can withdraw only from the newest.
            self._stopped = self._stopped or withdrawal_from_study(setup.site)
        if self._stopped:
            raise self._stopped
        if step.wants_newest and setup.site is not site:
            raise refused(f"{site.name} has changed its configuration", "Start a new run.")
        if rpc is Rpc.PREDICT:  # A link may have broken while the run was idle.
            self.transport.check_alive()
        reply = self._steps.take(rpc, step)
        if rpc is Rpc.AGREE and isinstance(reply, wire.StepReply):
            self._floor = reply.min_branch
        self._allowed_by = policy
        return reply

    def _steps_under(self, setup: Setup, sessions: Sessions) -> Steps:
        def notify(percent: int) -> None:
            self._loop.call_soon_threadsafe(self.progress.put_nowait, percent)

        me = Participant(setup.site, self._ledger, self.job, self.miner, self.transport, notify)
        return Steps(me, sessions)

    def _routes(self, setup: Setup) -> list[Route]:
        return [route for route in setup.routes if route.name in self.job.parties]

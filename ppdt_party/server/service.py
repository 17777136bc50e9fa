"""The RPCs of proto/ppdt.proto. Each first checks the caller's role."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job, checked_name
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.net.channels import CHUNK_BYTES, LOSS_SECONDS
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyServicer
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.outlet import Outlet, record_reply, record_request
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.oversight.releases import ReleaseDesk
from ppdt_party.runs.obstacles import findings, refused
from ppdt_party.server import admission
from ppdt_party.server.callers import Callers, Context, chain_of
from ppdt_party.server.mailbox import left_the_run
from ppdt_party.server.reloading import QUICK_ANSWER_SECONDS, LiveSetup
from ppdt_party.server.run import Run
from ppdt_party.server.setup import Setup
from ppdt_party.server.table_work import TableWork

log = logging.getLogger(__name__)

_RUNS_REMEMBERED = 10_000


class PartyService(PartyServicer):
    """The handlers of the steps are all alike, and are added at the end of this file."""

    def __init__(self, live: LiveSetup, ledger: Ledger, work: TableWork) -> None:
        self._live, self._ledger, self._work = live, ledger, work
        self._me = live.in_force.config.name
        self._releases = ReleaseDesk(ledger)
        self._runs: dict[str, Run] = {}
        self._seen: deque[str] = deque(maxlen=_RUNS_REMEMBERED)

    async def GetProfile(self, request: wire.Nothing, context: Context) -> wire.Profile:
        setup = await self._live.settled(QUICK_ANSWER_SECONDS)
        async with setup.callers.answering(self._ledger, context):
            miner = setup.callers.miner(context)
            description = setup.profile(miner)
            size = description.ByteSize()
            record_reply(
                self._ledger, catalogue.general.STATUS, "description", to=miner, bytes=size
            )
        return description

    async def GetReleases(self, request: wire.Trainings, context: Context) -> wire.Releases:
        setup = await self._live.settled(QUICK_ANSWER_SECONDS)
        async with setup.callers.answering(self._ledger, context):
            miner = setup.callers.miner(context)
            return await asyncio.to_thread(self._releases.answer, setup.site, miner, request)

    async def Inspect(self, request: wire.Inspection, context: Context) -> wire.Findings:
        setup = await self._live.settled()
        callers, site = setup.callers, setup.site
        async with callers.answering(self._ledger, context, request.job.run):
            miner, job = callers.miner(context), admission.read_job(self._me, request.job)
            record_request(self._ledger, "inspection", job, miner)
            admission.require_all_parties(setup.config, job)
            probed = request.links if Gate(site, job, miner).may_probe_links else ()
            routes = [route for route in setup.routes if route.name in probed]
            links = asyncio.gather(*(asyncio.to_thread(r.probe, self._me) for r in routes))
            own, notes = await self._work.do(partial(findings, site, self._ledger, job, miner))
            problems = [each for each in (*own, *await links) if each]
            if notes:
                size = wire.Findings(notes=notes).ByteSize()
                Outlet(job, miner, self._ledger).check(catalogue.general.STATUS, miner, size)
        failures = [callers.tell_of(self._ledger, each, context, job.run) for each in problems]
        return wire.Findings(problems=failures, notes=notes)

    async def Attend(self, request: wire.Job, context: Context) -> None:  # type: ignore[override]
        setup = await self._live.settled()
        async with setup.callers.answering(self._ledger, context, request.run):
            miner, job = setup.callers.miner(context), admission.read_job(self._me, request)
            record_request(self._ledger, "request", job, miner)
            if job.kind.stores_model:
                checked_name(job.model, "model")
            self._admit(setup, job, miner)
            if job.resume:
                await self._outwait_failed_run(job, miner)
            if job.run in self._seen or job.run in self._runs:
                raise refused(f"{self._me} has had that run already", "Start a new run.")
            admission.require_capacity(setup.site, job, [run.job for run in self._runs.values()])
        self._seen.append(job.run)
        run = self._runs[job.run] = Run(setup, self._ledger, job, miner, self._work.new_sessions())
        run.shown[miner] = chain_of(context)
        log.info("Run %s opened by %s to %s %s", job.run[:8], miner, job.purpose, job.model)
        try:
            await context.write(wire.Progress())
            # Until gRPC cancels this call, or the steward removes the miner.
            while (percent := await run.progress.get()) is not None:
                await context.write(wire.Progress(percent=percent))
        finally:
            self._runs.pop(job.run).close()

    async def Export(self, request: wire.Step, context: Context) -> AsyncIterator[wire.Chunk]:
        data = await self.take_step(Rpc.EXPORT, request, context)
        assert isinstance(data, bytes)
        for start in range(0, len(data), CHUNK_BYTES):
            yield wire.Chunk(data=data[start : start + CHUNK_BYTES])

    async def Deliver(
        self, request_iterator: AsyncIterator[wire.Envelope], context: Context
    ) -> wire.Nothing:
        callers = self._live.newest().callers
        async with callers.answering(self._ledger, context):
            # Read first: a refusal that fails the caller's write would be lost on it.
            opening = await anext(request_iterator, wire.Envelope())
            # The sender is whoever the certificate says: a message has no field to claim it.
            sender = callers.party(context)
            if (run := self._runs.get(opening.run)) is None:
                raise left_the_run(self._me)
            run.shown.setdefault(sender, chain_of(context))
            await run.transport.receive_from(sender, request_iterator)
        return wire.Nothing()

    def stop_runs_with_strangers(self, callers: Callers) -> None:
        for run in self._runs.values():
            run.stop_unless_trusted(callers)

    async def until_idle(self) -> None:
        """A session would never end by itself, so it is ended last. Its miner opens another."""
        while runs := [run for run in self._runs.values() if not run.can_be_renewed]:
            await runs[0].closed.wait()
        for run in self._runs.values():
            run.progress.put_nowait(None)

    def _admit(self, setup: Setup, job: Job, miner: str) -> None:
        admission.require_all_parties(setup.config, job)
        Gate(setup.site, job, miner).admit()

    async def _outwait_failed_run(self, job: Job, miner: str) -> None:
        """Each end of a link notices a loss by itself, so the miner may be back before we do."""
        for run in self._runs.values():
            if run.miner == miner and admission.train_same_model(job, run.job):
                log.info("Run %s waits for run %s to end.", job.run[:8], run.job.run[:8])
                with suppress(TimeoutError):  # then it is alive, and keeps the model's name
                    await asyncio.wait_for(run.closed.wait(), LOSS_SECONDS)
                return

    async def take_step(
        self, rpc: Rpc, step: wire.Step, context: Context
    ) -> wire.StepReply | bytes:
        # A run begins with its first step, so a miner gains nothing by opening one early.
        setup = await self._live.settled() if rpc is Rpc.AGREE else self._live.newest()
        async with setup.callers.answering(self._ledger, context, step.run):
            run = self._runs.get(step.run)
            if run and run.shown[run.miner] == chain_of(context):
                miner = run.miner  # The run itself judges whether that is still trusted.
            else:
                miner = setup.callers.miner(context)
            if rpc is Rpc.DESCRIBE and not step.run:  # Earlier releases ask for the profile so.
                raise refused(
                    f"The miner runs an older release of ppdt than {self._me}",
                    "The analyst must upgrade it.",
                )
            if run is None or run.miner != miner:
                error = refused(f"{self._me} has no such run open for {miner}", "Start a new run.")
                error.uncharged = True
                raise error
            return await run.take(rpc, step, setup)


def _handler(rpc: Rpc) -> Callable[[PartyService, wire.Step, Context], Awaitable[object]]:
    async def handle(service: PartyService, step: wire.Step, context: Context) -> object:
        return await service.take_step(rpc, step, context)

    return handle


for _rpc in Rpc:
    if _rpc is not Rpc.EXPORT:  # Its reply is a stream, so it has a handler of its own.
        setattr(PartyService, _rpc.value, _handler(_rpc))

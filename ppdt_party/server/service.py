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
from ppdt_core.jobs.version import PROTOCOL_VERSION
from ppdt_core.net.channels import CHUNK_BYTES, LOSS_SECONDS, Route
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import Identity
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyServicer
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.outlet import Outlet, record_reply, record_request
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.runs.obstacles import findings, refused
from ppdt_party.server import admission
from ppdt_party.server.callers import Callers, Context
from ppdt_party.server.mailbox import left_the_run
from ppdt_party.server.run import Run
from ppdt_party.server.table_work import TableWork
from ppdt_party.site.site import Site

log = logging.getLogger(__name__)

_RUNS_REMEMBERED = 10_000


class PartyService(PartyServicer):
    """The handlers of the steps are all alike, and are added at the end of this file."""

    def __init__(
        self, config: PartyConfig, identity: Identity, site: Site, ledger: Ledger, work: TableWork
    ) -> None:
        self.callers = Callers(config, ledger)
        self._ledger, self._work = ledger, work
        self._config, self._site, self._me = config, site, config.name
        self._routes = [Route.to(peer, identity) for peer in config.peers]
        self._runs: dict[str, Run] = {}
        self._seen: deque[str] = deque(maxlen=_RUNS_REMEMBERED)
        self._description = wire.Description(
            name=config.name,
            protocol_version=PROTOCOL_VERSION,
            has_table=config.table is not None,
            has_class=bool(config.table and config.table.label),
            holders=config.holders,
            dealer=config.dealer or "",
            certificate_expires=int(identity.chain[0].not_valid_after_utc.timestamp()),
            min_branch=config.policy.min_branch,
            seeded=config.seed is not None,
        )

    async def Describe(self, request: wire.Nothing, context: Context) -> wire.Description:
        async with self.callers.answering(context):
            miner = self.callers.miner(context)
            description = wire.Description(gives_scores=miner in self._site.policy.validators)
            description.MergeFrom(self._description)
            size = description.ByteSize()
            record_reply(
                self._ledger, catalogue.general.STATUS, "description", to=miner, bytes=size
            )
        return description

    async def Inspect(self, request: wire.Inspection, context: Context) -> wire.Findings:
        async with self.callers.answering(context, request.job.run):
            miner, job = self.callers.miner(context), admission.read_job(self._me, request.job)
            record_request(self._ledger, "inspection", job, miner)
            admission.require_all_parties(self._config, job)
            Gate(self._site, job, miner).admit()
            routes = [route for route in self._routes if route.name in request.links]
            links = asyncio.gather(*(asyncio.to_thread(r.probe, self._me) for r in routes))
            own, notes = await self._work.do(
                partial(findings, self._site, self._ledger, job, miner)
            )
            problems = [each for each in (*own, *await links) if each]
            if notes:
                size = wire.Findings(notes=notes).ByteSize()
                Outlet(job, miner, self._ledger).check(catalogue.general.STATUS, miner, size)
        failures = [self.callers.tell_of(each, context, job.run) for each in problems]
        return wire.Findings(problems=failures, notes=notes)

    async def Attend(self, request: wire.Job, context: Context) -> None:  # type: ignore[override]
        async with self.callers.answering(context, request.run):
            miner, job = self.callers.miner(context), admission.read_job(self._me, request)
            record_request(self._ledger, "request", job, miner)
            if job.kind.stores_model:
                checked_name(job.model, "model")
            admission.require_all_parties(self._config, job)
            Gate(self._site, job, miner).admit()
            if job.resume:
                await self._outwait_failed_run(job, miner)
            if job.run in self._seen or job.run in self._runs:
                raise refused(f"{self._me} has had that run already", "Start a new run.")
            admission.require_capacity(self._site, job, [run.job for run in self._runs.values()])
        self._seen.append(job.run)
        routes = [route for route in self._routes if route.name in job.parties]
        sessions = self._work.new_sessions()
        run = self._runs[job.run] = Run(self._site, self._ledger, job, miner, routes, sessions)
        log.info("Run %s opened by %s to %s %s", job.run[:8], miner, job.purpose, job.model)
        try:
            await context.write(wire.Progress())
            while True:  # until gRPC cancels this call
                await context.write(wire.Progress(percent=await run.progress.get()))
        finally:
            self._runs.pop(job.run).close()

    async def Export(self, request: wire.Step, context: Context) -> AsyncIterator[wire.Chunk]:
        data = await self.take_step(Rpc.EXPORT, request, context)
        assert isinstance(data, bytes)
        for start in range(0, len(data), CHUNK_BYTES):
            yield wire.Chunk(data=data[start : start + CHUNK_BYTES])

    async def Relay(
        self, request_iterator: AsyncIterator[wire.Envelope], context: Context
    ) -> wire.Nothing:
        async with self.callers.answering(context):
            # Read first: a refusal that fails the caller's write would be lost on it.
            opening = await anext(request_iterator, wire.Envelope())
            # The sender is whoever the certificate says: a message has no field to claim it.
            sender = self.callers.party(context)
            if (run := self._runs.get(opening.run)) is None:
                raise left_the_run(self._me)
            await run.transport.receive_from(sender, request_iterator)
        return wire.Nothing()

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
        async with self.callers.answering(context, step.run):
            miner, run = self.callers.miner(context), self._runs.get(step.run)
            if run is None or run.miner != miner:
                raise refused(f"{self._me} has no such run open for {miner}", "Start a new run.")
            return await run.take(rpc, step)


def _handler(rpc: Rpc) -> Callable[[PartyService, wire.Step, Context], Awaitable[object]]:
    async def handle(service: PartyService, step: wire.Step, context: Context) -> object:
        return await service.take_step(rpc, step, context)

    return handle


for _rpc in Rpc:
    if _rpc is not Rpc.EXPORT:  # Its reply is a stream, so it has a handler of its own.
        setattr(PartyService, _rpc.value, _handler(_rpc))

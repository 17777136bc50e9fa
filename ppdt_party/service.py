"""The RPCs of proto/ppdt.proto. Each first checks the caller's role."""

import asyncio
import logging
from collections.abc import AsyncIterator

from ppdt_core.channels import CHUNK_BYTES, Route
from ppdt_core.config import PartyConfig
from ppdt_core.disclosure import Disclosure
from ppdt_core.errors import ConfigError, PpdtError, RefusedError
from ppdt_core.identity import Identity
from ppdt_core.job import PROTOCOL_VERSION, Job, Purpose
from ppdt_core.limits import MAX_CONCURRENT_RUNS
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyServicer
from ppdt_party.callers import Callers, Context, answering
from ppdt_party.link import out_of_step
from ppdt_party.mailbox import left_the_run
from ppdt_party.outlet import Outlet
from ppdt_party.run import Run
from ppdt_party.steps import Handler, Steps
from ppdt_party.workplace import Workplace

log = logging.getLogger(__name__)


class PartyService(PartyServicer):
    def __init__(self, config: PartyConfig, identity: Identity, place: Workplace) -> None:
        self.callers = Callers(config)
        self._config, self._place, self._me = config, place, config.name
        self._routes = [Route.to(peer, identity) for peer in config.peers]
        self._runs: dict[str, Run] = {}

    async def Describe(self, request: wire.Nothing, context: Context) -> wire.Description:
        async with answering(self._me, context):
            self.callers.miner(context)
        has_table = self._config.table is not None
        return wire.Description(
            name=self._me, protocol_version=PROTOCOL_VERSION, has_table=has_table
        )

    async def Attend(self, request: wire.Job, context: Context) -> None:  # type: ignore[override]
        async with answering(self._me, context):
            miner = self.callers.miner(context)
            job = self._accept(request)
        routes = [route for route in self._routes if route.name in job.parties]
        run = self._runs[job.run] = Run(self._place, job, miner, routes)
        log.info("Run %s opened by %s to %s %s", job.run[:8], miner, job.purpose, job.model)
        try:
            await context.write(wire.Progress())
            while True:  # until gRPC cancels this call
                await context.write(wire.Progress(percent=await run.progress.get()))
        finally:
            self._runs.pop(job.run).close()

    async def Agree(self, request: wire.Step, context: Context) -> wire.StepReply:
        return await self._take(Steps.agree, request, context)

    async def SecureUnion(self, request: wire.Step, context: Context) -> wire.StepReply:
        return await self._take(Steps.secure_union, request, context)

    async def IntersectionSize(self, request: wire.Step, context: Context) -> wire.StepReply:
        return await self._take(Steps.intersection_size, request, context)

    async def LoadRows(self, request: wire.Step, context: Context) -> wire.StepReply:
        return await self._take(Steps.load_rows, request, context)

    async def CompareGain(self, request: wire.Step, context: Context) -> wire.StepReply:
        return await self._take(Steps.compare_gain, request, context)

    async def Prune(self, request: wire.Step, context: Context) -> wire.StepReply:
        return await self._take(Steps.prune, request, context)

    async def Save(self, request: wire.Step, context: Context) -> wire.StepReply:
        return await self._take(Steps.save, request, context)

    async def Predict(self, request: wire.Step, context: Context) -> wire.StepReply:
        return await self._take(Steps.predict, request, context)

    async def Evaluate(self, request: wire.Step, context: Context) -> wire.StepReply:
        return await self._take(Steps.evaluate, request, context)

    async def Export(self, request: wire.ModelName, context: Context) -> AsyncIterator[wire.Chunk]:
        async with answering(self._me, context):
            miner = self.callers.miner(context)
            model = await asyncio.to_thread(self._place.models.load, request.model)
            data = model.model_dump_json(exclude_none=True).encode()
            outlet = Outlet(model.partition, model.training.protocol, miner)
            outlet.check(Disclosure.EXPORT, miner, len(data))
        log.info("Model %s exported to %s.", request.model, miner)
        for start in range(0, len(data), CHUNK_BYTES):
            yield wire.Chunk(data=data[start : start + CHUNK_BYTES])

    async def Relay(
        self, request_iterator: AsyncIterator[wire.Envelope], context: Context
    ) -> wire.Nothing:
        async with answering(self._me, context):
            # The sender is whoever the certificate says: a message has no field to claim it.
            sender = self.callers.party(context)
            opening = await anext(request_iterator, wire.Envelope())
            if (run := self._runs.get(opening.run)) is None:
                raise left_the_run(self._me)
            inbox = run.transport.inboxes.get(sender)
            if inbox is None or inbox.claimed:
                raise out_of_step(sender, "a stream that the run has no place for")
            inbox.claimed = True
            try:
                async for envelope in request_iterator:
                    await inbox.add(envelope.frames)
            except PpdtError as error:
                inbox.fail(error)
                raise left_the_run(self._me) from None
            finally:
                inbox.end()
        return wire.Nothing()

    async def _take(self, handler: Handler, step: wire.Step, context: Context) -> wire.StepReply:
        async with answering(self._me, context):
            miner, run = self.callers.miner(context), self._runs.get(step.run)
            if run is None or run.miner != miner:
                raise self._refusal(f"has no such run open for {miner}", "Start a new run.")
            return await run.take(handler, step)

    def _accept(self, request: wire.Job) -> Job:
        if request.protocol_version != PROTOCOL_VERSION:
            raise self._refusal(
                f"speaks protocol {PROTOCOL_VERSION}, and the miner {request.protocol_version}",
                "Install the same release everywhere.",
            )
        try:
            job = Job.from_wire(request)
        except ConfigError as error:
            raise ConfigError(error.cause, fix=error.fix, shareable=True) from None
        # A miner that could leave a party out could learn its data from the difference.
        # To use a model, the parties must be those that trained it, which `Steps` checks.
        absent = set(self._config.parties) - set(job.parties)
        if sorted([*job.parties, *absent]) != sorted(self._config.parties) or (
            absent and not job.uses_model
        ):
            raise self._refusal(
                f"works with exactly these parties: {', '.join(sorted(self._config.parties))}",
                "List those, and no others, in the topology.",
            )
        if job.run in self._runs:
            raise self._refusal("has that run open already", "Start a new run.")
        if len(self._runs) >= MAX_CONCURRENT_RUNS:
            raise self._refusal(f"is busy with {MAX_CONCURRENT_RUNS} runs", "Try again later.")
        if job.purpose is Purpose.TRAIN:
            self._place.models.require_room(job.model, overwrite=job.overwrite)
            if any(
                run.job.model == job.model and not run.job.uses_model for run in self._runs.values()
            ):
                raise self._refusal(f"is training {job.model} in another run", "Use another name.")
        return job

    def _refusal(self, cause: str, fix: str) -> RefusedError:
        return RefusedError(f"{self._me} {cause}.", fix=fix, shareable=True)

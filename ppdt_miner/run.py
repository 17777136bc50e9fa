"""A run as the miner sees it: opened at every party, then stepped through together."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal

import grpc

from ppdt_core.job import Job, Purpose
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyStub
from ppdt_miner.check import require_ready
from ppdt_miner.parties import Parties

StepName = Literal[
    "Agree",
    "SecureUnion",
    "IntersectionSize",
    "LoadRows",
    "CompareGain",
    "Prune",
    "Save",
    "Predict",
    "Evaluate",
]


class Run:
    def __init__(self, parties: Parties, job: Job, owners: Sequence[str]) -> None:
        self.job, self.owners = job, tuple(owners)
        self._parties = parties
        self._taken = 0

    def step(self, name: StepName, **fields: Any) -> dict[str, wire.StepReply]:
        request = wire.Step(run=self.job.run, number=self._taken, **fields)
        self._taken += 1
        replies: dict[str, wire.StepReply] = self._parties.ask(
            lambda stub, _: getattr(stub, name)(request)
        )
        return replies


def new_job(parties: Parties, purpose: Purpose, **fields: Any) -> Job:
    topology = parties.topology
    defaults = {
        "run": secrets.token_hex(16),
        "purpose": purpose,
        "partition": topology.partition,
        "parties": parties.names,
        "training": topology.training,
        "declared": topology.declared,
    }
    return Job.model_validate(defaults | fields)


@contextmanager
def opened(
    parties: Parties, job: Job, progress: Callable[[int], None] = lambda _: None
) -> Iterator[Run]:
    """The run, agreed on by all. It ends at every party when the block does."""
    owners = [name for name, each in require_ready(parties).items() if each.has_table]
    attendances = []

    def listen(notes: Iterator[wire.Progress]) -> None:
        with suppress(grpc.RpcError):  # the step under way reports it
            for note in notes:
                progress(note.percent)

    def attend(stub: PartyStub, name: str) -> None:
        attendance = stub.Attend(job.to_wire())
        attendances.append(attendance)
        next(attendance)
        if name == owners[0]:
            threading.Thread(target=listen, args=[attendance], daemon=True).start()

    try:
        parties.ask(attend)
        run = Run(parties, job, owners)
        run.step("Agree")
        yield run
    finally:
        for attendance in attendances:
            attendance.cancel()

"""A run as the miner sees it: opened at every party, then stepped through together."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import grpc

from ppdt_core.errors import PpdtError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.roles import roles_in
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.stored import Shape
from ppdt_core.learning.options import Protocol
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyStub
from ppdt_miner import check
from ppdt_miner.parties import Parties


class Run:
    """An open run. Each step is asked of all the parties at once."""

    def __init__(
        self,
        parties: Parties,
        job: Job,
        described: Mapping[str, wire.Profile],
        warnings: Sequence[str],
        *,
        is_relayed: bool = False,
    ) -> None:
        self.job, self.is_relayed = job, is_relayed
        self.warnings = list(warnings)
        self.owners = tuple(name for name, each in described.items() if each.has_table)
        # Any party's account of the roles will do, since the parties stop unless theirs agree.
        named = described[self.owners[0]]
        roles = roles_in(job, named.holders, named.dealer)
        without_dealer = job.training.protocol is Protocol.SHARES and not roles.dealer
        self.dealer = roles.dealer
        self.lone_holders = roles.holders if without_dealer else None
        self.floor = 1  # the fewest rows in a branch, as the parties settle it in `agree`
        # In a vertical validation: the parties whose columns each further set of folds leaves out.
        self.comparisons: list[tuple[str, ...]] = []
        self.classes: tuple[str, ...] = ()  # of a prediction's model, once a party has named them
        self.has_progressed = False  # whether a party has reported its progress within some step
        self._parties = parties
        self._taken = 0
        self._wants_newest = self._is_within_request = False

    def agree(self) -> None:
        """The first step: each party applies its policy, and all compare the job."""
        replies = self.step(Rpc.AGREE)
        self.floor = max(reply.min_branch for reply in replies.values())
        self.comparisons = [tuple(each.added) for each in replies[self.owners[0]].comparisons]

    def begin_request(self, *, wants_newest: bool) -> None:
        """The steps from here on answer one request, so only the first may ask for a new run."""
        self._wants_newest, self._is_within_request = wants_newest, False

    def step(
        self,
        rpc: Rpc,
        ids: Sequence[str] = (),
        aims: Sequence[int] = (),
        given: Sequence[wire.Given] = (),
        **fields: Any,
    ) -> dict[str, wire.StepReply]:
        """Take one step, and return each party's reply.

        Only the owners get `ids`, `aims` and `given`, and each gets only its own values.
        """
        common = self._next_request(**fields)

        def call(stub: PartyStub, party: str) -> wire.StepReply:
            request = wire.Step()
            if party in self.owners:
                request = wire.Step(ids=ids, aims=aims, given=given)
                for each in request.given:
                    if each.party != party:
                        each.ClearField("values")
            request.MergeFrom(common)
            reply: wire.StepReply = getattr(stub, rpc)(request)
            return reply

        try:
            replies = self._parties.ask(call)
        except PpdtError as error:
            for part in error.parts:  # The request's earlier steps were charged.
                part.uncharged &= not self._is_within_request
            raise
        self._wants_newest, self._is_within_request = False, True
        if self.job.purpose is Purpose.PREDICT:
            named = (tuple(each.values) for each in replies.values() if each.values)
            self.classes = next(named, self.classes)
        notes = (note for reply in replies.values() for note in reply.notes)
        self.warnings = list(dict.fromkeys([*self.warnings, *notes]))
        return replies

    def export(self) -> dict[str, bytes]:
        """Take the step `Export`, and return each party's piece of the model."""
        request = self._next_request()
        return self._parties.ask(lambda stub, _: b"".join(c.data for c in stub.Export(request)))

    def _next_request(self, **fields: Any) -> wire.Step:
        self._taken += 1
        number = self._taken - 1
        return wire.Step(run=self.job.run, number=number, wants_newest=self._wants_newest, **fields)


def model_job(parties: Parties, purpose: Purpose, model: str, shape: Shape, **asked: object) -> Job:
    fields = {"model_run": shape.run, "partition": shape.partition, "training": shape.training}
    return new_job(parties, purpose, model=model, model_version=shape.number, **fields, **asked)


def new_job(parties: Parties, purpose: Purpose, **fields: Any) -> Job:
    return parties.topology.job(purpose=purpose, parties=parties.names, **fields)


@contextmanager
def opened(
    parties: Parties, job: Job, progress: Callable[[int], None] = lambda _: None
) -> Iterator[Run]:
    """Open the run at every party and take the step `Agree`. The run ends with the block."""
    if job.grows_trees or job.kind.summarises_rows:
        described, found = check.inspect(parties, job)
    else:
        described, problems = check.profiles(parties)
        found = check.Check(problems)
    found.require()
    run = Run(parties, job, described, found.warnings, is_relayed=bool(parties.topology.relay))
    attendances = []

    def listen(notes: Iterator[wire.Progress]) -> None:
        with suppress(grpc.RpcError):  # the step under way reports it
            for note in notes:
                run.has_progressed = True
                progress(note.percent)

    def attend(stub: PartyStub, name: str) -> None:
        attendance = stub.Attend(job.to_wire())
        attendances.append(attendance)
        next(attendance)
        if name == run.owners[0]:
            threading.Thread(target=listen, args=[attendance], daemon=True).start()

    try:
        parties.ask(attend)
        run.agree()
        yield run
    finally:
        for attendance in attendances:
            attendance.cancel()

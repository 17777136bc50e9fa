"""One party's side of one run, step by step. It knows no network but the link."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from ppdt_core.disclosure import Disclosure
from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.job import Job, Purpose
from ppdt_core.model import Model
from ppdt_core.shape import ShapeNode
from ppdt_core.table import Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.link import Link, Transport
from ppdt_party.outlet import Outlet
from ppdt_party.sharing.engine import Engine, Roles
from ppdt_party.training.backend import Backend
from ppdt_party.training.dealer_only import DealerOnlyBackend
from ppdt_party.training.horizontal import HorizontalBackend
from ppdt_party.training.horizontal_schema import agree_on_columns, union_of_column
from ppdt_party.training.joint import Joint
from ppdt_party.workplace import Workplace

Handler = Callable[["Steps", wire.Step], wire.StepReply]


class Steps:
    """Each public method is the RPC of that name. `take` keeps them in order."""

    def __init__(self, place: Workplace, job: Job, miner: str, transport: Transport) -> None:
        self._place, self._job, self._miner = place, job, miner
        self._outlet = Outlet(job.partition, job.training.protocol, miner, job.parties)
        self.link = Link(place.name, transport, self._outlet.check)
        self._due: Handler | None = Steps.agree
        self._taken = 0
        self._open_nodes = 1

    def take(self, handler: Handler, step: wire.Step) -> wire.StepReply:
        due, self._due = self._due, None  # after a failure, nothing is due
        # A party without a table does not follow the shape, so it cannot tell which is next.
        either = due is Steps.compare_gain and handler is Steps.prune and self._table is None
        if step.number != self._taken or not (handler is due or either):
            raise self._out_of_order()
        self._taken += 1
        reply = handler(self, step)
        reply.bytes_sent, reply.rounds = self.link.bytes_sent, self.link.round
        self._outlet.check(Disclosure.STATUS, self._miner, reply.ByteSize())
        return reply

    def agree(self, _: wire.Step) -> wire.StepReply:
        """Gives: each party, a digest of the job and roles as it has them, and if it has a table.

        So a miner cannot tell parties different things, and roles come from no one file.
        """
        place, job = self._place, self._job
        self._table: Table | None = place.table()
        terms = json.dumps(
            [job.model_dump(), self._miner, place.holders, place.dealer], sort_keys=True
        )
        digest = hashlib.sha256(terms.encode()).hexdigest()
        told = self.link.tell_each_other(job.parties, Disclosure.JOB, [digest, bool(self._table)])
        digests = [each for each, _ in told.values()]
        usual = max(digests, key=digests.count)
        if odd := [party for party, (each, _) in told.items() if each != usual]:
            raise ConfigError(
                f"The job, the holders or the dealer differ at {', '.join(odd)}.",
                fix="Give `holders` and `dealer` the same values in every party.yaml.",
                shareable=True,
            )
        owners = tuple(party for party, (_, has_table) in told.items() if has_table)
        self._roles = self._outlet.roles = Roles(owners, place.holders, place.dealer)
        engine = Engine(self.link, self._roles)
        self._joint = Joint(engine, job.training, dealer_follows=place.dealer not in owners)
        self._backend: Backend = (
            HorizontalBackend(self._joint, job, self._table)
            if self._table
            else DealerOnlyBackend(self._joint)
        )
        self._due = Steps.secure_union
        return wire.StepReply()

    def secure_union(self, _: wire.Step) -> wire.StepReply:
        if self._job.purpose is Purpose.UNION and self._table:
            with self._with_dealer():
                table = agree_on_columns(self.link, self._roles.owners, self._table)
                values = union_of_column(self._joint, table, self._job.column)
            return self._disclosed(Disclosure.UNION_RESULT, wire.StepReply(values=values))
        with self._with_dealer():
            sizes = self._backend.unite()
        if self._job.purpose is Purpose.TRAIN:
            self._due = Steps.load_rows
        reply = wire.StepReply(sizes=wire.Sizes(**asdict(sizes)) if sizes else None)
        return self._disclosed(Disclosure.TABLE_SIZE, reply)

    def load_rows(self, _: wire.Step) -> wire.StepReply:
        with self._with_dealer():
            self._backend.load_rows()
        self._due = Steps.compare_gain
        return wire.StepReply()

    def compare_gain(self, step: wire.Step) -> wire.StepReply:
        if self._table and step.open_nodes != self._open_nodes:
            raise self._out_of_order()
        with self._with_dealer():
            nodes = self._backend.grow_level()
        self._open_nodes = sum(node.branches for node in nodes)
        self._due = Steps.prune if self._table and not self._open_nodes else Steps.compare_gain
        return self._shape(nodes)

    def prune(self, _: wire.Step) -> wire.StepReply:
        with self._with_dealer():
            nodes = self._backend.prune()
        self._due = Steps.save
        return self._shape(nodes)

    def save(self, _: wire.Step) -> wire.StepReply:
        """Gives: each owner, a digest of its tree, so that a difference cannot go unnoticed."""
        model: Model | None = self._backend.model()
        if model:
            digest = hashlib.sha256(model.model_dump_json().encode()).hexdigest()
            told = self.link.tell_each_other(self._roles.owners, Disclosure.WINNERS, digest)
            if len(set(told.values())) > 1:
                raise RefusedError(
                    "The parties ended with different trees.",
                    fix="Check that every party runs the same version of ppdt.",
                    shareable=True,
                )
            self._place.models.save(self._job.model, model)
        return wire.StepReply()

    @contextmanager
    def _with_dealer(self) -> Iterator[None]:
        yield
        self._joint.release_dealer()

    def _shape(self, nodes: list[ShapeNode]) -> wire.StepReply:
        reply = wire.StepReply(nodes=[wire.ShapeNode(**asdict(node)) for node in nodes])
        return self._disclosed(Disclosure.SHAPE, reply)

    def _disclosed(self, what: Disclosure, reply: wire.StepReply) -> wire.StepReply:
        self._outlet.check(what, self._miner, reply.ByteSize())
        return reply

    def _out_of_order(self) -> RefusedError:
        return RefusedError(
            f"{self.link.me} was asked for a step out of order.",
            fix="Start a new run.",
            shareable=True,
        )

"""One party's side of one run, step by step. It knows no network but the link."""

from collections.abc import Callable
from dataclasses import asdict

from ppdt_core.disclosure import Audience, Disclosure
from ppdt_core.errors import DataError, RefusedError
from ppdt_core.job import Job, Purpose
from ppdt_core.model import Model
from ppdt_core.options import Partition
from ppdt_core.shape import ShapeNode, Sizes
from ppdt_core.table import Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.agreement import agree
from ppdt_party.link import Link, Transport
from ppdt_party.outlet import Outlet
from ppdt_party.predicting import requests
from ppdt_party.training.alignment import intersect_ids
from ppdt_party.training.choice import choose_backend, column_union
from ppdt_party.workplace import Workplace

Handler = Callable[["Steps", wire.Step], wire.StepReply]


class Steps:
    """Each public method is the RPC of that name. `take` keeps them in order."""

    def __init__(
        self,
        place: Workplace,
        job: Job,
        miner: str,
        transport: Transport,
        progress: Callable[[int], object] = lambda _: None,
    ) -> None:
        self._place, self._job, self._miner = place, job, miner
        self._outlet = Outlet(job.partition, job.training.protocol, miner, job.parties)
        self.link = Link(place.name, transport, self._outlet.check)
        self._due: list[Handler] = [Steps.agree]
        self._progress = progress
        self._taken = 0
        self._open_nodes = 1
        self._table: Table | None = None

    def take(self, handler: Handler, step: wire.Step) -> wire.StepReply:
        due, self._due = self._due, []  # after a failure, nothing is due
        if step.number != self._taken or handler not in due:
            raise self._out_of_order()
        self._taken += 1
        reply = handler(self, step)
        self._outlet.check(Disclosure.STATUS, self._miner, reply.ByteSize())
        return reply

    def agree(self, _: wire.Step) -> wire.StepReply:
        place, job = self._place, self._job
        if job.uses_model:
            self._piece = self._load_piece()
            has_table, has_class = True, bool(self._piece.classes)
        else:
            self._table = place.tables.training()
            has_table, has_class = bool(self._table), bool(self._table and self._table.label)
        roster = self._roster = agree(
            self.link, place, job, self._miner, has_table=has_table, has_class=has_class
        )
        self._outlet.members |= {
            Audience.DATA_PARTIES: roster.owners,
            Audience.FIRST_PARTY: roster.owners[:1],
            Audience.CLASS_HOLDERS: roster.class_holders,
            Audience.HOLDERS: place.holders or (),
            Audience.DEALER: (place.dealer,) if place.dealer else (),
        }
        if job.purpose is Purpose.TRAIN:
            self._backend = choose_backend(self.link, place, job, roster, self._table, self._report)
        if job.purpose is Purpose.PREDICT:
            self._predictor = requests.Predictor(self.link, place, self._piece)
        self._due = [_FIRST_STEP[job.purpose]]
        return wire.StepReply()

    def secure_union(self, _: wire.Step) -> wire.StepReply:
        job = self._job
        if job.purpose is Purpose.UNION:
            values = column_union(self.link, self._place, job, self._roster, self._table)
            return self._disclosed(Disclosure.UNION_RESULT, wire.StepReply(values=values))
        reply = self._sizes(self._backend.unite())
        vertical = job.partition is Partition.VERTICAL
        self._due = [Steps.intersection_size if vertical else Steps.load_rows]
        return reply

    def intersection_size(self, _: wire.Step) -> wire.StepReply:
        if self._job.purpose is Purpose.OVERLAP:
            table, owners = self._table, self._roster.owners
            size = intersect_ids(self.link, owners, table).size if table else 0
            reply = wire.StepReply(sizes=wire.Sizes(rows=size))
            return self._disclosed(Disclosure.OVERLAP_RESULT, reply)
        reply = self._sizes(self._backend.align())
        self._due = [Steps.load_rows]
        return reply

    def load_rows(self, _: wire.Step) -> wire.StepReply:
        self._backend.load_rows()
        self._due = [Steps.compare_gain]
        return wire.StepReply()

    def compare_gain(self, step: wire.Step) -> wire.StepReply:
        knows_tree = self._backend.knows_tree
        if knows_tree and step.open_nodes != self._open_nodes:
            raise self._out_of_order()
        nodes = self._backend.grow_level()
        self._open_nodes = sum(node.branches for node in nodes)
        self._due = [Steps.compare_gain] if self._open_nodes or not knows_tree else []
        self._due += [] if self._open_nodes else [Steps.prune]
        return self._shape(nodes)

    def prune(self, _: wire.Step) -> wire.StepReply:
        reply = self._shape(self._backend.prune())
        self._due = [Steps.save]
        return reply

    def save(self, _: wire.Step) -> wire.StepReply:
        if piece := self._backend.model():
            self._place.models.save(self._job.model, piece)
        # Only once, and rounded up: exact figures would show the lengths of names.
        spare_bits = max(0, self.link.bytes_sent.bit_length() - 7)
        bytes_sent = -(-self.link.bytes_sent >> spare_bits) << spare_bits
        return wire.StepReply(bytes_sent=bytes_sent, rounds=self.link.round)

    def predict(self, step: wire.Step) -> wire.StepReply:
        reply = self._disclosed(Disclosure.PREDICTIONS, self._predictor.predict(list(step.ids)))
        self._due = [Steps.predict]
        return reply

    def evaluate(self, _: wire.Step) -> wire.StepReply:
        reply = requests.evaluate(self.link, self._place, self._piece)
        return self._disclosed(Disclosure.EVALUATION, reply)

    def _report(self, percent: int) -> None:
        self._outlet.check(Disclosure.STATUS, self._miner, 1)
        self._progress(percent)

    def _load_piece(self) -> Model:
        job = self._job
        piece = self._place.models.load(job.model)
        if (piece.run, piece.parties, piece.partition) != (
            job.model_run,
            job.parties,
            job.partition,
        ):
            raise DataError(
                f"The model {job.model} at {self.link.me} is from another run than the miner's.",
                fix="Train it again with --overwrite, or restore the files of one run.",
                shareable=True,
            )
        return piece

    def _sizes(self, sizes: Sizes | None) -> wire.StepReply:
        reply = wire.StepReply(sizes=wire.Sizes(**asdict(sizes)) if sizes else None)
        return self._disclosed(Disclosure.TABLE_SIZE, reply)

    def _shape(self, nodes: list[ShapeNode]) -> wire.StepReply:
        shape = [wire.ShapeNode(branches=node.branches, party=node.party) for node in nodes]
        return self._disclosed(Disclosure.SHAPE, wire.StepReply(nodes=shape))

    def _disclosed(self, what: Disclosure, reply: wire.StepReply) -> wire.StepReply:
        self._outlet.check(what, self._miner, reply.ByteSize())
        return reply

    def _out_of_order(self) -> RefusedError:
        return RefusedError(
            f"{self.link.me} was asked for a step out of order.",
            fix="Start a new run.",
            shareable=True,
        )


_FIRST_STEP: dict[Purpose, Handler] = {
    Purpose.TRAIN: Steps.secure_union,
    Purpose.UNION: Steps.secure_union,
    Purpose.OVERLAP: Steps.intersection_size,
    Purpose.PREDICT: Steps.predict,
    Purpose.EVALUATE: Steps.evaluate,
}

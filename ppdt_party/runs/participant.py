"""What every step of a run has at hand at this party, and how it answers the miner."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from enum import Flag, auto
from typing import NamedTuple, TypeVar

from ppdt_core.disclosure.catalogue import Audience, Disclosure
from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.jobs.job import Job, Purpose
from ppdt_core.learning.options import Partition, Protocol
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.matching.alignment import Matcher
from ppdt_party.mpc.cipher.ring import in_ring_order
from ppdt_party.mpc.dealer.engine import DealerEngine
from ppdt_party.mpc.link import Link, Transport
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.transfer.engine import TransferEngine
from ppdt_party.oversight.agreement import agree, consent
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.outlet import Outlet
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.oversight.quotas import Counted
from ppdt_party.oversight.roster import Roster
from ppdt_party.site.site import Site
from ppdt_party.training.commutative.trainer import needs_shares


class Rpc(Flag):
    """The steps of proto/ppdt.proto."""

    AGREE = auto()
    SECURE_UNION = auto()
    INTERSECTION_SIZE = auto()
    LOAD_ROWS = auto()
    COMPARE_GAIN = auto()
    PRUNE = auto()
    SAVE = auto()
    FINISH = auto()
    PREDICT = auto()
    EVALUATE = auto()
    EXPORT = auto()


class Call(NamedTuple):
    rpc: Rpc
    step: wire.Step


Result = TypeVar("Result")
# A run, top to bottom. `yield` ends a step, and waits for the miner to call one of the RPCs given.
Script = Generator[Rpc, Call, Result]


class Participant:
    def __init__(
        self,
        site: Site,
        ledger: Ledger,
        job: Job,
        miner: str,
        transport: Transport,
        progress: Callable[[int], object] = lambda _: None,
    ) -> None:
        self.site, self.ledger, self.job, self.miner = site, ledger, job, miner
        self._progress, self._percent = progress, -1
        self.outlet, self.gate = Outlet(job, miner, ledger), Gate(site, job, miner)
        self.link = Link(site.name, transport, self.outlet.check)
        self.reply: wire.StepReply | bytes = wire.StepReply()
        self.notes: list[str] = []  # for the analyst, with the next answer

    def answer(self, what: Disclosure, reply: wire.StepReply | bytes) -> None:
        """The miner gets it when the step ends."""
        if isinstance(reply, wire.StepReply):
            reply.notes.extend(self.notes)
            self.notes.clear()
        size = len(reply) if isinstance(reply, bytes) else reply.ByteSize()
        parts = {} if isinstance(reply, bytes) else _other_kinds(reply)
        for kind, part in {what: size - sum(parts.values()), **parts}.items():
            self.outlet.check(kind, self.miner, part)
        self.reply = reply

    def report(self, percent: int) -> None:
        if percent != self._percent:
            self.outlet.check(Disclosure.STATUS, self.miner, 1)
            self._progress(percent)
        self._percent = percent

    def agree(self, *, has_table: bool, has_class: bool, model: str = "") -> Roster:
        """A party that refuses sends nothing, so no other party gets past this."""
        site = self.site
        roster = agree(
            self.link,
            site,
            self.job,
            self.miner,
            has_table=has_table,
            has_class=has_class,
            model=model,
        )
        self.outlet.members |= {
            Audience.DATA_PARTIES: roster.owners,
            Audience.FIRST_PARTY: in_ring_order(roster.owners)[:1],
            Audience.CLASS_HOLDERS: roster.class_holders,
            Audience.HOLDERS: site.holders or (),
            Audience.DEALER: (site.dealer,) if site.dealer else (),
        }
        self.answer(Disclosure.JOB, wire.StepReply(min_branch=roster.floor))
        return roster

    def consent(self, asked: object = None) -> None:
        consent(self.link, self.job.parties, asked)

    def charge(self, what: Counted, amount: int) -> None:
        """Returns once every party has been charged. None is, if any would refuse."""
        if objection := self.gate.quotas.objection(what, amount):
            raise objection
        self.consent()
        self.gate.quotas.charge(what, amount)
        self.consent()

    def new_engine(self, roster: Roster) -> Engine:
        """Every party has agreed on the roles, so none falls back on another kind of engine."""
        holders, dealer = _holders(self.site), self.site.dealer
        if not set(holders) <= set(roster.owners):
            raise ConfigError(
                f"{self.site.name} names holders that did not both train {self.job.model}.",
                fix="Put `holders` back as it was, or train again.",
                shareable=True,
            )
        # To evaluate one tree, a dealer without a table need not be running.
        if dealer is None or dealer not in self.job.parties:
            return TransferEngine(self.link, roster.owners, holders)
        return DealerEngine(self.link, roster.owners, holders, dealer)

    def matcher(self, roster: Roster, engine: Engine | None) -> Matcher:
        return Matcher(self.link, roster, engine, self.report, self.site.memory_limit)

    @contextmanager
    def among_owners(self, engine: Engine | None) -> Iterator[None]:
        """For work that a party without a table skips, though the engine may need its help."""
        if engine is None:
            yield
            return
        idle = set(self.job.parties) - set(engine.owners)
        with engine.without(idle):
            yield
        if self.site.name in idle:
            engine.stand_by()

    def out_of_order(self) -> RefusedError:
        return RefusedError(
            f"{self.site.name} was asked for a step out of order.",
            fix="Start a new run.",
            shareable=True,
        )


def _other_kinds(reply: wire.StepReply) -> dict[Disclosure, int]:
    """The sizes of those parts of a reply that are disclosures of their own."""
    figures, found = reply.figures, reply.prediction
    reasons = wire.Prediction(reasons=found.reasons, columns=found.columns, moves=found.moves)
    sizes = {
        Disclosure.FIGURES: 8 * (len(figures.totals) + len(figures.bands)),
        Disclosure.SITE_FIGURES: 8 * len(figures.own_totals),
        Disclosure.REASONS: reasons.ByteSize(),
    }
    return {kind: size for kind, size in sizes.items() if size}


def require_roles(site: Site, job: Job) -> None:
    """Whether this party can run the job's protocol at all."""
    if job.by_site and job.partition is Partition.VERTICAL:
        raise ConfigError(
            "Vertical parties have the same records, so no site can be left out.",
            fix="Leave --by-site out.",
            shareable=True,
        )
    if job.training.protocol is Protocol.SHARES:
        _holders(site)
    elif job.partition is Partition.HORIZONTAL:
        raise needs_shares("horizontal data")
    elif job.purpose is Purpose.VALIDATE:
        raise needs_shares("folds that no party knows")


def _holders(site: Site) -> tuple[str, str]:
    if site.holders is None:
        raise ConfigError(
            f"{site.name} names no holders, which the protocol `shares` needs.",
            fix="Name the same two `holders` in every party.yaml. A `dealer` is optional.",
            shareable=True,
        )
    return site.holders

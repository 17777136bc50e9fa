"""What every step of a run has at hand at this party, and how it answers the miner."""

import time
from collections.abc import Callable, Collection, Generator
from functools import partial
from typing import NamedTuple, TypeVar

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Audience, Disclosure
from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Counted
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.matching.alignment import Matcher
from ppdt_party.mpc.cipher.ring import in_ring_order
from ppdt_party.mpc.dealer.engine import GENEROUS, THRIFTY, DealerEngine
from ppdt_party.mpc.link import Link, SharedTransport
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.strands import Strands
from ppdt_party.mpc.transfer.engine import TransferEngine
from ppdt_party.oversight.agreement import agree, consent
from ppdt_party.oversight.ledger import BATCH, Ledger
from ppdt_party.oversight.outlet import Outlet
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.obstacles import named_holders
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site

_HELD_UP_SECONDS = 0.1  # Applying the rules twice to every batch would slow a lone record.


class Call(NamedTuple):
    """The miner's request for one step."""

    rpc: Rpc
    step: wire.Step


Result = TypeVar("Result")
# A script is one party's side of a run, written from top to bottom. `yield Rpc.X` ends the current
# step and waits until the miner calls X. A script yields a tuple if any of several may come next.
Script = Generator[Rpc | tuple[Rpc, ...], Call, Result]


class Participant:
    def __init__(
        self,
        site: Site,
        ledger: Ledger,
        job: Job,
        miner: str,
        transport: SharedTransport,
        progress: Callable[[int], object] = lambda _: None,
    ) -> None:
        self.site = site
        self.ledger = ledger
        self.job = job
        self.miner = miner
        self.roles = site.roles(job)
        self._transport = transport
        self._progress = progress
        self._percent = -1
        self._rows_prepaid = 0
        self.outlet = Outlet(job, miner, ledger)
        self.gate = Gate(site, job, miner, ledger)
        self.link = Link(site.name, transport, self.outlet.check, self.outlet.rows)
        self.reply: wire.StepReply | bytes = wire.StepReply()
        self.notes: list[str] = []  # for the analyst, with the next answer

    def answer(self, row: Disclosure, reply: wire.StepReply | bytes) -> None:
        """Set the reply that the miner gets when the current step ends.

        Figures and reasons have rows of their own. The rest of the reply is disclosed under `row`.
        """
        if isinstance(reply, bytes):
            self.outlet.check(row, self.miner, len(reply))
        else:
            reply.notes.extend(self.notes)
            self.notes.clear()
            parts = self._parts_with_own_rows(reply)
            self.outlet.check(row, self.miner, reply.ByteSize() - sum(parts.values()))
            for own_row, size in parts.items():
                self.outlet.check(own_row, self.miner, size)
        self.reply = reply

    def _parts_with_own_rows(self, reply: wire.StepReply) -> dict[Disclosure, int]:
        """The size in bytes of each such part that the reply has."""
        figures, found = reply.figures, reply.prediction
        reasons = wire.Prediction(reasons=found.reasons, columns=found.columns, moves=found.moves)
        sizes = {
            catalogue.uses.FIGURES: 8
            * (len(figures.totals) + len(figures.bands) + len(figures.gains)),
            catalogue.uses.SITE_FIGURES: 8 * len(figures.own_totals),
            catalogue.uses.REASONS: reasons.ByteSize(),
        }
        return {row: size for row, size in sizes.items() if size}

    def report(self, percent: int) -> None:
        if percent != self._percent:
            self.outlet.check(catalogue.general.STATUS, self.miner, 1)
            self._progress(percent)
        self._percent = percent

    def agree(
        self, *, has_table: bool, has_class: bool, has_group: bool = False, model: str = ""
    ) -> Roster:
        """Compare the job with the other parties. If one has refused it, none gets past this."""
        site = self.site
        roster = agree(
            self.link,
            site,
            self.job,
            self.miner,
            has_table=has_table,
            has_class=has_class,
            has_group=has_group,
            model=model,
        )
        self.outlet.put_under_floor(roster.floor)
        self.outlet.members |= {
            Audience.MINER_AND_DATA_PARTIES: (self.miner, *roster.owners),
            Audience.DATA_PARTIES: roster.owners,
            Audience.FIRST_PARTY: in_ring_order(roster.owners)[:1],
            Audience.CLASS_PARTIES: roster.class_parties,
            Audience.HOLDERS: self.roles.holders or (),
            Audience.DEALER: (self.roles.dealer,) if self.roles.dealer else (),
        }
        self.answer(catalogue.general.STATUS, wire.StepReply(min_branch=roster.floor))
        return roster

    def consent(self, asked: object = None) -> None:
        consent(self.link, self.job.parties, asked)

    def charge_together(self, amount: int, quota: Counted | None = None) -> None:
        """Charge the job's own quota, or else the one given. If any party refuses, none pays.

        This returns only once every party has been charged.
        """
        self.gate.require_quota(amount, quota)
        self.consent()
        self.gate.charge(amount, quota)
        self.consent()

    def charge_batch(self, roster: Roster, records: int, asked: object) -> None:
        """As `charge_together`, for one batch of a prediction, which also goes in the ledger.

        A lone record waits for each round. So the first is also the consent to the step, and the
        owners' check that all were `asked` the same.
        """
        due, self._rows_prepaid = records - self._rows_prepaid, 0
        self.gate.require_quota(due)
        dealers, asked_at = set(self.job.parties) - set(roster.owners), time.monotonic()
        consent(self.link, self.job.parties, asked, untold=dealers)
        # A miner could leave a batch waiting here, and ask the others only after a withdrawal.
        if time.monotonic() - asked_at >= _HELD_UP_SECONDS:
            self.gate.admit()
        if self.site.has_table:  # A dealer without one has no quota, and is told no IDs.
            self.gate.charge(due)
            self.ledger.append(BATCH, run=self.job.run, records=records)
        self.consent()

    def prepay_row(self) -> None:
        """As `charge_together`, for the first record of the next `charge_batch`."""
        self.gate.require_quota(1)
        self.consent()
        if self.site.has_table:
            self.gate.charge(1)
        self._rows_prepaid = 1
        self.consent()

    def charge_run(
        self,
        dataset: Dataset | None,
        runs_ahead: int = 1,
        once_paid: Callable[[], None] = lambda: None,
    ) -> None:
        """As `charge_together`, for one run on these rows and any approval that it needs.

        A script calls this just before it first discloses anything, so that any earlier failure is
        free. Every party must be able to afford all the `runs_ahead`, this one included. With none
        ahead, it only uses the approval and remembers the rows.
        """
        self.gate.require_run(dataset, runs_ahead)
        self.consent()
        self.gate.charge_run(dataset, min(runs_ahead, 1))
        once_paid()
        self.consent()

    def costs(self, options: TrainingOptions) -> wire.StepReply:
        """The run's traffic and rounds, for the miner. A script reports them only once.

        The bytes are rounded up to seven significant bits, since the exact number would show the
        lengths of names. The work on one tree goes by its nodes' numbers of rows, so under the
        floor in `options` the miner is told nothing of it.
        """
        if options.has_floor and not options.boost:
            return wire.StepReply()
        unit = 2 ** max(0, self.link.bytes_sent.bit_length() - 7)
        rounded_up = (self.link.bytes_sent + unit - 1) // unit * unit
        return wire.StepReply(bytes_sent=rounded_up, rounds=self.link.round)

    def require_holders(self, roster: Roster) -> tuple[str, str]:
        holders = self.roles.holders or named_holders(self.site)
        if not set(holders) <= set(roster.owners):
            raise ConfigError(
                f"{self.site.name} names holders that did not both train {self.job.model}.",
                fix="Put `holders` back as it was, or train again.",
                shareable=True,
            )
        return holders

    def new_engine(self, roster: Roster, strand: Link | None = None) -> Engine:
        """The engine for the agreed roles. Every party therefore makes the same kind."""
        link = strand or self.link
        holders, dealer = self.require_holders(roster), self.roles.dealer
        # To evaluate one tree, a dealer without a table need not be running.
        if dealer is None or dealer not in self.job.parties:
            return TransferEngine(link, roster.owners, holders)
        job = self.job
        boosts_shared_rows = job.grows_trees and job.aligns_rows and job.training.boost
        round_bytes = GENEROUS if boosts_shared_rows else THRIFTY
        return DealerEngine(link, roster.owners, holders, dealer, round_bytes)

    def strands(self, numbers: Collection[int]) -> Strands:
        return Strands(self.link, self._transport, self.job.parties, numbers)

    def matcher(self, roster: Roster, engine: Engine | None) -> Matcher:
        admit = partial(self._admit_common_rows, roster)
        return Matcher(self.link, roster, engine, self.report, self.site.memory_limit, admit)

    def _admit_common_rows(self, roster: Roster, common_rows: int) -> None:
        """Gives: each owner, its word that the number is no near repeat. Learns: each owner, all.

        Each judges by its own earlier runs, so none may go on until it has heard from the rest.
        """
        if roster.floor > 1:
            self.gate.admit_common_rows(roster, common_rows)
            consent(self.link, roster.owners)

    def among_owners(self, engine: Engine | None, work: Callable[[], Result]) -> Result | None:
        """Run `work` if this party has a table. A dealer without one serves the holders instead.

        Every party of the run must make this call.
        """
        if engine:
            return engine.among_owners(work)
        return work() if self.site.has_table else None

    def out_of_order(self) -> RefusedError:
        return RefusedError(
            f"{self.site.name} was asked for a step out of order.",
            fix="Start a new run.",
            shareable=True,
        )

"""What leaves a party passes through here first, and is written in its ledger.

Every message of a job passes `Outlet.check`. Two replies need not belong to any job, so they are
only recorded, by `record_reply`: a party's description of itself, and the text of a failure.
"""

from collections import Counter
from collections.abc import Sequence

from ppdt_core.disclosure.catalogue import rows_for
from ppdt_core.disclosure.row import Audience, Disclosure
from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import under_floor
from ppdt_party.mpc.link import THE_MINER, Hidden, Step, tag_of
from ppdt_party.oversight.ledger import Ledger


class UnlistedDisclosureError(Exception):
    """A bug: the code tried to send what the catalogue does not allow."""


def record_request(ledger: Ledger, event: str, job: Job, miner: str) -> None:
    ledger.append(event, miner=miner, **job.model_dump(mode="json", exclude={"declared", "column"}))


def record_reply(ledger: Ledger, row: Disclosure, event: str, **details: object) -> None:
    ledger.append(event, kind=row.topic, **details)


class Outlet:
    """Checks and records what one party sends in one run.

    The ledger has each topic and receiver on disk before the first such message leaves. The sizes
    of later messages are added up, and written by `flush`.
    """

    def __init__(self, job: Job, miner: str, ledger: Ledger) -> None:
        # The other audiences are added once the parties have agreed on their roles.
        self.members: dict[Audience, Sequence[str]] = {
            Audience.MINER: (miner,),
            Audience.EVERYONE: (miner, *job.parties),
        }
        self.rows = set(rows_for(job))
        self._job = job
        self._miner = miner
        self._ledger = ledger
        self._on_disk: set[tuple[str, str]] = set()
        self._unrecorded: Counter[tuple[str, str]] = Counter()

    def put_under_floor(self, floor: int) -> None:
        """Drop the rows that the policies' floor rules out, once the parties have agreed on it.

        Nothing can have left under them before, since their audiences had no members yet.
        """
        options = under_floor(self._job.training, floor)
        self.rows.intersection_update(rows_for(self._job.model_copy(update={"training": options})))

    def check(self, step: Step, receiver: str, size: int) -> None:
        """Raise unless `size` bytes may go to `receiver`, either masked or under this very row."""
        if receiver == THE_MINER:
            receiver = self._miner
        if not self._allows(step, receiver):
            raise UnlistedDisclosureError(f"{size} bytes of {step} for {receiver}")
        sent = (tag_of(step), receiver)
        self._unrecorded[sent] += size
        if not isinstance(step, Hidden) and sent not in self._on_disk:
            self.flush()
            self._on_disk.add(sent)

    def flush(self) -> None:
        messages = [
            {"kind": kind, "to": receiver, "bytes": size}
            for (kind, receiver), size in self._unrecorded.items()
        ]
        if messages:
            self._ledger.append("sent", run=self._job.run, messages=messages)
            self._unrecorded.clear()

    def _allows(self, step: Step, receiver: str) -> bool:
        if isinstance(step, Hidden):
            return receiver in self._job.parties
        return step in self.rows and receiver in self.members.get(step.audience, ())

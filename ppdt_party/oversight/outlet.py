"""The one check that everything passes before it leaves a party. It writes the ledger."""

from collections import Counter
from collections.abc import Sequence

from ppdt_core.disclosure.catalogue import Audience, entries
from ppdt_core.jobs.job import Job
from ppdt_party.mpc.link import Hidden, Step
from ppdt_party.oversight.ledger import Ledger


class UnlistedDisclosureError(Exception):
    """A bug: the code tried to send what the disclosure table does not allow."""


def record_request(ledger: Ledger, event: str, job: Job, miner: str) -> None:
    ledger.append(event, miner=miner, **job.model_dump(mode="json", exclude={"declared", "column"}))


class Outlet:
    """A disclosure is on disk before its first message leaves. Totals follow with `flush`."""

    def __init__(self, job: Job, miner: str, ledger: Ledger) -> None:
        # The other audiences are added once the parties have agreed on their roles.
        self.members: dict[Audience, Sequence[str]] = {
            Audience.MINER: (miner,),
            Audience.EVERYONE: (miner, *job.parties),
        }
        self._job, self._ledger, self._entries = job, ledger, entries(job)
        self._allowed: set[tuple[Step, str]] = set()
        self._unrecorded: Counter[tuple[Step, str]] = Counter()

    def check(self, step: Step, receiver: str, size: int) -> None:
        is_new = (step, receiver) not in self._allowed
        if is_new and not self._allows(step, receiver):
            raise UnlistedDisclosureError(f"{size} bytes of '{step}' for {receiver}")
        self._allowed.add((step, receiver))
        self._unrecorded[step, receiver] += size
        if is_new and not isinstance(step, Hidden):
            self.flush()

    def flush(self) -> None:
        sent = [{"kind": k, "to": to, "bytes": n} for (k, to), n in self._unrecorded.items()]
        if sent:
            self._ledger.append("sent", run=self._job.run, messages=sent)
            self._unrecorded.clear()

    def _allows(self, step: Step, receiver: str) -> bool:
        if isinstance(step, Hidden):
            return receiver in self._job.parties
        audiences = (entry.audience for entry in self._entries if entry.what is step)
        return any(receiver in self.members.get(audience, ()) for audience in audiences)

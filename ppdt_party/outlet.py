"""The one check that everything passes before it leaves a party."""

from collections.abc import Sequence

from ppdt_core.disclosure import Audience, entries
from ppdt_core.options import Partition, Protocol
from ppdt_party.link import Hidden, Step


class UnlistedDisclosureError(Exception):
    """A bug: the code tried to send what the disclosure table does not allow."""


class Outlet:
    def __init__(
        self, partition: Partition, protocol: Protocol, miner: str, parties: Sequence[str] = ()
    ) -> None:
        # The other audiences are added once the parties have agreed on their roles.
        self.members: dict[Audience, Sequence[str]] = {
            Audience.MINER: (miner,),
            Audience.EVERYONE: (miner, *parties),
        }
        self._parties = parties
        self._entries = entries(partition, protocol)

    def check(self, step: Step, receiver: str, size: int) -> None:
        if isinstance(step, Hidden):
            allowed = receiver in self._parties
        else:
            audiences = (entry.audience for entry in self._entries if entry.what is step)
            allowed = any(receiver in self.members.get(audience, ()) for audience in audiences)
        if not allowed:
            raise UnlistedDisclosureError(f"{size} bytes of '{step}' for {receiver}")

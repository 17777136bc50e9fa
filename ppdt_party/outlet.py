"""The one check that everything passes before it leaves a party."""

from ppdt_core.disclosure import Audience, entries
from ppdt_core.options import Partition, Protocol
from ppdt_party.link import Hidden, Step
from ppdt_party.sharing.engine import Roles


class UnlistedDisclosureError(Exception):
    """A bug: the code tried to send what the disclosure table does not allow."""


class Outlet:
    def __init__(
        self, partition: Partition, protocol: Protocol, miner: str, parties: tuple[str, ...] = ()
    ) -> None:
        self.roles: Roles | None = None  # known once the parties have agreed
        self._miner, self._parties = miner, parties
        self._entries = entries(partition, protocol)

    def check(self, step: Step, receiver: str, size: int) -> None:
        if isinstance(step, Hidden):
            allowed = receiver in self._parties
        else:
            audiences = (entry.audience for entry in self._entries if entry.what is step)
            allowed = any(receiver in self._members(audience) for audience in audiences)
        if not allowed:
            raise UnlistedDisclosureError(f"{size} bytes of '{step}' for {receiver}")

    def _members(self, audience: Audience) -> tuple[str, ...]:
        members = {Audience.MINER: (self._miner,), Audience.EVERYONE: (self._miner, *self._parties)}
        if self.roles:
            members[Audience.DATA_PARTIES] = self.roles.owners
            members[Audience.FIRST_PARTY] = self.roles.owners[:1]
            members[Audience.DEALER] = (self.roles.dealer,)
        return members.get(audience, ())

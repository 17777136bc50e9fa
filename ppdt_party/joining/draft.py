"""The party.yaml that an invitation leads to, before anything is written."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ppdt_core.errors import PpdtError
from ppdt_core.jobs.policy import Counts, Policy
from ppdt_core.jobs.store import write_atomically
from ppdt_core.jobs.study_policy import narrowest_policy
from ppdt_core.net.config import Contact, PartyConfig
from ppdt_core.net.invitation import Invitation
from ppdt_core.net.invited import InvitedContact, InvitedParty
from ppdt_core.settings import settings_at, yaml_text
from ppdt_party.joining.folder import SiteFolder, rules_of
from ppdt_party.joining.narrowing import narrowed
from ppdt_party.joining.own_entry import own_entry
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.site.dataset import column_names
from ppdt_party.site.files import Tables
from ppdt_party.site.site import Site

_TRUSTED = "trusted"
# An invitation decides these keys. Every other one is the steward's, and stays as it is.
_INVITED = ("address", "relay", "peers", "miners", "holders", "dealer", "study", "declared")
_HEADER = """\
# Written by `ppdt-party join`, from the invitation with the fingerprint
#   {fingerprint}
# A later `join` keeps your own settings, and any rule of the policy that you have tightened.
# A change to the policy needs a new approval: `ppdt-party plan party.yaml` gives the command.
"""


@dataclass(frozen=True)
class Draft:
    folder: SiteFolder
    invitation: Invitation
    content: dict[str, Any]
    default_listen: str | None
    scratch: Path  # Others' certificates wait here, so that a failed `join` leaves nothing.
    default_label: str | None = None
    tables: Tables | None = None  # They are read once, since that can take minutes.
    overruled: tuple[str, ...] = ()  # the rules in which the steward is stricter than the study

    @classmethod
    def of(
        cls, folder: SiteFolder, invitation: Invitation, flags: Mapping[str, Any], scratch: Path
    ) -> "Draft":
        """`flags` are the steward's settings from the command line, as party.yaml has them."""
        entry, invited = own_entry(invitation, folder.own), invitation.content()
        kept = {key: value for key, value in folder.stated.items() if key not in _INVITED}
        if folder.joined and kept.get("listen") == folder.joined.listen:
            kept.pop("listen", None)
        content, listen = kept | dict(flags) | {"version": 1}, None
        if entry.address and not content.get("listen"):
            content["listen"] = listen = _listen_for(entry.address)
        others = [party for party in invitation.parties if party is not entry]
        content |= {
            "address": entry.address,
            "peers": [_peer(party, folder) for party in others],
            "miners": [_contact(invitation.miner)],
        }
        content |= {key: invited[key] for key in _INVITED if key in invited}
        content.pop("policy", None)
        content["policy"] = {"partition": invited["partition"]}
        content = {key: value for key, value in content.items() if value is not None}
        draft = cls(folder, invitation, content, listen, scratch)
        draft._write_certificates(scratch)
        return draft._completed()

    def config(self) -> PartyConfig:
        config = settings_at(PartyConfig, self.content, self.folder.config_file)
        waiting = {
            key: tuple(map(self._in_scratch, getattr(config, key))) for key in ("peers", "miners")
        }
        return config.model_copy(update=waiting)

    def site(self) -> Site:
        site = Site.of(self.config())
        return replace(site, tables=self.tables or site.tables)

    def write(self) -> Path | None:
        """Gives the copy of a party.yaml that was edited by hand.

        Certificates are named by their content, so a running daemon goes on trusting exactly
        the old ones until party.yaml is replaced, which is one step.
        """
        self._write_certificates(self.folder.config_file.parent)
        copy = self.folder.keep_copy() if self.folder.is_hand_edited else None
        header = _HEADER.format(fingerprint=self.invitation.fingerprint())
        text = header + yaml_text({"version": 1} | self.content)
        self.folder.replace_config(text, self.config(), self.default_listen, self.default_label)
        return copy

    def _completed(self) -> "Draft":
        """With what only the table and the site's past can tell: the label and the policy."""
        site, table, used = self.site(), None, Counts()
        # The site's check finds either failure again, and lists it with all the others.
        with suppress(PpdtError):
            used = Quotas(site).usage_outside_study()
        with suppress(PpdtError):
            table = site.tables.training()
        offered = rules_of(self._study_policy(column_names(table) if table else (), used))
        rules = narrowed(offered, self.folder.own_rules())
        content = self.content | {"policy": rules}
        # A label of the steward's own stays, since without that role it would become a predictor.
        label = None
        if table and table.label and self.invitation.study.outcome:
            label = None if content["table"].get("label") else table.label.name
        if label:
            content["table"] = content["table"] | {"label": label}
        overruled = tuple(rule for rule in rules if rules[rule] != offered[rule])
        return replace(
            self, content=content, default_label=label, tables=site.tables, overruled=overruled
        )

    def _study_policy(self, columns: Sequence[str], used: Counts) -> Policy:
        invitation, joined = self.invitation, self.folder.joined
        policy = narrowest_policy(
            invitation.study,
            invitation.miner.name,
            invitation.partition,
            invitation.training,
            columns,
            declared=invitation.declared,
            used=used,
        )
        # Joining the same study again must not lengthen it, or void its approval.
        last_day, today = self.folder.own.policy.expires, datetime.now(UTC).date()
        is_same_study = joined and joined.study == invitation.study.digest()
        if is_same_study and last_day and policy.expires and today <= last_day < policy.expires:
            return policy.model_copy(update={"expires": last_day})
        return policy

    def _write_certificates(self, folder: Path) -> None:
        for contact in self.invitation.contacts:
            if contact.name != self.folder.own.name:
                write_atomically(folder / _file_of(contact), contact.trust.roots().decode())

    def _in_scratch(self, contact: Contact) -> Contact:
        kind = "authority" if contact.authority else "certificate"
        path = self.scratch / _TRUSTED / getattr(contact, kind).name
        return contact.model_copy(update={kind: path})


def _listen_for(address: str) -> str:
    host, _, port = address.rpartition(":")
    if host in ("localhost", "[::1]") or re.fullmatch(r"127(\.\d+){3}", host):
        return address
    return f"[::]:{port}" if host.startswith("[") else f"0.0.0.0:{port}"


def _file_of(contact: InvitedContact) -> str:
    return f"{_TRUSTED}/{contact.name}.{hashlib.sha256(contact.trust.roots()).hexdigest()[:16]}.crt"


def _contact(contact: InvitedContact) -> dict[str, Any]:
    stated = contact.model_dump(exclude_none=True)
    return stated | {"authority" if contact.authority else "certificate": _file_of(contact)}


def _peer(party: InvitedParty, folder: SiteFolder) -> dict[str, Any]:
    """Whether a peer is dialled through a proxy is a fact of this site's own network."""
    is_proxied = any(peer.name == party.name and peer.via_proxy for peer in folder.own.peers)
    return _contact(party) | ({"via_proxy": True} if is_proxied and party.address else {})

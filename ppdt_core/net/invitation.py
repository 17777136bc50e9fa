"""The one file that an analyst sends to every steward.

The miner writes it, so a site reads it as hostile, and it proves nothing until the stewards have
compared its fingerprint with each other.

It is YAML in ASCII, and may be saved as UTF-8 or UTF-16 with any line ends. `study`, `partition`,
`training`, `declared` and `relay` are as in the topology, and `holders` and `dealer` name the
roles. `miner` and each of `parties` have a `name`, perhaps a `dns_name`, and a `certificate` or an
`authority` as PEM text. A party may have an `address`. The fingerprint is the SHA-256 of
"ppdt invitation " followed by that content as JSON with sorted keys.

`join` refuses any other key, YAML's anchors and tags, an expired certificate, and one key or name
for two entries. A `certificate` must be self-signed and no authority's. Several in one entry must
share one key, as in a renewal. `join` stores each as `trusted/NAME.DIGEST.crt`.
"""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, model_validator

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Declared, Name
from ppdt_core.jobs.study import Study
from ppdt_core.learning.options import PartialTrainingOptions, Partition
from ppdt_core.limits import MAX_INVITATION_BYTES, MAX_PARTIES
from ppdt_core.net.config import Contact, Topology
from ppdt_core.net.invited import (
    InvitedContact,
    InvitedParty,
    PlainAddress,
    has_expired,
    public_key,
)
from ppdt_core.net.trust import Trust, to_pem
from ppdt_core.settings import (
    Settings,
    parsed_yaml,
    readable_up_to,
    reading_yaml,
    validated,
    yaml_text,
)

_DEEPEST = 8
_ASK_AGAIN = "Ask the analyst for a new one from `ppdt-miner invite`, sent as an attachment."
_HEADER = """\
# An invitation to a ppdt study. It holds no secret. Do not edit it.
#   ppdt-party join invitation.yaml --dir DIR --table FILE
"""


class Invitation(Settings):
    version: Annotated[int, readable_up_to(1)]
    study: Study
    partition: Partition
    training: PartialTrainingOptions = PartialTrainingOptions()
    declared: Declared = Declared()
    holders: tuple[Name, Name]
    dealer: Name | None = None
    relay: PlainAddress | None = None
    parties: tuple[InvitedParty, ...] = Field(min_length=2, max_length=MAX_PARTIES)
    miner: InvitedContact  # It comes last, so that a file that was cut short is never valid.

    @model_validator(mode="after")
    def _roles_fit(self) -> Self:
        roles = [*self.holders, *filter(None, [self.dealer])]
        if len(set(roles) & {party.name for party in self.parties}) < len(roles):
            raise ValueError("the holders and any dealer must be different ones of the parties")
        if not self.relay and (lacking := [each for each in self.parties if not each.address]):
            raise ValueError(f"{lacking[0].name} has no address, and there is no relay")
        if self.partition is Partition.VERTICAL and self.declared != Declared():
            raise ValueError("declared: only for horizontal data")
        return self

    @model_validator(mode="after")
    def _everyone_differs(self) -> Self:
        trusts = [contact.trust for contact in self.contacts]
        for position, one in enumerate(trusts):
            for other in trusts[:position]:
                if shared := _in_common(one, other):
                    raise ValueError(f"{other.name} and {one.name} have the same {shared}")
        return self

    @classmethod
    def of(cls, topology: Topology) -> "Invitation":
        """Unless the topology says otherwise, the first two parties hold, and nobody deals.

        A dealer is a third organisation that must not collude, and nothing in a topology tells
        which of the parties is close to the analyst or to a holder.
        """
        if topology.study is None:
            raise ConfigError(
                "The topology has no study to invite anyone to.",
                fix="Add one, such as `study: {purpose: Predict readmission}`.",
            )
        others = [party.name for party in topology.parties if party.name != topology.dealer]
        copied = ("study", "partition", "training", "declared", "dealer", "relay")
        fields = {name: getattr(topology, name) for name in copied} | {
            "version": 1,
            "holders": topology.holders or others[:2],
            "parties": [_entry(each) | {"address": each.address} for each in topology.parties],
            "miner": _entry(topology.miner),
        }
        return validated(cls, fields, "The topology", fix="Mend the topology or that certificate.")

    @property
    def contacts(self) -> tuple[InvitedContact, ...]:
        return (*self.parties, self.miner)

    def content(self) -> dict[str, Any]:
        """With every limit of the study stated, so that a steward can read them in the file."""
        content = self.model_dump(mode="json", exclude_none=True)
        content["training"] = self.training.model_dump(mode="json", exclude_unset=True)
        content["declared"] = self.declared.model_dump(mode="json", exclude_defaults=True)
        return {key: value for key, value in content.items() if value}

    def fingerprint(self) -> str:
        """Of all that the invitation says, however its file was saved."""
        canonical = json.dumps(self.content(), sort_keys=True).encode()
        return hashlib.sha256(b"ppdt invitation " + canonical).digest().hex(":", 2)

    def text(self) -> str:
        """In ASCII and short lines, which email and other systems' editors leave alone."""
        text = _HEADER + yaml_text(self.content(), width=60)
        if len(text) > MAX_INVITATION_BYTES // 4:  # Saving it as UTF-16 makes it larger.
            raise ConfigError(
                f"The invitation would have {len(text):,} characters, and the most is "
                f"{MAX_INVITATION_BYTES // 4:,}.",
                fix="Shorten the lists under `declared` and `study.where`.",
            )
        return text

    def roles_in_words(self) -> str:
        first, second = self.holders
        dealer = f"{self.dealer} is the dealer" if self.dealer else "there is no dealer"
        apart = "No two of these three may" if self.dealer else "These two must not"
        words = (
            f"{first} and {second} hold the shares, and {dealer}. {apart} collude: together they "
            "could recover every party's input."
        )
        is_horizontal = self.partition is Partition.HORIZONTAL
        if is_horizontal and self.study.allows.without_party and len(self.parties) > 2:
            words += (
                " A job may also leave a site out and give its role to another, so no two sites "
                "may collude."
            )
        return words


def load_invitation(path: Path) -> Invitation:
    with reading_yaml(path, fix=_ASK_AGAIN) as file:
        source = file.read(MAX_INVITATION_BYTES + 1)
        if flaw := _flaw_in_form(source):
            raise ConfigError(f"{path} is not an invitation: {flaw}.", fix=_ASK_AGAIN)
        content = parsed_yaml(source)
    return validated(Invitation, content, f"{path} is not a sound invitation", fix=_ASK_AGAIN)


def _flaw_in_form(source: bytes) -> str | None:
    """Whatever could make a small file costly to load is refused before it is loaded."""
    if len(source) > MAX_INVITATION_BYTES:
        return f"it has more than {MAX_INVITATION_BYTES:,} bytes"
    if not source.strip():
        return "it is empty"
    depth = 0
    for event in yaml.parse(source, yaml.SafeLoader):
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            return "it uses YAML's anchors, aliases or tags"
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            return "it is nested too deeply"
    return None


def _entry(contact: Contact) -> dict[str, str | None]:
    trust = Trust.of(contact)
    listed = trust.pinned or trust.authorities
    # A renewal leaves the old certificate in the file. If all are old, the error says so.
    current = [each for each in listed if not has_expired(each)] or listed
    kind = "certificate" if trust.pinned else "authority"
    return {"name": contact.name, "dns_name": contact.dns_name, kind: to_pem(current).decode()}


def _in_common(one: Trust, other: Trust) -> str | None:
    """What would let one of them pass for the other. Sharing an authority does not."""
    if one.name.lower() == other.name.lower():
        return "name"
    if one.dns_name.lower() == other.dns_name.lower():
        return "dns_name"
    own_keys, other_keys = ({*map(public_key, t.pinned + t.authorities)} for t in (one, other))
    return "key" if (one.pinned or other.pinned) and own_keys & other_keys else None

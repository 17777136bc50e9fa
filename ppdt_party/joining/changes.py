"""What a new invitation changes at a site, in words for its steward."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ppdt_core.errors import ConfigError
from ppdt_core.net.config import Contact, PartyConfig
from ppdt_core.net.invited import public_key
from ppdt_core.net.trust import Trust

_COMPARED = ("holders", "dealer", "relay", "listen", "address", "study", "declared", "policy")


def changes(old: PartyConfig, new: PartyConfig) -> list[str]:
    found = []
    for role, key in (("party", "peers"), ("analyst", "miners")):
        before, after = ({each.name: each for each in getattr(side, key)} for side in (old, new))
        found += [f"New {role}: {name}." for name in after if name not in before]
        found += [f"No longer trusted as {role}: {name}." for name in before if name not in after]
    before, after = _compared(old), _compared(new)
    found += [
        f"{key}: {_shown(before.get(key))} is now {_shown(after.get(key))}."
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    ]
    return found


def changed_identities(old: Iterable[Contact], new: PartyConfig) -> Iterator[str]:
    """A known name under another key is what an impostor would look like."""
    known = {contact.name.lower(): contact for contact in old}
    for contact in (*new.peers, *new.miners):
        name = contact.name
        if name.lower() in known and (warning := _compare(known[name.lower()], contact)):
            yield warning


def _compare(old: Contact, new: Contact) -> str | None:
    name, after = new.name, Trust.of(new)
    try:
        before = Trust.of(old)
    except ConfigError:
        return f"WARNING: the certificate that this site had for {name} cannot be read to compare."
    if before == after:
        return None
    if _keys(after) <= _keys(before):
        return f"The certificates of {name} have changed, but not the key."
    return (
        f"WARNING: {name} HAS A DIFFERENT KEY. Unless {name} tells you directly that it made a "
        f"new one, someone else is using its name: do not approve. Until now: {before}"
    )


def _keys(trust: Trust) -> set[tuple[str, bool, bytes]]:
    listed = trust.pinned or trust.authorities
    return {(trust.dns_name, bool(trust.pinned), public_key(each)) for each in listed}


def _compared(config: PartyConfig) -> dict[str, Any]:
    stated = config.model_dump(mode="json", by_alias=True, include=set(_COMPARED))
    addresses = {f"{peer.name}'s address": peer.address for peer in config.peers}
    return dict(_flattened(stated)) | addresses


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _shown(value: object) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False)

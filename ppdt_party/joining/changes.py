"""What a new invitation changes at a site, in words for its steward."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ppdt_core.errors import ConfigError
from ppdt_core.net.config import Contact, PartyConfig
from ppdt_core.net.trust import Trust

_COMPARED = ("holders", "dealer", "relay", "listen", "address", "study", "declared", "policy")


def changes(old: PartyConfig, new: PartyConfig) -> list[str]:
    found = []
    for role, key in (("party", "peers"), ("analyst", "miners")):
        before, after = ({each.name: each for each in getattr(side, key)} for side in (old, new))
        found += [f"New {role}: {name}." for name in after if name not in before]
        found += [f"No longer trusted as {role}: {name}." for name in before if name not in after]
        found += [
            f"New certificate: {name}."
            for name in after
            if name in before and _certificates(before[name]) != _certificates(after[name])
        ]
    before, after = _compared(old), _compared(new)
    found += [
        f"{key}: {_shown(before.get(key))} is now {_shown(after.get(key))}."
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    ]
    return found


def _certificates(contact: Contact) -> Trust | None:
    try:
        return Trust.of(contact)
    except ConfigError:
        return None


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

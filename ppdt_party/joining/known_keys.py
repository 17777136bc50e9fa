"""The keys by which a site has known each name. Another key is what an impostor would have."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from ppdt_core.errors import ConfigError
from ppdt_core.net.config import Contact
from ppdt_core.net.invited import public_key
from ppdt_core.net.trust import Trust

KnownKeys = dict[str, tuple[str, ...]]  # digests, by the name in lower case


def keys_of(contacts: Iterable[Contact]) -> KnownKeys:
    found: KnownKeys = {}
    for contact in contacts:
        with suppress(ConfigError):  # Nobody was trusted by a file that cannot be read.
            found[contact.name.lower()] = _digests(Trust.of(contact))
    return found


def changed_keys(known: Mapping[str, Iterable[str]], trusts: Iterable[Trust]) -> Iterator[str]:
    for trust in trusts:
        name, digests = trust.name, set(_digests(trust))
        if not digests <= set(known.get(name.lower(), digests)):
            yield (
                f"WARNING: {name} HAS A DIFFERENT KEY. Unless {name} tells you directly that it "
                "made a new one, someone else is using its name: do not approve."
            )


def _digests(trust: Trust) -> tuple[str, ...]:
    """An authority's key stands for someone only together with the name that it certifies."""
    role = f"{'certificate' if trust.pinned else 'authority'} {trust.dns_name} ".encode()
    listed = trust.pinned or trust.authorities
    return tuple(hashlib.sha256(role + public_key(each)).hexdigest() for each in listed)

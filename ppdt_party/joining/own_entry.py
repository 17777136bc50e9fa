"""The one thing in an invitation that a site can verify alone: what it says of that site."""

from ppdt_core.errors import ConfigError
from ppdt_core.net.config import Credentials
from ppdt_core.net.identity import load_identity
from ppdt_core.net.invitation import Invitation
from ppdt_core.net.invited import InvitedParty, public_key
from ppdt_core.net.trust import Trust, fingerprint


def own_entry(invitation: Invitation, own: Credentials) -> InvitedParty:
    """If every site passes this with the same invitation, every party's entry is genuine."""
    entries = {party.name: party for party in invitation.parties}
    if (entry := entries.get(own.name)) is None:
        raise ConfigError(
            f"The invitation is for {', '.join(entries)}, and this site is {own.name}.",
            fix=f"Check --dir, or send {own.certificate} to the analyst for a new invitation.",
        )
    chain, listed, actual = load_identity(own).chain, entry.trust, Trust.of(own)
    is_own = (
        listed.dns_name == actual.dns_name
        and listed.accepts(*chain)
        and set(listed.authorities) <= set(actual.authorities)
    )
    if not is_own and listed.pinned and public_key(listed.pinned[0]) == public_key(chain[0]):
        raise ConfigError(
            f"The invitation has a certificate for {own.name}'s key, but not {own.certificate}.",
            fix=f"After a renewal, first move the new one over {own.certificate}. Otherwise send "
            "that file to the analyst for a new invitation.",
        )
    if not is_own:
        prints = ", ".join(map(fingerprint, listed.pinned or listed.authorities))
        kind = "certificate" if listed.pinned else f"authority for {listed.dns_name}"
        raise ConfigError(
            f"The invitation's {kind} is not {own.name}'s own, so whoever has its key could pose "
            f"as {own.name}. It is {prints}, but {actual}.",
            fix="Tell the other stewards not to approve it. Send "
            f"{own.authority or own.certificate} to the analyst for a new invitation.",
        )
    return entry

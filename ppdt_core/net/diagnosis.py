"""Why a handshake failed. gRPC reports every cause as a closed socket, so this looks again."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from ppdt_core.errors import ConfigError, PartyLostError, PpdtError
from ppdt_core.net.identity import Identity
from ppdt_core.net.relay.proxy import host_and_port
from ppdt_core.net.trust import Trust, allows, dns_names

_LOOK_SECONDS = 2


def their_fault(address: str, where: str, trust: Trust, caller: str) -> PpdtError | None:
    """What is wrong with the way to a daemon, or with the certificate that it shows."""
    name = trust.name
    try:
        shown = _certificate_at(address)
        distrust = _distrust(address, trust, shown)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "no answer"
        cause = f"{caller} cannot reach {where}: {reason}."
        fix = f"Check that {name}'s daemon is running, the address, and any firewall."
        return PartyLostError(cause, fix=fix, shareable=True)
    another = f"{where} shows another certificate than {caller} trusts for it"
    if dates := _out_of_date(shown):
        cause = f"{where} shows a certificate that is {dates}."
        fix = f"{name}'s steward must renew it, unless {caller}'s clock is wrong."
    elif trust.dns_name not in dns_names(shown):
        cause = f"{another}, in the name of {names_in(shown)} and not of {trust.dns_name}."
        fix = f"{caller} must check the address, and the `dns_name` that it lists for {name}."
    elif distrust:
        cause = f"{another}, in the name of {names_in(shown)}: {distrust}."
        fix = f"{caller} must check the address, or get {name}'s current " + (
            "certificate." if trust.pinned else f"authority. {name} must show its intermediates."
        )
    else:
        return None
    return PartyLostError(cause, fix=fix, shareable=True)


def own_fault(own: Identity, caller: str) -> PpdtError | None:
    """What would make anyone refuse the caller's chain. It may have expired since it was read."""
    for each in own.chain:
        fault = _out_of_date(each)
        if not allows(each, ExtendedKeyUsageOID.CLIENT_AUTH):
            fault = "not good for client use"
        if fault:
            which = "The certificate" if each is own.chain[0] else "An intermediate certificate"
            return ConfigError(
                f"{which} of {caller} is {fault}.",
                fix=f"{caller} must check its clock, or get a new certificate.",
                shareable=True,
            )
    return None


def names_in(certificate: x509.Certificate) -> str:
    return ", ".join(dns_names(certificate))[:200] or "no DNS name"


def _out_of_date(certificate: x509.Certificate) -> str | None:
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if start < datetime.now(UTC) < end:
        return None
    return f"valid only from {start:%Y-%m-%d} to {end:%Y-%m-%d}"


def _distrust(address: str, trust: Trust, shown: x509.Certificate) -> str | None:
    if trust.pinned:
        return None if trust.accepts(shown) else "it is not the one listed"
    try:  # `ssl` does not give out the intermediates, so it must judge them
        _certificate_at(address, trust.roots())
    except ssl.SSLCertVerificationError as error:
        return error.verify_message
    return None


def _certificate_at(address: str, roots: bytes | None = None) -> x509.Certificate:
    """Only to look at it: nothing is sent."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.set_alpn_protocols(["h2"])
    if roots:
        context.load_verify_locations(cadata=roots.decode())
    else:
        context.verify_mode = ssl.CERT_NONE
    with (
        _connected(address) as plain,
        context.wrap_socket(plain) as secured,
    ):
        return x509.load_der_x509_certificate(secured.getpeercert(True) or b"")


@contextmanager
def _connected(address: str) -> Iterator[socket.socket]:
    if not address.startswith("unix:/"):
        with socket.create_connection(host_and_port(address), _LOOK_SECONDS) as remote:
            yield remote
        return
    with socket.socket(socket.AF_UNIX) as local:
        local.settimeout(3 * _LOOK_SECONDS)  # since a tunnel takes more round trips to open
        local.connect(address.removeprefix("unix:"))
        yield local

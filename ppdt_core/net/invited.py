"""One party or miner as an invitation lists it, with certificates that nobody has vouched for."""

import re
from datetime import UTC, datetime
from typing import Annotated, Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pydantic import AfterValidator, model_validator

from ppdt_core.jobs.job import Name
from ppdt_core.net.config import Address
from ppdt_core.net.trust import Trust, dns_names, to_pem
from ppdt_core.settings import Settings

_MOST_CERTIFICATES = 8
_DNS_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}"
# The library parses a certificate's parts only when they are asked for.
_MALFORMED = (
    ValueError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)


def _plain_dns_name(name: str) -> str:
    if not re.fullmatch(_DNS_NAME, name):
        raise ValueError("expected a DNS name")
    return name


def _plain_address(address: str) -> str:
    """gRPC would also take a URI, such as that of a local socket."""
    pattern = rf"(?!unix(-abstract)?:)({_DNS_NAME}|\[[0-9A-Fa-f:.]{{2,45}}\]):[0-9]{{1,5}}"
    if not re.fullmatch(pattern, address):
        raise ValueError("expected a DNS name or an IP address, and a port")
    return address


def _canonical_pem(text: str) -> str:
    """Only the certificates are kept, so that no stray text reaches a file or a fingerprint."""
    try:
        certificates = _certificates(text)
        for each in certificates:
            _ = public_key(each), each.extensions, each.subject, each.issuer
    except _MALFORMED:
        raise ValueError("expected a PEM certificate, and this one is damaged") from None
    if len(certificates) > _MOST_CERTIFICATES:
        raise ValueError(f"expected at most {_MOST_CERTIFICATES} certificates")
    for each in certificates:
        if has_expired(each):
            raise ValueError(f"it expired on {each.not_valid_after_utc:%Y-%m-%d}")
    return to_pem(certificates).decode()


PlainAddress = Annotated[Address, AfterValidator(_plain_address)]
Pem = Annotated[str, AfterValidator(_canonical_pem)]


class InvitedContact(Settings):
    """As `Contact`, with the certificates' text in place of their paths."""

    name: Name
    dns_name: Annotated[str, AfterValidator(_plain_dns_name)] | None = None
    certificate: Pem | None = None
    authority: Pem | None = None

    @model_validator(mode="after")
    def _stands_for_one_identity(self) -> Self:
        if (self.certificate is None) == (self.authority is None):
            raise ValueError(f"give {self.name} either a certificate or an authority")
        trust = self.trust
        # A renewal lists several certificates, but they all have the one key.
        if len(set(map(public_key, trust.pinned))) > 1:
            raise ValueError(f"{self.name} has certificates for more than one key")
        for each in trust.pinned:
            if _is_authority(each):
                raise ValueError(f"{self.name}'s certificate is an authority's, which signs others")
            if not _is_self_signed(each):
                raise ValueError(f"{self.name}'s certificate is not signed by its own key")
            if trust.dns_name not in dns_names(each):
                raise ValueError(f"{self.name}'s certificate is not in the name {trust.dns_name}")
        if not all(map(_is_authority, trust.authorities)):
            raise ValueError(f"{self.name}'s authority has a certificate that may not sign others")
        return self

    @property
    def trust(self) -> Trust:
        pinned, authorities = _certificates(self.certificate), _certificates(self.authority)
        return Trust(self.name, self.dns_name or self.name, pinned, authorities)


class InvitedParty(InvitedContact):
    address: PlainAddress | None = None


def has_expired(certificate: x509.Certificate) -> bool:
    return certificate.not_valid_after_utc < datetime.now(UTC)


def public_key(certificate: x509.Certificate) -> bytes:
    return certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)


def _certificates(text: str | None) -> tuple[x509.Certificate, ...]:
    return () if text is None else tuple(x509.load_pem_x509_certificates(text.encode()))


def _is_authority(certificate: x509.Certificate) -> bool:
    try:
        return certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except x509.ExtensionNotFound:
        return False


def _is_self_signed(certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(certificate)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True

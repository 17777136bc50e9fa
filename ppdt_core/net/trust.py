"""Which certificates stand for a party or a miner. One's own configuration alone decides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.x509 import verification

from ppdt_core.errors import ConfigError

if TYPE_CHECKING:  # A daemon's courier imports this file, and must stay small.
    from ppdt_core.net.config import Contact


@dataclass(frozen=True)
class Trust:
    """An authority speaks only for the contact that names it, and only for that one DNS name."""

    name: str
    dns_name: str
    pinned: tuple[x509.Certificate, ...]  # several during a renewal
    authorities: tuple[x509.Certificate, ...]

    @classmethod
    def of(cls, contact: "Contact") -> "Trust":
        dns_name = contact.dns_name or contact.name
        if contact.authority:
            return cls(contact.name, dns_name, (), load_certificates(contact.authority))
        assert contact.certificate is not None
        pinned = load_certificates(contact.certificate)
        for each in pinned:
            if each.issuer != each.subject:
                raise ConfigError(
                    f"{contact.certificate} was issued by an authority.",
                    fix=f"Give that authority's certificates as `authority` for {contact.name}.",
                )
            require_name(contact, contact.certificate, each)
        return cls(contact.name, dns_name, pinned, ())

    def roots(self) -> bytes:
        return to_pem(self.pinned + self.authorities)

    def __str__(self) -> str:
        _, prints = self.as_reference()
        return f"{self.name} is trusted by {'certificate' if self.pinned else 'authority'} {prints}"

    def as_reference(self) -> tuple[str, str]:
        """A caption and the fingerprints, for a sheet."""
        whose = self.name if self.pinned else f"{self.name}'s authority"
        prints = ", ".join(map(fingerprint, self.pinned or self.authorities[:1]))
        return f"Fingerprint of {whose}", prints

    def accepts(self, shown: x509.Certificate, *intermediates: x509.Certificate) -> bool:
        """Only whose it is. TLS checks the key, and the chain to any one contact's root."""
        named = self.dns_name in dns_names(shown)
        return shown in self.pinned or (named and self.vouches_for(shown, *intermediates))

    def vouches_for(self, shown: x509.Certificate, *intermediates: x509.Certificate) -> bool:
        """Whether it comes from this contact's authority, in whatever name."""
        if any(_issued(shown, authority) for authority in self.authorities):
            return True
        return bool(self.authorities) and _chained(shown, intermediates, self.authorities)


def load_certificates(path: Path) -> tuple[x509.Certificate, ...]:
    try:
        return tuple(x509.load_pem_x509_certificates(read_file(path, "certificate")))
    except ValueError:
        raise ConfigError(
            f"{path} is not a PEM certificate.", fix="Use the .crt file that `init` made."
        ) from None


def require_name(contact: "Contact", path: Path, certificate: x509.Certificate) -> None:
    if (name := contact.dns_name or contact.name) not in (listed := dns_names(certificate)):
        raise ConfigError(
            f"{path} is the certificate of {', '.join(listed) or 'no DNS name'}, not of {name}.",
            fix="Correct the name or the path, or set `dns_name`.",
        )


def dns_names(certificate: x509.Certificate) -> list[str]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        return []
    return names.value.get_values_for_type(x509.DNSName)


def allows(certificate: x509.Certificate, use: x509.ObjectIdentifier) -> bool:
    try:
        return use in certificate.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    except x509.ExtensionNotFound:
        return True


def to_pem(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates)


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex(":", 2)


def read_file(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(
            f"Cannot read the {what} {path}: {error.strerror}.",
            fix="Check the path, which starts from the configuration file's folder.",
        ) from None


def _issued(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _chained(
    certificate: x509.Certificate,
    intermediates: Sequence[x509.Certificate],
    authorities: Sequence[x509.Certificate],
) -> bool:
    """The caller chose the intermediates, and TLS may have taken another path through them."""
    # The default policies are the public web's, which private authorities seldom meet.
    anything, either = verification.ExtensionPolicy.permit_all(), verification.Criticality.AGNOSTIC
    issuers = anything.require_present(x509.BasicConstraints, either, _require_authority)
    issuers = issuers.may_be_present(x509.KeyUsage, either, _require_signing)
    policy = verification.PolicyBuilder().store(verification.Store(list(authorities)))
    policy = policy.extension_policies(ca_policy=issuers, ee_policy=anything)
    try:
        policy.build_client_verifier().verify(certificate, list(intermediates))
    except verification.VerificationError:
        return False
    return True


def _require_authority(_: object, __: object, constraints: x509.BasicConstraints) -> None:
    if not constraints.ca:
        raise ValueError("not an authority")


def _require_signing(_: object, __: object, usage: x509.KeyUsage | None) -> None:
    if usage and not usage.key_cert_sign:
        raise ValueError("not for signing certificates")

"""One's own key and certificate. Everyone makes their own key, and it never leaves them."""

import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import checked_name
from ppdt_core.net.config import Credentials, PartyConfig
from ppdt_core.net.trust import (
    allows,
    fingerprint,
    load_certificates,
    read_file,
    require_name,
    to_pem,
)

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

_VALIDITY = timedelta(days=825)
_EXPIRY_WARNING = timedelta(days=30)


@dataclass(frozen=True)
class Identity:
    key: PrivateKey
    chain: tuple[x509.Certificate, ...]  # its own certificate first

    def pem(self) -> tuple[bytes, bytes]:
        return _key_pem(self.key), to_pem(self.chain)


def create_identity(name: str, folder: Path) -> Credentials:
    """Write NAME.key, which only its owner can read, and the self-signed NAME.crt."""
    made = Credentials(
        name=checked_name(name, "party or miner"),
        key=folder / f"{name}.key",
        certificate=folder / f"{name}.crt",
    )
    key = ec.generate_private_key(ec.SECP256R1())
    folder.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(made.key, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise ConfigError(
            f"{made.key} exists, and others may already trust it.",
            fix="Use another folder, or remove the key if you mean to replace it.",
        ) from None
    with os.fdopen(descriptor, "wb") as file:
        file.write(_key_pem(key))
    made.certificate.write_bytes(_self_signed(name, key))
    return made


def renew_certificate(own: Credentials) -> list[str]:
    """Write a new certificate for the same key beside the old one, and say what to do next."""
    if own.authority:
        raise ConfigError(
            f"{own.certificate} is from an authority, which must renew it.",
            fix="Replace the file. Those who trust the authority change nothing.",
        )
    path = own.certificate.with_suffix(".renewed.crt")
    path.write_bytes(_self_signed(own.dns_name or own.name, load_key(own)))
    return [
        f"Hand {path} to the others, to append to their copy of {own.certificate.name}.",
        fingerprint_advice(path),
        f"Once all have, move it over {own.certificate}.",
    ]


def fingerprint_advice(path: Path) -> str:
    return f"They can confirm its SHA-256 fingerprint: {fingerprint(load_certificates(path)[0])}"


def load_identity(own: Credentials) -> Identity:
    chain, key = load_certificates(own.certificate), load_key(own)
    require_name(own, own.certificate, chain[0])
    if key.public_key() != chain[0].public_key():
        raise ConfigError(
            f"{own.key} is not the key of {own.certificate}.",
            fix="Use a key and the certificate that was made for it.",
        )
    if (end := chain[0].not_valid_after_utc) < datetime.now(UTC):
        raise ConfigError(
            f"{own.certificate} expired on {end:%Y-%m-%d}.",
            fix="Make a new one with `renew`, or get one from its authority.",
        )
    require_use(own, chain[0], "client", ExtendedKeyUsageOID.CLIENT_AUTH)
    if isinstance(own, PartyConfig):
        require_use(own, chain[0], "server", ExtendedKeyUsageOID.SERVER_AUTH)
    return Identity(key, chain)


def expiry_warnings(ends: Mapping[str, datetime]) -> list[str]:
    """`ends` says when each one's certificate expires."""
    return [
        f"{name}'s certificate expires on {end:%Y-%m-%d}. {name} must renew it."
        for name, end in ends.items()
        if end - datetime.now(UTC) < _EXPIRY_WARNING
    ]


def load_key(own: Credentials) -> PrivateKey:
    try:
        key = serialization.load_pem_private_key(read_file(own.key, "key"), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, PrivateKey):
        raise ConfigError(
            f"{own.key} is not an unencrypted EC or RSA key in PEM form.",
            fix="Use the .key file that `init` made.",
        )
    return key


def require_use(
    own: Credentials, certificate: x509.Certificate, role: str, use: x509.ObjectIdentifier
) -> None:
    if not allows(certificate, use):
        raise ConfigError(
            f"{own.certificate} is not good for {role} use, so TLS would refuse it everywhere.",
            fix=f"Ask its authority for one whose extended key usage includes {role}Auth.",
        )


def _key_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _self_signed(name: str, key: PrivateKey) -> bytes:
    # TLS finds a trusted certificate by its subject, so a renewed one needs a subject of its own.
    unique = x509.NameAttribute(NameOID.SERIAL_NUMBER, secrets.token_hex(8))
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name), unique])
    now, uses = (
        datetime.now(UTC),
        [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH],
    )
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # others' clocks may be behind
        .not_valid_after(now + _VALIDITY)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(key, hashes.SHA256())
    )
    return to_pem([certificate])

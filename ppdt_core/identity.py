"""Keys and certificates. Everyone makes their own key, and trusts certificates one by one."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ppdt_core.config import Contact, Credentials
from ppdt_core.errors import ConfigError
from ppdt_core.job import checked_name

_VALIDITY = timedelta(days=825)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Identity:
    key: bytes  # both PEM
    certificate: bytes


def create_identity(name: str, folder: Path) -> Credentials:
    """Write NAME.key, which only its owner can read, and the self-signed NAME.crt."""
    made = Credentials(
        name=checked_name(name, "party or miner"),
        key=folder / f"{name}.key",
        certificate=folder / f"{name}.crt",
    )
    key = ec.generate_private_key(ec.SECP256R1())
    subject, now = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]), datetime.now(UTC)
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # others' clocks may be behind
        .not_valid_after(now + _VALIDITY)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    folder.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(made.key, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise ConfigError(
            f"{made.key} exists, and others may already trust it.",
            fix="Use another folder, or remove the key if you mean to replace it.",
        ) from None
    with os.fdopen(descriptor, "wb") as file:
        file.write(pem)
    made.certificate.write_bytes(certificate.public_bytes(_PEM))
    return made


def load_identity(own: Credentials) -> Identity:
    certificate, pem = load_certificate(own), _read(own.key, "key")
    try:
        key = serialization.load_pem_private_key(pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ConfigError(
            f"{own.key} is not an unencrypted PEM key.", fix="Use the .key file that `init` made."
        ) from None
    if key.public_key() != certificate.public_key():
        raise ConfigError(
            f"{own.key} is not the key of {own.certificate}.",
            fix="Use the two files that one `init` made.",
        )
    return Identity(pem, to_pem(certificate))


def load_certificate(contact: Contact) -> x509.Certificate:
    path = contact.certificate
    try:
        certificate = x509.load_pem_x509_certificate(_read(path, "certificate"))
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except (ValueError, x509.ExtensionNotFound):
        raise ConfigError(
            f"{path} is not a PEM certificate with a name.",
            fix=f"Use the .crt file that {contact.name} made with `init`.",
        ) from None
    if contact.name not in (listed := names.value.get_values_for_type(x509.DNSName)):
        raise ConfigError(
            f"{path} is the certificate of {', '.join(listed)}, not of {contact.name}.",
            fix="Correct the name or the path.",
        )
    return certificate


def to_pem(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(_PEM)


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex(":", 2)


def _read(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(
            f"Cannot read the {what} {path}: {error.strerror}.",
            fix="Check the path, which starts from the configuration file's folder.",
        ) from None

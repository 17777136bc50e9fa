"""Where the server listens, and who may call it."""

import hashlib
import hmac
import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ppdt_core.errors import ConfigError

TOKEN_VARIABLE = "PPDT_TOKEN"
_SHORTEST_TOKEN = 16
_MAKE_A_TOKEN = "Make one with: openssl rand -hex 32"
_HOST_HEADER = re.compile(r"(?:\[(?P<bracketed>[^\]]+)\]|(?P<plain>[^:]+))(?::\d*)?")


def is_loopback(host: str) -> bool:
    """No other name counts, since whoever controls a name can change where it leads."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)
    certificate: Path | None = None
    key: Path | None = None

    @classmethod
    def at(
        cls, host: str, token_file: Path | None, certificate: Path | None, key: Path | None
    ) -> Self:
        """Raises ConfigError unless it is safe to listen on that host with these."""
        token = _read_token(token_file)
        if certificate and key:
            _require_pair(certificate, key)
        elif certificate or key:
            raise ConfigError("TLS needs a certificate and its key.", fix="Give --cert and --key.")
        if not is_loopback(host) and not (token and certificate):
            raise ConfigError(
                f"Other machines can reach {host}, so serving there needs TLS and a token.",
                fix=f"Give --cert and --key, and a token in --token-file or {TOKEN_VARIABLE}. "
                "Or listen on 127.0.0.1.",
            )
        return cls(token, certificate, key)

    def admits_host(self, header: str) -> bool:
        """A web page can point its own name at loopback, but its requests then carry that name.

        It cannot know the token, so with one any name will do.
        """
        if self.token:
            return True
        found = _HOST_HEADER.fullmatch(header)
        return found is not None and is_loopback(found["bracketed"] or found["plain"])

    def admits_bearer(self, header: str) -> bool:
        if not self.token:
            return True
        scheme, _, shown = header.partition(" ")
        # Digests have one length, so the time does not tell the token's either.
        ours, theirs = (hashlib.sha256(each.encode()).digest() for each in (self.token, shown))
        return hmac.compare_digest(ours, theirs) and scheme.lower() == "bearer"


def _read_token(path: Path | None) -> str | None:
    if path is not None:
        token, source = path.read_text("utf-8-sig", errors="replace").strip(), str(path)
    elif TOKEN_VARIABLE in os.environ:
        token, source = os.environ[TOKEN_VARIABLE].strip(), TOKEN_VARIABLE
    else:
        return None
    if not re.fullmatch(r"[!-~]*", token):
        raise ConfigError(
            f"The token in {source} is not one word of ASCII characters.", fix=_MAKE_A_TOKEN
        )
    if len(token) < _SHORTEST_TOKEN:
        raise ConfigError(
            f"The token in {source} has fewer than {_SHORTEST_TOKEN} characters.", fix=_MAKE_A_TOKEN
        )
    return token


def _require_pair(certificate: Path, key: Path) -> None:
    try:
        # The empty password keeps OpenSSL from asking for one on the terminal.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        reason = "they are no such pair" if isinstance(error, ssl.SSLError) else error.strerror
        raise ConfigError(
            f"Cannot use {certificate} and {key} as a certificate and its key: {reason}.",
            fix="Give a certificate and its unencrypted key, both in PEM form.",
        ) from None

"""A TLS connection to or from the relay, which carries short messages and can end its TLS."""

import asyncio
import json
import socket
import ssl
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TypeVar

from cryptography import x509

from ppdt_core.errors import ConfigError
from ppdt_core.net.trust import Trust, load_certificates, to_pem

Result = TypeVar("Result")

VERSION = "1"  # of the messages below
BEAT_SECONDS = 5  # Proxies drop a tunnel that is idle, and a cut can be silent.
SILENCE_SECONDS = 3 * BEAT_SECONDS
OPENING_SECONDS = 10  # for a line to get as far as its reply
_LENGTH_BYTES = 2  # which bounds a message


class Word(StrEnum):
    """The first word of each message after the greeting."""

    ATTEND = "attend"
    CALL = "call"
    ANSWER = "answer"
    LOOK = "look"
    BEAT = "beat"
    RING = "ring"
    JOINED = "joined"
    STATE = "state"
    REFUSED = "refused"


class OtherVersionError(ConnectionError):
    """The other end speaks another version of these messages."""


class Tls:
    """One end's key, and the contacts that it accepts at the other end."""

    def __init__(
        self, certificate: Path, key: Path, accepted: Sequence[Trust], *, serving: bool
    ) -> None:
        self.accepted = accepted
        self.intermediates = to_pem(load_certificates(certificate)[1:]).decode()
        self.context = ssl.SSLContext(
            ssl.PROTOCOL_TLS_SERVER if serving else ssl.PROTOCOL_TLS_CLIENT
        )
        self.context.minimum_version = ssl.TLSVersion.TLSv1_3
        self.context.check_hostname = False  # `Trust` judges the name
        self.context.verify_mode = ssl.CERT_REQUIRED
        try:
            self.context.load_cert_chain(certificate, key)
        except OSError as error:
            raise ConfigError(
                f"TLS to or from a relay cannot use {certificate} and {key}: {error.strerror}.",
                fix="Use an EC P-256 key, or an RSA key of at least 2,048 bits.",
            ) from None
        self.context.load_verify_locations(cadata=b"".join(t.roots() for t in accepted).decode())
        if serving:
            self.context.num_tickets = 0

    def name_of(self, chain: Sequence[x509.Certificate]) -> str | None:
        names = [each.name for each in self.accepted if each.accepts(*chain)]
        return names[0] if len(names) == 1 else None


class Line:
    """Every failure is an `OSError`. One task may send while another receives.

    asyncio's own TLS cannot give the socket back, so this drives an `ssl` socket directly.
    """

    def __init__(self, plain: socket.socket, tls: Tls, host: str | None = None) -> None:
        """The dialling end gives the `host`, by which firewalls often decide."""
        plain.setblocking(False)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._tls = tls
        self._socket = tls.context.wrap_socket(
            plain, server_side=host is None, server_hostname=host, do_handshake_on_connect=False
        )

    async def shake_hands(self) -> None:
        await self._when_ready(self._socket.do_handshake)

    async def greet(self) -> None:
        """`ssl` does not give out the other end's intermediates, so the greeting repeats them."""
        await self.send(VERSION, self._tls.intermediates)

    async def await_greeting(self) -> list[x509.Certificate]:
        """The certificate whose key the other end proved to have, then its intermediates."""
        version, *sent = await self.receive()
        if version != VERSION:
            raise OtherVersionError
        try:
            shown = x509.load_der_x509_certificate(self._socket.getpeercert(True) or b"")
            pem = "".join(sent).encode()
            return [shown, *(x509.load_pem_x509_certificates(pem) if pem else ())]
        except ValueError:
            raise ConnectionError("a malformed certificate") from None

    async def send(self, *words: str) -> None:
        body = json.dumps(words).encode()
        rest = len(body).to_bytes(_LENGTH_BYTES) + body
        while rest:
            rest = rest[await self._when_ready(partial(self._socket.send, rest)) :]

    async def receive(self) -> list[str]:
        body = await self._read(int.from_bytes(await self._read(_LENGTH_BYTES)))
        try:
            words = json.loads(body)
        except (ValueError, RecursionError):
            words = None
        if not (isinstance(words, list) and words and all(isinstance(w, str) for w in words)):
            raise ConnectionError("a malformed message")
        return words

    async def bare(self) -> socket.socket:
        """End TLS, as the other end must do too, and hand over the socket."""
        await self._when_ready(self._socket.unwrap)
        plain = socket.socket(fileno=self._socket.detach())
        plain.setblocking(False)
        return plain

    def close(self) -> None:
        self._socket.close()

    async def _read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (more := await self._when_ready(partial(self._socket.recv, count - len(data)))):
                raise ConnectionError("the connection was closed")
            data += more
        return data

    async def _when_ready(self, operation: Callable[[], Result]) -> Result:
        loop, descriptor = asyncio.get_running_loop(), self._socket.fileno()
        while True:
            try:
                return operation()
            except ssl.SSLWantReadError:
                watch, unwatch = loop.add_reader, loop.remove_reader
            except ssl.SSLWantWriteError:
                watch, unwatch = loop.add_writer, loop.remove_writer
            ready = asyncio.Event()
            watch(descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                unwatch(descriptor)

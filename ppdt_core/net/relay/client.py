"""The relay as a party or a miner dials it, and what to say when that fails."""

import asyncio
import socket
import ssl
import time
from collections.abc import AsyncIterator, Collection, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import uvloop

from ppdt_core.errors import ConfigError, PartyLostError, PpdtError, RefusedError
from ppdt_core.net.relay import proxy
from ppdt_core.net.relay.line import OPENING_SECONDS, Line, OtherVersionError, Tls, Word
from ppdt_core.net.trust import Trust

Result = TypeVar("Result")

LONGEST_REDIAL_SECONDS = 10
_LOOK_SECONDS = 4
_NOTICE_SECONDS = 2  # for the relay to find that its topology has changed
_POLL_SECONDS = 0.25


class State(NamedTuple):
    """The times are by this machine's monotonic clock."""

    started: float
    changed: float  # when it last took a topology
    attending: Collection[str]


class Relay:
    """It must show the certificate of one of `miners`. `me` is the name of whoever dials."""

    def __init__(
        self, address: str, me: str, certificate: Path, key: Path, miners: Sequence[Trust]
    ) -> None:
        self.address, self.me = address, me
        self._tls = Tls(certificate, key, miners, serving=False)

    def __str__(self) -> str:
        return f"the relay at {self.address}"

    @asynccontextmanager
    async def asked(
        self, *request: str, seconds: float = OPENING_SECONDS
    ) -> AsyncIterator[tuple[Line, list[str]]]:
        """A new line, and the relay's reply to the request. Any failure is a `PpdtError`."""
        try:
            async with asyncio.timeout(seconds) as deadline:
                host, _ = proxy.host_and_port(self.address)
                with (
                    await proxy.connect(self.address) as plain,
                    closing(Line(plain, self._tls, host)) as line,
                ):
                    await line.shake_hands()
                    if not self._tls.name_of(await line.await_greeting()):
                        raise ssl.SSLCertVerificationError
                    await line.greet()
                    await line.send(*request)
                    if (reply := await line.receive())[0] == Word.REFUSED:
                        raise self._refusal(" ".join(reply[1:]))
                    deadline.reschedule(None)
                    yield line, reply
        except (OSError, UnicodeError) as error:  # the second if the host is no DNS name
            raise self._fault(error) from None

    async def joined(self, *request: str) -> socket.socket:
        """Make a call or answer one. The socket then leads to the other end."""
        async with self.asked(*request) as (line, _), asyncio.timeout(OPENING_SECONDS):
            return await line.bare()

    async def look(self) -> State:
        async with self.asked(Word.LOOK, seconds=_LOOK_SECONDS) as (_, reply):
            match reply:
                case [Word.STATE, age, unchanged, *attending]:
                    with suppress(ValueError):
                        now = time.monotonic()
                        return State(now - float(age), now - float(unchanged), attending)
            raise OtherVersionError

    def await_parties(self, names: Collection[str]) -> None:
        """Give the parties time to dial again, if the relay has only just begun to admit them."""
        began, redialling = time.monotonic(), LONGEST_REDIAL_SECONDS + _LOOK_SECONDS
        with suppress(PpdtError):  # Each call will fail too, and say why.
            while not set(names) <= set((state := _blocking(self.look())).attending):
                changed = min(state.changed, began + _NOTICE_SECONDS)
                if time.monotonic() > max(began + _NOTICE_SECONDS, changed + redialling):
                    return
                time.sleep(_POLL_SECONDS)

    def why_unreachable(self, name: str) -> PpdtError | None:
        """What keeps the relay from putting a call through to a party, if anything does."""
        try:
            _blocking(self._try_to_call(name))
        except PpdtError as error:
            return error
        return None

    def why_lost(self, since: float) -> PpdtError | None:
        """The relay's fault in the loss of a connection that worked at that monotonic time."""
        try:
            if _blocking(self.look()).started < since:
                return None
            what = "it was restarted"
        except PartyLostError:
            what = "it has stopped, frozen or been cut off"
        except PpdtError as refusal:
            return refusal
        return PartyLostError(
            f"{self.me} lost {self}: {what}.",
            fix="The analyst must keep `ppdt-miner relay` running. The sites reconnect by "
            "themselves.",
            shareable=True,
        )

    async def _try_to_call(self, name: str) -> None:
        if name not in (await self.look()).attending:
            raise PartyLostError(
                f"{name} is not connected to {self}.",
                fix=f"Check that {name}'s daemon is running, and that its party.yaml and the "
                "relay's topology name each other. The daemon's log says why it cannot connect.",
                shareable=True,
            )
        (await self.joined(Word.CALL, name)).close()

    def _refusal(self, reason: str) -> PpdtError:
        return PartyLostError(
            f"The relay at {self.address} turned {self.me} away: {reason[:200]}.",
            fix="Try again. If that fails, the relay's log and the daemon's say more.",
            shareable=True,
        )

    def _fault(self, error: Exception) -> PpdtError:
        where = f"The relay at {self.address}"
        if isinstance(error, OtherVersionError):
            return ConfigError(
                f"{where} runs another release than {self.me}.",
                fix="Install the same release for the relay, the miner and every daemon.",
                shareable=True,
            )
        if isinstance(error, ssl.SSLCertVerificationError):
            return PartyLostError(
                f"{where} does not show a valid certificate of a miner that {self.me} trusts.",
                fix="Check the address, and the miner's certificate. A proxy that inspects TLS "
                "must exempt the relay's address.",
                shareable=True,
            )
        if isinstance(error, ssl.SSLError) and "ALERT" in (error.reason or ""):
            return RefusedError(
                f"{where} does not accept the certificate of {self.me}.",
                fix="The certificate must be in date, and in the topology that the relay runs on.",
                shareable=True,
            )
        way, fix = "", "Check that `ppdt-miner relay` is running, the address, and any firewall."
        if proxy.has_proxy(self.address):
            way, fix = " through its proxy", f"{fix} Check https_proxy and no_proxy too."
        return PartyLostError(
            f"{self.me} cannot reach {self}{way}: {_in_words(error)}.", fix=fix, shareable=True
        )


def _in_words(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return "the TLS connection broke off"
    return getattr(error, "strerror", None) or str(error) or "no answer"


def _blocking(work: Coroutine[Any, Any, Result]) -> Result:
    """On a thread of its own, since the caller's may run an event loop, as a notebook's does."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: uvloop.run(work)).result()

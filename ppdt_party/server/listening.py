"""Where the daemon can be reached, and how that follows a change of party.yaml."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import grpc

from ppdt_core.errors import ConfigError
from ppdt_core.net.channels import CONNECT_SECONDS, SERVER_OPTIONS
from ppdt_party.server.relay_link import RelayLink
from ppdt_party.server.setup import Setup

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class PortTakenError(ConfigError):
    """The daemon cannot bind an address."""


class Listener:
    """gRPC cannot give a running server another port, so a new address gets a new server."""

    def __init__(
        self,
        add_services: Callable[[grpc.aio.Server], None],
        newest: Callable[[], Setup],
        until_idle: Callable[[], Awaitable[None]],
    ) -> None:
        """`newest` is called on gRPC's threads. `until_idle` waits until no run is open."""
        self._add_services, self._newest, self._until_idle = add_services, newest, until_idle
        self._address: str | None = None
        self._servers: dict[str, grpc.aio.Server] = {}
        self._relay = RelayLink()
        self._for_courier: str | None = None  # an address that stays open, once it is needed
        self._tasks: set[asyncio.Task[Any]] = set()

    async def follow(self, setup: Setup) -> None:
        """Listen where `setup` says. If that fails, the daemon still listens where it did."""
        if setup.config.relay and not self._for_courier:
            self._for_courier = self._relay.claim_socket(setup.config)
            await asyncio.shield(self._open(self._for_courier, setup))
        await self._follow_port(setup)
        await self._relay.follow(setup.config, setup.identity)

    async def stop(self) -> None:
        """This cancels every call, and so every run and query."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*(server.stop(grace=None) for server in self._servers.values()))
        self._relay.stop()

    async def _follow_port(self, setup: Setup) -> None:
        new = setup.config.listen
        if new == self._address:
            return
        if new and new not in self._servers:
            try:
                await asyncio.shield(self._open(new, setup))
            except PortTakenError:
                if not (own := [each for each in self._servers if _port(each) == _port(new)]):
                    raise
                # As from 127.0.0.1:7001 to 0.0.0.0:7001, where the daemon itself has the port.
                old, self._address = self._address, new
                log.info("The daemon moves to %s once no run is open.", new)
                moving = self._in_background(self._rebind(own[0], new, setup))
                await asyncio.wait([moving], timeout=1)
                if moving.done() and not moving.result():
                    self._address = old
                    raise
                return
        self._address = new
        self._in_background(self._close_others())

    async def _open(self, address: str, setup: Setup) -> None:
        server = grpc.aio.server(options=SERVER_OPTIONS)
        self._add_services(server)
        try:
            server.add_secure_port(address, self._credentials(setup))
        except RuntimeError:
            raise PortTakenError(
                f"Cannot listen on {address}: the port is in use, or the address is not this "
                "machine's.",
                fix="Stop the other program, or change `listen` in party.yaml.",
            ) from None
        self._servers[address] = server
        await server.start()

    async def _rebind(self, old: str, new: str, setup: Setup) -> bool:
        await self._until_idle()
        if new != self._address or old not in self._servers:  # Another change came meanwhile.
            return True
        await self._servers.pop(old).stop(grace=CONNECT_SECONDS)
        try:
            await self._open(new, setup)
        except PortTakenError as error:
            log.error("The daemon stays on %s. %s", old, error)
            self._address = old
            await self._open(old, setup)
            return False
        return True

    async def _close_others(self) -> None:
        """The runs under way came in by an earlier address, and their next steps will too."""
        await self._until_idle()
        wanted = self._address
        if wanted is None or wanted in self._servers:
            for address in self._servers.keys() - {wanted, self._for_courier}:
                if server := self._servers.pop(address, None):
                    await server.stop(grace=CONNECT_SECONDS)
                    log.info("The daemon no longer listens on %s.", address)

    def _credentials(self, first: Setup) -> grpc.ServerCredentials:
        """gRPC asks before every handshake, so a new certificate counts from its first call."""
        in_use = _certificates(first)

        def if_changed() -> grpc.ServerCertificateConfiguration | None:
            nonlocal in_use
            earlier, in_use = in_use, _certificates(self._newest())
            return None if in_use == earlier else grpc.ssl_server_certificate_configuration(*in_use)

        initial = grpc.ssl_server_certificate_configuration(*in_use)
        return grpc.dynamic_ssl_server_credentials(
            initial,
            if_changed,  # type: ignore[arg-type]  # gRPC takes None to mean no change.
            require_client_authentication=True,
        )

    def _in_background(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task


def _certificates(setup: Setup) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """The daemon's own key and chain, and the roots that it accepts."""
    return [setup.identity.pem()], setup.callers.trusted()


def _port(address: str) -> str:
    return address.rpartition(":")[2]

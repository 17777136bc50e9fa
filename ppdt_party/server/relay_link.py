"""The daemon's side of its courier, the process that connects it to the relay."""

import asyncio
import fcntl
import logging
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from ppdt_core.errors import ConfigError
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import Identity
from ppdt_core.net.relay import courier
from ppdt_core.net.relay.tunnels import Tunnels, unused_socket_folder
from ppdt_core.net.trust import Trust

log = logging.getLogger(__name__)

_POINTER = "socket"  # in the state folder, with the path of the running daemon's socket
_RESTART_SECONDS = 1

_socket_folder = cache(unused_socket_folder)


def tunnels_of(config: PartyConfig) -> Tunnels | None:
    """Where this process's courier will listen. Nothing is started."""
    return Tunnels(orders.dialled(), _socket_folder()) if (orders := _orders(config)) else None


def local_address(config: PartyConfig) -> str:
    """Where a command on this machine finds the running daemon."""
    if config.listen:
        return config.listen.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
    path = config.state / _POINTER  # Until a daemon has written it, nothing answers there either.
    with suppress(OSError, ValueError):
        path = Path(path.read_text("utf-8"))
    return f"unix:{path.absolute()}"


class RelayLink:
    """The courier is started when a configuration first names a relay, and ends with the daemon."""

    def __init__(self) -> None:
        self._held = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        self._keeping: asyncio.Task[None] | None = None
        self._in_force: tuple[bytes, object] = (courier.NO_ORDERS, None)
        self._telling = asyncio.Lock()

    def claim_socket(self, config: PartyConfig) -> str:
        """The address that the daemon must serve for the courier.

        No port keeps a second daemon from using the same ledger, so a lock does.
        """
        path = _socket_folder() / courier.DAEMON_SOCKET
        try:
            config.state.mkdir(parents=True, exist_ok=True)
            pointer = self._held.enter_context((config.state / _POINTER).open("a"))
            fcntl.flock(pointer, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.parent.mkdir(mode=0o700)
            pointer.truncate(0)
            print(path, end="", file=pointer, flush=True)
        except BlockingIOError:
            self._held.close()
            raise ConfigError(
                f"Another daemon is using {config.state}.", fix="Stop it, or leave it to serve."
            ) from None
        except OSError as error:
            self._held.close()
            raise ConfigError(
                f"Cannot write {error.filename or config.state}: {error.strerror}.",
                fix="The daemon must be able to write to its `state` folder, and to TMPDIR.",
            ) from None
        return f"unix:{path}"

    async def follow(self, config: PartyConfig, identity: Identity) -> None:
        orders = _orders(config)
        # A renewed certificate has the old one's path, so the orders alone would not show it.
        wanted = (orders.to_line(), identity.chain) if orders else (courier.NO_ORDERS, None)
        if wanted != self._in_force:
            self._in_force = wanted
            await asyncio.shield(self._tell())
            self._keeping = self._keeping or asyncio.create_task(self._keep_alive())

    def stop(self) -> None:
        if self._keeping:
            self._keeping.cancel()
        self._end_process()
        self._held.close()

    async def _tell(self) -> None:
        """Returns once the courier listens for every peer, or has died."""
        async with self._telling:
            await asyncio.to_thread(self._give_orders)

    def _give_orders(self) -> None:
        if self._process is None or self._process.poll() is not None:
            self._end_process()
            # -P keeps a folder named like a module, in the working directory, off the path.
            command = [sys.executable, "-P", "-m", courier.__name__, str(_socket_folder())]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with suppress(BrokenPipeError, ValueError):  # the second if the daemon is stopping
            self._process.stdin.write(self._in_force[0])
            self._process.stdin.flush()
            self._process.stdout.readline()

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(_RESTART_SECONDS)
            if self._process and self._process.poll() is not None:
                log.warning("The courier to the relay has stopped, and is started again.")
                await self._tell()

    def _end_process(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:  # which closes its input, and waits
                pass


def _orders(config: PartyConfig) -> courier.Orders | None:
    if not config.relay:
        return None
    miners, peers = list(map(Trust.of, config.miners)), [peer.name for peer in config.peers]
    return courier.Orders(config.relay, config.name, config.certificate, config.key, miners, peers)

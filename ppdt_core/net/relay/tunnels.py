"""Local sockets that lead to parties through the relay. gRPC dials them as it would a daemon."""

import asyncio
import hashlib
import secrets
import shutil
import socket
import tempfile
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import uvloop

from ppdt_core.errors import ConfigError, PpdtError
from ppdt_core.net.relay.accepting import accept_all
from ppdt_core.net.relay.client import Relay
from ppdt_core.net.relay.line import Word
from ppdt_core.net.relay.splice import splice

_LONGEST_FOLDER = 80  # in bytes. The path of a socket may have little more than 100.


class Tunnels(NamedTuple):
    """One socket for each party, in a folder that only this user can enter."""

    relay: Relay
    folder: Path

    def entrance(self, name: str) -> Path:
        return self.folder / hashlib.sha256(name.encode()).hexdigest()[:16]

    def listen(self, name: str) -> socket.socket:
        listener = socket.socket(socket.AF_UNIX)
        self.entrance(name).unlink(missing_ok=True)  # which a courier that was killed has left
        listener.bind(str(self.entrance(name)))
        listener.listen()
        return listener

    async def carry(self, name: str, caller: socket.socket) -> None:
        # gRPC sees a closed socket, and its `Route` then asks the relay why.
        with caller, suppress(PpdtError), await self.relay.joined(Word.CALL, name) as far:
            await splice(caller, far)


def unused_socket_folder() -> Path:
    """It is not yet made."""
    folder = Path(tempfile.gettempdir(), f"ppdt-{secrets.token_hex(6)}")
    if len(bytes(folder)) > _LONGEST_FOLDER:
        raise ConfigError(
            f"The path of {folder.parent} is too long for the sockets that lead to the relay.",
            fix="Set TMPDIR to a shorter one.",
        )
    return folder


class TunnelThread:
    """Keeps tunnels open for a process that mostly waits, as the miner does."""

    def __init__(self, relay: Relay, names: Collection[str]) -> None:
        self.tunnels = Tunnels(relay, unused_socket_folder())
        self.tunnels.folder.mkdir(mode=0o700)
        listeners = {name: self.tunnels.listen(name) for name in names}
        self._loop = uvloop.new_event_loop()
        self._serving = self._loop.create_task(self._serve(listeners))
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._serving.cancel)
        shutil.rmtree(self.tunnels.folder, ignore_errors=True)

    def _run(self) -> None:
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._serving)
        self._loop.close()

    async def _serve(self, listeners: dict[str, socket.socket]) -> None:
        async with asyncio.TaskGroup() as tasks:
            for name, listener in listeners.items():
                tasks.create_task(accept_all(listener, tasks, partial(self.tunnels.carry, name)))

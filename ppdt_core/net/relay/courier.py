"""The process that keeps a daemon connected to the relay, and carries its bytes both ways.

It is apart from the daemon because it is Python. Inside the daemon, every message would wait for
the run's thread to release the interpreter, and so would the pings by which a party is judged.

Its argument is a folder for sockets, in which the daemon listens. Each line of its input is a set
of `Orders`, which it acknowledges with a line. When the input ends, it removes the folder and
stops.
"""

import asyncio
import json
import logging
import os
import secrets
import shutil
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import uvloop
from cryptography import x509

from ppdt_core.errors import PpdtError
from ppdt_core.logs import log_to_stderr
from ppdt_core.net.relay.accepting import accept_all, allow_many_sockets
from ppdt_core.net.relay.client import LONGEST_REDIAL_SECONDS, Relay
from ppdt_core.net.relay.line import SILENCE_SECONDS, Word
from ppdt_core.net.relay.splice import splice
from ppdt_core.net.relay.tunnels import Tunnels
from ppdt_core.net.trust import Trust, to_pem

log = logging.getLogger(__name__)

DAEMON_SOCKET = "daemon"
NO_ORDERS = b"null\n"  # when the configuration no longer names a relay
_FIRST_TRY_SECONDS = 2
_FIRST_REDIAL_SECONDS = 0.25
_MOST_ORDER_BYTES = 16 << 20
_MOST_ANSWERS = 4_096  # at once, whatever the relay asks for


class Orders(NamedTuple):
    relay: str
    me: str
    certificate: Path
    key: Path
    miners: Sequence[Trust]
    peers: Sequence[str]

    def dialled(self) -> Relay:
        return Relay(self.relay, self.me, self.certificate, self.key, self.miners)

    def to_line(self) -> bytes:
        miners = [
            [
                each.name,
                each.dns_name,
                to_pem(each.pinned).decode(),
                to_pem(each.authorities).decode(),
            ]
            for each in self.miners
        ]
        return json.dumps(self._asdict() | {"miners": miners}, default=str).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> Self:
        def read(pem: str) -> tuple[x509.Certificate, ...]:
            return tuple(x509.load_pem_x509_certificates(pem.encode())) if pem else ()

        fields = json.loads(line)
        fields["miners"] = [
            Trust(name, dns_name, read(pinned), read(authorities))
            for name, dns_name, pinned, authorities in fields["miners"]
        ]
        return cls(**fields | {each: Path(fields[each]) for each in ("certificate", "key")})


class Courier:
    def __init__(self, folder: Path, tasks: asyncio.TaskGroup) -> None:
        self._folder, self._tasks = folder, tasks
        self._tunnels: Tunnels
        self._peers: set[str] = set()
        self._attending: asyncio.Task[None] | None = None
        self._answers = 0

    async def follow(self, orders: Orders | None) -> None:
        """Connections that are open stay so, since a run may be using them.

        It waits a little for the relay, so that a daemon which says that it listens can be called.
        """
        if orders is None:
            if self._attending:
                self._attending.cancel()
            return
        self._tunnels = Tunnels(orders.dialled(), self._folder)
        for name in set(orders.peers) - self._peers:
            self._peers.add(name)
            carry = partial(self._carry, name)
            self._tasks.create_task(accept_all(self._tunnels.listen(name), self._tasks, carry))
        earlier, tried = self._attending, asyncio.Event()
        self._attending = self._tasks.create_task(self._keep_attending(self._tunnels.relay, tried))
        with suppress(TimeoutError):
            await asyncio.wait_for(tried.wait(), _FIRST_TRY_SECONDS)
        if earlier:  # only now, so that no call is missed in between
            earlier.cancel()

    async def _carry(self, name: str, caller: socket.socket) -> None:
        await self._tunnels.carry(name, caller)

    async def _keep_attending(self, relay: Relay, tried: asyncio.Event) -> None:
        pause, last_fault = _FIRST_REDIAL_SECONDS, ""
        while True:
            try:
                async with relay.asked(Word.ATTEND) as (line, _):
                    log.info("%s is connected to %s.", relay.me, relay)
                    tried.set()
                    last_fault = ""
                    while True:
                        match await asyncio.wait_for(line.receive(), SILENCE_SECONDS):
                            case [Word.RING, ticket] if self._answers < _MOST_ANSWERS:
                                self._answers += 1
                                self._tasks.create_task(self._answer(relay, ticket))
                            case [Word.BEAT]:
                                pause = _FIRST_REDIAL_SECONDS  # The line has lasted.
                                await asyncio.wait_for(line.send(Word.BEAT), SILENCE_SECONDS)
            except PpdtError as fault:
                if str(fault) != last_fault:
                    log.warning("%s It keeps trying.", last_fault := str(fault))
            tried.set()
            # At random, so that the sites do not all come back at once.
            await asyncio.sleep(secrets.SystemRandom().uniform(pause / 2, pause))
            pause = min(2 * pause, LONGEST_REDIAL_SECONDS)

    async def _answer(self, relay: Relay, ticket: str) -> None:
        """A call can lead nowhere but to the daemon, which admits only whom it trusts."""
        try:
            with (
                suppress(OSError),  # The daemon is stopping.
                await relay.joined(Word.ANSWER, ticket) as far,
                socket.socket(socket.AF_UNIX) as daemon,
            ):
                daemon.setblocking(False)
                path = str(self._folder / DAEMON_SOCKET)
                await asyncio.get_running_loop().sock_connect(daemon, path)
                await splice(far, daemon)
        except PpdtError as fault:
            log.warning("A call was missed. %s", fault)
        finally:
            self._answers -= 1


async def _serve(folder: Path) -> None:
    orders = asyncio.StreamReader(_MOST_ORDER_BYTES)
    reading = partial(asyncio.StreamReaderProtocol, orders)
    await asyncio.get_running_loop().connect_read_pipe(reading, sys.stdin)
    async with asyncio.TaskGroup() as tasks:
        courier = Courier(folder, tasks)
        while line := await orders.readline():
            await courier.follow(None if line == NO_ORDERS else Orders.from_line(line))
            with suppress(BrokenPipeError):  # The daemon has died, so the input has ended too.
                os.write(sys.stdout.fileno(), b"\n")
        shutil.rmtree(folder, ignore_errors=True)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()


if __name__ == "__main__":
    # A terminal or systemd signals the whole group. The daemon decides when this process ends.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    log_to_stderr()
    allow_many_sockets()
    uvloop.run(_serve(Path(sys.argv[1])))

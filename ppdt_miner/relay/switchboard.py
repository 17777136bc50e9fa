"""Who is connected to the relay, and what each of them may ask of it."""

import asyncio
import logging
import secrets
import socket
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from cryptography import x509

from ppdt_core.net.relay.line import (
    BEAT_SECONDS,
    OPENING_SECONDS,
    SILENCE_SECONDS,
    Line,
    Tls,
    Word,
)
from ppdt_core.net.relay.splice import splice

log = logging.getLogger(__name__)

MOST_OPENINGS = 512  # connections that have not yet been given what they ask for
MOST_CALLS = 64  # from one caller to one party. A run or a command takes two.
_RING_SECONDS = OPENING_SECONDS - 2  # so that the caller is still there to be told

Task = asyncio.Task[Any]


class _Member(NamedTuple):
    name: str
    chain: Sequence[x509.Certificate]


class _Attendance(NamedTuple):
    task: Task
    messages: asyncio.Queue[list[str]]  # as many as there are calls, at most


class Switchboard:
    """It dials nobody: a call can reach only a party that has itself connected.

    Each connection has a task, and cancelling that task closes it.
    """

    def __init__(self, miner: str, tls: Tls) -> None:
        self._miner, self._tls = miner, tls
        self._started = self._changed = time.monotonic()
        self._openings: dict[Task, str] = {}  # with their source addresses, the oldest first
        self._members: dict[Task, list[_Member]] = {}  # at the ends of each task's connections
        self._attending: dict[str, _Attendance] = {}
        self._ringing: dict[tuple[str, str], asyncio.Future[socket.socket]] = {}
        self._calls: Counter[tuple[str, str]] = Counter()

    def admit_only(self, miner: str, tls: Tls) -> None:
        """Take a changed topology. Only those whom it no longer lists lose their connections."""
        self._miner, self._tls, self._changed = miner, tls, time.monotonic()
        for task, members in self._members.items():
            if any(tls.name_of(each.chain) != each.name for each in members):
                task.cancel()

    async def serve(self, connection: socket.socket) -> None:
        task = asyncio.current_task()
        assert task is not None
        try:
            with connection, suppress(OSError):
                self._begin_opening(task, connection.getpeername()[0])
                with closing(Line(connection, self._tls)) as line:
                    await self._serve(task, line)
        except Exception:
            log.exception("Unexpected failure.")  # which must not end the others' connections
        finally:
            self._openings.pop(task, None)
            self._members.pop(task, None)

    def _begin_opening(self, task: Task, source: str) -> None:
        """If there is no room, the source with the most loses its oldest: a flood hurts itself."""
        if len(self._openings) >= MOST_OPENINGS:
            [(greediest, _)] = Counter(self._openings.values()).most_common(1)
            oldest = next(each for each, its in self._openings.items() if its == greediest)
            del self._openings[oldest]
            oldest.cancel()
        self._openings[task] = source

    async def _serve(self, task: Task, line: Line) -> None:
        async with asyncio.timeout(OPENING_SECONDS):
            await line.shake_hands()
            await line.greet()
            chain = await line.await_greeting()
            request = await line.receive()
            if not (name := self._tls.name_of(chain)):
                await line.send(Word.REFUSED, "its topology does not list that certificate")
                return
            self._members[task] = [_Member(name, chain)]
        match request:
            case [Word.ATTEND] if name != self._miner:
                await self._attend(task, name, line)
            case [Word.CALL, party]:
                await self._call(task, name, party, line)
            case [Word.ANSWER, ticket] if (name, ticket) in self._ringing:
                await self._answer(self._ringing.pop((name, ticket)), line)
            case [Word.LOOK]:
                ages = [f"{time.monotonic() - each:.3f}" for each in (self._started, self._changed)]
                await line.send(Word.STATE, *ages, *self._attending)
            case _:
                await line.send(Word.REFUSED, "it has no place for that request")

    async def _attend(self, task: Task, party: str, line: Line) -> None:
        """The party's name is its certificate's. Its newest line wins, as a cut can be silent."""
        self._openings.pop(task, None)
        if earlier := self._attending.get(party):
            earlier.task.cancel()
        own = self._attending[party] = _Attendance(task, asyncio.Queue())
        log.info("%s is connected.", party)
        try:
            await line.send(Word.JOINED)
            async with asyncio.TaskGroup() as both:
                both.create_task(_send_each(line, own.messages))
                both.create_task(_beat(line, own.messages))
        except* OSError:
            pass
        finally:
            if self._attending.get(party) is own:
                del self._attending[party]
                log.info("%s is no longer connected.", party)

    async def _call(self, task: Task, caller: str, party: str, line: Line) -> None:
        if party not in self._attending:
            await line.send(Word.REFUSED, "that party is not connected")
            return
        if self._calls[caller, party] >= MOST_CALLS:
            await line.send(Word.REFUSED, f"it has {MOST_CALLS} connections to {party} already")
            return
        self._openings.pop(task, None)
        self._members[task] += self._members[self._attending[party].task]
        self._calls[caller, party] += 1
        ticket, answered = secrets.token_hex(16), asyncio.get_running_loop().create_future()
        self._ringing[party, ticket] = answered
        try:
            self._attending[party].messages.put_nowait([Word.RING, ticket])
            await asyncio.wait([answered], timeout=_RING_SECONDS)
            if not answered.done():
                await line.send(Word.REFUSED, f"{party} does not answer")
                return
            with await _joined(line) as near:
                await splice(near, answered.result())
        finally:
            self._calls[caller, party] -= 1
            self._ringing.pop((party, ticket), None)
            if not answered.cancel():
                answered.result().close()

    async def _answer(self, answered: asyncio.Future[socket.socket], line: Line) -> None:
        far = await _joined(line)
        if answered.cancelled():
            far.close()
        else:
            answered.set_result(far)


async def _joined(line: Line) -> socket.socket:
    async with asyncio.timeout(OPENING_SECONDS):
        await line.send(Word.JOINED)
        return await line.bare()


async def _send_each(line: Line, messages: asyncio.Queue[list[str]]) -> None:
    while True:
        await asyncio.wait_for(line.send(*await messages.get()), SILENCE_SECONDS)


async def _beat(line: Line, messages: asyncio.Queue[list[str]]) -> None:
    """The party echoes each beat. To be silent, or to speak unasked, ends its line."""
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(line.receive(), BEAT_SECONDS)
            raise ConnectionError
        messages.put_nowait([Word.BEAT])
        await asyncio.wait_for(line.receive(), SILENCE_SECONDS - BEAT_SECONDS)

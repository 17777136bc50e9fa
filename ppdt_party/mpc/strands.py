"""Several protocols at once over one link, in the rounds of the longest.

Each runs on a *strand*: a `Link` of its own, whose messages carry its number. A strand that must
wait lets the others run, so their messages travel together, and one computes while another's are
under way. Within a strand everything happens in its usual order. Across strands the order depends
on when messages arrive, so two strands must never draw from one stream: each needs its own engine.

`Link.side_by_side` is for the parts of one computation, which share an engine and move in step.

Messages for a strand that is behind must be set aside, or they would hold up the others. So each
strand paces its sender, which keeps no more under way than a link's own queues would take.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

from ppdt_party.mpc.link import Hidden, Link, Message, SharedTransport, out_of_step

Result = TypeVar("Result")

PARCEL_BYTES = 16 << 20
PARCELS_UNDER_WAY = 2
_MESSAGE_OVERHEAD = 256  # so that empty messages fill a parcel too


@dataclass
class _Parcels:
    """Counts messages in parcels, each of which ends with the message that fills it."""

    full: int = 0
    _bytes: int = 0

    def add(self, message: Message) -> bool:
        """Returns whether the message ends a parcel."""
        self._bytes += sum(map(len, message.parts)) + _MESSAGE_OVERHEAD
        if self._bytes < PARCEL_BYTES:
            return False
        self.full, self._bytes = self.full + 1, 0
        return True


@dataclass
class _Flow:
    """One strand's traffic with one peer."""

    sent: _Parcels = field(default_factory=_Parcels)
    confirmed: int = 0  # how many of those the peer has used
    arrived: _Parcels = field(default_factory=_Parcels)
    used: _Parcels = field(default_factory=_Parcels)
    unread: deque[Message] = field(default_factory=deque)


class _Strand:
    """The `Transport` of one strand. Where it would block, it passes the turn on."""

    def __init__(self, number: int, trunk: Link, transport: SharedTransport) -> None:
        self._transport = transport
        self.link = trunk.branch(number, self)
        self.flows: defaultdict[str, _Flow] = defaultdict(_Flow)
        self.can_go_on: Callable[[], bool] = lambda: True
        self.awaited: str | None = None  # the peer whose message it is waiting for
        self._task: greenlet | None = None
        self._suspended: greenlet | None = None  # the task, or one that it runs side by side

    def put(self, peer: str, message: Message) -> None:
        flow = self.flows[peer]
        if message.step != Hidden.PACING:
            self._wait_for(peer, lambda: flow.sent.full - flow.confirmed < PARCELS_UNDER_WAY)
            flow.sent.add(message)
        self._wait_until(lambda: self._transport.has_room(peer))
        self._transport.put(peer, message)

    def get(self, peer: str) -> Message:
        flow = self.flows[peer]
        self._wait_for(peer, lambda: bool(flow.unread))
        message = flow.unread.popleft()
        if flow.used.add(message):
            self.link.send(peer, Hidden.PACING)
        return message

    def is_ready(self, peer: str) -> bool:
        """Always, so that the link leaves its chores until no strand has anything better to do."""
        return True

    def check_alive(self) -> None:
        self._transport.check_alive()

    def deliver(self, peer: str, message: Message) -> None:
        flow = self.flows[peer]
        if message.step == Hidden.PACING:
            flow.confirmed += 1
            return
        if flow.arrived.full - flow.used.full >= PARCELS_UNDER_WAY:
            raise out_of_step(peer, "more than there is room for")
        flow.arrived.add(message)
        flow.unread.append(message)

    def begin(self, work: Callable[[], object]) -> None:
        self._task = self._suspended = greenlet(work)
        self.can_go_on = lambda: True

    def take_turn(self) -> tuple[bool, Any]:
        """Run until the work must wait or has ended. Gives whether it has, and its result."""
        assert self._task is not None
        assert self._suspended is not None
        result = self._suspended.switch()
        return self._task.dead, result

    def end(self) -> None:
        """Unwind any unfinished work, which would keep a failed run's shares in memory."""
        task, self._task, self._suspended = self._task, None, None
        if task:
            task.throw()

    def _wait_for(self, peer: str, condition: Callable[[], bool]) -> None:
        """Only a message from `peer` can make the condition true."""
        self.awaited = peer
        self._wait_until(condition)
        self.awaited = None

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        if not condition():
            assert self._task is not None, "a strand's link is used only within `Strands.run`"
            self.can_go_on, self._suspended = condition, getcurrent()
            # The thread's own greenlet must not get into a variable: see `Link.exchange`.
            self._task.parent.switch()  # type: ignore[union-attr]


class Strands:
    """Every party of the run makes the same strands, and calls `run` at the same points."""

    def __init__(
        self,
        trunk: Link,
        transport: SharedTransport,
        parties: Collection[str],
        numbers: Collection[int],
    ) -> None:
        """`trunk` is the run's own link, which has the number 0, over its `transport`."""
        self._trunk, self._transport = trunk, transport
        self._peers = [party for party in parties if party != trunk.me]
        self._strands = {number: _Strand(number, trunk, transport) for number in numbers}
        self._round_of_peers = 0  # when they last finished
        self.links = [strand.link for strand in self._strands.values()]

    def run(self, work: Sequence[Callable[[], Result]]) -> list[Result]:
        """Do a piece of work on each of the `links`, and on no other. If one fails, all stop.

        Gives: each party, its word that it has finished. Learns: each party, that.

        A party reads nothing from a peer past that word, so whatever follows reaches the trunk.
        """
        trunk, sending = self._trunk, set(self._peers)
        sent_before = sum(link.bytes_sent for link in self.links)
        try:
            for strand, each in zip(self._strands.values(), work, strict=True):
                strand.link.round = trunk.round
                strand.begin(each)
            results = self._take_turns(sending)
        finally:
            for strand in self._strands.values():
                strand.end()
            trunk.bytes_sent += sum(link.bytes_sent for link in self.links) - sent_before
        trunk.round = max([trunk.round, *(link.round for link in self.links)])
        for peer in self._peers:
            while not self._transport.has_room(peer):
                self._sort_arrivals_or_wait(sending)
            trunk.send(peer, Hidden.PACING)
        while sending:
            self._sort_arrivals_or_wait(sending)
        trunk.round = max(trunk.round, self._round_of_peers)
        return results

    def close(self) -> None:
        """A strand and its link refer to each other, so their chores would linger in memory."""
        for link in self.links:
            link.chores.clear()

    def _take_turns(self, sending: set[str]) -> list[Any]:
        """`sending` are the peers that have not finished."""
        strands = self._strands.values()
        results: dict[_Strand, Any] = {}
        while unfinished := [strand for strand in strands if strand not in results]:
            has_moved = False
            for strand in unfinished:
                if strand.can_go_on():
                    has_moved = True
                    has_ended, result = strand.take_turn()
                    if has_ended:
                        results[strand] = result
            if has_moved or self._sort_arrivals(sending):
                continue
            waiting = {strand: strand.awaited for strand in unfinished if strand.awaited}
            for peer in set(waiting.values()) - sending:
                raise out_of_step(peer, "too few messages")
            if not any(chore() for strand in waiting for chore in strand.link.chores):
                self._transport.wait()
        return [results[strand] for strand in strands]

    def _sort_arrivals_or_wait(self, sending: set[str]) -> None:
        if not self._sort_arrivals(sending):
            self._transport.wait()

    def _sort_arrivals(self, sending: set[str]) -> bool:
        """Hand the messages that have come to their strands. Returns whether there were any."""
        found = False
        for peer in self._peers:
            while peer in sending and self._transport.is_ready(peer):
                found, message = True, self._transport.get(peer)
                if message.strand in self._strands:
                    self._strands[message.strand].deliver(peer, message)
                elif (message.strand, message.step) == (0, Hidden.PACING):
                    sending.remove(peer)
                    self._round_of_peers = max(self._round_of_peers, message.round)
                else:
                    raise out_of_step(peer, "a message for other work than this")
        return found

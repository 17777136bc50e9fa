"""What a protocol step needs of the network: ordered, tagged messages between named parties.

Every message states why it may be sent. Either it is `Hidden`, and tells its receiver nothing, or
it names its row of the catalogue. The party's outlet sees that statement before the message leaves.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate, islice
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from greenlet import getcurrent, greenlet
from numpy.typing import NDArray
from pydantic_core import to_json

from ppdt_core.disclosure.row import Disclosure
from ppdt_core.errors import RefusedError
from ppdt_core.settings import adapter

Scalar = TypeVar("Scalar", bound=np.generic)
Fact = TypeVar("Fact")

# Stands for the run's miner, whose name a link does not know. No party's name has a space.
THE_MINER = "the miner"


class Hidden(StrEnum):
    """Kinds of message that tell their receiver nothing."""

    SEED = "seed"  # fresh random bytes
    INPUT = "input"  # a value less a mask that the receiver does not know
    DEALT = "dealt"  # the dealer's value less the other holder's share of it
    MASKED = "masked"  # a holder's share plus its share of a fresh mask
    RESIDUES = "residues"  # any of the last three, modulo a column's number of bins
    TRANSFER = "transfer"  # a message of oblivious transfer, under pads that the receiver lacks
    CIPHERTEXT = "ciphertext"  # curve points under a key that the receiver does not have
    CORRECTION = "correction"  # of a point function, under a hash of the sender's secret seed
    PACING = "pacing"  # empty: the sender has caught up with a strand, or has finished them all


Step = Hidden | Disclosure


def tag_of(step: Step) -> str:
    """What a message is called on the wire and in the ledger."""
    return step if isinstance(step, Hidden) else step.topic


@dataclass(frozen=True)
class Message:
    step: str  # from `tag_of`
    round: int  # the length of the longest chain of messages that leads to this one
    parts: Sequence[bytes | memoryview]  # the payload, to be joined
    strand: int = 0  # see strands.py


class Transport(Protocol):
    def put(self, peer: str, message: Message) -> None: ...

    def get(self, peer: str) -> Message: ...

    def is_ready(self, peer: str) -> bool:
        """Whether `get` would return or raise at once."""

    def check_alive(self) -> None:
        """Raise if the run has failed. Long local work calls this, so as to stop early."""


class SharedTransport(Transport, Protocol):
    """One that several strands can share, since none of them need block in it."""

    def has_room(self, peer: str) -> bool:
        """Whether `put` would return or raise at once."""

    def wait(self) -> None:
        """Block until `is_ready` or `has_room` may have changed since this last returned."""


# Is given (step, receiver, bytes) for every message before it leaves, and raises to forbid it.
Audit = Callable[[Step, str, int], None]

# Does about a millisecond of work that depends on no data, and says whether there was any to do.
# It sends nothing, and how far it has got must change no message and no draw from a common stream.
Chore = Callable[[], bool]


class _Exchange(NamedTuple):
    """What one of the tasks of `Link.side_by_side` is waiting to swap."""

    peer: str
    step: Hidden
    arrays: Sequence[NDArray[Any]]


class Link:
    """One party's end of one run. It is not thread-safe, since a run's steps are sequential."""

    def __init__(
        self, me: str, transport: Transport, audit: Audit, rows: Collection[Disclosure] = ()
    ) -> None:
        """`rows` are the rows of the catalogue that apply to the run's job."""
        self.me = me
        self.strand = 0
        self.round = 0
        self.hides_round_from: Collection[str] = ()  # the peers whose messages say round 0
        self.is_relayed = False  # whether the miner's relay may see the lengths of messages
        self.bytes_sent = 0
        self.chores: list[Chore] = []  # These are done while an awaited message travels.
        self.check_alive = transport.check_alive
        self._transport = transport
        self._audit = audit
        self._rows = rows
        self._tasks: set[greenlet] = set()

    def branch(self, strand: int, transport: Transport) -> "Link":
        """The link of one strand. It passes the same audit, and hides as much as this one."""
        link = Link(self.me, transport, self._audit, self._rows)
        link.strand = strand
        link.hides_round_from, link.is_relayed = self.hides_round_from, self.is_relayed
        return link

    def applicable(self, *rows: Disclosure) -> Disclosure:
        """The first of these rows that applies to the job, for a step that several jobs share.

        If none applies, this gives the first, under which the outlet lets nothing leave.
        """
        return next((row for row in rows if row in self._rows), rows[0])

    def observe(self, row: Disclosure, value: object) -> None:
        """Is called with everything that this party learns from another, and does nothing.

        A test replaces it to record a party's view. The value is what the row describes: an opened
        secret or a sum, and not the shares or terms that it arrived as.
        """

    def send(self, peer: str, step: Step, *arrays: NDArray[Any]) -> None:
        """Send arrays as one message. They must not be changed afterwards."""
        parts = [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in arrays]
        size = sum(map(len, parts))
        self._audit(step, peer, size)
        self.bytes_sent += size
        round_told = 0 if peer in self.hides_round_from else self.round + 1
        self._transport.put(peer, Message(tag_of(step), round_told, parts, self.strand))

    def clear_for_miner(self, row: Disclosure) -> None:
        """Raise unless the miner may learn this row. Its bytes are counted with the reply."""
        self._audit(row, THE_MINER, 0)

    def receive(
        self, peer: str, step: Step, dtype: type[Scalar], shape: Sequence[int] | None = None
    ) -> NDArray[Scalar]:
        """The next message from `peer`, as a read-only array. It is flat if no shape is given."""
        array = self._next_array(peer, step, dtype, shape)
        if isinstance(step, Disclosure):
            self.observe(step, array)
        return array

    def receive_like(
        self, peer: str, step: Step, arrays: Sequence[NDArray[Any]]
    ) -> list[NDArray[Any]]:
        """The next message from `peer`, as arrays of the same types and shapes as these.

        This is for shares and masked values, which mean nothing alone, so it does not `observe`.
        """
        sizes = [array.nbytes for array in arrays]
        data = self._next_array(peer, step, np.uint8, (sum(sizes),))
        return [
            data[end - array.nbytes : end].view(array.dtype).reshape(array.shape)
            for array, end in zip(arrays, accumulate(sizes), strict=True)
        ]

    def exchange(self, peer: str, step: Hidden, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        """Swap arrays for the peer's arrays of the same shapes, in one round.

        With no arrays nothing is sent, but a task of `side_by_side` still waits for one round.
        """
        # The thread's own greenlet must not get into a variable, where a failed run's traceback
        # would keep it. When the thread ends, greenlet frees it if it sees no referrer, and it sees
        # none in garbage that is being collected. The collector would then crash the process.
        if getcurrent() in self._tasks and (parent := getcurrent().parent) is not None:
            received: list[NDArray[Any]] = parent.switch(_Exchange(peer, step, arrays))
            return received
        if not arrays:
            return []
        self.send(peer, step, *arrays)
        return self.receive_like(peer, step, arrays)

    def side_by_side(self, *functions: Callable[[], Any]) -> list[Any]:
        """Run independent tasks in as many rounds as the longest takes, and give their results.

        The tasks take turns in the order given. Each runs up to its next `exchange`, and then all
        those exchanges go as one message. All parties therefore draw their masks in the same order,
        and no mask is drawn twice. Use this only inside a `computation`, and not for shuffles,
        one-hots or lifting.
        """
        tasks = [greenlet(function) for function in functions]
        results: dict[greenlet, Any] = {}
        self._tasks.update(tasks)
        try:
            # A switch returns the task's next `_Exchange` or, once it has ended, its result.
            latest = {task: task.switch() for task in tasks}
            while True:
                results |= {task: value for task, value in latest.items() if task.dead}
                waiting = {task: value for task, value in latest.items() if not task.dead}
                if not waiting:
                    return [results[task] for task in tasks]
                answers = self._exchange_together(list(waiting.values()))
                latest = {
                    task: task.switch(answer) for task, answer in zip(waiting, answers, strict=True)
                }
        finally:
            self._tasks.difference_update(tasks)
            for task in tasks:
                if task:  # It is suspended, and would keep a failed run's shares in memory.
                    task.throw()

    def tell(self, peers: Iterable[str], row: Disclosure, fact: object) -> None:
        """Disclose a fact, as JSON, to each of `peers` except this party. They call `learn`."""
        encoded = np.frombuffer(to_json(fact), np.uint8)
        for peer in peers:
            if peer != self.me:
                self.send(peer, row, encoded)

    def learn(self, peer: str, row: Disclosure, kind: type[Fact]) -> Fact:
        """The fact that `peer` tells next, checked against its expected type."""
        encoded = self._next_array(peer, row, np.uint8, None).tobytes()
        try:
            fact: Fact = adapter(kind).validate_json(encoded)
        except ValueError:
            raise out_of_step(peer, f"an unreadable '{row.topic}' message") from None
        self.observe(row, fact)
        return fact

    def tell_each_other(
        self, group: Sequence[str], row: Disclosure, fact: Fact, kind: type[Fact]
    ) -> dict[str, Fact]:
        """Every member of `group` gives one fact, and learns all of them in the group's order."""
        self.tell(group, row, fact)
        return {peer: fact if peer == self.me else self.learn(peer, row, kind) for peer in group}

    def _next_array(
        self, peer: str, step: Step, dtype: type[Scalar], shape: Sequence[int] | None
    ) -> NDArray[Scalar]:
        while self.chores and not self._transport.is_ready(peer):
            if not any(chore() for chore in self.chores):
                break
        message = self._transport.get(peer)
        self.round = max(self.round, message.round)
        tag = tag_of(step)
        if message.step != tag or message.strand != self.strand:
            raise out_of_step(peer, f"another kind of message where '{tag}' was due")
        payload = b"".join(message.parts)
        count, spare_bytes = divmod(len(payload), np.dtype(dtype).itemsize)
        if spare_bytes or (shape is not None and count != math.prod(shape)):
            raise out_of_step(peer, f"a '{tag}' message of the wrong size")
        return np.frombuffer(payload, dtype).reshape((count,) if shape is None else shape)

    def _exchange_together(self, exchanges: Sequence[_Exchange]) -> list[list[NDArray[Any]]]:
        """Make several exchanges as one. They must all have the same peer and step."""
        ((peer, step),) = {(each.peer, each.step) for each in exchanges}
        own = [array for each in exchanges for array in each.arrays]
        received = iter(self.exchange(peer, step, *own))
        return [list(islice(received, len(each.arrays))) for each in exchanges]


def out_of_step(peer: str, problem: str) -> RefusedError:
    return RefusedError(
        f"{peer} sent {problem}.",
        fix="Check that every party runs the same version of ppdt, then start again.",
        shareable=True,
    )

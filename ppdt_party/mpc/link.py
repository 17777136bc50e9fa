"""What a protocol step needs of the network: ordered, tagged messages between named parties."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate, chain, islice
from typing import Any, Protocol, TypeVar

import numpy as np
from greenlet import getcurrent, greenlet
from numpy.typing import NDArray
from pydantic_core import to_json

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.errors import RefusedError
from ppdt_core.settings import adapter

Scalar = TypeVar("Scalar", bound=np.generic)
Fact = TypeVar("Fact")


class Hidden(StrEnum):
    """Kinds of message that tell their receiver nothing."""

    SEED = "seed"  # fresh random bytes
    INPUT = "input"  # a value less a mask that the receiver does not know
    DEALT = "dealt"  # the dealer's value less the other holder's share of it
    MASKED = "masked"  # a holder's share plus its share of a fresh mask
    RESIDUES = "residues"  # any of the last three, modulo a column's number of bins
    TRANSFER = "transfer"  # a message of oblivious transfer, under pads that the receiver lacks
    CIPHERTEXT = "ciphertext"  # curve points under a key that the receiver does not have


Step = Hidden | Disclosure


@dataclass(frozen=True)
class Message:
    step: str
    round: int  # length of the longest chain of messages that leads to this one
    parts: Sequence[bytes | memoryview]  # the payload, to be joined


class Transport(Protocol):
    def put(self, peer: str, message: Message) -> None: ...

    def get(self, peer: str) -> Message: ...

    def check_alive(self) -> None:
        """Raise if the run has failed. Long local work calls this, so as to stop early."""


# Sees every message before it leaves, as (step, receiver, bytes), and raises to forbid it.
Audit = Callable[[Step, str, int], None]


class Link:
    """One party's end of one run. Not thread-safe: a run's steps are sequential."""

    def __init__(self, me: str, transport: Transport, audit: Audit) -> None:
        self.me = me
        self.round = 0
        self.bytes_sent = 0
        self.check_alive = transport.check_alive
        self._transport = transport
        self._audit = audit
        self._strands: set[greenlet] = set()

    def send(self, peer: str, step: Step, *arrays: NDArray[Any]) -> None:
        """Send arrays as one message. They must not be changed afterwards."""
        parts = [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in arrays]
        size = sum(map(len, parts))
        self._audit(step, peer, size)
        self.bytes_sent += size
        self._transport.put(peer, Message(step, self.round + 1, parts))

    def receive(
        self, peer: str, step: Step, dtype: type[Scalar], shape: Sequence[int] | None = None
    ) -> NDArray[Scalar]:
        """The next message from `peer`, as a read-only array; flat if `shape` is not known."""
        message = self._transport.get(peer)
        self.round = max(self.round, message.round)
        if message.step != step:
            raise out_of_step(peer, f"another kind of message where '{step}' was due")
        payload = b"".join(message.parts)
        count, spare = divmod(len(payload), np.dtype(dtype).itemsize)
        if spare or (shape is not None and count != math.prod(shape)):
            raise out_of_step(peer, f"a '{step}' message of the wrong size")
        return np.frombuffer(payload, dtype).reshape((count,) if shape is None else shape)

    def receive_like(
        self, peer: str, step: Step, arrays: Sequence[NDArray[Any]]
    ) -> list[NDArray[Any]]:
        """One message, as arrays of the same types and shapes as these."""
        sizes = [array.nbytes for array in arrays]
        data = self.receive(peer, step, np.uint8, (sum(sizes),))
        return [
            data[end - array.nbytes : end].view(array.dtype).reshape(array.shape)
            for array, end in zip(arrays, accumulate(sizes), strict=True)
        ]

    def exchange(self, peer: str, step: Step, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        """Swap arrays for the peer's of the same shapes, in one round. None: sit the round out."""
        if (strand := getcurrent()) in self._strands and strand.parent is not None:
            received: list[NDArray[Any]] = strand.parent.switch((peer, step, arrays))
            return received
        if not arrays:
            return []
        self.send(peer, step, *arrays)
        return self.receive_like(peer, step, arrays)

    def side_by_side(self, *jobs: Callable[[], Any]) -> list[Any]:
        """The results of independent jobs, in as many rounds as the longest takes.

        They take turns in this order, each up to its next `exchange`, and those go as one message.
        So all parties draw their masks in the same order, and none is drawn twice. It is only for
        the inside of a `computation`, and not for shuffles, one-hots or lifting.
        """
        strands, results = [greenlet(job) for job in jobs], dict[greenlet, Any]()
        self._strands.update(strands)
        try:
            waiting = {strand: strand.switch() for strand in strands}
            while True:
                results |= {each: waiting.pop(each) for each in [*waiting] if each.dead}
                if not waiting:
                    return [results[strand] for strand in strands]
                ((peer, step),) = {request[:2] for request in waiting.values()}
                own = [request[2] for request in waiting.values()]
                other = iter(self.exchange(peer, step, *chain.from_iterable(own)))
                waiting = {
                    strand: strand.switch(list(islice(other, len(arrays))))
                    for strand, arrays in zip(waiting, own, strict=True)
                }
        finally:
            self._strands.difference_update(strands)
            for strand in filter(None, strands):  # or a failed run's shares would stay in memory
                strand.throw()

    def tell(self, peers: Iterable[str], what: Disclosure, fact: object) -> None:
        """Disclose a fact, as JSON, to each of `peers` but this party."""
        encoded = np.frombuffer(to_json(fact), np.uint8)
        for peer in peers:
            if peer != self.me:
                self.send(peer, what, encoded)

    def learn(self, peer: str, what: Disclosure, kind: type[Fact]) -> Fact:
        try:
            fact: Fact = adapter(kind).validate_json(self.receive(peer, what, np.uint8).tobytes())
        except ValueError:
            raise out_of_step(peer, f"an unreadable '{what}' message") from None
        return fact

    def tell_each_other(
        self, group: Sequence[str], what: Disclosure, fact: Fact, kind: type[Fact]
    ) -> dict[str, Fact]:
        """Every member of `group` gives one fact and learns all, in the group's order."""
        self.tell(group, what, fact)
        return {peer: fact if peer == self.me else self.learn(peer, what, kind) for peer in group}


def out_of_step(peer: str, problem: str) -> RefusedError:
    return RefusedError(
        f"{peer} sent {problem}.",
        fix="Check that every party runs the same version of ppdt, then start again.",
        shareable=True,
    )

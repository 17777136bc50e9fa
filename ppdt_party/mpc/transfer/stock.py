"""Random transfers that are made ahead of their use, in batches, and each handed out once.

Which corrections are sent, and when, depends only on the calls of `order`. All other work on a
batch may be done early by `work_ahead`, or else is done when it is needed. Either way each
direction's batches pass through its streams and its hash in the same order.

Source: hashing correlated transfers is from Ishai, Kilian, Nissim and Petrank, "Extending Oblivious
Transfers Efficiently" (CRYPTO 2003).
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.words import Words
from ppdt_party.mpc.transfer.extension import BATCH, set_up
from ppdt_party.mpc.transfer.hashing import BLOCK_BYTES, Bytes, Hashes

_MOST_BATCHES_EARLY = 6  # in each direction. The two take 3.5 MB together.


class Drawn(NamedTuple):
    """Of one transfer each way for each row."""

    bits: Bytes  # that this holder chose by
    chosen: Bytes  # (rows, width)
    offered: Bytes  # (2, rows, width): this holder's pads in the other direction


class Stock:
    def __init__(self, link: Link, other: str, hashes: Hashes) -> None:
        self._check_alive, self._hashes = link.check_alive, hashes
        self._chooser, self._sender = set_up(link, other, hashes)
        self._ordered = self._delivered = self.taken = 0  # transfers each way
        # A chooser's batch is `unsent` with its corrections, and then `choosing` without them.
        self._unsent: deque[tuple[Words, Bytes, Bytes]] = deque()
        self._choosing: deque[tuple[Bytes, Bytes]] = deque()
        # A sender's batch is the other holder's `corrections`, and then its own `sending` pads.
        self._corrections: deque[Words] = deque()
        self._sending: deque[Bytes] = deque()

    @property
    def available(self) -> int:
        return self._delivered - self.taken

    def order(self, wanted: int) -> list[Words]:
        """The corrections that the holders must swap for `wanted` transfers to be available."""
        corrections = []
        while self._ordered - self.taken < wanted:
            own, bits, pads = self._unsent.popleft() if self._unsent else self._choosers_batch()
            corrections.append(own)
            self._choosing.append((bits, pads))
            self._ordered += BATCH
        return corrections

    def deliver(self, corrections: Iterable[Words]) -> None:
        """The other holder's corrections, in the order in which it made them."""
        for each in corrections:
            self._corrections.append(each.copy())  # A view would keep its whole message.
            self._delivered += BATCH

    def take(self, count: int) -> Iterator[Drawn]:
        """So many of the available transfers, in parts. Their pads are one block wide."""
        end = self.taken + count
        while self.taken < end:
            if not self._sending:
                self._sending.append(self._senders_batch())
            (bits, chosen), offered = self._choosing[0], self._sending[0]
            first = self.taken % BATCH
            part = slice(first, min(first + end - self.taken, BATCH))
            self.taken += part.stop - first
            if part.stop == BATCH:
                self._choosing.popleft()
                self._sending.popleft()
            yield Drawn(bits[part], chosen[part], offered[:, part])

    def work_ahead(self, wanted: int) -> bool:
        """A chore: make one more batch, unless enough are ready for `wanted` transfers."""
        enough = min(wanted // BATCH, _MOST_BATCHES_EARLY)
        if self._corrections and len(self._sending) <= min(len(self._unsent) + 1, enough):
            self._sending.append(self._senders_batch())
        elif len(self._unsent) < enough:
            self._unsent.append(self._choosers_batch())
        else:
            return False
        return True

    def _choosers_batch(self) -> tuple[Words, Bytes, Bytes]:
        self._check_alive()
        corrections, bits, keys = self._chooser.batch()
        return corrections, bits, self._hashes.choosing.pads([keys], BLOCK_BYTES)[0]

    def _senders_batch(self) -> Bytes:
        sides = self._sender.batch(self._corrections.popleft())
        return self._hashes.sending.pads(sides, BLOCK_BYTES)

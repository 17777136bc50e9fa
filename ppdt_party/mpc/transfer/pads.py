"""Random transfers: the sender gets two pads, and the chooser a random bit and that one's pad.

The corrections that restock them travel with the messages that use them, so that a draw seldom
has to wait. How many are sent follows from the sizes of the earlier draws alone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.randomness import SEED_BYTES, Stream
from ppdt_party.mpc.transfer.extension import BATCH
from ppdt_party.mpc.transfer.hashing import BLOCK_BYTES, Bytes, Hashes
from ppdt_party.mpc.transfer.stock import Drawn, Stock

_LEAST_RESERVE, _MOST_RESERVE = BATCH // 4, 1 << 21


class Pads:
    def __init__(self, link: Link, other: str, common: Stream, *, is_first: bool) -> None:
        """`common` is a stream that both ends have. It gives only the hashes' keys."""
        self._link, self._other, self._is_first = link, other, is_first
        self._keys = Stream(common.draw((SEED_BYTES,), np.uint8).tobytes())
        self._stock = Stock(link, other, self.fresh_hashes())
        self._stretching = self.fresh_hashes()
        self._awaited = 0  # the transfers for which tasks are waiting
        self._peak = 0  # about the most that one round has taken

    def fresh_hashes(self) -> Hashes:
        return Hashes.drawn(self._keys, is_first=self._is_first)

    def draw(self, rows: int, width: int) -> Drawn:
        """Fresh transfers, with pads of `width` bytes. One round, unless enough are in stock."""
        self._peak = max(self._peak, rows)
        self._awaited += rows
        while self._stock.available < rows:
            self.exchange()
        self._awaited -= rows

        kept = min(width, BLOCK_BYTES)
        bits, pads, done = np.empty(rows, np.uint8), np.empty((3, rows, kept), np.uint8), 0
        for part in self._stock.take(rows):
            place = slice(done, done := done + len(part.bits))
            bits[place] = part.bits
            for blocks, target in zip((part.chosen, *part.offered), pads[:, place], strict=True):
                _copy_leading(blocks, target)
        if width <= BLOCK_BYTES:
            return Drawn(bits, pads[0], pads[1:])
        (choosing, sending), (chosen, *offered) = self._stretching, pads.view(np.uint64)
        return Drawn(bits, choosing.pads([chosen], width)[0], sending.pads(offered, width))

    def exchange(self, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        """Swap messages of transfers with the other holder, and restock in the same round."""
        stock, taken = self._stock, self._stock.taken
        corrections = stock.order(self._awaited + self._reserve)
        self._link.chores.append(self._work_ahead)
        try:
            received = self._link.exchange(self._other, Hidden.TRANSFER, *arrays, *corrections)
        finally:
            self._link.chores.remove(self._work_ahead)
        # Tasks that run side by side go on in the order in which they stopped.
        stock.deliver(received[len(arrays) :])
        self._peak = max(self._peak, stock.taken - taken)
        return received[: len(arrays)]

    @property
    def _reserve(self) -> int:
        """What is in stock at the end was sent for nothing, so a short run keeps little."""
        return min(2 * self._peak, _LEAST_RESERVE + self._stock.taken // 8, _MOST_RESERVE)

    def _work_ahead(self) -> bool:
        return self._stock.work_ahead(self._reserve)


def _copy_leading(blocks: Bytes, target: Bytes) -> None:
    """The first bytes of each row. NumPy copies one wide item faster than several narrow ones."""
    width = target.shape[1]
    item = f"u{width}" if width in (1, 2, 4, 8) else f"V{width}"
    target.view(item)[:, 0] = np.ndarray(len(blocks), item, blocks, strides=BLOCK_BYTES)

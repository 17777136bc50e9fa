"""One model's random payloads r. They depend on no data, so they can be made ahead of their use."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ppdt_party.mpc.points.functions import Group, PointFunctions
from ppdt_party.mpc.points.trees import KEY_BYTES, Leaves
from ppdt_party.mpc.randomness import SEED_BYTES, Stream
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.words import Words

_MOST_WORDS_AHEAD = 1 << 23
_BYTES_PER_STOCK = 4_000  # its stream, and the objects around its words


def stock_bytes(cells: int, groups: int, ahead: int) -> int:
    """The memory of one `Payloads`. A hash gives two payloads, so one may be left over."""
    return 8 * cells * (_within_memory(ahead, cells) + 1) + _BYTES_PER_STOCK * groups


def _within_memory(ahead: int, cells: int) -> int:
    return min(ahead, _MOST_WORDS_AHEAD // max(cells, 1))


class Payload(NamedTuple):
    """Shares, for the rows of one group."""

    by_row: Words  # a random r for each row
    by_bin: Words  # the histogram of r


@dataclass
class _Stock:
    """One group's payloads. The n-th comes from the same key whenever a holder makes it."""

    group: Group
    keys: Stream
    ready: deque[Payload] = field(default_factory=deque)

    def fill(self, leaves: Leaves, count: int) -> None:
        while len(self.ready) < count:
            key = self.keys.draw((KEY_BYTES,), np.uint8).tobytes()
            by_row, by_bin = self.group.trees.payloads(leaves, key)
            self.ready += (Payload(by_row[:, k].copy(), by_bin[:, k]) for k in range(2))


class Payloads:
    """Each payload is handed out once: two openings under one r would give away v - v'.

    Each group gets a stream of keys with a fresh seed from the holders' common stream. No stream
    rewinds, so no key recurs, in this model or in any other that uses the same point functions.
    """

    def __init__(self, engine: Engine, functions: PointFunctions) -> None:
        self._link = engine.link
        self._cells = functions.rows * len(functions.sizes)
        groups = [group for _, group in functions.groups()]
        seeds = engine.holders_stream.draw((len(groups), SEED_BYTES), np.uint8)
        self._stocks = {
            group: _Stock(group, Stream(seed.tobytes()))
            for group, seed in zip(groups, seeds, strict=True)
        }
        self._to_fill: Iterator[_Stock] = iter(())
        self._ahead = 0

    def take(self, group: Group, leaves: Leaves, count: int) -> list[Payload]:
        stock = self._stocks[group]
        stock.fill(leaves, count)
        return [stock.ready.popleft() for _ in range(count)]

    def make_ahead(self, count: int) -> None:
        """While the link waits, go once through the groups and fill each stock to `count`.

        A later call takes the place of this one, and a `count` of 0 ends the work. Leaves that are
        not kept are left for `take`, since they would have to be worked out twice.
        """
        self._ahead = _within_memory(count, self._cells)
        self._to_fill = iter(self._stocks.values())
        if self._chore in self._link.chores:
            self._link.chores.remove(self._chore)
        if self._ahead:
            self._link.chores.append(self._chore)

    def _chore(self) -> bool:
        for stock in self._to_fill:
            if stock.group.kept and len(stock.ready) < self._ahead:
                stock.fill(stock.group.kept, self._ahead)
                return True
        return False

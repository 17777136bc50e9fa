"""Adding shared values up by their rows' point functions."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.points.functions import Group, PointFunctions
from ppdt_party.mpc.points.payloads import Payloads
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.words import Words, narrow, widen

_WORDS_IN_MESSAGE, _LEAVES_IN_MESSAGE = 1 << 20, 1 << 23


def message_bytes(vectors: int, rows: int, sizes: Sequence[int]) -> int:
    """The memory for two messages that travel, and for the one-hots that wait for them."""
    words = min(vectors * rows * len(sizes), _WORDS_IN_MESSAGE)
    return 64 * words + 8 * min(rows * sum(sizes), 2 * _LEAVES_IN_MESSAGE)


class _Part(NamedTuple):
    """One group's part of a message."""

    group: Group
    cells: slice  # its place in each vector of the message
    values: Words  # (vectors, its rows): shares of v
    sums: Words  # (vectors, its bins): a view of the result


class _Message(NamedTuple):
    parts: list[_Part]
    units: list[Words]  # each part's one-hots
    masked: Words  # (vectors, cells): shares of v - r
    sent: list[NDArray[np.uint8]]


class Histograms:
    """One model's use of the point functions. Both holders make it at the same point."""

    def __init__(self, engine: Engine, functions: PointFunctions) -> None:
        self._engine, self._functions = engine, functions
        self.payloads = Payloads(engine, functions)

    def of(self, vectors: Shares) -> Shares:
        """(vectors, slots): for each of (vectors, rows) shared values, their sum in each slot."""
        return self.by_span(vectors, [64] * len(vectors), 0, self._functions.rows)[:, 0]

    def by_span(self, vectors: Shares, bits: Sequence[int], first_row: int, span: int) -> Shares:
        """(vectors, spans, slots): the same for each `span` rows, from `first_row` on.

        No span may begin or end within a block of rows. Only the low `bits` of each vector are
        sent, and only those bits of its sums are right.

        1. Each holder hashes its leaves under a fresh key. For each row and column that gives a
           random [r], and it gives [the histogram of r].
        2. The holders open v - r. Neither knows r, and no r is used twice.
        3. The histogram of v is [the histogram of r] plus (v - r) times [the one-hots].

        Gives: the holders, [v]. Learns: nobody anything. A dealer takes no part.

        Each message is sent before the answer to the last is read, so the holders work while they
        travel. A link always has room for two.
        """
        count, rows = vectors.shape
        sums = np.zeros((count, math.ceil(rows / span), sum(self._functions.sizes)), np.uint64)
        travelling: list[_Message] = []
        for parts in self._parts(vectors.local, first_row, span, sums):
            travelling.append(self._send(parts, bits))
            if len(travelling) == 2:
                self._receive(travelling.pop(0), bits)
        for message in travelling:
            self._receive(message, bits)
        return Shares(sums)

    def _send(self, parts: list[_Part], bits: Sequence[int]) -> _Message:
        masked, units = np.empty((len(bits), parts[-1].cells.stop), np.uint64), []
        for group, cells, values, sums in parts:
            leaves = group.leaves()
            units.append(leaves.units)
            for vector, payload in enumerate(self.payloads.take(group, leaves, len(bits))):
                np.subtract(values[vector], payload.by_row, out=masked[vector, cells])
                sums[vector] += payload.by_bin
        sent = list(map(narrow, masked, bits))
        self._engine.link.send(self._engine.other_holder, Hidden.MASKED, *sent)
        return _Message(parts, units, masked, sent)

    def _receive(self, message: _Message, bits: Sequence[int]) -> None:
        engine = self._engine
        others = engine.link.receive_like(engine.other_holder, Hidden.MASKED, message.sent)
        opened = np.empty_like(message.masked)  # The link may still be reading the shares.
        for own, other, width, total in zip(message.masked, others, bits, opened, strict=True):
            np.add(own, widen(other, width, own.shape), out=total)
        for part, units in zip(message.parts, message.units, strict=True):
            part.sums[...] += np.einsum("vr,br->vb", opened[:, part.cells], units)

    def _parts(self, values: Words, first: int, span: int, sums: Words) -> Iterator[list[_Part]]:
        """Those of one message at a time. They follow from public sizes, not from what is kept."""
        parts: list[_Part] = []
        cells = leaves = 0
        for slots, group in self._functions.groups():
            start, rows = group.rows.start - first, group.trees.rows
            if not 0 <= start < values.shape[1]:
                continue
            own = values[:, start : start + rows]
            parts.append(
                _Part(group, slice(cells, cells + rows), own, sums[:, start // span, slots])
            )
            cells, leaves = cells + rows, leaves + rows * group.trees.bins
            if cells * len(values) >= _WORDS_IN_MESSAGE or leaves >= _LEAVES_IN_MESSAGE:
                yield parts
                parts, cells, leaves = [], 0, 0
        if parts:
            yield parts

"""Shared columns of bins, in the form in which shared values can be added up by them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.points.generation import generate
from ppdt_party.mpc.points.trees import Leaves, Trees, flags_of
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import Words

# The leaves of one group of trees stay in the processor's cache. One guess at a secret seed tests
# all the trees under one key, so a group also has few rows. Finding a seed of 127 bits then
# takes about 2**115 guesses.
_LEAVES_IN_GROUP, _MOST_ROWS_IN_GROUP = 1 << 15, 1 << 12
_LEAVES_MADE_AT_ONCE = 1 << 22
_WORDS_IN_MESSAGE = 1 << 21


def working_bytes(rows: int, sizes: Sequence[int]) -> int:
    """The memory that is needed while trees are made, and while sums are."""
    return 80 * min(2 * rows * sum(sizes), _LEAVES_MADE_AT_ONCE)


def key_bytes(rows: int, sizes: Sequence[int]) -> int:
    """The memory of the short keys and the flags, for columns with these numbers of bins."""
    groups = sum(-(-rows // _rows_in_group(size)) for size in sizes)
    per_row = sum(18 * (size - 1).bit_length() + 8 + size / 8 for size in sizes)
    return int(rows * per_row) + 4_000 * groups


@dataclass
class _Group:
    """The trees of some rows of one column."""

    rows: slice
    slots: slice
    trees: Trees
    kept: Leaves | None = None

    def leaves(self) -> Leaves:
        return self.kept or self.trees.expand()


class PointFunctions:
    """For some rows, a point function at each row's bin in each column. Only holders have one.

    The columns' bins are numbered one after another, as slots. Using the functions changes nothing
    in them, so several models may use them at once, each with an engine of its own.
    """

    def __init__(
        self, engine: Engine, bins: XorShares, sizes: Sequence[int], spare_bytes: int = 0
    ) -> None:
        """Gives: the holders, (columns, rows) labels of the bins. Learns: as `generate`.

        Every bin must be below its column's size: see `generate`.

        Up to `spare_bytes` of leaves are kept. The others are worked out again for every use.
        """
        self.rows, self.slots = bins.shape[1], sum(sizes)
        self.kept_bytes = 0
        self._groups: list[_Group] = []
        # XOR shares of the one-hots, eight slots to a byte.
        self._flags = [np.empty((-(-size // 8), self.rows), np.uint8) for size in sizes]
        for batch in self._new_groups(engine, sizes):
            points = [bins[column, group.rows] for column, group in batch]
            expanded = generate(engine, [group.trees for _, group in batch], points)
            for (column, group), leaves in zip(batch, expanded, strict=True):
                flags = flags_of(leaves.blocks).astype(np.uint8)
                self._flags[column][:, group.rows] = np.packbits(flags, axis=0)
                if self.kept_bytes + leaves.size <= spare_bytes:
                    self.kept_bytes += leaves.size
                    group.kept = leaves
                    group.trees.corrections.clear()
                self._groups.append(group)

    def is_among(self, column: int, chosen: np.typing.NDArray[np.bool_]) -> XorShares:
        """Whether each row's bin in a column is one of the `chosen`. Nothing is sent."""
        masked = self._flags[column] & np.packbits(chosen)[:, None]
        return XorShares(np.bitwise_count(np.bitwise_xor.reduce(masked, axis=0)) & np.uint8(1))

    def histograms(self, engine: Engine, vectors: Shares) -> Shares:
        """(vectors, slots): for each of (vectors, rows) shared values, their sum in each slot.

        1. Each holder hashes its leaves under a fresh key. For each row and column that gives a
           random [r], and it gives [the histogram of r].
        2. The holders open v - r. Neither knows r, and no r is used twice.
        3. The histogram of v is [the histogram of r] plus (v - r) times [the one-hots].

        Gives: the holders, [v]. Learns: nobody anything. A dealer takes no part.
        """
        values = vectors.local
        sums = np.zeros((len(values), self.slots), np.uint64)
        for batch in self._batches(len(values)):
            expanded = [group.leaves() for group in batch]
            masked = []
            for group, leaves in zip(batch, expanded, strict=True):
                by_row, by_bin = self._payloads(engine, group, leaves, len(values))
                masked.append(values[:, group.rows] - by_row)
                sums[:, group.slots] += by_bin
            others = engine.link.exchange(engine.other_holder, Hidden.MASKED, *masked)
            for group, leaves, own, other in zip(batch, expanded, masked, others, strict=True):
                sums[:, group.slots] += np.einsum("vr,br->vb", own + other, leaves.units)
        return Shares(sums)

    def _payloads(
        self, engine: Engine, group: _Group, leaves: Leaves, count: int
    ) -> tuple[Words, Words]:
        """(count, rows) and (count, bins). The holders' stream never rewinds, so no key recurs."""
        keys = engine.holders_stream.draw((-(-count // 2), 16), np.uint8)
        pairs = [group.trees.payloads(leaves, key.tobytes()) for key in keys]
        by_row, by_bin = (np.concatenate([pair[k].T for pair in pairs])[:count] for k in range(2))
        return by_row, by_bin

    def _new_groups(
        self, engine: Engine, sizes: Sequence[int]
    ) -> Iterator[list[tuple[int, _Group]]]:
        """Groups with their columns, as many at a time as are made together."""
        first_slot = 0
        batch: list[tuple[int, _Group]] = []
        leaves = 0
        for column, size in enumerate(sizes):
            slots, step = slice(first_slot, first_slot + size), _rows_in_group(size)
            for first in range(0, self.rows, step):
                rows = min(step, self.rows - first)
                keys = engine.holders_stream.draw(((size - 1).bit_length() + 1, 2, 16), np.uint8)
                trees = Trees(size, rows, engine.is_first, keys)
                batch.append((column, _Group(slice(first, first + rows), slots, trees)))
                leaves += rows * size
                if leaves >= _LEAVES_MADE_AT_ONCE:
                    yield batch
                    batch, leaves = [], 0
            first_slot = slots.stop
        if batch:
            yield batch

    def _batches(self, vectors: int) -> Iterator[list[_Group]]:
        """The groups of one message. They follow from public sizes, and not from what is kept."""
        batch: list[_Group] = []
        words = leaves = 0
        for group in self._groups:
            batch.append(group)
            words += vectors * group.trees.rows
            leaves += group.trees.bins * group.trees.rows
            if words >= _WORDS_IN_MESSAGE or leaves >= 3 * _LEAVES_MADE_AT_ONCE:
                yield batch
                batch, words, leaves = [], 0, 0
        if batch:
            yield batch


def _rows_in_group(size: int) -> int:
    return min(max(1, _LEAVES_IN_GROUP // size), _MOST_ROWS_IN_GROUP)

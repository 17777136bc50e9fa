"""Shared columns of bins, in the form in which shared values can be added up by them."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.points.generation import generate
from ppdt_party.mpc.points.trees import KEY_BYTES, Leaves, Trees, flags_of
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import XorShares

# No group of trees has rows of two blocks. One guess at a secret seed tests all the trees under one
# key, which are those of one group. So finding a seed of 127 bits takes about 2**115 guesses.
BLOCK_ROWS = 3_840
_LEAVES_IN_GROUP = 1 << 16  # so that they stay in the processor's cache
_LEAVES_MADE_AT_ONCE = 1 << 22


def generation_bytes(rows: int, sizes: Sequence[int]) -> int:
    """The memory that is needed while trees are made."""
    return 80 * min(2 * rows * sum(sizes), _LEAVES_MADE_AT_ONCE)


def key_bytes(rows: int, sizes: Sequence[int]) -> int:
    """The memory of the short keys and the flags, for columns with these numbers of bins."""
    per_row = sum(16.25 * (size - 1).bit_length() + 8 + size / 8 for size in sizes)
    return int(rows * per_row) + 4_000 * most_groups(rows, sizes)


def most_groups(rows: int, sizes: Sequence[int]) -> int:
    """An upper bound, which never falls as the bins grow."""
    return (rows // BLOCK_ROWS + 2) * len(sizes) + rows * sum(sizes) // _LEAVES_IN_GROUP


@dataclass(eq=False)
class Group:
    """The trees of some rows of one column."""

    rows: slice
    trees: Trees
    kept: Leaves | None = None

    def leaves(self) -> Leaves:
        return self.kept or self.trees.expand()


@dataclass
class _Column:
    size: int
    flags: NDArray[np.uint8]  # (size / 8, rows): XOR shares of the one-hots, eight bins to a byte
    groups: list[Group] = field(default_factory=list)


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
        self.rows = bins.shape[1]
        self._columns = [
            _Column(size, np.empty((-(-size // 8), self.rows), np.uint8)) for size in sizes
        ]
        for batch in self._new_groups(engine):
            points = [bins[column, group.rows] for column, group in batch]
            expanded = generate(engine, [group.trees for _, group in batch], points)
            for (column, group), leaves in zip(batch, expanded, strict=True):
                flags = flags_of(leaves.blocks).astype(np.uint8)
                self._columns[column].flags[:, group.rows] = np.packbits(flags, axis=0)
                self._columns[column].groups.append(group)
                if leaves.size <= spare_bytes:
                    spare_bytes -= leaves.size
                    group.kept = leaves
                    group.trees.corrections.clear()

    @property
    def sizes(self) -> list[int]:
        return [column.size for column in self._columns]

    def of_columns(self, kept: Sequence[int]) -> Self:
        """The same functions for only some columns, which are numbered anew. Nothing is sent."""
        view = copy.copy(self)
        view._columns = [self._columns[number] for number in kept]
        return view

    def groups(self) -> Iterator[tuple[slice, Group]]:
        """Every group, with the slots of its column."""
        first = 0
        for column in self._columns:
            slots = slice(first, first + column.size)
            yield from ((slots, group) for group in column.groups)
            first = slots.stop

    def is_among(self, column: int, chosen: NDArray[np.bool_], rows: slice) -> XorShares:
        """Whether each row's bin in a column is one of the `chosen`. Nothing is sent."""
        masked = self._columns[column].flags[:, rows] & np.packbits(chosen)[:, None]
        return XorShares(np.bitwise_count(np.bitwise_xor.reduce(masked, axis=0)) & np.uint8(1))

    def _new_groups(self, engine: Engine) -> Iterator[list[tuple[int, Group]]]:
        """Groups with their columns, as many at a time as are made together."""
        batch: list[tuple[int, Group]] = []
        leaves = 0
        for column, size in enumerate(self.sizes):
            levels = (size - 1).bit_length()
            for rows in _rows_of_groups(self.rows, size):
                keys = engine.holders_stream.draw((levels + 1, 2, KEY_BYTES), np.uint8)
                trees = Trees(size, rows.stop - rows.start, engine.is_first, keys)
                batch.append((column, Group(rows, trees)))
                leaves += trees.rows * size
                if leaves >= _LEAVES_MADE_AT_ONCE:
                    yield batch
                    batch, leaves = [], 0
        if batch:
            yield batch


def _rows_of_groups(rows: int, size: int) -> Iterator[slice]:
    """Each block in about equal parts, for a column of so many bins."""
    step = math.ceil(BLOCK_ROWS / math.ceil(BLOCK_ROWS * size / _LEAVES_IN_GROUP))
    for block in range(0, rows, BLOCK_ROWS):
        end = min(block + BLOCK_ROWS, rows)
        yield from (slice(first, min(first + step, end)) for first in range(block, end, step))

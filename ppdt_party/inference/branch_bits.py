"""Which way the rows go at a vertical model's tests, as bits that the tests' owners share.

A test has a bit for each branch but its last. If the model divides a row that lacks the tested
value, each test then has one more bit, for that. So the number of bits and whose they are follow
from the shapes, which every owner knows.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import Router
from ppdt_core.tables.table import MISSING
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares

Columns = list[NDArray[np.uint16]]
Blocks = Iterator[tuple[slice, XorShares]]  # some of the rows, and their (bits, rows) [bits]
InBlocks = Callable[[int], Blocks]  # for so many rows at a time

_BITS_IN_COLUMN = 16


class BranchBits:
    """Every owner makes one, and calls each method. A party without a test needs no table."""

    def __init__(
        self, engine: Engine, piece: Forest, router: Router, *, divides: bool = False
    ) -> None:
        self._engine, self._piece, self._divides = engine, piece, divides
        self._router = router
        tests = [node for tree in piece.trees for node in tree if node.branches]
        parties = [test.party for test in tests for _ in self._branches_with_bits(test.branches)]
        self._count = len(parties)
        self._places = {
            party: np.flatnonzero([each == party for each in parties]) for party in engine.owners
        }
        own = [
            (place, branch)
            for place, test in enumerate(piece.tests())
            for branch in self._branches_with_bits(test.branches)
        ]
        self._test_of_bit, self._branch_of_bit = np.array(own, np.int32).reshape(-1, 2).T

    def of_rows(self, rows: NDArray[np.intp], block_rows: int) -> Blocks:
        """For records that every owner can name.

        Gives: each owner, the bits of its `rows` at its own tests. Learns: nobody anything.
        """
        engine = self._engine
        for first in range(0, len(rows), block_rows):
            block, count = slice(first, first + block_rows), min(block_rows, len(rows) - first)
            bits = XorShares.zeros(self._count, count, word=np.uint8)
            for party, places in self._places.items():
                if len(places):
                    is_own = party == engine.link.me
                    own = self._own_block(rows[block]) if is_own else None
                    bits[places] = engine.share_bits(party, (len(places), count), own)
            yield block, bits

    def own_columns(self, rows: int) -> Columns:
        """This party's bits for all its rows, packed to go through a hidden matching."""
        bits, columns = self._own_bits(np.arange(rows)), []
        while some := list(islice(bits, _BITS_IN_COLUMN)):
            columns.append(np.zeros(rows, np.uint16))
            for place, bit in enumerate(some):
                columns[-1] |= bit.astype(np.uint16) << place
        return columns

    def column_sizes(self) -> dict[str, list[int]]:
        """A bound for the numbers in each of every owner's `own_columns`."""
        return {
            party: [1 << _BITS_IN_COLUMN] * math.ceil(len(places) / _BITS_IN_COLUMN)
            for party, places in self._places.items()
        }

    def of_columns(
        self, columns: Mapping[str, Sequence[Residues]], rows: int, block_rows: int
    ) -> Blocks:
        """For the anonymous records that a hidden matching leaves.

        Gives: the holders, each owner's [own_columns]. Learns: nobody anything.
        """
        engine = self._engine
        for first in range(0, rows, block_rows):
            block, count = slice(first, first + block_rows), min(block_rows, rows - first)
            bits = XorShares.zeros(self._count, count, word=np.uint8)
            engine.among_holders(partial(self._unpack, columns, block, bits))
            yield block, bits

    def _unpack(
        self, columns: Mapping[str, Sequence[Residues]], block: slice, bits: XorShares
    ) -> None:
        for party, places in self._places.items():
            if len(places):
                packed = Shares.stack([each[block].widened() for each in columns[party]])
                wires = self._engine.wires_of(packed, 0, _BITS_IN_COLUMN)
                column, place = np.divmod(np.arange(len(places)), _BITS_IN_COLUMN)
                bits[places] = wires[place, column]

    def _own_block(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        taken = self._router.at_every_test(rows)[self._test_of_bit]
        return np.equal(taken, self._branch_of_bit[:, None])

    def _own_bits(self, rows: NDArray[np.intp]) -> Iterator[NDArray[np.bool_]]:
        """One line of `_own_block` at a time, for more rows than a block could hold."""
        for test in self._piece.tests():
            taken = self._router.branches(test, rows)
            for branch in self._branches_with_bits(test.branches):
                yield taken == branch

    def _branches_with_bits(self, branches: int) -> list[int]:
        return [*range(branches - 1), *([MISSING] if self._divides else [])]

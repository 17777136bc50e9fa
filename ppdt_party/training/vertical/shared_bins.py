"""The common rows' bins at the holders, as point functions. They are made once for each run."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_party.mpc.points.functions import PointFunctions, key_bytes
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import numbers_of_columns
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares

_ROWS_AT_ONCE, _COLUMNS_AT_ONCE = 1 << 15, 32
# Where the short keys alone come near this, the few leaves that could be kept would save little.
_MOST_BYTES_WITH_LEAVES = 1_500_000_000


def blocks_of(rows: int) -> list[slice]:
    return [slice(first, first + _ROWS_AT_ONCE) for first in range(0, rows, _ROWS_AT_ONCE)]


class SharedBins:
    def __init__(self, engine: Engine, columns: Sequence[Residues], spare_bytes: int) -> None:
        """Gives: the holders, shares of each column's bins. Learns: a dealer, their sizes.

        A column's last bin is for missing values. The more `spare_bytes` this holder has, the less
        it has to work out again at every level.
        """
        self.rows = len(columns[0])
        labels = XorShares.zeros(len(columns), self.rows, word=np.uint16)
        for block in blocks_of(self.rows):
            for first in range(0, len(columns), _COLUMNS_AT_ONCE):
                some = slice(first, first + _COLUMNS_AT_ONCE)
                labels[some, block] = _labels(engine, [column[block] for column in columns[some]])
        sizes = [column.size for column in columns]
        spare_bytes = min(spare_bytes, _MOST_BYTES_WITH_LEAVES - key_bytes(self.rows, sizes))
        self.functions = PointFunctions(engine, labels, sizes, spare_bytes)

    def of_columns(self, kept: Sequence[int]) -> Self:
        """The same bins in only some columns, which are numbered anew. Nothing is sent."""
        view = copy.copy(self)
        view.functions = self.functions.of_columns(kept)
        return view

    def goes_left(self, test: TwoWay, rows: slice) -> XorShares:
        """Whether each of these rows passes the test. Nothing is sent."""
        size = self.functions.sizes[test.column]
        left = test.goes_left(np.arange(size, dtype=np.uint16), size - 1)
        return self.functions.is_among(test.column, left, rows)


@computation
def _labels(engine: Engine, columns: list[Residues]) -> XorShares:
    """(columns, rows): the same numbers, shared bit by bit. Their higher bits mean nothing."""
    bits = max(1, *((column.modulus - 1).bit_length() for column in columns))
    if all(column.modulus.bit_count() == 1 for column in columns):
        # What such residues carry out lies above the bits that a point function reads.
        return engine.bits_of(Shares.stack([column.widened() for column in columns]), 0, bits)
    return engine.bits_of(numbers_of_columns(engine, columns), 0, bits)

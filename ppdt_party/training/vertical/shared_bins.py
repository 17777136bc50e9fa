"""The common rows' bins at the holders, as point functions. They are made once for each run."""

from collections.abc import Sequence

import numpy as np

from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_party.mpc.points.histograms import PointFunctions
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import numbers_of_columns
from ppdt_party.mpc.sharing.shares import Residues, XorShares

BLOCK_ROWS = 1 << 15  # the sums over one block are narrow enough for two to share a word
_CELLS_AT_ONCE = 1 << 20


def blocks_of(rows: int) -> list[slice]:
    return [slice(first, first + BLOCK_ROWS) for first in range(0, rows, BLOCK_ROWS)]


class SharedBins:
    def __init__(self, engine: Engine, columns: Sequence[Residues], spare_bytes: int) -> None:
        """Gives: the holders, shares of each column's bins. Learns: a dealer, their sizes.

        A column's last bin is for missing values. The more `spare_bytes` this holder has, the less
        it has to work out again at every level.
        """
        self._sizes = [column.size for column in columns]
        self.rows, self.slots = len(columns[0]), sum(self._sizes)
        self.blocks: list[tuple[slice, PointFunctions]] = []
        step = _CELLS_AT_ONCE // BLOCK_ROWS
        for block in blocks_of(self.rows):
            parts = [column[block] for column in columns]
            labels = [_labels(engine, parts[k : k + step]) for k in range(0, len(parts), step)]
            functions = PointFunctions(
                engine, XorShares.concatenate(labels), self._sizes, spare_bytes
            )
            spare_bytes -= functions.kept_bytes
            self.blocks.append((block, functions))

    def goes_left(self, test: TwoWay) -> XorShares:
        """Whether each row passes the test. Nothing is sent."""
        size = self._sizes[test.column]
        left = test.goes_left(np.arange(size, dtype=np.uint16), size - 1)
        return XorShares.concatenate([each.is_among(test.column, left) for _, each in self.blocks])


@computation
def _labels(engine: Engine, columns: list[Residues]) -> XorShares:
    """(columns, rows): the same numbers, shared bit by bit."""
    bits = max(1, *((column.modulus - 1).bit_length() for column in columns))
    return engine.bits_of(numbers_of_columns(engine, columns), 0, bits)

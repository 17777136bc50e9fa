"""Tables in place of logarithms, at nodes whose counts can take few values.

If a node's rows have few different weights, then any count at that node is fixed by how many rows
of each weight it includes. Those numbers are taken as the digits of one number, the count's
*index*, and the node gets a table of p * log2(p) for every index. Like a count, an index is a sum
over rows, so the holders can work it out on shares in the same way.

For example, take two rows of weight 1 and one of weight 0.5. A count that includes a of the first
kind and b of the second has the index a + 3 * b, and the table has six entries.

The holders must know the node's row weights. That needs unweighted classes and, on horizontal
data, that no row above the node was divided. `batches.py` says when a floor rules the tables out.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.engine import RESULT_BITS, Engine
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.words import Words, fixed
from ppdt_party.splitting.layout import exponents

_NO_TABLE = 64  # stands for the bits of a node that has no table, which so sorts last


class RowWeights(NamedTuple):
    """The different weights of a node's rows, as the holders know them."""

    weights: Sequence[float]
    rows: Sequence[int]  # how many rows have each weight

    @classmethod
    def of_whole(cls, rows: int) -> Self:
        """For a node at which every row weighs 1."""
        return cls([1.0], [rows])

    def places(self) -> NDArray[np.int64]:
        """What a row of each weight adds to an index."""
        return np.cumprod([1, *(rows + 1 for rows in self.rows[:-1])])

    def table(self, bits: int) -> Words:
        """p * log2(p) for every index, padded to 2**bits entries.

        The two holders' machines may, rarely, round an entry differently. Each such entry can move
        a result by one unit in the last place.
        """
        counts = np.zeros(1)
        for weight, rows in zip(self.weights, self.rows, strict=True):
            counts = (weight * np.arange(rows + 1)[:, None] + counts).reshape(-1)
        p = np.ldexp(counts[1:], -exponents(counts[-1:]))
        return np.pad(fixed(p * np.log2(p), RESULT_BITS), (1, (1 << bits) - len(counts)))


def table_bits(engine: Engine, node: RowWeights | None) -> int:
    """The bits of the node's index, rounded up to one of the engine's few lengths of table."""
    values = math.prod(rows + 1 for rows in node.rows) if node else math.inf
    return next((bits for bits in engine.table_bits if values <= 1 << bits), _NO_TABLE)


def has_table(engine: Engine, node: RowWeights | None) -> bool:
    return table_bits(engine, node) != _NO_TABLE


def shortest_first(engine: Engine, nodes: Sequence[RowWeights | None]) -> list[int]:
    """The order in which nodes must be scored: by their tables' lengths, then those without."""
    return sorted(range(len(nodes)), key=lambda k: table_bits(engine, nodes[k]))


def tables_for(engine: Engine, nodes: Sequence[RowWeights | None]) -> list[Words]:
    """One (nodes, length) array for each length in use. A dealer is told only their shapes."""
    by_length: dict[int, list[Words]] = {}
    for node in nodes:
        if node and (bits := table_bits(engine, node)) != _NO_TABLE:
            by_length.setdefault(bits, []).append(node.table(bits))
    return list(map(np.array, by_length.values()))


def p_log_p(engine: Engine, arguments: Shares, tables: Sequence[Words]) -> Shares:
    """p * log2(p) of (arguments, nodes) shares.

    The first nodes have `tables`, and their arguments are indexes. The others' are fractions.
    """

    def looked_up(own: Words, indexes: Shares) -> Shares:
        index = engine.bits_of(indexes.transpose(), 0, own.shape[1].bit_length() - 1)
        return engine.look_up(own, index).transpose()

    tasks: list[Callable[[], Shares]] = []
    first = 0
    for each in tables:
        tasks.append(partial(looked_up, each, arguments[:, first : first + len(each)]))
        first += len(each)
    if first < arguments.shape[1]:
        tasks.append(partial(engine.p_log_p, arguments[:, first:]))
    return Shares.concatenate(engine.link.side_by_side(*tasks), axis=1)

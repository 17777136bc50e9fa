"""How far each column moved a record's score in boosted trees.

A node's score is the mean of its leaves', by their samples' rows. On a record's way down, each
change of that score is put to the column just tested. So the moves add up to the record's score,
less the score of a record of which nothing is known.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import SCORE_BITS
from ppdt_core.limits import MAX_COLUMNS
from ppdt_core.model.ensemble import Ensemble, EnsembleNode, Outcomes
from ppdt_core.model.shape import children_of
from ppdt_core.tables.table import Table

MOVES_SHOWN = 4
# A move is kept as one number that sorts by its size: that, then its column, then its sign.
SIZE_SHIFT = MAX_COLUMNS.bit_length() + 1
KEY_BITS = 40


def changes(tree: Sequence[EnsembleNode]) -> list[int]:
    """Each node's score less its parent's, in a score's whole units. The root is left out."""
    children = children_of([node.branches for node in tree])
    means = [(node.score or 0.0) * 2**SCORE_BITS for node in tree]
    for number, below in reversed(list(enumerate(children))):
        if below:
            rows = [sum(tree[child].counts or ()) or 1 for child in below]
            means[number] = (means[below[0]] * rows[0] + means[below[1]] * rows[1]) / sum(rows)
    pairs = ((number, child) for number, below in enumerate(children) for child in below)
    return [round(means[child]) - round(means[parent]) for parent, child in pairs]


def column_keys(columns: int) -> NDArray[np.int64]:
    """(columns, 1): the key of each column's move of 0."""
    return np.arange(columns, dtype=np.int64)[:, None] << 1


def moves(model: Ensemble, table: Table, winners: NDArray[np.intp]) -> NDArray[np.int64]:
    """(tested columns, rows), for the score of each row's class in `winners`."""
    columns, scores = {name: k for k, name in enumerate(model.features())}, len(model.baselines)
    outcomes, found = Outcomes(model, table), np.zeros((len(columns), table.rows), np.int64)
    for number, tree in enumerate(model.trees):
        tested = (node.column or "" for node in tree for _ in range(node.branches))
        counts = winners == number % scores if scores > 1 else np.ones(table.rows, np.bool_)
        below = zip(tested, outcomes.reaching(tree)[1:], changes(tree), strict=True)
        for column, rows, change in below:
            found[columns[column], rows[counts[rows]]] += change
    return found


def largest(moved: NDArray[np.int64]) -> NDArray[np.int64]:
    """(rows, up to MOVES_SHOWN) keys, from (columns, rows) moves."""
    keys = np.abs(moved) << SIZE_SHIFT | column_keys(len(moved)) | (moved < 0)
    return np.sort(keys, axis=0)[::-1][:MOVES_SHOWN].T


def read_key(key: int) -> tuple[int, float]:
    """The column's number, and its move in log odds."""
    size = (key >> SIZE_SHIFT) / 2**SCORE_BITS
    return key % (1 << SIZE_SHIFT) >> 1, -size if key & 1 else size

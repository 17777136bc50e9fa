"""How far each column moved a record's score in boosted trees.

A test's node has a score too: its own value if it has one, or else the weighted mean of its
children's. On a record's way down, each change of that score is put to the column just tested. So
the moves add up to the record's score, less the score of a record of which nothing is known.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ppdt_core.limits import MAX_COLUMNS
from ppdt_core.model.aims import Aims
from ppdt_core.model.forest import Forest, Nodes, children_in
from ppdt_core.model.prediction import Router, arrivals
from ppdt_core.tables.table import Table

MOVES_SHOWN = 4
# A move is a whole number, so that it can be shared. In trees that were boosted on samples, it has
# this many fraction bits.
MOVE_BITS = 12
SAMPLED_UNIT = 2.0**-MOVE_BITS
_VALUE_BITS = 32  # more than any value of a node has in training
# A move is kept as one number that sorts by its size: that, then its column, then its sign.
SIZE_SHIFT = MAX_COLUMNS.bit_length() + 1
# A move is below 2**40, even in a regression of the most rounds at the greatest depth.
_AHEAD = 1 << 40 + SIZE_SHIFT  # in the key of a move towards a named class, so that it sorts first
KEY_BITS = 42 + SIZE_SHIFT


def unit_of(forest: Forest) -> float:
    """What 1 in a move is worth. It is a power of two that holds every trained value exactly."""
    if forest.has_samples:
        return SAMPLED_UNIT
    largest_value = max(abs(node.score or 0.0) for tree in forest.trees for node in tree)
    return max(math.ldexp(1, math.frexp(largest_value)[1] - _VALUE_BITS), math.ulp(0))


def changes(tree: Nodes, unit: float = SAMPLED_UNIT) -> list[int]:
    """Each node's score less its parent's, in a move's whole units. The root is left out."""
    children = children_in(tree)
    scores = [(node.score or 0.0) / unit for node in tree]
    for number, below in reversed(list(enumerate(children))):
        if below and tree[number].value is None:
            weights = [tree[child].weight or 1 for child in below]
            weighted = (scores[child] * each for child, each in zip(below, weights, strict=True))
            scores[number] = sum(weighted) / sum(weights)
    pairs = ((number, child) for number, below in enumerate(children) for child in below)
    return [round(scores[child]) - round(scores[parent]) for parent, child in pairs]


def column_keys(columns: int) -> NDArray[np.int64]:
    """(columns, 1): the key of each column's move of 0."""
    return np.arange(columns, dtype=np.int64)[:, None] << 1


def moves(forest: Forest, table: Table, classes: NDArray[np.intp]) -> NDArray[np.int64]:
    """(tested columns, rows). Of several scores, only that of a row's entry in `classes` counts."""
    router, unit = Router(forest, table), unit_of(forest)
    columns = {name: position for position, name in enumerate(router.features)}
    found = np.zeros((len(columns), table.rows), np.int64)
    for tree, score in zip(forest.trees, forest.adds_to, strict=True):
        counts = classes == score if forest.score_count > 1 else np.ones(table.rows, np.bool_)
        # These two lists leave out the root, so a node's entry is at its number less 1.
        tested_above = [node.column or "" for node in tree for _ in range(node.branches)]
        changed = changes(tree, unit)
        for number, rows, _ in arrivals(tree, table.rows, router.route(tree)):
            if number > 0:
                found[columns[tested_above[number - 1]], rows[counts[rows]]] += changed[number - 1]
    return found


def factors(aims: Aims, scores: int) -> NDArray[np.int64]:
    """(records,) what to multiply moves by, so that those towards a named class are below 0.

    A key needs to know which moves are below 0 anyway, so on shares a named class costs nothing.
    """
    lowers_score = (aims == 0) & (scores == 1)  # Two classes have only the second's score.
    return np.where((aims < 0) | lowers_score, 1, -1)


def marks(aims: Aims) -> NDArray[np.int64]:
    """(records,) what a move adds to its key by being below 0."""
    return np.where(aims < 0, 1, 1 + _AHEAD)


def first_keys(moved: NDArray[np.int64], aims: Aims, scores: int) -> NDArray[np.int64]:
    """(rows, up to MOVES_SHOWN) keys, from (columns, rows) moves.

    The largest moves come first, except that all those towards a named class precede the others.
    """
    moved = moved * factors(aims, scores)
    keys = np.abs(moved) << SIZE_SHIFT | column_keys(len(moved)) | (moved < 0) * marks(aims)
    return np.sort(keys, axis=0)[::-1][:MOVES_SHOWN].T


def read_key(key: int, unit: float = SAMPLED_UNIT) -> tuple[int, float]:
    """The column's number, and how far it moved the score, times the record's factor."""
    size = (key % _AHEAD >> SIZE_SHIFT) * unit
    return key % (1 << SIZE_SHIFT) >> 1, -size if key & 1 else size

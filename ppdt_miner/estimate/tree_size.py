"""How many nodes one tree will search for a test, which nobody knows before it has grown.

The figures were fitted to the plain trainer's trees on the reference tables. They are within about
a factor of two where the class is noisy. A class that follows a simple rule needs far fewer nodes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ppdt_core.learning.options import Algorithm
from ppdt_miner.estimate.workload import Workload

# A tree without a limit on its depth searches a node for every so many rows, and so many more for
# each row that a leaf must have.
_ROWS_PER_NODE, _ROWS_PER_LEAF_ROW = 8, 2.4
_SEARCHED_PER_SPLIT = 1.3  # Some nodes are searched in vain.
# Vertical holders also search the nodes of one class, and uniform work searches every node.
_MORE_IF_VERTICAL, _MORE_IF_UNIFORM = 1.35, 2
_FEW_BINS = 5  # Columns with no more are taken to be nominal, and to give a branch for each.
_LOPSIDEDNESS = 1.7  # a tree's depth, over that of an even tree with as many nodes


class Level(NamedTuple):
    """A level that the miner has seen grow, for one model."""

    open_nodes: float
    splits: float  # those of them that were given branches
    branches: float


def searched_nodes(work: Workload, seen: Sequence[Level] = ()) -> list[float]:
    """For each level of the whole tree, starting with those that have been `seen`."""
    searched = [min(each.open_nodes, _per_split(work) * max(each.splits, 1)) for each in seen]
    bins = _bins_per_column(work)
    width, growth = 1.0, max(bins, 2) if bins <= _FEW_BINS else 2
    if seen:
        width = seen[-1].branches * searched[-1] / seen[-1].open_nodes
        # Tests of nominal columns have many branches, though some of those soon end.
        growth = max(growth, math.sqrt(2 * width / searched[-1]))
    left = max(_whole_tree(work) - sum(searched), 2 * width) if seen else _whole_tree(work)
    limit = work.options.max_depth
    while width and left > 0 and (limit is None or len(searched) < limit):
        searched.append(min(width, left))
        left, width = left - width, width * growth
    return searched


def depth(work: Workload, searched: Sequence[float]) -> int:
    """The number of levels that are searched. The last few are narrow, but each takes rounds."""
    limit = work.options.max_depth
    # A path seldom goes on once it has narrowed each column to the square root of its bins.
    exhausted = _bits_of_a_row(work) / 2
    levels = round(min(_LOPSIDEDNESS * math.log2(1 + sum(searched)), exhausted))
    return max(len(searched), levels if limit is None else min(levels, limit))


def _whole_tree(work: Workload) -> float:
    options = work.options
    least = max(options.min_leaf if options.algorithm is Algorithm.C45 else 1, options.min_branch)
    nodes = work.trained_rows / (_ROWS_PER_NODE + _ROWS_PER_LEAF_ROW * least)
    nodes *= _per_split(work) / _SEARCHED_PER_SPLIT
    different_rows = math.exp2(min(_bits_of_a_row(work), 64))
    return max(min(nodes, different_rows), 1)


def _bins_per_column(work: Workload) -> float:
    return max(work.sizes.bins / max(work.sizes.columns, 1), 1)


def _bits_of_a_row(work: Workload) -> float:
    return work.sizes.columns * math.log2(_bins_per_column(work))


def _per_split(work: Workload) -> float:
    if work.is_uniform:
        return _SEARCHED_PER_SPLIT * _MORE_IF_UNIFORM
    return _SEARCHED_PER_SPLIT * (_MORE_IF_VERTICAL if work.is_vertical else 1)

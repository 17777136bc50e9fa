"""Collapsing, pruning and subtree raising, for any trainer that knows the nodes' class counts.

Whatever the options say, a C4.5 subtree that does not reduce the training errors collapses into a
leaf. Pruning then works upwards from the leaves. It compares pessimistic estimates of the errors,
which are their upper limits at `confidence`. The simpler tree is kept unless it is more than 0.1
errors worse. `replace` may put a leaf in the place of a subtree. `raise` may also put the subtree's
heaviest branch there, the last in a tie. That branch takes all the rows and is pruned again.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from statistics import NormalDist
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.nodes import Node, Split
from ppdt_core.learning.options import Algorithm, Pruning, TrainingOptions
from ppdt_core.limits import MAX_ROWS
from ppdt_core.model.counts import EPSILON, errors

Rows = TypeVar("Rows")  # a trainer's own handle on the weighted rows at a node

COLLAPSE_SLACK = 1e-3
PRUNING_SLACK = 0.1


class Branch(NamedTuple, Generic[Rows]):
    rows: Rows
    counts: NDArray[np.float64]


# Sends each set of rows through its split. It takes a batch since a call may cost round trips.
Divide = Callable[[Sequence[tuple[Rows, Split]]], list[list[Branch[Rows]]]]


def prune(
    root: Node, options: TrainingOptions, rows: dict[Node, Rows], divide: Divide[Rows]
) -> None:
    """Finish a grown tree in place. Only raising uses `divide` and `rows`, each node's rows."""
    if options.algorithm is Algorithm.ID3:
        return
    _collapse(root)

    @cache  # A leaf is part of the subtree of every node above it.
    def as_leaf(node: Node) -> float:
        return estimate(node.counts, options.confidence)

    if options.pruning is Pruning.REPLACE:
        for node in reversed(list(root.walk())):
            if node.children and _no_worse(as_leaf(node), sum(map(as_leaf, node.leaves()))):
                node.make_leaf()
    elif options.pruning is Pruning.RAISE:
        _prune_with_raising(root, as_leaf, rows, divide)


def estimate(counts: NDArray[np.float64], confidence: float) -> float:
    """The pessimistic number of errors of a leaf with these class weights."""
    weight = float(counts.sum())
    return 0.0 if weight < EPSILON else _upper_errors(weight, errors(counts), confidence)


def _upper_errors(weight: float, wrong: float, confidence: float) -> float:
    if wrong < 1:
        if_pure = weight * (1 - math.pow(confidence, 1 / weight))
        return (1 - wrong) * if_pure + wrong * _upper_errors(weight, 1, confidence)
    if wrong + 0.5 >= weight:
        return max(weight, wrong)
    z = -NormalDist().inv_cdf(confidence)
    rate = (wrong + 0.5) / weight
    spread = z * math.sqrt(rate * (1 - rate) / weight + z * z / (4 * weight * weight))
    return weight * (rate + z * z / (2 * weight) + spread) / (1 + z * z / weight)


def _no_worse(simpler: float, other: float) -> bool:
    return simpler - (other + PRUNING_SLACK) < EPSILON


def _collapse(root: Node) -> None:
    # The rounded parts of a divided row need not add up to it. In a large table the weight lost
    # outgrows the slack and would pass for fewer errors, so there a node is the sum of its leaves.
    from_leaves = round(root.weight) > MAX_ROWS
    below: dict[Node, float] = {}
    counts: dict[Node, NDArray[np.float64]] = {}
    for node in reversed(list(root.walk())):
        counts[node] = node.counts
        if from_leaves and node.children:
            counts[node] = np.sum([counts.pop(child) for child in node.children], axis=0)
        own = errors(counts[node])
        below[node] = sum(below[child] for child in node.children) if node.children else own
        if below[node] >= own - COLLAPSE_SLACK:
            node.make_leaf()


def _largest_branch(node: Node) -> Node:
    largest, record = node.children[0], 0.0
    for child in node.children:
        if record - child.weight < EPSILON:
            largest, record = child, child.weight
    return largest


def _prune_with_raising(
    root: Node,
    errors_as_leaf: Callable[[Node], float],
    rows: dict[Node, Rows],
    divide: Divide[Rows],
) -> None:
    """Decide, wave by wave, every node whose children are settled."""
    settled: set[Node] = set()
    while root.children and root not in settled:
        ready = [
            node
            for node in root.walk()
            if node.children
            and node not in settled
            and all(child in settled or not child.children for child in node.children)
        ]
        for node, trial in zip(ready, _try_largest_branches(ready, rows, divide), strict=True):
            as_leaf = errors_as_leaf(node)
            as_tree = sum(map(errors_as_leaf, node.leaves()))
            as_branch = sum(map(errors_as_leaf, trial.leaves()))
            if _no_worse(as_leaf, as_tree) and _no_worse(as_leaf, as_branch):
                node.make_leaf()
            elif _no_worse(as_branch, as_tree):
                # The raised nodes are new and so unsettled: they are pruned again.
                node.split, node.children = trial.split, trial.children
            else:
                settled.add(node)
        for dropped in rows.keys() - set(root.walk()):
            del rows[dropped]


def _try_largest_branches(
    nodes: list[Node], rows: dict[Node, Rows], divide: Divide[Rows]
) -> list[Node]:
    """For each node, a copy of its largest branch that holds all of the node's rows."""
    trials = [Node(node.counts) for node in nodes]
    rows.update({trial: rows[node] for trial, node in zip(trials, nodes, strict=True)})
    level = list(zip(trials, map(_largest_branch, nodes), strict=True))
    while inner := [(copy, model, model.split) for copy, model in level if model.split]:
        divided = divide([(rows[copy], split) for copy, _, split in inner])
        level = []
        for (copy, model, split), branches in zip(inner, divided, strict=True):
            attach(copy, split, branches, rows)
            level += zip(copy.children, model.children, strict=True)
    return trials


def attach(
    node: Node, split: Split, branches: Sequence[Branch[Rows]], rows: dict[Node, Rows]
) -> None:
    """Give a leaf its split and children, and note the children's rows."""
    node.split, node.children = split, [Node(branch.counts) for branch in branches]
    rows.update(zip(node.children, (branch.rows for branch in branches), strict=True))

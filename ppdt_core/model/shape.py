"""All that the miner learns of a tree."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    rows: int
    columns: int
    classes: int
    bins: int
    binned_columns: int
    seconds_per_node: float = 0  # an estimate, under the commutative protocol


@dataclass(frozen=True)
class ShapeNode:
    """Nodes are listed level by level, which gives them their numbers."""

    branches: int  # 0 for a leaf
    party: str = ""  # who is responsible for it; empty if every party is


def children_of(branches: Sequence[int]) -> list[range]:
    """Each node's children, from each node's number of branches."""
    children, first = [], 1
    for node, count in enumerate(branches):
        if node >= first:
            raise ValueError("a node has no parent")
        children.append(range(first, first + count))
        first += count
    if first != len(branches):
        raise ValueError("a branch has no node")
    return children


def trees_of(nodes: Sequence[ShapeNode]) -> list[Sequence[ShapeNode]]:
    """A boosted model's shape lists its trees one after another."""
    trees, first, waiting = [], 0, 1
    for number, node in enumerate(nodes, start=1):
        if not (waiting := waiting + node.branches - 1):
            trees.append(nodes[first:number])
            first, waiting = number, 1
    return trees


def depth_of(branches: Sequence[int]) -> int:
    depths = [0] * len(branches)
    for node, children in enumerate(children_of(branches)):
        for child in children:
            depths[child] = depths[node] + 1
    return depths[-1]

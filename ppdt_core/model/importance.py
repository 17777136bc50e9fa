"""How much each column does to separate the classes."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ppdt_core.learning.plain_scoring import entropy
from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.shape import children_of
from ppdt_core.model.tree import Node, Tree


def importance(model: Tree | Ensemble) -> dict[str, float]:
    """Each tested column's share of the entropy that the tests remove, largest first."""
    removed: dict[str, float] = defaultdict(float)
    for name, gain in _gains(model) if isinstance(model, Tree) else _boosted_gains(model):
        removed[name] += max(gain, 0.0)
    total = sum(removed.values()) or 1.0
    ranked = sorted(removed, key=lambda name: (-removed[name], name))
    return {name: removed[name] / total for name in ranked}


def _gains(tree: Tree) -> Iterator[tuple[str, float]]:
    for node in tree.root.walk():
        if node.split:
            gain = _bits(node) - sum(map(_bits, node.children))
            yield tree.schema.features[node.split.column].name, gain


def _boosted_gains(model: Ensemble) -> Iterator[tuple[str, float]]:
    """Each in its own tree's sample."""
    for tree in model.trees:
        bits = [_bits(Node(np.array(node.counts or (), np.float64))) for node in tree]
        children = children_of([node.branches for node in tree])
        for node, own, below in zip(tree, bits, children, strict=True):
            if node.column is not None:
                yield node.column, own - sum(bits[child] for child in below)


def _bits(node: Node) -> float:
    return 0.0 if node.is_empty else node.weight * float(entropy(node.counts))

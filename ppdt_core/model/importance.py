"""How much each column does to separate the classes, or to lower the loss."""

from collections import defaultdict

from ppdt_core.model.counts import entropy
from ppdt_core.model.forest import Forest, TreeNode, children_in


def importance(forest: Forest) -> dict[str, float]:
    """Each tested column's share of all the tests' gains, largest first.

    A test that has no `gain` of its own counts by the entropy that it removes from its `counts`.
    """
    forest.require_no_shares()
    gains: dict[str, float] = defaultdict(float)
    for tree in forest.trees:
        for node, children in zip(tree, children_in(tree), strict=True):
            if node.column is None:
                continue
            gain = node.gain
            if gain is None:
                gain = _bits(node) - sum(_bits(tree[child]) for child in children)
            gains[node.column] += max(gain, 0.0)
    total = sum(gains.values()) or 1.0
    ranked = sorted(gains, key=lambda name: (-gains[name], name))
    return {name: gains[name] / total for name in ranked}


def _bits(node: TreeNode) -> float:
    return 0.0 if node.is_empty else node.weight * entropy(node.counts or ())

"""How much each column does to separate the classes, or to lower the loss.

In one tree, a test's gain is the entropy that it removes from the training rows, which tends to
favour columns with many values. In boosted trees it is how much the test lowered the loss, and a
column's sum is XGBoost's `total_gain`. Boosted trees that 745a494 trained have the entropy that a
test removes from their samples instead.
"""

from collections import defaultdict

from ppdt_core.model.counts import entropy
from ppdt_core.model.forest import Forest, Nodes, TreeNode, children_in


def importance(forest: Forest) -> dict[str, float]:
    """Each tested column's share of all the tests' gains, largest first."""
    gains = total_gains(forest)
    total = sum(gains.values()) or 1.0
    return {name: gain / total for name, gain in gains.items()}


def total_gains(forest: Forest) -> dict[str, float]:
    """The sum of each column's gains, largest first. Empty if the forest does not know them."""
    forest.require_no_shares()
    if not forest.has_statistics:
        return {}
    gains: dict[str, float] = defaultdict(float)
    for tree in forest.trees:
        for node, gain in zip(tree, gains_in(tree), strict=True):
            if node.column is not None:
                gains[node.column] += gain
    return dict(sorted(gains.items(), key=lambda item: (-item[1], item[0])))


def gains_in(tree: Nodes) -> list[float]:
    """Each node's gain, which is 0 at a leaf and never negative.

    A test that has no `gain` of its own counts by the entropy that it removes from its `counts`.
    """
    gains = []
    for node, children in zip(tree, children_in(tree), strict=True):
        gain = node.gain
        if gain is None and children:
            gain = _bits(node) - sum(_bits(tree[child]) for child in children)
        gains.append(max(gain or 0.0, 0.0))
    return gains


def _bits(node: TreeNode) -> float:
    return 0.0 if node.is_empty else node.weight * entropy(node.counts or ())

"""A horizontal model with no more in it than scoring needs, for a site that did not train it."""

import math

from ppdt_core.model.forest import Forest, Missing, Nodes, TreeNode, children_in, missing_parts

# A branch's part of its parent is multiplied by this, so that the least is not taken for empty.
_WHOLE = 2.0**60


def for_scoring(forest: Forest) -> Forest:
    """It gives every row the same score, and is the same at every site that trained it.

    It has no numbers of rows, covers, gains or shares, and nothing of how a site reads its table.
    """
    trees = [_leaves_only(t) if forest.is_boosted else _in_ratios(forest, t) for t in forest.trees]
    kept = {"link", "classes", "categories", "case_sensitive", "dates", "adds_to", "baselines"}
    return Forest(trees=tuple(trees), **forest.model_dump(include=kept))


def _bare(node: TreeNode, **numbers: object) -> TreeNode:
    test = {"branches", "column", "threshold", "category", "listed", "others", "missing"}
    return TreeNode.model_validate(node.model_dump(include=test) | numbers)


def _leaves_only(tree: Nodes) -> tuple[TreeNode, ...]:
    return tuple(_bare(node, value=None if node.branches else node.value) for node in tree)


def _in_ratios(forest: Forest, tree: Nodes) -> tuple[TreeNode, ...]:
    """A node keeps the ratio of its classes only if a leaf answers with it.

    It keeps its part of its parent only if rows that lack a value are divided by those parts.
    """
    classes = len(forest.classes)
    parts: dict[int, float] = {}
    answering = {number for number, node in enumerate(tree) if not node.branches}
    for number, children in enumerate(children_in(tree)):
        if any(tree[child].is_empty for child in children):
            answering.add(number)
        if tree[number].missing is Missing.EVERY_BRANCH:
            parts |= dict(zip(children, missing_parts(tree, children), strict=True))

    def counts(number: int, node: TreeNode) -> tuple[float, ...]:
        if node.is_empty:
            return (0.0,) * classes
        ratio = _lowest_terms(node) if number in answering else (1.0,) * classes
        scale = parts[number] * _WHOLE / sum(ratio) if number in parts else 1
        return tuple(each * scale for each in ratio)

    return tuple(_bare(node, counts=counts(number, node)) for number, node in enumerate(tree))


def _lowest_terms(node: TreeNode) -> tuple[float, ...]:
    """Whole numbers say no more than the proportions do, and give those back without rounding."""
    counts = node.counts or ()
    is_whole = all(float(each).is_integer() for each in counts)
    divisor = math.gcd(*map(int, counts)) if is_whole else node.weight
    return tuple(each / divisor for each in counts)

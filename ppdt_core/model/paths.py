"""One tree's nodes, each with the conditions that lead to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ppdt_core.model.counts import majority
from ppdt_core.model.forest import Forest, TreeNode, children_in
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature
from ppdt_core.text import ordered_text


@dataclass(frozen=True)
class Category:
    feature: NominalFeature
    value: str

    @property
    def operator(self) -> str:
        return "="


@dataclass(frozen=True)
class Bound:
    feature: NumericFeature
    operator: str  # "<=" or ">"
    threshold: float

    @property
    def value(self) -> str:
        return ordered_text(self.threshold, dates=self.feature.dates)


Condition = Category | Bound


@dataclass(frozen=True, eq=False)
class Place:
    number: int  # level by level, from 0
    node: TreeNode
    predicted: int  # position in the classes
    path: tuple[Condition, ...]  # from the root
    children: list["Place"] = field(default_factory=list)

    @property
    def confidence(self) -> float | None:
        """The predicted class's share of the training rows here. None if there are none."""
        if self.node.is_empty or self.node.counts is None:
            return None
        return self.node.counts[self.predicted] / self.node.weight


def places(forest: Forest) -> list[Place]:
    """Every node of a forest of one tree, level by level."""
    (tree,) = forest.trees
    features = forest.features()
    found = [Place(0, tree[0], majority(tree[0].counts or ()), ())]
    # The list grows as it is read: each node's children are appended in their turn.
    for parent, children in zip(found, children_in(tree), strict=True):
        if parent.node.column is None:
            continue
        conditions = conditions_of(parent.node, features[parent.node.column])
        for condition, number in zip(conditions, children, strict=True):
            node = tree[number]
            predicted = parent.predicted if node.is_empty else majority(node.counts or ())
            child = Place(number, node, predicted, (*parent.path, condition))
            parent.children.append(child)
            found.append(child)
    return found


def tightest(path: Iterable[Condition]) -> list[Condition]:
    """The same region with at most one bound on each side of a column, columns in path order."""
    columns: dict[str, dict[object, Condition]] = {}
    for condition in path:
        kept = columns.setdefault(condition.feature.name, {})
        if isinstance(condition, Category):
            kept[condition] = condition
        elif isinstance(earlier := kept.setdefault(condition.operator, condition), Bound):
            # Raising a subtree can leave a looser test under a tighter one.
            tighter = min if condition.operator == "<=" else max
            kept[condition.operator] = tighter(
                earlier, condition, key=lambda bound: bound.threshold
            )
    return [
        condition
        for kept in columns.values()
        for condition in sorted(kept.values(), key=lambda each: each.operator != ">")
    ]


def condition_text(condition: Condition, *, at_most: str = "<=") -> str:
    operator = condition.operator.replace("<=", at_most)
    return f"{condition.feature.name} {operator} {condition.value}"


def conditions_of(test: TreeNode, feature: Feature) -> list[Condition]:
    """One for each branch of a test in one tree."""
    if isinstance(feature, NominalFeature):
        return [Category(feature, value) for value in feature.values]
    assert test.threshold is not None  # one tree's test of a number always has one
    return [Bound(feature, operator, test.threshold) for operator in ("<=", ">")]

"""A tree's nodes, each with the conditions that lead to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ppdt_core.learning.rules import majority
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature
from ppdt_core.model.tree import Node, Tree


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
    cut: int

    @property
    def value(self) -> str:
        return self.feature.text(self.cut)


Condition = Category | Bound


@dataclass(frozen=True, eq=False)
class Place:
    number: int  # level by level, from 0
    node: Node
    predicted: int  # position in the classes
    path: tuple[Condition, ...]  # from the root
    children: list["Place"] = field(default_factory=list)

    @property
    def confidence(self) -> float | None:
        """The predicted class's share of the training rows here. None if there are none."""
        if self.node.is_empty:
            return None
        return float(self.node.counts[self.predicted]) / self.node.weight


def places(tree: Tree) -> list[Place]:
    """Every node, level by level."""
    found = [Place(0, tree.root, majority(tree.root.counts), ())]
    for parent in found:
        if (split := parent.node.split) is None:
            continue
        conditions = conditions_of(tree.schema.features[split.column], split.cut)
        for condition, node in zip(conditions, parent.node.children, strict=True):
            predicted = parent.predicted if node.is_empty else majority(node.counts)
            child = Place(len(found), node, predicted, (*parent.path, condition))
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
            kept[condition.operator] = tighter(earlier, condition, key=lambda bound: bound.cut)
    return [
        condition
        for kept in columns.values()
        for condition in sorted(kept.values(), key=lambda each: each.operator != ">")
    ]


def condition_text(condition: Condition, *, at_most: str = "<=") -> str:
    operator = condition.operator.replace("<=", at_most)
    return f"{condition.feature.name} {operator} {condition.value}"


def conditions_of(feature: Feature, cut: int | None) -> list[Condition]:
    """One for each branch of a test."""
    if isinstance(feature, NominalFeature):
        return [Category(feature, value) for value in feature.values]
    return [Bound(feature, operator, cut or 0) for operator in ("<=", ">")]

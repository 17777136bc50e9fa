"""One tree's nodes, each with the conditions that lead to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ppdt_core.model.counts import majority
from ppdt_core.model.forest import Forest, TreeNode, children_in
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature
from ppdt_core.text import ordered_text

# What follows the condition of a branch that also takes other rows.
OR_MISSING = " (or missing)"
OR_OTHERS = " (or other or missing)"


@dataclass(frozen=True)
class Category:
    feature: NominalFeature
    value: str
    # If there are any, a row also meets the condition with no value, or with any but these.
    all_but: tuple[str, ...] = ()

    @property
    def operator(self) -> str:
        return "="

    @property
    def suffix(self) -> str:
        return OR_OTHERS if self.all_but else ""


@dataclass(frozen=True)
class Bound:
    feature: NumericFeature
    operator: str  # "<=" or ">"
    threshold: float
    takes_missing: bool = False  # whether all of a row that has no value meets the condition

    @property
    def suffix(self) -> str:
        return OR_MISSING if self.takes_missing else ""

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
    columns: dict[str, list[Condition]] = {}
    for condition in path:
        columns.setdefault(condition.feature.name, []).append(condition)
    kept: list[Condition] = []
    for own in columns.values():
        kept += _tightest_categories([each for each in own if isinstance(each, Category)])
        kept += _tightest_bounds([each for each in own if isinstance(each, Bound)])
    return kept


def _tightest_categories(conditions: Sequence[Category]) -> list[Category]:
    """A branch for the others adds nothing if another test has picked one of those out."""
    exact = [each.value for each in conditions if not each.all_but]
    return [
        each
        for each in dict.fromkeys(conditions)
        if not each.all_but or all(value in each.all_but for value in exact)
    ]


def _tightest_bounds(bounds: Sequence[Bound]) -> list[Bound]:
    # A missing value gets this far only if every test of the column has sent it this way.
    takes_missing = all(bound.takes_missing for bound in bounds)
    kept = []
    # Raising a subtree can leave a looser test under a tighter one.
    for operator, tighter in ((">", max), ("<=", min)):
        if side := [bound for bound in bounds if bound.operator == operator]:
            bound = tighter(side, key=lambda each: each.threshold)
            kept.append(replace(bound, takes_missing=takes_missing))
    return kept


def condition_text(condition: Condition, *, at_most: str = "<=", in_full: bool = False) -> str:
    """`in_full` says which values are the others, for a reader who does not see the whole test."""
    operator, suffix = condition.operator.replace("<=", at_most), condition.suffix
    if in_full and isinstance(condition, Category) and condition.all_but:
        suffix = f" (or missing, or anything but {', '.join(condition.all_but)})"
    return f"{condition.feature.name} {operator} {condition.value}{suffix}"


def conditions_of(test: TreeNode, feature: Feature) -> list[Condition]:
    """One for each branch of a test in one tree."""
    if isinstance(feature, NominalFeature):
        values = test.listed or feature.values
        return [
            Category(feature, value, values[:k] + values[k + 1 :] if k == test.others else ())
            for k, value in enumerate(values)
        ]
    assert test.threshold is not None  # one tree's test of a number always has one
    return [
        Bound(feature, operator, test.threshold, takes_missing=branch == test.missing_branch)
        for branch, operator in enumerate(("<=", ">"))
    ]

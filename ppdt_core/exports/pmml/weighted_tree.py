"""One tree, as a sum of its leaves' probabilities, each times the part of the row that is there.

A TreeModel can say that a missing value takes every branch, but common evaluators refuse that.
"""

from xml.etree.ElementTree import Element

from ppdt_core.exports.pmml.elements import apply, ref, tag
from ppdt_core.exports.pmml.fields import Fields
from ppdt_core.exports.pmml.sided_trees import counted_leaf
from ppdt_core.model.forest import Forest, TreeNode, children_in, missing_parts
from ppdt_core.model.paths import Category, Condition, places


def tree_model(forest: Forest, fields: Fields) -> Element:
    (tree,) = forest.trees
    if len(tree) == 1 or len(fields.classes) == 1:
        return _one_leaf(tree[0], fields)
    values = forest.leaf_values(tree)
    tables = [tag("RegressionTable", intercept=0, targetCategory=name) for name in fields.classes]
    derived, names = fields.derived(), dict[int, str]()
    for parent, children in zip(places(forest), children_in(tree), strict=True):
        for child, share in zip(parent.children, missing_parts(tree, children), strict=True):
            part = _part(child.path[-1], share, fields)
            if parent.path:
                part = apply("*", ref(names[parent.number]), part)
            name = names[child.number] = fields.fresh(f"node({child.number})")
            derived.append(
                tag("DerivedField", part, name=name, optype="continuous", dataType="double")
            )
            if not child.children:
                found = values[child.number]
                for k in found.nonzero()[0]:
                    tables[k].append(tag("NumericPredictor", name=name, coefficient=found[k]))
    return tag(
        "RegressionModel",
        fields.schema(),
        fields.output(),
        tag("LocalTransformations", *derived),
        *tables,
        functionName="classification",
        normalizationMethod="simplemax",
    )


def _part(condition: Condition, share: float, fields: Fields) -> Element:
    """1 for a row that meets the condition, 0 for one that does not, or else the share."""
    column = condition.feature.name
    field = fields.tested(column)
    if isinstance(condition, Category):
        return tag("NormDiscrete", field=field, value=condition.value, mapMissingTo=share)
    threshold, notes = fields.threshold(column, condition.threshold)
    operator = "lessOrEqual" if condition.operator == "<=" else "greaterThan"
    test = apply(operator, *notes, ref(field), threshold)
    return apply("if", apply("isMissing", ref(field)), share, apply("if", test, 1, 0))


def _one_leaf(root: TreeNode, fields: Fields) -> Element:
    leaf = counted_leaf(root.counts or (), fields)
    return tag("TreeModel", fields.schema(), fields.output(), leaf, functionName="classification")

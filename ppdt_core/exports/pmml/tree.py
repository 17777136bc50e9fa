"""One tree, as a sum of its leaves' probabilities, each times the part of the row that is there.

A TreeModel can say that a missing value takes every branch, but common evaluators refuse that.
"""

from xml.etree.ElementTree import Element

from ppdt_core.exports.paths import Category, Condition, places
from ppdt_core.exports.pmml.elements import apply, ref, tag
from ppdt_core.exports.pmml.fields import Fields
from ppdt_core.exports.scoring import leaf_probabilities, shares
from ppdt_core.learning.rules import majority
from ppdt_core.model.tree import Tree


def tree_model(tree: Tree, fields: Fields) -> Element:
    if tree.root.split is None or len(fields.classes) == 1:
        return _one_leaf(tree, fields)
    tables = [tag("RegressionTable", intercept=0, targetCategory=name) for name in fields.classes]
    derived, names = fields.times(), dict[int, str]()
    for parent in places(tree):
        for child, share in zip(parent.children, shares(parent.node), strict=True):
            part = _part(child.path[-1], share, fields)
            if parent.path:
                part = apply("*", ref(names[parent.number]), part)
            name = names[child.number] = fields.fresh(f"node({child.number})")
            derived.append(
                tag("DerivedField", part, name=name, optype="continuous", dataType="double")
            )
            if not child.children:
                found = leaf_probabilities(child.node, parent.node)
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
    if isinstance(condition, Category):
        return tag("NormDiscrete", field=column, value=condition.value, mapMissingTo=share)
    field = fields.tested(column)
    threshold, notes = fields.threshold(column, float(condition.feature.edges[condition.cut]))
    operator = "lessOrEqual" if condition.operator == "<=" else "greaterThan"
    test = apply(operator, *notes, ref(field), threshold)
    return apply("if", apply("isMissing", ref(field)), share, apply("if", test, 1, 0))


def _one_leaf(tree: Tree, fields: Fields) -> Element:
    counts = (
        tag("ScoreDistribution", value=name, recordCount=count)
        for name, count in zip(fields.classes, tree.root.counts.tolist(), strict=True)
    )
    leaf = tag("Node", tag("True"), *counts, score=fields.classes[majority(tree.root.counts)])
    return tag("TreeModel", fields.schema(), fields.output(), leaf, functionName="classification")

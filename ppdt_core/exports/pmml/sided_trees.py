"""Boosted trees as a chain: a sum of trees for each score, and then the probabilities."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from ppdt_core.exports.pmml.elements import apply, ref, tag
from ppdt_core.exports.pmml.fields import Fields
from ppdt_core.exports.scoring import LARGEST_SCORE
from ppdt_core.model.forest import Forest, Missing, Nodes, TreeNode, children_in
from ppdt_core.model.links import LinkFunction
from ppdt_core.text import number_text

_INNER_NUMBER = {"optype": "continuous", "dataType": "double", "isFinalResult": "false"}


def boosted_model(forest: Forest, fields: Fields) -> Element:
    if forest.link is LinkFunction.IDENTITY:
        segments = _segments((_tree(tree, fields) for tree in _terms(forest, 0)), "sum")
        kind = "regression"
    else:
        segments = _segments(_chain(forest, fields), "modelChain")
        kind = "classification"
    times = tag("LocalTransformations", *fields.times())
    return tag("MiningModel", fields.schema(), fields.output(), times, segments, functionName=kind)


def _terms(forest: Forest, score: int) -> list[Nodes]:
    """The trees that add up to a score. The baseline is written as a tree of one leaf."""
    baseline = TreeNode(value=(forest.baselines[score],))
    return [(baseline,), *forest.trees_of(score)]


def _chain(forest: Forest, fields: Fields) -> list[Element]:
    """A model for each score, and a last one that makes probabilities of their outputs."""
    is_softmax = forest.link is LinkFunction.SOFTMAX
    sums = []
    by_class: list[str] = []  # the field that the last model reads for each class
    for k in range(forest.score_count):
        score = fields.fresh(f"score({k})")
        output = tag("Output", tag("OutputField", name=score, **_INNER_NUMBER))
        if is_softmax:
            by_class.append(score)
        else:
            # Of two classes, the first has the second's score with the other sign.
            signs = (-1, 1) if forest.link is LinkFunction.LOGISTIC else (1,)
            for sign in signs:
                by_class.append(fields.fresh(f"logistic({len(by_class)})"))
                output.append(_logistic(by_class[-1], score, sign))
        sums.append(_sum(_terms(forest, k), output, fields))
    tables = (
        tag(
            "RegressionTable",
            tag("NumericPredictor", name=field, coefficient=1),
            intercept=0,
            targetCategory=name,
        )
        for field, name in zip(by_class, forest.classes, strict=True)
    )
    normalised = tag(
        "RegressionModel",
        tag("MiningSchema", fields.target(), *(tag("MiningField", name=each) for each in by_class)),
        *tables,
        functionName="classification",
        normalizationMethod="softmax" if is_softmax else "simplemax",
    )
    return [*sums, normalised]


def _logistic(name: str, score: str, sign: int) -> Element:
    exponent = apply("min", apply("*", -sign, ref(score)), LARGEST_SCORE)
    value = apply("/", 1, apply("+", 1, apply("exp", exponent)))
    return tag("OutputField", value, name=name, **_INNER_NUMBER, feature="transformedValue")


def _sum(trees: Sequence[Nodes], output: Element, fields: Fields) -> Element:
    schema = _schema((node for tree in trees for node in tree), fields)
    segments = _segments((_tree(tree, fields) for tree in trees), "sum")
    return tag("MiningModel", schema, output, segments, functionName="regression")


def _segments(models: Iterable[Element], method: str) -> Element:
    segments = (tag("Segment", tag("True"), model) for model in models)
    return tag("Segmentation", *segments, multipleModelMethod=method)


def _schema(nodes: Iterable[TreeNode], fields: Fields) -> Element:
    names = dict.fromkeys(fields.tested(node.column) for node in nodes if node.column is not None)
    listed = [*names] or fields.inputs()[:1]  # PMML wants one even where there is no test
    return tag("MiningSchema", *(tag("MiningField", name=name) for name in listed))


def _tree(tree: Nodes, fields: Fields) -> Element:
    made = [tag("Node", tag("True")) for _ in tree]
    for node, element, children in zip(tree, made, children_in(tree), strict=True):
        if not children:
            element.set("score", number_text(node.score or 0.0))
            continue
        # A test of a missing value is false, so the second child is the side that those take.
        first, second = reversed(children) if node.missing is Missing.LEFT else children
        made[first][0] = _off_the_missing_side(node, fields)
        element.extend([made[first], made[second]])
    return tag("TreeModel", _schema(tree, fields), made[0], functionName="regression")


def _off_the_missing_side(node: TreeNode, fields: Fields) -> Element:
    column = node.column or ""
    field = fields.tested(column)
    if node.threshold is not None:
        operator = "greaterThan" if node.missing is Missing.LEFT else "lessOrEqual"
        value, notes = fields.threshold(column, node.threshold)
        return tag("SimplePredicate", *notes, field=field, operator=operator, value=value)
    if node.category is None:
        return tag("SimplePredicate", field=field, operator="isNotMissing")
    operator = "notEqual" if node.missing is Missing.LEFT else "equal"
    return tag("SimplePredicate", field=field, operator=operator, value=node.category)

"""Trees whose tests each name the branch that missing values take.

One tree is a plain TreeModel. Boosted trees are a chain: a sum of trees for each score, and then
the probabilities.
"""

from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

from ppdt_core.exports.pmml.elements import apply, ref, tag
from ppdt_core.exports.pmml.fields import Fields
from ppdt_core.exports.scoring import LARGEST_SCORE
from ppdt_core.model.counts import majority
from ppdt_core.model.forest import Forest, Missing, Nodes, TreeNode, children_in
from ppdt_core.model.links import LinkFunction

_INNER_NUMBER = {"optype": "continuous", "dataType": "double", "isFinalResult": "false"}


def whole_row_model(forest: Forest, fields: Fields) -> Element:
    (tree,) = forest.trees
    leaves = {}
    for leaf, proportions in forest.leaf_values(tree).items():
        counts = proportions.tolist() if tree[leaf].is_empty else tree[leaf].counts or ()
        leaves[leaf] = counted_leaf(counts, fields)
    root, derived = _root(tree, leaves, fields), tag("LocalTransformations", *fields.derived())
    return tag(
        "TreeModel", fields.schema(), fields.output(), derived, root, functionName="classification"
    )


def counted_leaf(counts: Sequence[float], fields: Fields) -> Element:
    """A Node with its class, and the counts from which an evaluator works out probabilities."""
    by_class = (
        tag("ScoreDistribution", value=name, recordCount=count)
        for name, count in zip(fields.classes, counts, strict=True)
    )
    return tag("Node", tag("True"), *by_class, score=fields.classes[majority(counts)])


def boosted_model(forest: Forest, fields: Fields) -> Element:
    if forest.link is LinkFunction.IDENTITY:
        segments = _segments((_tree(tree, fields) for tree in _terms(forest, 0)), "sum")
        kind = "regression"
    else:
        segments = _segments(_chain(forest, fields), "modelChain")
        kind = "classification"
    derived = tag("LocalTransformations", *fields.derived())
    return tag(
        "MiningModel", fields.schema(), fields.output(), derived, segments, functionName=kind
    )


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
    listed = [*names] or [fields.any_input()]  # PMML wants one even where there is no test
    return tag("MiningSchema", *(tag("MiningField", name=name) for name in listed))


def _tree(tree: Nodes, fields: Fields) -> Element:
    leaves = {
        number: tag("Node", tag("True"), score=node.score or 0.0)
        for number, node in enumerate(tree)
        if not node.branches
    }
    root = _root(tree, leaves, fields)
    return tag("TreeModel", _schema(tree, fields), root, functionName="regression")


def _root(tree: Nodes, leaves: Mapping[int, Element], fields: Fields) -> Element:
    """The Node at the top of the tree. Each of the `leaves` starts with the predicate True."""
    made = [tag("Node", tag("True")) if node.branches else leaves[k] for k, node in enumerate(tree)]
    for node, element, children in zip(tree, made, children_in(tree), strict=True):
        if not children:
            continue
        # A test of a missing value is false, so the last child is the branch that those take.
        tested = [made[child] for child in children]
        default = tested.pop(node.missing_branch or 0)
        for child, predicate in zip(tested, _other_branches(node, fields), strict=True):
            child[0] = predicate
        element.extend([*tested, default])
    return made[0]


def _other_branches(node: TreeNode, fields: Fields) -> list[Element]:
    """The predicates of the branches that missing values do not take."""
    if node.listed is None:
        return [_off_the_missing_side(node, fields)]
    return [
        tag(
            "SimplePredicate", field=fields.tested(node.column or ""), operator="equal", value=value
        )
        for branch, value in enumerate(node.listed)
        if branch != node.others
    ]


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

"""The forest of trees that were boosted on samples, from their tests in a schema's bins."""

from collections.abc import Iterable, Sequence
from typing import Any

from ppdt_core.learning.boosting import SCORE_BITS, GrownTree, TwoWay
from ppdt_core.model.forest import Forest, Missing, Nodes, TreeNode
from ppdt_core.model.links import log_odds_link
from ppdt_core.model.schema import NominalFeature, Schema


def grown_forest(schema: Schema, baselines: Sequence[int], trees: Iterable[GrownTree]) -> Forest:
    nodes = [[named(schema, *node) for node in tree] for tree in trees]
    return forest_of(schema, baselines, nodes, len(nodes) // len(baselines))


def forest_of(
    schema: Schema, baselines: Sequence[int], trees: Sequence[Nodes], rounds: int
) -> Forest:
    """A party that lacks the class gives no baselines, and its schema has no classes."""
    scores = len(trees) // rounds
    link = log_odds_link(len(schema.classes) or max(scores, 2))
    starts = [each / 2**SCORE_BITS for each in baselines]
    return Forest.boosted(schema, link, trees, scores=scores, baselines=starts)


def named(
    schema: Schema, counts: tuple[int, int] | None, test: TwoWay | None, score: int | None
) -> TreeNode:
    """A node whose test, if it has one, is of a column of `schema`."""
    if test is None:
        return TreeNode(counts=counts, value=None if score is None else (score / 2**SCORE_BITS,))
    feature, condition = schema.features[test.column], dict[str, Any]()
    if test.stop and isinstance(feature, NominalFeature):
        condition["category"] = feature.values[test.start]
    elif test.stop and not isinstance(feature, NominalFeature):
        condition["threshold"] = float(feature.edges[test.stop - 1])
    missing = Missing.LEFT if test.missing_left else Missing.RIGHT
    return TreeNode(branches=2, column=feature.name, missing=missing, counts=counts, **condition)

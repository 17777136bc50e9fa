"""From boosting's tests and whole numbers to the nodes of a `Forest`."""

import math

from ppdt_core.learning.boosting.arithmetic import ONE, Arithmetic
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.model.forest import Missing, Scales, TreeNode
from ppdt_core.model.schema import NominalFeature, Schema


def named_test(schema: Schema, test: TwoWay | None) -> TreeNode:
    """A node with only its test, which is of a column of `schema`."""
    if test is None:
        return TreeNode()
    feature = schema.features[test.column]
    threshold, category = None, None
    if test.stop and isinstance(feature, NominalFeature):
        category = feature.values[test.start]
    elif test.stop and not isinstance(feature, NominalFeature):
        threshold = float(feature.edges[test.stop - 1])
    missing = Missing.LEFT if test.missing_left else Missing.RIGHT
    return TreeNode(
        branches=2, column=feature.name, threshold=threshold, category=category, missing=missing
    )


def scales_of(arithmetic: Arithmetic, outcome_exponent: int = 0) -> Scales:
    """What a node's value, cover and gain are multiplied by, as whole numbers."""
    value = arithmetic.outcome_range if arithmetic.is_regression else ONE
    # The values include the learning rate, and XGBoost's gain does not.
    gain = arithmetic.hessian_unit * (value * arithmetic.learning_rate) ** 2
    gain = math.ldexp(gain, -arithmetic.gain_shift)
    scales = Scales(value=value, cover=arithmetic.hessian_unit, gain=gain)
    return scales.for_outcome(outcome_exponent)

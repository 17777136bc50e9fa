"""A party's label and weights as columns of small numbers, the form in which cells are shared."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import targets
from ppdt_core.learning.boosting.arithmetic import (
    Arithmetic,
    outcome_exponent_for,
    weight_exponent_for,
)
from ppdt_core.learning.boosting.setup import arithmetic_for
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.schema import NominalFeature, bin_numbers
from ppdt_core.tables.table import Table

DIGIT_BITS = 14  # an outcome or a weight is shared as two digits of this width


class TargetColumns(NamedTuple):
    # Each row's class, or the number of classes if it has none or weighs nothing. In regression,
    # all rows with an outcome are of one class.
    classes: NDArray[np.uint16]
    # In boosting: the low and the high digit of the outcome, if it is a regression, and then those
    # of the weight, if the table has weights.
    digits: list[NDArray[np.uint16]]
    weight_exponent: int | None = None
    outcome_exponent: int = 0

    @property
    def columns(self) -> list[NDArray[np.uint16]]:
        return [self.classes, *self.digits]


def target_columns(table: Table, options: TrainingOptions) -> TargetColumns:
    assert table.label is not None
    if not options.boost:
        numbered = bin_numbers(table.label, NominalFeature("", table.label.values))
        return TargetColumns(numbered.astype(np.uint16), [])

    names = () if options.is_regression else table.label.values
    heaviest = targets.weight_bound(table, options.min_branch)
    weight_exponent = None if heaviest is None else weight_exponent_for(heaviest)
    exponent = 0
    if options.is_regression:
        exponent = outcome_exponent_for(targets.outcome_bound(table, options.min_branch))
    arithmetic = finest(arithmetic_for(options, table.rows, len(names), weight_exponent))
    values, weights = targets.targets_of(table, arithmetic, names, exponent)
    numbers = []
    if options.is_regression:
        numbers.append(values + arithmetic.outcome_range)
        values = np.zeros_like(values)
    if heaviest is not None:
        numbers.append(weights)
    digits = [digit for each in numbers for digit in (each % 2**DIGIT_BITS, each >> DIGIT_BITS)]
    classes = np.where(weights > 0, values, len(names) or 1).astype(np.uint16)
    return TargetColumns(
        classes, [digit.astype(np.uint16) for digit in digits], weight_exponent, exponent
    )


def digit_count(options: TrainingOptions, *, has_weights: bool) -> int:
    return 2 * (int(options.is_regression) + int(has_weights))


def finest(arithmetic: Arithmetic) -> Arithmetic:
    """The units of a small table. Under hidden matching, the number of rows is not known yet."""
    return replace(arithmetic, rows=1)

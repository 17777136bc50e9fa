"""What each row is to be predicted as, and how much it weighs, in whole numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.model.schema import NominalFeature, bin_numbers
from ppdt_core.tables.table import Table


class Targets(NamedTuple):
    """Both are 0 in a row that has no label."""

    values: NDArray[np.int64]  # each row's class, or in regression its scaled outcome
    weights: NDArray[np.int64]

    def without(self, is_held_out: NDArray[np.bool_]) -> "Targets":
        return Targets(self.values, np.where(is_held_out, 0, self.weights))


def targets_of(
    table: Table, arithmetic: Arithmetic, classes: tuple[str, ...], outcome_exponent: int
) -> Targets:
    """In regression, an outcome of 2**outcome_exponent becomes `arithmetic.outcome_range`."""
    if arithmetic.is_regression:
        assert table.outcome is not None
        has_label = ~np.isnan(table.outcome.numbers)
        scaled = np.ldexp(table.outcome.numbers, -outcome_exponent) * arithmetic.outcome_range
        values = np.floor(scaled)
    else:
        assert table.label is not None
        values = bin_numbers(table.label, NominalFeature("", classes))
        has_label = values < len(classes)
    weights = np.ones(table.rows) if table.weights is None else table.weights.numbers
    # Rounding up keeps every row that has any weight.
    whole = np.ceil(np.ldexp(weights, arithmetic.weight_bits - (arithmetic.weight_exponent or 0)))
    return Targets(*(np.where(has_label, each, 0).astype(np.int64) for each in (values, whole)))


def largest_weight(table: Table) -> float | None:
    """None if the table has no column of weights."""
    return None if table.weights is None else float(np.nanmax(table.weights.numbers, initial=0))


def largest_outcome(table: Table) -> float:
    """Either way."""
    assert table.outcome is not None
    return float(np.nanmax(np.abs(table.outcome.numbers), initial=0))

"""What each row is to be predicted as, and how much it weighs, in whole numbers.

An outcome is rounded to 26 bits of a power of 4 above the largest outcome. A weight is rounded up
to 16 bits of a power of 4 above the largest weight. Very large tables keep fewer bits. A floor can
raise both bounds, by the headrooms below. Weights get 2 more bits for that if the table's size
allows, and outcomes lose up to 4 bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.limits import MAX_EXPONENT
from ppdt_core.model.schema import NominalFeature, bin_numbers
from ppdt_core.tables.table import MISSING, Table

# Under a floor of k, a bound is at least this many times the k-th largest weight or outcome. So it
# follows from k rows, unless a few lie even further out. Those must fit, or the model would change.
WEIGHT_HEADROOM, OUTCOME_HEADROOM = 4, 16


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


def weight_bound(table: Table, floor: int) -> float | None:
    """What the weights are scaled by, before it is rounded up. None if there are no weights."""
    if table.weights is None:
        return None
    assert table.label is not None
    labelled = np.where(table.label.codes == MISSING, 0, table.weights.numbers)
    ranked = _kth_largest(table, labelled, floor)
    return with_headroom(largest_weight(table) or 0, ranked * WEIGHT_HEADROOM)


def outcome_bound(table: Table, floor: int) -> float:
    """The same for a regression's outcomes."""
    assert table.outcome is not None
    ranked = _kth_largest(table, np.abs(np.nan_to_num(table.outcome.numbers)), floor)
    return with_headroom(largest_outcome(table), ranked * OUTCOME_HEADROOM)


def with_headroom(largest: float, wanted: float) -> float:
    return max(largest, min(wanted, 2.0**MAX_EXPONENT))


def _kth_largest(table: Table, sizes: NDArray[np.float64], floor: int) -> float:
    """The largest size that `floor` rows of one party reach. It is 0 if there is no floor."""
    if floor == 1:
        return 0
    by_party = [sizes]
    if table.parties is not None:
        by_party = [sizes[table.parties == party] for party in np.unique(table.parties)]
    ranked = (np.partition(own, -floor)[-floor] for own in by_party if len(own) >= floor)
    return float(max(ranked, default=0))

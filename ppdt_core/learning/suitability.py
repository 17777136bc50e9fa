"""Whether a table's label and weights suit the training options.

The messages may be shared, so they name no value and no column.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.learning.boosting.arithmetic import Arithmetic, weight_exponent_for
from ppdt_core.learning.boosting.setup import arithmetic_for
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.limits import MAX_CLASSES, MAX_NUMBERED_CLASSES
from ppdt_core.model.schema import NominalFeature, bin_numbers
from ppdt_core.tables.table import MISSING, Table

WEIGHT_TOLERANCE = 0.02  # how much rounding may add to the rows' total weight


class WeightTotals(NamedTuple):
    """Of the rows that have a label, in units of the least weight that boosting can hold."""

    exact: float
    rounded_up: float  # row by row

    @property
    def excess(self) -> float:
        """Positive if rounding adds more than is tolerated. The parties' excesses add up."""
        return self.rounded_up - (1 + WEIGHT_TOLERANCE) * self.exact


def weight_totals(table: Table, unit: float) -> WeightTotals:
    assert table.label is not None
    assert table.weights is not None
    units = table.weights.numbers[table.label.codes != MISSING] / unit
    return WeightTotals(float(units.sum()), float(np.ceil(units).sum()))


def weight_unit(arithmetic: Arithmetic) -> float:
    """Boosting rounds each weight up to a multiple of this."""
    return 2.0 ** ((arithmetic.weight_exponent or 0) - arithmetic.weight_bits)


def require_even_weights(
    options: TrainingOptions,
    rows: int,
    largest: float,
    totals: Callable[[float], WeightTotals],
    owner: str = "the table",
) -> None:
    """`totals` is `weight_totals` of the table."""
    # The classes have no bearing on the unit, so any number of them will do.
    arithmetic = arithmetic_for(options, rows, 2, weight_exponent_for(largest))
    # A floor adds bits to the weights only to make up for a higher bound, which is not used here.
    if totals(weight_unit(replace(arithmetic, floor=1))).excess > 0:
        raise uneven_weights(owner)


def uneven_weights(owner: str) -> DataError:
    return DataError(
        f"The weights in {owner} are too unequal. Each is rounded up to a step that the heaviest "
        f"row sets, and that would add more than {WEIGHT_TOLERANCE:.0%} to their total.",
        fix="Cap the few heaviest weights, for example at 100 times the mean.",
        shareable=True,
    )


def require_suitable_label(
    table: Table, options: TrainingOptions, owner: str = "the table"
) -> None:
    """Whether it is possible to train on the label and the weights at all."""
    if table.label is None:
        return
    if table.weights is not None and not options.boost:
        raise ConfigError(
            f"The rows of {owner} have weights, which one tree cannot use.",
            fix="Add --boost 30. Or remove the setting `weight` (--weight), and ignore its column.",
            shareable=True,
        )
    if options.is_regression:
        require_outcome(table, owner)
    elif not table.can_have_classes:
        raise DataError(
            f"The label in {owner} looks like a quantity: it has more than {MAX_CLASSES:,} "
            "different numbers, the limit for classes.",
            fix=f"{_regress(options)} To predict classes, group the numbers in the table.",
            shareable=True,
        )


def require_no_quantity(table: Table, options: TrainingOptions, owner: str = "the table") -> None:
    """Stop a classification that would make a class of each amount, which is seldom meant."""
    if table.label_is_quantity and not options.is_regression:
        raise DataError(
            f"The label in {owner} looks like a quantity: it has fractions, or more than "
            f"{MAX_NUMBERED_CLASSES} different numbers.",
            fix=f"{_regress(options)} If the numbers are codes of classes, state the label as "
            "nominal under table.columns (--nominal).",
            shareable=True,
        )


def require_outcome(table: Table, owner: str = "the table") -> None:
    """A label without a known value passes, since other parties may have the labelled rows."""
    if table.outcome is None:
        raise DataError(
            f"A regression needs numbers, but the label in {owner} has other values, or is stated "
            "to be nominal.",
            fix="Leave --objective out, to predict classes. Or make it numeric: list its words for "
            "unknown under table.missing (--missing), or map words under table.values (--map). "
            "If its file calls it nominal, state it as numeric under table.columns.",
            shareable=True,
        )


class LabelRange(NamedTuple):
    """Of the rows that have a label and some weight: their outcomes, or their classes' places."""

    rows: int = 0
    least: float = 0
    greatest: float = 0

    @property
    def varies(self) -> bool:
        return self.least < self.greatest


def label_range(table: Table, options: TrainingOptions, classes: Sequence[str] = ()) -> LabelRange:
    """Of the rows that are trained on. The `classes` are by default the table's own."""
    assert table.label is not None
    if options.is_regression:
        assert table.outcome is not None
        labels = table.outcome.numbers
    else:
        listed = NominalFeature("", tuple(classes or table.label.values))
        labels = bin_numbers(table.label, listed).astype(np.float64)
    is_used = table.label.codes != MISSING
    if table.weights is not None:
        is_used &= table.weights.numbers > 0
    rows = slice(None) if table.common_rows is None else table.common_rows
    used = labels[rows][is_used[rows]]
    return (
        LabelRange(len(used), float(used.min()), float(used.max())) if len(used) else LabelRange()
    )


def require_varied_label(
    found: LabelRange, options: TrainingOptions, rows: str = "the table's rows"
) -> None:
    """Fewer rows than the floor pass. They are refused later, whatever their labels are."""
    if found.rows >= options.min_branch and not found.varies:
        raise nothing_to_learn(options, rows)


def nothing_to_learn(options: TrainingOptions, rows: str) -> DataError:
    label = "the same outcome" if options.is_regression else "the same class"
    problem = "a constant" if options.is_regression else "one class"
    return DataError(
        f"All {rows} with a label and some weight have {label}. There is nothing to learn from "
        f"{problem}.",
        fix="Check table.label (--label), table.values (--map) and table.missing (--missing), and "
        "that no filter has left out the other rows.",
        shareable=True,
    )


def _regress(options: TrainingOptions) -> str:
    flags = "--objective regression" + ("" if options.boost else " --boost 30")
    return f"To predict the number, add {flags}."

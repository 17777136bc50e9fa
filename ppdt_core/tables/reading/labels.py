"""Reads the label, as classes and as numbers, and the rows' weights.

The reader does not know whether a job will classify or regress, so it prepares for both.
"""

from dataclasses import replace

import numpy as np

from ppdt_core.errors import DataError
from ppdt_core.limits import MAX_CLASSES, MAX_EXPONENT, MAX_NUMBERED_CLASSES
from ppdt_core.tables.reading import columns
from ppdt_core.tables.reading.cells import Cells
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.table import (
    ANY_NUMBER,
    MISSING,
    NominalColumn,
    NumericColumn,
    distinct_numbers,
)

_WEIGHT_FIX = "Give every row a weight of 0 or more. A weight of 0 leaves the row out."


def read_label(
    cells: Cells, column: int, settings: TableSettings, decimal: str | None, *, strict: bool
) -> tuple[NominalColumn, NumericColumn | None]:
    """`Table.label` and `Table.outcome`. `decimal` is None if the label is stated to be nominal.

    If `strict`, a label that is a quantity but for a few cells is an error. Otherwise one slip
    would turn every number into a class.
    """
    outcome = columns.only_numbers(cells, column, settings, decimal) if decimal else None
    if outcome:
        require_in_range(cells.source, outcome.name, _largest(outcome))
    if outcome and len(distinct_numbers(outcome)) > MAX_CLASSES:
        return as_one_class(outcome), outcome

    label = columns.nominal(cells, column, settings.missing, settings.decimal)
    if outcome and (coded := np.isnan(outcome.numbers) & (label.codes != MISSING)).any():
        # These equal a code for missing, though they do not spell it.
        codes = np.where(coded, np.int32(MISSING), label.codes)
        label = replace(label, codes=codes).at(np.arange(len(codes)))
    too_many = len(label.values) > MAX_CLASSES
    if decimal and not outcome and (strict or too_many) and _has_many_numbers(label):
        columns.numeric(cells, column, settings, decimal, "the label looks like a quantity")
    if too_many:
        raise DataError(
            f"{cells.source}: the class column {label.name!r} has {len(label.values):,} different "
            f"values, and the limit is {MAX_CLASSES:,}.",
            fix="Set `label` (--label) to a column of categories, or group its values.",
        )
    return label, outcome


def as_one_class(outcome: NumericColumn) -> NominalColumn:
    """These numbers are too many to be classes, so their texts are never needed."""
    codes = np.where(np.isnan(outcome.numbers), MISSING, 0).astype(np.int32)
    return NominalColumn(outcome.name, (ANY_NUMBER,), codes)


def _has_many_numbers(label: NominalColumn) -> bool:
    sample = label.values[:: len(label.values) // MAX_CLASSES + 1]
    numbers = sum(map(columns.looks_like_number, sample))
    return numbers > MAX_NUMBERED_CLASSES and 2 * numbers > len(sample)


def read_weights(cells: Cells, column: int, settings: TableSettings, decimal: str) -> NumericColumn:
    weights = columns.numeric(
        cells, column, settings, decimal, "the column holds weights", _WEIGHT_FIX
    )
    faults = {"missing": np.isnan(weights.numbers), "negative": weights.numbers < 0}
    for fault, is_faulty in faults.items():
        if count := int(is_faulty.sum()):
            more = f" The same goes for {count - 1:,} more." if count > 1 and cells.in_order else ""
            raise DataError(
                f"{cells.source}: the weight {weights.name!r} is {fault} in "
                f"{cells.row_name(int(is_faulty.argmax()))}.{more}",
                fix=_WEIGHT_FIX,
            )
    if cells.in_order:  # A sample of the rows may lack the heaviest.
        require_some_weight(cells.source, weights.name, _largest(weights))
    return weights


def require_some_weight(source: str, name: str, largest: float) -> None:
    if not largest:
        raise DataError(
            f"{source}: the weight {name!r} is 0 in every row, which leaves nothing to learn from.",
            fix="Set `weight` (--weight) to another column, or leave it out.",
        )
    require_in_range(source, name, largest)


def require_in_range(source: str, name: str, largest: float) -> None:
    """`largest` is the size of the weight or the outcome that is furthest from 0."""
    if largest and not 2.0**-MAX_EXPONENT <= largest <= 2.0**MAX_EXPONENT:
        raise DataError(
            f"{source}: the numbers in {name!r} reach {largest:.3g}, and the largest must be from "
            f"{2.0**-MAX_EXPONENT:.1e} to {2.0**MAX_EXPONENT:.1e}.",
            fix="Give the column in another unit. If such a number means unknown, add it to "
            "`missing` (--missing).",
        )


def _largest(column: NumericColumn) -> float:
    return float(np.nanmax(np.abs(column.numbers), initial=0))

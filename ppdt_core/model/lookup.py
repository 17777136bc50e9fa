"""Finding a model's columns in a table, spelled and binned as they were in training."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature, bin_numbers
from ppdt_core.tables.table import (
    MISSING,
    Column,
    NominalColumn,
    NumericColumn,
    Table,
    column_key,
    has_two_spellings,
    spelling_key,
)


def as_in_training(column: NominalColumn, categories: Sequence[str]) -> NominalColumn:
    """With each value that is only another spelling of a category replaced by that."""
    respelled = list(map(speller(categories), column.values))
    values = sorted(set(respelled))
    codes = np.array([*(bisect_left(values, each) for each in respelled), MISSING], np.int32)
    return NominalColumn(column.name, tuple(values), codes[column.codes])


def speller(categories: Sequence[str]) -> Callable[[str], str]:
    """Categories that differ only in spelling show that spelling matters, so it is then kept."""
    known = {} if has_two_spellings(categories) else {spelling_key(c): c for c in categories}
    return lambda value: known.get(spelling_key(value), value)


def unseen_warning(name: str, cells: int, example: object) -> str:
    return (
        f"Column {name!r} has {cells:,} {'cell' if cells == 1 else 'cells'} with a category that "
        f"the model does not name, such as {example!r:.40}. They count as missing."
    )


def blank_warning(name: str) -> str:
    return f"Column {name!r} is missing in every row, though the model tests it."


def known_bins(table: Table, feature: Feature) -> NDArray[np.int32]:
    """Each row's bin, or MISSING. A number above the last edge is known, and beyond every cut."""
    column = _find_column(table, feature.name)
    bins = bin_numbers(column, feature)
    if isinstance(column, NumericColumn):
        missing = np.isnan(column.numbers)
        fits = isinstance(feature, NumericFeature) or bool(missing.all())
    else:
        missing = bins == feature.bins
        fits = isinstance(feature, NominalFeature) or not column.values
    if not fits:
        kind = "numeric" if isinstance(column, NominalColumn) else "nominal"
        raise DataError(
            f"Column {column.name!r} is not {kind}, as it was in training.",
            fix=f"Check its values, or state its type as {kind}.",
        )
    return np.where(missing, MISSING, bins)


def numbers_in(table: Table, name: str) -> NDArray[np.float64]:
    """The values of a numeric feature that `known_bins` accepts. An empty column may be nominal."""
    column = _find_column(table, name)
    return column.numbers if isinstance(column, NumericColumn) else np.full(table.rows, np.nan)


def _find_column(table: Table, name: str) -> Column:
    for column in table.features:
        if column_key(column.name) == column_key(name):
            return column
    raise DataError(
        f"The tree tests column {name!r}, which the table does not have.",
        fix="Add the column. Its cells may be empty where the value is unknown.",
    )

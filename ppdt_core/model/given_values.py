"""Values that come with a request, read as the cells of a party's table would be."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.model.forest import Forest
from ppdt_core.model.lookup import known_bins, numbers_in
from ppdt_core.model.meanings import NO_MEANING, UNKNOWN, Categories, Quantities, meanings_of
from ppdt_core.model.schema import Feature, NumericFeature
from ppdt_core.model.table_columns import TableColumns
from ppdt_core.tables.column_reading import ColumnReading
from ppdt_core.tables.reading.cells import composed
from ppdt_core.tables.reading.columns import grouping
from ppdt_core.tables.reading.typed import cell_text
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table, column_key

Value = str | bool | int | float | None
Row = Mapping[str, float]  # the meaning of each column's value, by the column's key


class UnreadableValuesError(Exception):
    """Its words may quote a name that the miner gave, but never a value."""


class GivenValuesReader:
    """It checks all the table's columns alike, so no error shows which of them the model tests."""

    def __init__(self, piece: Forest, columns: TableColumns) -> None:
        own, tested = (each.untested() for each in columns.features), piece.features().values()
        self._features = {column_key(each.name): each for each in (*own, *tested)}
        exact = set(map(column_key, piece.case_sensitive))
        self._meanings = {
            key: meanings_of(each, case_sensitive=key in exact)
            for key, each in self._features.items()
        }
        # A whole row of the table will do, though its ID, label and weight count for nothing.
        self._keys: dict[str, str | None] = dict.fromkeys(map(_key, columns.others))
        self._keys |= {_key(each.name): key for key, each in self._features.items()}
        self._keys |= {_key(each.header): key for key, each in self._features.items()}

    def read(self, values: Mapping[str, Value]) -> Row:
        """A column may have its header, or its name after `rename`. One left out is missing."""
        row: dict[str, float] = {}
        for name, value in values.items():
            if _key(name) not in self._keys:
                raise UnreadableValuesError(f"it has no column {name!r:.60}")
            if (key := self._keys[_key(name)]) is None:
                continue
            if key in row:
                raise UnreadableValuesError(f"the column {name!r:.60} is given twice")
            feature, meanings = self._features[key], self._meanings[key]
            if isinstance(meanings, Categories):
                row[key] = _category(meanings, value, feature.reading)
                continue
            row[key] = _quantity(meanings, value, feature.reading)
            if row[key] == NO_MEANING:
                kind = "date" if isinstance(feature, NumericFeature) and feature.dates else "number"
                raise UnreadableValuesError(f"{name!r:.60} is not a {kind}")
        return row


def followed_by(table: Table | None, rows: Sequence[Row], features: Sequence[Feature]) -> Table:
    """These features of the table's rows, and then of the rows that were given."""

    def column(feature: Feature) -> Column:
        name = feature.name
        given: NDArray[np.float64] = np.array([row.get(column_key(name), UNKNOWN) for row in rows])
        if isinstance(feature, NumericFeature):
            return NumericColumn(name, np.append(numbers_in(table, name) if table else (), given))
        codes = np.where(np.isnan(given), MISSING, given)
        codes = np.append(known_bins(table, feature) if table else (), codes)
        return NominalColumn(name, feature.values, codes.astype(np.int32))

    return Table((table.rows if table else 0) + len(rows), tuple(map(column, features)), None)


def _key(name: str) -> str:
    return column_key(composed(name))


def _category(meanings: Categories, value: Value, reading: ColumnReading) -> float:
    """As in a table, a category that the model does not name is missing.

    An error would let the miner list the model's categories.
    """
    found = meanings.of(cell_text(value, reading.decimal))
    if found == NO_MEANING and not isinstance(value, str):
        with suppress(DataError):  # JSON may have made 1 of "01", or true of "yes".
            found = meanings.of(value)
    return UNKNOWN if found == NO_MEANING else found


def _quantity(meanings: Quantities, value: Value, reading: ColumnReading) -> float:
    """A JSON number is that number, whatever marks the table's text has."""
    if value is None or (isinstance(value, str) and value.strip() in meanings.words):
        return meanings.of(value or "")
    if isinstance(value, str) and reading.decimal == "," and "." in value:
        # The table's reader would refuse this point, which may have been meant for thousands.
        is_grouped = reading.thousands == "." and re.fullmatch(grouping(".")[1], value.strip())
        if not is_grouped:
            return NO_MEANING
    try:
        return meanings.of(value)
    except OverflowError:
        return NO_MEANING

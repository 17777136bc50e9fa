"""What a party keeps of its training table's columns, so that it can do without the table."""

from typing import Self

import numpy as np

from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature
from ppdt_core.model.trimming import trimmed
from ppdt_core.settings import Settings
from ppdt_core.tables.column_reading import AS_NAMED, ColumnReading
from ppdt_core.tables.table import Column, Kind, Table, kind_of


class TableColumn(Settings):
    name: str
    kind: Kind
    reading: ColumnReading = AS_NAMED  # which names no category

    @classmethod
    def of(cls, column: Column, reading: ColumnReading) -> Self:
        plain = cls(name=column.name, kind=kind_of(column))
        return plain.model_copy(update={"reading": trimmed(reading, plain.untested())})

    def untested(self) -> Feature:
        """As a model would have it that knows none of its categories or thresholds."""
        if self.kind is Kind.NOMINAL:
            return NominalFeature(self.name, (), reading=self.reading)
        has_dates = self.kind is Kind.DATE
        return NumericFeature(self.name, np.zeros(0), dates=has_dates, reading=self.reading)


class TableColumns(Settings):
    """All of them, whether the model tests them or not. It has no cell."""

    features: tuple[TableColumn, ...]
    others: tuple[str, ...]  # the names of the ID, group, label and weight

    @classmethod
    def of(cls, outline: Table) -> Self:
        readings, others = outline.readings, (*outline.naming, outline.label, outline.weights)
        features = (TableColumn.of(c, readings.get(c.name, AS_NAMED)) for c in outline.features)
        return cls(features=tuple(features), others=tuple(each.name for each in others if each))

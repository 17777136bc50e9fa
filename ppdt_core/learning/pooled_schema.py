"""The bins and classes that the plain trainer learns on, which are those of a secure run."""

from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.schema import Schema, feature_of
from ppdt_core.tables.table import NominalColumn, Table


def schema_of(table: Table, label: NominalColumn, options: TrainingOptions) -> Schema:
    features = tuple(feature_of(column, options.max_bins) for column in table.features)
    return Schema(features, label.name, label.values)

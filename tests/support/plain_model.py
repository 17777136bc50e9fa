"""What a secure run must equal: the plain trainer's work on a `Federation`'s tables."""

from ppdt_core.learning.options import Partition, TrainingOptions, under_floor
from ppdt_core.learning.pooled_table import pooled_table
from ppdt_core.metrics.folds import train_in_the_clear


def plain_table(federation, options=None):
    """The tables stacked or joined, and the options under the floor of the parties' policy."""
    options = under_floor(options or TrainingOptions(), federation.policy.min_branch)
    tables = list(federation.tables.values())
    return pooled_table(tables, Partition(federation.partition), options), options


def plain_model(federation, options=None):
    return train_in_the_clear(*plain_table(federation, options), federation.seed)

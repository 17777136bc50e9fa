"""What a benchmark trains: a table, how it is held, and the options."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

from benchmarks.tables import many_categories, reference, synthetic
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.table import Table
from ppdt_miner.rehearsal.cutting import Part, cut

Source = Callable[[], Table | None]  # None if a reference file is absent


class Synthetic(NamedTuple):
    rows: int
    columns: int = 10
    values: int | None = 32
    classes: int = 2

    def __call__(self) -> Table:
        return synthetic(*self)


ADULT = partial(reference, "adult.csv.gz", "income")
CAR = partial(reference, "car.csv", "class")
CATEGORIES = many_categories
MILLION = Synthetic(1_000_000)
DEPTH_6 = TrainingOptions(max_depth=6)


@lru_cache(4)
def table_of(source: Source) -> Table | None:
    return source()


@dataclass(frozen=True)
class Federation:
    """Works on one federation share its daemons, if they follow each other."""

    source: Source
    partition: Partition
    dealer: bool = True
    parties: int | None = None  # by default three, or two without a dealer
    first_columns: int | None = None  # of two vertical parties, if they are not to have half each
    delayed: bool = False  # by a wide-area network

    def parts(self) -> list[Part]:
        table = table_of(self.source)
        parts = cut(table, self.partition, self.parties or (3 if self.dealer else 2))
        if self.first_columns is None:
            return parts
        blocks = table.features[: self.first_columns], table.features[self.first_columns :]
        return [replace(part, features=block) for part, block in zip(parts, blocks, strict=True)]


@dataclass(frozen=True)
class Work:
    federation: Federation
    options: TrainingOptions
    folds: int | None = None  # of a validation, in place of a training

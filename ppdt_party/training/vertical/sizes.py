"""Pooling the sizes of the owners' columns. This step is the same for every kind of model."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.model.schema import NumericFeature
from ppdt_core.model.shape import Sizes
from ppdt_party.matching.vertical_schema import OwnColumns
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical.owner import Owner


class ColumnSizes(NamedTuple):
    """What an owner tells the holders of its columns. It has no name and no value in it."""

    bins: list[int]  # of each column
    numeric: list[bool]  # of each column
    binned: int  # how many numeric columns had more values than bins
    classes: int  # 0 if this owner lacks the class, and in regression
    weight_exponent: int | None  # no row weighs more than 2 to this power; None without weights


class PooledColumn(NamedTuple):
    party: str
    position: int  # among that party's columns
    bins: int  # not counting the one for missing values
    is_numeric: bool


@dataclass(frozen=True)
class PooledSizes:
    """The table as far as this party knows it.

    A holder knows every column, and a column's place in `columns` is its *serial number*.
    Any other owner knows only its own columns, and the number of classes only if it has the class.
    """

    columns: list[PooledColumn]
    rows: int  # the common ones
    unmatched: int  # under hidden matching, the owners' other rows
    classes: int
    binned: int
    weight_exponent: int | None = None

    @cached_property
    def layout(self) -> Layout:
        """The dimensions of a count table, for the holders. It refuses one past the limits."""
        bins = tuple(column.bins for column in self.columns)
        numeric = tuple(column.is_numeric for column in self.columns)
        return Layout(self.rows, self.classes, bins, numeric)

    def totals(self) -> Sizes:
        """What the holders tell the miner."""
        bins = sum(column.bins for column in self.columns)
        return Sizes(self.rows, len(self.columns), self.classes, bins, self.binned)


def pool_sizes(owner: Owner) -> PooledSizes:
    """Every owner calls this.

    Gives: each owner, its `ColumnSizes`. Learns: the holders, those.

    1. Each owner tells both holders the sizes of its columns.
    2. The holders number all the columns, owner by owner in the job's order.
    """
    engine = owner.engine
    own = _sizes_of(owner.own)
    engine.link.tell(engine.holders, catalogue.general.COLUMN_SIZES, own)
    known: dict[str, ColumnSizes] = {}
    for party in engine.owners:
        if party == owner.me:
            known[party] = own
        elif engine.is_holder:
            known[party] = engine.link.learn(party, catalogue.general.COLUMN_SIZES, ColumnSizes)

    columns = [
        PooledColumn(party, position, bins, sizes.numeric[position])
        for party, sizes in known.items()
        for position, bins in enumerate(sizes.bins)
    ]
    hidden = owner.own.hidden
    return PooledSizes(
        columns,
        rows=owner.own.rows,
        unmatched=hidden.rows_in_all - hidden.size if hidden else 0,
        classes=known.get(owner.class_owner, own).classes,
        binned=sum(sizes.binned for sizes in known.values()),
        weight_exponent=known.get(owner.class_owner, own).weight_exponent,
    )


def _sizes_of(own: OwnColumns) -> ColumnSizes:
    features = own.schema.features
    return ColumnSizes(
        bins=[each.bins for each in features],
        numeric=[isinstance(each, NumericFeature) for each in features],
        binned=sum(isinstance(each, NumericFeature) and each.binned for each in features),
        classes=len(own.schema.classes),
        weight_exponent=own.targets.weight_exponent if own.targets else None,
    )

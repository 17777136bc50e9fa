"""What a role may know of a job. A simulator is given one `Knowledge`, and nothing else.

The promise is that a role's view follows from its own table, the `Sizes` and its `Result`. Today
a view also needs some of the facts in `PublicSurplus` and `Surplus`. Each of those is a disclosure
beyond the promise, so a field there may be deleted, but none should be added.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.table import Table


class Roles(NamedTuple):
    partition: str
    parties: tuple[str, ...]  # with any dealer that has no table
    owners: tuple[str, ...]
    holders: tuple[str, str]
    dealer: str | None
    class_parties: tuple[str, ...]

    @property
    def is_vertical(self):
        return self.partition == "vertical"


class Sizes(NamedTuple):
    rows: int  # on vertical data, the common ones
    classes: int  # 0 in regression
    columns: tuple[tuple[str, int], ...]  # each one's party ("" if all have it) and its bins
    names: tuple[str, ...]  # of the columns. On vertical data they are sorted, to hide whose.
    label: str
    ids: dict[str, int]  # on vertical data, each party's number of IDs, rounded up
    same_ids: bool = False  # whether all have the same IDs, which then need no matching


class PublicSurplus(NamedTuple):
    """These shape the traffic or the dealer's work, so they count as known to every role."""

    numeric: tuple[bool, ...]  # of each column
    binned: tuple[bool, ...]  # whether each column has more numbers than bins
    weight_exponent: int | None  # of the power of 4 above the largest weight, if there are weights
    # The rest are of horizontal data. For each column and then any class: the most values that one
    # party has, and the curve points of the longest, both rounded up to a power of two.
    padded_unions: tuple[tuple[int, int], ...] = ()
    new_cuts: tuple[tuple[int, ...], ...] = ()  # in each pass of quantiles, for each binned column


@dataclass
class Surplus:
    """These reach only some roles."""

    common_ids: list[str] | None = None  # at the owners, under open matching
    # Of the power of 4 above the largest outcome. Horizontal owners learn it in training, and the
    # miner in a vertical prediction.
    outcome_exponent: int = 0
    # The rest are of horizontal data.
    who_has: list[list[str]] | None = None  # at the miner: the parties that have each ID asked for
    overlaps: list[dict] | None = None  # at the first owner: how many values each group shares
    quantiles: list | None = None  # in each pass, the value at every rank, with its repeats
    class_weights: list | None = None  # of each model


@dataclass(frozen=True)
class Public:
    """What every role may know."""

    roles: Roles
    options: TrainingOptions
    sizes: Sizes
    surplus: PublicSurplus
    # For each model that is trained or used, each tree's nodes as (branches, party).
    shapes: tuple = ()


@dataclass
class Result:
    """What a job gives one role, besides the shapes. Lists have an entry for each model."""

    tests: list | None = None  # a vertical holder's: each tree's tests, as serial numbers
    forests: list | None = None  # an owner's: the horizontal model, or its vertical piece
    schema: object = None  # a horizontal owner's: the bins and the classes
    printed: object = None  # the answers or the figures


@dataclass(frozen=True)
class Knowledge:
    me: str
    public: Public
    table: Table | None
    result: Result
    surplus: Surplus
    job: object  # as the miner sent it
    identity: str  # the run's public random number

    @property
    def is_owner(self):
        return self.me in self.public.roles.owners

    @property
    def is_holder(self):
        return self.me in self.public.roles.holders

    def others(self, group):
        return [party for party in group if party != self.me]

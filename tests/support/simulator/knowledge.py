"""What a role may know of a job. A simulator is given one `Knowledge`, and nothing else.

The promise is that a role's view follows from its own table, the `Sizes` and its `Result`. Today
a view also needs some of the facts in `PublicSurplus` and `Surplus`. Each of those is a disclosure
beyond the promise, so a field there may be deleted, but none should be added.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ppdt_core.jobs.study import Study
from ppdt_core.learning.nodes import Split
from ppdt_core.learning.options import Match, TrainingOptions
from ppdt_core.tables.table import Table


class Roles(NamedTuple):
    partition: str
    parties: tuple[str, ...]  # with any dealer that has no table
    owners: tuple[str, ...]
    holders: tuple[str, str]
    dealer: str | None
    class_parties: tuple[str, ...]
    group_parties: tuple[str, ...]  # those that state a group

    @property
    def is_vertical(self):
        return self.partition == "vertical"


class Sizes(NamedTuple):
    rows: int  # in a job that matches IDs, the common ones
    classes: int  # 0 in regression
    columns: tuple[tuple[str, int], ...]  # each one's party ("" if all have it) and its bins
    names: tuple[str, ...]  # of the columns. On vertical data they are sorted, to hide whose.
    label: str
    ids: dict[str, int]  # in a job that matches IDs, each party's number of them, rounded up
    same_ids: bool = False  # whether all have the same IDs, which then need no matching
    # On vertical data: the study's columns that are neither predictors of the job nor its class,
    # sorted, and a party for each of them, sorted apart to hide whose each is.
    other_names: tuple[str, ...] = ()
    other_owners: tuple[str, ...] = ()


class PublicSurplus(NamedTuple):
    """These shape the traffic or the dealer's work, so they count as known to every role."""

    numeric: tuple[bool, ...]  # of each column
    binned: tuple[bool, ...]  # whether each column has more numbers than bins
    weight_exponent: int | None  # of the power of 4 above the largest weight, if there are weights
    tested_columns: int = 0  # with the reasons for a boosted score: how many the model has
    # The rest are of horizontal data. For each column and then any class: the most values that one
    # party has, and the curve points of the longest, both rounded up to a power of two.
    padded_unions: tuple[tuple[int, int], ...] = ()
    new_cuts: tuple[tuple[int, ...], ...] = ()  # in each pass of quantiles, for each binned column


@dataclass
class Surplus:
    """These reach only some roles."""

    common_ids: list[str] | None = None  # at the owners, under open matching
    # Of the power of 4 above the largest outcome. Horizontal owners learn it in training, and the
    # miner in a prediction or an export.
    outcome_exponent: int = 0
    # The parties that have each ID asked for. The miner learns that on horizontal data and, from
    # one vertical tree, under `--if-unknown missing`.
    who_has: list[list[str]] | None = None
    # At the owner of one vertical tree's root, for each ID that it lacks itself: whether some other
    # party with a test lacks it too.
    also_lacked: dict[int, bool] | None = None
    # At the miner, under `--if-unknown missing`: one vertical tree's answer if no party has the ID.
    blank_answer: list | None = None
    # At the miner, with one vertical tree's reasons: each record's first node with each column.
    reason_nodes: list[list[int]] | None = None
    # At the miner, with boosted trees' reasons: each party's tested columns, and each explained
    # record's first moves as (column, move), with the digits that are not printed.
    tested_columns: dict[str, list[str]] | None = None
    moves: list | None = None
    # The rest are of horizontal training.
    overlaps: list[dict] | None = None  # at the first owner: how many values each group shares
    quantiles: list | None = None  # in each pass, the value at every rank, with its repeats
    dead_ends: list | None = None  # under a floor: each column's cells that were entered in vain
    class_weights: list | None = None  # of each boosted model


@dataclass(frozen=True)
class Public:
    """What every role may know."""

    roles: Roles
    options: TrainingOptions
    sizes: Sizes
    surplus: PublicSurplus
    study: Study | None = None
    # For each model that is trained or used, each tree's nodes as (branches, party).
    shapes: tuple = ()
    unpruned: tuple = ()  # for each single tree that is trained, its nodes before the pruning
    left_out: tuple = ()  # in a vertical validation, the parties whose columns each model lacks

    def of_model(self, number):
        """With only that model's columns. One that would have none has the first, all blank."""
        lacked = self.left_out[number] if self.left_out else ()
        columns = self.sizes.columns
        kept = [k for k, (party, _) in enumerate(columns) if party not in lacked] or [0]
        return replace(
            self,
            sizes=self.sizes._replace(columns=tuple(columns[k] for k in kept)),
            surplus=self.surplus._replace(numeric=tuple(self.surplus.numeric[k] for k in kept)),
        )

    @property
    def hides_ids(self):
        return self.options.match is not Match.OPEN

    @property
    def has_uniform_work(self):
        """Whether there is a dealer that must not learn one tree's numbers of rows."""
        dealer = self.roles.dealer
        return dealer is not None and (self.roles.is_vertical or dealer not in self.roles.owners)


class GrownNode(NamedTuple):
    """A node of one tree before the pruning. What a role may not know is None."""

    branches: int
    party: str
    test: Split | None = None  # by serial numbers
    rows: int | None = None
    class_rows: tuple[int, ...] | None = None


@dataclass
class Result:
    """What a job gives one role, besides the shapes. Lists have an entry for each model."""

    tests: list | None = None  # a vertical holder's: each tree's tests, as serial numbers
    grown: list | None = None  # of one tree: its `GrownNode`s
    forests: list | None = None  # an owner's: the horizontal model, or its vertical piece
    schema: object = None  # a horizontal owner's: the bins and the classes
    asked: int = 0  # in a handover: the number of IDs asked for
    reached: dict | None = None  # in a handover: the records at each of this party's nodes
    printed: object = None  # what the job prints
    rough_sites: tuple = ()  # by site: the vote on whether some site has few rows of a class
    gains: tuple = ()  # in a vertical validation, those that `ppdt-party figures` prints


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

"""The stored forms of a trained model, at a party and at the miner.

In `models/`, `NAME.json` is the newest version and `NAME.versions/N.json` are the earlier ones. A
party also has `NAME.pending/`, for a version that not every party is known to have stored. A model
without a `number` is version 1. A vertical model that does not say `match` was matched openly.

The miner stores a `Shape`, and a party a `Piece`. A piece's `forest` has one tree or several, each
with its nodes level by level, and this party's readings. A vertical piece has only its party's
tests. Only a party with the class has one tree's class counts. Under a floor, a test's `missing` is
"left" or "right" at a threshold. At a test of categories it is "with others", and `others` is a
position in `listed`.

The numbers of boosted trees are stored under these keys of the forest:

    a node's shares    At the two holders: shares of its value, cover and gain. Add the two shares
                       modulo 2**64, read the sum as signed, and divide it by its scale.
    scales             At the two holders: the scale of each of those three.
    baseline_shares    At vertical holders: shares of where each score starts, at the values' scale.
    outcome_exponent   In a vertical regression, at a party with the outcome: the values are of the
                       outcome divided by 2 to this power, and the gains by the square of that.
    a leaf's value,    At every horizontal party, in the clear.
    and baselines

Pieces of versions 1 and 2 have no shares. Their vertical holders have the leaves and the counts in
the clear.

A horizontal party can therefore show its copy of boosted trees, and predict with it, alone. That
copy has no importance, since the covers, gains and inner values stay shared. Its reasons take a
test's value to be the plain mean of its two sides, and can differ from those that the miner gets.
"""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, PositiveInt, model_validator

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.migrations import upgraded_piece, with_aucs, with_match_stated
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.metrics.quality import Errors, Scores
from ppdt_core.model.forest import Forest
from ppdt_core.model.shape import ShapeNode, Sizes
from ppdt_core.model.table_columns import TableColumns
from ppdt_core.settings import Settings, readable_up_to


class Stored(Settings):
    """The facts of the run that trained a model."""

    version: int  # of the format
    number: PositiveInt = 1  # of the model's version
    run: str
    partition: Partition
    parties: tuple[str, ...]  # those with a table
    training: TrainingOptions

    @model_validator(mode="before")
    @classmethod
    def _with_match_stated(cls, content: object) -> object:
        return with_match_stated(content)

    @property
    def training_identity(self) -> str:
        return self.run


class Shape(Stored):
    """The miner's record of a model."""

    version: Annotated[int, readable_up_to(5)] = 5
    sizes: Sizes
    nodes: tuple[ShapeNode, ...]  # of boosted trees, one tree after another
    classes: tuple[str, ...] = ()  # these six are from the latest evaluation, if any
    confusion: tuple[tuple[int, ...], ...] = ()
    scores: Annotated[Scores | None, BeforeValidator(with_aucs)] = None
    errors: Errors | None = None  # of a regression
    notes: tuple[str, ...] | None = None
    scored_sites: tuple[str, ...] | None = None
    lone_holders: tuple[str, ...] | None = None  # if they trained it without a dealer


class Piece(Stored):
    """What one party stores of a model. Of a horizontal model, its forest is the whole."""

    version: Annotated[int, readable_up_to(4)] = 4
    # A piece that was first stored as version 1 has neither of these two.
    identity: str | None = None  # of its training, which no miner can choose
    miner: str | None = None  # who may replace it
    holders: tuple[str, str] | None = None  # who have the shares of boosted trees' numbers
    # Boosted by the method of 745a494, which left no shares: the holders know the leaves.
    by_sampling: bool = False
    forest: Forest
    columns: TableColumns | None = None  # of this party's table, for the values in a request

    @model_validator(mode="before")
    @classmethod
    def _from_any_version(cls, content: object) -> object:
        return upgraded_piece(content)

    @classmethod
    def of(
        cls,
        job: Job,
        parties: Sequence[str],
        forest: Forest,
        holders: tuple[str, str] | None = None,
    ) -> Self:
        return cls(
            run=job.run,
            partition=job.partition,
            parties=tuple(parties),
            training=job.training,
            holders=holders,
            forest=forest,
        )

    @property
    def training_identity(self) -> str:
        """What a release is bound to. An identity is longer than any run's ID."""
        return self.identity or self.run

    @property
    def has_shared_leaves(self) -> bool:
        """Whether the model's leaves exist only as shares, even if this party is not a holder."""
        vertical = self.partition is Partition.VERTICAL
        return vertical and self.forest.is_boosted and not self.by_sampling

    def for_keeping(self, identity: str, miner: str, number: int) -> Self:
        return self.model_copy(update={"identity": identity, "miner": miner, "number": number})

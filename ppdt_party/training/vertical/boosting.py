"""Boosting on vertical data, from top to bottom. Every owner runs this file, whatever its role.

The sizes have been pooled and the columns shared, as in `protocol.py`. Gradients, the nodes that
each row reaches, all sums and all leaves stay shared between the holders.

    Phase          Step                 What is opened, and to whom
    load           share_directions     nothing
                   SharedBins           nothing
                   SharedTargets.of     nothing
    new_model      _start               whether there are enough rows, to the holders
    advance,       Booster._search      each node's test, as serial numbers, to the holders
    once a round   SharedScoredRows     nothing
    finish         hand_out_trees       the shapes and its own tests, to each owner

A validation adds `held_out.draw_folds`, which opens whether the folds keep the floor, and
`OutOfFold`, which opens nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.boosting.arithmetic import DRAW_BITS, Arithmetic
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.learning.boosting.floor import too_few_to_train
from ppdt_core.learning.boosting.growth import Tests
from ppdt_core.learning.boosting.setup import arithmetic_for, directions_of
from ppdt_core.learning.boosting.trees import named_test, scales_of
from ppdt_core.learning.sampling import Dice
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.metrics.tally import rounds_shown
from ppdt_core.model.forest import Forest
from ppdt_core.model.links import LinkFunction
from ppdt_core.model.shape import ShapeNode
from ppdt_party.boosting.baselines import baselines
from ppdt_party.figures.shared_tally import SharedSums
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import words
from ppdt_party.training.booster import Booster, direction_bits, with_shares
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold, Grown, Report
from ppdt_party.training.rounds import Rounds
from ppdt_party.training.vertical.columns import SharedColumns
from ppdt_party.training.vertical.held_out import SharedFold
from ppdt_party.training.vertical.out_of_fold import OutOfFold
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.scored_rows import SharedScoredRows
from ppdt_party.training.vertical.shared_bins import SharedBins
from ppdt_party.training.vertical.shared_targets import SharedTargets
from ppdt_party.training.vertical.sizes import PooledSizes

_MOST_SPARE_BYTES = 1 << 30


class SharedTable(NamedTuple):
    """What the holders make once in a run, for any number of models."""

    arithmetic: Arithmetic
    bins: SharedBins
    targets: SharedTargets
    out_of_fold: OutOfFold | None  # in a validation


class Holding(NamedTuple):
    """What the holders have of one model. No other owner follows the trees while they grow."""

    arithmetic: Arithmetic
    baselines: Shares
    rows: SharedScoredRows
    rounds: Rounds
    out_of_fold: OutOfFold | None


class PieceNode(NamedTuple):
    """What an owner is told of one node."""

    branches: int
    party: str
    test: TwoWay | None  # only if it is this owner's, by the column's position among its own


def load_for_boosting(
    owner: Owner,
    pooled: PooledSizes,
    columns: SharedColumns,
    folds: Sequence[SharedFold],
    spare_bytes: int,
) -> "BoostingColumns":
    engine = owner.engine
    directions = share_directions(owner, pooled)

    def prepare() -> SharedTable:
        options = owner.job.training
        arithmetic = arithmetic_for(options, pooled.rows, pooled.classes, pooled.weight_exponent)
        bins = SharedBins(engine, columns.bins, min(spare_bytes, _MOST_SPARE_BYTES))
        targets = SharedTargets.of(engine, arithmetic, columns)
        shown = rounds_shown(arithmetic.rounds)
        out_of_fold = OutOfFold(arithmetic, targets, folds, shown) if folds else None
        return SharedTable(arithmetic, bins, targets, out_of_fold)

    return BoostingColumns(owner, pooled, columns, directions, engine.among_holders(prepare), folds)


def share_directions(owner: Owner, pooled: PooledSizes) -> XorShares | None:
    """Gives: each owner, which of its columns --monotone names. Learns: nobody anything.

    The job names columns, and the holders must not learn which serial number has which name.
    """
    engine, options = owner.engine, owner.job.training
    if not options.monotone:
        return None
    own = direction_bits(directions_of(options, owner.own.schema.features)).view(np.bool_)
    parties = [column.party for column in pooled.columns]
    shared = [
        engine.share_bits(party, (2, parties.count(party)), own) for party in dict.fromkeys(parties)
    ]
    return XorShares.concatenate(shared, axis=1) if shared else None


@dataclass(frozen=True)
class BoostingColumns:
    """The phase `Loaded`."""

    owner: Owner
    pooled: PooledSizes
    columns: SharedColumns
    directions: XorShares | None
    table: SharedTable | None  # None except at a holder
    folds: Sequence[SharedFold]  # in a validation
    fold: SharedFold | None = None

    def without(self, fold: Fold, engine: Engine, report: Report) -> Self:
        owner = replace(self.owner, engine=engine, report=report)
        return replace(self, owner=owner, fold=self.folds[fold.number])

    def new_model(self, journal: Journal) -> "VerticalBoosting":
        holding = self.owner.engine.among_holders(lambda: self._start(journal))
        return VerticalBoosting(self.owner, self.pooled, self.fold, holding)

    def tallying(self) -> list[Callable[[Engine], None]]:
        """After the last fold: the holders' work on the held-out rows. The sums need it done."""
        return self._out_of_fold.tallying()

    def held_out_sums(self, engine: Engine) -> SharedSums | None:
        """Every owner calls this, and the holders get the result.

        Gives: the class owner, the scale of its outcomes. Learns: nobody anything.
        """
        owner = self.owner
        own = owner.own.targets if owner.me == owner.class_owner else None
        exponent = engine.pool(words([own.outcome_exponent if own else 0]), [owner.class_owner])
        return engine.among_holders(lambda: self._out_of_fold.sums(engine, exponent))

    def sums_by_fold(self, engine: Engine) -> Shares:
        """The holders call this, for the gain over another model."""
        return self._out_of_fold.sums_by_fold(engine)

    @property
    def _out_of_fold(self) -> OutOfFold:
        assert self.table, "only the holders of a validation get here"
        assert self.table.out_of_fold
        return self.table.out_of_fold

    def _start(self, journal: Journal) -> Holding:
        """Learns: the holders, whether the rows to train on keep the floor.

        1. Under --class-weight, each class's [total] gives its [weight].
        2. The [totals] give the [baselines], at which every row's [scores] start.
        """
        assert self.table is not None  # only the holders get here
        owner, engine, options = self.owner, self.owner.engine, self.owner.job.training
        arithmetic, bins, targets, out_of_fold = self.table
        if self.fold:
            targets = targets.without(self.fold.held)
        shortfall = engine.constant(arithmetic.floor - 1) - targets.used_rows(engine)
        (opened,) = reveal(
            engine, catalogue.general.STATUS, engine.holders, engine.is_negative(shortfall)
        )
        if arithmetic.floor > 1 and not opened.item():
            raise too_few_to_train(arithmetic.floor, by_party=False)
        require_training_rows(opened.item(), in_fold=self.fold is not None)
        if options.class_weight:
            targets = targets.balanced(engine, arithmetic)
        starts = baselines(engine, arithmetic, targets.totals(engine, arithmetic))

        # Each holder has only its own key, so a row's draw is shared from the start.
        key = journal.keys[engine.holders.index(owner.me)]
        by_id = journal.is_seeded and arithmetic.is_sampled
        dice = Dice([key], bins.rows, owner.own.ids() if by_id else ())

        def draw_sample(number: int) -> XorShares:
            highest = engine.constant_xor(
                np.full(bins.rows, arithmetic.sample_bound - 1, np.uint16)
            )
            draws = engine.own_labels(dice.throw(number))
            return engine.negated(engine.exceeds(draws, highest, DRAW_BITS))

        rows = SharedScoredRows(engine, arithmetic, bins, targets, starts, draw_sample)
        booster = Booster(
            engine,
            arithmetic,
            options.boosted_depth,
            tuple(column.bins for column in self.pooled.columns),
            tuple(column.is_numeric for column in self.pooled.columns),
            rows,
            self.directions,
            winners=catalogue.training.WINNERS,
            followers=engine.holders,
        )
        rounds = Rounds(
            booster, arithmetic.rounds, journal, lambda t: _party_of(owner, self.pooled, t)
        )
        return Holding(arithmetic, starts, rows, rounds, out_of_fold)


@dataclass(frozen=True)
class VerticalBoosting:
    """The phase `Growing`."""

    owner: Owner
    pooled: PooledSizes
    fold: SharedFold | None
    holding: Holding | None

    @property
    def remaining(self) -> int | None:
        return self.holding.rounds.remaining if self.holding else None

    def replay(self) -> Sequence[ShapeNode]:
        self.owner.engine.among_holders(lambda: self._held.rounds.replay())
        return ()

    def advance(self) -> Sequence[ShapeNode]:
        return self.owner.engine.among_holders(self._boost_once) or ()

    def finish(self) -> Grown:
        shape = self.holding.rounds.shape() if self.holding else ()
        if self.fold:
            return Grown(shape, None)  # a fold's model stays with the holders
        owner, engine = self.owner, self.owner.engine
        forest = hand_out_trees(owner, self.pooled, self.holding)
        numbers = engine.among_holders(lambda: self._held.rounds.booster.numbers())
        if numbers:
            scales = scales_of(self._held.arithmetic)
            forest = with_shares(engine, forest, numbers, scales, self._held.baselines)
        return Grown(shape, Piece.of(owner.job, engine.owners, forest, engine.holders))

    def _boost_once(self) -> Sequence[ShapeNode]:
        held = self._held
        shape = held.rounds.advance()
        if self.fold and held.out_of_fold:
            held.out_of_fold.keep(self.owner.engine, self.fold, held.rounds.done, held.rows.scores)
        return shape

    @property
    def _held(self) -> Holding:
        assert self.holding is not None  # only the holders get here
        return self.holding


def hand_out_trees(owner: Owner, pooled: PooledSizes, holding: Holding | None) -> Forest:
    """Every owner calls this, and gets its own piece without any number.

    Gives: the holders, the trees, whose tests are serial numbers of columns and bins.
    Learns: each owner, each tree's shape, each node's party and its own tests.

    1. The first holder tells each other owner the nodes as that owner may see them.
    2. Each owner puts its own names and values in place of the numbers.
    """
    engine, options, row = owner.engine, owner.job.training, catalogue.training.OWN_NODES
    if holding is None:
        seen = engine.link.learn(engine.holders[0], row, list[list[PieceNode]])
    else:
        grown = holding.rounds.booster.trees
        seen = _seen_by(owner.me, owner, pooled, grown)
        if engine.is_first:
            for party in engine.other_owners:
                engine.link.tell([party], row, _seen_by(party, owner, pooled, grown))

    schema = owner.own.schema
    trees = [
        [
            named_test(schema, test).model_copy(update={"branches": branches, "party": party})
            for branches, party, test in tree
        ]
        for tree in seen
    ]
    scores = len(trees) // (options.boost or 1)
    link = LinkFunction.LOGISTIC if scores == 1 else LinkFunction.SOFTMAX
    if not options.is_regression:
        return Forest.boosted(schema, link, trees, scores=scores)
    forest = Forest.boosted(schema, LinkFunction.IDENTITY, trees, scores=1)
    targets = owner.own.targets
    return forest.model_copy(update={"outcome_exponent": targets and targets.outcome_exponent})


def _party_of(owner: Owner, pooled: PooledSizes, test: TwoWay | None) -> str:
    """A test belongs to the owner of its column, and a leaf to the class owner."""
    return pooled.columns[test.column].party if test else owner.class_owner


def _seen_by(
    party: str, owner: Owner, pooled: PooledSizes, trees: Sequence[Tests]
) -> list[list[PieceNode]]:
    def seen(test: TwoWay | None) -> PieceNode:
        nodes_party, own = _party_of(owner, pooled, test), None
        if test and nodes_party == party:
            own = test._replace(column=pooled.columns[test.column].position)
        return PieceNode(2 if test else 0, nodes_party, own)

    return [[seen(test) for test in tests] for tests in trees]

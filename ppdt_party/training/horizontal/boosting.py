"""Boosting on horizontal data, from top to bottom. Every owner runs this file.

Every owner has the trees, so it works out its own rows' gradients in the clear. Only sums of those
are shared, and none is opened.

    Phase          Step                   What is opened, to every owner
    load           agree_on_scale         powers of 4 that bound the weights and outcomes
    new_model      _require_floor         whether the rows, and each class's, are enough
                   HorizontalBoosting     where each score starts, and any weights of classes
    advance,       Booster._search        each node's test
    once a round   _PooledRows.add        each leaf's value
    finish         require_same           a digest of the model
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.boosting.arithmetic import (
    Arithmetic,
    outcome_exponent_for,
    weight_exponent_for,
)
from ppdt_core.learning.boosting.candidates import Candidates, TwoWay
from ppdt_core.learning.boosting.floor import group_terms, rare_class, too_few_to_train
from ppdt_core.learning.boosting.formulas import Numbers
from ppdt_core.learning.boosting.growth import GrownTree
from ppdt_core.learning.boosting.rows import ScoredRows
from ppdt_core.learning.boosting.setup import (
    arithmetic_for,
    directions_of,
)
from ppdt_core.learning.boosting.trees import named_test, scales_of
from ppdt_core.learning.floor import floor_terms
from ppdt_core.learning.suitability import uneven_weights, weight_unit
from ppdt_core.limits import MAX_PARTIES
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.model.forest import Forest
from ppdt_core.model.schema import NumericFeature, Schema
from ppdt_core.model.shape import ShapeNode
from ppdt_party.boosting import baselines
from ppdt_party.matching.pooled_floor import group_keeps_floor
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.votes import anyone_objects, sums_are_positive
from ppdt_party.mpc.sharing.words import words
from ppdt_party.site.dataset import Dataset
from ppdt_party.training.booster import Booster, direction_bits, with_shares
from ppdt_party.training.horizontal.digests import require_same
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold, Grown, Report
from ppdt_party.training.rounds import Rounds

_EXPONENTS = np.arange(-200, 201, 2)  # the readers refuse a weight or an outcome beyond these
_EXCESS_BITS = 48  # holds the total weight, which `Arithmetic.weight_bits` keeps below 2**46


class Scale(NamedTuple):
    """What all owners must agree on, to turn their rows into the same whole numbers."""

    arithmetic: Arithmetic
    outcome_exponent: int


def agree_on_scale(engine: Engine, job: Job, dataset: Dataset, schema: Schema, rows: int) -> Scale:
    """Gives: each owner, its `weight_bound`, and in regression its `outcome_bound`.

    Learns: each owner, whether the tables have weights, and the least powers of 4 above the largest
    of any party, but not whose those are. It also learns whether the pooled weights are too
    unequal to be rounded, which stops the run.
    """
    options = job.training
    heaviest = dataset.weight_bound(options.min_branch)
    weight_exponent = None
    if _anyone(engine, np.array([heaviest is not None]))[0]:
        if anyone_objects(engine, heaviest is None):
            raise ConfigError(
                "Some parties' rows have weights, and other parties' have none.",
                fix="Set table.weight in every party.yaml, or in none.",
                shareable=True,
            )
        weight_exponent = _largest(engine, weight_exponent_for(heaviest) if heaviest else None)
    outcome_exponent = 0
    if options.is_regression:
        largest = dataset.outcome_bound(options.min_branch)
        outcome_exponent = _largest(engine, outcome_exponent_for(largest) if largest else None)
    arithmetic = arithmetic_for(options, rows, len(schema.classes), weight_exponent)
    if heaviest is not None:
        # One party's heavy rows set the unit for all, so its own check cannot settle this.
        excess = np.array([round(dataset.weight_totals(weight_unit(arithmetic)).excess)])
        if sums_are_positive(engine, catalogue.general.STATUS, excess, _EXCESS_BITS)[0]:
            raise uneven_weights("the parties' tables")
    return Scale(arithmetic, outcome_exponent)


@dataclass(frozen=True)
class BoostingRows:
    """The phase `Loaded`."""

    engine: Engine
    job: Job
    dataset: Dataset
    schema: Schema
    scale: Scale
    fold: Fold | None = None

    def without(self, fold: Fold, engine: Engine, report: Report) -> Self:
        return replace(self, engine=engine, fold=fold)

    def new_model(self, journal: Journal) -> "HorizontalBoosting":
        own = self.dataset.scored_rows(
            self.schema, *self.scale, journal.keys, self.fold, by_id=journal.is_seeded
        )
        return HorizontalBoosting(self.engine, self.job, self.schema, self.scale, own, journal)


class HorizontalBoosting:
    """The phase `Growing`."""

    def __init__(
        self,
        engine: Engine,
        job: Job,
        schema: Schema,
        scale: Scale,
        own: ScoredRows[Any],
        journal: Journal,
    ) -> None:
        """Gives: each owner, the weight of its rows of each class, or their weighted outcomes.

        Learns: each owner, where each score starts. Under --class-weight, each class's weight too.
        """
        self._engine, self._job, self._schema, self._scale = engine, job, schema, scale
        arithmetic, options = scale.arithmetic, job.training
        self._rows = _PooledRows(engine, arithmetic, own)
        totals = own.target_totals()
        if arithmetic.floor > 1:
            _require_floor(engine, own.class_rows(), arithmetic.floor)
        else:
            weight = totals[:1] if options.is_regression else totals
            # The vote asks whether anyone has a row, and shows no more than that.
            require_training_rows(anyone_objects(engine, bool(weight.any())))
        if options.class_weight:
            own.weigh_classes(self._open(baselines.class_weights, totals, arithmetic.classes))
            totals = own.target_totals()
        self._baselines = self._open(baselines.baselines, totals, arithmetic.scores)
        own.start(self._baselines)

        directions = None
        if options.monotone:
            directions = engine.constant_xor(
                direction_bits(directions_of(options, schema.features))
            )
        booster = Booster(
            engine,
            arithmetic,
            options.boosted_depth,
            tuple(feature.bins for feature in schema.features),
            tuple(isinstance(feature, NumericFeature) for feature in schema.features),
            self._rows,
            directions,
            winners=catalogue.training.MODEL,
            followers=engine.owners,
        )
        self._rounds = Rounds(booster, arithmetic.rounds, journal, party_of=lambda _: "")

    @property
    def remaining(self) -> int:
        return self._rounds.remaining

    def replay(self) -> Sequence[ShapeNode]:
        self._rounds.replay()
        return ()

    def advance(self) -> Sequence[ShapeNode]:
        return self._rounds.advance()

    def finish(self) -> Grown:
        """Every owner keeps the tests and the leaves. The holders add [covers] and [gains]."""
        engine, booster = self._engine, self._rounds.booster
        scales = scales_of(*self._scale)
        trees = []
        for tests, values in zip(booster.trees, self._rows.values, strict=True):
            nodes = [named_test(self._schema, test) for test in tests]
            for number in np.flatnonzero([test is None for test in tests]).tolist():
                leaf = {"value": (int(values[number]) / scales.value,)}
                nodes[number] = nodes[number].model_copy(update=leaf)
            trees.append(nodes)
        starts = (self._baselines / scales.value).tolist()
        link = self._scale.arithmetic.link
        forest = Forest.boosted(self._schema, link, trees, scores=len(starts), baselines=starts)
        piece = require_same(engine, Piece.of(self._job, engine.owners, forest, engine.holders))
        if numbers := booster.numbers():
            piece = piece.model_copy(
                update={"forest": with_shares(engine, forest, numbers, scales)}
            )
        return Grown(self._rounds.shape(), piece)

    def _open(
        self, formula: Callable[[Engine, Arithmetic, Shares], Shares], totals: Numbers, count: int
    ) -> Numbers:
        """The `count` numbers that a formula gives for the pooled totals, which stay shared."""
        engine = self._engine
        pooled = engine.pool(words(totals))
        found = engine.among_holders(lambda: formula(engine, self._scale.arithmetic, pooled))
        secret = Shares.zeros(count) if found is None else found
        (opened,) = reveal(engine, catalogue.training.MODEL, engine.owners, secret)
        return opened.view(np.int64)


def _require_floor(engine: Engine, class_rows: Numbers, floor: int) -> None:
    """Gives: each owner, its rows of each class.

    Learns: each owner, whether all the rows keep the floor and then whether some class has rows,
    but fewer than the floor. Either stops the run. Nobody learns whose rows or which class.
    """
    if not group_keeps_floor(engine, int(class_rows.sum()), floor):
        raise too_few_to_train(floor, by_party=True)
    pooled = engine.pool(words(np.minimum(class_rows, floor)))
    has_rare = XorShares.zeros(1, word=np.uint8)
    if engine.computes:
        differences = Shares.stack([-pooled, pooled - engine.constant(floor)])
        bits = engine.is_negative(differences, (MAX_PARTIES * floor).bit_length())
        is_rare = engine.all_of(list(bits))
        has_rare = engine.negated(engine.all_set(engine.negated(is_rare)[:, None]))
    if reveal(engine, catalogue.general.STATUS, engine.owners, has_rare)[0].item():
        raise rare_class(floor)


@dataclass(eq=False)
class _OwnNode:
    """An owner's rows at a node, with what the floor needs to know of them."""

    rows: Any
    by_slot: Numbers | None = None  # how many they are, once the node has been counted
    rest_of: "tuple[_OwnNode, _OwnNode] | None" = None  # a right child's parent and sibling

    def rows_by_slot(self) -> Numbers:
        if self.rest_of:
            parent, sibling = self.rest_of
            self.by_slot, self.rest_of = parent.rows_by_slot() - sibling.rows_by_slot(), None
        assert self.by_slot is not None  # roots and left children are always counted
        return self.by_slot


class _PooledRows:
    """The `SharedRows` of a horizontal training: each owner's sums, added up on shares."""

    def __init__(self, engine: Engine, arithmetic: Arithmetic, own: ScoredRows[Any]) -> None:
        self._engine, self._own = engine, own
        self._floor, self._row_shift = arithmetic.floor, arithmetic.row_shift
        self.values: list[Numbers] = []  # of each tree's nodes, with 0 at a test

    def roots(self, number: int) -> list[_OwnNode]:
        return list(map(_OwnNode, self._own.roots(number)))

    def histograms(self, nodes: Sequence[_OwnNode]) -> Shares:
        own = self._own.histograms([node.rows for node in nodes])
        if self._floor > 1:
            for node, by_slot in zip(nodes, own[-1].T >> self._row_shift, strict=True):
                node.by_slot = by_slot
        return self._engine.pool(words(own))

    def totals(self, nodes: Sequence[_OwnNode]) -> Shares:
        return self._engine.pool(words(self._own.totals([node.rows for node in nodes])))

    def floor_sums(self, nodes: Sequence[_OwnNode], candidates: Candidates) -> Shares | None:
        """The terms are capped, so each owner must subtract a sibling's rows before it caps."""
        if self._floor == 1:
            return None
        by_slot = np.stack([node.rows_by_slot() for node in nodes], axis=1)
        return self._engine.pool(words(group_terms(candidates, by_slot, self._floor)))

    def sample_floor_sums(self, root: _OwnNode) -> Shares:
        own_rows = self._own.totals([root.rows])[-1] >> self._row_shift
        return self._engine.pool(words(floor_terms(own_rows, self._floor)))

    def divide(
        self, requests: Sequence[tuple[_OwnNode, TwoWay]]
    ) -> list[tuple[_OwnNode, _OwnNode]]:
        pairs = []
        for node, test in requests:
            left, right = map(_OwnNode, self._own.divide(node.rows, test))
            right.rest_of = node, left
            pairs.append((left, right))
        return pairs

    def add(self, trees: Sequence[GrownTree[_OwnNode]], values: Shares) -> None:
        """Gives: the holders, every node's [value]. Learns: each owner, those of the leaves."""
        engine = self._engine
        leaves = np.flatnonzero([test is None for tree in trees for test in tree.tests])
        row = catalogue.training.MODEL
        (opened,) = reveal(engine, row, engine.owners, values[leaves])
        by_node = np.zeros(len(values), np.int64)
        by_node[leaves] = opened.view(np.int64)
        by_tree = np.split(by_node, np.cumsum([len(tree.tests) for tree in trees[:-1]], dtype=int))
        self._own.add([tree.tests for tree in trees], by_tree)
        self.values += by_tree


def _anyone(engine: Engine, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    votes = flags.astype(np.int64)
    return sums_are_positive(engine, catalogue.training.MODEL, votes, MAX_PARTIES.bit_length())


def _largest(engine: Engine, exponent: int | None) -> int:
    """The largest of the owners' exponents. An owner that has only zeros gives None."""
    reached = _anyone(
        engine, np.zeros(len(_EXPONENTS), np.bool_) if exponent is None else exponent >= _EXPONENTS
    )
    return int(_EXPONENTS[reached][-1]) if reached.any() else 0

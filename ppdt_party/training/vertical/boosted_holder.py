"""A holder's part in boosting. Scores exist only as shares, and each tree has a shuffle of its own.

Under one shuffle a holder would see an anonymous row's branches at dozens of its own tests,
recognise the record, and so learn its class.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning import boosting
from ppdt_core.learning.boosting import GrownNode, TwoWay
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.pruning import Branch
from ppdt_core.learning.sampling import Dice
from ppdt_core.metrics.folds import require_training_rows
from ppdt_core.metrics.tally import rounds_shown
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import words
from ppdt_party.splitting.forest import forest_scores, left_of, outcomes_of_bins
from ppdt_party.splitting.layout import Layout
from ppdt_party.splitting.two_way import best_two_way, read_label, two_classes
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Growing
from ppdt_party.training.rounds import Round, Rounds
from ppdt_party.training.vertical.boosted_owner import OwnTrees, SeenNode, SeenRounds, UnseenRounds
from ppdt_party.training.vertical.columns import SharedColumns
from ppdt_party.training.vertical.counting import count_nodes
from ppdt_party.training.vertical.held_out import SharedFold, has_class, tally_scores
from ppdt_party.training.vertical.node_rows import NodeRows, RowClasses
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.shuffling import AnonymousRows, open_classes
from ppdt_party.training.vertical.sizes import PooledColumn, PooledSizes

Item = TypeVar("Item")

_DRAWS_AT_ONCE = 1 << 19


def new_ensemble(
    owner: Owner,
    sizes: PooledSizes,
    columns: SharedColumns,
    fold: SharedFold | None,
    journal: Journal,
) -> Growing:
    """Every owner calls this, to start boosting in its own role."""
    engine, own = owner.engine, owner.own
    if not engine.is_holder:
        trees = OwnTrees(engine, owner.job, own, owner.class_parties)
        return UnseenRounds(engine, trees, is_fold=bool(fold), is_hidden=bool(own.hidden))
    key = journal.keys[engine.holders.index(owner.me)]
    dice = Dice([key], own.rows, own.ids() if journal.is_seeded else ())
    booster = ColumnBooster(
        owner, sizes.columns, sizes.layout, columns.bins, columns.classes, dice, fold
    )
    return Rounds(booster, owner.job.training.boost or 0, journal)


@dataclass(frozen=True, eq=False)
class Sample:
    """The anonymous rows that one tree is grown on."""

    rows: AnonymousRows
    classes: RowClasses

    @classmethod
    def of_kept(
        cls,
        engine: Engine,
        layout: Layout,
        bins: list[Residues],
        of_class: XorShares,
        kept: XorShares,
    ) -> Self:
        """As `shuffle_rows`, for the rows that are `kept`. That bit is opened after the shuffle.

        The other rows are dropped with nothing opened about them: where a class is rare, not
        being kept nearly gives the class. Any party that computes may learn the sample's size.
        """
        *columns, shuffled = engine.shuffle([*bins, of_class.residues(), kept.residues()])
        index = np.flatnonzero(
            reveal(engine, catalogue.boosting.SAMPLE_SIZES, engine.holders, shuffled)[0]
        )
        *bins, classes = (column[index] for column in columns)
        rows = AnonymousRows(engine, layout, bins, engine.one_hots(bins))
        return cls(rows, RowClasses(layout, open_classes(engine, classes), 0))

    def count(self, nodes: Sequence[NodeRows]) -> Shares:
        return count_nodes(self.rows, self.classes, nodes)[0]

    def divide_in_two(
        self, requests: Sequence[tuple[NodeRows, TwoWay]]
    ) -> list[list[Branch[NodeRows]]]:
        """Learns: the holders, the branch that each anonymous row takes, missing or not."""
        rows, engine = self.rows, self.rows.engine
        one = engine.constant(1).octets()
        shares = [
            (left_of(rows.layout, rows.one_hots, test, node.index) + one).modulo(2)
            for node, test in requests
        ]
        routes = reveal(engine, catalogue.boosting.ROUTES, engine.holders, *shares)
        pairs = zip(requests, routes, strict=True)
        return [self.classes.children(node, route, 2) for (node, _), route in pairs]


class SampleRows(NamedTuple):
    sample: Sample
    node: NodeRows


class ColumnBooster:
    def __init__(
        self,
        owner: Owner,
        columns: Sequence[PooledColumn],
        layout: Layout,
        bins: list[Residues],
        classes: Residues,
        dice: Dice,
        held_out: SharedFold | None,
    ) -> None:
        """`dice` has only this holder's key, so a draw is shared from the start."""
        self._engine = engine = owner.engine
        self._options: TrainingOptions = owner.job.training
        self._class_owner, self._columns, self._bins = owner.class_owner, columns, bins
        self._layout, self._dice = two_classes(layout), dice
        self._trees = OwnTrees(engine, owner.job, owner.own, owner.class_parties)
        self._scored = boosting.scored_classes(layout.classes)
        self._classes, self._held_out, hidden = classes, held_out, owner.own.hidden
        baselines = self._trees.share_baselines(len(self._scored))

        def prepare() -> tuple[XorShares, list[int] | None]:
            is_class = engine.one_hots([classes]).parity().transpose()
            self._labelled = has_class(engine, is_class)
            if held_out:
                self._labelled ^= held_out.held
            counted = self._open_baselines(is_class[:-1]) if held_out or hidden else None
            self._one_hots = engine.one_hots(bins) if hidden else None
            return is_class, counted

        is_class, counted = self._as_holder(prepare)
        if counted:
            baselines = engine.constant(counted)
            self._trees.tell_baselines(counted)
        self._scores = baselines[:, None].broadcast_to((len(self._scored), layout.rows)).copy()
        self._has_class = is_class[list(self._scored)]

    def _as_holder(self, work: Callable[[], Item]) -> Item:
        """Every other owner is in `UnseenRounds._serve` meanwhile."""
        return cast("Item", self._engine.among_holders(work))

    def _open_baselines(self, is_class: XorShares) -> list[int]:
        """For when no party knows the training rows. Learns: the holders, their class counts."""
        engine = self._engine
        counts = engine.all_of([is_class, self._labelled.broadcast_to(is_class.shape)])
        sums = keep_numbers(engine, counts, engine.constant(1))[0].sum(axis=1)
        row = catalogue.boosting.CLASS_COUNTS_FOR_HOLDERS
        if self._held_out:
            row = catalogue.boosting.FOLD_SCORES
        (rows,) = reveal(engine, row, engine.holders, sums)
        require_training_rows(rows.sum(), in_fold=bool(self._held_out))
        return boosting.baselines(rows.tolist())

    def grow(self, number: int) -> Round:
        def grow_round() -> Round:
            self._tally_after(number)
            return boosting.grow_round(self, number, self._layout.table_rows, self._options)

        return self._as_holder(grow_round)

    def draw(self, number: int) -> list[Branch[SampleRows]]:
        """Gives: each holder, its hash of every row. Learns: as `Sample.of_kept`."""
        engine, rows, roots = self._engine, self._layout.rows, []
        thrown = engine.own_labels(np.stack([self._dice.throw(number, k) for k in self._scored]))
        kept = XorShares.zeros(len(self._scored), rows, word=np.uint8)
        bits, step = (
            boosting.score_bits(self._options.boost or 0),
            max(1, _DRAWS_AT_ONCE // len(kept)),
        )
        for block in (slice(first, first + step) for first in range(0, rows, step)):
            shares = self._scores[:, block], self._has_class[:, block], self._labelled[block]
            kept[:, block] = _guessed_wrong(engine, thrown[:, block], *shares, bits)
        for of_class, is_kept in zip(self._has_class, kept, strict=True):
            sample = Sample.of_kept(engine, self._layout, self._bins, of_class, is_kept)
            node, counts = sample.classes.root()
            roots.append(Branch(SampleRows(sample, node), counts))
        return roots

    def search(self, nodes: Sequence[Branch[SampleRows]]) -> list[TwoWay | None]:
        """Gives: the holders, shares of the counts. Learns: the holders, the winning tests."""
        engine, least, labels = self._engine, boosting.least_side(self._options), []
        for batch in self._layout.batches(nodes):
            grouped = _by_sample([(node.rows, None) for node in batch])
            tables = [sample.count([node for node, _ in each]) for sample, each in grouped]
            counts, sizes = Shares.concatenate(tables, -1), words([n.counts for n in batch]).T
            labels.append(best_two_way(engine, self._layout, least, counts, sizes))
        (opened,) = reveal(
            engine,
            catalogue.boosting.VERTICAL_WINNERS,
            engine.holders,
            XorShares.concatenate(labels),
        )
        return [read_label(self._layout, label) for label in opened.tolist()]

    def divide(
        self, requests: Sequence[tuple[SampleRows, TwoWay]]
    ) -> list[list[Branch[SampleRows]]]:
        return [
            [Branch(SampleRows(sample, node), counts) for node, counts in pair]
            for sample, each in _by_sample(requests)
            for pair in sample.divide_in_two(each)
        ]

    def add(self, rounds: Sequence[Round]) -> None:
        """Learns: each owner, the trees' shapes, each node's party and its own tests."""
        engine = self._engine
        for party in engine.other_owners if engine.is_first else ():
            engine.link.tell([party], catalogue.boosting.OWN_NODES, self._seen_by(party, rounds))
        if not rounds:
            return
        seen = self._seen_by(engine.link.me, rounds)
        if self._one_hots is None:
            self._scores += self._trees.add(seen)
            return
        tests = [node.test for trees in rounds for tree in trees for node in tree if node.test]
        outcomes = partial(outcomes_of_bins, self._layout, self._one_hots, tests)
        trees = self._trees.record(seen)
        self._scores += self._as_holder(
            lambda: forest_scores(engine, trees, len(rounds), self._layout.rows, outcomes)
        )

    def party_of(self, node: GrownNode) -> str:
        return self._columns[node.test.column].party if node.test else self._class_owner

    def hand_out(self) -> Piece | None:
        if self._held_out is None:
            return self._trees.piece()
        self._as_holder(lambda: self._tally_after(self._options.boost or 0))
        return None

    def _tally_after(self, rounds: int) -> None:
        if self._held_out and rounds in (shown := rounds_shown(self._options.boost)):
            tally = self._held_out.fold.tallies[shown.index(rounds)]
            rows = self._scores, self._classes, self._held_out.held
            tally_scores(self._engine, tally, *rows, exact=rounds == shown[-1])

    def _seen_by(self, party: str, rounds: Sequence[Round]) -> SeenRounds:
        def seen(node: GrownNode) -> SeenNode:
            known = SeenNode(2 if node.test else 0, self.party_of(node), None)
            if node.test and known.party == party:
                position = self._columns[node.test.column].position
                known = known._replace(test=node.test._replace(column=position))
            if party in self._engine.holders:
                known = known._replace(counts=node.counts, score=None if node.test else node.score)
            return known

        return [[list(map(seen, tree)) for tree in trees] for trees in rounds]


@computation
def _guessed_wrong(
    engine: Engine,
    thrown: XorShares,
    scores: Shares,
    of_class: XorShares,
    labelled: XorShares,
    bits: int,
) -> XorShares:
    """Whether a row has a class, and a guess drawn by its score gets it wrong."""
    draws = engine.look_up(words(boosting.logistic_draws())[None], thrown.reshape(1, -1))
    guesses_not = engine.is_negative(scores - draws.reshape(*scores.shape), bits)
    wrong = guesses_not ^ of_class ^ engine.constant_xor(np.ones(1, np.uint8))
    return engine.all_of([wrong, labelled.broadcast_to(wrong.shape)])


def _by_sample(
    items: Sequence[tuple[SampleRows, Item]],
) -> Iterator[tuple[Sample, list[tuple[NodeRows, Item]]]]:
    for sample, group in groupby(items, key=lambda item: item[0].sample):
        yield sample, [(rows.node, item) for rows, item in group]

"""Evaluating a vertical model on records that were matched without anyone learning which.

No owner knows its rows' places, so the holders take the anonymous rows through the model.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.learning.boosting import SCORE_BITS, TwoWay
from ppdt_core.metrics.folds import known_classes
from ppdt_core.metrics.tally import Tally
from ppdt_core.model.ensemble import EnsembleNode
from ppdt_core.model.prediction import known_bins
from ppdt_core.model.schema import Feature, NominalFeature
from ppdt_core.model.stored import Model, Piece, cut_of
from ppdt_core.model.tree import Node, Split
from ppdt_core.tables.table import MISSING, Table
from ppdt_party.matching.slots import Slots
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Octets, Residues
from ppdt_party.mpc.sharing.words import fixed
from ppdt_party.splitting.forest import forest_scores, outcomes_of_bins
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical.anonymous_rows import AnonymousRows
from ppdt_party.training.vertical.held_out import has_class, tally_scores


class Outline(NamedTuple):
    """A piece without its names or thresholds: what the holders knew of it in training."""

    bins: list[int]  # of each tested column
    splits: list[tuple[int, int | None]]  # of one tree: each own test's column and cut
    two_ways: list[TwoWay]  # of boosted trees
    classes: int = 0  # these three come from the party that answers
    counts: Sequence[Sequence[float]] = ()
    baselines: Sequence[float] = ()


def own_columns(me: str, piece: Piece, table: Table) -> list[NDArray[np.uint16]]:
    """Each tested column's bins, with missing last. Then any class, with unseen and none last."""
    columns = []
    for feature in piece.features().values():
        bins = known_bins(table, feature)
        columns.append(np.where(bins == MISSING, _bins_of(feature), bins).astype(np.uint16))
    if piece.answering == me:
        labelled, actual = known_classes(table, piece.classes, np.arange(table.rows))
        columns.append(np.full(table.rows, len(piece.classes) + 1, np.uint16))
        columns[-1][labelled] = actual
    return columns


def tally_matched(engine: Engine, piece: Piece, slots: Slots) -> Tally | None:
    """Gives: each owner, its `Outline` and the columns that it matched. Only a holder gets a tally.

    Learns: the holders, the outlines, and of each anonymous row what a fold's held-out row shows.
    """
    link, keeper = engine.link, piece.answering or ""
    link.tell(engine.holders, Disclosure.HELD_OUT, own := _outline(link.me, piece))
    if not engine.is_holder:
        slots.anonymous({})
        engine.stand_by()
        return None
    told = {
        party: own if party == link.me else link.learn(party, Disclosure.HELD_OUT, Outline)
        for party in engine.owners
    }
    sizes = {party: [bins + 1 for bins in each.bins] for party, each in told.items()}
    sizes[keeper].append(told[keeper].classes + 2)
    shared = slots.anonymous(sizes)
    classes, bins = shared[keeper].pop(), [column for each in shared.values() for column in each]
    widths = tuple(width for each in told.values() for width in each.bins)
    layout = Layout(slots.size, 1, widths, (False,) * len(widths))
    with engine.without(engine.other_owners):
        one_hots = engine.one_hots(bins) if bins else Octets(np.zeros((slots.size, 0), np.uint8))
        return _Holder(engine, told, keeper, layout, one_hots, classes).tally(piece, bins)


class _Holder(NamedTuple):
    engine: Engine
    told: dict[str, Outline]
    keeper: str
    layout: Layout
    one_hots: Octets
    classes: Residues

    def tally(self, piece: Piece, bins: list[Residues]) -> Tally:
        engine, leaves = self.engine, self.told[self.keeper]
        tally = Tally(leaves.classes)
        if isinstance(piece, Model):
            rows = AnonymousRows(engine, self.layout, bins, self.one_hots, self.classes, 0)
            held = rows.with_class_below(leaves.classes + 1)
            probabilities = rows.probabilities(self._tree(piece), held)
            if engine.is_first:  # both know them, and their tallies are added up
                tally.add(probabilities, held.classes)
            return tally
        own = {party: iter(each.two_ways) for party, each in self.told.items()}
        parties = [node.party or "" for tree in piece.trees for node in tree if node.branches]
        pairs = ((party, next(own[party])) for party in parties)
        tests = [test._replace(column=self._column(party, test.column)) for party, test in pairs]
        outcomes = partial(outcomes_of_bins, self.layout, self.one_hots, tests)
        rounds = piece.training.boost or 1
        scores = forest_scores(engine, piece.trees, rounds, self.layout.rows, outcomes)
        scores += engine.constant(fixed(leaves.baselines, SCORE_BITS))[:, None]
        labelled = has_class(engine, engine.one_hots([self.classes]).parity().transpose())
        tally_scores(engine, tally, scores, self.classes, labelled, exact=True)
        return tally

    def _tree(self, piece: Model) -> Node:
        own = {party: iter(each.splits) for party, each in self.told.items()}
        nodes = [Node(np.array(counts)) for counts in self.told[self.keeper].counts]
        for node, stored, below in zip(nodes, piece.nodes, piece.children(), strict=True):
            if below:
                column, cut = next(own[stored.party or ""])
                node.split = Split(self._column(stored.party or "", column), cut)
                node.children = [nodes[k] for k in below]
        return nodes[0]

    def _column(self, party: str, own: int) -> int:
        earlier = list(self.told.values())[: list(self.told).index(party)]
        return own + sum(len(each.bins) for each in earlier)


def _outline(me: str, piece: Piece) -> Outline:
    features = piece.features()
    numbers = {name: number for number, name in enumerate(features)}
    outline = Outline(list(map(_bins_of, features.values())), [], [])
    classes = len(piece.classes) * (piece.answering == me)
    if isinstance(piece, Model):
        splits = [(numbers[n.column], cut_of(n, features)) for n in piece.nodes if n.column]
        counts = [node.counts or () for node in piece.nodes if classes]
        return outline._replace(splits=splits, classes=classes, counts=counts)
    tests = [_two_way(n, numbers[n.column or ""], features[n.column or ""]) for n in piece.tests()]
    return outline._replace(two_ways=tests, classes=classes, baselines=piece.baselines[:classes])


def _two_way(node: EnsembleNode, column: int, feature: Feature) -> TwoWay:
    start = stop = 0
    if isinstance(feature, NominalFeature):
        if node.category is not None:
            start, stop = (place := feature.values.index(node.category)), place + 1
    elif node.threshold is not None:
        stop = int(np.searchsorted(feature.edges, node.threshold)) + 1
    return TwoWay(column, start, stop, bool(node.missing_left))


def _bins_of(feature: Feature) -> int:
    """A numeric column also has one above its last threshold."""
    return feature.bins + (not isinstance(feature, NominalFeature))

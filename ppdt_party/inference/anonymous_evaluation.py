"""Evaluating a vertical model on records that were matched without anyone learning which.

No owner knows its rows' places, so the holders take the anonymous rows through the model.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.learning.nodes import Node, Split
from ppdt_core.metrics.folds import known_classes
from ppdt_core.metrics.tally import Tally
from ppdt_core.model.forest import Forest, Missing, TreeNode, children_in
from ppdt_core.model.lookup import known_bins
from ppdt_core.model.schema import Feature, NominalFeature
from ppdt_core.tables.table import MISSING, Table
from ppdt_party.matching.slots import Slots
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Octets, Residues
from ppdt_party.splitting.forest import SharedForest, outcomes_of_bins
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical.held_out import has_class, route_held_rows, tally_scores
from ppdt_party.training.vertical.shuffling import AnonymousRows, open_classes


class Outline(NamedTuple):
    """A piece without its names or thresholds: what the holders knew of it in training."""

    bins: list[int]  # of each tested column
    splits: list[tuple[int, int | None]]  # of one tree: each own test's column and cut
    two_ways: list[TwoWay]  # of boosted trees
    classes: int = 0  # these three come from the class owner
    counts: Sequence[Sequence[float]] = ()
    baselines: Sequence[float] = ()


def own_columns(me: str, piece: Piece, table: Table) -> list[NDArray[np.uint16]]:
    """Each tested column's bins, with missing last. Then any class, with unseen and none last."""
    forest, columns = piece.forest, []
    for feature in forest.features().values():
        bins = known_bins(table, feature)
        columns.append(np.where(bins == MISSING, _bins_of(feature), bins).astype(np.uint16))
    if forest.class_owner == me:
        labelled, actual = known_classes(table, forest.classes, np.arange(table.rows))
        columns.append(np.full(table.rows, len(forest.classes) + 1, np.uint16))
        columns[-1][labelled] = actual
    return columns


def tally_matched(engine: Engine, piece: Piece, slots: Slots) -> Tally | None:
    """Every owner calls this. Only a holder gets a tally.

    Gives: each owner, its `Outline` and the columns that it matched.
    Learns: the holders, the outlines, and of each anonymous row what a fold's held-out row shows.

    1. Each owner tells the holders the outline of its piece.
    2. `Slots.anonymous` gives the holders [bins] and [classes] of the common records.
    3. The holders take those rows through the model, as they do a fold's held-out rows.
    """
    link, forest = engine.link, piece.forest
    row = link.applicable(catalogue.evaluation.HIDDEN_BRANCHES, catalogue.boosting.HIDDEN_SCORES)
    model = SharedForest.of(engine, piece) if forest.is_boosted else None
    own = _outline(link.me, forest)
    link.tell(engine.holders, row, own)
    told: dict[str, Outline] = {}  # stays empty at any party but a holder
    if engine.is_holder:
        for party in engine.owners:
            told[party] = own if party == link.me else link.learn(party, row, Outline)

    class_owner = forest.class_owner or ""
    sizes = {party: [bins + 1 for bins in each.bins] for party, each in told.items()}
    if engine.is_holder:
        sizes[class_owner].append(told[class_owner].classes + 2)
    shared = slots.anonymous(sizes)

    def tally() -> Tally:
        classes = shared[class_owner].pop()
        bins = [column for each in shared.values() for column in each]
        widths = tuple(width for each in told.values() for width in each.bins)
        layout = Layout(slots.size, 1, widths, (False,) * len(widths))
        one_hots = engine.one_hots(bins) if bins else Octets(np.zeros((slots.size, 0), np.uint8))
        return _Holder(engine, told, class_owner, layout, one_hots, classes).tally(
            forest, model, bins
        )

    return engine.among_holders(tally)


class _Holder(NamedTuple):
    engine: Engine
    told: dict[str, Outline]
    class_owner: str
    layout: Layout
    one_hots: Octets
    classes: Residues

    def tally(self, piece: Forest, model: SharedForest | None, bins: list[Residues]) -> Tally:
        engine, leaves = self.engine, self.told[self.class_owner]
        tally = Tally(leaves.classes)
        if model is None:
            rows = AnonymousRows(engine, self.layout, bins, self.one_hots)
            classes = open_classes(engine, self.classes)
            with_class = np.flatnonzero(classes <= leaves.classes)  # an unseen class counts too
            probabilities = route_held_rows(rows, self._tree(piece), with_class)
            if engine.is_first:  # both know them, and their tallies are added up
                tally.add(probabilities, classes[with_class])
            return tally
        own = {party: iter(each.two_ways) for party, each in self.told.items()}
        parties = [node.party or "" for tree in piece.trees for node in tree if node.branches]
        pairs = ((party, next(own[party])) for party in parties)
        tests = [test._replace(column=self._column(party, test.column)) for party, test in pairs]
        outcomes = partial(outcomes_of_bins, self.layout, self.one_hots, tests)
        scores = model.scores(self.layout.rows, outcomes)
        labelled = has_class(engine, engine.one_hots([self.classes]).parity().transpose())
        tally_scores(engine, tally, scores, self.classes, labelled, exact=True)
        return tally

    def _tree(self, piece: Forest) -> Node:
        own = {party: iter(each.splits) for party, each in self.told.items()}
        nodes = [Node(np.array(counts)) for counts in self.told[self.class_owner].counts]
        (tree,) = piece.trees
        for node, stored, below in zip(nodes, tree, children_in(tree), strict=True):
            if below:
                column, cut = next(own[stored.party or ""])
                node.split = Split(self._column(stored.party or "", column), cut)
                node.children = [nodes[k] for k in below]
        return nodes[0]

    def _column(self, party: str, own: int) -> int:
        earlier = list(self.told.values())[: list(self.told).index(party)]
        return own + sum(len(each.bins) for each in earlier)


def _outline(me: str, piece: Forest) -> Outline:
    features = piece.features()
    numbers = {name: number for number, name in enumerate(features)}
    outline = Outline(bins=list(map(_bins_of, features.values())), splits=[], two_ways=[])
    for test in piece.tests():
        column, feature = numbers[test.column or ""], features[test.column or ""]
        if piece.is_boosted:
            outline.two_ways.append(_two_way(test, column, feature))
        else:
            outline.splits.append((column, _cut(test, feature)))
    if piece.class_owner != me:
        return outline
    if piece.is_boosted:
        return outline._replace(classes=len(piece.classes), baselines=piece.baselines)
    counts = [node.counts or () for node in piece.trees[0]]
    return outline._replace(classes=len(piece.classes), counts=counts)


def _cut(test: TreeNode, feature: Feature) -> int | None:
    """The last bin that goes left, if the test has a threshold."""
    if isinstance(feature, NominalFeature) or test.threshold is None:
        return None
    return int(feature.edges.searchsorted(test.threshold))


def _two_way(test: TreeNode, column: int, feature: Feature) -> TwoWay:
    start = stop = 0
    cut = _cut(test, feature)
    if cut is not None:
        stop = cut + 1
    elif isinstance(feature, NominalFeature) and test.category is not None:
        start = feature.values.index(test.category)
        stop = start + 1
    return TwoWay(column, start, stop, test.missing is Missing.LEFT)


def _bins_of(feature: Feature) -> int:
    """A numeric column also has one above its last threshold."""
    return feature.bins + (not isinstance(feature, NominalFeature))

"""Evaluating one vertical tree on records that were matched without anyone learning which.

No owner knows its rows' places, so the holders take the anonymous rows through the tree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.nodes import Node, Split
from ppdt_core.metrics.tally import Tally
from ppdt_core.model.forest import Forest, TreeNode, children_in
from ppdt_core.model.lookup import known_bins
from ppdt_core.model.schema import Feature, NominalFeature
from ppdt_core.tables.table import MISSING, Table
from ppdt_party.inference.evaluation import class_column
from ppdt_party.matching.slots import Slots
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Octets, Residues
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical.held_out import route_held_rows
from ppdt_party.training.vertical.shuffling import AnonymousRows, open_classes


class Outline(NamedTuple):
    """A piece without its names or thresholds: what the holders knew of it in training."""

    bins: list[int]  # of each tested column
    splits: list[tuple[int, int | None]]  # each own test's column and cut
    classes: int = 0  # these two come from the class owner
    counts: Sequence[Sequence[float]] = ()


def own_columns(me: str, piece: Piece, table: Table) -> list[NDArray[np.uint16]]:
    """Each tested column's bins, with missing last. Then any class, with unseen and none last."""
    forest, columns = piece.forest, []
    for feature in forest.features().values():
        bins = known_bins(table, feature)
        columns.append(np.where(bins == MISSING, _bins_of(feature), bins).astype(np.uint16))
    if forest.class_owner == me:
        columns.append(class_column(table, forest.classes))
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
    row = catalogue.evaluation.HIDDEN_BRANCHES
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
        return _Holder(engine, told, class_owner, layout, one_hots, classes).tally(forest, bins)

    return engine.among_holders(tally)


class _Holder(NamedTuple):
    engine: Engine
    told: dict[str, Outline]
    class_owner: str
    layout: Layout
    one_hots: Octets
    classes: Residues

    def tally(self, piece: Forest, bins: list[Residues]) -> Tally:
        engine, tally = self.engine, Tally(self.told[self.class_owner].classes)
        rows = AnonymousRows(engine, self.layout, bins, self.one_hots)
        classes = open_classes(engine, self.classes)
        with_class = np.flatnonzero(classes <= tally.classes)  # an unseen class counts too
        tally.add(route_held_rows(rows, self._tree(piece), with_class), classes[with_class])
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
    outline = Outline(bins=list(map(_bins_of, features.values())), splits=[])
    for test in piece.tests():
        column, feature = numbers[test.column or ""], features[test.column or ""]
        outline.splits.append((column, _cut(test, feature)))
    if piece.class_owner != me:
        return outline
    counts = [node.counts or () for node in piece.trees[0]]
    return outline._replace(classes=len(piece.classes), counts=counts)


def _cut(test: TreeNode, feature: Feature) -> int | None:
    """The last bin that goes left, if the test has a threshold."""
    if isinstance(feature, NominalFeature) or test.threshold is None:
        return None
    return int(feature.edges.searchsorted(test.threshold))


def _bins_of(feature: Feature) -> int:
    """A numeric column also has one above its last threshold."""
    return feature.bins + (not isinstance(feature, NominalFeature))

"""Choosing the best test for every node of a level. Only the winning columns are opened."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import XorShares
from ppdt_party.splitting import few_values
from ppdt_party.splitting.batches import Batch, Batches
from ppdt_party.splitting.best_split import COLUMN_SHIFT, best_splits
from ppdt_party.splitting.candidates import reach_of_bins
from ppdt_party.splitting.few_values import RowWeights
from ppdt_party.training.vertical.counting import count_known_rows, count_nodes
from ppdt_party.training.vertical.node_rows import NodeRows, RowClasses
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.shuffling import AnonymousRows
from ppdt_party.training.vertical.sizes import PooledSizes


class Winners(NamedTuple):
    """Each searched node's best test, before its threshold is placed."""

    columns: list[int | None]  # by serial number; None if the node stays a leaf
    neighbours: XorShares  # in a numeric column, the non-empty bins on either side of the cut


def share_reach(owner: Owner, sizes: PooledSizes) -> XorShares:
    """Every owner calls this, once for all trees. It returns [reach], for every column's bins.

    C4.5 never cuts between two values that are very close. The holders choose the cuts, but know
    no values. So each owner works out every bin's *reach*: the last bin whose value is too close to
    that bin's own. A cut after a bin is allowed only if the next non-empty bin is beyond its reach.

    Gives: each owner, the reach of its bins.
    Learns: nobody anything.
    """
    shares = [XorShares.zeros(0, word=np.uint16)]  # an owner may have nothing but the class
    for column in sizes.columns:
        reach = None
        if column.party == owner.me:
            reach = reach_of_bins(owner.own.schema.features[column.position])
        shares.append(owner.engine.share_labels(column.party, column.bins + 1, reach))
    return XorShares.concatenate(shares)


class Chooser:
    """What a holder needs in order to choose the tests of one tree."""

    def __init__(
        self, owner: Owner, rows: AnonymousRows, classes: RowClasses, reach: XorShares, floor: float
    ) -> None:
        """`floor` is the least weight of a branch, for use under class weights."""
        self._engine = owner.engine
        self._options = owner.job.training
        self._rows = rows
        self._classes = classes
        self._reach = reach
        self._floor = np.array(floor, np.float64)
        self._batches = Batches(owner.engine, rows.layout, owner.engine.holders, owner.report)

    def choose_tests(self, nodes: Sequence[NodeRows]) -> Winners:
        """The holders call this, once for each level. It is the papers' CompareGain.

        Gives: the holders, [one_hots], [reach] and each node's rows.
        Learns: the holders, each node's winning column. The dealer, the sizes of the batches.

        1. Divide the nodes into batches that fit in memory.
        2. For each batch, `count_nodes` gives [counts].
        3. From those, `best_splits` gives [labels]: each node's best column, and its neighbours.
        4. Open the column of every label. The [neighbours] stay shared.
        """
        engine = self._engine
        weights = [self._row_weights(node) for node in nodes]
        found = [XorShares.zeros(0)]
        order: list[int] = []
        for batch in self._batches([node.path for node in nodes], weights):
            order += batch.places
            found.append(self._best_in_batch(batch, nodes, weights))
        # The batches take the nodes in an order of their own. This restores the level's.
        labels = XorShares.concatenate(found)[np.argsort(order)]

        # A label's high bits are its column's serial number plus one, or 0 if no test is good
        # enough. Its low bits are the neighbours. XOR shares can be cut apart without a message.
        column_bits = labels >> COLUMN_SHIFT
        neighbour_bits = labels & ((1 << COLUMN_SHIFT) - 1)
        (opened,) = reveal(engine, catalogue.vertical.WINNERS, engine.holders, column_bits)
        columns = [None if number == 0 else number - 1 for number in opened.tolist()]
        return Winners(columns, neighbour_bits)

    def _best_in_batch(
        self, batch: Batch, level: Sequence[NodeRows], weights: Sequence[RowWeights | None]
    ) -> XorShares:
        engine = self._engine
        nodes = [level[place] for place in batch.places]
        own_weights = [weights[place] for place in batch.places]
        tabled = [each for each in own_weights if each and few_values.has_table(engine, each)]
        counts, indexes = count_nodes(self._rows, self._classes, nodes, tabled)
        counts, indexes = counts[batch.slots], indexes[batch.slots]
        score = partial(best_splits, engine)
        if self._options.class_weight:
            known_rows = count_known_rows(self._rows, nodes)
            score = partial(score, known_rows=known_rows, floor=self._floor)
        return score(
            batch.layout,
            self._options,
            counts,
            np.array([self._classes.weight(node) for node in nodes]),
            self._reach[batch.slots],
            indexes,
            few_values.tables_for(engine, tabled),
        )

    def _row_weights(self, node: NodeRows) -> RowWeights | None:
        """None if the node has too many rows for even the longest table of logarithms."""
        if len(node.index) >= 1 << self._engine.table_bits[-1]:
            return None
        weights, rows = np.unique(node.weights, return_counts=True)
        return RowWeights(np.ldexp(weights, -self._classes.fraction_bits).tolist(), rows.tolist())

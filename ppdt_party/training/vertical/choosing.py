"""Choosing the best test for every node of a level. Only the winners are opened."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.nodes import Split
from ppdt_core.learning.pruning import Branch
from ppdt_core.learning.rules import is_heavy, rows_that_count
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import Words
from ppdt_party.splitting import few_values
from ppdt_party.splitting.batches import Batch, Batches
from ppdt_party.splitting.best_split import COLUMN_SHIFT, best_splits
from ppdt_party.splitting.candidates import reach_of_bins
from ppdt_party.splitting.few_values import RowWeights
from ppdt_party.splitting.whole_rows import (
    Groups,
    Judged,
    allowed_tests,
    judge,
    open_tests,
    without_light_categories,
)
from ppdt_party.training.vertical.class_counts import NodeFactors
from ppdt_party.training.vertical.counting import (
    count_kinds,
    count_nodes,
    count_whole_rows,
    weighted,
)
from ppdt_party.training.vertical.node_rows import NodeRows
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.shuffling import AnonymousRows
from ppdt_party.training.vertical.sizes import PooledSizes


class Winners(NamedTuple):
    """Each searched node's best test, before its threshold is placed."""

    columns: list[int | None]  # by serial number; None if the node stays a leaf
    neighbours: XorShares  # in a numeric column, the non-empty bins on either side of the cut


def share_reach(owner: Owner, sizes: PooledSizes) -> XorShares:
    """Without a floor, every owner calls this once for all trees. It returns every bin's [reach].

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
    """What a holder needs in order to choose the tests of one tree: the papers' CompareGain.

    The holders call `whole_row_tests` or `winners` once for each level.
    Gives: the holders, [one_hots], each node's rows and, under class weights, its [factors].
    Learns: the dealer, the sizes of the batches. The holders, what each method says.
    """

    def __init__(
        self, owner: Owner, sizes: PooledSizes, rows: AnonymousRows, reach: XorShares | None
    ) -> None:
        engine, options = owner.engine, owner.job.training
        self._engine = engine
        self._options = options
        self._rows = rows
        self._reach = reach
        self._batches = Batches(engine, rows.layout, options, engine.holders, owner.report)
        table_rows = rows_that_count(sizes.rows + sizes.unmatched, len(rows.trained_on), options)
        self._averaged = rows.layout.averaged(table_rows)

    def is_worth_searching(self, node: Branch[NodeRows]) -> bool:
        """The holders cannot tell a node of one class. They search it, and find no test."""
        if self._batches.is_uniform:
            return True
        if self._options.class_weight:
            return len(node.rows.index) >= 2 * self._options.min_branch
        return len(node.rows.index) > 1 and is_heavy(node.rows.size(self._rows), self._options)

    def whole_row_tests(
        self, nodes: Sequence[NodeRows], factors: Sequence[NodeFactors]
    ) -> list[Split | None]:
        """Under a floor. Learns: the holders, each node's test, as serial numbers."""
        engine, row = self._engine, catalogue.training.WINNERS
        tests: dict[int, Split | None] = {}
        for batch, labels, judged in self._scored(nodes, factors):
            found = open_tests(engine, row, engine.holders, batch.layout, labels, judged)
            tests.update(zip(batch.places, found, strict=True))
        return [tests[place] for place in range(len(nodes))]

    def winners(self, nodes: Sequence[NodeRows], factors: Sequence[NodeFactors]) -> Winners:
        """Without a floor. Learns: the holders, each node's column, but not its [neighbours]."""
        engine = self._engine
        found = [XorShares.zeros(0)]
        order: list[int] = []
        for batch, labels, _ in self._scored(nodes, factors):
            order += batch.places
            found.append(labels)
        # The batches take the nodes in an order of their own. This restores the level's.
        labels = XorShares.concatenate(found)[np.argsort(order)]

        # A label's high bits are its column's serial number plus one, or 0 if no test is good
        # enough. Its low bits are the neighbours. XOR shares can be cut apart without a message.
        column_bits = labels >> COLUMN_SHIFT
        neighbour_bits = labels & ((1 << COLUMN_SHIFT) - 1)
        (opened,) = reveal(engine, catalogue.training.WINNERS, engine.holders, column_bits)
        columns = [None if number == 0 else number - 1 for number in opened.tolist()]
        return Winners(columns, neighbour_bits)

    def _scored(
        self, level: Sequence[NodeRows], factors: Sequence[NodeFactors]
    ) -> Iterator[tuple[Batch, XorShares, Judged | None]]:
        """For each batch of nodes that fits in memory, the [labels] of their best tests."""
        weights = [self._row_weights(node) for node in level]
        for batch in self._batches([node.path for node in level], weights):
            nodes = [level[place] for place in batch.places]
            if factors:
                own = [factors[place] for place in batch.places]
                yield batch, *self._score_weighted(batch, nodes, own)
            else:
                tabled = [weights[place] for place in batch.places]
                yield batch, *self._score(batch, nodes, [each for each in tabled if each])

    def _score(
        self, batch: Batch, nodes: Sequence[NodeRows], tabled: Sequence[RowWeights]
    ) -> tuple[XorShares, Judged | None]:
        """`count_nodes` gives [counts], and `best_splits` the [labels]. Nothing is opened."""
        engine, rows = self._engine, self._rows
        sizes = np.array([node.size(rows) for node in nodes])
        judged = None
        if self._options.has_floor:
            # A whole count is its own index, and the floor needs it as a whole number too.
            whole, judged = self._heavy_counts(nodes)
            counts, indexes = whole << rows.layout.fraction_bits, whole[..., : len(tabled)]
        else:
            counts, indexes = count_nodes(rows, nodes, tabled)
            counts, indexes = counts[batch.slots], indexes[batch.slots]
        fractions = counts[..., len(tabled) :] << rows.layout.to_unit(sizes[len(tabled) :])
        cells = Shares.concatenate([indexes, fractions], axis=-1)
        tables = few_values.tables_for(engine, tabled)
        return self._best(batch, counts, cells, tables, sizes, judged), judged

    def _score_weighted(
        self, batch: Batch, nodes: Sequence[NodeRows], factors: Sequence[NodeFactors]
    ) -> tuple[XorShares, Judged | None]:
        """As `_score`. The counts are of rows, and are then multiplied by the [factors]."""
        rows = self._rows
        if self._options.has_floor:
            by_kind, judged = self._heavy_counts(nodes)
        else:
            by_kind, judged = count_kinds(rows, nodes), None
        counts, cells, known_rows = weighted(rows, by_kind, factors)
        labels = self._best(
            batch,
            counts[batch.slots],
            cells[batch.slots],
            [],
            np.array([node.size(rows) for node in nodes]),
            judged,
            known_rows=known_rows,
            inverse_weights=Shares.concatenate([each.inverse_weight for each in factors]),
        )
        return labels, judged

    def _heavy_counts(self, nodes: Sequence[NodeRows]) -> tuple[Shares, Judged]:
        """Under a floor: whole [counts], in which the light categories are missing values."""
        engine, layout = self._engine, self._rows.layout
        whole = count_whole_rows(self._rows, nodes, uniform=self._batches.is_uniform)
        group_rows = Groups(layout).shared_rows(whole.sum(axis=1))
        judged = judge(engine, group_rows, None, self._options.min_branch)
        return without_light_categories(engine, layout, whole, judged), judged

    def _best(
        self,
        batch: Batch,
        counts: Shares,
        cells: Shares,
        tables: list[Words],
        sizes: NDArray[np.float64],
        judged: Judged | None,
        known_rows: Shares | None = None,
        inverse_weights: Shares | None = None,
    ) -> XorShares:
        engine, layout = self._engine, batch.layout
        score = partial(best_splits, engine, layout, self._options, counts, cells, tables, sizes)
        if judged:
            allowed = allowed_tests(engine, layout, counts, judged.keeps_floor, judged.is_spread)
            score = partial(score, allowed=allowed)
        elif self._reach is not None:
            score = partial(score, reach=self._reach[batch.slots])
        return score(self._averaged, known_rows=known_rows, inverse_weights=inverse_weights)

    def _row_weights(self, node: NodeRows) -> RowWeights | None:
        """None unless the node's logarithms are to be looked up in a table."""
        if self._batches.is_uniform or self._options.class_weight:
            return None
        if len(node.index) >= 1 << self._engine.table_bits[-1]:
            return None
        parts, rows = np.unique(node.parts, return_counts=True)
        found = RowWeights(
            np.ldexp(parts, -self._rows.layout.fraction_bits).tolist(), rows.tolist()
        )
        return found if few_values.has_table(self._engine, found) else None

"""Counting each node's rows by bin and class, on shares."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.shares import MAX_GROUP, Shares
from ppdt_party.mpc.sharing.words import positions_in_groups
from ppdt_party.splitting.few_values import RowWeights
from ppdt_party.training.vertical.node_rows import NodeRows, RowClasses
from ppdt_party.training.vertical.shuffling import AnonymousRows

# A node's count table is kept for its children only if it is small beside the node's rows.
_ROWS_PER_CLASS_TO_KEEP = 256
_SUMS_PER_ROUND = 1 << 25


def count_nodes(
    rows: AnonymousRows,
    classes: RowClasses,
    nodes: Sequence[NodeRows],
    tabled: Sequence[RowWeights] = (),
) -> tuple[Shares, Shares]:
    """The holders call this. It returns [counts] and [indexes], both (slots, classes, nodes).

    Gives: the holders, [one_hots], and each node's rows with their classes and weights.
    Learns: the dealer, the amount of work to a factor of two.

    1. Count most nodes from their rows, by `_count_directly`.
    2. Find the [counts] of a large node's largest child as the parent's less its siblings'.

    Only the first nodes, one for each of `tabled`, have indexes. `few_values` explains those.
    """
    for node in nodes[: len(tabled)]:
        # Each node encodes its indexes in its own way, which depends on its rows' weights. So a
        # child's index is not its parent's less its siblings', and we count it from its rows.
        _forget_parent(node)
    direct = [node for node in nodes if node.parent_table is None]
    siblings = [sibling for node in nodes for sibling in node.siblings]
    direct = list(dict.fromkeys([*direct, *siblings]))
    places = []
    for node, weights in zip(nodes, tabled, strict=False):
        _, which_weight = np.unique(node.weights, return_inverse=True)
        places.append(weights.places()[which_weight])
    counted, indexes = _count_directly(rows, classes, direct, places)

    tables = dict(zip(direct, counted, strict=True))
    for node in nodes:
        if node.parent_table is not None:
            tables[node] = node.parent_table
            for sibling in node.siblings:
                tables[node] = tables[node] - tables[sibling]
            _forget_parent(node)
        if len(node.index) >= _ROWS_PER_CLASS_TO_KEEP * rows.layout.classes:
            node.table = tables[node].copy()
    counts = Shares.stack([tables[node].transpose() for node in nodes], axis=-1)
    return counts, indexes.transpose()


def count_known_rows(rows: AnonymousRows, nodes: Sequence[NodeRows]) -> Shares:
    """The holders call this. It returns (columns, nodes) shares: how many rows have a value.

    Under class weights that does not follow from the counts, which are weights.

    Gives: the holders, [one_hots] and each node's rows. Learns: the dealer, the amount of work
    to a factor of two, but only if the nodes together have more rows than the table.

    1. Add up each node's [is_missing] in groups, lift the sums, and add those up.
    2. Take [missing] from the node's number of rows.
    """
    layout = rows.layout
    lengths = np.array([len(node.index) for node in nodes])
    index = np.concatenate([node.index for node in nodes])
    node_of_row = np.repeat(np.arange(len(nodes)), lengths)
    starts = _group_starts(node_of_row[1:] != node_of_row[:-1])
    sizes = np.diff(starts, append=len(index))
    is_missing = rows.one_hots[index[:, None], layout.starts + layout.bins]
    sums = is_missing.sum_groups(np.arange(len(index)), starts, sizes)
    groups = max(len(starts), len(nodes) + layout.rows // MAX_GROUP)
    missing = Shares.zeros(len(nodes), len(layout.bins))
    for block, lifted in rows.engine.lift(sums, _power_of_two_from(groups)):
        present, groups_of_each = np.unique(node_of_row[starts[block]], return_counts=True)
        missing[present] += lifted.group_sums(groups_of_each)
    return rows.engine.constant(lengths) - missing.transpose()


def _count_directly(
    rows: AnonymousRows,
    classes: RowClasses,
    nodes: Sequence[NodeRows],
    places: Sequence[NDArray[np.int64]],
) -> tuple[Shares, Shares]:
    """[counts] and [indexes], both (nodes, classes, slots).

    1. Form groups of up to MAX_GROUP rows that have one node, class and weight.
    2. Add up each group's [one_hots]. Those shares are single bytes, so this is quick.
    3. Lift [sums] to 64 bits. The dealer sees their number, so it is padded to a power of two.
    4. Multiply [lifted] by the group's weight, and add it to the [counts] of its node and class.
    5. For the first nodes, which have `places`, multiply by the place instead for [indexes].
    """
    layout = rows.layout
    counts = Shares.zeros(len(nodes), layout.classes, layout.slots)
    indexes = Shares.zeros(len(places), layout.classes, layout.slots)
    if not nodes:
        return counts, indexes
    # These arrays have an entry for each row of each node. A cell is a node and a class.
    index = np.concatenate([node.index for node in nodes])
    weights = np.concatenate([node.weights for node in nodes])
    node_of_row = np.repeat(np.arange(len(nodes)), [len(node.index) for node in nodes])
    cells = node_of_row * layout.classes + classes.of_row[index]
    row_places = np.concatenate([np.zeros(0, np.int64), *places])

    def add_to(
        total: Shares, factors: NDArray[np.int64], lifted: Shares, first_rows: NDArray[np.intp]
    ) -> None:
        """Add each group's sum times its factor. Groups beyond the `factors` are left out."""
        first_rows = first_rows[first_rows < len(factors)]
        if len(first_rows):
            weighed = lifted[: len(first_rows)] * factors[first_rows, None].view(np.uint64)
            present, groups_of_each = np.unique(cells[first_rows], return_counts=True)
            total.reshape(-1, layout.slots)[present] += weighed.group_sums(groups_of_each)

    starts = _group_starts((cells[1:] != cells[:-1]) | (weights[1:] != weights[:-1]))
    sizes = np.diff(starts, append=len(index))
    padded = _power_of_two_from(len(starts))
    step = min(padded, _power_of_two_within(_SUMS_PER_ROUND // layout.slots))
    for first in range(0, padded, step):
        groups = slice(first, first + step)
        sums = rows.one_hots.sum_groups(index, starts[groups], sizes[groups])
        for block, lifted in rows.engine.lift(sums, step):
            add_to(counts, weights, lifted, starts[groups][block])
            add_to(indexes, row_places, lifted, starts[groups][block])
    return counts, indexes


def _forget_parent(node: NodeRows) -> None:
    node.parent_table = None
    node.siblings = []


def _group_starts(changes: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Where groups start, if one starts after each change and none is longer than MAX_GROUP."""
    run_starts = np.concatenate([[0], np.flatnonzero(changes) + 1])
    run_lengths = np.diff(run_starts, append=len(changes) + 1)
    groups = (run_lengths + MAX_GROUP - 1) // MAX_GROUP
    return np.asarray(np.repeat(run_starts, groups) + positions_in_groups(groups) * MAX_GROUP)


def _power_of_two_from(number: int) -> int:
    """The least that is at least `number`."""
    return 1 << (number - 1).bit_length()


def _power_of_two_within(number: int) -> int:
    """The greatest that is at most `number`."""
    return 1 << (number.bit_length() - 1)

"""Dividing a node's anonymous rows among the branches of its test."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.nodes import Split
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Octets
from ppdt_party.training.vertical.class_counts import ClassCounts
from ppdt_party.training.vertical.node_rows import NodeRows, children_of
from ppdt_party.training.vertical.shuffling import AnonymousRows

_BYTES_AT_ONCE = 1 << 24


def divide_rows(
    rows: AnonymousRows, classes: ClassCounts, requests: Sequence[tuple[NodeRows, Split]]
) -> list[list[NodeRows]]:
    """The holders call this for each level, and for each test that subtree raising tries.

    Gives: the holders, [one_hots], and each node's rows and test.
    Learns: the holders, the branch that each anonymous row takes. Without a floor, they also see
    which rows lack the value, and in what proportions those are divided.

    1. Each holder works out its share of [branch] for every row. That takes no message.
    2. Open the branches of all the nodes in one round.
    3. Each holder sorts the rows into the children.
    """
    engine = rows.engine
    shares = [_branch_shares(rows, node.index, split) for node, split in requests]
    row = catalogue.training.ROUTES if classes.options.has_floor else catalogue.lowered.DIVIDED_ROWS
    if shares and classes.options.has_floor and engine.link.is_relayed:
        # The message's length would tell the miner's relay how many rows these nodes have.
        longest = rows.layout.rows * (1 if max(rows.layout.bins) <= 256 else 2)
        filling = longest - sum(math.prod(each.shape) for each in shares)
        shares.append(Octets.zeros(filling))
    opened = reveal(engine, row, engine.holders, *shares)[: len(requests)]
    sorted_rows = []
    for (node, split), digits in zip(requests, opened, strict=True):
        route = digits[0] if len(digits) == 1 else digits[0] + digits[1] * np.uint16(256)
        sorted_rows.append(node.by_route(route, split.branches(rows.layout.bins[split.column])))

    lacking = [taken for taken, divided in sorted_rows if len(divided.index)]
    proportions = iter(_proportions(rows, classes, lacking))
    families = []
    for (node, split), (taken, divided) in zip(requests, sorted_rows, strict=True):
        own = next(proportions) if len(divided.index) else np.zeros(0)
        families.append(children_of(node, taken, divided, own))
        for child in families[-1]:
            child.path = (*node.path, split.column)
    return families


def _proportions(
    rows: AnonymousRows, classes: ClassCounts, tests: Sequence[Sequence[NodeRows]]
) -> list[NDArray[np.float64]]:
    """For each test, every branch's part of the weight of the rows that have the value."""
    if tests and classes.are_weighted:
        counts = [branch.class_counts(rows) for branches in tests for branch in branches]
        return list(map(np.array, classes.proportions(counts, list(map(len, tests)))))
    known = [np.array([branch.parts.sum() for branch in branches]) for branches in tests]
    return [each / max(each.sum(), 1) for each in known]


def _branch_shares(rows: AnonymousRows, index: NDArray[np.intp], split: Split) -> Octets:
    """(bytes, rows): [branch] for each of the rows in `index`, lowest byte first."""
    branch_of = split.branch_of_slot(rows.layout.bins[split.column])
    digits = [branch_of % 256] if branch_of.max() < 256 else [branch_of % 256, branch_of // 256]
    first_slot = int(rows.layout.starts[split.column])
    return Octets.stack([_entries(rows, index, first_slot, d.astype(np.uint8)) for d in digits])


def _entries(
    rows: AnonymousRows, index: NDArray[np.intp], first_slot: int, table: NDArray[np.uint8]
) -> Octets:
    """Each row's entry in a public table, which has one for each slot of a column.

    That is the sum of the row's one-hot times the table. A one-hot adds up to 1, so the commonest
    entry can be taken out as a constant, and the slots at either end that have it can be skipped.
    """
    commonest = np.bincount(table).argmax()
    found = rows.engine.constant(np.full(len(index), commonest)).octets()
    if len(others := np.flatnonzero(table != commonest)):
        first, end = others[0], others[-1] + 1
        factors = (table[first:end] - np.uint8(commonest)).repeat(rows.stride)
        columns = slice((first_slot + first) * rows.stride, (first_slot + end) * rows.stride)
        step = max(1, _BYTES_AT_ONCE // len(factors))
        for block in (slice(start, start + step) for start in range(0, len(index), step)):
            found[block] += rows.one_hots[index[block], columns].row_sums(factors)
    return found

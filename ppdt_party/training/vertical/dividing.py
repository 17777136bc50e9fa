"""Dividing a node's anonymous rows among the branches of its test."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.nodes import Split
from ppdt_core.learning.pruning import Branch
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Residues
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical.node_rows import NodeRows, RowClasses
from ppdt_party.training.vertical.shuffling import AnonymousRows


def divide_rows(
    rows: AnonymousRows,
    classes: RowClasses,
    requests: Sequence[tuple[NodeRows, Split]],
    *,
    raising: bool = False,
) -> list[list[Branch[NodeRows]]]:
    """The holders call this for each level, and for each test that subtree raising tries.

    Gives: the holders, [bins] and [one_hots], and each node's rows and test.
    Learns: the holders, the branch that each anonymous row takes, or that its value is missing.

    1. Each holder works out its share of [branch] for every row. That takes no message.
    2. Open the branches of all the nodes in one round.
    3. Each holder sorts the rows into the children, whose class counts then follow.
    """
    engine = rows.engine
    shares = [branch_shares(rows, node.index, split) for node, split in requests]
    row = catalogue.vertical.RAISED_ROUTES if raising else catalogue.vertical.ROUTES
    routes = reveal(engine, row, engine.holders, *shares)
    divided = []
    for (node, split), route in zip(requests, routes, strict=True):
        children = classes.children(node, route, branches_of(rows.layout, split))
        for child in children:
            child.rows.path = (*node.path, split.column)
        divided.append(children)
    return divided


def branches_of(layout: Layout, split: Split) -> int:
    return layout.bins[split.column] if split.cut is None else 2


def branch_shares(rows: AnonymousRows, index: NDArray[np.intp], split: Split) -> Residues:
    """[branch] for each of the rows in `index`. One past the last branch means a missing value."""
    if split.cut is None:
        return rows.bins[split.column][index]  # a nominal test has a branch for each bin

    # A numeric test gives 0 for left, 1 for right and 2 for missing. A row's one-hot sums to 1,
    # so that can be found from either side of the cut, and the side with fewer bins is quicker.
    bins = rows.layout.bins[split.column]
    first_slot = rows.layout.starts[split.column]
    first_right = first_slot + split.cut + 1
    missing_slot = first_slot + bins
    is_missing = rows.one_hots[index, missing_slot]
    if split.cut >= bins // 2:
        is_right_or_missing = rows.one_hots[index, first_right : missing_slot + 1].row_sums()
    else:
        is_left = rows.one_hots[index, first_slot:first_right].row_sums()
        is_right_or_missing = -is_left + rows.engine.constant(1).octets()
    return (is_right_or_missing + is_missing).modulo(4)

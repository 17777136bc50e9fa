"""The rows that a validation holds out. Nobody is told which records they are.

They are training rows in the other folds, so to predict them by name would undo those shuffles.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.nodes import Node, Split, descend
from ppdt_core.metrics.tally import Tally
from ppdt_core.tables.table import MISSING
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Residues, XorShares
from ppdt_party.training.phases import Fold
from ppdt_party.training.vertical.dividing import branch_shares, branches_of
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.shuffling import AnonymousRows, ShuffledTable


@dataclass(frozen=True)
class SharedFold:
    fold: Fold
    held: XorShares  # whether each row is in the fold and has a class; empty except at a holder


def draw_fold(owner: Owner, fold: Fold, classes: Residues) -> SharedFold:
    """Every owner calls this, once for each fold.

    Gives: each holder, a hash of each row under a key of its own. Learns: nobody anything.

    1. A row's fold is the sum of the two hashes, modulo the number of folds. So each holder's
       hash is its share of [sums] from the start.
    2. Expand [sums] and [classes] to one-hots.
    3. [held] is [in_fold] AND the row has a class.
    """
    engine, own = owner.engine, owner.own

    def draw() -> XorShares:
        key = fold.keys[engine.holders.index(owner.me)]
        sums = engine.own_residues(fold.drawn([key], own.rows, own.ids), 2 * fold.count)
        one_hots = engine.one_hots([sums, classes]).parity().transpose()
        in_fold = one_hots[fold.number] ^ one_hots[fold.number + fold.count]
        return engine.all_of([in_fold, engine.negated(one_hots[-1])])

    held = engine.among_holders(draw)
    return SharedFold(fold, XorShares.zeros(0, word=np.uint8) if held is None else held)


def tally_tree(fold: SharedFold, table: ShuffledTable, root: Node) -> None:
    """The holders call this, to score a fold's tree. Gives and learns: as `route_held_rows`."""
    positions = np.flatnonzero(table.is_held & (table.classes < table.rows.layout.classes))
    probabilities = route_held_rows(table.rows, root, positions)
    (tally,) = fold.fold.tallies
    assert isinstance(tally, Tally)  # one tree has classes
    tally.add(probabilities, table.classes[positions])


def route_held_rows(
    rows: AnonymousRows, root: Node, positions: NDArray[np.intp]
) -> NDArray[np.float64]:
    """The holders call this. It returns the (rows, classes) probabilities that a tree gives.

    Gives: the holders, the finished tree, and [bins] and [one_hots] of the rows at `positions`.
    Learns: the holders, the branches that each of those anonymous rows takes.

    1. Level by level, work out [branch] for the rows at each node, and open it.
    2. Read the probabilities from the leaves that each row reaches.
    """
    engine = rows.engine
    row = catalogue.evaluation.FOLD_ROWS

    def route(level: Sequence[tuple[Split, NDArray[np.intp]]]) -> list[NDArray[np.int32]]:
        shares = [branch_shares(rows, positions[at_node], split) for split, at_node in level]
        opened = reveal(engine, row, engine.holders, *shares)
        return [
            np.where(taken == branches_of(rows.layout, split), MISSING, taken.astype(np.int32))
            for (split, _), taken in zip(level, opened, strict=True)
        ]

    return descend(root, len(positions), route)

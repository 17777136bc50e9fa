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
from ppdt_core.model.links import log_odds_link
from ppdt_core.tables.table import MISSING
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal, reveal_to_miner
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.training.phases import Fold
from ppdt_party.training.vertical.dividing import branch_shares, branches_of
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.shuffling import AnonymousRows, ShuffledTable

_SCORE_BITS = 24  # the most rounds reach log odds of about 300, and this holds 2,048
_DROPPED_BITS = 8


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
        return engine.all_of([in_fold, has_class(engine, one_hots)])

    held = engine.among_holders(draw)
    return SharedFold(fold, XorShares.zeros(0, word=np.uint8) if held is None else held)


def tally_tree(fold: SharedFold, table: ShuffledTable, root: Node) -> None:
    """The holders call this, to score a fold's tree. Gives and learns: as `route_held_rows`."""
    positions = np.flatnonzero(table.is_held & (table.classes < table.rows.layout.classes))
    probabilities = route_held_rows(table.rows, root, positions)
    # Both holders know the result. Their tallies are added up later, so only one records it.
    if table.rows.engine.is_first:
        fold.fold.tallies[-1].add(probabilities, table.classes[positions])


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
    row = engine.link.applicable(
        catalogue.evaluation.FOLD_ROWS, catalogue.evaluation.HIDDEN_BRANCHES
    )

    def route(level: Sequence[tuple[Split, NDArray[np.intp]]]) -> list[NDArray[np.int32]]:
        shares = [branch_shares(rows, positions[at_node], split) for split, at_node in level]
        opened = reveal(engine, row, engine.holders, *shares)
        return [
            np.where(taken == branches_of(rows.layout, split), MISSING, taken.astype(np.int32))
            for (split, _), taken in zip(level, opened, strict=True)
        ]

    return descend(root, len(positions), route)


def has_class(engine: Engine, one_hots: XorShares) -> XorShares:
    """Whether each row has a class, from (values, rows) one-hots whose last value means none."""
    return one_hots[-1] ^ engine.constant_xor(np.ones(1, np.uint8))


def tally_scores(
    engine: Engine, tally: Tally, scores: Shares, classes: Residues, held: XorShares, *, exact: bool
) -> None:
    """Gives: the holders, shares of every row's (scored classes, rows) scores.

    Learns: the holders, the held-out rows' scores, in a fresh order that nobody knows. Classes
    stay shared. Exact scores of successive rounds could be matched up, which would give each
    row's leaves. So all but the last are opened in steps of 1/16. A sum of only a few trees
    still gives them.
    """
    row = engine.link.applicable(catalogue.boosting.FOLD_SCORES, catalogue.boosting.HIDDEN_SCORES)
    columns = [each.low_bits(_SCORE_BITS) for each in scores]
    *columns, classes, shuffled = engine.shuffle([*columns, classes, held.residues()])
    rows = np.flatnonzero(reveal(engine, row, engine.holders, shuffled)[0])
    if not len(rows):
        return
    if exact:
        kept = (each[rows] for each in columns)
        whole = np.stack(reveal(engine, row, engine.holders, *kept))
        opened = (whole << 32 - _SCORE_BITS).view(np.int32) >> 32 - _SCORE_BITS
    else:
        wide = Shares.stack([each[rows].widened() for each in columns])
        steps = engine.bits_of(wide, _DROPPED_BITS, _SCORE_BITS - _DROPPED_BITS)
        (coarse,) = reveal(engine, row, engine.holders, steps)
        opened = (2 * coarse.view(np.int16).astype(np.int32) + 1) << _DROPPED_BITS - 1
    is_class = keep_numbers(engine, engine.one_hots([classes[rows]]).parity(), engine.constant(1))
    probabilities = log_odds_link(tally.classes).apply(opened.T / 2**15)
    figures = engine.link.applicable(
        catalogue.evaluation.FOLDS_CONFUSION, catalogue.evaluation.CONFUSION
    )
    tally.add_part(
        probabilities, reveal_to_miner(engine, figures, is_class[0, :, : tally.classes + 1])
    )

"""The reasons for a vertical boosted score. Only each record's largest moves are ever opened."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.model import moves
from ppdt_core.model.forest import Forest
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal_to_miner
from ppdt_party.mpc.sharing.selection import keep_numbers, tournament
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import Words
from ppdt_party.splitting.forest import reached_nodes, shapes_of, shared_outcomes

_NUMBERS_AT_ONCE = 1 << 20


def largest_moves(
    engine: Engine,
    piece: Forest,
    rows: int,
    goes_left: Callable[[slice], Sequence[NDArray[np.bool_]]],
    explained: NDArray[np.bool_] | None,
) -> Words:
    """At a holder, (rows, moves) terms that add up with the other's to the keys of `moves`.

    Gives: each owner, as for `shared_outcomes`; the class owner, (scored classes, rows)
    which score is to be `explained`, if any. Learns: the holders, which tests are of one column;
    whoever gets both terms, the keys. A party that computes may learn the number of columns.
    """
    column_of_test = _number_columns(engine, piece)
    chosen = engine.share_bits(piece.class_owner or "", (piece.score_count, rows), explained)
    # The next three arrays have an entry for every node but the roots.
    changes = [change for tree in piece.trees for change in moves.changes(tree)]
    tree_of = np.repeat(np.arange(len(piece.trees)), [len(tree) - 1 for tree in piece.trees])
    column_of = column_of_test.repeat(2)
    order, columns = np.argsort(column_of, kind="stable"), len(set(column_of.tolist()))
    keys = Shares.zeros(min(columns, moves.MOVES_SHOWN), rows)
    step = max(1, _NUMBERS_AT_ONCE // len(changes))

    def find_keys(block: slice, outcomes: XorShares) -> None:
        reached = reached_nodes(engine, shapes_of(piece.trees), outcomes)
        below_roots = reached[np.arange(len(changes)) + tree_of + 1]
        counts = engine.all_of([below_roots, chosen[np.take(piece.adds_to, tree_of), block]])
        moved = keep_numbers(engine, counts, engine.constant(changes)[:, None])[0]
        keys[:, block] = _largest(engine, moved[order].group_sums(np.bincount(column_of)))

    for block, outcomes in shared_outcomes(engine, piece.trees, rows, goes_left, step):
        engine.among_holders(partial(find_keys, block, outcomes))
    if not engine.is_holder:
        return np.zeros(0, np.uint64)
    return reveal_to_miner(engine, catalogue.boosting.REASONS, keys.transpose())


def _number_columns(engine: Engine, piece: Forest) -> NDArray[np.intp]:
    """At the holders, each test's column among all parties' tested ones, in the parties' order."""
    link, names = engine.link, {name: k for k, name in enumerate(piece.features())}
    own = [names[test.column or ""] for test in piece.tests()]
    row = catalogue.boosting.TESTS_OF_ONE_COLUMN
    link.tell(engine.holders, row, own)
    parties = np.array([n.party for tree in piece.trees for n in tree if n.branches], object)
    numbers, first = np.zeros(len(parties), np.intp), 0
    if not engine.is_holder:
        return numbers
    for party in engine.owners:
        told = own if party == link.me else link.learn(party, row, list[int])
        numbers[parties == party] = np.add(told, first)
        first += len(set(told))
    return numbers


@computation
def _largest(engine: Engine, moved: Shares) -> Shares:
    """As `moves.largest`, transposed. No two keys of a record are equal."""
    negative = engine.is_negative(moved, moves.KEY_BITS)
    below_zero, sign = keep_numbers(engine, negative, moved, engine.constant(1))
    keys = ((moved - below_zero * 2) << moves.SIZE_SHIFT) + sign
    keys += engine.constant(moves.column_keys(len(moved)))
    no_labels, found = XorShares.zeros(0, *keys.shape, word=np.uint8), []

    def exceeds(a: Shares, b: Shares) -> XorShares:
        return engine.is_negative(b[0] - a[0], moves.KEY_BITS)

    for _ in range(min(len(moved), moves.MOVES_SHOWN)):
        best = tournament(engine, keys[None], no_labels, [len(keys)], exceeds)[0]
        found.append(best[0, 0])
        keys = keep_numbers(engine, exceeds(best, keys[None]), keys)[0]
    return Shares.stack(found)

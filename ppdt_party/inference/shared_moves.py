"""The reasons for a boosted score, on shares. Only the moves that are shown are ever opened.

A *move* is the change of score from a node to the child that a record reaches. The holders add up a
record's moves by column, and rank the columns by comparing all pairs at once. If the miner names a
class, a move's sign becomes the top bit of what is compared, so moves towards that class come
first. Only the miner gets both shares of the winners.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition
from ppdt_core.limits import MAX_PARTIES
from ppdt_core.model import moves
from ppdt_core.model.aims import AS_PREDICTED, UNEXPLAINED, Aims, explained_classes
from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import Router
from ppdt_core.tables.table import MISSING
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.boosting.node_values import Shapes, levels_of
from ppdt_party.inference.shared_forest import SharedForest
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal_to_miner
from ppdt_party.mpc.sharing.selection import highest, keep_numbers, tournament
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import words


class SharedMoves:
    def __init__(self, model: SharedForest, piece: Piece) -> None:
        """Every owner calls this. Learns: the holders, which tests are of one column."""
        engine, forest = model.engine, piece.forest
        self._engine, self._model, self._adds_to = engine, model, list(forest.adds_to)
        self._columns = _own_columns(forest)
        if piece.partition is Partition.VERTICAL:
            self._columns = _all_columns(engine, forest, self._columns)
        # Each test's two children's values, less its own.
        if piece.by_sampling and engine.is_holder:
            known = [change for tree in forest.trees for change in moves.changes(tree)]
            self._changes = engine.constant(known) * round(model.unit * moves.SAMPLED_UNIT)
        else:
            tests = np.flatnonzero(np.concatenate(model.shapes))
            self._changes = model.values[_below_roots(model.shapes)] - model.values[tests.repeat(2)]

    def of_scores(
        self, outcomes: XorShares, scores: Shares, answered: XorShares, aims: Aims
    ) -> list[int]:
        """As `for_miner`, for those of a block's records that are to be explained.

        Gives: the holders, also (scores, records) [scores], and whether a record is [answered].
        """
        engine, asked = self._engine, np.flatnonzero(aims != UNEXPLAINED)
        if not len(asked):
            return []
        aims, explained = aims[asked], answered[asked].broadcast_to((len(scores), len(asked)))
        if len(scores) > 1:
            chosen = engine.constant_xor((aims == np.arange(len(scores))[:, None]).astype(np.uint8))
            # The winners of all are found, so that a dealer cannot tell who named a class.
            winning, unnamed = _winning_scores(engine, scores[:, asked]), aims == AS_PREDICTED
            chosen[:, unnamed] = winning[:, unnamed]
            explained = engine.all_of([explained, chosen])
        return self.for_miner(outcomes[:, asked], explained, aims)

    def for_miner(self, outcomes: XorShares, explained: XorShares, aims: Aims) -> list[int]:
        """This holder's terms of each record's keys, which `moves.first_keys` describes.

        Gives: the holders, (tests, records) [outcomes], and (scores, records) [bits] that say which
        score of a record is explained, if any. Learns: the miner, the keys. A party that computes
        may learn the numbers of tested columns and of these records.
        """
        engine, columns = self._engine, self._columns
        if not len(columns):
            return []
        counted = explained[self._adds_to]
        by_test = _moves_at_tests(engine, self._model.shapes, outcomes, counted, self._changes)
        by_column = by_test[np.argsort(columns, kind="stable")].group_sums(np.bincount(columns))
        aimed = by_column * words(moves.factors(aims, len(explained)))
        keys = _first_keys(engine, aimed, engine.constant(moves.marks(aims))).transpose()
        return list(map(int, reveal_to_miner(engine, catalogue.uses.REASONS, keys).flat))


class HorizontalReasons:
    """Every owner knows the leaves, but the values above them would show the nodes' sizes.

    So those stay shared, and the party that has a record gives its paths as shares.
    """

    def __init__(self, engine: Engine, piece: Piece, router: Router) -> None:
        self._engine, self._forest = engine, piece.forest
        self._router = router
        self._model = SharedForest.of(engine, piece)
        self._moves = SharedMoves(self._model, piece)

    def for_miner(
        self, rows: NDArray[np.intp], aims: Aims, winners: NDArray[np.intp]
    ) -> wire.Prediction:
        """Every owner calls this.

        Gives: each owner, its row for each record or MISSING, and the class that it predicts.
        Learns: the miner, the first keys of each explained record that exactly one party has.

        1. Each owner shares its records' [outcomes] and explained [classes], and zeros for others.
        2. The holders XOR all owners' bits, and drop the records that several parties have.
        """
        engine, forest, found = self._engine, self._forest, wire.Prediction()
        scores = np.arange(forest.score_count)[:, None]
        step = self._model.rows_at_once
        asked, classes = np.flatnonzero(aims != UNEXPLAINED), explained_classes(aims, winners)
        for block in (asked[first : first + step] for first in range(0, len(asked), step)):
            has = rows[block] != MISSING
            wins = (classes[block] == scores) | (len(scores) == 1)
            goes_left = self._router.at_every_test(rows[block]) == 0
            own = np.vstack([goes_left, wins]) & has
            bits = XorShares.zeros(*own.shape, word=np.uint8)
            for party in engine.owners:
                bits ^= engine.share_bits(party, own.shape, own)
            outcomes, winning = bits.split([len(goes_left), len(scores)])
            work = partial(self._terms, outcomes, winning, engine.pool(words(has)), aims[block])
            found.moves.extend(engine.among_holders(work) or ())
        if engine.is_first:
            found.columns.extend(forest.features())
            found.unit = self._model.unit
        return found

    def _terms(
        self, outcomes: XorShares, wins: XorShares, parties: Shares, aims: Aims
    ) -> list[int]:
        engine = self._engine
        is_single = engine.is_negative(parties - engine.constant(2), MAX_PARTIES.bit_length())
        explained = engine.all_of([wins, is_single.broadcast_to(wins.shape)])
        return self._moves.for_miner(outcomes, explained, aims)


def _own_columns(piece: Forest) -> NDArray[np.intp]:
    """The column of each test that this party knows, by its position among the tested ones."""
    positions = {name: position for position, name in enumerate(piece.features())}
    return np.array([positions[test.column or ""] for test in piece.tests()], np.intp)


def _all_columns(engine: Engine, piece: Forest, own: NDArray[np.intp]) -> NDArray[np.intp]:
    """At the holders, each test's column among all parties' tested ones, in the parties' order."""
    link, row = engine.link, catalogue.training.WINNERS
    link.tell(engine.holders, row, own.tolist())
    parties = np.array([n.party for tree in piece.trees for n in tree if n.branches], object)
    numbers, first = np.zeros(len(parties), np.intp), 0
    if not engine.is_holder:
        return numbers
    for party in engine.owners:
        told = own.tolist() if party == link.me else link.learn(party, row, list[int])
        numbers[parties == party] = np.add(told, first)
        first += len(set(told))
    return numbers


def _below_roots(shapes: Shapes) -> NDArray[np.bool_]:
    """Which nodes are not roots. In order, they are the two children of each test in turn."""
    return np.concatenate([np.arange(len(shape)) > 0 for shape in shapes])


@computation
def _moves_at_tests(
    engine: Engine, shapes: Shapes, outcomes: XorShares, counted: XorShares, changes: Shares
) -> Shares:
    """(tests, records) shares of how far each test moves a record, in the trees that are counted.

    A record reaches a left child if it reaches the parent AND goes left there. It reaches the right
    child if it reaches the parent but not the left child. Each depth takes one round.
    """
    below_roots = _below_roots(shapes)
    test_of = np.cumsum(np.concatenate(shapes) > 0) - 1
    reached = counted.blank(len(below_roots))
    reached[~below_roots] = counted
    for parents, (left, right) in levels_of(shapes):
        reached[left] = engine.all_of([reached[parents], outcomes[test_of[parents]]])
        reached[right] = reached[parents] ^ reached[left]
    (moved,) = keep_numbers(engine, reached[below_roots], changes[:, None])
    return moved[0::2] + moved[1::2]


@computation
def _first_keys(engine: Engine, moved: Shares, marks: Shares) -> Shares:
    """As `moves.first_keys`, transposed. The moves are already times their factors.

    No two keys of a record are equal.
    """
    negative = engine.is_negative(moved, moves.KEY_BITS)
    below_zero, marked = keep_numbers(engine, negative, moved, marks)
    keys = ((moved - below_zero * 2) << moves.SIZE_SHIFT) + marked
    keys += engine.constant(moves.column_keys(len(moved)))
    return highest(engine, keys, moves.MOVES_SHOWN, moves.KEY_BITS)


@computation
def _winning_scores(engine: Engine, scores: Shares) -> XorShares:
    """(scores, records) bits that mark each record's highest score. A tie goes to the first."""
    precedence = np.arange(len(scores))[::-1, None]
    keys = scores * len(scores) + engine.constant(precedence)

    def exceeds(a: Shares, b: Shares) -> XorShares:
        return engine.is_negative(b[0] - a[0], moves.KEY_BITS)

    no_labels = XorShares.zeros(0, *keys.shape, word=np.uint8)
    best, _ = tournament(engine, keys[None], no_labels, [len(keys)], exceeds)
    return engine.negated(exceeds(best, keys[None]))

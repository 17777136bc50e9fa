"""Evaluating vertical boosted trees. No row's path, score, class or outcome is opened.

Every owner calls each public function, and the holders get the sums.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.jobs.stored import Piece
from ppdt_core.metrics.folds import is_counted
from ppdt_core.model.forest import Forest
from ppdt_core.model.links import LinkFunction
from ppdt_core.model.prediction import Router
from ppdt_core.tables.table import Table
from ppdt_party.figures.held_rows import tally_shared_rows
from ppdt_party.figures.shared_errors import errors_of_rows, sums_of_errors
from ppdt_party.figures.shared_tally import SharedSums, sums_of
from ppdt_party.inference.evaluation import class_column
from ppdt_party.inference.shared_forest import SharedForest
from ppdt_party.inference.shared_scores import SharedScores
from ppdt_party.matching.slots import Slots
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.exact import numbers_of_columns
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.mpc.sharing.wide import LIMB_BITS, LIMBS_IN_WORD, WORD_BITS
from ppdt_party.mpc.sharing.words import words
from ppdt_party.training.vertical.shared_bins import blocks_of

Columns = list[NDArray[np.uint16]]

_TESTS_IN_COLUMN = 16
# An outcome is shared in the finest unit that training has, which is this many bits below the bound
# on the training outcomes. The rest of a word is room for larger outcomes.
_OUTCOME_FRACTION_BITS = 26
_OUTCOME_OFFSET = 1 << WORD_BITS - 1


def label_columns(me: str, forest: Forest, table: Table) -> Columns:
    """At the class owner: each row's class or, in regression, its outcome's digits as well."""
    if me != forest.class_owner:
        return []
    if forest.link is not LinkFunction.IDENTITY:
        return [class_column(table, forest.classes)]
    assert table.outcome is not None
    counted = is_counted(table)
    shift = _OUTCOME_FRACTION_BITS - (forest.outcome_exponent or 0)
    scaled = np.rint(np.ldexp(np.where(counted, table.outcome.numbers, 0), shift))
    if np.abs(scaled).max(initial=0) >= _OUTCOME_OFFSET:
        raise DataError(
            f"An outcome in {me}'s held-out table is more than 500 million times as large as any "
            "that the model was trained on.",
            fix="Check the outcome's unit in holdout_table, and list any code for a missing "
            "outcome under its `missing`.",
            shareable=True,
        )
    whole = scaled.astype(np.int64) + _OUTCOME_OFFSET
    digits = [(whole >> LIMB_BITS * place) % (1 << LIMB_BITS) for place in range(LIMBS_IN_WORD)]
    return [each.astype(np.uint16) for each in (~counted, *digits)]


def branch_columns(forest: Forest, table: Table) -> Columns:
    """Whether each row goes left at each of this party's tests, with a bit for each test.

    These go through a hidden matching in place of the tested columns. Their number follows from
    the trees' shapes, which every owner knows.
    """
    router, rows, tests = Router(forest, table), np.arange(table.rows), forest.tests()
    columns = []
    while some := list(islice(tests, _TESTS_IN_COLUMN)):
        columns.append(np.zeros(table.rows, np.uint16))
        for place, test in enumerate(some):
            columns[-1] |= (router.branches(test, rows) == 0).astype(np.uint16) << place
    return columns


def of_aligned(
    engine: Engine, piece: Piece, scorer: SharedScores, labels: Columns, rows: NDArray[np.intp]
) -> SharedSums | None:
    """After an open matching.

    Gives: each owner, the branches that its `rows` take. The class owner, its `label_columns`.
    Learns: nobody anything.
    """
    owner, scores = piece.forest.class_owner or "", scorer.scores(rows)
    shared = [
        engine.share_column(owner, size, len(rows), labels[place][rows] if labels else None)
        for place, size in enumerate(_label_sizes(piece.forest))
    ]
    return _sums(engine, piece.forest, scorer.model, scores, shared)


def of_anonymous(engine: Engine, piece: Piece, slots: Slots) -> SharedSums | None:
    """After a hidden matching, with each owner's `branch_columns` and then its `label_columns`.

    Gives: each owner, its parts of those columns. Learns: nobody anything.
    """
    forest, model = piece.forest, SharedForest.of(engine, piece)
    parties = np.array([node.party for tree in forest.trees for node in tree if node.branches], str)
    tests = {party: np.flatnonzero(parties == party) for party in engine.owners}
    sizes = {
        party: [1 << _TESTS_IN_COLUMN] * math.ceil(len(own) / _TESTS_IN_COLUMN)
        for party, own in tests.items()
    }
    owner, label_sizes = forest.class_owner or "", _label_sizes(forest)
    shared = slots.anonymous(sizes | {owner: sizes[owner] + label_sizes})

    def in_blocks(block_rows: int) -> Iterator[tuple[slice, XorShares]]:
        for first in range(0, slots.size, block_rows):
            block, count = slice(first, first + block_rows), min(block_rows, slots.size - first)
            goes_left = XorShares.zeros(len(parties), count, word=np.uint8)
            for party, own in tests.items():
                if columns := [
                    each[block].widened() for each in shared[party][: len(sizes[party])]
                ]:
                    wires = engine.wires_of(Shares.stack(columns), 0, _TESTS_IN_COLUMN)
                    place, bit = np.divmod(np.arange(len(own)), _TESTS_IN_COLUMN)
                    goes_left[own] = wires[bit, place]
            yield block, goes_left

    scores = engine.among_holders(lambda: model.scores(slots.size, in_blocks))
    return _sums(engine, forest, model, scores, shared[owner][-len(label_sizes) :])


def _label_sizes(forest: Forest) -> list[int]:
    """A bound for the numbers in each of the `label_columns`. Every owner knows them."""
    if forest.link is LinkFunction.IDENTITY:
        return [2, *[1 << LIMB_BITS] * LIMBS_IN_WORD]
    return [max(2, forest.score_count) + 2]


def _sums(
    engine: Engine,
    forest: Forest,
    model: SharedForest,
    scores: Shares | None,
    labels: Sequence[Residues],
) -> SharedSums | None:
    """Gives: the holders, [scores] and [labels]. The class owner, the scale of its outcomes."""
    owner = forest.class_owner or ""
    own = forest.outcome_exponent if engine.link.me == owner else None
    exponent = engine.pool(words([own or 0]), [owner])

    def tally() -> SharedSums:
        assert scores is not None  # only the holders get here
        # (classes, rows). The last value of a label means that the row is not counted.
        is_class = engine.one_hots([labels[0]]).parity().transpose()[:-1]
        if forest.link is not LinkFunction.IDENTITY:
            return sums_of(
                engine, tally_shared_rows(engine, forest.link, scores[None], is_class, 1)
            )
        # The scores are brought to the outcomes' unit, which is the same or finer.
        predictions = scores * round(2**_OUTCOME_FRACTION_BITS / model.unit)
        unit = exponent - engine.constant(_OUTCOME_FRACTION_BITS)
        outcomes = _outcomes(engine, labels[1:])
        return sums_of_errors(
            engine, errors_of_rows(engine, predictions, outcomes, is_class[0], unit)
        )

    return engine.among_holders(tally)


def _outcomes(engine: Engine, digits: Sequence[Residues]) -> Shares:
    places = np.arange(LIMBS_IN_WORD, dtype=np.uint64)[:, None] * np.uint64(LIMB_BITS)
    blocks = ([each[block] for each in digits] for block in blocks_of(len(digits[0])))
    whole = [(numbers_of_columns(engine, each) << places).sum(axis=0) for each in blocks]
    return Shares.concatenate(whole) - engine.constant(_OUTCOME_OFFSET)

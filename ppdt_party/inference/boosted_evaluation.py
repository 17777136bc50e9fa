"""The `Scoring` of vertical boosted trees."""

from collections.abc import Sequence

import numpy as np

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
from ppdt_party.inference.branch_bits import BranchBits, Columns, InBlocks
from ppdt_party.inference.evaluation import class_column
from ppdt_party.inference.shared_forest import SharedForest
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.exact import numbers_of_columns
from ppdt_party.mpc.sharing.shares import Residues, Shares
from ppdt_party.mpc.sharing.wide import LIMB_BITS, LIMBS_IN_WORD, WORD_BITS
from ppdt_party.mpc.sharing.words import words
from ppdt_party.training.vertical.shared_bins import blocks_of

# An outcome is shared in the finest unit that training has, which is this many bits below the bound
# on the training outcomes. The rest of a word is room for larger outcomes.
_OUTCOME_FRACTION_BITS = 26
_OUTCOME_OFFSET = 1 << WORD_BITS - 1


class BoostedScoring:
    def __init__(self, engine: Engine, piece: Piece, table: Table, floor: int) -> None:
        self._engine, self._piece, forest = engine, piece, piece.forest
        self._floor = floor
        self.class_owner = forest.class_owner or ""
        self.bits = BranchBits(engine, forest, Router(forest, table))
        self.labels = _label_columns(engine.link.me, forest, table)
        self.label_sizes = _label_sizes(forest)

    def sums(self, in_blocks: InBlocks, labels: Sequence[Residues]) -> SharedSums | None:
        """Gives: as `SharedForest.of`. Learns: nobody anything."""
        model = SharedForest.of(self._engine, self._piece)
        scores = model.scores(len(labels[0]), in_blocks)
        return _sums(self._engine, self._piece.forest, model, scores, labels, self._floor)


def _label_columns(me: str, forest: Forest, table: Table) -> Columns:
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


def _label_sizes(forest: Forest) -> list[int]:
    """A bound for the numbers in each of the `_label_columns`. Every owner knows them."""
    if forest.link is LinkFunction.IDENTITY:
        return [2, *[1 << LIMB_BITS] * LIMBS_IN_WORD]
    return [max(2, forest.score_count) + 2]


def _sums(
    engine: Engine,
    forest: Forest,
    model: SharedForest,
    scores: Shares,
    labels: Sequence[Residues],
    floor: int,
) -> SharedSums | None:
    """Gives: the holders, [scores] and [labels]. The class owner, the scale of its outcomes."""
    owner = forest.class_owner or ""
    own = forest.outcome_exponent if engine.link.me == owner else None
    exponent = engine.pool(words([own or 0]), [owner])

    def tally() -> SharedSums:
        # (classes, rows). The last value of a label means that the row is not counted.
        is_class = engine.one_hots([labels[0]]).parity().transpose()[:-1]
        if forest.link is not LinkFunction.IDENTITY:
            tallies = tally_shared_rows(engine, forest.link, scores[None], is_class, 1)
            return sums_of(engine, tallies, floor)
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

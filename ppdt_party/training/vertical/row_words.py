"""How a row's statistics lie in shared words, which are what the point functions add up.

The fewer rows a sum has, the fewer bits it needs, and only those are sent for each row and column.
So the rows are added up in spans. But each span's sums must be unpacked, at a cost for each slot.
"""

from collections.abc import Sequence

import numpy as np

from ppdt_core.learning.boosting import public_tables
from ppdt_core.learning.boosting.arithmetic import ONE, Arithmetic
from ppdt_core.model.links import LinkFunction
from ppdt_party.boosting.gradients import gradients, steps_of
from ppdt_party.mpc.points import functions
from ppdt_party.mpc.points.packing import Packing
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import entries_at
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import byte_count

_BLOCKS_IN_SPAN = (1, 2, 4, 8)
_UNPACKING_BYTES = 64  # for one sum: its traffic, and as much again for its time


def span_for(arithmetic: Arithmetic, sizes: Sequence[int]) -> int:
    """The number of rows in a span that costs least, for columns with these numbers of bins."""

    def bytes_for_a_node(span: int) -> int:
        sent = sum(map(byte_count, packing_for(arithmetic, span).bits))
        sums = -(-arithmetic.rows // span) * sum(sizes) * arithmetic.statistics
        return 2 * sent * arithmetic.rows * len(sizes) + _UNPACKING_BYTES * sums

    return min((functions.BLOCK_ROWS * each for each in _BLOCKS_IN_SPAN), key=bytes_for_a_node)


def packing_for(arithmetic: Arithmetic, span: int) -> Packing:
    """It has room for the sums of `span` rows' statistics. A Hessian lacks its `row_shift`."""
    rows = min(span, arithmetic.rows)
    if arithmetic.is_weighted:
        # One row of a rare class may have much of all the weight, so a span needs as many bits as
        # all rows do. One more allows for the rounding of the classes' weights.
        hessians = (2 << arithmetic.hessian_bits + arithmetic.dropped_bits) - 1
        gradients = (2 << arithmetic.gradient_bits + arithmetic.dropped_bits) - 1
    elif arithmetic.is_regression:
        hessians, gradients = rows, rows * 2 * arithmetic.outcome_range
    else:
        # Rounding can take the sum of a row's probabilities a little above `ONE`.
        whole = ONE + ONE // 128 + arithmetic.classes
        hessians, gradients = rows * (whole**2 // (2 * ONE) + 1), rows * whole
    return Packing.of([(-gradients, gradients), (0, hessians), (0, rows)][: arithmetic.statistics])


@computation
def row_words(
    engine: Engine,
    arithmetic: Arithmetic,
    span: int,
    scores: Shares,
    is_class: XorShares,
    outcomes: Shares,
    weights: Shares,
    is_used: XorShares,
) -> Shares:
    """(words, scores, rows): each row's statistics if it `is_used`, and otherwise zeros."""
    packing = packing_for(arithmetic, span)
    one = engine.constant(1).broadcast_to(scores.shape)
    if arithmetic.link is LinkFunction.LOGISTIC and not arithmetic.is_weighted:
        assert packing.fields[1].word == 0, "no span is so long that these two need a word each"
        words = packing.packed([-outcomes[None], one * 0, one][: arithmetic.statistics])
        words[0] += _probability_and_hessian(engine, arithmetic, scores, packing.fields[1].offset)
    else:
        first, second = gradients(engine, arithmetic, scores, is_class, outcomes, weights)
        statistics = [first, one if arithmetic.row_shift else second, one]
        words = packing.packed(statistics[: arithmetic.statistics])
    return keep_numbers(engine, is_used.broadcast_to(scores.shape), *words)


def _probability_and_hessian(
    engine: Engine, arithmetic: Arithmetic, scores: Shares, hessian_offset: int
) -> Shares:
    """The second class's probability, with the Hessian above it in the same word.

    The gradient is that probability less the outcome. No weight has to multiply the two parts, so
    one look-up, at the score's sign and step, gives both already packed.
    """
    smaller, hessians = public_tables.logistic()
    table = np.concatenate([ONE - smaller, smaller]) + np.tile(hessians << hessian_offset, 2)
    is_negative, steps = steps_of(engine, arithmetic, scores)
    index = steps ^ is_negative.astype(np.uint16) << public_tables.STEP_BITS
    return entries_at(engine, table, index)

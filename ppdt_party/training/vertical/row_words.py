"""How a row's statistics lie in shared words, which are what the point functions add up.

The fewer rows a sum has, the fewer bits it needs, and only those are sent for each row and column.
So the rows are added up in spans. But each span's sums must be unpacked, at a cost for each slot.
"""

from collections.abc import Sequence

from ppdt_core.learning.boosting.arithmetic import ONE, Arithmetic
from ppdt_party.boosting.gradients import gradients
from ppdt_party.mpc.points import functions
from ppdt_party.mpc.points.packing import Packing
from ppdt_party.mpc.sharing.engine import Engine, computation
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
    first, second = gradients(engine, arithmetic, scores, is_class, outcomes, weights)
    one = engine.constant(1).broadcast_to(scores.shape)
    statistics = [first, one if arithmetic.row_shift else second, one][: arithmetic.statistics]
    words = packing_for(arithmetic, span).packed(statistics)
    return keep_numbers(engine, is_used.broadcast_to(scores.shape), *words)

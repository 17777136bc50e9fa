"""How far the scores keep a class apart from the rest: KS, and whether the two overlap at all."""

import numpy as np
from numpy.typing import NDArray

from ppdt_core.metrics.calculator import COUNT_BITS, Calculator, N, is_negative, sums_below
from ppdt_core.metrics.scale import FINEST_STEPS

KS_PLACES = 4

# A cell is a run of steps. Comparing costs far more than adding, so KS and the deciles go by cells.
# They are 1/128 wide for log odds within ±4, then 1/32 up to ±8, and 1/8 beyond.
_CELL_ENDS = np.cumsum([0, *np.repeat([64, 16, 4, 16, 64], [64, 128, 1024, 128, 64])])
_PAIR_BITS = 2 * COUNT_BITS


def cell_ends(steps: int) -> NDArray[np.intp]:
    """How many of a tally's steps lie below each cell, and below the end of the last."""
    return np.asarray(_CELL_ENDS * steps // FINEST_STEPS)


def ks_code(calc: Calculator[N], steps: N) -> N:
    """For each class of `Tally.steps`, 1 more than its KS in ten-thousandths.

    1. At each cell's end, the [gap] is between the shares of the members and of the others that lie
       below. It is multiplied by the [pairs] of the two, which makes it whole.
    2. A knockout finds the widest, and only that one is divided.
    """
    members, others = _below_cells(calc, steps)
    sizes = calc.stack([others[-1:], members[-1:]])
    products = calc.multiply(sizes, COUNT_BITS, calc.stack([members, others]))
    gaps, pairs = products[0] - products[1], products[0, -1]
    gaps = calc.concatenate([gaps, -gaps])
    while len(gaps) > 1:
        half = (len(gaps) + 1) // 2  # Of an odd number, the middle one meets itself.
        shortfall = gaps[:half] - gaps[-half:]
        gaps = gaps[:half] - calc.kept(shortfall, _PAIR_BITS, shortfall)[0]
    below, remainder = calc.divided(gaps[0], pairs, 10, KS_PLACES, _PAIR_BITS + 2)
    return below + calc.constant(2) - is_negative(calc, remainder * 2 - pairs, _PAIR_BITS)


def read_ks(code: int) -> float | None:
    return (code - 1) / 10**KS_PLACES if code else None


def overlaps(calc: Calculator[N], steps: N) -> N:
    """1 for each class that has a member in a lower cell than some other row, and one in a higher.

    A logistic regression has a finite slope just then. A constant score has none.
    """
    members, others = _below_cells(calc, steps)
    beside = calc.stack([others[:-1], others[-1:] - others[1:]])
    pairs = calc.multiply((members[1:] - members[:-1])[None], COUNT_BITS, beside).sum(axis=1)
    ways = is_negative(calc, -pairs, _PAIR_BITS)
    return calc.multiply(ways[0], 1, ways[1])


def _below_cells(calc: Calculator[N], steps: N) -> tuple[N, N]:
    """(cells + 1, classes): the members, and the other rows, that lie below each cell."""
    below = sums_below(calc, steps.transpose(), cell_ends(steps.shape[2]))
    return below[..., 1], below[..., 0] - below[..., 1]

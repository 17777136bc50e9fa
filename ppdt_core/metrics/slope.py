"""The calibration slope: b in the logistic regression P(class) = sigmoid(a + b x), x the log odds.

At the best fit, the fitted probabilities add up to the number of members, and the sum of x weighted
by them is the members' own sum of x. For a public a and b, both fitted sums are linear in the rows
at each step, so on shares they cost no message. We therefore work them out over a whole public grid
and interpolate. Newton's method would take several times the rounds, and might not converge.

The grid is fine enough that the steps of score decide the tolerance. A cubic through points that
are h apart is off by 3 h**4 / 128 times the fourth derivative, and the sigmoid's is no larger than
its first. In a + b x, the knots are b / 16 apart and the intercepts (18 + 16 b) / 256. Even at the
steepest slope, the two errors are together like moving a row's x by 0.4 of a step. Rounding to the
step moves it by 0.5.

The slope is therefore within t (2t + |b|) / 512 + 0.001 |b| + 0.0002 of statsmodels' `Logit`. Here
t is its standard error times the square root of the events, which is about 1 for a useful model.
The first term is, to first order, the most that moving every row by one step can do. The rest is
the slope's own rounding. The rows' errors mostly cancel, so the usual error is far smaller. The
width of the interval is within about 3%.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ppdt_core.metrics.calculator import (
    COUNT_BITS,
    Calculator,
    N,
    Tables,
    Words,
    bracket,
    chosen,
    exp,
    is_negative,
    signed_words,
    sums_below,
)
from ppdt_core.metrics.quality import Slope
from ppdt_core.metrics.scale import FINEST_STEPS

_STEPS_IN_UNIT = 512  # of log odds
_KNOT_STEPS = 32  # The curve is worked out only at knots, which are so many steps apart.
_KNOTS = np.arange(-256, 257)
_INTERCEPTS = np.arange(-257, 258) / 256  # of the way to where every probability is 0 or 1
_FINER = 16  # parts of the way from one intercept to the next
# The slope at place u is sinh(u / 6) / 8. It is sought from -30 to 30, so within ±9.2.
_LAST_PLACE = 30
_PARTS = 256  # of the way from one place to the next
_CURVE_BITS, _WEIGHT_BITS, _FINER_BITS, _SHARE_BITS = 24, 16, 14, 20
_DROPPED_BITS = 16  # from the fitted sums, after which the second is in thirds of a step
_GAP_BITS = COUNT_BITS + 16
# Lagrange's cubics for the points -1, 0, 1 and 2, times six, from the highest power down.
_CUBICS = np.array([[-1, 3, -2, 0], [3, -6, -3, 6], [-3, 3, 6, 0], [1, 0, -1, 0]])
# The information is opened as one of 16 levels in each octave, which gives the error to 1%.
_LEVELS, _LOWEST_OCTAVE, _OCTAVES = 16, 20, 38


def slope_codes(calc: Calculator[N], steps: N) -> N:
    """(2, classes): what `read_slope` reads, from `Tally.steps`. Both are 0 if it is out of range.

    1. Each slope of the grid has a [gap]: the fitted sum of x, less the members' own.
    2. The gap rises with the slope. Take the four gaps [around] the first that is not negative.
    3. A cubic through them gives the [part] of the way at which it is 0, and its [rise] there. That
       is the information about the slope, once the intercept is allowed for.
    """
    gaps, one = _gaps(calc, steps), calc.constant(1)
    passed = calc.running(one - is_negative(calc, gaps[1:-1], _GAP_BITS))
    starts = np.arange(len(gaps) - 3)
    places = calc.constant(np.tile(starts[:, None, None], gaps.shape[1]))
    options = calc.concatenate([gaps[starts[:, None] + np.arange(4)], places], axis=1)
    found = chosen(calc, options, passed[1:-1] - one, 7)
    around, place = found[None, :4], found[4]

    heights, rises = ((around * each[..., None]).sum(axis=1) for each in _cubic_weights())
    moved = calc.kept(heights, _GAP_BITS + _WEIGHT_BITS, one, rises[1:] - rises[:-1])
    part, rise = moved[0].sum(axis=0), rises[0] + moved[1].sum(axis=0)
    level = is_negative(calc, calc.constant(_levels()[:, None]) - rise[None], 62).sum(axis=0)

    # The first gap must be negative and some later one must not. This is negative just then.
    in_range = passed[0] * len(gaps) - passed[-1]
    return calc.kept(in_range, 7, place * _PARTS + part + one, level)


def read_slope(code: int, level: int, rows: int) -> Slope | None:
    if not code:
        return None
    place = (code - 1) / _PARTS - _LAST_PLACE
    unit = 3 * _STEPS_IN_UNIT << _WEIGHT_BITS + COUNT_BITS - rows.bit_length()
    rise = 2 ** (_LOWEST_OCTAVE + (level - 0.5) / _LEVELS) / unit
    information = rise / (math.cosh(place / 6) / 48)
    return Slope(value=math.sinh(place / 6) / 8, error=information**-0.5)


def _gaps(calc: Calculator[N], steps: N) -> N:
    """(slopes, classes), in thirds of a step, with the counts doubled until they fill COUNT_BITS.

    For each slope, find the four intercepts [around] the one at which the [fitted] members reach
    the true ones. Cubics through them give a [finer] table. Between its two nearest entries, the
    fitted sum of x is taken the same [share] of the way as the members are.
    """
    rows, members = steps[0].transpose(), steps[1].transpose()
    positions = np.arange(0, FINEST_STEPS, FINEST_STEPS // len(rows)) - FINEST_STEPS // 2
    octaves = np.arange(1, COUNT_BITS)[:, None]
    room = rows.sum(axis=0)[None] - calc.constant(1 << octaves)
    doublings = calc.kept(room, COUNT_BITS, calc.constant(1 << COUNT_BITS - 1 - octaves))
    true = [members.sum(axis=0) * _KNOT_STEPS, (members * signed_words(positions)[:, None]).sum(0)]
    unscaled = calc.concatenate([calc.stack(true) * 3, _at_knots(calc, rows, positions)])
    scaled = calc.multiply(doublings.sum(axis=1) + calc.constant(1), COUNT_BITS, unscaled)
    # A row's weights add up to 3 * 2**21. So many bits go that the fitted sums fit in a word.
    spread = calc.shifted(scaled[2:], 24).transpose()
    at_knots, offsets = spread[:, : len(_KNOTS)], spread[:, len(_KNOTS) :]
    weights = calc.stack([at_knots, at_knots * signed_words(_KNOTS) + offsets])

    # A negative slope's curves are the mirror images of a positive one's.
    both_ways = calc.stack([weights[..., ::-1], weights]).reshape(-1, len(_KNOTS))
    sums = calc.weighted(both_ways, _curves()).reshape(len(_curves()), 2, 2, -1, len(_INTERCEPTS))
    sums = calc.concatenate([sums[:0:-1, 0], sums[:, 1]])  # (slopes, 2, classes, intercepts)
    slopes = len(sums)
    fitted = calc.stack(
        [sums[:, k].reshape(-1, len(_INTERCEPTS)).transpose() for k in range(2)], axis=1
    )
    true_members, true_sum = (calc.concatenate([scaled[k]] * slopes) for k in range(2))
    bits = COUNT_BITS + _CURVE_BITS + 1
    around = bracket(calc, fitted, true_members * (1 << _DROPPED_BITS), bits, 32, margin=1)
    finer = calc.shifted(around, _DROPPED_BITS)[None] * _finer_weights()[..., None, None]
    ends = bracket(calc, finer.sum(axis=1), true_members * (1 << _FINER_BITS), bits, 1)
    ends = calc.shifted(ends, _FINER_BITS)
    low, rise = ends[0], ends[1] - ends[0]
    share, _ = calc.divided(
        true_members - low[0], rise[0], 16, _SHARE_BITS // 4, bits - _DROPPED_BITS + 4
    )
    fitted_sum = low[1] + calc.shifted(calc.multiply(share, _SHARE_BITS, rise[1]), _SHARE_BITS)
    return (fitted_sum - true_sum).reshape(slopes, -1)


def _at_knots(calc: Calculator[N], rows: N, positions: NDArray[np.intp]) -> N:
    """Each step's rows, spread over the four nearest knots by Lagrange's weights.

    The sums of their offsets from each knot follow. With those, only the curve is interpolated and
    x stays exact, which a narrow range of scores needs.
    """
    lower = (positions // _KNOT_STEPS).clip(_KNOTS[1], _KNOTS[-3])
    away, parts = positions - lower * _KNOT_STEPS, []
    for side, cubic in enumerate(_CUBICS * _KNOT_STEPS ** np.arange(4), start=-1):
        weight = np.polyval(cubic, away)
        ends = np.searchsorted(lower + side, [*_KNOTS, _KNOTS[-1] + 1])
        factors = weight * _KNOT_STEPS, weight * (away - side * _KNOT_STEPS)
        below = [sums_below(calc, rows * signed_words(each)[:, None], ends) for each in factors]
        parts.append(calc.concatenate([each[1:] - each[:-1] for each in below]))
    return calc.stack(parts).sum(axis=0)


@cache
def _curves() -> Tables:
    """(slopes from 0 up, intercepts, knots): the probabilities of each curve of the grid."""
    places = np.arange(_LAST_PLACE + 2)
    curves = np.empty((len(places), len(_INTERCEPTS), len(_KNOTS)), np.float32)
    for place, slope in enumerate((exp(places / 6) - exp(-places / 6)) / 16):
        at_zero = exp(-(18 + 16 * slope) * _INTERCEPTS)
        against = at_zero[:, None] * exp(-slope * _KNOTS * _KNOT_STEPS / _STEPS_IN_UNIT)
        curves[place] = np.rint(2**_CURVE_BITS / (1 + against))
    return curves


def _finer_weights() -> Words:
    """Of four evenly spaced values, for the cubic at each part's ends. They add up exactly."""
    ends = np.arange(_FINER + 1) / _FINER
    weights = np.rint(np.transpose([np.polyval(c, ends) for c in _CUBICS]) * 2**_FINER_BITS / 6)
    weights[:, 1] += 2**_FINER_BITS - weights.sum(axis=1)
    return signed_words(weights)


def _cubic_weights() -> tuple[Words, Words]:
    """Of four evenly spaced values, between the middle two: for the cubic's height in the middle of
    each part, and for its rise at each part's ends."""
    ends = np.arange(_PARTS + 1) / _PARTS
    heights = [np.polyval(each, ends[1:] - 0.5 / _PARTS) for each in _CUBICS]
    rises = [np.polyval(np.polyder(each), ends) for each in _CUBICS]
    unit = 2**_WEIGHT_BITS
    return (
        signed_words(np.rint(np.transpose(heights) * unit / 6)),
        signed_words(np.rint(np.transpose(rises) * unit / 6)),
    )


def _levels() -> NDArray[np.float64]:
    octaves = _LOWEST_OCTAVE + np.arange(_OCTAVES * _LEVELS) / _LEVELS
    return exp(octaves * 0.6931471805599453)  # log 2, written out for the reason in `exp`

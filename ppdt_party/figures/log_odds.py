"""From shared scores to each class's log odds, and from those to probabilities and losses.

Training's tables are too coarse for figures, so these have a straight line for each step. Except in
`logarithms`, all numbers have FRACTION_BITS, and each curve is within 6e-6.

Gives: the holders, shares. Learns: nobody anything.
"""

import math
from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from functools import cache

import numpy as np

from ppdt_core.metrics.scale import FRACTION_BITS
from ppdt_core.metrics.tally import LEAST_PROBABILITY
from ppdt_core.model.links import LinkFunction
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.exact import rounded_off
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import Words, fixed, words

# The most rounds reach scores of about 2**11, so this holds any difference of two differences.
LOG_ODDS_BITS = FRACTION_BITS + 14
# The fraction bits of the argument of `logarithms`, and of its result.
PROBABILITY_BITS, LOGARITHM_BITS = 32, 48

_UNIT = 1 << FRACTION_BITS
_LINE_BITS, _WIDTH_BITS = 10, FRACTION_BITS - 6  # 1,024 lines, each for 1/64 in log odds


def class_log_odds(engine: Engine, link: LinkFunction, scores: Shares) -> Shares:
    """Those of each of `scored_classes` against the rest. The scores are along the first axis."""
    if link is LinkFunction.LOGISTIC:
        return scores
    if link is LinkFunction.ONE_AGAINST_REST:
        scores = -_softplus(engine, -scores)
    return scores - _all_others(engine, scores)


def probabilities(engine: Engine, log_odds: Shares) -> Shares:
    is_negative, _, smaller = _by_size(engine, log_odds, _smaller_probability)
    larger = engine.constant(_UNIT) - smaller
    return larger + keep_numbers(engine, is_negative, smaller - larger)[0]


def losses(engine: Engine, log_odds: Shares) -> Shares:
    """For the log odds of each row's own class."""
    most = engine.constant(fixed([-math.log(LEAST_PROBABILITY)], FRACTION_BITS))
    return _at_most(engine, _softplus(engine, -log_odds), most)


def logarithms(engine: Engine, p: Shares) -> Shares:
    """The natural logarithm of each probability, within 1e-7. For 0, that of LEAST_PROBABILITY.

    1. Wherever [p] is below 1 by enough, it is doubled several times. It ends between 1 and 2.
    2. A line gives the logarithm of that, and each doubling takes log 2 off it.
    """
    flat, one, bits = p.reshape(-1), engine.constant(1 << PROBABILITY_BITS), PROBABILITY_BITS + 2
    is_zero = engine.is_negative(flat - engine.constant(1), bits)
    least = engine.constant(fixed([math.log(LEAST_PROBABILITY)], LOGARITHM_BITS))
    raised, logs = keep_numbers(engine, is_zero, one, least)
    flat += raised
    for doublings in (16, 8, 4, 2, 1, 1):
        has_room = engine.is_negative(
            flat - engine.constant(2 << PROBABILITY_BITS - doublings), bits
        )
        drop = engine.constant(fixed([doublings * math.log(2)], LOGARITHM_BITS))
        added, dropped = keep_numbers(engine, has_room, (flat << doublings) - flat, drop)
        flat, logs = flat + added, logs - dropped
    above_one = flat - one
    line = engine.bits_of(above_one[None], PROBABILITY_BITS - _LINE_BITS, _LINE_BITS)
    start, slope = engine.look_up(_lines(_log_above_one), XorShares.concatenate([line, line]))
    logs += start << LOGARITHM_BITS - 2 * FRACTION_BITS
    return (logs + engine.multiply_narrow(slope, FRACTION_BITS, above_one)).reshape(*p.shape)


def _all_others(engine: Engine, scores: Shares) -> Shares:
    """For each score, the logarithm of the sum of e to the power of each of the other scores.

    Neighbours are joined in pairs. A score's others are then its neighbour and the other pairs.
    """
    if len(scores) == 2:
        return scores[::-1]

    def joined(one: Shares, other: Shares) -> Shares:
        return one + _softplus(engine, other - one)

    paired = np.arange(len(scores) // 2 * 2)
    pairs = joined(scores[paired[::2]], scores[paired[1::2]])
    outside = _all_others(engine, Shares.concatenate([pairs, scores[len(paired) :]]))
    others = joined(scores[paired ^ 1], outside[paired // 2])
    return Shares.concatenate([others, outside[len(pairs) :]])


def _softplus(engine: Engine, x: Shares) -> Shares:
    """log(1 + e**x)."""
    _, positive_part, rest = _by_size(engine, x, _smaller_loss)
    return positive_part + rest


def _by_size(
    engine: Engine, x: Shares, curve: Callable[[Decimal], Decimal]
) -> tuple[XorShares, Shares, Shares]:
    """Whether x is negative, the larger of x and 0, and the curve at the size of x."""
    is_negative = engine.is_negative(x, LOG_ODDS_BITS)
    positive_part = x - keep_numbers(engine, is_negative, x)[0]
    bits = _LINE_BITS + _WIDTH_BITS
    size = _at_most(engine, positive_part * 2 - x, engine.constant([(1 << bits) - 1]))
    line = engine.bits_of(size.reshape(1, -1), _WIDTH_BITS, _LINE_BITS)
    start, slope = engine.look_up(_lines(curve), XorShares.concatenate([line, line]))
    height = start + engine.multiply_narrow(slope, FRACTION_BITS, size.reshape(-1))
    return is_negative, positive_part, rounded_off(engine, height, FRACTION_BITS).reshape(*x.shape)


def _at_most(engine: Engine, x: Shares, most: Shares) -> Shares:
    room = most - x
    return x + keep_numbers(engine, engine.is_negative(room, LOG_ODDS_BITS), room)[0]


def _smaller_probability(size: Decimal) -> Decimal:
    return 1 / (1 + size.exp())


def _smaller_loss(size: Decimal) -> Decimal:
    return (1 + (-size).exp()).ln()


def _log_above_one(size: Decimal) -> Decimal:
    """The lines span the sizes up to 16, which here stand for the numbers from 1 to 2."""
    return (1 + size / 16).ln()


@cache
def _lines(curve: Callable[[Decimal], Decimal]) -> Words:
    """(2, lines): each line's height at 0, with twice the fraction bits, and its slope.

    A line is as far above the curve as below it, so that the errors of many rows cancel. Unlike
    floats, decimals give both holders the same table on any machine.
    """
    lines, half = [], 1 << _WIDTH_BITS - 1
    with localcontext(Context(prec=20)):
        heights = [curve(Decimal(k * half) / _UNIT) for k in range((2 << _LINE_BITS) + 1)]
        for middle in range(1, len(heights), 2):
            first, centre, last = heights[middle - 1 : middle + 2]
            slope = round((last - first) * _UNIT**2 / (2 * half))
            mean = round((first + 4 * centre + last) / 6 * _UNIT**2)
            lines.append((mean - slope * middle * half, slope))
    return words(np.ascontiguousarray(np.array(lines).T))

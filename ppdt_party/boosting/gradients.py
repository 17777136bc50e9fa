"""Each row's gradient and Hessian, from its shared scores and its shared class or outcome."""

import numpy as np

from ppdt_core.learning.boosting import public_tables
from ppdt_core.learning.boosting.arithmetic import ONE, UNIT_BITS, Arithmetic
from ppdt_core.learning.boosting.public_tables import STEP_BITS, STEP_FACTOR, STEP_SHIFT
from ppdt_core.model.links import LinkFunction
from ppdt_party.boosting.division import reciprocals_of
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import (
    clipped,
    entries_at,
    label_of,
    rounded_down,
    rounded_off,
)
from ppdt_party.mpc.sharing.selection import keep_numbers, tournament
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import words


@computation
def gradients(
    engine: Engine,
    arithmetic: Arithmetic,
    scores: Shares,
    is_class: XorShares,
    outcomes: Shares,
    weights: Shares,
) -> Shares:
    """(2, scores, rows): as `formulas.gradients`, and then multiplied by any `weights`.

    `is_class` is (classes, rows), and `outcomes` is used in its place in regression.
    """
    if arithmetic.is_regression:
        bound = engine.constant([arithmetic.outcome_range])
        residuals = clipped(engine, scores, -bound, bound, arithmetic.score_bits) - outcomes
        if not arithmetic.is_weighted:
            return Shares.stack([residuals, engine.constant(np.full(scores.shape, ONE))])
        weighted = engine.multiply_narrow(weights, arithmetic.weight_bits + 1, residuals)
        return Shares.stack([weighted, weights[None] << UNIT_BITS])

    if arithmetic.link is LinkFunction.LOGISTIC:
        both = _logistic(engine, arithmetic, scores, is_class[1:])
    else:
        both = _softmax(engine, arithmetic, scores, is_class)
    if arithmetic.is_weighted:
        return engine.multiply_narrow(both, UNIT_BITS + 1, weights)
    return both


def probabilities(engine: Engine, arithmetic: Arithmetic, scores: Shares) -> Shares:
    """(classes, rows): the softmax of (classes, rows) scores. Each row's sum is about `ONE`."""

    def is_higher(later: Shares, earlier: Shares) -> XorShares:
        return engine.is_negative(earlier[0] - later[0], arithmetic.score_bits)

    no_labels = XorShares.zeros(0, *scores.shape, word=np.uint8)
    (highest,), _ = tournament(engine, scores[None], no_labels, [len(scores)], is_higher)
    _, steps = steps_of(engine, arithmetic, highest - scores)
    odds = entries_at(engine, public_tables.exponentials(), steps)
    divisor = public_tables.softmax_divisor(len(scores))
    reciprocals = reciprocals_of(engine, odds.sum(axis=0), divisor)
    products = engine.multiply_narrow(reciprocals, divisor.shift + 1, odds)
    return rounded_off(engine, products, divisor.shift)


def steps_of(engine: Engine, arithmetic: Arithmetic, scores: Shares) -> tuple[XorShares, XorShares]:
    """Whether each score is negative, and how many steps it is from 0, up to the last step."""
    width = arithmetic.score_bits + STEP_FACTOR.bit_length() + 1 - STEP_SHIFT
    wires = engine.wires_of(scores * STEP_FACTOR, STEP_SHIFT, width)
    is_negative = wires[-1]
    clear = engine.negated(wires[:-1] ^ is_negative)
    is_within = engine.all_set(clear[STEP_BITS:])
    # Beyond the last step, every bit of the step is set.
    no_numbers = Shares.zeros(0, *scores.shape)
    _, (unset,) = engine.keep(is_within, no_numbers, label_of(clear[:STEP_BITS])[None])
    return is_negative, unset ^ engine.constant_xor(np.array([(1 << STEP_BITS) - 1], np.uint16))


def _logistic(
    engine: Engine, arithmetic: Arithmetic, scores: Shares, is_second: XorShares
) -> Shares:
    is_negative, steps = steps_of(engine, arithmetic, scores)
    both = engine.look_up_all(words(public_tables.logistic()), steps[0])
    smaller, hessians, one = both[:1], both[1:], engine.constant(np.full(scores.shape, ONE))
    bits = XorShares.stack([engine.negated(is_negative), is_second])
    ((mirrored, target),) = keep_numbers(engine, bits, Shares.stack([one - smaller * 2, one]))
    return Shares.stack([smaller + mirrored - target, hessians])


def _softmax(engine: Engine, arithmetic: Arithmetic, scores: Shares, is_class: XorShares) -> Shares:
    own = probabilities(engine, arithmetic, scores)
    whole = own.sum(axis=0)
    products, target = engine.side_by_side(
        lambda: engine.multiply_narrow(own, UNIT_BITS + 1, whole - own),
        lambda: keep_numbers(engine, is_class, whole)[0],
    )
    hessians = rounded_down(engine, products, UNIT_BITS - 1) + engine.constant(1)
    return Shares.stack([own - target, hessians])

"""Boosting's formulas in the clear: baselines, gradients, the best test, and each node's value.

`ppdt_party.boosting` has the same formulas on shares, and must give the same numbers.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import public_tables
from ppdt_core.learning.boosting.arithmetic import (
    MEAN_STEPS,
    NODE_BITS,
    ONE,
    UNIT_BITS,
    Arithmetic,
)
from ppdt_core.learning.boosting.candidates import Candidates, TwoWay
from ppdt_core.learning.boosting.floor import allowed_candidates, centred, group_terms
from ppdt_core.learning.boosting.public_tables import Divisor
from ppdt_core.learning.floor import keeps_floor
from ppdt_core.model.links import LinkFunction
from ppdt_core.model.shape import children_of

Numbers = NDArray[np.int64]


def rounded_off(numbers: Numbers, bits: int) -> Numbers:
    """The numbers divided by 2**bits, to the nearest. A half goes up."""
    return np.asarray(numbers + (1 << bits >> 1) >> bits)


def divided(numerators: Numbers, denominators: Numbers, divisor: Divisor) -> Numbers:
    reciprocals = divisor.entries[divisor.format.codes(denominators)]
    return rounded_off(numerators * reciprocals, divisor.shift)


def class_weights(arithmetic: Arithmetic, totals: Numbers) -> Numbers:
    """The weights that give all classes the same total, and leave the whole about as heavy."""
    shortened = (totals << UNIT_BITS >> arithmetic.class_total_shift) + 1
    return divided(shortened.sum(), shortened, public_tables.class_divisor(len(totals)))


def baselines(arithmetic: Arithmetic, totals: Numbers) -> Numbers:
    """Where each score starts.

    `totals` has the weight of each class's rows. In regression it has the weight of all rows, and
    the weighted sum of their outcomes.
    """
    if arithmetic.is_regression:
        return _mean_outcome(arithmetic, totals[:1], totals[1:])
    form = public_tables.total_format(arithmetic)
    scaled = np.append(totals, totals.sum()) * public_tables.TOTAL_SCALE + 1
    logarithms = public_tables.logarithms(form)[form.codes(scaled)]
    if arithmetic.link is LinkFunction.LOGISTIC:
        return np.asarray(logarithms[1:2] - logarithms[0])
    return np.asarray(logarithms[:-1] - logarithms[-1])


def gradients(arithmetic: Arithmetic, scores: Numbers, targets: Numbers) -> tuple[Numbers, Numbers]:
    """(scores, rows) gradients and Hessians of rows that weigh 1.

    `targets` has each row's class, or in regression its scaled outcome.
    """
    if arithmetic.is_regression:
        bound = arithmetic.outcome_range
        return scores.clip(-bound, bound) - targets, np.full(scores.shape, ONE)
    if arithmetic.link is LinkFunction.LOGISTIC:
        smaller, hessians = public_tables.logistic()[:, _steps(scores)]
        return np.where(scores < 0, smaller, ONE - smaller) - ONE * targets, hessians

    odds = public_tables.exponentials()[_steps(scores.max(axis=0) - scores)]
    probabilities = divided(odds, odds.sum(axis=0), public_tables.softmax_divisor(len(scores)))
    # The division is approximate. With the probabilities' own sum in place of 1, its error acts
    # only as a row weight, and a nearly certain class keeps its small gradient.
    whole = probabilities.sum(axis=0)
    is_own_class = np.arange(len(scores))[:, None] == targets
    hessians = (probabilities * (whole - probabilities) >> UNIT_BITS - 1) + 1
    return probabilities - np.where(is_own_class, whole, 0), hessians


def best_tests(
    arithmetic: Arithmetic, candidates: Candidates, by_party: Numbers, directions: Numbers
) -> list[TwoWay | None]:
    """Each node's test, from (parties, statistics, slots, nodes) sums.

    `directions` has 1 for a column with which the score may only rise, -1 for one with which it
    may only fall, and otherwise 0.

    Let the smaller side have the gradients G and, with the regulariser, the Hessians A. Let T be
    the sum of both sides' A, and q = A / T. Apart from a term that all of a node's candidates have
    in common, the gain is the square of

        |G - A * (G_left + G_right) / T| / sqrt(q * (1 - q))

    divided by T. So that number ranks the candidates, and it takes one division for each node. The
    larger side would give the same number, but with far more of that division's rounding error.
    Candidate 0 gets the rank of a gain of 0, so a node stays a leaf unless some test gains.
    """
    histograms = by_party.sum(axis=0)
    running = np.pad(histograms.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    terms = running[:, candidates.term_stops] - running[:, candidates.term_starts]
    whole = running[:, candidates.first_column_slots]
    terms[:2] >>= arithmetic.dropped_bits
    whole[:2] >>= arithmetic.dropped_bits
    left = terms[:, candidates.value_terms] + terms[:, candidates.missing_terms]
    right = whole[:, None] - left

    total = whole[1] + 2 * arithmetic.regulariser
    reciprocal = public_tables.node_reciprocals(arithmetic)[arithmetic.node_format.codes(total)]
    mean, one = np.stack([whole[0], total]) * reciprocal >> arithmetic.share_bits - NODE_BITS
    left_excess, right_excess = (
        side[0] * one - (side[1] + arithmetic.regulariser) * mean for side in (left, right)
    )
    excess = np.where(left[1] < right[1], left_excess, -right_excess)

    smaller = np.minimum(left[1], right[1])
    share = (smaller + arithmetic.regulariser) * reciprocal
    form = arithmetic.share_format
    factors = public_tables.balance_factors(form)[form.codes(share)]

    is_allowed = smaller >= arithmetic.least_hessian
    if arithmetic.counts_rows:
        is_allowed &= np.minimum(left[2], right[2]) >= arithmetic.least_rows
    if arithmetic.floor > 1:
        own_rows = by_party[:, -1] >> arithmetic.row_shift
        sums = np.sum([group_terms(candidates, own, arithmetic.floor) for own in own_rows], axis=0)
        is_allowed &= allowed_candidates(candidates, keeps_floor(sums, arithmetic.floor))
    # More than its due of the gradients gives the left side the lower value.
    rises = np.where(excess < 0, -1, 1)
    binding = directions[candidates.columns] * candidates.has_operand
    is_allowed &= binding[:, None] != -rises
    is_allowed[0] = True
    ranks = np.where(is_allowed, (np.abs(excess) >> NODE_BITS) * factors, 0)
    winners = ranks.argmax(axis=0).tolist()
    if arithmetic.floor == 1:
        return [candidates.tests[winner] for winner in winners]
    return [centred(candidates, *each) for each in zip(winners, histograms[-1].T, strict=True)]


def node_values(
    arithmetic: Arithmetic, tests: Sequence[TwoWay | None], sums: Numbers, directions: Numbers
) -> Numbers:
    """What each node of one tree would add as a leaf, from its (statistics, nodes) sums.

    Below a test of a monotone column, the middle of its two sides' values bounds all others.
    """
    gradient, hessian = sums[:2] >> arithmetic.dropped_bits
    divisor = public_tables.leaf_divisor(arithmetic)
    values = divided(-gradient, hessian + arithmetic.regulariser, divisor)
    lower = np.full(len(tests), -arithmetic.largest_leaf)
    upper = -lower
    values = values.clip(lower, upper)
    for node, children in enumerate(children_of(shape_of(tests))):
        if (test := tests[node]) is None:
            continue
        left, right = children
        lower[children], upper[children] = lower[node], upper[node]
        values[children] = values[children].clip(lower[node], upper[node])
        middle = values[left] + values[right] >> 1
        direction = directions[test.column] if test.stop else 0
        if direction > 0:
            upper[left] = lower[right] = middle
        elif direction < 0:
            lower[left] = upper[right] = middle
        # Rounding may have left the two sides just the wrong way round.
        values[children] = values[children].clip(lower[children], upper[children])
    return values


def node_gains(
    arithmetic: Arithmetic, tests: Sequence[TwoWay | None], covers: Numbers, values: Numbers
) -> Numbers:
    """How much each test of one tree lowered the loss, and 0 for a leaf.

    In terms of the values w, the gain is the sum of (H + lambda) * (w - w_parent)**2 over both
    sides, less lambda * w_parent**2. Unlike the usual form, that subtracts no large numbers.
    """
    gains, regulariser = np.zeros(len(tests), np.int64), arithmetic.regulariser
    for node, children in enumerate(children_of(shape_of(tests))):
        if children:
            changes = np.append(values[children] - values[node], values[node])
            weights = np.append(covers[children] + regulariser, -regulariser)
            gains[node] = (rounded_off(weights * changes, arithmetic.gain_shift) * changes).sum()
    return gains


def shape_of(tests: Sequence[TwoWay | None]) -> list[int]:
    """Each node's number of branches."""
    return [2 if test else 0 for test in tests]


def _steps(scores: Numbers) -> Numbers:
    """How many steps each score is from 0, up to the last step of the tables."""
    signed = scores * public_tables.STEP_FACTOR >> public_tables.STEP_SHIFT
    return np.minimum(np.where(signed < 0, ~signed, signed), (1 << public_tables.STEP_BITS) - 1)


def _mean_outcome(arithmetic: Arithmetic, weight: Numbers, weighted_sum: Numbers) -> Numbers:
    """Long division: each step divides what the mean so far leaves over."""
    divisor = public_tables.mean_divisor(arithmetic)
    shortened = (weight << UNIT_BITS >> arithmetic.dropped_bits) + 1
    mean = np.zeros(1, np.int64)
    for _ in range(MEAN_STEPS):
        mean += divided(weighted_sum - mean * weight >> arithmetic.dropped_bits, shortened, divisor)
    return mean

"""The units and widths of boosting's whole numbers. They follow from public sizes alone.

A row's gradient and Hessian are whole numbers, in which `ONE` stands for 1. A score has the same
unit as a gradient. A weighted row's gradient and Hessian are multiplied by its weight, which is
also a whole number. The widths below are chosen so that no sum or product can wrap in 64 bits.
"""

import math
from dataclasses import dataclass

from ppdt_core.floats import FloatFormat
from ppdt_core.model.links import LinkFunction

UNIT_BITS = 15
ONE = 1 << UNIT_BITS
NODE_BITS = 15  # the precision of a node's mean gradient, in the search for its test
FACTOR_BITS = 16  # a balance factor is below 2 to this power
CLASS_WEIGHT_BITS = 10  # the fraction bits of a class's weight
CLASS_TOTAL_BITS = 26  # what is kept of a class's total, when its weight is worked out
DRAW_BITS = 10  # of the random number that decides whether a row is in a round's sample
MEAN_STEPS = 4  # each step of a division gives eight more bits of the mean outcome

_WORD_BITS = 61  # the widest sum, which leaves room for a sign and a carry
_KEPT_BITS = 32  # the widest sum of Hessians that is scored; wider ones lose their low bits
_WEIGHT_BITS = 16
_HEADROOM_BITS = 2  # more, under a floor, to make up for `targets.WEIGHT_HEADROOM`
_OUTCOME_BITS = 12  # how much wider a residual may be than `ONE`
_LARGEST_LEAF = 2  # in log odds; a rare class's first leaves would otherwise overshoot by far


@dataclass(frozen=True)
class Arithmetic:
    """The public facts of one training, with every default settled."""

    link: LinkFunction
    scores: int  # the number of trees in a round
    rows: int
    rounds: int
    learning_rate: float
    reg_lambda: float
    min_child_weight: float
    least_rows: int  # on either side of a test, whatever they weigh
    subsample: float = 1
    # No row weighs more than 2 to this power, before classes are weighed. None: every row weighs 1.
    weight_exponent: int | None = None
    floor: int = 1  # above 1, the rules of floor.py apply

    @property
    def is_regression(self) -> bool:
        return self.link is LinkFunction.IDENTITY

    @property
    def classes(self) -> int:
        """0 in regression."""
        if self.is_regression:
            return 0
        return 2 if self.link is LinkFunction.LOGISTIC else self.scores

    @property
    def is_sampled(self) -> bool:
        return self.sample_bound < 1 << DRAW_BITS

    @property
    def sample_bound(self) -> int:
        """A row is in a round's sample if its draw is below this."""
        return max(1, round(self.subsample * (1 << DRAW_BITS)))

    @property
    def is_weighted(self) -> bool:
        return self.weight_exponent is not None

    @property
    def row_bits(self) -> int:
        """A sum over all rows is this much wider than a term, with room for rounding upwards."""
        return (self.rows + self.rows // 32).bit_length()

    @property
    def outcome_bits(self) -> int:
        """How much wider a gradient can be than a Hessian."""
        if not self.is_regression:
            return 0
        spare = _WORD_BITS - UNIT_BITS - self.row_bits
        return min(_OUTCOME_BITS, spare // 2 if self.is_weighted else spare)

    @property
    def weight_bits(self) -> int:
        """The heaviest possible row has the whole-number weight 2 to this power."""
        if not self.is_weighted:
            return 0
        wanted = _WEIGHT_BITS + (_HEADROOM_BITS if self.floor > 1 else 0)
        return min(wanted, _WORD_BITS - UNIT_BITS - self.row_bits - self.outcome_bits)

    @property
    def outcome_range(self) -> int:
        """In regression, the outcome is scaled to lie within this, either way."""
        return 1 << UNIT_BITS + self.outcome_bits - 1

    @property
    def dropped_bits(self) -> int:
        """The low bits that a sum of gradients or Hessians loses before it is used."""
        return max(0, UNIT_BITS + self.weight_bits + self.row_bits - _KEPT_BITS)

    @property
    def hessian_bits(self) -> int:
        """A shortened sum of Hessians is below 2 to this power."""
        return UNIT_BITS + self.weight_bits + self.row_bits - self.dropped_bits

    @property
    def gradient_bits(self) -> int:
        """A shortened sum of gradients is below 2 to this power, either way."""
        return self.hessian_bits + self.outcome_bits

    @property
    def hessian_unit(self) -> float:
        """What a Hessian of 1, in a row of weight 1, adds to a shortened sum."""
        exponent = UNIT_BITS + self.weight_bits - self.dropped_bits - (self.weight_exponent or 0)
        return math.ldexp(1, exponent)

    @property
    def class_total_shift(self) -> int:
        """What shortens a class's total weight, once it is multiplied by `ONE`."""
        return UNIT_BITS + self.weight_bits + self.row_bits - CLASS_TOTAL_BITS

    @property
    def regulariser(self) -> int:
        """XGBoost's lambda as a shortened sum. It is never 0, so that nothing is divided by 0."""
        return min(max(1, round(self.reg_lambda * self.hessian_unit)), 1 << self.hessian_bits)

    @property
    def least_hessian(self) -> int:
        """On either side of a test. Shortening can leave 1 for an empty side, so it is above 1."""
        least = self.min_child_weight
        if self._hessian_is_a_count:
            least = max(least, self.least_rows)
        return min(max(2, math.ceil(least * self.hessian_unit)), 1 << self.hessian_bits)

    @property
    def counts_rows(self) -> bool:
        """Whether the floor or `least_rows` needs a third sum, for which Hessians will not do."""
        if self.least_rows == 1 or self._hessian_is_a_count:
            return False
        if self.floor > 1:
            return True
        largest_hessian = 0.26 if self.link is LinkFunction.LOGISTIC else 0.52
        return self.is_weighted or self.min_child_weight <= (self.least_rows - 1) * largest_hessian

    @property
    def statistics(self) -> int:
        """How many sums a node has: gradients, Hessians and perhaps rows."""
        return 3 if self.counts_rows else 2

    @property
    def row_shift(self) -> int:
        """Under a floor, a node's last sum is its number of rows, times 2 to this power."""
        return UNIT_BITS if self._hessian_is_a_count else 0

    @property
    def largest_leaf(self) -> int:
        return self.outcome_range if self.is_regression else _LARGEST_LEAF * ONE

    @property
    def score_bits(self) -> int:
        """No score, and no difference of two scores, reaches 2 to this power."""
        largest_baseline = self.outcome_range if self.is_regression else 40 * ONE
        return (2 * (largest_baseline + self.rounds * self.largest_leaf)).bit_length()

    @property
    def node_format(self) -> FloatFormat:
        """For a node's Hessians plus twice the regulariser, in the search for its test."""
        return FloatFormat(self.hessian_bits + 2, mantissa=6)

    @property
    def share_bits(self) -> int:
        """The fraction bits of a side's share of its node's Hessians."""
        return self.node_format.bits + 8

    @property
    def share_format(self) -> FloatFormat:
        """For that share. Sixteen octaves of 64 steps keep a gain within 1% of the exact one."""
        return FloatFormat(self.share_bits, mantissa=6, low=self.share_bits - 21)

    @property
    def leaf_format(self) -> FloatFormat:
        """For a node's Hessians plus the regulariser, when its value is worked out."""
        return FloatFormat(self.hessian_bits + 2, mantissa=8)

    @property
    def gain_shift(self) -> int:
        """The low bits that a gain loses, so that the gains of all trees can be added up."""
        widest = self.hessian_bits + 1 + 2 * (2 * self.largest_leaf).bit_length()
        return max(0, widest + (self.rounds * self.scores).bit_length() + 3 - _WORD_BITS)

    @property
    def _hessian_is_a_count(self) -> bool:
        return self.is_regression and not self.is_weighted


def weight_exponent_for(largest: float) -> int:
    """The exponent of the least power of 4 that is at least the `largest` weight."""
    mantissa, exponent = math.frexp(largest)
    exponent -= mantissa == 0.5
    return exponent + exponent % 2


def outcome_exponent_for(largest: float) -> int:
    """The exponent of a power of 4 that leaves the `largest` outcome room to be overshot."""
    return weight_exponent_for(1.25 * largest)

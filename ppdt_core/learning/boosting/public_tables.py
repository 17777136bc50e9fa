"""The tables that stand in for exponentials, logarithms, division and square roots.

They are made with integers, fractions and decimals. Unlike floats, those give the same entries on
every machine, which two holders need if their shares are to add up.
"""

import math
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.floats import FloatFormat
from ppdt_core.learning.boosting.arithmetic import (
    CLASS_TOTAL_BITS,
    CLASS_WEIGHT_BITS,
    FACTOR_BITS,
    ONE,
    UNIT_BITS,
    Arithmetic,
)

Entries = NDArray[np.int64]

# A score's step is (STEP_FACTOR * score) >> STEP_SHIFT. So a step is 1/96 in log odds, and the
# last one starts where a probability is less than 1 / ONE.
STEP_FACTOR, STEP_SHIFT, STEP_BITS = 3, 10, 10
TOTAL_SCALE = 16  # a class's total is multiplied by this and raised by 1, so that none is 0

_EXACT = Context(prec=20)
_STEP = _EXACT.divide(1 << STEP_SHIFT, STEP_FACTOR * ONE)


class Divisor(NamedTuple):
    """To divide x by d: multiply x by the entry at d's code, and round off `shift` bits."""

    format: FloatFormat
    entries: Entries
    shift: int


@cache
def logistic() -> Entries:
    """(2, steps): the less likely class's probability and the Hessian, by a score's size."""
    small = [_EXACT.divide(1, 1 + _EXACT.exp(_STEP * (2 * k + 1) / 2)) for k in _steps()]
    probabilities = [round(each * ONE) for each in small]
    hessians = [round(each * (1 - each) * ONE) for each in small]
    return np.array([probabilities, hessians], np.int64)


@cache
def exponentials() -> Entries:
    """(steps,): a class's odds against the leading class, by how far its score is behind."""
    return np.array([round(_EXACT.exp(-_STEP * k) * ONE) for k in _steps()], np.int64)


def softmax_divisor(classes: int) -> Divisor:
    """It divides a class's odds by the sum of all classes' odds, which gives its probability."""
    form = FloatFormat(UNIT_BITS + classes.bit_length(), mantissa=7, low=UNIT_BITS - 7)
    shift = classes.bit_length() + 10
    return Divisor(form, _reciprocals(form, Fraction(ONE << shift)), shift)


def node_reciprocals(arithmetic: Arithmetic) -> Entries:
    """A side's Hessians, times the entry at its node's code, are its share of the node."""
    return _reciprocals(arithmetic.node_format, Fraction(1 << arithmetic.share_bits))


def leaf_divisor(arithmetic: Arithmetic) -> Divisor:
    """It divides a node's gradients by its Hessians, and applies the learning rate."""
    form = arithmetic.leaf_format
    rate, exponent = math.frexp(arithmetic.learning_rate)
    precision = form.bits + 11
    entries = _reciprocals(form, Fraction(rate) * (1 << precision))
    return Divisor(form, entries, precision - exponent - UNIT_BITS)


def mean_divisor(arithmetic: Arithmetic) -> Divisor:
    """It divides a shortened sum of outcomes by the rows' weight, written as a sum of Hessians."""
    form = arithmetic.leaf_format
    precision = form.bits + 10
    return Divisor(form, _reciprocals(form, Fraction(1 << precision)), precision - UNIT_BITS)


def class_divisor(classes: int) -> Divisor:
    """It divides the weight of all rows by that of one class, and by the number of classes."""
    form = FloatFormat(CLASS_TOTAL_BITS + 1, mantissa=8)
    scale = Fraction(1 << CLASS_WEIGHT_BITS, classes)
    shift = form.bits + 8 - math.floor(scale).bit_length()
    return Divisor(form, _reciprocals(form, scale * (1 << shift)), shift)


def total_format(arithmetic: Arithmetic) -> FloatFormat:
    """For a class's total weight, once it is scaled by `TOTAL_SCALE`."""
    bits = arithmetic.weight_bits + arithmetic.row_bits + TOTAL_SCALE.bit_length()
    return FloatFormat(max(bits, 9), mantissa=8)


@lru_cache(maxsize=8)
def logarithms(form: FloatFormat) -> Entries:
    entries = np.zeros(form.table_length, np.int64)
    used = form.middles()[1 : form.octaves << form.mantissa]
    entries[1 : 1 + len(used)] = [round(_EXACT.ln(_decimal(each)) * ONE) for each in used]
    return entries


@lru_cache(maxsize=8)
def balance_factors(form: FloatFormat) -> Entries:
    """256 / (2 * sqrt(q * (1 - q))), by the code of the smaller side's share q of its node."""
    factors = []
    for middle in form.middles():
        share = min(middle / (1 << form.bits), Fraction(1, 2))
        squared = (1 << 16) / (share * (1 - share))  # of twice the factor, so as to round it
        factors.append(min((math.isqrt(math.floor(squared)) + 1) // 2, (1 << FACTOR_BITS) - 1))
    return np.array(factors, np.int64)


@lru_cache(maxsize=16)
def _reciprocals(form: FloatFormat, numerator: Fraction) -> Entries:
    return np.array([round(numerator / (each or 1)) for each in form.middles()], np.int64)


def _steps() -> range:
    return range(1 << STEP_BITS)


def _decimal(number: Fraction) -> Decimal:
    return _EXACT.divide(number.numerator, number.denominator)

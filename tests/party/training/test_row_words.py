"""A span's packed sums have room for the plain trainer's largest statistics, and little more."""

import numpy as np
import pytest

from ppdt_core.learning.boosting import formulas
from ppdt_core.learning.boosting.arithmetic import ONE
from ppdt_core.learning.boosting.setup import arithmetic_for
from ppdt_core.learning.options import TrainingOptions
from ppdt_party.training.vertical.row_words import packing_for, span_for

FLOORED = TrainingOptions(boost=30, min_branch=5)


@pytest.mark.parametrize("rows", [1, 63, 255, 3_840, 30_720])
@pytest.mark.parametrize("classes", [0, 2, 3, 300])
def test_a_span_of_the_most_extreme_rows_fits(classes, rows):
    objective = {} if classes else {"objective": "regression"}
    options = TrainingOptions(boost=30, min_branch=5, **objective)
    arithmetic, rng = arithmetic_for(options, rows, classes, None), np.random.default_rng(0)
    spread = ONE << rng.integers(0, 5 if classes else 14, 500)
    scores = rng.integers(-spread, spread, (arithmetic.scores, 500))
    ends = arithmetic.outcome_range * np.array([-1, 1])
    targets = rng.choice(classes or ends, 500)
    gradients, hessians = formulas.gradients(arithmetic, scores, targets)
    statistics = [gradients, hessians >> arithmetic.row_shift, np.ones(1, int)]

    fields = packing_for(arithmetic, rows).fields
    for field, values in zip(fields, statistics[: arithmetic.statistics], strict=True):
        assert field.least <= rows * values.min()
        assert rows * values.max() - field.least < 1 << field.width - 1


def test_a_row_takes_seven_bytes_and_its_count_two_more():
    arithmetic = arithmetic_for(FLOORED, 100_000, 2, None)
    assert packing_for(arithmetic, span_for(arithmetic, [33] * 10)).bits == [56, 13]


def test_many_bins_get_longer_spans_since_each_sum_must_be_unpacked():
    arithmetic = arithmetic_for(FLOORED, 100_000, 2, None)
    assert span_for(arithmetic, [2_000] * 10) > span_for(arithmetic, [33] * 10)


@pytest.mark.parametrize("rows", [10, 10**9])
def test_the_widest_weighted_sums_fit_in_a_word(rows):
    options = TrainingOptions(boost=30, min_branch=5, objective="regression")
    arithmetic = arithmetic_for(options, rows, 0, weight_exponent=0)
    assert max(packing_for(arithmetic, 3_840).bits) <= 64

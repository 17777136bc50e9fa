"""With the same settings, the plain booster chooses the tests of XGBoost's `hist`."""

import json

import numpy as np
import pytest

from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.table import MISSING, NumericColumn
from tests.support.noisy import division, gains_of_all_tests, noisy, rows_by_node, weighted

pytestmark = pytest.mark.slow

SETTINGS = {"max_depth": 3, "learning_rate": 0.3, "reg_lambda": 2, "min_child_weight": 5}
ROUNDS = 3
NEAR = 0.02  # Our gains are within 1% of the exact ones, either way.


def one_hot(column):
    if isinstance(column, NumericColumn):
        return column.numbers
    codes = column.codes[:, None]
    return np.where(codes == MISSING, np.nan, codes == np.arange(len(column.values)))


def statistics(classes, scores, labels):
    if not classes:
        return scores - labels, np.ones_like(scores)
    if classes == 2:
        chances = 1 / (1 + np.exp(-scores))
        return chances - labels, chances * (1 - chances)
    chances = np.exp(scores) / np.exp(scores).sum(axis=0)
    return chances - (np.arange(classes)[:, None] == labels), 2 * chances * (1 - chances)


def count_equal_tests(table, classes):
    """How many tests both have before the first near tie. Any other difference is a failure."""
    import xgboost

    objective = None if classes else "regression"
    ours = boost(table, TrainingOptions(boost=ROUNDS, min_leaf=1, objective=objective, **SETTINGS))
    cells = np.column_stack(list(map(one_hot, table.features)))
    labels = table.label.codes if classes else table.outcome.numbers
    weights = table.weights.numbers if table.weights else np.ones(table.rows)
    starts = np.tile(ours.baselines, (table.rows, 1))
    matrix = xgboost.DMatrix(cells, labels, weight=weights, base_margin=starts, nthread=1)
    task = {
        0: {"objective": "reg:squarederror"},
        2: {"objective": "binary:logistic"},
        3: {"objective": "multi:softprob", "num_class": 3},
    }[classes]
    theirs = xgboost.train(SETTINGS | task | {"tree_method": "hist", "nthread": 1}, matrix, ROUNDS)

    same = 0
    for number, (tree, dump) in enumerate(
        zip(ours.trees, theirs.get_dump(dump_format="json"), strict=True)
    ):
        done, score = divmod(number, ours.score_count)
        margins = theirs.predict(matrix, output_margin=True, iteration_range=(0, done))
        scores = (margins if done else starts).reshape(table.rows, -1).T
        g, h = (each[score] * weights for each in statistics(classes, scores, labels))
        reaching, first_child, partners = rows_by_node(table, tree), 1, [json.loads(dump)]
        for node, rows, partner in zip(tree, reaching, partners, strict=True):
            gains = gains_of_all_tests(table, rows, g, h, 2, lambda side, h=h: h[side].sum() > 4.95)
            surely = gains_of_all_tests(
                table, rows, g, h, 2, lambda side, h=h: h[side].sum() > 5.05
            )
            best, second, *_ = sorted([*gains.values(), 0, 0], reverse=True)
            is_near = best - second < NEAR * best or best > max([0, *surely.values()])
            if partner.get("depth", 3) < 3 and is_near:
                return same
            assert bool(node.branches) == ("split" in partner)
            if not node.branches:
                assert node.score == pytest.approx(partner["leaf"], rel=0.02, abs=0.01 * g.std())
                continue
            column = cells[:, int(partner["split"][1:])]
            missing_left = partner["missing"] == partner["yes"]
            left = np.where(np.isnan(column), missing_left, column < partner["split_condition"])
            assert division(rows, left) == division(rows, reaching[first_child])
            is_mirrored = (left != reaching[first_child])[rows].all()
            partners += partner["children"][:: -1 if is_mirrored else 1]
            first_child, same = first_child + 2, same + 1
    return same


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("has_weights", [False, True])
def test_the_tests_are_xgboosts_until_there_is_a_near_tie(classes, has_weights):
    same = 0
    for seed in range(12):
        table = noisy(seed, 1500, classes, values=(4, 3, 3, 2))
        table = weighted(table) if has_weights else table
        is_used = table.label.codes != MISSING
        if has_weights:
            is_used &= table.weights.numbers > 0
        same += count_equal_tests(table.at(np.flatnonzero(is_used)), classes)
    assert same >= 60

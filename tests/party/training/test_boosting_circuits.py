"""Boosting's circuits against the plain formulas at the ends of their ranges, and their rounds."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.learning.boosting import formulas
from ppdt_core.learning.boosting.arithmetic import ONE, Arithmetic
from ppdt_core.learning.boosting.candidates import candidates_for
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.links import LinkFunction
from ppdt_party.boosting.best_tests import best_tests
from ppdt_party.boosting.node_values import values_and_covers
from ppdt_party.training.booster import Booster, direction_bits
from tests.support.federation import federation, with_ids
from tests.support.memory import added, on_shares, xored
from tests.support.noisy import noisy

TWO_CLASSES = Arithmetic(LinkFunction.LOGISTIC, 1, 63_000, 30, 1, 0, 0, 1)
ARITHMETICS = {
    "no regulariser": TWO_CLASSES,
    "the largest regulariser": replace(TWO_CLASSES, reg_lambda=1e9),
    "slow regression": replace(
        TWO_CLASSES, link=LinkFunction.IDENTITY, rows=10**9, learning_rate=0.001, reg_lambda=1
    ),
}
arithmetics = pytest.mark.parametrize("arithmetic", ARITHMETICS.values(), ids=ARITHMETICS)


def extreme_sums(arithmetic, groups, nodes):
    """(2, groups, nodes), of groups from none to all of the rows, with extreme gradients."""
    rng, shape = np.random.default_rng(0), (groups, nodes)
    rows = rng.integers(0, arithmetic.rows // groups, shape) >> rng.integers(0, 16, shape)
    rows[0, ::2] = arithmetic.rows - rows[1:, ::2].sum(axis=0)
    largest = 2 * arithmetic.outcome_range if arithmetic.is_regression else ONE
    gradients = rng.choice([-largest, -1, 0, 1, largest], shape)
    hessians = ONE if arithmetic.is_regression else rng.choice([1, 100, ONE // 4], shape)
    return np.stack([gradients * rows, hessians * rows])


@arithmetics
@pytest.mark.parametrize(("per_round", "direction"), [(0, 0), (0, 1), (1000, 0), (1000, -1)])
def test_extreme_histograms_give_the_plain_tests(arithmetic, per_round, direction):
    columns, directions = ((3,), (True,)), np.array([direction])
    candidates, histograms = candidates_for(*columns), extreme_sums(arithmetic, 4, 60)

    def search(engine, sums):
        engine.comparisons_per_round = per_round
        bits = engine.constant_xor(direction_bits(directions)) if direction else None
        return best_tests(engine, arithmetic, *columns, sums, bits, None)

    winners = xored(on_shares(search, histograms))
    expected = formulas.best_tests(arithmetic, candidates, histograms[None], directions)
    assert [candidates.tests[winner] for winner in winners] == expected


@arithmetics
def test_extreme_sums_give_the_plain_values(arithmetic):
    sums = extreme_sums(arithmetic, 2, 10).reshape(2, -1)
    # With no regulariser, these values lie on both sides of both bounds.
    beside = np.outer([-1, 1], np.arange(1_992_000, 2_008_000, 800)).ravel()
    sums = np.hstack([sums, [beside, np.full(len(beside), 1_000_000)]])
    shapes = ((0,),) * sums.shape[1]
    found = on_shares(
        lambda engine, sums: values_and_covers(engine, arithmetic, shapes, sums, None)[0],
        sums,
    )
    expected = [
        formulas.node_values(arithmetic, [None], own[:, None], np.zeros(0))[0] for own in sums.T
    ]
    assert added(found).tolist() == expected


@pytest.mark.parametrize(
    ("partition", "dealer", "most"),
    [
        ("vertical", True, 140),
        pytest.param("horizontal", True, 115, marks=pytest.mark.slow),
        pytest.param("vertical", False, 245, marks=pytest.mark.slow),
    ],
)
def test_a_tree_of_four_levels_takes_few_rounds(partition, dealer, most, monkeypatch):
    rounds, add_round = [], Booster.add_round

    def counted(booster):
        before = booster._engine.link.round
        tests = add_round(booster)
        rounds.append(booster._engine.link.round - before)
        return tests

    monkeypatch.setattr(Booster, "add_round", counted)
    table = with_ids(noisy(0, 300, values=(30, 30, 5, 2)), list(map(str, range(300))))
    sites = federation(table, partition, 2, dealer=dealer)
    forest = sites.train(TrainingOptions(boost=1, max_depth=4, min_branch=1))
    assert len(list(forest.tests())) > 7  # more than three levels can hold
    assert max(rounds) <= most

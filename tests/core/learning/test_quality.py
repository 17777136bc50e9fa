"""The figures that come from a tally."""

import numpy as np
import pytest

from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.tally import Sums, Tally, rounds_shown
from tests.support.metrics import assert_figures


def predictions(seed, rows, classes, skew=0):
    rng = np.random.default_rng(seed)
    odds = np.exp(1.5 * rng.normal(size=(rows, classes)) + skew * np.arange(classes))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    return (probabilities.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1), probabilities


def evaluated(actual, probabilities):
    (tally := Tally(probabilities.shape[1])).add(probabilities, actual)
    return Evaluation.of([f"k{k}" for k in range(probabilities.shape[1])], Sums.of([tally]))


@pytest.mark.parametrize(
    ("rows", "classes", "skew"), [(7, 2, 0), (40, 2, 0), (5000, 2, -7), (300, 3, 0), (400, 9, 0.2)]
)
def test_the_figures_are_scikit_learns(rows, classes, skew):
    given = predictions(rows, rows, classes, skew)
    assert_figures(evaluated(*given), *given)


def test_ties_and_sure_mistakes_count_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    scores, actual = rng.choice([0, 0.2, 0.5, 0.501, 1], 200), rng.integers(0, 2, 200)
    probabilities = np.stack([1 - scores, scores], axis=1)
    assert_figures(evaluated(actual, probabilities), actual, probabilities)


def test_a_lone_score_gets_no_band_of_its_own():
    scores = np.array([0.001, *[0.35] * 12, *[0.65] * 12, 0.999])
    found = evaluated(np.arange(26) % 2, np.stack([1 - scores, scores], axis=1))
    assert [(b.low, b.high, b.rows) for b in found.curves["k1"][1]] == [(0, 0.6, 13), (0.6, 1, 13)]


def test_tallies_of_random_shares_add_up_to_the_whole():
    actual, probabilities = predictions(0, 200, 3)
    mask = np.random.default_rng(1).integers(0, 2**64, (200, 4), np.uint64)
    tallies = Tally(3), Tally(3)
    tallies[0].add_part(probabilities, mask)
    tallies[1].add_part(probabilities, np.eye(4, dtype=np.uint64)[actual] - mask)
    parts = [
        Sums.of([each], lambda _: tallies[0].spread() + tallies[1].spread()) for each in tallies
    ]
    assert_figures(Evaluation.of("abc", Sums(*map(np.add, *parts))), actual, probabilities)


@pytest.mark.parametrize(("members", "others"), [(40, 40), (15, 300)])
def test_the_interval_covers_the_true_auc_about_nineteen_times_in_twenty(members, others):
    rng, true = np.random.default_rng(0), 0.85558  # of normal scores 1.5 apart: Φ(1.5 / √2)
    actual, covered = np.repeat([1, 0], [members, others]), 0
    for _ in range(400):
        scores = 1 / (1 + np.exp(-rng.normal(1.5 * actual)))
        low, high = evaluated(actual, np.stack([1 - scores, scores], axis=1)).auc_interval
        covered += low < true < high
    assert 370 <= covered <= 396


def test_one_class_or_no_row_gives_no_auc_and_still_prints():
    for rows in (0, 12):
        found = evaluated(np.zeros(rows, int), np.full((rows, 2), 0.5))
        assert (found.auc, found.auc_interval, found.rows) == (None, None, rows)
        assert f"on {rows} rows" in str(found)


def test_an_unseen_class_counts_only_in_the_confusion_matrix():
    found = evaluated(np.array([0, 1, 2]), np.array([[0.8, 0.2], [0.2, 0.8], [0.5, 0.5]]))
    assert found.log_loss == pytest.approx(-np.log(0.8), abs=1e-6)
    assert (found.auc, found.accuracy, found.confusion[-1]) == (1, 2 / 3, (1, 0))
    assert [(band["rows"], band["observed"]) for band in found.calibration] == [(2, 0.5)] * 2


def test_at_most_thirty_rounds_are_shown_and_the_last_always_is():
    assert rounds_shown(3) == [1, 2, 3]
    assert all(rounds_shown(n)[-1] == n and len(rounds_shown(n)) <= 30 for n in range(1, 1001))

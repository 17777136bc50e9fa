"""The figures that come from a tally."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.metrics.tally import ErrorTally, Extent, Sums, Tally, read_totals, rounds_shown
from tests.support.metrics import assert_errors, assert_figures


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


def test_errors_are_scikit_learns_in_batches_and_far_from_zero():
    rng = np.random.default_rng(0)
    outcomes = 1e11 + rng.normal(size=50)
    guesses, tally = outcomes + rng.normal(size=50), ErrorTally()
    for batch in np.split(np.arange(50), [0, 20]):
        tally.add(guesses[batch], outcomes[batch])
    found = Evaluation.of((), Sums.of([tally]))
    assert_errors(found, outcomes, guesses)
    assert (found.accuracy, found.auc, found.calibration, found.precision) == (None, None, None, {})
    assert str(found) == f"RMSE {found.rmse:.5g} on 50 rows, MAE {found.mae:.5g}, R2 {found.r2:.4f}"


def test_no_row_gives_no_errors_and_one_row_no_r2():
    tally = ErrorTally()
    assert str(Evaluation.of((), Sums.of([tally]))) == "RMSE - on 0 rows, MAE -, R2 -"
    tally.add(np.array([1.0]), np.array([123_457.0]))
    assert str(Evaluation.of((), Sums.of([tally]))) == "RMSE 123,456 on 1 rows, MAE 123,456, R2 -"


@pytest.mark.parametrize(("members", "others"), [(40, 40), (15, 300)])
def test_the_interval_covers_the_true_auc_about_nineteen_times_in_twenty(members, others):
    rng, true = np.random.default_rng(0), 0.85558  # of normal scores 1.5 apart: Φ(1.5 / √2)
    actual, covered = np.repeat([1, 0], [members, others]), 0
    for _ in range(400):
        scores = 1 / (1 + np.exp(-rng.normal(1.5 * actual)))
        (tally := Tally(2)).add(np.stack([1 - scores, scores], axis=1), actual)
        low, high = read_totals(tally.totals(Extent.ROUND)).auc_interval()
        covered += low < true < high
    assert 370 <= covered <= 396


@pytest.mark.slow
@pytest.mark.parametrize("members", [(20, 20, 20, 20, 20), (5, 95, 5, 95, 5)])
def test_a_validations_interval_covers_a_half_for_noise_nineteen_times_in_twenty(members):
    """Each site is scored by the others' covariances of ten columns with the class."""
    rng, covered = np.random.default_rng(0), 0
    actual = np.arange(100) < np.array(members)[:, None]
    for _ in range(300):
        columns = rng.normal(size=(5, 100, 10))
        learned = np.einsum("sr,src->sc", actual - actual.mean(axis=1, keepdims=True), columns)
        whole, by_site = Tally(2, 1024), {}
        for site in range(5):
            scores, own = (
                expit(columns[site] @ (learned.sum(0) - learned[site]) / 10),
                Tally(2, 256),
            )
            for tally in (whole, own):
                tally.add(np.stack([1 - scores, scores], axis=1), actual[site])
                tally.end_fold()
            by_site[site] = read_totals(own.totals(Extent.ROUND))
        low, high = Validation.of(("no", "yes"), Sums.of([whole]), by_site=by_site).auc_interval
        covered += low < 0.5 < high
    assert 275 <= covered <= 295


@pytest.mark.parametrize(("rare_rows", "is_scored"), [(0, False), (4, False), (5, True)])
def test_the_mean_auc_leaves_out_a_class_of_fewer_than_five_rows(rare_rows, is_scored):
    actual, probabilities = predictions(0, 200, 3)
    actual = np.where(np.arange(200) < rare_rows, 2, actual % 2)
    found = evaluated(actual, probabilities)
    aucs = [roc_auc_score(actual == k, probabilities[:, k]) for k in range(2 + is_scored)]
    assert found.auc == pytest.approx(np.mean(aucs), abs=1e-3)
    assert ("The AUC leaves out 'k2': too rare" not in str(found)) == is_scored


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
    (said,) = found.as_json()["notes"]
    assert "did not see the class of 1 of the rows" in said
    assert said in str(found)


def test_at_most_ten_rounds_are_shown_and_the_last_always_is():
    assert rounds_shown(3) == [1, 2, 3]
    assert all(rounds_shown(n)[-1] == n and len(rounds_shown(n)) <= 10 for n in range(1, 1001))

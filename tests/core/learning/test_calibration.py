"""Brier, KS, the slope, O/E and deciles, against scikit-learn, SciPy, statsmodels and pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from scipy.stats import norm
from sklearn.metrics import roc_curve
from statsmodels.stats.proportion import proportion_confint

from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.metrics.tally import Sums, Tally, read_totals
from tests.support.metrics import assert_calibration, fitted_slope


def tally_of(scores, actual):
    (tally := Tally(2)).add(np.stack([1 - scores, scores], axis=1), np.asarray(actual, int))
    return tally


def evaluated(scores, actual):
    return Evaluation.of(("no", "yes"), Sums.of([tally_of(scores, actual)]))


def drawn(rows, centre=-1.0, spread=1.0, slope=1.0, seed=0):
    rng = np.random.default_rng(seed)
    away = rng.normal(0, spread, rows)
    return expit(centre + away), (rng.random(rows) < expit(centre + slope * away)).astype(int)


@pytest.mark.parametrize(
    ("rows", "centre", "spread", "slope"),
    [
        (60, 0, 1, 1),
        (3000, -1, 1, 1),
        (3000, 2, 3, 0.3),
        (3000, -1, 1, -0.8),
        (3000, -1, 1, 0),
        (3000, -3, 0.2, 6),
        (50_000, -7, 1.5, 1.2),
        (20_000, -1.06, 0.03, 7),
        (3000, 0.3, 0.5, -8),
    ],
)
def test_the_figures_are_those_of_the_rows(rows, centre, spread, slope):
    scores, actual = drawn(rows, centre, spread, slope)
    found = evaluated(scores, actual)
    assert_calibration(found, actual, np.stack([1 - scores, scores], axis=1))
    fit = fitted_slope(actual, logit(scores))
    low, high = found.calibration_slope_interval
    assert (high - low) / 2 == pytest.approx(1.96 * fit.bse[1], rel=0.03)


def test_a_steep_slope_far_from_even_odds_is_statsmodels():
    scores, actual = drawn(3000, 0, 0.5, 6)
    scores = expit(logit(scores) - 12)
    expected = fitted_slope(actual, np.rint(logit(scores) * 512) / 512).params[1]
    assert evaluated(scores, actual).calibration_slope == pytest.approx(expected, rel=0.002)


def test_the_slope_of_a_billion_rows_is_that_of_a_thousand_like_them():
    scores, actual = drawn(1000)
    is_class = (actual[:, None] == np.arange(3)) * np.uint64(1_000_000)
    (many := Tally(2)).add_part(np.stack([1 - scores, scores], axis=1), is_class)
    found, few = Evaluation.of(("no", "yes"), Sums.of([many])), evaluated(scores, actual)
    assert found.calibration_slope == pytest.approx(few.calibration_slope, rel=0.002)
    assert (found.ks, found.brier) == pytest.approx((few.ks, few.brier))
    widths = [np.ptp(each.calibration_slope_interval) for each in (few, found)]
    assert widths[0] / widths[1] == pytest.approx(1000, rel=0.03)


def test_pure_leaves_count_with_log_odds_of_sixteen():
    scores = np.repeat([0, 0, 0.3, 0.3, 1, 1], [90, 3, 35, 15, 2, 55])
    actual = np.repeat([0, 1, 0, 1, 0, 1], [90, 3, 35, 15, 2, 55])
    expected = fitted_slope(actual, logit(scores).clip(-16, 16)).params[1]
    assert evaluated(scores, actual).calibration_slope == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(
    ("scores", "actual", "ks"),
    [
        ([0.3, 0.3, 0.3, 0.3], [0, 1, 0, 1], 0),
        ([0.1, 0.2, 0.7, 1.0], [0, 0, 1, 1], 1),
        ([0.1, 0.4, 0.4, 0.9], [1, 1, 0, 0], 0.5),
        ([0.1, 0.2, 0.7, 0.9], [0, 0, 0, 0], None),
        ([0.49, 0.49, 0.49, 0.51, 0.51, 0.51], [0, 0, 1, 0, 1, 1], 0.3333),
    ],
    ids=["constant", "separated", "separated but for a tie", "no event", "too steep"],
)
def test_there_is_no_slope_where_no_fit_is_in_reach(scores, actual, ks):
    found = evaluated(np.repeat(scores, 10), np.repeat(actual, 10))
    assert (found.calibration_slope, found.calibration_slope_interval, found.ks) == (None, None, ks)
    assert "Calibration slope -," in str(found)


@pytest.mark.parametrize(("centre", "event"), [(-1, "yes"), (1, "no")])
def test_the_event_is_the_rarer_class_and_its_deciles_are_pandas(centre, event):
    # These scores are in cells of their own, so nothing depends on the cells' width.
    scores = expit(centre + np.arange(-100, 100) / 64)
    actual = np.random.default_rng(0).random(200) < scores
    found = evaluated(scores, actual)
    rows = pd.DataFrame(
        {"p": scores, "y": actual} if centre < 0 else {"p": 1 - scores, "y": ~actual}
    )
    expected = rows.groupby(pd.qcut(rows.p, 10, labels=False)).mean()[::-1]
    deciles = pd.DataFrame(found.as_json()["deciles"])

    assert (found.event, found.events) == (event, rows.y.sum())
    assert f"The event is '{event}'" in found.headline()
    assert deciles.rows.tolist() == [20] * 10
    assert deciles.predicted.tolist() == pytest.approx(expected.p.tolist(), abs=1e-5)
    assert deciles.lift.tolist() == pytest.approx((expected.y / rows.y.mean()).tolist())
    assert deciles.capture.tolist() == pytest.approx(list(expected.y.cumsum() / expected.y.sum()))
    share = np.array(proportion_confint(found.events, 200, method="wilson"))
    assert found.observed_expected_interval == pytest.approx(share / rows.p.mean(), rel=1e-5)
    for band in found.calibration:
        ends = proportion_confint(band["observed"] * band["rows"], band["rows"], method="wilson")
        assert band["observed_interval"] == pytest.approx(ends)


def test_a_model_of_one_class_has_no_event():
    (tally := Tally(1)).add(np.ones((20, 1)), np.zeros(20, int))
    found = Evaluation.of(["only"], Sums.of([tally]))
    assert (found.as_json()["event"], found.deciles, found.brier) == (None, None, 0)
    assert str(found).startswith("Accuracy 1.0000 on 20 rows")


def test_equal_scores_stay_in_one_decile():
    scores = np.repeat([0.05, 0.25, 0.8], [130, 65, 5])
    assert [each["rows"] for each in evaluated(scores, np.arange(200) % 3 == 0).deciles] == [
        70,
        130,
    ]


def test_each_of_several_classes_has_its_own_figures():
    rng = np.random.default_rng(0)
    probabilities = softmax(rng.normal([1, -1, 0], 1, (900, 3)), axis=1)
    actual = (probabilities.cumsum(axis=1) < rng.random((900, 1))).sum(axis=1)
    (tally := Tally(3)).add(probabilities, actual)
    found = Evaluation.of("abc", Sums.of([tally]))
    assert_calibration(found, actual, probabilities)
    assert (found.event, found.ks) == ("b", found.class_figures["b"].ks)


def test_the_roc_points_are_exact_and_the_smooth_curve_follows_normal_scores():
    rng, actual = np.random.default_rng(0), np.arange(20_000) % 2
    scores = expit(rng.normal(actual - 0.5))
    found = evaluated(scores, actual)
    exact = set(
        zip(*np.round(roc_curve(actual, scores, drop_intermediate=False)[:2], 9), strict=True)
    )
    assert len(found.roc("yes")) > 15
    assert set(map(tuple, np.round(found.roc("yes"), 9))) <= exact
    across, up = np.array(found.roc("yes", smooth=True)).T
    assert np.diff(across).max() < 0.025
    assert np.diff(up).min() >= 0
    assert up == pytest.approx(norm.cdf(norm.ppf(across) + 1), abs=0.02)


def by_site(events, totals_of):
    scores = np.linspace(0.05, 0.6, 100)
    actual = {site: np.isin(np.arange(100), 99 - 2 * np.arange(n)) for site, n in events.items()}
    sites = {site: read_totals(totals_of(tally_of(scores, own))) for site, own in actual.items()}
    whole = tally_of(np.tile(scores, len(sites)), np.concatenate(list(actual.values())))
    return Validation.of(("no", "yes"), Sums.of([whole]), by_site=sites).as_json()["by_site"]


def test_each_site_has_its_events_and_an_interval():
    small, large = by_site({"a": 8, "b": 40}, Tally.totals)
    assert (small["events"], large["events"]) == (8, 40)
    for site in (small, large):
        assert site["auc_interval"][0] < site["auc"] < site["auc_interval"][1]
    assert large["observed_expected"] == pytest.approx(40 / 32.5)


def test_rough_totals_give_no_count_of_events():
    few, many = by_site({"a": 2, "b": 40}, lambda tally: tally.rough_totals(5))
    assert {name for name, figure in few.items() if figure is not None} == {"site", "rows"}
    given = {name for name, figure in many.items() if figure is not None}
    assert given == {"site", "rows", "auc", "auc_interval"}
    exact = by_site({"b": 40}, Tally.totals)[0]
    assert np.ptp(many["auc_interval"]) > np.ptp(exact["auc_interval"])

"""An evaluation against scikit-learn's figures for the same predictions."""

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from statsmodels.discrete.discrete_model import Logit

from ppdt_core.metrics.tally import Sums


def auc_of(actual, probabilities, folds=None):
    """The mean over the classes that are common enough, of which each fold counts by its pairs."""
    folds = np.zeros(len(actual)) if folds is None else folds
    least, aucs = 5 if probabilities.shape[1] > 2 else 1, []
    # Rounded, since sums of weights that should tie differ in their last bits.
    for k, scores in enumerate(probabilities.T.round(9)):
        has_class, by_fold = actual == k, []
        for held in (folds == fold for fold in np.unique(folds)):
            if pairs := has_class[held].sum() * (~has_class[held]).sum():
                by_fold.append((metrics.roc_auc_score(has_class[held], scores[held]), pairs))
        if by_fold and least <= has_class.sum() <= len(actual) - least:
            each, pairs = zip(*by_fold, strict=True)
            aucs.append(np.average(each, weights=pairs))
    return np.mean(aucs) if aucs else None


def r2_of(outcomes, predictions, folds=None):
    """With `folds`, it is measured against predicting each from the mean of the others."""
    if folds is None:
        return metrics.r2_score(outcomes, predictions)
    # Centred, since the mean of outcomes that are far from zero would lose its last digits.
    offsets = outcomes - outcomes[0]
    means = cross_val_predict(DummyRegressor(), folds[:, None], offsets, cv=PredefinedSplit(folds))
    error = metrics.mean_squared_error(outcomes, predictions)
    return 1 - error / metrics.mean_squared_error(offsets, means)


def opened(first, second):
    """The sums, from the two holders' shares of them."""
    return Sums(*(one.local + other.local for one, other in zip(first, second, strict=True)))


def assert_errors(found, outcomes, predictions, folds=None):
    assert found.rows == len(outcomes)
    for figure, expected in (
        (found.rmse, metrics.root_mean_squared_error(outcomes, predictions)),
        (found.mae, metrics.mean_absolute_error(outcomes, predictions)),
        (1 - found.r2, 1 - r2_of(outcomes, predictions, folds)),
    ):
        assert figure == pytest.approx(expected, rel=1e-6, abs=0)


def assert_figures(found, actual, probabilities, folds=None):
    classes = np.arange(probabilities.shape[1])
    guesses = probabilities.round(6).argmax(axis=1)
    confusion = metrics.confusion_matrix(actual, guesses, labels=classes)
    assert np.array(found.confusion)[:-1].tolist() == confusion.tolist()
    assert found.auc == pytest.approx(auc_of(actual, probabilities, folds), abs=0.002)
    expected = metrics.log_loss(actual, probabilities.clip(0, 1), labels=classes)
    assert found.log_loss == pytest.approx(expected, abs=1e-5)
    for band, cutoff in zip(found.calibration, found.thresholds, strict=True):
        position = found.classes.index(band["class"])
        has_class, scores = actual == position, probabilities[:, position].round(9)
        if len(classes) == 2 and position == 0:  # its bands mirror the other's
            scores = scores - 1e-12
        flagged = scores >= (band["low"] or -1)
        inside = flagged & ((scores < band["high"]) | (band["high"] == 1))
        assert band["rows"] == inside.sum() >= min(10, len(actual))
        assert band["predicted"] == pytest.approx(scores[inside].mean(), abs=1e-5)
        assert band["observed"] == pytest.approx(has_class[inside].mean())
        assert cutoff["precision"] == pytest.approx(metrics.precision_score(has_class, flagged))
        if has_class.any():
            assert cutoff["recall"] == pytest.approx(metrics.recall_score(has_class, flagged))
    assert_calibration(found, actual, probabilities.clip(0, 1))


def fitted_slope(has_class, log_odds):
    return Logit(has_class.astype(float), np.vander(log_odds, 2, increasing=True)).fit(disp=False)


def assert_calibration(found, actual, probabilities):
    """Within the tolerances of ppdt_core/metrics/scale.py."""
    is_class = actual[:, None] == np.arange(probabilities.shape[1])
    errors = [
        metrics.brier_score_loss(*each) for each in zip(is_class.T, probabilities.T, strict=True)
    ]
    assert found.brier == pytest.approx(errors[1] if len(errors) == 2 else sum(errors), abs=6e-5)
    assert found.brier == pytest.approx(round(found.brier, 4), abs=1e-12)
    for name, has_class, scores in zip(found.classes, is_class.T, probabilities.T, strict=True):
        figures, log_odds = found.class_figures[name], logit(scores).clip(-16, 16)
        assert figures.events == has_class.sum()
        if figures.observed_expected:
            expected = figures.events / figures.observed_expected
            assert expected == pytest.approx(scores.sum(), abs=1e-5 * len(scores))
        ranked, first = np.argsort(-scores, kind="stable"), 0
        for decile in found.deciles_of(name):
            inside = ranked[first : (first := first + decile["rows"])]
            assert decile["events"] == has_class[inside].sum()
            assert decile["predicted"] == pytest.approx(scores[inside].mean(), abs=0.003)
        assert first == len(actual)
        if min(has_class.sum(), (~has_class).sum()) < (5 if len(errors) > 2 else 1):
            assert (figures.ks, figures.calibration_slope) == (None, None)
            continue
        ks = ks_2samp(scores[has_class].round(9), scores[~has_class].round(9), method="asymp")
        width = np.select([abs(log_odds) < 4, abs(log_odds) < 8], [1 / 128, 1 / 32], 1 / 8)
        is_near = abs(log_odds - logit(ks.statistic_location).clip(-16, 16)) <= width
        in_cell = max(is_near[has_class].mean(), is_near[~has_class].mean())
        assert ks.statistic - in_cell - 1e-4 <= figures.ks <= ks.statistic + 1e-4
        _assert_slope(figures.calibration_slope, has_class, log_odds)


def _assert_slope(found, has_class, log_odds):
    """Against the fit to the scores' steps, since that rounding matters if they hardly differ."""
    stepped = np.rint(log_odds * 512) / 512
    members, others = stepped[has_class], stepped[~has_class]
    if (
        min(members.max() - others.min(), others.max() - members.min()) <= 0
        or abs(expected := fitted_slope(has_class, stepped).params[1]) > 9.4
    ):
        assert found is None
    elif abs(expected) < 9:
        assert found == pytest.approx(expected, abs=0.002, rel=0.002 if abs(expected) < 3 else 0.01)
        fit = fitted_slope(has_class, log_odds)
        assert abs(found - fit.params[1]) <= slope_tolerance(fit, has_class)


def slope_tolerance(fit, has_class):
    """What comes of moving each row's log odds by a step, and of the slope's own rounding."""
    slope, reach = abs(fit.params[1]), fit.bse[1] * min(has_class.sum(), (~has_class).sum()) ** 0.5
    return reach * (2 * reach + slope) / 512 + 0.001 * slope + 0.0002

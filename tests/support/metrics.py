"""An evaluation against scikit-learn's figures for the same predictions."""

import numpy as np
import pytest
from sklearn import metrics

from ppdt_core.metrics.tally import Sums


def auc_of(actual, probabilities):
    present = [k for k in range(probabilities.shape[1]) if 0 < (actual == k).sum() < len(actual)]
    # Rounded, since sums of weights that should tie differ in their last bits.
    return np.mean(
        [metrics.roc_auc_score(actual == k, probabilities[:, k].round(9)) for k in present]
    )


def opened(first, second):
    """The sums, from the two holders' shares of them."""
    return Sums(*(one.local + other.local for one, other in zip(first, second, strict=True)))


def assert_errors(found, outcomes, predictions):
    assert found.rows == len(outcomes)
    for figure, expected in (
        (found.rmse, metrics.root_mean_squared_error(outcomes, predictions)),
        (found.mae, metrics.mean_absolute_error(outcomes, predictions)),
        (1 - found.r2, 1 - metrics.r2_score(outcomes, predictions)),
    ):
        assert figure == pytest.approx(expected, rel=1e-6, abs=0)


def assert_figures(found, actual, probabilities):
    classes = np.arange(probabilities.shape[1])
    guesses = probabilities.round(6).argmax(axis=1)
    confusion = metrics.confusion_matrix(actual, guesses, labels=classes)
    assert np.array(found.confusion)[:-1].tolist() == confusion.tolist()
    assert found.auc == pytest.approx(auc_of(actual, probabilities), abs=0.002)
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

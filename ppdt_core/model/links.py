"""How the scores that a forest adds up become its prediction."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray


class LinkFunction(StrEnum):
    # One tree. Its scores are already the classes' probabilities.
    PROPORTIONS = "proportions"
    # Two classes and one score, which is the log odds of the second class.
    LOGISTIC = "logistic"
    # Each class has its own log odds. The probabilities that they give are divided by their sum.
    ONE_AGAINST_REST = "one against the rest"
    # Each class has a score, and its probability is proportional to e to that power.
    SOFTMAX = "softmax"
    # Regression. There are no classes, and the one score is the prediction.
    IDENTITY = "identity"

    def score_count(self, classes: int) -> int:
        """How many scores a model of that many classes adds up."""
        return 1 if self in (LinkFunction.LOGISTIC, LinkFunction.IDENTITY) else classes

    def score_names(self, label: str, classes: Sequence[str]) -> tuple[str, ...]:
        """The class that each score is of, or in regression the label."""
        if self is LinkFunction.IDENTITY:
            return (label,) if label else ()
        return tuple(classes[1:] if self is LinkFunction.LOGISTIC else classes)

    def apply(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """From (rows, scores) to (rows, classes) probabilities, or to (rows, 1) numbers."""
        match self:
            case LinkFunction.PROPORTIONS | LinkFunction.IDENTITY:
                return scores
            case LinkFunction.LOGISTIC:
                return _softmax(_log_of_logistic(np.hstack([-scores, scores])))
            case LinkFunction.ONE_AGAINST_REST:
                return _softmax(_log_of_logistic(scores))
            case LinkFunction.SOFTMAX:
                return _softmax(scores)


def scored_classes(classes: int) -> range:
    """Of two classes, only the second needs a score. Of more, each has its own."""
    return range(1, 2) if classes == 2 else range(classes)


def log_odds_link(classes: int) -> LinkFunction:
    """The link of boosted trees whose every score is one class's log odds."""
    return LinkFunction.LOGISTIC if classes == 2 else LinkFunction.ONE_AGAINST_REST


def _log_of_logistic(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(-np.logaddexp(0, -scores))


def _softmax(logs: NDArray[np.float64]) -> NDArray[np.float64]:
    # Subtracting each row's largest changes no ratio, and keeps the powers from overflowing.
    powers = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))

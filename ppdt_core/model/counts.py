"""What follows from the class counts at one node, with J48's tolerance for near ties."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

EPSILON = 1e-6


def scan(scores: Iterable[float]) -> int | None:
    """The last entry to beat the record, which starts at 0, by more than the tolerance."""
    winner, record = None, 0.0
    for position, score in enumerate(scores):
        if score - record > EPSILON:
            winner, record = position, score
    return winner


def majority(counts: ArrayLike) -> int:
    """The position of the class with the most weight. A near tie goes to the first."""
    return scan(np.asarray(counts).tolist()) or 0


def errors(counts: ArrayLike) -> float:
    """The weight outside the majority class."""
    weights = np.asarray(counts)
    return float(weights.sum() - weights[majority(weights)])


def entropy(counts: ArrayLike) -> float:
    """The entropy in bits of class weights of shape (classes,)."""
    weights = np.asarray(counts, np.float64)
    return float(information(weights) / weights.sum()) if weights.any() else 0.0


def information(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Entropy times total weight, along the last axis."""
    return np.asarray(x_log_x(counts.sum(axis=-1)) - x_log_x(counts).sum(axis=-1))


def x_log_x(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    return weights * np.log2(np.where(weights < EPSILON, 1.0, weights))

"""The parts of `predict` that SQL and PMML both restate."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_core.days import from_days, to_days
from ppdt_core.model.tree import Node

PREDICTED = "predicted"
# Engines fail where a power of e overflows or underflows a double, a little beyond this.
LARGEST_SCORE = 700.0

Choice = TypeVar("Choice")


def probability_name(name: str) -> str:
    return f"p_{name}"


def shares(node: Node) -> list[float]:
    """The part of a row with a missing value that goes down each branch."""
    total = sum(child.weight for child in node.children)
    return [0.0 if child.is_empty else child.weight / total for child in node.children]


def leaf_probabilities(leaf: Node, parent: Node) -> NDArray[np.float64]:
    source = parent if leaf.is_empty else leaf
    return source.counts / source.weight


def last_second(threshold: float) -> datetime:
    """The last whole second that is at most a date column's threshold."""
    nearest = from_days(threshold)
    return nearest if to_days(nearest) <= threshold else nearest - timedelta(seconds=1)


def knockout(
    classes: range,
    alone: Callable[[int], Choice],
    match: Callable[[range, range, Choice, Choice], Choice],
) -> Choice:
    """The likeliest class, found by halves, so that a formula repeats each one only log n times.

    `match` gets both halves and their winners. It is to choose the later winner only if that half's
    best probability exceeds the other's by more than `EPSILON`.
    """
    if len(classes) == 1:
        return alone(classes[0])
    middle = (len(classes) + 1) // 2
    earlier, later = classes[:middle], classes[middle:]
    return match(earlier, later, knockout(earlier, alone, match), knockout(later, alone, match))

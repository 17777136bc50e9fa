"""The parts of `predict` that SQL and PMML both restate.

They can differ from `predict` in two cases. A class must lead an earlier one by more than `EPSILON`
to win, so three classes in a chain of near ties can have another winner here. And scores are capped
at 700 either way, which matters only in a model of 745a494 with three or more classes, for a row
whose scores are all below -680.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

from ppdt_core.days import from_days, to_days

PREDICTED = "predicted"
# Engines fail where a power of e overflows or underflows a double, a little beyond this.
LARGEST_SCORE = 700.0

Choice = TypeVar("Choice")


def probability_name(name: str) -> str:
    return f"p_{name}"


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

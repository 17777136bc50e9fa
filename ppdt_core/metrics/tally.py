"""Sums over held-out rows, from which every figure of an evaluation follows.

Each sum is linear in the rows' classes. So the tallies of several sites add up to the pooled one,
and so do those of two holders who each have only a share of every class.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.metrics.quality import Band, Scores, Totals
from ppdt_core.model.links import scored_classes
from ppdt_core.model.prediction import predicted

Words = NDArray[np.uint64]  # numbers modulo 2**64

LEAST_IN_BAND = 10
_BOUNDS = (0, 0.01, 0.02, 0.05, *(k / 10 for k in range(1, 10)), 0.95, 0.98, 0.99)
_MOST_ROUNDS_SHOWN = 30
_LOG_ODDS = 16  # the steps by which rows are ranked are even, from minus this to this
_UNIT = 2**20  # of losses and scores
_LEAST_PROBABILITY = 2.0**-52  # as in scikit-learn, or one sure mistake would cost without limit
_CELLS_AT_ONCE = 1 << 22


class Tally:
    def __init__(self, classes: int, *, fine: bool = True) -> None:
        self.classes, self._scored = classes, scored_classes(classes)
        steps = max(256, min(1 << 14, (1 << 17) // len(self._scored)) // (1 if fine else 16))
        # A row for each true class and one for those unseen; a column for each predicted class.
        self.confusion = np.zeros((classes + 1, classes), np.uint64)
        self._loss = np.zeros(1, np.uint64)
        # The rows, those that have the class and, in a band, the sum of their scores.
        self._steps = np.zeros((2, len(self._scored), steps), np.uint64)
        self._bands = np.zeros((3, len(self._scored), len(_BOUNDS)), np.uint64)

    def add(self, probabilities: NDArray[np.float64], actual: NDArray[np.integer]) -> None:
        """`actual` has each row's class, or the number of classes for one that is unseen."""
        size, every = _CELLS_AT_ONCE // self.classes, np.arange(self.classes + 1)
        for block in (slice(first, first + size) for first in range(0, len(actual), size)):
            self.add_part(probabilities[block], (actual[block, None] == every).astype(np.uint64))

    def add_part(self, probabilities: NDArray[np.float64], is_class: Words) -> None:
        """`is_class` is (rows, classes + 1): each row's class as a one-hot, or a share of that."""
        np.add.at(self.confusion.T, predicted(probabilities), is_class)
        is_class = is_class[:, :-1]  # an unseen class has no score
        ones, steps = is_class.sum(axis=1), self._steps.shape[2]
        sure = probabilities.clip(_LEAST_PROBABILITY, 1 - 2.0**-53)
        self._loss += (is_class * _fixed(-np.log(sure))).sum(keepdims=True)[0]
        for place, scored in enumerate(self._scored):
            log_odds = np.log(sure[:, scored] / (1 - sure[:, scored]))
            step = np.rint((log_odds / _LOG_ODDS + 1) * (steps / 2)).clip(0, steps - 1)
            # Rounded, so that the noise of summing weights does not move a row across a bound.
            band = np.searchsorted(_BOUNDS, probabilities[:, scored].round(9), side="right") - 1
            parts = ones, is_class[:, scored], ones * _fixed(probabilities[:, scored])
            for sums, places in ((self._steps, step.astype(np.intp)), (self._bands, band)):
                for total, part in zip(sums[:, place], parts, strict=False):
                    np.add.at(total, places, part)

    def spread(self) -> Words:
        """The number of rows at each step and in each band, which tells nothing of a class."""
        return np.hstack([self._steps[0], self._bands[0]])

    def totals(self, pooled_spread: Words) -> Words:
        """This tally's part of the pooled `Totals`. The spread gives each step its rank."""
        at_step = pooled_spread[:, : -len(_BOUNDS)]
        double_ranks = 2 * at_step.cumsum(axis=1) - at_step + np.uint64(1)
        members = self._steps[1]
        counts = np.array([self.confusion[:-1].sum(), self.confusion.trace()], np.uint64)
        return np.concatenate(
            [counts, self._loss, members.sum(axis=1), (members * double_ranks).sum(axis=1)]
        )

    def bands(self, pooled_spread: Words) -> Words:
        """This tally's part of the pooled bands. Each joins the next until it has enough rows."""
        merged = np.zeros_like(self._bands)
        for place, rows in enumerate(pooled_spread[:, -len(_BOUNDS) :].tolist()):
            start = 0
            for band in range(len(rows)):
                if rows[band] and min(sum(rows[start:band]), sum(rows[band:])) >= LEAST_IN_BAND:
                    start = band
                merged[:, place, start] += self._bands[:, place, band]
        return merged.ravel()


class Sums(NamedTuple):
    """All that is kept of a model's tallies. Like them, several parts add up."""

    confusion: Words
    totals: Words  # of each tally in turn
    bands: Words

    @classmethod
    def of(cls, tallies: Sequence[Tally], pool: Callable[[Words], Words] = np.copy) -> "Sums":
        """`pool` adds up every part's spread, if there are other parts."""
        own = [each.spread() for each in tallies]
        spreads = np.hsplit(pool(np.hstack(own)), np.cumsum([each.shape[1] for each in own[:-1]]))
        totals = np.stack(list(map(Tally.totals, tallies, spreads)))
        return cls(tallies[-1].confusion, totals, tallies[-1].bands(spreads[-1]))

    def without_scores(self) -> "Sums":
        return Sums(self.confusion, np.zeros((0, 0), np.uint64), np.zeros(0, np.uint64))

    def scores(self) -> Scores:
        totals = read_totals(self.totals[-1])
        by_class = self.bands.reshape(3, len(totals.members), -1).transpose(1, 2, 0).tolist()
        return Scores(totals=totals, bands=tuple(map(_read_bands, by_class)))


def rounds_shown(rounds: int | None) -> list[int]:
    """After which rounds of boosting a validation scores the held-out rows."""
    stride = -(-(rounds or 1) // _MOST_ROUNDS_SHOWN)
    return [*range(stride, rounds, stride), rounds] if rounds else []


def new_tallies(classes: int, rounds: int | None) -> list[Tally]:
    """One for each of `rounds_shown`. The last, or the only one, is for the whole model."""
    return [*(Tally(classes, fine=False) for _ in rounds_shown(rounds)[:-1]), Tally(classes)]


def totals_width(classes: int) -> int:
    return 3 + 2 * len(scored_classes(classes))


def read_totals(words: Words) -> Totals:
    rows, correct, loss, *by_class = words.tolist()
    members, ranks = by_class[: len(by_class) // 2], by_class[len(by_class) // 2 :]
    return Totals(
        rows=rows, correct=correct, loss=loss / _UNIT, members=members, double_ranks=ranks
    )


def _read_bands(sums: list[list[int]]) -> tuple[Band, ...]:
    used = [(low, each) for low, each in zip(_BOUNDS, sums, strict=True) if each[0]]
    highs = [*(low for low, _ in used[1:]), 1]
    return tuple(
        Band(low=low, high=high, rows=rows, members=members, predicted=scores / _UNIT / rows)
        for (low, (rows, members, scores)), high in zip(used, highs, strict=False)
    )


def _fixed(numbers: NDArray[np.float64]) -> Words:
    return np.rint(numbers * _UNIT).astype(np.uint64)

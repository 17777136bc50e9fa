"""Sums over held-out rows, from which every figure of an evaluation follows.

The tallies of several sites add up to the pooled one. This file works in the clear, and
ppdt_party/figures/ does the same on shares.

A fold that holds more of a class leaves less of it to train on, so its model scores that class
lower. To compare rows of different folds would count that against the model. The AUC and R2, the
two figures that compare rows, therefore keep the folds of a validation apart: see `end_fold`.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.metrics.quality import Band, Errors, Scores, Totals
from ppdt_core.model.links import scored_classes
from ppdt_core.model.prediction import predicted
from ppdt_core.tables.design_effect import factor_of

Words = NDArray[np.uint64]  # numbers modulo 2**64

LEAST_IN_BAND = 10
BOUNDS = (0, 0.01, 0.02, 0.05, *(k / 10 for k in range(1, 10)), 0.95, 0.98, 0.99)
MIDDLE_BAND = BOUNDS.index(0.5)  # of two classes, the second is predicted from this band up
FRACTION_BITS = 20  # of losses, probabilities and log odds
# The steps by which rows are ranked are even. They span 2 to this power, with log odds of 0 in the
# middle, and a row beyond them is in the nearest.
SPAN_BITS = 5
LEAST_PROBABILITY = 2.0**-52  # as in scikit-learn, or one sure mistake would cost without limit
ERROR_WORDS = 4
# Of more than two classes, one has an AUC only if so many rows have it, and so many do not. A rarer
# class's is mostly chance, and would count in the mean as much as any other.
LEAST_TO_SCORE = 5
# A validation's AUC is rounded as it is printed. More places would give away the number of pairs
# that it is a share of, which comes from the folds' class counts.
AUC_PLACES = 4

_MOST_ROUNDS_SHOWN = 10
_STEPS, _ROUND_STEPS = 1 << 14, 1 << 10  # for a whole model, and after an earlier round
_UNIT = 2**FRACTION_BITS
_CELLS_AT_ONCE = 1 << 22


class Marks(NamedTuple):
    """All that a `Tally` needs of groups of rows with equal probabilities, but their classes."""

    predicted: NDArray[np.intp]  # (groups,)
    steps: NDArray[np.intp]  # (scored classes, groups), like the next two
    bands: NDArray[np.intp]
    scores: Words
    losses: Words  # (classes, groups): that of a row which has the class


def marks_of(probabilities: NDArray[np.float64], steps: int) -> Marks:
    """Of (groups, classes) probabilities, for a tally with so many steps."""
    scored = scored_classes(probabilities.shape[1])
    by_class = np.ascontiguousarray(probabilities.T)
    sure = by_class.clip(LEAST_PROBABILITY, 1 - 2.0**-53)
    log_odds = np.rint(np.log(sure[scored] / (1 - sure[scored])) * _UNIT) / _UNIT
    return Marks(
        predicted(probabilities),
        np.rint(log_odds * (steps >> SPAN_BITS) + steps / 2).clip(0, steps - 1).astype(np.intp),
        # Rounded, so that the noise of summing weights does not move a row across a bound.
        np.searchsorted(BOUNDS, by_class[scored].round(9), side="right") - 1,
        _fixed(by_class[scored]),
        _fixed(-np.log(sure)),
    )


class Tally:
    """Of a model that predicts classes."""

    def __init__(self, classes: int, most_steps: int = _STEPS) -> None:
        self.classes, self._scored = classes, scored_classes(classes)
        steps = max(256, min(most_steps, 1 << 17 - (len(self._scored) - 1).bit_length()))
        # A row for each true class and one for those unseen; a column for each predicted class.
        self.confusion = np.zeros((classes + 1, classes), np.uint64)
        self.loss = np.zeros(1, np.uint64)
        # The rows, those that have the class and, in a band, the sum of their scores.
        self.steps = np.zeros((2, len(self._scored), steps), np.uint64)
        self.bands = np.zeros((3, len(self._scored), len(BOUNDS)), np.uint64)
        self.folds: list[Words] = []  # in a validation, the `steps` of each fold that has ended

    def end_fold(self) -> None:
        self.folds.append(self.steps)
        self.steps = np.zeros(self.steps.shape, np.uint64)

    def add(self, probabilities: NDArray[np.float64], actual: NDArray[np.integer]) -> None:
        """`actual` has each row's class, or the number of classes for one that is unseen."""
        size, every = _CELLS_AT_ONCE // self.classes, np.arange(self.classes + 1)
        for block in (slice(first, first + size) for first in range(0, len(actual), size)):
            self.add_part(probabilities[block], (actual[block, None] == every).astype(np.uint64))

    def add_part(self, probabilities: NDArray[np.float64], is_class: Words) -> None:
        """`is_class` is (groups, classes + 1): how many of each group's rows have each class."""
        marks = marks_of(probabilities, self.steps.shape[2])
        np.add.at(self.confusion.T, marks.predicted, is_class)
        is_class = is_class[:, :-1]  # an unseen class has no score
        ones = is_class.sum(axis=1)
        self.loss += (is_class * marks.losses.T).sum(keepdims=True)[0]
        for place, scored in enumerate(self._scored):
            parts = ones, is_class[:, scored], ones * marks.scores[place]
            for sums, places in (
                (self.steps, marks.steps[place]),
                (self.bands, marks.bands[place]),
            ):
                for total, part in zip(sums[:, place], parts, strict=False):
                    np.add.at(total, places, part)

    def totals(self) -> Words:
        """What `read_totals` reads."""
        rows = self.confusion[:-1].sum()
        members, wins, pairs = np.sum([_ranked(each) for each in self.folds or [self.steps]], 0)
        has_enough = np.minimum(members, rows - members) >= least_to_score(self.classes)
        is_scored = has_enough & (pairs > 0)
        if self.folds:
            unit, exact = 10**AUC_PLACES, zip(wins.tolist(), pairs.tolist(), strict=True)
            rounded = [(2 * unit * part + whole) // (2 * whole or 1) for part, whole in exact]
            wins, pairs = np.array(rounded, np.uint64), np.full_like(pairs, unit)
        counts = np.array([rows, self.confusion.trace()], np.uint64)
        return np.concatenate([counts, self.loss, members, wins * is_scored, pairs * is_scored])

    def merged_bands(self, floor: int = 1) -> Words:
        """Each band joins the next until it has enough rows, and leaves zeros in its own place.

        The confusion matrix of two classes divides the rows at a score of a half. Together with a
        bound, it would describe the rows between the two, so those must keep the floor too.
        """
        merged, least = self.bands.copy(), max(LEAST_IN_BAND, floor)
        for sums, unmerged in zip(merged.transpose(1, 0, 2), self.bands[0], strict=True):
            for band in range(1, len(BOUNDS)):
                rows, between = sums[0], unmerged[slice(*sorted((band, MIDDLE_BAND)))].sum()
                is_near_middle = self.classes == 2 and 0 < between < floor
                is_short = min(rows[band - 1], rows[band:].sum()) < least
                if not rows[band] or is_short or is_near_middle:
                    sums[:, band] += sums[:, band - 1]
                    sums[:, band - 1] = 0
        return merged


class ErrorTally:
    """Of a regression. Its sums are fractions, since the variance is a difference of large ones."""

    def __init__(self) -> None:
        self.rows = 0
        self.absolute = self.squared = Fraction()  # of the errors
        self.outcomes = self.squared_outcomes = Fraction()
        # In a validation, the `rows` and `outcomes` of each fold that has ended.
        self.folds: list[tuple[int, Fraction]] = []
        self.squared_by_fold: list[Fraction] = []

    def end_fold(self) -> None:
        self.squared_by_fold.append(self.squared - sum(self.squared_by_fold))
        rows = self.rows - sum(rows for rows, _ in self.folds)
        self.folds.append((rows, self.outcomes - sum(outcomes for _, outcomes in self.folds)))

    def add(self, predictions: NDArray[np.float64], outcomes: NDArray[np.float64]) -> None:
        if len(outcomes):
            errors, offsets = np.abs(outcomes - predictions), outcomes - outcomes[0]
            self.add_sums(
                len(outcomes),
                errors.sum(),
                np.square(errors).sum(),
                outcomes[0],
                offsets.sum(),
                np.square(offsets).sum(),
            )

    def add_sums(
        self,
        rows: int,
        absolute: float,
        squared: float,
        centre: float,
        offsets: float,
        squared_offsets: float,
    ) -> None:
        """An offset is an outcome less the `centre`, which should be one of these outcomes."""
        start, moved = Fraction(centre), Fraction(offsets)
        self.rows += rows
        self.absolute += Fraction(absolute)
        self.squared += Fraction(squared)
        self.outcomes += rows * start + moved
        self.squared_outcomes += rows * start**2 + 2 * start * moved + Fraction(squared_offsets)

    def totals(self) -> Words:
        """What `read_errors` reads: the number of rows, and then three doubles."""
        # Without any error R2 is 1 whatever the spread, so that is not given.
        spread = self._spread() if self.squared else 0
        doubles = np.array([self.absolute, self.squared, max(spread, 0)], np.float64)
        return np.concatenate([np.array([self.rows], np.uint64), doubles.view(np.uint64)])

    def _spread(self) -> Fraction:
        """`Errors.spread`. Each fold adds the cost of being predicted by the others' mean."""
        spread = self.rows * self.squared_outcomes - self.outcomes**2
        for rows, outcomes in self.folds:
            if others := self.rows - rows:
                excess = self.rows * outcomes - rows * self.outcomes
                spread += excess**2 / others * (Fraction(1, others) + Fraction(1, self.rows))
        return spread


AnyTally = Tally | ErrorTally

_NOTHING = np.zeros(0, np.uint64)


class Sums(NamedTuple):
    """All that may be opened of a model's tallies. A regression has only `errors`."""

    confusion: Words = _NOTHING
    totals: Words = _NOTHING  # of each tally in turn
    bands: Words = _NOTHING
    errors: Words = _NOTHING  # of each tally in turn
    design: Words = _NOTHING  # the one step of the design effect

    @classmethod
    def of(cls, tallies: Sequence[AnyTally], floor: int = 1) -> "Sums":
        """Under a `floor`, the rows are taken to be one party's or vertical."""
        totals, whole = np.stack([each.totals() for each in tallies]), tallies[-1]
        if isinstance(whole, ErrorTally):
            return cls(errors=totals)
        return cls(whole.confusion, totals, whole.merged_bands(floor))

    def with_design(self, step: int) -> "Sums":
        return self._replace(design=np.array([step], np.uint64)) if self.totals.size else self

    def by_round(self) -> list[Totals | Errors]:
        """The last is of the whole model."""
        return [*map(read_totals, self.totals), *map(read_errors, self.errors)]

    def scores(self) -> Scores:
        effect = factor_of(int(self.design.sum()))
        totals = read_totals(self.totals[-1]).model_copy(update={"design_effect": effect})
        by_class = self.bands.reshape(3, len(totals.members), -1).transpose(1, 2, 0).tolist()
        return Scores(totals=totals, bands=tuple(map(_read_bands, by_class)))


def rounds_shown(rounds: int | None) -> list[int]:
    """After which rounds of boosting a validation scores the held-out rows."""
    stride = -(-(rounds or 1) // _MOST_ROUNDS_SHOWN)
    return [*range(stride, rounds, stride), rounds] if rounds else []


def new_tallies(classes: int, rounds: int | None) -> list[AnyTally]:
    """One for each of `rounds_shown`. The last, or the only one, is for the whole model.

    A regression has 0 classes.
    """
    earlier = len(rounds_shown(rounds)[:-1])
    steps = [*[_ROUND_STEPS] * earlier, _STEPS]
    return [Tally(classes, each) if classes else ErrorTally() for each in steps]


def end_fold(tallies: Sequence[AnyTally]) -> None:
    """A validation calls this after each fold's rows, the last fold's too."""
    for tally in tallies:
        tally.end_fold()


def least_to_score(classes: int) -> int:
    """Two classes have one AUC and no mean, and its interval shows how few rows it rests on."""
    return LEAST_TO_SCORE if classes > 2 else 1


def totals_width(classes: int) -> int:
    return 3 + 3 * len(scored_classes(classes))


def read_totals(words: Words) -> Totals:
    """Each class's AUC comes as a fraction, which is 0 over 0 if it has none."""
    rows, correct, loss = words[:3].tolist()
    members, wins, pairs = words[3:].reshape(3, -1).tolist()
    aucs = tuple(part / whole if whole else None for part, whole in zip(wins, pairs, strict=True))
    return Totals(rows=rows, correct=correct, loss=loss / _UNIT, members=tuple(members), aucs=aucs)


def read_errors(words: Words) -> Errors:
    absolute, squared, spread = words[1:].view(np.float64).tolist()
    return Errors(rows=int(words[0]), absolute=absolute, squared=squared, spread=spread)


def _ranked(steps: Words) -> Words:
    """For each class: its members, their wins over the other rows, and the pairs of the two.

    Wins and pairs are doubled, since a tie is half a win.
    """
    members, others = steps[1], steps[0] - steps[1]
    wins = (members * (2 * others.cumsum(axis=1) - others)).sum(axis=1)
    return np.stack([members.sum(axis=1), wins, 2 * members.sum(axis=1) * others.sum(axis=1)])


def _read_bands(sums: list[list[int]]) -> tuple[Band, ...]:
    used = [(high, each) for high, each in zip((*BOUNDS[1:], 1), sums, strict=True) if each[0]]
    lows = [0, *(high for high, _ in used)]
    return tuple(
        Band(low=low, high=high, rows=rows, members=members, predicted=scores / _UNIT / rows)
        for low, (high, (rows, members, scores)) in zip(lows, used, strict=False)
    )


def _fixed(numbers: NDArray[np.float64]) -> Words:
    return np.asarray(np.rint(numbers * _UNIT), np.uint64)

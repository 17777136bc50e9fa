"""Sums over held-out rows, from which every figure of an evaluation follows.

The tallies of several sites add up to the pooled one. This file works in the clear, and
ppdt_party/figures/ does the same on shares.

A fold that holds more of a class leaves less of it to train on, so its model scores that class
lower. To compare rows of different folds would count that against the model. The AUC and R2, the
two figures that compare rows, therefore keep the folds of a validation apart: see `end_fold`.

A validation's AUC is the mean of the folds' AUCs, weighted by their pairs of a member and another
row. Its R2 is measured against predicting each fold by the mean outcome of the other folds. A model
that knows nothing then gets 0.5 and 0 on average. A site's own R2 uses that site's mean.
"""

from collections.abc import Sequence
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.metrics.calculator import COUNT_BITS, IN_THE_CLEAR, Calculator, N, Words, is_negative
from ppdt_core.metrics.deciles import INNER_CUTS, Least, decile_cuts, possible_cuts, read_deciles
from ppdt_core.metrics.quality import Band, Errors, Scores, Totals
from ppdt_core.metrics.scale import BOUNDS, FINEST_STEPS, FRACTION_BITS, SPAN_BITS
from ppdt_core.metrics.separation import ks_code, overlaps, read_ks
from ppdt_core.metrics.slope import read_slope, slope_codes
from ppdt_core.model.links import scored_classes
from ppdt_core.model.prediction import predicted
from ppdt_core.tables.design_effect import factor_of

LEAST_IN_BAND = 10
LEAST_PROBABILITY = 2.0**-52  # as in scikit-learn, or one sure mistake would cost without limit
ERROR_WORDS = 4
# Of more than two classes, one has an AUC only if so many rows have it, and so many do not. A rarer
# class's is mostly chance, and would count in the mean as much as any other.
LEAST_TO_SCORE = 5
# A validation's AUC is rounded as it is printed. More places would give away the number of pairs
# that it is a share of, which comes from the folds' class counts.
AUC_PLACES = 4
BRIER_PLACES = 4
# KS, the slope and the deciles cost as much again for each class, so more classes go without.
MOST_CLASSES_IN_DETAIL = 32

_MOST_ROUNDS_SHOWN = 10
_STEPS, _ROUND_STEPS = FINEST_STEPS, 1 << 10  # for a whole model, and after an earlier round
_SINGLE_WORDS, _CLASS_WORDS = 5, 7  # in `Tally.totals`
_UNIT = 2**FRACTION_BITS
_CELLS_AT_ONCE = 1 << 22


class Extent(IntEnum):
    """Which figures some totals have. The words of the others are 0."""

    ROUND = 0  # of an earlier round of boosting: the accuracy, the log loss and the AUC
    WHOLE = 1
    ROUGH = 2  # see `Tally.rough_totals`


class Marks(NamedTuple):
    """All that a `Tally` needs of groups of rows with equal probabilities, but their classes."""

    predicted: NDArray[np.intp]  # (groups,)
    steps: NDArray[np.intp]  # (scored classes, groups), like the next two
    bands: NDArray[np.intp]
    scores: Words
    # (2 * classes, groups): the log loss of a row which has each class, and then its squared error
    losses: Words


def marks_of(probabilities: NDArray[np.float64], steps: int) -> Marks:
    """Of (groups, classes) probabilities, for a tally with so many steps."""
    scored = scored_classes(probabilities.shape[1])
    by_class = np.ascontiguousarray(probabilities.T)
    sure = by_class.clip(LEAST_PROBABILITY, 1 - 2.0**-53)
    log_odds = np.rint(np.log(sure[scored] / (1 - sure[scored])) * _UNIT) / _UNIT
    scores = _fixed(by_class[scored])
    squares = np.square(scores).sum(axis=0) + _UNIT // 2 >> FRACTION_BITS
    errors = squared_errors(IN_THE_CLEAR, scores, squares, len(by_class))
    return Marks(
        predicted(probabilities),
        np.rint(log_odds * (steps >> SPAN_BITS) + steps / 2).clip(0, steps - 1).astype(np.intp),
        # Rounded, so that the noise of summing weights does not move a row across a bound.
        np.searchsorted(BOUNDS, by_class[scored].round(9), side="right") - 1,
        scores,
        np.concatenate([_fixed(-np.log(sure)), errors]),
    )


def squared_errors(calc: Calculator[N], scores: N, squares: N, classes: int) -> N:
    """(classes, groups): what a row of each class adds to the Brier score.

    `squares` is the sum of the squares of a group's `scores`. The first of two classes has none.
    """
    errors = squares[None] + calc.constant(_UNIT) - scores * 2
    return calc.concatenate([squares[None], errors]) if classes == 2 else errors


def brier_code(calc: Calculator[N], squared: N, rows: N) -> N:
    """The Brier score in ten-thousandths, from vectors of the squared error and of the rows.

    To someone who knows the rows' scores, the exact sum would be an equation for their classes. A
    row's error is at most 2, so the division gives half the score, and its remainder the rest.
    """
    whole, bits = rows * (2 * _UNIT) + calc.constant(1), COUNT_BITS + FRACTION_BITS + 5
    half, remainder = calc.divided(squared, whole, 10, BRIER_PLACES, bits)
    tests = calc.stack([whole - remainder * 4, whole * 3 - remainder * 4])
    return half * 2 + is_negative(calc, tests, bits).sum(axis=0)


def details_of(calc: Calculator[N], steps: N) -> N:
    """(3, classes): the code of KS and the two of the slope, or 0 for a figure that it lacks."""
    if steps.shape[1] > MOST_CLASSES_IN_DETAIL:
        return calc.constant(np.zeros((3, steps.shape[1])))
    counts, least = steps.sum(axis=2), least_to_score(steps.shape[1] + (steps.shape[1] == 1))
    shortfalls = calc.constant(least - 1) - calc.stack([counts[1], counts[0] - counts[1]])
    ks, slope, has_slope, has_enough = calc.side_by_side(
        lambda: ks_code(calc, steps),
        lambda: slope_codes(calc, steps),
        lambda: overlaps(calc, steps),
        lambda: is_negative(calc, shortfalls, COUNT_BITS).sum(axis=0),
    )
    codes = calc.concatenate([ks[None], calc.multiply(has_slope[None], 1, slope)])
    return calc.kept(calc.constant(1) - has_enough, 2, codes[0], codes[1], codes[2])


def with_deciles(
    calc: Calculator[N], cuts: N, merged: N, floor: int, by_party: N | None = None
) -> N:
    """`Sums.bands`. The arguments are those of `decile_cuts`."""
    found = calc.constant(np.zeros((*merged.shape[:2], INNER_CUTS)))
    if merged.shape[1] <= MOST_CLASSES_IN_DETAIL:
        found = decile_cuts(calc, cuts, merged, Least(max(LEAST_IN_BAND, floor), floor), by_party)
    return calc.concatenate([merged, found], axis=2)


class Tally:
    """Of a model that predicts classes."""

    def __init__(self, classes: int, most_steps: int = _STEPS) -> None:
        self.classes, self._scored = classes, scored_classes(classes)
        steps = max(256, min(most_steps, 1 << 17 - (len(self._scored) - 1).bit_length()))
        # A row for each true class and one for those unseen; a column for each predicted class.
        self.confusion = np.zeros((classes + 1, classes), np.uint64)
        self.loss = np.zeros(2, np.uint64)  # the log loss, and the squared error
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
        self.loss += (is_class.T * marks.losses.reshape(2, self.classes, -1)).sum(axis=(1, 2))
        for place, scored in enumerate(self._scored):
            parts = ones, is_class[:, scored], ones * marks.scores[place]
            for sums, places in (
                (self.steps, marks.steps[place]),
                (self.bands, marks.bands[place]),
            ):
                for total, part in zip(sums[:, place], parts, strict=False):
                    np.add.at(total, places, part)

    @property
    def all_steps(self) -> Words:
        """Of all folds together."""
        return sum(self.folds, self.steps)

    @property
    def predicted_first(self) -> int:
        """How many of the rows that have a score are predicted to have the first class."""
        return int(self.confusion[:-1, 0].sum())

    def cuts(self) -> Words:
        cuts: Words = possible_cuts(IN_THE_CLEAR, self.all_steps, self.bands, self.confusion)
        return cuts

    def totals(self, extent: Extent = Extent.WHOLE) -> Words:
        """What `read_totals` reads."""
        rows = self.confusion[:-1].sum()
        members, wins, pairs = np.sum([pair_counts(each) for each in self.folds or [self.steps]], 0)
        has_enough = np.minimum(members, rows - members) >= least_to_score(self.classes)
        is_scored = has_enough & (pairs > 0)
        if self.folds:
            unit, exact = 10**AUC_PLACES, zip(wins.tolist(), pairs.tolist(), strict=True)
            rounded = [(2 * unit * part + whole) // (2 * whole or 1) for part, whole in exact]
            wins, pairs = np.array(rounded, np.uint64), np.full_like(pairs, unit)
        brier, details = 0, np.zeros((4, len(members)), np.uint64)
        if extent is Extent.WHOLE:
            (brier,) = brier_code(IN_THE_CLEAR, self.loss[1:], np.array([rows]))
            details[0] = self.bands[2].sum(axis=1)
            details[1:] = details_of(IN_THE_CLEAR, self.all_steps)
        counts = np.array([rows, self.confusion.trace(), self.loss[0], brier, extent], np.uint64)
        return np.concatenate([counts, members, *details, wins * is_scored, pairs * is_scored])

    def has_rare_class(self, floor: int) -> bool:
        """Whether some rows, but fewer than the floor, have some class."""
        return any(0 < rows < floor for rows in self.confusion[:-1].sum(axis=1).tolist())

    def rough_totals(self, floor: int) -> Words:
        """A site's `totals` if any site `has_rare_class`, whose count the others' would leave over.

        The accuracy, the losses and the calibration can give a count away, so only the rows and
        the AUC remain, to two decimals. For its interval, the lesser of a class's members and the
        other rows is rounded down to a power of two. If that is below the floor, it has no AUC.
        """
        exact = read_totals(self.totals(Extent.ROUND))
        by_class = np.zeros((_CLASS_WORDS, len(exact.members)), np.uint64)
        for place, (members, auc) in enumerate(zip(exact.members, exact.aucs, strict=True)):
            lesser = min(members, exact.rows - members)
            if auc is not None and lesser >= floor:
                rough = 1 << lesser.bit_length() - 1
                by_class[0, place] = rough if lesser == members else exact.rows - rough
                by_class[-2:, place] = round(auc * 100), 100
        return np.concatenate([np.array([exact.rows, 0, 0, 0, Extent.ROUGH], np.uint64), *by_class])

    def merged_bands(self, floor: int = 1) -> Words:
        """Each band joins the next until it has enough rows, and leaves zeros in its own place.

        The confusion matrix of two classes divides the rows at a score of a half. Together with a
        bound, it would describe the rows between the two, so those must keep the floor too. That
        goes for the bound at a half as well, since the matrix has a tie on the other side.
        """
        merged, least = self.bands.copy(), max(LEAST_IN_BAND, floor)
        for sums, unmerged in zip(merged.transpose(1, 0, 2), self.bands[0], strict=True):
            for band in range(1, len(BOUNDS)):
                rows, between = sums[0], abs(int(unmerged[:band].sum()) - self.predicted_first)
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
    bands: Words = _NOTHING  # each class's merged bands, and then the cuts between its deciles
    errors: Words = _NOTHING  # of each tally in turn
    design: Words = _NOTHING  # the one step of the design effect

    @classmethod
    def of(cls, tallies: Sequence[AnyTally], floor: int = 1) -> "Sums":
        """Under a `floor`, the rows are taken to be one party's or vertical."""
        *earlier, whole = tallies
        if isinstance(whole, ErrorTally):
            return cls(errors=np.stack([each.totals() for each in tallies]))
        totals = [each.totals(Extent.ROUND) for each in earlier if isinstance(each, Tally)]
        bands = with_deciles(IN_THE_CLEAR, whole.cuts(), whole.merged_bands(floor), floor)
        return cls(whole.confusion, np.stack([*totals, whole.totals()]), bands)

    def with_design(self, step: int) -> "Sums":
        return self._replace(design=np.array([step], np.uint64)) if self.totals.size else self

    def by_round(self) -> list[Totals | Errors]:
        """The last is of the whole model."""
        return [*map(read_totals, self.totals), *map(read_errors, self.errors)]

    def scores(self) -> Scores:
        effect = factor_of(int(self.design.sum()))
        totals = read_totals(self.totals[-1]).model_copy(update={"design_effect": effect})
        by_class = self.bands.reshape(3, len(totals.members), -1).transpose(1, 2, 0)
        bands, cuts = np.split(by_class, [len(BOUNDS)], axis=1)
        deciles = map(read_deciles, cuts.tolist(), bands.sum(axis=1).tolist())
        return Scores(
            totals=totals,
            bands=tuple(map(_read_bands, bands.tolist())),
            deciles=tuple(deciles) if len(bands) <= MOST_CLASSES_IN_DETAIL else (),
        )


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
    return _SINGLE_WORDS + _CLASS_WORDS * len(scored_classes(classes))


def read_totals(words: Words) -> Totals:
    """Each class's AUC comes as a fraction, which is 0 over 0 if it has none."""
    rows, correct, loss, brier, extent = words[:_SINGLE_WORDS].tolist()
    by_class = words[_SINGLE_WORDS:].reshape(_CLASS_WORDS, -1).tolist()
    members, expected, separations, slopes, levels, wins, pairs = by_class
    aucs = tuple(part / whole if whole else None for part, whole in zip(wins, pairs, strict=True))
    found = Totals(rows=rows, correct=correct, loss=loss / _UNIT, members=tuple(members), aucs=aucs)
    if extent != Extent.WHOLE:
        return found.model_copy(update={"is_rough": extent == Extent.ROUGH})
    return found.model_copy(
        update={
            "squared": brier * rows / 10**BRIER_PLACES,
            "expected": tuple(each / _UNIT for each in expected),
            "separations": tuple(map(read_ks, separations)),
            "slopes": tuple(map(read_slope, slopes, levels, [rows] * len(slopes))),
        }
    )


def read_errors(words: Words) -> Errors:
    absolute, squared, spread = words[1:].view(np.float64).tolist()
    return Errors(rows=int(words[0]), absolute=absolute, squared=squared, spread=spread)


def pair_counts(steps: Words) -> Words:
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

"""Quartiles, means and standard deviations, each found by a search among public numbers.

No sum is opened, since a sum of squares or an exact mean would give away a suppressed count. Each
step asks only whether a figure is above some number, and the parties' terms for that add up. So
every answer on the way follows from the figure that is found.

Every search takes all its steps, with terms for all the groups, whatever has been suppressed. The
traffic therefore shows nothing of the values.

Against pandas on the pooled table, the mean is within one step and the standard deviation within
two. The step is about 1e-9 of the column's spread. Where the count of missing values is suppressed,
the step is one to six times the spread divided by the group's rows. With a floor of k, fewer than
2k rows lie between a quartile and pandas' own. The two are equal if that is a short number which k
rows of one site share. Nothing is interpolated.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.round_cuts import STEPS, grid_for
from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_party.site.samples import Sample

# Each pass of a search finds one digit in base 4, from three comparisons.
SCALE_DIGITS, FIGURE_DIGITS = 6, 17
LEAST_EXPONENT = -1100  # below that of any double
PRECISION_BITS = 2 * FIGURE_DIGITS - 2  # A figure's step is so many halvings below its scale.

_RANK_BITS = (8 * MAX_POOLED_ROWS).bit_length()
_TERM_BITS = 62
_HEADROOM_BITS = 7  # Each party's term is below twice the rows, and there are 64 parties at most.


class Judge(NamedTuple):
    """Who answers the questions: all the owners together, or one site about its own rows."""

    # Whether the parties' terms add up to more than 0 in every entry along the first axis. The
    # second argument is the bits of the largest sum.
    all_positive: Callable[[NDArray[np.int64], int], NDArray[np.bool_]]
    is_first: bool  # One party adds the constants.


ALONE = Judge(lambda terms, _: np.asarray((terms > 0).all(axis=0)), is_first=True)


@dataclass
class Summary:
    """One numeric column in one group. `summarise` fills in the figures that it may have."""

    sample: Sample  # this party's part
    rows: int  # the whole group's, with or without a value
    dates: bool
    has_quartiles: bool
    has_moments: bool
    is_rounded: bool  # whether the number of its values is suppressed
    pooled: "Summary | None" = None  # of the same column, unless this is that

    quartiles: list[float] = field(default_factory=list)
    scale_exponent: int = 0
    mean: Fraction = Fraction()
    sd: Fraction = Fraction()

    @property
    def centre(self) -> Fraction:
        """A public number that is near the mean."""
        return (
            self.pooled.centre
            if self.pooled and not self.quartiles
            else Fraction(self.quartiles[1])
        )

    @property
    def scale(self) -> Fraction:
        return Fraction(2) ** self.scale_exponent

    @property
    def step(self) -> Fraction:
        """Exact means would show how many rows went into them, by their digits or by their mix.

        So a figure whose count is suppressed is rounded by as much as a usual row moves it.
        """
        if not self.is_rounded:
            return self.scale / (1 << PRECISION_BITS)
        scale = max(self.scale, self.pooled.scale) if self.pooled else self.scale
        return scale / (1 << self.rows.bit_length() - 1)

    @property
    def lowest_mean(self) -> Fraction:
        """A multiple of the step, from which the search for the mean counts."""
        return (self.centre - self.scale) // self.step * self.step

    def term(self, amount: Fraction) -> int:
        """In fixed point, for an amount within a few times the group's rows."""
        return round(amount * (1 << _TERM_BITS - _HEADROOM_BITS - self.rows.bit_length()))


def summarise(summaries: Sequence[Summary], floor: int, judge: Judge) -> None:
    """Gives: each party, its terms of each question. Learns: each party, the figures."""
    if not summaries:
        return
    _find_quartiles(summaries, floor, judge)
    first = int(judge.is_first)

    def exceeds_scale(summary: Summary) -> Callable[[int], int]:
        squares = summary.sample.squares_about(summary.centre)
        return lambda n: _excess(summary, squares, Fraction(4) ** (LEAST_EXPONENT + n - 1), 0)

    for summary, n in _largest(summaries, exceeds_scale, SCALE_DIGITS, judge):
        summary.scale_exponent = LEAST_EXPONENT + n

    def exceeds_mean(summary: Summary) -> Callable[[int], int]:
        sample, scale, step = summary.sample, summary.scale, summary.step
        own = (sample.mean - summary.centre) / scale
        start, stride = (summary.lowest_mean - step / 2 - summary.centre) / scale, step / scale
        # The mean is within one scale of the centre, so a probe further off need not be exact.
        return lambda n: summary.term(sample.rows * (own - _within(start + n * stride, 2)))

    for summary, n in _largest(summaries, exceeds_mean, FIGURE_DIGITS, judge):
        summary.mean = summary.lowest_mean + n * summary.step

    def exceeds_sd(summary: Summary) -> Callable[[int], int]:
        squares, half = summary.sample.squares_about(summary.mean), summary.step / 2
        return lambda n: _excess(summary, squares, ((2 * n - 1) * half) ** 2, first)

    for summary, n in _largest(summaries, exceeds_sd, FIGURE_DIGITS, judge):
        summary.sd = n * summary.step


def as_float(number: Fraction) -> float:
    return float(_within(number, sys.float_info.max))


def _within(number: Fraction, size: float) -> Fraction:
    return min(max(number, -Fraction(size)), Fraction(size))


def _excess(summary: Summary, squares: Fraction, probe: Fraction, fewer: int) -> int:
    """This party's term of: the sum of squares, over the rows less `fewer`, exceeds the probe.

    No party's squares are negative, so one that settles the answer alone may stop at that.
    """
    ratio = min(squares / probe, Fraction(summary.rows + 1))
    return summary.term(ratio - summary.sample.rows + fewer)


def _largest(
    summaries: Sequence[Summary],
    question: Callable[[Summary], Callable[[int], int]],
    digits: int,
    judge: Judge,
) -> list[tuple[Summary, int]]:
    """For each summary with moments, the largest whole number whose terms are positive, or 0."""
    asked = {n: question(each) for n, each in enumerate(summaries) if each.has_moments}
    found = dict.fromkeys(asked, 0)
    for shift in range(2 * digits - 2, -1, -2):
        terms = np.zeros((1, len(summaries), 3), np.int64)
        for n, term in asked.items():
            terms[0, n] = [term(found[n] + (digit << shift)) for digit in (1, 2, 3)]
        answers = judge.all_positive(terms, _TERM_BITS).sum(axis=-1).tolist()
        found = {n: number + (answers[n] << shift) for n, number in found.items()}
    return [(summaries[n], number) for n, number in found.items()]


class Descent:
    """One quartile's way down the public tree of round numbers that binning uses.

    It moves into the half of its cell that has the quartile, if that half has enough rows. Where it
    stops, the cell's candidate stands for the quartile. Nobody learns whether that is because the
    two are equal, or because few rows lie between them.
    """

    def __init__(self, *, dates: bool) -> None:
        self._grid = grid_for(dates=dates)
        self.start, self.candidate, self.end = -math.inf, 0.0, math.inf
        self.has_stopped = False

    def halves(self) -> list[tuple[float, float | None, float]]:
        """The lower and the upper, each with its ends and its own candidate between them."""
        ends = [(self.start, self.candidate), (self.candidate, self.end)]
        return [(start, self._grid(start, end), end) for start, end in ends]

    def learn(self, are_entered: Sequence[bool]) -> None:
        for (start, candidate, end), is_entered in zip(self.halves(), are_entered, strict=True):
            if is_entered and candidate is not None:
                self.start, self.candidate, self.end = start, candidate, end
                return
        self.has_stopped = True


def _find_quartiles(summaries: Sequence[Summary], floor: int, judge: Judge) -> None:
    descents = {
        n: [Descent(dates=each.dates) for _ in range(3)]
        for n, each in enumerate(summaries)
        if each.has_quartiles
    }
    for _ in range(STEPS):
        terms = np.zeros((2, len(summaries), 3, 2), np.int64)
        going = {n: own for n, own in descents.items() if not all(d.has_stopped for d in own)}
        for n, own in going.items():
            terms[:, n] = _quartile_terms(summaries[n].sample, own, floor, int(judge.is_first))
        answers = judge.all_positive(terms, _RANK_BITS)
        for n, own in going.items():
            for descent, are_entered in zip(own, answers[n].tolist(), strict=True):
                descent.learn(are_entered)
    for n, own in descents.items():
        summaries[n].quartiles = [descent.candidate for descent in own]


def _quartile_terms(
    sample: Sample, descents: Sequence[Descent], floor: int, first: int
) -> NDArray[np.int64]:
    """(2, quartiles, halves): that the half has enough rows, and that it has the quartile.

    A half has enough if one party has `floor` rows in it, or all have twice that. So a party
    learns either nothing of the others' rows there, or that they are `floor` or more.

    Quartile j lies between the two values whose ranks, from 0, are next to j * (rows - 1) / 4.
    A half has it if it has both.
    """
    points = np.array([(each.start, each.candidate, each.end) for each in descents]).T
    probes = np.stack([points, np.where(np.isinf(points), points, np.nextafter(points, np.inf))])
    ranks = sample.ranks(probes.ravel()).reshape(probes.shape)
    (_, below, below_end), (up_to_start, up_to, _) = ranks
    inside = np.stack([below - up_to_start, below_end - up_to], axis=-1)
    enough = np.where(inside >= floor, 2 * floor, inside) - first * (2 * floor - 1)

    quarters = np.arange(1, 4)
    rank = quarters * (sample.rows - first)
    has_it = np.stack([4 * below - rank - 3 * first, rank - 4 * up_to + first], axis=-1)
    is_open = [[half[1] is not None for half in each.halves()] for each in descents]
    return np.stack([enough, has_it * is_open])

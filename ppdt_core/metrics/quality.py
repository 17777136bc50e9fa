"""How good a model's predictions are, worked out from the sums of its tally."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from statistics import NormalDist, fmean
from typing import Any, ClassVar, NamedTuple

from ppdt_core.settings import Settings

_Z = NormalDist().inv_cdf(0.975)
_STEPS = 1 << 20  # in the search for an interval's ends


Interval = tuple[float, float]  # at 95%


class Slope(Settings):
    """Of the logistic regression of having a class on the log odds of its score."""

    value: float
    error: float  # its standard error, if each row is another person


class ClassFigures(NamedTuple):
    """Of one class against the rest. These are the names in JSON too."""

    events: int | None = None  # the rows that have the class
    ks: float | None = None
    calibration_slope: float | None = None
    calibration_slope_interval: Interval | None = None
    observed_expected: float | None = None
    observed_expected_interval: Interval | None = None


class Totals(Settings):
    """Over some held-out rows. Each tuple has an entry for each of `scored_classes`."""

    # The name of each figure in JSON and Python, and its heading in a table.
    HEADINGS: ClassVar = {"auc": "AUC", "log_loss": "log loss", "accuracy": "accuracy"}

    rows: int
    correct: int
    loss: float
    members: tuple[int, ...]  # the rows that have the class
    aucs: tuple[float | None, ...]  # of the class against the rest, unless it is too rare to score
    design_effect: float = 1.0  # multiplies the AUC's variance, where people have several rows
    # An earlier round of boosting has none of the next four, and nor has an old stored evaluation.
    squared: float | None = None  # the rows times the Brier score, which is rounded
    expected: tuple[float, ...] = ()  # the sum of the scores
    separations: tuple[float | None, ...] = ()  # Kolmogorov and Smirnov's statistic
    slopes: tuple[Slope | None, ...] = ()
    # A site's, when some site has only a few rows of a class. `members` are then rough, and only
    # the `rows` and `aucs` are given besides. See `Tally.rough_totals`.
    is_rough: bool = False

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.rows if self.rows and not self.is_rough else None

    @property
    def log_loss(self) -> float | None:
        return self.loss / self.rows if self.rows and not self.is_rough else None

    @property
    def brier(self) -> float | None:
        return self.squared / self.rows if self.rows and self.squared is not None else None

    @property
    def event(self) -> int:
        """The position among all classes of the rarest that has an AUC, or the later of equals."""
        if len(self.members) == 1:
            return int(2 * self.members[0] <= self.rows)
        return min(
            reversed(range(len(self.members))),
            key=lambda place: (self.aucs[place] is None, self.members[place]),
        )

    def of_class(self, position: int) -> ClassFigures:
        """For a position among all classes. The first of two mirrors the second."""
        if self.is_rough:
            return ClassFigures()
        is_mirrored = len(self.members) == 1 and position == 0
        place = position if len(self.members) > 1 else 0
        events = self.rows - self.members[place] if is_mirrored else self.members[place]
        if not self.expected:
            return ClassFigures(events)
        found = ClassFigures(events, self.separations[place])
        if slope := self.slopes[place]:
            margin = _Z * slope.error * math.sqrt(self.design_effect)
            ends = slope.value - margin, slope.value + margin
            found = found._replace(calibration_slope=slope.value, calibration_slope_interval=ends)
        if expected := self.rows - self.expected[place] if is_mirrored else self.expected[place]:
            low, high = share_interval(events, self.rows, self.design_effect)
            ends = low * self.rows / expected, high * self.rows / expected
            found = found._replace(
                observed_expected=events / expected, observed_expected_interval=ends
            )
        return found

    @property
    def auc(self) -> float | None:
        known = [each for each in self.aucs if each is not None]
        return fmean(known) if known else None

    def auc_interval(
        self, sites: Sequence["Totals"] = (), *, has_folds: bool = False
    ) -> tuple[float, float] | None:
        """At 95%. Of several classes it is the mean of their ends, which errs on the wide side.

        Ranking within random folds hardly changes the variance. `sites` can differ in their
        classes, and so have far fewer pairs to rank.

        Each of two folds trains the other's model, so a chance likeness between them counts twice.
        That doubles the variance for a model that knows nothing, and adds less for any other.
        """
        ends, z = [], _Z * math.sqrt(self.design_effect * (2 if has_folds else 1))
        for place, auc in enumerate(self.aucs):
            sizes = [
                (each.members[place], each.rows - each.members[place]) for each in sites or [self]
            ]
            if not any(members * others for members, others in sizes):  # all are rough, and small
                sizes = [(self.members[place], self.rows - self.members[place])]
            if auc is not None:
                ends.append((_lower_end(auc, sizes, z), 1 - _lower_end(1 - auc, sizes, z)))
        return (fmean(low for low, _ in ends), fmean(high for _, high in ends)) if ends else None

    def unscored(self, classes: Sequence[str]) -> list[str]:
        """The classes that the mean AUC leaves out. Two classes have no mean."""
        if len(classes) <= 2:
            return []
        return [name for name, auc in zip(classes, self.aucs, strict=True) if auc is None]

    def as_json(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in ("rows", *self.HEADINGS)}

    def site_json(self, event: int) -> dict[str, Any]:
        """All of a site's figures, where the event is the class at this position."""
        more = {"auc_interval": self.auc_interval(), "brier": self.brier}
        return {**self.as_json(), **more, **self.of_class(event)._asdict()}


class Errors(Settings):
    """Of a regression, over some held-out rows."""

    HEADINGS: ClassVar = {"rmse": "RMSE", "mae": "MAE", "r2": "R2"}

    rows: int
    absolute: float  # the sum of the errors' sizes
    squared: float  # the sum of their squares
    # `rows` times the `squared` of a model that knows nothing. That predicts the mean outcome: in a
    # validation, the mean of the other folds. It is 0 if there is no error, because it would then
    # not follow from the figures.
    spread: float

    @property
    def loss(self) -> float:
        return self.squared

    @property
    def rmse(self) -> float | None:
        return math.sqrt(self.squared / self.rows) if self.rows else None

    @property
    def mae(self) -> float | None:
        return self.absolute / self.rows if self.rows else None

    @property
    def r2(self) -> float | None:
        if self.rows < 2:
            return None
        if not self.spread:
            return 0.0 if self.squared else 1.0
        return 1 - self.squared * self.rows / self.spread

    def as_json(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in ("rows", *self.HEADINGS)}


class Band(Settings):
    """The held-out rows whose score for one class lies between two bounds."""

    low: float
    high: float
    rows: int
    members: int  # those that have the class
    predicted: float  # their mean score

    @property
    def observed(self) -> float:
        return self.members / self.rows

    def mirrored(self) -> "Band":
        """For the other of two classes."""
        low, high = round(1 - self.high, 6), round(1 - self.low, 6)
        members, predicted = self.rows - self.members, 1 - self.predicted
        return Band(low=low, high=high, rows=self.rows, members=members, predicted=predicted)


class Decile(Settings):
    """About a tenth of the held-out rows, by their score for one class."""

    rows: int
    members: int
    predicted: float  # their mean score

    def mirrored(self) -> "Decile":
        """For the other of two classes."""
        members, predicted = self.rows - self.members, 1 - self.predicted
        return Decile(rows=self.rows, members=members, predicted=predicted)


class Cutoff(NamedTuple):
    """What comes of flagging every row whose score reaches the threshold."""

    threshold: float
    flagged: int
    precision: float
    recall: float | None
    false_positive_rate: float | None


class Scores(Settings):
    totals: Totals
    bands: tuple[tuple[Band, ...], ...]  # for each of `scored_classes`, ascending
    deciles: tuple[tuple[Decile, ...], ...] = ()  # likewise, but the highest scores come first

    def deciles_of(self, position: int) -> Sequence[Decile]:
        """For a position among all classes."""
        if len(self.deciles) != 1:
            return self.deciles[position] if self.deciles else ()
        return self.deciles[0] if position else [each.mirrored() for each in self.deciles[0][::-1]]

    def by_class(self, classes: Sequence[str]) -> dict[str, tuple[float | None, Sequence[Band]]]:
        """Each class's AUC and bands."""
        found = list(zip(self.totals.aucs, self.bands, strict=True))
        if len(classes) == 2:
            found.insert(0, (found[0][0], tuple(b.mirrored() for b in reversed(self.bands[0]))))
        return dict(zip(classes, found, strict=True))


def cutoffs(bands: Sequence[Band]) -> list[Cutoff]:
    """At each band's lower bound, ascending."""
    rows = list(accumulate(band.rows for band in reversed(bands)))[::-1]
    members = list(accumulate(band.members for band in reversed(bands)))[::-1]
    return [
        Cutoff(
            band.low,
            flagged,
            hits / flagged,
            hits / members[0] if members[0] else None,
            (flagged - hits) / (rows[0] - members[0]) if rows[0] > members[0] else None,
        )
        for band, flagged, hits in zip(bands, rows, members, strict=True)
    ]


def share_interval(members: int, rows: int, design_effect: float = 1) -> Interval:
    """Wilson's interval for the share of rows that have a class. It holds for none or all too."""
    share, pull = members / rows, _Z**2 * design_effect / rows
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return min(max(centre - margin, 0), share), max(min(centre + margin, 1), share)


def _lower_end(auc: float, sizes: Sequence[tuple[int, int]], z: float) -> float:
    """The least true AUC that is within `z` of its own standard errors of the one found.

    The variance is Hanley and McNeil's, with both classes at their mean size where they differ in
    it. Taken at the AUC found instead, it would give a perfect result an interval of no width.

    `sizes` has the members and the others of each group within which rows were ranked.
    """
    pairs = sum(members * others for members, others in sizes)
    mean_size = sum(members * others * (members + others) / 2 for members, others in sizes) / pairs

    def is_plausible(step: int) -> bool:
        true = step / _STEPS
        shape = (1 - true) / (2 - true) + true / (1 + true)
        spread = true * (1 - true) * (1 + (mean_size - 1) * shape)
        return auc - true <= z * math.sqrt(spread / pairs)

    return bisect_left(range(_STEPS), True, hi=int(auc * _STEPS), key=is_plausible) / _STEPS

"""The gain from joining: the joint model against a lesser one, on the same rows and folds.

The gain is a weighted mean of the folds' paired differences, and its interval comes from how much
those differ. A person's rows share a fold, so it needs no allowance for them. This file works in
the clear, and ppdt_party/figures/shared_gain.py does the same on shares.

Few folds make the interval wide. Its margin is 18 standard errors with 2 folds, 3.9 with 5 and 3.2
with 10. The gain and the folds' spread are each rounded to 0.0001. Given the AUC's steps, the gain
is scikit-learn's to 0.0001, and with three folds or more the interval's ends are to 0.0006.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.metrics.tally import AnyTally, ErrorTally, Tally, least_to_score, pair_counts
from ppdt_core.settings import Settings
from ppdt_core.text import printable

GAIN_UNIT = 10_000  # A gain is opened only as finely as it is printed.
# The folds train each other's models, so their differences are more alike than independent ones.
# `Totals.auc_interval` doubles its variance for the same reason.
_DEPENDENCE = 2


class Gain(Settings):
    """What the rows or columns of the `added` parties give. Above 0, the joint model is better."""

    added: tuple[str, ...]
    is_regression: bool
    folds: int
    # Both are in `GAIN_UNIT`s. The first is of the AUCs or, in a regression, of the two sums of
    # squared errors as a share of their total. The second is the length of the folds' residuals.
    difference: int
    spread: int

    @classmethod
    def read(
        cls, words: NDArray[np.uint64], added: Sequence[str], folds: int, *, is_regression: bool
    ) -> Self | None:
        """From what `gain_words` or its twin on shares gives. None if no class has an AUC."""
        is_known, difference, spread = words.view(np.int64).tolist()
        if not is_known:
            return None
        return cls(
            added=tuple(added),
            is_regression=is_regression,
            folds=folds,
            difference=difference,
            spread=spread,
        )

    @property
    def value(self) -> float:
        """The rise in AUC. In a regression, the share by which the RMSE falls."""
        return self._as_shown(self.difference)

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%, by Student's t over the folds."""
        error = self.spread * math.sqrt(_DEPENDENCE * self.folds / (self.folds - 1))
        margin = _student(self.folds - 1) * error
        return self._as_shown(self.difference - margin), self._as_shown(self.difference + margin)

    def as_json(self) -> dict[str, Any]:
        measure = "rmse_reduction" if self.is_regression else "auc"
        return {
            "added": self.added,
            "measure": measure,
            "value": self.value,
            "interval": self.interval,
        }

    def __str__(self) -> str:
        low, high = self.interval
        if self.is_regression:
            figure = f"RMSE lower by {self.value:.2%} (95%: {low:.2%} to {high:.2%})"
        else:
            figure = f"AUC {self.value:+.4f} (95%: {low:+.4f} to {high:+.4f})"
        verdict = "The difference could be chance."
        if low > 0 or high < 0:
            verdict = f"The joint model is {'better' if low > 0 else 'worse'}."
        elif low == high:
            verdict = "The two models do equally well in every fold."
        names = printable(", ".join(self.added))
        return f"Gain from the data of {names}, on the same rows and folds: {figure}. {verdict}"

    def _as_shown(self, difference: float) -> float:
        if not self.is_regression:
            return min(max(difference / GAIN_UNIT, -1), 1)
        share = min(max(difference, 1 - GAIN_UNIT), GAIN_UNIT) / GAIN_UNIT
        return 1 - math.sqrt((1 - share) / (1 + share))


def gain_words(differences: NDArray[np.float64], sizes: NDArray[np.float64]) -> NDArray[np.uint64]:
    """Whether there is a gain, and its `difference` and `spread`, from (classes, folds) sums.

    A class's gain is its `differences` over its `sizes`. A fold's residual is what it adds to that
    beyond its due, as in the variance of any ratio of two sums. Several classes give their mean.
    """
    if not len(sizes):
        return np.zeros(3, np.uint64)
    whole = sizes.sum(axis=1, keepdims=True)
    whole = np.where(whole > 0, whole, 1)
    parts = differences / whole
    residuals = (parts - sizes / whole * parts.sum(axis=1, keepdims=True)).mean(axis=0)
    difference = round(parts.sum(axis=1).mean() * GAIN_UNIT)
    return np.array([1, difference, round(math.hypot(*residuals) * GAIN_UNIT)]).view(np.uint64)


def gain_of_tallies(
    joint: AnyTally,
    joint_classes: Sequence[str],
    alone: AnyTally,
    own_classes: Sequence[str],
    added: Sequence[str],
) -> Gain | None:
    """None unless both models were scored on the same rows of each fold, and have a figure."""
    if isinstance(joint, ErrorTally) and isinstance(alone, ErrorTally):
        if [rows for rows, _ in joint.folds] != [rows for rows, _ in alone.folds]:
            return None
        ours, theirs = (np.array([each.squared_by_fold], np.float64) for each in (joint, alone))
        words = gain_words(theirs - ours, theirs + ours)
        return Gain.read(words, added, len(joint.folds), is_regression=True)
    assert isinstance(joint, Tally)
    assert isinstance(alone, Tally)
    with_all, with_own = _by_class(joint, joint_classes), _by_class(alone, own_classes)
    differences, sizes = [], []
    for name in filter(with_own.__contains__, with_all):
        (members, wins, pairs), (_, own_wins, own_pairs) = with_all[name], with_own[name]
        if not np.array_equal(pairs, own_pairs):
            return None
        fewest = min(members.sum(), int(joint.confusion[:-1].sum()) - members.sum())
        if pairs.any() and fewest >= least_to_score(joint.classes):
            differences.append(wins - own_wins)
            sizes.append(pairs)
    words = gain_words(np.array(differences), np.array(sizes))
    return Gain.read(words, added, len(joint.folds), is_regression=False)


def _by_class(tally: Tally, classes: Sequence[str]) -> dict[str, NDArray[np.float64]]:
    """Each class's members, wins and pairs in each fold.

    A site may have fewer classes than all the sites, and may spell them in another letter case.
    """
    by_class = list(np.stack([pair_counts(each) for each in tally.folds], axis=2).swapaxes(0, 1))
    if len(classes) == 2:  # The first class has the second's AUC, and the other rows as members.
        first = by_class[0].copy()
        first[0] = [steps[0].sum() - steps[1].sum() for steps in tally.folds]
        by_class.insert(0, first)
    folded = [name.casefold() for name in classes]
    names = folded if len(set(folded)) == len(folded) else classes
    return {name: each.astype(np.float64) for name, each in zip(names, by_class, strict=True)}


def _student(freedom: int) -> float:
    """The 97.5% point of Student's t. The angle atan(t / sqrt(freedom)) has a simple density."""
    angles = np.linspace(0, math.pi / 2, 1 << 12)
    density = np.cos(angles) ** (freedom - 1)
    within = np.cumsum([0, *(density[1:] + density[:-1])])
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * within[-1], within, angles))

"""A small chart of one column's effect on the scores: a staircase, or bars for categories."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.exports.wording import shortened
from ppdt_core.model.schema import NominalFeature, NumericFeature
from ppdt_core.reports.effects import Effect
from ppdt_core.reports.rendering import View
from ppdt_core.text import printable, signed_text

_MOST_SERIES, _MOST_BARS = 4, 10
_MISSING_SLOT = -1

# Sizes and positions, in pixels.
_WIDTH, _STEPS_HEIGHT = 360, 190
_STEPS_LEFT, _STEPS_RIGHT, _STEPS_TOP, _STEPS_BOTTOM = 36, 300, 8, 166
_MISSING_X = 334
_BARS_LEFT, _BARS_RIGHT = 150, 342
_HALF_A_CHARACTER = 3.3


@dataclass(frozen=True)
class EffectFigure:
    column: str
    legend: Mapping[str, str]  # each drawn score's colour; empty if the model has only one score
    chart: View


class _Series(NamedTuple):
    """What the column adds to one of the model's scores, in each slot of an `Effect`."""

    name: str
    colour: str
    scores: NDArray[np.float64]
    is_amount: bool  # in the unit of a regression's outcome, which may be of any size

    def text(self, score: float) -> str:
        return signed_text(score, digits=3) if self.is_amount else f"{score:+.2f}"


class _Mark(NamedTuple):
    """A grid line on the axis of the scores."""

    at: float
    text: str
    is_zero: bool


class _Scale(NamedTuple):
    """Maps the scores from `-limit` to `limit` to the pixels from `start` to `end`."""

    limit: float
    start: float
    end: float

    def pixel(self, score: float) -> float:
        return self.start + (self.end - self.start) * (self.limit + score) / (2 * self.limit)

    def marks(self) -> list[_Mark]:
        return [
            _Mark(self.start, f"-{_limit_text(self.limit)}", is_zero=False),
            _Mark(self.pixel(0), "0", is_zero=True),
            _Mark(self.end, f"+{_limit_text(self.limit)}", is_zero=False),
        ]


class _Tick(NamedTuple):
    x: float
    text: str
    text_x: float


class _Staircase(NamedTuple):
    colour: str
    first_y: float
    steps: list[tuple[float, float]]  # a threshold's x, and the y from there on
    tooltip: str
    missing_y: float
    missing_tooltip: str


class _Bar(NamedTuple):
    x: float
    y: float
    width: float
    colour: str
    tooltip: str


class _Row(NamedTuple):
    text: str
    middle: float
    bars: list[_Bar]


def effect_figure(
    effect: Effect, colours: Mapping[str, str], *, is_amount: bool = False
) -> EffectFigure:
    """`colours` gives the name and the colour of each of the model's scores, in their order."""
    limit = _limit(float(np.abs(effect.scores).max()), is_amount=is_amount)
    names = list(colours)
    moved_most = np.argsort(-np.ptp(effect.scores, axis=1), kind="stable")[:_MOST_SERIES]
    series = [
        _Series(names[k], colours[names[k]], effect.scores[k], is_amount)
        for k in sorted(moved_most.tolist())
    ]

    feature = effect.feature
    if isinstance(feature, NominalFeature):
        chart = _bar_chart(_categories_to_draw(feature, series, limit), series, limit)
    elif feature.bins:
        chart = _step_chart(feature, series, limit)
    else:  # The trees only ask whether the value is missing.
        chart = _bar_chart([("known", 0), ("missing", _MISSING_SLOT)], series, limit)
    legend = {each.name: each.colour for each in series} if len(colours) > 1 else {}
    return EffectFigure(feature.name, legend, chart)


def _limit(largest: float, *, is_amount: bool) -> float:
    """The end of the axis: log odds rounded up to a half, or an amount rounded up to one digit."""
    step = 10.0 ** math.floor(math.log10(largest)) if is_amount and largest > 1e-300 else 0.5
    return max(math.ceil(largest / step), 1) * step


def _limit_text(limit: float) -> str:
    """Short enough for the margin beside the axis."""
    for size, suffix in ((1e3, "k"), (1e6, "M")):
        if size <= limit < 1000 * size:
            return f"{limit / size:g}{suffix}"
    if 0.01 <= limit < 1000:
        return f"{limit:g}"
    digit, exponent = f"{limit:.0e}".split("e")
    return f"{digit}e{int(exponent)}"


def _step_chart(feature: NumericFeature, series: Sequence[_Series], limit: float) -> View:
    scale = _Scale(limit, start=_STEPS_BOTTOM, end=_STEPS_TOP)
    positions = _threshold_positions(feature)
    staircases = []
    for each in series:
        *known, missing = each.scores.tolist()
        staircases.append(
            _Staircase(
                colour=each.colour,
                first_y=scale.pixel(known[0]),
                steps=list(zip(positions, map(scale.pixel, known[1:]), strict=True)),
                tooltip=f"{each.name}: from {each.text(min(known))} to {each.text(max(known))}",
                missing_y=scale.pixel(missing),
                missing_tooltip=f"{each.name}, if missing: {each.text(missing)}",
            )
        )
    return View(
        "charts/steps.svg",
        width=_WIDTH,
        height=_STEPS_HEIGHT,
        left=_STEPS_LEFT,
        right=_STEPS_RIGHT,
        bottom=_STEPS_BOTTOM,
        missing_x=_MISSING_X,
        score_marks=scale.marks()[::-1],  # from the top down
        ticks=_ticks(feature, positions),
        staircases=staircases,
    )


def _threshold_positions(feature: NumericFeature) -> list[float]:
    """Each threshold's x. Room is left on both sides for the first and the last step."""
    halves = feature.edges / 2  # The difference of two whole thresholds could overflow.
    span = halves[-1] - halves[0]
    shares = (halves - halves[0]) / span if span else np.full(len(halves), 0.5)
    width = _STEPS_RIGHT - _STEPS_LEFT
    return [_STEPS_LEFT + width * (0.08 + 0.84 * share) for share in shares.tolist()]


def _ticks(feature: NumericFeature, positions: Sequence[float]) -> list[_Tick]:
    """A tick for each threshold whose text does not run into the one before it."""
    ticks = []
    free_from = 0.0
    for edge, x in enumerate(positions):
        text = _threshold_text(feature, edge)
        half_width = _HALF_A_CHARACTER * len(text)
        if x - half_width >= free_from:
            # The last text may have to move left, to keep clear of the word "missing".
            ticks.append(_Tick(x, text, text_x=min(x, _STEPS_RIGHT + 8 - half_width)))
            free_from = x + half_width + 14
    return ticks


def _threshold_text(feature: NumericFeature, edge: int) -> str:
    if feature.dates:
        spans_days = np.ptp(feature.edges) > 3
        moment = feature.text(edge)
        return moment[: len("YYYY-MM-DD")] if spans_days else moment
    number = float(feature.edges[edge])
    if 0 < np.ptp(feature.edges / 2) < abs(number) / 1000:
        return feature.text(edge)  # Four digits would make the thresholds look alike.
    return f"{number:,.0f}" if 1e4 <= abs(number) < 1e9 else f"{number:.4g}"


def _categories_to_draw(
    feature: NominalFeature, series: Sequence[_Series], limit: float
) -> list[tuple[str, int]]:
    """A label and a slot for the categories that move a score most, and then for a missing value.

    If there are too many categories, those with equal scores share a row. The rows are sorted by
    the first score, from the highest down.
    """
    known = np.array([each.scores[:-1] for each in series])  # (series, categories)
    if feature.bins <= _MOST_BARS:
        slots = np.arange(feature.bins)
        sizes = np.ones(feature.bins, np.intp)
    else:
        rounded = (known / limit).round(9)
        _, slots, sizes = np.unique(rounded, axis=1, return_index=True, return_counts=True)
    kept = np.argsort(-np.abs(known[:, slots]).max(axis=0), kind="stable")[:_MOST_BARS]
    kept = kept[np.argsort(-known[0, slots[kept]], kind="stable")]
    rows = [
        (feature.values[slot] if size == 1 else f"({size:,} others)", slot)
        for slot, size in zip(slots[kept].tolist(), sizes[kept].tolist(), strict=True)
    ]
    return [*rows, ("(missing or unseen)", _MISSING_SLOT)]


def _bar_chart(
    labelled_slots: Sequence[tuple[str, int]], series: Sequence[_Series], limit: float
) -> View:
    scale = _Scale(limit, start=_BARS_LEFT, end=_BARS_RIGHT)
    thickness = max(10 // len(series), 5)
    row_height = thickness * len(series) + 7
    rows = []
    for number, (label, slot) in enumerate(labelled_slots):
        top = number * row_height
        bars = []
        for position, each in enumerate(series):
            score = float(each.scores[slot])
            bars.append(
                _Bar(
                    x=scale.pixel(min(score, 0)),
                    y=top + 3.5 + position * thickness,
                    width=max(abs(scale.pixel(score) - scale.pixel(0)), 1),
                    colour=each.colour,
                    tooltip=f"{label}: {each.text(score)} for {each.name}",
                )
            )
        rows.append(_Row(shortened(printable(label), 22), top + row_height / 2, bars))
    bottom = row_height * len(rows)
    return View(
        "charts/bars.svg",
        width=_WIDTH,
        height=bottom + 22,
        left=_BARS_LEFT,
        bottom=bottom,
        thickness=thickness,
        score_marks=scale.marks(),
        rows=rows,
    )

"""Two kinds of chart: dots and a line between two axes, and intervals listed by name."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple, Self

from ppdt_core.exports.wording import shortened
from ppdt_core.metrics.quality import Interval
from ppdt_core.reports.placement import text_width
from ppdt_core.reports.rendering import View
from ppdt_core.text import printable

_FONT, _LINE_HEIGHT = 12, 14
_TOP, _RIGHT, _BELOW = 46, 18, 42  # the margins around a plot's frame
_LIST_WIDTH, _NAME_WIDTH, _GAP = 700, 190, 18


class Axis(NamedTuple):
    title: str
    marks: Sequence[float]  # evenly spaced, from one end to the other

    @classmethod
    def around(cls, title: str, values: Sequence[float], *, is_whole: bool = False) -> Self:
        """An axis with at most seven round marks, which covers the values."""
        low, high = min(values), max(values)
        if high - low <= abs(high) * 1e-6:
            low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
        least = max((high - low) / 5, 1 if is_whole else 0)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(k * power for k in (1, 2, 5, 10) if k * power >= least * (1 - 1e-9))
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(title, [k * step for k in range(first, last + 1)])

    def share(self, value: float) -> float:
        return (value - self.marks[0]) / (self.marks[-1] - self.marks[0])

    def texts(self) -> list[str]:
        return [f"{mark:,.8g}" for mark in self.marks]


class Dot(NamedTuple):
    x: float
    y: float
    text: str
    interval: Interval | None = None  # of y
    is_ringed: bool = False


class Estimate(NamedTuple):
    """One row of a forest plot."""

    name: str
    counts: Sequence[str]
    value: float | None
    interval: Interval | None
    text: str
    is_overall: bool = False


def plot(
    *,
    title: str,
    subtitle: str,
    across: Axis,
    up: Axis,
    dots: Sequence[Dot],
    line: Sequence[tuple[float, float]] = (),
    has_diagonal: bool = False,
    size: tuple[int, int] = (270, 270),
) -> View:
    """Without a `line`, one is drawn from dot to dot."""
    wide, high = size
    left = 30 + max(text_width(text, _FONT) for text in up.texts())

    def x_of(value: float) -> float:
        return left + wide * across.share(value)

    def y_of(value: float) -> float:
        return _TOP + high * (1 - up.share(value))

    def placed(dot: Dot) -> Dot:
        ends = dot.interval and (y_of(dot.interval[0]), y_of(dot.interval[1]))
        return dot._replace(x=x_of(dot.x), y=y_of(dot.y), interval=ends)

    return View(
        "charts/plot.svg",
        width=left + wide + _RIGHT,
        height=_TOP + high + _BELOW,
        left=left,
        top=_TOP,
        right=left + wide,
        bottom=_TOP + high,
        title=title,
        heading=_cut(title, wide + _RIGHT, _FONT + 2),
        subtitle=subtitle,
        across=across.title,
        up=up.title,
        x_marks=list(zip(map(x_of, across.marks), across.texts(), strict=True)),
        y_marks=list(zip(map(y_of, up.marks), up.texts(), strict=True)),
        has_diagonal=has_diagonal,
        dots=list(map(placed, dots)),
        line=[(x_of(x), y_of(y)) for x, y in line or [(dot.x, dot.y) for dot in dots]],
    )


def forest_plot(
    *,
    title: str,
    headings: Sequence[str],
    estimates: Sequence[Estimate],
    axis: Axis,
    reference: float | None,
) -> View:
    """`headings` are of the names, of each of the counts, and of the estimates' texts."""
    names = [_wrapped(each.name) for each in estimates]
    edge = 8 + max(text_width(line, _FONT) for lines in [*names, headings[:1]] for line in lines)
    count_edges = []
    for column in zip(headings[1:-1], *(each.counts for each in estimates), strict=True):
        edge += _GAP + max(text_width(text, _FONT) for text in column)
        count_edges.append(edge)
    texts = [headings[-1], *(each.text for each in estimates)]
    left = edge + 1.5 * _GAP
    right = _LIST_WIDTH - 1.5 * _GAP - max(text_width(text, _FONT) for text in texts)

    def x_of(value: float) -> float:
        return left + (right - left) * axis.share(value)

    rows, y = [], float(_TOP + 6)
    for estimate, lines in zip(estimates, names, strict=True):
        height = 8 + _LINE_HEIGHT * len(lines)
        at = None if estimate.value is None else x_of(estimate.value)
        ends = estimate.interval and tuple(map(x_of, estimate.interval))
        rows.append((estimate, lines, y, y + height / 2, at, ends))
        y += height
    marks = list(zip(map(x_of, axis.marks), axis.texts(), strict=True))
    is_crowded = sum(text_width(text, _FONT) + 6 for _, text in marks) > right - left
    return View(
        "charts/forest.svg",
        width=_LIST_WIDTH,
        height=y + _BELOW,
        left=left,
        right=right,
        top=_TOP + 6,
        bottom=y,
        line_height=_LINE_HEIGHT,
        title=title,
        headings=headings,
        count_edges=count_edges,
        rows=rows,
        across=axis.title,
        marks=marks[::2] if is_crowded else marks,
        reference=None if reference is None else x_of(reference),
    )


def _cut(text: str, width: float, size: float) -> str:
    text = printable(text)
    cuts = (shortened(text, limit) for limit in range(min(len(text), 80), 3, -1))
    return next((each for each in cuts if text_width(each, size) <= width), text)


def _wrapped(name: str) -> list[str]:
    """A name is never cut short, since two sites could then look alike."""
    name = printable(name)
    tries = (textwrap.wrap(name, letters) for letters in range(40, 8, -1))
    return next(
        lines for lines in tries if all(text_width(line, _FONT) <= _NAME_WIDTH for line in lines)
    ) or [""]

"""A small picture of each column's effect on the scores."""

import math
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from ppdt_core.exports.colours import LINE, MUTED, colour
from ppdt_core.exports.wording import shortened
from ppdt_core.learning.boosting import scored_classes
from ppdt_core.model.schema import NominalFeature, NumericFeature
from ppdt_core.reports.effects import Effect
from ppdt_core.reports.markup import element, swatch
from ppdt_core.text import printable

_WIDTH, _HEIGHT = 360, 190
_MOST_CLASSES, _MOST_BARS = 4, 10
_PLOT_LEFT, _PLOT_RIGHT, _PLOT_TOP, _PLOT_BOTTOM, _MISSING_AT = 36, 300, 8, 166, 334
_BARS_LEFT, _BARS_RIGHT = 150, 346

_Series = Sequence[tuple[str, str, NDArray[np.float64]]]  # a class, its colour and its scores


def charts(effects: Sequence[Effect], classes: Sequence[str]) -> Element:
    return element("div", *(_chart(each, classes) for each in effects), class_="charts")


def _chart(effect: Effect, classes: Sequence[str]) -> Element:
    limit = max(math.ceil(2 * np.abs(effect.scores).max()) / 2, 0.5)
    feature, scored = effect.feature, scored_classes(len(classes))
    moved_most = np.argsort(-np.ptp(effect.scores, axis=1), kind="stable")[:_MOST_CLASSES]
    series = [
        (classes[scored[k]], colour(scored[k]), effect.scores[k])
        for k in sorted(moved_most.tolist())
    ]
    if isinstance(feature, NominalFeature):
        picture = _bars(*_grouped(feature, series), limit)
    elif feature.bins:
        picture = _svg(_HEIGHT, *_steps(feature, series, limit))
    else:
        picture = _bars(["known", "missing"], series, limit)
    legend = element("p", *(swatch(name, paint) for name, paint, _ in series), class_="legend")
    key = [legend] if len(scored) > 1 else []
    return element("figure", element("figcaption", element("h3", feature.name)), *key, picture)


def _steps(feature: NumericFeature, series: _Series, limit: float) -> Iterator[Element]:
    def y(score: float) -> float:
        return _PLOT_TOP + (_PLOT_BOTTOM - _PLOT_TOP) * (limit - score) / (2 * limit)

    edges = feature.edges / 2  # the whole of a span could overflow
    span = edges[-1] - edges[0]
    shares = (edges - edges[0]) / span if span else np.full(len(edges), 0.5)
    cuts = (_PLOT_LEFT + (_PLOT_RIGHT - _PLOT_LEFT) * (0.08 + 0.84 * shares)).tolist()
    for mark in (limit, 0, -limit):
        yield _line(_PLOT_LEFT, y(mark), _WIDTH - 8, y(mark), strong=not mark)
        yield _text(_signed(mark), _PLOT_LEFT - 5, y(mark) + 4, "end")
    free_from = 0.0
    for edge, x in enumerate(cuts):
        label = _threshold(feature, edge)
        if x - 3.3 * len(label) >= free_from:
            free_from = x + 3.3 * len(label) + 14
            yield _line(x, _PLOT_BOTTOM, x, _PLOT_BOTTOM + 4, strong=True)
            yield _text(label, min(x, _PLOT_RIGHT + 8 - 3.3 * len(label)), _HEIGHT - 7, "middle")
    yield _text("missing", _MISSING_AT, _HEIGHT - 7, "middle")
    for name, paint, scores in series:
        *known, missing = scores.tolist()
        steps = "".join(f"H{x:.1f}V{y(s):.1f}" for x, s in zip(cuts, known[1:], strict=True))
        path = f"M{_PLOT_LEFT} {y(known[0]):.1f}{steps}H{_PLOT_RIGHT}"
        title = element("title", f"{name}: from {min(known):+.2f} to {max(known):+.2f}")
        yield element("path", title, d=path, fill="none", stroke=paint, stroke_width=2)
        title = element("title", f"{name}, if missing: {missing:+.2f}")
        yield element("circle", title, cx=_MISSING_AT, cy=y(missing), r=3.5, fill=paint)


def _threshold(feature: NumericFeature, edge: int) -> str:
    number = float(feature.edges[edge])
    if feature.dates:
        return feature.text(edge)[: 10 if np.ptp(feature.edges) > 3 else None]
    return f"{number:,.0f}" if 1e4 <= abs(number) < 1e9 else f"{number:.4g}"


def _grouped(feature: NominalFeature, series: _Series) -> tuple[list[str], _Series]:
    """The categories that move a score most, the highest first, and then missing."""
    known = np.array([scores[:-1] for *_, scores in series])
    _, first, alike = np.unique(known.round(9), axis=1, return_index=True, return_counts=True)
    if feature.bins <= _MOST_BARS:
        first, alike = np.arange(feature.bins), np.ones(feature.bins, np.intp)
    kept = np.argsort(-np.abs(known[:, first]).max(axis=0), kind="stable")[:_MOST_BARS]
    kept = kept[np.argsort(-known[0, first[kept]], kind="stable")]
    labels = [
        feature.values[slot] if count == 1 else f"({count:,} others)"
        for slot, count in zip(first[kept].tolist(), alike[kept].tolist(), strict=True)
    ]
    slots = [*first[kept].tolist(), -1]
    return [*labels, "(missing or unseen)"], [
        (name, paint, scores[slots]) for name, paint, scores in series
    ]


def _bars(labels: Sequence[str], series: _Series, limit: float) -> Element:
    def x(score: float) -> float:
        return _BARS_LEFT + (_BARS_RIGHT - _BARS_LEFT) * (limit + score) / (2 * limit)

    thickness = max(10 // len(series), 5)
    row = thickness * len(series) + 7
    bottom, parts = row * len(labels), []
    for mark in (-limit, 0, limit):
        parts.append(_line(x(mark), 0, x(mark), bottom, strong=not mark))
        parts.append(_text(_signed(mark), x(mark), bottom + 15, "middle"))
    for slot, label in enumerate(labels):
        short = shortened(printable(label), 22)
        parts.append(_text(short, _BARS_LEFT - 6, (slot + 0.5) * row + 4, "end"))
        for position, (name, paint, scores) in enumerate(series):
            score, top = float(scores[slot]), slot * row + 3.5 + position * thickness
            title = element("title", f"{label}: {score:+.2f} for {name}")
            left, width = x(min(score, 0)), max(abs(x(score) - x(0)), 1)
            parts.append(
                element("rect", title, x=left, y=top, width=width, height=thickness, fill=paint)
            )
    return _svg(bottom + 22, *parts)


def _svg(height: float, *parts: Element) -> Element:
    return element("svg", *parts, viewBox=f"0 0 {_WIDTH} {height}", font_size=11)


def _line(x1: float, y1: float, x2: float, y2: float, *, strong: bool) -> Element:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=LINE, opacity=1 if strong else 0.4)


def _text(text: str, x: float, y: float, anchor: str) -> Element:
    return element("text", text, x=x, y=y, text_anchor=anchor, fill=MUTED)


def _signed(mark: float) -> str:
    return f"{mark:+g}" if mark else "0"

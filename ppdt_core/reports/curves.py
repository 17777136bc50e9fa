"""ROC and calibration curves, drawn through the bands of an evaluation's scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ppdt_core.exports.colours import colour
from ppdt_core.exports.wording import counted, percent
from ppdt_core.metrics.quality import Band, cutoffs
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section

Curves = Mapping[str, tuple[float | None, Sequence[Band]]]  # each class's AUC and bands

_LEFT, _TOP, _RIGHT, _BELOW = 44, 24, 12, 38  # the margins around a chart's square
_LARGE, _SMALL = 250, 130  # the side of the square


class _Point(NamedTuple):
    x: float
    y: float
    text: str


@dataclass(frozen=True)
class _ClassCurves:
    name: str
    colour: str
    auc: str
    roc: View
    calibration: View
    thresholds: list[list[str]]  # the rows of a table


def curves_section(by_class: Curves) -> Section:
    names = _classes_to_draw(by_class)
    side = _LARGE if len(names) == 1 else _SMALL
    classes = []
    for position, (name, (auc, bands)) in enumerate(by_class.items()):
        if name not in names:
            continue
        paint = colour(position)
        classes.append(
            _ClassCurves(
                name=name,
                colour=paint,
                auc="no AUC: too few rows have it, or lack it" if auc is None else f"AUC {auc:.3f}",
                roc=roc_chart(bands, paint, side),
                calibration=calibration_chart(bands, paint, side),
                thresholds=_threshold_rows(bands),
            )
        )
    return Section("ROC and calibration", View("sections/curves.html", classes=classes))


def roc_chart(bands: Sequence[Band], paint: str, side: int = _LARGE) -> View:
    points = [
        _Point(cutoff.false_positive_rate, cutoff.recall, f"Threshold {cutoff.threshold:.3g}")
        for cutoff in reversed(cutoffs(bands))
        if cutoff.false_positive_rate is not None and cutoff.recall is not None
    ]
    # A single band would draw the diagonal, whatever the AUC, so it is not drawn.
    points = [_Point(0, 0, "No row flagged"), *points] if len(points) > 1 else []
    return _chart(points, paint, side, title="ROC", across="False positive rate", up="Recall")


def calibration_chart(bands: Sequence[Band], paint: str, side: int = _LARGE) -> View:
    points = [
        _Point(
            band.predicted,
            band.observed,
            f"{counted(band.rows, 'row')}: mean score {band.predicted:.3g}, "
            f"and {percent(band.observed)} have the class",
        )
        for band in bands
    ]
    return _chart(
        points, paint, side, title="Calibration", across="Mean score", up="Share with the class"
    )


def _classes_to_draw(by_class: Curves) -> list[str]:
    if not any(bands for _, bands in by_class.values()):
        return []
    if len(by_class) != 2:
        return list(by_class)
    # The curves of two classes mirror each other, so only the rarer class is drawn.
    members = {name: sum(band.members for band in bands) for name, (_, bands) in by_class.items()}
    first, second = members
    return [first if members[first] < members[second] else second]


def _chart(
    points: Sequence[_Point], paint: str, side: int, *, title: str, across: str, up: str
) -> View:
    """Both coordinates of a point are between 0 and 1."""

    def in_pixels(point: _Point) -> _Point:
        return _Point(_LEFT + side * point.x, _TOP + side * (1 - point.y), point.text)

    marks = (0, 0.2, 0.4, 0.6, 0.8, 1) if side == _LARGE else (0, 0.5, 1)
    return View(
        "charts/curve.svg",
        width=_LEFT + side + _RIGHT,
        height=_TOP + side + _BELOW,
        left=_LEFT,
        top=_TOP,
        side=side,
        title=title,
        across=across,
        up=up,
        colour=paint,
        ticks=[in_pixels(_Point(mark, mark, f"{mark:g}")) for mark in marks],
        dots=[in_pixels(point) for point in points],
    )


def _threshold_rows(bands: Sequence[Band]) -> list[list[str]]:
    return [
        [
            f"{cutoff.threshold:.3g}",
            f"{cutoff.flagged:,}",
            percent(cutoff.precision),
            "–" if cutoff.recall is None else percent(cutoff.recall),
        ]
        for cutoff in reversed(cutoffs(bands))
    ]

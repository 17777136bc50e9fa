"""ROC and calibration curves, drawn through the bands of an evaluation's scores."""

from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

from ppdt_core.exports.colours import INK, LINE, MUTED, colour
from ppdt_core.exports.wording import counted, percent
from ppdt_core.metrics.quality import Band, cutoffs
from ppdt_core.reports.markup import element, swatch
from ppdt_core.reports.page import hint, table

Curves = Mapping[str, tuple[float | None, Sequence[Band]]]  # each class's AUC and bands
_Point = tuple[float, float, str]  # both from 0 to 1, and what a pointer on it shows

_LEFT, _TOP, _RIGHT, _BELOW = 44, 24, 12, 38
_LARGE, _SMALL = 250, 130  # a plot's side

_READING = (
    "ROC: flagging every row from some score upwards finds a share of the class (up) and wrongly "
    "flags a share of the other rows (across). The diagonal is guessing. Calibration: on the "
    "diagonal, a score of 0.3 means that 30% of such rows have the class."
)
_BANDS = (
    "Each dot is a band of scores, since no single row's score is disclosed. The AUC comes from "
    "fine steps, so it can differ from the area under the lines drawn here."
)


def curves(by_class: Curves) -> list[Element]:
    if not any(bands for _, bands in by_class.values()):
        return [hint("There are too few held-out rows for a band of scores, and so no curves.")]
    colours = {name: colour(position) for position, name in enumerate(by_class)}
    if len(by_class) == 2:  # the other's curves are mirror images
        rarer = min(reversed(colours), key=lambda name: sum(b.members for b in by_class[name][1]))
        auc, bands = by_class[rarer]
        plots = _plots(bands, colours[rarer], _LARGE)
        whole = element("div", plots, _thresholds(bands), class_="beside")
        return [hint(_READING), _caption(rarer, colours[rarer], auc), whole, hint(_BANDS)]
    figures = (
        element(
            "figure",
            element("figcaption", _caption(name, colours[name], auc)),
            _plots(bands, colours[name], _SMALL),
            element("details", element("summary", "By threshold"), _thresholds(bands)),
        )
        for name, (auc, bands) in by_class.items()
    )
    reading = hint(f"Each class against the rest. {_READING} {_BANDS}")
    return [reading, element("div", *figures, class_="curves")]


def _caption(name: str, paint: str, auc: float | None) -> Element:
    figure = "no AUC: all rows or none have it" if auc is None else f"AUC {auc:.3f}"
    return element("h3", swatch(name, paint), " ", element("span", figure, class_="hint"))


def _plots(bands: Sequence[Band], paint: str, side: int) -> Element:
    roc = [
        (each.false_positive_rate, each.recall, f"Threshold {each.threshold:.3g}")
        for each in reversed(cutoffs(bands))
        if each.false_positive_rate is not None and each.recall is not None
    ]
    calibration = [
        (
            band.predicted,
            band.observed,
            f"{counted(band.rows, 'row')}: mean score {band.predicted:.3g}, "
            f"and {percent(band.observed)} have the class",
        )
        for band in bands
    ]
    return element(
        "div",
        _plot(
            ("ROC", "False positive rate", "Recall"),
            # One band would draw the diagonal, whatever the AUC.
            [(0, 0, "No row flagged"), *roc] if len(roc) > 1 else [],
            paint,
            side,
        ),
        _plot(("Calibration", "Mean score", "Share with the class"), calibration, paint, side),
        class_="plots",
    )


def _plot(labels: tuple[str, str, str], points: Sequence[_Point], paint: str, side: int) -> Element:
    placed = [(_LEFT + side * x, _TOP + side * (1 - y), text) for x, y, text in points]
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y, _ in placed)
    excuse = element("text", "Too few rows or bands", x=_LEFT + side / 2, y=_TOP + side / 5)
    return element(
        "svg",
        *_axes(*labels, side),
        *([] if points else [excuse]),
        element("polyline", points=path, fill="none", stroke=paint, stroke_width=side / 125 + 0.5),
        *(
            element("circle", element("title", text), cx=x, cy=y, r=side / 125 + 1.2, fill=paint)
            for x, y, text in placed
        ),
        viewBox=f"0 0 {_LEFT + side + _RIGHT} {_TOP + side + _BELOW}",
        font_size=11,
        fill=MUTED,
        text_anchor="middle",
        role="img",
        aria_label=f"{labels[0]} curve",
    )


def _axes(title: str, across: str, up: str, side: int) -> Iterator[Element]:
    right, bottom = _LEFT + side, _TOP + side
    steps = 5 if side == _LARGE else 2
    for mark in (step / steps for step in range(steps + 1)):
        x, y = _LEFT + side * mark, bottom - side * mark
        yield element("path", d=f"M{x:g} {_TOP}V{bottom}M{_LEFT} {y:g}H{right}", class_="rule")
        yield element("text", f"{mark:g}", x=x, y=bottom + 15)
        yield element("text", f"{mark:g}", x=_LEFT - 6, y=y + 4, text_anchor="end")
    yield element("path", d=f"M{_LEFT} {bottom}L{right} {_TOP}", stroke=LINE, stroke_dasharray="4")
    yield element("text", title, x=_LEFT + side / 2, y=_TOP - 9, fill=INK, font_weight=600)
    yield element("text", across, x=_LEFT + side / 2, y=bottom + 31)
    yield element("text", up, transform=f"translate(13 {_TOP + side / 2:g}) rotate(-90)")


def _thresholds(bands: Sequence[Band]) -> Element:
    rows = (
        [
            f"{each.threshold:.3g}",
            f"{each.flagged:,}",
            percent(each.precision),
            "–" if each.recall is None else percent(each.recall),
        ]
        for each in reversed(cutoffs(bands))
    )
    return table(["Threshold", "Flagged", "Precision", "Recall"], rows, "grid thresholds")

"""ROC and calibration curves, drawn through the bands of an evaluation's scores."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

from ppdt_core.exports.wording import counted, percent
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.quality import Band, cutoffs
from ppdt_core.reports.plots import Axis, Dot, Interval, plot
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section, figure
from ppdt_core.reports.smoothing import area_under, smooth_roc

_Z = NormalDist().inv_cdf(0.975)


class _ClassCurves(NamedTuple):
    name: str
    roc: View
    calibration: View


def curves_section(found: Evaluation, design_effect: float) -> Section:
    classes = []
    for name in classes_to_draw(found):
        auc, bands = found.curves[name]
        # The position keeps apart the files of classes whose names have no plain letters.
        suffix = f"{found.classes.index(name) + 1} {name}" if len(found.classes) > 2 else name
        roc = figure(roc_chart(name, auc, bands), f"roc {suffix}")
        calibration = figure(calibration_chart(name, bands, design_effect), f"calibration {suffix}")
        classes.append(_ClassCurves(name, roc, calibration))
    return Section("ROC and calibration", View("sections/curves.html", classes=classes))


def classes_to_draw(found: Evaluation) -> list[str]:
    by_class = found.curves
    if not any(bands for _, bands in by_class.values()):
        return []
    if len(by_class) != 2:
        return list(by_class)
    # The curves of two classes mirror each other, so only the rarer class is drawn.
    members = {name: sum(band.members for band in bands) for name, (_, bands) in by_class.items()}
    first, second = members
    return [first if members[first] < members[second] else second]


def roc_chart(name: str, auc: float | None, bands: Sequence[Band]) -> View:
    dots = [
        Dot(cutoff.false_positive_rate, cutoff.recall, f"Threshold {cutoff.threshold:.3g}")
        for cutoff in reversed(cutoffs(bands))
        if cutoff.false_positive_rate is not None and cutoff.recall is not None
    ]
    subtitle = "No AUC: too few rows have it, or lack it" if auc is None else f"AUC {auc:.3f}"
    pieces = []
    if len(dots) > 1:
        dots.insert(0, Dot(0, 0, "No row flagged"))
        curve = smooth_roc([(dot.x, dot.y) for dot in dots], auc)
        pieces = curve.tolist()
        if auc is not None:
            subtitle += f"; area under this curve {area_under(curve):.3f}"
    else:
        dots = []  # A single band would draw the diagonal, whatever the AUC.
    return plot(
        title=f"ROC curve: {name}",
        subtitle=subtitle,
        across=Axis.around("False positive rate (1 - specificity)", [0, 1]),
        up=Axis.around("Recall (sensitivity)", [0, 1]),
        dots=dots,
        pieces=pieces,
        has_diagonal=True,
    )


def calibration_chart(name: str, bands: Sequence[Band], design_effect: float = 1) -> View:
    intervals = [share_interval(band.observed, band.rows / design_effect) for band in bands]
    dots = [
        Dot(
            band.predicted,
            band.observed,
            f"{counted(band.rows, 'row')}: mean score {band.predicted:.3g}, "
            f"and {percent(band.observed)} have the class",
            interval,
        )
        for band, interval in zip(bands, intervals, strict=True)
    ]
    # A rare class's dots would otherwise all lie in one corner.
    highest = max([*(dot.x for dot in dots), *(high for _, high in intervals)], default=1)
    axis = Axis.around("Mean predicted probability", [0, highest])
    return plot(
        title=f"Calibration: {name}",
        subtitle="Bars are 95% intervals",
        across=axis,
        up=axis._replace(title="Observed share"),
        dots=dots,
        has_diagonal=True,
    )


def share_interval(share: float, rows: float) -> Interval:
    """Wilson's, at 95%. Unlike the usual one, it has a width even if no row has the class."""
    pull = _Z**2 / rows
    centre, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max(0, (centre - reach) / (1 + pull)), min(1, (centre + reach) / (1 + pull))

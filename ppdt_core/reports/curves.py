"""ROC and calibration curves, drawn through the groups of rows that an evaluation opened.

The ROC chart states both the area under its curve and the AUC. They differ most when there are few
points, or when sites differ in how common the class is, because a validation's AUC compares only
rows of the same fold.
"""

from collections.abc import Sequence

import numpy as np

from ppdt_core.exports.wording import counted, percent
from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.metrics.roc import Point
from ppdt_core.reports.plots import Axis, Dot, plot
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section, figure, rounded

_AREA_SLACK = 0.005  # what smoothing may add to the gap between the curve's area and the AUC


def curves_section(found: Evaluation) -> Section:
    pairs = []
    for name in classes_to_draw(found):
        # The position keeps apart the files of classes whose names have no plain letters.
        suffix = f"{found.classes.index(name) + 1} {name}" if len(found.classes) > 2 else name
        roc = figure(roc_chart(found, name), f"roc {suffix}")
        pairs.append((roc, figure(calibration_chart(found, name), f"calibration {suffix}")))
    body = View("sections/curves.html", pairs=pairs, has_folds=isinstance(found, Validation))
    return Section("ROC and calibration", body)


def classes_to_draw(found: Evaluation) -> Sequence[str]:
    """The curves of two classes mirror each other, so only the rarer class is drawn."""
    if found.event is None or not any(bands for _, bands in found.curves.values()):
        return []
    return [found.event] if len(found.classes) == 2 else found.classes


def roc_chart(found: Evaluation, name: str) -> View:
    auc, points, line = found.class_auc[name], found.roc(name), found.roc(name, smooth=True)
    subtitle = "No AUC: too few rows have it, or lack it" if auc is None else f"AUC {auc:.3f}"
    if auc is not None and points:
        # A model with a few distinct scores truly has straight pieces, which a bulge would flatter.
        if abs(_area(line) - auc) > abs(_area(points) - auc) + _AREA_SLACK:
            line = points
        subtitle += f"; area under this curve {_area(line):.3f}"
    return plot(
        title=f"ROC curve: {name}",
        subtitle=subtitle,
        across=Axis.around("False positive rate (1 - specificity)", [0, 1]),
        up=Axis.around("Recall (sensitivity)", [0, 1]),
        dots=[Dot(x, y, f"Finds {percent(y)}, and flags {percent(x)} wrongly") for x, y in points],
        line=line,
        has_diagonal=True,
    )


def calibration_chart(found: Evaluation, name: str) -> View:
    """By deciles, as is usual. An evaluation that an earlier release stored has only bands."""
    bands = [each for each in found.calibration or () if each["class"] == name]
    groups = max(found.deciles_of(name), bands, key=lambda each: min(len(each), 5))
    dots = sorted(
        Dot(
            each["predicted"],
            each["observed"],
            f"{counted(each['rows'], 'row')}: mean score {each['predicted']:.3g}, "
            f"and {percent(each['observed'])} have the class",
            each["observed_interval"],
        )
        for each in groups
    )
    # A rare class's dots would otherwise all lie in one corner.
    ends = [max(each["predicted"], each["observed_interval"][1]) for each in groups]
    axis = Axis.around("Mean predicted probability", [0, max(ends, default=1)])
    figures = found.class_figures[name]
    return plot(
        title=f"Calibration: {name}",
        subtitle=f"Slope {rounded(figures.calibration_slope, 2)}; "
        f"observed / expected {rounded(figures.observed_expected, 2)}",
        across=axis,
        up=axis._replace(title="Observed share, with its 95% interval"),
        dots=dots,
        has_diagonal=True,
    )


def _area(line: Sequence[Point]) -> float:
    across, up = np.transpose(line)
    return float(np.trapezoid(up, across))

"""The sections about held-out rows, which a model's report and a run's report share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ppdt_core.exports.wording import listed, percent
from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.metrics.gain import Gain
from ppdt_core.metrics.printing import shown_amount, with_interval
from ppdt_core.metrics.quality import Errors, Interval, Totals, cutoffs
from ppdt_core.reports.curves import classes_to_draw, curves_section
from ppdt_core.reports.plots import Axis, Dot, Estimate, forest_plot, plot
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Grid, Section, figure, rounded

_SITES_IN_A_CHART = 24  # More would not fit on a printed page.
_LETTERS_ACROSS = 95  # of a printed table
_CALIBRATION = ("Slope (95%)", "Observed / expected (95%)", "KS")


def leading_figures(found: Evaluation) -> dict[str, str | tuple[str, str]]:
    """The figures at the top of a page."""
    if found.errors:
        amounts = {"RMSE": shown_amount(found.rmse), "MAE": shown_amount(found.mae)}
        return {**amounts, "R²": rounded(found.r2), "Rows": f"{found.rows:,}"}
    if found.event is None:
        return {"Accuracy": rounded(found.accuracy), "Rows": f"{found.rows:,}"}
    auc, events = "AUC", f"{_count(found.events)} are “{found.event}”"
    if len(found.classes) > 2:
        auc, events = "Mean AUC", f"{events}, the class that the calibration and KS are of"
    slope, ratio = found.calibration_slope_interval, found.observed_expected_interval
    return {
        auc: _with_remark(found.auc, found.auc_interval, 3),
        "Calibration slope": _with_remark(found.calibration_slope, slope, 2),
        "Observed / expected": _with_remark(found.observed_expected, ratio, 2),
        "Brier score": (rounded(found.brier), f"KS {rounded(found.ks)}"),
        "Rows": (f"{found.rows:,}", events),
    }


def chart_sections(found: Evaluation) -> list[Section]:
    sections = [curves_section(found)] if found.scores else []
    if found.by_site:
        sections.append(_sites_section(found))
    if isinstance(found, Validation) and found.gains:
        sections.append(_gains_section(found.gains))
    if isinstance(found, Validation) and found.by_round:
        sections.append(_rounds_section(found.by_round))
    return sections


def table_sections(found: Evaluation) -> list[Section]:
    names, sections = classes_to_draw(found), []
    if deciles := [_deciles(found, name) for name in names if found.deciles_of(name)]:
        hint = (
            "The highest scores come first. Ties and the floor can make groups unequal, or fewer "
            "than ten. Lift is the observed share over that of all rows, and capture is the share "
            "of all events down to that group."
        )
        body = View("sections/grids.html", lead="", grids=deciles, hint=hint)
        sections.append(Section("Deciles", body))
    grids = [_classes(found)] if len(names) > 1 else []
    if not found.errors:
        headings, *rows = found.grid()
        grids += _narrowed(Grid("The likeliest class against the true one", headings, rows))
    grids += [_thresholds(found, name) for name in names]
    lines = [line for line in found.headline().splitlines() if line not in found.left_out]
    if found.sites and not found.origin:  # A run's report names them with its study.
        lines.append(f"The rows are those of {listed(found.sites)}")
    lead = " ".join(f"{line.removesuffix('.')}." for line in lines)
    body = View("sections/grids.html", lead=lead, grids=grids, hint="")
    return [*sections, Section("Evaluation", body)]


def _narrowed(grid: Grid) -> list[Grid]:
    """The columns of many classes continue in further tables, so that none is cut off in print."""
    widths = [max(map(len, column)) + 3 for column in zip(grid.headings, *grid.rows, strict=True)]
    parts: list[list[int]] = []
    for place in range(1, len(widths)):
        if not parts or sum(widths[k] for k in [*parts[-1], place]) > _LETTERS_ACROSS:
            parts.append([0])
        parts[-1].append(place)
    return [
        Grid(
            grid.title if part is parts[0] else f"{grid.title}, continued",
            [grid.headings[k] for k in part],
            [[row[k] for k in part] for row in grid.rows],
        )
        for part in parts
    ]


def _deciles(found: Evaluation, name: str) -> Grid:
    headings = ["Group", "Rows", "Events", "Mean score", "Observed (95%)", "Lift", "Capture"]
    rows = [
        [
            *(_count(each[key]) for key in ("decile", "rows", "events")),
            rounded(each["predicted"]),
            with_interval(each["observed"], each["observed_interval"], 3),
            rounded(each["lift"], 2),
            _share(each["capture"]),
        ]
        for each in found.deciles_of(name)
    ]
    return Grid(f"By the score of “{name}”", headings, rows)


def _thresholds(found: Evaluation, name: str) -> Grid:
    rows = [
        [f"{each.threshold:.3g}", _count(each.flagged), _share(each.precision), _share(each.recall)]
        for each in reversed(cutoffs(found.curves[name][1]))
    ]
    return Grid(f"Flagging “{name}”", ["From score", "Flagged", "Precision", "Recall"], rows)


def _classes(found: Evaluation) -> Grid:
    aucs = found.class_auc
    rows = [
        [name, _count(each.events), rounded(aucs[name]), *_calibration_cells(each._asdict())]
        for name, each in found.class_figures.items()
    ]
    return Grid("Each class against the rest", ["Class", "Events", "AUC", *_CALIBRATION], rows)


def _calibration_cells(figures: Mapping[str, Any]) -> list[str]:
    pairs = (
        with_interval(figures[key], figures[f"{key}_interval"], 2)
        for key in ("calibration_slope", "observed_expected")
    )
    return [*pairs, rounded(figures["ks"])]


def _sites_section(found: Evaluation) -> Section:
    sites = {
        f"{site} (external)" if site in found.external else site: found.site_figures(own)
        for site, own in found.by_site.items()
    }
    # Without scores there is no AUC, and a regression has none.
    key, name = ("auc", "AUC") if found.scores else ("accuracy", "Accuracy")
    if found.errors:
        key, name = "rmse", "RMSE"
    counted = {"rows": "Rows", "events": "Events"} if found.scores else {"rows": "Rows"}

    def estimate(site: str, figures: Mapping[str, Any]) -> Estimate:
        counts, interval = [_count(figures[k]) for k in counted], figures.get(f"{key}_interval")
        written = shown_amount if found.errors else rounded
        return _estimate(site, counts, figures[key], interval, written)

    estimates = [estimate(*each) for each in sites.items()]
    overall = estimate("All sites", found.as_json())._replace(is_overall=True)
    axis = _axis(name, [*estimates, overall], 0.5 if found.scores else 0)
    starts = range(0, len(estimates), _SITES_IN_A_CHART)
    charts = [
        figure(
            forest_plot(
                title=f"{name} by site",
                headings=["Site", *counted.values(), "AUC (95%)" if found.scores else name],
                estimates=[*estimates[start : start + _SITES_IN_A_CHART], overall],
                axis=axis,
                reference=overall.value,
            ),
            f"sites {part}" if len(starts) > 1 else "sites",
            "The diamond and the dashed line are all sites together.",
        )
        for part, start in enumerate(starts, start=1)
    ]
    grids = []
    if found.errors:
        rows = [[site, shown_amount(f["mae"]), rounded(f["r2"])] for site, f in sites.items()]
        grids.append(Grid("", ["Site", "MAE", "R²"], rows))
    elif any(each.get("brier") is not None for each in sites.values()):
        rows = [[site, *_calibration_cells(f), rounded(f["brier"])] for site, f in sites.items()]
        grids.append(Grid("", ["Site", *_CALIBRATION, "Brier"], rows))
    return Section("By site", View("sections/charts.html", charts=charts, grids=grids))


def _gains_section(gains: Sequence[Gain]) -> Section:
    is_regression = gains[0].is_regression
    name, scale = ("Fall in RMSE, %", 100) if is_regression else ("Rise in AUC", 1)
    estimates = [
        _estimate(
            listed(gain.added),
            [],
            scale * gain.value,
            (scale * gain.interval[0], scale * gain.interval[1]),
            ("{:+.1f}" if is_regression else "{:+.3f}").format,
        )
        for gain in gains
    ]
    chart = forest_plot(
        title="Gain from joining",
        headings=["With the data of", "Gain (95%)"],
        estimates=estimates,
        axis=_axis(name, estimates, 0),
        reference=0,
    )
    caption = " ".join([*map(str, gains), "The dashed line is no gain."])
    body = View("sections/charts.html", charts=[figure(chart, "gain", caption)], grids=[])
    return Section("Gain from joining", body)


def _rounds_section(by_round: Mapping[int, Totals | Errors]) -> Section:
    name = "RMSE" if isinstance(next(iter(by_round.values())), Errors) else "Log loss"
    losses = {
        number: (each.rmse if isinstance(each, Errors) else each.log_loss) or 0
        for number, each in by_round.items()
    }
    best = min(losses, key=losses.__getitem__)
    chart = plot(
        title="Loss by round",
        subtitle=f"Least after round {best}: {shown_amount(losses[best])}",
        across=Axis.around("Rounds of boosting", [0, max(losses)], is_whole=True),
        up=Axis.around(f"{name} on held-out rows", list(losses.values())),
        dots=[
            Dot(number, loss, f"Round {number}: {shown_amount(loss)}", is_ringed=number == best)
            for number, loss in losses.items()
        ],
        size=(620, 170),
    )
    advice = "More rounds may help." if best == max(losses) else "Later rounds do not lower it."
    charts = [figure(chart, "loss by round", f"The ring marks the least loss. {advice}")]
    return Section("Loss by round", View("sections/charts.html", charts=charts, grids=[]))


def _estimate(
    name: str,
    counts: Sequence[str],
    value: float | None,
    interval: Interval | None,
    written: Callable[[float], str] = rounded,
) -> Estimate:
    text = "not estimable" if value is None else written(value)
    if interval:
        text += f" ({written(interval[0])} to {written(interval[1])})"
    return Estimate(name, counts, value, interval, text)


def _with_remark(value: float | None, interval: Interval | None, places: int) -> tuple[str, str]:
    ends = " to ".join(rounded(end, places) for end in interval or ())
    return rounded(value, places), ends and f"95%: {ends}"


def _count(count: int | None) -> str:
    return "–" if count is None else f"{count:,}"


def _axis(title: str, estimates: Sequence[Estimate], anchor: float) -> Axis:
    """It always includes the `anchor`, so that small differences do not look large."""
    values = [each.value for each in estimates if each.value is not None]
    ends = [end for each in estimates for end in each.interval or ()]
    return Axis.around(title, [anchor, *values, *ends])


def _share(share: float | None) -> str:
    return "–" if share is None else percent(share)

"""The sections about held-out rows, which a model's report and a run's report share."""

from collections.abc import Callable, Mapping, Sequence

from ppdt_core.exports.wording import listed, percent
from ppdt_core.metrics.evaluation import Evaluation, Validation, shown_amount
from ppdt_core.metrics.gain import Gain
from ppdt_core.metrics.quality import Errors, Totals, cutoffs
from ppdt_core.reports.curves import classes_to_draw, curves_section
from ppdt_core.reports.plots import Axis, Dot, Estimate, Interval, forest_plot, plot
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Grid, Section, figure, rounded

_SITES_IN_A_CHART = 24  # More would not fit on a printed page.


def leading_figures(found: Evaluation) -> dict[str, str | tuple[str, str]]:
    """The figures at the top of a page."""
    if found.errors:
        amounts = {"RMSE": shown_amount(found.rmse), "MAE": shown_amount(found.mae)}
        return {**amounts, "R²": rounded(found.r2), "Rows": f"{found.rows:,}"}
    if not found.scores:
        return {"Accuracy": rounded(found.accuracy), "Rows": f"{found.rows:,}"}
    interval = found.auc_interval
    remark = f"95%: {rounded(interval[0])} to {rounded(interval[1])}" if interval else ""
    figures: dict[str, str | tuple[str, str]] = {
        "AUC" if len(found.classes) == 2 else "Mean AUC": (rounded(found.auc), remark)
    }
    return figures | {"Rows": f"{found.rows:,}"}


def chart_sections(found: Evaluation) -> list[Section]:
    """What a reader looks for first: how well the model ranks, and whether that holds everywhere."""
    sections = []
    if found.scores:
        sections.append(curves_section(found, found.scores.totals.design_effect))
    if isinstance(found, Validation) and found.by_site:
        sections.append(_sites_section(found))
    if isinstance(found, Validation) and found.gains:
        sections.append(_gains_section(found.gains))
    if isinstance(found, Validation) and found.by_round:
        sections.append(_rounds_section(found.by_round))
    return sections


def table_sections(found: Evaluation) -> list[Section]:
    thresholds = [
        Grid(
            f"Flagging “{name}” from a threshold upwards",
            ["Threshold", "Flagged", "Precision", "Recall"],
            [
                [f"{each.threshold:.3g}", f"{each.flagged:,}", *map(_share, each[2:4])]
                for each in reversed(cutoffs(found.curves[name][1]))
            ],
        )
        for name in classes_to_draw(found)
    ]
    headings, *rows = found.grid()
    grid = Grid("" if found.errors else "The likeliest class against the true one", headings, rows)
    headline = found.headline().partition("\n")[0]  # The other lines are among the warnings.
    body = View("sections/grids.html", lead=headline, grids=[grid, *thresholds], hint="")
    return [Section("Evaluation", body)]


def _sites_section(found: Validation) -> Section:
    if found.errors:
        name, headings = "RMSE", ["Site", "Rows", "RMSE"]
        overall = _of_errors("All sites", found.errors)
    else:
        name, headings = "AUC", ["Site", "Rows", "AUC (95% interval)"]
        counts = [f"{found.rows:,}"]
        overall = _estimate("All sites", counts, found.auc, found.auc_interval)
    estimates = [
        _of_errors(site, own)
        if isinstance(own, Errors)
        else _estimate(site, [f"{own.rows:,}"], own.auc, own.auc_interval())
        for site, own in found.by_site.items()
    ]
    overall = overall._replace(is_overall=True)
    axis = _axis(name, [*estimates, overall], 0 if found.errors else 0.5)
    starts = range(0, len(estimates), _SITES_IN_A_CHART)
    charts = [
        figure(
            forest_plot(
                title=f"{name} by site",
                headings=headings,
                estimates=[*estimates[start : start + _SITES_IN_A_CHART], overall],
                axis=axis,
                reference=overall.value,
            ),
            f"sites {part}" if len(starts) > 1 else "sites",
            "The diamond and the dashed line are all sites together.",
        )
        for part, start in enumerate(starts, start=1)
    ]
    return Section("By site", View("sections/charts.html", charts=charts, grids=[]))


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
        headings=["With the data of", "Gain (95% interval)"],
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


def _of_errors(name: str, errors: Errors) -> Estimate:
    return _estimate(name, [f"{errors.rows:,}"], errors.rmse, None, shown_amount)


def _axis(title: str, estimates: Sequence[Estimate], anchor: float) -> Axis:
    """It always includes the `anchor`, so that small differences do not look large."""
    values = [each.value for each in estimates if each.value is not None]
    ends = [end for each in estimates for end in each.interval or ()]
    return Axis.around(title, [anchor, *values, *ends])


def _share(share: float | None) -> str:
    return "–" if share is None else percent(share)

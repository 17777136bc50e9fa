"""How cost grows when one dimension of a training is ten times larger."""

from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.measure import HEADINGS, Result, measure
from benchmarks.tables import many_categories, synthetic
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.table import Table

USUAL = {"rows": 100_000, "columns": 10, "values": 32, "classes": 2}
OPTIONS = TrainingOptions(max_depth=6, max_bins=1024)
# Twenty vertical parties need twenty columns.
STEPS = {name: ({}, {name: 10 * size}) for name, size in USUAL.items()} | {
    "parties": ({"columns": 20, "parties": 2}, {"columns": 20, "parties": 20}),
    "categories": ({"categories": 200}, {"categories": 2_000}),
    "rounds": ({"rows": 10_000, "rounds": 3}, {"rows": 10_000, "rounds": 30}),
}
MEASURES = {
    "Time": lambda found: found.seconds,
    "Traffic": lambda found: found.bytes_sent,
    "Peak memory": lambda found: max(found.peaks),
}


def run(plot: Path | None) -> None:
    print(f"| Work | {HEADINGS} |")
    results: dict[tuple[Partition, str], Result] = {}
    for partition in Partition:
        for change in (change for pair in STEPS.values() for change in pair):
            if (partition, str(change)) not in results:
                sizes = USUAL | change
                parties, rounds = sizes.pop("parties", 3), sizes.pop("rounds", None)
                options = TrainingOptions(boost=rounds) if rounds else OPTIONS
                table = _coded(sizes["categories"]) if "categories" in sizes else synthetic(**sizes)
                found = measure(table, partition, options, parties=parties)
                results[partition, str(change)] = found
                name = ", ".join(f"{size:,} {name}" for name, size in change.items()) or "usual"
                print(f"| {partition}, {name} | {found} |", flush=True)
    if plot:
        _draw(results).savefig(plot, metadata={"Date": None})


def _coded(categories: int) -> Table:
    """With two columns of noise, so that three vertical parties have one each."""
    table = many_categories(categories)
    return replace(table, features=(*table.features, *synthetic(table.rows, 2, 4).features))


def _draw(results: dict[tuple[Partition, str], Result]) -> Figure:
    figure = Figure((15, 3), layout="constrained")
    for axes, (title, cost) in zip(
        figure.subplots(1, 3, sharey=True), MEASURES.items(), strict=True
    ):
        for offset, partition in zip((-0.2, 0.2), Partition, strict=True):
            pairs = [[cost(results[partition, str(c)]) for c in pair] for pair in STEPS.values()]
            places = [place + offset for place in range(len(STEPS))]
            bars = axes.bar(
                places, [after / before for before, after in pairs], 0.4, label=partition
            )
            axes.bar_label(bars, fmt="%.1f", fontsize=8)
        axes.axhline(10, color="grey", linestyle="--", label="linear")
        axes.set_xticks(range(len(STEPS)), [name.replace("values", "bins") for name in STEPS])
        axes.set_title(title)
    figure.axes[0].set_ylabel("Factor, for ten times the size")
    figure.axes[-1].legend()
    return figure

"""How cost grows when one dimension of a training is ten times larger."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from benchmarks.measure import HEADINGS, Bench
from benchmarks.tables import many_categories, synthetic
from benchmarks.works import DEPTH_6, Federation, Source, Synthetic, Work
from ppdt_core.learning.options import Partition, TrainingOptions, with_changes
from ppdt_core.tables.table import Table

MOST_GROWTH = 12  # about ten times: a larger table needs wider numbers, and times are noisy
MEASURES = {
    "time": lambda found: found.seconds,
    "traffic": lambda found: found.bytes_sent,
    "memory": lambda found: max(found.peaks),
}


class Size(NamedTuple):
    source: Source
    options: TrainingOptions
    parties: int | None = None

    def work(self, partition: Partition) -> Work:
        return Work(Federation(self.source, partition, parties=self.parties), self.options)


Steps = Mapping[str, tuple[Size, Size]]  # for each dimension, a size and ten times that
Factors = dict[tuple[str, Partition, str], list[float]]  # by model, partition and dimension


def _of_table(table: Synthetic, options: TrainingOptions) -> Steps:
    usual, finely = Size(table, options), with_changes(options, {"max_bins": 1024})
    return {
        "rows": (usual, Size(table._replace(rows=10 * table.rows), options)),
        "columns": (usual, Size(table._replace(columns=10 * table.columns), options)),
        "bins": (usual, Size(table._replace(values=10 * table.values), finely)),
        "classes": (usual, Size(table._replace(classes=10 * table.classes), options)),
    }


def _coded(categories: int) -> Table:
    """With two columns of noise, so that three vertical parties have one each."""
    table = many_categories(categories)
    return replace(table, features=(*table.features, *synthetic(table.rows, 2, 4).features))


_BOOSTED = Size(Synthetic(10_000), TrainingOptions(boost=2))
TENFOLD = {
    "one tree": _of_table(Synthetic(100_000), DEPTH_6),
    "boosting": {
        "rounds": (_BOOSTED, _BOOSTED._replace(options=TrainingOptions(boost=20))),
        **_of_table(_BOOSTED.source, _BOOSTED.options),
        # Two classes need only one tree a round, so twenty would be twenty times the trees.
        "classes": tuple(
            Size(Synthetic(10_000, classes=classes), TrainingOptions(boost=1))
            for classes in (3, 30)
        ),
    },
}
# These have no target. Twenty vertical parties need twenty columns.
BREADTH = {
    "one tree": {
        "parties": tuple(Size(Synthetic(100_000, 20), DEPTH_6, parties) for parties in (2, 20)),
        "categories": tuple(Size(partial(_coded, count), DEPTH_6) for count in (200, 2_000)),
    }
}


def run(
    bench: Bench, models: Mapping[str, Steps], only: str, most: float, plot: Path | None = None
) -> None:
    print(f"| Work | {HEADINGS} | Factors of {', '.join(MEASURES)} | Over {most:g} |")
    factors: Factors = {}
    for model, partition, dimension in _cases(models):
        name = f"{model}, {partition}, {dimension}"
        if not re.search(only, name):
            continue
        small, large = (size.work(partition) for size in models[model][dimension])
        before = bench.measure(name, small)
        print(f"| {name} | {before} | | |", flush=True)
        after = bench.measure(f"{name} times 10", large)
        grown = {each: cost(after) / cost(before) for each, cost in MEASURES.items()}
        missed = ", ".join(each for each, factor in grown.items() if factor > most) or "none"
        shown = ", ".join(f"{factor:.1f}" for factor in grown.values())
        print(f"| {name} times 10 | {after} | {shown} | {missed} |", flush=True)
        factors[model, partition, dimension] = list(grown.values())
    if plot:
        _draw(factors).savefig(plot, metadata={"Date": None})


def _cases(models: Mapping[str, Steps]) -> Iterator[tuple[str, Partition, str]]:
    for model, steps in models.items():
        for partition in Partition:
            for dimension in steps:
                yield model, partition, dimension


def _draw(factors: Factors) -> Figure:
    models = list(dict.fromkeys(model for model, _, _ in factors))
    figure = Figure((12, 3 * len(models)), layout="constrained")
    grid = figure.subplots(len(models), len(MEASURES), sharey=True, squeeze=False)
    for model, row in zip(models, grid, strict=True):
        dimensions = list(dict.fromkeys(each for own, _, each in factors if own == model))
        for column, (axes, measure) in enumerate(zip(row, MEASURES, strict=True)):
            for offset, partition in zip((-0.2, 0.2), Partition, strict=True):
                heights = {
                    place + offset: factors[model, partition, dimension][column]
                    for place, dimension in enumerate(dimensions)
                    if (model, partition, dimension) in factors
                }
                bars = axes.bar(list(heights), list(heights.values()), 0.4, label=partition)
                axes.bar_label(bars, fmt="%.1f", fontsize=8)
            axes.axhline(10, color="grey", linestyle="--", label="linear")
            axes.set_xticks(range(len(dimensions)), dimensions)
            axes.set_title(f"{model.capitalize()}: {measure}")
        row[0].set_ylabel("Factor, for ten times the size")
    figure.axes[-1].legend()
    return figure

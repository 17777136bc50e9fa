"""Asking horizontal parties for Table 1, and reading their replies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Partition, TrainingOptions, with_changes
from ppdt_core.metrics.description import Categories, Description, Group, Layout, Numbers
from ppdt_core.net.config import Topology
from ppdt_core.tables.table import Kind
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.answers import sum_of_terms
from ppdt_miner.origins import origin_of
from ppdt_miner.parties import Parties
from ppdt_miner.progress import Narrator, Progress
from ppdt_miner.run import Run, opened


def job_for(topology: Topology, columns: str | Sequence[str] | None, *, by_site: bool) -> Job:
    """Of the topology's training options, it takes only whether the outcome is a number."""
    if topology.partition is Partition.VERTICAL:
        raise ConfigError(
            "`describe` needs horizontal data, and the topology is vertical.",
            fix="Each column has one owner, whose steward can see it with `ppdt-party check`. "
            "`ppdt-miner overlap` counts the common records.",
        )
    stated: dict[str, object] = {"columns": columns}
    if topology.training.is_regression:
        stated |= {"boost": 1, "objective": topology.training.objective}
    options = with_changes(TrainingOptions(), stated)
    return topology.job(purpose=Purpose.DESCRIBE, training=options, by_site=by_site)


def describe(parties: Parties, job: Job, progress: Progress) -> Description:
    say = Narrator(progress)
    say("Checking every party and link")
    with opened(parties, job, say.percent) as run:
        say("Describing the cohort")
        return replace(take_steps(run), origin=origin_of(parties.topology, run.owners))


def take_steps(run: Run) -> Description:
    """The parties follow ppdt_party/runs/describe.py."""
    replies = run.step(Rpc.DESCRIBE)
    told = {name: replies[name].cohort for name in run.owners}
    first = next(each for each in told.values() if each.layout)
    layout = Layout.model_validate_json(first.layout)
    sums = sum_of_terms(each.counts for each in told.values() if each.counts).tolist()
    counts, summaries = (each - 1 if each else None for each in sums), iter(first.summaries)
    pooled = _group(layout, counts, summaries)
    by_class = {each: _group(layout, counts, summaries, of_class=True) for each in layout.classes}
    sites = told if run.job.by_site else {}
    by_site = {name: _group(layout, counts, iter(own.own_summaries)) for name, own in sites.items()}
    return Description(pooled, layout.outcome, by_class, by_site, run.floor, tuple(run.warnings))


def _group(
    layout: Layout,
    counts: Iterator[int | None],
    summaries: Iterator[wire.Summary],
    *,
    of_class: bool = False,
) -> Group:
    """It takes one group's counts and summaries off the iterators."""
    rows, columns = next(counts), dict[str, Categories | Numbers]()
    for column in layout.columns_of(of_class=of_class):
        missing, rest = next(counts), next(counts)
        if column.kind is Kind.NOMINAL:
            named = {category: next(counts) for category in column.slot_order}
            columns[column.name] = Categories(missing, dict(sorted(named.items())), rest)
            continue
        found = next(summaries)
        mean, sd, step = found.moments or (None, None, None)
        low, median, high = found.quartiles or (0, 0, 0)
        columns[column.name] = Numbers(
            missing,
            mean,
            None if rest == 1 else sd,
            (low, median, high) if found.quartiles else None,
            column.kind is Kind.DATE,
            found.scale_exponent if found.moments else None,
            step,
        )
    return Group(rows, columns)

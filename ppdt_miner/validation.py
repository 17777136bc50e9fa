"""Cross-validation as the miner drives it. The parties draw the folds, and keep no model."""

import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ppdt_core.jobs.job import Job
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions, floor_notes, under_floor
from ppdt_core.learning.plain import require_trainable
from ppdt_core.metrics.evaluation import Validation
from ppdt_core.metrics.folds import cross_validate, fold_keys
from ppdt_core.metrics.gain import Gain
from ppdt_core.metrics.tally import Sums
from ppdt_core.tables.design_effect import step_of_table
from ppdt_core.tables.table import Table
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_miner.origins import origin_of
from ppdt_miner.parties import Parties
from ppdt_miner.predicting import added_up, own_figures
from ppdt_miner.progress import Narrator, Progress, Span, part_of
from ppdt_miner.run import Run, opened
from ppdt_miner.training import agree_on_table, cost_text, grow_loaded, load, total_cost


def validate(parties: Parties, job: Job, progress: Progress) -> Validation:
    started = time.perf_counter()
    say = Narrator(progress)
    say("Checking every party and link")
    with opened(parties, job, say.percent) as run:
        found = take_steps(run, say, started)
    used = under_floor(job.training, run.floor)
    return replace(found, origin=origin_of(parties.topology, run.owners, used))


def take_steps(run: Run, progress: Progress, started: float) -> Validation:
    """Every step of a validation after `Agree`. The parties follow ppdt_party/runs/validate.py."""
    options, by_site = run.job.training, run.job.by_site
    count = len(run.owners) if by_site else run.job.folds
    models = count * (1 + len(run.comparisons))
    sizes = agree_on_table(run, progress)
    done = 0
    while done < models:  # The parties grow as many at once as they have the memory for.
        loaded = load(run, sizes, progress)
        first, done = done + 1, done + loaded.models
        which = f"Model {done}" if first == done else f"Models {first} to {done}"
        part = Span((first - 1) / models, done / models)
        grow_loaded(run, sizes, loaded, part_of(progress, f"{which} of {models}. ", part))
    progress("Pooling the figures, and comparing the joint model with going alone")
    replies = run.step(Rpc.EVALUATE)
    classes, sums = added_up(replies.values())
    return Validation.of_folds(
        classes,
        sums,
        options.boost,
        notes=(*floor_notes(options, under_floor(options, run.floor)), *run.warnings),
        folds=count,
        gains=_gains(run, replies.values()),
        by_site=own_figures(replies, run.job),
        cost=cost_text(time.perf_counter() - started, *total_cost(replies.values())),
    )


def _gains(run: Run, replies: Iterable[wire.StepReply]) -> tuple[Gain, ...]:
    terms = [np.array(each.figures.gains, np.uint64) for each in replies if each.figures.gains]
    words = sum(terms, np.zeros(3 * len(run.comparisons), np.uint64)).reshape(-1, 3)
    gains = (
        Gain.read(own, added, run.job.folds, is_regression=run.job.training.is_regression)
        for own, added in zip(words, run.comparisons, strict=True)
    )
    return tuple(filter(None, gains))


def validate_in_the_clear(
    table: Table, options: TrainingOptions, folds: int, seed: int | None
) -> Validation:
    sums = Sums.of(cross_validate(table, options, folds, fold_keys(seed), seed), options.min_branch)
    classes = require_trainable(table, options).values
    step = step_of_table(table) if table.design_step is None else table.design_step
    return Validation.of_folds(classes, sums.with_design(step), options.boost, folds=folds)

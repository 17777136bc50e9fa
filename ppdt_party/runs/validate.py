"""The script of a validation: a training for each fold, and then the figures. No model is kept."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import Partition
from ppdt_core.learning.sampling import Keys
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.folds import fold_keys
from ppdt_core.metrics.tally import AnyTally, Sums, end_fold, new_tallies
from ppdt_party.figures.pooling import pooled_sums, require_no_small_site, site_totals
from ppdt_party.figures.shared_tally import SharedSums
from ppdt_party.inference import own_figures
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.oversight.roster import Roster
from ppdt_party.runs.comparing import (
    agree_on_comparisons,
    gain_over,
    load_lesser,
    open_gains,
    runs_for,
    vertical,
)
from ppdt_party.runs.figures import conclude, own_design, with_design
from ppdt_party.runs.folds import FoldModel, grow_together, spread
from ppdt_party.runs.growing import agree_on_table, in_force
from ppdt_party.runs.opening import open_table
from ppdt_party.runs.participant import Participant, Script
from ppdt_party.site.dataset import Dataset, with_chosen_columns
from ppdt_party.training.at_once import models_at_once
from ppdt_party.training.fold_floor import horizontal_fold_keys
from ppdt_party.training.journal import Journal
from ppdt_party.training.phases import Fold, Loaded
from ppdt_party.training.vertical.protocol import BinnedColumns


def validate(me: Participant) -> Script[None]:
    yield Rpc.AGREE
    roster, dataset = open_table(me)
    site, job = me.site, in_force(me.job, roster)
    folds = len(roster.owners) if job.by_site else job.folds
    comparisons = agree_on_comparisons(me, job, roster)
    runs = runs_for(folds, comparisons)
    me.gate.require_quota(runs)
    me.consent()
    engine = me.new_engine(roster)

    # The other folds are charged as they begin.
    charge = partial(me.charge_run, dataset, runs_ahead=runs)
    dataset = with_chosen_columns(dataset, job.training)
    binned = yield from agree_on_table(me, job, roster, engine, dataset, charge)
    if job.by_site and job.training.has_floor:
        # The models with and without a site differ by its rows, so this cannot wait until the end.
        labelled = dataset.trained_rows if dataset else 0
        engine.among_owners(
            lambda: require_no_small_site(engine, labelled, job.training.min_branch)
        )
    at_once = models_at_once(
        engine, job.parties, binned, job.training, site.memory_limit, folds * (1 + len(comparisons))
    )
    if isinstance(binned, BinnedColumns):
        binned = replace(binned, spare_bytes=binned.spare_bytes // 2)  # The rest is for the models.
    load_once = cache(binned.load)
    keys = fold_keys(site.seed)
    if job.partition is Partition.HORIZONTAL and job.training.has_floor and not job.by_site:

        def draw() -> Keys:
            assert dataset is not None  # only the owners get here
            return horizontal_fold_keys(engine, dataset, job.training, folds, site.seed)

        keys = engine.among_owners(draw) or keys
    classes = binned.sizes.classes if binned.sizes else len(binned.classes)
    tallies = new_tallies(classes, job.training.boost)
    every_fold = [
        Fold(number, folds, keys, roster.owners[number] == site.name if job.by_site else None)
        for number in range(folds)
    ]
    journal_of = partial(Journal, site, job, me.miner, dataset, roster.identity)
    lesser = [cache(partial(load_lesser, each, load_once)) for each in comparisons]
    # The job's own charge was for its first fold.
    wanted = [(load_once, fold, fold.number > 0) for fold in every_fold]
    for comparison, load in zip(comparisons, lesser, strict=True):
        wanted += [(load, fold, comparison.is_charged) for fold in every_fold]
    models = [FoldModel(number, *each) for number, each in enumerate(wanted, start=1)]
    for group in (models[first : first + at_once] for first in range(0, len(models), at_once)):
        grown = yield from grow_together(me, roster, engine, group, journal_of)
        for model, (_, piece) in zip(group, grown, strict=True):
            # A horizontal owner gets the whole model, and scores its own held-out rows. On
            # vertical data nobody gets a piece, and the holders have scored those rows already.
            if piece and dataset:
                dataset.tally(tallies, piece.forest, model.fold)
                end_fold(tallies)

    def pool() -> SharedSums | None:
        floor = job.training.min_branch
        return pooled_sums(engine, tallies, scores=True, floor=floor, by_site=job.by_site)

    yield Rpc.EVALUATE
    if job.partition is Partition.HORIZONTAL:
        found, shared_gains = engine.among_owners(pool), list[Shares | None]()
    else:
        found, shared_gains = _add_up_vertically(me, roster, engine, at_once, load_once, lesser)
    step, weight = own_design(job, dataset) if dataset else (0, 0)
    sums = engine.among_owners(lambda: with_design(engine, found, step, weight))
    own = None
    if job.by_site:
        own = engine.among_owners(lambda: site_totals(engine, tallies[-1], job.training.min_branch))
    reply, joint = conclude(me, engine, sums, binned.classes, shown_to=roster.class_parties)
    gains = open_gains(me, engine, zip(comparisons, shared_gains, strict=True), reply)
    if job.partition is Partition.VERTICAL:
        if joint or gains:
            totals = joint.by_round()[-1] if joint else None
            own_figures.keep_vertical_validation(
                site, job, roster.owners, binned.classes, totals, gains
            )
    elif dataset and joint:
        _keep_for_steward(me, job, roster, dataset, keys, binned.classes, tallies, step, joint)
    if own is not None:
        reply.figures.own_totals.extend(own.tolist())
    reply.MergeFrom(me.costs(job.training))
    me.answer(catalogue.uses.CONFUSION, reply)


def _add_up_vertically(
    me: Participant,
    roster: Roster,
    engine: Engine,
    at_once: int,
    joint: Callable[[], Loaded],
    lesser: Sequence[Callable[[], Loaded]],
) -> tuple[SharedSums | None, list[Shares | None]]:
    """The holders get the [sums] of the held-out rows, and the [gain] over each `lesser` model.

    These rows keep the floor, or no fold could have been trained on some of them.
    """
    if me.job.training.boost:  # A single tree has tallied its own held-out rows.
        loads = [joint, *lesser] if engine.is_holder else []
        blocks = [block for load in loads for block in vertical(load()).tallying()]

        def tally(first: int, own: Engine) -> None:
            own.among_holders(lambda: [add_block(own) for add_block in blocks[first::at_once]])

        spread(me, roster, engine, at_once, [partial(tally, first) for first in range(at_once)])

    work: list[Callable[[Engine], Any]] = [lambda own: vertical(joint()).held_out_sums(own)]
    work += [partial(gain_over, load, joint) for load in lesser]
    sums, *gains = spread(me, roster, engine, at_once, work)
    return sums, gains


def _keep_for_steward(
    me: Participant,
    job: Job,
    roster: Roster,
    dataset: Dataset,
    keys: Keys,
    classes: Sequence[str],
    tallies: Sequence[AnyTally],
    own_step: int,
    joint: Sums,
) -> None:
    """Store a horizontal result beside what this party would get alone. None of it is sent."""
    own_rows = Evaluation.of(classes, Sums.of(tallies[-1:]).with_design(own_step))
    others = [owner for owner in roster.owners if owner != me.site.name]
    alone = own_figures.validate_alone(
        me.site, job, dataset, keys, me.link.check_alive, (tallies[-1], classes), others
    )
    own_figures.keep_validation(me.site, job, classes, joint.by_round()[-1], own_rows, *alone)

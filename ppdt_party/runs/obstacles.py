"""Everything that would keep this party from a job on its training table.

What the miner hears of the table depends on the approval. While a study awaits approval, it hears
nothing. In an approved study, it hears that the table has a problem, how many warnings it has,
whether it is below the policy's least sizes, and whether the options suit it. Without a study, it
also hears the kind of each problem once the job is approved, but never a row or a value.

A party judges its table by its own floor and its own declared values, whichever columns the job
uses. A miner therefore learns nothing by varying those in checks, which are free.
"""

import logging
from collections.abc import Iterator, Sequence

from ppdt_core.disclosure.plan import seed_warning, uses_seed
from ppdt_core.errors import (
    ConfigError,
    DataError,
    PpdtError,
    RefusedError,
    noted_in,
    raised,
    together,
)
from ppdt_core.jobs.job import Job
from ppdt_core.learning.options import (
    Algorithm,
    Partition,
    Protocol,
    require_chosen_columns,
    under_floor,
)
from ppdt_core.tables.table import Kind, column_key
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.runs.table_problems import (
    fold_problems,
    id_problems,
    label_misfits,
    size_problems,
    table_problems,
)
from ppdt_party.site.bins import id3_refusal, unfit_for_id3
from ppdt_party.site.cohort import require_columns
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.models import MAX_PENDING
from ppdt_party.site.site import Checkpoint, Site
from ppdt_party.site.warnings import count_for_miner
from ppdt_party.training.commutative.trainer import needs_shares
from ppdt_party.training.journal import Journal, earlier_attempt

log = logging.getLogger(__name__)


def training_table(site: Site) -> Dataset | None:
    """A study's table that cannot be read is not the approved one, so the miner hears no more."""
    try:
        return site.tables.training()
    except DataError as error:
        if site.study is None:
            raise
        raise together(_for_miner(site, error.parts)) from None


def obstacles(
    site: Site, ledger: Ledger, job: Job, miner: str, dataset: Dataset | None
) -> Iterator[PpdtError]:
    """All that this party can find alone, before anything is charged or disclosed."""
    gate = Gate(site, job, miner, ledger)
    earlier = earlier_attempt(site, job) if job.grows_trees else None
    resuming = earlier is not None
    if earlier is None:
        gate.file_for_approval(dataset)
    elif changes := list(raised(_require_same_job, site, job, miner, dataset, earlier)):
        # Resuming needs no approval, so another job must not get answers about the table this way.
        unapproved = gate.study_objection()
        yield from [unapproved] if unapproved else changes
        return
    objections = list(gate.objections(dataset, resuming=resuming))
    yield from objections
    if job.grows_trees or job.kind.summarises_rows:
        yield from raised(require_roles, site, job)
    if job.grows_trees:
        yield from raised(_require_room, site, ledger, job, miner)
    # The other checks tell the miner about the table's content, so they need consent.
    if objections or dataset is None:
        return
    if site.study and job.partition is Partition.HORIZONTAL:
        names, owner = site.study.named_columns, f"{site.name}'s table"
        yield from raised(require_columns, names, dataset.outline, owner)
    yield from _for_miner(site, list(_stewards_problems(site, job, dataset)))
    chooses_columns = job.kind.takes_training_options or job.kind.summarises_rows
    if chooses_columns and job.partition is Partition.HORIZONTAL:
        predictors = [name for name, _ in dataset.features]
        yield from raised(require_chosen_columns, job.training, predictors, f"{site.name}'s table")
    if job.grows_trees or job.compares_values:
        yield from size_problems(site, dataset, job.partition)
        yield from raised(_require_suitable, site, job, dataset)
        lists_classes = bool(job.declared.classes)
        yield from label_misfits(site.name, dataset, job.training, lists_classes=lists_classes)
    if job.column:
        yield from raised(_require_no_outcomes, job.column, dataset)


def _stewards_problems(site: Site, job: Job, dataset: Dataset) -> Iterator[PpdtError]:
    if job.kind.counts_common_ids:
        yield from id_problems(site, dataset)
    if job.grows_trees or job.compares_values:
        options = under_floor(job.training, site.policy.min_branch)
        if site.study:  # Nobody approves each job, so its floor must not decide the answer.
            options = options.model_copy(update={"min_branch": site.policy.min_branch})
        yield from table_problems(site, dataset, job.partition, options)
    if job.kind.has_folds and not job.by_site:
        yield from fold_problems(site, dataset)


def _for_miner(site: Site, problems: Sequence[PpdtError]) -> Iterator[PpdtError]:
    """In a study the miner hears only that there is a problem: not which, nor how many."""
    for problem in problems:
        log.error("%s", problem.in_full)
    told = [] if site.study else [each for each in problems if each.shareable]
    yield from told
    if len(told) < len(problems):
        yield DataError(
            f"{site.name} has a problem with its table.",
            fix=f"{site.name}'s steward can see it with `ppdt-party check`, or in its log.",
            shareable=True,
        )


def findings(site: Site, ledger: Ledger, job: Job, miner: str) -> tuple[list[PpdtError], list[str]]:
    """The obstacles, and what the analyst should hear though it stops nothing."""
    gate = Gate(site, job, miner)
    if standing := gate.standing_objections():  # Then the table is not even opened.
        found = [*standing, *gate.objections_to_options(resuming=job.resume)]
        return [part for each in found for part in each.parts], []
    problems, notes = list[PpdtError](), list[str]()
    with noted_in(problems):
        dataset = training_table(site)
        problems.extend(obstacles(site, ledger, job, miner, dataset))
        if dataset and not any(isinstance(each, RefusedError) for each in problems):
            warnings = dataset.warnings(job.partition, classifies=not job.training.is_regression)
            notes += count_for_miner(site.name, "table", warnings)
    if uses_seed(job) and site.seed is not None:
        notes.append(seed_warning(site.name))
    if job.model:
        notes += [error.cause for error in raised(site.models.newest.find, job.model)]
    return problems, notes


def require_roles(site: Site, job: Job) -> None:
    """Check that this party can run the job's protocol at all."""
    if job.by_site and job.partition is Partition.VERTICAL:
        raise ConfigError(
            "Vertical parties have the same records, so no site can be left out.",
            fix="Leave --by-site out.",
            shareable=True,
        )
    if job.training.protocol is Protocol.SHARES:
        named_holders(site)
    elif job.partition is Partition.HORIZONTAL:
        raise needs_shares("horizontal data")
    elif job.kind.has_folds:
        raise needs_shares("folds that no party knows")


def named_holders(site: Site) -> tuple[str, str]:
    if site.holders is None:
        raise ConfigError(
            f"{site.name} names no holders, which the protocol `shares` needs.",
            fix="Name the same two `holders` in every party.yaml. A `dealer` is optional.",
            shareable=True,
        )
    return site.holders


def _require_same_job(
    site: Site, job: Job, miner: str, dataset: Dataset | None, earlier: Checkpoint
) -> None:
    """A journal refuses to be made for another job. The others' floors are not known yet."""
    options = under_floor(job.training, earlier.terms["min_branch"])
    Journal(site, job.model_copy(update={"training": options}), miner, dataset, identity="")


def _require_room(site: Site, ledger: Ledger, job: Job, miner: str) -> None:
    """Check that the model could be stored, and that its name is this miner's to use."""
    site.checkpoints.require_writable()
    site.models.require_writable()
    if not job.model:
        return
    pieces, checkpoint = site.models.readable(job.model), site.checkpoints.find_intact(job.model)
    miners = [piece.miner or ledger.miner_of(job.model, piece.run) for piece in pieces]
    if {*miners, checkpoint and checkpoint.terms["miner"]} - {None, miner}:
        raise refused(
            f"At {site.name}, the name {job.model} belongs to another miner's model",
            "Choose another name.",
        )
    if job.run in {piece.run for piece in pieces}:
        raise refused(f"{site.name} has had that run already", "Start a new run.")
    if len(site.models.pending(job.model)) >= MAX_PENDING:
        raise refused(
            f"{site.name} has {MAX_PENDING} unfinished trainings of {job.model}, the limit",
            "Choose another name, or have its steward delete the model.",
        )
    # A run of the first release that failed while saving may have left a piece in use.
    earlier, piece = earlier_attempt(site, job), site.models.newest.find_intact(job.model)
    leftover = bool(earlier and piece and not piece.identity and piece.run in earlier.runs)
    site.models.newest.require_room(job.model, overwrite=job.overwrite or leftover)


def _require_suitable(site: Site, job: Job, dataset: Dataset) -> None:
    """Check the whole table against the options. The common rows are not known yet."""
    options, vertical = job.training, job.partition is Partition.VERTICAL
    me, features = site.name, list(dataset.features)
    # Nobody approves each job of a study, so its columns must not show which has gaps, or where.
    if not (site.study and vertical):
        features = [each for each in features if options.uses_column(each.name)]
    # Whose horizontal rows have gaps is not for the miner to know; the parties vote on that.
    if options.algorithm is Algorithm.ID3 and unfit_for_id3(
        {
            name: kind in (Kind.NUMERIC, Kind.DATE) or (vertical and dataset.is_incomplete(name))
            for name, kind in features
        }
    ):
        raise id3_refusal(me)
    commutative = vertical and options.protocol is Protocol.COMMUTATIVE
    if commutative and any(dataset.is_incomplete(name) for name, _ in features):
        raise needs_shares(f"missing values, which {me} has")


def _require_no_outcomes(column: str, dataset: Dataset) -> None:
    """A union must not list a quantity's values, each of which may be one person's outcome."""
    is_label = dataset.label and column_key(dataset.label.name) == column_key(column)
    if is_label and dataset.outline.label_is_quantity:
        raise refused(
            "That column is a label which looks like a quantity, and outcomes are never listed",
            "If its numbers are codes of classes, the stewards can state it as nominal under "
            "table.columns.",
        )


def refused(cause: str, fix: str) -> RefusedError:
    return RefusedError(f"{cause}.", fix=fix, shareable=True)

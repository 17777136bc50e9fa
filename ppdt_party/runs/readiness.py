"""Every problem that a site can find alone, for its steward. Nothing here is sent to anyone."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from ppdt_core.errors import ColumnError, ConfigError, DataError, PpdtError, raise_all, raised
from ppdt_core.jobs.job import DEFAULT_FOLDS, Job
from ppdt_core.jobs.study import Study
from ppdt_core.learning.options import Match, Objective, Partition, TrainingOptions, under_floor
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import expiry_warnings, load_identity
from ppdt_core.net.trust import Trust
from ppdt_core.tables.bad_ids import LEFT_OUT
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.table import Kind, column_key
from ppdt_core.tables.warnings import some_of
from ppdt_party.figures.pooling import small_site_refusal
from ppdt_party.inference.class_coding import doubts_before_training
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.near_repeats import repeat_in_training
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.rules import unlisted_columns
from ppdt_party.runs.table_problems import (
    fold_problems,
    id_problems,
    label_misfits,
    memory_problems,
    rare_classes_of,
    size_problems,
    table_problems,
)
from ppdt_party.site.cohort import Cohort, require_columns, require_same_filter
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.declarations import departures
from ppdt_party.site.files import Tables, open_records, open_table, prediction_settings
from ppdt_party.site.ids import require_ids
from ppdt_party.site.lookup import unscorable_rows
from ppdt_party.site.site import Site


@dataclass
class Readiness:
    """A problem stops every training. A warning stops only some jobs, or none yet."""

    problems: list[PpdtError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    table: Dataset | None = None  # None if there is none, or if it cannot be read

    def require(self) -> None:
        raise_all(self.problems)

    def add(self, problems: Iterable[PpdtError]) -> None:
        self.problems += self._new(problems)

    def warn(self, consequence: str, problems: Iterable[PpdtError]) -> None:
        self.warnings += [f"{consequence} {each}" for each in self._new(problems)]

    def _new(self, problems: Iterable[PpdtError]) -> list[PpdtError]:
        known = {each.cause for each in self.problems}
        found = {each.in_full.cause: each.in_full for each in problems}
        return [each for cause, each in found.items() if cause not in known]


def readiness(
    config: PartyConfig, training: TrainingOptions | None = None, tables: Tables | None = None
) -> Readiness:
    """Without the `training` options, the table is judged for the jobs that suit it.

    A caller that has already read the site's `tables` gives them.
    """
    found = Readiness()
    trusted = _check_certificates(found, config)
    # The table can be judged even if some certificate cannot be read.
    site = Site.of(config if trusted else config.model_copy(update={"peers": (), "miners": ()}))
    site = replace(site, tables=tables or site.tables)
    found.add(file_problems(config, site))
    _check_allowance(found, site)
    try:
        found.table = table = site.tables.training()
    except PpdtError as error:
        found.add(error.parts)
        study = site.study and _without_faulty_conditions(site.study, error.parts)
        table = _read_leniently(config.model_copy(update={"study": study}), error.parts)
        if table and study and site.policy.partition is Partition.HORIZONTAL:
            owner = f"{site.name}'s table"
            found.add(raised(require_columns, study.named_columns, table.outline, owner))
    if table:
        _check_table(found, site, table, training)
        _check_other_tables(found, config, site, table)
        _check_history(found, site, table)
    return found


def file_problems(config: PartyConfig, site: Site) -> list[PpdtError]:
    checks = (
        lambda: Ledger.of(config).require_writable(),
        site.models.require_writable,
        Quotas(site).usage,
    )
    return [*(error for each in checks for error in raised(each)), *site.models.damage()]


def job_problems(site: Site, table: Dataset, job: Job) -> list[PpdtError]:
    """What this table would do to one job, so that the steward knows before approving it."""
    found, options = Readiness(), under_floor(job.training, site.policy.min_branch)
    found.add(size_problems(site, table, job.partition))
    found.add(table_problems(site, table, job.partition, options))
    found.add(label_misfits(site.name, table, options, lists_classes=bool(job.declared.classes)))
    found.add(departures(table, job.declared, options.min_branch))
    if job.kind.has_folds and not job.by_site:
        found.add(fold_problems(site, table))
    if job.by_site and 0 < table.trained_rows < options.min_branch:
        found.add([small_site_refusal(options.min_branch)])
    return found.problems


def _check_certificates(found: Readiness, config: PartyConfig) -> bool:
    """Returns whether all the other parties' and the miners' could be read."""
    ends, is_readable = {}, True
    try:
        ends[config.name] = load_identity(config).chain[0].not_valid_after_utc
    except PpdtError as error:
        found.add([error])
    for contact in (*config.peers, *config.miners):
        try:
            if pinned := Trust.of(contact).pinned:
                ends[contact.name] = max(each.not_valid_after_utc for each in pinned)
        except PpdtError as error:
            found.add([error])
            is_readable = False
    found.warnings += expiry_warnings(ends)
    return is_readable


def _check_allowance(found: Readiness, site: Site) -> None:
    ends = {"policy.expires": site.policy.expires, "study.until": site.study and site.study.until}
    found.add(
        ConfigError(
            f"{setting} is {end}, which has passed, so every job is refused.",
            fix="Ask the analyst for a new invitation." if site.study else "Set a later date.",
        )
        for setting, end in ends.items()
        if end and end < datetime.now(UTC).date()
    )
    with suppress(PpdtError):  # A damaged record is among the problems of the files.
        limits = "study.allows.runs and policy.max_runs" if site.study else "policy.max_runs"
        if Quotas(site).objection("runs", 1):
            found.warnings.append(f"No runs are left under {limits}, so training is refused.")
        elif site.policy.validators and Quotas(site).objection("runs", DEFAULT_FOLDS):
            found.warnings.append(
                f"Too few runs are left under {limits} to validate in {DEFAULT_FOLDS} folds."
            )


def _without_faulty_conditions(study: Study, faults: Iterable[PpdtError]) -> Study:
    """A column that is read as text cannot be compared with a number."""
    faulty = {column_key(each.column) for each in faults if isinstance(each, ColumnError)}
    where = {name: each for name, each in study.where.items() if column_key(name) not in faulty}
    return study.model_copy(update={"where": where})


def _read_leniently(config: PartyConfig, faults: Iterable[PpdtError]) -> Dataset | None:
    """A table that was refused for some of its columns may still show its other problems."""
    if config.table is None:
        return None
    as_text = {
        column_key(each.column): "nominal" for each in faults if isinstance(each, ColumnError)
    }
    columns = {column_key(name): kind for name, kind in config.table.columns.items()} | as_text
    table = config.table.model_copy(update={"case_sensitive": True, "columns": columns})
    # Only a horizontal site must have all of a study's columns.
    policy = config.policy.model_copy(update={"partition": None})
    lenient = config.model_copy(
        update={"table": table, "policy": policy, "peers": (), "miners": ()}
    )
    try:
        return Site.of(lenient).tables.training()
    except PpdtError:
        return None


def _check_table(
    found: Readiness, site: Site, table: Dataset, training: TrainingOptions | None
) -> None:
    policy, partition = site.policy, site.policy.partition
    options = under_floor(training or _suitable_options(site, table), policy.min_branch)
    found.add(size_problems(site, table, partition))
    found.add(table_problems(site, table, partition, options))
    if training:
        misfits = label_misfits(
            site.name, table, options, lists_classes=bool(site.declared.classes)
        )
        found.warn("Unless its flags say otherwise, a training will stop.", misfits)
    elif options.is_regression and not table.outline.label_is_quantity:
        of_classes = options.model_copy(update={"objective": None})
        found.warn(
            "A job that predicts classes will stop.",
            table_problems(site, table, partition, of_classes),
        )
    if unlisted := unlisted_columns(policy, table):
        refusal = f"training is refused until policy.columns lists: {', '.join(unlisted)}"
        if not site.study:
            found.warnings.append(refusal)
        elif found.table or policy.columns:  # `join` lists none until it can read the table.
            found.add([ConfigError(f"All {refusal}.", fix="List them, or ignore them (--ignore).")])
    if partition is Partition.VERTICAL and policy.common_ids is Match.HIDDEN:
        found.warn("Unless all the parties have the same IDs:", memory_problems(site, table))
    if partition is Partition.HORIZONTAL:
        found.warnings += _left_to_other_sites(site, table, training)
    if partition is None and not table.label:
        found.warn("Vertical jobs will stop.", id_problems(site, table))
    if policy.validators:
        found.warn("A validation will stop.", fold_problems(site, table))


def _check_history(found: Readiness, site: Site, table: Dataset) -> None:
    try:
        repeat = repeat_in_training(site, table)
    except PpdtError as error:
        found.add([error])
        return
    if repeat:
        needs = "the study's approval on this table" if site.study else "its own approval"
        found.warnings.append(f"A training is a near repeat, and needs {needs}. {repeat.reason}")


def _suitable_options(site: Site, table: Dataset) -> TrainingOptions:
    """Boosting takes any table, and a regression takes any numbers, however rare."""
    if table.outline.outcome and not site.declared.classes:
        return TrainingOptions(boost=1, objective=Objective.REGRESSION)
    return TrainingOptions(boost=1)


def _left_to_other_sites(
    site: Site, table: Dataset, training: TrainingOptions | None
) -> Iterator[str]:
    """What a horizontal table lacks. A training stops only if the other sites lack it too."""
    if table.label is None:
        return
    policy, rows = site.policy, table.labelled_rows
    if policy.validators and rows < policy.min_holdout:
        yield (
            f"A validation is refused: {rows:,} rows have an outcome, and policy.min_holdout asks "
            f"for {policy.min_holdout:,}."
        )
    is_amount = table.outline.label_is_quantity or bool(training and training.is_regression)
    if rows < policy.min_branch:
        yield f"Only {rows:,} rows have an outcome, which is below the floor, policy.min_branch."
    elif not is_amount and (rare := rare_classes_of(site, table)):
        yield (
            f"Classes in fewer than {policy.min_branch:,} rows stop a job, unless another site has "
            f"that many: {some_of(rare)}. Map each to another class under table.values (--map)."
        )


def _check_other_tables(found: Readiness, config: PartyConfig, site: Site, table: Dataset) -> None:
    try:
        found.warnings += doubts_before_training(config, table)
    except PpdtError as error:
        found.add([error])
    is_vertical = site.policy.partition is Partition.VERTICAL
    if config.holdout_table:
        cohort = Cohort(site.study, config.holdout_table) if site.study else None
        settings = cohort.settings if cohort else config.holdout_table
        misfits = _misfits(found, site, settings, table, cohort, by_id=is_vertical)
        found.warn("holdout_table may stop an evaluation.", misfits)
    if config.prediction_table and (predicted := prediction_settings(config)):
        found.warn(
            "prediction_table may stop a prediction.", _unscorable(found, site, predicted, table)
        )
    elif site.policy.predict and table.outline.ids and not table.in_place:
        found.warnings += unscorable_rows(table.table())


def _for_every_column(
    settings: TableSettings, training: Dataset
) -> tuple[TableSettings, Collection[str]]:
    """How another table would be read for a model that tests every column."""
    kinds = {name: kind or Kind.NOMINAL for name, kind in training.features}
    keys = set(map(column_key, kinds))
    others = {name: kind for name, kind in settings.columns.items() if column_key(name) not in keys}
    return settings.model_copy(update={"columns": others | kinds, "case_sensitive": True}), kinds


def _unscorable(
    found: Readiness, site: Site, settings: TableSettings, training: Dataset
) -> list[PpdtError]:
    """Warns of single rows, and gives the problems of the whole table."""
    try:
        records = open_records(*_for_every_column(settings, training), "the table").table()
        if site.policy.partition is not Partition.HORIZONTAL:
            require_ids(site.name, records)
    except PpdtError as error:
        return list(error.parts)
    found.warnings += (f"prediction_table: {each}" for each in unscorable_rows(records))
    return []


def _misfits(
    found: Readiness,
    site: Site,
    settings: TableSettings,
    training: Dataset,
    cohort: Cohort | None,
    *,
    by_id: bool,
) -> Iterator[PpdtError]:
    try:
        other = open_table(*_for_every_column(settings, training), cohort=cohort)
        if cohort:
            require_same_filter(cohort.study, other.outline, training.outline, "holdout_table")
    except PpdtError as error:
        yield from error.parts
    else:
        notes = (each for each in other.outline.notes if each.startswith(LEFT_OUT))
        found.warnings += (
            f"holdout_table: {n}" for n in notes if not n.startswith(f"{LEFT_OUT} 0 ")
        )
        if by_id:
            yield from id_problems(site, other)
        elif site.policy.partition is Partition.HORIZONTAL:
            yield from _too_few_held_out(other.labelled_rows, site.policy.min_holdout)


def _too_few_held_out(rows: int, least: int) -> Iterator[PpdtError]:
    if least > 1 and rows < least:
        yield DataError(
            f"It has {rows:,} rows to score, and policy.min_holdout asks for {least:,}, so this "
            "site would be left out.",
            fix="Hold out more rows.",
        )

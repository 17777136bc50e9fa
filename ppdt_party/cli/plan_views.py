"""A job or a study as this party sees it: a sheet for its privacy officer, and the exact terms."""

from dataclasses import replace
from typing import get_args

from ppdt_core.disclosure import plan as plans
from ppdt_core.disclosure.row import Audience
from ppdt_core.errors import ConfigError, PpdtError
from ppdt_core.exports.wording import listed
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Counted, Purpose
from ppdt_core.learning.options import Partition, TrainingOptions, floor_notes, under_floor
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.trust import Trust, fingerprint, load_certificates
from ppdt_core.reports.plan_page import plan_page, sheet_text
from ppdt_core.reports.plan_sheet import Holding, Sheet
from ppdt_core.tables.table import column_key
from ppdt_core.tables.warnings import id_like_columns
from ppdt_core.text import printable
from ppdt_party.oversight.allowed_jobs import jobs_of_study, uses_of_model
from ppdt_party.oversight.near_repeats import repeat_in_training
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.rules import Case, leaves_out_unforeseen
from ppdt_party.oversight.signoff import FiledJob
from ppdt_party.runs.readiness import job_problems
from ppdt_party.site.dataset import Dataset
from ppdt_party.site.site import Site


def study_text(config: PartyConfig, code: str, *, with_annex: bool = False) -> str:
    """The sheet of the party's study, for a terminal. `code` is the one that approves it."""
    sheet = study_sheet(config, Site.of(config), code)
    annex = [plans.study_annex(sheet.covered, _named_members(sheet))] if with_annex else []
    return "\n\n".join([sheet_text(sheet), *annex])


def study_html(config: PartyConfig, code: str) -> str:
    """The same sheet as a page to print and sign."""
    return plan_page([study_sheet(config, Site.of(config), code)])


def study_sheet(config: PartyConfig, site: Site, code: str) -> Sheet:
    policy, study = site.policy, site.study
    assert study
    if policy.partition is None:
        raise ConfigError(
            "What a study discloses depends on its partitioning, which party.yaml does not state.",
            fix="Set policy.partition to horizontal or vertical.",
        )
    options = under_floor(TrainingOptions(), policy.min_branch)
    job = Job(
        run="0" * 32,
        purpose=Purpose.TRAIN,
        partition=policy.partition,
        parties=tuple(sorted(config.parties)),
        training=options,
        study=study.digest(),
    )
    by_miner = {miner.name: jobs_of_study(site, miner.name, job) for miner in config.miners}
    miners = [name for name, jobs in by_miner.items() if jobs] or list(by_miner)
    covered = [each for jobs in by_miner.values() for each in jobs]
    sheet = _sheet(site, job, miners, covered, is_of_whole_study=True)
    if study.allows.without_party and job.partition is Partition.HORIZONTAL and job.parties[2:]:
        sheet = _with_sites_left_out(sheet, site)
    if repeat := repeat_in_training(site, site.tables.training()):
        warning = f"Approving the study also allows a near repeat. {repeat.reason}"
        sheet = replace(sheet, warnings=[warning, *sheet.warnings])
    if not policy.approve_jobs:
        sheet = replace(sheet, warnings=[*sheet.warnings, _unsigned(site, "the study")])
    return _with_references(sheet, config, code)


def plan_sheet(config: PartyConfig, site: Site, filed: FiledJob, code: str) -> Sheet:
    return _with_references(_job_sheet(site, filed), config, code)


def plan_text(
    site: Site, filed: FiledJob, config: PartyConfig | None = None, code: str = ""
) -> str:
    """The job's sheet, and then for the steward the table's warnings and the exact terms."""
    if not filed.job.grows_trees:
        return _brief_text(site, filed)
    job, table = filed.job, site.tables.training()
    sheet = plan_sheet(config, site, filed, code) if config else _job_sheet(site, filed)
    pruning = "" if job.training.boost else f"pruning {job.training.pruning}, "
    remarks = [
        f"Asked for: {pruning}min_branch {job.training.min_branch}.",
        *floor_notes(job.training, sheet.job.training),
        *(f"Warning: {each}" for each in (_warnings_of(table, job) if table else ())),
    ]
    annex = plans.annex(sheet.job, _named_members(sheet))
    return "\n\n".join([sheet_text(sheet), "\n".join(map(printable, remarks)), annex + "\n"])


def _brief_text(site: Site, filed: FiledJob) -> str:
    """Of a description, or of a near repeat of a union, an overlap or an evaluation."""
    job = _in_force(site, filed.job)
    asked = f"{filed.miner} asks {site.name} to {plans.action(job)}, on {job.partition} data."
    learned = plans.who_learns_what(job, _named_members(_sheet(site, job, [filed.miner], [job])))
    lines = map(printable, [asked, *(f"Warning: {each}" for each in _as_repeat(filed))])
    return "\n".join([*lines, "", "WHO LEARNS WHAT", learned, ""])


def _job_sheet(site: Site, filed: FiledJob) -> Sheet:
    job, gate = _in_force(site, filed.job), Gate(site, filed.job, filed.miner)
    sheet = _sheet(site, job, [filed.miner], [job, *uses_of_model(site, filed.miner, job)])
    table = site.tables.training()
    objections = list[PpdtError](gate.standing_objections(approval=False))
    objections += gate.objections(table, approval=False)
    if table:
        objections += job_problems(site, table, filed.job)
    warnings = _as_repeat(filed)
    warnings += [f"Approval is not enough: {objection.cause}" for objection in objections]
    if plans.uses_seed(job) and site.seed is not None:
        warnings.append(plans.seed_warning(site.name))
    is_unforeseen = leaves_out_unforeseen(Case(site, job, filed.miner))
    if not (site.policy.approve_jobs or filed.repeat or is_unforeseen):
        warnings.append(_unsigned(site, "the job"))
    return replace(sheet, warnings=[*warnings, *sheet.warnings])


def _sheet(
    site: Site, job: Job, miners: list[str], covered: list[Job], *, is_of_whole_study: bool = False
) -> Sheet:
    table = site.tables.training()
    members, perhaps = _audiences(site, job, table)
    return Sheet(
        job=job,
        covered=covered,
        party=site.name,
        members=members | {Audience.MINER: miners},
        perhaps=perhaps,
        study=site.study,
        is_of_whole_study=is_of_whole_study,
        warnings=_doubts(table, job) if table else [],
        references={"Table's digest": table.digest} if table else {},
        holding=_holding(table, job) if table else None,
        policy=site.policy,
        quotas={what: Quotas(site).limit(what) for what in get_args(Counted)},
    )


def _audiences(
    site: Site, job: Job, table: Dataset | None
) -> tuple[dict[Audience, list[str]], dict[Audience, list[str]]]:
    """Who certainly is in each audience, and who else can be.

    Only the dealer can be without a table, and no other party can know whether it is. Nor can a
    vertical party know who else has the class.
    """
    me, (holders, dealer) = site.name, site.roles(job)
    unknown = [name for name in job.parties if name == site.dealer != me]
    owners = [name for name in job.parties if name not in unknown and (name != me or table)]
    first = sorted(owners)[:1]
    members = {
        Audience.DATA_PARTIES: owners,
        Audience.FIRST_PARTY: first,
        Audience.CLASS_PARTIES: owners,
        Audience.HOLDERS: list(holders or ()),
        Audience.DEALER: [dealer] if dealer else [],
    }
    perhaps = {
        Audience.DATA_PARTIES: unknown,
        Audience.FIRST_PARTY: [name for name in unknown if [name] < first],
        Audience.CLASS_PARTIES: unknown,
    }
    if job.partition is Partition.VERTICAL:
        others = [name for name in job.parties if name != me]
        if table and table.label:
            members[Audience.CLASS_PARTIES], perhaps[Audience.CLASS_PARTIES] = [me], others
        elif len(others) == 1:  # Somebody must have it.
            members[Audience.CLASS_PARTIES], perhaps[Audience.CLASS_PARTIES] = others, []
        else:
            members[Audience.CLASS_PARTIES], perhaps[Audience.CLASS_PARTIES] = [], others
    return members, perhaps


def _with_sites_left_out(sheet: Sheet, site: Site) -> Sheet:
    """Others then come first by name, and take the seats of those who are left out."""
    others = [name for name in sheet.job.parties if name != site.name]
    perhaps = {
        Audience.FIRST_PARTY: [name for name in others if name < site.name or not site.has_table],
        Audience.HOLDERS: list(sheet.job.parties),
    }
    if site.dealer not in (None, site.name):
        seated = (*(site.holders or ()), site.dealer)
        perhaps[Audience.DEALER] = [name for name in others if name not in seated]
    return replace(sheet, perhaps={**sheet.perhaps, **perhaps}, can_leave_sites_out=True)


def _named_members(sheet: Sheet) -> plans.Members:
    """A list of just the certain members would be taken for the whole audience."""
    return {each: names for each, names in sheet.members.items() if not sheet.perhaps.get(each)}


def _with_references(sheet: Sheet, config: PartyConfig, code: str) -> Sheet:
    involved = (*sheet.job.parties, *sheet.among(Audience.MINER))
    contacts = [each for each in (*config.peers, *config.miners) if each.name in involved]
    own = {f"Fingerprint of {config.name}": fingerprint(load_certificates(config.certificate)[0])}
    return replace(
        sheet,
        relay=config.relay,
        references={"Approval code": code or "none, until --model names the model"}
        | dict(sheet.references),
        fingerprints=own | dict(Trust.of(each).as_reference() for each in contacts),
    )


def _holding(table: Dataset, job: Job) -> Holding:
    outline, asked = table.outline, set(map(column_key, job.training.columns or ()))
    return Holding(
        table.rows,
        [each.name for each in table.features if not asked or column_key(each.name) in asked],
        table.label.name if table.label else None,
        outline.weights.name if outline.weights else None,
        [each.name or "row names" for each in outline.naming],
    )


def _doubts(table: Dataset, job: Job) -> list[str]:
    """A column that looks like an ID was read rightly, and has one of the table's warnings."""
    doubts, id_like = [], id_like_columns(table.outline)
    if id_like:
        names = listed([f"“{name}”" for name in id_like])
        doubts.append(f"The model is to use what looks like an identifier: {names}.")
    if len(_warnings_of(table, job)) > len(id_like):
        doubts.append("The table shows signs of having been misread: `ppdt-party check` says why.")
    return doubts


def _warnings_of(table: Dataset, job: Job) -> list[str]:
    return list(table.warnings(job.partition, classifies=not job.training.is_regression))


def _in_force(site: Site, job: Job) -> Job:
    return job.model_copy(update={"training": under_floor(job.training, site.policy.min_branch)})


def _as_repeat(filed: FiledJob) -> list[str]:
    return [f"This is a near repeat. {filed.repeat.reason}"] if filed.repeat else []


def _unsigned(site: Site, what: str) -> str:
    return f"{site.name}'s policy does not wait for approval: {what} can run unsigned."

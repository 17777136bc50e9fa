"""A job as this party sees it: as text for its steward, and as a sheet for its privacy officer."""

from collections.abc import Sequence

from ppdt_core.disclosure import plan as plans
from ppdt_core.disclosure.row import Audience
from ppdt_core.errors import raised
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol, floor_notes, under_floor
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.trust import Trust
from ppdt_core.reports.plan_page import plan_page
from ppdt_core.reports.plan_sheet import Holding, Sheet
from ppdt_core.text import printable
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.oversight.signoff import FiledJob
from ppdt_party.runs.readiness import job_problems
from ppdt_party.site.dataset import Dataset, column_names
from ppdt_party.site.site import Site


def plan_text(site: Site, filed: FiledJob) -> str:
    if not filed.job.grows_trees:
        return _brief_text(site, filed)
    job, table, in_force = filed.job, site.tables.training(), _in_force(site, filed.job)
    shares = job.training.protocol is Protocol.SHARES
    me, own = site.name, "no table"
    if table:
        own = f"{table.rows:,} rows of {', '.join(column_names(table))}"
    first = "the first party with a table"
    if me != min(job.parties) and site.dealer:
        first += f" (unless {site.dealer} has one)"
    roles = {
        "one of the two holders": me in (site.roles(job).holders or ()) and shares,
        "the dealer": me == site.roles(job).dealer and shares,
        "a party with a table": bool(table),
        first: [me] == sorted(_known_owners(site, job))[:1],
        "a party with the class": bool(table and table.label),
    }
    pruning = "" if job.training.boost else f"pruning {job.training.pruning}, "
    lines = [
        f"{filed.miner} asks {me} to take part with {own}.",
        f"In what follows, {me} is {', '.join(role for role, holds in roles.items() if holds)}.",
        f"Asked for: {pruning}min_branch {job.training.min_branch}.",
        *floor_notes(job.training, in_force.training),
        *_warnings(site, filed),
        *(f"Warning: {each}" for each in (_doubts(table, job) if table else ())),
    ]
    members = _configured_members(site, filed)
    return "\n".join([*map(printable, lines), "", plans.plan(in_force, members), ""])


def _brief_text(site: Site, filed: FiledJob) -> str:
    """Of a union, an overlap or an evaluation, which is filed only as a near repeat."""
    job = _in_force(site, filed.job)
    asked = f"{filed.miner} asks {site.name} to {plans.action(job)}, on {job.partition} data."
    learned = plans.who_learns_what(job, _configured_members(site, filed))
    lines = map(printable, [asked, *_as_repeat(filed)])
    return "\n".join([*lines, "", "WHO LEARNS WHAT", learned, ""])


def plan_sheet(config: PartyConfig, site: Site, filed: FiledJob, code: str) -> Sheet:
    job, table, me = filed.job, site.tables.training(), site.name
    owners = _known_owners(site, job)
    unknown = [name for name in job.parties if name not in (*owners, me)]
    first = sorted(owners)[:1]
    members = _configured_members(site, filed)
    members |= {Audience.DATA_PARTIES: owners, Audience.FIRST_PARTY: first}
    perhaps = {
        Audience.DATA_PARTIES: unknown,
        Audience.FIRST_PARTY: [name for name in unknown if [name] < first],
    }
    if job.partition is Partition.HORIZONTAL:
        members[Audience.CLASS_PARTIES], perhaps[Audience.CLASS_PARTIES] = owners, unknown
    else:
        members[Audience.CLASS_PARTIES] = [me] if table and table.label else []
        perhaps[Audience.CLASS_PARTIES] = [name for name in job.parties if name != me]

    warnings, holding = _warnings(site, filed), None
    if not (site.policy.approve_jobs or filed.repeat):
        warnings.append(f"{me}'s policy does not wait for approval: the job can run unsigned.")
    references = {"Approval code": code or "none, until --model names the model"}
    if table:
        label = table.label.name if table.label else None
        weight = table.outline.weights.name if table.outline.weights else None
        holding = Holding(table.rows, [each.name for each in table.features], label, weight)
        references["Table's digest"] = table.digest
        if _doubts(table, job):
            warnings.append("The table may have been misread: `ppdt-party check` says why.")
    contacts = [c for c in (*config.peers, *config.miners) if c.name in (*job.parties, filed.miner)]
    return Sheet(
        _in_force(site, job),
        me,
        members,
        perhaps,
        warnings,
        certificates=[str(Trust.of(each)) for each in contacts],
        holding=holding,
        policy=site.policy,
        references=references,
    )


def _doubts(table: Dataset, job: Job) -> Sequence[str]:
    return table.warnings(job.partition, classifies=not job.training.is_regression)


def _in_force(site: Site, job: Job) -> Job:
    return job.model_copy(update={"training": under_floor(job.training, site.policy.min_branch)})


def _configured_members(site: Site, filed: FiledJob) -> dict[Audience, list[str]]:
    holders, dealer = site.roles(filed.job)
    return {
        Audience.MINER: [filed.miner],
        Audience.HOLDERS: list(holders or ()),
        Audience.DEALER: [dealer] if dealer else [],
    }


def _known_owners(site: Site, job: Job) -> list[str]:
    """Only the dealer can be without a table, and no other party can know whether it is."""
    is_own = site.name == site.dealer and site.has_table
    return [name for name in job.parties if name != site.dealer or is_own]


def _as_repeat(filed: FiledJob) -> list[str]:
    return [f"Warning: this is a near repeat. {filed.repeat.reason}"] if filed.repeat else []


def _warnings(site: Site, filed: FiledJob) -> list[str]:
    gate = Gate(site, filed.job, filed.miner)
    table = site.tables.training()
    objections = [*raised(gate.admit), *gate.objections(table, approval=False)]
    if table and filed.job.grows_trees:
        objections += job_problems(site, table, filed.job)
    lines = _as_repeat(filed)
    lines += [f"Even if approved: {objection.cause}" for objection in objections]
    if plans.uses_seed(filed.job) and site.seed is not None:
        lines.append(f"Warning: {plans.seed_warning(site.name)}")
    return lines


def study_text(config: PartyConfig, code: str) -> str:
    """The sheet of the party's study, for a terminal. `code` is the one that approves it."""
    return plan_text(Site.of(config), _first_job(config)) + f"\nApproval code: {code}"


def study_html(config: PartyConfig, code: str) -> str:
    """The same sheet as a page to print and sign."""
    return plan_page([plan_sheet(config, Site.of(config), _first_job(config), code)])


def _first_job(config: PartyConfig) -> FiledJob:
    partition = config.policy.partition or Partition.HORIZONTAL
    job = Job(
        run="0" * 32, purpose=Purpose.TRAIN, partition=partition, parties=tuple(config.parties)
    )
    return FiledJob(job=job, miner=config.miners[0].name)

"""The steward's commands for plans, sign-off and the ledger."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from ppdt_core.disclosure import plan as plans
from ppdt_core.errors import ConfigError
from ppdt_core.flags.groups import with_flag_groups
from ppdt_core.flags.jobs import FORMAT, MODEL, BySite, Folds
from ppdt_core.flags.training import JobFlags
from ppdt_core.jobs.job import checked_name
from ppdt_core.jobs.kinds import Use
from ppdt_core.learning.options import with_changes
from ppdt_core.net.config import PartyConfig, Topology
from ppdt_core.reports.plan_page import plan_page
from ppdt_core.reports.plan_sheet import PlanFormat
from ppdt_core.settings import load_settings
from ppdt_core.terminal import command_line, say
from ppdt_core.text import printable
from ppdt_party.cli.arguments import ConfigFile, ModelName, Version
from ppdt_party.cli.plan_views import plan_sheet, plan_text, study_html, study_text
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.ledger_summary import summarise
from ppdt_party.oversight.policy_gate import Gate
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.signoff import FiledJob, SignOff
from ppdt_party.oversight.study_approval import StudyApproval
from ppdt_party.site.site import Site

app = typer.Typer()
_PANEL = "Oversight"


@app.command(rich_help_panel=_PANEL)
@with_flag_groups
def plan(
    config_file: ConfigFile,
    training: JobFlags,
    topology_file: Annotated[
        Path | None,
        typer.Argument(metavar="[topology.yaml]", show_default=False),
    ] = None,
    model: Annotated[str, MODEL] = "",
    folds: Folds = None,
    by_site: BySite = False,
    form: Annotated[PlanFormat, FORMAT] = PlanFormat.TEXT,
) -> None:
    """Say who would learn what in the study and in waiting jobs, and give the approval codes.

    With a topology, plan the job that the flags describe. `html` gives a sheet to sign.
    """
    validates = folds is not None or by_site
    if validates and (model or not topology_file):
        raise ConfigError(
            "--folds and --by-site describe a topology's validation, which keeps no model.",
            fix="Give topology.yaml, and no --model.",
        )
    if training.changes() and not topology_file:
        raise ConfigError(
            "Training options change a topology's job, and a filed job has its own.",
            fix="Give topology.yaml, or leave the options out.",
        )
    config = load_settings(PartyConfig, config_file)
    site = Site.of(config)
    signoff, table = SignOff(site), site.tables.training()
    if topology_file:
        topology = load_settings(Topology, topology_file)
        options = with_changes(topology.training, training.changes())
        asked = topology.job(model=model and checked_name(model, "model"), training=options)
        job, miner = plans.as_asked(asked, folds, by_site=by_site), topology.miner.name
        if job.can_be_approved:
            repeat = Gate(site, job, miner).repeat_to_approve(table)
            code, filed = signoff.file(job, miner, table, repeat)
        else:  # Without a model's name there is nothing to approve, and so no code.
            code, filed = "", FiledJob(job=job, miner=miner)
        filed_jobs = {code: filed}
    elif site.study:
        # A job's sheet is of no use until its study is approved, and would bury the study's code.
        filed_jobs = signoff.pending(table) if StudyApproval(site).standing().allows_jobs else {}
        # One page has either kind of sheet.
        shows_jobs = any(each.job.grows_trees for each in filed_jobs.values())
        if form is PlanFormat.TEXT or not shows_jobs:
            _show_study(config_file, config, site, form)
        if form is PlanFormat.HTML and not shows_jobs:
            if filed_jobs:
                say("Jobs are waiting too. Leave --format out to read them.")
            return
    elif not (filed_jobs := signoff.pending(table)):
        say(
            "No job is waiting. A miner files one with: ppdt-miner check topology.yaml --model NAME"
        )
    if form is PlanFormat.HTML:
        with_sheets = {code: each for code, each in filed_jobs.items() if each.job.grows_trees}
        print(
            plan_page([plan_sheet(config, site, each, code) for code, each in with_sheets.items()])
        )
    for code, filed in filed_jobs.items():
        if form is PlanFormat.TEXT:
            print(plan_text(site, filed, config, code))
        elif not filed.job.grows_trees:  # Only a training or a validation has a sheet.
            print(plan_text(site, filed), file=sys.stderr)
        if code and not filed.approved:
            _advise(form, _how_to_approve(config_file, code))


def _show_study(config_file: Path, config: PartyConfig, site: Site, form: PlanFormat) -> None:
    code = StudyApproval(site).code()
    if form is PlanFormat.TEXT:
        print(study_text(config, code, with_annex=True), end="\n\n")
    else:
        print(study_html(config, code))
    _advise(form, *study_status(config_file, site, code))


def study_status(config_file: Path, site: Site, code: str = "") -> list[str]:
    """The `code` is given only beside the sheet, so that nobody approves without seeing that."""
    assert site.study
    standing = StudyApproval(site).standing()
    lines = [f"The study {standing}."]
    if site.has_table:
        used, allows = Quotas(site).usage_in_study(), site.study.allows
        lines.append(
            f"It has used {used.runs:,} of {allows.runs:,} runs, {used.evaluations:,} of "
            f"{allows.evaluations:,} evaluations and {used.predicted_rows:,} of "
            f"{allows.predicted_rows:,} predicted rows."
        )
    if not standing.allows_jobs:
        how_to_read = f"For its sheet and code: ppdt-party plan {shlex.quote(str(config_file))}"
        lines.append(_how_to_approve(config_file, code) if code else how_to_read)
    return lines


def _how_to_approve(config_file: Path, code: str) -> str:
    return f"To approve it: ppdt-party approve {shlex.quote(str(config_file))} {code}"


def _advise(form: PlanFormat, *lines: str) -> None:
    """Beside a sheet, and never within an HTML one."""
    stream = sys.stdout if form is PlanFormat.TEXT else sys.stderr
    print(*map(printable, lines), sep="\n", end="\n\n", file=stream)


@app.command(rich_help_panel=_PANEL)
def approve(
    config_file: ConfigFile,
    code: Annotated[str, typer.Argument(metavar="CODE", show_default=False)],
) -> None:
    """Approve the study or one job, with the code from `join` or `plan`."""
    site, record = _open(config_file)
    signoff, table = SignOff(site), site.tables.training()
    if site.study and code not in signoff.pending(table):
        StudyApproval(site).approve(record, code)
        say(f"The study is approved: {site.study.purpose}")
        if site.policy.release_models and site.has_table:
            say("Each model will still wait for `ppdt-party release` before it can be used.")
            for model, number, uses in signoff.lapsed_releases():
                flags = [f"--{use}" for use in uses]
                if site.models.has_later_versions(model):
                    flags += ["--version", str(number)]
                say(
                    f"Your release of {model} has lapsed, since the study, its members or their "
                    "roles have changed. To allow it again: "
                    + command_line("ppdt-party", "release", config_file, model, *flags)
                )
        say(f"Unless the daemon is running: ppdt-party serve {shlex.quote(str(config_file))}")
        return
    filed = signoff.approve(record, code, table)
    say(f"{filed.miner} may now {plans.action(filed.job)}, once.")


@app.command(rich_help_panel=_PANEL)
def release(
    config_file: ConfigFile,
    model: ModelName,
    predict: Annotated[
        bool, typer.Option("--predict", help="Allow predictions, evaluations and importance.")
    ] = False,
    evaluate: Annotated[bool, typer.Option("--evaluate", help="Allow only evaluations.")] = False,
    export: Annotated[
        bool, typer.Option("--export", help="Allow the export of the whole model.")
    ] = False,
    version: Version = None,
) -> None:
    """Allow the use of a model, by default of its newest version."""
    given: dict[Use, bool] = {"predict": predict, "evaluate": evaluate, "export": export}
    if not (uses := {use for use, wanted in given.items() if wanted}):
        raise ConfigError("Nothing was released.", fix="Add --predict, --evaluate or --export.")
    site, record = _open(config_file)
    number = SignOff(site).release(record, model, uses, version)
    released = f"{model} (version {number})" if site.models.has_later_versions(model) else model
    for use in sorted(uses):
        miners = ", ".join(site.policy.miners(use)) or "no miner yet"
        say(f"{released} is released to {use}, for those under policy.{use}: {miners}.")
    if version is None:
        warn_of_unfinished(site, model)


def warn_of_unfinished(site: Site, model: str) -> None:
    if unfinished := site.models.unfinished(model):
        say(
            f"Warning: a newer training of {model} was stored but not finished here, and other "
            f"parties may already have it. For that one, add --version {unfinished[0].number}."
        )


@app.command(rich_help_panel=_PANEL)
def versions(config_file: ConfigFile, model: ModelName) -> None:
    """List this party's versions of a model, and what it allows of each."""
    site, _ = _open(config_file)
    signoff, unfinished = SignOff(site), site.models.unfinished(model)
    if not (kept := site.models.headings(model)):
        site.models.load(model)  # It says whether the name is unknown or the file damaged.
    for each in kept:
        if signoff.is_taken_back(model, each.identity):
            state = "taken back"
        elif uses := signoff.allowed_uses(model, each.identity):
            state = f"released to {', '.join(uses)}"
        else:
            state = "withdrawn" if signoff.is_withdrawn(model) else "not released"
        remark = "; its training was not finished here" if each in unfinished else ""
        print(printable(f"Version {each.number} (run {each.run[:8]}): {state}{remark}"))


@app.command(rich_help_panel=_PANEL)
def withdraw(
    config_file: ConfigFile,
    model: Annotated[str, typer.Argument(metavar="[MODEL]", show_default=False)] = "",
    study: Annotated[bool, typer.Option("--study", help="Withdraw from the whole study.")] = False,
    delete: Annotated[
        bool, typer.Option("--delete", help="Also delete this party's piece.")
    ] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Undo a withdrawal from a model, but restore no release.")
    ] = False,
    version: Version = None,
) -> None:
    """Stop all further use of a model, or of the study."""
    if study == bool(model) or (study and (delete or undo or version)):
        raise ConfigError(
            "Give either a model's name, or --study alone.",
            fix="To undo a withdrawal from the study, approve it again: `ppdt-party plan` has the "
            "code."
            if undo
            else "--delete and --version are for one model at a time.",
        )
    site, record = _open(config_file)
    if study:
        if site.study is None:
            raise ConfigError(f"{config_file} has no study.", fix="Give a model's name instead.")
        StudyApproval(site).withdraw(record)
        say("This party has withdrawn from the study. What others already hold stays with them.")
        return
    signoff = SignOff(site)
    if version and undo:
        signoff.undo_taking_back(record, model, version)
        then = "released" if site.policy.release_models else "used"
        say(f"Version {version} of {model} can be {then} again.")
        return
    if version:
        signoff.take_back(record, model, version, delete=delete)
        say(f"Version {version} of {model} is taken back{' and deleted' if delete else ''}.")
        if number := newest_to_predict(site, model):
            say(f"The newest that this party allows to predict is version {number}.")
        else:
            say("This party now allows no version of it to predict.")
        return
    if undo:
        signoff.undo_withdrawal(record, model)
        say(f"{model} can be released or trained again.")
        return
    has_shares = any(piece.forest.has_shared_leaves for piece in site.models.readable(model))
    signoff.withdraw(record, model, delete=delete)
    say(f"This party has withdrawn from {model}. What others already hold stays with them.")
    if delete and has_shares:
        say("The model is gone for good, since its leaves needed this party's shares.")


@app.command(rich_help_panel=_PANEL)
def ledger(
    config_file: ConfigFile,
    verify: Annotated[
        bool, typer.Option("--verify", help="Print only the number of entries and the last hash.")
    ] = False,
    model: Annotated[str | None, MODEL] = None,
) -> None:
    """Verify the ledger, and print what left this party, for all models or for one."""
    _, record = _open(config_file)
    count, last = record.verify()  # a summary of a damaged ledger would mislead
    if verify:
        print(f"The ledger is intact: {count:,} entries, the last with the SHA-256 hash {last}")
    else:
        print(summarise(record.entries(), model))


def newest_to_predict(site: Site, model: str) -> int | None:
    signoff = SignOff(site)
    for each in site.models.finished(model):
        if "predict" in signoff.allowed_uses(model, each.identity):
            return each.number
    return None


def _open(config_file: Path) -> tuple[Site, Ledger]:
    config = load_settings(PartyConfig, config_file)
    return Site.of(config), Ledger.of(config)

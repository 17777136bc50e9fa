"""The commands, in the order that `--help` lists them."""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from ppdt_core.errors import ConfigError
from ppdt_core.flags.groups import with_flag_groups
from ppdt_core.flags.jobs import FORMAT, BySite, Folds
from ppdt_core.flags.reasons import ExplainFlag, TowardsFlag
from ppdt_core.flags.table import listed
from ppdt_core.flags.training import JobFlags, TrainingFlags
from ppdt_core.learning.options import Match, Partition, TrainingOptions, floor_notes, under_floor
from ppdt_core.learning.pooled_table import pooled_table
from ppdt_core.learning.suitability import require_no_quantity, require_suitable_label
from ppdt_core.logs import log_to_stderr
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.folds import train_in_the_clear
from ppdt_core.metrics.origin import Origin
from ppdt_core.model.sites import with_tables
from ppdt_core.net.identity import renew_certificate
from ppdt_core.net.trust import Trust
from ppdt_core.output import DataFormat, FiguresFormat, TableFormat, TreeFormat
from ppdt_core.reports.plan_sheet import PlanFormat
from ppdt_core.reports.run_report import evaluation_report
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.table import NumericColumn, Table, distinct_numbers
from ppdt_core.tables.warnings import remarks_on, warnings_of
from ppdt_core.terminal import new_app, run_app, say
from ppdt_core.text import printable
from ppdt_miner.cli import flags
from ppdt_miner.cli.demo import run_demo
from ppdt_miner.cli.id_file import read_ids
from ppdt_miner.cli.inviting import print_invitation, set_up_miner
from ppdt_miner.cli.reporting import live_progress
from ppdt_miner.cli.serve import serve
from ppdt_miner.cli.several_tables import settings_of_each
from ppdt_miner.cli.versions import announced, versions
from ppdt_miner.cli.withheld import withheld_warnings
from ppdt_miner.client import Miner
from ppdt_miner.models import for_python
from ppdt_miner.predicting import IfUnknown
from ppdt_miner.rehearsal.simulation import MODEL, Rehearsal, running
from ppdt_miner.relay import serving
from ppdt_miner.training import binning_note
from ppdt_miner.validation import validate_in_the_clear
from ppdt_miner.versions import FOR_IMPORTANCE, FOR_REPORT

app = new_app("This is the analyst's program. It drives the parties' daemons.")
_TRY, _REAL = "On this machine alone", "With running parties"


@app.command(rich_help_panel=_TRY)
def demo() -> None:
    """Train one tree and boosted trees on sample data, with local daemons."""
    run_demo()


@app.command(rich_help_panel=_TRY)
@with_flag_groups
def plain(
    table: flags.TableFlags,
    training: TrainingFlags,
    output: flags.OutputFlags,
    more_tables: flags.MoreTables = None,
    partition: flags.PartitionOfTables = None,
    seed: flags.Seed = None,
    folds: Folds = None,
) -> None:
    """Train without any privacy, on one table or on each party's table."""
    options, form = _options(training, output), output.form
    if more_tables and partition is None:
        raise ConfigError(
            "Several tables need a partition.", fix="Add --partition horizontal or vertical."
        )
    partition = partition or Partition.HORIZONTAL
    sources = settings_of_each(table.settings(), more_tables or [], partition)
    tables = [_read(each, options) for each in sources]
    whole = pooled_table(tables, partition, options, for_folds=bool(folds))
    if folds:
        figures = _figures_format(form)
        found = validate_in_the_clear(whole, options, folds, seed)
        files = tuple(each.path.name for each in sources if each.path)
        origin = Origin(sources=files, outcome=sources[0].label or "", options=options)
        # The remarks are on the terminal already, so only the page adds them.
        remarks = [line for each in tables for line in _remarks(each, options)]
        noted = replace(found, notes=(*remarks, *found.notes), origin=origin)
        _print_figures(found, figures, lambda: evaluation_report(noted))
        return
    forest = train_in_the_clear(whole, options, seed)
    model = for_python(with_tables(forest, tables))
    numeric = (column for column in whole.features if isinstance(column, NumericColumn))
    has_floor = options.min_branch > 1
    binned = sum(has_floor or len(distinct_numbers(each)) > options.max_bins for each in numeric)
    if binned and not options.boost:
        say(binning_note(binned, options.max_bins))
    for note in floor_notes(options, under_floor(options)):
        say(note)
    print(output.of(model), flush=True)
    _warn(model.warnings)


@app.command(rich_help_panel=_TRY)
@with_flag_groups
def simulate(
    setup: flags.RehearsalFlags,
    table: flags.TableFlags,
    training: TrainingFlags,
    output: flags.OutputFlags,
) -> None:
    """Rehearse a training: divide one table among local daemons, and print the model."""
    rehearsal, form = _rehearsal(setup, table, training, output), output.form
    topology_file = rehearsal.lay_out()
    with live_progress() as progress:
        progress("Starting the daemons")
        with running(topology_file) as miner:
            outcome = rehearsal.run(miner, progress)
            shown = miner.report(MODEL) if form is TreeFormat.HTML else output.of(outcome.tree)
    print(shown, flush=True)
    for line in str(outcome.training).splitlines():
        say(line)
    _warn(outcome.tree.warnings)
    if outcome.comparison:  # any other format must stay a file of that format
        compared = outcome.comparison.text("model" if training.boost else "tree")
        print(f"\n{compared}", file=sys.stdout if form is TreeFormat.TEXT else sys.stderr)


@app.command(rich_help_panel=_TRY)
@with_flag_groups
def split(
    setup: flags.RehearsalFlags,
    table: flags.TableFlags,
    training: TrainingFlags,
    output: flags.OutputFlags,
) -> None:
    """Write a rehearsal's files without training."""
    topology_file = _rehearsal(setup, table, training, output).lay_out()
    say(f"Start each daemon with: ppdt-party serve {setup.out / 'NAME' / 'party.yaml'}")
    say(f"Then: ppdt-miner train {topology_file} --model NAME")


def _options(training: TrainingFlags, output: flags.OutputFlags) -> TrainingOptions:
    output.require_fit(boosted=bool((options := training.options()).boost))
    return options


def _figures_format(form: TreeFormat) -> FiguresFormat:
    if form.value not in list(FiguresFormat):
        raise ConfigError(f"A validation has no {form} form.", fix="Use text, json or html.")
    return FiguresFormat(form)


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def _remarks(table: Table, options: TrainingOptions) -> list[str]:
    classifies = not options.is_regression
    return remarks_on(table, warnings_of(table, classifies=classifies), classifies=classifies)


def _read(settings: TableSettings, options: TrainingOptions) -> Table:
    table = read_table(settings)
    for line in _remarks(table, options):
        say(line)
    require_suitable_label(table, options)
    require_no_quantity(table, options)
    return table


def _rehearsal(
    setup: flags.RehearsalFlags,
    table: flags.TableFlags,
    training: TrainingFlags,
    output: flags.OutputFlags,
) -> Rehearsal:
    options = _options(training, output)
    whole = _read(table.settings(), options)
    return Rehearsal(
        whole,
        setup.partition,
        setup.parties,
        options,
        setup.out,
        setup.holdout,
        setup.seed,
        dealer=not setup.no_dealer,
    )


@app.command(rich_help_panel=_REAL)
def init(
    name: Annotated[str, typer.Option(metavar="NAME", help="The miner's name.")] = "miner",
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="The folder for the files.")
    ] = Path(),
) -> None:
    """Make the miner's key and certificate, and a commented topology.yaml."""
    set_up_miner(name, folder)


@app.command(rich_help_panel=_REAL)
def invite(topology_file: flags.TopologyFile) -> None:
    """Print the invitation that stewards join with."""
    print_invitation(topology_file)


@app.command(rich_help_panel=_REAL)
def renew(topology_file: flags.TopologyFile) -> None:
    """Make a new certificate for the miner's key."""
    for line in renew_certificate(Miner(topology_file).topology.miner):
        say(line)


@app.command(rich_help_panel=_REAL)
@with_flag_groups
def check(
    topology_file: flags.TopologyFile,
    training: JobFlags,
    model: flags.Model = "",
    folds: Folds = None,
    by_site: BySite = False,
) -> None:
    """Check that a job can run, and say who must fix what.

    With `--model`, `--folds` or `--by-site`, ask the stewards for any approval that the job needs.
    """
    miner = Miner(topology_file)
    for party in miner.topology.parties:
        say(str(Trust.of(party)))
    print(found := miner.check(model, folds=folds, by_site=by_site, **training.changes()))
    raise typer.Exit(found.worst.exit_status if found.worst else 0)


@app.command(rich_help_panel=_REAL)
@with_flag_groups
def plan(
    topology_file: flags.TopologyFile,
    training: JobFlags,
    model: flags.Model = "",
    folds: Folds = None,
    by_site: BySite = False,
    form: Annotated[PlanFormat, FORMAT] = PlanFormat.TEXT,
) -> None:
    """Say who would learn what in a training or a validation."""
    miner, html = Miner(topology_file), form is PlanFormat.HTML
    print(miner.plan(model, folds=folds, by_site=by_site, html=html, **training.changes()))


@app.command(rich_help_panel=_REAL)
def union(
    topology_file: flags.TopologyFile,
    column: Annotated[
        str, typer.Option(metavar="NAME", help="The column's name.", show_default=False)
    ],
) -> None:
    """Print a column's values across the parties, except those that are rare at every party."""
    for value in Miner(topology_file).union(column):
        print(printable(value))


@app.command(rich_help_panel=_REAL)
def overlap(topology_file: flags.TopologyFile) -> None:
    """Print how many IDs all parties have in common."""
    with live_progress() as progress:
        size = Miner(topology_file).overlap(progress=progress)
    print(size)


@app.command(rich_help_panel=_REAL)
def describe(
    topology_file: flags.TopologyFile,
    by_site: flags.EachSite = False,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="Describe only these columns and the outcome.")
    ] = None,
    form: Annotated[TableFormat, FORMAT] = TableFormat.TEXT,
) -> None:
    """Print Table 1 of horizontal data: counts, means and quartiles."""
    miner = Miner(topology_file)
    with live_progress() as progress:
        found = miner.describe(by_site=by_site, columns=columns, progress=progress)
    _warn(found.notes)
    if form is TableFormat.CSV:
        print(found.csv(), end="")
    elif form is TableFormat.HTML:
        print(miner.report(found))
    else:
        print(json.dumps(found.as_json(), indent=1) if form is TableFormat.JSON else found)


@app.command(rich_help_panel=_REAL)
@with_flag_groups
def validate(
    topology_file: flags.TopologyFile,
    training: JobFlags,
    folds: Folds = None,
    by_site: BySite = False,
    form: flags.Figures = FiguresFormat.TEXT,
) -> None:
    """Cross-validate the training options. No model is kept."""
    miner = Miner(topology_file)
    with live_progress() as progress:
        found = miner.validate(
            folds=folds, by_site=by_site, progress=progress, **training.changes()
        )
    _print_figures(found, form, lambda: miner.report(found))
    say(found.cost)
    if by_site:
        say("For each site's gain from joining, validate without --by-site.")
    else:
        say("To compare it with going alone, a steward runs: ppdt-party figures party.yaml")


@app.command(rich_help_panel=_REAL)
@with_flag_groups
def train(
    topology_file: flags.TopologyFile,
    model: flags.Model,
    training: JobFlags,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Add a version to an existing model.")
    ] = False,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Continue an interrupted training. Repeat its other flags."),
    ] = False,
) -> None:
    """Train a model, and print its size and its cost."""
    miner = Miner(topology_file)
    try:
        with live_progress() as progress:
            trained = miner.train(
                model, overwrite=overwrite, resume=resume, progress=progress, **training.changes()
            )
    except KeyboardInterrupt:
        say("Interrupted. To go on from here, run the same command with --resume.")
        raise
    print(trained)


app.command(rich_help_panel=_REAL)(versions)


@app.command(rich_help_panel=_REAL)
def predict(
    topology_file: flags.TopologyFile,
    model: flags.Model,
    ids: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="A file with one ID on each line, or a table with ID columns."
        ),
    ],
    id_columns: flags.Id = None,
    explain: ExplainFlag = False,
    towards: TowardsFlag = None,
    if_unknown: flags.Unknown = IfUnknown.SKIP,
    version: flags.Version = None,
) -> None:
    """Print each record's prediction as CSV."""
    columns = listed(id_columns or "")
    miner, wanted = Miner(topology_file), read_ids(ids, columns)
    version = announced(miner, model, version, "predict")
    with live_progress() as progress:
        found = miner.predict(
            model,
            wanted,
            explain=explain if towards is None else towards,
            if_unknown=if_unknown,
            id_columns=columns,
            version=version,
            progress=progress,
        )
    print(found.csv(), end="", flush=True)
    _warn(found.notes)
    for number, step in enumerate(found.steps, start=1):
        say(f"Step {number}: " + ", ".join(f"{party} took {n:,}" for party, n in step.items()))
    _warn(withheld_warnings(found))


app.command(rich_help_panel=_REAL)(serve)


@app.command(rich_help_panel=_REAL)
def evaluate(
    topology_file: flags.TopologyFile,
    model: flags.Model,
    match: Annotated[
        Match | None,
        typer.Option(help="How vertical IDs are matched. The default is as in training."),
    ] = None,
    sites: flags.Sites = None,
    by_site: flags.EachSite = False,
    version: flags.Version = None,
    form: flags.Figures = FiguresFormat.TEXT,
) -> None:
    """Print a model's figures on the parties' held-out rows."""
    miner = Miner(topology_file)
    version = announced(miner, model, version, "evaluate")
    with live_progress() as progress:
        found = miner.evaluate(
            model,
            match=match,
            version=version,
            sites=sites or (),
            by_site=by_site,
            progress=progress,
        )
    _print_figures(found, form, lambda: miner.report(found))


def _print_figures(found: Evaluation, form: FiguresFormat, page: Callable[[], str]) -> None:
    _warn(found.notes)
    if form is FiguresFormat.JSON:
        print(json.dumps(found.as_json(), indent=1), flush=True)
    else:
        print(page() if form is FiguresFormat.HTML else found, flush=True)
    if found.withheld:
        say(found.withheld)


@app.command(rich_help_panel=_REAL)
def importance(
    topology_file: flags.TopologyFile,
    model: flags.Model,
    form: Annotated[DataFormat, FORMAT] = DataFormat.TEXT,
    version: flags.Version = None,
) -> None:
    """Print how much each column adds to a model. If the export is refused, report by party."""
    miner = Miner(topology_file)
    found = miner.importance(model, version=announced(miner, model, version, *FOR_IMPORTANCE))
    print(json.dumps(found.as_json(), indent=1) if form is DataFormat.JSON else found, flush=True)
    if found.parties and not found.columns:
        say("Each column's importance needs the export, which a party has refused.")


@app.command(rich_help_panel=_REAL)
@with_flag_groups
def export(
    topology_file: flags.TopologyFile,
    model: flags.Model,
    output: flags.OutputFlags,
    version: flags.Version = None,
) -> None:
    """Print the whole model, if every party allows it. Otherwise, `html` shows its shape."""
    miner = Miner(topology_file)
    output.require_fit(boosted=None)
    if output.form is TreeFormat.HTML:
        print(miner.report(model, version=announced(miner, model, version, *FOR_REPORT)))
    else:
        version = announced(miner, model, version, "export")
        print(output.of(whole := miner.export(model, version=version)), flush=True)
        _warn(whole.warnings)


@app.command(rich_help_panel=_REAL)
def relay(
    topology_file: flags.TopologyFile,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help="Where to listen. The default is the port of the topology's `relay`.",
        ),
    ] = None,
) -> None:
    """Run the relay, which connects sites that open no port."""
    log_to_stderr()
    uvloop.run(serving.serve(topology_file, listen))


def main() -> None:
    run_app(app, "ppdt-miner")

"""The commands that set a party up, run it and use its models."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from ppdt_core.errors import ConfigError, DataError, noted_in, raise_all
from ppdt_core.exports.one_score import tree_warnings
from ppdt_core.exports.pieces import constraint_sets, piece_as_json, piece_as_text
from ppdt_core.exports.predictions import PREDICTED
from ppdt_core.flags.jobs import FORMAT
from ppdt_core.flags.reasons import ExplainFlag, TowardsFlag
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.options import Partition
from ppdt_core.logs import log_to_stderr
from ppdt_core.net.channels import Route
from ppdt_core.net.config import PartyConfig
from ppdt_core.net.identity import (
    load_identity,
    renew_certificate,
)
from ppdt_core.net.trust import Trust
from ppdt_core.output import TreeFormat, formatted
from ppdt_core.settings import load_settings
from ppdt_core.tables.reading.sessions import Sessions
from ppdt_core.terminal import new_app, run_app, say
from ppdt_core.text import printable
from ppdt_party.cli import join, oversight
from ppdt_party.cli.arguments import ConfigFile, ModelName, Version
from ppdt_party.cli.oversight import newest_to_predict, study_status, warn_of_unfinished
from ppdt_party.inference import own_figures
from ppdt_party.inference.own_rows import predict_rows
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.oversight.rules import unlisted_columns
from ppdt_party.runs.readiness import file_problems, readiness
from ppdt_party.server import daemon
from ppdt_party.server.callers import Callers
from ppdt_party.server.refused_change import (
    KEEPS_THE_OLD,
    refusal_of,
    require_taken,
    saying_what_a_daemon_does,
)
from ppdt_party.server.relay_link import local_address, tunnels_of
from ppdt_party.server.setup import Setup
from ppdt_party.site.files import prediction_settings, records_for
from ppdt_party.site.lookup import unreadable_rows
from ppdt_party.site.site import Site

app = new_app("This is the steward's program. It runs one party's daemon beside its table.")

app.add_typer(oversight.app)
app.command()(join.init)
app.command()(join.join)


@app.command()
def check(config_file: ConfigFile) -> None:
    """List this site's problems, and show how each column was read."""
    with saying_what_a_daemon_does():
        config = load_settings(PartyConfig, config_file)
    found = readiness(config)
    if refusal := refusal_of(config, config_file):
        say(f"Warning: {refusal} {KEEPS_THE_OLD}")
    if found.table:
        print(found.table.overview(config.policy.partition), flush=True)
    elif config.table is None:
        print("No table: this party is only the dealer.")
    with noted_in(found.problems):
        _show_standing(config)
        if config.study and not found.problems:
            for line in study_status(config_file, Site.of(config)):
                say(line)
    for warning in found.warnings:
        say(f"Warning: {warning}")
    found.require()
    if not (found.table and unlisted_columns(config.policy, found.table)):
        say(f"{config_file} is ready for: ppdt-party serve {config_file}")


def _show_standing(config: PartyConfig) -> None:
    identity, policy = load_identity(config), config.policy
    Callers(config)
    if config.listen:
        say(f"The others reach {config.name} at {config.address or config.listen}.")
    if config.relay:
        say(f"{config.name} dials the relay at {config.relay}.")
    say(f"Its certificate is valid until {identity.chain[0].not_valid_after_utc:%Y-%m-%d}.")
    for contact in (*config.peers, *config.miners):
        say(str(Trust.of(contact)))
    usage = Quotas(Site.of(config)).usage()
    say(f"Runs: {usage.runs:,} of {policy.max_runs}.")
    say(f"Predicted rows: {usage.predicted_rows:,} of {policy.max_predicted_rows}.")
    say(f"Evaluations: {usage.evaluations:,} of {policy.max_evaluations}.")


@app.command()
def health(config_file: ConfigFile) -> None:
    """Check that the daemon is serving and that its files are sound."""
    with saying_what_a_daemon_does():
        config = load_settings(PartyConfig, config_file)
        Setup.of(config)
    route = Route(local_address(config), Trust.of(config), load_identity(config))
    problem = route.probe("This command", table_too=True)
    require_taken(config, config_file, is_serving=problem is None)
    if problem:
        raise problem
    raise_all(file_problems(config, Site.of(config)))
    print("serving")
    # The daemon is sound and reconnects by itself, so this must not get it restarted.
    if (tunnels := tunnels_of(config)) and (fault := tunnels.relay.why_unreachable(config.name)):
        say(f"Warning: {fault}")


@app.command()
def renew(config_file: ConfigFile) -> None:
    """Make a new certificate for the same key."""
    for line in renew_certificate(load_settings(PartyConfig, config_file)):
        say(line)


@app.command()
def serve(
    config_file: ConfigFile,
    supervised: Annotated[bool, typer.Option("--supervised", hidden=True)] = False,
) -> None:
    """Run the daemon until it is stopped."""
    log_to_stderr()
    uvloop.run(daemon.serve(config_file, supervised=supervised))


@app.command()
def show(
    config_file: ConfigFile,
    model: ModelName,
    form: Annotated[TreeFormat, FORMAT] = TreeFormat.TEXT,
    constraints: Annotated[
        bool, typer.Option("--constraints", help="List this party's tests above each node.")
    ] = False,
    version: Version = None,
) -> None:
    """Print this party's piece of a model, by default of its newest version."""
    config = load_settings(PartyConfig, config_file)
    piece = _piece(config, model, version)
    if constraints:
        for node, tests in constraint_sets(piece.forest).items():
            print(printable(f"{node}: {' and '.join(tests) or '(no test of this party)'}"))
        return
    print(_shown(piece, form), flush=True)
    for warning in tree_warnings(piece.forest):
        say(f"Warning: {warning}")


def _shown(piece: Piece, form: TreeFormat) -> str:
    if piece.partition is Partition.HORIZONTAL:
        return formatted(piece.forest, form)
    if form is TreeFormat.JSON:
        return json.dumps(piece_as_json(piece.forest), indent=1)
    if form is TreeFormat.TEXT:
        return piece_as_text(piece.forest)
    raise ConfigError(f"A piece of a vertical model has no {form} form.", fix="Use text or json.")


@app.command()
def predict(
    config_file: ConfigFile,
    model: ModelName,
    table_file: Annotated[
        Path | None, typer.Argument(metavar="[TABLE]", show_default=False)
    ] = None,
    explain: ExplainFlag = False,
    towards: TowardsFlag = None,
    version: Version = None,
) -> None:
    """Predict a table's rows locally with a horizontal model, as CSV.

    The defaults are the prediction table and the newest released version.
    """
    config = load_settings(PartyConfig, config_file)
    released = newest_to_predict(Site.of(config), model)
    piece, settings = _piece(config, model, version, released), prediction_settings(config)
    if piece.partition is Partition.VERTICAL:
        raise ConfigError(
            f"{model} is a vertical model, which needs the other parties' columns.",
            fix="Use `ppdt-miner predict`.",
        )
    if settings is None:
        raise ConfigError(f"{config_file} has no table.", fix="Add one under `table`.")
    settings = settings.at_path(table_file) if table_file else settings
    # Every row is printed, in the table's order.
    table = records_for("the table", settings.model_copy(update={"in_place": False}), piece, None)
    for warning in (*table.warnings, *unreadable_rows(table)):
        say(f"Warning: {warning}")
    found = predict_rows(config.name, piece.forest, table, explain if towards is None else towards)
    sys.stdout.write(found.csv())
    if PREDICTED not in found.statuses:
        raise DataError("No row could be scored.", fix="Correct those that the warning names.")


@app.command()
def figures(
    config_file: ConfigFile,
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", show_default=False)] = None,
    version: Version = None,
) -> None:
    """Print this party's own figures from a model's evaluation, or from the latest validation."""
    text = own_figures.latest(Site.of(load_settings(PartyConfig, config_file)), model, version)
    if text is None and model:
        asked = f"{model} --version {version}" if version else model
        raise ConfigError(
            f"This party has no figures of {asked}. It gets them only if it has the class, and "
            "its rows were scored.",
            fix=f"Ask the analyst to run: ppdt-miner evaluate topology.yaml --model {asked}",
        )
    if text is None:
        raise ConfigError(
            "This party has no figures of a validation. Without the class, it gets only the gain "
            "from its columns, and only if the class's owner has policy.partner_gain.",
            fix="Ask the analyst to run `ppdt-miner validate topology.yaml`. For that gain in a "
            "study, the invitation must first have `partner_gain: true` under `allows`.",
        )
    print(text)


def _piece(config: PartyConfig, model: str, asked: int | None, default: int | None = None) -> Piece:
    site = Site.of(config)
    piece = site.models.load(model, asked or default)
    if site.models.has_later_versions(model):
        say(f"This is version {piece.number} of {model}.")
    if not asked:
        warn_of_unfinished(site, model)
    return piece


def main() -> None:
    # Only `serve` keeps a log. The other commands print the warnings that concern them.
    logging.getLogger().setLevel(logging.ERROR)
    with Sessions(tell=say):
        run_app(app, "ppdt-party")

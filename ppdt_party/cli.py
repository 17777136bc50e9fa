"""`ppdt-party`, the data steward's command."""

import asyncio
import sys
from importlib import resources
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from ppdt_core import prediction
from ppdt_core.config import PartyConfig
from ppdt_core.errors import ConfigError
from ppdt_core.identity import create_identity, fingerprint, load_certificate, load_identity
from ppdt_core.output import TreeFormat, formatted, predictions_csv
from ppdt_core.reading import TableSettings, read_table
from ppdt_core.records import row_ids
from ppdt_core.schema import NumericFeature
from ppdt_core.settings_file import load_settings
from ppdt_core.terminal import new_app, run_app, say
from ppdt_party import daemon
from ppdt_party.callers import Callers
from ppdt_party.describe import describe_table
from ppdt_party.workplace import Workplace

app = new_app("Hold one organisation's table and take part in training.")

ConfigFile = Annotated[Path, typer.Argument(metavar="party.yaml", show_default=False)]
ModelName = Annotated[str, typer.Argument(metavar="MODEL", show_default=False)]


@app.command()
def init(
    name: Annotated[str, typer.Option(help="This party's name, as the others will list it.")],
    folder: Annotated[Path, typer.Option("--dir", help="Where to put the files.")],
) -> None:
    """Make a key, a certificate to hand to the others, and a commented party.yaml."""
    path = folder / "party.yaml"
    if path.exists():
        raise ConfigError(f"{path} exists.", fix="Use another folder.")
    made = create_identity(name, folder)
    template = resources.files("ppdt_party").joinpath("party.template.yaml").read_text("utf-8")
    path.write_text(Template(template).substitute(name=name), "utf-8")
    say(f"Hand {made.certificate} to the other parties and the analyst. Keep {made.key} here.")
    say(f"They can confirm its SHA-256 fingerprint: {fingerprint(load_certificate(made))}")
    say(f"Next, edit {path} and run: ppdt-party check {path}")


@app.command()
def check(config_file: ConfigFile) -> None:
    """Check the configuration and the table, and show how each column was read."""
    config = load_settings(PartyConfig, config_file)
    load_identity(config)
    Callers(config)
    table = Workplace.of(config).table()
    print(describe_table(table) if table else "No table: this party is only the dealer.")
    say(f"{config_file} is ready for: ppdt-party serve {config_file}")


@app.command()
def serve(
    config_file: ConfigFile,
    supervised: Annotated[bool, typer.Option("--supervised", hidden=True)] = False,
) -> None:
    """Run the daemon until it is stopped."""
    config = load_settings(PartyConfig, config_file)
    daemon.log_to_stderr()
    asyncio.run(daemon.serve(config, supervised=supervised))


@app.command()
def show(
    config_file: ConfigFile,
    model: ModelName,
    form: Annotated[TreeFormat, typer.Option("--format")] = TreeFormat.TEXT,
) -> None:
    """Print this party's piece of a model."""
    config = load_settings(PartyConfig, config_file)
    print(formatted(Workplace.of(config).models.load(model).tree(), form))


@app.command()
def predict(
    config_file: ConfigFile,
    model: ModelName,
    table_file: Annotated[
        Path | None, typer.Argument(metavar="[TABLE]", help="By default, the training table.")
    ] = None,
) -> None:
    """Predict a file's rows on this machine alone, as CSV. For horizontal models."""
    config = load_settings(PartyConfig, config_file)
    tree = Workplace.of(config).models.load(model).tree()
    if config.table is None:
        raise ConfigError(f"{config_file} has no table.", fix="Add one under `table`.")
    features = prediction.tested_features(tree)
    kinds = {f.name: "numeric" if isinstance(f, NumericFeature) else "nominal" for f in features}
    settings = TableSettings.model_validate(
        config.table.model_dump() | {"path": table_file or config.table.path, "columns": kinds}
    )
    table = read_table(settings, only=kinds)
    sys.stdout.write(
        predictions_csv(row_ids(table), tree.schema.classes, prediction.probabilities(tree, table))
    )


def main() -> None:
    run_app(app, "ppdt-party")

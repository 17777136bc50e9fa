"""Command-line parameters that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ppdt_core.limits import MAX_PARTIES
from ppdt_core.options import Algorithm, Partition, Protocol, Pruning, TrainingOptions
from ppdt_core.output import TreeFormat
from ppdt_core.reading import TableSettings
from ppdt_core.settings_file import validated

TopologyFile = Annotated[Path, typer.Argument(metavar="topology.yaml", show_default=False)]
Model = Annotated[str, typer.Option(help="The model's name.", show_default=False)]
Format = Annotated[TreeFormat, typer.Option("--format")]
Split = Annotated[Partition, typer.Option("--partition", help="Cut by rows or by columns.")]
Out = Annotated[Path, typer.Option(help="The folder for the parties' files.", show_default=False)]
PartyCount = Annotated[int, typer.Option("--parties", min=2, max=MAX_PARTIES)]


def _training(text: str, default: object) -> Any:
    return typer.Option(help=text, show_default=str(default), rich_help_panel="Training")


def _table(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, show_default=False, rich_help_panel="Table")


_DEFAULT = TrainingOptions()
AlgorithmFlag = Annotated[Algorithm | None, _training("", _DEFAULT.algorithm)]
ProtocolFlag = Annotated[Protocol | None, _training("", _DEFAULT.protocol)]
PruningFlag = Annotated[Pruning | None, _training("J48's -U, -S or default.", _DEFAULT.pruning)]
Confidence = Annotated[float | None, _training("J48's -C.", _DEFAULT.confidence)]
MinLeaf = Annotated[int | None, _training("J48's -M.", _DEFAULT.min_leaf)]
MinBranch = Annotated[int | None, _training("The fewest rows in a non-empty branch.", "no floor")]
MaxDepth = Annotated[int | None, _training("Tests on the longest path.", "no limit")]
MaxBins = Annotated[int | None, _training("For each numeric column.", _DEFAULT.max_bins)]

TableFile = Annotated[Path, typer.Argument(metavar="TABLE", show_default=False)]
Label = Annotated[str, _table("The class column.")]
Id = Annotated[str | None, _table("Columns that identify a row; by default id.", "--id")]
Nominal = Annotated[str, _table("Columns that are categories though they look like numbers: A,B")]
Ignore = Annotated[str, _table("Columns to leave out: A,B")]
Missing = Annotated[str | None, _table("Cells that mean unknown, besides blank; by default ?,NA")]
Delimiter = Annotated[str | None, _table("One character, or tab.")]
Skip = Annotated[int | None, _table("Lines above the header.")]
Decimal = Annotated[str | None, _table("The decimal mark: . or ,")]
Encoding = Annotated[str | None, _table("By default utf-8.")]


def training_changes(context: typer.Context) -> dict[str, Any]:
    """The training flags that were given."""
    given = {name: context.params.get(name) for name in TrainingOptions.model_fields}
    return {name: value for name, value in given.items() if value is not None}


def table_settings(context: typer.Context) -> TableSettings:
    given = {name: value for name, value in context.params.items() if value is not None}
    settings = {name: given[name] for name in TableSettings.model_fields if name in given}
    settings["path"] = given["table_file"]
    settings["columns"] = {
        name: kind for kind in ("nominal", "ignore") for name in listed(given[kind])
    }
    if "id_columns" in given:
        settings["id"] = listed(given["id_columns"])
    if "missing" in given:
        settings["missing"] = listed(given["missing"])
    return validated(TableSettings, settings, "The table's flags")


def listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]

"""Parameters that several commands take. In a group, each field is a flag."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ppdt_core.errors import ConfigError
from ppdt_core.learning.options import (
    Partition,
)
from ppdt_core.limits import MAX_FOLDS, MAX_PARTIES
from ppdt_core.output import DataFormat, TreeFormat, require_form
from ppdt_core.settings import load_settings, validated
from ppdt_core.tables.reading import PartialTableSettings, TableSettings, overridden
from ppdt_core.tables.table import IdFormat, column_key
from ppdt_miner.exported_model import ExportedModel

TopologyFile = Annotated[Path, typer.Argument(metavar="topology.yaml", show_default=False)]
Model = Annotated[str, typer.Option(help="The model's name.", show_default=False)]
Figures = Annotated[DataFormat, typer.Option("--format")]
Folds = Annotated[
    int | None,
    typer.Option(min=2, max=MAX_FOLDS, help="Of a cross-validation.", show_default=False),
]
BySite = Annotated[bool, typer.Option("--by-site", help="Leave out one horizontal site at a time.")]
Seed = Annotated[
    int | None,
    typer.Option(
        min=0,
        help="Fixes the folds and the rows of --subsample, so that plain and rehearsals agree.",
        show_default="a fresh secret",
    ),
]
MoreTables = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[TABLE]...", help="The other parties' tables.", show_default=False),
]
PartitionOfTables = Annotated[
    Partition | None,
    typer.Option(help="How several tables divide the data.", show_default=False),
]
JobName = Annotated[str, typer.Option(help="Its name, for parties that approve jobs.")]


def _table(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, show_default=False, rich_help_panel="Table")


Id = Annotated[str | None, _table("Columns that identify a row; by default id.", "--id")]


@dataclass(frozen=True)
class TableFlags:
    """A flag named as in `TableSettings` sets that setting, unless `_changes` says otherwise."""

    table_file: Annotated[Path | None, typer.Argument(metavar="TABLE", show_default=False)] = None
    label: Annotated[str | None, _table("The column to predict.")] = None
    weight: Annotated[str | None, _table("The column of the rows' weights. Needs --boost.")] = None
    id_columns: Id = None
    id_format: Annotated[
        IdFormat | None, _table("Which spellings are one ID; by default exact.")
    ] = None
    group: Annotated[
        str | None, _table("Columns that name a person, whose rows stay in one fold: A,B")
    ] = None
    nominal: Annotated[
        str, _table("Columns that are categories though they look like numbers: A,B")
    ] = ""
    ignore: Annotated[str, _table("Columns to leave out: A,B")] = ""
    missing: Annotated[
        str | None, _table("Cells that mean unknown, besides blank; by default ?,NA")
    ] = None
    header: Annotated[str | None, _table("The columns of a file that has no header: A,B,C")] = None
    delimiter: Annotated[str | None, _table("One character, or tab.")] = None
    skip: Annotated[int | None, _table("Lines above the header.")] = None
    decimal: Annotated[str | None, _table("The decimal mark: . or ,")] = None
    thousands: Annotated[
        str | None, _table("The mark between groups of digits: , . ' or space")
    ] = None
    encoding: Annotated[str | None, _table("By default utf-8.")] = None
    dates: Annotated[str, _table("Columns that must be dates: A,B")] = ""
    date_format: Annotated[str | None, _table("How dates are written, such as %d/%m/%Y.")] = None
    first_year: Annotated[
        int | None, _table("The earliest year that two digits can mean, such as 1930.")
    ] = None
    sheet: Annotated[str | None, _table("The sheet of an xlsx workbook.")] = None
    query: Annotated[str | None, _table("A SELECT statement; TABLE is then a SQLite file.")] = None
    rename: Annotated[list[str] | None, _table("Rename a column: OLD=NEW. Repeatable.")] = None
    mapped: Annotated[
        list[str] | None, _table("Replace a value: COLUMN:OLD=NEW. Repeatable.", "--map")
    ] = None
    case_sensitive: Annotated[
        bool, _table("Values such as a and A really differ.", "--case-sensitive")
    ] = False
    settings_file: Annotated[
        Path | None, _table("A YAML file of table settings, which flags override.", "--settings")
    ] = None

    def settings(self) -> TableSettings:
        """The settings in the --settings file, if any, with the flags on top."""
        saved = PartialTableSettings()
        if self.settings_file is not None:
            saved = load_settings(PartialTableSettings, self.settings_file)
        settings = overridden(dict(saved), self._changes(saved))
        if settings.get("path") is None and settings.get("postgres") is None:
            raise ConfigError(
                "No table is named.", fix="Give its file, or --settings that name it."
            )
        if settings["label"] is None:
            raise ConfigError("No class column is named.", fix="Give it with --label.")
        return validated(TableSettings, settings, "The table's flags")

    def _changes(self, saved: PartialTableSettings) -> dict[str, Any]:
        # A switch that was left out is False, which must not override the file.
        changes = {
            name: value
            for name, value in vars(self).items()
            if name in TableSettings.model_fields and value is not None and value is not False
        }
        if self.table_file is not None:
            changes["path"] = self.table_file
        if self.id_columns is not None:
            changes["id"] = listed(self.id_columns)
        if self.group is not None:
            changes["group"] = listed(self.group)
        if self.missing is not None:
            changes["missing"] = listed(self.missing)
        if self.header is not None:
            changes["header"] = listed(self.header)
        named = {"nominal": self.nominal, "date": self.dates, "ignore": self.ignore}
        types = {name: kind for kind, names in named.items() for name in listed(names)}
        changes["columns"] = _merged(saved.columns, types)
        renamed = [_cut(pair, "=", "--rename OLD=NEW") for pair in self.rename or ()]
        changes["rename"] = _merged(saved.rename, dict(renamed))
        changes["values"] = _with_mapped(saved.values, self.mapped or ())
        return changes


@dataclass(frozen=True)
class RehearsalFlags:
    partition: Annotated[Partition, typer.Option(help="Cut by rows or by columns.")]
    out: Annotated[
        Path, typer.Option(help="The folder for the parties' files.", show_default=False)
    ]
    parties: Annotated[int, typer.Option(min=2, max=MAX_PARTIES)] = 3
    holdout: Annotated[
        float | None,
        typer.Option(help="Hold out this fraction of the rows, and compare the models."),
    ] = None
    seed: Seed = None
    no_dealer: Annotated[
        bool,
        typer.Option("--no-dealer", help="The two holders compute alone, by oblivious transfer."),
    ] = False


@dataclass(frozen=True)
class OutputFlags:
    form: Annotated[TreeFormat, typer.Option("--format")] = TreeFormat.TEXT
    scores: Annotated[
        bool, typer.Option("--scores", help="With sql: also each class's probability.")
    ] = False
    dialect: Annotated[
        str | None, typer.Option(help="Of --scores: duckdb, sqlite, postgres, spark or others.")
    ] = None

    site: Annotated[
        str | None,
        typer.Option(
            help="The horizontal party whose tables are to be scored.", show_default=False
        ),
    ] = None
    clean: Annotated[
        bool, typer.Option("--clean", help="For tables with the model's own names and values.")
    ] = False

    def require_fit(self, *, boosted: bool | None) -> None:
        if self.site is not None and self.clean:
            raise ConfigError("--site and --clean name different tables.", fix="Leave one out.")
        require_form(self.form, boosted=boosted, scores=self.scores, dialect=self.dialect)

    def of(self, model: ExportedModel) -> str:
        if self.site is not None:
            model = model.for_site(self.site)
        elif self.clean:
            model = model.for_clean_table()
        return model.export(self.form, scores=self.scores, dialect=self.dialect)


def _merged(saved: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    changed = set(map(column_key, changes))
    return {name: saved[name] for name in saved if column_key(name) not in changed} | {**changes}


def _with_mapped(saved: Mapping[str, Mapping[str, Any]], flags: Iterable[str]) -> dict[str, Any]:
    values = {name: dict(changes) for name, changes in saved.items()}
    for flag in flags:
        column, pair = _cut(flag, ":", "--map COLUMN:OLD=NEW")
        old, new = _cut(pair, "(?<![<>])=", "--map COLUMN:OLD=NEW")  # <=50K is a value
        name = next((name for name in values if column_key(name) == column_key(column)), column)
        values.setdefault(name, {})[old] = new
    return values


def _cut(text: str, mark: str, usage: str) -> tuple[str, str]:
    match re.split(mark, text, maxsplit=1):
        case [before, after]:
            return before.strip(), after.strip()
    raise ConfigError(f"{text!r} is incomplete.", fix=f"Write it as {usage}.")


def listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]

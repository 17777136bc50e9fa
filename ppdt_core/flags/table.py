"""The flags that say how to read a table."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ppdt_core.errors import ConfigError
from ppdt_core.settings import load_settings
from ppdt_core.tables.reading import PartialTableSettings, TableSettings, overridden
from ppdt_core.tables.table import IdFormat, column_key


def table_option(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, show_default=False, rich_help_panel="Table")


Id = Annotated[str | None, table_option("Columns that identify a row; by default id.", "--id")]


@dataclass(frozen=True)
class ReadingFlags:
    """A flag named as in `TableSettings` sets that setting, unless `_changes` says otherwise."""

    label: Annotated[str | None, table_option("The column to predict.")] = None
    weight: Annotated[
        str | None, table_option("The column of the rows' weights. Needs --boost.")
    ] = None
    id_columns: Id = None
    id_format: Annotated[
        IdFormat | None, table_option("Which spellings are one ID; by default exact.")
    ] = None
    leave_out_bad_ids: Annotated[
        bool, table_option("Leave out rows whose ID is blank or repeated.", "--leave-out-bad-ids")
    ] = False
    group: Annotated[
        str | None, table_option("Columns that name a person, whose rows stay in one fold: A,B")
    ] = None
    nominal: Annotated[
        str, table_option("Columns that are categories though they look like numbers: A,B")
    ] = ""
    ignore: Annotated[str, table_option("Columns to leave out: A,B")] = ""
    missing: Annotated[
        str | None, table_option("Cells that mean unknown, besides blank; by default ?,NA")
    ] = None
    header: Annotated[
        str | None, table_option("The columns of a file that has no header: A,B,C")
    ] = None
    delimiter: Annotated[str | None, table_option("One character, or tab.")] = None
    skip: Annotated[int | None, table_option("Lines above the header.")] = None
    decimal: Annotated[str | None, table_option("The decimal mark: . or ,")] = None
    thousands: Annotated[
        str | None, table_option("The mark between groups of digits: , . ' or space")
    ] = None
    encoding: Annotated[str | None, table_option("By default utf-8.")] = None
    dates: Annotated[str, table_option("Columns that must be dates: A,B")] = ""
    date_format: Annotated[str | None, table_option("How dates are written, such as %d/%m/%Y.")] = (
        None
    )
    first_year: Annotated[
        int | None, table_option("The earliest year that two digits can mean, such as 1930.")
    ] = None
    sheet: Annotated[str | None, table_option("The sheet of an xlsx workbook.")] = None
    query: Annotated[
        str | None, table_option("A SELECT statement; TABLE is then a SQLite file.")
    ] = None
    rename: Annotated[list[str] | None, table_option("Rename a column: OLD=NEW. Repeatable.")] = (
        None
    )
    mapped: Annotated[
        list[str] | None, table_option("Replace a value: COLUMN:OLD=NEW. Repeatable.", "--map")
    ] = None
    case_sensitive: Annotated[
        bool, table_option("Values such as a and A really differ.", "--case-sensitive")
    ] = False
    settings_file: Annotated[
        Path | None,
        table_option("A YAML file of table settings, which flags override.", "--settings"),
    ] = None

    def on_top_of(self, saved: PartialTableSettings, table_file: Path | None) -> dict[str, Any]:
        """Unparsed settings: those of the --settings file, or else `saved`, with the flags."""
        if self.settings_file is not None:
            saved = load_settings(PartialTableSettings, self.settings_file)
        path = {} if table_file is None else {"path": table_file}
        return overridden(dict(saved), self._changes(saved) | path)

    def _changes(self, saved: PartialTableSettings) -> dict[str, Any]:
        # A switch that was left out is False, which must not override the file.
        changes = {
            name: value
            for name, value in vars(self).items()
            if name in TableSettings.model_fields and value is not None and value is not False
        }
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

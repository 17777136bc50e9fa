"""The flags that say how to read a table."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ppdt_core.errors import ConfigError
from ppdt_core.flags.settings import setting_option
from ppdt_core.settings import load_settings
from ppdt_core.tables.reading import PartialTableSettings, TableSettings, overridden
from ppdt_core.tables.table import IdFormat, column_key

TABLE_PANEL = "Table"


def table_setting(setting: str, *names: str, metavar: str | None = None) -> Any:
    return setting_option(TableSettings, setting, TABLE_PANEL, *names, metavar=metavar)


def _table_option(text: str, *names: str, metavar: str = "A,B") -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, show_default=False, rich_help_panel=TABLE_PANEL
    )


@dataclass(frozen=True)
class ReadingFlags:
    """A flag named as in `TableSettings` sets that setting, unless `_changes` says otherwise."""

    label: Annotated[str | None, table_setting("label")] = None
    weight: Annotated[str | None, table_setting("weight")] = None
    id_columns: Annotated[str | None, table_setting("id", "--id", metavar="A,B")] = None
    id_format: Annotated[IdFormat | None, table_setting("id_format")] = None
    leave_out_bad_ids: Annotated[
        bool, table_setting("leave_out_bad_ids", "--leave-out-bad-ids")
    ] = False
    group: Annotated[str | None, table_setting("group", metavar="A,B")] = None
    nominal: Annotated[str, _table_option("Read these columns as categories.")] = ""
    ignore: Annotated[str, _table_option("Leave these columns out.")] = ""
    missing: Annotated[str | None, table_setting("missing", metavar="A,B")] = None
    header: Annotated[str | None, table_setting("header", metavar="A,B")] = None
    delimiter: Annotated[str | None, table_setting("delimiter")] = None
    skip: Annotated[int | None, table_setting("skip")] = None
    decimal: Annotated[str | None, table_setting("decimal")] = None
    thousands: Annotated[str | None, table_setting("thousands")] = None
    encoding: Annotated[str | None, table_setting("encoding")] = None
    dates: Annotated[str, _table_option("Read these columns as dates.")] = ""
    date_format: Annotated[str | None, table_setting("date_format")] = None
    first_year: Annotated[int | None, table_setting("first_year")] = None
    sheet: Annotated[str | None, table_setting("sheet")] = None
    query: Annotated[str | None, table_setting("query")] = None
    rename: Annotated[list[str] | None, table_setting("rename", metavar="OLD=NEW")] = None
    mapped: Annotated[
        list[str] | None, table_setting("values", "--map", metavar="COLUMN:OLD=NEW")
    ] = None
    case_sensitive: Annotated[bool, table_setting("case_sensitive", "--case-sensitive")] = False
    settings_file: Annotated[
        Path | None,
        _table_option(
            "A YAML file of table settings, which flags override.", "--settings", metavar="FILE"
        ),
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

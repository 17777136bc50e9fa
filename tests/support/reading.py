"""Reading small tables, for the tests of the readers."""

from pathlib import Path
from typing import Any

import numpy as np
import typer
from typer.testing import CliRunner

from ppdt_core.flags.groups import with_flag_groups
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.table import MISSING, Column, NumericColumn, Table
from ppdt_miner.cli import flags


def read(folder: Path, text: str | bytes, only: list[str] | None = None, **settings: Any) -> Table:
    path = folder / "t.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(TableSettings(path=path, **settings), only=only)


def cells(column: Column) -> list[Any]:
    if isinstance(column, NumericColumn):
        return [None if np.isnan(x) else x for x in column.numbers.tolist()]
    return [None if code == MISSING else column.values[code] for code in column.codes]


def content(table: Table) -> dict[str, list[Any]]:
    return {c.name: cells(c) for c in (*table.ids, *table.features, table.label) if c}


def from_flags(*arguments):
    app, found = typer.Typer(), []

    @app.command()
    @with_flag_groups
    def command(table: flags.TableFlags):
        found.append(table.settings())

    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return found[0]

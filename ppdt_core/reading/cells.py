"""A relation of text cells: what a source produces, and all that the rest of the reader sees."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

from ppdt_core.errors import DataError


@dataclass(frozen=True)
class Cells:
    """The table `cells` in `db`, with text columns c0, c1, ... in the source's row order.

    Cells have no spaces around them, and blank ones are NULL.
    """

    db: duckdb.DuckDBPyConnection
    path: Path
    headers: tuple[str, ...]
    decimal_marks: str  # those that this kind of source is likely to use, likeliest first

    def error(self, row: int, column: int, problem: str, *, fix: str) -> DataError:
        """An error that quotes one cell. Both positions count from 0."""
        [(text,)] = self.db.execute(f"SELECT c{column} FROM cells LIMIT 1 OFFSET {row}").fetchall()
        return DataError(
            f"{self.path}: data row {row + 1}, column {self.headers[column]!r}: "
            f"{text[:40]!r} {problem}.",
            fix=fix,
        )


def connect() -> duckdb.DuckDBPyConnection:
    """A database that downloads nothing, prints nothing and spills no private rows to disk."""
    db = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    db.execute("SET enable_progress_bar = false")
    return db


def literal(text: str) -> str:
    """`text` as an SQL string."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"

"""A relation of text cells: what a source produces, and all that the rest of the reader sees."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from types import ModuleType
from typing import Literal, NamedTuple

import duckdb

from ppdt_core.errors import ConfigError, DataError

SPACES = " \t\n\u00a0\u202f\u3000"
_QUIET = "SET enable_progress_bar = false"


class Recoding(NamedTuple):
    """What is left of a column's `values`, which may yet match by value if it is numeric."""

    unmatched: str  # SQL for the cells that no code has replaced, with NULL for the others
    changes: Mapping[str, str]


@dataclass(frozen=True)
class Cells:
    """The relation `cells` in `db`, whose `rowid` counts the source's rows from 0."""

    db: duckdb.DuckDBPyConnection
    source: str  # as messages name it
    headers: tuple[str, ...]
    texts: tuple[str, ...]  # SQL for each column's text: no spaces around it, and NULL if blank
    decimal_marks: str = "."  # those that this kind of source is likely to use, likeliest first
    # Advice on a misread header. Only for sources where people may add titles, units or totals.
    header_fix: str = ""
    # SQL for the doubles of columns that are known to hold only numbers, or only dates.
    numbers: Mapping[int, str] = field(default_factory=dict)
    days: Mapping[int, str] = field(default_factory=dict)
    # The types that the file declares. They count as stated, unless `columns` says otherwise.
    kinds: Mapping[int, Literal["nominal", "numeric", "date"]] = field(default_factory=dict)
    singles: Set[int] = frozenset()  # the columns of 4-byte floats
    labels: Mapping[int, Mapping[str, str]] = field(default_factory=dict)  # declared, by code
    source_headers: tuple[str, ...] = ()  # before trimming and `rename`, if either applied
    declared: Mapping[int, frozenset[str]] = field(default_factory=dict)  # the values that it lists
    # For each column whose doubles SAS has shortened, the bits of a whole number that it can hold.
    shortened: Mapping[int, int] = field(default_factory=dict)
    recodings: Mapping[int, Recoding] = field(default_factory=dict)
    in_order: bool = True  # False if the rows are not the source's, and have no useful number
    # Only if the table is read by record: the rows that cannot be read, each with where and why.
    flaws: dict[int, str] | None = None
    torn: Sequence[tuple[str, Sequence[str]]] = ()  # likewise: each ragged line's flaw and cells

    @contextmanager
    def for_thread(self) -> Iterator["Cells"]:
        with self.db.cursor() as cursor:
            cursor.execute(_QUIET)
            yield replace(self, db=cursor)

    def at(self, row: int, column: int) -> str:
        query = f"SELECT {self.texts[column]} FROM cells WHERE rowid = {row}"
        [(text,)] = self.db.execute(query).fetchall()
        return str(text)

    def row_name(self, row: int) -> str:
        return f"data row {row + 1}" if self.in_order else "some row"

    def error(self, row: int, column: int, problem: str, *, fix: str) -> DataError:
        """An error that quotes one cell. Both positions count from 0."""
        return DataError(
            f"{self.source}: {self.row_name(row)}, column {self.headers[column]!r}: "
            f"{self.at(row, column)[:40]!r} {problem}.",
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
    db.execute(_QUIET)
    return db


def column_names(count: int) -> tuple[str, ...]:
    return tuple(f"c{n}" for n in range(count))


def composed(text: str) -> str:
    """é is one value, whether one code point or two, and so is every kind of line break."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def literal(text: str) -> str:
    """`text` as an SQL string."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def is_missing(cell: str, missing: Sequence[str]) -> str:
    words = "".join(f" OR {cell} = {literal(word.strip())}" for word in missing if word.strip())
    return f"({cell} IS NULL{words})"


def has_digits(missing: Sequence[str]) -> bool:
    """Whether a word for missing may be the text of a number or a date."""
    return any(map(str.isdigit, "".join(missing)))


def with_point(cell: str, decimal: str) -> str:
    """SQL for the text to cast to a number. Where the mark is a comma, a point spoils it."""
    return cell if decimal == "." else f"replace(replace({cell}, '.', '!'), ',', '.')"


def driver(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise ConfigError(
            f"Reading this table needs the package {module}, which is not installed.",
            fix=f"In ppdt's checkout, run: pip install '.[{extra}]'",
        ) from None

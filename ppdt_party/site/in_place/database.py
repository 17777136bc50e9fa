"""What the queries need of an engine.

Each query is written once, in DuckDB's SQL, and SQLGlot translates it.
"""

import hashlib
import json
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import sqlglot
from sqlglot import exp

from ppdt_core.errors import DataError, PartyLostError

log = logging.getLogger(__name__)

Row = Sequence[Any]
BATCH_ROWS = 50_000
COLUMNS_A_QUERY = 30  # engines limit the number of grouping sets


class Family(Enum):
    """Of an engine's types."""

    WHOLE = auto()
    DOUBLE = auto()
    DECIMAL = auto()  # and single floats: each stands for the double that its text spells
    TIME = auto()
    TEXT = auto()  # and all others


class Lookup(NamedTuple):
    """Some cells, and the number that each stands for."""

    cells: list[str]
    numbers: list[float]


class Copy(NamedTuple):
    """A query's result, which the engine keeps for one run alone, and no longer than that."""

    relation: str
    drop: Callable[[], object]


class CopyLostError(DataError):
    """The engine no longer has a copy that a query reads."""


class Database(ABC):
    """A table whose columns are c0, c1, ..., so that no name of a user's is ever in a query."""

    engine: ClassVar[str]
    dialect: ClassVar[str]
    # What SQLGlot cannot translate, in the engine's own words.
    text_of: ClassVar[str]  # compared byte by byte
    hash_of: ClassVar[str]  # 64 bits, of a list of cells; no secret depends on it
    sha256_of: ClassVar[str]  # the first 32 bits, of a text
    # Of a list of 32-bit numbers, at a place that counts from 1. The list is parsed from one text,
    # which is quicker to plan than a thousand literals.
    entry_of: ClassVar[str]
    # Of a `text` in the lookup `name`, which is a parameter of the query. A join for each column
    # would take seconds to plan and gigabytes to run, so only a longer lookup is joined.
    number_in: ClassVar[str]
    most_searched: ClassVar[float] = 64
    # It ends a subquery, so that its terms are worked out once, however often they are used.
    fence: ClassVar[str] = ""
    distinct_of: ClassVar[str] = "approx_count_distinct({})"  # in bounded memory
    position: ClassVar[str | None] = None  # a row's, if the engine has a lasting one
    has_try_cast: ClassVar[bool] = True
    # Whether the rows are those of a user's query, which need not give the same ones twice.
    is_query: ClassVar[bool] = True

    relation: str
    source: str  # as local messages name it
    headers: tuple[str, ...]
    families: tuple[Family, ...]
    singles: frozenset[int] = frozenset()  # the columns of 4-byte floats
    decimal_marks = "."
    header_fix = ""  # as `Cells` has it, for a file in which any line may be the header

    def __init__(self, owner: str) -> None:
        """`owner` is what other parties may hear the table called."""
        self.owner = owner
        self._lookups: dict[str, Lookup] = {}

    @abstractmethod
    def batches(self, query: str) -> Iterator[Sequence[Row]]: ...

    @abstractmethod
    def close(self) -> None:
        """End the session before its owner does."""

    @abstractmethod
    def copy(self, query: str, columns: int) -> Copy | None:
        """Of a result with so many columns. None if the engine has nowhere to keep it."""

    def rows(self, query: str) -> list[Row]:
        return list(chain.from_iterable(self.batches(query)))

    def sql(self, template: str, **parts: object) -> str:
        """DuckDB's SQL in this engine's. `parts` replace the names that start with _."""
        spelled = _translated(template, self.dialect)
        return spelled.format(**parts)

    def look_up(self, text: str, numbers: Mapping[str, float], alias: str) -> tuple[str, str]:
        """SQL for the number that a `text` stands for, or NULL; and the join that it needs, if any.

        This is the only way that a value gets to the engine, and it goes as data.
        """
        lookup = Lookup(list(numbers), list(map(float, numbers.values())))
        name = f"lookup{hashlib.sha256(json.dumps(lookup).encode()).hexdigest()[:32]}"
        self._lookups[name] = lookup
        if not self._is_joined(lookup):
            return self.number_in.format(name=name, text=text), ""
        return f"{alias}.x", f"LEFT JOIN {name} AS {alias} ON {text} = {alias}.cell"

    def keep_rows(self, conditions: Sequence[str], joins: Sequence[str]) -> None:
        """Every later query sees only the rows that meet all the conditions."""
        name, source = self.relation.rpartition(" AS ")[2], " ".join([self.relation, *joins])
        self.relation = (
            f"(SELECT {name}.* FROM {source} WHERE {' AND '.join(conditions)}) AS {name}"
        )

    def _lookups_in(self, query: str) -> dict[str, Lookup]:
        """Those that are joined must be made into relations of `cell` and `x`."""
        return {name: self._lookups[name] for name in re.findall(r"lookup[0-9a-f]{32}", query)}

    def _is_joined(self, lookup: Lookup) -> bool:
        return len(lookup.cells) > self.most_searched

    def checksum(self, columns: Sequence[str]) -> str:
        """Changes with any of those cells, and with the order of the rows if draws go by that."""
        [(rows, total)] = self.rows(self._checksum_query(columns))
        return f"{rows} {total}"

    def pin_rows(self, columns: Sequence[str]) -> str | None:
        """Call it before the first pass. It gives the checksum that those columns must keep."""
        return self.checksum(columns) if self.is_query else None

    def row_hash(self, columns: Sequence[str]) -> str:
        return self.hash_of.format(", ".join([self.position or "0", *columns]))

    def _checksum_query(self, columns: Sequence[str]) -> str:
        query = "SELECT COUNT(*), SUM(CAST(_hash AS DECIMAL(38, 0))) FROM _cells"
        return self.sql(query, hash=self.row_hash(columns), cells=self.relation)

    def require_no_totals(self) -> None:  # noqa: B027, since only a delimited file has a last line
        """For a label that is a quantity, which a spreadsheet's line of sums adds up too."""

    def changed(self) -> DataError:
        return DataError(
            f"{self.owner} changed during the run: two passes over it saw different rows.",
            fix="Its steward can give it a table that stays as it is, such as one version of it, "
            "and a query with no random or current value, and no LIMIT without an ORDER BY that "
            "leaves no ties. Then run again.",
            shareable=True,
        )

    def lost(self, problem: str) -> PartyLostError:
        log.error("%s got no answer: %s.", self.source, problem)
        return PartyLostError(
            f"The {self.engine} server with {self.owner} was lost, or cannot be reached.",
            fix="Its steward must get it running; the daemon's log has the cause.",
            shareable=True,
        )


@lru_cache(maxsize=256)
def _translated(template: str, dialect: str) -> str:
    """With a field for each part. Parts can be long, and SQLGlot would be slow to read them."""
    parsed = sqlglot.parse_one(template, read="duckdb")
    names = {each.name for each in parsed.find_all(exp.Identifier) if each.name.startswith("_")}
    spelled = parsed.sql(dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)
    # For an engine without TRY_CAST, SQLGlot silently writes CAST, which fails on a bad cell.
    assert "TRY_CAST" in spelled or "TRY_CAST" not in template, "ask `has_try_cast` first"
    spelled = spelled.replace("{", "{{").replace("}", "}}")
    return re.sub(
        r"\b_(\w+)", lambda name: f"{{{name[1]}}}" if name[0] in names else name[0], spelled
    )

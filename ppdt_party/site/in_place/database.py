"""What the queries need of an engine. Each query is written once, and SQLGlot translates it."""

import hashlib
import json
import logging
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar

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
    # It ends a subquery, so that its terms are worked out once, however often they are used.
    fence: ClassVar[str] = ""
    distinct_of: ClassVar[str] = "approx_count_distinct({})"  # in bounded memory
    position: ClassVar[str | None] = None  # a row's, if the engine has a lasting one
    has_snapshot: ClassVar[bool] = True  # or notices a change by itself

    relation: str
    source: str  # as local messages name it
    headers: tuple[str, ...]
    families: tuple[Family, ...]
    singles: frozenset[int] = frozenset()  # the columns of 4-byte floats
    decimal_marks = "."
    header_fix = ""  # as `Cells` has it, for a file in which any line may be the header

    def __init__(self, owner: str) -> None:
        """`owner` is what other parties may hear the table called."""
        self.owner, self._lock = owner, threading.Lock()
        self._lookups: dict[bytes, str] = {}

    @abstractmethod
    def batches(self, query: str) -> Iterator[Sequence[Row]]: ...

    @abstractmethod
    def _send(self, name: str, cells: list[str], numbers: list[float]) -> str:
        """Hand over two columns as data, and give the relation that has them."""

    def rows(self, query: str) -> list[Row]:
        return list(chain.from_iterable(self.batches(query)))

    def sql(self, template: str, **parts: object) -> str:
        """DuckDB's SQL in this engine's. `parts` replace the names that start with _."""
        spelled = _translated(template, self.dialect)
        return spelled.format(**parts)

    def lookup(self, numbers: Mapping[str, float]) -> str:
        """A relation of `cell` and `x`. This is the only way that a value gets to the engine."""
        cells, floats = list(numbers), list(map(float, numbers.values()))
        key = hashlib.sha256(json.dumps([cells, floats]).encode()).digest()
        with self._lock:
            if key not in self._lookups:
                self._lookups[key] = self._send(f"lookup{len(self._lookups)}", cells, floats)
            return self._lookups[key]

    def require_no_totals(self) -> None:  # noqa: B027, since only a delimited file has a last line
        """For a label that is a quantity, which a spreadsheet's line of sums adds up too."""

    def changed(self) -> DataError:
        return DataError(
            f"{self.owner} changed during the run.",
            fix="Its steward can give it a table that stays as it is, such as one version of it, "
            "and a query with no random or current value. Then run again.",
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
    spelled = parsed.sql(dialect).replace("{", "{{").replace("}", "}}")
    return re.sub(
        r"\b_(\w+)", lambda name: f"{{{name[1]}}}" if name[0] in names else name[0], spelled
    )

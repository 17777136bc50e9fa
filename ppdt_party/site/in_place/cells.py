"""One column's cells as the engine has them, and how it can make numbers of them."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

from ppdt_core.days import END_DAY, FIRST_DAY, SECONDS_PER_DAY
from ppdt_core.limits import MAX_CATEGORIES
from ppdt_core.tables.reading.typed import DOUBLE_BITS, SINGLE_BITS, cell_text
from ppdt_core.tables.row_ids import WHOLE_FLOAT
from ppdt_party.site.in_place.database import COLUMNS_A_QUERY, Database, Family, Row
from ppdt_party.site.in_place.sql import choice, double

MOST_LISTED = MAX_CATEGORIES  # different cells of a column that the daemon gets to see

_DIGITS = "[-+]?([0-9]{{1,40}}([{0}][0-9]{{0,40}})?|[{0}][0-9]{{1,40}})([eE][-+]?[0-9][0-9]?)?"
_FOURTH = "[2468][048]|[13579][26]"
_LEAP_YEAR = f"[1-9][0-9](0[48]|{_FOURTH})|({_FOURTH})00"
_DAY_OF_ANY_YEAR = (
    "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
)
_TIME_OF_DAY = "([ T]([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9])?"
_ISO_DATE = f"[1-9][0-9]{{3}}-[0-9]{{2}}-[0-9]{{2}}{_TIME_OF_DAY}"
_REAL_DATE = f"([1-9][0-9]{{3}}-({_DAY_OF_ANY_YEAR})|({_LEAP_YEAR})-02-29){_TIME_OF_DAY}"
_DAYS = f"FLOOR(EPOCH(CAST(_cell AS TIMESTAMP))) / CAST({SECONDS_PER_DAY} AS DOUBLE)"
# The forms of text that every engine parses as the reader does, by the mark between digits.
_PLAIN_FORMS = {
    ".": (_DIGITS.format("."), "CAST(_cell AS DOUBLE)"),
    ",": (_DIGITS.format(","), "CAST(REPLACE(_cell, ',', '.') AS DOUBLE)"),
    "-": (_ISO_DATE, _DAYS.replace("CAST(_cell", "TRY_CAST(_cell")),
}


@dataclass(frozen=True)
class Cells:
    db: Database
    position: int

    @property
    def name(self) -> str:
        return f"c{self.position}"

    @property
    def family(self) -> Family:
        return self.db.families[self.position]

    @property
    def text(self) -> str:
        """SQL for the engine's own spelling, by which a cell is looked up."""
        plain = {
            Family.DOUBLE: "_cell + 0",  # which turns -0.0 into 0.0
            Family.TIME: "CAST(_cell AS TIMESTAMP)",
        }.get(self.family, "_cell")
        return self.db.text_of.format(self.db.sql(plain, cell=self.name))

    @property
    def key(self) -> str:
        """SQL that is equal where `text` is, and may be quicker."""
        return self.name if self.family in (Family.WHOLE, Family.DOUBLE) else self.text

    def as_in_a_file(self, text: str | None, decimal: str) -> str:
        """What the reader gets for that spelling."""
        if not text or self.family in (Family.TEXT, Family.WHOLE):
            return cell_text(text, decimal)
        if self.family is Family.TIME:
            return text.removesuffix(" 00:00:00")
        return cell_text(float(text) if self.family is Family.DOUBLE else Decimal(text), decimal)

    def cast(self, examples: Sequence[str] = (), decimal_marks: str = ".") -> str:
        """SQL for a cell's number or days. Text must have the plain form that most examples do."""
        if self.family is not Family.TEXT:
            template = _DAYS if self.family is Family.TIME else "CAST(_cell AS DOUBLE)"
            return self.db.sql(template, cell=self.text if self.is_spelled else self.name)
        form, parsed = max(
            (_PLAIN_FORMS[mark] for mark in f"{decimal_marks}-"),
            key=lambda each: sum(bool(re.fullmatch(each[0], text)) for text in examples),
        )
        if form == _ISO_DATE and not self.db.has_try_cast:
            form, parsed = _REAL_DATE, _DAYS  # so that 9999-99-99 never reaches the cast
        template = choice(f"REGEXP_MATCHES(_cell, '^{form}$')", parsed)
        return self.db.sql(template, cell=self.text)

    @property
    def is_spelled(self) -> bool:
        return self.family is Family.DECIMAL

    def is_ordinary(self, number: str, words: Iterable[float]) -> str:
        """SQL for whether the reader too would take a cell for that `number`."""
        low, high = (FIRST_DAY, END_DAY - 1) if self.family is Family.TIME else (-_MOST, _MOST)
        others = "".join(f" AND {number} <> {double(word)}" for word in words)
        return f"({number} BETWEEN {double(low)} AND {double(high)}{others})"

    def different(self, most: int) -> list[Row]:
        """As `some`, but no cell twice."""
        template = "SELECT DISTINCT _text FROM _cells LIMIT _most"
        query = self.db.sql(template, text=self.text, cells=self.db.relation, most=most)
        return [(text, None) for (text,) in self.db.rows(query)]

    def rounded(self) -> list[Row]:
        """As `some`: one float that is too large to stand for a single whole number, if any is."""
        if self.position in self.db.singles:
            bits = SINGLE_BITS
        elif self.family is Family.DOUBLE:
            bits = DOUBLE_BITS
        elif self.family is Family.TEXT:
            number = choice(self._is_whole_float, self.db.sql("CAST(_x AS DOUBLE)", x=self.text))
            return self.some(1, f"ABS({number}) > {double(2**DOUBLE_BITS)}")
        else:
            return []
        # Engines take NaN for the greatest number.
        return self.some(1, f"ABS({self.name}) BETWEEN {double(2**bits + 2)} AND {double(_MOST)}")

    def not_whole_float(self) -> list[Row]:
        """As `some`: one text that is neither blank nor like 11.0, if any is."""
        return self.some(1, f"TRIM({self.text}) <> '' AND NOT {self._is_whole_float}")

    @property
    def _is_whole_float(self) -> str:
        return self.db.sql(f"REGEXP_MATCHES(_cell, '^ *{WHOLE_FLOAT} *$')", cell=self.text)

    def some(self, most: int, where: str = "TRUE", beside: str = "NULL") -> list[Row]:
        """The text of the first cells that the engine finds, each with what is `beside` it."""
        template = "SELECT _text, _beside FROM _cells WHERE _where LIMIT _most"
        parts = {"text": self.text, "beside": beside, "cells": self.db.relation}
        return self.db.rows(self.db.sql(template, where=where, most=most, **parts))


_MOST = sys.float_info.max


def as_digested(parsed: str | None) -> str | None:
    """Both patterns read a table alike, and stored approvals and checkpoints have the shorter."""
    return parsed and parsed.replace(_REAL_DATE, _ISO_DATE)


def are_few(estimate: int) -> bool:
    """Whether listing the different cells is sure to take little memory, and may succeed."""
    return estimate <= 2 * MOST_LISTED


def count_cells(
    db: Database, columns: Sequence[Cells], where: str = "TRUE"
) -> Iterator[dict[str, int] | None]:
    """The rows of each column's different cells, or None if there are too many. NULL is "".

    Ask `are_few` first.
    """
    for first in range(0, len(columns), COLUMNS_A_QUERY):
        some = columns[first : first + COLUMNS_A_QUERY]
        names = [each.name for each in some]
        places = (f"WHEN GROUPING({name}) = 0 THEN {n}" for n, name in enumerate(names))
        query = db.sql(
            "SELECT place, COALESCE(_texts), n FROM (SELECT _place AS place, _names, COUNT(*) AS n "
            "FROM (SELECT _keys FROM _cells WHERE _where) k GROUP BY GROUPING SETS (_sets)) t",
            texts=", ".join(each.text if each.key == each.name else each.name for each in some),
            place=f"CASE {' '.join(places)} END",
            names=", ".join(names),
            keys=", ".join(f"{each.key} AS {each.name}" for each in some),
            cells=db.relation,
            where=where,
            sets=", ".join(f"({name})" for name in names),
        )
        found: list[Counter[str]] = [Counter() for _ in some]
        for place, text, rows in chain.from_iterable(db.batches(query)):
            found[place][text or ""] += rows
        yield from (each if len(each.keys() - {""}) <= MOST_LISTED else None for each in found)


def are_unique(db: Database, text: str, rows: int) -> bool:
    query = db.sql("SELECT COUNT(DISTINCT _text) FROM _cells", text=text, cells=db.relation)
    return bool(db.rows(query)[0][0] == rows)


def row_hash(db: Database, columns: Sequence[Cells]) -> str:
    return db.row_hash([each.name for each in columns])


def checksum(db: Database, columns: Sequence[Cells]) -> str:
    return db.checksum([each.name for each in columns])

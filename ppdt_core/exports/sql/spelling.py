"""Names and values, spelled so that DuckDB and SQLite read them alike."""

import json
import math
from collections.abc import Iterable, Sequence
from enum import StrEnum
from fractions import Fraction

from ppdt_core.exports.sql.dialects import DUCKDB_AND_SQLITE, Dialect
from ppdt_core.text import number_text, printable

# Each operator in a chain is a level of the expression, and both databases stop at 1,000 levels.
_LONGEST_CHAIN = 32
_LONGEST_IN = 4


class Kind(StrEnum):
    TEXT = "TEXT"
    NUMBER = "DOUBLE"


class Spelling:
    """Other dialects override these."""

    dialect: Dialect = DUCKDB_AND_SQLITE
    # SQLite takes a name in double quotes for a string if the table lacks that column, and DuckDB
    # knows no other quotes.
    absent_column_is_text = True

    def identifier(self, name: str) -> str:
        return _quoted(self.nameable(name), '"')

    def nameable(self, name: str) -> str:
        """The nearest name that the database can spell."""
        # Line breaks and tabs are common in spreadsheets' headers, and harmless between quotes.
        return "".join(c if c in "\n\t" else printable(c) for c in name)

    def text(self, value: str) -> str:
        if value.isprintable():
            return _quoted(value, "'")
        # JSON's escapes are the only ones that both databases read.
        return "(" + _quoted(json.dumps(value), "'") + " ->> '$')"

    def number(self, value: float) -> str:
        """For arithmetic, in which a sum of whole numbers could overflow an INTEGER."""
        text = double(float(value))
        return text if "e" in text else f"{text}e0"

    def type_of(self, kind: Kind) -> str:
        return kind.value

    def cast(self, term: str, kind: Kind) -> str:
        return f"CAST({term} AS {self.type_of(kind)})"

    def one_of(self, term: str, values: Sequence[str]) -> str:
        """Whether the term is one of these, which are SQL."""
        if len(values) == 1:
            return f"{term} = {values[0]}"
        if len(values) <= _LONGEST_IN or not self.dialect.long_in_is_slow:
            return f"{term} IN ({', '.join(values)})" if values else "FALSE"
        # DuckDB makes a join of each long IN, and takes far longer to plan those.
        return f"CASE {term} {' '.join(f'WHEN {each} THEN 1' for each in values)} END = 1"

    def trimmed(self, term: str, characters: str) -> str:
        return self._trim("TRIM", "BOTH", term, characters)

    def after(self, term: str, characters: str) -> str:
        """The text from its first character that is none of these."""
        return self._trim("LTRIM", "LEADING", term, characters)

    def before(self, term: str, characters: str) -> str:
        """The text up to its last character that is none of these."""
        return self._trim("RTRIM", "TRAILING", term, characters)

    def _trim(self, function: str, keyword: str, term: str, characters: str) -> str:
        if self.dialect.trims_by_keyword:
            return f"TRIM({keyword} {self.text(characters)} FROM {term})"
        return f"{function}({term}, {self.text(characters)})"

    def failure(self, problem: str, cell: str) -> str:
        """In place of a number, it stops the query with a message that ends in the cell's text."""
        message = f"{self.text(f'ppdt: {problem}: ')} || {cell}"
        return self.cast(self.dialect.failure.format(message), Kind.NUMBER)

    def renamings(self, columns: Iterable[str]) -> list[str]:
        """A comment for each column that `identifier` cannot name as it is."""
        advice = "-- SQL cannot spell a character in a column's name. Rename that column to "
        changed = (name for name in columns if self.nameable(name) != name)
        return [advice + printable(self.identifier(name)) for name in changed]


def chained(terms: Sequence[str], operator: str = "\n+ ") -> str:
    """In brackets, and grouped if there are many."""
    while len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        terms = [chained(terms[k : k + _LONGEST_CHAIN], operator) for k in starts]
    return f"({operator.join(terms)})"


def case(whens: Iterable[tuple[str, str]], otherwise: str = "NULL", *, of: str = "") -> str:
    """The result of the first condition that holds or, with `of`, of the first equal value."""
    listed = " ".join(f"WHEN {condition} THEN {result}" for condition, result in whens)
    if not listed:
        return otherwise
    parts = ["CASE", of, listed, "" if otherwise == "NULL" else f"ELSE {otherwise}", "END"]
    return " ".join(filter(None, parts))


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote


def double(number: float) -> str:
    text = number_text(number)
    if number.is_integer() and abs(number) < 2**53:
        return text
    if is_misread(number):
        return f"{number:.17e}"
    # Without an exponent DuckDB reads a DECIMAL, which it may round to another double.
    return text if "e" in text else f"{text}e0"


def is_misread(number: float) -> bool:
    """SQLite rounds twice, so it can misread a decimal that is almost midway between doubles."""
    error = Fraction(number_text(number)) - Fraction(number)
    return abs(error) / Fraction(math.ulp(number)) > 0.499

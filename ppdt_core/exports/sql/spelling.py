"""Names and values, spelled so that DuckDB and SQLite read them alike."""

import json
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from ppdt_core.days import from_days
from ppdt_core.text import number_text, printable

# Each operator in a chain is a level of the expression, and both databases stop at 1,000 levels.
_LONGEST_CHAIN = 32
_LONGEST_IN = 4


class Spelling:
    """Tests of a column, which are never true of a missing value. Other dialects override these."""

    def column(self, name: str) -> str:
        return identifier(name)

    def text(self, value: str) -> str:
        return string(value)

    def number(self, value: float) -> str:
        """For arithmetic."""
        return double(float(value))

    def compared(self, name: str, operator: str, threshold: float, *, dates: bool) -> str:
        return f"{self.column(name)} {operator} {ordered(threshold, dates=dates)}"

    def is_known(self, name: str, *, dates: bool) -> str:
        return f"{self.column(name)} IS NOT NULL"

    def equals(self, name: str, value: str) -> str:
        return f"{self.column(name)} = {self.text(value)}"

    def among(self, name: str, values: Sequence[str]) -> str:
        if len(values) == 1:
            return self.equals(name, values[0])
        if len(values) <= _LONGEST_IN:
            return self._listed(name, values)
        # DuckDB makes a join of each long IN, and takes far longer to plan those.
        whens = " ".join(f"WHEN {self.text(each)} THEN 1" for each in values)
        return f"CASE {self.column(name)} {whens} END = 1"

    def bounded(self, term: str, limit: float) -> str:
        """The term, held between minus the limit and the limit."""
        low, high = self.number(-limit), self.number(limit)
        return (
            f"CASE WHEN {term} < {low} THEN {low} WHEN {term} > {high} THEN {high} ELSE {term} END"
        )

    def renamings(self, columns: Iterable[str]) -> list[str]:
        """A comment for each column that `column` cannot name as it is."""
        return [renaming(identifier(name)) for name in columns if safe_name(name) != name]

    def _listed(self, name: str, values: Sequence[str]) -> str:
        return f"{self.column(name)} IN ({', '.join(map(self.text, values)) or 'NULL'})"


class InDoubles(Spelling):
    """For a regression. Its leaves can be large whole numbers, whose sum overflows an INTEGER."""

    def number(self, value: float) -> str:
        text = super().number(value)
        return text if "e" in text else f"{text}e0"


def chained(terms: Sequence[str], operator: str = "\n+ ") -> str:
    """In brackets, and grouped if there are many."""
    while len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        terms = [chained(terms[k : k + _LONGEST_CHAIN], operator) for k in starts]
    return f"({operator.join(terms)})"


def renaming(spelled: str, cause: str = "a control character") -> str:
    advice = f"-- SQL cannot spell {cause} in a name. Rename that column to "
    return advice + printable(spelled)


def ordered(threshold: float, *, dates: bool) -> str:
    return _moment(threshold) if dates else double(threshold)


def identifier(name: str) -> str:
    return _quoted(safe_name(name), '"')


def safe_name(name: str) -> str:
    # Line breaks and tabs are common in spreadsheets' headers, and harmless between quotes.
    return "".join(c if c in "\n\t" else printable(c) for c in name)


def string(text: str) -> str:
    if printable(text) == text:
        return _quoted(text, "'")
    # JSON's escapes are the only ones that both databases read.
    return "(" + _quoted(json.dumps(text), "'") + " ->> '$')"


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote


def double(number: float) -> str:
    text = number_text(number)
    if number.is_integer() and abs(number) < 2**53:
        return text
    # SQLite rounds twice, so it can misread a decimal that is almost midway between two doubles.
    if abs(Fraction(text) - Fraction(number)) / Fraction(math.ulp(number)) > 0.499:
        return f"{number:.17e}"
    # Without an exponent DuckDB reads a DECIMAL, which it may round to another double.
    return text if "e" in text else f"{text}e0"


def _moment(days: float) -> str:
    # Always with a time: SQLite compares text, where a day sorts before its own midnight.
    return f"'{from_days(days)}'"

"""Names, values and functions as one database writes them, through SQLGlot."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby

from sqlglot import exp

from ppdt_core.exports.scoring import last_second
from ppdt_core.exports.sql import spelling
from ppdt_core.exports.sql.dialects import Dialect
from ppdt_core.text import number_text, printable

_MOST_ARGUMENTS = 100  # SQLite allows 127
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class DialectSpelling(spelling.Spelling):
    """CASE and arithmetic are the same everywhere, so callers join these pieces as text.

    That lets a formula be repeated without being written anew, which SQLGlot's trees would need.
    """

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._column, self._text = cache(self._identifier), cache(self._string)
        self._cast = cache(self._converted)

    def column(self, name: str) -> str:
        return self._column(name)

    def renamings(self, columns: Iterable[str]) -> list[str]:
        """A comment for each column that `column` cannot name as it is."""
        what = "a control character" + (" or a variable" if self._dialect.substitutes else "")
        return [
            spelling.renaming(self.column(name), what)
            for name in columns
            if self._nameable(name) != name
        ]

    def text(self, value: str) -> str:
        return self._text(value)

    def number(self, value: float) -> str:
        digits = number_text(value)
        if not self._dialect.exponent_is_double:
            return self._cast(digits, "double")
        return digits if "e" in digits else f"{digits}e0"

    def compared(self, name: str, operator: str, threshold: float, *, dates: bool) -> str:
        if dates:
            return f"{self._time(self.column(name))} {operator} {self._end_of(threshold)}"
        test = super().compared(name, operator, threshold, dates=False)
        if operator == ">" and self._dialect.nan_is_greatest:
            return f"{test} AND {self.is_known(name, dates=False)}"
        return test

    def is_known(self, name: str, *, dates: bool) -> str:
        if dates or not self._dialect.nan_is_greatest:
            return super().is_known(name, dates=dates)
        return f"{self.column(name)} <> {self._cast(self.text('NaN'), 'double')}"

    def among(self, name: str, values: Sequence[str]) -> str:
        if len(values) == 1 or self._dialect.long_in_is_slow:
            return super().among(name, values)
        return self._listed(name, values)

    def greatest(self, terms: Sequence[str]) -> str:
        if len(terms) > _MOST_ARGUMENTS:
            starts = range(0, len(terms), _MOST_ARGUMENTS)
            return self.greatest([self.greatest(terms[k : k + _MOST_ARGUMENTS]) for k in starts])
        return self._extreme(self._dialect.greatest, terms)

    def bounded(self, term: str, limit: float) -> str:
        at_least = self.greatest([term, self.number(-limit)])
        return self._extreme(self._dialect.least, [at_least, self.number(limit)])

    def _extreme(self, function: str, terms: Sequence[str]) -> str:
        # SQLGlot's own Greatest would repeat each term to guard against NULL, which none is.
        call = exp.Anonymous(this=function, expressions=list(map(exp.var, terms)))
        return self._sql(call) if terms[1:] else terms[0]

    def _time(self, moment: str) -> str:
        if self._dialect.name == "sqlite":  # which keeps times as text, in several forms
            return f"DATETIME({moment})"
        # Trino would round to milliseconds.
        return self._cast(moment, "timestamp(6)" if self._dialect.name == "trino" else "timestamp")

    def _end_of(self, threshold: float) -> str:
        """`predict` drops the fraction of a second, as only SQLite's DATETIME does."""
        second = last_second(threshold)
        if self._dialect.name == "sqlite":
            return self.text(str(second))
        return self._time(self.text(f"{second}.999999"))

    def _converted(self, value: str, kind: str) -> str:
        return self._sql(exp.Cast(this=exp.var(value), to=exp.DataType.build(kind)))

    def _nameable(self, name: str) -> str:
        if self._dialect.name == "postgres":  # the only one with escapes in names
            return self._storable(name)
        safe = spelling.safe_name(name)
        return safe.replace("${", r"$\x7b") if self._dialect.substitutes else safe

    def _identifier(self, name: str) -> str:
        name = self._nameable(name)
        if self._dialect.name == "sqlite":
            # It takes a name in double quotes for a string if the table lacks that column.
            return "`" + name.replace("`", "``") + "`"
        if spelling.safe_name(name) != name:
            coded = "".join(rf"\{ord(c):04x}" if self._needs_code(c) else c for c in name)
            return "U&" + self._sql(exp.to_identifier(coded, quoted=True))
        return self._sql(exp.to_identifier(name, quoted=True))

    def _string(self, value: str) -> str:
        runs = groupby(self._storable(value), self._needs_code)
        parts = [
            part
            for coded, run in runs
            for part in (map(self._code, run) if coded else [self._literal("".join(run))])
        ] or [self._literal("")]
        return parts[0] if len(parts) == 1 else spelling.chained(parts, " || ")

    def _needs_code(self, character: str) -> bool:
        if character == "\\":  # a setting decides what PostgreSQL makes of it
            return self._dialect.name == "postgres"
        if character == "{":
            return self._dialect.substitutes
        return printable(character) != character

    def _storable(self, text: str) -> str:
        """With an escape, as plain text, for each character that the database cannot hold."""
        text = _SURROGATE.sub(lambda found: printable(found[0]), text)
        return text.replace("\0", printable("\0")) if self._dialect.name == "postgres" else text

    def _literal(self, text: str) -> str:
        return self._sql(exp.Literal.string(text))

    def _code(self, character: str) -> str:
        if self._dialect.backslash_escapes:
            return rf"'\u{ord(character):04x}'"
        return self._sql(exp.func("chr", exp.Literal.number(ord(character))))

    def _sql(self, node: exp.Expression | exp.Func) -> str:
        return node.sql(self._dialect.name, copy=False)

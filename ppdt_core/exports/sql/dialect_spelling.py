"""Names and values as one database writes them, through SQLGlot."""

import re
import unicodedata
from functools import cache
from itertools import groupby

from sqlglot import exp

from ppdt_core.exports.sql.dialects import Dialect
from ppdt_core.exports.sql.spelling import Kind, Spelling, chained
from ppdt_core.text import printable

_SURROGATE = re.compile(r"[\ud800-\udfff]")
# What a name may hold in BigQuery: these classes of Unicode, these signs, and so many characters.
_BIGQUERY_CLASSES = ("L", "M", "N", "Pc", "Pd")
_BIGQUERY_SIGNS = " &%=+:'<>#|"
_BIGQUERY_LENGTH = 300


class DialectSpelling(Spelling):
    """CASE and arithmetic are the same everywhere, so callers join these pieces as text.

    That lets a formula be repeated without being written anew, which SQLGlot's trees would need.
    """

    absent_column_is_text = False

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._text = cache(self._string)
        self._types = {kind: self._sql(exp.DataType.build(kind.value)) for kind in Kind}

    def identifier(self, name: str) -> str:
        name = self.nameable(name)
        if self.dialect.name == "sqlite":
            # It takes a name in double quotes for a string if the table lacks that column.
            return "`" + name.replace("`", "``") + "`"
        if super().nameable(name) != name:
            coded = "".join(rf"\{ord(c):04x}" if self._needs_code(c) else c for c in name)
            return "U&" + self._sql(exp.to_identifier(coded, quoted=True))
        return self._sql(exp.to_identifier(name, quoted=True))

    def nameable(self, name: str) -> str:
        if self.dialect.name == "postgres":  # the only one with escapes in names
            return self._storable(name)
        if self.dialect.name == "bigquery":
            return "".join(c if _fits_bigquery(c) else "_" for c in name[:_BIGQUERY_LENGTH])
        safe = super().nameable(name)
        return safe.replace("${", r"$\x7b") if self.dialect.substitutes else safe

    def text(self, value: str) -> str:
        return self._text(value)

    def number(self, value: float) -> str:
        digits = super().number(value)
        return digits if self.dialect.exponent_is_double else self.cast(digits, Kind.NUMBER)

    def type_of(self, kind: Kind) -> str:
        return self._types[kind]

    def _string(self, value: str) -> str:
        runs = groupby(self._storable(value), self._needs_code)
        parts = [
            part
            for coded, run in runs
            for part in (map(self._code, run) if coded else [self._literal("".join(run))])
        ] or [self._literal("")]
        return parts[0] if len(parts) == 1 else chained(parts, " || ")

    def _needs_code(self, character: str) -> bool:
        if character == "\\":  # a setting decides what PostgreSQL makes of it
            return self.dialect.name == "postgres"
        if character == "{":
            return self.dialect.substitutes
        # An editor could turn a space of another width into a plain one.
        return printable(character) != character or (character.isspace() and character != " ")

    def _storable(self, text: str) -> str:
        """With an escape, as plain text, for each character that the database cannot hold."""
        text = _SURROGATE.sub(lambda found: printable(found[0]), text)
        return text.replace("\0", printable("\0")) if self.dialect.name == "postgres" else text

    def _literal(self, text: str) -> str:
        return self._sql(exp.Literal.string(text))

    def _code(self, character: str) -> str:
        if self.dialect.backslash_escapes:
            return rf"'\u{ord(character):04x}'"
        return self._sql(exp.func("chr", exp.Literal.number(ord(character))))

    def _sql(self, node: exp.Expression | exp.Func) -> str:
        return node.sql(self.dialect.name, copy=False)


def _fits_bigquery(character: str) -> bool:
    kind = unicodedata.category(character)
    return kind.startswith(_BIGQUERY_CLASSES) or character in _BIGQUERY_SIGNS

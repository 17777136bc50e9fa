"""The source for Weka's ARFF files.

No library serves: liac-arff has neither dates nor a wheel, and SciPy no strings or sparse rows.

A declared type counts as stated, unless `columns` overrides it, and a string is nominal. The last
attribute is not taken for the class. `missing` applies to declared values too. A sparse row that
leaves an attribute out means 0, the first declared value, 1970-01-01, or a missing string.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import duckdb

from ppdt_core.days import EPOCH, from_days
from ppdt_core.errors import DataError
from ppdt_core.tables.reading.cells import SPACES, Cells, composed
from ppdt_core.tables.reading.date_forms import read_date, read_in_format
from ppdt_core.tables.reading.settings import TableSettings
from ppdt_core.tables.reading.text import open_text
from ppdt_core.tables.reading.typed import cell_text, load_rows

# As in Weka, commas and spaces both separate. A quote that is a token by itself was never closed.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}'"]|[^\s,{}%]+""", re.ASCII)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_QUOTE_FIX = "Put quotes around a name or value that holds spaces, commas, braces or %."

_JAVA_FIELD = re.compile(r"'[^']*'|([A-Za-z])\1*")
# For each letter, the field of strptime that it is when written once, twice, and so on.
_JAVA_FIELDS = {
    **{"y": "YyY", "M": "mmbB", "E": "aaaA", "d": "d", "D": "j", "H": "H", "h": "I", "a": "p"},
    **{"m": "M", "s": "S", "S": "f", "Z": "z", "X": "z", "z": "z"},
}
_UTC = re.compile(r"\b(?:UTC|GMT)\b(?=([-+]?))")
_WHOLE = re.compile(r"(?<=\d)\.0$")


@dataclass(frozen=True)
class _Line:
    path: Path
    number: int
    tokens: list[str]  # with their quotes

    def error(self, problem: str, fix: str) -> DataError:
        return DataError(f"{self.path}: line {self.number} {problem}.", fix=fix)


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: Literal["nominal", "numeric", "date"]
    omitted: str  # what a sparse row means by leaving it out
    values: frozenset[str] | None = None
    date_format: str | None = None

    def text(self, token: str, line: _Line, settings: TableSettings) -> str:
        if token == "?":
            return ""
        text = _unquoted(token)
        if self.kind == "numeric":
            return _WHOLE.sub("", text).replace(".", settings.decimal or ".")
        if self.values is not None and text not in self.values:
            raise line.error(
                f"has {text[:40]!r}, which is not a declared value of {self.name!r}",
                "Correct it, write ? if it is missing, or add it to the @attribute line.",
            )
        return _date(text, self.date_format, settings) if self.date_format else text


def _date(text: str, date_format: str, settings: TableSettings) -> str:
    """The date in a form whose order is beyond doubt, for the rules of any date column."""
    if text in settings.missing:
        return text
    first_year = settings.first_year or (1969 if "%y" in (settings.date_format or "") else None)
    zoned = _UTC.sub(lambda utc: "" if utc[1] else "Z", text) if "%z" in date_format else text
    if (days := read_in_format(zoned, date_format, first_year)) is None:
        # Those rules must not find an order of their own for a cell that lacks the declared one.
        other = read_date(text, None)
        needs_order = other and (other.short_year or other.day_first != other.month_first)
        return f"{text} (not as declared)" if needs_order else text
    moment = from_days(days)
    if "%y" in date_format and first_year is None:
        return f"{moment:%d %b %y}"  # Those rules then ask for the century.
    return cell_text(moment, None)


def load_arff(db: duckdb.DuckDBPyConnection, path: Path, settings: TableSettings) -> Cells:
    with open_text(path, settings.encoding) as file:
        lines = _lines(path, file)
        attributes = _header(path, lines)
        rows = (_row(line, attributes, settings) for line in lines)
        cells = load_rows(db, str(path), [attribute.name for attribute in attributes], rows)
    return replace(
        cells,
        kinds={n: each.kind for n, each in enumerate(attributes)},
        declared={
            n: frozenset(map(composed, each.values or ())) for n, each in enumerate(attributes)
        },
    )


def _lines(path: Path, file: Iterable[str]) -> Iterator[_Line]:
    for number, text in enumerate(file, start=1):
        line = _Line(path, number, _TOKEN.findall(text.removeprefix("\ufeff")))
        if line.tokens and line.tokens[-1].startswith("%"):
            line.tokens.pop()
        if "'" in line.tokens or '"' in line.tokens:
            raise line.error("has a quote that is not closed", "Close it on the same line.")
        if line.tokens:
            yield line


def _unquoted(token: str) -> str:
    if token[0] in "'\"":
        token = re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
    return token.strip(SPACES + "\r")


def _header(path: Path, lines: Iterator[_Line]) -> list[_Attribute]:
    attributes = []
    for line in lines:
        keyword = line.tokens[0].lower()
        if keyword == "@attribute":
            attributes.append(_attribute(line))
        elif keyword == "@data" and attributes and len(line.tokens) == 1:
            return attributes
        elif keyword != "@relation":
            raise line.error(
                "is not part of an ARFF header: @relation, each @attribute, then @data alone",
                "Correct it, or start it with % if it is a comment. If the file is CSV, end its "
                "name in .csv. If it is not UTF-8, set `encoding`.",
            )
    raise DataError(f"{path} has no @data line.", fix="Copy or export it again, or correct `path`.")


def _attribute(line: _Line) -> _Attribute:
    name, kind, *rest = [*map(_unquoted, line.tokens[1:]), *[""] * (3 - len(line.tokens))]
    match kind.lower(), rest:
        case "{", [*values, "}"]:
            return _Attribute(name, "nominal", values[0] if values else "", frozenset(values))
        case "numeric" | "integer" | "real", _:  # Weka too ignores a range after the type
            return _Attribute(name, "numeric", "0")
        case "string", []:
            return _Attribute(name, "nominal", "")
        case "date", [] | [_]:
            date_format = _strptime_format(rest[0]) if rest else None  # the default is ISO
            return _Attribute(name, "date", str(EPOCH), date_format=date_format)
        case "relational", _:
            raise line.error(
                f"declares {name!r} as relational, a table within each row",
                "Flatten it in Weka, with the filter MultiInstanceToPropositional.",
            )
    raise line.error(
        "does not declare a name and then numeric, integer, real, string, date or {values}",
        f"Correct it. {_QUOTE_FIX}",
    )


def _strptime_format(java: str) -> str | None:
    """The equivalent of a SimpleDateFormat pattern, if it has a year and no rare field."""

    def field(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0][1:-1] or "'"
        return "%" + _JAVA_FIELDS[found[1]][: len(found[0])][-1]

    with suppress(KeyError):
        found = _JAVA_FIELD.sub(field, java.replace("%", "%%"))
        fields = re.findall("%.", found)
        if {"%Y", "%y"} & set(fields) and len(set(fields)) == len(fields):
            return found
    return None


def _row(line: _Line, attributes: list[_Attribute], settings: TableSettings) -> list[str]:
    tokens = line.tokens
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        if not re.fullmatch(r"1(\.0*)?", tokens[-2]):
            raise line.error(
                "gives its row a weight in braces, which is not read",
                "Move the weights to a numeric attribute, and name it with `weight` (--weight).",
            )
        tokens = tokens[:-3]
    if tokens[0] == "{":
        return _sparse_row(line, tokens, attributes, settings)
    if len(tokens) != len(attributes):
        raise line.error(
            f"has {len(tokens)} values for {len(attributes)} attributes",
            f"Write ? for a missing value, and a point in decimals. {_QUOTE_FIX}",
        )
    return [one.text(token, line, settings) for one, token in zip(attributes, tokens, strict=True)]


def _sparse_row(
    line: _Line, tokens: list[str], attributes: list[_Attribute], settings: TableSettings
) -> list[str]:
    indexes = [int(t) if re.fullmatch("[0-9]{1,9}", t) else -1 for t in tokens[1:-1:2]]
    usable = {n for n in indexes if 0 <= n < len(attributes)}
    if tokens[-1] != "}" or len(tokens) % 2 or len(usable) < len(indexes):
        raise line.error(
            "is not a sparse row such as {0 1.5, 2 yes}",
            f"Give each index, from 0 to {len(attributes) - 1}, at most once. {_QUOTE_FIX}",
        )
    row = [attribute.omitted for attribute in attributes]
    for n, token in zip(indexes, tokens[2:-1:2], strict=True):
        row[n] = attributes[n].text(token, line, settings)
    return row

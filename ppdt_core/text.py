"""Output in which a table's names and values stay text, on a terminal or in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from ppdt_core.days import from_days

_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029"  # controls and line breaks
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # these reorder the text around them
    r"\ud800-\udfff]"  # lone surrogates, which cannot be encoded
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-](\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def printable(text: str) -> str:
    """The text with control and bidirectional characters written as Python escapes."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def number_text(number: float) -> str:
    """The shortest text that reads back as the same double."""
    return repr(float(number)).removesuffix(".0")


def signed_text(number: float, digits: int) -> str:
    """An amount in any unit, with its sign and so many significant digits, or all whole ones."""
    is_long = 10 ** (digits - 1) <= abs(number) < 1e15
    return f"{number:+.0f}" if is_long else f"{number:+.{digits}g}"


def ordered_text(number: float, *, dates: bool) -> str:
    """A value of an ordered column. A date is in ISO form, with its time unless that is 00:00."""
    if not dates:
        return number_text(number)
    return from_days(number).isoformat(" ").removesuffix(" 00:00:00")


def csv_text(rows: Iterable[Sequence[str | float]]) -> str:
    """One line for each row. A string that would run as a formula gets a leading apostrophe."""
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return output.getvalue()


def _inert(cell: str) -> str:
    is_formula = cell.startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(cell)
    return printable(f"'{cell}" if is_formula else cell)

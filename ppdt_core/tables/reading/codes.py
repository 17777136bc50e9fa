"""Which cells a code under `missing` or `values` stands for, besides those that spell it.

Programs write one number in many ways. In a numeric column a code therefore matches by value.
Anywhere else only a whole number does, since 007 and 7, or 250.1 and 250.10, are different codes.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

from ppdt_core.tables.reading.cells import Cells, Recoding, composed, literal

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def code_number(word: str, decimal: str | None, thousands: str | None = None) -> float | None:
    """None if the word is no number. It may have the table's marks, or else a decimal point."""
    text = word.strip().replace("−", "-")
    if thousands and re.fullmatch(rf"[-+]?[1-9]\d?\d?([{thousands}]\d\d\d)+([.,]\d*)?", text):
        text = text.replace(thousands, "")
    text = text.replace(decimal or ".", ".")
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def code_key(text: str, decimal: str | None) -> str:
    """What a code and a cell must share in a column that is not numeric."""
    whole = re.fullmatch(whole_number(decimal), text.replace("−", "-"))
    return whole[1] if whole else text


def recoded(
    cells: Cells, column: int, changes: Mapping[str, str | None], decimal: str | None
) -> Cells:
    """The cells with one column's `values` applied, as far as they are before it has a type."""
    cell = cells.texts[column]
    exact = {composed(old.strip()): (new or "").strip() for old, new in changes.items()}
    text = f"coalesce(nfc_normalize({cell}), '')"
    replacement = _case(text, exact)
    whole: dict[str, str] = {}
    for old, new in exact.items():
        if found := re.fullmatch(whole_number(decimal), old.replace("−", "-")):
            whole.setdefault(found[1], new)
    if whole:
        key = rf"regexp_extract(replace({cell}, '−', '-'), '^{whole_number(decimal)}$', 1)"
        replacement = f"coalesce({replacement}, {_case(key, whole)})"
    texts = list(cells.texts)
    texts[column] = f"nullif(coalesce({replacement}, {cell}), '')"
    rest = Recoding(f"CASE WHEN {replacement} IS NULL THEN {cell} END", exact)
    return replace(
        cells,
        texts=tuple(texts),
        numbers={n: sql for n, sql in cells.numbers.items() if n != column},
        days={n: sql for n, sql in cells.days.items() if n != column},
        recodings={**cells.recodings, column: rest},
    )


def whole_number(decimal: str | None) -> str:
    """A pattern for Python and DuckDB. Three zeros after the other mark may be a thousand."""
    mark, other = (",", ".") if decimal == "," else (".", ",")
    return rf"\+?(-?[0-9]+)(?:[{mark}]0+|[{other}]00?)?"


def _case(text: str, changes: Mapping[str, str]) -> str:
    cases = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in changes.items())
    return f"CASE {text} {cases} END"

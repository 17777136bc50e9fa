"""The text that identifies each row of a table, and which spellings of it are one ID."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppdt_core.tables.emails import mailbox
from ppdt_core.tables.table import MISSING, IdFormat, NominalColumn, Table

_WHOLE_NUMBER = re.compile(r"\+?(\d+)(?:[.,](\d*))?(?:[eE]\+?(\d\d?))?", re.ASCII)
WHOLE_FLOAT = r"-?(0|[1-9][0-9]*)[.]0"  # in the syntax that all the engines share
_WHOLE_FLOAT = re.compile(WHOLE_FLOAT)
_EXACT_DIGITS = 15  # of a whole number, in any double
_PART = re.compile(r"(?:\\.|[^\\|])+", re.DOTALL)


def row_ids(table: Table, rows: NDArray[np.intp] | None = None) -> list[str]:
    """Row numbers from 1 if the table has no ID. The parts of an ID are joined with |."""
    rows = np.arange(table.rows) if rows is None else rows
    if not table.ids:
        return list(map(str, (rows + 1).tolist()))
    parts = [np.array([*each.values, ""], object)[each.codes[rows]].tolist() for each in table.ids]
    if len(parts) == 1:
        return list(parts[0])
    # Escaped, so that (a|b, c) is not (a, b|c).
    parts = [[cell.replace("\\", "\\\\").replace("|", "\\|") for cell in each] for each in parts]
    return ["|".join(cells) for cells in zip(*parts, strict=True)]


def in_one_spelling(
    ids: Iterable[str], form: IdFormat | None, *, are_parts: bool = False
) -> list[str]:
    """What is compared of each ID. Each part of an ID is taken by itself."""
    if form is None or form is IdFormat.EXACT:
        return list(ids)
    respell = _SPELLINGS[form]

    def of_part(text: str) -> str:
        # Beside an address, an ID may have a part that is none, such as a date.
        return respell(text) or (_caseless(text) if form is IdFormat.EMAIL else "")

    of_whole = of_part if are_parts else respell
    return [_PART.sub(lambda part: of_part(part[0]), i) if "|" in i else of_whole(i) for i in ids]


def are_whole_floats(texts: Sequence[str]) -> bool:
    """Whether all are like 11.0, as pandas writes integers once their column has had a blank."""
    return bool(texts) and all(map(_WHOLE_FLOAT.fullmatch, texts))


def despite_strays(ids: NominalColumn) -> NominalColumn:
    """With 11 for 11.0 if most IDs are written so, as the reader has it if all are.

    An ID so long that it may have been rounded keeps its .0, so that it is nobody else's.
    """
    floats = [text for text in ids.values if text.endswith(".0") and _WHOLE_FLOAT.fullmatch(text)]
    if 2 * len(floats) <= len(ids.values):
        return ids
    whole = {text: text[:-2] for text in floats if len(text) - 2 <= _EXACT_DIGITS}
    texts = [whole.get(text, text) for text in ids.values]
    places = {text: place for place, text in enumerate(sorted(set(texts)))}
    # The last entry is the one that MISSING indexes.
    codes = np.array([*map(places.__getitem__, texts), MISSING], np.int32)[ids.codes]
    return replace(ids, values=tuple(places), codes=codes, has_whole_floats=True)


def as_integers(ids: Sequence[str]) -> list[str]:
    """The IDs, with 11 for any part that is written like 11.0."""

    def whole(part: re.Match[str]) -> str:
        return part[0].removesuffix(".0") if _WHOLE_FLOAT.fullmatch(part[0]) else part[0]

    return [_PART.sub(whole, each) if ".0" in each else each for each in ids]


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _number(text: str) -> str:
    """Done on the digits, of which a double would keep too few. Other text stays as it is."""
    if not (found := _WHOLE_NUMBER.fullmatch(text)):
        return text
    fraction, places = (found[2] or "").rstrip("0"), int(found[3] or 0)
    # 7,000 or 7.000 may be seven thousand.
    if len(fraction) > places or (len(found[2] or "") == 3 and len(found[1]) <= 3 and not found[3]):
        return text
    return (found[1] + fraction.ljust(places, "0")).lstrip("0") or "0"


_SPELLINGS: dict[IdFormat, Callable[[str], str]] = {
    IdFormat.CASELESS: _caseless,
    IdFormat.EMAIL: mailbox,
    IdFormat.NUMBER: _number,
    IdFormat.DIGITS: lambda text: "".join(str(int(each)) for each in text if each.isdecimal()),
}

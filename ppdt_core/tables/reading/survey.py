"""What a delimited file holds, so that its load can skip work that would double the time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppdt_core.tables.column_reading import USUAL_MISSING
from ppdt_core.tables.reading.cells import SPACES, has_digits
from ppdt_core.tables.reading.header import Record, records
from ppdt_core.tables.reading.row_names import may_be_row_names
from ppdt_core.tables.reading.settings import DEFAULT_GROUP, DEFAULT_ID, TableSettings
from ppdt_core.tables.table import column_key

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d?\d?[.,]\d\d\d")  # the mark may be for thousands


@dataclass
class Survey:
    """Oddities anywhere in the rows. A false alarm only costs time."""

    delimiter: str
    points: bool = False
    empty_quotes: bool = False
    multiline: bool = False  # a line has an odd number of quotes, and may end inside a cell
    padded: bool = False  # a cell starts or ends with a space
    false_numbers: bool = False  # such as 18_25 and +-1, which DuckDB would cast

    def add(self, lines: str, encoded: bytes) -> None:
        data = np.frombuffer(encoded, np.uint8)
        self.points |= "." in lines
        if quoted := '"' in lines:
            quote = data == ord('"')
            self.empty_quotes |= bool((quote[1:] & quote[:-1]).any())
            starts = np.append(0, np.flatnonzero(data[:-1] == ord("\n")) + 1)
            self.multiline |= bool(np.bitwise_xor.reduceat(quote.view(np.uint8), starts).any())

        harmless = {"\n"} if quoted else {"\n", self.delimiter}
        spaces = {space for space in SPACES if space in lines} - harmless
        self.padded |= self.multiline or bool(spaces - {" "}) or not self.delimiter.isascii()
        if spaces and not self.padded:
            space = data == ord(" ")
            edge = (data == ord(self.delimiter)) | (data == ord("\n")) | (data == ord('"'))
            inside = (space[1:] & edge[:-1]).any() or (space[:-1] & edge[1:]).any()
            self.padded = bool(inside or space[0] or space[-1])

        if "_" in lines:
            digit = data - np.uint8(ord("0")) < 10
            around = digit[:-2] & (data[1:-1] == ord("_")) & digit[2:]
            self.false_numbers |= bool(around.any())
        self.false_numbers |= "+" in lines and "+-" in lines


def likely_numbers(
    header: Record, sample: Sequence[str], survey: Survey, settings: TableSettings
) -> tuple[dict[int, str], str]:
    """The columns that start with numbers and need no text if they go on so, and their mark.

    Each column comes with the text of its first cells, less those that leave the mark in doubt.
    """
    if survey.false_numbers or has_digits(settings.missing) or settings.thousands:
        return {}, "."
    if settings.label and not set(settings.missing) <= set(USUAL_MISSING):
        return {}, "."  # Such a word may be a class, and `recorded` must see which columns have it.
    names = [settings.label or "", DEFAULT_ID, *(settings.id or ()), *settings.values]
    names += settings.group or [DEFAULT_GROUP]
    names += [name for name, kind in settings.columns.items() if kind != "numeric"]
    as_text = set(map(column_key, [*names, *settings.rename]))
    rows = [r.cells for r in records(sample, header.delimiter) if len(r.cells) == len(header.cells)]
    likely = {}
    for n, name in enumerate(header.cells):
        known = {row[n] for row in rows} - {"", *settings.missing}
        needs_text = column_key(name) in as_text or may_be_row_names(n, name)
        needs_text |= _NUMBER.fullmatch(name) is not None
        if known and not needs_text and all(map(_NUMBER.fullmatch, known)):
            likely[n] = "".join(text for text in known if not _GROUPED.fullmatch(text))
    if settings.decimal or header.delimiter == ",":
        return likely, settings.decimal or "."
    shown = "".join(likely.values())
    return next(((likely, mark) for mark in ".," if mark in shown), ({}, "."))

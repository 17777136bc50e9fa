"""The file of IDs to predict."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ppdt_core.errors import DataError
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_core.tables.reading.text import open_text
from ppdt_core.tables.row_ids import row_ids

# Such as patient_id, email or "Customer e-mail address".
_ID_HEADER = re.compile(r"[^\W\d]+[_ ]id|([^\W\d]+[_ ])?e-?mail([_ ]?address)?", re.IGNORECASE)
_SEPARATOR = re.compile("[,;\t]")


def read_ids(path: Path, columns: Sequence[str]) -> list[str]:
    """A table's ID column, or else one ID a line, under a header such as `id`, or none."""
    if not columns:
        with open_text(path, "utf-8-sig") as text:
            lines = [line for line in map(str.strip, text) if line]
        if not any(map(_SEPARATOR.search, lines)):
            ids = [unicodedata.normalize("NFC", cell.strip()) for (cell,) in csv.reader(lines)]
            if listed := _below_header(path, ids):
                return listed
            raise DataError(f"{path} has no IDs.", fix="List one ID a line.")
    table = read_table(TableSettings(path=path, id=tuple(columns) or ("id",)), only=())
    # These few may all be like 1.0 though the parties have 1.5 too. They find 11 by 11.0 anyway.
    return row_ids(replace(table, ids=tuple(column.as_written() for column in table.ids)))


def _below_header(path: Path, lines: list[str]) -> list[str]:
    header = next((k for k, line in enumerate(lines) if line.casefold() == "id"), -1)
    if header < 0 and lines and _ID_HEADER.fullmatch(lines[0]):
        return lines[1:]
    if doubtful := [line for line in lines[: max(header, 0)] if " " not in line]:
        raise DataError(
            f"{path} has {doubtful[0][:40]!r} above the header `id`. It may be an ID or a title.",
            fix="Make the header the first line.",
        )
    return lines[header + 1 :]

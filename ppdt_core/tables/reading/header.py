"""Finds the delimiter and the header in a file's first lines.

DuckDB's sniffer is not used: given one ragged row, it skips good rows or merges the columns.
"""

import csv
from collections import Counter
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace

from ppdt_core.tables.table import column_key

DELIMITERS = ",;\t|"
SAMPLE_LINES = 200


@dataclass(frozen=True)
class Record:
    delimiter: str
    cells: tuple[str, ...]
    end: int  # lines up to and including this record

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def names_any(self, keys: Set[str]) -> bool:
        return any(column_key(cell) in keys for cell in self.cells)


def find_header(
    lines: Sequence[str], delimiters: str, expected: Set[str], *, titles: bool
) -> Record | None:
    """The header under the delimiter that fits best, or None if the lines hold nothing.

    `expected` has the keys of columns that the user named. `titles` allows text above the header.
    """
    candidates = []
    for delimiter in delimiters:
        if found := records(lines, delimiter):
            [(width, _)] = Counter(len(record.cells) for record in found).most_common(1)
            header = below_titles(found, width, expected) if titles else found[0]
            splits_evenly = len(header.cells) == width > 1
            fit = (header.names_any(expected), splits_evenly, -header.end, len(header.cells))
            candidates.append((fit, header))
        elif any(line.strip() for line in lines):
            return None  # nothing but this delimiter, which the others would take for a header
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def stated_header(lines: Sequence[str], delimiters: str, names: Sequence[str]) -> Record | None:
    """The names, above the first line. None if no delimiter gives that line as many cells.

    A file that starts with those names, as one made for prediction may, keeps its own header.
    """
    keys = set(map(column_key, names))
    firsts = [record for delimiter in delimiters for record in records(lines, delimiter)[:1]]
    for first in firsts:
        if keys.issuperset(map(column_key, first.cells)):
            return first
    for first in firsts:
        if len(first.cells) >= len(names) and not any(first.cells[len(names) :]):
            return Record(first.delimiter, tuple(map(str.strip, names)), end=0)
    return None


def as_written(header: Record, lines: Sequence[str]) -> tuple[str, ...]:
    """The header's cells with any spaces around them."""
    with suppress(csv.Error):
        for cells in csv.reader(lines[: header.end][-1:], delimiter=header.delimiter):
            if tuple(map(str.strip, cells)) == header.cells:
                return tuple(cells)
    return header.cells


def above_row_names(header: Record, lines: Sequence[str]) -> Record:
    """R's write.table gives its row names no header cell, and this adds a blank one.

    Only its quotes tell that from a header whose last name is lost, so they are required.
    """
    below = [line for line in lines[header.end :] if line.strip()]
    if not all(line.startswith('"') for line in [lines[header.end - 1], *below]):
        return header
    rows = [record.cells for record in records(below, header.delimiter)]
    one_more = all(len(row) == len(header.cells) + 1 for row in rows)
    if one_more and any(row[-1] for row in rows) and len({row[0] for row in rows}) == len(rows):
        return replace(header, cells=("", *header.cells))
    return header


def records(lines: Sequence[str], delimiter: str) -> list[Record]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    found = []
    with suppress(csv.Error):  # an oversized cell only ends the sample
        for cells in reader:
            found.append(Record(delimiter, tuple(map(str.strip, cells)), reader.line_num))
    return [record for record in found if record.filled]


def below_titles(records: list[Record], width: int, expected: Set[str]) -> Record:
    # Never look past a full record: it is the header or data, and must not be skipped.
    full = next((n for n, record in enumerate(records) if record.filled >= width), len(records))
    top = records[: full + 1]
    if named := [record for record in top if record.names_any(expected)]:
        return max(named, key=lambda record: record.filled)
    # With no name to go by, only a lone cell is a title; one of two may be half a header.
    return next((record for record in top if record.filled > 1 or len(record.cells) == 2), top[0])

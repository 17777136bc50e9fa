"""The column of row names that R and pandas add to a table when they save it."""

import re
from collections.abc import Set
from dataclasses import replace

from ppdt_core.tables.reading.cells import Cells
from ppdt_core.tables.reading.settings import DEFAULT_ID, TableSettings
from ppdt_core.tables.table import column_key

# From Parquet, and from a blank first header that pandas or readr has read and saved again.
_HEADERS = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)*|\.\.\.1")


def may_be_row_names(position: int, header: str) -> bool:
    return bool(_HEADERS.fullmatch(header)) or (position, header) == (0, "")


def with_row_names(
    cells: Cells, settings: TableSettings, named: Set[str]
) -> tuple[Cells, list[str]]:
    """The cells with row names as the column `id`, or else blanked, and notes that say which.

    A column whose key is in `named` has its role from the user, and stays as it is.
    """
    headers, texts, notes = list(cells.headers), list(cells.texts), []
    ids = [DEFAULT_ID] if settings.id is None else [*map(column_key, settings.id)]
    for n, header in enumerate(cells.headers):
        if not may_be_row_names(n, header) or column_key(header) in named:
            continue
        query = f"SELECT count(DISTINCT {texts[n]}) = count(*) - {len(cells.torn)} FROM cells"
        unique = cells.db.execute(query).fetchall() == [(True,)]
        if not header and not unique:
            continue  # an empty margin, or a feature that has lost its name
        if unique and DEFAULT_ID in ids and DEFAULT_ID not in map(column_key, headers):
            headers[n], role = DEFAULT_ID, f"are the ID, named {DEFAULT_ID!r}"
        else:
            headers[n], texts[n], role = "", "NULL", "are left out"
        notes.append(f"Column {n + 1} was taken for row names, which {role}.")
    return replace(cells, headers=tuple(headers), texts=tuple(texts)), notes

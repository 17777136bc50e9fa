"""What must come out of the engine row by row: IDs, and for vertical work the cells or bins.

Without a floor, a column with too many values to list comes out only as bin numbers. It is cut at
the quantiles of the party's whole table, even under open matching.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.schema import NumericFeature
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.cells import connect
from ppdt_core.tables.reading.labels import as_one_class
from ppdt_core.tables.reading.reader import read_cells
from ppdt_core.tables.reading.typed import load_rows
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table, column_key
from ppdt_party.site.in_place.cells import Cells
from ppdt_party.site.in_place.columns import Reading, Summary
from ppdt_party.site.in_place.database import Database, Row
from ppdt_party.site.in_place.terms import Term, select

_IDS_A_BATCH = 500_000


def fetch_table(
    db: Database, reading: Reading, settings: TableSettings, bins: Mapping[Summary, NumericFeature]
) -> Table:
    """A column's numbers are its own, unless they stand for its `bins`."""
    outline = reading.outline
    features = [reading.columns[column_key(each.name)] for each in outline.features]
    classes = None
    if outline.label and outline.can_have_classes:
        classes = reading.columns[column_key(outline.label.name)]
    wanted = [*features, *filter(None, [classes, reading.outcome, reading.weights])]
    named, columns = fetch_columns(db, reading, settings, wanted, bins)
    outcome, weights = columns.get(reading.outcome), columns.get(reading.weights)
    assert not isinstance(outcome, NominalColumn)
    assert not isinstance(weights, NominalColumn)
    label = columns.get(classes) or (as_one_class(outcome) if outcome else None)
    assert not isinstance(label, NumericColumn)
    return replace(
        outline,
        rows=reading.rows,
        features=tuple(columns[each] for each in features),
        label=label,
        ids=named.ids,
        groups=named.groups,
        outcome=outcome,
        weights=weights,
    )


def fetch_columns(
    db: Database,
    reading: Reading,
    settings: TableSettings,
    columns: Sequence[Summary],
    bins: Mapping[Summary, NumericFeature],
) -> tuple[Table, dict[Summary | None, Column]]:
    """A table of the IDs and the group, and those columns. One query gives all, in one order."""
    fetched = [np.empty(reading.rows) for _ in columns]

    def rows() -> Iterator[Row]:
        done, terms = 0, [_term(column, bins.get(column)) for column in columns]
        for batch in db.batches(_query(db, reading, terms)):
            if done + len(batch) > reading.rows:
                raise db.changed()
            found = np.array([row[: len(columns)] for row in batch], np.float64)
            for numbers, part in zip(fetched, found.T, strict=True):
                numbers[done : done + len(batch)] = part + 0.0  # which turns -0.0 into 0.0
            done += len(batch)
            yield from (row[len(columns) :] for row in batch)
        if done != reading.rows:
            raise db.changed()

    named = _identified(reading, settings, rows())
    return named, {c: _column(c.outline, fetched.pop(0), bins.get(c)) for c in columns}


def fetch_ids(db: Database, reading: Reading, settings: TableSettings) -> Iterator[Table]:
    """Tables of nothing but IDs and the group, a batch in each."""
    rows = chain.from_iterable(db.batches(_query(db, reading, [])))
    for first in rows:
        yield _identified(reading, settings, chain([first], islice(rows, _IDS_A_BATCH - 1)))


def fetch_names(
    db: Database, reading: Reading, settings: TableSettings
) -> tuple[list[str], list[str]]:
    """Each row's ID as `name_of` spells it, and as the reader does."""
    names, table = fetch_named(db, reading, settings)
    return names, row_ids(table)


def fetch_named(db: Database, reading: Reading, settings: TableSettings) -> tuple[list[str], Table]:
    """Each row's ID as `name_of` spells it, and a table of the IDs in the same order."""
    rows = db.rows(_query(db, reading, [Term(name_of(reading.ids))]))
    return [row[0] for row in rows], _identified(reading, settings, (row[1:] for row in rows))


def fetch_different(
    db: Database, reading: Reading, settings: TableSettings, columns: Sequence[Cells]
) -> tuple[list[str], Table]:
    """The different names in some columns of the ID and the group, and a table with each once."""
    terms = [name_of(columns)]
    terms += (each.text if each in columns else "''" for each in reading.naming.values())
    rows = db.rows(f"SELECT DISTINCT {', '.join(terms)} FROM {db.relation}")
    return [row[0] for row in rows], _identified(reading, settings, (row[1:] for row in rows))


def name_of(columns: Sequence[Cells]) -> str:
    """SQL for one text of a row's cells in those columns."""
    return " || '|' || ".join(f"COALESCE({cells.text}, '')" for cells in columns)


def _query(db: Database, reading: Reading, terms: Sequence[Term]) -> str:
    every = [*terms, *(Term(cells.text) for cells in reading.naming.values()), Term("1")]
    rows = select(db, {f"x{n}": term for n, term in enumerate(every)})
    return db.sql("SELECT * FROM _rows", rows=rows)


def _term(column: Summary, bins: NumericFeature | None) -> Term:
    """SQL for each row's category, bin or number."""
    if isinstance(column.outline, NominalColumn):
        return Term.category(column, column.categories)
    return Term.number(column).binned(bins) if bins else Term.number(column)


def _column(outline: Column, fetched: NDArray[np.float64], bins: NumericFeature | None) -> Column:
    if isinstance(outline, NumericColumn) and not bins:
        return replace(outline, numbers=fetched)
    places = np.nan_to_num(fetched, nan=MISSING).astype(np.int32)
    if isinstance(outline, NominalColumn):
        return replace(outline, codes=places)
    assert bins
    above = np.nextafter(bins.edges[-1:], np.inf) if bins.bins else [0]
    numbers = np.concatenate([bins.edges, above, [np.nan]])[places]
    return replace(outline, numbers=numbers, binned=True)


def _identified(reading: Reading, settings: TableSettings, rows: Iterable[Row]) -> Table:
    """The IDs go through the reader, as they do from any source."""
    outline, names, ids = reading.outline, list(reading.naming), reading.naming.values()
    keys = set(map(column_key, names))
    source = next((cells.db.source for cells in ids), "")
    values = {name: each for name, each in settings.values.items() if column_key(name) in keys}
    roles = {
        "label": None,
        "id": tuple(column.name for column in outline.ids),
        "group": None if outline.groups is None else tuple(each.name for each in outline.groups),
    }
    own = settings.model_copy(update={**roles, "rename": {}, "header": None, "values": values})
    for spelling in (column.date_spelling for column in outline.naming):
        if spelling and spelling.day_first is not None:  # One batch alone may not settle it.
            form = "%d/%m/%Y" if spelling.day_first else "%m/%d/%Y"
            own = own.model_copy(update={"date_format": form})
    texts = (
        [c.as_in_a_file(t, reading.decimal) for c, t in zip(ids, row, strict=False)] + [""]
        for row in rows
    )
    with connect() as scratch:
        loaded = load_rows(scratch, source, [*names, ""], texts)
        table = read_cells(replace(loaded, in_order=False), own, only=())[0]
    # One batch may have only whole floats, though its column has other IDs too.
    floats = {column.name for column in outline.naming if column.has_whole_floats}
    read = {each: each if each.name in floats else each.as_written() for each in table.naming}
    groups = table.groups and tuple(read[each] for each in table.groups)
    return replace(table, ids=tuple(read[each] for each in table.ids), groups=groups)

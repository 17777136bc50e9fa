"""What must come out of the engine row by row: IDs, and for vertical work bin numbers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.schema import NumericFeature
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.cells import connect
from ppdt_core.tables.reading.reader import read_cells
from ppdt_core.tables.reading.typed import load_rows
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table, column_key
from ppdt_party.site.in_place.columns import Reading, Summary
from ppdt_party.site.in_place.database import Database, Row
from ppdt_party.site.in_place.terms import Term, select

_IDS_A_BATCH = 500_000


def fetch_table(
    db: Database,
    reading: Reading,
    settings: TableSettings,
    columns: Sequence[Summary],
    bins: Mapping[Summary, NumericFeature],
) -> Table:
    """A column has a bin for each of its values, unless `bins` gives it others."""
    found = [_bins_of(column, bins.get(column)) for column in columns]
    numbers = np.empty((len(columns), reading.rows), np.int32)

    def rows() -> Iterator[Row]:
        done = 0
        for batch in db.batches(_query(db, reading, [term for term, _ in found])):
            if done + len(batch) > reading.rows:
                raise db.changed()
            own = np.array([row[: len(columns)] for row in batch], np.float64)
            numbers[:, done : done + len(batch)] = np.nan_to_num(own.T, nan=MISSING)
            done += len(batch)
            yield from (row[len(columns) :] for row in batch)
        if done != reading.rows:
            raise db.changed()

    table = _identified(reading, settings, rows())
    read: list[Column] = [
        NominalColumn(column.outline.name, column.outline.values, own.copy())
        if isinstance(column.outline, NominalColumn)
        else NumericColumn(
            column.outline.name,
            np.append(values, np.nan)[own],
            column.outline.dates,
            column in bins,
        )
        for column, (_, values), own in zip(columns, found, numbers, strict=True)
    ]
    outline = reading.outline
    label = read.pop() if columns and columns[-1].outline is outline.label else None
    assert not isinstance(label, NumericColumn)
    return replace(outline, rows=reading.rows, features=tuple(read), label=label, ids=table.ids)


def fetch_ids(db: Database, reading: Reading, settings: TableSettings) -> Iterator[Table]:
    """Tables of nothing but IDs, a batch in each."""
    rows = chain.from_iterable(db.batches(_query(db, reading, [])))
    for first in rows:
        yield _identified(reading, settings, chain([first], islice(rows, _IDS_A_BATCH - 1)))


def fetch_names(
    db: Database, reading: Reading, settings: TableSettings
) -> tuple[list[str], list[str]]:
    """Each row's ID as `name_of` spells it, and as the reader does."""
    rows = db.rows(_query(db, reading, [Term(name_of(reading))]))
    ids = row_ids(_identified(reading, settings, (row[1:] for row in rows)))
    return [row[0] for row in rows], ids


def name_of(reading: Reading) -> str:
    """SQL for a row's whole ID."""
    return " || '|' || ".join(f"COALESCE({cells.text}, '')" for cells in reading.ids)


def _query(db: Database, reading: Reading, terms: Sequence[Term]) -> str:
    every = [*terms, *(Term(cells.text) for cells in reading.ids), Term("1")]
    rows = select(db, {f"x{n}": term for n, term in enumerate(every)})
    return db.sql("SELECT * FROM _rows", rows=rows)


def _bins_of(column: Summary, feature: NumericFeature | None) -> tuple[Term, NDArray[np.float64]]:
    """SQL for each row's bin, and the number that stands for each bin."""
    if isinstance(column.outline, NominalColumn):
        return Term.category(column, column.outline.values), np.zeros(0)
    if feature:
        above = np.nextafter(feature.edges[-1:], np.inf) if feature.bins else [0]
        return Term.number(column).binned(feature), np.append(feature.edges, above)
    values, _ = column.histogram()
    places = {
        t: float(np.searchsorted(values, x)) for t, x in column.meanings.items() if not np.isnan(x)
    }
    return Term.looked_up(column, places, None), values


def _identified(reading: Reading, settings: TableSettings, rows: Iterable[Row]) -> Table:
    """The IDs go through the reader, as they do from any source."""
    names, ids = [column.name for column in reading.outline.ids], reading.ids
    keys = set(map(column_key, names))
    values = {name: each for name, each in settings.values.items() if column_key(name) in keys}
    own = settings.model_copy(
        update={"label": None, "id": tuple(names), "rename": {}, "header": None, "values": values}
    )
    texts = (
        [c.as_in_a_file(t, reading.decimal) for c, t in zip(ids, row, strict=False)] + [""]
        for row in rows
    )
    with connect() as scratch:
        return read_cells(load_rows(scratch, "", [*names, ""], texts), own, only=())[0]

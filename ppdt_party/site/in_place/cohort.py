"""Applies a study, or `leave_out_bad_ids`, to a table that stays in its engine.

The daemon works out which of a column's different cells pass, and they go to the engine as a
lookup. A column with too many to list is compared with numbers. So a query holds no text of the
study's.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.limits import MAX_ROWS
from ppdt_core.tables.bad_ids import blank_and_repeated, left_out_note, spelled_ids
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.labels import as_one_class, require_some_weight
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, column_key
from ppdt_party.site.cohort import Cohort
from ppdt_party.site.filters import Filter
from ppdt_party.site.in_place.cells import Cells, checksum, count_cells
from ppdt_party.site.in_place.columns import (
    Listing,
    Reading,
    Summary,
    read_in_place,
    sample_size,
    sample_the_ends,
)
from ppdt_party.site.in_place.database import Database
from ppdt_party.site.in_place.fetching import fetch_named, name_of
from ppdt_party.site.in_place.sql import choice, double
from ppdt_party.site.in_place.terms import Term


def read_cohort_in_place(
    db: Database, cohort: Cohort, settings: TableSettings, only: Collection[str] | None
) -> Reading:
    """As `read_cohort`. From here on, `db` has only the cohort's rows."""
    conditions, places = cohort.conditions(db.headers), cohort.places(db.headers)
    reading = read_in_place(db, settings, only, [Cells(db, places[key]) for key in conditions])
    if only is None:
        reading = reading.with_features(cohort.predictors(reading.outline))
    notes = []
    if conditions:
        read = read_in_place(db, cohort.filter_settings, conditions, None)
        filters = cohort.filters(conditions, read.outline, db.source)
        pairs = [(each, read.columns[column_key(each.column.name)]) for each in filters]
        typos = [note for each, column in pairs for note in each.likely_typos(_met(each, column))]
        terms = [_passing(*pair) for pair in pairs]
        db.keep_rows([f"{term.sql} IS NOT NULL" for term in terms], [term.join for term in terms])
        first = reading.checksum and checksum(db, reading.used)
        [(rows,)] = db.rows(f"SELECT COUNT(*) FROM {db.relation}")
        notes = [cohort.size_note(db.source, rows, reading.rows, typos), *typos]
        reading = _recounted(db, reading, rows)._replace(checksum=first)
        if first and checksum(db, reading.used) != first:
            raise db.changed()
    outline = reading.outline
    outline = replace(
        outline, notes=(*outline.notes, *notes), study_keys=cohort.found_keys(db.headers)
    )
    return reading._replace(outline=outline)


def without_bad_ids_in_place(db: Database, reading: Reading, settings: TableSettings) -> Reading:
    """As `without_bad_ids`. The IDs are fetched, since only the reader knows which are one."""
    if reading.rows > MAX_ROWS:
        raise DataError(
            f"{db.source} has more than {MAX_ROWS:,} rows, the limit for `leave_out_bad_ids`.",
            fix="Remove that setting, and leave those rows out in `query` or in the file.",
        )
    names, named = fetch_named(db, reading, settings)
    bad = blank_and_repeated(spelled_ids(named)[1])
    whole, kinds = reading.rows, []
    for kind, rows in zip(("blank", "repeated"), bad, strict=True):
        kinds += [f"{len(rows):,} with a {kind} ID"] if len(rows) else []
    kept, first = whole, reading.checksum
    if kinds:
        left_out = {names[row]: 1.0 for row in np.concatenate(bad).tolist()}
        term = Term.joined(db, name_of(reading.ids), left_out, "bad_ids")
        if first and checksum(db, reading.used) != first:
            raise db.changed()
        db.keep_rows([f"{term.sql} IS NULL"], [term.join])
        first = first and checksum(db, reading.used)
        [(kept,)] = db.rows(f"SELECT COUNT(*) FROM {db.relation}")
    note = left_out_note(db.source, kept, whole, kinds)
    if kinds:
        reading = _recounted(db, reading, kept)._replace(checksum=first)
    return reading._replace(outline=replace(reading.outline, notes=(*reading.outline.notes, note)))


def _passing(test: Filter, column: Summary) -> Term:
    """It is NULL in the rows that do not pass."""
    passing = compress(column.meanings, test.passes(_listed_numbers(column)))
    rest = None if column.is_listed else choice(_condition(test, column), double(1))
    return Term.looked_up(column, dict.fromkeys(passing, 1.0), rest)


def _condition(test: Filter, column: Summary) -> str:
    """For the cells that the engine parses."""
    number = _compared(test, column)
    if test.bounds:
        return " AND ".join(f"{number} {sign} {double(x)}" for sign, x in test.bounds.items())
    return f"{number} IN ({', '.join(map(double, test.listed_numbers)) or 'NULL'})"


def _compared(test: Filter, column: Summary) -> str:
    return f"FLOOR({column.parsed})" if test.is_by_day else f"({column.parsed})"


def _listed_numbers(column: Summary) -> NDArray[np.float64]:
    return np.array([*column.meanings.values()], np.float64)


def _met(test: Filter, column: Summary) -> NDArray[np.float64]:
    """Some of the column's numbers, among which are all those that the filter lists."""
    if column.is_listed or not test.listed:
        return _listed_numbers(column)
    db, number = column.cells.db, _compared(test, column)
    found = db.rows(f"SELECT DISTINCT {number} FROM {db.relation} WHERE {_condition(test, column)}")
    return np.append(_listed_numbers(column), np.array(found, np.float64))


def _recounted(db: Database, whole: Reading, rows: int) -> Reading:
    """Each cell keeps the meaning that it has in the whole table."""
    listings = _listings(db, [*whole.columns.values()], rows)
    for each in filter(None, [whole.outcome, whole.weights]):
        if not each.is_listed:
            sample_the_ends(listings[each.cells.position])
    length = max([sample_size(rows, rows), *(each.length(rows) for each in listings.values())])

    def recounted(column: Summary) -> Summary:
        return _summary(column, listings[column.cells.position], rows, length)

    columns = {key: recounted(each) for key, each in whole.columns.items()}
    outcome = whole.outcome and recounted(whole.outcome)

    def outline_of(column: Column | None) -> Column | None:
        return columns[column_key(column.name)].outline if column else None

    old = whole.outline
    label, weights = outline_of(old.label), outline_of(old.weights)
    numbers = outcome.outline if outcome else None
    assert not isinstance(numbers, NominalColumn)
    assert not isinstance(weights, NominalColumn)
    if weights:
        require_some_weight(db.source, weights.name, weights.numbers.max())
    # The outline's IDs only show how IDs are written, so those of the whole table will do.
    outline = replace(
        old.with_rows(np.arange(length) % old.rows),
        source_rows=None,
        features=tuple(columns[column_key(each.name)].outline for each in old.features),
        label=as_one_class(label) if isinstance(label, NumericColumn) else label,
        outcome=numbers,
        weights=weights,
    )
    return whole._replace(rows=rows, outline=outline, columns=columns, outcome=outcome)


def _listings(db: Database, columns: Sequence[Summary], rows: int) -> dict[int, Listing]:
    """By the columns' positions."""
    listed = [each.cells for each in columns if each.is_listed]
    counted = dict(zip((each.position for each in listed), count_cells(db, listed), strict=True))
    listings = {}
    for column in columns:
        cells, listing = column.cells, Listing(column.cells)
        if not column.is_listed:
            listing.cast, listing.is_ordinary = column.parsed, f"({column.parsed}) IS NOT NULL"
            counted[cells.position] = next(count_cells(db, [cells], f"({column.parsed}) IS NULL"))
        counts = counted[cells.position]
        if counts is None or not counts.keys() <= column.meanings.keys():
            raise db.changed()
        listing.counts = counts
        if listing.is_ordinary and listing.cast:
            size = sample_size(rows - sum(counts.values()), rows)
            listing.sample = cells.some(size, listing.is_ordinary, beside=listing.cast)
        listings[cells.position] = listing
    return listings


def _summary(whole: Summary, listing: Listing, rows: int, length: int) -> Summary:
    counts = listing.counts
    meanings = {text: whole.meanings[text] for text in counts}
    sampled = [number + 0.0 for _, number in listing.sample]
    numbers = np.append(sampled, np.repeat([*meanings.values()], listing.copies(rows) or 0))
    usual = sampled[0] if sampled else meanings[max(counts, key=counts.__getitem__)]
    numbers = np.append(numbers, np.full(length - len(numbers), usual))
    outline: Column
    if isinstance(whole.outline, NominalColumn):
        codes = np.nan_to_num(numbers, nan=MISSING).astype(np.int32)
        outline = replace(whole.outline, codes=codes).at(np.arange(length))
        places = dict(zip(codes.tolist(), outline.codes.tolist(), strict=True))
        meanings = {t: x if math.isnan(x) else float(places[int(x)]) for t, x in meanings.items()}
    else:
        outline = replace(whole.outline, numbers=numbers)
    missing = sum(count for text, count in counts.items() if math.isnan(meanings[text]))
    return replace(whole, outline=outline, meanings=meanings, counts=counts, missing=missing)

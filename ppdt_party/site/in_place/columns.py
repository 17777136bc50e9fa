"""Reads a table without its rows.

The engine lists each column's different cells with their counts. The usual reader gets these as a
small table, the outline, and so every setting and check applies as it does in memory. What it makes
of each cell goes back to the engine as a lookup. Only a column with too many cells to list is
parsed by the engine, and the reader then judges a sample and every cell that does not parse.

The outline's counts are scaled down, so a check that goes by a share of the rows can judge a table
otherwise than in memory. Rare types, such as arrays, JSON and intervals, are spelled as the engine
spells them.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import accumulate, chain, compress, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.days import to_days
from ppdt_core.errors import DataError, NoRowsError
from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.cells import connect
from ppdt_core.tables.reading.codes import code_number
from ppdt_core.tables.reading.labels import as_one_class, require_some_weight
from ppdt_core.tables.reading.misreads import missing_notes
from ppdt_core.tables.reading.reader import group_keys, named_keys, read_cells
from ppdt_core.tables.reading.row_names import may_be_row_names
from ppdt_core.tables.reading.settings import DEFAULT_ID
from ppdt_core.tables.reading.typed import load_rows, require_width
from ppdt_core.tables.row_ids import are_whole_floats
from ppdt_core.tables.table import Column, NominalColumn, NumericColumn, Table, column_key
from ppdt_core.tables.warnings import RARE
from ppdt_party.site.in_place import cells as engine_cells
from ppdt_party.site.in_place.cells import Cells, are_few, are_unique, checksum, count_cells
from ppdt_party.site.in_place.database import Database, Family, Row
from ppdt_party.site.in_place.sql import choice, double

OUTLINE_ROWS = 10_000  # a longer table's counts are scaled to this
_MARKED = 1_000


@dataclass(frozen=True, eq=False)
class Summary:
    """All that the daemon knows of a column."""

    cells: Cells
    outline: Column  # it has the name, the type and every category
    meanings: Mapping[str, float]  # each listed cell's number, or its category's place, or NaN
    counts: Mapping[str, int]  # of those cells
    missing: int
    # SQL for the number of a cell that is not listed, or of any if the list adds nothing to it.
    parsed: str | None
    is_listed: bool  # every cell is
    is_plain: bool  # `parsed` is right for every cell

    @property
    def categories(self) -> tuple[str, ...]:
        return self.outline.values if isinstance(self.outline, NominalColumn) else ()

    def histogram(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """A listed column's different numbers, ascending, and their rows."""
        numbers = np.array([*self.meanings.values()], np.float64)
        known = ~np.isnan(numbers)
        distinct, places = np.unique(numbers[known], return_inverse=True)
        rows = np.bincount(places, np.array([*self.counts.values()], np.float64)[known])
        return distinct, rows.astype(np.int64)

    def respelled(self, new: NominalColumn) -> "Summary":
        """`new` has the outline's rows, with other names for some categories."""
        assert isinstance(self.outline, NominalColumn)
        places = dict(zip(self.outline.codes.tolist(), new.codes.tolist(), strict=True))
        meanings = {text: float(places.get(old, old)) for text, old in self.meanings.items()}
        return replace(self, outline=new, meanings=meanings)


class Reading(NamedTuple):
    rows: int
    outline: Table
    columns: dict[str, Summary]  # by key: the features, the `exact_label` and the weights
    outcome: Summary | None
    naming: dict[str, Cells]  # of the outline's `naming`, by their names
    decimal: str
    used: list[Cells]
    checksum: str | None  # from before the first query, if the rows are a query's

    @property
    def ids(self) -> list[Cells]:
        return [self.naming[column.name] for column in self.outline.ids]

    @property
    def weights(self) -> Summary | None:
        return self.columns[column_key(found.name)] if (found := self.outline.weights) else None

    def with_features(self, names: Collection[str]) -> "Reading":
        outline = self.outline.with_features(names)
        dropped = {column_key(c.name) for c in self.outline.features if c not in outline.features}
        columns = {key: each for key, each in self.columns.items() if key not in dropped}
        return self._replace(outline=outline, columns=columns)


@dataclass
class Listing:
    """One column, on its way through the reader."""

    cells: Cells
    counts: dict[str, int] = field(default_factory=dict)
    sample: Sequence[Row] = ()  # of the unlisted: texts and numbers
    cast: str | None = None
    is_ordinary: str | None = None  # SQL for the cells that are not listed, if there are any

    def copies(self, rows: int) -> list[int]:
        """Of each listed cell in the outline. None is made to look rare."""
        scale = min(1, OUTLINE_ROWS / rows)
        return [max(min(count, RARE), round(count * scale)) for count in self.counts.values()]

    def texts(self, rows: int, decimal: str) -> Iterator[str]:
        sampled = (self.cells.as_in_a_file(t, decimal) for t, _ in self.sample)
        listed = (self.cells.as_in_a_file(text, decimal) for text in self.counts)
        return chain(sampled, *map(repeat, listed, self.copies(rows)))

    def padded(self, rows: int, decimal: str) -> Iterator[str]:
        """Without end, and with no cell that the column lacks."""
        usual = max(self.counts, key=self.counts.__getitem__, default="")
        filler = self.sample[0][0] if self.cast and self.sample else usual
        return chain(self.texts(rows, decimal), repeat(self.cells.as_in_a_file(filler, decimal)))

    def length(self, rows: int) -> int:
        return len(self.sample) + sum(self.copies(rows))


def sample_size(some: int, rows: int) -> int:
    """How many rows of the outline stand for `some` of the table's `rows`."""
    return math.ceil(some * min(1, OUTLINE_ROWS / rows))


def read_in_place(
    db: Database,
    settings: TableSettings,
    only: Collection[str] | None,
    read_later: Sequence[Cells] | None = (),
) -> Reading:
    """As `read_table` takes them.

    A query's rows are pinned once, so the first reading names the columns to be `read_later`, and
    a later one gives None.
    """
    require_width(db.source, len(db.headers))
    decimal = settings.decimal or (db.decimal_marks if len(db.decimal_marks) == 1 else ".")
    listings = [Listing(Cells(db, n)) for n in range(len(db.headers))]
    wanted, identifying = _roles(db.headers, settings, only)
    used = [listings[n].cells for n in (*wanted, *identifying)]
    first = None
    if read_later is not None:
        used = list(dict.fromkeys([*used, *read_later]))
        first = db.pin_rows([each.name for each in used])
    estimates = [db.distinct_of.format(listings[n].cells.key) for n in wanted]
    rows, *distinct = _aggregates(db, ["count(*)", *estimates])
    _require_rows(db, rows)
    few = list(compress(wanted, map(are_few, distinct)))
    listed = dict(zip(few, count_cells(db, [listings[n].cells for n in few]), strict=True))
    for n in wanted:
        if counts := listed.get(n):
            listings[n].counts = counts
        else:
            special = _special_numbers(settings, wanted[n])
            _list_the_odd(listings[n], rows, special, settings.decimal or db.decimal_marks)
            if wanted[n] in _label_and_weight(settings, only):
                sample_the_ends(listings[n])
    if any(sum(listings[n].counts.values()) != rows for n in wanted if not listings[n].cast):
        raise db.changed()
    length = max(min(rows, OUTLINE_ROWS), *(each.length(rows) for each in listings))
    for n in identifying:
        cells = listings[n].cells
        listings[n].sample = sample = _sample_of_ids(cells, length, settings)
        if may_be_row_names(n, db.headers[n]) and not are_unique(db, cells.text, rows):
            sample[-1] = sample[0]  # since the reader goes by that
    if db.header_fix:  # it also checks the first row, for units
        for n in listed:
            top = listings[n].cells.some(1)[0][0] or ""
            listings[n].counts = dict(sorted(listings[n].counts.items(), key=lambda c: c[0] != top))

    if first and checksum(db, used) != first:  # before anything is charged or disclosed
        raise db.changed()

    source = db.source if rows <= OUTLINE_ROWS else f"{db.source}, in a sample"
    padded = [each.padded(rows, decimal) for each in listings]
    lines = (line for _, *line in zip(range(length), *padded, strict=False))
    with connect() as scratch:
        loaded = load_rows(scratch, source, db.headers, lines)
        loaded = replace(
            loaded,
            header_fix=db.header_fix,
            decimal_marks=db.decimal_marks,
            singles=db.singles,
            in_order=False,
        )
        outline, positions = read_cells(loaded, settings, only)

    def listing(column: Column) -> Listing:
        return listings[positions[column_key(column.name)]]

    def summary(column: Column) -> Summary:
        return _summary(listing(column), column, rows)

    if outline.outcome and listing(outline.outcome).cast:
        # Its numbers are too many to be classes, however few of them the sample has.
        outline = replace(outline, label=as_one_class(outline.outcome))
    if outline.label_is_quantity:
        db.require_no_totals()
    if outline.weights:
        require_some_weight(db.source, outline.weights.name, outline.weights.numbers.max())
    read = [*outline.features, *filter(None, [outline.exact_label])]
    columns = {column_key(c.name): summary(c) for c in (*read, outline.weights) if c}
    outcome = summary(outline.outcome) if outline.outcome else None
    naming = {column.name: listing(column).cells for column in outline.naming}
    return Reading(rows, outline, columns, outcome, naming, decimal, used, first)


def with_missing_notes(reading: Reading, settings: TableSettings) -> Reading:
    outline, columns = reading.outline, reading.columns
    read = [*outline.features, *filter(None, [outline.exact_label])]
    notes = missing_notes(read, settings.missing, lambda c: columns[column_key(c.name)].missing)
    return reading._replace(outline=replace(outline, notes=(*outline.notes, *notes)))


def _sample_of_ids(cells: Cells, length: int, settings: TableSettings) -> list[Row]:
    """With the cells that the reader must see, wherever in the table they are."""
    header = cells.db.headers[cells.position]
    renamed = {column_key(old): new for old, new in settings.rename.items()}
    kinds = {column_key(name): kind for name, kind in settings.columns.items()}
    if kinds.get(column_key(renamed.get(column_key(header), header))) == "date":
        return cells.different(length)  # A late row may settle the order of day and month.
    some = cells.some(length)
    if cells.family is not Family.TEXT:
        return [*cells.rounded(), *some][:length]
    texts = [text.strip() for text, _ in some if text and text.strip()]
    if texts and not are_whole_floats(texts):
        return some
    return [*(cells.not_whole_float() or cells.rounded()), *some][:length]


def _label_and_weight(settings: TableSettings, only: Collection[str] | None) -> set[str]:
    """Their keys. Weights are read only for training."""
    names = [settings.label, settings.weight if only is None else None]
    return {column_key(name) for name in names if name is not None}


def _roles(
    headers: Sequence[str], settings: TableSettings, only: Collection[str] | None
) -> tuple[dict[int, str], list[int]]:
    """The keys of the columns to list, and those that may name a row. The others stay unread."""
    renamed = {column_key(old): new for old, new in settings.rename.items()}
    needed, named = _label_and_weight(settings, only), named_keys(settings, only)
    ids = {*map(column_key, (DEFAULT_ID,) if settings.id is None else settings.id)} - needed
    present = [column_key(renamed.get(column_key(header), header)) for header in headers]
    ids.update(group_keys(settings, present, only) or ())
    ignored = {column_key(name) for name, kind in settings.columns.items() if kind == "ignore"}
    wanted, identifying = {}, []
    for n, header in enumerate(headers):
        key = column_key(name := renamed.get(column_key(header), header))
        if key in ids or (may_be_row_names(n, name) and key not in named):
            identifying.append(n)
        elif key in needed or (
            key not in ignored if only is None else key in map(column_key, only)
        ):
            wanted[n] = key
    return wanted, identifying


def _aggregates(db: Database, terms: Sequence[str]) -> Row:
    query = db.sql("SELECT _terms FROM _cells", terms=", ".join(terms), cells=db.relation)
    return db.rows(query)[0]


def _require_rows(db: Database, rows: int) -> None:
    if not rows:
        raise NoRowsError(f"{db.source} has no data rows.", fix="Check `path` or `query`.")
    if rows > MAX_POOLED_ROWS:
        raise DataError(
            f"{db.source} has {rows:,} data rows, and the limit is {MAX_POOLED_ROWS:,}.",
            fix="Set `path` or `query` to a sample of the rows.",
        )


def _special_numbers(settings: TableSettings, key: str) -> list[float]:
    """Those that `missing` or `values` may give another meaning, and so the reader must see."""
    mapped = (
        old for name, olds in settings.values.items() if column_key(name) == key for old in olds
    )
    numbers: list[float | None] = []
    for word in (*settings.missing, *mapped):
        # The reader may yet find that the file has either decimal mark.
        numbers += dict.fromkeys(code_number(word, mark, settings.thousands) for mark in ".,")
        with suppress(ValueError):
            numbers.append(to_days(datetime.fromisoformat(word.strip())))
    return [number for number in numbers if number is not None]


def _list_the_odd(listing: Listing, rows: int, special: Sequence[float], marks: str) -> None:
    cells, db = listing.cells, listing.cells.db
    examples = cells.some(OUTLINE_ROWS, f"{cells.name} IS NOT NULL")
    # A column may start with whole numbers, which do not show what a point or comma means.
    marked = db.sql("REGEXP_MATCHES(_cell, '[.,]')", cell=cells.text)
    if is_text := cells.family is Family.TEXT:
        examples += cells.some(_MARKED, marked)
    listing.cast = cast = cells.cast([text for text, _ in examples], marks)
    listing.is_ordinary = ordinary = cells.is_ordinary(cast, special)
    odd = f"NOT COALESCE({ordinary}, FALSE)"
    (estimate,) = _aggregates(db, [db.distinct_of.format(choice(odd, cells.key))])
    if not are_few(estimate) or (counts := next(count_cells(db, [cells], odd))) is None:
        raise _too_many(cells)
    listing.counts, parsed_rows = counts, rows - sum(counts.values())
    size = sample_size(parsed_rows, rows)
    also = cells.some(_MARKED, f"{marked} AND {ordinary}", beside=cast) if is_text else []
    listing.sample = [*also, *cells.some(max(size - len(also), 0), ordinary, beside=cast)]


def sample_the_ends(listing: Listing) -> None:
    """The reader checks the range of weights and outcomes, and boosting scales them by it."""
    cells, cast, ordinary = listing.cells, listing.cast or "NULL", listing.is_ordinary or "FALSE"
    number = choice(ordinary, cast)
    for end in _aggregates(cells.db, [f"MIN({number})", f"MAX({number})"]):
        if end is not None:
            found = cells.some(1, f"{number} = {double(end)}", beside=cast)
            listing.sample = [*listing.sample, *found]


def _summary(listing: Listing, column: Column, rows: int) -> Summary:
    cells, sampled = listing.cells, len(listing.sample)
    if isinstance(column, NumericColumn):
        numbers = column.numbers
    else:
        numbers = np.where(column.codes < 0, np.nan, column.codes)
    starts = accumulate(listing.copies(rows), initial=sampled)
    meanings = {
        text: float(numbers[start]) for text, start in zip(listing.counts, starts, strict=False)
    }
    counts = listing.counts
    gaps = [count for text, count in counts.items() if math.isnan(meanings[text])]
    missing = sum(gaps)
    if listing.is_ordinary is None:
        is_plain = _means_what_it_says(cells, column, meanings)
        parsed = cells.cast() if is_plain else None
        return Summary(cells, column, meanings, counts, missing, parsed, True, is_plain)
    by_engine = [number for _, number in listing.sample]
    if isinstance(column, NominalColumn) or numbers[:sampled].tolist() != by_engine:
        raise _too_many(cells)
    parsed = choice(listing.is_ordinary, listing.cast) if meanings.keys() - {""} else listing.cast
    return Summary(
        cells, column, meanings, counts, missing, parsed, False, len(gaps) == len(counts)
    )


def _means_what_it_says(cells: Cells, column: Column, meanings: Mapping[str, float]) -> bool:
    """Then the engine needs no lookup."""
    if isinstance(column, NominalColumn) or cells.family not in (Family.WHOLE, Family.DOUBLE):
        return False
    return all(float(text) == x if text else math.isnan(x) for text, x in meanings.items())


def _too_many(cells: Cells) -> DataError:
    return DataError(
        f"{cells.db.source}: column {cells.db.headers[cells.position]!r} has more than "
        f"{engine_cells.MOST_LISTED:,} different values, so in place it must hold plain numbers, "
        "or dates such as 2024-12-31.",
        fix="Name it under `id`, or set it to ignore under `columns`. Or give it a numeric or date "
        "type, in `query` or in a Parquet file.",
    )

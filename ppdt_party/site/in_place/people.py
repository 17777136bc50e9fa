"""Draws that are the same for all of a person's rows, as in `ppdt_core/tables/people.py`.

Up to `MOST_REPRODUCED` people get the folds that they would have in memory. The engine draws for
any more. It then applies `id_format` to a person's name, but not the replacements under `values`.
"""

from collections.abc import Sequence

from ppdt_core.tables.copies import Alike, AlikeSets, is_crowd, judge
from ppdt_core.tables.people import may_have_copies, names_in, person_columns, unclear_copies
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.table import IdFormat, NominalColumn, column_key
from ppdt_party.site.in_place import draws, fetching
from ppdt_party.site.in_place.cells import Cells, row_hash
from ppdt_party.site.in_place.columns import Reading
from ppdt_party.site.in_place.database import Database
from ppdt_party.site.in_place.draws import Draws, HashedDraws, ReproducedDraws
from ppdt_party.site.in_place.sql import choice

# Each gives one text to the usual spellings of an ID. It does no harm if two IDs get one as well.
_SPELLINGS = {
    IdFormat.CASELESS: "LOWER(_text)",
    IdFormat.EMAIL: "REPLACE(REGEXP_REPLACE(LOWER(_text), "
    "'^.*<|mailto:|[?].*|[+][^@]*|[^a-z0-9@]', '', 'g'), '@googlemail', '@gmail')",
    IdFormat.NUMBER: "REGEXP_REPLACE(_text, '^[+0]+|[.,]0*$', '', 'g')",
    IdFormat.DIGITS: "REGEXP_REPLACE(_text, '[^0-9]', '', 'g')",
}


def draws_by_person(db: Database, reading: Reading, settings: TableSettings) -> Draws:
    if may_have_copies(reading.outline) and (by_cells := _of_copies(db, reading)):
        return by_cells
    if not (columns := person_columns(reading.outline)):
        return _of_each_row(db, reading)
    cells = [reading.naming[column.name] for column in columns]
    name = fetching.name_of(cells)
    [(estimate,)] = db.rows(f"SELECT {db.distinct_of.format(name)} FROM {db.relation}")
    if estimate <= 2 * draws.MOST_REPRODUCED:
        spelled, found = fetching.fetch_different(db, reading, settings, cells)
        if len(spelled) <= draws.MOST_REPRODUCED:
            names = names_in(found, person_columns(found))
            return ReproducedDraws(db, name, db.relation, spelled, names)
    parts = (_in_one_spelling(db, reading, column) for column in columns)
    return HashedDraws(db, " || '|' || ".join(parts), db.relation)


def blank_rows(db: Database, reading: Reading, columns: Sequence[NominalColumn]) -> int:
    """The rows that have nothing in any of these columns."""
    blank = " AND ".join(f"{_trimmed(reading.naming[each.name])} = ''" for each in columns)
    [(rows,)] = db.rows(f"SELECT COUNT(*) FROM {db.relation} WHERE {blank}")
    return int(rows)


def _trimmed(cells: Cells) -> str:
    return f"TRIM(COALESCE({cells.text}, ''))"


def _in_one_spelling(db: Database, reading: Reading, column: NominalColumn) -> str:
    text, form = _trimmed(reading.naming[column.name]), reading.outline.id_format
    if form in _SPELLINGS and column in reading.outline.ids:
        return db.sql(_SPELLINGS[form], text=text)
    return text


def _of_each_row(db: Database, reading: Reading) -> HashedDraws:
    return HashedDraws.of_any_rows(db, row_hash(db, reading.used))


def _of_copies(db: Database, reading: Reading) -> HashedDraws | None:
    """As `first_copies`. None if rows are alike only by chance, and it stops if unclear."""
    outline = reading.outline
    features = [reading.columns[column_key(each.name)].cells for each in outline.features]
    if not (features and outline.label):
        return None
    label = reading.columns[column_key(outline.label.name)].cells.text
    kind = db.hash_of.format(", ".join(each.name for each in features))

    def of_each_set(terms: str) -> str:
        return f"(SELECT {terms} FROM {db.relation} GROUP BY {kind}) AS alike"

    def coincidence(column: int) -> float:
        values = of_each_set(f"MIN({features[column].text}) AS x")
        counts = f"(SELECT COUNT(*) AS n FROM {values} GROUP BY x) AS counts"
        [(same, sets)] = db.rows(f"SELECT SUM(n * n), SUM(n) FROM {counts}")
        return float(same) / float(sets) ** 2

    def combinations(columns: tuple[int, ...]) -> int:
        cells = db.hash_of.format(", ".join(features[n].name for n in columns))
        [(count,)] = db.rows(f"SELECT COUNT(DISTINCT {cells}) FROM {db.relation}")
        return int(count)

    is_mixed = choice(f"MIN({label}) < MAX({label})", 1, 0)
    sizes = of_each_set(f"{kind} AS kind, COUNT(*) AS n, {is_mixed} AS mixed")
    counted = db.rows(f"SELECT n, mixed, COUNT(*) FROM {sizes} GROUP BY n, mixed")
    found = [AlikeSets(int(size), bool(mixed), int(sets)) for size, mixed, sets in counted]
    verdict = judge(found, outline.features, coincidence, combinations)
    if verdict is Alike.UNCLEAR:
        raise unclear_copies(db.owner)
    if verdict is Alike.BY_CHANCE:
        return None
    name = db.text_of.format(kind)
    if not (crowded := [each.size for each in found if is_crowd(each.size, reading.rows)]):
        return HashedDraws(db, name, db.relation)
    crowds = db.rows(f"SELECT kind FROM {sizes} WHERE n >= {min(crowded)}")
    in_crowd = f"{kind} IN ({', '.join(str(int(each)) for (each,) in crowds)})"
    apart = _of_each_row(db, reading)
    return HashedDraws(db, choice(in_crowd, apart.name, name), apart.source)

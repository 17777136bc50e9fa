"""Reads a table: gives each column of a source its role, and checks the whole."""

from collections.abc import Collection
from dataclasses import replace

from ppdt_core.errors import DataError
from ppdt_core.limits import MAX_CLASSES, MAX_ROWS
from ppdt_core.reading import columns
from ppdt_core.reading.cells import Cells, connect, literal
from ppdt_core.reading.delimited import LAYOUT_FIX, load_delimited
from ppdt_core.reading.settings import TableSettings
from ppdt_core.table import Column, NominalColumn, Table, column_key

DEFAULT_ID = "id"
HEADERS_SHOWN = 50


def read_table(settings: TableSettings, *, only: Collection[str] | None = None) -> Table:
    """Read the table, or raise a DataError that names the place, the cause and the fix.

    With `only`, the features are just those columns, and the label and the other columns named
    in `columns` may be absent.
    """
    ids = (DEFAULT_ID,) if settings.id is None else settings.id
    named = [settings.label, *ids, *settings.columns, *settings.rename, *(only or ())]
    with connect() as db:
        cells = load_delimited(db, settings, {column_key(name) for name in named if name})
        return _table(_renamed(cells, settings, strict=only is None), settings, only)


def _renamed(cells: Cells, settings: TableSettings, *, strict: bool) -> Cells:
    keys = set(map(column_key, cells.headers))
    if strict and (absent := [old for old in settings.rename if column_key(old) not in keys]):
        raise DataError(
            f"{cells.path} has no column {absent[0]!r} to rename.", fix="Correct it under `rename`."
        )
    names = {column_key(old): new for old, new in settings.rename.items()}
    return replace(cells, headers=tuple(names.get(column_key(h), h) for h in cells.headers))


def _table(cells: Cells, settings: TableSettings, only: Collection[str] | None) -> Table:
    positions = _positions(cells)

    def find(name: str, role: str, fix: str) -> int:
        if column_key(name) in positions:
            return positions[column_key(name)]
        found = ", ".join(repr(header[:60]) for header in cells.headers[:HEADERS_SHOWN])
        more = ", ..." if len(cells.headers) > HEADERS_SHOWN else ""
        raise DataError(
            f"{cells.path} has no {role} {name!r}. Its columns are {found}{more}.",
            fix=f"{fix} {LAYOUT_FIX}",
        )

    label = None
    if settings.label is not None and (only is None or column_key(settings.label) in positions):
        label = find(settings.label, "class column", "Set `label` (--label) to one of them.")
    ids = [find(name, "ID column", "Set `id` (--id) to one of them.") for name in settings.id or ()]
    if settings.id is None and positions.get(DEFAULT_ID, label) != label:
        ids = [positions[DEFAULT_ID]]
    stated = {
        find(name, "column", "Correct its name under `columns` (--nominal)."): kind
        for name, kind in settings.columns.items()
        if only is None or column_key(name) in positions
    }
    if only is None:
        wanted = {n for n in positions.values() if stated.get(n) != "ignore"}
    else:
        wanted = {find(name, "column", "Add it to the file.") for name in only}
    features = sorted(wanted - {label, *ids})

    rows = _count_rows(cells)
    _require_one_header(cells)
    if label is not None:
        _require_no_totals(cells, rows, label)
    decimal = settings.decimal or columns.decimal_mark(
        cells, [n for n in features if stated.get(n) != "nominal"]
    )

    def feature(n: int) -> Column:
        if stated.get(n) == "nominal":
            return columns.nominal(cells, n, settings.missing)
        read = columns.numeric if stated.get(n) == "numeric" else columns.inferred
        return read(cells, n, settings.missing, decimal)

    return Table(
        rows=rows,
        label=None if label is None else _classes(cells, label, settings),
        features=tuple(map(feature, features)),
        ids=tuple(columns.nominal(cells, n, missing=()) for n in ids),
    )


def _positions(cells: Cells) -> dict[str, int]:
    """Each column's position, by its key."""
    positions: dict[str, int] = {}
    for n, header in enumerate(cells.headers):
        if not header:
            # Spreadsheets add columns with nothing in them at all, which are harmless.
            if cells.db.execute(f"SELECT 1 FROM cells WHERE c{n} IS NOT NULL LIMIT 1").fetchone():
                raise DataError(
                    f"{cells.path}: column {n + 1} has a blank header.",
                    fix=f"Name the column or remove it. {LAYOUT_FIX}",
                )
        elif (first := positions.setdefault(column_key(header), n)) != n:
            raise DataError(
                f"{cells.path}: columns {first + 1} and {n + 1} repeat the header {header!r}.",
                fix=f"Rename one; letter case does not tell them apart. {LAYOUT_FIX}",
            )
    return positions


def _count_rows(cells: Cells) -> int:
    [(rows,)] = cells.db.execute("SELECT count(*) FROM cells").fetchall()
    if rows == 0:
        raise DataError(
            f"{cells.path} has a header but no data rows.", fix="Check `path` and `skip`."
        )
    if rows > MAX_ROWS:
        raise DataError(
            f"{cells.path} has {rows:,} data rows, and the limit is {MAX_ROWS:,}.",
            fix="Set `path` to a sample of the rows.",
        )
    return int(rows)


def _require_one_header(cells: Cells) -> None:
    """Files joined end to end repeat their header, which would turn numbers into categories."""
    same = [f"c{n} = {literal(header)}" for n, header in enumerate(cells.headers) if header]
    if len(same) < 2:  # a lone column may well hold its own name
        return
    query = f"SELECT rowid FROM cells WHERE {' AND '.join(same[:HEADERS_SHOWN])} LIMIT 1"
    if found := cells.db.execute(query).fetchone():
        raise DataError(
            f"{cells.path}: data row {found[0] + 1} repeats the header.", fix="Remove that row."
        )


def _require_no_totals(cells: Cells, rows: int, label: int) -> None:
    """A spreadsheet's line of sums would pass for a row without a class."""
    if cells.db.execute(f"""
        SELECT 1 FROM cells WHERE rowid = {rows - 1} AND c{label} IS NULL
        AND lower(c0) IN ('total', 'totals', 'grand total', 'sum')
        AND (SELECT count(*) FROM cells AS other WHERE other.c0 = cells.c0) = 1
    """).fetchone():
        raise cells.error(rows - 1, 0, "starts a row of totals", fix="Remove that row.")


def _classes(cells: Cells, column: int, settings: TableSettings) -> NominalColumn:
    label = columns.nominal(cells, column, settings.missing)
    if len(label.values) > MAX_CLASSES:
        raise DataError(
            f"{cells.path}: the class column {label.name!r} has {len(label.values):,} different "
            f"values, and the limit is {MAX_CLASSES:,}.",
            fix="Set `label` (--label) to a column of categories, or group its values.",
        )
    return label

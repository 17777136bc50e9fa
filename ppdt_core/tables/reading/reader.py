"""Reads a table: gives each column of a source its role, and checks the whole."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ppdt_core.errors import (
    ColumnError,
    ConfigError,
    DataError,
    NoRowsError,
    PpdtError,
    noted_in,
    raise_all,
    raised,
    together,
)
from ppdt_core.limits import MAX_ROWS
from ppdt_core.tables.bad_ids import without_bad_ids
from ppdt_core.tables.reading import by_record, checks, columns, labels, misreads
from ppdt_core.tables.reading.cells import Cells
from ppdt_core.tables.reading.codes import recoded
from ppdt_core.tables.reading.id_columns import read_id
from ppdt_core.tables.reading.narrowing import Wanted
from ppdt_core.tables.reading.recording import dropped_classes, recorded
from ppdt_core.tables.reading.row_names import with_row_names
from ppdt_core.tables.reading.settings import DEFAULT_GROUP, DEFAULT_ID, ColumnType, TableSettings
from ppdt_core.tables.reading.sources import open_cells
from ppdt_core.tables.table import Column, NominalColumn, Table, column_key

HEADERS_SHOWN = 50
_GROUP_FIX = "Set `group` (--group) to one of them."
_COLUMNS_FIX = "Correct its name under `columns` (--nominal)."


def read_table(settings: TableSettings, *, only: Collection[str] | None = None) -> Table:
    """Read the table, or raise a DataError that names the place, the cause and the fix.

    With `only`, the features are just those columns, and the label and the other columns named
    in `columns`, `rename` and `values` may be absent. Weights are for training, and are not read.
    """
    with open_cells(settings, named_keys(settings, only)) as cells:
        table, _ = read_cells(cells, settings, only)
    table = with_chosen_ids(table, settings, cells.source)
    columns_read = [*filter(None, [*table.features, table.label])]
    notes = misreads.missing_notes(columns_read, settings.missing)
    return replace(table, notes=(*table.notes, *notes))


def with_chosen_ids(table: Table, settings: TableSettings, source: str) -> Table:
    if not settings.leave_out_bad_ids:
        return table
    table = without_bad_ids(table, source)
    if table.weights:
        labels.require_some_weight(source, table.weights.name, table.weights.numbers.max())
    return table


def read_records(
    settings: TableSettings, only: Collection[str], wanted: Wanted | None = None
) -> Table:
    """The IDs and `only` those columns, whose types `settings` must state, for scoring.

    A row that cannot be read is listed in `Table.unreadable`. A query gives at least the `wanted`.
    """
    with open_cells(settings, named_keys(settings, only), wanted, by_record=True) as cells:
        table, _ = read_cells(replace(cells, flaws={}), settings, only)
    # A bad cell is stored as a blank, but its record gets no score, so it is not taken as missing.
    notes = misreads.missing_notes(
        table.features, settings.missing, lambda c: misreads.missing_cells(c, table.unreadable)
    )
    return replace(table, notes=(*table.notes, *notes))


def read_cells(
    cells: Cells, settings: TableSettings, only: Collection[str] | None
) -> tuple[Table, dict[str, int]]:
    """The table, and where each of its columns is among the cells, by its key."""
    checks.require_stated_header(cells, settings.header)
    if only is not None:
        cells = _without_namesakes(cells, settings, only)
    cells = _renamed(cells, settings, strict=only is None)
    lacks_id = settings.id is None and DEFAULT_ID not in map(column_key, cells.headers)
    cells, notes = with_row_names(cells, settings, named_keys(settings, only))
    positions = _positions(cells)
    raise_all(_absent_columns(cells, positions, settings, only))
    cells = _mapped(cells, settings)
    table = _table(cells, positions, settings, only)
    return replace(table, notes=tuple(notes), has_row_names=lacks_id and bool(table.ids)), positions


def named_keys(settings: TableSettings, only: Collection[str] | None) -> set[str]:
    ids = (DEFAULT_ID,) if settings.id is None else settings.id
    roles = [settings.label, settings.weight, *ids, *(settings.group or ())]
    named = [*roles, *settings.columns, *settings.rename, *(only or ())]
    return {column_key(name) for name in named if name}


def group_keys(
    settings: TableSettings, present: Collection[str], only: Collection[str] | None
) -> list[str] | None:
    """The keys of the group's columns, or None if no group is read.

    A table that is read for a model may lack them, and a model may be older than the setting, and
    so test one of them.
    """
    default = [DEFAULT_GROUP] if DEFAULT_GROUP in present else None
    keys = default if settings.group is None else list(map(column_key, settings.group))
    if keys and only is not None and not set(keys) <= set(present) - set(map(column_key, only)):
        return None
    return keys


def _without_namesakes(cells: Cells, settings: TableSettings, only: Collection[str]) -> Cells:
    """Of headers that differ only in case, a model needs none, or the one that it names exactly."""
    keys, named = list(map(column_key, cells.headers)), named_keys(settings, only)
    exact = {*only, *settings.rename, settings.label, *(settings.id or (DEFAULT_ID,))}
    found = {column_key(header) for header in cells.headers if header in exact}
    headers, texts = list(cells.headers), list(cells.texts)
    for n, (header, key) in enumerate(zip(cells.headers, keys, strict=True)):
        is_spare = key not in named or (key in found and header not in exact)
        if header and keys.count(key) > 1 and is_spare:
            headers[n], texts[n] = "", "NULL"
    return replace(cells, headers=tuple(headers), texts=tuple(texts))


def _renamed(cells: Cells, settings: TableSettings, *, strict: bool) -> Cells:
    keys = set(map(column_key, cells.headers))
    raise_all(
        DataError(
            f"{cells.source} has no column {old!r} to rename.", fix="Correct it under `rename`."
        )
        for old in settings.rename
        if strict and column_key(old) not in keys
    )
    names = {column_key(old): new for old, new in settings.rename.items()}
    headers = tuple(names.get(column_key(h), h) for h in cells.headers)
    return replace(cells, headers=headers, source_headers=cells.source_headers or cells.headers)


def _mapped(cells: Cells, settings: TableSettings) -> Cells:
    """The cells with `values` applied, before anything is taken as missing or given a type."""
    keys = list(map(column_key, cells.headers))
    for name, changes in settings.values.items():
        if changes and column_key(name) in keys:
            cells = recoded(cells, keys.index(column_key(name)), changes, settings.decimal)
    return cells


def _absent_columns(
    cells: Cells, positions: dict[str, int], settings: TableSettings, only: Collection[str] | None
) -> Iterator[DataError]:
    """One for each column that is named and is not there. The first lists those that are."""
    named: list[tuple[str, str | None, str]]
    named = [("ID column", name, "Set `id` (--id) to one of them.") for name in settings.id or ()]
    if only is None:
        named = [
            ("class column", settings.label, "Set `label` (--label) to one of them."),
            ("weight column", settings.weight, "Set `weight` (--weight) to one of them."),
            *named,
            *(("group column", name, _GROUP_FIX) for name in settings.group or ()),
            *(("column", name, _COLUMNS_FIX) for name in settings.columns),
        ]
        for mapped in settings.values:
            if column_key(mapped) not in positions:
                yield DataError(
                    f"{cells.source} has no column {mapped!r} to map the values of.",
                    fix="Correct it under `values`, which uses the names after `rename`.",
                )
    named += [("column", name, "Add it to the file.") for name in only or ()]
    found = ", ".join(repr(header[:60]) for header in cells.headers[:HEADERS_SHOWN])
    listing = f" Its columns are {found}{', ...' if len(cells.headers) > HEADERS_SHOWN else ''}."
    for role, name, fix in named:
        if name is not None and column_key(name) not in positions:
            yield DataError(
                f"{cells.source} has no {role} {name!r}.{listing}",
                fix=f"{fix} {cells.header_fix}".strip(),
            )
            listing = ""


def _table(
    cells: Cells, positions: dict[str, int], settings: TableSettings, only: Collection[str] | None
) -> Table:
    def find(name: str) -> int:
        return positions[column_key(name)]

    label = None if settings.label is None else positions.get(column_key(settings.label))
    weight = None
    if settings.weight is not None and only is None:
        if label is None:
            raise ConfigError(
                f"{cells.source} has a `weight` but no `label`.",
                fix="Only a party with the label gives weights. Here, ignore that column instead.",
            )
        weight = find(settings.weight)
    ids = list(map(find, settings.id or ()))
    if settings.id is None and positions.get(DEFAULT_ID, label) not in (label, weight, None):
        ids = [positions[DEFAULT_ID]]
    groups = None
    if (keys := group_keys(settings, positions, only)) is not None:
        groups = list(map(find, keys))
    naming = dict.fromkeys([*ids, *(groups or ())])
    stated: dict[int, ColumnType] = {**cells.kinds}
    stated |= {
        find(name): kind for name, kind in settings.columns.items() if column_key(name) in positions
    }
    if only is None:
        wanted = {n for n in positions.values() if stated.get(n) != "ignore"}
    else:
        wanted = set(map(find, only))
    features = sorted(wanted - {label, weight, positions.get(DEFAULT_GROUP), *naming})

    if cells.flaws is not None:
        dated = {n: stated.get(n) == "date" for n in ids}
        return _records(cells, settings, dated, {n: stated[n] for n in features})
    rows = _count_rows(cells)
    if cells.header_fix:
        checks.require_one_header(cells)
        if label is not None:
            checks.require_no_totals(cells, rows, label)

    def mark_of(among: Sequence[int]) -> str:
        numeric = [n for n in among if stated.get(n) not in ("nominal", "date")]
        return settings.decimal or columns.decimal_mark(cells, numeric, settings.thousands)

    # The label may hold codes such as 1.1, so it has no say in the features' mark.
    decimal = mark_of(features)
    classes = outcome = weights = None
    faults: list[PpdtError] = []
    if label is not None:
        mark = None if stated.get(label) == "nominal" else mark_of([label, *features])
        with noted_in(faults):
            classes, outcome = labels.read_label(cells, label, settings, mark, strict=only is None)
    if weight is not None:
        with noted_in(faults):
            weights = labels.read_weights(cells, weight, settings, mark_of([weight, *features]))

    def feature(n: int) -> Column:
        with cells.for_thread() as own:
            match stated.get(n):
                case "nominal":
                    return columns.nominal(own, n, settings.missing, settings.decimal)
                case "numeric":
                    return columns.numeric(own, n, settings, decimal)
                case "date":
                    return columns.dates(own, n, settings)
            return columns.inferred(own, n, settings, decimal)

    with ThreadPoolExecutor(2) as pool:  # DuckDB works on one column while NumPy has another
        readers = {n: pool.submit(feature, n) for n in features}
    read: dict[int, Column] = {}
    for n, reader in readers.items():
        try:
            read[n] = reader.result()
        except DataError as error:
            fault = ColumnError(error.cause, fix=error.fix)
            fault.column = cells.headers[n]
            faults.append(fault)
    if faults:
        if not settings.case_sensitive:
            faults += raised(checks.require_one_spelling, cells, [*read.values()])
        raise together(faults)
    inferred = {n: read[n] for n in read if n not in stated}
    table = Table(rows, tuple(read.values()), classes, outcome=outcome, weights=weights)
    dropped = dropped_classes(cells, label, settings)
    readings = {c.name: recorded(cells, n, c, settings, decimal, dropped) for n, c in read.items()}
    table = replace(table, readings=readings)
    if cells.header_fix:
        if table.label_is_quantity:
            checks.require_no_totals(cells, rows, None)
        checks.require_no_units(cells, inferred, classes)
        if classes and settings.header is None and settings.skip is None:
            checks.require_header(cells, [*read.values()], classes)
    doubts = [
        misreads.doubt_about(cells, n, column, settings)
        for n, column in inferred.items()
        if isinstance(column, NominalColumn)
    ]
    if not settings.case_sensitive:
        # In a quantity, 2 and 2.0 are simply one number.
        spelled = None if table.label_is_quantity else classes
        checks.require_one_spelling(cells, [spelled, *read.values()])
    named = {n: read_id(cells, n, settings, is_date=stated.get(n) == "date") for n in naming}
    identifiers = tuple(named[n] for n in ids)
    if groups is not None:
        table = replace(table, groups=tuple(named[n] for n in groups))
    warnings = (*filter(None, doubts), *misreads.future_dates(read.values(), settings))
    return replace(table, ids=identifiers, id_format=settings.id_format, warnings=warnings)


def _records(
    cells: Cells, settings: TableSettings, ids: Mapping[int, bool], kinds: Mapping[int, ColumnType]
) -> Table:
    """`ids` says of each of the ID's columns whether it holds dates."""
    assert cells.flaws is not None
    by_record.name_torn_rows(cells, [*ids])
    rows = _count_rows(cells)
    numeric = [n for n, kind in kinds.items() if kind == "numeric"]
    decimal = by_record.decimal_mark(cells, numeric, settings)

    def feature(n: int) -> Column:
        if kinds[n] == "numeric":
            return by_record.numeric(cells, n, settings, decimal)
        if kinds[n] == "date":
            return by_record.dates(cells, n, settings)
        return by_record.nominal(cells, n, settings)

    features, faults = [], list[PpdtError]()
    for n in kinds:
        with noted_in(faults):
            features.append(feature(n))
    raise_all(faults)
    named = tuple(by_record.ids(cells, n, settings, is_date=ids[n]) for n in ids)
    warnings = tuple(misreads.future_dates(features, settings))
    return Table(
        rows, tuple(features), None, named, settings.id_format, warnings, unreadable=cells.flaws
    )


def _positions(cells: Cells) -> dict[str, int]:
    """Each column's position, by its key."""
    positions: dict[str, int] = {}
    for n, header in enumerate(cells.headers):
        if not header:
            # Spreadsheets add columns with nothing in them at all, which are harmless.
            query = f"SELECT 1 FROM cells WHERE {cells.texts[n]} IS NOT NULL LIMIT 1"
            if cells.db.execute(query).fetchone():
                raise DataError(
                    f"{cells.source}: column {n + 1} has a blank header.",
                    fix=f"Name it (--rename =NAME) or remove it. {cells.header_fix}".strip(),
                )
        elif (first := positions.setdefault(column_key(header), n)) != n:
            raise DataError(
                f"{cells.source}: columns {first + 1} and {n + 1} repeat the header {header!r}.",
                fix=f"Rename one; letter case does not tell them apart. {cells.header_fix}".strip(),
            )
    return positions


def _count_rows(cells: Cells) -> int:
    [(rows,)] = cells.db.execute("SELECT count(*) FROM cells").fetchall()
    if rows == 0:
        fix = "Check `path` and `skip`." if cells.header_fix else "Check `path` or `query`."
        raise NoRowsError(f"{cells.source} has a header but no data rows.", fix=fix)
    if rows > MAX_ROWS:
        raise DataError(
            f"{cells.source} has {rows:,} data rows, and the limit is {MAX_ROWS:,}.",
            fix="Set `path` to a sample of the rows or, in party.yaml, set `in_place: true`.",
        )
    return int(rows)

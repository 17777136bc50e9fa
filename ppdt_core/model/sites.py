"""Horizontal sites may each read a column in their own way. This settles whose table is scored.

If no site is chosen, a cell that has a meaning at only one site, such as a code for "male", gets
that meaning. If the sites' headers differ, or a cell such as -99 is missing at one site and a
number at another, an export as SQL or PMML stops and names the cause. Python stops only if the
frame has such a cell.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ppdt_core.errors import ConfigError
from ppdt_core.model.forest import Forest
from ppdt_core.model.meanings import NO_MEANING, meanings_of
from ppdt_core.model.schema import Feature
from ppdt_core.tables.column_reading import AS_NAMED, ColumnReading
from ppdt_core.tables.reading.replay import day_orders
from ppdt_core.tables.table import Table, column_key

# Each is read as another number under some pair of marks.
_TELLING_NUMBERS = ("1.234", "1,234")


class SitesDifferError(ConfigError):
    def __init__(self, column: str, difference: str, one: str, other: str) -> None:
        super().__init__(
            f"{one} and {other} read the column {column!r} differently: {difference}.",
            fix=f"Say whose table is to be scored, as with --site {one} or "
            f"model.for_site({one!r}). For a table that has the model's own names and values, "
            "use --clean or model.for_clean_table().",
        )


def with_tables(forest: Forest, tables: Sequence[Table]) -> Forest:
    """The forest with the readings of the parties' tables, as an export would have them."""
    tested = []
    for table in tables:
        keys = set(map(column_key, table.readings))
        features = forest.with_readings(table.readings).features()
        tested.append({name: each for name, each in features.items() if column_key(name) in keys})
    return with_sites(forest, tested)


def with_sites(
    forest: Forest, tested: Sequence[Mapping[str, Feature]], parties: Sequence[str] = ()
) -> Forest:
    """`tested` has each party's features. Unnamed `parties` are numbered as in a rehearsal."""
    parties = parties or [f"party{number}" for number in range(1, len(tested) + 1)]
    readings, by_site = {}, {}
    for name, feature in forest.features().items():
        sites = zip(parties, tested, strict=True)
        own = {site: each[name].reading for site, each in sites if name in each}
        if (common := _if_only_forms_differ(feature, own)) is None:
            by_site[name] = own
        elif common != AS_NAMED:
            readings[name] = common
    return forest.model_copy(update={"readings": readings, "site_readings": by_site})


def for_site(forest: Forest, site: str) -> Forest:
    """If all sites read alike, the model does not know their names, and any will do."""
    readings = dict(forest.readings)
    for name, by_site in forest.site_readings.items():
        if site not in by_site:
            raise ConfigError(
                f"The model has no site named {site!r}.", fix=f"Use one of {', '.join(by_site)}."
            )
        if by_site[site] != AS_NAMED:
            readings[name] = by_site[site]
    return forest.model_copy(update={"readings": readings, "site_readings": {}})


def for_every_site(forest: Forest, *, exact_names: bool = False) -> Forest:
    """With one reading of each column that suits all sites, or else raises SitesDifferError."""
    features, readings = forest.features(), dict(forest.readings)
    for name, by_site in forest.site_readings.items():
        readings[name] = _merged(features[name], by_site, exact_names=exact_names)
    return forest.model_copy(update={"readings": readings, "site_readings": {}})


def _if_only_forms_differ(
    feature: Feature, by_site: Mapping[str, ColumnReading]
) -> ColumnReading | None:
    first, *others = by_site.values() or [AS_NAMED]
    if all(each == first for each in others):
        return first
    settings = (first.header, first.missing, first.values)
    if any((each.header, each.missing, each.values) != settings for each in others):
        return None
    try:
        return _merged(feature, by_site, exact_names=True)
    except SitesDifferError:
        return None


def _merged(
    feature: Feature, by_site: Mapping[str, ColumnReading], *, exact_names: bool
) -> ColumnReading:
    """A cell that has a meaning at one site and none at another gets that meaning."""

    def agreed(difference: str, found: Mapping[str, object]) -> None:
        stated = [(site, each) for site, each in found.items() if each is not None]
        for site, each in stated:
            if each != stated[0][1]:
                raise SitesDifferError(feature.name, difference, stated[0][0], site)

    def of_each(field: str) -> dict[str, object]:
        return {site: getattr(each, field) for site, each in by_site.items()}

    headers = {site: each.header or feature.name for site, each in by_site.items()}
    keys = {site: each if exact_names else column_key(each) for site, each in headers.items()}
    agreed("their tables have other names for it", keys)
    if exact_names:
        agreed("their tables have other spaces around its name", of_each("padded_header"))
    agreed("their two-digit years start elsewhere", of_each("first_year"))
    orders = {site: day_orders(each) or None for site, each in by_site.items()}
    agreed("one has the day first, and the other the month", orders)
    agreed("their marks for thousands differ", of_each("thousands"))

    readings = list(by_site.values())
    merged = ColumnReading(
        header=readings[0].header if len(set(headers.values())) == 1 else None,
        padded_header=next(filter(None, (each.padded_header for each in readings)), None),
        missing=tuple(sorted({word for each in readings for word in each.missing})),
        values={old: new for each in readings for old, new in sorted(each.values.items())},
        decimal="," if any(each.decimal == "," for each in readings) else ".",
        thousands=next((each.thousands for each in readings if each.thousands), None),
        case_sensitive=any(each.case_sensitive for each in readings),
        single=any(each.single for each in readings),
        date_forms=tuple(sorted({form for each in readings for form in each.date_forms})),
        first_year=next((each.first_year for each in readings if each.first_year), None),
    )
    meanings = {site: meanings_of(replace(feature, reading=by_site[site])) for site in by_site}
    for cell in (*merged.missing, *merged.values, *_TELLING_NUMBERS):
        found = {site: _comparable(each.of(cell)) for site, each in meanings.items()}
        agreed(f"the cell {cell!r} does not mean the same at both", found)
    return merged


def _comparable(meaning: float) -> float | str | None:
    if meaning == NO_MEANING:
        return None
    return "missing" if math.isnan(meaning) else meaning

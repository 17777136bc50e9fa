"""Comparing IDs between tables that list their ID columns, or spell their dates, differently.

Each table keeps its IDs in the order in which it lists the columns. They are rearranged only to
be compared with those from somewhere else.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, Self

from ppdt_core.errors import ConfigError
from ppdt_core.tables.reading import TableSettings, read_date
from ppdt_core.tables.reading.settings import DEFAULT_ID
from ppdt_core.tables.table import DateSpelling, IdFormat, Table, column_key
from ppdt_core.text import ordered_text

_PART = re.compile(r"((?:\\.|[^|])*+)\|", re.DOTALL)


class Key(NamedTuple):
    """How a table makes the text of its IDs."""

    names: tuple[str, ...] = ("",)  # of the columns, as `key_names` gives them
    dates: tuple[tuple[DateSpelling, ...], ...] = ((),)  # for each column that holds dates
    id_format: IdFormat = IdFormat.EXACT

    @classmethod
    def of(cls, table: Table) -> Self:
        dates = tuple((c.date_spelling,) if c.date_spelling else () for c in table.ids)
        return cls(key_names(c.name for c in table.ids), dates, table.id_format or IdFormat.EXACT)

    @classmethod
    def as_stated(cls, settings: TableSettings) -> Self:
        """As much as the settings say without the table."""
        names = (DEFAULT_ID,) if settings.id is None else settings.id
        dated = {column_key(name) for name, kind in settings.columns.items() if kind == "date"}
        spelling = DateSpelling(settings.date_format, settings.first_year)
        dates = tuple((spelling,) if column_key(name) in dated else () for name in names)
        return cls(key_names(names), dates, settings.id_format or IdFormat.EXACT)

    def with_dates_of(self, others: Iterable["Key"]) -> Self:
        """This key, knowing also how the others spell the dates in its columns."""
        dates = list(self.dates)
        for other in others:
            if len(other.names) == len(self.names):
                for n, place in enumerate(_places(other.names, self.names)):
                    dates[n] = tuple(dict.fromkeys([*dates[n], *other.dates[place]]))
        return self._replace(dates=tuple(dates))


def key_names(names: Iterable[str]) -> tuple[str, ...]:
    """The name of a lone column decides nothing, so it is left blank and is never disclosed."""
    keys = tuple(map(column_key, names))
    return ("",) if len(keys) == 1 else keys


def common_order(keys: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """The order in which to compare these tables' ID columns, or () for each table's own.

    Columns of the same names match by name, and others by their place. Where a shared name
    contradicts the places and the names do not settle the rest, this stops.
    """
    places = {(len(names), name, n) for names in keys.values() for n, name in enumerate(names)}
    if len({place[:2] for place in places}) == len(places):
        return ()
    orders = {tuple(sorted(names)) for names in keys.values()}
    if len(orders) > 1:
        raise ConfigError(
            "The ID columns have only some names in common, and those are in different places, "
            f"so it is unclear which belong together: {listing(keys)}.",
            fix="Give them the same names everywhere, with table.rename in party.yaml, or list "
            "them in the same order.",
            shareable=True,
        )
    return orders.pop()


def listing(keys: Mapping[str, Sequence[str]]) -> str:
    return "; ".join(
        f"{owner} has {list(names) if len(names) > 1 else 'one column'}"
        for owner, names in keys.items()
    )


def in_order(table: Table, names: Sequence[str]) -> Table:
    """The table with its ID columns in that order, if they have those names."""
    ids = tuple(table.ids[place] for place in _places(Key.of(table).names, names))
    return table if ids == table.ids else replace(table, ids=ids)


def rearranged(ids: Sequence[str], source: Sequence[str], target: Sequence[str]) -> Sequence[str]:
    """IDs whose parts are the columns `source`, in the order of `target` if it has those names."""
    places = _places(source, target)
    if places == sorted(places):
        return ids
    split = (_parts(each, len(places)) for each in ids)
    return ["|".join(p if len(p) != len(places) else [p[n] for n in places]) for p in split]


def with_iso_dates(ids: Sequence[str], key: Key) -> Sequence[str | None]:
    """IDs that somebody has written, with their dates as a table's reader would give them.

    Their dates may have two readings, or the day and month in another order than the tables. Then
    an ID is None, unless its own date has only one reading.
    """
    readings, is_clear = _readings(ids, key)
    if is_clear:
        return readings[0]
    unordered = tuple(tuple(DateSpelling(None, e.first_year) for e in some) for some in key.dates)
    alone = (_readings([each], key._replace(dates=unordered)) for each in ids)
    return [ways[0][0] if is_clear else None for ways, is_clear in alone]


def with_any_dates(ids: Sequence[str], key: Key) -> Sequence[str]:
    """The IDs as they are, and with their dates in ISO form under every possible reading."""
    if not any(key.dates):
        return ids
    return [*ids, *(each for reading in _readings(ids, key)[0] for each in reading)]


def _readings(ids: Sequence[str], key: Key) -> tuple[list[Sequence[str]], bool]:
    """The IDs under each way to read their dates, and whether one way is beyond doubt."""
    if not any(key.dates):
        return [ids], True
    width = len(key.names)
    split = [_parts(each, width) for each in ids]
    ways, is_clear = [], True
    for n, spellings in enumerate(key.dates):
        texts = {parts[n] for parts in split if len(parts) == width} if spellings else set()
        found, fits = _ways_to_read(texts, spellings)
        ways.append(found)
        is_clear &= fits and len(found) == 1

    def respelled(parts: list[str], way: Sequence[Mapping[str, str]]) -> str:
        if len(parts) == width:
            parts = [dates.get(part, part) for part, dates in zip(parts, way, strict=True)]
        return "|".join(parts)

    return [[respelled(parts, way) for parts in split] for way in product(*ways)], is_clear


def _ways_to_read(
    texts: set[str], spellings: Sequence[DateSpelling]
) -> tuple[list[dict[str, str]], bool]:
    """Each way gives the ISO form of the texts that are dates. Also whether the tables agree.

    As in a table, any day above 12 settles the order of day and month. Otherwise the tables do.
    """
    ways: list[tuple[dict[str, str], bool]] = []
    stated = any(_has_day_first(each) is not None for each in spellings)
    for spelling in spellings:
        read = {text: read_date(text, spelling.date_format, spelling.first_year) for text in texts}
        dates = {text: date for text, date in read.items() if date and not date.short_year}
        order_matters = stated and any(d.day_first != d.month_first for d in dates.values())
        for day_first in (True, False):
            days = {t: d.day_first if day_first else d.month_first for t, d in dates.items()}
            in_iso = {t: ordered_text(d, dates=True) for t, d in days.items() if d is not None}
            ways.append((in_iso, not order_matters or _has_day_first(spelling) == day_first))
    most = max((len(in_iso) for in_iso, _ in ways), default=0)
    fullest = [(in_iso, is_usual) for in_iso, is_usual in ways if len(in_iso) == most]
    usual = [in_iso for in_iso, is_usual in fullest if is_usual]
    found = usual or [in_iso for in_iso, _ in fullest] or [{}]
    distinct = [each for n, each in enumerate(found) if each not in found[:n]]
    return distinct, bool(usual) or not ways


def _has_day_first(spelling: DateSpelling) -> bool | None:
    return {"%d": True, "%m": False}.get((spelling.date_format or "")[:2], spelling.day_first)


def _places(source: Sequence[str], target: Sequence[str]) -> list[int]:
    """Where each column of `target` is in `source`: by name, or if the names differ by place."""
    if sorted(source) == sorted(target):
        return [source.index(name) for name in target]
    return list(range(len(source)))


def _parts(text: str, width: int) -> list[str]:
    """They keep the escapes that `row_ids` gave them."""
    parts = _PART.findall(f"{text}|")
    return parts if width > 1 and "|".join(parts) == text else [text]

"""Records' raw values, read one record at a time as a data frame's rows would be."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ppdt_core.errors import DataError
from ppdt_core.model.forest import Forest
from ppdt_core.model.frames import Names, agreed_meanings, column_of, find_columns
from ppdt_core.model.meanings import NO_MEANING, Categories, Quantities, meanings_of
from ppdt_core.model.schema import Feature, NumericFeature
from ppdt_core.model.sites import SitesDifferError
from ppdt_core.tables.table import Table

_LAYOUTS_KEPT = 16


class _Source(NamedTuple):
    """Where one tested column is among a record's values, and how each site would read it."""

    feature: Feature
    position: int
    by_site: dict[str, Categories | Quantities]


class ValuesReader:
    """A record that cannot be read raises DataError, and has no effect on any other."""

    def __init__(self, forest: Forest) -> None:
        self._forest, self._features = forest, list(forest.features().values())
        self._sources = lru_cache(_LAYOUTS_KEPT)(self._find_sources)

    def row(self, values: Mapping[str, object]) -> list[float]:
        """The meaning of the record's cell in each tested column."""
        cells = list(values.values())
        try:
            return [_meaning(each, cells[each.position]) for each in self._sources(tuple(values))]
        except SitesDifferError as error:
            raise DataError(error.cause, fix="Export the model with --site or --clean.") from None

    def table(self, rows: Sequence[Sequence[float]]) -> Table:
        meanings = np.array(rows, np.float64).reshape(len(rows), len(self._features)).T
        return Table(len(rows), tuple(map(column_of, self._features, meanings)), None)

    def _find_sources(self, keys: tuple[str, ...]) -> list[_Source]:
        found = find_columns(Names(keys, "record"), self._features, self._forest.site_readings)
        sources = []
        for feature, (position, by_site) in zip(self._features, found, strict=True):
            is_exact = feature.name in self._forest.case_sensitive
            readers = {
                site: meanings_of(each, case_sensitive=is_exact) for site, each in by_site.items()
            }
            sources.append(_Source(feature, position, readers))
        return sources


def _meaning(source: _Source, cell: object) -> float:
    feature = source.feature
    found = {site: _read(each, cell, feature) for site, each in source.by_site.items()}
    meaning, *others = found.values()
    if others:
        arrays = {
            site: each if isinstance(each, DataError) else np.array([each])
            for site, each in found.items()
        }
        meaning = float(agreed_meanings(feature.name, np.array([cell], object), arrays)[0])
    if isinstance(meaning, DataError):
        raise meaning
    if meaning == NO_MEANING and isinstance(feature, NumericFeature):
        kind = "date" if feature.dates else "number"
        raise DataError(
            f"Column {feature.name!r} needs a {kind}, and {cell!r:.60} is not one.",
            fix="Correct the value, or give null if it is unknown.",
        )
    return meaning


def _read(meanings: Categories | Quantities, cell: object, feature: Feature) -> float | DataError:
    """An error is returned, since another site may have none."""
    try:
        return meanings.of("" if cell is None else cell)
    except DataError as error:
        return error
    except OverflowError:
        return DataError(f"The number in {feature.name!r} is too large.", fix="Correct it.")

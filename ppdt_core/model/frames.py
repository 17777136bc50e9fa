"""A pandas data frame as the table that a model expects, without importing pandas."""

import math
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.model.lookup import blank_warning, unseen_warning
from ppdt_core.model.meanings import NO_MEANING, UNKNOWN, Quantities, meanings_of
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature
from ppdt_core.model.sites import SitesDifferError
from ppdt_core.tables.column_reading import ColumnReading
from ppdt_core.tables.reading.cells import composed
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table, column_key
from ppdt_core.tables.warnings import RARE

_EVERY_SITE = ""


@runtime_checkable
class Frame(Protocol):
    """The part of `pandas.DataFrame` that is used."""

    @property
    def columns(self) -> Any: ...

    @property
    def iloc(self) -> Any: ...

    def __len__(self) -> int: ...


def table_of(
    frame: Frame,
    features: Sequence[Feature],
    case_sensitive: Collection[str] = (),
    site_readings: Mapping[str, Mapping[str, ColumnReading]] | None = None,
) -> Table:
    """The frame may be a raw table of any site, or have the model's own names and values.

    The last two arguments are the fields of `Forest`.
    """
    if not isinstance(frame, Frame):
        raise DataError(
            f"Expected a pandas data frame, not a {type(frame).__name__}.",
            fix="Pass pandas.DataFrame(rows), with the column names used in training.",
        )
    found = find_columns(Names(frame.columns, "data frame"), features, site_readings or {})
    columns = []
    for feature, (position, by_site) in zip(features, found, strict=True):
        is_exact = feature.name in case_sensitive
        columns.append(_column(frame.iloc[:, position], by_site, case_sensitive=is_exact))
    return Table(len(frame), tuple(columns), None)


def find_columns(
    names: "Names",
    features: Sequence[Feature],
    site_readings: Mapping[str, Mapping[str, ColumnReading]],
) -> Iterator[tuple[int, dict[str, Feature]]]:
    """Each feature's position among the names, and each way in which a site would read it."""
    views = _views({each.name: each for each in features}, site_readings, names)
    for name in (each.name for each in features):
        by_site = {site: view[name] for site, view in views.items()}
        positions = {site: names.position(each.header) for site, each in by_site.items()}
        (first, position), *others = positions.items()
        if rival := next((site for site, other in others if other != position), None):
            raise SitesDifferError(name, "the frame has both their names for it", first, rival)
        yield position, _one_of_each_reading(by_site)


class Names:
    """Finds columns in any letter case, unless one has exactly the name."""

    def __init__(self, names: Iterable[object], holder: str) -> None:
        self.holder = holder  # what has the columns, for messages
        self._names = [composed(str(name).strip()) for name in names]
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self._names):
            self._positions.setdefault(column_key(name), []).append(position)

    def __contains__(self, name: str) -> bool:
        return column_key(composed(name)) in self._positions

    def position(self, name: str) -> int:
        alike = self._positions[column_key(composed(name))]
        position, *others = [k for k in alike if self._names[k] == composed(name)] or alike
        if others:
            raise DataError(
                f"The {self.holder} has several columns named {name!r}, ignoring case.",
                fix="Drop or rename all but one.",
            )
        return position


def _views(
    features: dict[str, Feature],
    site_readings: Mapping[str, Mapping[str, ColumnReading]],
    names: Names,
) -> dict[str, dict[str, Feature]]:
    """The features as each site reads them whose table this could be, judged by its headers."""
    sites = next(iter(site_readings.values()), [_EVERY_SITE])
    raw = {
        site: features
        | {
            name: replace(features[name], reading=by_site[site])
            for name, by_site in site_readings.items()
        }
        for site in sites
    }

    def fitting(views: Mapping[str, dict[str, Feature]]) -> dict[str, dict[str, Feature]]:
        return {
            site: view
            for site, view in views.items()
            if all(each.header in names for each in view.values())
        }

    # Any column that the frame has under the model's own name is then taken from there.
    renamed = {
        site: {name: _renamed(each) if name in names else each for name, each in view.items()}
        for site, view in raw.items()
    }
    if found := fitting(raw) or fitting(renamed):
        return found
    absent = [
        repr(name) + ("" if each.header == name else f" (or {each.header!r})")
        for name, each in next(iter(renamed.values())).items()
        if each.header not in names
    ]
    raise DataError(
        f"The {names.holder} lacks columns that the tree tests: {', '.join(absent)}.",
        fix="Add or rename them. Their cells may be None where the value is unknown.",
    )


def _renamed(feature: Feature) -> Feature:
    """Whoever has given a column the model's name means the model's categories by their names."""
    changes: dict[str, object] = {"header": None}
    if isinstance(feature, NominalFeature) and column_key(feature.header) != column_key(
        feature.name
    ):
        values = feature.reading.values
        changes["values"] = {old: values[old] for old in values if old not in feature.values}
    return replace(feature, reading=feature.reading.model_copy(update=changes))


def _column(series: Any, by_site: Mapping[str, Feature], *, case_sensitive: bool) -> Column:
    feature = next(iter(by_site.values()))
    codes, distinct = series.factorize()  # NaN, None, NA and NaT get -1, the last meaning
    cells, has_blanks = np.asarray(distinct), bool((codes < 0).any())
    if cells.dtype.kind == "f" and cells.itemsize < 8:
        # Widened as it is, a float32 0.6 would be above the threshold 0.6.
        cells = cells.astype(str).astype(np.float64)
    elif cells.dtype.kind not in "iuf":
        cells = np.fromiter(distinct.tolist(), object, len(distinct))
    found = {
        site: _meanings(cells, each, has_blanks=has_blanks, case_sensitive=case_sensitive)
        for site, each in by_site.items()
    }
    meanings = agreed_meanings(feature.name, cells, found)
    strange = np.flatnonzero(meanings == NO_MEANING)
    example = cells[strange[:1]].tolist()
    if example and isinstance(feature, NumericFeature):
        raise _not_a_quantity(feature, example[0])
    if example:
        count = int(np.isin(codes, strange).sum())
        warnings.warn(unseen_warning(feature.name, count, example[0]), stacklevel=4)
    elif len(codes) >= RARE and np.isnan(meanings).all():  # In a few rows that is ordinary.
        warnings.warn(blank_warning(feature.name), stacklevel=4)
    return column_of(feature, meanings[codes])


def column_of(feature: Feature, meanings: NDArray[np.float64]) -> Column:
    if isinstance(feature, NumericFeature):
        return NumericColumn(feature.name, meanings)
    bins = np.where(np.isfinite(meanings), meanings, MISSING).astype(np.int32)
    return NominalColumn(feature.name, feature.values, bins)


def _one_of_each_reading(by_site: Mapping[str, Feature]) -> dict[str, Feature]:
    found: dict[str, Feature] = {}
    for site, feature in by_site.items():
        if all(feature.reading != other.reading for other in found.values()):
            found[site] = feature
    return found


def _meanings(
    cells: NDArray[Any], feature: Feature, *, has_blanks: bool, case_sensitive: bool
) -> NDArray[np.float64] | DataError:
    """Of each cell, and then of a blank. An error is returned, since another site may have none."""
    meanings = meanings_of(feature, case_sensitive=case_sensitive)
    found: Sequence[float] | NDArray[np.float64]
    is_dated = isinstance(feature, NumericFeature) and feature.dates
    if isinstance(meanings, Quantities) and cells.dtype != object and not is_dated:
        found = meanings.of_numbers(cells.astype(np.float64))
    else:
        try:
            found = list(map(meanings.of, cells.tolist()))
        except DataError as error:
            return error
    return np.append(found, meanings.of("") if has_blanks else UNKNOWN)


def agreed_meanings(
    name: str, cells: NDArray[Any], found: Mapping[str, NDArray[np.float64] | DataError]
) -> NDArray[np.float64]:
    """A cell's meaning at the sites where it has one."""
    read = {site: each for site, each in found.items() if not isinstance(each, DataError)}
    if not read:
        raise next(each for each in found.values() if isinstance(each, DataError))
    sites, meanings = list(read), np.array(list(read.values()))
    first = (meanings != NO_MEANING).argmax(axis=0)
    agreed = meanings[first, np.arange(meanings.shape[1])]
    for site, own in read.items():
        is_same = (own == agreed) | (np.isnan(own) & np.isnan(agreed)) | (own == NO_MEANING)
        if not is_same.all():
            place = int(is_same.argmin())
            cell = [*cells.tolist(), math.nan][place]
            difference = f"the cell {cell!r:.60} does not mean the same at both"
            raise SitesDifferError(name, difference, sites[first[place]], site)
    return np.asarray(agreed)


def _not_a_quantity(feature: NumericFeature, cell: object) -> DataError:
    kind, convert = ("date", "to_datetime") if feature.dates else ("number", "to_numeric")
    return DataError(
        f"Column {feature.name!r} held {kind}s in training, but {cell!r:.60} is not a {kind}"
        + (" in ISO form or in that of training." if feature.dates else "."),
        fix=f"Correct the cell, or convert the column with pandas.{convert}.",
    )

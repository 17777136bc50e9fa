"""A pandas data frame as the table that a tree expects, without importing pandas."""

import math
import unicodedata
import warnings
from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ppdt_core.days import to_days
from ppdt_core.errors import DataError
from ppdt_core.model.lookup import speller, unseen_warning
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature
from ppdt_core.tables.table import MISSING, Column, NominalColumn, NumericColumn, Table, column_key

_MISSING_WORDS = ("", "?", "NA")


@runtime_checkable
class Frame(Protocol):
    """The part of `pandas.DataFrame` that is used."""

    @property
    def columns(self) -> Any: ...

    @property
    def iloc(self) -> Any: ...

    def __len__(self) -> int: ...


def table_of(
    frame: Frame, features: Sequence[Feature], case_sensitive: Collection[str] = ()
) -> Table:
    """In the `case_sensitive` columns, another spelling of a category is another value."""
    if not isinstance(frame, Frame):
        raise DataError(
            f"Expected a pandas data frame, not a {type(frame).__name__}.",
            fix="Pass pandas.DataFrame(rows), with the column names used in training.",
        )
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(frame.columns):
        positions.setdefault(_key(str(name)), []).append(position)
    if absent := [repr(each.name) for each in features if _key(each.name) not in positions]:
        raise DataError(
            f"The data frame lacks columns that the tree tests: {', '.join(absent)}.",
            fix="Add or rename them. Their cells may be None where the value is unknown.",
        )
    columns = []
    for feature in features:
        position, *others = positions[_key(feature.name)]
        if others:
            raise DataError(
                f"The data frame has several columns named {feature.name!r}, ignoring case.",
                fix="Drop or rename all but one.",
            )
        columns.append(_column(frame.iloc[:, position], feature, feature.name in case_sensitive))
    return Table(len(frame), tuple(columns), None)


def _key(name: str) -> str:
    return column_key(_clean(name))


def _clean(text: str) -> str:
    """As the table reader leaves a cell."""
    return unicodedata.normalize("NFC", text.strip())


def _column(series: Any, feature: Feature, case_sensitive: bool) -> Column:
    codes, distinct = series.factorize()  # NaN, None, NA and NaT get -1, the last entry below
    if isinstance(feature, NominalFeature):
        cells = distinct.tolist()
        bins = np.array(
            [*map(_Categories(feature, case_sensitive).position, cells), MISSING], np.int32
        )
        unseen = [k for k, cell in enumerate(cells) if bins[k] == MISSING and not _is_blank(cell)]
        if unseen:
            count = int(np.isin(codes, unseen).sum())
            warnings.warn(unseen_warning(feature.name, count, cells[unseen[0]]), stacklevel=4)
        return NominalColumn(feature.name, feature.values, bins[codes])
    return NumericColumn(feature.name, np.append(_numbers(distinct, feature), np.nan)[codes])


def _numbers(distinct: Any, feature: NumericFeature) -> NDArray[np.float64]:
    array = np.asarray(distinct)
    if array.dtype.kind in "iuf" and not feature.dates:
        # Widened as it is, a float32 0.6 would be above the threshold 0.6.
        narrow = array.dtype.kind == "f" and array.itemsize < 8
        return (array.astype(str) if narrow else array).astype(np.float64)
    return np.array([_ordered(cell, feature) for cell in distinct.tolist()], np.float64)


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip() in _MISSING_WORDS


def _ordered(cell: object, feature: NumericFeature) -> float:
    if _is_blank(cell):
        return math.nan
    if (value := _days(cell) if feature.dates else _number(cell)) is not None:
        return value
    kind, convert = ("date", "to_datetime") if feature.dates else ("number", "to_numeric")
    raise DataError(
        f"Column {feature.name!r} held {kind}s in training, but {cell!r:.60} is not a {kind}"
        + (" in ISO form." if feature.dates else "."),
        fix=f"Correct the cell, or convert the column with pandas.{convert}.",
    )


def _number(cell: object) -> float | None:
    if not isinstance(cell, str | Real | Decimal) or isinstance(cell, bool) or "_" in str(cell):
        return None
    try:
        number = float(cell)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _exact_number(cell: object) -> Decimal | None:
    """Long codes differ in digits that a double does not keep."""
    return None if _number(cell) is None else Decimal(str(cell))


def _days(cell: object) -> float | None:
    if isinstance(cell, str):
        try:
            cell = datetime.fromisoformat(cell.strip())
        except ValueError:
            return None
    return to_days(cell) if isinstance(cell, date) else None


def _truth(cell: object) -> float | None:
    return {"false": 0, "true": 1, "0": 0, "1": 1}.get(str(cell).lower())


class _Categories:
    """Finds the category that a cell was, before pandas turned "01" into 1 or "TRUE" into True."""

    def __init__(self, feature: NominalFeature, case_sensitive: bool) -> None:
        self._feature = feature
        self._spell = speller(() if case_sensitive else feature.values)
        self._by_text = {value: position for position, value in enumerate(feature.values)}
        self._by_reading: dict[object, dict[object, list[int]]] = {}

    def position(self, cell: object) -> int:
        if isinstance(cell, bool | np.bool_):
            return self._matching(cell, _truth)
        if isinstance(cell, Real | Decimal):
            return self._matching(cell, _exact_number)
        if isinstance(cell, date):
            return self._matching(cell, _days)
        text = _clean(str(cell))
        spellings = (str(cell), text, text if _is_blank(text) else self._spell(text))
        return next((self._by_text[each] for each in spellings if each in self._by_text), MISSING)

    def _matching(self, cell: object, read: Callable[[object], object]) -> int:
        name, values = self._feature.name, self._feature.values
        if read not in self._by_reading:
            self._by_reading[read] = {}
            for position, value in enumerate(values):
                if (meaning := read(value)) is not None:
                    self._by_reading[read].setdefault(meaning, []).append(position)
        as_text = f"Give the column as text, as with pandas.read_csv(..., dtype={{{name!r}: str}})."
        if not self._by_reading[read]:
            raise DataError(
                f"Column {name!r} holds {cell!r}, but the categories that the model names are "
                f"of another kind, such as {values[0]!r}.",
                fix=as_text,
            )
        first, *others = self._by_reading[read].get(read(cell), [MISSING])
        if others:
            raise DataError(
                f"In column {name!r}, {cell!r} could be the category {values[first]!r} "
                f"or {values[others[0]]!r}.",
                fix=as_text,
            )
        return first

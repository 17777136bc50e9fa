"""One condition of a study's `where`, as a test of the numbers that a column was read into."""

import operator
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import numpy as np
from numpy.typing import NDArray

from ppdt_core.days import to_days
from ppdt_core.errors import DataError
from ppdt_core.jobs.conditions import Condition, Range, in_words
from ppdt_core.tables.reading.cells import composed
from ppdt_core.tables.reading.codes import code_number
from ppdt_core.tables.table import (
    MISSING,
    Column,
    Kind,
    NominalColumn,
    has_two_spellings,
    kind_of,
    spelling_key,
)
from ppdt_core.tables.warnings import some_of

_SIGNS = {"at_least": ">=", "above": ">", "at_most": "<=", "below": "<"}
_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_CONTENTS = {Kind.NOMINAL: "categories", Kind.NUMERIC: "numbers", Kind.DATE: "dates"}


@dataclass(frozen=True)
class Filter:
    """A category's number is its place among the column's values. A missing value never passes."""

    column: Column
    bounds: Mapping[str, float] = field(default_factory=dict)  # by their signs, in a range
    listed: Mapping[str, Collection[float]] = field(default_factory=dict)  # each entry's numbers

    @classmethod
    def of(
        cls, condition: Condition, column: Column, source: str, *, case_sensitive: bool
    ) -> "Filter":
        if isinstance(condition, Range):
            _require_order(condition, column, source)
            bounds = condition.bounds.items()
            return cls(column, bounds={_SIGNS[name]: _number(bound) for name, bound in bounds})
        if not isinstance(column, NominalColumn):
            return cls(column, listed={e: [*_numbers_of(e, dates=column.dates)] for e in condition})
        is_exact = case_sensitive or has_two_spellings([*column.declared])
        key = str if is_exact else spelling_key
        places: dict[str, list[float]] = {}
        for place, value in enumerate(column.values):
            places.setdefault(key(value), []).append(place)
        return cls(column, listed={e: places.get(key(composed(e.strip())), []) for e in condition})

    @property
    def is_by_day(self) -> bool:
        """A date stands for its whole day, so a cell's time of day does not count."""
        return kind_of(self.column) is Kind.DATE

    @property
    def listed_numbers(self) -> list[float]:
        return [number for numbers in self.listed.values() for number in numbers]

    def passes(self, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
        numbers = np.floor(numbers) if self.is_by_day else numbers
        if self.listed:
            return np.isin(numbers, self.listed_numbers)
        tests = [_COMPARISONS[sign](numbers, bound) for sign, bound in self.bounds.items()]
        return np.asarray(np.all(tests, axis=0))

    def likely_typos(self, numbers: NDArray[np.float64]) -> Iterator[str]:
        """A note on the listed entries that stand for none of the column's `numbers`."""
        found = set(np.unique((np.floor if self.is_by_day else np.array)(numbers)).tolist())
        if unmatched := [entry for entry, own in self.listed.items() if found.isdisjoint(own)]:
            values = self.column.values if isinstance(self.column, NominalColumn) else ()
            has = f" The column has {some_of(values)}." if values else ""
            yield (
                f"Warning: the study's `where` lists {some_of(unmatched)} for "
                f"{self.column.name!r}, which no row has.{has} Check the spelling with the "
                "analyst, or map this table's own under `values`."
            )


def numbers_of(column: Column) -> NDArray[np.float64]:
    if isinstance(column, NominalColumn):
        return np.where(column.codes == MISSING, np.nan, column.codes)
    return column.numbers


def _number(bound: float | date) -> float:
    return to_days(bound) if isinstance(bound, date) else bound


def _numbers_of(entry: str, *, dates: bool) -> Iterator[float]:
    """A study is the same at every site, so it has decimal points and ISO dates."""
    if dates:
        with suppress(ValueError):
            yield to_days(date.fromisoformat(entry.strip()))
    elif (number := code_number(entry, None)) is not None:
        yield number


def _require_order(condition: Range, column: Column, source: str) -> None:
    wanted, found = Kind.DATE if condition.is_of_dates else Kind.NUMERIC, kind_of(column)
    is_blank = isinstance(column, NominalColumn) and not column.values
    if found is not wanted and not is_blank:
        raise DataError(
            f"{source}: the study keeps the rows whose {column.name!r} is {in_words(condition)}, "
            f"but that column has {_CONTENTS[found]}.",
            fix=f"If it should have {_CONTENTS[wanted]}, state it as {wanted} under `columns`. "
            "Otherwise the analyst must correct `where`: categories take a list such as [a, b], "
            "and dates take bounds such as 2030-12-31.",
        )

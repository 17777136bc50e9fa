"""What one raw cell means to a model, whether it is text or what a loader has made of that.

A meaning is a number, a date's days or a category's position.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from decimal import Decimal
from functools import cache
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from ppdt_core.days import to_days
from ppdt_core.errors import DataError
from ppdt_core.model.lookup import speller
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature
from ppdt_core.tables.column_reading import AS_NAMED, USUAL_MISSING
from ppdt_core.tables.reading.cells import composed
from ppdt_core.tables.reading.codes import code_key
from ppdt_core.tables.reading.replay import days_in, number_in
from ppdt_core.tables.reading.typed import cell_text

UNKNOWN = math.nan  # the meaning of a missing value
NO_MEANING = math.inf  # of a category that the model does not name, or a word among numbers

# The words that pandas or DuckDB load as booleans.
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), True) | dict.fromkeys(
    ("false", "f", "no", "n"), False
)


def truth_in(text: str) -> bool | None:
    return _TRUTHS.get(text.lower())


def stored_truth(text: str) -> int | None:
    """The number that a database without booleans holds for this word."""
    return {"false": 0, "true": 1}.get(text.lower())


def widened(number: float) -> float:
    """The 4-byte float that is nearest to the number."""
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def shortened(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """With each number that is exactly a 4-byte float replaced by its shortest decimal."""
    with np.errstate(over="ignore"):
        narrow = numbers.astype(np.float32)
    return np.where(narrow == numbers, narrow.astype(str).astype(np.float64), numbers)


def shortest(number: float) -> float:
    return float(shortened(np.array([number]))[0])


def meanings_of(feature: Feature, *, case_sensitive: bool = False) -> "Categories | Quantities":
    if isinstance(feature, NominalFeature):
        return Categories(feature, case_sensitive=case_sensitive)
    return Quantities(feature)


class Quantities:
    """For a column of numbers or of dates."""

    def __init__(self, feature: NumericFeature) -> None:
        self._dates, self._reading = feature.dates, feature.reading
        self._parse = days_in if feature.dates else number_in
        changed = {old: self._parse(new, AS_NAMED) for old, new in self._reading.values.items()}
        # The texts that do not mean what they say, and the same for numbers or days.
        self.words = {old: NO_MEANING if new is None else new for old, new in changed.items()}
        for word in (*self._reading.missing, *USUAL_MISSING):
            self.words.setdefault(word, UNKNOWN)
        self.numbers: dict[float, float] = {}
        for word, meaning in self.words.items():
            if (number := self._parse(word, self._reading)) is not None:
                self.numbers.setdefault(number, meaning)
        for word, meaning in self.words.items():
            if not self._dates and (number := stored_truth(word)) is not None:
                self.numbers.setdefault(float(number), meaning)

    def of(self, cell: object) -> float:
        if isinstance(cell, bool | np.bool_):
            meanings = (each for word, each in self.words.items() if truth_in(word) == cell)
            return next(meanings, NO_MEANING)
        if isinstance(cell, date):
            days = to_days(cell)
            return self.numbers.get(days, days) if self._dates else NO_MEANING
        if isinstance(cell, Real | Decimal):
            if self._dates:  # A loader takes 20201231 for a number.
                text = cell_text(float(cell), None)
                is_readable = self._reading.date_forms or text in self.words
                return self.of(text) if is_readable else NO_MEANING
            return float(self.of_numbers(np.array([cell], np.float64))[0])
        if not isinstance(cell, str):
            return NO_MEANING
        if (text := composed(cell.strip())) in self.words:
            return self.words[text]
        if (number := self._parse(text, self._reading)) is None:
            return NO_MEANING
        return number if self._dates else self.numbers.get(number, number)

    def of_numbers(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        """As `of`, for a column that is not of dates. An infinity is beyond every threshold."""
        largest = np.finfo(np.float64).max
        numbers = (shortened(numbers) if self._reading.single else numbers).clip(-largest, largest)
        meanings = numbers.copy()
        for number, meaning in self.numbers.items():
            meanings[numbers == number] = meaning
        return meanings


class Categories:
    """Finds the category that a cell was, before a loader made 1 of "01", or True of "TRUE"."""

    def __init__(self, feature: NominalFeature, *, case_sensitive: bool = False) -> None:
        self._feature, reading = feature, feature.reading
        self._spell = speller(() if case_sensitive or reading.case_sensitive else feature.values)
        self._own = {value: float(position) for position, value in enumerate(feature.values)}
        self._codes = {old: self._own.get(new, NO_MEANING) for old, new in reading.values.items()}
        for word in reading.missing:
            self._codes.setdefault(word, UNKNOWN)
        self._by_key = _grouped(self._codes, self._code_key)
        self.texts = dict.fromkeys(USUAL_MISSING, UNKNOWN) | self._own | self._codes
        self.by_value = cache(self._by_value)

    def of(self, cell: object) -> float:
        if isinstance(cell, bool | np.bool_):
            return self._matching(cell, bool(cell), _truth_or_bit)
        if isinstance(cell, Real | Decimal):
            plain = cell
            if self._feature.reading.single and isinstance(cell, float):
                plain = shortest(cell)
            return self._matching(cell, Decimal(str(plain)), self.exact_number)
        if isinstance(cell, date):
            return self._matching(cell, to_days(cell), _days)
        text = composed(str(cell).strip())
        if (found := self.texts.get(str(cell), self.texts.get(text))) is not None:
            return found
        if codes := self._by_key.get(self._code_key(text)):
            return self._codes[codes[0]]
        return self.texts.get(self._spell(text), NO_MEANING)

    def exact_number(self, text: str) -> Decimal | None:
        """Long codes differ in digits that a double does not keep."""
        if (bit := stored_truth(text)) is not None:
            return Decimal(bit)
        if number_in(text, self._feature.reading) is None:
            return None
        return Decimal(text.replace("−", "-").replace(self._feature.reading.decimal, "."))

    def _code_key(self, text: str) -> str:
        return code_key(text, self._feature.reading.decimal)

    def _by_value(self, read: Callable[[str], object]) -> dict[object, list[str]]:
        """For each value that `read` finds, one text for each meaning that it could have."""
        # A code hides a category of the same value, as it does in the reader.
        found = _grouped(self._own, read) | _grouped(self._codes, read)
        return {value: _one_of_each(texts, self.texts) for value, texts in found.items()}

    def _matching(self, cell: object, value: object, read: Callable[[str], object]) -> float:
        name, known = self._feature.name, self.by_value(read)
        as_text = f"Give the column as text, as with pandas.read_csv(..., dtype={{{name!r}: str}})."
        if value not in known:
            if any(math.isfinite(self.texts[texts[0]]) for texts in known.values()):
                return NO_MEANING
            raise DataError(
                f"Column {name!r} holds {cell!r}, but the categories that the model names are "
                f"of another kind, such as {self._feature.values[0]!r}.",
                fix=as_text,
            )
        first, *others = known[value]
        if others:
            raise DataError(
                f"In column {name!r}, {cell!r} could be the category {first!r} or {others[0]!r}.",
                fix=as_text,
            )
        return self.texts[first]


def _grouped(texts: Iterable[str], read: Callable[[str], object]) -> dict[object, list[str]]:
    found: dict[object, list[str]] = {}
    for text in texts:
        if (value := read(text)) is not None:
            found.setdefault(value, []).append(text)
    return found


def _one_of_each(texts: list[str], meanings: Mapping[str, float]) -> list[str]:
    return sorted({repr(meanings[text]): text for text in reversed(texts)}.values())


def _truth_or_bit(text: str) -> bool | None:
    return text == "1" if text in ("0", "1") else truth_in(text)


def _days(text: str) -> float | None:
    return days_in(text, AS_NAMED)

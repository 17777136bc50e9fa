"""SQL for the number or the date that a raw cell stands for."""

from collections.abc import Mapping

import numpy as np

from ppdt_core.days import SECONDS_PER_DAY
from ppdt_core.exports.sql.cells import NOT_A_NUMBER, Cell
from ppdt_core.exports.sql.dates import DIGITS, seconds_in
from ppdt_core.exports.sql.spelling import Kind, case, double, is_misread
from ppdt_core.model.raw_cells import special_cells, stray_float
from ppdt_core.model.schema import NumericFeature
from ppdt_core.tables.reading.columns import GROUP_MARKS
from ppdt_core.text import number_text


class QuantityReader:
    def __init__(self, cell: Cell, feature: NumericFeature) -> None:
        self._cell, self._feature, self._text = cell, feature, cell.text
        self._spelling, self._steps = cell.spelling, cell.steps
        self._special = special_cells(feature)
        self._words = dict.fromkeys(NOT_A_NUMBER) | self._special.words

    def value(self) -> str:
        """The number or a date's seconds, or NULL if it is missing. Other text stops the query."""
        return self._date() if self._feature.dates else self._number()

    def _number(self) -> str:
        spelling, feature, plain = self._spelling, self._feature, self._plain_text()
        number = spelling.cast(plain, Kind.NUMBER)
        is_number = f"{spelling.after(plain, DIGITS + '+-.eE')} = ''"
        if spelling.dialect.lenient_casts:
            # Only well-formed text equals a number. With AND, DuckDB could fail at the cast first.
            is_number = case([(is_number, f"{number} = {plain}")], "FALSE")
            misread = filter(is_misread, feature.edges.tolist())
            number = case(((_as_typed(each), double(each)) for each in misread), number, of=number)
        # A stored 1.234 has a decimal point, whatever a point means in text.
        stored = self._cell.stored_number(only_if_rounded=feature.reading.thousands != ".")
        if stored != "NULL":
            number = f"COALESCE({stored}, {number})"
            is_number = f"{stored} IS NOT NULL OR {is_number}"
        is_wrong = case(
            ((spelling.text(word), "FALSE") for word in self._words),
            f"NOT ({is_number})",
            of=self._text,
        )
        failure = spelling.failure(f"not a number in {feature.header}", self._text)
        number = self._steps.checked(number, is_wrong, failure, Kind.NUMBER)
        strays = filter(None, (stray_float(feature, edge) for edge in feature.edges.tolist()))
        numbers = {each: float(str(np.float32(each))) for each in strays} | self._special.numbers
        return self._with_codes(number, self._words, numbers)

    def _plain_text(self) -> str:
        """With an ASCII minus and a decimal point, and without marks that group its digits."""
        reading, text = self._feature.reading, self._spelling.text
        plain = f"REPLACE({self._text}, {text('−')}, '-')"
        if reading.thousands:
            for mark in GROUP_MARKS.get(reading.thousands, reading.thousands):
                plain = f"REPLACE({plain}, {text(mark)}, '!')"
        if reading.decimal == ",":
            plain = f"REPLACE({plain}, ',', '.')"
        plain = self._steps.named(plain, Kind.TEXT)
        if not reading.thousands:
            return plain
        is_grouped = f"{plain} || '.' LIKE '%!___.%'"
        return self._steps.named(
            case([(is_grouped, f"REPLACE({plain}, '!', '')")], plain), Kind.TEXT
        )

    def _date(self) -> str:
        seconds = seconds_in(self._text, self._feature, self._spelling, self._steps)
        words = {word: days and seconds_of(days) for word, days in self._words.items()}
        moments = self._special.numbers.items()
        return self._with_codes(
            seconds, words, {seconds_of(a): b and seconds_of(b) for a, b in moments}
        )

    def _with_codes(
        self, number: str, words: Mapping[str, float | None], numbers: Mapping[float, float | None]
    ) -> str:
        """`words` and `numbers` stand for another number, or with None for a missing value."""
        spelling = self._spelling

        def meant(value: float | None) -> str:
            return "NULL" if value is None else spelling.number(value)

        by_word = [(spelling.text(word), meant(value)) for word, value in words.items()]
        if not numbers:
            return self._steps.named(case(by_word, number, of=self._text))
        # What a word stands for is not looked up again.
        unless_word = case(((word, "NULL") for word, _ in by_word), number, of=self._text)
        number = self._steps.named(unless_word)
        by_number = ((double(each), meant(value)) for each, value in numbers.items())
        mapped = [(word, value) for word, value in by_word if value != "NULL"]
        return self._steps.named(case(mapped, case(by_number, number, of=number), of=self._text))


def _as_typed(number: float) -> str:
    """The shortest literal, which SQLite misreads just as it does a cell with that text."""
    digits = number_text(number)
    return digits if "e" in digits else f"{digits}e0"


def seconds_of(days: float) -> float:
    return float(round(days * SECONDS_PER_DAY))

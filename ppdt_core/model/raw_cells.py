"""A column's reading as plain lists of cells, for engines that can only compare."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ppdt_core.model.meanings import Categories, Quantities, shortest, truth_in, widened
from ppdt_core.model.schema import NominalFeature, NumericFeature
from ppdt_core.text import number_text

_EXACT_IN_A_DOUBLE = 2**53
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class RawCells(NamedTuple):
    """The cells that are one category, as text and as what a loader may have made of that."""

    texts: tuple[str, ...]  # without spaces around them. An empty one also stands for NULL.
    numbers: tuple[float, ...]
    truths: tuple[bool, ...]

    def spellings(self, of_double: Callable[[float], str] = repr) -> tuple[str, ...]:
        """The texts, and the usual ways to write the numbers and the booleans."""
        numbers = (write(each) for each in self.numbers for write in (number_text, repr, of_double))
        truths = (word for each in self.truths for word in (str(each).lower(), str(each)))
        return tuple(dict.fromkeys([*self.texts, *numbers, *truths]))


class SpecialCells(NamedTuple):
    """The cells of an ordered column that do not mean what they say. None stands for missing."""

    words: dict[str, float | None]  # The empty one also stands for NULL.
    numbers: dict[float, float | None]  # in a column of dates, days


def cells_by_category(feature: NominalFeature) -> dict[str, RawCells]:
    """No cell is under two categories, and any that is under none is missing."""
    meanings = Categories(feature)
    places = range(len(feature.values))
    texts: list[list[str]] = [[] for _ in places]
    numbers: list[list[float]] = [[] for _ in places]
    truths: list[list[bool]] = [[] for _ in places]
    known = {text: int(place) for text, place in meanings.texts.items() if math.isfinite(place)}
    for text, place in known.items():
        others = {unicodedata.normalize("NFD", text), text.replace("\n", "\r\n")}
        if _DAY.fullmatch(text):  # as a database without dates holds a timestamp
            others.add(f"{text} 00:00:00")
        texts[place] += [text, *sorted(others - meanings.texts.keys())]

    # A loader leaves a column as text if it has a word. There, 7 is not the category 007.
    with_number = {known[text] for text in known if meanings.exact_number(text) is not None}
    has_words = len(with_number) < len(set(known.values()))
    for text, *rivals in meanings.by_value(meanings.exact_number).values():
        number = float(meanings.exact_number(text) or 0)
        is_usual = text in (number_text(number), repr(number))
        if text not in known or rivals or abs(number) >= _EXACT_IN_A_DOUBLE:
            continue
        if is_usual or not has_words:
            twin = widened(number) if feature.reading.single else number
            numbers[known[text]] += dict.fromkeys([number, twin])
    if {known[text] for text in known if truth_in(text) is not None} == set(known.values()):
        for text, *rivals in meanings.by_value(truth_in).values():
            if text in known and not rivals:
                truths[known[text]].append(bool(truth_in(text)))
    return {
        value: RawCells(tuple(texts[place]), tuple(numbers[place]), tuple(truths[place]))
        for place, value in enumerate(feature.values)
    }


def spellings_by_category(
    feature: NominalFeature, of_double: Callable[[float], str] = repr
) -> dict[str, tuple[str, ...]]:
    """For an engine that turns every cell into text. A text's own meaning comes first."""
    cells, taken = cells_by_category(feature), Categories(feature).texts
    uses = Counter(text for each in cells.values() for text in each.spellings(of_double))
    return {
        value: tuple(
            text
            for text in each.spellings(of_double)
            if text in each.texts or (uses[text] == 1 and text not in taken)
        )
        for value, each in cells.items()
    }


def special_cells(feature: NumericFeature) -> SpecialCells:
    meanings = Quantities(feature)
    words, numbers = dict(meanings.words), dict(meanings.numbers)
    for word, meaning in meanings.words.items():
        if (truth := truth_in(word)) is not None:  # as an engine writes a boolean
            words.setdefault(str(truth).lower(), meaning)
    if feature.reading.single:
        for number, meaning in meanings.numbers.items():
            if shortest(twin := widened(number)) == number:
                numbers[twin] = meaning
    return SpecialCells(
        {word: _or_none(each) for word, each in words.items() if not math.isinf(each)},
        {number: _or_none(each) for number, each in numbers.items() if not math.isinf(each)},
    )


def stray_float(feature: NumericFeature, threshold: float) -> float | None:
    """The 4-byte float, if any, that lies on the other side of the threshold than its decimal."""
    twin = widened(threshold)
    if not feature.reading.single or math.isinf(twin):
        return None
    return twin if (twin <= threshold) != (shortest(twin) <= threshold) else None


def _or_none(meaning: float) -> float | None:
    return None if math.isnan(meaning) else meaning

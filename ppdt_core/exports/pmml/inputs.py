"""A raw column, and the derived fields that treat its cells as training did."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from xml.etree.ElementTree import Element

from ppdt_core.days import SECONDS_PER_DAY
from ppdt_core.exports.pmml.dates import as_digits, seconds_of
from ppdt_core.exports.pmml.elements import apply, cell, ref, tag
from ppdt_core.model.meanings import shortest
from ppdt_core.model.raw_cells import special_cells, spellings_by_category, stray_float
from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature
from ppdt_core.tables.reading.codes import whole_number
from ppdt_core.tables.reading.columns import grouping
from ppdt_core.tables.reading.replay import number_in

_SPACES = "[\\s\u00a0\u202f\u3000]*"
_ONLY_DIGITS = re.compile("(%[Yymd])+")
_TYPES = {"string": "categorical", "double": "continuous"}


class Input:
    """An evaluator turns any cell of a text field into text, such as true or 1.0."""

    def __init__(self, feature: Feature, fresh: Callable[[str], str]) -> None:
        self._feature, self._fresh = feature, fresh
        self.derived: list[Element] = []
        self.data_fields: list[Element] = []
        # The field that the tests read: a category, a number, or a date's seconds since 1970.
        self.tested = (
            self._category(feature) if isinstance(feature, NominalFeature) else self._order(feature)
        )

    def _category(self, feature: NominalFeature) -> str:
        spellings = spellings_by_category(feature, _as_java_writes)
        # A category's own text comes last, and so wins over another's that was only trimmed.
        categories = {text.strip(): name for name, each in spellings.items() for text in each}
        categories |= {text: name for name, each in spellings.items() for text in each}
        text = self._text()
        reading, whole = feature.reading, whole_number(feature.reading.decimal)
        codes = {old: match[1] for old in reading.values if (match := re.fullmatch(whole, old))}
        if codes:
            # A code that is a whole number also matches with zeros after the mark, as in 2,00.
            for old, key in codes.items():
                if reading.values[old] in spellings:
                    categories.setdefault(key, reading.values[old])
            is_exact = _is_in(text, [*categories, *reading.missing, *reading.values])
            bare = apply("if", is_exact, ref(text), apply("replace", ref(text), f"^{whole}$", "$1"))
            code = self._derive("code", bare, "string")
            either = apply("if", _is_in(code, codes.values()), ref(code), ref(text))
            text = self._derive("spelling", either, "string")
        return self._derive("category", _looked_up(text, categories, "string"), "string")

    def _order(self, feature: NumericFeature) -> str:
        reading, (words, numbers) = feature.reading, special_cells(feature)
        words = {"NaN": None} | words
        if feature.dates:
            return self._time(feature, words, numbers)
        for threshold in feature.edges.tolist():
            if (stray := stray_float(feature, threshold)) is not None:
                numbers.setdefault(stray, shortest(stray))
        words = {word: each for word, each in words.items() if number_in(word, reading) is None}
        has_marks = reading.decimal != "." or reading.thousands is not None
        if not has_marks and all(each is None for each in words.values()):
            raw = self._raw("double", missing=list(words))
            if not numbers:
                return raw
            return self._derive("number", _replaced(raw, numbers, ref(raw)), "double")

        text = self._text()
        plain = apply("replace", ref(text), "−", "-")
        if reading.thousands:
            mark, grouped = grouping(reading.thousands)
            bare = apply("replace", plain, rf"{mark}(\d)", "$1")
            plain = apply("if", apply("matches", ref(text), f"^{grouped}$"), bare, plain)
        if reading.decimal == ",":
            plain = apply("replace", plain, ",", ".")
        return self._meaning("number", text, plain, words, numbers)

    def _time(
        self,
        feature: NumericFeature,
        words: Mapping[str, float | None],
        days: Mapping[float, float | None],
    ) -> str:
        text = self._text(digits=any(map(_ONLY_DIGITS.fullmatch, feature.reading.date_forms)))
        # An evaluator may work out every field, so a word gets some date in its place.
        dated = self._derive(
            "date", apply("if", _is_in(text, words), "1970-01-01", ref(text)), "string"
        )
        return self._meaning(
            "time",
            text,
            seconds_of(feature, ref(dated), self._derive),
            {word: _seconds(each) for word, each in words.items()},
            {_seconds(day) or 0.0: _seconds(each) for day, each in days.items()},
        )

    def _meaning(
        self,
        role: str,
        text: str,
        parsed: Element,
        words: Mapping[str, float | None],
        numbers: Mapping[float, float | None],
    ) -> str:
        """`parsed` is the number of a `text` that is none of the `words`."""
        number = self._derive(
            "parsed", apply("if", apply("not", _is_in(text, words)), parsed), "double"
        )
        meaning = _replaced(text, words, _replaced(number, numbers, ref(number)))
        return self._derive(role, meaning, "double")

    def _raw(self, kind: str, missing: Sequence[str] = ()) -> str:
        """An evaluator takes a field that the table lacks for missing, so both headers are read."""
        first, *others = headers_of(self._feature)
        for name in (first, *others):
            values = (tag("Value", value=word, property="missing") for word in missing)
            self.data_fields.append(_field("DataField", name, kind, *values))
        if not others:
            return first
        either = apply("if", apply("isMissing", ref(first)), ref(others[0]), ref(first))
        return self._derive("cell", either, kind)

    def _text(self, *, digits: bool = False) -> str:
        """The cell without spaces around it. With `digits` it is a date that may be a number."""
        raw = ref(self._raw("string"))
        trimmed = apply("replace", raw, rf"^{_SPACES}([\s\S]*?){_SPACES}$", "$1")
        text = apply("if", apply("isNotMissing", raw), as_digits(trimmed) if digits else trimmed)
        return self._derive("text", text, "string")

    def _derive(self, role: str, formula: Element, kind: str) -> str:
        name = self._fresh(f"{role}({self._feature.name})")
        self.derived.append(_field("DerivedField", name, kind, formula))
        return name


def headers_of(feature: Feature) -> list[str]:
    return [feature.header, *filter(None, [feature.reading.padded_header])]


def _field(form: str, name: str, kind: str, *content: Element) -> Element:
    return tag(form, *content, name=name, optype=_TYPES[kind], dataType=kind)


_Meanings = Mapping[str, str] | Mapping[str, float | None] | Mapping[float, float | None]


def _looked_up(field: str, meanings: _Meanings, kind: str) -> Element:
    """It is missing for any other cell."""
    rows = [
        tag("row", cell("cell", old), cell("meaning", new))
        for old, new in meanings.items()
        if new is not None
    ]
    pair = tag("FieldColumnPair", field=field, column="cell")
    found = tag("MapValues", pair, tag("InlineTable", *rows), outputColumn="meaning", dataType=kind)
    for old, new in meanings.items():
        if old == "" and new is not None:  # A loader leaves no value where a cell is blank.
            found.set("mapMissingTo", _written(new))
    return found


def _is_in(field: str, cells: Iterable[str | float]) -> Element:
    """Also true of a missing value. The cells are not constants, which PyPMML can misread."""
    flags = _looked_up(field, dict.fromkeys(map(_written, cells), "1"), "double")
    flags.attrib |= {"defaultValue": "0", "mapMissingTo": "1"}
    return apply("equal", flags, 1)


def _replaced(field: str, meanings: _Meanings, otherwise: Element) -> Element:
    if not meanings:
        return otherwise
    is_ordinary = apply("not", _is_in(field, meanings))
    if all(each is None for each in meanings.values()):
        return apply("if", is_ordinary, otherwise)  # or else missing
    return apply("if", is_ordinary, otherwise, _looked_up(field, meanings, "double"))


def _written(value: str | float) -> str:
    return value if isinstance(value, str) else repr(value)


def _seconds(days: float | None) -> float | None:
    return None if days is None else float(round(days * SECONDS_PER_DAY))


def _as_java_writes(number: float) -> str:
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, exponent = f"{Decimal(repr(number)).normalize():E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"

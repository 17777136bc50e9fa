"""Dates as text, turned into seconds since 1970.

A column may hold dates, times and offsets, and not every evaluator has PMML's types for those. So
regular expressions rewrite each form as its parts between semicolons, and arithmetic does the rest.
"""

import re
from collections.abc import Callable
from xml.etree.ElementTree import Element

from ppdt_core.days import SECONDS_PER_DAY
from ppdt_core.errors import ConfigError
from ppdt_core.exports.pmml.elements import apply, ref
from ppdt_core.model.schema import Feature

# It adds a derived field with this role, formula and type, and gives the field's name.
Derive = Callable[[str, Element, str], str]

_UNREAD = "not a date: "  # Text that no form matches keeps this, and fails as a number.
_PARTS = ("year", "month", "day", "hour", "minute", "second", "noon", "sign", "hours", "minutes")
_OFFSET = r"(?:z|([-+])(\d\d):?(\d\d)?)"
_ISO = (
    rf"(\d{{4}})-(\d\d)-(\d\d)(?:[ t](\d\d):(\d\d)(?::(\d\d)(?:\.\d+)?)?{_OFFSET}?)?",
    tuple(part for part in _PARTS if part != "noon"),
)
# For each of strptime's directives, its regular expression and the parts that its groups hold.
_DIRECTIVES: dict[str, tuple[str, tuple[str, ...]]] = {
    "%Y": (r"(\d{4})", ("year",)),
    "%y": (r"(\d\d)", ("short year",)),
    "%m": (r"(1[0-2]|0?[1-9])", ("month",)),
    "%d": (r"(3[01]|[12]\d|0?[1-9])", ("day",)),
    "%M": (r"([0-5]?\d)", ("minute",)),
    "%S": (r"([0-5]?\d)", ("second",)),
    "%p": (r"([ap])\.?m\.?", ("noon",)),
    "%z": (_OFFSET, ("sign", "hours", "minutes")),
    "%f": (r"\d+", ()),
    "%%": ("%", ()),
    **dict.fromkeys(("%H", "%I"), (r"(2[0-3]|[01]?\d)", ("hour",))),
    **dict.fromkeys(("%b", "%B"), ("([a-z]{3})[a-z]*", ("month",))),
    **dict.fromkeys(("%a", "%A", "%Z"), ("[a-z]+", ())),
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SHORT_YEARS = 10_000  # are written from here on, which no full year reaches
_DAYS_BEFORE_1970 = 719_469  # from the last day of February in the year 0


def seconds_of(feature: Feature, text: Element, derive: Derive) -> Element:
    """`text` has no spaces around it."""
    forms, first_year = feature.reading.date_forms, feature.reading.first_year
    directives = "".join(forms)
    text = apply("replace", apply("lowercase", text), "^", _UNREAD)
    for pattern, groups in (*(_pattern(feature, form) for form in forms), _ISO):
        text = apply("replace", text, f"^{_UNREAD}{pattern}$", _template(groups))
    if "%b" in directives.lower():
        for number, name in enumerate(_MONTHS, start=1):
            text = apply("replace", text, f";{name};", f";{number};")
    parts = derive("parts", text, "string")

    def part(name: str) -> Element:
        pattern = rf"^;(?:[^;]*;){{{_PARTS.index(name)}}}([^;]*).*$"
        return ref(derive(name, apply("replace", ref(parts), pattern, "0$1"), "double"))

    def has(pattern: str) -> Element:
        return apply("matches", ref(parts), pattern)

    year, hour = part("year"), part("hour")
    if first_year is not None:
        centuries = apply("floor", apply("/", apply("-", year, first_year), 100))
        full = apply("-", year, apply("*", centuries, 100))
        year = apply("if", apply("greaterOrEqual", year, _SHORT_YEARS), full, year)
    if "%p" in directives:
        on_the_dial = apply("if", apply("equal", hour, 12), 0, hour)
        afternoon = apply("if", has(";p;"), apply("+", on_the_dial, 12), hour)
        hour = apply("if", has(";a;"), on_the_dial, afternoon)
    # A year that starts in March has its leap day at the end.
    months = ref(derive("months", _sum((year, 12), (part("month"), 1), plus=-3), "double"))
    years = ref(derive("years", _whole(months, 12), "double"))
    month = _sum((months, 1), (years, -12))
    days = _sum(
        (years, 365),
        (_whole(years, 4), 1),
        (_whole(years, 100), -1),
        (_whole(years, 400), 1),
        (_whole(_sum((month, 153), plus=2), 5), 1),
        (part("day"), 1),
        plus=-_DAYS_BEFORE_1970,
    )
    offset = _sum((part("hours"), 3600), (part("minutes"), 60))
    return _sum(
        (days, SECONDS_PER_DAY),
        (hour, 3600),
        (part("minute"), 60),
        (part("second"), 1),
        (apply("*", offset, apply("if", has(";-;"), 1, -1)), 1),
    )


def as_digits(text: Element) -> Element:
    """For dates such as 20200229 in a column of doubles, which Java writes as 2.0200229E7."""
    text = apply("replace", text, r"^(\d)\.(\d+)E7$", "$1$2 0000000")
    text = apply("replace", text, r"^(\d+) (0{7})$", "$1$2 cut")
    return apply("replace", text, r"^(\d{8})0* cut$|^(\d+)\.0$", "$1$2")


def _pattern(feature: Feature, form: str) -> tuple[str, tuple[str, ...]]:
    pattern, groups = "", list[str]()
    for token in re.findall(r"%.?|\s+|.", form, re.DOTALL):
        if token in _DIRECTIVES:
            pattern += _DIRECTIVES[token][0]
            groups += _DIRECTIVES[token][1]
        elif token.startswith("%"):
            raise ConfigError(
                f"The dates of column {feature.name!r} have the form {form!r}, and PMML cannot "
                f"read its {token}.",
                fix="Give the evaluator ISO dates and the model's own names and values, and "
                "export with --clean.",
            )
        elif token.isspace():
            pattern += r"\s+"
        else:
            pattern += rf"\{token}" if token in r"\.?*+{}()[]|^$" else token.lower()
    return pattern, tuple(groups)


def _template(groups: tuple[str, ...]) -> str:
    found = {"day": "1"} | {name: f"${number}" for number, name in enumerate(groups, start=1)}
    if "short year" in found:
        found["year"] = f"{_SHORT_YEARS // 100}{found['short year']}"
    return "".join(f";{found.get(part, '')}" for part in _PARTS)


def _whole(number: Element, divisor: int) -> Element:
    return apply("floor", apply("/", number, divisor))


def _sum(*terms: tuple[Element, int], plus: int = 0) -> Element:
    """Each term is multiplied by its factor."""
    scaled = (term if factor == 1 else apply("*", term, factor) for term, factor in terms)
    return apply("sum", *scaled, plus)

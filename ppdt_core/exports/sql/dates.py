"""A date's text as whole seconds since 1970 in UTC, by arithmetic that every database has.

The databases' own functions will not do. SQLite has none for a form such as 29/02/2020, and the
others drop an offset from UTC, or take a time without one to be in the session's zone.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from string import ascii_lowercase
from typing import NamedTuple

from ppdt_core.days import SECONDS_PER_DAY
from ppdt_core.errors import ConfigError
from ppdt_core.exports.sql.spelling import Kind, Spelling, case
from ppdt_core.exports.sql.steps import Steps
from ppdt_core.model.schema import NumericFeature

DIGITS = "0123456789"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# By strptime's letter: the fewest and the most digits.
_DIGIT_FIELDS = {"Y": (4, 4), "y": (2, 2), "f": (1, 9)} | dict.fromkeys("mdHIMS", (1, 2))
_WORD_FIELDS = "aAbBp"
_ZONE = re.compile(r"\s*(%[zZ])+$")
_DAYS_BEFORE_1970 = 719_469  # from the last day of February in the year 0


class _Parts(NamedTuple):
    """SQL for what one form reads in the text. The numbers are valid only if it `fits`."""

    fits: str
    year: str
    month: str
    day: str
    clock: str  # seconds since midnight in UTC, which an offset can take into another day


def seconds_in(text: str, feature: NumericFeature, spelling: Spelling, steps: Steps) -> str:
    """It stops the query if the text is neither in ISO form nor in one that training met."""
    reader = _Reader(text, feature, spelling, steps)
    forms = [*map(reader.in_form, feature.reading.date_forms), reader.in_iso_form()]
    chosen = steps.named(case((form.fits, str(n)) for n, form in enumerate(forms)))
    year, month, day, clock = (
        steps.named(case(((str(n), part) for n, part in enumerate(parts)), of=chosen))
        for parts in list(zip(*forms, strict=True))[1:]
    )
    # In a year that starts in March, the leap day comes last and the months' lengths repeat.
    years = f"FLOOR(({year} * 12 + {month} - 3) / 12)"
    months = f"({month} - 3 + 12 * ({year} - {years}))"
    days = (
        f"{years} * 365 + FLOOR({years} / 4) - FLOOR({years} / 100) + FLOOR({years} / 400)"
        f" + FLOOR((153 * {months} + 2) / 5) + {day} - {_DAYS_BEFORE_1970}"
    )
    is_date = f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND 31"
    failure = spelling.failure(f"not a date of a known form in {feature.header}", text)
    return case([(is_date, f"({days}) * {SECONDS_PER_DAY} + {clock}")], failure)


class _Reader:
    def __init__(
        self, text: str, feature: NumericFeature, spelling: Spelling, steps: Steps
    ) -> None:
        self._text, self._feature, self._spelling, self._steps = text, feature, spelling, steps

    def in_iso_form(self) -> _Parts:
        """Every database casts its dates and timestamps to this form."""
        text, after = self._text, self._spelling.after

        def digits(start: int, length: int = 2) -> str:
            return self._number(f"SUBSTR({text}, {start}, {length})")

        has_zone, offset = self._zone(after(f"SUBSTR({text}, 17)", DIGITS + ":.,"))
        has_time = f"SUBSTR({text}, 11, 6) LIKE '___:__'"
        fits = (
            f"SUBSTR({text}, 1, 10) LIKE '____-__-__'"
            f" AND {after(f'SUBSTR({text}, 1, 16)', DIGITS + '-: Tt')} = ''"
            f" AND (LENGTH({text}) = 10 OR {has_time} AND {has_zone})"
        )
        second = case([(f"SUBSTR({text}, 17, 1) = ':'", digits(18))], "0")
        clock = f"{digits(12)} * 3600 + {digits(15)} * 60 + {second} - {offset}"
        return _Parts(fits, digits(1, 4), digits(6), digits(9), case([(has_time, clock)], "0"))

    def in_form(self, form: str) -> _Parts:
        """`form` is a pattern of strptime."""
        self._require_unlike_iso(form)
        fields: dict[str, str] = {}
        checks: list[str] = []
        rest = f"LOWER({self._text})"
        for letter, is_packed, separator in self._fields_of(form):
            if letter:
                rest = self._steps.named(rest, Kind.TEXT)
                fields[letter], check, rest = self._first_field(rest, letter, is_packed)
                checks.append(check)
            # Letters go apart from the rest, or the "nd " of "2nd November" would take the N too.
            for is_word, run in groupby(separator, str.isalpha):
                rest = self._spelling.after(rest, "".join(run) + ("" if is_word else " "))
        if _ZONE.search(form):
            has_zone, offset = self._zone(rest)
        else:
            # pandas makes floats of dates such as 20200229, if some are missing.
            has_zone, offset = f"{rest} IN ('', '.0')", "0"
        day = self._number(fields["d"]) if "d" in fields else "1"
        clock = f"{self._clock(fields)} - {offset}"
        fits = " AND ".join([*checks, has_zone])
        return _Parts(fits, self._year(fields), self._month(fields), day, clock)

    def _fields_of(self, form: str) -> Iterator[tuple[str, bool, str]]:
        """Each field's letter, whether digits follow it at once, and the text that follows it."""
        start, *rest = re.split("%(.)", _ZONE.sub("", form))
        letters, separators = rest[::2], rest[1::2]
        unknown = [each for each in letters if each not in (*_DIGIT_FIELDS, *_WORD_FIELDS)]
        if unknown or set(DIGITS) & set("".join([start, *separators])):
            raise self._refusal(form, "SQL cannot read")
        yield "", False, start.lower()
        for letter, separator, then in zip(letters, separators, [*letters[1:], ""], strict=True):
            yield letter, not separator and then in _DIGIT_FIELDS, separator.lower()

    def _first_field(self, text: str, letter: str, is_packed: bool) -> tuple[str, str, str]:
        """The field at the start of the text, whether it is well-formed, and the text after it."""
        after = self._spelling.after
        if letter in _WORD_FIELDS:
            rest = after(text, ascii_lowercase + ".")
            if letter == "p":
                return f"SUBSTR({text}, 1, 1)", f"SUBSTR({text}, 1, 1) IN ('a', 'p')", rest
            return f"SUBSTR({text}, 1, 3)", f"LENGTH({text}) >= LENGTH({rest}) + 3", rest
        fewest, most = _DIGIT_FIELDS[letter]
        rest = after(text, DIGITS)
        length = f"LENGTH({text}) - LENGTH({rest})"
        if is_packed:
            return f"SUBSTR({text}, 1, {most})", f"{length} > {most}", f"SUBSTR({text}, {most + 1})"
        return f"SUBSTR({text}, 1, {length})", f"{length} BETWEEN {fewest} AND {most}", rest

    def _year(self, fields: dict[str, str]) -> str:
        if "Y" in fields:
            return self._number(fields["Y"])
        # Where training had no `first_year`, strptime's is 1969.
        centuries, first = divmod(self._feature.reading.first_year or 1969, 100)
        short = self._number(fields["y"])
        return f"{short} + {centuries * 100} + {case([(f'{short} < {first}', '100')], '0')}"

    def _month(self, fields: dict[str, str]) -> str:
        if "m" in fields:
            return self._number(fields["m"])
        numbers = ((f"'{name}'", str(n)) for n, name in enumerate(_MONTHS, start=1))
        # As a double, since some databases divide whole numbers without a fraction.
        return self._number(case(numbers, of=fields.get("b") or fields["B"]))

    def _clock(self, fields: dict[str, str]) -> str:
        units = {"H": 3600, "I": 3600, "M": 60, "S": 1}
        terms = [f"{self._number(fields[k])} * {units[k]}" for k in units if k in fields]
        if "I" in fields:
            terms.append(case([("'12'", "-43200")], "0", of=fields["I"]))
        if "I" in fields and "p" in fields:
            terms.append(case([("'p'", "43200")], "0", of=fields["p"]))
        return " + ".join(terms) or "0"

    def _zone(self, text: str) -> tuple[str, str]:
        """Whether the text is empty, UTC or an offset from it, and by how many seconds."""
        after = self._spelling.after
        bare = after(f"LOWER({text})", " zutcgm")
        # Then no offset reads as 0, and +02 as +020000.
        zone = self._steps.named(f"REPLACE({bare}, ':', '') || '0000000'", Kind.TEXT)
        hours, minutes, seconds = (self._number(f"SUBSTR({zone}, {n}, 2)") for n in (2, 4, 6))
        sign = case([("'-'", "-1")], "1", of=f"SUBSTR({zone}, 1, 1)")
        fits = (
            f"({zone} = '0000000' OR SUBSTR({zone}, 1, 1) IN ('+', '-')"
            f" AND LENGTH({zone}) IN (10, 12, 14) AND {after(f'SUBSTR({zone}, 2)', DIGITS)} = '')"
        )
        return fits, f"{sign} * ({hours} * 3600 + {minutes} * 60 + {seconds})"

    def _number(self, digits: str) -> str:
        return self._spelling.cast(digits, Kind.NUMBER)

    def _require_unlike_iso(self, form: str) -> None:
        for iso in ("2001-02-03", "2001-02-03 04:05:06"):
            with suppress(ValueError):
                if datetime.strptime(iso, form) != datetime.fromisoformat(iso):
                    raise self._refusal(form, "SQL cannot tell from ISO dates")

    def _refusal(self, form: str, problem: str) -> ConfigError:
        return ConfigError(
            f"Column {self._feature.header!r} held dates in the form {form}, which {problem}.",
            fix="Store them as dates or ISO text, and train again. Or predict in Python.",
        )

"""The ways that people write one date.

These are all dates: 2020-12-31, 2020/12/31, 31/12/2020, 12/31/2020, 31.12.2020, 31 Dec 2020,
31DEC2020, December 31st, 2020, and 2020年12月31日. A time may follow, even after a colon as SAS
writes it. Times are cut to whole seconds, and moved to UTC if they have an offset.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from ppdt_core.days import to_days

# Not the calendar module's names, which follow the locale.
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_NAMES.split(), start=1)
    for length in (3, 4, None)
}

_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?,?\s+)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:[T:]|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d+))?)?"
    r"(?:\s*(?P<noon>(?P<half>[ap])\.?m\.?))?"
    r"\s*(?:Z|UTC|GMT)?(?P<offset>(?P<sign>[-+])(?P<hours>[01]\d)(?::?(?P<minutes>[0-5]\d))?)?)?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?")
_ANY_DIGIT = str.maketrans("123456789", "0" * 9)


def _form(date: str) -> re.Pattern[str]:
    return re.compile(_WEEKDAY + date + _TIME, re.IGNORECASE)


# With points or dashes, a short year needs a padded day and month: 1.2.10 is a version.
_SWAPPABLE = _form(
    r"(?=\d\d?/|\d\d.\d\d.|\d\d?.\d\d?.\d{4})"
    rf"(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?{_YEAR}"
)
_FORMS = (
    _form(r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3,9})(?P=mark)(?P<day>\d\d?)"),
    _form(r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]"),
    _SWAPPABLE,
    _form(rf"{_DAY}[-/\s]?{_NAME},?[-/\s]?{_YEAR}"),
    _form(rf"{_NAME}[-/\s]{_DAY}(?:,\s*|[-/\s]){_YEAR}"),
)


class Reading(NamedTuple):
    """Days since 1970 under each order of day and month, or None if there is no such date."""

    day_first: float | None
    month_first: float | None
    short_year: bool = False


def read_date(text: str, date_format: str | None, first_year: int | None = None) -> Reading | None:
    """None if the text is no date in either order. Two-digit years count from `first_year`."""
    if date_format and (days := read_in_format(text, date_format, first_year)) is not None:
        return Reading(days, days)
    for form in _FORMS:
        if found := form.fullmatch(text):
            day, month = found["day"], found["month"]
            short = len(found["year"]) == 2
            year = _full_year(int(found["year"]), first_year or 2000) if short else found["year"]
            one = _moment(found, int(year), day, month)
            other = _moment(found, int(year), month, day) if form is _SWAPPABLE else one
            if one is not None or other is not None:
                return Reading(one, other, short_year=short and first_year is None)
    return None


def read_in_format(text: str, date_format: str, first_year: int | None) -> float | None:
    with suppress(ValueError, OverflowError, re.error):
        moment = datetime.strptime(text, date_format)
        if first_year is not None and "%y" in date_format:
            moment = moment.replace(year=_full_year(moment.year, first_year))
        # Overflows if the offset moves it out of the years that can be printed.
        return to_days(moment.astimezone(UTC) if moment.tzinfo else moment)
    return None


def forms_of(texts: Iterable[str], date_format: str | None, *, day_first: bool) -> tuple[str, ...]:
    """The strptime formats of these dates. ISO has none."""
    found = set()
    for text in {text.translate(_ANY_DIGIT): text for text in texts}.values():
        if date_format and read_in_format(text, date_format, None) is not None:
            found.add(date_format)
        elif not _ISO.fullmatch(text):
            matches = filter(None, (form.fullmatch(text) for form in _FORMS))
            found.update(_format_of(match, day_first=day_first) for match in islice(matches, 1))
    return tuple(sorted(found))


def _format_of(found: re.Match[str], *, day_first: bool) -> str:
    """The matched text, with a directive in place of each of its parts."""
    month = "%m" if found["month"].isdigit() else "%b" if len(found["month"]) == 3 else "%B"
    day, month = ("%m", "%d") if found.re is _SWAPPABLE and not day_first else ("%d", month)
    directives = {
        "weekday": "%a" if len(found["weekday"] or "") == 3 else "%A",
        "day": day,
        "month": month,
        "year": "%y" if len(found["year"]) == 2 else "%Y",
        "hour": "%I" if found["half"] else "%H",
        "minute": "%M",
        "second": "%S",
        "fraction": "%f",
        "noon": "%p",
        "offset": "%z",
    }
    text = found.string
    for part in sorted(filter(found.group, directives), key=found.start, reverse=True):
        text = text[: found.start(part)] + directives[part] + text[found.end(part) :]
    return " ".join(text.split())


def _full_year(year: int, first_year: int) -> int:
    return first_year + (year - first_year) % 100


def _moment(found: re.Match[str], year: int, day: str, month: str) -> float | None:
    hour, minute, second, hours, minutes = (
        int(part or 0) for part in found.group("hour", "minute", "second", "hours", "minutes")
    )
    if found["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    try:
        number = _MONTHS.get(month.lower()) or int(month)
        moment = datetime(year, number, int(day), hour, minute, second)
        if found["sign"]:
            moment -= timedelta(hours=hours, minutes=minutes) * int(found["sign"] + "1")
    except (ValueError, OverflowError):
        return None
    return to_days(moment)

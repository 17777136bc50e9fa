"""The section of a report that ranks the columns by their importance."""

from collections.abc import Mapping
from typing import NamedTuple

from ppdt_core.exports.wording import percent
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section


class _Column(NamedTuple):
    name: str
    bar: float  # the bar's length, as a fraction of the longest
    share: str


def importance_section(shares: Mapping[str, float], meaning: str) -> Section:
    """`meaning` is a sentence that says what the columns have shares of."""
    largest = max(shares.values()) or 1
    columns = [_Column(name, share / largest, percent(share)) for name, share in shares.items()]
    body = View("sections/importance.html", meaning=meaning, columns=columns)
    return Section("Column importance", body)

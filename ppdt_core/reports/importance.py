"""The section of a report that ranks the columns, and their parties, by their importance."""

from typing import NamedTuple

from ppdt_core.exports.importance import Importance
from ppdt_core.exports.wording import percent
from ppdt_core.reports.rendering import View
from ppdt_core.reports.sections import Section


class _Column(NamedTuple):
    name: str
    party: str
    bar: float  # the bar's length, as a fraction of the longest
    share: str


def importance_section(importance: Importance, meaning: str) -> Section:
    """`meaning` is a sentence that says what the columns have shares of."""
    largest = importance.columns[0].share or 1
    columns = [
        _Column(each.column, each.party or "", each.share / largest, percent(each.share))
        for each in importance.columns
    ]
    parties = [f"{party} {percent(share)}" for party, share in importance.parties.items()]
    body = View("sections/importance.html", meaning=meaning, columns=columns, parties=parties)
    return Section("Column importance", body)

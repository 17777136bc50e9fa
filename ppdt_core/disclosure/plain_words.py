# TRANSITION: use row.plain and row.gravity.
from collections.abc import Iterable

from ppdt_core.disclosure.row import Audience, Disclosure
from ppdt_core.disclosure.row import Gravity as Gravity


def findings(listed: Iterable[Disclosure]) -> list[tuple[Audience, tuple[Gravity, str, None]]]:
    found = dict.fromkeys((row.audience, (row.gravity, row.plain, None)) for row in listed)
    return sorted(found, key=lambda each: each[1][0])

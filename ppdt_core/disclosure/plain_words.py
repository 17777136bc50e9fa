# TRANSITION: use row.plain and row.gravity.
from collections.abc import Iterable

from ppdt_core.disclosure.row import Audience, Disclosure, gravest_first
from ppdt_core.disclosure.row import Gravity as Gravity


def findings(listed: Iterable[Disclosure]) -> list[tuple[Audience, tuple[Gravity, str, None]]]:
    return [(row.audience, (row.gravity, row.plain, None)) for row in gravest_first(listed)]

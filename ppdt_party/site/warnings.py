"""What a steward should hear of this party's tables. The miner is told only how much there is."""

import re
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from ppdt_core.learning.options import Partition
from ppdt_core.tables.reading import read_date
from ppdt_core.tables.table import IdFormat, Table
from ppdt_core.tables.warnings import warnings_of
from ppdt_core.text import ordered_text

_DATES_TRIED = 50
_SETTLE = "Agree on a table.id_format with the other parties; `exact` says that it is as meant."
_MATCHING = "matches no ID that another party writes"
# The formats under which a spelling is a risk (None: not stated), the spelling, and the advice.
_RISKS: list[tuple[set[IdFormat | None], str, str]] = [
    (
        {None, IdFormat.NUMBER, IdFormat.DIGITS},
        r"\d[.,]\d+[eE]\+\d\d?",
        "is in scientific notation, as a spreadsheet shows a long number whose last digits it has "
        "dropped. Export the column again as text.",
    ),
    (
        {None, IdFormat.DIGITS},
        r"\d+\.0+",
        f"{_MATCHING} without the fraction. Set table.id_format to `number` at every party.",
    ),
    ({None}, r"0\d+", f"{_MATCHING} without its zeros, unless the format is `number`. {_SETTLE}"),
    (
        {None},
        r"(?=.*@).*[A-Z].*",
        f"{_MATCHING} in other letter case, unless the format is `email` or `caseless`. {_SETTLE}",
    ),
]
_found: WeakKeyDictionary[Table, dict[tuple[bool, bool], list[str]]] = WeakKeyDictionary()


def warnings_for(
    table: Table, partition: Partition | None, *, classifies: bool = True
) -> list[str]:
    """IDs matter only if they may be matched."""
    matched, known = partition is not Partition.HORIZONTAL, _found.setdefault(table, {})
    if (matched, classifies) not in known:
        about_ids = _about_ids(table) if matched else ()
        known[matched, classifies] = [*warnings_of(table, classifies=classifies), *about_ids]
    return known[matched, classifies]


def count_for_miner(me: str, key: str, warnings: Sequence[str]) -> list[str]:
    counted = "1 warning" if len(warnings) == 1 else f"{len(warnings):,} warnings"
    return [f"{me} has {counted} about its {key}, which its log names."] if warnings else []


def _is_date_in_other_form(text: str) -> bool:
    """Other than the one that dates have in typed sources."""
    date = read_date(text, None)
    return date is not None and text != ordered_text(date.day_first or 0, dates=True)


def _about_ids(table: Table) -> Iterator[str]:
    for column in table.ids:
        some = column.values[:_DATES_TRIED]
        if some and not column.date_spelling and all(map(_is_date_in_other_form, some)):
            yield (
                f"The IDs in {column.name!r} are dates written like {some[0][:40]!r}, but are "
                "compared as text. State the column as `date` under table.columns at every party."
            )
        lines = "\n".join(column.values)
        for formats, spelling, advice in _RISKS:
            if table.id_format in formats and (found := re.findall(f"(?m)^{spelling}$", lines)):
                yield (
                    f"{len(found):,} of the IDs in {column.name!r} are written like "
                    f"{found[0][:40]!r}, which {advice}"
                )

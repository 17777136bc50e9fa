"""Rewrites the catalogue's table in a page: `python -m ppdt_core.disclosure.docs_table PAGE`."""

import re
import sys
from pathlib import Path

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Audience, Disclosure

_HEADER = "| Who | Learns | When | In the ledger | In the code |\n"
_TABLE = re.compile(re.escape(_HEADER) + r"(\|.*\n)*")


def table() -> str:
    by_audience = sorted(catalogue.ROWS, key=lambda row: list(Audience).index(row.audience))
    return _HEADER + "| --- | --- | --- | --- | --- |\n" + "".join(map(_line, by_audience))


def with_table(page: str) -> str:
    """The page with its table brought up to date. The table is found by its header."""
    rewritten, found = _TABLE.subn(lambda _: table(), page)
    if found != 1:
        raise ValueError(f"the page must have one table with the header {_HEADER.strip()}")
    return rewritten


def _line(row: Disclosure) -> str:
    when = f"{row.when}. Also {row.or_when}" if row.or_when else str(row.when)
    name = f"`{catalogue.NAMES[row]}`" + (" (implied)" if row.implied else "")
    return f"| {row.audience.capitalize()} | {row.meaning} | {when} | `{row.topic}` | {name} |\n"


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(with_table(path.read_text()))

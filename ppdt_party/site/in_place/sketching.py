"""The tallies of a table's `Sketch`, by one query. They equal those of `sketch_in_memory`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ppdt_core.tables.table import NominalColumn
from ppdt_party.site.in_place.columns import Summary
from ppdt_party.site.in_place.database import Database
from ppdt_party.site.in_place.sql import choice, double, search, total
from ppdt_party.site.in_place.terms import Term, select
from ppdt_party.site.sketch import FRACTION_BITS, LARGEST, PRIME, SketchKey, Tally


@dataclass(frozen=True)
class _Whole:
    """SQL for a whole number, with the arithmetic that `SketchKey` does on arrays."""

    sql: str

    def __str__(self) -> str:
        return self.sql

    def __add__(self, other: object) -> "_Whole":
        return _Whole(f"({self} + {other})")

    def __mul__(self, other: object) -> "_Whole":
        return _Whole(f"({self} * {other})")

    def __mod__(self, other: object) -> "_Whole":
        return _Whole(f"({self} % {other})")


def tallies_in_place(
    db: Database, label: Summary | None, columns: Sequence[Summary], key: SketchKey
) -> list[Tally]:
    """Of the labels, of each column and of the whole rows."""
    names = [f"x{n}" for n in range(len(columns))]
    terms = {name: _number(column, key) for name, column in zip(names, columns, strict=True)}
    terms["y"] = _number(label, key) if label else Term(db.sql("CAST(NULL AS DOUBLE)"))

    def layer(source: str, changed: Mapping[str, object]) -> str:
        """The engine works each layer out once, though the next uses it several times."""
        wanted = {name: name for name in (*terms, "labelled")} | dict(changed)
        listed = ", ".join(f"{sql} AS {name}" for name, sql in wanted.items())
        return f"(SELECT {listed} FROM {source}{db.fence}) AS t"

    labelled = choice("y IS NULL", 0, 1)
    rows = layer(select(db, terms), {"labelled": labelled})
    rows = layer(rows, {name: _hashed(name, key) for name in terms})
    rows = layer(rows, {"y": key.mixed(_Whole("y"))})
    rows = layer(rows, {name: key.mixed(_Whole(name) + "y") for name in names})
    parts = [
        str(_Whole(name) * key.of_name(column.outline.name) % PRIME)
        for name, column in zip(names, columns, strict=True)
    ]
    rows = layer(rows, {"whole_row": total(["y", *parts])})

    # Each row is repeated for each tally, so that one GROUP BY makes them all.
    hashes = ["y", *names, str(key.mixed(_Whole("whole_row")))]
    numbers = ", ".join(f"({number})" for number in range(len(hashes)))
    hashed = search("tallies.x", range(len(hashes) - 1), hashes)
    repeated = (
        f"(SELECT tallies.x AS tally, labelled, {hashed} AS h "
        f"FROM {rows} CROSS JOIN (VALUES {numbers}) AS tallies(x){db.fence}) AS repeated"
    )
    groups = f"tally, labelled, h % {key.buckets}"
    found = np.zeros((len(hashes), 2, key.buckets, 2), np.uint32)
    for tally, has_label, bucket, *sums in db.rows(
        f"SELECT {groups}, COUNT(*), SUM(h) FROM {repeated} GROUP BY {groups}"
    ):
        found[int(tally), has_label, bucket] = [int(each) % 2**32 for each in sums]
    return list(found)


def _number(column: Summary, key: SketchKey) -> Term:
    if not isinstance(column.outline, NominalColumn):
        return Term.number(column)
    hashes = list(map(key.of_text, column.categories))
    known = {text: code for text, code in column.meanings.items() if not math.isnan(code)}
    return Term.looked_up(column, {text: hashes[int(code)] for text, code in known.items()}, None)


def _hashed(number: str, key: SketchKey) -> str:
    bounded = f"LEAST(GREATEST({number}, {double(-LARGEST)}), {double(LARGEST)})"
    whole = f"CAST(FLOOR({bounded}) AS BIGINT)"
    fraction = f"CAST(FLOOR(({bounded} - FLOOR({bounded})) * {2**FRACTION_BITS}) AS BIGINT)"
    hashed = key.of_number(_Whole(whole), _Whole(fraction))
    return choice(f"{number} IS NULL", key.of_missing, hashed)

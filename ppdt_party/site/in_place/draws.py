"""Each row's random numbers, for boosting's samples and for folds, as `Dice` has them in memory."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting.arithmetic import DRAW_BITS
from ppdt_core.learning.sampling import Dice, Keys
from ppdt_party.site.in_place.database import Database
from ppdt_party.site.in_place.terms import Term

MOST_REPRODUCED = 50_000  # IDs or people whose draws are those that they would have in memory


class Draws(Protocol):
    @property
    def name(self) -> str:
        """SQL for the text that a row's draws go by."""

    @property
    def source(self) -> str:
        """The relation that the terms need."""

    def moved(self, name: str, source: str) -> Self:
        """The same draws, in a copy of the rows that has their names."""

    def throw(self, keys: Keys, number: int) -> Term: ...

    def folds(self, keys: Keys, count: int) -> Term: ...

    def people_by_rows(self) -> dict[int, int]:
        """For each number of rows, how many sets of that size share their draws."""


@dataclass(frozen=True)
class HashedDraws:
    """The engine works them out, by SHA-256 of a secret and a text that names a row or person."""

    db: Database
    name: str
    source: str

    @classmethod
    def of_any_rows(cls, db: Database, row_hash: str) -> "HashedDraws":
        if db.position:
            return cls(db, db.text_of.format(db.position), db.relation)
        # Equal rows can be numbered in any order, since no count tells them apart.
        source = db.sql(
            "(SELECT *, ROW_NUMBER() OVER (PARTITION BY h ORDER BY h) AS twin "
            "FROM (SELECT *, _hash AS h FROM _cells) AS hashed) AS numbered",
            hash=row_hash,
            cells=db.relation,
        )
        return cls(db, f"{db.text_of.format('h')} || ' ' || {db.text_of.format('twin')}", source)

    def moved(self, name: str, source: str) -> Self:
        return replace(self, name=name, source=source)

    def throw(self, keys: Keys, number: int) -> Term:
        return self._below(1 << DRAW_BITS, keys, str(number))

    def folds(self, keys: Keys, count: int) -> Term:
        return self._below(count, keys, "folds")

    def people_by_rows(self) -> dict[int, int]:
        sizes = _rows_by_name(self.name, self.source)
        found = self.db.rows(f"SELECT n, COUNT(*) FROM ({sizes}) AS sizes GROUP BY n")
        return {int(rows): int(count) for rows, count in found}

    def _below(self, sides: int, keys: Keys, use: str) -> Term:
        secret = hashlib.sha256(b"".join(keys) + use.encode()).hexdigest()[:32]
        hashed = self.db.sha256_of.format(f"'{secret}' || {self.name}")
        return Term(f"({hashed} % {sides})")


@dataclass(frozen=True)
class ReproducedDraws:
    """The daemon throws the dice for each ID or person, and the engine looks them up."""

    db: Database
    name: str
    source: str
    names: Sequence[str]  # as the engine spells them
    ids: Sequence[str]  # as the reader does

    def moved(self, name: str, source: str) -> Self:
        return replace(self, name=name, source=source)

    def throw(self, keys: Keys, number: int) -> Term:
        return self._sent(Dice(keys, len(self.ids), self.ids).throw(number), "throws")

    def folds(self, keys: Keys, count: int) -> Term:
        return self._sent(Dice(keys, len(self.ids), self.ids).folds(count), "folds")

    def people_by_rows(self) -> dict[int, int]:
        person, sizes = dict(zip(self.names, self.ids, strict=True)), Counter[str]()
        for name, rows in self.db.rows(_rows_by_name(self.name, self.source)):
            # A name is new only if the table has changed, for which the run stops anyway.
            sizes[person.get(name, "")] += int(rows)
        return Counter(sizes.values())

    def _sent(self, numbers: NDArray[np.integer], alias: str) -> Term:
        by_name = dict(zip(self.names, numbers.tolist(), strict=True))
        return Term.joined(self.db, self.name, by_name, alias)


def _rows_by_name(name: str, source: str) -> str:
    return (
        f"SELECT who, COUNT(*) AS n FROM (SELECT {name} AS who FROM {source}) AS named GROUP BY who"
    )

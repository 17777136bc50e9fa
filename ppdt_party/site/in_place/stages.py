"""A relation that is built up in steps, so that no long term is written or worked out twice."""

from collections.abc import Sequence
from dataclasses import dataclass

from ppdt_party.site.in_place.database import Database


@dataclass(frozen=True)
class Stages:
    db: Database
    relation: str
    kept: Sequence[str]  # the columns that every step passes on

    def then(self, *passed_on: str, **terms: str) -> "Stages":
        """The `terms` may use the columns of the step before."""
        named = (f"{term} AS {name}" for name, term in terms.items())
        listed = ", ".join([*self.kept, *passed_on, *named])
        relation = f"(SELECT {listed} FROM {self.relation}{self.db.fence}) AS t"
        return Stages(self.db, relation, self.kept)

    def copied(self, times: int, numbered_as: str) -> "Stages":
        """Each row that many times, with a new column that numbers the copies from 0."""
        lines = ", ".join(f"({number})" for number in range(times))
        relation = f"{self.relation} CROSS JOIN (VALUES {lines}) AS copies({numbered_as})"
        return Stages(self.db, relation, [*self.kept, numbered_as])

"""SQL for the number that a cell stands for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ppdt_core.model.schema import Feature, NominalFeature, NumericFeature
from ppdt_core.tables.table import NominalColumn
from ppdt_party.site.in_place.columns import Summary
from ppdt_party.site.in_place.database import Database
from ppdt_party.site.in_place.sql import bin_of, choice


@dataclass(frozen=True)
class Term:
    """SQL for a number in each row, which is NULL for missing."""

    sql: str
    join: str = ""  # the lookup that it needs

    @classmethod
    def looked_up(cls, column: Summary, numbers: Mapping[str, float], rest: str | None) -> "Term":
        """`numbers` are of listed cells, and `rest` is SQL for the others."""
        cells, known = column.cells, {t: x for t, x in numbers.items() if not math.isnan(x)}
        if not known:
            return cls(rest or cells.db.sql("CAST(NULL AS DOUBLE)"))
        text = f"COALESCE({cells.text}, '')" if "" in known else cells.text
        # The label can be looked up twice in one query: for its class, and for its number.
        kind = "category" if isinstance(column.outline, NominalColumn) else "number"
        found = cls.joined(cells.db, text, known, f"{kind}{cells.position}")
        return cls(f"COALESCE({found.sql}, {rest})", found.join) if rest else found

    @classmethod
    def joined(cls, db: Database, text: str, numbers: Mapping[str, float], alias: str) -> "Term":
        return cls(*db.look_up(text, numbers, alias))

    @classmethod
    def number(cls, column: Summary) -> "Term":
        if isinstance(column.outline, NominalColumn):  # it has no value, and so fits any type
            return cls.looked_up(column, {}, None)
        return cls.looked_up(column, {} if column.is_plain else column.meanings, column.parsed)

    @classmethod
    def category(cls, column: Summary, values: Sequence[str], unseen: float = math.nan) -> "Term":
        """The place among `values`."""
        own = column.categories
        places = {value: place for place, value in enumerate(values)}
        known = ((t, code) for t, code in column.meanings.items() if not math.isnan(code))
        return cls.looked_up(column, {t: places.get(own[int(c)], unseen) for t, c in known}, None)

    @classmethod
    def of(cls, column: Summary, feature: Feature) -> "Term":
        if isinstance(feature, NominalFeature):
            return cls.category(column, feature.values)
        return cls.number(column)

    def binned(self, feature: NumericFeature) -> "Term":
        bins = bin_of(self.sql, feature.edges.tolist())
        return Term(choice(f"{self.sql} IS NOT NULL", bins), self.join)


def select(db: Database, terms: Mapping[str, Term], source: str | None = None) -> str:
    """A relation of those terms."""
    return db.sql(
        "(SELECT _terms FROM _cells) AS t",
        terms=", ".join(f"{term.sql} AS {name}" for name, term in terms.items()),
        cells=" ".join([source or db.relation, *(term.join for term in terms.values())]),
    )

"""The `Sample` of a column that stays in its engine."""

import numpy as np

from ppdt_party.site.in_place.columns import Summary
from ppdt_party.site.in_place.ranks import Ranks
from ppdt_party.site.in_place.sql import choice, double
from ppdt_party.site.samples import Sample

# A value that is so much smaller than the largest adds nothing. PostgreSQL would fail on its
# square, rather than round that to zero.
_NEGLIGIBLE = 1e-100


def sample_in_place(column: Summary, numbers: str) -> Sample:
    """`numbers` is a relation with some of the column's known values, as `x`."""
    db = column.cells.db
    [(rows, least, greatest)] = db.rows(f"SELECT COUNT(*), MIN(x), MAX(x) FROM {numbers}")
    if not rows:
        return Sample.of(np.zeros(0))

    def deviations(unit: float, pivot: float) -> tuple[float, float]:
        scaled = choice(f"ABS(x) > {double(unit * _NEGLIGIBLE)}", f"x / {double(unit)}", "0e0")
        distances = f"(SELECT {scaled} - ({double(pivot)}) AS d FROM {numbers}) AS t"
        square = choice(f"ABS(d) > {double(_NEGLIGIBLE)}", "d * d", "0e0")
        [(total, squares)] = db.rows(f"SELECT SUM(d), SUM({square}) FROM {distances}")
        return float(total), float(squares)

    query = f"SELECT COUNT(*) AS n FROM {numbers} GROUP BY x ORDER BY n DESC LIMIT 2"
    commonest = tuple(int(count) for (count,) in db.rows(query))
    ranks, ends = Ranks(column, rows, among=numbers), (float(least), float(greatest))
    return Sample.measured(int(rows), ranks, commonest, ends, deviations)

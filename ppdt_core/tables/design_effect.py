"""How many times the AUC's variance grows because people have several rows.

The factor is the number of rows that a row's person has, on average. That is right if a person's
rows all agree, and errs wide otherwise. It leaves a party only as a step: the nearest power of the
square root of 2. Step 0 is a factor of exactly 1.

The factor is taken over the whole table. An evaluation, and a validation by site, know people only
by a group or by an ID of one column.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_core.tables.people import people
from ppdt_core.tables.table import Table

# Nobody counts for more rows than so many people have, so that no one person's number shows.
_LEAST_PEOPLE = 5
_STEPS = 32
_UNIT = 256  # With this, the `step_terms` of all parties add up within a word.
_BETWEEN_STEPS = _UNIT * 2 ** ((np.arange(_STEPS) + 0.5) / 2)


def factor_of(step: int) -> float:
    return float(2 ** (step / 2))


def step_of(people_by_rows: Mapping[int, int]) -> int:
    """From how many people have each number of rows."""
    most, seen = 1, 0
    for rows in sorted(people_by_rows, reverse=True):
        if (seen := seen + people_by_rows[rows]) >= _LEAST_PEOPLE:
            most = rows
            break
    capped = [(min(rows, most), count) for rows, count in people_by_rows.items()]
    squares, total = (sum(count * rows**power for rows, count in capped) for power in (2, 1))
    return int((_UNIT * squares / (total or 1) > _BETWEEN_STEPS).sum())


def step_of_table(table: Table) -> int:
    return step_of(Counter(Counter(people(table)).values()))


def step_terms(step: int, weight: int) -> NDArray[np.int64]:
    """One party's part of `pooled_step`, which is how many of the parties' sums are above 0."""
    excess: NDArray[np.int64] = np.rint(_UNIT * factor_of(step) - _BETWEEN_STEPS).astype(np.int64)
    return excess * min(weight, MAX_POOLED_ROWS)


def pooled_step(parties: Iterable[tuple[int, int]]) -> int:
    """The step of the weighted mean of the factors, from each party's step and weight.

    A horizontal party weighs its rows. A vertical one weighs 1 if it has a group, and otherwise 0.
    """
    return int(np.count_nonzero(sum(step_terms(*each) for each in parties) > np.zeros(_STEPS)))

"""Which groups of rows a result may describe. docs/reference/models.md has the floor's rules.

A group is a branch, a bin, a band of scores or a whole table. On vertical data it needs k rows.
On horizontal data a party could subtract its own rows from the group and be left with a few of
somebody else's. So there each party counts for at most k rows towards a floor of 2k, unless it has
all of the group's rows, and k or more.

That rule needs only two sums over the parties, which they can pool on shares.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def floor_terms(own_rows: ArrayLike, floor: int) -> NDArray[np.int64]:
    """What one party adds to the two sums, along a new first axis, given its rows in each group.

    The first term is its rows up to the floor. The second is 1 if it has some rows, but too few.
    """
    rows = np.asarray(own_rows, np.int64)
    return np.stack([np.minimum(rows, floor), (rows > 0) & (rows < floor)])


def is_spread(sums: NDArray[np.int64], floor: int) -> NDArray[np.bool_]:
    """Whether each group would still keep the floor if any other rows were added to it."""
    return np.asarray(sums[0] >= 2 * floor)


def keeps_floor(sums: NDArray[np.int64], floor: int) -> NDArray[np.bool_]:
    """Whether each group may be described, from the parties' `floor_terms` added up.

    If no party has only a few of the rows, then either one party has them all or the group is
    spread. For a table that is one party's, or is vertical, this just asks for `floor` rows.
    """
    counted, parties_with_few = sums
    return np.asarray(is_spread(sums, floor) | (counted > 0) & (parties_with_few == 0))

"""Matching the parties' rows by ID."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import Disclosure
from ppdt_core.errors import DataError
from ppdt_core.table import Table
from ppdt_party.commutative.intersection import Intersection, all_equal
from ppdt_party.ids import index_of
from ppdt_party.link import Link


def intersect_ids(link: Link, owners: Sequence[str], table: Table) -> Intersection:
    members = [each.encode() for each in index_of(link.me, table).ids]
    return Intersection(link, owners, members, Disclosure.ID_SETS)


def aligned_rows(link: Link, owners: Sequence[str], table: Table) -> NDArray[np.intp]:
    """This party's rows whose ID every party has, in the order of the IDs.

    Gives: each owner, its IDs. Learns: each owner, whether the sets are equal. If they are
    not, their sizes and overlaps, and then the common IDs.
    """
    index = index_of(link.me, table)
    if all_equal(link, owners, index.digest, Disclosure.ID_SETS):
        return index.rows
    common = intersect_ids(link, owners, table)
    if not common.size:
        raise DataError(
            "No ID is in every party's table.",
            fix="Check that table.id names the same identifier everywhere, spelled the same "
            "way: 007 is not 7.",
            shareable=True,
        )
    return index.rows[common.members(Disclosure.COMMON_IDS)]

"""IntersectionSize, and what else follows from comparing hashed sets under all parties' keys.

Source: Vaidya and Clifton, "Secure Set Intersection Cardinality with Application to Association
Rule Mining" (Journal of Computer Security, 2005). Here one party gathers all the lists.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_party.mpc.cipher.curve import POINT_BYTES, Key, Points, hashed_points
from ppdt_party.mpc.cipher.ring import (
    encrypt_round_the_ring,
    in_ring_order,
    receive_lists,
    send_lists,
    transform_and_shuffle,
)
from ppdt_party.mpc.link import Link

_DOMAIN = b"ppdt set member"


class Intersection:
    """The parties' common items, at first only counted.

    Gives: each party, a set. Learns: each party, the sets' sizes and the intersection's. The
    first, also how many items each group of parties has in common. Nobody learns which.
    """

    def __init__(
        self, link: Link, parties: Sequence[str], members: Sequence[bytes], row: Disclosure
    ) -> None:
        parties = in_ring_order(parties)
        self._link, self._parties = link, parties
        self._key = Key(link.check_alive)
        sizes = link.tell_each_other(parties, row, len(members), int).values()
        self._points = hashed_points(members, _DOMAIN)
        gathered = encrypt_round_the_ring(
            link, parties, self._key, [self._points[:, None]], row, [[(n, 1)] for n in sizes]
        )
        if gathered:
            self._common = gathered[0][0]
            for (tags,) in gathered[1:]:
                self._common = self._common[is_among(self._common, tags)]
            link.tell(parties, row, len(self._common))
        self.size: int = len(self._common) if gathered else link.learn(parties[0], row, int)

    def members(self) -> NDArray[np.bool_]:
        """Which of its own items are common. Each party in turn takes its key off the tags."""
        link, parties, shapes = self._link, self._parties, [(self.size, 1)]
        position = parties.index(link.me)
        row = catalogue.lowered.COMMON_IDS  # Every list below has the common items alone.
        lists = (
            receive_lists(link, parties[position - 1], shapes, row) if position else [self._common]
        )
        lists = transform_and_shuffle(self._key.decrypt, lists)
        if link.me == parties[-1]:
            for party in parties[:-1]:
                send_lists(link, party, lists, row)
        else:
            send_lists(link, parties[position + 1], lists, row)
            lists = receive_lists(link, parties[-1], shapes, row)
        return is_among(self._points, lists[0])


def all_equal(link: Link, parties: Sequence[str], digest: bytes, row: Disclosure) -> bool:
    """Gives: each party, a digest. Learns: each, if all are equal; the first, which are."""
    return len(parties) == 1 or Intersection(link, parties, [digest], row).size == 1


def is_among(points: Points, others: Points) -> NDArray[np.bool_]:
    return np.isin(_keys(points), _keys(others))


def _keys(points: Points) -> NDArray[np.bytes_]:
    return np.ascontiguousarray(points).reshape(-1).view(f"S{POINT_BYTES}")

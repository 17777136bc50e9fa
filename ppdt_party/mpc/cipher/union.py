"""SecureUnion: the union of the parties' sets, without who has which item.

1. Each party pads its set with random points, to a power of two that all have agreed on.
2. Every list goes round the ring of parties, each of which encrypts and shuffles it.
3. The first party drops the duplicates. The caller can now compare the union's size with a limit,
   on shares, so that a union past its limit is never decrypted.
4. `EncryptedUnions.open` decrypts what is left.

Source: Kantarcioglu and Clifton, "Privacy-Preserving Distributed Mining of Association Rules on
Horizontally Partitioned Data" (IEEE TKDE, 2004). Padding, refilling and the change of key are
added.
"""

from collections.abc import Collection, Sequence

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_core.errors import DataError
from ppdt_core.limits import MAX_UNION_POINTS
from ppdt_party.mpc.anyone import any_other
from ppdt_party.mpc.cipher import items
from ppdt_party.mpc.cipher.curve import POINT_BYTES, Key, Points, random_points
from ppdt_party.mpc.cipher.ring import (
    Shape,
    encrypt_round_the_ring,
    in_ring_order,
    receive_lists,
    send_lists,
    transform_and_shuffle,
)
from ppdt_party.mpc.link import Link


class EncryptedUnions:
    """Several unions at once, still encrypted, so that their sizes can be checked first.

    Gives: each party, one set for each of the agreed `shapes`, to which it is padded.
    Learns: the first party, how many items each group of parties has in common.
    Assumes: parties follow the protocol. The first could otherwise put in a guess, and see
    from the overlaps who has it.
    """

    def __init__(
        self,
        link: Link,
        parties: Sequence[str],
        sets: Sequence[Collection[bytes]],
        shapes: Sequence[Shape],
    ) -> None:
        parties = in_ring_order(parties)
        self._link, self._parties, self._shapes = link, parties, shapes
        self._key = Key(link.check_alive)
        own = []
        for domain, (members, (size, points)) in enumerate(zip(sets, shapes, strict=True)):
            encoded = [items.encode(member, points, domain) for member in members]
            own.append(_padded(np.array(encoded, np.uint8), (size, points)))
        gathered = encrypt_round_the_ring(
            link, parties, self._key, own, catalogue.general.UNION_OVERLAPS
        )
        self._distinct = [_distinct(np.concatenate(lists)) for lists in zip(*gathered, strict=True)]
        # At the first party: whether the parties fall into groups with no item in common.
        self.divided = [_is_divided(lists) for lists in zip(*gathered, strict=True)]
        # Padding is all distinct, so the parties' terms add up to each union's size.
        self.size_terms = np.array(
            [len(members) - size for members, (size, _) in zip(sets, shapes, strict=True)], np.int64
        )
        if gathered:
            self.size_terms += np.array([len(each) for each in self._distinct], np.int64)

    def open(self, wanted: Sequence[int], row: Disclosure) -> list[list[bytes]]:
        """Decrypt the unions at the positions `wanted`. Every party learns their sorted items.

        The first party refills each list to its old length, which hides the overlaps from
        the others, and changes its key, so that they recognise nothing from the way out.
        Each party in turn then takes off its key and shuffles. Those lists are still encrypted.
        Last, the first party reads the items, and tells them to all under the caller's `row`.
        """
        link, parties = self._link, self._parties
        position = parties.index(link.me)
        shapes = [(self._shapes[k][0] * len(parties), self._shapes[k][1]) for k in wanted]
        if position:
            lists = receive_lists(link, parties[position - 1], shapes)
            following = parties[(position + 1) % len(parties)]
            send_lists(link, following, transform_and_shuffle(self._key.decrypt, lists))
            told = link.learn(parties[0], row, list[list[str]])
            return [list(map(bytes.fromhex, each)) for each in told]

        new_key = Key(link.check_alive)
        lists = [_padded(self._distinct[k], shape) for k, shape in zip(wanted, shapes, strict=True)]
        lists = transform_and_shuffle(lambda points: new_key.replace(self._key, points), lists)
        send_lists(link, parties[1], lists)
        lists = transform_and_shuffle(new_key.decrypt, receive_lists(link, parties[-1], shapes))
        unions = [
            sorted(item for points in rows if (item := items.decode(points, domain)) is not None)
            for domain, rows in zip(wanted, lists, strict=True)
        ]
        link.tell(parties, row, [[item.hex() for item in union] for union in unions])
        return unions


def union_of(
    link: Link,
    parties: Sequence[str],
    members: Collection[bytes],
    row: Disclosure,
    *,
    hides_whose_sizes: bool = False,
) -> list[bytes]:
    """One union without a dealer.

    Gives: each party, its `members`.
    Learns: each party, the others' sizes, rounded up, and the union, both under the caller's `row`.
    If it `hides_whose_sizes`, only the largest of the others' sizes. The first party, also the
    overlaps that `EncryptedUnions` shows it.
    """
    own = (len(members), max(map(items.points_needed, members), default=1))
    rounded = [1 << max(size - 1, 0).bit_length() for size in own]
    if hides_whose_sizes:
        size, points = _largest(link, parties, rounded, row)
    else:
        told = link.tell_each_other(parties, row, rounded, list[int]).values()
        size, points = np.max(list(told), axis=0).tolist()
    require_feasible(size * points)
    return EncryptedUnions(link, parties, [members], [(size, points)]).open([0], row)[0]


def _largest(link: Link, parties: Sequence[str], own: list[int], row: Disclosure) -> list[int]:
    """Each power of two's maximum over the parties. One that is too large comes back too large."""
    exceeds = np.array(own)[:, None] > 2 ** np.arange(MAX_UNION_POINTS.bit_length())
    told = [any_other(link, parties, receiver, exceeds, row) for receiver in parties]
    return [1 << int(each.sum()) for each in exceeds | told[parties.index(link.me)]]


def require_feasible(points: int) -> None:
    if points > MAX_UNION_POINTS:
        raise DataError(
            "The columns have too many values, or too long ones, for a secure union.",
            fix="Ignore free-text and ID columns in party.yaml, lower --max-bins, or declare "
            "categories and cuts in the topology.",
            shareable=True,
        )


def _padded(rows: Points, shape: Shape) -> Points:
    size, points = shape
    padding = random_points((size - len(rows)) * points)
    flat = np.concatenate([rows.reshape(-1, POINT_BYTES), padding])
    return flat.reshape(size, points, POINT_BYTES)


def _is_divided(lists: Sequence[Points]) -> bool:
    joined, *apart = ({tag.tobytes() for tag in each[:, 0]} for each in lists)
    while touching := [each for each in apart if each & joined]:
        apart = [each for each in apart if not each & joined]
        joined = joined.union(*touching)
    return bool(apart)


def _distinct(rows: Points) -> Points:
    # An item's first point depends on all of it.
    return rows[np.unique(rows[:, 0], axis=0, return_index=True)[1]]

"""The counting pass: how many of the rows that every party keeps have each of one party's values.

It gives what one intersection size for each value and group would. Every pass has fresh keys.
Below, P is a public hash of a row's place in the aligned order.

1. For each row the owner sends (P^a, P^s), with one key s for each value. It overwrites the rows
   that it does not keep with random points.
2. Each further party overwrites the rows that it does not keep.
3. The last party raises P and both points to its key b, and overwrites the rows that it does not
   keep. It shuffles the triples within each group, and sends them to the owner.
4. A triple has survived if its first point, raised to a, is its second. The owner finds the row's
   value by trying each s.

If no two parties collude, the messages show nothing but the counts:

- A middle or last party sees two points for each row. Without a or s, it cannot tell (P, P^a, P^s)
  from P and two random points. So it cannot tell which rows are kept, or which have one value.
- The owner sees shuffled triples (P^b, P^ab, P^sb). Without b, it cannot match P^b to a row. An
  overwritten row is three unrelated points, which show neither its value nor who overwrote it.
- No key is used in two passes, so nobody can follow a row from one pass to another.

The owner and the last party together could trace every row. Any two parties could see which rows
were overwritten between them.

Parties work on every row, kept or not, so that their time does not show how many they keep. The
owner's time in step 4 does grow with the number of values at the node.

The construction is our own, and rests on decisional Diffie-Hellman.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.cipher.curve import POINT_BYTES, Key, Points, random_points
from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.randomness import Stream

Kept = NDArray[np.bool_]  # (rows,) in the aligned order


@dataclass(frozen=True, eq=False)
class Ring:
    link: Link
    order: Sequence[str]  # the values' owner first
    points: Points  # (rows, POINT_BYTES): a public hash for each row
    group_sizes: Sequence[int]  # of the last party's groups of rows; public


class OwnersPass:
    """Gives: the owner, each row's value; every party, which rows it keeps; the last, groups.

    Learns: the owner, the number of rows that all keep, by value and group. The others,
    nothing. Assumes: no two parties collude.
    """

    def __init__(self, ring: Ring, kept: Kept, values: NDArray[np.intp]) -> None:
        """Send (point ** a, point ** s) for each kept row, with one key s for each value."""
        self._ring, self._marker = ring, Key(ring.link.check_alive)
        occurring, sizes = np.unique(values[kept], return_counts=True)
        keys = {value: Key(ring.link.check_alive) for value in np.unique(values).tolist()}
        # Likeliest first, which saves trials.
        self._keys = {value: keys[value] for value in occurring[np.argsort(-sizes)].tolist()}
        pairs = np.empty((len(kept), 2, POINT_BYTES), np.uint8)
        pairs[:, 0] = self._marker.encrypt(ring.points)
        for value, key in keys.items():
            pairs[values == value, 1] = key.encrypt(ring.points[values == value])
        ring.link.send(ring.order[1], Hidden.CIPHERTEXT, _blotted(pairs, kept))

    def counts(self, values: int) -> NDArray[np.int64]:
        """(values, groups). A row has survived if its first point, raised to a, is its second."""
        ring, sizes = self._ring, self._ring.group_sizes
        shape = (sum(sizes), 3, POINT_BYTES)
        triples = ring.link.receive(
            ring.order[-1], catalogue.commutative.COLUMN_COUNTS, np.uint8, shape
        )
        group = np.repeat(np.arange(len(sizes)), sizes)
        left = np.flatnonzero((self._marker.encrypt(triples[:, 0]) == triples[:, 1]).all(axis=1))
        counts = np.zeros((values, len(sizes)), np.int64)
        for tried, (value, key) in enumerate(self._keys.items(), start=1):
            found = np.ones(len(left), np.bool_)  # the last value is what remains
            if tried < len(self._keys):
                found = (key.encrypt(triples[left, 0]) == triples[left, 2]).all(axis=1)
            counts[value] = np.bincount(group[left[found]], minlength=len(sizes))
            left = left[~found]
        return counts


def pass_on(ring: Ring, kept: Kept, groups: NDArray[np.intp]) -> None:
    """Another party's part. Only the last uses `groups`; a row past the last group is dropped."""
    link, position = ring.link, ring.order.index(ring.link.me)
    shape = (len(kept), 2, POINT_BYTES)
    pairs = link.receive(ring.order[position - 1], Hidden.CIPHERTEXT, np.uint8, shape)
    if position + 1 < len(ring.order):
        link.send(ring.order[position + 1], Hidden.CIPHERTEXT, _blotted(pairs, kept))
        return
    triples = np.concatenate([ring.points[:, None], pairs], axis=1)
    triples = Key(link.check_alive).encrypt(triples)
    shuffled = Stream().permutation(len(kept))
    shuffled = shuffled[np.argsort(groups[shuffled], kind="stable")][: sum(ring.group_sizes)]
    link.send(ring.order[0], catalogue.commutative.COLUMN_COUNTS, _blotted(triples, kept)[shuffled])


def _blotted(rows: Points, kept: Kept) -> Points:
    """Overwrite the rows that are not kept with random points."""
    noise = random_points(rows.size // POINT_BYTES).reshape(rows.shape)
    return np.where(kept[:, None, None], rows, noise)

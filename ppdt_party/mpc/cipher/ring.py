"""Passing lists of points round the parties, each of which transforms and shuffles them."""

from collections.abc import Callable, Sequence

import numpy as np

from ppdt_core.disclosure.row import Disclosure
from ppdt_party.mpc.cipher.curve import POINT_BYTES, Key, Points
from ppdt_party.mpc.link import Hidden, Link, Step
from ppdt_party.mpc.randomness import Stream

Shape = tuple[int, int]  # of a list: its items, and the points in each


def in_ring_order(parties: Sequence[str]) -> list[str]:
    """The first learns the most, so the order is by name, and not the one that a miner gave."""
    return sorted(parties)


def send_lists(
    link: Link, peer: str, lists: Sequence[Points], step: Step = Hidden.CIPHERTEXT
) -> None:
    link.send(peer, step, *lists)


def receive_lists(
    link: Link, peer: str, shapes: Sequence[Shape], step: Step = Hidden.CIPHERTEXT
) -> list[Points]:
    total = sum(items * points for items, points in shapes)
    return _split(link.receive(peer, step, np.uint8, (total, POINT_BYTES)), shapes)


def transform_and_shuffle(
    transform: Callable[[Points], Points], lists: Sequence[Points]
) -> list[Points]:
    if not lists:
        return []
    flat = transform(np.concatenate([each.reshape(-1, POINT_BYTES) for each in lists]))
    stream = Stream()
    return [each[stream.permutation(len(each))] for each in _split(flat, shapes_of(lists))]


def shapes_of(lists: Sequence[Points]) -> list[Shape]:
    return [(each.shape[0], each.shape[1]) for each in lists]


def encrypt_round_the_ring(
    link: Link,
    parties: Sequence[str],
    key: Key,
    own: Sequence[Points],
    row: Disclosure,
    shapes: Sequence[Sequence[Shape]] | None = None,
) -> list[list[Points]]:
    """Put every party's key on every party's lists.

    Gives: each party, a fresh key and lists whose `shapes` all know (by default all alike).
    Learns: the first party, everyone's lists under all the keys, shuffled, so it can count
    equal items but not read or place them. The others get an empty result: each sees lists
    only under differing sets of keys, which it cannot compare.

    Only the last hop, to the first party, discloses anything. It leaves under the caller's `row`.
    """
    position, count = parties.index(link.me), len(parties)
    shapes = shapes or [shapes_of(own)] * count
    lists = transform_and_shuffle(key.encrypt, own)
    for hops in range(1, count):
        send_lists(link, parties[(position + 1) % count], lists)
        lists = receive_lists(link, parties[position - 1], shapes[position - hops])
        lists = transform_and_shuffle(key.encrypt, lists)
    if position:
        send_lists(link, parties[0], lists, row)
        return []
    others = range(1, count)
    return [
        lists,
        *(receive_lists(link, parties[k], shapes[(k + 1) % count], row) for k in others),
    ]


def _split(flat: Points, shapes: Sequence[Shape]) -> list[Points]:
    ends = np.cumsum([items * points for items, points in shapes])
    return [
        flat[end - items * points : end].reshape(items, points, POINT_BYTES)
        for (items, points), end in zip(shapes, ends, strict=True)
    ]

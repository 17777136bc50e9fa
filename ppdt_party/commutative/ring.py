"""Passing lists of points round the parties, each of which transforms and shuffles them."""

from collections.abc import Callable, Sequence

import numpy as np

from ppdt_core.disclosure import Disclosure
from ppdt_party.commutative.cipher import POINT_BYTES, Key, Points
from ppdt_party.link import Hidden, Link, Step
from ppdt_party.randomness import Stream

Shape = tuple[int, int]  # of a list: its items, and the points in each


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
    link: Link, parties: Sequence[str], key: Key, own: Sequence[Points], what: Disclosure
) -> list[list[Points]]:
    """Put every party's key on every party's lists.

    Gives: each party, lists of shapes that all have agreed, and a fresh key.
    Learns: the first party, everyone's lists under all the keys, shuffled, so it can count
    equal items but not read or place them. The others get an empty result: each sees lists
    only under differing sets of keys, which it cannot compare.
    """
    position, shapes = parties.index(link.me), shapes_of(own)
    lists = transform_and_shuffle(key.encrypt, own)
    for _ in parties[1:]:
        send_lists(link, parties[(position + 1) % len(parties)], lists)
        lists = receive_lists(link, parties[position - 1], shapes)
        lists = transform_and_shuffle(key.encrypt, lists)
    if position:
        send_lists(link, parties[0], lists, what)
        return []
    return [lists, *(receive_lists(link, party, shapes, what) for party in parties[1:])]


def _split(flat: Points, shapes: Sequence[Shape]) -> list[Points]:
    ends = np.cumsum([items * points for items, points in shapes])
    return [
        flat[end - items * points : end].reshape(items, points, POINT_BYTES)
        for (items, points), end in zip(shapes, ends, strict=True)
    ]

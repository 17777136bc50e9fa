"""Comparing two parties' numbers as an intersection size (Lin and Tzeng's prefix encoding).

x > y exactly when, at the first bit where they differ, x has 1 and y has 0. So the prefixes of
x that end in 1 meet those of y that end in 0, with that bit flipped: once if x > y, else never.

Source: the encoding, but not the protocol, of Lin and Tzeng, "An Efficient Solution to the
Millionaires' Problem Based on Homomorphic Encryption" (ACNS 2005).
"""

from collections.abc import Sequence

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.cipher.curve import Key, Points, hashed_points, random_points
from ppdt_party.mpc.cipher.intersection import is_among
from ppdt_party.mpc.cipher.ring import receive_lists, send_lists, transform_and_shuffle
from ppdt_party.mpc.link import Link

_DOMAIN = b"ppdt prefix"


def which_exceed(link: Link, peer: str, xs: Sequence[int], width: int) -> list[bool]:
    """Gives: this party, each x; `peer`, through `be_compared`, each y; both below 2**width.

    Learns: this party, only whether x > y. The peer, nothing.
    """
    key, shapes = Key(link.check_alive), [(width, 1)] * len(xs)
    send_lists(link, peer, transform_and_shuffle(key.encrypt, _encoded(xs, width, 1)))
    theirs = transform_and_shuffle(key.encrypt, receive_lists(link, peer, shapes))
    own = receive_lists(link, peer, shapes, catalogue.commutative.COMPARISONS)
    return [bool(is_among(*pair).any()) for pair in zip(own, theirs, strict=True)]


def be_compared(link: Link, peer: str, ys: Sequence[int], width: int) -> None:
    """Shuffles both sets, so that a match does not show where the numbers first differ."""
    key = Key(link.check_alive)
    own = transform_and_shuffle(key.encrypt, _encoded(ys, width, 0))
    theirs = receive_lists(link, peer, [(width, 1)] * len(ys))
    send_lists(link, peer, own)
    send_lists(
        link, peer, transform_and_shuffle(key.encrypt, theirs), catalogue.commutative.COMPARISONS
    )


def prefixes(number: int, width: int, last_bit: int) -> list[tuple[int, int]]:
    """(length, value) of the prefixes that end in `last_bit`, with that bit set."""
    if not 0 <= number < 1 << width:
        raise ValueError("a number to compare is out of range")
    shifts = [shift for shift in range(width) if number >> shift & 1 == last_bit]
    return [(width - shift, number >> shift | 1) for shift in shifts]


def _encoded(numbers: Sequence[int], width: int, last_bit: int) -> list[Points]:
    """Each set is padded to the width. Its position goes into the hash, so no tag is in two."""
    sets = []
    for position, number in enumerate(numbers):
        items = [b"%d %d %d" % (position, *each) for each in prefixes(number, width, last_bit)]
        points = np.concatenate([hashed_points(items, _DOMAIN), random_points(width - len(items))])
        sets.append(points[:, None])
    return sets

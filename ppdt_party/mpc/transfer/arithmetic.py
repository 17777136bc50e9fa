"""Products, and moving shares to a wider ring.

Sources: Gilboa, "Two Party RSA Key Generation" (CRYPTO 1999), for a product from one transfer a
bit. Rathee et al., "SiRnn" (S&P 2021), for the extension of a number whose top bit is known.
"""

import math
from functools import partial
from itertools import groupby

import numpy as np

from ppdt_party.mpc.sharing.words import Unsigned, Words, byte_count, shifted_down
from ppdt_party.mpc.transfer.comparison import carry_into
from ppdt_party.mpc.transfer.long_rows import times_long_rows
from ppdt_party.mpc.transfer.products import FEW, Bits, Pair, Rows

_PRODUCTS_AT_ONCE = 1 << 20  # of a bit and a word
_LONG_ROW, _LONGEST_ROW = 8, 1 << 13


def multiply(pair: Pair, a: Words, bits: int, b: Words, width: int = 64) -> Words:
    """The low `width` bits of a * b, with broadcasting, for |a| < 2**bits. One round.

    Each entry of a is a factor of a row: all the entries of b that it is broadcast against.
    """
    shape = np.broadcast_shapes(a.shape, b.shape)
    if not math.prod(shape):
        return np.zeros(shape, np.uint64)
    sizes = (1,) * (len(shape) - a.ndim) + a.shape
    axes = sorted(range(len(shape)), key=lambda axis: sizes[axis] == 1)
    moved = np.broadcast_to(b, shape).transpose(axes)
    factors, rows = a.reshape(-1), moved.reshape(a.size, -1)

    product, length = np.empty(rows.shape, np.uint64), min(rows.shape[1], _LONGEST_ROW)
    at_once = _PRODUCTS_AT_ONCE * (4 if length >= _LONG_ROW else 1)
    step = max(1, at_once // (min(bits + 2, width) * length))
    for some in (slice(first, first + step) for first in range(0, len(rows), step)):
        for part in (slice(first, first + length) for first in range(0, rows.shape[1], length)):
            product[some, part] = _multiply(pair, factors[some], bits, rows[some, part], width)
    return np.ascontiguousarray(product.reshape(moved.shape).transpose(np.argsort(axes)))


def _multiply(pair: Pair, a: Words, bits: int, b: Words, width: int) -> Words:
    """For (m,) factors and (m, length) rows. A narrow factor needs only narrow shares.

    An offset makes a positive, and its shares are cut so as to leave its top bit clear. As in
    `widen`, they then wrap if either's top bit is set. So that place counts -1 in all if one holder
    has it set, and 0 if both do. A holder counts -1 for its own, and for the other's it offers its
    row if its own is set, and otherwise the negative.
    """
    top = bits + 1
    if top + 1 >= width:
        return a[:, None] * b + _cross_terms(pair, a, width, b, width)
    own = a + np.uint64(pair.is_first << bits)
    low, is_set = own & np.uint64((1 << top) - 1), own >> np.uint64(top) & np.uint64(1)
    signed = Rows(b * (2 * is_set - 1)[:, None], bits=width - top)
    cross, (by_top,) = pair.link.side_by_side(
        lambda: _cross_terms(pair, low, top, b, width),
        lambda: pair.times(is_set.astype(np.uint8), signed),
    )
    factor = low - (is_set << np.uint64(top)) - np.uint64(1 << bits)
    return np.asarray(factor[:, None] * b + cross + (np.add(*by_top) << np.uint64(top)))


def _cross_terms(pair: Pair, own: Words, places: int, rows: Words, width: int) -> Words:
    """Shares of each holder's factors times the other's rows, added up.

    Each bit of a factor picks the row or nothing. That is then shifted up to the bit's place, so
    the higher the place, the fewer of its bytes need to travel.
    """
    if rows.shape[1] >= _LONG_ROW:
        return times_long_rows(pair, own, places, rows, width)

    def at(group: list[int]) -> Words:
        shifts = np.array(group, np.uint64)[:, None]
        choices = (own >> shifts).astype(np.uint8) & np.uint8(1)
        repeated = Rows(np.tile(rows, (len(group), 1)), bits=width - group[0])
        terms = np.add(*pair.times(choices.reshape(-1), repeated)[0])
        return np.asarray((terms.reshape(len(group), -1) << shifts).sum(axis=0))

    if places * rows.size <= 4 * FEW:  # Each group would cost more time than its bytes.
        return at(list(range(places))).reshape(rows.shape)
    by_bytes = groupby(range(places), lambda place: byte_count(width - place))
    terms = pair.link.side_by_side(*(partial(at, list(group)) for _, group in by_bytes))
    return np.asarray(sum(terms)).reshape(rows.shape)


def rounded_down(pair: Pair, x: Words, drop: int) -> Words:
    """`Engine.rounded_down`, for a flat array.

    It is the sum of the shares' high parts, and of the carry out of their low parts.
    """

    def carry() -> Words:
        return as_numbers(pair, carry_into(pair, x, drop))

    high, carried = pair.link.side_by_side(
        lambda: widen_signed(pair, x >> np.uint64(drop), 64 - drop), carry
    )
    return np.asarray(high + carried)


def as_numbers(pair: Pair, bits: Bits) -> Words:
    """Of flat XOR shares: a XOR b is a + b - 2ab."""
    return bits - (pair.both_set(bits) << np.uint64(1))


def truncate(pair: Pair, x: Words, drop: int) -> Words:
    """`Engine.truncate`, for a flat array."""
    return widen_signed(pair, shifted_down(x, drop, first=pair.is_first), 64 - drop) if drop else x


def widen_signed(pair: Pair, x: Unsigned, bits: int) -> Words:
    """As `widen`, of numbers that are smaller than 2**(bits - 2) either way."""
    offset = np.uint64(pair.is_first << bits - 2)
    return widen(pair, x + offset, bits) - offset


def widen(pair: Pair, x: Unsigned, bits: int) -> Words:
    """Shares modulo 2**64 from flat ones modulo 2**bits, of numbers whose top bit is clear.

    Two such shares add up past 2**bits exactly if either one's top bit is set.
    """
    own = x & np.uint64((1 << bits) - 1)
    top = own >> np.uint64(bits - 1)
    return own - (top - pair.both_set(top.astype(np.uint8), 64 - bits) << np.uint64(bits))

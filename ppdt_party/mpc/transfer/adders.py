"""XOR shares of a shared number's bits, from all the carries of adding the two shares.

Bit j of a word [makes] says whether a carry leaves place j if none comes into j's span. Bit j of
[passes] says whether one that comes in gets that far. Tables give both for spans of one digit.

Source: Sklansky, "Conditional-Sum Addition Logic" (IRE Transactions on Electronic Computers, 1960).
"""

import numpy as np

from ppdt_party.mpc.sharing.words import Unsigned, Words
from ppdt_party.mpc.transfer.comparison import carry_into
from ppdt_party.mpc.transfer.digits import (
    CHOOSERS,
    DIGIT_BITS,
    SENDERS,
    SHARE,
    digits_of,
    look_up_digits,
    table_of,
)
from ppdt_party.mpc.transfer.gates import bit_at, ripple
from ppdt_party.mpc.transfer.products import FEW, Bits, Pair

_DIGITS_AT_ONCE = 1 << 19
_MOST_FOR_NETWORK = 4 * FEW  # values of `bits_of`

_DIFFERING = SENDERS ^ CHOOSERS
_MAKES = table_of(((SENDERS + CHOOSERS) ^ _DIFFERING) >> 1 ^ SHARE, 4)
_PASSES = table_of(_DIFFERING & ~(_DIFFERING + 1) ^ SHARE, 4)


def bits_of(pair: Pair, x: Unsigned, low: int, count: int) -> Words:
    """`count` bits of a flat array from bit `low` on, for the least traffic unless they are few.

    The carry ripples through whole digits, and then through the places that are left.
    """
    if len(x) <= _MOST_FOR_NETWORK:
        return bits_by_network(pair, x, low, count)
    own, whole = x.astype(np.uint64) >> np.uint64(low), (count - 1) // DIGIT_BITS * DIGIT_BITS
    known = 0 if low else min(whole, DIGIT_BITS)  # Nothing comes into the lowest digit of all.
    carry, (lowest,), (makes, passes) = pair.link.side_by_side(
        lambda: carry_into(pair, x, low),
        lambda: _by_digit(pair, [_MAKES], own, known),
        lambda: _by_digit(pair, [_MAKES, _PASSES], own >> np.uint64(known), whole - known),
    )
    carries = carry | lowest << np.uint64(1)
    for place in range(known, whole, DIGIT_BITS):
        made, passed = (each >> np.uint64(place - known) for each in (makes, passes))
        leaving = made ^ _where(pair, bit_at(carries, place), passed, DIGIT_BITS)
        carries |= (leaving & np.uint64(15)) << np.uint64(place + 1)

    rest = [bit_at(own, place) for place in range(whole, count - 1)]
    none = [np.zeros_like(carry)] * len(rest)
    a, b = (rest, none) if pair.is_first else (none, rest)
    for place, each in enumerate(ripple(pair, a, b, bit_at(carries, whole)), start=whole):
        carries |= each.astype(np.uint64) << np.uint64(place)
    return np.asarray((own ^ carries) & _mask(count))


def bits_by_network(pair: Pair, x: Unsigned, low: int, count: int) -> Words:
    """The same bits in about 2 + log2(count / 4) rounds, and one more if `low` is not 0."""
    own = x.astype(np.uint64) >> np.uint64(low)
    carry, (makes, passes) = pair.link.side_by_side(
        lambda: carry_into(pair, x, low),
        lambda: _prefixes(pair, _by_digit(pair, [_MAKES, _PASSES], own, count - 1), count - 1),
    )
    if low and count > 1:
        makes ^= _where(pair, carry, passes, count - 1)
    return np.asarray((own ^ (makes << np.uint64(1) | carry)) & _mask(count))


def running_ands(pair: Pair, wires: Words, count: int) -> Words:
    """Of XOR-shared words, the AND of each of the low `count` bits and all below it."""
    return np.asarray(_prefixes(pair, _by_digit(pair, [_PASSES], wires, count), count)[0])


def _by_digit(pair: Pair, tables: list[Unsigned], own: Words, places: int) -> Words:
    """(tables, n): XOR shares of each table at every digit of the low `places`, side by side."""
    count, found = -(-places // DIGIT_BITS), np.zeros((len(tables), len(own)), np.uint64)
    if not count:
        return found
    step = _DIGITS_AT_ONCE // count
    for part in (slice(first, first + step) for first in range(0, len(own), step)):
        entries = look_up_digits(pair, np.array(tables), digits_of(own[part], count).reshape(-1))
        for digit, each in enumerate(np.split(entries, count, axis=1)):
            found[:, part] |= each.astype(np.uint64) << np.uint64(DIGIT_BITS * digit)
    return found


def _prefixes(pair: Pair, words: Words, places: int) -> Words:
    """From [makes] and [passes], or [passes] alone, for digits to the same for one long span.

    In each round, every second span takes in the one below it. That span's last bit multiplies
    all of [passes] at once, so a join costs two transfers for each word, however long it is.
    """
    span = DIGIT_BITS
    while span < places:
        starts = np.arange(span, places, 2 * span, dtype=np.uint64)[:, None]
        width = min(span, places - span)
        below = (words[:, None] >> starts - np.uint64(1)).astype(np.uint8) & np.uint8(1)
        passes = np.broadcast_to(words[-1] >> starts, below.shape)
        changes = _where(pair, below.reshape(-1), passes.reshape(-1), width).reshape(below.shape)
        changes[-1] ^= passes[-1]  # The new [passes] replaces the old, where [makes] is added to.
        words = words ^ np.bitwise_xor.reduce((changes & _mask(width)) << starts, axis=1)
        span *= 2
    return words


def _where(pair: Pair, bits: Bits, words: Words, width: int) -> Words:
    """XOR-shared bits times words. Only the low `width` bits of the products are right."""
    rows = words.astype(np.min_scalar_type(_mask(width)))[:, None]
    return pair.keep_xor(bits, rows)[:, 0].astype(np.uint64)


def _mask(count: int) -> np.uint64:
    return np.uint64((1 << count) - 1)


def wires_of(words: Words, count: int) -> Bits:
    """(count, n): the low bits of each word, lowest first."""
    octets = np.ascontiguousarray(words).view(np.uint8).reshape(-1, 8).T[: -(-count // 8)].copy()
    wires = octets[:, None] >> np.arange(8, dtype=np.uint8)[:, None] & np.uint8(1)
    return wires.reshape(8 * len(octets), len(words))[:count]


def words_of(wires: Bits) -> Words:
    """The reverse of `wires_of`."""
    octets = np.zeros((8, wires.shape[1]), np.uint8)
    for place, wire in enumerate(wires):
        octets[place // 8] |= wire * np.uint8(1 << place % 8)
    return np.ascontiguousarray(octets.T).view(np.uint64)[:, 0]

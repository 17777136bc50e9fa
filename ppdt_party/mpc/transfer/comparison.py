"""Signs of shared numbers, from the carry of adding the two shares.

A *span* of neighbouring places either makes a carry, or passes one on, or does neither.

Sources: the tree over hexadecimal digits is the millionaires' protocol of Rathee et al.,
"CrypTFlow2" (CCS 2020). Tables whose holders take turns, for one round each: Dessouky et al.,
"Pushing the Communication Barrier in Secure Computation using Lookup Tables" (NDSS 2017).
"""

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.words import Unsigned, Words, narrow, shifted_down, widen
from ppdt_party.mpc.transfer.digits import (
    CHOOSERS,
    DIGIT_BITS,
    FIELD_BITS,
    SENDERS,
    SHARE,
    Digits,
    agree_on_covers,
    digits_of,
    entry_at,
    look_up_digits,
    table_of,
)
from ppdt_party.mpc.transfer.gates import bit_at, ripple
from ppdt_party.mpc.transfer.products import FEW, Bits, Pair

_DIGITS_AT_ONCE = 1 << 20
_MOST_IN_TURNS = 4 * FEW  # values. Except for four digits, taking turns sends up to a fifth more.

_SUM = SENDERS + CHOOSERS
_MAKES_AND_PASSES = table_of(((_SUM > 15) + 2 * (_SUM == 15)) ^ SHARE, 2)[None]
# A span's *worth* is 2 if it makes a carry, 1 if it passes one on, and otherwise 0. Nothing comes
# into the lowest span, so its worth is just its carry. These tables give worths modulo 16.
_OF_DIGITS, _OF_SPANS = (
    np.concatenate([table_of(worth - SHARE, 4) for worth in (makes, 2 * makes + passes)])
    for makes, passes in ((_SUM > 15, _SUM == 15), (_SUM % 16 > 7, _SUM % 16 == 7))
)


def is_negative(pair: Pair, x: Words, bits: int, drop: int) -> Bits:
    """`Engine.is_negative`, for a flat array."""
    x = shifted_down(x, drop, first=pair.is_first)
    return bit_at(x, bits - drop) ^ carry_into(pair, x, bits - drop)


def label_exceeds(pair: Pair, a: Unsigned, b: Unsigned, bits: int) -> Bits:
    """a > b exactly if adding the complement of b to a makes a carry."""
    complement = ~b if pair.is_first else b
    left, right = ([bit_at(each, place) for place in range(bits)] for each in (a, complement))
    if not 0 < len(a) <= _MOST_IN_TURNS or bits < 4:
        return ripple(pair, left, right, np.zeros(len(a), np.uint8))[-1]
    makes, passes = pair.and_(np.array(left), np.array(right)), np.bitwise_xor(left, right)
    return _joined(pair, np.stack([makes, passes], axis=-1).view(np.bool_))


def carry_into(pair: Pair, x: Unsigned, place: int) -> Bits:
    """XOR shares of the carry into that place, when the holders' own flat arrays are added."""
    digits, carries = -(-place // DIGIT_BITS), np.zeros(len(x), np.uint8)
    if not digits:
        return carries
    step, spare = _DIGITS_AT_ONCE // digits, np.uint64(digits * DIGIT_BITS - place)
    method = _in_turns if len(x) <= _MOST_IN_TURNS or digits == 4 else _by_halves
    for part in (slice(first, first + step) for first in range(0, len(x), step)):
        own = digits_of(x[part].astype(np.uint64) << spare, digits)
        carries[part] = method(pair, own)
    return carries


def _by_halves(pair: Pair, digits: Digits) -> Bits:
    """The carry out of (digits, n), in 2 + log2(digits) rounds."""
    (found,) = look_up_digits(pair, _MAKES_AND_PASSES, digits.reshape(-1))
    spans = np.stack([found & 1, found >> 1], axis=-1).view(np.bool_)
    return _joined(pair, spans.reshape(*digits.shape, 2))


def _joined(pair: Pair, spans: NDArray[np.bool_]) -> Bits:
    """The carry out of (spans, n, 2) XOR shares of whether each makes one, and passes one on."""
    while paired := len(spans) // 2 * 2:
        lower, upper = spans[:paired:2], spans[1:paired:2]
        passes = upper[..., 1].reshape(-1).view(np.uint8)
        joined = pair.keep_xor(passes, lower.reshape(-1, 2)).reshape(lower.shape)
        joined[..., 0] ^= upper[..., 0]
        spans = np.concatenate([joined, spans[paired:]])
    return spans[0, :, 0].view(np.uint8)


def _in_turns(pair: Pair, digits: Digits) -> Bits:
    """The same carry in 3 rounds for up to 4 digits, in 4 for up to 13, and otherwise in 5.

    1. A table gives each digit's [worth], modulo 16.
    2. Three worths add up, with weights of 1, 2 and 4, to 8 or more if their spans together make a
       carry, and to 7 if they pass one on. So a table of that sum gives their joint [worth].
    3. Step 2 is repeated, and the holders take turns to send. A sender's shares are random, so it
       draws them at the start. It then knows what it will choose by at the next stage, and all
       stages' covers can be agreed in the first round.
    """
    counts = [len(digits)]
    while counts[-1] > 1:
        counts.append((counts[-1] + 1) // 3)
    choosing, sending = pair.halves(digits)
    half = sending.shape[1]
    shares = [pair.secrets.draw((count, half), np.uint8) & np.uint8(15) for count in counts]
    choices = [choosing, *(_weighted_sums(each, padding=0) for each in shares[:-1])]
    keys, covers = (
        np.split(each.reshape(sum(counts), -1), np.cumsum(counts[:-1]))
        for each in agree_on_covers(pair, np.concatenate(choices).reshape(-1), np.dtype(np.uint64))
    )
    for stage, count in enumerate(counts):
        rows = (sending << DIGIT_BITS | shares[stage]).astype(np.intp)
        rows[1:] += 256  # the second table, which is for all but the lowest span
        own = (_OF_SPANS if stage else _OF_DIGITS).take(rows) ^ covers[stage]
        worths = entry_at(_swap_needed_fields(pair, own) ^ keys[stage], choices[stage])
        if count > 1:
            sending = _weighted_sums(worths, padding=1)
    last = worths[0] & 1, shares[-1][0] & 1
    return pair.rejoined(*(last if len(counts) % 2 else last[::-1]), count=digits.shape[1])


def _weighted_sums(worths: Digits, padding: int) -> Digits:
    """Modulo 16, for each three spans above the lowest. The first sum takes in the lowest too.

    The last three are filled up with spans that pass a carry on, so one holder pads with 1.
    """
    filling = np.full(((1 - len(worths)) % 3, worths.shape[1]), padding, np.uint8)
    above = np.concatenate([worths[1:], filling])
    sums = above[0::3] + 2 * above[1::3] + 4 * above[2::3]
    sums[0] += worths[0]
    return np.asarray(sums & 15, np.uint8)


def _swap_needed_fields(pair: Pair, own: Words) -> Words:
    """A worth's weight pushes its top bits out of the sum, and the last worth is only a bit."""
    if len(own) == 1:
        parts = [(slice(1), 1)]
    else:
        parts = [(slice(1), 4), *((slice(1 + k, None, 3), 4 - k) for k in range(3))]
    sent = [narrow(own[rows], fields * FIELD_BITS) for rows, fields in parts]
    others = np.empty_like(own)
    for (rows, fields), message in zip(parts, pair.pads.exchange(*sent), strict=True):
        others[rows] = widen(message, fields * FIELD_BITS, own[rows].shape)
    return others

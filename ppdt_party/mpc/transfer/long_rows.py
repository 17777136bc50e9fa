"""One holder's factor times a long row of the other's, for one message per hexadecimal digit.

For each digit d, the sender has 16 random rows r(x), and the chooser all but r(d). Let u be the sum
of r(x), and v the sum of x·r(x). The chooser can work out d·u - v, since r(d) cancels in it. The
sender's row b travels as b - u, which r(d) hides. The chooser then has d·b - v, and the sender v.

Source: the small-field correlation of Roy, "SoftSpokenOT" (CRYPTO 2022), here over the integers.
"""

import numpy as np

from ppdt_party.mpc.sharing.words import Words, narrow, pack, unpack, widen
from ppdt_party.mpc.transfer.digits import DIGIT_BITS, digits_of
from ppdt_party.mpc.transfer.hashing import BLOCK_BYTES, Blocks, Hash
from ppdt_party.mpc.transfer.products import Bits, Pair
from ppdt_party.mpc.transfer.seed_trees import all_but_one, all_leaves

_PLACES = np.arange(DIGIT_BITS, dtype=np.uint8)[:, None, None]
_WORDS_AT_ONCE = 1 << 12  # of each of the 16 rows, to stay in the processor's cache


def times_long_rows(pair: Pair, factors: Words, places: int, rows: Words, width: int) -> Words:
    """Shares modulo 2**width of this holder's factors times the other's rows, plus the reverse.

    Gives: each holder, (m,) factors below 2**places and (m, length) rows. Learns: nobody anything.
    One round. The seeds of r(x) are the leaves of a tree, in which the chooser lacks a random one.
    It tells the sender how to renumber them so that it lacks its digit's.
    """
    digits = digits_of(factors, -(-places // DIGIT_BITS))
    shape, length = (DIGIT_BITS, digits.size), rows.shape[1]
    random_bits, *pads = pair.pads.draw(DIGIT_BITS * digits.size, BLOCK_BYTES)
    chosen, offered = (each.view(np.uint64).reshape(*each.shape[:-2], *shape, 2) for each in pads)
    hashes = pair.pads.fresh_hashes()

    leaves, own_sealed = all_leaves(hashes.sending, offered)
    sums = _sums(hashes.sending, leaves, length).reshape(-1, *digits.shape, length)
    widths = range(width, width - DIGIT_BITS * len(digits), -DIGIT_BITS)
    answers = map(narrow, rows - sums[-1], widths)
    flips = (digits >> _PLACES ^ ~random_bits.reshape(DIGIT_BITS, *digits.shape)) & np.uint8(1)
    sealed, others_flips, *received = pair.pads.exchange(own_sealed, pack(flips), *answers)
    terms = _weighted(sums, unpack(others_flips, flips.shape))

    leaves = all_but_one(hashes.choosing, random_bits.reshape(shape), chosen, sealed)
    sums = _sums(hashes.choosing, leaves, length).reshape(sums.shape)
    terms -= _weighted(sums, flips)
    product = np.zeros(rows.shape, np.uint64)
    for digit, (message, kept) in enumerate(zip(received, widths, strict=True)):
        scaled = digits[digit, :, None] * (widen(message, kept, rows.shape) + sums[-1, digit])
        product += (terms[digit] + scaled) << np.uint64(DIGIT_BITS * digit)
    return product


def _sums(hashed: Hash, leaves: Blocks, length: int) -> Words:
    """(5, trees, length): for each bit, the sum of the r(x) whose x has it; and then u."""
    sums = np.empty((DIGIT_BITS + 1, leaves.shape[1], length), np.uint64)
    step = max(1, _WORDS_AT_ONCE // length)
    for trees in (slice(first, first + step) for first in range(0, leaves.shape[1], step)):
        rows = hashed.stretched(leaves[:, trees], length)
        for bit in reversed(range(DIGIT_BITS)):
            lower, upper = rows[: 1 << bit], rows[1 << bit : 2 << bit]
            np.add.reduce(upper, out=sums[bit, trees])
            lower += upper
        sums[-1, trees] = rows[0]
    return sums


def _weighted(sums: Words, flips: Bits) -> Words:
    """v, once each x is renumbered to x XOR the flips."""
    total = np.zeros_like(sums[-1])
    for bit, flipped in enumerate(flips.view(np.bool_)):
        total += np.where(flipped[..., None], sums[-1] - sums[bit], sums[bit]) << np.uint64(bit)
    return np.asarray(total)

"""Small functions of two hexadecimal digits, of which each holder has one.

The sender writes out the function for all 16 digits that the chooser might have, less a random
share of its own. It covers each entry with a pad of each of four transfers, and the chooser has all
four only for the entry at its digit. A table is a word with a *field* of 16 bits for each bit of
the entries, so no bit of a pad covers two entries.

Source: one of 16 from four transfers is from Naor and Pinkas, "Oblivious Transfer and Polynomial
Evaluation" (STOC 1999).
"""

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.words import Unsigned, pack, unpack
from ppdt_party.mpc.transfer.products import Bits, Pair

Digits = NDArray[np.uint8]

DIGIT_BITS, FIELD_BITS = 4, 16
# Tables are worked out on these three axes: the sender's digit and share, and the chooser's digit.
SENDERS, SHARE, CHOOSERS = np.ogrid[:16, :16, :16]

_PLACES = np.arange(DIGIT_BITS, dtype=np.uint8)[:, None]
# For each bit of a digit, the entries of every field whose position has it set.
_WITH_BIT = np.array([0xAAAA, 0xCCCC, 0xF0F0, 0xFF00], np.uint16).repeat(4).view(np.uint64)[:, None]


def table_of(entries: NDArray[np.int64], fields: int) -> Unsigned:
    """A word of 2 or 4 fields for each of the sender's digits and shares, from its 16 entries."""
    planes = [((entries >> field & 1) << CHOOSERS).sum(axis=2) for field in range(fields)]
    return np.stack(planes, axis=-1).astype(np.uint16).view(f"u{2 * fields}").reshape(-1)


def look_up_digits(pair: Pair, tables: Unsigned, digits: Digits) -> Digits:
    """(tables, n) XOR shares of symmetric functions of the holders' own digits. Two rounds.

    Each table must hold its function XOR the sender's `SHARE`. Learns: nobody anything.
    """
    choosing, sending = pair.halves(digits)
    keys, covers = agree_on_covers(pair, choosing, tables.dtype, len(tables))
    own_shares = pair.secrets.draw(keys.shape, np.uint8) & (1 << tables.itemsize // 2) - 1
    rows = zip(tables, sending << DIGIT_BITS | own_shares, strict=True)
    (sealed,) = pair.pads.exchange(covers ^ [table.take(row) for table, row in rows])
    return pair.rejoined(entry_at(sealed ^ keys, choosing), own_shares, len(digits))


def agree_on_covers(
    pair: Pair, choosing: Digits, word: np.dtype[np.unsignedinteger], tables: int = 1
) -> tuple[Unsigned, Unsigned]:
    """Two (tables, n) arrays: keys to the other holder's tables, and covers for this one's.

    A key equals the other holder's cover at the entry that is `choosing`, and elsewhere tells
    nothing of it. One round, in which each chooser flips its random bits to those of its digit.
    """
    shape = (DIGIT_BITS, len(choosing))
    random_bits, *pads = pair.pads.draw(DIGIT_BITS * len(choosing), tables * word.itemsize)
    chosen, (zero, one) = (
        np.moveaxis(each.view(word).reshape(*each.shape[:-2], *shape, tables), -1, -3)
        for each in pads
    )
    flips = pack((choosing >> _PLACES & np.uint8(1)) ^ random_bits.reshape(shape))
    flipped: Bits = unpack(pair.pads.exchange(flips)[0], shape)
    takes_one = _WITH_BIT.astype(word) ^ -flipped.astype(word)
    covers = [
        np.bitwise_xor.reduce(zeros ^ (zeros ^ ones) & takes_one)
        for zeros, ones in zip(zero, one, strict=True)
    ]
    return np.array([np.bitwise_xor.reduce(each) for each in chosen]), np.array(covers)


def entry_at(tables: Unsigned, digits: Digits) -> Digits:
    """One bit of each field. A product gathers them in the top field, where nothing else lands."""
    fields = range(8 * tables.itemsize // FIELD_BITS)
    top = FIELD_BITS * fields[-1]
    bits = tables >> digits & sum(1 << FIELD_BITS * field for field in fields)
    gathered = bits * sum(1 << top - (FIELD_BITS - 1) * field for field in fields)
    return np.asarray(gathered >> top).astype(np.uint8)


def digits_of(x: Unsigned, count: int) -> Digits:
    """(count, n), lowest first."""
    shifts = DIGIT_BITS * np.arange(count, dtype=np.uint64)[:, None]
    return (x >> shifts).astype(np.uint8) & np.uint8(15)

"""Products, and moving shares to a wider ring.

Sources: Gilboa, "Two Party RSA Key Generation" (CRYPTO 1999), for a product from one transfer a
bit. Rathee et al., "SiRnn" (S&P 2021), for the extension of a number whose top bit is known.
"""

import numpy as np

from ppdt_party.mpc.sharing.words import Unsigned, Words, shifted_down
from ppdt_party.mpc.transfer.products import Pair

_TRANSFERS_AT_ONCE = 1 << 19


def multiply(pair: Pair, a: Words, b: Words, bits: int = 64) -> Words:
    """For flat arrays. Each bit of a share of a picks a multiple of the other share of b."""
    product, places = a * b, np.arange(bits, dtype=np.uint64)[:, None]
    step = _TRANSFERS_AT_ONCE // bits
    for part in (slice(first, first + step) for first in range(0, len(a), step)):
        choices = (a[part] >> places).astype(np.uint8) & np.uint8(1)
        terms = pair.times(choices.reshape(-1), (b[part] << places).reshape(-1, 1))
        product[part] += np.add(*terms).reshape(bits, -1).sum(axis=0)
    return product


def multiply_narrow(pair: Pair, a: Words, bits: int, b: Words) -> Words:
    """`Engine.multiply_narrow`, for flat arrays.

    An offset makes a positive, and its shares are cut to a width that leaves its top bit clear.
    As in `widen`, they then add up to a, plus 2**width if either share's top bit is set.
    """
    width = bits + 2
    if width >= 64:
        return multiply(pair, a, b)
    own = a + np.uint64(pair.is_first << bits) & np.uint64((1 << width) - 1)

    def wrapped_part() -> Words:
        top = (own >> np.uint64(width - 1)).astype(np.uint8)
        both_tops = np.bitwise_xor(
            *pair.times(top, top.view(np.bool_)[:, None] & pair.is_first, xor=True)
        )
        either_top = top ^ both_tops[:, 0].view(np.uint8)
        return np.asarray(pair.keep(either_top, (b << np.uint64(width))[:, None])[:, 0])

    product, excess = pair.link.side_by_side(lambda: multiply(pair, own, b, width), wrapped_part)
    return np.asarray(product - excess - (b << np.uint64(bits)))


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
    return own - (top - pair.both_set(top.astype(np.uint8)) << np.uint64(bits))

"""ANDs of many XOR-shared bits, and adding them place by place.

Source: a carry for one AND is from Kolesnikov, Sadeghi and Schneider, "Improved Garbled Circuit
Building Blocks" (CANS 2009).
"""

from collections.abc import Sequence

import numpy as np

from ppdt_party.mpc.sharing.words import Unsigned
from ppdt_party.mpc.transfer.products import FEW, Bits, Pair, Rows

_WIDE_GATE = 4  # inputs


def all_of(pair: Pair, bits: Bits) -> Bits:
    """The AND along the first axis. Each round leaves half of it, or a quarter if it is small."""
    while len(bits) > 1:
        ways = min(len(bits), _WIDE_GATE) if bits.size <= _WIDE_GATE * FEW else 2
        if ways == 2:
            half = len(bits) // 2
            bits = np.concatenate([pair.and_(bits[:half], bits[half : 2 * half]), bits[2 * half :]])
        else:
            # The last gates repeat an input, which changes nothing.
            inputs = np.minimum(np.arange(-(-len(bits) // ways) * ways), len(bits) - 1)
            bits = _wide_and(pair, bits[inputs.reshape(ways, -1)])
    return np.asarray(bits[0])


def _wide_and(pair: Pair, bits: Bits) -> Bits:
    """The AND along the first axis in one round, for 2**inputs transfers.

    All inputs are 1 exactly if one holder's shares spell the complement of the other's. So the
    result is the inner product of two one-hots, of which each holder has one.
    """
    spelt = sum((each ^ pair.is_first).reshape(-1) << place for place, each in enumerate(bits))
    hot = (np.arange(1 << len(bits), dtype=np.uint8)[:, None] == spelt).reshape(-1)
    choosing, sending = pair.halves(hot)
    (shares,) = pair.times(choosing.view(np.uint8), Rows(sending[:, None], xor=True))
    terms = np.bitwise_xor(*shares).view(np.uint8).reshape(1 << len(bits) - 1, *bits.shape[1:])
    return np.asarray(np.bitwise_xor.reduce(terms))


def ripple(pair: Pair, a: Sequence[Bits], b: Sequence[Bits], carry: Bits) -> list[Bits]:
    """The carry into each place of a + b, and the one out of the last. A round for each place."""
    carries = [carry]
    for left, right in zip(a, b, strict=True):
        carries.append(carry := carry ^ pair.and_(left ^ carry, right ^ carry))
    return carries


def bit_at(x: Unsigned, place: int) -> Bits:
    return (x >> place).astype(np.uint8) & np.uint8(1)

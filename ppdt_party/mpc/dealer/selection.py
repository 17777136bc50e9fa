"""Choosing between shared values by a shared bit.

The bit is opened under a random *flip*. What is wanted is then either the flip's product with the
value, or the value less that product. The dealer knows the flip, and each holder's share of it.

Sources: Beaver, "Precomputing Oblivious Transfer" (CRYPTO 1995), with one correction for the
transfers in both directions. `as_number` uses the doubly shared bits of Rotaru and Wood, "MArBled
Circuits" (INDOCRYPT 2019).
"""

import numpy as np

from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.sharing.words import Unsigned, Words, byte_count, pack, unpack


class FlipTimes:
    """The product of shared numbers and a flip f = f0 XOR f1, whose two shares the dealer knows.

    For the first holder's share y0, f * y0 = f0 * y0 + f1 * (1 - 2 * f0) * y0. So it sends
    (1 - 2 * f0) * y0 under a mask, which the second holder multiplies by f1. The same happens the
    other way round, and the dealer shares the one sum that takes both masks off again.
    """

    def __init__(self, dealing: Dealing, flips: list[Unsigned], numbers: Words) -> None:
        """`flips` are the shares that this party knows, as `Dealing.each_share` gives them."""
        self._dealing, self._flips, self._numbers = dealing, flips, numbers
        self._masks = dealing.each_share(numbers.shape, np.uint64)

    def masked(self) -> Words:
        """What this holder sends the other."""
        masked = self._numbers * (1 - 2 * self._flips[0].view(np.int8)).astype(np.uint64)
        masked += self._masks[0]
        return masked

    def product(self, received: Words) -> Words:
        flips, masks = self._flips, self._masks
        excess = self._dealing.share(
            lambda: flips[0] * masks[1] + flips[1] * masks[0], self._numbers.shape
        )
        if self._dealing.is_dealer:
            return np.zeros(excess.shape, np.uint64)
        product = self._numbers + received
        product *= flips[0]
        product -= excess
        return product


def keep(
    dealing: Dealing, bit: Unsigned, numbers: Words, labels: Unsigned
) -> tuple[Words, Unsigned]:
    """`Engine.keep`. One round."""
    word = labels.dtype.type
    packed_flips = dealing.each_share((byte_count(bit.size),), np.uint8)
    flips: list[Unsigned] = [unpack(each, bit.shape) for each in packed_flips]
    times_flip = FlipTimes(dealing, flips, numbers)
    label_mask = dealing.random_xor(labels.shape, word)
    own = other = [numbers, labels]
    if not dealing.sits_out():
        own = [times_flip.masked(), labels ^ label_mask, pack(bit) ^ packed_flips[0]]
        other = dealing.exchange(*own)
    flip_numbers = times_flip.product(other[0])
    flip_mask = dealing.share_xor(lambda: (flips[0] ^ flips[1]) * label_mask, labels.shape, word)
    if dealing.is_dealer:
        return flip_numbers, np.zeros_like(labels)

    flipped = unpack(own[2] ^ other[2], bit.shape)
    flip_labels = flips[0] * (own[1] ^ other[1]) ^ flip_mask
    return _unflipped(flipped, numbers, flip_numbers), flip_labels ^ flipped * labels


def as_number(dealing: Dealing, bit: Unsigned, shift: int = 0) -> Words:
    """Additive shares of bit * 2**shift. One round."""
    flip = dealing.random_xor((byte_count(bit.size),), np.uint8)
    if not dealing.sits_out():
        own = pack(bit) ^ flip
        flipped = unpack(own ^ dealing.exchange(own)[0], bit.shape)
    number = dealing.share(
        lambda: unpack(flip, bit.shape).astype(np.uint64) << np.uint64(shift), bit.shape, shift
    )
    if dealing.is_dealer:
        return np.zeros(bit.shape, np.uint64)
    return _unflipped(flipped, np.uint64(dealing.is_first << shift), number)


def _unflipped(flipped: Unsigned, numbers: Words | np.uint64, times_flip: Words) -> Words:
    # This is `np.where`, which would be slow on bits that follow no pattern.
    return np.asarray(times_flip + flipped * (numbers - times_flip - times_flip))

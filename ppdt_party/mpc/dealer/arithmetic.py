"""Multiplication and truncation of additive shares.

A product starts by opening each value under a fresh mask from the dealer. One opening serves any
number of products, each of which costs only a message from the dealer.

Sources: Beaver, "Efficient Multiparty Protocols Using Circuit Randomization" (CRYPTO 1991), with
openings reused as in Patra, Schneider, Suresh and Yalame, "ABY2.0" (USENIX Security 2021).
Truncation with a spare top bit: Dalskov, Escudero and Keller, "Secure Evaluation of Quantized
Neural Networks" (PoPETs 2020). Shares are shifted first, as in Mohassel and Zhang, "SecureML" (S&P
2017), but stay in the smaller ring, where their rare large error cannot occur. `quotient` is
the zero extension of Rathee et al., "SiRnn" (S&P 2021), for a known top bit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.dealer.selection import as_number
from ppdt_party.mpc.sharing.words import Words, narrow, shifted_down, widen


@dataclass(frozen=True)
class Masked:
    """A secret x = opened - mask + exposed * carry, modulo 2**64.

    `opened` and `exposed` are known to the holders. `mask` and `carry` are known to the dealer
    and shared between the holders. The last term undoes the wrap of an opening in `width` bits.
    """

    opened: Words
    mask: Words
    width: int = 64
    exposed: Words | None = None  # 1 where the opening has wrapped if the mask's top bit is set
    carry: Words | None = None  # the mask's top bit, times 2**width

    def net_mask(self) -> Words:
        if self.exposed is None or self.carry is None:
            return self.mask
        return self.mask - self.exposed * self.carry

    def shares(self, dealing: Dealing) -> Words:
        if dealing.is_dealer:
            return np.zeros(self.mask.shape, np.uint64)
        return self.opened - self.net_mask() if dealing.is_first else -self.net_mask()

    def __getitem__(self, index: int | slice) -> "Masked":
        return self._rearranged(lambda each: each[index])

    def reshape(self, shape: Sequence[int]) -> "Masked":
        return self._rearranged(lambda each: each.reshape(shape))

    def _rearranged(self, change: Callable[[Words], Words]) -> "Masked":
        opened, mask = change(self.opened), change(self.mask)
        if self.exposed is None or self.carry is None:
            return Masked(opened, mask)
        return Masked(opened, mask, self.width, change(self.exposed), change(self.carry))


def open_masked(dealing: Dealing, x: Words, drop: int, width: int) -> tuple[Words, Words]:
    """Open (x / 2**drop + mask) modulo 2**width. Returns that and the mask, before reduction.

    The quotient is rounded as by `shifted_down`. Needs drop + width <= 64.
    """
    mask = dealing.random(x.shape)
    if dealing.sits_out():
        return np.zeros(x.shape, np.uint64), mask
    if drop:
        x = shifted_down(x, drop, first=dealing.is_first)
    own = x + mask
    (other,) = dealing.exchange(narrow(own, width))
    opened = widen(other, width, x.shape)
    opened += own
    opened &= np.uint64(2**width - 1)
    return opened, mask


def mask(dealing: Dealing, x: Words) -> Masked:
    """Make x ready for products. One round."""
    return Masked(*open_masked(dealing, x, 0, 64))


def truncate(dealing: Dealing, x: Words, drop: int, *, signed: bool = True) -> Masked:
    """x / 2**drop, rounded up or down, and ready for products. One round.

    Needs |x| <= 2**62 - 2**drop, or 0 <= x <= 2**63 - 2**(drop + 1) if not `signed`. That leaves
    the opening's top bit spare, so it has wrapped exactly when the mask's top bit is set and
    its own is not. The result is never off by more than the rounding.
    """
    width = 64 - drop
    offset = 2**62 if signed else 0
    opened, wide = open_masked(dealing, x + dealing.constant(offset), drop, width)
    high = np.uint64(width)
    excess = dealing.share(lambda: wide >> high << high, x.shape, zeros=width)
    exposed, carry = _wrap(dealing, opened, wide, width)
    return Masked(opened - np.uint64(offset >> drop), wide - excess, width, exposed, carry)


def quotient(dealing: Dealing, x: Words, drop: int) -> Words:
    """As `truncate`, for a result that is not multiplied next. It opens only a bit. One round.

    The shifted shares add up to a number whose top bit is clear. So the carry into that bit is
    the XOR of the two shares' top bits, and the rest of the shares add up to the number and it.
    """
    top = 63 - drop
    shifted = shifted_down(x + dealing.constant(2**62), drop, first=dealing.is_first)
    carry = as_number(dealing, (shifted >> top & 1).astype(np.uint8), top)
    return (shifted & np.uint64(2**top - 1)) - carry - dealing.constant(2**62 >> drop)


def scale(dealing: Dealing, factor: Words, x: Words, drop: int) -> Words:
    """x, truncated by `drop` bits, times a factor that the dealer knows and has shared. One round.

    It is `truncate` with every dealt term multiplied by the factor, which makes the product local.
    Needs |x| <= 2**62 - 2**drop.
    """
    width, offset = 64 - drop, 2**62
    opened, wide = open_masked(dealing, x + dealing.constant(offset), drop, width)
    product = factor * (opened - np.uint64(offset >> drop))
    product -= dealing.share(lambda: factor * (wide & np.uint64(2**width - 1)), x.shape)
    exposed, carry = _wrap(dealing, opened, wide, width, factor)
    product += exposed * carry
    return np.zeros(x.shape, np.uint64) if dealing.is_dealer else product


def _wrap(
    dealing: Dealing, opened: Words, wide: Words, width: int, factor: Words | int = 1
) -> tuple[Words, Words]:
    """`Masked.exposed`, and `factor` times `Masked.carry`, of an opening with a spare top bit."""
    top, one = np.uint64(width - 1), np.uint64(1)
    carry = dealing.share(
        lambda: (factor * ((wide >> top) & one)) << np.uint64(width), wide.shape, zeros=width
    )
    return (opened >> top) ^ one, carry


def multiply(dealing: Dealing, a: Masked, b: Masked) -> Words:
    """a * b modulo 2**64, with broadcasting. No round: only the dealer sends."""
    shape = np.broadcast_shapes(a.mask.shape, b.mask.shape)

    def dealt(left: Words, right: Words, zeros: int) -> Words:
        return dealing.share(lambda: left * right, shape, zeros)

    # The product of the two net masks, term by term, as (public factor, dealt term).
    masks = dealt(a.mask, b.mask, 0)
    wraps = [
        (one.exposed, dealt(one.carry, other.mask, one.width))
        for one, other in ((a, b), (b, a))
        if one.exposed is not None and one.carry is not None
    ]
    if a.carry is not None and b.carry is not None and a.width + b.width < 64:
        wraps.append((-(wraps[0][0] * wraps[1][0]), dealt(a.carry, b.carry, a.width + b.width)))
    if dealing.is_dealer:
        return np.zeros(shape, np.uint64)
    product = a.opened * b.shares(dealing)
    product -= b.opened * a.net_mask()
    product += masks
    for exposed, term in wraps:
        product -= exposed * term
    return product

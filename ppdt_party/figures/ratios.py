"""Long division on shares, for figures whose numerator and denominator must not be opened.

Gives: the holders, shares. Learns: nobody anything.
"""

import numpy as np

from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares


@computation
def divided(
    engine: Engine, part: Shares, whole: Shares, base: int, places: int, bits: int
) -> tuple[Shares, Shares]:
    """The quotient and the remainder of part * base**places over whole.

    For vectors with 0 <= part <= whole < 2**bits / base. Where the two are equal, every digit is
    the highest, and the remainder is the whole.
    """
    multiples = whole[None] * np.arange(1, base, dtype=np.uint64)[:, None]
    quotient, remainder = Shares.zeros(len(part)), part
    for _ in range(places):
        remainder = remainder * base
        fits = engine.negated(engine.is_negative(remainder[None] - multiples, bits))
        digit, taken = keep_numbers(engine, fits, engine.constant(1), whole).sum(axis=1)
        quotient, remainder = quotient * base + digit, remainder - taken
    return quotient, remainder

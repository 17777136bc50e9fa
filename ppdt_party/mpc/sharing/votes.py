"""Questions about the sum of the owners' numbers, of which only the answer is opened."""

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.limits import MAX_PARTIES
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import XorShares
from ppdt_party.mpc.sharing.words import words


def sums_are_positive(
    engine: Engine, what: Disclosure, own: NDArray[np.int64], bits: int
) -> NDArray[np.bool_]:
    """Gives: each owner, integers. Learns: each owner, only which sums are above 0.

    The sums must be smaller than 2**bits either way.
    """
    sums, signs = engine.pool(words(own)), XorShares.zeros(*own.shape, word=np.uint8)
    if engine.computes:
        signs = engine.is_negative(-sums, bits)
    return reveal(engine, what, engine.owners, signs)[0].astype(np.bool_)


def anyone(engine: Engine, own: bool) -> bool:
    """Gives: each owner, a flag. Learns: each owner, if any is set, but not whose."""
    flags = np.array([own], np.int64)
    return bool(sums_are_positive(engine, Disclosure.STATUS, flags, MAX_PARTIES.bit_length())[0])

"""Questions about the sum of the owners' numbers, of which only the answer is opened."""

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Disclosure
from ppdt_core.limits import MAX_PARTIES
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import XorShares
from ppdt_party.mpc.sharing.words import words


def sums_are_positive(
    engine: Engine, row: Disclosure, own: NDArray[np.int64], bits: int
) -> NDArray[np.bool_]:
    """Whether each of several sums over the owners is above zero.

    Gives: each owner, an array of integers. Every sum must lie between -2**bits and 2**bits.
    Learns: each owner, which sums are above zero, and not the sums.
    """
    sums = engine.pool(words(own))
    positive = XorShares.zeros(*own.shape, word=np.uint8)
    if engine.computes:
        positive = engine.is_negative(-sums, bits)
    (opened,) = reveal(engine, row, engine.owners, positive)
    return opened.astype(np.bool_)


def anyone_objects(engine: Engine, objects: bool) -> bool:
    """Whether some owner has grounds to stop the run.

    Gives: each owner, whether it objects.
    Learns: each owner, whether any does, but not which or how many.
    """
    vote = np.array([objects], np.int64)
    (found,) = sums_are_positive(engine, catalogue.general.STATUS, vote, MAX_PARTIES.bit_length())
    return bool(found)

"""Shares that outlive their run, because they are a part of a stored model."""

from collections.abc import Sequence

import numpy as np

from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares


def for_storage(engine: Engine, secret: Shares) -> list[int]:
    """The holders call this. Each gets its own terms, for its own files. Nothing is sent.

    The shares are drawn afresh, so that they owe nothing to a dealer's masks. An export can then
    hand them to a miner who also runs the dealer.
    """
    redrawn = secret.redrawn(engine.holders_stream, first=engine.is_first)
    return list(map(int, redrawn.local))


def from_storage(terms: Sequence[int]) -> Shares:
    """The reverse of `for_storage`."""
    return Shares(np.array(terms, np.uint64))

"""The one place where a shared value is opened."""

from collections.abc import Sequence

import numpy as np

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shared
from ppdt_party.mpc.sharing.words import Unsigned


def reveal(engine: Engine, what: Disclosure, to: Sequence[str], *secrets: Shared) -> list[Unsigned]:
    """Open shares to any parties, in one round.

    Gives: the holders, their shares; any other receiver, only their kinds and shapes.
    Learns: each party in `to`, the values. Any other party gets zeros.

    The shares are drawn afresh first, since a receiver may have supplied the masks that went
    into them.
    """
    link = engine.link
    if engine.is_holder:
        common = engine.holders_stream
        secrets = tuple(each.redrawn(common, first=engine.is_first) for each in secrets)
        for receiver in to:
            if receiver != link.me:
                link.send(receiver, what, *(each.local for each in secrets))
    blanks = [each.local for each in secrets]
    if link.me not in to:
        return list(map(np.zeros_like, blanks))
    received = [link.receive_like(each, what, blanks) for each in engine.holders if each != link.me]
    if not engine.is_holder:
        secrets = tuple(s.with_local(first) for s, first in zip(secrets, received[0], strict=True))
    return [own.joined(other) for own, other in zip(secrets, received[-1], strict=True)]

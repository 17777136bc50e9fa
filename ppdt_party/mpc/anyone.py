"""Whether any of several parties has a bit set, but not which or how many. It needs no dealer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.row import Disclosure
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.randomness import Stream, accept_stream, offer_stream


def any_other(
    link: Link, parties: Sequence[str], receiver: str, own: NDArray[np.bool_], row: Disclosure
) -> NDArray[np.bool_]:
    """Each of the `parties` calls this. All but the receiver get zeros.

    Gives: each party but the receiver, its `own` bits.
    Learns: the receiver, their OR. A 1 is missed with probability 2**-64.
    Assumes: the receiver colludes with no giver, who could unmask its neighbours.

    1. Each giver takes a random word for a 1, and zero for a 0.
    2. It masks those with a pad that it shares with each neighbour in the list of givers.
    3. The receiver XORs all the words. The pads cancel, which leaves zero or a random word.
    """
    givers = [party for party in parties if party != receiver]
    if link.me == receiver:
        total = np.zeros(own.shape, np.uint64)
        for giver in givers:
            total ^= link.receive_like(giver, row, [total])[0]
        found: NDArray[np.bool_] = total != 0
        if givers:
            link.observe(row, found)
        return found

    place = givers.index(link.me)
    streams = [offer_stream(link, following) for following in givers[place + 1 :][:1]]
    streams += [accept_stream(link, previous) for previous in givers[:place][-1:]]
    term = Stream().draw(own.shape, np.uint64) * own
    for stream in streams:
        term ^= stream.draw(own.shape, np.uint64)
    link.send(receiver, row, term)
    return np.zeros_like(own)

"""A sum across parties that needs no holders and no dealer.

Source: the pairwise masks of Bonawitz et al., "Practical Secure Aggregation for Privacy-Preserving
Machine Learning" (CCS 2017), without recovery from a lost party.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.randomness import accept_stream, offer_stream
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.words import Words, words


def hidden_term(link: Link, parties: Sequence[str], own: Words) -> Words:
    """`own` under masks that cancel when every party's term is added, modulo 2**64.

    Gives: each party, an array. Learns: whoever collects all the terms, only their sum, unless
    all the parties but one collude with it.
    """
    position, term = parties.index(link.me), own.copy()
    for later in parties[position + 1 :]:
        term += offer_stream(link, later).draw(own.shape, np.uint64)
    for earlier in parties[:position]:
        term -= accept_stream(link, earlier).draw(own.shape, np.uint64)
    return term


def open_sum(
    link: Link,
    parties: Sequence[str],
    what: Disclosure,
    own: ArrayLike,
    to: Sequence[str] | None = None,
) -> Words:
    """Gives: each of `parties`, an array. Learns: each of them, or else each in `to`, the sum.

    A receiver that is not one of `parties` gives only the shape. Any other party gets zeros.
    """
    own, receivers = words(own), parties if to is None else to
    total = np.zeros_like(own)
    if link.me in parties:
        term = hidden_term(link, parties, own)
        for receiver in receivers:
            if receiver == link.me:
                total += term
            else:
                link.send(receiver, what, term)
    for party in parties if link.me in receivers else ():
        if party != link.me:
            total += link.receive(party, what, np.uint64, own.shape)
    return total


def addend(shares: Shares) -> Words:
    """A holder's shares as its own array in a sum over the holders. Alone, it is random."""
    return shares.local

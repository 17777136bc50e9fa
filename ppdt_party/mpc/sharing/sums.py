"""Sums of the parties' own numbers, modulo 2**64. They need no holders and no dealer.

Each pair of parties agrees on a mask, which one of them adds and the other subtracts. Whoever
collects all the masked terms learns only their sum, unless all the parties but one collude with it.

Source: the pairwise masks of Bonawitz et al., "Practical Secure Aggregation for Privacy-Preserving
Machine Learning" (CCS 2017), without recovery from a lost party.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ppdt_core.disclosure.row import Disclosure
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.randomness import accept_stream, offer_stream
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.words import Words, words


def open_sum(
    link: Link,
    parties: Sequence[str],
    row: Disclosure,
    own: ArrayLike,
    to: Sequence[str] | None = None,
) -> Words:
    """Add up one array from each of `parties`.

    Gives: each of `parties`, its array. A receiver that is not among them gives only the shape.
    Learns: each party in `to`, which by default is `parties`, the sum. Any other party gets zeros.
    """
    own = words(own)
    receivers = parties if to is None else to
    term = np.zeros_like(own)
    if link.me in parties:
        term = _masked_term(link, parties, own)
        for receiver in receivers:
            if receiver != link.me:
                link.send(receiver, row, term)
    if link.me not in receivers:
        return np.zeros_like(own)

    total = term.copy()
    for party in parties:
        if party != link.me:
            total += link.receive_like(party, row, [own])[0]
    link.observe(row, total)
    return total


def sum_for_miner(link: Link, parties: Sequence[str], row: Disclosure, own: Words) -> Words:
    """This party's masked term of a sum, for its reply to the miner.

    Gives: each of `parties`, its array.
    Learns: the miner, the sum, by adding the terms in all the replies.
    """
    if own.size:
        link.clear_for_miner(row)
    return _masked_term(link, parties, own)


def _masked_term(link: Link, parties: Sequence[str], own: Words) -> Words:
    position = parties.index(link.me)
    term = own.copy()
    for later in parties[position + 1 :]:
        term += offer_stream(link, later).draw(own.shape, np.uint64)
    for earlier in parties[:position]:
        term -= accept_stream(link, earlier).draw(own.shape, np.uint64)
    return term


hidden_term = _masked_term  # TRANSITION


def addend(shares: Shares) -> Words:  # TRANSITION
    return shares.local

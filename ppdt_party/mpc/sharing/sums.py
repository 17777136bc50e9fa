"""Sums of the parties' own numbers. They need no holders and no dealer.

Each pair of parties agrees on a mask, which one of them adds and the other subtracts, modulo 2**64.
Whoever collects all the masked terms learns only their sum, unless all the parties but one collude
with it.

Source: the pairwise masks of Bonawitz et al., "Practical Secure Aggregation for Privacy-Preserving
Machine Learning" (CCS 2017), without recovery from a lost party.
"""

import secrets
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ppdt_core.disclosure.row import Disclosure
from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.randomness import accept_stream, offer_stream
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


def add_along_chain(
    link: Link, chain: Sequence[str], own: Sequence[int], mask_bits: int
) -> list[int]:
    """Add up integers without a modulus, so that the sums can be compared. Nothing is opened.

    The first party draws masks, which must be far larger than any sum, and returns them. Each later
    party adds its own numbers and passes the totals on. So the last party returns the masks plus
    the numbers of every party but the first.
    """
    position = chain.index(link.me)
    width = mask_bits // 8 + 1  # in bytes, with room for a carry
    if position == 0:
        totals = [secrets.randbits(mask_bits) for _ in own]
    else:
        received = link.receive(chain[position - 1], Hidden.INPUT, np.uint8, (len(own), width))
        totals = [
            int.from_bytes(total.tobytes()) + number
            for total, number in zip(received, own, strict=True)
        ]
    if position + 1 < len(chain):
        data = b"".join(total.to_bytes(width) for total in totals)
        link.send(chain[position + 1], Hidden.INPUT, np.frombuffer(data, np.uint8))
    return totals


def _masked_term(link: Link, parties: Sequence[str], own: Words) -> Words:
    position = parties.index(link.me)
    term = own.copy()
    for later in parties[position + 1 :]:
        term += offer_stream(link, later).draw(own.shape, np.uint64)
    for earlier in parties[:position]:
        term -= accept_stream(link, earlier).draw(own.shape, np.uint64)
    return term

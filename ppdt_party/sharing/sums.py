"""A sum across parties that needs no holders and no dealer."""

from collections.abc import Sequence

import numpy as np

from ppdt_party.link import Link
from ppdt_party.sharing.dealer import accept_stream, offer_stream
from ppdt_party.sharing.ring import Words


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

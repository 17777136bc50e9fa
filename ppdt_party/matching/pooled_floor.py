"""Whether rows that horizontal parties have between them keep the floor."""

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.floor import floor_terms
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import XorShares
from ppdt_party.mpc.sharing.words import words


def group_keeps_floor(engine: Engine, own_rows: int, floor: int) -> bool:
    """Whether one group of horizontal rows, such as a whole table, may be described.

    Gives: each owner, its number of the group's rows.
    Learns: each owner, the answer, but not whose rows are few.
    """
    sums = engine.pool(words(floor_terms([own_rows], floor)))
    keeps = XorShares.zeros(1, word=np.uint8)
    if engine.computes:
        keeps, _ = floor_bits(engine, sums, floor)
    (opened,) = reveal(engine, catalogue.general.STATUS, engine.owners, keeps)
    return bool(opened.item())

"""Each party's part of a vertical boosted model's gains. Only whole percentages are opened."""

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.model.forest import Forest
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal_to_miner
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.mpc.sharing.storage import from_storage


def percents_for_miner(engine: Engine, piece: Forest) -> list[int]:
    """This holder's term of each owner's percentage. Only the holders call this.

    Gives: the holders, every test's stored [gain]. Learns: the miner, the percentages.

    1. A [gain] below 0, which rounding or a constraint can leave, counts as 0.
    2. The [gains] are added up by the tests' parties, and each [sum] is divided by the [total].
    """
    tests = [node for tree in piece.trees for node in tree if node.branches]
    percents = Shares.zeros(len(engine.owners))
    if tests:
        gains = from_storage([test.shares.gain or 0 for test in tests if test.shares])
        gains -= keep_numbers(engine, engine.is_negative(gains), gains)[0]
        parties = np.array([test.party for test in tests], object)
        sums = [gains[None, parties == owner].sum(axis=1) for owner in engine.owners]
        percents = percents_of_total(engine, Shares.concatenate(sums))
    terms: list[int] = reveal_to_miner(engine, catalogue.uses.IMPORTANCE, percents).tolist()
    return terms


@computation
def percents_of_total(engine: Engine, parts: Shares) -> Shares:
    """Each part's nearest whole percentage of their total, which must be below 2**61.

    A hundred times a part might not fit in a word. So the product is built up one binary digit of
    100 at a time, and whole totals are taken out of it at each step, as in a long division.
    """
    one = engine.constant(1)
    total = parts[None].sum(axis=1)
    total += engine.as_numbers(engine.is_negative(total - one))  # 0 would divide badly
    quotients, remainders = Shares.zeros(len(parts)), Shares.zeros(len(parts))
    for digit in map(int, f"{100:b}"):
        remainders = remainders * 2 + parts * digit
        excess = Shares.stack([remainders - total, remainders - total * 2])
        taken, times = keep_numbers(engine, engine.negated(engine.is_negative(excess)), total, one)
        remainders -= taken.sum(axis=0)
        quotients = quotients * 2 + times.sum(axis=0)
    rounds_up = engine.negated(engine.is_negative(remainders * 2 - total))
    return quotients + engine.as_numbers(rounds_up)

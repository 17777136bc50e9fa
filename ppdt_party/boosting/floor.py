"""What a floor above 1 adds to boosting, on shares. See `ppdt_core.learning.boosting.floor`.

Gives: the holders, shares. Learns: nobody anything.
"""

import numpy as np

from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.learning.boosting.candidates import Candidates
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares


def allowed_candidates(
    engine: Engine,
    arithmetic: Arithmetic,
    candidates: Candidates,
    by_slot: Shares,
    floor_sums: Shares | None,
) -> list[XorShares]:
    """Arrays of (candidates, nodes) bits. The floor allows a candidate if all its bits are set.

    Horizontal data has `floor_sums`, the pooled `group_terms`. Vertical data has none: there the
    sides need only `least_rows`, which the caller checks.
    """
    sides = []
    if floor_sums is None:
        missing = _reach(engine, arithmetic, by_slot[candidates.missing_slots], arithmetic.floor)
    else:
        keeps, _ = floor_bits(engine, floor_sums, arithmetic.floor)
        count = len(candidates)
        sides, missing = [keeps[:count], keeps[count : 2 * count]], keeps[2 * count :]
    moves_missing = candidates.moves_missing.astype(np.uint8)[:, None]
    moves_few = engine.negated(missing)[candidates.columns].choose(moves_missing)
    return [*sides, engine.negated(moves_few)]


def empty_bins_above(
    engine: Engine, arithmetic: Arithmetic, candidates: Candidates, by_slot: Shares
) -> XorShares:
    """(candidates, nodes) labels: how many bins in a row are empty from each cut up, or 0.

    1. [runs] starts as whether each bin that is above some cut is empty.
    2. Before each stage, a run has been followed for `span` bins at most. One that is that long
       takes in the run that starts where it ends, which doubles the span.
    """
    cuts = np.flatnonzero(candidates.is_cut)
    found = XorShares.zeros(len(candidates), by_slot.shape[1], word=np.uint16)
    if not len(cuts):
        return found
    slots, firsts, places = np.unique(
        candidates.slots_above[cuts], return_index=True, return_inverse=True
    )
    bins_left = candidates.missing_slots[candidates.columns[cuts[firsts]]] - slots
    runs = engine.negated(_reach(engine, arithmetic, by_slot[slots], 1)).astype(np.uint16)
    for stage in range((int(bins_left.max()) - 1).bit_length()):
        span = 1 << stage
        going_on = np.flatnonzero(bins_left > span)
        is_full = (runs[going_on] >> stage & 1).astype(np.uint8)
        # To add is to XOR, except that two full runs also carry into the next bit.
        further = runs[going_on + span]
        change = further ^ (further & span) << 1
        runs[going_on] ^= engine.keep(is_full, Shares.zeros(0, *is_full.shape), change[None])[1][0]
    found[cuts] = runs[places]
    return found


@computation
def unless_too_few(
    engine: Engine, arithmetic: Arithmetic, sums: Shares, floor_sums: Shares | None
) -> Shares:
    """A round's (statistics, nodes) sums, or zeros if its sample does not keep the floor.

    The first node is a root. Horizontal data has `floor_sums`, that root's pooled `floor_terms`.
    """
    if floor_sums is None:
        keeps = _reach(engine, arithmetic, sums[-1, :1], arithmetic.floor)
    else:
        keeps, _ = floor_bits(engine, floor_sums, arithmetic.floor)
    return keep_numbers(engine, keeps.broadcast_to(sums.shape[1:]), *sums)


def _reach(engine: Engine, arithmetic: Arithmetic, rows: Shares, least: int) -> XorShares:
    """Whether sums of the last statistic are of `least` rows or more."""
    most_refused = min(least - 1, arithmetic.rows) << arithmetic.row_shift
    bits = arithmetic.row_bits + arithmetic.row_shift
    return engine.is_negative(engine.constant(most_refused) - rows, bits)

"""Stopping a run whose rows all have one label, where no party can tell that by itself.

Each check passes if the rows do not keep the floor. Such a run is refused later, and its message
must not depend on the labels of those few rows.
"""

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.floor import floor_terms
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.suitability import LabelRange, nothing_to_learn
from ppdt_core.limits import MAX_PARTIES, MAX_ROWS
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import all_set
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import words

_CELLS_AT_ONCE = 1 << 20  # classes times rows


def require_varied_pool(engine: Engine, own: LabelRange, options: TrainingOptions) -> None:
    """Horizontal data. Every owner calls this.

    Gives: each owner, the ends of its range of labels, and its terms of the floor.
    Learns: each owner, whether the run stops.

    1. For each bit of a double, the owners pool whether it is 1 at an end, and whether it is 0.
    2. All the labels are equal just if no bit [is_both].
    """
    bits = np.unpackbits(np.array([own.least, own.greatest], ">f8").view(np.uint8)).reshape(2, -1)
    seen = np.stack([bits.any(axis=0), ~bits.all(axis=0)]) & (own.rows > 0)
    votes = engine.pool(words(seen.astype(np.int64)))
    floor_sums = engine.pool(words(floor_terms([own.rows], options.min_branch)))
    stops = XorShares.zeros(1, word=np.uint8)
    if engine.computes:
        stops = _has_one_label(engine, votes, floor_sums, options.min_branch)
    if reveal(engine, catalogue.general.STATUS, engine.owners, stops)[0].item():
        raise nothing_to_learn(options, "the parties' rows")


@computation
def _has_one_label(engine: Engine, votes: Shares, floor_sums: Shares, floor: int) -> XorShares:
    is_both = engine.all_of(list(engine.is_negative(-votes, MAX_PARTIES.bit_length())))
    keeps_floor, _ = floor_bits(engine, floor_sums, floor)
    return all_set(engine, XorShares.concatenate([engine.negated(is_both), keeps_floor])[:, None])


def require_varied_matches(engine: Engine, classes: Residues, options: TrainingOptions) -> None:
    """Vertical data under hidden matching. The holders call this.

    Gives: the holders, the common rows' [classes], whose last value means that there is none.
    Learns: the holders, whether the run stops, but not which class the rows have.
    """
    counts, size = Shares.zeros(classes.size - 1), max(1, _CELLS_AT_ONCE // classes.size)
    for block in (slice(first, first + size) for first in range(0, len(classes), size)):
        is_class = engine.one_hots([classes[block]]).parity().transpose()[:-1]
        counts += keep_numbers(engine, is_class, engine.constant(1))[0].sum(axis=1)
    stops = _has_one_class(engine, counts, options.min_branch)
    if reveal(engine, catalogue.general.STATUS, engine.holders, stops)[0].item():
        raise nothing_to_learn(options, "common records")


@computation
def _has_one_class(engine: Engine, counts: Shares, floor: int) -> XorShares:
    """Whether some class [has_all] the rows, and [has_enough]. No two classes can have both."""
    others = counts[None].sum(axis=1) - counts
    differences = Shares.stack([others - engine.constant(1), engine.constant(floor - 1) - counts])
    has_all, has_enough = engine.is_negative(differences, max(MAX_ROWS, floor).bit_length())
    return engine.all_of([has_all, has_enough]).group_xors(np.array([len(counts)]))

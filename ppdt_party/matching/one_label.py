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
from ppdt_party.matching.target_columns import DIGIT_BITS
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import numbers_of_columns
from ppdt_party.mpc.sharing.floor import floor_bits
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import words

_CELLS_AT_ONCE = 1 << 20  # bits times rows


def require_varied_pool(engine: Engine, own: LabelRange, options: TrainingOptions) -> None:
    """Horizontal data. Every owner calls this.

    Gives: each owner, the ends of its range of labels, and its terms of the floor.
    Learns: each owner, whether the run stops.

    1. For each bit of a double, the owners pool whether it is 1 at an end, and whether it is 0.
    2. All the labels are equal just if no bit [is_both].
    """
    ends = np.array([own.least + 0.0, own.greatest + 0.0], ">f8")  # That makes 0 of -0.
    bits = np.unpackbits(ends.view(np.uint8)).reshape(2, -1)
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
    some_have, some_lack = engine.is_negative(-votes, MAX_PARTIES.bit_length())
    return _stops(engine, some_have, some_lack, floor_bits(engine, floor_sums, floor)[0])


def require_varied_matches(
    engine: Engine, classes: Residues, digits: list[Residues], options: TrainingOptions
) -> None:
    """Vertical data under hidden matching. The holders call this.

    Gives: the holders, the common rows' [classes] and [digits], as in `TargetColumns`.
    Learns: the holders, whether the run stops, but not which label the rows have.

    1. Each row has a [bit] for each class, or for each bit of its outcome.
    2. All the labels are equal just if each bit's [count] is none of the [rows], or all.
    """
    width = 2 * DIGIT_BITS if options.is_regression else classes.size - 1
    counts, size = Shares.zeros(1 + width), max(1, _CELLS_AT_ONCE // width)
    for block in (slice(first, first + size) for first in range(0, len(classes), size)):
        one_hots = engine.one_hots([classes[block]]).parity().transpose()
        bits, is_used = one_hots[:-1], engine.negated(one_hots[-1:])
        if options.is_regression:
            low, high = numbers_of_columns(engine, [each[block] for each in digits[:2]])
            bits = _bits_where(engine, low + (high << DIGIT_BITS), is_used)
        ones = engine.as_numbers(XorShares.concatenate([is_used, bits]))
        counts += ones.sum(axis=1)
    stops = _are_none_or_all(engine, counts[1:], counts[:1], options.min_branch)
    if reveal(engine, catalogue.general.STATUS, engine.holders, stops)[0].item():
        raise nothing_to_learn(options, "common records")


@computation
def _bits_where(engine: Engine, outcomes: Shares, is_used: XorShares) -> XorShares:
    bits = engine.wires_of(outcomes, 0, 2 * DIGIT_BITS)
    return engine.all_of([bits, is_used.broadcast_to(bits.shape)])


@computation
def _are_none_or_all(engine: Engine, counts: Shares, rows: Shares, floor: int) -> XorShares:
    """It is false if the `rows` do not keep the floor."""
    differences = Shares.concatenate([-counts, counts - rows, engine.constant(floor - 1) - rows])
    is_negative = engine.is_negative(differences, max(MAX_ROWS, floor).bit_length())
    some_have, some_lack, keeps_floor = is_negative.split([len(counts), len(counts), 1])
    return _stops(engine, some_have, some_lack, keeps_floor)


def _stops(
    engine: Engine, some_have: XorShares, some_lack: XorShares, keeps_floor: XorShares
) -> XorShares:
    """Whether the rows keep the floor, and no bit of their labels [is_both] 0 and 1."""
    is_both = engine.all_of([some_have, some_lack])
    return engine.all_set(XorShares.concatenate([engine.negated(is_both), keeps_floor])[:, None])

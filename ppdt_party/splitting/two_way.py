"""Each boosted node's best two-way test, from shares of whole counts. No rounding is random."""

from dataclasses import replace

import numpy as np

from ppdt_core.learning.boosting import (
    BALANCE_BITS,
    TwoWay,
    balance_factors,
    balance_shift,
    balance_unit,
)
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.selection import keep_numbers, tournament
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import Words, words
from ppdt_party.splitting.layout import Layout

_EXACT_BITS = 26  # of the rows of the largest node whose scores fit a word


def two_classes(layout: Layout) -> Layout:
    """A boosted tree tells one class from the rest."""
    return replace(layout, classes=2)


@computation
def best_two_way(
    engine: Engine, layout: Layout, least_side: int, counts: Shares, sizes: Words
) -> XorShares:
    """XOR shares of each node's label, which `read_label` makes a test of.

    Gives: the holders, shares of the count table, and the nodes' class counts as (2, nodes) in
    the clear. Learns: nobody anything, until the caller reveals a label.

    Every slot is a candidate. Missing values join its larger side, so the smaller side alone
    gives its score: how far that side's count of the class is from its due, times a factor for
    its size. The first of the highest scores wins.
    """
    rows, bits = sizes.sum(axis=0), layout.rows.bit_length()
    left, right = _sides(engine, layout, counts, sizes)
    left_is_smaller = engine.is_negative((left - right).sum(axis=1), bits)
    change = keep_numbers(engine, left_is_smaller, *((left - right)[:, k] for k in range(2)))
    others, own = right[:, 0] + change[0], right[:, 1] + change[1]
    size = others + own
    excess = own * rows - size * sizes[1]

    signs = Shares.stack([excess, engine.constant(least_side - 1) - size])
    below_due, fits = engine.is_negative(signs, max(2 * bits, least_side.bit_length()))
    shift = balance_shift(layout.rows)
    fraction = size * words(balance_unit(rows.view(np.int64), shift))
    step = engine.bits_of(fraction.reshape(1, -1), shift, BALANCE_BITS)
    factor = engine.look_up(words(balance_factors())[None], step).reshape(*size.shape)
    (kept,) = keep_numbers(
        engine, XorShares.stack([below_due, fits]), Shares.stack([excess, factor])
    )
    distance = excess - (kept[0] << 1)
    if bits > _EXACT_BITS:
        distance, bits = _shortened(engine, distance, rows, bits), _EXACT_BITS
    scores = engine.multiply(distance, kept[1])

    numbers = engine.constant_xor(np.arange(2, 2 * layout.slots + 1, 2, dtype=np.uint32)[:, None])
    labels = left_is_smaller.astype(np.uint32) ^ numbers
    _, winners = tournament(
        engine,
        Shares.concatenate([scores.blank(1), scores])[None],  # a first entry stands for no test
        XorShares.concatenate([labels.blank(1), labels])[None],
        [layout.slots + 1],
        lambda later, earlier: engine.is_negative(earlier[0] - later[0], 2 * bits + 11),
    )
    return winners.reshape(-1)


def read_label(layout: Layout, label: int) -> TwoWay | None:
    """A label is the slot plus 1, and then a bit for whether the left side is the smaller."""
    if not label:
        return None
    slot = (label >> 1) - 1
    column = int(np.searchsorted(layout.starts, slot, side="right")) - 1
    return TwoWay.at(
        column,
        slot - int(layout.starts[column]),
        layout.bins[column],
        numeric=layout.numeric[column],
        left_is_smaller=bool(label & 1),
    )


def _shortened(engine: Engine, distance: Shares, rows: Words, table_bits: int) -> Shares:
    """Less two low bits for each bit that a node's number of rows has past `_EXACT_BITS`.

    It is rounded down exactly. Truncation alone rounds at random, which would break ties.
    """
    most = 2 * (table_bits - _EXACT_BITS)
    dropped = 2 * (np.frexp(rows)[1] - _EXACT_BITS).clip(0)
    aligned = distance << words(most - dropped)
    index = engine.bits_of(aligned.reshape(1, -1), 0, most)
    low = engine.look_up(words(np.arange(1 << most))[None], index).reshape(*distance.shape)
    return engine.truncate(aligned - low, most)


def _sides(engine: Engine, layout: Layout, counts: Shares, sizes: Words) -> tuple[Shares, Shares]:
    """Each candidate's counts on either side, without the missing values that it has to place."""
    widths = np.array(layout.bins) + 1
    column = np.repeat(np.arange(len(widths)), widths)
    missing_slot = (layout.starts + widths - 1)[column]
    is_bin = np.arange(layout.slots) != missing_slot
    cuts = np.flatnonzero(is_bin & np.array(layout.numeric)[column])
    whole, left = engine.constant(sizes), counts.copy()
    left[cuts] = counts.cumsum()[cuts] - whole[None] * words(column[cuts, None, None])
    return left, whole - left - counts[missing_slot] * words(is_bin[:, None, None])

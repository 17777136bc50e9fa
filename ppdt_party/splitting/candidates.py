"""Which splits J48 allows, decided on shares: nobody learns any of these bits."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.rules import MAX_SIDE_MINIMUM, least_gap
from ppdt_core.model.counts import EPSILON
from ppdt_core.model.schema import Feature, NumericFeature
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.selection import keep_numbers, next_set
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import fixed
from ppdt_party.splitting.gains import ColumnCounts, Cuts
from ppdt_party.splitting.layout import Layout

_RESOLUTION_BITS = 24  # a side's weight is compared to a sixteenth of the tolerance


def reach_of_bins(feature: Feature) -> NDArray[np.uint16]:
    """For each slot, the last bin that is too close to it to have a cut in between."""
    reach = np.zeros(feature.bins + 1, np.uint16)
    if isinstance(feature, NumericFeature):
        edges = feature.edges
        reach[:-1] = np.searchsorted(edges, edges + least_gap(edges), side="right") - 1
    return reach


def find_candidates(
    engine: Engine,
    layout: Layout,
    options: TrainingOptions,
    nominal: ColumnCounts,
    numeric: ColumnCounts,
    cuts: Cuts,
    indexes: Shares,
    reach: XorShares | None,
    known_rows: Shares | None,
) -> tuple[Shares, XorShares, XorShares]:
    """Apply the minimum weights and the least gap between values.

    Gives: the holders, [counts] and [reach], which has for each numeric slot the last bin that is
    too close to it for a cut. Under a floor no bins are, and it is None. If rows can weigh over 1,
    also [known_rows], each column's number of rows with a value. For the first nodes, which have
    tables, they give the counts' [indexes] too. Learns: nobody anything.

    1. Compare each nominal branch with `min_leaf`, and count each column's [heavy_branches].
    2. Work out each numeric column's [minimum] for a side: a tenth of its known weight per class,
       but at least `min_leaf` and at most MAX_SIDE_MINIMUM.
    3. Find the non-empty bin [following] each cut.
    4. A cut [is_candidate] if its own bin is [occupied], the following bin is far enough apart,
       and both sides reach the minimum.

    Returns [heavy_branches], [is_candidate] and [following].
    """
    # The minimum for a side is known / (10 * classes). To avoid a division on shares, all that
    # is compared with it is multiplied by that `scale` instead.
    scale = 10 * layout.classes
    # No two branches can each weigh all the rows, and a larger number would not fit in `bits`.
    min_leaf = min(options.min_leaf, layout.rows)
    bits = layout.whole_bits + layout.fraction_bits
    if options.has_floor and not options.class_weight:
        # Every weight is whole. A tolerance of a half then decides as J48's does, and lets the
        # comparisons ignore all the other fraction bits.
        tolerance = scaled_tolerance = 0.5
        drop = side_drop = layout.fraction_bits - 1
    else:
        tolerance, scaled_tolerance = EPSILON, scale * EPSILON
        drop, side_drop = 0, scale.bit_length() - 1 + layout.fraction_bits - _RESOLUTION_BITS

    def weight(value: float) -> Shares:
        return engine.constant(fixed(value, layout.fraction_bits))

    known = numeric.known.sum(axis=1)
    differences = [
        # Each of these is negative where its comment is true.
        weight(min_leaf - tolerance) - nominal.by_bin.sum(axis=1),  # the branch is heavy enough
        weight(scale * min_leaf + scaled_tolerance) - known,  # the minimum is above min_leaf
        weight(scale * MAX_SIDE_MINIMUM + scaled_tolerance) - known,  # it is above the cap
    ]
    sizes = [len(each) for each in differences]
    signs, occupied = engine.side_by_side(
        lambda: engine.is_negative(Shares.concatenate(differences), bits, drop),
        lambda: _occupied(engine, numeric, indexes, bits, drop),
    )

    least, cap = weight(scale * min_leaf), weight(scale * MAX_SIDE_MINIMUM)
    amounts = [engine.constant(1).broadcast_to(differences[0].shape), known - least, cap - known]
    (kept,) = keep_numbers(engine, signs, Shares.concatenate(amounts))
    heavy, above_least, above_cap = kept.split(sizes)
    if min_leaf > MAX_SIDE_MINIMUM:
        # J48 applies the cap only above min_leaf, so here the cap undercuts min_leaf.
        (above_least,) = keep_numbers(engine, signs.split(sizes)[1], cap - least)
        above_cap = Shares.zeros(*above_cap.shape)
    heavy_branches = heavy.group_sums(nominal.sizes)
    if not len(cuts.bins):
        return heavy_branches, occupied, XorShares.zeros(*occupied.shape, word=np.uint16)

    by_column = least + above_least + above_cap
    minimum = (by_column - weight(scaled_tolerance))[cuts.column]
    sides = Shares.stack([cuts.left.sum(axis=1), cuts.right.sum(axis=1)]) * scale
    left_fits, right_fits = engine.is_negative(minimum - sides, bits, side_drop)

    following = next_set(engine, occupied, numeric.sizes.tolist())[cuts.bins]
    conditions = [occupied[cuts.bins], left_fits, right_fits]
    if reach is not None:
        too_close = reach[numeric.slots[cuts.bins], None].broadcast_to(following.shape)
        conditions.append(engine.exceeds(following, too_close, int(cuts.sizes.max()).bit_length()))
    is_candidate = engine.all_of(conditions)
    if known_rows is not None:
        # J48 also wants twice as many rows with a value as a side needs weight.
        half_rows = (known_rows[numeric.columns] << layout.fraction_bits) * (scale // 2)
        enough = engine.is_negative(by_column - weight(scale * EPSILON / 2) - half_rows, bits)
        is_candidate = engine.all_of([is_candidate, enough[cuts.column]])
    return heavy_branches, is_candidate, following


def _occupied(
    engine: Engine, numeric: ColumnCounts, indexes: Shares, bits: int, drop: int
) -> XorShares:
    """Whether each numeric bin has any weight. An index tells in far fewer bits than a count."""
    tabled = indexes.shape[-1]
    by_index, by_count = indexes[numeric.slots], numeric.by_bin[..., tabled:]
    tasks = []
    if tabled:
        tasks.append(partial(engine.is_negative, -by_index.sum(axis=1), engine.table_bits[-1]))
    if by_count.shape[-1]:
        tasks.append(partial(engine.is_negative, -by_count.sum(axis=1), bits, drop))
    return XorShares.concatenate(engine.link.side_by_side(*tasks), axis=1)

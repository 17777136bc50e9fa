"""CompareGain: each node's best split, from shares of its counts.

Cuts, and then columns, meet in ordered tournaments. A later entry wins only by more than 1e-6, as
in J48. The result can differ from J48's in two cases, neither of which the reference tables have:

- A comparison falls within the fixed-point error of that tolerance. A gain's error grows by about
  1e-9 for each non-empty cell of its count table. From several hundred categories at a node, an
  exact tie or a gain of exactly 0 can therefore be missed.
- Three or more scores form a chain of steps that are each under 1e-6. A tournament and J48's scan
  may resolve such a chain differently.
"""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.options import Algorithm, TrainingOptions
from ppdt_core.learning.rules import AVERAGE_GAIN_SLACK
from ppdt_core.model.counts import EPSILON
from ppdt_party.mpc.sharing.engine import RESULT_BITS, Engine, computation
from ppdt_party.mpc.sharing.functions import scaled_log
from ppdt_party.mpc.sharing.selection import keep_numbers, tournament
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import Words, fixed, words
from ppdt_party.splitting.candidates import find_candidates
from ppdt_party.splitting.gains import (
    ColumnCounts,
    Cuts,
    Scores,
    node_units,
    score_candidates,
)
from ppdt_party.splitting.layout import Layout, exponents

_SCORE_BITS = RESULT_BITS + 5  # holds any difference of scores, since no score reaches 16
_NOISE_BITS = 8  # low bits of a score that are below the logarithm's error
_TOLERANCE_BITS = 34  # the fraction bits of EPSILON, where it multiplies a score
FIELD_BITS = 16  # of each of a label's three fields
COLUMN_SHIFT = 2 * FIELD_BITS
INVERSE_BITS = 30  # the fraction bits of `inverse_weights`
_LOG_BITS = 28  # those of the logarithm that it multiplies

Entries = TypeVar("Entries", Shares, XorShares)


@dataclass(frozen=True)
class Winner:
    column: int
    below: int  # for a numeric column, the node's non-empty bins on either side of the cut
    above: int

    @classmethod
    def read(cls, label: int) -> "Winner | None":
        """A label is (column + 1, above, below) in fields of 16 bits, or 0 for no split."""
        return cls((label >> COLUMN_SHIFT) - 1, *neighbours(label)) if label else None


def neighbours(label: int) -> tuple[int, int]:
    """The non-empty bins below and above a winning cut."""
    above, below = divmod(label % 2**COLUMN_SHIFT, 2**FIELD_BITS)
    return below, above


@computation
def best_splits(
    engine: Engine,
    layout: Layout,
    options: TrainingOptions,
    counts: Shares,
    cells: Shares,
    tables: list[Words],
    weights: NDArray[np.float64],
    averaged: NDArray[np.uint64],
    *,
    reach: XorShares | None = None,
    allowed: list[XorShares] | None = None,
    known_rows: Shares | None = None,
    inverse_weights: Shares | None = None,
) -> XorShares:
    """XOR shares of each node's `Winner` label.

    Gives: the holders, [counts], and the same as [cells] (see `score_candidates`). In the clear
    they give the nodes' `weights` and the `averaged` columns. Those are arrays, of which a dealer
    is told only the shapes. They also give:

    - without a floor, [reach] (see `find_candidates`), and with one, what is [allowed] by it;
    - under class weights, (columns, nodes) [known_rows];
    - if they must not know what the nodes weigh, [inverse_weights]: each node's unit over its true
      weight. [cells] have then been scaled to add up to `weights`, which changes no gain.

    Learns: nobody anything, until the caller reveals a label.

    1. `score_candidates` gives the [gain] and [split_information] of each nominal column and cut.
    2. In the same rounds, `find_candidates` decides which of them J48 would consider.
    3. A tournament among each numeric column's cuts gives its [best_cut].
    4. Find which columns are [admissible].
    5. A tournament among those gives the label of the highest gain ratio.

    ID3 has only nominal columns and no minimum weights. It takes the highest gain after step 2.
    """
    nominal = ColumnCounts(layout, counts, numeric=False)
    numeric = ColumnCounts(layout, counts, numeric=True)
    columns = np.concatenate([nominal.columns, numeric.columns])
    if not len(columns):
        return XorShares.zeros(len(weights))
    cuts = Cuts(numeric)
    race = _Race(engine, layout, weights, inverse_weights)
    labels = engine.constant_xor(words((columns + 1) << COLUMN_SHIFT))
    labels = labels[:, None].broadcast_to((len(columns), len(weights))).copy()

    def scored() -> tuple[Scores, Scores]:
        return score_candidates(engine, layout, weights, cells, tables)

    if options.algorithm is Algorithm.ID3:
        gains = scored()[0].gain
        if allowed:
            (gains,) = keep_numbers(engine, allowed[0], gains)
        return race.highest_gain(gains, labels)

    def considered() -> tuple[Shares, XorShares, XorShares]:
        indexes = cells[..., : sum(map(len, tables))]
        heavy_branches, is_candidate, following = find_candidates(
            engine, layout, options, nominal, numeric, cuts, indexes, reach, known_rows
        )
        if allowed:
            (heavy_branches,) = keep_numbers(engine, allowed[0], heavy_branches)
            is_candidate = engine.all_of([is_candidate, allowed[1]])
        return heavy_branches, is_candidate, following

    scoring, candidates = engine.side_by_side(scored, considered)
    by_value, by_cut = scoring
    heavy_branches, is_candidate, following = candidates
    own_bin = engine.constant_xor(numeric.position[cuts.bins, None].astype(np.uint32))
    cut_labels = (following.astype(np.uint32) << FIELD_BITS) ^ own_bin
    best_cut, cut_labels = race.best_cuts(cuts, by_cut, is_candidate, cut_labels)
    labels[len(nominal.columns) :] ^= cut_labels

    # A nominal column needs two heavy branches, a numeric one some gain after its correction.
    shortfalls = [
        (engine.constant(1) - heavy_branches) << _NOISE_BITS,
        race.public(EPSILON) - best_cut.gain,
    ]
    order = np.argsort(columns)
    admissible = engine.is_negative(Shares.concatenate(shortfalls)[order], _SCORE_BITS, _NOISE_BITS)
    scores = Scores(
        Shares.concatenate([by_value.gain, best_cut.gain])[order],
        Shares.concatenate([by_value.split_information, best_cut.split_information])[order],
    )
    return race.highest_ratio(scores, admissible, averaged[columns[order]], labels[order])


class _Race:
    """The comparisons among one batch of nodes' candidates. Arrays are (candidates, nodes)."""

    def __init__(
        self,
        engine: Engine,
        layout: Layout,
        weights: NDArray[np.float64],
        inverse_weights: Shares | None,
    ) -> None:
        self._inverse_weights = inverse_weights
        self._engine = engine
        self._layout = layout
        self._weights = weights

    def public(self, score: float) -> Shares:
        """A score in each node's unit."""
        return self._engine.constant(fixed(score * node_units(self._weights), RESULT_BITS))

    def highest_gain(self, gains: Shares, labels: XorShares) -> XorShares:
        """The label of the column with the highest gain, or 0 if no column gains anything."""
        numbers = _after_no_split(gains)[None]
        entries = _after_no_split(labels)[None]
        _, winners = tournament(
            self._engine,
            numbers,
            entries,
            [len(gains) + 1],
            lambda later, earlier: self._gains_more(later, earlier, _SCORE_BITS),
        )
        return winners.reshape(-1)

    def best_cuts(
        self, cuts: Cuts, scores: Scores, is_candidate: XorShares, labels: XorShares
    ) -> tuple[Scores, XorShares]:
        """Each numeric column's best candidate, its gain less log2(candidates) / weight."""
        engine = self._engine
        if not len(cuts.bins):
            return scores, labels
        (gains,) = keep_numbers(engine, is_candidate, scores.gain)
        winners, correction = engine.side_by_side(
            lambda: tournament(
                engine,
                Shares.stack([gains, scores.split_information]),
                labels[None],
                cuts.sizes.tolist(),
                # A split in two gains one bit at most.
                lambda later, earlier: self._gains_more(later, earlier, RESULT_BITS + 1),
            ),
            lambda: self._correction(cuts, is_candidate),
        )
        (gain, split_information), (label,) = winners
        return Scores(gain - correction, split_information), label

    def _correction(self, cuts: Cuts, is_candidate: XorShares) -> Shares:
        """log2(candidates) / weight, in each node's unit."""
        engine, most = self._engine, int(cuts.sizes.max())
        candidates = engine.as_numbers(is_candidate).group_sums(cuts.sizes)
        if self._inverse_weights is None:
            return scaled_log(engine, candidates, most, exponents(self._weights).astype(np.uint64))
        logs = scaled_log(engine, candidates, most, words([RESULT_BITS - _LOG_BITS]))
        products = engine.multiply(logs, self._inverse_weights[None])
        return engine.truncate(products, _LOG_BITS + INVERSE_BITS - RESULT_BITS)

    def highest_ratio(
        self, scores: Scores, admissible: XorShares, averaged: Words, labels: XorShares
    ) -> XorShares:
        """The label of the best gain ratio, among admissible columns of at least average gain.

        Ratios are compared by cross-multiplying. A column that is out of the running takes part
        with the ratio 0 / 1. To get that by zeroing, we carry split information as its `excess`
        over 1. A later column must win by EPSILON, which is `tolerance` once multiplied out.
        """
        engine, layout = self._engine, self._layout
        one = engine.constant(1 << RESULT_BITS)
        tolerated = fixed(EPSILON, _TOLERANCE_BITS)
        gain, excess, counted = keep_numbers(
            engine, admissible, scores.gain, scores.split_information - one, engine.constant(1)
        )
        reaches, more_tolerance = engine.side_by_side(
            lambda: self._at_least_average(gain, counted, averaged),
            lambda: engine.truncate(excess * tolerated, _TOLERANCE_BITS),
        )
        kept = keep_numbers(engine, reaches, gain, excess, more_tolerance)
        gain, excess, more_tolerance = map(_after_no_split, kept)
        information = excess + one
        tolerance = more_tolerance + engine.constant(
            tolerated << np.uint64(RESULT_BITS - _TOLERANCE_BITS)
        )

        branches = max(layout.full_bins or layout.bins) + 1
        largest_product = math.log2(max(layout.classes, 2)) * math.log2(branches)
        kept_bits = min(29, (62 - math.ceil(math.log2(largest_product))) // 2)
        # Without this margin, rounding would break ties between splits of low information.
        noise = engine.constant(2 << (RESULT_BITS - kept_bits))

        def displaces(later: Shares, earlier: Shares) -> XorShares:
            later_gain, _, later_information = later
            _, gain_to_beat, earlier_information = earlier
            gains = Shares.stack([gain_to_beat + noise, later_gain - noise])
            informations = Shares.stack([later_information, earlier_information])
            to_beat, achieved = engine.multiply(gains, informations, RESULT_BITS - kept_bits)
            return engine.is_negative(to_beat - achieved)

        numbers = Shares.stack([gain, gain + tolerance, information])
        entries = _after_no_split(labels)[None]
        _, winners = tournament(engine, numbers, entries, [len(gain)], displaces)
        return winners.reshape(-1)

    def _at_least_average(self, gains: Shares, counted: Shares, averaged: Words) -> XorShares:
        """Whether each column's gain reaches the average of the admissible columns' gains.

        `counted` is 1 for an admissible column. For any other, it and `gains` are both 0. Columns
        with many values are left out of the average, and if that leaves none, no column reaches it.
        """
        engine = self._engine
        total, count = (Shares.stack([gains, counted]) * averaged[:, None]).sum(axis=1)
        scaled = engine.multiply(count, gains + self.public(AVERAGE_GAIN_SLACK))
        return engine.is_negative(total - scaled)

    def _gains_more(self, later: Shares, earlier: Shares, bits: int) -> XorShares:
        shortfall = earlier[0] + self.public(EPSILON) - later[0]
        return self._engine.is_negative(shortfall, bits, _NOISE_BITS)


def _after_no_split(entries: Entries) -> Entries:
    """With a first entry of zeros, which stands for leaving the node a leaf."""
    return entries.concatenate([entries.blank(1), entries])

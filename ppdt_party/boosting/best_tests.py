"""Each boosted node's best test, from shares of its histogram. See `formulas.best_tests`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppdt_core.learning.boosting import public_tables
from ppdt_core.learning.boosting.arithmetic import FACTOR_BITS, NODE_BITS, Arithmetic
from ppdt_core.learning.boosting.candidates import Candidates, candidates_for
from ppdt_party.boosting.floor import allowed_candidates, empty_bins_above
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import all_set, entries_at, float_codes, rounded_down
from ppdt_party.mpc.sharing.selection import keep_numbers, tournament
from ppdt_party.mpc.sharing.shares import Shares, XorShares


@computation
def best_tests(
    engine: Engine,
    arithmetic: Arithmetic,
    bins: tuple[int, ...],
    numeric: tuple[bool, ...],
    histograms: Shares,
    directions: XorShares | None,
    floor_sums: Shares | None,
) -> Shares:
    """The number of each node's winning candidate.

    1. [terms] are sums of runs of slots, from which every candidate's left side is made.
    2. One table gives each node's [reciprocal], and comparisons give each candidate's smaller side.
    3. The [factors] come from that side's share of the node, and the [distances] from how far
       its gradients are from their due. A candidate that is not allowed gets the factor 0.
    4. Their products meet in a tournament, in which the earlier of two equals stays.
    5. Under a floor, a winning cut then moves up through half of the empty bins above it.

    Gives: the holders, shares of the (statistics, slots, nodes) histograms, and under --monotone of
    (2, columns) bits: whether the score may only rise with a column, and whether it may only fall.
    On horizontal data under a floor, also shares of the owners' `group_terms` added up.
    Learns: nobody anything, until the caller reveals a number.
    """
    race = _Race.of(engine, arithmetic, candidates_for(bins, numeric), histograms, floor_sums)
    reciprocal, sides = engine.side_by_side(race.reciprocal, race.smaller_sides)

    def ranked() -> Shares:
        factors, distances = engine.side_by_side(
            lambda: race.factors(sides, reciprocal),
            lambda: race.distances(reciprocal, sides, directions),
        )
        return engine.multiply_narrow(factors, FACTOR_BITS, distances)

    ranks, labels = engine.side_by_side(ranked, race.labels)

    def is_higher(later: Shares, earlier: Shares) -> XorShares:
        return engine.is_negative(earlier[0] - later[0], arithmetic.gradient_bits + FACTOR_BITS + 2)

    _, winners = tournament(engine, ranks[None], labels, [len(ranks)], is_higher)
    places = range(len(ranks).bit_length())
    bits = XorShares.stack([(winners[:, 0] >> place & 1).astype(np.uint8) for place in places])
    worths = engine.constant([[[1 << place]] for place in places])
    return keep_numbers(engine, bits, worths)[0].sum(axis=0).sum(axis=0)


class _Sides(NamedTuple):
    smaller: Shares  # the Hessians on each candidate's smaller side
    left_is_smaller: XorShares
    is_allowed: XorShares  # by the least Hessians and rows on either side, and by the floor


@dataclass(frozen=True)
class _Race:
    """The candidates of one batch of nodes. Arrays are (candidates, nodes)."""

    engine: Engine
    arithmetic: Arithmetic
    candidates: Candidates
    terms: Shares  # (statistics, terms, nodes)
    whole: Shares  # (statistics, nodes)
    rows_by_slot: Shares  # the last statistic, which only a floor uses
    floor_sums: Shares | None

    @classmethod
    def of(
        cls,
        engine: Engine,
        arithmetic: Arithmetic,
        candidates: Candidates,
        histograms: Shares,
        floor_sums: Shares | None,
    ) -> "_Race":
        running = Shares.stack([Shares.concatenate([h.blank(1), h.cumsum()]) for h in histograms])
        terms = running[:, candidates.term_stops] - running[:, candidates.term_starts]
        sums = Shares.concatenate([terms, running[:, [candidates.first_column_slots]]], axis=1)
        sums[:2] = rounded_down(engine, sums[:2], arithmetic.dropped_bits)
        return cls(
            engine, arithmetic, candidates, sums[:, :-1], sums[:, -1], histograms[-1], floor_sums
        )

    def labels(self) -> XorShares:
        """(parts, candidates, nodes). A winner's parts add up to the number of the test to take."""
        engine, count = self.engine, len(self.candidates)
        numbers = np.arange(count, dtype=np.min_scalar_type(count))
        own = engine.constant_xor(numbers[:, None]).broadcast_to((count, self.whole.shape[1]))
        if self.arithmetic.floor == 1:
            return own[None]
        empty_bins = empty_bins_above(engine, self.arithmetic, self.candidates, self.rows_by_slot)
        # Each cut has two candidates, one for each side that missing values can take.
        return XorShares.stack([own, (empty_bins >> 1 << 1).astype(numbers.dtype.type)])

    def on_the_left(self, by_term: Shares) -> Shares:
        """Each candidate's sum of anything that is linear in the rows."""
        return by_term[self.candidates.value_terms] + by_term[self.candidates.missing_terms]

    @property
    def total(self) -> Shares:
        return self.whole[1] + self.engine.constant(2 * self.arithmetic.regulariser)

    def reciprocal(self) -> Shares:
        codes = float_codes(self.engine, self.total, self.arithmetic.node_format)
        return entries_at(self.engine, public_tables.node_reciprocals(self.arithmetic), codes)

    def smaller_sides(self) -> _Sides:
        engine, arithmetic = self.engine, self.arithmetic

        def lesser(statistic: int, bits: int) -> tuple[Shares, XorShares]:
            left = self.on_the_left(self.terms[statistic])
            right = self.whole[statistic] - left
            left_is_less = engine.is_negative(left - right, bits)
            return right + keep_numbers(engine, left_is_less, left - right)[0], left_is_less

        def by_hessians() -> _Sides:
            smaller, left_is_smaller = lesser(1, arithmetic.hessian_bits)
            shortfall = engine.constant(arithmetic.least_hessian - 1) - smaller
            is_heavy = engine.is_negative(shortfall, arithmetic.hessian_bits + 1)
            return _Sides(smaller, left_is_smaller, is_heavy)

        def by_rows() -> list[XorShares]:
            is_implied = self.floor_sums is not None and arithmetic.least_rows == arithmetic.floor
            if is_implied or not arithmetic.counts_rows:
                return []
            least = min(arithmetic.least_rows, arithmetic.rows)
            shortfall = engine.constant(least - 1) - lesser(2, arithmetic.row_bits)[0]
            return [engine.is_negative(shortfall, arithmetic.row_bits)]

        def by_floor() -> list[XorShares]:
            if arithmetic.floor == 1:
                return []
            return allowed_candidates(
                engine, arithmetic, self.candidates, self.rows_by_slot, self.floor_sums
            )

        def by_counts() -> list[XorShares]:
            has_rows, keeps_floor = engine.side_by_side(by_rows, by_floor)
            return [*has_rows, *keeps_floor]

        sides, conditions = engine.side_by_side(by_hessians, by_counts)
        is_allowed = all_set(engine, XorShares.stack([sides.is_allowed, *conditions]))
        is_allowed[0] = engine.negated(is_allowed.blank(1))[0]  # a node may always stay a leaf
        return sides._replace(is_allowed=is_allowed)

    def factors(self, sides: _Sides, reciprocal: Shares) -> Shares:
        engine, form = self.engine, self.arithmetic.share_format
        side = sides.smaller + engine.constant(self.arithmetic.regulariser)
        shares = engine.multiply_narrow(reciprocal, self._reciprocal_bits, side)
        table = public_tables.balance_factors(form)
        factors = entries_at(engine, table, float_codes(engine, shares, form))
        return keep_numbers(engine, sides.is_allowed, factors)[0]

    def distances(self, reciprocal: Shares, sides: _Sides, directions: XorShares | None) -> Shares:
        engine, arithmetic = self.engine, self.arithmetic
        scaled = engine.multiply(Shares.stack([self.whole[0], self.total]), reciprocal)
        mean, one = rounded_down(engine, scaled, arithmetic.share_bits - NODE_BITS)
        # The last two entries stand for the regulariser alone, and for the node with both of them.
        regulariser = engine.constant([[0], [arithmetic.regulariser]]).broadcast_to((2, len(one)))
        ends = Shares.stack([regulariser, self.whole[:2] + regulariser * 2], axis=1)
        sums = Shares.concatenate([self.terms[:2], ends], axis=1)
        by_gradients, by_hessians = engine.side_by_side(
            lambda: engine.multiply_narrow(one, NODE_BITS + 1, sums[0]),
            # No row's gradient is more than 2**15 times its Hessian.
            lambda: engine.multiply_narrow(mean, 2 * NODE_BITS + 2, sums[1]),
        )
        by_term = by_gradients - by_hessians
        # The two sides' excesses add up to the node's, which is only the rounding error of `mean`.
        minus_right = self.on_the_left(by_term) + by_term[-2] - by_term[-1]
        excess = minus_right + keep_numbers(engine, sides.left_is_smaller, by_term[-1])[0]

        falls = engine.is_negative(excess, arithmetic.gradient_bits + NODE_BITS + 2)
        size = excess - keep_numbers(engine, falls, excess * 2)[0]
        if directions is not None:
            size = keep_numbers(engine, self._keeps_direction(falls, directions), size)[0]
        return rounded_down(engine, size, NODE_BITS)

    def _keeps_direction(self, falls: XorShares, directions: XorShares) -> XorShares:
        engine, candidates = self.engine, self.candidates
        binding = directions[:, candidates.columns].choose(candidates.has_operand.astype(np.uint8))
        opposite = XorShares.stack([falls, engine.negated(falls)])
        broken = engine.all_of([binding[..., None].broadcast_to(opposite.shape), opposite])
        return engine.negated(broken[0] ^ broken[1])

    @property
    def _reciprocal_bits(self) -> int:
        """A node's total is at least twice the regulariser."""
        return self.arithmetic.share_bits + 1 - self.arithmetic.regulariser.bit_length()

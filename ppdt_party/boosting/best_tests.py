"""Each boosted node's best test, from shares of its histogram. See `formulas.best_tests`."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ppdt_core.learning.boosting import public_tables
from ppdt_core.learning.boosting.arithmetic import FACTOR_BITS, NODE_BITS, Arithmetic
from ppdt_core.learning.boosting.candidates import Candidates, candidates_for
from ppdt_party.boosting.division import reciprocals_of_nodes
from ppdt_party.boosting.floor import allowed_candidates, empty_bins_above
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import codes_of_wires, entries_at, float_wires, rounded_down
from ppdt_party.mpc.sharing.selection import first_highest, keep_numbers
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
) -> Shares | XorShares:
    """The number of each node's winning candidate, as shares of the kind of `blank_winners`.

    1. [terms] are sums of runs of slots, from which every candidate's left side is made.
    2. One table gives each node's [reciprocal], and comparisons give each candidate's smaller side.
    3. The [factors] come from that side's share of the node, and the [distances] from how far
       its gradients are from their due. A candidate that is not allowed gets the factor 0.
    4. Their products meet in heats, in which the earlier of two equals stays.
    5. Under a floor, a winning cut then moves up through half of the empty bins above it.

    Gives: the holders, shares of the (statistics, slots, nodes) histograms, and under --monotone of
    (2, columns) bits: whether the score may only rise with a column, and whether it may only fall.
    On horizontal data under a floor, also shares of the owners' `group_terms` added up.
    Learns: nobody anything, until the caller reveals a number.
    """
    candidates = candidates_for(bins, numeric)
    running = Shares.stack([Shares.concatenate([h.blank(1), h.cumsum()]) for h in histograms])

    def race_and_sides() -> tuple[_Race, _Sides]:
        terms = running[:, candidates.term_stops] - running[:, candidates.term_starts]
        sums = Shares.concatenate([terms, running[:, [candidates.first_column_slots]]], axis=1)
        sums[:2] = rounded_down(engine, sums[:2], arithmetic.dropped_bits)
        race = _Race(engine, arithmetic, candidates, sums[:, :-1], sums[:, -1])
        return race, race.smaller_sides(histograms[-1], floor_sums)

    def ranks() -> Shares:
        reciprocal, found = engine.side_by_side(
            lambda: _reciprocal(engine, arithmetic, running[1, candidates.first_column_slots]),
            race_and_sides,
        )
        race, sides = found
        factors, distances = engine.side_by_side(
            lambda: race.factors(sides, reciprocal),
            lambda: race.distances(reciprocal, sides, directions),
        )
        return engine.multiply_narrow(factors, FACTOR_BITS, distances)

    keys, labels = engine.side_by_side(
        ranks, lambda: _labels(engine, arithmetic, candidates, histograms[-1])
    )
    # A rank of 0 may have come out negative. A leaf with exactly 0 goes first, and beats all those.
    keys = Shares.concatenate([keys.blank(1), keys])
    labels = XorShares.concatenate([labels[:, :1], labels], axis=1)
    # A large factor needs a side with few Hessians, and no row's gradient is more than 2**15 times
    # its Hessian. That keeps a rank to about half of what its two parts' widths would allow.
    parts = first_highest(engine, keys, labels, arithmetic.gradient_bits + FACTOR_BITS)
    return parts[0] if arithmetic.floor == 1 else _sum_of_labels(engine, parts, len(candidates))


def blank_winners(arithmetic: Arithmetic, candidates: Candidates, nodes: int) -> Shares | XorShares:
    """Under a floor a winner is a sum. Otherwise it is one label, which is opened as it is."""
    if arithmetic.floor > 1:
        return Shares.zeros(nodes)
    return XorShares.zeros(nodes, word=np.min_scalar_type(len(candidates)).type)


def _reciprocal(engine: Engine, arithmetic: Arithmetic, hessians: Shares) -> Shares:
    table, form = public_tables.node_reciprocals(arithmetic), arithmetic.node_format
    dropped, added = arithmetic.dropped_bits, 2 * arithmetic.regulariser
    return reciprocals_of_nodes(engine, table, form, hessians, dropped, added)


def _labels(
    engine: Engine, arithmetic: Arithmetic, candidates: Candidates, rows_by_slot: Shares
) -> XorShares:
    """(parts, candidates, nodes). A winner's parts add up to the number of the test to take."""
    count = len(candidates)
    numbers = np.arange(count, dtype=np.min_scalar_type(count))
    own = engine.constant_xor(numbers[:, None]).broadcast_to((count, rows_by_slot.shape[1]))
    if arithmetic.floor == 1:
        return own[None]
    empty_bins = empty_bins_above(engine, arithmetic, candidates, rows_by_slot)
    # Each cut has two candidates, one for each side that missing values can take.
    return XorShares.stack([own, (empty_bins >> 1 << 1).astype(numbers.dtype.type)])


def _sum_of_labels(engine: Engine, labels: XorShares, largest: int) -> Shares:
    places = range(largest.bit_length())
    bits = XorShares.stack([(labels >> place & 1).astype(np.uint8) for place in places])
    worths = engine.constant([[[1 << place]] for place in places])
    return keep_numbers(engine, bits, worths)[0].sum(axis=0).sum(axis=0)


class _Sides(NamedTuple):
    smaller: Shares  # the Hessians on each candidate's smaller side
    left_is_smaller: XorShares
    have_rows: list[XorShares]  # all are set if the least rows and the floor allow the candidate


@dataclass(frozen=True)
class _Race:
    """The candidates of one batch of nodes. Arrays are (candidates, nodes)."""

    engine: Engine
    arithmetic: Arithmetic
    candidates: Candidates
    terms: Shares  # (statistics, terms, nodes)
    whole: Shares  # (statistics, nodes)

    def on_the_left(self, by_term: Shares) -> Shares:
        """Each candidate's sum of anything that is linear in the rows."""
        return by_term[self.candidates.value_terms] + by_term[self.candidates.missing_terms]

    def smaller_sides(self, rows_by_slot: Shares, floor_sums: Shares | None) -> _Sides:
        engine, arithmetic = self.engine, self.arithmetic

        def by_hessians() -> tuple[Shares, XorShares]:
            left, right = self._both_sides(1)
            left_is_smaller = engine.is_negative(left - right, arithmetic.hessian_bits)
            return right + keep_numbers(engine, left_is_smaller, left - right)[0], left_is_smaller

        def by_rows() -> list[XorShares]:
            is_implied = floor_sums is not None and arithmetic.least_rows == arithmetic.floor
            if is_implied or not arithmetic.counts_rows:
                return []
            least = min(arithmetic.least_rows, arithmetic.rows)
            shortfalls = engine.constant(least - 1) - self._both_sides(2)
            return list(engine.is_negative(shortfalls, arithmetic.row_bits))

        def by_floor() -> list[XorShares]:
            if arithmetic.floor == 1:
                return []
            return allowed_candidates(engine, arithmetic, self.candidates, rows_by_slot, floor_sums)

        smaller, by_counts = engine.side_by_side(
            by_hessians, lambda: engine.side_by_side(by_rows, by_floor)
        )
        return _Sides(*smaller, [*by_counts[0], *by_counts[1]])

    def factors(self, sides: _Sides, reciprocal: Shares) -> Shares:
        engine, form = self.engine, self.arithmetic.share_format

        def wires_of_shares() -> XorShares:
            side = sides.smaller + engine.constant(self.arithmetic.regulariser)
            shares = engine.multiply_low(reciprocal, self._reciprocal_bits, side, form.bits)
            return float_wires(engine, shares, form)

        wires, is_allowed = engine.side_by_side(wires_of_shares, lambda: self._is_allowed(sides))
        # A smaller side has about half of its node at most, so the last code is free to mean 0.
        table = np.append(public_tables.balance_factors(form)[:-1], 0)
        return entries_at(engine, table, codes_of_wires(engine, wires, form, is_allowed))

    def distances(self, reciprocal: Shares, sides: _Sides, directions: XorShares | None) -> Shares:
        """The size of each excess, shortened. Where that is 0 this may give -1.

        The comparison for its sign ignores the bits that are dropped, so it can take a tiny excess
        the wrong way round. If they are few, both signs are shortened while that comparison runs.
        """
        engine = self.engine
        excess = self._excess(reciprocal, sides)
        either = Shares.stack([-excess, excess])
        bits = self.arithmetic.gradient_bits + NODE_BITS + 2
        find_sign = partial(engine.is_negative, excess, bits, NODE_BITS)
        # A second shortening costs a third of a comparison, and saves three rounds.
        if math.prod(excess.shape) > 9 * engine.comparisons_per_round:
            return rounded_down(engine, self._by_sign(either, find_sign(), directions), NODE_BITS)
        shortened, falls = engine.side_by_side(
            lambda: rounded_down(engine, either, NODE_BITS), find_sign
        )
        return self._by_sign(shortened, falls, directions)

    def _by_sign(self, either: Shares, falls: XorShares, directions: XorShares | None) -> Shares:
        """The first of two where the score `falls`, else the second; 0 against a direction."""
        engine, candidates = self.engine, self.candidates
        if directions is None:
            return either[1] + keep_numbers(engine, falls, either[0] - either[1])[0]
        forbidden = directions[:, candidates.columns].choose(
            candidates.has_operand.astype(np.uint8)
        )
        ways = XorShares.stack([falls, engine.negated(falls)])
        taken = engine.all_of([ways, engine.negated(forbidden)[..., None].broadcast_to(ways.shape)])
        return keep_numbers(engine, taken, either)[0].sum(axis=0)

    def _excess(self, reciprocal: Shares, sides: _Sides) -> Shares:
        engine, arithmetic = self.engine, self.arithmetic
        total = self.whole[1] + engine.constant(2 * arithmetic.regulariser)
        scaled = engine.multiply(Shares.stack([self.whole[0], total]), reciprocal)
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
        return minus_right + keep_numbers(engine, sides.left_is_smaller, by_term[-1])[0]

    def _is_allowed(self, sides: _Sides) -> XorShares:
        engine, arithmetic = self.engine, self.arithmetic
        shortfall = engine.constant(arithmetic.least_hessian - 1) - sides.smaller
        is_heavy = engine.is_negative(shortfall, arithmetic.hessian_bits)
        is_allowed = engine.all_set(XorShares.stack([is_heavy, *sides.have_rows]))
        is_allowed[0] = engine.negated(is_allowed.blank(1))[0]  # a node may always stay a leaf
        return is_allowed

    def _both_sides(self, statistic: int) -> Shares:
        left = self.on_the_left(self.terms[statistic])
        return Shares.stack([left, self.whole[statistic] - left])

    @property
    def _reciprocal_bits(self) -> int:
        """A node's total is at least twice the regulariser."""
        return self.arithmetic.share_bits + 1 - self.arithmetic.regulariser.bit_length()

"""CompareGain without a dealer: each owner has its own columns' scores, and shows nobody.

Two scores are compared by `mpc/cipher/comparison.py`, and only one of their owners learns the
result. C4.5 also needs each gain compared with the average gain. For each owner, the others add
their gains to that owner's mask, one after another. The last of them then takes the other side of
one comparison for each of the owner's columns.
"""

from collections.abc import Sequence

import numpy as np

from ppdt_core.disclosure import catalogue
from ppdt_core.learning.rules import AVERAGE_GAIN_SLACK
from ppdt_core.model.counts import EPSILON
from ppdt_party.mpc.cipher.comparison import be_compared, which_exceed
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.sums import add_along_chain, open_sum

_FRACTION_BITS = 32
SCORE_WIDTH = _FRACTION_BITS + 4  # no gain or ratio reaches 16
_MASK_BITS = SCORE_WIDTH + 10 + 40  # hides a sum over 1,000 columns to within 2**-40
MASKED_WIDTH = _MASK_BITS + 1


class GainComparison:
    """Compares the parties' columns at a batch of nodes.

    Scores are listed by node, and then by this party's columns at that node.
    """

    def __init__(self, link: Link, owners: Sequence[str], columns: Sequence[int]) -> None:
        """Gives: each owner, how many columns it has at each node. Learns: each owner, all that."""
        self._link = link
        self._owners = owners
        told = link.tell_each_other(
            owners, catalogue.commutative.COLUMN_SIZES, list(columns), list[int]
        )
        self.columns: dict[str, list[int]] = told  # how many each owner has at each node

    def reach_average(
        self, gains: Sequence[Sequence[float]], averaged: Sequence[Sequence[float]]
    ) -> list[list[bool]]:
        """Whether each of this party's gains reaches the average gain at its node.

        Gives: each owner, its gains and those of them that count towards the average.
        Learns: each owner, how many count in all, and one bit for each of its own columns.
        """
        link = self._link
        reached = []
        counts = open_sum(
            link, self._owners, catalogue.commutative.COLUMN_SIZES, list(map(len, averaged))
        ).tolist()
        sums = [sum(map(_fixed, each)) for each in averaged]
        for owner in self._owners:
            chain = [owner, *(other for other in self._owners if other != owner)]
            totals = add_along_chain(link, chain, sums, _MASK_BITS)
            if link.me == owner:
                # The test is count * (gain + slack) >= the sum of all the gains. The last party has
                # the others' part of that sum plus the owner's mask, so the owner takes its own
                # part off its side and adds the mask.
                xs = [
                    max(0, count * _fixed(gain + AVERAGE_GAIN_SLACK) - own + mask + 1)
                    if count
                    else 0
                    for node, count, own, mask in zip(gains, counts, sums, totals, strict=True)
                    for gain in node
                ]
                reached = self._by_node(which_exceed(link, chain[-1], xs, MASKED_WIDTH))
            elif link.me == chain[-1]:
                be_compared(link, owner, self._repeated(totals, owner), MASKED_WIDTH)
        return reached

    def winners(self, scores: Sequence[Sequence[float]]) -> list[tuple[str, int | None] | None]:
        """Each node's winning party and, at that party, the place of its column.

        J48 goes through the columns in order, and a column takes the lead if it beats the best
        score so far. An owner's standing is its best score that took the lead, or else 0.

        Gives: each owner, its columns' scores.
        Learns: each owner, which of its columns beat each earlier owner's standing. Then the
        owners, from last to first, name the undecided nodes at which they took the lead.
        """
        link, position = self._link, self._owners.index(self._link.me)
        xs = [_fixed(score) for node in scores for score in node]
        beats = np.ones(len(xs), np.bool_)
        for earlier in self._owners[:position]:
            beats &= np.array(which_exceed(link, earlier, xs, SCORE_WIDTH), np.bool_)
        leaders: list[int | None] = []
        standings = []
        for node, ahead in zip(scores, self._by_node(beats.tolist()), strict=True):
            leader, record = None, 0.0
            for column, score in enumerate(node):
                if ahead[column] and score - record > EPSILON:
                    leader, record = column, score
            leaders.append(leader)
            standings.append(_fixed(record + EPSILON))
        for later in self._owners[position + 1 :]:
            be_compared(link, later, self._repeated(standings, later), SCORE_WIDTH)

        winners: list[tuple[str, int | None] | None] = [None] * len(scores)
        for owner in reversed(self._owners):
            if owner == link.me:
                won = [k for k, own in enumerate(leaders) if own is not None and not winners[k]]
                link.tell(self._owners, catalogue.commutative.NODE_COUNTS, won)
            else:
                won = link.learn(owner, catalogue.commutative.NODE_COUNTS, list[int])
            for number in won:
                winners[number] = owner, leaders[number] if owner == link.me else None
        return winners

    def _repeated(self, by_node: Sequence[int], owner: str) -> list[int]:
        """Each node's value, once for each column that `owner` has there."""
        pairs = zip(by_node, self.columns[owner], strict=True)
        return [value for value, columns in pairs for _ in range(columns)]

    def _by_node(self, flat: Sequence[bool]) -> list[list[bool]]:
        bits = iter(flat)
        return [[next(bits) for _ in range(columns)] for columns in self.columns[self._link.me]]


def _fixed(score: float) -> int:
    return max(0, round(score * 2**_FRACTION_BITS))

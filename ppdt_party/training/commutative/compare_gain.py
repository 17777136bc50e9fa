"""CompareGain without a dealer: each owner has its own columns' scores, and shows nobody."""

import secrets
from collections.abc import Sequence

import numpy as np

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_core.learning.rules import AVERAGE_GAIN_SLACK, EPSILON
from ppdt_party.mpc.cipher.comparison import be_compared, which_exceed
from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.sharing.sums import open_sum

_FRACTION_BITS = 32
SCORE_WIDTH = _FRACTION_BITS + 4  # no gain or ratio reaches 16
_MASK_BITS = SCORE_WIDTH + 10 + 40  # hides a sum over 1,000 columns to within 2**-40
MASKED_WIDTH = _MASK_BITS + 1
_MASKED_BYTES = -(-MASKED_WIDTH // 8)


class GainComparison:
    """Among the columns of a batch of nodes. Scores are by node, and then by own column."""

    def __init__(self, link: Link, owners: Sequence[str], columns: Sequence[int]) -> None:
        self._link, self._owners = link, owners
        told = link.tell_each_other(owners, Disclosure.COLUMN_SIZES, list(columns), list[int])
        self.columns: dict[str, list[int]] = told  # how many each owner has at each node

    def reach_average(
        self, gains: Sequence[Sequence[float]], averaged: Sequence[Sequence[float]]
    ) -> list[list[bool]]:
        """Gives: each owner, its gains and those of them that count towards the average.

        Learns: each owner, how many count in all, and one bit for each of its own columns.
        """
        link, reached = self._link, []
        counts = open_sum(
            link, self._owners, Disclosure.COLUMN_SIZES, list(map(len, averaged))
        ).tolist()
        sums = [sum(map(_fixed, each)) for each in averaged]
        for owner in self._owners:
            chain = [owner, *(other for other in self._owners if other != owner)]
            totals = self._add_along(chain, sums)
            if link.me == owner:
                # gain >= average - slack, with the owner's mask on both sides.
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
        """Each node's winning party and, at that party, its column. It is J48's scan.

        An owner's standing is the record that its columns leave, or 0 if none takes the lead.
        Learns: each owner, which of its columns beat which earlier owner's standing. Then the
        owners say, last first, where they have one, until each node has its winner.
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
                link.tell(self._owners, Disclosure.NODE_COUNTS, won)
            else:
                won = link.learn(owner, Disclosure.NODE_COUNTS, list[int])
            for number in won:
                winners[number] = owner, leaders[number] if owner == link.me else None
        return winners

    def _add_along(self, chain: Sequence[str], sums: Sequence[int]) -> list[int]:
        """The first draws masks, and each other party adds its sums. Returns what it then has."""
        link, position = self._link, chain.index(self._link.me)
        if position:
            shape = (len(sums), _MASKED_BYTES)
            received = link.receive(chain[position - 1], Hidden.INPUT, np.uint8, shape)
            totals = [
                int.from_bytes(row.tobytes()) + own for row, own in zip(received, sums, strict=True)
            ]
        else:
            totals = [secrets.randbits(_MASK_BITS) for _ in sums]
        if position + 1 < len(chain):
            data = b"".join(total.to_bytes(_MASKED_BYTES) for total in totals)
            link.send(chain[position + 1], Hidden.INPUT, np.frombuffer(data, np.uint8))
        return totals

    def _repeated(self, by_node: Sequence[int], owner: str) -> list[int]:
        pairs = zip(by_node, self.columns[owner], strict=True)
        return [value for value, columns in pairs for _ in range(columns)]

    def _by_node(self, flat: Sequence[bool]) -> list[list[bool]]:
        bits = iter(flat)
        return [[next(bits) for _ in range(columns)] for columns in self.columns[self._link.me]]


def _fixed(score: float) -> int:
    return max(0, round(score * 2**_FRACTION_BITS))

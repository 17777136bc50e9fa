"""Matching IDs on oblivious transfer. It ends in one shared bit for each slot of a table."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_party.mpc.membership.cuckoo import EMPTY, table_size
from ppdt_party.mpc.membership.exchange import Leader, Part, answer
from ppdt_party.mpc.membership.hashes import Hashes
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import Words

Progress = Callable[[int], None]  # in percent

_SLOTS_AT_ONCE = 1 << 16
_PAYLOAD_VALUES = 1 << 16


class SetSize(NamedTuple):
    ids: int
    columns: int  # that go with each


def all_same(engine: Engine, seed: bytes, digest: bytes) -> bool:
    """Gives: each owner, a digest. Learns: each owner, if all are equal, but not whose differ."""
    own = Hashes(seed).items([digest.hex()])[0, 1:]
    first, *others = (_shared(engine, owner, own) for owner in engine.owners)
    same = XorShares.zeros(1, word=np.uint8)
    if engine.computes:
        same = _all_clear(engine, XorShares.concatenate([first ^ each for each in others]))
    return bool(reveal(engine, Disclosure.ID_SETS, engine.owners, same)[0][0])


class Slots:
    """The IDs that every owner has, at first only counted. The smallest set leads.

    Gives: each owner, its IDs, and any columns of small numbers for them. Learns: each owner,
    every `SetSize` and the number of common IDs. Nobody learns which, or what only some share:
    all parties' tags meet in one test.
    """

    def __init__(
        self,
        engine: Engine,
        seed: bytes,
        ids: Sequence[str],
        columns: Sequence[NDArray[np.uint16]],
        progress: Progress,
        allow: Callable[[Mapping[str, SetSize]], None] = lambda _: None,
    ) -> None:
        self._engine, link, hashes = engine, engine.link, Hashes(seed)
        own = SetSize(len(ids), len(columns))
        self._sets = link.tell_each_other(engine.owners, Disclosure.ID_SETS, own, SetSize)
        allow(self._sets)
        self._leader = min(self._sets, key=lambda party: (self._sets[party].ids, party))
        self._slots, self._items = table_size(self._sets[self._leader].ids), hashes.items(ids)
        payloads = np.array(columns, np.uint16).reshape(len(columns), len(ids)).T
        progress(5)
        if link.me == self._leader:
            self._parts = self._lead(hashes, payloads, progress)
        else:

            def report(done: float) -> None:
                link.check_alive()
                progress(10 + int(30 * done))

            part = answer(link, self._leader, hashes, self._items, payloads, self._slots, report)
            self._parts = {link.me: part}
        self._matched, count = self._test(progress)
        self.size: int = reveal(engine, Disclosure.ID_SETS, engine.owners, count)[0].item()

    @property
    def rows_in_all(self) -> int:
        """The common records, and each party's others taken separately."""
        return self.size + sum(each.ids - self.size for each in self._sets.values())

    def members(self, what: Disclosure) -> NDArray[np.bool_]:
        """Which of its own IDs are common. Learns: each owner, that."""
        link, digests = self._engine.link, self._items.view("S16")[:, 0]
        (matched,) = reveal(self._engine, what, [self._leader], self._matched)
        if link.me != self._leader:
            return np.isin(digests, link.receive(self._leader, what, np.uint8).view("S16"))
        found = np.zeros(len(digests), np.bool_)
        found[self._placed[matched == 1]] = True
        for party in self._engine.owners:
            if party != link.me:
                link.send(party, what, np.sort(digests[found]))
        return found

    def anonymous(self, sizes: Mapping[str, Sequence[int]]) -> dict[str, list[Residues]]:
        """At the holders, each owner's columns for the common records, in an order nobody knows.

        `sizes` bound each column's numbers, and only the holders need them. Learns: nobody
        anything: the bits are opened only after the shuffle, and their sum is known.
        """
        engine, me, columns = self._engine, self._engine.link.me, list[Residues]()
        for owner, (_, count) in self._sets.items():
            for column in range(count):
                shares = [
                    engine.share_column(
                        giver,
                        _PAYLOAD_VALUES,
                        self._slots,
                        self._parts[owner].payloads[:, column] if giver == me else None,
                    )
                    for giver in dict.fromkeys([self._leader, owner])
                    if giver == me or engine.is_holder
                ]
                if engine.is_holder:
                    columns.append(reduce(Residues.__add__, shares).narrowed(sizes[owner][column]))
        self._parts.clear()
        if not engine.is_holder:
            engine.stand_by()
            return {}
        with engine.without(engine.other_owners):
            *columns, matched = engine.shuffle([*columns, self._matched.residues()])
        rows = np.flatnonzero(reveal(engine, Disclosure.ID_SETS, engine.holders, matched)[0])
        kept = (column[rows] for column in columns)
        return {owner: [next(kept) for _ in range(n)] for owner, (_, n) in self._sets.items()}

    def _lead(
        self, hashes: Hashes, payloads: NDArray[np.uint16], progress: Progress
    ) -> dict[str, Part]:
        link = self._engine.link
        leader, asked = Leader(link, hashes, self._items), {}
        self._placed = leader.placed
        others = {party: each for party, each in self._sets.items() if party != link.me}
        for number, (party, each) in enumerate(others.items()):
            progress(10 + 20 * number // len(others))
            asked[party] = leader.ask(party, each.columns)
        progress(30)
        parts = {
            party: leader.hear(party, *each, asked.pop(party)) for party, each in others.items()
        }
        own = payloads[leader.placed] * (leader.placed != EMPTY)[:, None]
        return parts | {link.me: Part(np.zeros(self._slots, np.uint64), own)}

    def _test(self, progress: Progress) -> tuple[XorShares, Shares]:
        """Each slot's bit, and their sum. The XOR of all tags is 0 just if all have the item."""
        engine, own = self._engine, reduce(np.bitwise_xor, (p.tags for p in self._parts.values()))
        matched, count = XorShares.zeros(self._slots, word=np.uint8), Shares.zeros(1)
        for first in range(0, self._slots, _SLOTS_AT_ONCE):
            progress(40 + 60 * first // self._slots)
            block = slice(first, first + _SLOTS_AT_ONCE)
            tags = (_shared(engine, owner, own[block]) for owner in engine.owners)
            differences = reduce(XorShares.__xor__, tags)
            if engine.computes:
                matched[block], found = _zeros_among(engine, differences)
                count += found
        return matched, count


def _shared(engine: Engine, owner: str, own: Words) -> XorShares:
    """(64, words) bits of one owner's words. Every owner calls it, with words of its own."""
    mine, shape = owner == engine.link.me, (64, len(own))
    if not (mine or engine.is_holder):
        return XorShares.zeros(*shape, word=np.uint8)
    bits = None
    if mine:
        octets = np.ascontiguousarray(own).view(np.uint8).reshape(-1, 8).T
        bits = np.unpackbits(octets, axis=0).view(np.bool_)
    return engine.share_bits(owner, shape, bits)


@computation
def _zeros_among(engine: Engine, bits: XorShares) -> tuple[XorShares, Shares]:
    clear = _all_clear(engine, bits)
    return clear, keep_numbers(engine, clear, engine.constant(1)).sum(axis=1)


@computation
def _all_clear(engine: Engine, bits: XorShares) -> XorShares:
    """Along the first axis."""
    clear = bits ^ engine.constant_xor(np.ones(1, np.uint8))
    while len(clear) > 1:
        ways = min(4, len(clear))
        each = len(clear) // ways
        joined = engine.all_of([clear[k * each : (k + 1) * each] for k in range(ways)])
        clear = XorShares.concatenate([joined, clear[ways * each :]])
    return clear[0]

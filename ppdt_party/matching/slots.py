"""Matching IDs on oblivious transfer, without showing which of them only some parties have.

Each owner pads its IDs to a round number with random ones, which match nothing. The owner with the
fewest is the *leader*. It places each of its IDs in a slot of a cuckoo table. Matching ends in one
shared bit for each slot: whether every owner has that slot's ID.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_party.mpc.membership.cuckoo import EMPTY, table_size
from ppdt_party.mpc.membership.exchange import Leader, Part, answer
from ppdt_party.mpc.membership.hashes import Hashes
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.mpc.sharing.shares import Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import Words

Progress = Callable[[int], None]  # in percent

_SLOTS_AT_ONCE = 1 << 16
_PAYLOAD_VALUES = 1 << 16
_LEAST_STEP = 256


class SetSize(NamedTuple):
    ids: int  # with the padding
    columns: int  # how many columns go through the matching together with the IDs


def padded_size(ids: int) -> int:
    """The number of IDs that an owner tells of: up to an eighth more, and a multiple of 256."""
    step = max(_LEAST_STEP, 1 << ids.bit_length() >> 4)
    return max(1, -(-ids // step)) * step


def all_same(engine: Engine, seed: bytes, digest: bytes) -> bool:
    """Every owner calls this.

    Gives: each owner, a digest. Learns: each owner, whether all are equal, but not whose differ.

    1. Each owner shares 64 bits of a hash of its digest.
    2. The holders test whether [first] XOR [each] is 0 for all the others, and open that one bit.
    """
    own = Hashes(seed).items([digest.hex()])[0, 1:]
    first, *others = (_share_words(engine, owner, own) for owner in engine.owners)
    same = XorShares.zeros(1, word=np.uint8)
    if engine.computes:
        same = _all_clear(engine, XorShares.concatenate([first ^ each for each in others]))
    (opened,) = reveal(engine, catalogue.general.ID_COUNTS, engine.owners, same)
    return bool(opened[0])


class Slots:
    """The IDs that every owner has. Making it only counts them, and every owner must do so.

    Gives: each owner, its IDs, and any columns of small numbers (*payloads*) that go with them.
    Learns: each owner, every `SetSize` and the number of common IDs. Nobody learns which those
    are, or what only some parties share, because all parties' tags meet in one test.

    1. The owners tell each other their `SetSize`, which settles the leader.
    2. Each other owner draws a tag for every slot. By `membership.exchange`, the leader gets that
       tag if the owner has the slot's ID, and noise if it has not.
    3. All share their tags. The XOR of a slot's [tags] is 0 only if every owner has its ID.
    4. The holders test for that, which gives [matched], and open the sum of those bits to all.
    """

    def __init__(
        self,
        engine: Engine,
        seed: bytes,
        ids: Sequence[str],
        columns: Sequence[NDArray[np.uint16]],
        progress: Progress,
        allow: Callable[[Mapping[str, SetSize]], None] = lambda _: None,
        *,
        pads: bool = True,
    ) -> None:
        """`allow` is given every owner's sizes before any other work, and raises to refuse.

        Unless it `pads`, the owners learn each other's exact numbers of IDs.
        """
        self._engine = engine
        link = engine.link
        own = SetSize(padded_size(len(ids)) if pads else len(ids), len(columns))
        row = catalogue.general.ID_COUNTS if pads else catalogue.lowered.EXACT_VALUES
        self._sets = link.tell_each_other(engine.owners, row, own, SetSize)
        allow(self._sets)
        self._leader = min(self._sets, key=lambda party: (self._sets[party].ids, party))
        self._slots = table_size(self._sets[self._leader].ids)

        hashes = Hashes(seed)
        self._real_ids = len(ids)
        padding = [secrets.token_hex(16) for _ in range(own.ids - len(ids))]
        self._items = hashes.items([*ids, *padding])
        payloads = np.zeros((own.ids, len(columns)), np.uint16)
        for place, column in enumerate(columns):
            payloads[: len(ids), place] = column
        progress(5)
        # The leader has a part for every owner. Any other owner has only its own.
        if link.me == self._leader:
            self._parts = self._lead(hashes, payloads, progress)
        else:
            self._parts = {link.me: self._answer(hashes, payloads, progress)}

        self._matched, count = self._test(progress)
        (opened,) = reveal(engine, catalogue.general.ID_COUNTS, engine.owners, count)
        self.size: int = opened.item()

    @property
    def rows_in_all(self) -> int:
        """The common records, plus each party's other records as if no two parties shared any.

        Any padding counts as records.
        """
        return self.size + sum(each.ids - self.size for each in self._sets.values())

    def members(self) -> NDArray[np.bool_]:
        """Every owner calls this. It returns whether each of this party's IDs is common.

        Gives: the holders, [matched]. Learns: each owner, which of its IDs are common.

        1. The holders open `matched` to the leader, which knows the ID in each slot.
        2. The leader sends the other owners the common IDs' digests, sorted.
        """
        link = self._engine.link
        digests = self._items.view("S16")[:, 0]
        (matched,) = reveal(
            self._engine, catalogue.lowered.COMMON_IDS, [self._leader], self._matched
        )
        if link.me != self._leader:
            common = link.receive(self._leader, catalogue.lowered.COMMON_IDS, np.uint8)
            return np.isin(digests[: self._real_ids], common.view("S16"))
        is_common = np.zeros(len(digests), np.bool_)
        is_common[self._placed[matched == 1]] = True
        for party in self._engine.owners:
            if party != link.me:
                link.send(party, catalogue.lowered.COMMON_IDS, np.sort(digests[is_common]))
        return is_common[: self._real_ids]

    def anonymous(self, sizes: Mapping[str, Sequence[int]]) -> dict[str, list[Residues]]:
        """Every owner calls this. It returns each owner's [columns] for the common records.

        `sizes` has a bound for the numbers in each column. The holders must know them all. Any
        other owner gets zeros, for the columns whose sizes it gives.

        Gives: each owner, its parts of the payloads. Learns: nobody anything, because the bits
        are opened only after the shuffle, and their sum is already known.

        1. A column's cell in a slot is the sum of the leader's part and its owner's. Both share
           their parts with the holders.
        2. The holders put [columns] and [matched] in one order, which no party knows.
        3. They open `matched`, and drop the slots where it is 0.
        """
        engine = self._engine
        columns = []
        for owner, each in self._sets.items():
            for column in range(each.columns):
                shares = self._share_payload(owner, column)
                if engine.is_holder:
                    columns.append(shares.narrowed(sizes[owner][column]))
        self._parts.clear()

        shuffled = engine.among_holders(
            lambda: engine.shuffle([*columns, self._matched.residues()])
        )
        if shuffled is None:
            zeros = np.zeros(self.size, np.uint8)
            return {owner: [Residues(zeros, size) for size in sizes[owner]] for owner in sizes}
        *columns, matched = shuffled
        (is_common,) = reveal(engine, catalogue.general.ID_COUNTS, engine.holders, matched)
        rows = np.flatnonzero(is_common)
        kept = (column[rows] for column in columns)
        return {owner: list(islice(kept, each.columns)) for owner, each in self._sets.items()}

    def _share_payload(self, owner: str, column: int) -> Residues:
        """[cells] of one of an owner's columns, for every slot."""
        own = self._parts[owner].payloads[:, column] if owner in self._parts else None
        shares = self._engine.share_column(self._leader, _PAYLOAD_VALUES, self._slots, own)
        if owner != self._leader:
            shares += self._engine.share_column(owner, _PAYLOAD_VALUES, self._slots, own)
        return shares

    def _lead(
        self, hashes: Hashes, payloads: NDArray[np.uint16], progress: Progress
    ) -> dict[str, Part]:
        """The leader's side of step 2. It asks all the others before it hears any."""
        link = self._engine.link
        leader = Leader(link, hashes, self._items)
        self._placed = leader.placed
        others = {party: size for party, size in self._sets.items() if party != link.me}
        asked = {}
        for number, (party, size) in enumerate(others.items()):
            progress(10 + 20 * number // len(others))
            asked[party] = leader.ask(party, size.columns)
        progress(30)
        parts = {}
        for party, size in others.items():
            parts[party] = leader.hear(party, size.ids, size.columns, asked.pop(party))
        own_payloads = payloads[leader.placed]
        own_payloads[leader.placed == EMPTY] = 0
        parts[link.me] = Part(np.zeros(self._slots, np.uint64), own_payloads)
        return parts

    def _answer(self, hashes: Hashes, payloads: NDArray[np.uint16], progress: Progress) -> Part:
        """Any other owner's side of step 2."""
        link = self._engine.link

        def report(done: float) -> None:
            link.check_alive()
            progress(10 + int(30 * done))

        return answer(link, self._leader, hashes, self._items, payloads, self._slots, report)

    def _test(self, progress: Progress) -> tuple[XorShares, Shares]:
        """Steps 3 and 4, up to [matched] and its sum."""
        engine = self._engine
        own_tags = reduce(np.bitwise_xor, (part.tags for part in self._parts.values()))
        matched = XorShares.zeros(self._slots, word=np.uint8)
        count = Shares.zeros(1)
        for first in range(0, self._slots, _SLOTS_AT_ONCE):
            progress(40 + 60 * first // self._slots)
            block = slice(first, first + _SLOTS_AT_ONCE)
            tags = (_share_words(engine, owner, own_tags[block]) for owner in engine.owners)
            differences = reduce(XorShares.__xor__, tags)
            if engine.computes:
                matched[block], found = _zeros_among(engine, differences)
                count += found
        return matched, count


def _share_words(engine: Engine, owner: str, own: Words) -> XorShares:
    """(64, words) [bits] of one owner's words. Every owner calls this, with words of its own."""
    bits = None
    if owner == engine.link.me:
        octets = np.ascontiguousarray(own).view(np.uint8).reshape(-1, 8).T
        bits = np.unpackbits(octets, axis=0).view(np.bool_)
    return engine.share_bits(owner, (64, len(own)), bits)


@computation
def _zeros_among(engine: Engine, bits: XorShares) -> tuple[XorShares, Shares]:
    """Whether each word, a column of `bits`, is 0; and how many are."""
    clear = _all_clear(engine, bits)
    return clear, engine.as_numbers(clear[None]).sum(axis=1)


@computation
def _all_clear(engine: Engine, bits: XorShares) -> XorShares:
    """Whether every bit along the first axis is 0. Each round ANDs up to four into one."""
    clear = bits ^ engine.constant_xor(np.ones(1, np.uint8))
    while len(clear) > 1:
        ways = min(4, len(clear))
        each = len(clear) // ways
        joined = engine.all_of([clear[k * each : (k + 1) * each] for k in range(ways)])
        clear = XorShares.concatenate([joined, clear[ways * each :]])
    return clear[0]

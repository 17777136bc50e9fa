"""The `Engine` that has a dealer, and how a dealer that cannot see the tree keeps in step."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import numpy as np

from ppdt_core.disclosure.catalogue import Disclosure
from ppdt_party.mpc.dealer import (
    arithmetic,
    boolean,
    comparison,
    logarithm,
    lookup,
    one_hot,
    selection,
)
from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.dealer.requests import DONE, Request, request_for, serve
from ppdt_party.mpc.dealer.shuffle import Shuffle
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.moduli import Moduli
from ppdt_party.mpc.sharing.shares import Octets, Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import Unsigned, Words

_CELLS_AT_ONCE = 1 << 24


class DealerEngine(Engine):
    """While the dealer is among the parties at work, it calls each primitive as the holders do.

    While it stands by, the first holder requests each outermost computation instead.
    """

    table_bits = (6, 7, 8, 9, 10)
    quick_entries = math.inf

    def __init__(
        self, link: Link, owners: tuple[str, ...], holders: tuple[str, str], dealer: str
    ) -> None:
        super().__init__(link, owners, holders)
        self._dealer, self._requesting = dealer, False
        self.computers.add(dealer)
        if self.computes:
            self._dealing = Dealing(link, holders, dealer)

    @contextmanager
    def without(self, idle: Collection[str]) -> Iterator[None]:
        """Learns: a dealer that is idle, each computation's name and sizes."""
        if not (self.is_first and self._dealer in idle):
            yield
            return
        self._requesting = True
        yield
        self._requesting = False
        self._request(DONE)

    def stand_by(self) -> None:
        first = self.holders[0]
        while (
            self.link.me == self._dealer
            and (request := self.link.learn(first, Disclosure.WORK_SIZES, Request)).name
        ):
            serve(self, request)

    @contextmanager
    def computing(
        self, function: Callable[..., object], *arguments: object, **keywords: object
    ) -> Iterator[None]:
        requesting, self._requesting = self._requesting, False
        if requesting:
            self._request(request_for(function, *arguments, **keywords))
        yield
        self._requesting = requesting

    @computation
    def multiply(self, a: Shares, b: Shares, drop: int = 0) -> Shares:
        dealing, size = self._dealing, math.prod(a.shape)
        both = np.concatenate([a.local.reshape(-1), b.local.reshape(-1)])
        opened = (
            arithmetic.truncate(dealing, both, drop) if drop else arithmetic.mask(dealing, both)
        )
        left, right = opened[:size].reshape(a.shape), opened[size:].reshape(b.shape)
        return Shares(arithmetic.multiply(dealing, left, right))

    @computation
    def truncate(self, x: Shares, drop: int) -> Shares:
        return Shares(arithmetic.truncate(self._dealing, x.local, drop).shares(self._dealing))

    @computation
    def is_negative(self, x: Shares, bits: int = 63, drop: int = 0) -> XorShares:
        return XorShares(comparison.is_negative(self._dealing, x.local, bits, drop))

    @computation
    def exceeds(self, a: XorShares, b: XorShares, bits: int) -> XorShares:
        return XorShares(comparison.label_exceeds(self._dealing, a.local, b.local, bits))

    @computation
    def all_of(self, bits: list[XorShares]) -> XorShares:
        return XorShares(boolean.all_of(self._dealing, *(each.local for each in bits)))

    @computation
    def keep(self, bit: XorShares, numbers: Shares, labels: XorShares) -> tuple[Shares, XorShares]:
        kept = selection.keep(self._dealing, bit.local, numbers.local, labels.local)
        return Shares(kept[0]), XorShares(kept[1])

    @computation
    def bits_of(self, x: Shares, low: int, count: int) -> XorShares:
        return XorShares(comparison.bits_of(self._dealing, x.local, low, count))

    @computation
    def look_up(self, tables: Words, index: XorShares) -> Shares:
        return Shares(lookup.entries_at(self._dealing, tables, index.local))

    @computation
    def p_log_p(self, p: Shares) -> Shares:
        return Shares(logarithm.p_log_p(self._dealing, p.local))

    @computation
    def shuffle(self, columns: list[Residues]) -> list[Residues]:
        common = self.holders_stream if self.is_holder else None
        order = Shuffle(self._dealing, common, len(columns[0]))
        shuffled = (column for each in _blocks(columns) for column in order.apply(*each))
        return [each.with_local(next(shuffled)) for each in columns]

    @computation
    def one_hots(self, columns: list[Residues]) -> Octets:
        rows = len(columns[0]) if self.is_holder else 0
        vectors, start = np.empty((rows, sum(each.modulus for each in columns)), np.uint8), 0
        for moduli, block in _blocks(columns):
            end = start + sum(moduli.moduli)
            one_hot.expand(self._dealing, moduli, block, vectors[:, start:end])
            start = end
        used = np.concatenate([np.arange(each.modulus) < each.size for each in columns])
        return Octets(vectors if used.all() else vectors.compress(used, axis=1))

    def lift(self, small: Octets, padded_rows: int) -> Iterator[tuple[slice, Shares]]:
        if self._requesting:  # not as a computation, which would give the number of rows away
            self._request(request_for(DealerEngine._lift_no_rows, padded_rows, small.shape[1]))
        lifted = one_hot.lift(self._dealing, small.local, padded_rows)
        return ((block, Shares(each)) for block, each in lifted)

    @computation
    def _lift_no_rows(self, padded_rows: int, width: int) -> None:
        deque(self.lift(Octets(np.zeros((0, width), np.uint8)), padded_rows), maxlen=0)

    def _request(self, request: Request) -> None:
        self.link.tell([self._dealer], Disclosure.WORK_SIZES, request)


def _blocks(columns: list[Residues]) -> Iterator[tuple[Moduli, Unsigned]]:
    """As many columns at a time as is quick and takes little memory."""
    rows = len(columns[0])
    step = max(1, _CELLS_AT_ONCE // max(rows, 1))
    for first in range(0, len(columns), step):
        block = columns[first : first + step]
        moduli = Moduli([each.modulus for each in block], rows)
        yield moduli, np.array([each.local for each in block], moduli.word)

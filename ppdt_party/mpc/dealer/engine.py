"""The `Engine` that has a dealer, and how a dealer that cannot see the tree keeps in step.

A dealer that also has a horizontal table knows the tree. It can therefore prepare each computation
without a request. Any other dealer serves inside `among_holders` or `among_owners`, where the first
holder requests each computation by its name and sizes (requests.py).
"""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import numpy as np

from ppdt_core.disclosure import catalogue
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
from ppdt_party.mpc.dealer.requests import DONE, WorkRequest, request_for, serve
from ppdt_party.mpc.dealer.shuffle import Shuffle
from ppdt_party.mpc.link import Link
from ppdt_party.mpc.sharing.engine import Engine, Result, computation
from ppdt_party.mpc.sharing.moduli import Moduli
from ppdt_party.mpc.sharing.shares import Octets, Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import Unsigned, Words, numbers_of, pack_wires, unpack_wires

# How much more a primitive may send in order to save a round. Work that sends megabytes for its
# rows anyway is `GENEROUS`: 100 Mbit/s carries that in the 40 ms of a round trip.
THRIFTY, GENEROUS = 96 << 10, 512 << 10

_COMPARISON_BYTES = 64
_CELLS_AT_ONCE = 1 << 24


class DealerEngine(Engine):
    """The dealer must prepare randomness for every primitive that the holders call.

    It knows what to prepare in one of two ways:

    - Outside `among_holders` and `among_owners`, or if it is in that group, it runs the same code
      as the holders. It has no shares, so it passes arrays of the right shapes that mean nothing.
    - If the group leaves it out, it waits for requests. The first holder sends it a `WorkRequest`
      before each `computation` that is not part of a larger one, and `DONE` when the group's work
      has ended.
    """

    table_bits = (6, 7, 8, 9, 10)
    quick_entries = math.inf

    def __init__(
        self,
        link: Link,
        owners: tuple[str, ...],
        holders: tuple[str, str],
        dealer: str,
        round_bytes: int = THRIFTY,
    ) -> None:
        super().__init__(link, owners, holders)
        self.comparisons_per_round = round_bytes // _COMPARISON_BYTES
        self._dealer = dealer
        self._dealer_is_serving = False
        self._in_computation = False
        self.computers.add(dealer)
        if self.computes:
            self._dealing = Dealing(link, holders, dealer, round_bytes)

    def _among(self, group: Collection[str], work: Callable[[], Result]) -> Result | None:
        if self._dealer in group or self._dealer_is_serving:
            return super()._among(group, work)
        if self.link.me == self._dealer:
            self._serve_until_done()
            return None
        self._dealer_is_serving = True
        result = super()._among(group, work)
        self._dealer_is_serving = False
        if self.is_first:
            self._request(DONE)
        return result

    def _serve_until_done(self) -> None:
        while True:
            request = self.link.learn(self.holders[0], catalogue.general.WORK_SIZES, WorkRequest)
            if request == DONE:
                return
            serve(self, request)

    @property
    def _must_request(self) -> bool:
        """One request covers a whole computation, with all that it calls."""
        return self.is_first and self._dealer_is_serving and not self._in_computation

    @contextmanager
    def computing(
        self, function: Callable[..., object], *arguments: object, **keywords: object
    ) -> Iterator[None]:
        if not self._must_request:
            yield
            return
        self._request(request_for(function, *arguments, **keywords))
        self._in_computation = True
        yield
        self._in_computation = False

    @computation
    def multiply(self, a: Shares, b: Shares, drop: int = 0) -> Shares:
        dealing = self._dealing
        size = math.prod(a.shape)
        both = np.concatenate([a.local.reshape(-1), b.local.reshape(-1)])
        if drop:
            opened = arithmetic.truncate(dealing, both, drop)
        else:
            opened = arithmetic.mask(dealing, both)
        left, right = opened[:size].reshape(a.shape), opened[size:].reshape(b.shape)
        return Shares(arithmetic.multiply(dealing, left, right))

    @computation
    def truncate(self, x: Shares, drop: int) -> Shares:
        return Shares(arithmetic.quotient(self._dealing, x.local, drop))

    @computation
    def is_negative(self, x: Shares, bits: int = 63, drop: int = 0) -> XorShares:
        return XorShares(comparison.is_negative(self._dealing, x.local, bits, drop))

    @computation
    def later_is_higher(self, keys: Shares, bits: int) -> XorShares:
        return XorShares(comparison.later_is_higher(self._dealing, keys.local, bits))

    @computation
    def exceeds(self, a: XorShares, b: XorShares, bits: int) -> XorShares:
        return XorShares(comparison.label_exceeds(self._dealing, a.local, b.local, bits))

    @computation
    def all_of(self, bits: list[XorShares]) -> XorShares:
        return self.all_set(XorShares.stack(bits))

    @computation
    def all_set(self, wires: XorShares) -> XorShares:
        lanes = boolean.all_set(self._dealing, pack_wires(wires.local))
        return XorShares(unpack_wires(lanes, wires.shape[1:])[0])

    @computation
    def running_ands(self, wires: XorShares) -> XorShares:
        lanes = boolean.running_ands(self._dealing, pack_wires(wires.local))
        return XorShares(unpack_wires(lanes, wires.shape[1:]))

    @computation
    def keep(self, bit: XorShares, numbers: Shares, labels: XorShares) -> tuple[Shares, XorShares]:
        kept = selection.keep(self._dealing, bit.local, numbers.local, labels.local)
        return Shares(kept[0]), XorShares(kept[1])

    @computation
    def keep_where_all(
        self, wires: XorShares, numbers: Shares, labels: XorShares
    ) -> tuple[Shares, XorShares]:
        kept = selection.keep_where_all(self._dealing, wires.local, numbers.local, labels.local)
        return Shares(kept[0]), XorShares(kept[1])

    @computation
    def as_numbers(self, bits: XorShares) -> Shares:
        return Shares(selection.as_number(self._dealing, bits.local))

    @computation
    def window(
        self, choice: XorShares, wires: XorShares, starts: tuple[int, ...], width: int
    ) -> XorShares:
        lanes = boolean.window(
            self._dealing, pack_wires(choice.local), pack_wires(wires.local), starts, width
        )
        shape = wires.shape[1:]
        return XorShares(numbers_of(lanes, math.prod(shape)).astype(np.uint8).reshape(shape))

    @computation
    def bits_of(self, x: Shares, low: int, count: int) -> XorShares:
        wires = comparison.bits_of(self._dealing, x.local, range(low, low + count))
        return XorShares(numbers_of(wires, x.local.size).reshape(x.shape))

    @computation
    def wires_of(self, x: Shares, low: int, count: int) -> XorShares:
        lanes = comparison.bits_of(self._dealing, x.local, range(low, low + count))
        return XorShares(unpack_wires(lanes, x.shape))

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
        vectors = np.empty((rows, sum(each.modulus for each in columns)), np.uint8)
        start = 0
        for moduli, block in _blocks(columns):
            end = start + sum(moduli.moduli)
            one_hot.expand(self._dealing, moduli, block, vectors[:, start:end])
            start = end
        used = np.concatenate([np.arange(each.modulus) < each.size for each in columns])
        return Octets(vectors if used.all() else vectors.compress(used, axis=1))

    def lift(self, small: Octets, padded_rows: int) -> Iterator[tuple[slice, Shares]]:
        # This is not marked as a computation, because its request would then give the dealer the
        # shape of `small`. The dealer is asked to lift an empty array of the padded size instead.
        if self._must_request:
            self._request(request_for(DealerEngine._lift_no_rows, padded_rows, small.shape[1]))
        lifted = one_hot.lift(self._dealing, small.local, padded_rows)
        return ((block, Shares(each)) for block, each in lifted)

    @computation
    def _lift_no_rows(self, padded_rows: int, width: int) -> None:
        """The dealer's side of `lift`, which deals for each block as the loop reaches it."""
        for _ in self.lift(Octets(np.zeros((0, width), np.uint8)), padded_rows):
            pass

    def _request(self, request: WorkRequest) -> None:
        """Gives: the first holder, a computation's name and sizes. Learns: the dealer, those."""
        self.link.tell([self._dealer], catalogue.general.WORK_SIZES, request)


def _blocks(columns: list[Residues]) -> Iterator[tuple[Moduli, Unsigned]]:
    """The columns in blocks that are large enough to be quick, and take little memory."""
    rows = len(columns[0])
    step = max(1, _CELLS_AT_ONCE // max(rows, 1))
    for first in range(0, len(columns), step):
        block = columns[first : first + step]
        moduli = Moduli([each.modulus for each in block], rows)
        yield moduli, np.array([each.local for each in block], moduli.word)

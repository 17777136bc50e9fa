"""The `Engine` that needs nobody but the two holders."""

import math
from collections.abc import Iterator

import numpy as np

from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Octets, Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import Words
from ppdt_party.mpc.transfer import (
    adders,
    arithmetic,
    comparison,
    gates,
    logarithm,
    lookup,
    shuffle,
)
from ppdt_party.mpc.transfer.products import Pair

_ONE_HOT_BYTES = 1 << 25
_LIFT_ENTRIES = 1 << 20


class TransferEngine(Engine):
    table_bits = tuple(range(4, 15))
    comparisons_per_round = 150
    quick_entries = 1 << 11
    and_inputs = 2
    _made: Pair | None = None

    @property  # Python 3.11's cached_property would make every run wait for one's messages
    def _pair(self) -> Pair:
        """Made at the first primitive, so that a run without any pays for no base transfers."""
        if self._made is None:
            other = self.holders[self.is_first]
            self._made = Pair(self.link, other, self.holders_stream, is_first=self.is_first)
        return self._made

    def modulus_for(self, size: int) -> int:
        """A pad is uniform only modulo a power of two."""
        return 1 << (size - 1).bit_length()

    def working_bytes(self, rows: int, columns: int) -> int:
        """Pads and messages; and for the shuffle, which may double the rows, switches and masks."""
        return 250_000_000 + rows * (200 + 24 * columns)

    def multiply(self, a: Shares, b: Shares, drop: int = 0) -> Shares:
        both = np.concatenate([a.local.reshape(-1), b.local.reshape(-1)])
        left, right = np.split(arithmetic.truncate(self._pair, both, drop), [a.local.size])
        smaller, larger = sorted([left.reshape(a.shape), right.reshape(b.shape)], key=np.size)
        return Shares(arithmetic.multiply(self._pair, smaller, 64, larger))

    def multiply_narrow(self, a: Shares, bits: int, b: Shares) -> Shares:
        return self.multiply_low(a, bits, b, 64)

    def multiply_low(self, a: Shares, bits: int, b: Shares, width: int) -> Shares:
        return Shares(arithmetic.multiply(self._pair, a.local, bits, b.local, min(width, 64)))

    def rounded_down(self, x: Shares, drop: int) -> Shares:
        shifted = arithmetic.rounded_down(self._pair, x.local.reshape(-1), drop)
        return Shares(shifted.reshape(x.shape))

    def truncate(self, x: Shares, drop: int) -> Shares:
        return Shares(arithmetic.truncate(self._pair, x.local.reshape(-1), drop).reshape(x.shape))

    def is_negative(self, x: Shares, bits: int = 63, drop: int = 0) -> XorShares:
        signs = comparison.is_negative(self._pair, x.local.reshape(-1), bits, drop)
        return XorShares(signs.reshape(x.shape))

    def exceeds(self, a: XorShares, b: XorShares, bits: int) -> XorShares:
        found = comparison.label_exceeds(self._pair, a.local.reshape(-1), b.local.reshape(-1), bits)
        return XorShares(found.reshape(a.shape))

    def all_of(self, bits: list[XorShares]) -> XorShares:
        return self.all_set(XorShares.stack(bits))

    def all_set(self, wires: XorShares) -> XorShares:
        return XorShares(gates.all_of(self._pair, wires.local.astype(np.uint8)))

    def running_ands(self, wires: XorShares) -> XorShares:
        if not 2 < len(wires) <= 64:
            return super().running_ands(wires)
        own = adders.words_of(wires.local.astype(np.uint8).reshape(len(wires), -1))
        found = adders.running_ands(self._pair, own, len(wires))
        return XorShares(adders.wires_of(found, len(wires)).reshape(wires.shape))

    def keep(self, bit: XorShares, numbers: Shares, labels: XorShares) -> tuple[Shares, XorShares]:
        bits = bit.local.reshape(-1)
        rows = (x.local.reshape(len(x), bits.size).T.copy() for x in (numbers, labels))
        kept, labelled = self._pair.keep_both(bits, *rows)
        return Shares(kept.T.reshape(numbers.shape)), XorShares(labelled.T.reshape(labels.shape))

    def as_numbers(self, bits: XorShares) -> Shares:
        numbers = arithmetic.as_numbers(self._pair, bits.local.astype(np.uint8).reshape(-1))
        return Shares(numbers.reshape(bits.shape))

    def bits_of(self, x: Shares, low: int, count: int) -> XorShares:
        found = adders.bits_of(self._pair, x.local.reshape(-1), low, count)
        return XorShares(found.astype(np.uint16).reshape(x.shape))

    def wires_of(self, x: Shares, low: int, count: int) -> XorShares:
        found = adders.bits_by_network(self._pair, x.local.reshape(-1), low, count)
        return XorShares(adders.wires_of(found, count).reshape(count, *x.shape))

    def look_up(self, tables: Words, index: XorShares) -> Shares:
        return self._look_up_fields(tables[..., None], index)[..., 0]

    def look_up_all(self, tables: Words, index: XorShares) -> Shares:
        return self._look_up_fields(tables.T[None], index[None])[0].transpose().copy()

    def _look_up_fields(self, tables: Words, index: XorShares) -> Shares:
        places = range((tables.shape[1] - 1).bit_length())
        if not places:
            return self.constant(tables).broadcast_to((*index.shape, tables.shape[2])).copy()
        wires = [gates.bit_at(index.local, place) for place in places]
        return Shares(lookup.look_up(self._pair, tables, wires))

    def p_log_p(self, p: Shares) -> Shares:
        return Shares(logarithm.p_log_p(self._pair, p.local.reshape(-1)).reshape(p.shape))

    def shuffle(self, columns: list[Residues]) -> list[Residues]:
        word = np.min_scalar_type(max(each.modulus for each in columns) - 1)
        rows = shuffle.shuffle(self._pair, np.stack([c.local.astype(word) for c in columns], 1))
        return [
            each.with_local((column & each.modulus - 1).astype(each.local.dtype))
            for each, column in zip(columns, rows.T, strict=True)
        ]

    def one_hots(self, columns: list[Residues]) -> Octets:
        sizes = [each.size for each in columns]
        vectors = np.empty((len(columns[0]), sum(sizes)), np.uint8)
        step, places = max(1, _ONE_HOT_BYTES // sum(sizes)), (max(sizes) - 1).bit_length()
        for part in (slice(first, first + step) for first in range(0, len(vectors), step)):
            cells = np.array([each.local[part] for each in columns])
            bits = adders.bits_of(self._pair, cells.reshape(-1), 0, max(places, 1))
            wires = adders.wires_of(bits, places)
            lookup.one_hots(
                self._pair, [w.reshape(cells.shape) for w in wires], sizes, vectors[part]
            )
        return Octets(vectors)

    def lift(self, small: Octets, padded_rows: int) -> Iterator[tuple[slice, Shares]]:
        step = math.ceil(_LIFT_ENTRIES / small.shape[1])
        for first in range(0, len(small), step):
            own = small.local[first : first + step]
            lifted = arithmetic.widen(self._pair, own.reshape(-1), 8)
            yield slice(first, first + len(own)), Shares(lifted.reshape(own.shape))

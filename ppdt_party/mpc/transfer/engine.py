"""The `Engine` that needs nobody but the two holders."""

import math
from collections.abc import Iterator

import numpy as np

from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Octets, Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import Words
from ppdt_party.mpc.transfer import arithmetic, comparison, logarithm, lookup, shuffle
from ppdt_party.mpc.transfer.products import Bits, Pair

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
        left, right = np.broadcast_arrays(left.reshape(a.shape), right.reshape(b.shape))
        product = arithmetic.multiply(self._pair, left.reshape(-1), right.reshape(-1))
        return Shares(product.reshape(left.shape))

    def multiply_narrow(self, a: Shares, bits: int, b: Shares) -> Shares:
        left, right = np.broadcast_arrays(a.local, b.local)
        product = arithmetic.multiply_narrow(self._pair, left.reshape(-1), bits, right.reshape(-1))
        return Shares(product.reshape(left.shape))

    def truncate(self, x: Shares, drop: int) -> Shares:
        return Shares(arithmetic.truncate(self._pair, x.local.reshape(-1), drop).reshape(x.shape))

    def is_negative(self, x: Shares, bits: int = 63, drop: int = 0) -> XorShares:
        signs = comparison.is_negative(self._pair, x.local.reshape(-1), bits, drop)
        return XorShares(signs.reshape(x.shape))

    def exceeds(self, a: XorShares, b: XorShares, bits: int) -> XorShares:
        found = comparison.label_exceeds(self._pair, a.local.reshape(-1), b.local.reshape(-1), bits)
        return XorShares(found.reshape(a.shape))

    def all_of(self, bits: list[XorShares]) -> XorShares:
        return XorShares(comparison.all_of(self._pair, np.array([b.local for b in bits], np.uint8)))

    def keep(self, bit: XorShares, numbers: Shares, labels: XorShares) -> tuple[Shares, XorShares]:
        bits = bit.local.reshape(-1)
        rows = (x.local.reshape(len(x), bits.size).T.copy() for x in (numbers, labels))
        kept, labelled = self._pair.keep(bits, next(rows)), self._pair.keep_xor(bits, next(rows))
        return Shares(kept.T.reshape(numbers.shape)), XorShares(labelled.T.reshape(labels.shape))

    def bits_of(self, x: Shares, low: int, count: int) -> XorShares:
        wires = comparison.bits_of(self._pair, x.local.reshape(-1), low, count)
        labels = np.zeros(x.local.size, np.uint16)
        for place, wire in enumerate(wires):
            labels |= wire * np.uint16(1 << place)
        return XorShares(labels.reshape(x.shape))

    def wires_of(self, x: Shares, low: int, count: int) -> XorShares:
        wires = comparison.wires_of(self._pair, x.local.reshape(-1), low, count)
        return XorShares(wires.reshape(count, *x.shape))

    def look_up(self, tables: Words, index: XorShares) -> Shares:
        places = range((tables.shape[1] - 1).bit_length())
        if not places:
            return self.constant(tables).broadcast_to(index.shape).copy()
        wires: list[Bits] = [(index.local >> place).astype(np.uint8) & 1 for place in places]
        return Shares(lookup.look_up(self._pair, tables[..., None], wires)[..., 0])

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
            wires = comparison.bits_of(self._pair, cells.reshape(-1), 0, places)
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

"""Reading a public table at a secret position.

Source: Wagh, "Pika: Secure Computation using Function Secret Sharing over Rings" (PoPETs 2022),
with an explicit one-hot in place of the distributed point function.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.dealer.comparison import label_wires
from ppdt_party.mpc.dealer.dealing import ROUND_BYTES, Dealing
from ppdt_party.mpc.dealer.selection import FlipTimes
from ppdt_party.mpc.sharing.words import Lanes, Unsigned, Words, numbers_of, words

_SWAPS = (1, 0x55), (2, 0x33), (4, 0x0F)  # a distance, and the lower bits of the pairs at it
_BLOCK = 8192  # positions summed at a time, to stay in the processor's cache
_WORDS_AT_ONCE = 1 << 15  # of those positions' partial sums


class LookupTable:
    """Rows of words, prepared so that a sum over any subset of rows takes one step a byte."""

    def __init__(self, rows: Words) -> None:
        self.index_bits, self.fields = max(3, (len(rows) - 1).bit_length()), rows.shape[1]
        padded = np.zeros((1 << self.index_bits, self.fields), np.uint64)
        padded[: len(rows)] = rows
        by_byte = padded.reshape(-1, 8, self.fields)
        sums = np.zeros((len(by_byte), 256, self.fields), np.uint64)
        for bit in range(8):
            np.add(sums[:, : 1 << bit], by_byte[:, bit, None], out=sums[:, 1 << bit : 2 << bit])
        self._subset_sums = sums.reshape(-1, self.fields)  # (byte position and value, fields)

    def sum_rows(self, subsets: NDArray[np.uint8], moves: NDArray[np.uint16]) -> Words:
        """(fields, n): for each bit i set in a column of `subsets`, add row i XOR its move."""
        sums = np.zeros((len(moves), self.fields), np.uint64)
        places = np.arange(len(subsets), dtype=np.uint32)[:, None] << 8
        for start in range(0, len(moves), _BLOCK):
            block = slice(start, start + _BLOCK)
            move, total = moves[block], sums[block]
            swaps = [(far, (move & far != 0) * np.uint8(lower)) for far, lower in _SWAPS]
            bytes_moved = (move >> 3).astype(np.uint32) << 8
            step = max(1, _WORDS_AT_ONCE // total.size)
            for first in range(0, len(subsets), step):
                octets = subsets[first : first + step, block].copy()
                for distance, swapped in swaps:  # a move's low bits act within a byte
                    differing = (octets >> distance ^ octets) & swapped
                    octets ^= differing * np.uint8(1 + (1 << distance))
                entries = places[first : first + step] ^ bytes_moved | octets
                parts = self._subset_sums.take(entries, axis=0)
                total += parts[0] if step == 1 else parts.sum(axis=0)
        return np.ascontiguousarray(sums.T)


def look_up(
    dealing: Dealing, tables: Sequence[LookupTable], index: Lanes, count: int
) -> tuple[Words, NDArray[np.bool_]]:
    """(fields, count) shares of table[index] or its negative. One round.

    The second result says where it is the negative. Only the dealer has it.

    `index` has a wire for each bit, lowest first. It is opened under a mask, whose one-hot the
    dealer XOR-shares. The holders' shares then differ in one bit, so the sums of the rows that
    they select differ by one row, with a sign that depends on who has that bit. The caller
    does what is linear in the row first, then undoes the sign. Each of the `tables`, which
    are of one size, serves an equal part of the positions.
    """
    opened, masks = _open_index(dealing, index, count)
    subsets, first_has_it = dealing.one_hot_xor(
        lambda: numbers_of(masks, count), 1 << len(index), count
    )
    if dealing.is_dealer:
        return np.zeros((tables[0].fields, count), np.uint64), ~first_has_it
    moves = np.split(opened, len(tables))
    parts = map(LookupTable.sum_rows, tables, np.split(subsets, len(tables), axis=1), moves)
    sums = next(parts) if len(tables) == 1 else np.concatenate(list(parts), axis=1)
    return (sums if dealing.is_first else -sums), first_has_it


def entries_at(dealing: Dealing, tables: Words, index: Unsigned) -> Words:
    """`Engine.look_up`. Two rounds, or one for few positions."""
    if index.size * tables[0].nbytes <= ROUND_BYTES:
        return _few_entries(dealing, tables, index)
    prepared = [LookupTable(row[:, None]) for row in (tables[:1] if dealing.is_dealer else tables)]
    wires = label_wires(index, prepared[0].index_bits)
    (signed,), is_negated = look_up(dealing, prepared, wires, index.size)
    negated = FlipTimes(dealing, dealing.each_share_of_bits(lambda: is_negated, index.size), signed)
    received = signed if dealing.sits_out() else dealing.exchange(negated.masked())[0]
    entries: Words = signed - 2 * negated.product(received)
    return entries.reshape(index.shape)


def _few_entries(dealing: Dealing, tables: Words, index: Unsigned) -> Words:
    """The one-hot is shared in whole words, which takes 64 times the traffic but leaves no sign."""
    positions = np.arange(tables.shape[1], dtype=np.uint16)
    wires = label_wires(index, max(1, (len(positions) - 1).bit_length()))
    opened, masks = _open_index(dealing, wires, index.size)
    one_hots = dealing.share(
        lambda: words(numbers_of(masks, index.size)[:, None] & positions[-1] == positions),
        (index.size, len(positions)),
    )
    if dealing.is_dealer:
        return np.zeros(index.shape, np.uint64)
    moved = (opened[:, None] ^ positions).reshape(len(tables), -1) & positions[-1]
    entries = np.take_along_axis(tables, moved, axis=1).reshape(one_hots.shape)
    return np.asarray((entries * one_hots).sum(axis=1)).reshape(index.shape)


def _open_index(dealing: Dealing, index: Lanes, count: int) -> tuple[NDArray[np.uint16], Lanes]:
    """The positions XOR a fresh mask, and the mask's wires."""
    masks = dealing.random_xor(index.shape, np.uint8)
    if dealing.sits_out():
        return np.zeros(count, np.uint16), masks
    own = index ^ masks
    return numbers_of(own ^ dealing.exchange(own)[0], count), masks

"""Reading a public table at a secret position.

Source: Wagh, "Pika: Secure Computation using Function Secret Sharing over Rings" (PoPETs 2022),
with an explicit one-hot in place of the distributed point function.
"""

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.dealer.comparison import label_wires
from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.dealer.selection import sign_of
from ppdt_party.mpc.sharing.words import Lanes, Unsigned, Words, numbers_of, words

_SWAPS = (1, 0x55), (2, 0x33), (4, 0x0F)  # a distance, and the lower bits of the pairs at it
_BLOCK = 8192  # positions summed at a time, to stay in the processor's cache
_WORTH_PREPARING = 32  # positions in a table, above which a `LookupTable` is quicker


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
        sums = np.empty((self.fields, len(moves)), np.uint64)
        places = np.arange(len(subsets), dtype=np.uint32)[:, None] << 8
        for start in range(0, len(moves), _BLOCK):
            block = slice(start, start + _BLOCK)
            move, octets = moves[block], subsets[:, block].copy()
            for distance, lower in _SWAPS:  # a move's low bits act within a byte
                swapped = (move & distance != 0) * np.uint8(lower)
                differing = (octets >> distance ^ octets) & swapped
                octets ^= differing * np.uint8(1 + (1 << distance))
            total = np.zeros((len(move), self.fields), np.uint64)
            for entries in places ^ (move >> 3).astype(np.uint32) << 8 | octets:
                total += self._subset_sums.take(entries, axis=0)
            sums[:, block] = total.T
        return sums


def signed_rows(
    dealing: Dealing, table: LookupTable, index: Lanes, count: int
) -> tuple[Words, NDArray[np.uint8]]:
    """(fields, count) shares of table[index] or its negative. One round.

    The second result says where it is the negative. Only the dealer has it.

    `index` has a wire for each bit, lowest first. It is opened under a mask, whose one-hot the
    dealer XOR-shares. The holders' shares then differ in one bit, so the sums of the rows that
    they select differ by one row, with a sign that depends on who has that bit. The caller
    does what is linear in the row first, then undoes the sign.
    """
    opened, masks = _open_index(dealing, index, count)
    subsets, is_negated = dealing.one_hot_xor(lambda: _joined(masks, count), 1 << len(index), count)
    if dealing.is_dealer:
        return np.zeros((table.fields, count), np.uint64), is_negated
    sums = table.sum_rows(subsets, opened)
    return (sums if dealing.is_first else -sums), is_negated


def entries_at(dealing: Dealing, tables: Words, index: Unsigned) -> Words:
    """`Engine.look_up`. Two rounds, or one for few positions.

    A long table is cut into parts, which shortens the one-hot. The low bits of the index give an
    entry of every part, as in `signed_rows`. The second round chooses one and undoes the sign.
    """
    count, length = index.size, tables.shape[1]
    if count * tables[0].nbytes <= dealing.round_bytes or length < 8:
        return _few_entries(dealing, tables, index)
    bits = length.bit_length() - 1
    # The traffic is least when a one-hot is about as long as the second round's messages.
    low_bits = bits - max(0, (bits - 6) // 2)
    opened, masks = _open_index(dealing, label_wires(index, bits), count)
    subsets, is_negated = dealing.one_hot_xor(
        lambda: _joined([each[:low_bits] for each in masks], count), 1 << low_bits, count
    )
    signs = [sign_of(each) for each in dealing.each_share_of_bits(lambda: is_negated, count)]
    choices = [numbers_of(each[low_bits:], count) for each in masks]
    if dealing.is_dealer:
        entries = np.zeros((length >> low_bits, count), np.uint64)
    else:
        rows = tables.reshape(len(tables), -1, 1 << low_bits).transpose(0, 2, 1)
        entries = _sum_rows_of_each(rows, subsets, opened & (1 << low_bits) - 1)
        entries = entries if dealing.is_first else -entries
    return _one_of(dealing, entries, opened >> low_bits, choices, signs).reshape(index.shape)


def _sum_rows_of_each(tables: Words, subsets: Lanes, moves: NDArray[np.uint16]) -> Words:
    """`LookupTable.sum_rows`, where each of the tables serves an equal share of the positions."""
    each = len(moves) // len(tables)
    if each > _WORTH_PREPARING:
        parts = map(LookupTable, tables), np.hsplit(subsets, len(tables)), moves.reshape(-1, each)
        return np.hstack(list(map(LookupTable.sum_rows, *parts)))
    rows = np.arange(tables.shape[1]) ^ moves[:, None]
    is_taken = np.unpackbits(subsets.T, axis=1, bitorder="little")
    rows += np.arange(len(tables)).repeat(each)[:, None] * tables.shape[1]
    entries = tables.transpose(2, 0, 1).reshape(tables.shape[2], -1).take(rows, axis=1)
    return np.asarray(np.einsum("fpr,pr->fp", entries, is_taken.astype(np.uint64)))


def _one_of(
    dealing: Dealing,
    entries: Words,
    opened: NDArray[np.uint16],
    choices: list[NDArray[np.uint16]],
    signs: list[Words],
) -> Words:
    """Of (parts, count) shares, the part `opened` XOR both `choices`, times both `signs`.

    Each holder has one choice and one sign, and the dealer has both. In one round, each holder
    sends its shares under masks, moved by its choice and times its sign. The other takes one by its
    own choice and applies its own sign. The dealer shares the sum that takes both masks off again.
    """
    count, parts = entries.shape[1], np.arange(len(entries), dtype=np.uint16)[:, None]
    masks = dealing.each_share(entries.shape, np.uint64)

    def taken(values: Words, part: NDArray[np.uint16]) -> Words:
        if len(parts) == 1:
            return values.reshape(count)
        return np.asarray(values.take(part.astype(np.intp) * count + np.arange(count)))

    if not dealing.sits_out():
        own = signs[0] * taken(entries, parts ^ opened ^ choices[0]) + masks[0]
        (other,) = dealing.exchange(own)
    excess = dealing.share(
        lambda: signs[0] * taken(masks[1], choices[0]) + signs[1] * taken(masks[0], choices[1]),
        (count,),
    )
    if dealing.is_dealer:
        return np.zeros(count, np.uint64)
    return np.asarray(signs[0] * taken(other, choices[0]) - excess)


def _few_entries(dealing: Dealing, tables: Words, index: Unsigned) -> Words:
    """The one-hot is shared in whole words, which takes 64 times the traffic but leaves no sign."""
    positions = np.arange(tables.shape[1], dtype=np.uint16)
    wires = label_wires(index, max(1, (len(positions) - 1).bit_length()))
    opened, masks = _open_index(dealing, wires, index.size)
    one_hots = dealing.share(
        lambda: words(_joined(masks, index.size)[:, None] & positions[-1] == positions),
        (index.size, len(positions)),
    )
    if dealing.is_dealer:
        return np.zeros(index.shape, np.uint64)
    moved = (opened[:, None] ^ positions).reshape(len(tables), -1) & positions[-1]
    entries = np.take_along_axis(tables, moved, axis=1).reshape(one_hots.shape)
    return np.asarray((entries * one_hots).sum(axis=1)).reshape(index.shape)


def _open_index(
    dealing: Dealing, index: Lanes, count: int
) -> tuple[NDArray[np.uint16], list[Lanes]]:
    """The positions XOR a fresh mask, and `Dealing.each_share` of the mask's wires."""
    masks = dealing.each_share(index.shape, np.uint8)
    if dealing.sits_out():
        return np.zeros(count, np.uint16), masks
    own = index ^ masks[0]
    return numbers_of(own ^ dealing.exchange(own)[0], count), masks


def _joined(shares: list[Lanes], count: int) -> NDArray[np.uint16]:
    """At the dealer, the mask itself."""
    return numbers_of(shares[0] ^ shares[1], count)

"""One-hots of a shared index, and public tables read at one.

A one-hot is made by doubling: each bit of the index moves the 1 to the new half, or leaves it.

Source: summing over XOR shares of a one-hot is from Wagh, "Pika" (PoPETs 2022). There a dealer
supplies the sign.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.words import Words
from ppdt_party.mpc.transfer.products import FEW, Array, Bits, Pair

_BYTES_AT_ONCE = 1 << 23  # of one-hots and of the entries that they leave
_FLOATS_AT_ONCE = 1 << 16  # to stay in the processor's cache


def one_hots(pair: Pair, index: Sequence[Bits], sizes: Sequence[int], out: Bits) -> None:
    """Fill `out`, (rows, sum of the sizes), with shares modulo 256 of each column's one-hot.

    `index` has (columns, rows) XOR shares for each bit, lowest first.
    """
    starts = np.cumsum(sizes) - sizes
    out[:, starts] = pair.is_first
    for place, bits in enumerate(index):
        done = 1 << place
        widths = np.minimum(np.subtract(sizes, done), done)
        for width in np.unique(widths[widths > 0]).tolist():
            columns = np.flatnonzero(widths == width)
            lower = [out[:, start : start + width] for start in starts[columns]]
            moved = pair.keep(bits[columns].reshape(-1), np.concatenate(lower))
            for start, half, upper in zip(
                starts[columns], lower, np.split(moved, len(lower)), strict=True
            ):
                half -= upper
                out[:, start + done : start + done + width] = upper


def look_up(pair: Pair, tables: Words, index: Sequence[Bits]) -> Words:
    """(tables, n, fields) shares of the entries of (tables, 2**bits, fields) public words.

    `index` has (tables, n) XOR shares for each bit, lowest first. The low bits make a one-hot,
    which picks an entry of each part of a table. The high bits then choose among those. So
    traffic grows with the square root of a table's length.
    """
    count, _, fields = tables.shape
    # How many bits of the index one round takes in. More send more.
    group = 4 if index[0].size <= FEW else 2 if index[0].size <= 4 * FEW else 1
    low = min(len(index), 8 if group == 4 else (len(index) + 5 + fields.bit_length()) // 2)
    parts = tables.reshape(count, -1, 1 << low, fields).swapaxes(1, 2).reshape(count, 1 << low, -1)
    found = np.empty((count, index[0].shape[1], fields), np.uint64)
    most = _BYTES_AT_ONCE // ((1 << low) // 8 + 8 * parts.shape[2])
    several = max(1, most // max(found.shape[1], 1))
    for rows in (slice(first, first + several) for first in range(0, count, several)):
        for block in (slice(first, first + most) for first in range(0, found.shape[1], most)):
            bits, target = [each[rows, block].reshape(-1) for each in index], found[rows, block]
            runs = [bits[:low], *(bits[k : k + group] for k in range(low, len(bits), group))]
            tasks = (partial(_xor_one_hots, pair, run, group) for run in runs)
            low_hot, *high_hots = pair.link.side_by_side(*tasks)
            subsets = _packed(low_hot)
            entries = _sums(parts[rows], subsets.reshape(*target.shape[:2], -1))
            # The holders' subsets differ in one member, so their sums differ by its entries.
            sizes = np.bitwise_count(subsets).sum(axis=1, dtype=np.uint8)
            entries, sizes = (entries, sizes) if pair.is_first else (-entries, -sizes)
            for hot in reversed(high_hots):
                entries = _chosen(pair, _unpacked(hot), entries)
            # Their sizes differ by 1 or -1, and one is even, so this bit of the sum has no carry.
            entries -= pair.keep(sizes >> 1 & 1, entries + entries)
            target[...] = entries.reshape(target.shape)
    return found


def _xor_one_hots(pair: Pair, index: Sequence[Bits], group: int) -> Array:
    """(n, 2**bits) XOR shares. They are Booleans, or from eight on bytes, lowest bit first.

    Each entry of the one-hot of the top few bits multiplies the one-hot of the others.
    """
    if len(index) == 1:
        return np.stack([index[0] ^ np.uint8(pair.is_first), index[0]], axis=1).view(np.bool_)
    top = min(group, len(index) // 2)
    lower, upper = pair.link.side_by_side(
        partial(_xor_one_hots, pair, index[:-top], group),
        partial(_xor_one_hots, pair, index[-top:], group),
    )
    others = _unpacked(upper).T[1:]
    moved = pair.keep_xor(others.reshape(-1), np.tile(lower, (len(others), 1)))
    moved = moved.reshape(len(others), *lower.shape)
    hot = np.hstack([lower ^ np.bitwise_xor.reduce(moved), *moved])
    return _packed(hot) if len(index) >= 3 else hot


def _packed(hot: Array) -> NDArray[np.uint8]:
    if hot.dtype != np.bool_:
        return hot
    if hot.shape[1] % 8:
        return np.packbits(hot, axis=1, bitorder="little")
    return np.packbits(hot, bitorder="little").reshape(len(hot), -1)  # far quicker


def _unpacked(hot: Array) -> Bits:
    if hot.dtype == np.bool_:
        return hot.view(np.uint8)
    return np.unpackbits(hot, axis=1, bitorder="little")


def _chosen(pair: Pair, hot: Bits, entries: Words) -> Words:
    """The part of each row of `entries` that its one-hot names. One round."""
    first, *others = np.hsplit(entries, hot.shape[1])
    changes = pair.keep(hot.T[1:].reshape(-1), np.concatenate([each - first for each in others]))
    return np.asarray(first + changes.reshape(len(others), *first.shape).sum(axis=0))


def _sums(parts: Words, subsets: NDArray[np.uint8]) -> Words:
    """Each subset's sum of its table's rows. Sums of half words are exact in doubles."""
    count, rows, width = parts.shape
    sums = np.empty((count, subsets.shape[1], 2 * width))
    step = max(1, _FLOATS_AT_ONCE // rows)
    for table, own, totals in zip(parts, subsets, sums, strict=True):
        halves = np.ascontiguousarray(table).view(np.uint32).astype(np.float64)
        for first in range(0, len(own), step):
            members = np.unpackbits(own[first : first + step], 1, rows, bitorder="little")
            np.matmul(members.astype(np.float64), halves, out=totals[first : first + step])
    whole = sums.astype(np.int64).view(np.uint64).reshape(-1, width, 2)
    return whole[..., 0] + (whole[..., 1] << np.uint64(32))

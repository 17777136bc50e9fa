"""Shuffling shared rows by two permutations, one known to each holder.

Sources: the share translation of Chase, Ghosh and Poburinnaya, "Secret-Shared Shuffle" (ASIACRYPT
2020), made with the switching network of Mohassel and Sadeghian, "How to Hide Circuits in MPC"
(EUROCRYPT 2013), but with a switch as one product: its bit times the difference of its two rows.
The network is Beneš's, and is set by Waksman's looping, a whole layer at a time.
"""

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.sharing.words import Unsigned
from ppdt_party.mpc.transfer.products import Bits, Pair, Rows, where_set

Layer = tuple[int, Bits]  # how far apart a switch's two rows are, and whether each swaps them

_BYTES_AT_ONCE = 1 << 24


def shuffle(pair: Pair, shares: Unsigned) -> Unsigned:
    """Gives: the holders, shares of (rows, columns) as the words wrap. Learns: nobody anything.

    Each sends a random mask of its own through the other's network, both at once. Then each in
    turn hands over its shares less that mask, and the other permutes the sum.
    """
    link, rows, messages = pair.link, len(shares), 1 + shares.nbytes // _BYTES_AT_ONCE
    size = 1 << max(rows - 1, 1).bit_length()
    order = np.append(pair.secrets.permutation(rows), np.arange(rows, size))
    mask = pair.secrets.draw((size, shares.shape[1]), shares.dtype.type)
    of_others_mask, of_own_mask = _switched(pair, switches(order), mask)
    for is_my_turn in (pair.is_first, not pair.is_first):
        if is_my_turn:
            parts = np.array_split(shares, messages)
            other = np.concatenate(
                [link.receive_like(pair.other, Hidden.INPUT, [p])[0] for p in parts]
            )
            shares = (shares + other).take(order[:rows], axis=0) + of_others_mask[:rows]
        else:
            for part in np.array_split(shares - mask[:rows], messages):
                link.send(pair.other, Hidden.INPUT, part)
            shares = of_own_mask[:rows]
    return shares


def switches(order: NDArray[np.intp]) -> list[Layer]:
    """The layers that take row order[k] to row k. The length is a power of two, at least 2.

    The outer two layers send each row through the upper or the lower half of the network. Rows
    that share a switch in either must part, which links them in cycles that alternate.
    """
    source, place = order.astype(np.int32), np.arange(len(order), dtype=np.int32)
    opening, closing, gap = list[Layer](), list[Layer](), len(order) // 2
    while gap > 1:
        target = np.empty_like(source)
        target[source] = place
        # Two steps round its cycle, a row finds one that takes the same half.
        alike, least = target.take(source.take(place ^ gap) ^ gap), place
        for _ in range(gap.bit_length() - 1):
            least, alike = np.minimum(least, least.take(alike)), alike.take(alike)
        lower = (least > least.take(place ^ gap)).astype(np.uint8)
        opening.append((gap, _upper_rows(lower.take(target), gap)))
        closing.append((gap, _upper_rows(lower, gap)))
        half, inner = lower * np.int32(gap), np.empty_like(source)
        inner[place & ~gap | half] = source & ~gap | half
        source, gap = inner, gap // 2
    return [*opening, (1, (source[::2] & 1).astype(np.uint8)), *reversed(closing)]


def _upper_rows(bits: Bits, gap: int) -> Bits:
    return bits.reshape(-1, 2, gap)[:, 0].reshape(-1)


def _switched(pair: Pair, layers: list[Layer], mask: Unsigned) -> tuple[Unsigned, Unsigned]:
    """Shares of the other's mask after this holder's layers, and of the reverse."""
    of_others, of_own, width = np.zeros_like(mask), mask.copy(), mask.shape[1]
    for gap, swaps in layers:
        (a, b), (c, d) = (m.reshape(-1, 2, gap * width).swapaxes(0, 1) for m in (of_others, of_own))
        ((as_chooser, as_sender),) = pair.times(swaps, Rows((d - c).reshape(-1, width)))
        as_chooser += where_set(swaps, (b - a).reshape(-1, width))
        for upper, lower, change in ((a, b, as_chooser), (c, d, as_sender)):
            upper += change.reshape(upper.shape)
            lower -= change.reshape(upper.shape)
    return of_others, of_own

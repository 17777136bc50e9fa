"""The plainest use of a transfer: one holder's bit times the other holder's row.

Sources: choosing by a flip of a random transfer is from Beaver, "Precomputing Oblivious Transfer"
(CRYPTO 1995). One correction in place of two messages: Asharov, Lindell, Schneider and Zohner,
"More Efficient Oblivious Transfer and Extensions" (CCS 2013). A shared bit times a shared number:
Rathee et al., "CrypTFlow2" (CCS 2020).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.link import Link
from ppdt_party.mpc.randomness import Stream
from ppdt_party.mpc.sharing.words import Words, narrow, pack, unpack, widen
from ppdt_party.mpc.transfer.hashing import Bytes
from ppdt_party.mpc.transfer.pads import Pads

Array = NDArray[Any]
Bits = NDArray[np.uint8]

# Where a method sends more in order to save rounds, it does so for up to this many values.
FEW = 1 << 9

_BYTES_AT_ONCE = 1 << 23  # of one message
_TRANSFER_BYTES = 4


class Rows(NamedTuple):
    """A holder's own (n, width) words, and how their products are to be shared."""

    words: Array  # Booleans travel as single bits.
    xor: bool = False  # Otherwise the shares add up as the words wrap.
    bits: int = 64  # If this is less, only so many low bits of 64-bit products come out right.

    @property
    def width(self) -> int:
        return int(self.words.shape[1]) * self.words.itemsize

    def as_words(self, pads: Bytes) -> Array:
        return (pads & 1 if self.words.dtype == np.bool_ else pads).view(self.words.dtype)

    def encoded(self, answer: Array) -> Array:
        if answer.dtype == np.bool_:
            return pack(answer)
        return narrow(answer, self.bits) if self.bits <= 56 else answer

    def decoded(self, message: Array) -> Array:
        if self.words.dtype == np.bool_:
            return unpack(message, self.words.shape).view(np.bool_)
        return widen(message, self.bits, self.words.shape) if self.bits <= 56 else message


class Pair:
    """One holder's end. The other makes the same calls, with arrays of the same shapes."""

    def __init__(self, link: Link, other: str, common: Stream, *, is_first: bool) -> None:
        self.link, self.other, self.is_first = link, other, is_first
        self.secrets = Stream()
        self.pads = Pads(link, other, common, is_first=is_first)

    def times(self, bits: Bits, *kinds: Rows) -> list[tuple[Array, Array]]:
        """For each kind, shares of this holder's bits times the other's rows, and of the reverse.

        Gives: each holder, (n,) bits and rows of its own. Learns: nobody anything. One round, and
        one transfer each way for each bit, however many kinds of row there are.
        """
        step = max(1, _BYTES_AT_ONCE // (sum(each.width for each in kinds) + _TRANSFER_BYTES))
        if len(bits) <= step:
            return self._times(bits, kinds)
        found = [(np.empty_like(each.words), np.empty_like(each.words)) for each in kinds]
        for part in (slice(first, first + step) for first in range(0, len(bits), step)):
            some = tuple(each._replace(words=each.words[part]) for each in kinds)
            for whole, shares in zip(found, self._times(bits[part], some), strict=True):
                whole[0][part], whole[1][part] = shares
        return found

    def keep_both(self, bits: Bits, numbers: Array, labels: Array) -> tuple[Array, Array]:
        """XOR-shared bits times additively shared rows, and times XOR-shared rows."""
        own = where_set(bits, numbers)
        added, xored = self.times(bits, Rows(numbers - own - own), Rows(labels, xor=True))
        return own + added[0] + added[1], where_set(bits, labels) ^ xored[0] ^ xored[1]

    def keep(self, bits: Bits, rows: Array) -> Array:
        """XOR-shared bits times additively shared rows."""
        own = where_set(bits, rows)
        ((as_chooser, as_sender),) = self.times(bits, Rows(rows - own - own))
        return np.asarray(own + as_chooser + as_sender)

    def keep_xor(self, bits: Bits, rows: Array) -> Array:
        """XOR-shared bits times XOR-shared rows."""
        ((as_chooser, as_sender),) = self.times(bits, Rows(rows, xor=True))
        return np.asarray(where_set(bits, rows) ^ as_chooser ^ as_sender)

    def and_(self, a: Bits, b: Bits) -> Bits:
        """Of XOR-shared bits."""
        rows = b.reshape(-1, 1).view(np.bool_)
        return self.keep_xor(a.reshape(-1), rows).view(np.uint8).reshape(a.shape)

    def both_set(self, bits: Bits, width: int = 64) -> Words:
        """Shares modulo 2**width of the AND of the holders' own bits, for one transfer each."""
        choosing, sending = self.halves(bits)
        (shares,) = self.times(choosing, Rows(sending.astype(np.uint64)[:, None], bits=width))
        return self.rejoined(shares[0][:, 0], shares[1][:, 0], len(bits))

    def halves(self, own: Array) -> tuple[Array, Array]:
        """Along the last axis, the entries for which this holder chooses, and those it sends."""
        if own.shape[-1] % 2:
            own = np.concatenate([own, own[..., :1]], axis=-1)
        first, second = own[..., : own.shape[-1] // 2], own[..., own.shape[-1] // 2 :]
        return (first, second) if self.is_first else (second, first)

    def rejoined(self, chosen: Array, sent: Array, count: int) -> Array:
        """The reverse of `halves`."""
        return np.concatenate([chosen, sent] if self.is_first else [sent, chosen], -1)[..., :count]

    def _times(self, bits: Bits, kinds: tuple[Rows, ...]) -> list[tuple[Array, Array]]:
        """The sender answers for the chooser's random bit, and the chooser says at the same time
        where its real bit differs. There both turn their shares round.
        """
        if not len(bits) or not (width := sum(each.width for each in kinds)):
            return [(each.words, each.words) for each in kinds]
        random_bits, chosen_pads, offered_pads = self.pads.draw(len(bits), width)
        flips, pads, answers, end = bits ^ random_bits, [], [], 0
        for kind in kinds:
            part = slice(end, end := end + kind.width)
            zero, one = kind.as_words(offered_pads[..., part])
            pads.append((kind.as_words(chosen_pads[:, part]), zero))
            answer = zero ^ one ^ kind.words if kind.xor else zero - one + kind.words
            answers.append(kind.encoded(answer))
        *received, others_flips = self.pads.exchange(*answers, pack(flips))

        flipped, found = unpack(others_flips, flips.shape), []
        for kind, message, (chosen, zero) in zip(kinds, received, pads, strict=True):
            answer = where_set(random_bits, kind.decoded(message))
            if kind.xor:
                found.append((chosen ^ answer, zero ^ where_set(flipped, kind.words)))
            else:
                answer += chosen
                answer -= where_set(flips, answer + answer)
                found.append((answer, where_set(flipped, kind.words + zero + zero) - zero))
        return found


def where_set(bits: Bits, rows: Array) -> Array:
    """The rows whose bit is 1, and zeros for the others."""
    factors = bits.view(np.bool_) if rows.dtype == np.bool_ else bits
    # NumPy is slow to broadcast along a short axis.
    if 1 < rows.shape[1] < 16:
        return np.asarray(rows * factors.repeat(rows.shape[1]).reshape(rows.shape))
    return np.asarray(rows * factors[:, None])

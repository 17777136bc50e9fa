"""Correlated randomness. Every primitive gets it here.

Sources: Beaver, "Commodity-Based Cryptography" (STOC 1997), with shares drawn from seeds as in
Riazi et al., "Chameleon" (AsiaCCS 2018).
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.randomness import Stream, accept_stream, offer_stream
from ppdt_party.mpc.sharing.moduli import Moduli
from ppdt_party.mpc.sharing.words import Unsigned, Words, byte_count, narrow, widen, words

Word = TypeVar("Word", bound=np.unsignedinteger[Any])


class Dealing:
    """One party's view of the dealer's secrets: the secret at the dealer, a share at a holder.

    A random secret costs no message, since each holder's share comes from a stream that it
    has in common with the dealer. For a chosen secret, the dealer sends the second holder
    the secret less the first holder's share. `secret` is called only at the dealer.

    A primitive asks for chosen secrets only after its `exchange`, which needs just random ones.
    So a request to the dealer travels while the holders' first messages do.
    """

    def __init__(self, link: Link, holders: tuple[str, str], dealer: str, round_bytes: int) -> None:
        self.round_bytes = round_bytes  # how much more a primitive may send, to save a round
        self.link, self._dealer, self._second = link, dealer, holders[1]
        self._holders = holders
        self.is_dealer, self.is_holder = link.me == dealer, link.me != dealer
        self.is_first = link.me == holders[0]
        self.other_holder = holders[self.is_first]
        if link.me == dealer:
            self._streams = [offer_stream(link, holder) for holder in holders]
        else:
            self._streams = [accept_stream(link, dealer)]

    def constant(self, public: int) -> Words:
        return words(public if self.is_first else 0)

    def exchange(self, *masked: NDArray[Any], step: Hidden = Hidden.MASKED) -> list[NDArray[Any]]:
        """Swap freshly masked shares with the other holder, in one round."""
        return self.link.exchange(self.other_holder, step, *masked)

    def sits_out(self) -> bool:
        """Whether this is the dealer, which passes its turn where the holders `exchange`."""
        if self.is_dealer:
            self.exchange()
        return self.is_dealer

    def random(self, shape: Sequence[int]) -> Words:
        value = self._streams[0].draw(shape, np.uint64)
        for stream in self._streams[1:]:
            value += stream.draw(shape, np.uint64)
        return value

    def random_xor(self, shape: Sequence[int], dtype: type[Word]) -> NDArray[Word]:
        value = self._streams[0].draw(shape, dtype)
        for stream in self._streams[1:]:
            value ^= stream.draw(shape, dtype)
        return value

    def each_share(self, shape: Sequence[int], dtype: type[Word]) -> list[NDArray[Word]]:
        """Of a random secret: both shares at the dealer, and at a holder just its own."""
        return [stream.draw(shape, dtype) for stream in self._streams]

    def share(self, secret: Callable[[], Words], shape: Sequence[int], zeros: int = 0) -> Words:
        """Additive shares of a secret whose low `zeros` bits are 0, and need not be sent."""
        bits = 64 - zeros
        if not math.prod(shape):
            return np.zeros(shape, np.uint64)
        if self.link.me == self._second:
            size = math.prod(shape) * byte_count(bits)
            data = self.link.receive(self._dealer, Hidden.DEALT, np.uint8, (size,))
            return widen(data, bits, shape) << np.uint64(zeros)
        first_share = self._streams[0].draw(shape, np.uint64)
        if self.link.me != self._dealer:
            return first_share << np.uint64(zeros)
        value = secret()
        second_share = (value >> np.uint64(zeros)) - first_share
        self.link.send(self._second, Hidden.DEALT, narrow(second_share, bits))
        return value

    def share_xor(
        self, secret: Callable[[], NDArray[Word]], shape: Sequence[int], dtype: type[Word]
    ) -> NDArray[Word]:
        if not math.prod(shape):
            return np.zeros(shape, dtype)
        if self.link.me == self._second:
            return self.link.receive(self._dealer, Hidden.DEALT, dtype, shape)
        share = self._streams[0].draw(shape, dtype)
        if self.link.me != self._dealer:
            return share
        value = secret()
        share ^= value
        self.link.send(self._second, Hidden.DEALT, share)
        return value

    def each_share_of_bits(
        self, secret: Callable[[], NDArray[np.uint8]], count: int
    ) -> list[Unsigned]:
        """As `each_share`, of bits that the dealer chooses."""
        shape = (byte_count(count),)
        if self.link.me == self._second:
            shares = [self.link.receive(self._dealer, Hidden.DEALT, np.uint8, shape)]
        else:
            shares = [self._streams[0].draw(shape, np.uint8)]
        if self.is_dealer:
            shares.append(shares[0] ^ np.packbits(secret()))
            self.link.send(self._second, Hidden.DEALT, shares[1])
        return [np.unpackbits(each, count=count) for each in shares]

    def one_hot_xor(
        self, position: Callable[[], NDArray[np.uint16]], length: int, count: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """(length / 8, count) XOR shares of one-hots, and whether the second holder has the 1.

        The second result is the dealer's secret, and is empty at the holders.
        """
        shape, nothing = (length // 8, count), np.zeros(0, np.uint8)
        if self.link.me == self._second:
            return self.link.receive(self._dealer, Hidden.DEALT, np.uint8, shape), nothing
        share = self._streams[0].draw(shape, np.uint8)
        if self.link.me != self._dealer:
            return share, nothing
        hot = position()
        octet = (hot >> 3).astype(np.intp) * count + np.arange(count)
        bit = np.uint8(1) << (hot & 7).astype(np.uint8)
        first_octet = share.take(octet)
        share.put(octet, first_octet ^ bit)
        self.link.send(self._second, Hidden.DEALT, share)
        return share, (first_octet & bit == 0).view(np.uint8)

    def random_residues(self, moduli: Moduli) -> Unsigned:
        return reduce(moduli.add, map(moduli.draw, self._streams))

    def permutation(self, knower: int, rows: int) -> NDArray[np.intp] | None:
        """A permutation that only the dealer and the holder at position `knower` learn."""
        stream = self._stream_with(knower)
        return stream.permutation(rows) if stream else None

    def permuted_mask(
        self, knower: int, order: NDArray[np.intp] | None, moduli: Moduli
    ) -> list[Unsigned]:
        """For the other holder, two random arrays u and w. For the knower, u[order] - w."""
        if (stream := self._stream_with(1 - knower)) is None:
            return [self.link.receive(self._dealer, Hidden.RESIDUES, moduli.word, moduli.shape)]
        mask, share = moduli.draw(stream), moduli.draw(stream)
        if order is not None:
            difference = moduli.subtract(mask.take(order, axis=1), share)
            self.link.send(self._holders[knower], Hidden.RESIDUES, difference)
        return [mask, share]

    def one_hots(self, ones: Callable[[], NDArray[np.intp]], size: int) -> NDArray[np.uint8]:
        """Shares modulo 256 of a flat array that is 1 at the positions `ones` and 0 elsewhere."""
        if self.link.me == self._second:
            return self.link.receive(self._dealer, Hidden.DEALT, np.uint8, (size,))
        share = self._streams[0].draw((size,), np.uint8)
        if self.link.me != self._dealer:
            return np.negative(share, out=share)
        share[ones()] += np.uint8(1)
        self.link.send(self._second, Hidden.DEALT, share)
        return share

    def own_bits(self, shape: Sequence[int]) -> NDArray[np.uint8]:
        """Packed random bits that are each holder's own. The dealer gets the AND of the two."""
        return reduce(np.bitwise_and, (each.draw(shape, np.uint8) for each in self._streams))

    def _stream_with(self, holder: int) -> Stream | None:
        if self.link.me == self._dealer:
            return self._streams[holder]
        return self._streams[0] if self.link.me == self._holders[holder] else None

"""Who computes, and how values enter and leave the shared computation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppdt_core.disclosure import Disclosure
from ppdt_party.link import Hidden, Link
from ppdt_party.randomness import Stream
from ppdt_party.sharing.dealer import Dealing, Unsigned, accept_stream, offer_stream
from ppdt_party.sharing.ring import Shares, Words, words


@dataclass(frozen=True)
class Roles:
    owners: tuple[str, ...]  # the parties with a table, in the job's order
    holders: tuple[str, str]  # both are owners
    dealer: str  # an owner, or a party without a table


class Engine:
    """One party's state in one run. Making it exchanges fresh seeds, so all must do so together.

    Assumes: parties follow the protocol, and no two of the holders and the dealer collude.
    """

    def __init__(self, link: Link, roles: Roles) -> None:
        self.link, self.roles = link, roles
        first, second = roles.holders
        self.is_first = link.me == first
        self.is_holder = link.me in roles.holders
        self.is_dealer = link.me == roles.dealer
        self.computes = self.is_holder or self.is_dealer
        self._other_holder = second if self.is_first else first
        if self.computes:
            self.dealing = Dealing(link, roles.holders, roles.dealer)
        # The first holder has a stream in common with every other owner.
        self._streams: dict[str, Stream] = {}
        if self.is_first:
            others = (owner for owner in roles.owners if owner != first)
            self._streams = {owner: accept_stream(link, owner) for owner in others}
        elif link.me in roles.owners:
            self._streams = {first: offer_stream(link, first)}

    def constant(self, public: ArrayLike) -> Shares:
        """Shares of integers that both holders know."""
        value = words(public)
        return value if self.is_first else np.zeros_like(value)

    def constant_xor(self, public: NDArray[Unsigned]) -> NDArray[Unsigned]:
        return public if self.is_first else np.zeros_like(public)

    def exchange(self, *masked: NDArray[Any]) -> list[NDArray[Any]]:
        """Swap freshly masked shares with the other holder, in one round."""
        self.link.send(self._other_holder, Hidden.MASKED, *masked)
        sizes = [array.nbytes for array in masked]
        data = self.link.receive(self._other_holder, Hidden.MASKED, np.uint8, (sum(sizes),))
        ends = np.cumsum(sizes)
        return [
            data[end - array.nbytes : end].view(array.dtype).reshape(array.shape)
            for array, end in zip(masked, ends, strict=True)
        ]

    def pool(self, own: Words) -> Shares:
        """Share the sum of all owners' arrays.

        Gives: each owner, its own array. Learns: nobody anything. The second holder gets
        each array less a mask that only its owner and the first holder can draw.
        """
        first, second = self.roles.holders
        others = [owner for owner in self.roles.owners if owner not in self.roles.holders]
        if self.link.me in others:
            mask = self._streams[first].draw(own.shape, np.uint64)
            self.link.send(second, Hidden.INPUT, own - mask)
        if not self.is_holder:
            return np.zeros(own.shape, np.uint64)
        total = own.copy()
        for owner in others:
            if self.is_first:
                total += self._streams[owner].draw(own.shape, np.uint64)
            else:
                total += self.link.receive(owner, Hidden.INPUT, np.uint64, own.shape)
        return total

    def reveal(
        self, what: Disclosure, shares: Shares, to: Sequence[str], *, xor: bool = False
    ) -> Words:
        """Open shares. This is the only way out of the shared computation.

        Gives: the holders, their shares. Learns: each party in `to`, the values. Any other
        party gets zeros. The shares are drawn afresh first, since the dealer, which may be
        among the receivers, knows the masks that went into them.
        """
        if self.is_holder:
            common = self._streams[self._other_holder].draw(shares.shape, np.uint64)
            shares = shares ^ common if xor else shares + (common if self.is_first else -common)
            for receiver in to:
                if receiver != self.link.me:
                    self.link.send(receiver, what, shares)
        if self.link.me not in to:
            return np.zeros(shares.shape, np.uint64)
        first, second = (
            shares
            if holder == self.link.me
            else self.link.receive(holder, what, np.uint64, shares.shape)
            for holder in self.roles.holders
        )
        return first ^ second if xor else first + second

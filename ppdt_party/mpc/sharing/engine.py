"""All that scoring and training see of secret sharing: how values enter it, and its primitives.

An *owner* is a party with a table. Two of the owners are the *holders*: each has one share of
every secret. A *dealer*, if there is one, supplies the holders with correlated randomness, and
may or may not be an owner too. In docstrings, [x] stands for the holders' shares of x.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.randomness import Stream, accept_stream, offer_stream
from ppdt_party.mpc.sharing.moduli import Moduli
from ppdt_party.mpc.sharing.shares import Octets, Residues, Shares, XorShares
from ppdt_party.mpc.sharing.words import Unsigned, Words, byte_count, unpack, words

UNIT_BITS = 56  # the fraction bits of the argument of `p_log_p`
RESULT_BITS = 38  # the fraction bits of its result, and of other logarithms

First = TypeVar("First")
Second = TypeVar("Second")
Result = TypeVar("Result")


class Engine(ABC):
    """One party's state in one run. Making it exchanges fresh seeds, so all must do so together.

    Every party that `computes` calls each primitive at the same point, with arguments of the same
    shapes. Work that only some parties can follow goes through `among_holders` or `among_owners`.

    Gives: the holders, their shares. Learns: nobody anything but those shapes.
    Assumes: parties follow the protocol, and the holders do not collude.
    """

    # The lengths of table, in bits, at which a look-up costs less than `p_log_p`.
    table_bits: ClassVar[tuple[int, ...]]
    # A tournament with up to this many entries spends extra comparisons in order to save rounds.
    quick_entries: ClassVar[float]
    # How many more comparisons `first_highest` may make, in order to save one round.
    comparisons_per_round: int
    # How many inputs an AND may have, and still take one round.
    and_inputs: ClassVar[int] = 4

    def __init__(self, link: Link, owners: tuple[str, ...], holders: tuple[str, str]) -> None:
        """`owners` are the parties with a table, in the job's order. Both holders are owners."""
        self.link = link
        self.owners = owners
        self.holders = holders
        self.other_owners = tuple(owner for owner in owners if owner not in holders)
        self.computers = set(holders)  # an engine with a dealer adds it
        first = holders[0]
        self.is_first = link.me == first
        self.is_holder = link.me in holders
        # The first holder has a stream in common with every other owner.
        self._streams: dict[str, Stream] = {}
        if self.is_first:
            self._streams = {each: accept_stream(link, each) for each in owners if each != first}
        elif link.me in owners:
            self._streams = {first: offer_stream(link, first)}

    @property
    def computes(self) -> bool:
        """Whether this party is a holder or the dealer."""
        return self.link.me in self.computers

    @property
    def other_holder(self) -> str:
        first, second = self.holders
        return second if self.is_first else first

    @property
    def holders_stream(self) -> Stream:
        """Randomness that both holders have and nobody else."""
        return self._streams[self.other_holder]

    def among_holders(self, work: Callable[[], Result]) -> Result | None:
        """Run `work` at the two holders and return its result. Any other party gets None.

        Every party that reaches this line must call it, whatever its role. A dealer spends the
        call serving the holders' requests. Calls may be nested, also inside `among_owners`.

        Learns: the dealer, the name and the sizes of each `computation` in `work`.
        """
        return self._among(self.holders, work)

    def among_owners(self, work: Callable[[], Result]) -> Result | None:
        """As `among_holders`, for work that every party with a table takes part in.

        A dealer that has a table runs `work` like any owner, so it calls the primitives itself.
        """
        return self._among(self.owners, work)

    def _among(self, group: Collection[str], work: Callable[[], Result]) -> Result | None:
        return work() if self.link.me in group else None

    def constant(self, public: ArrayLike) -> Shares:
        """Shares of integers that both holders know."""
        value = words(public)
        return Shares(value if self.is_first else np.zeros_like(value))

    def negated(self, bits: XorShares) -> XorShares:
        return bits ^ self.constant_xor(np.ones(1, np.uint8))

    def constant_xor(self, public: Unsigned) -> XorShares:
        return XorShares(public if self.is_first else np.zeros_like(public))

    def own_labels(self, own: Unsigned) -> XorShares:
        """Shares of the XOR of the two holders' arrays. Nothing is sent."""
        return XorShares(own)

    def own_residues(self, own: Unsigned, size: int) -> Residues:
        """Shares of the sum of the two holders' arrays, which must be below `size`."""
        modulus = self.modulus_for(size)
        return Residues(own.astype(Moduli([modulus], 0).word), modulus, size)

    def small_residues(self, x: Shares, moduli: Collection[int]) -> dict[int, Residues]:
        """The same numbers under each of the moduli. Only the holders call it, and nothing is sent.

        Two random shares of a small number that is not negative add up to that number plus 2**64,
        so one holder takes 2**64 off. That fails with a chance of (x + 1) / 2**64.
        """
        local = x.redrawn(self.holders_stream, first=self.is_first).local
        found = {}
        for modulus in moduli:
            excess = np.uint64(-(2**64) % modulus if self.is_first else 0)
            reduced = (local % np.uint64(modulus) + excess) % np.uint64(modulus)
            found[modulus] = Residues(reduced.astype(Moduli([modulus], 0).word), modulus)
        return found

    def modulus_for(self, size: int) -> int:
        """The modulus under which this engine shares numbers that are below `size`."""
        return size

    def pool(self, own: Words, givers: Collection[str] | None = None) -> Shares:
        """Share the sum of all owners' arrays, or of those of the holders and `givers`.

        Gives: each owner, its own array. Learns: nobody anything. The second holder gets
        each array less a mask that only its owner and the first holder can draw.
        """
        first, second = self.holders
        others = [owner for owner in self.other_owners if givers is None or owner in givers]
        if self.link.me in others:
            mask = self._streams[first].draw(own.shape, np.uint64)
            self.link.send(second, Hidden.INPUT, own - mask)
        if not self.is_holder:
            return Shares.zeros(*own.shape)
        total = own.copy()
        for owner in others:
            if self.is_first:
                total += self._streams[owner].draw(own.shape, np.uint64)
            else:
                total += self.link.receive(owner, Hidden.INPUT, np.uint64, own.shape)
        return Shares(total)

    def share_column(self, owner: str, size: int, rows: int, own: Unsigned | None) -> Residues:
        """Share one owner's column of numbers below `size`. Any party may call it.

        Gives: `owner`, the column `own`, which is ignored at every other party.
        Learns: nobody anything. The holders get shares, and every other party gets zeros.

        A holder's own column is its share as it stands. Any other owner draws the first holder's
        share from their common stream, and sends the second holder the column less that.
        """
        first, second = self.holders
        modulus = self.modulus_for(size)
        moduli = Moduli([modulus], rows)
        local = np.zeros(moduli.shape, moduli.word)
        if self.link.me == owner:
            assert own is not None
            column = own.astype(moduli.word)[None]
            if self.is_holder:
                local = column
            else:
                masked = moduli.subtract(column, moduli.draw(self._streams[first]))
                self.link.send(second, Hidden.RESIDUES, masked)
        elif owner not in self.holders:
            if self.link.me == first:
                local = moduli.draw(self._streams[owner])
            elif self.link.me == second:
                local = self.link.receive(owner, Hidden.RESIDUES, moduli.word, moduli.shape)
        return Residues(local[0], modulus, size)

    def share_labels(self, owner: str, size: int, own: NDArray[np.uint16] | None) -> XorShares:
        """As `share_column`, for `size` labels of 16 bits, which are shared by XOR."""
        first, second = self.holders
        local = np.zeros(size, np.uint16)
        if self.link.me == owner:
            assert own is not None
            if self.is_holder:
                local = own
            else:
                mask = self._streams[first].draw((size,), np.uint16)
                self.link.send(second, Hidden.INPUT, own ^ mask)
        elif owner not in self.holders:
            if self.link.me == first:
                local = self._streams[owner].draw((size,), np.uint16)
            elif self.link.me == second:
                local = self.link.receive(owner, Hidden.INPUT, np.uint16, (size,))
        return XorShares(local)

    def share_bits(
        self, owner: str, shape: tuple[int, ...], own: NDArray[np.bool_] | None
    ) -> XorShares:
        """As `share_column`, for an array of bits. They travel sixteen to a label."""
        if self.link.me != owner and not self.is_holder:
            return XorShares.zeros(*shape, word=np.uint8)
        packed = np.zeros(math.ceil(math.prod(shape) / 16), np.uint16)
        if self.link.me == owner:
            assert own is not None
            packed.view(np.uint8)[: byte_count(own.size)] = np.packbits(own)
        labels = self.share_labels(owner, len(packed), packed)
        return XorShares(unpack(labels.local.view(np.uint8), shape))

    @abstractmethod
    def multiply(self, a: Shares, b: Shares, drop: int = 0) -> Shares:
        """a * b modulo 2**64, with broadcasting, once each has been truncated by `drop` bits."""

    def multiply_low(self, a: Shares, bits: int, b: Shares, width: int) -> Shares:
        """As `multiply_narrow`, but only the low `width` bits of the product need to be right."""
        return self.multiply_narrow(a, bits, b)

    def multiply_narrow(self, a: Shares, bits: int, b: Shares) -> Shares:
        """As `multiply`, for |a| < 2**bits. An engine may do less work for a narrower factor."""
        return self.multiply(a, b)

    @abstractmethod
    def truncate(self, x: Shares, drop: int) -> Shares:
        """x / 2**drop, rounded up or down, for |x| <= 2**62 - 2**drop."""

    def rounded_down(self, x: Shares, drop: int) -> Shares:
        """Exactly x >> drop, for |x| <= 2**62 - 2**(drop + 2) and a `drop` of at least 1.

        Each holder takes the low bits off its own share, after which `truncate` is exact. What the
        two took off adds up to less than 2**(drop + 1), so one comparison finds the hidden carry.
        """
        low = Shares(x.local & np.uint64((1 << drop) - 1))

        def carry() -> Shares:
            return self.as_numbers(self.is_negative(self.constant((1 << drop) - 1) - low, drop))

        high, carried = self.side_by_side(lambda: self.truncate(x - low, drop), carry)
        return high + carried

    @abstractmethod
    def is_negative(self, x: Shares, bits: int = 63, drop: int = 0) -> XorShares:
        """Whether x < 0, for |x| <= 2**bits - 2**drop.

        Ignoring the low `drop` bits saves work: x between -2**drop and 0 then goes either way.
        """

    def later_is_higher(self, keys: Shares, bits: int) -> XorShares:
        """Of each pair along the first axis, in the order of `np.triu_indices`.

        No two keys may differ by 2**bits.
        """
        earlier, later = np.triu_indices(len(keys), 1)
        return self.is_negative(keys[earlier] - keys[later], bits)

    @abstractmethod
    def exceeds(self, a: XorShares, b: XorShares, bits: int) -> XorShares:
        """Whether the label a is greater than the label b, in their low `bits` bits."""

    @abstractmethod
    def all_of(self, bits: list[XorShares]) -> XorShares:
        """The AND of up to five arrays of bits."""

    @abstractmethod
    def all_set(self, wires: XorShares) -> XorShares:
        """The AND along the first axis, which may have any length but 0."""

    def running_ands(self, wires: XorShares) -> XorShares:
        """Along the first axis, the AND of each wire and all before it, by Sklansky's network."""
        wires, ways, span = wires.copy(), self.and_inputs, 1
        while span < len(wires):
            later = np.flatnonzero(np.arange(len(wires)) // span % ways)
            first = later - later % (span * ways)
            # Each wire takes in the last wires of the spans before its own. Repeats change nothing.
            earlier = [np.minimum(first + part * span - 1, later) for part in range(1, ways)]
            wires[later] = self.all_of([wires[each] for each in (later, *earlier)])
            span *= ways
        return wires

    @abstractmethod
    def keep(self, bit: XorShares, numbers: Shares, labels: XorShares) -> tuple[Shares, XorShares]:
        """The numbers and labels where `bit` is 1, and 0 elsewhere.

        Both have a first axis of any length before the bit's shape.
        """

    def keep_where_all(
        self, wires: XorShares, numbers: Shares, labels: XorShares
    ) -> tuple[Shares, XorShares]:
        """As `keep`, by the bit `all_set(wires)`. An engine may save a round by doing both."""
        return self.keep(self.all_set(wires), numbers, labels)

    @abstractmethod
    def as_numbers(self, bits: XorShares) -> Shares:
        """The same bits, as the numbers 0 and 1."""

    def window(
        self, choice: XorShares, wires: XorShares, starts: tuple[int, ...], width: int
    ) -> XorShares:
        """A label of `width` wires, at most 8, from the one of the `starts` that is chosen.

        `choice` has a bit for each start along its first axis. If none is set, the label is 0.
        """
        labels = wires[list(starts)]
        for place in range(1, width):
            labels ^= wires[np.add(starts, place)] << place
        _, (chosen,) = self.keep(choice, Shares.zeros(0, *choice.shape), labels[None])
        return chosen.group_xors(np.array([len(starts)]))[0]

    @abstractmethod
    def bits_of(self, x: Shares, low: int, count: int) -> XorShares:
        """Labels of exactly `count` bits of x, at most 16, from bit `low` on."""

    @abstractmethod
    def wires_of(self, x: Shares, low: int, count: int) -> XorShares:
        """The same bits as `bits_of`, any number of them, along a new first axis, lowest first.

        It is for many bits at once, and may send more than `bits_of` so as to take fewer rounds.
        """

    @abstractmethod
    def look_up(self, tables: Words, index: XorShares) -> Shares:
        """Each row of `index` as positions in that row of `tables`, which the holders know.

        A table's length is a power of two, at most 2**16.
        """

    def look_up_all(self, tables: Words, index: XorShares) -> Shares:
        """As `look_up`, with one flat `index` for all the tables. An engine may share the work."""
        return self.look_up(tables, XorShares.stack([index] * len(tables)))

    @abstractmethod
    def p_log_p(self, p: Shares) -> Shares:
        """p * log2(p) within 2**-28 for p in [2**-12, 1 - 2**-32], 2**-27 below, and 0 for 0."""

    @abstractmethod
    def shuffle(self, columns: list[Residues]) -> list[Residues]:
        """The columns with their rows in one fresh order, which no one party knows."""

    @abstractmethod
    def one_hots(self, columns: list[Residues]) -> Octets:
        """(rows, sum of the sizes): each entry as a vector that is 1 at its value."""

    @abstractmethod
    def lift(self, small: Octets, padded_rows: int) -> Iterator[tuple[slice, Shares]]:
        """Shares modulo 2**64 of values up to MAX_GROUP, some rows at a time.

        Only the holders learn the number of rows. Anyone else may learn `padded_rows`.
        """

    def side_by_side(
        self, first: Callable[[], First], second: Callable[[], Second]
    ) -> tuple[First, Second]:
        """Two independent parts of a `computation`, in the rounds of the longer."""
        one, other = self.link.side_by_side(first, second)
        return one, other

    def working_bytes(self, rows: int, columns: int) -> int:
        """The memory that a holder needs for this engine, beyond its shares."""
        return 0

    def computing(
        self, function: Callable[..., object], *arguments: object, **keywords: object
    ) -> AbstractContextManager[None]:
        """The context in which every function that is marked as a `computation` runs."""
        return nullcontext()


AnyEngine = TypeVar("AnyEngine", bound=Engine)
Arguments = ParamSpec("Arguments")

COMPUTATIONS: dict[str, Callable[..., Any]] = {}


def computation(
    function: Callable[Concatenate[AnyEngine, Arguments], Result],
) -> Callable[Concatenate[AnyEngine, Arguments], Result]:
    """Mark a function whose primitives an engine may prepare for all at once, to save round trips.

    It must open nothing, and its calls must depend only on the shapes of its shares and arrays
    and on its other arguments. Any party that computes may be told those.
    """
    assert function.__qualname__ not in COMPUTATIONS, "a dealer finds a computation by its name"
    COMPUTATIONS[function.__qualname__] = function

    @wraps(function)
    def marked(
        engine: AnyEngine, /, *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> Result:
        with engine.computing(function, *arguments, **keywords):
            return function(engine, *arguments, **keywords)

    return marked

"""Signs and bits of shared numbers.

A number is opened under a mask, so it is (opened - mask). That subtraction is done in digits of a
few bits. The dealer shares each digit of the mask as a one-hot, which makes any fact about one
digit's difference local. Only the borrows between digits need gates. Wider digits and wider gates
take fewer rounds and more traffic, so the number of values decides which are used.

Sources: the masked opening is from Escudero, Ghosh, Keller, Rachuri and Scholl, "Improved
Primitives for MPC over Mixed Arithmetic-Binary Circuits" (CRYPTO 2020). The tree over digits is
from Rathee et al., "CrypTFlow2" (CCS 2020), with dealt one-hots in place of oblivious transfer.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.dealer.arithmetic import open_masked
from ppdt_party.mpc.dealer.boolean import WIDEST_GATE, carries, cheapest, negate, radices
from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.dealer.gates import Circuit, Formula, Gate
from ppdt_party.mpc.sharing.words import Lanes, Unsigned, Words, byte_count, pack, unpack

# By a digit's bits, the word that holds its one-hot.
_ONE_HOTS: dict[int, type[np.unsignedinteger[Any]]] = {4: np.uint16, 5: np.uint32, 6: np.uint64}


class _Plan(NamedTuple):
    """One way to subtract."""

    digit_bits: int
    digits: int
    circuit: Circuit

    @property
    def rounds(self) -> int:
        return self.circuit.rounds

    @property
    def traffic(self) -> int:
        return (self.digits << self.digit_bits) + self.circuit.traffic


class _DigitDifferences:
    """For each digit of each value, shares of a one-hot of (opened digit - mask digit).

    The methods give a wire for each digit.
    """

    def __init__(self, dealing: Dealing, opened: Words, mask: Words, plan: _Plan) -> None:
        word, self._base = _ONE_HOTS[plan.digit_bits], 1 << plan.digit_bits
        last = word(self._base - 1)
        one_hot = dealing.share_xor(
            lambda: word(1) << last - _digits(mask, plan), (plan.digits, mask.size), word
        )
        if dealing.is_holder:
            # The one-hot is turned by the opened digit. What goes round the end has borrowed.
            turn = _digits(opened, plan)
            self._borrowed = one_hot << turn << word(1)
            self._one_hot = self._borrowed | one_hot >> last - turn

    def borrows(self) -> Lanes:
        """Whether the difference is negative."""
        return _parity(self._borrowed)

    def has_bit(self, bit: int, digits: slice = slice(None)) -> Lanes:
        return self._where(_with_bit(self._base, bit), digits)

    def is_clear_below(self, bit: int, digits: slice = slice(None)) -> Lanes:
        """Whether a borrow from the digit below would reach this bit, and so flip it."""
        return self._where(_clear_below(self._base, bit), digits)

    def _where(self, differences: int, digits: slice) -> Lanes:
        return _parity(self._one_hot[digits] & differences)


def is_negative(dealing: Dealing, x: Words, bits: int = 63, drop: int = 0) -> Unsigned:
    """`Engine.is_negative`. Three rounds, and fewer for few values or few bits."""
    width = bits - drop + 1
    return _sign(dealing, *open_masked(dealing, x, drop, width), width)


def later_is_higher(dealing: Dealing, keys: Words, bits: int) -> Unsigned:
    """`Engine.later_is_higher`. A key is opened once, since a difference's mask is the masks'."""
    opened, mask = open_masked(dealing, keys, 0, bits + 1)
    earlier, later = np.triu_indices(len(keys), 1)
    return _sign(dealing, opened[earlier] - opened[later], mask[earlier] - mask[later], bits + 1)


def bits_of(dealing: Dealing, x: Words, bits: range) -> Lanes:
    """A wire for each of these bits of x. One round more than `decompose`."""
    return decompose(dealing, *open_masked(dealing, x, 0, bits.stop), bits)


def decompose(dealing: Dealing, opened: Words, mask: Words, bits: range) -> Lanes:
    """These bits of (opened - mask). For 32, one round for few values and four for many."""
    plan = cheapest(dealing, _plans_for_bits(bits), byte_count(mask.size))
    return _subtract(dealing, opened, mask, plan, bits)


def label_exceeds(dealing: Dealing, a: Unsigned, b: Unsigned, bits: int) -> Unsigned:
    """Whether a > b in their low `bits` bits, for XOR-shared words."""
    ones, others = (label_wires(each, bits) for each in (a, b))
    zeros = negate(dealing, others)
    circuit = cheapest(dealing, _label_circuits(bits), ones.shape[1])
    (exceeds,) = circuit.evaluate(dealing, np.concatenate([ones, zeros, ones ^ zeros]))
    return unpack(exceeds, a.shape)


def label_wires(labels: Unsigned, bits: int) -> Lanes:
    return np.stack([pack((labels >> bit & 1).astype(np.uint8)) for bit in range(bits)])


def _sign(dealing: Dealing, opened: Words, mask: Words, width: int) -> Unsigned:
    """The highest of the low `width` bits of (opened - mask)."""
    plan = cheapest(dealing, _plans_for_sign(width), byte_count(mask.size))
    (top,) = _subtract(dealing, opened, mask, plan, range(width - 1, width))
    return unpack(top, mask.shape)


def _subtract(dealing: Dealing, opened: Words, mask: Words, plan: _Plan, bits: range) -> Lanes:
    """Works out the inputs of `_lay_out_subtraction`, and evaluates it."""
    digit, size = _DigitDifferences(dealing, opened, mask, plan), plan.digit_bits
    inputs = np.zeros((2 * (plan.digits + len(bits)), byte_count(mask.size)), np.uint8)
    if dealing.is_holder:
        inputs[: plan.digits] = digit.borrows()
        inputs[plan.digits : 2 * plan.digits] = digit.is_clear_below(size)
        own, flips = inputs[2 * plan.digits :].reshape(2, len(bits), inputs.shape[1])
        for first, bit in enumerate(bits[:size]):  # with the same bit of each higher digit
            digits = slice(bit // size, bit // size + len(bits[first::size]))
            own[first::size] = digit.has_bit(bit % size, digits)
            flips[first::size] = digit.is_clear_below(bit % size, digits)
    return plan.circuit.evaluate(dealing, inputs)


def _lay_out_subtraction(
    places: list[int], radix: int, fused: bool, wires: list[Formula], gate: Gate
) -> list[Formula]:
    """Bits of the difference, which lie in the digits at these `places`.

    The wires say of each digit whether it borrows and whether it is 0, and then of each bit what
    it is without a borrow and whether a borrow flips it. If `fused`, the flips are part of the
    borrows' last gates.
    """
    digits, count = places[-1] + 1, len(places)
    lower = wires[: digits - 1], wires[digits : 2 * digits - 1]
    borrows = carries(*lower, gate, radix)
    into = [Formula(), *(borrows if fused else map(gate, borrows))]
    own, flips = wires[-2 * count : -count], wires[-count:]
    return [bit ^ flip & into[place] for place, bit, flip in zip(places, own, flips, strict=True)]


def _lay_out_sign(digits: int, radix: int, wires: list[Formula], gate: Gate) -> list[Formula]:
    """From the same wires for one bit of the top digit, which is one more link of the chain."""
    *_, own, flip = wires
    lower = wires[: digits - 1], wires[digits : 2 * digits - 1]
    return carries([*lower[0], own], [*lower[1], flip], gate, radix)[-1:]


@cache
def _plans_for_sign(width: int) -> list[_Plan]:
    return [
        _Plan(size, digits, Circuit(2 * digits + 2, partial(_lay_out_sign, digits, radix)))
        for size, digits, radix in _subtractions(width, spare_digits=0)
        if radix**2 >= digits  # A third layer would save next to nothing.
    ]


@cache
def _plans_for_bits(bits: range) -> list[_Plan]:
    plans = []
    for size, digits, radix in _subtractions(bits.stop, spare_digits=1):
        places = [bit // size for bit in bits]
        for fused in (False, True) if radix < WIDEST_GATE else (False,):
            lay_out = partial(_lay_out_subtraction, places, radix, fused)
            plans.append(_Plan(size, digits, Circuit(2 * (digits + len(bits)), lay_out)))
    return plans


def _subtractions(width: int, spare_digits: int) -> Iterator[tuple[int, int, int]]:
    """A digit's bits, the number of digits, and a radix for the chain of all but the spare ones.

    Wide digits are worth their one-hots only if that chain then takes a single layer.
    """
    for size in _ONE_HOTS:
        digits = -(-width // size)
        for radix in radices(digits - spare_digits):
            if size == min(_ONE_HOTS) or radix >= digits - spare_digits:
                yield size, digits, radix


@cache
def _label_circuits(bits: int) -> list[Circuit]:
    def lay_out(radix: int, wires: list[Formula], gate: Gate) -> list[Formula]:
        ones, zeros, equal = wires[:bits], wires[bits:-bits], wires[-bits:]
        greater = [gate(one & zero) for one, zero in zip(ones, zeros, strict=True)]
        return carries(greater, equal, gate, radix)[-1:]

    return [Circuit(3 * bits, partial(lay_out, radix)) for radix in radices(bits)]


@cache
def _with_bit(base: int, bit: int) -> int:
    return sum(1 << difference for difference in range(base) if difference >> bit & 1)


@cache
def _clear_below(base: int, bit: int) -> int:
    return sum(1 << difference for difference in range(0, base, 1 << bit))


def _parity(words: Unsigned) -> Lanes:
    return np.packbits(np.bitwise_count(words) & 1, axis=-1)


def _digits(values: Words, plan: _Plan) -> NDArray[Any]:
    """(digits, values), in the one-hots' word."""
    shifts = np.arange(plan.digits, dtype=np.uint64)[:, None] * np.uint64(plan.digit_bits)
    digits = np.empty((plan.digits, values.size), _ONE_HOTS[plan.digit_bits])
    np.right_shift(values.reshape(-1), shifts, out=digits, casting="unsafe")
    digits &= (1 << plan.digit_bits) - 1
    return digits

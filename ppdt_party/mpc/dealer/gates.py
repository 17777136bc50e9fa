"""Circuits on XOR-shared bits, whose gates may be any polynomial. A layer of gates is one round.

Each wire that a layer multiplies is opened under a fresh mask, so it is (opened + mask). That makes
a gate a polynomial in the opened bits, whose coefficients are polynomials in the masks. The dealer
shares those coefficients, and the holders evaluate the gate on their shares. A gate of degree k has
about 2**k coefficients, so wider gates buy fewer rounds with more traffic.

Source: gates of several inputs are from Patra, Schneider, Suresh and Yalame, "ABY2.0" (USENIX
Security 2021), here with fresh masks in each layer.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from operator import or_

import numpy as np

from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.sharing.words import Lanes

Term = int  # the AND of the wires whose bits are set in it
_BLOCK_BYTES = 1 << 19  # of products at a time, to stay in the processor's cache


@dataclass(frozen=True)
class Formula:
    """The XOR of some terms. It only describes bits, and is used to lay a `Circuit` out."""

    terms: frozenset[Term] = frozenset()

    def __xor__(self, other: "Formula") -> "Formula":
        return Formula(self.terms ^ other.terms)

    def __and__(self, other: "Formula") -> "Formula":
        terms: set[Term] = set()
        for one in self.terms:
            for another in other.terms:
                terms ^= {one | another}
        return Formula(frozenset(terms))


# Makes a formula a gate, and gives its output wire. Whatever uses that wire comes a round later.
Gate = Callable[[Formula], Formula]


class Circuit:
    def __init__(
        self, inputs: int, lay_out: Callable[[list[Formula], Gate], Sequence[Formula]]
    ) -> None:
        """`lay_out` turns the input wires into the outputs. Gates that none needs are left out."""
        depths, gates = [0] * inputs, {}

        def gate(formula: Formula) -> Formula:
            if [term.bit_count() for term in formula.terms] == [1]:
                return formula
            gates[len(depths)] = sorted(formula.terms)
            depths.append(1 + max((depths[wire] for wire in _wires(*formula.terms)), default=0))
            return _wire(len(depths) - 1)

        outputs = lay_out([_wire(number) for number in range(inputs)], gate)
        self._outputs = [wire for each in outputs for wire in _wires(*gate(each).terms)]
        self._wire_count = len(depths)
        needed = set(self._outputs)
        by_depth: dict[int, dict[int, list[Term]]] = defaultdict(dict)
        for wire, terms in reversed(gates.items()):
            if wire in needed:
                needed.update(_wires(*terms))
                by_depth[depths[wire]][wire] = terms
        self._layers = [_Layer(by_depth[depth]) for depth in sorted(by_depth)]
        self.rounds = len(self._layers)
        self.traffic = sum(layer.traffic for layer in self._layers)  # about, in bits for each lane

    def evaluate(self, dealing: Dealing, inputs: Lanes) -> Lanes:
        """Gives: the holders, shares of the (wires, lanes) inputs. Learns: nobody anything."""
        wires = np.zeros((self._wire_count, inputs.shape[1]), np.uint8)
        if dealing.is_holder:
            wires[: len(inputs)] = inputs
        for layer in self._layers:
            layer.evaluate(dealing, wires)
        return wires[self._outputs]


class _Layer:
    def __init__(self, gates: dict[int, list[Term]]) -> None:
        """`gates` has each output wire's terms. A wire that is only added need not be opened."""
        self._gates, self._outputs = list(gates.values()), np.array(list(gates))
        terms = [term for each in self._gates for term in each]
        self._opened = _wires(*(term for term in terms if term.bit_count() > 1))
        self._added = _wires(*(term for term in terms if term.bit_count() == 1))
        degrees = [max(map(int.bit_count, each), default=0) for each in self._gates]
        self.traffic = 2 * len(self._opened) + sum(2**degree - degree - 1 for degree in degrees)

    def evaluate(self, dealing: Dealing, wires: Lanes) -> None:
        coefficients, gates = self._polynomials
        lanes = wires.shape[1]
        masks = dealing.random_xor((len(self._opened), lanes), np.uint8)
        if not dealing.sits_out():
            own = wires.take(self._opened, axis=0) ^ masks
            opened = own ^ dealing.exchange(own)[0]
        dealt = dealing.share_xor(
            lambda: coefficients.at(masks, masks), (coefficients.count, lanes), np.uint8
        )
        if dealing.is_holder:
            one = np.full((1, lanes), 255 * dealing.is_first, np.uint8)
            shares = np.concatenate([one, masks, wires.take(self._added, axis=0), dealt])
            wires[self._outputs] = gates.at(opened, shares)

    @cached_property
    def _polynomials(self) -> tuple["_Polynomials", "_Polynomials"]:
        """The dealer's, which are in the masks, and the holders', which are in the opened bits.

        Shares of 1 and of single masks cost nothing. In each gate, all other products of masks
        that multiply the same opened bits are dealt as one sum. No sum is dealt twice.
        """
        place_of = {wire: place for place, wire in enumerate(self._opened)}
        free = {0: 0} | {1 << place: 1 + place for place in place_of.values()}
        added = {1 << wire: len(free) + place for place, wire in enumerate(self._added)}
        dealt: dict[tuple[Term, ...], int] = {}
        gates = []
        for terms in self._gates:
            gate = [(0, added[term]) for term in terms if term in added]
            sums = defaultdict(list)
            for term in (term for term in terms if term not in added):
                whole = sum(1 << place_of[wire] for wire in _wires(term))
                for masks in _subsets(whole):
                    if masks in free:
                        gate.append((whole ^ masks, free[masks]))
                    else:
                        sums[whole ^ masks].append(masks)
            for opened, products in sums.items():
                row = dealt.setdefault(tuple(products), len(free) + len(added) + len(dealt))
                gate.append((opened, row))
            gates.append(gate)
        coefficients = [[_without_last(masks) for masks in each] for each in dealt]
        return _Polynomials(len(place_of), coefficients), _Polynomials(len(place_of), gates)


class _Polynomials:
    """Sums of (a term in some variables) AND (a row of factors), worked out all at once."""

    def __init__(self, variables: int, sums: list[list[tuple[Term, int]]]) -> None:
        self.count = len(sums)
        # Each term is a shorter one and one more variable, so they are made shortest first.
        terms = {0, *(1 << place for place in range(variables))}
        for term in (term for each in sums for term, _ in each):
            while term not in terms:
                terms.add(term)
                term = _without_last(term)[0]
        ordered = sorted(terms, key=lambda term: (term.bit_count(), term))
        row_of = {term: row for row, term in enumerate(ordered)}
        self._term_count, self._steps = len(ordered), []
        for _, alike in groupby(ordered[1 + variables :], int.bit_count):
            shorter, last = zip(*map(_without_last, alike), strict=True)
            self._steps.append((np.array([row_of[term] for term in shorter]), np.array(last)))

        # Sums of the same length are added up together.
        by_length = defaultdict(list)
        for position, each in enumerate(sums):
            if each:
                by_length[len(each)].append(position)
        self._groups = []
        for positions in by_length.values():
            rows = np.array([[(row_of[term], row) for term, row in sums[k]] for k in positions])
            self._groups.append((np.array(positions), *np.ascontiguousarray(rows.T)))
        self._block = 1 + _BLOCK_BYTES // (len(ordered) + sum(map(len, sums)))

    def at(self, variables: Lanes, factors: Lanes) -> Lanes:
        sums = np.zeros((self.count, variables.shape[1]), np.uint8)
        for first in range(0, sums.shape[1], self._block):
            block = slice(first, first + self._block)
            terms, rows = self._terms(variables[:, block]), np.ascontiguousarray(factors[:, block])
            for positions, term, factor in self._groups:
                products = terms.take(term, axis=0)
                products &= rows.take(factor, axis=0)
                sums[positions, block] = np.bitwise_xor.reduce(products)
        return sums

    def _terms(self, variables: Lanes) -> Lanes:
        terms = np.empty((self._term_count, variables.shape[1]), np.uint8)
        end = 1 + len(variables)
        terms[0], terms[1:end] = 255, variables
        for shorter, last in self._steps:
            start, end = end, end + len(last)
            terms[start:end] = terms.take(shorter, axis=0) & terms[1:].take(last, axis=0)
        return terms


def _wire(number: int) -> Formula:
    return Formula(frozenset([1 << number]))


def _wires(*terms: Term) -> list[int]:
    """All that the terms use, in rising order."""
    rest, wires = reduce(or_, terms, 0), []
    while rest:
        rest, last = _without_last(rest)
        wires.append(last)
    return wires[::-1]


def _without_last(term: Term) -> tuple[Term, int]:
    last = term.bit_length() - 1
    return term ^ 1 << last, last


def _subsets(term: Term) -> Iterator[Term]:
    subset = term
    while subset:
        yield subset
        subset = subset - 1 & term
    yield 0

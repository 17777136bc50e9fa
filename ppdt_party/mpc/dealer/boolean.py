"""Circuits on XOR shares. A wire carries one bit of many independent values.

Sources: gates of several inputs are from Patra, Schneider, Suresh and Yalame, "ABY2.0" (USENIX
Security 2021), here with fresh masks in each layer. The prefix network is from Sklansky,
"Conditional-Sum Addition Logic" (IRE Transactions on Electronic Computers, 1960).
"""

from collections.abc import Sequence
from functools import reduce
from itertools import chain, combinations

import numpy as np

from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.sharing.words import Lanes, Unsigned, pack, prefix_stages, unpack

Term = tuple[int, ...]  # positions of the wires to AND together
FAN_IN = 4


def negate(dealing: Dealing, lanes: Lanes) -> Lanes:
    return ~lanes if dealing.is_first else lanes


def sums_of_ands(
    dealing: Dealing, wires: Sequence[Lanes], sums: Sequence[Sequence[Term]]
) -> list[Lanes]:
    """For each sum, the XOR of the ANDs of its terms' wires. One round.

    Each wire is opened once under its own mask. A term is then a polynomial in the masks with
    public coefficients, and the dealer shares the masks' products. The product of all a term's
    masks has the coefficient 1, so the dealer adds those up and shares one for the whole sum.
    """
    sums = [[tuple(sorted(term)) for term in each] for each in sums]
    terms = list(chain.from_iterable(sums))
    used = sorted(set(chain.from_iterable(terms)))
    subsets = sorted(
        {s for term in terms for size in range(2, len(term)) for s in combinations(term, size)}
    )
    to_deal = [*sums, *([subset] for subset in subsets)]
    shape = wires[0].shape
    masks = dealing.random_xor((len(used), *shape), np.uint8)
    mask_of: dict[Term, Lanes] = {(wire,): mask for wire, mask in zip(used, masks, strict=True)}

    def mask_products() -> Lanes:
        products = np.zeros((len(to_deal), *shape), np.uint8)
        for product, each in zip(products, to_deal, strict=True):
            for term in each:
                product ^= reduce(np.bitwise_and, (mask_of[(wire,)] for wire in term))
        return products

    dealt = dealing.share_xor(mask_products, (len(to_deal), *shape), np.uint8)
    if dealing.sits_out():
        return list(np.zeros((len(sums), *shape), np.uint8))
    mask_of.update(zip(subsets, dealt[len(sums) :], strict=True))
    mask_of[()] = negate(dealing, np.zeros(shape, np.uint8))
    own = np.stack([wires[wire] for wire in used]) ^ masks
    opened: dict[int, Lanes] = dict(zip(used, own ^ dealing.exchange(own)[0], strict=True))

    def expand(rest: Term, chosen: Term) -> Lanes:
        """The AND of the `rest` of the wires and the `chosen` masks."""
        if not rest:
            return mask_of[chosen]
        return (opened[rest[0]] & expand(rest[1:], chosen)) ^ expand(rest[1:], (*chosen, rest[0]))

    results = dealt[: len(sums)].copy()
    for result, each in zip(results, sums, strict=True):
        for term in each:
            for place, wire in enumerate(term):  # the first wire that is not taken as its mask
                result ^= opened[wire] & expand(term[place + 1 :], term[:place])
    return list(results)


def and_gates(dealing: Dealing, wires: Sequence[Lanes], terms: Sequence[Term]) -> list[Lanes]:
    return sums_of_ands(dealing, wires, [[term] for term in terms])


def all_of(dealing: Dealing, *bits: Unsigned) -> Unsigned:
    """The AND of a few arrays of bits. One round."""
    (result,) = and_gates(dealing, [pack(each) for each in bits], [tuple(range(len(bits)))])
    return unpack(result, bits[0].shape)


def last_carry(dealing: Dealing, generates: Sequence[Lanes], propagates: Sequence[Lanes]) -> Lanes:
    """The carry out of a chain, lowest place first, in log4(places) rounds.

    A place's carry is its `generates` XOR (its `propagates` AND the carry from below).
    """
    while (places := len(generates)) > 1:
        groups = [range(low, min(low + FAN_IN, places)) for low in range(0, places, FAN_IN)]
        passed_up = [
            [(low, *(places + above for above in group if above > low)) for low in group[:-1]]
            for group in groups
        ]
        passed_through = [[tuple(places + place for place in group)] for group in groups[1:]]
        gates = iter(sums_of_ands(dealing, [*generates, *propagates], passed_up + passed_through))
        generates = [generates[group[-1]] ^ next(gates) for group in groups]
        propagates = [generates[0], *gates]  # nothing comes from below, so the first is unused
    return generates[0]


def all_carries(
    dealing: Dealing, generates: Sequence[Lanes], propagates: Sequence[Lanes]
) -> list[Lanes]:
    """The carry out of every place of such a chain, in log2(places) rounds."""
    generates, propagates, places = list(generates), list(propagates), len(generates)
    for stage, pairs in enumerate(prefix_stages(places)):
        # A place whose span reaches the bottom has its carry, and is done propagating.
        unfinished = [(high, low) for high, low in pairs if high >> (stage + 1)]
        terms = [(places + high, low) for high, low in pairs]
        terms += [(places + high, places + low) for high, low in unfinished]
        gates = iter(and_gates(dealing, generates + propagates, terms))
        for high, _ in pairs:
            generates[high] = generates[high] ^ next(gates)
        for high, _ in unfinished:
            propagates[high] = next(gates)
    return generates


def first_set(dealing: Dealing, wires: Sequence[Lanes]) -> list[Lanes]:
    """One-hot of the first wire that is 1, with a last wire for none. log2(wires) rounds."""
    clear = [negate(dealing, wire) for wire in wires]
    for pairs in prefix_stages(len(clear)):
        for (high, _), gate in zip(pairs, and_gates(dealing, clear, pairs), strict=True):
            clear[high] = gate
    before = [negate(dealing, np.zeros_like(clear[0])), *clear[:-1]]
    return [*(a ^ b for a, b in zip(before, clear, strict=True)), clear[-1]]

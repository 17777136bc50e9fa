"""ANDs and carry chains of XOR-shared bits, each with the gates that suit the number of values.

Source: the prefix network is from Sklansky, "Conditional-Sum Addition Logic" (IRE Transactions on
Electronic Computers, 1960), here of any radix.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Protocol, TypeVar

import numpy as np

from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.dealer.gates import Circuit, Formula, Gate
from ppdt_party.mpc.sharing.words import Lanes

WIDEST_GATE = 9  # inputs

Item = TypeVar("Item")


class Costed(Protocol):
    @property
    def rounds(self) -> int: ...

    @property
    def traffic(self) -> int:
        """In bits for each value, which is bytes for each lane of eight."""


Way = TypeVar("Way", bound=Costed)


def cheapest(dealing: Dealing, ways: Iterable[Way], lanes: int) -> Way:
    """The choice goes by public sizes alone, so every party makes the same one."""
    return min(ways, key=lambda way: way.rounds * dealing.round_bytes + way.traffic * lanes)


def radices(places: int) -> list[int]:
    """For each number of layers, the narrowest gates with which it spans so many places."""
    narrowest = {}
    for radix in range(WIDEST_GATE, 1, -1):
        layers = next(layers for layers in range(places + 1) if radix**layers >= places)
        narrowest[layers] = radix
    return list(narrowest.values())


def negate(dealing: Dealing, lanes: Lanes) -> Lanes:
    return ~lanes if dealing.is_first else lanes


def all_set(dealing: Dealing, wires: Lanes) -> Lanes:
    """One wire, the AND of all. One round for up to five, or for nine if the values are few."""
    return cheapest(dealing, _ands(len(wires), running=False), wires.shape[1]).evaluate(
        dealing, wires
    )


def running_ands(dealing: Dealing, wires: Lanes) -> Lanes:
    """The AND of each wire and all before it. At most log2(wires) rounds."""
    return cheapest(dealing, _ands(len(wires), running=True), wires.shape[1]).evaluate(
        dealing, wires
    )


def first_set(dealing: Dealing, wires: Lanes) -> Lanes:
    """One-hot of the first wire that is 1, with a last wire for none."""
    clear = running_ands(dealing, negate(dealing, wires))
    zeros = np.zeros_like(clear[:1])
    changes: Lanes = np.concatenate([negate(dealing, zeros), clear])
    changes[:-1] ^= clear
    return changes


def window(
    dealing: Dealing, choice: Lanes, wires: Lanes, starts: tuple[int, ...], width: int
) -> Lanes:
    """`Engine.window`. One round, in which a wire is opened once for all windows that hold it."""
    circuit = _window(len(wires), starts, width)
    return circuit.evaluate(dealing, np.concatenate([wires, choice]))


def carries(
    generates: Sequence[Formula], propagates: Sequence[Formula], gate: Gate, radix: int
) -> list[Formula]:
    """The carry out of every place of a chain, lowest first. The last layer is not yet gates.

    A place's carry is its `generates` XOR (its `propagates` AND the carry from below).
    """
    spans = _prefixes(
        list(zip(generates, propagates, strict=True)),
        lambda low, high: (high[0] ^ high[1] & low[0], high[1] & low[1]),
        lambda span: (gate(span[0]), gate(span[1])),
        radix,
    )
    return [generated for generated, _ in spans]


@cache
def _ands(inputs: int, *, running: bool) -> list[Circuit]:
    def lay_out(radix: int, wires: list[Formula], gate: Gate) -> list[Formula]:
        ands = _prefixes(wires, Formula.__and__, gate, radix)
        return ands if running else ands[-1:]

    options = radices(inputs)
    if not running and inputs <= 5:
        options = options[:1]  # `Engine.all_of` always takes a single round.
    return [Circuit(inputs, partial(lay_out, radix)) for radix in options]


@cache
def _window(count: int, starts: tuple[int, ...], width: int) -> Circuit:
    def lay_out(wires: list[Formula], _: Gate) -> list[Formula]:
        label = [Formula()] * width
        for is_chosen, start in zip(wires[count:], starts, strict=True):
            for place in range(width):
                label[place] ^= is_chosen & wires[start + place]
        return label

    return Circuit(count + len(starts), lay_out)


def _prefixes(
    items: list[Item],
    join: Callable[[Item, Item], Item],
    settle: Callable[[Item], Item],
    radix: int,
) -> list[Item]:
    """Each item joined with all before it. Between layers, `settle` makes gates of an item."""
    span = 1
    while span < len(items):
        items = list(map(settle, items))
        for place in range(len(items)):
            if place // span % radix:
                items[place] = join(items[place - place % span - 1], items[place])
        span *= radix
    return items

"""Searches built on choosing between shared values by a shared bit."""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.mpc.sharing.words import positions_in_groups

_HEAT = 16  # entries that all meet each other in `highest`
_HEATS_AT_ONCE = 1 << 12
_WIDEST_HEAT = 65  # in `first_highest`
_STAGE_ROUNDS = 4  # about, for a comparison and a choice


def keep_numbers(engine: Engine, bit: XorShares, *numbers: Shares) -> Shares:
    """`Engine.keep` for numbers, stacked. For the bit itself, see `Engine.as_numbers`."""
    stacked = Shares.stack([each.broadcast_to(bit.shape) for each in numbers])
    return engine.keep(bit, stacked, XorShares.zeros(0, *bit.shape, word=np.uint8))[0]


def tournament(
    engine: Engine,
    numbers: Shares,
    labels: XorShares,
    sizes: Sequence[int],
    displaces: Callable[[Shares, Shares], XorShares],
) -> tuple[Shares, XorShares]:
    """The winner of each group of consecutive entries, in a knockout.

    `numbers` and `labels` are (fields, entries, ...) and come back as (fields, groups, ...).
    Neighbours meet in order, and the earlier stays unless `displaces(later, earlier)`.
    """
    counts = np.array(sizes)
    while stages := (int(counts.max(initial=1)) - 1).bit_length():
        quick = stages % 2 == 0 and math.prod(numbers.shape[1:]) <= engine.quick_entries
        width, position = 4 if quick else 2, positions_in_groups(counts)
        left, staying = np.repeat(counts, counts) - position, np.flatnonzero(position % width == 0)
        met = np.flatnonzero(left[staying] > 1)
        # (width, heats). A short heat repeats its last entry, which changes nothing.
        heats = staying[met] + np.minimum(np.arange(width)[:, None], left[staying[met]] - 1)
        first, later = heats[:1], heats[1:]
        number_change, label_change = engine.keep(
            _winners_of_four(engine, numbers, heats, displaces)
            if quick
            else displaces(numbers[:, later], numbers[:, first]),
            numbers[:, later] - numbers[:, first],
            labels[:, later] ^ labels[:, first],
        )
        numbers, labels = numbers[:, staying], labels[:, staying]
        for place in range(width - 1):
            numbers[:, met] += number_change[:, place]
            labels[:, met] ^= label_change[:, place]
        counts = -(-counts // width)
    return numbers, labels


def _winners_of_four(
    engine: Engine,
    numbers: Shares,
    heats: NDArray[np.intp],
    displaces: Callable[[Shares, Shares], XorShares],
) -> XorShares:
    """Whether b, c or d wins two stages among a, b, c and d. All six pairs meet at once."""
    later, earlier = heats[[1, 3, 2, 2, 3, 3]], heats[[0, 2, 0, 1, 0, 1]]
    ba, dc, ca, cb, da, db = displaces(numbers[:, later], numbers[:, earlier])
    one = engine.constant_xor(np.ones(1, np.uint8))
    a, b, c, d = ba ^ one, ba, dc ^ one, dc  # whether each reaches the final
    finals = [(b, c, cb ^ one), (c, a, ca), (d, a, da), (b, d, db ^ one), (c, b, cb), (d, b, db)]
    won = engine.all_of([XorShares.stack(each) for each in zip(*finals, strict=True)])
    return won[:3] ^ won[3:]


def first_highest(engine: Engine, keys: Shares, labels: XorShares, bits: int) -> XorShares:
    """The (fields, groups) labels of the first of the highest of (entries, groups) keys.

    No two keys may differ by 2**bits. Unlike in `tournament`, the order is transitive, so a heat
    can have any width. In each stage:

    1. Every pair of a heat is compared. The later key is [ahead] only if it is higher.
    2. An entry [wins] if it is ahead of all before it, and none after it is ahead of it.
    3. The winners' keys and labels go on.
    """
    round_cost = engine.comparisons_per_round / keys.shape[1]
    for width in _heat_widths(len(keys), round_cost, engine.and_inputs):
        # (width, heats). A short heat repeats its last entry, and a repeat never wins.
        heats = np.minimum(
            np.arange(0, len(keys), width) + np.arange(width)[:, None], len(keys) - 1
        )
        keys, labels = keys[heats], labels[:, heats]
        earlier, later = np.triu_indices(width, 1)
        ahead = engine.later_is_higher(keys, bits)
        beats = XorShares.zeros(width, *keys.shape, word=np.uint8)  # (loser, winner, ...)
        beats[earlier, later], beats[later, earlier] = ahead, engine.negated(ahead)
        # The first entry goes on unless another wins, so it needs no bit of its own.
        others = np.arange(1, width)
        wins = beats[(others + others[:, None]) % width, others]  # each entry's, against the rest

        numbers = keys[None] if heats.shape[1] > 1 else keys[None][:0]  # no key follows the final
        key_changes, label_changes = engine.keep_where_all(
            wins, numbers[:, 1:] - numbers[:, :1], labels[:, 1:] ^ labels[:, :1]
        )
        keys, labels = keys[0] + key_changes.sum(axis=1).sum(axis=0), labels[:, 0]
        for field, changes in enumerate(label_changes):
            labels[field] ^= changes.group_xors(np.array([width - 1]))[0]
    return labels[:, 0]


@lru_cache(maxsize=64)
def _heat_widths(entries: int, round_cost: float, and_inputs: int) -> tuple[int, ...]:
    """The stages' widths that cost least, if a round costs as much as so many comparisons."""

    @cache
    def cheapest(left: int) -> tuple[float, tuple[int, ...]]:
        plans = []
        for width in range(2, min(left, _WIDEST_HEAT) + 1):
            heats, rounds = -(-left // width), _STAGE_ROUNDS
            while and_inputs ** (rounds - _STAGE_ROUNDS) < width - 1:
                rounds += 1
            cost, widths = cheapest(heats)
            plans.append(
                (cost + heats * math.comb(width, 2) + rounds * round_cost, (width, *widths))
            )
        return min(plans, default=(0, ()))

    return cheapest(entries)[1]


def highest(engine: Engine, keys: Shares, count: int, bits: int) -> Shares:
    """The `count` highest along the first axis, in falling order, of keys in [0, 2**bits).

    A knockout for each place would take `count` times the rounds. Here all the keys of a heat meet
    at once, and its best go on to the next stage. `count` must be well below the size of a heat.
    """
    count, rest = min(count, len(keys)), keys.shape[1:]
    while True:
        heats = math.ceil(len(keys) / _HEAT)
        size = math.ceil(len(keys) / heats)
        padded = Shares.concatenate([keys, Shares.zeros(heats * size - len(keys), *rest)])
        by_heat = padded.reshape(size, -1)
        best = [
            _best_of_heats(engine, by_heat[:, first : first + _HEATS_AT_ONCE], count, bits)
            for first in range(0, by_heat.shape[1], _HEATS_AT_ONCE)
        ]
        keys = Shares.concatenate(best, axis=1).reshape(count * heats, *rest)
        if heats == 1:
            return keys


def _best_of_heats(engine: Engine, keys: Shares, count: int, bits: int) -> Shares:
    """From (entries, heats) keys, the (count, heats) highest. Of two equal keys the earlier wins.

    1. Every pair is compared, and a key's [rank] is the number of pairs that it loses.
    2. For each k up to `count`, the keys with a [rank] below k are added up.
    3. The differences between those sums are the keys, in order.
    """
    if len(keys) == 1:
        return keys
    earlier, later = np.triu_indices(len(keys), 1)
    overtaken = engine.later_is_higher(keys, bits)
    lost = engine.as_numbers(overtaken)
    losses = Shares.zeros(len(keys), *keys.shape)
    losses[later, earlier], losses[earlier, later] = lost, engine.constant(1) - lost
    excess = losses.sum(axis=0)[None] - engine.constant(np.arange(1, count + 1)[:, None, None])
    (leaders,) = keep_numbers(engine, engine.is_negative(excess, _HEAT.bit_length()), keys)
    sums = leaders.sum(axis=1)
    return Shares.concatenate([sums[:1], sums[1:] - sums[:-1]])


def next_set(engine: Engine, bits: XorShares, sizes: Sequence[int]) -> XorShares:
    """For each entry along the first axis, the position in its group of the next 1 after it.

    Groups have at most 2**15 entries. Where no 1 follows in the group, the result is
    meaningless. log2(largest group) stages.
    """
    found = 15  # this bit of a label says that the rest is a position
    position = positions_in_groups(np.array(sizes))
    remaining = np.repeat(sizes, sizes) - position
    own_label = (position | 1 << found).astype(np.uint16)
    nearest = bits.choose(own_label.reshape(-1, *[1] * (len(bits.shape) - 1)))
    one = engine.constant_xor(np.ones(1, np.uint8))
    for stage in range((max(sizes, default=1) - 1).bit_length()):
        # Each entry in the lower half of a block falls back on the upper half's first.
        distance = ((position >> stage) + 1 << stage) - position
        lower = np.flatnonzero((position >> stage & 1 == 0) & (distance < remaining))
        seeking = (nearest[lower] >> found).astype(np.uint8) ^ one
        fallback = nearest[None, lower + distance[lower]]
        nearest[lower] ^= engine.keep(seeking, Shares.zeros(0, *seeking.shape), fallback)[1][0]
    return nearest[np.roll(np.arange(len(nearest)), -1)] & (1 << found) - 1

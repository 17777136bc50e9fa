"""Choosing between shared values by a shared bit.

The bit is opened under a random *flip*. What is wanted is then either the flip's product with the
value, or the value less that product. The dealer knows the flip, and each holder's share of it.

Sources: Beaver, "Precomputing Oblivious Transfer" (CRYPTO 1995), with one correction for the
transfers in both directions. `as_number` uses the doubly shared bits of Rotaru and Wood, "MArBled
Circuits" (INDOCRYPT 2019).
"""

import math

import numpy as np

from ppdt_party.mpc.dealer.boolean import WIDEST_GATE, all_set
from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.sharing.words import (
    Lanes,
    Unsigned,
    Words,
    byte_count,
    numbers_of,
    pack,
    pack_wires,
    unpack,
)


def keep(
    dealing: Dealing, bit: Unsigned, numbers: Words, labels: Unsigned
) -> tuple[Words, Unsigned]:
    """`Engine.keep`. One round.

    For the flip f = f0 XOR f1 and the first holder's share y0, f * y0 is
    f0 * y0 + f1 * (1 - 2 * f0) * y0. So that holder sends (1 - 2 * f0) * y0 under a mask, and the
    other multiplies it by f1. The same happens the other way round, and the dealer shares the one
    sum that takes both masks off again. Labels are simply opened under a mask.
    """
    word = labels.dtype.type
    packed_flips = dealing.each_share((byte_count(bit.size),), np.uint8)
    flips = [unpack(each, bit.shape) for each in packed_flips]
    masks = dealing.each_share(numbers.shape, np.uint64)
    label_mask = dealing.random_xor(labels.shape, word)
    if not dealing.sits_out():
        signed = numbers * sign_of(flips[0])
        signed += masks[0]
        own = [signed, labels ^ label_mask, pack(bit) ^ packed_flips[0]]
        other = dealing.exchange(*own)
    excess = dealing.share(lambda: flips[0] * masks[1] + flips[1] * masks[0], numbers.shape)
    flip_mask = dealing.share_xor(lambda: (flips[0] ^ flips[1]) * label_mask, labels.shape, word)
    if dealing.is_dealer:
        return np.zeros_like(numbers), np.zeros_like(labels)

    flipped = unpack(own[2] ^ other[2], bit.shape)
    flip_numbers = flips[0] * (numbers + other[0]) - excess
    flip_labels = flips[0] * (own[1] ^ other[1]) ^ flip_mask
    return _unflipped(flipped, numbers, flip_numbers), flip_labels ^ flipped * labels


def keep_where_all(
    dealing: Dealing, wires: Unsigned, numbers: Words, labels: Unsigned
) -> tuple[Words, Unsigned]:
    """`Engine.keep_where_all`. For few values, the AND's last gate is part of keeping."""
    lanes, shape = pack_wires(wires), wires.shape[1:]
    inputs = len(wires) if len(wires) <= WIDEST_GATE else math.ceil(len(wires) / WIDEST_GATE)
    entry_bytes = numbers.nbytes + numbers[:1].nbytes + labels.nbytes + labels[:1].nbytes
    if len(wires) == 1 or inputs > WIDEST_GATE or entry_bytes << inputs > dealing.round_bytes:
        return keep(dealing, unpack(all_set(dealing, lanes)[0], shape), numbers, labels)
    if inputs < len(wires):
        # The last gates repeat a wire, which changes nothing.
        members = np.minimum(np.arange(math.ceil(len(wires) / inputs) * inputs), len(wires) - 1)
        by_gate = lanes[members].reshape(len(members) // inputs, inputs * lanes.shape[1])
        lanes = all_set(dealing, by_gate).reshape(inputs, lanes.shape[1])
    count = math.prod(shape)
    flat = numbers.reshape(len(numbers), count), labels.reshape(len(labels), count)
    kept_numbers, kept_labels = _keep_by_table(dealing, lanes, *flat)
    return kept_numbers.reshape(numbers.shape), kept_labels.reshape(labels.shape)


def _keep_by_table(
    dealing: Dealing, wires: Lanes, numbers: Words, labels: Unsigned
) -> tuple[Words, Unsigned]:
    """One round, in which the wires and the (fields, count) values are opened under masks.

    For each pattern that the wires could open as, the dealer shares whether all are then set, and
    that bit's products with the values' masks. The holders use only those of the real pattern.
    """
    word, count, patterns = labels.dtype.type, numbers.shape[1], np.arange(1 << len(wires))
    flips = dealing.random_xor(wires.shape, np.uint8)
    number_mask, label_mask = dealing.random(numbers.shape), dealing.random_xor(labels.shape, word)
    if not dealing.sits_out():
        own = [numbers + number_mask, labels ^ label_mask, wires ^ flips]
        other = dealing.exchange(*own)

    def table(masks: Unsigned) -> Unsigned:
        is_set = patterns[::-1, None] == numbers_of(flips, count)
        return np.asarray(np.concatenate([np.ones_like(masks[:1]), masks])[:, None] * is_set)

    def shape(masks: Unsigned) -> tuple[int, int, int]:
        return len(masks) and 1 + len(masks), len(patterns), count

    for_numbers = dealing.share(lambda: table(number_mask), shape(number_mask))
    for_labels = dealing.share_xor(lambda: table(label_mask), shape(label_mask), word)
    if dealing.is_dealer:
        return np.zeros_like(numbers), np.zeros_like(labels)
    opened = slice(None), numbers_of(own[2] ^ other[2], count), np.arange(count)
    for_numbers, for_labels = for_numbers[opened], for_labels[opened]
    return (
        for_numbers[:1] * (own[0] + other[0]) - for_numbers[1:],
        (for_labels[:1] & 1) * (own[1] ^ other[1]) ^ for_labels[1:],
    )


def as_number(dealing: Dealing, bit: Unsigned, shift: int = 0) -> Words:
    """Additive shares of bit * 2**shift. One round."""
    flip = dealing.random_xor((byte_count(bit.size),), np.uint8)
    if not dealing.sits_out():
        own = pack(bit) ^ flip
        flipped = unpack(own ^ dealing.exchange(own)[0], bit.shape)
    number = dealing.share(
        lambda: unpack(flip, bit.shape).astype(np.uint64) << np.uint64(shift), bit.shape, shift
    )
    if dealing.is_dealer:
        return np.zeros(bit.shape, np.uint64)
    return _unflipped(flipped, np.uint64(dealing.is_first << shift), number)


def sign_of(bits: Unsigned) -> Words:
    """-1 for a bit that is set, and otherwise 1."""
    return (1 - 2 * bits.view(np.int8)).astype(np.uint64)


def _unflipped(flipped: Unsigned, numbers: Words | np.uint64, times_flip: Words) -> Words:
    # This is `np.where`, which would be slow on bits that follow no pattern.
    return np.asarray(times_flip + flipped * (numbers - times_flip - times_flip))

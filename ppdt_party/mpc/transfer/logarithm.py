"""p * log2(p) for any shared fraction.

The function bends most near 0. So a small p is first multiplied by 2**e, and then
f(p) = f(p * 2**e) / 2**e - e * p. The scaled value's top 11 bits pick a quadratic in the rest.
"""

from functools import cache

import numpy as np

from ppdt_party.mpc.sharing.engine import RESULT_BITS, UNIT_BITS
from ppdt_party.mpc.sharing.words import Unsigned, Words, fixed, shifted_down
from ppdt_party.mpc.transfer.adders import bits_of, running_ands, wires_of, words_of
from ppdt_party.mpc.transfer.arithmetic import truncate, widen_signed
from ppdt_party.mpc.transfer.gates import bit_at
from ppdt_party.mpc.transfer.lookup import look_up
from ppdt_party.mpc.transfer.products import Bits, Pair

_POINT_BITS, _INDEX_BITS = 33, 11
_REST_BITS = _POINT_BITS - _INDEX_BITS
_BEND_BITS = 12  # of the rest, which are enough for the term of the square
_EXPONENTS = ((0, 5), (5, 13), (13, 16))  # each step from one scale to the next
_VALUE_BITS = 34  # fraction bits of the quadratics
_CHANGE_BITS = 29  # hold f's change within a segment, and are all that the shifts below leave
_AT_ONCE = 1 << 17


def p_log_p(pair: Pair, p: Words) -> Words:
    """`Engine.p_log_p`, for a flat array."""
    parts = (_p_log_p(pair, p[first : first + _AT_ONCE]) for first in range(0, len(p), _AT_ONCE))
    return np.concatenate([p[:0], *parts])


def _p_log_p(pair: Pair, p: Words) -> Words:
    rounded = shifted_down(p, UNIT_BITS - _POINT_BITS, first=pair.is_first)
    bits = wires_of(bits_of(pair, rounded, 0, _POINT_BITS), _POINT_BITS)
    highs = [high for _, high in _EXPONENTS]
    clear = words_of(bits[::-1][: highs[-1]] ^ np.uint8(pair.is_first))
    all_clear = running_ands(pair, clear, highs[-1])
    steps = np.concatenate([bit_at(all_clear, high - 1) for high in highs])
    # Each step is taken only if those before it are. The bits that come round are then 0.
    moves = [np.roll(bits, low, axis=0) ^ np.roll(bits, high, axis=0) for low, high in _EXPONENTS]
    moved = pair.keep_xor(steps, np.ascontiguousarray(np.hstack(moves).T).view(np.bool_))
    bits ^= np.bitwise_xor.reduce(moved.view(np.uint8).reshape(len(highs), len(p), -1)).T

    scaled = _quadratic(pair, bits)
    spare = UNIT_BITS - _VALUE_BITS

    def at_scale(exponent: int) -> Words:
        return (scaled << np.uint64(spare - exponent)) - p * np.uint64(exponent)

    changes = np.concatenate([at_scale(high) - at_scale(low) for low, high in _EXPONENTS])
    taken = pair.keep(steps, changes[:, None]).reshape(len(highs), -1)
    return truncate(pair, at_scale(0) + taken.sum(axis=0), UNIT_BITS - RESULT_BITS)


def _quadratic(pair: Pair, bits: Bits) -> Words:
    """a + t * (b + t * c), where t is the rest as a fraction of its segment."""
    rest, index = bits[:_REST_BITS], list(bits[_REST_BITS:, None])
    a, b, c = look_up(pair, _quadratics()[None], index)[0].T
    # In units of half the last bit that counts here. That half stands for the lower bits.
    multiples = c << np.arange(1, _BEND_BITS + 1, dtype=np.uint64)[:, None]
    slope = (b << np.uint64(_BEND_BITS + 1)) + c + _picked(pair, rest[-_BEND_BITS:], multiples)
    drops = range(_REST_BITS + _BEND_BITS + 1, _BEND_BITS + 1, -1)
    parts = np.array([shifted_down(slope, drop, first=pair.is_first) for drop in drops], np.uint32)
    return np.asarray(a + widen_signed(pair, _picked(pair, rest, parts), _CHANGE_BITS))


def _picked(pair: Pair, bits: Bits, terms: Unsigned) -> Unsigned:
    kept = pair.keep(bits.reshape(-1), terms.reshape(-1, 1))
    return np.asarray(kept.reshape(terms.shape).sum(axis=0, dtype=terms.dtype))


@cache
def _quadratics() -> Words:
    """Through each segment's Chebyshev nodes; the first, through 0.

    Two machines may round a rare entry differently. Each can move a result by 2**-_VALUE_BITS.
    """
    nodes = np.tile((1 - np.cos(np.pi * np.array([1, 3, 5]) / 6)) / 2, (1 << _INDEX_BITS, 1))
    nodes[0] = 0, 0.2, 0.8
    p = (nodes + np.arange(len(nodes))[:, None]) / len(nodes)
    values = p * np.log2(p, where=p > 0, out=np.zeros_like(p))
    found = np.linalg.solve(nodes[..., None] ** np.arange(3), values[..., None])
    return fixed(found[..., 0], _VALUE_BITS)

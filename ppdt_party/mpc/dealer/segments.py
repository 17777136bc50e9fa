"""Finding which of 256 segments of [0, 1) a shared number lies in.

Each octave [2**-(k+1), 2**-k) is cut into equal segments, so a segment's number is the position
of the top bit followed by the next few bits. The counts are the fewest with which a cubic gives
p * log2(p) to about 2**-30; from `LINEAR_OCTAVE` on, a line has to do.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ppdt_party.mpc.dealer.arithmetic import Masked, truncate
from ppdt_party.mpc.dealer.boolean import first_set
from ppdt_party.mpc.dealer.comparison import decompose
from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.dealer.gates import Circuit, Formula, Gate
from ppdt_party.mpc.sharing.engine import UNIT_BITS
from ppdt_party.mpc.sharing.words import Lanes, Words

POINT_BITS = 32  # fraction bits that are kept of an input
LINEAR_OCTAVE = 22
_INDEX_BITS = 8
_BITS_AFTER_TOP = [5] * 3 + [4] * 4 + [3] * 4 + [2] * 4 + [1] * 4 + [0] * 3 + [2, 2, 1, 1, 0, 0]
_OCTAVES = len(_BITS_AFTER_TOP)  # No segment's number depends on a bit below these.


@dataclass(frozen=True)
class Segment:
    octave: int
    low: float
    high: float


def _lay_out() -> tuple[list[Segment], list[int]]:
    """The segments in order of number, and the number of each octave's first."""
    segments: list[Segment] = []
    firsts = [0] * len(_BITS_AFTER_TOP)
    # Longest runs first, so that each starts at a multiple of its length.
    for octave, bits in sorted(enumerate(_BITS_AFTER_TOP), key=lambda pair: -pair[1]):
        firsts[octave] = len(segments)
        start, width = 2.0 ** -(octave + 1), 2.0 ** -(octave + 1 + bits)
        ends = [start + width * step for step in range(2**bits + 1)]
        segments += [Segment(octave, ends[step], ends[step + 1]) for step in range(2**bits)]
    rest = Segment(len(firsts), 0, 2.0 ** -len(firsts))
    return [*segments, rest], [*firsts, len(segments)]


SEGMENTS, _FIRSTS = _lay_out()


def locate(dealing: Dealing, p: Words) -> tuple[Masked, Lanes]:
    """p rounded to POINT_BITS, and the bits of its segment's number. At most eleven rounds.

    `p` is flat, has UNIT_BITS fraction bits, and lies in [0, 1 - 2**-POINT_BITS].
    """
    point = truncate(dealing, p, UNIT_BITS - POINT_BITS, signed=False)
    bits = decompose(dealing, point.opened, point.mask, range(POINT_BITS - _OCTAVES, POINT_BITS))
    from_top = bits[::-1]
    in_octave = first_set(dealing, from_top)
    return point, _numbering().evaluate(dealing, np.concatenate([in_octave, from_top]))


@cache
def _numbering() -> Circuit:
    """A segment's number is that of its octave's first, and the bits after the top one."""

    def lay_out(wires: list[Formula], _: Gate) -> list[Formula]:
        in_octave, from_top = wires[: len(_FIRSTS)], wires[len(_FIRSTS) :]
        index = [Formula()] * _INDEX_BITS
        for octave, (first, after_top) in enumerate(
            zip(_FIRSTS, [*_BITS_AFTER_TOP, 0], strict=True)
        ):
            for place in range(_INDEX_BITS):
                if place < after_top:
                    index[place] ^= in_octave[octave] & from_top[octave + after_top - place]
                elif first >> place & 1:
                    index[place] ^= in_octave[octave]
        return index

    return Circuit(len(_FIRSTS) + _OCTAVES, lay_out)

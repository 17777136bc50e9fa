"""p * log2(p) for shared fractions.

Source: looking up a piecewise polynomial is as in Storrier, Vadapalli, Lyons and Henry, "Grotto"
(CCS 2023). The segments and the way of finding one are our own.
"""

from ppdt_party.mpc.dealer.arithmetic import mask, multiply, quotient, scale, truncate
from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.dealer.log_tables import (
    A0_BITS,
    A1_BITS,
    A2_BITS,
    INNER_BITS,
    cubics,
)
from ppdt_party.mpc.dealer.lookup import signed_rows
from ppdt_party.mpc.dealer.segments import POINT_BITS, locate
from ppdt_party.mpc.dealer.selection import sign_of
from ppdt_party.mpc.sharing.engine import RESULT_BITS
from ppdt_party.mpc.sharing.words import Words


def p_log_p(dealing: Dealing, p: Words) -> Words:
    """`Engine.p_log_p`, by a cubic for each of 256 segments. At most 17 rounds."""
    point, segment = locate(dealing, p.reshape(-1))
    (a0, a1, a2, a3), is_negated = signed_rows(dealing, cubics(), segment, p.size)
    inner = a2 + multiply(dealing, point, mask(dealing, a3))
    inner = multiply(dealing, point, truncate(dealing, inner, A2_BITS - INNER_BITS))
    slope = a1 + quotient(dealing, inner, INNER_BITS + POINT_BITS - A1_BITS)
    signed = a0 + multiply(dealing, point, mask(dealing, slope))
    sign = dealing.share(lambda: sign_of(is_negated), signed.shape)
    return scale(dealing, sign, signed, A0_BITS - RESULT_BITS).reshape(p.shape)

"""The floor's rule for horizontal groups of rows, on shares. See ppdt_core/learning/floor.py."""

from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.shares import Shares, XorShares


@computation
def floor_bits(engine: Engine, sums: Shares, floor: int) -> tuple[XorShares, XorShares]:
    """Whether each group [keeps_floor], and whether it [is_spread].

    Gives: the holders, [sums] of the owners' `floor_terms`. Learns: nobody anything.

    1. Compare [counted] with twice the floor and with 0, and [parties_with_few] with 0.
    2. A group keeps the floor if it is spread, or has rows and no party with only a few.
    """
    counted, parties_with_few = sums[:1], sums[1:]
    differences = [
        engine.constant(2 * floor - 1) - counted,
        -counted,
        parties_with_few - engine.constant(1),
    ]
    bits = (floor * max(len(engine.owners), 2)).bit_length()
    is_spread, has_rows, none_has_few = engine.is_negative(Shares.concatenate(differences), bits)
    is_one_partys = engine.all_of([engine.negated(is_spread), has_rows, none_has_few])
    return is_spread ^ is_one_partys, is_spread

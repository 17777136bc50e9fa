"""What boosting works out once, from the totals of the rows' classes or outcomes."""

from ppdt_core.learning.boosting import public_tables
from ppdt_core.learning.boosting.arithmetic import MEAN_STEPS, UNIT_BITS, Arithmetic
from ppdt_core.model.links import LinkFunction
from ppdt_party.boosting.division import divided, reciprocals_of
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import entries_at, float_codes, rounded_down, rounded_off
from ppdt_party.mpc.sharing.shares import Shares


@computation
def class_weights(engine: Engine, arithmetic: Arithmetic, totals: Shares) -> Shares:
    """As `formulas.class_weights`."""
    shortened = rounded_down(engine, totals << UNIT_BITS, arithmetic.class_total_shift)
    shortened += engine.constant(1)
    whole = shortened[None].sum(axis=1)
    return divided(engine, whole, shortened, public_tables.class_divisor(len(totals)))


@computation
def baselines(engine: Engine, arithmetic: Arithmetic, totals: Shares) -> Shares:
    """As `formulas.baselines`."""
    if arithmetic.is_regression:
        return _mean_outcome(engine, arithmetic, totals[:1], totals[1:])
    form = public_tables.total_format(arithmetic)
    with_whole = Shares.concatenate([totals, totals[None].sum(axis=1)])
    codes = float_codes(engine, with_whole * public_tables.TOTAL_SCALE + engine.constant(1), form)
    logarithms = entries_at(engine, public_tables.logarithms(form), codes)
    if arithmetic.link is LinkFunction.LOGISTIC:
        return logarithms[1:2] - logarithms[:1]
    return logarithms[:-1] - logarithms[-1:]


def _mean_outcome(
    engine: Engine, arithmetic: Arithmetic, weight: Shares, weighted_sum: Shares
) -> Shares:
    divisor, dropped = public_tables.mean_divisor(arithmetic), arithmetic.dropped_bits
    shortened = rounded_down(engine, weight << UNIT_BITS, dropped) + engine.constant(1)
    reciprocal = reciprocals_of(engine, shortened, divisor)
    mean = Shares.zeros(1)
    for _ in range(MEAN_STEPS):
        left_over = rounded_down(engine, weighted_sum - engine.multiply(mean, weight), dropped)
        mean += rounded_off(engine, engine.multiply(left_over, reciprocal), divisor.shift)
    return mean

"""SQL for boosting's whole numbers, which must be those of `targets_of` and `formulas.gradients`.

Every term is a 64-bit integer, and the widths of `Arithmetic` keep it from overflowing. No term is
divided, and no negative one is shifted, since engines do not agree on how those round.
"""

import math
from collections.abc import Sequence

from ppdt_core.floats import FloatFormat
from ppdt_core.learning.boosting import public_tables
from ppdt_core.learning.boosting.arithmetic import CLASS_WEIGHT_BITS, ONE, UNIT_BITS, Arithmetic
from ppdt_core.learning.boosting.formulas import Numbers
from ppdt_core.model.links import LinkFunction
from ppdt_party.site.in_place.database import Database
from ppdt_party.site.in_place.sql import choice, double, search, total
from ppdt_party.site.in_place.stages import Stages


def whole(term: object) -> str:
    return f"CAST({term} AS BIGINT)"


def of_own_tree(terms: Sequence[str]) -> str:
    """`terms` has one for each of a round's trees."""
    return search("tree", range(len(terms) - 1), terms)


def target(arithmetic: Arithmetic, outcome_exponent: int) -> str:
    """Of the class or the outcome `y`. To multiply a double by a power of 2 is exact."""
    if not arithmetic.is_regression:
        return whole("y")
    return whole(f"FLOOR(y * {double(math.ldexp(arithmetic.outcome_range, -outcome_exponent))})")


def weight(db: Database, arithmetic: Arithmetic, given: str, by_class: Numbers | None) -> str:
    """Of the `given` weight, and of the weight of the class `y`."""
    scale = math.ldexp(1, arithmetic.weight_bits - (arithmetic.weight_exponent or 0))
    own = whole(f"CEIL({given} * {double(scale)})")
    if by_class is None:
        return own
    return _rounded_off(f"{own} * {_entry(db, by_class, whole('y'))}", CLASS_WEIGHT_BITS)


def with_gradients(rows: Stages, arithmetic: Arithmetic, scores: Sequence[str]) -> Stages:
    """Adds `g` and `h`, as for a row that weighs 1. The `rows` must keep their `target`.

    With several scores, each row is copied for each `tree` of the round.
    """
    if arithmetic.link is LinkFunction.SOFTMAX:
        return _softmax(rows, scores)
    (score,) = scores
    if arithmetic.is_regression:
        bound = arithmetic.outcome_range
        return rows.then(g=f"GREATEST(LEAST({score}, {bound}), {-bound}) - target", h=whole(ONE))

    # The steps of a negative score count from -1 downwards.
    scaled = f"score * {public_tables.STEP_FACTOR}"
    step = _step(choice("score < 0", f"-1 - {scaled}", scaled))
    smaller, hessian = (_entry(rows.db, each, "step") for each in public_tables.logistic())
    rows = rows.then(score=score).then("score", step=step).then("score", smaller=smaller, h=hessian)
    probability = choice("score < 0", "smaller", f"{ONE} - smaller")
    return rows.then("h", g=f"{probability} - {ONE} * target")


def _softmax(rows: Stages, scores: Sequence[str]) -> Stages:
    db, divisor = rows.db, public_tables.softmax_divisor(len(scores))
    # These stand in turn for each class's score, its odds and its probability.
    names = [f"v{number}" for number in range(len(scores))]

    def each(template: str) -> dict[str, str]:
        return {name: template.replace("?", name) for name in names}

    rows = rows.then(**dict(zip(names, scores, strict=True)))
    rows = rows.then(*names, top=f"GREATEST({', '.join(names)})")
    behind = _step(f"(top - ?) * {public_tables.STEP_FACTOR}")
    rows = rows.then(**each(_entry(db, public_tables.exponentials(), behind)))
    rows = rows.then(*names, odds=f"({total(names)} >> {divisor.format.low})")
    rows = rows.then(*names, reciprocal=_entry(db, divisor.entries, _code("odds", divisor.format)))
    rows = rows.then(**each(_rounded_off("? * reciprocal", divisor.shift)))
    rows = rows.then(*names, together=total(names)).copied(len(names), "tree")
    return rows.then("together", own=of_own_tree(names)).then(
        g=f"own - {choice('target = tree', 'together', 0)}",
        h=f"((own * (together - own)) >> {UNIT_BITS - 1}) + 1",
    )


def _step(scaled: str) -> str:
    return f"LEAST(({scaled}) >> {public_tables.STEP_SHIFT}, {(1 << public_tables.STEP_BITS) - 1})"


def _code(kept: str, form: FloatFormat) -> str:
    """As `form.codes`, of a number that has lost its low bits."""
    shifts = range(form.octaves - 1)
    largest = [(2 << form.mantissa + shift) - 1 for shift in shifts[:-1]]
    codes = [f"{shift << form.mantissa} + ({kept} >> {shift})" for shift in shifts]
    return search(kept, largest, codes)


def _entry(db: Database, entries: Numbers, place: str) -> str:
    return whole(db.entry_of.format(",".join(map(str, entries.tolist())), f"({place}) + 1"))


def _rounded_off(term: str, bits: int) -> str:
    return f"(({term} + {1 << bits >> 1}) >> {bits})"

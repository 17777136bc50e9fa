"""What a description opens, rebuilt from its figures."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ppdt_core.learning.round_cuts import STEPS, grid_for
from ppdt_core.metrics.description import Group, Layout, Numbers, Variable
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.describing.summaries import FIGURE_DIGITS, LEAST_EXPONENT, SCALE_DIGITS
from tests.support.simulator import schema_steps


def owners_part(found, owner):
    """The joint groups' rows and numeric figures, and its own site's. It has no other count."""

    def bare(group):
        columns = {
            name: replace(each, missing=None if each.missing is None else 0)
            for name, each in group.columns.items()
            if isinstance(each, Numbers)
        }
        return Group(group.rows, columns)

    by_class = {name: bare(group) for name, group in found.by_class.items()}
    by_site = {name: bare(group) for name, group in found.by_site.items() if name == owner}
    return replace(found, pooled=bare(found.pooled), by_class=by_class, by_site=by_site)


def to_party(known):
    if not known.is_owner:
        return
    found = known.result.printed
    yield from schema_steps.checking(known)
    yield [[True]]  # The tables have not been described before.
    yield [[False]]  # No label looks like a quantity or, in a regression, lacks numbers.
    yield from schema_steps.pooling_values(known, with_numbers=False)
    groups = [found.pooled, *found.by_class.values()]
    allowed = np.stack([_allowed(group) for group in groups], axis=-1)
    yield [[_coded(group.rows) for group in groups], allowed.tolist()]

    pairs = [(each, found.columns[name]) for g in groups for name, each in g.columns.items()]
    paths = [[_path(q) for q in each.quartiles or (0, 0, 0)] for each, _ in pairs]
    for step in range(STEPS):
        yield [[[path[step] for path in three] for three in paths]]
    sought = [_sought(*pair) for pair in pairs]
    for place, digits in enumerate((SCALE_DIGITS, FIGURE_DIGITS, FIGURE_DIGITS)):
        for shift in range(2 * digits - 2, -1, -2):
            yield [[[each[place] >> shift & 3 >= d for d in (1, 2, 3)] for each in sought]]
    for group in found.by_site.values():
        yield [_allowed(group).tolist()]


def _allowed(group):
    """Every group of these tests has enough rows for quartiles."""
    return np.array(
        [
            (bool(c.quartiles), c.mean is not None, c.mean is not None and c.missing is None)
            for c in group.columns.values()
        ],
        int,
    ).T


def _path(quartile):
    """At each step, whether the lower half is entered, and whether the upper is."""
    start, end, steps = -math.inf, math.inf, []
    while (candidate := grid_for(dates=False)(start, end)) != quartile:
        steps.append([quartile < candidate, quartile > candidate])
        start, end = (start, candidate) if quartile < candidate else (candidate, end)
    return steps + [[False, False]] * (STEPS - len(steps))


def _sought(column, pooled):
    """The whole numbers that the three searches end at."""
    if column.mean is None:
        return 0, 0, 0
    step, centre = Fraction(column.step), Fraction((column.quartiles or pooled.quartiles)[1])
    lowest = (centre - Fraction(2) ** column.scale_exponent) // step
    mean, sd = (round(Fraction(each) / step) for each in (column.mean, column.sd))
    return column.scale_exponent - LEAST_EXPONENT, mean - lowest, sd


def to_miner(known):
    found, first = known.result.printed, known.public.roles.holders[0]
    variables = [
        Variable(name=name, kind="numeric")
        if isinstance(each, Numbers)
        else Variable(name=name, kind="nominal", categories=tuple(each.counts))
        for name, each in found.columns.items()
    ]
    yield f"cohort.layout from {first}", list(Layout(columns=variables).model_dump_json())
    yield "cohort.counts", [_coded(n) for each in found.groups() for n in _slots(each.group)]
    joint = [found.pooled, *found.by_class.values()]
    yield f"cohort.summaries from {first}", [each for g in joint for each in _summaries(g)]
    for site, group in found.by_site.items():
        yield f"cohort.own_summaries from {site}", list(_summaries(group))


def _coded(count):
    return 0 if count is None else count + 1


def _slots(group):
    yield group.rows
    for column in group.columns.values():
        yield column.missing
        if isinstance(column, Numbers):
            yield None if None in (column.missing, group.rows) else group.rows - column.missing
        else:
            yield from (column.other, *reversed(column.counts.values()))


def _summaries(group):
    for each in group.columns.values():
        if isinstance(each, Numbers):
            moments = () if each.mean is None else (each.mean, each.sd, each.step)
            yield wire.Summary(
                quartiles=each.quartiles, moments=moments, scale_exponent=each.scale_exponent
            )

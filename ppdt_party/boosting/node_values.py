"""Each node's value and gain, from its shared sums. See `formulas.node_values` and `node_gains`."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting import public_tables
from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.model.shape import children_of
from ppdt_party.boosting.division import reciprocals_of_nodes
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.exact import clipped, rounded_down, rounded_off
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares

Shapes = tuple[tuple[int, ...], ...]  # each tree's numbers of branches, level by level
_VALUE_BITS = 35  # a row's gradient over its Hessian is below 2**15, and so is the unit of a value


class Level(NamedTuple):
    """The tests at one depth of several trees, whose nodes are numbered one tree after another."""

    parents: NDArray[np.intp]
    children: NDArray[np.intp]  # (2, tests): left and right


@lru_cache(maxsize=8)  # An open session asks about the same shapes for every batch.
def levels_of(shapes: Shapes) -> tuple[Level, ...]:
    by_depth: dict[int, list[tuple[int, int, int]]] = {}
    root = 0
    for shape in shapes:
        depths = [0]
        for node, children in enumerate(children_of(shape)):
            depths += [depths[node] + 1] * len(children)
            if children:
                family = root + node, root + children[0], root + children[1]
                by_depth.setdefault(depths[node], []).append(family)
        root += len(shape)
    families = [np.array(by_depth[depth], np.intp).T for depth in sorted(by_depth)]
    return tuple(Level(each[0], each[1:]) for each in families)


@computation
def values_and_covers(
    engine: Engine,
    arithmetic: Arithmetic,
    shapes: Shapes,
    sums: Shares,
    directions: XorShares | None,
) -> tuple[Shares, Shares]:
    """What each node would add as a leaf, and its sum of Hessians.

    Gives: the holders, shares of the (statistics, nodes) sums, and under --monotone of (2, nodes)
    bits: whether the score may only rise at a node's test, and whether it may only fall.
    Learns: nobody anything.
    """
    divisor, dropped = public_tables.leaf_divisor(arithmetic), arithmetic.dropped_bits
    shortened, reciprocals = engine.side_by_side(
        lambda: rounded_down(engine, sums[:2], dropped),
        lambda: reciprocals_of_nodes(
            engine, divisor.entries, divisor.format, sums[1], dropped, arithmetic.regulariser
        ),
    )
    gradients, covers = shortened
    products = engine.multiply(-gradients, reciprocals)
    values = _rounded_within(engine, products, divisor.shift, arithmetic.largest_leaf)
    if directions is None:
        return values, covers

    upper = engine.constant(np.full(len(values), arithmetic.largest_leaf))
    lower = -upper
    for parents, children in levels_of(shapes):
        low, high = lower[parents], upper[parents]
        within = clipped(engine, values[children], low, high, _VALUE_BITS)
        middle = rounded_down(engine, within.sum(axis=0), 1)
        # Each of these is (2, tests): for a score that may only rise, and one that may only fall.
        raised, lowered = keep_numbers(engine, directions[:, parents], middle - low, middle - high)
        lower[children], upper[children] = low + raised[::-1], high + lowered
        values[children] = clipped(engine, within, lower[children], upper[children], _VALUE_BITS)
    return values, covers


def _rounded_within(engine: Engine, x: Shares, drop: int, bound: int) -> Shares:
    """`rounded_off`, and clipped at `bound` either way. The comparisons need not wait for it.

    They ignore the dropped bits, which matter only for an x that is rounded to the bound anyway.
    """
    x += engine.constant(1 << drop >> 1)
    # No x reaches 2**62, so a bound beyond that may as well lie there.
    above, below = (engine.constant(min(each << drop, 1 << 62)) for each in (bound, bound - 1))
    rounded, is_beyond = engine.side_by_side(
        lambda: rounded_down(engine, x, drop),
        lambda: engine.is_negative(Shares.stack([above - x, x + below]), drop=drop),
    )
    (changes,) = keep_numbers(engine, is_beyond, engine.constant([[bound], [-bound]]) - rounded)
    return rounded + changes.sum(axis=0)


@computation
def gains(
    engine: Engine, arithmetic: Arithmetic, shapes: Shapes, values: Shares, covers: Shares
) -> Shares:
    """Each test's gain, and 0 at a leaf. Gives: the holders, shares. Learns: nobody anything."""
    found = Shares.zeros(len(values))
    if not (levels := levels_of(shapes)):
        return found
    parents = np.concatenate([level.parents for level in levels])
    children = np.concatenate([level.children for level in levels], axis=1)
    regulariser = engine.constant(np.full((1, len(parents)), arithmetic.regulariser))
    changes = Shares.concatenate([values[children] - values[parents], values[None, parents]])
    weights = Shares.concatenate([covers[children] + regulariser, -regulariser])
    products = rounded_off(engine, engine.multiply(weights, changes), arithmetic.gain_shift)
    found[parents] = engine.multiply(products, changes).sum(axis=0)
    return found

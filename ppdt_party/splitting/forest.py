"""What boosted trees add to each row's scores, on shares: nobody learns a path or a leaf."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.boosting.arithmetic import UNIT_BITS as SCORE_BITS  # TRANSITION
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.model.forest import Nodes
from ppdt_core.model.shape import children_of
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.shares import Octets, Shares, XorShares
from ppdt_party.mpc.sharing.words import Words, fixed
from ppdt_party.splitting.layout import Layout

_BITS_AT_ONCE = 1 << 24  # nodes times rows
_LEAVES_AT_ONCE = 1 << 20  # trees times rows


def forest_scores(
    engine: Engine,
    trees: Sequence[Nodes],
    rounds: int,
    rows: int,
    in_steps: Callable[[int], Iterator[tuple[slice, XorShares]]],
) -> Shares:
    """(scored classes, rows) shares of the sums of the leaves that the rows reach.

    Gives: the holders, the leaves' scores, and [outcomes] of the tests. `in_steps` yields those
    for a given number of rows at a time. Every party that takes part in `in_steps` calls this.
    Learns: nobody anything. A party that computes may learn the shapes.

    1. From [outcomes], `reached_nodes` finds which leaf of each tree a row reaches.
    2. The [number] of that leaf looks its score up.
    3. The trees' scores are added up for each class.
    """
    shapes = shapes_of(trees)
    most_leaves = max(shape.count(0) for shape in shapes)
    leaves = np.zeros((len(trees), 1 << (most_leaves - 1).bit_length()))
    for values, tree in zip(leaves, trees, strict=True):
        scores = [node.score or 0.0 for node in tree if not node.branches]
        values[: len(scores)] = scores
    total = Shares.zeros(len(trees) // rounds, rows)
    step = max(1, min(_BITS_AT_ONCE // sum(map(len, shapes)), _LEAVES_AT_ONCE // len(trees)))
    for block, outcomes in in_steps(step):
        added = engine.among_holders(
            partial(_leaf_scores, engine, shapes, outcomes, fixed(leaves, SCORE_BITS))
        )
        if added is not None:
            total[:, block] = added.reshape(rounds, -1, outcomes.shape[1]).sum(axis=0)
    return total


def shapes_of(trees: Sequence[Nodes]) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(node.branches for node in tree) for tree in trees)


def shared_outcomes(
    engine: Engine,
    trees: Sequence[Nodes],
    rows: int,
    goes_left: Callable[[slice], Sequence[NDArray[np.bool_]]],
    step: int,
) -> Iterator[tuple[slice, XorShares]]:
    """Every owner calls this. For `step` rows at a time, it yields (tests, rows) [outcomes].

    Gives: each owner, whether each of those rows `goes_left` at each of its own tests, in order.
    Learns: nobody anything.
    """
    parties = np.array([node.party for tree in trees for node in tree if node.branches], object)
    for first in range(0, rows, step):
        block = slice(first, first + step)
        count = min(step, rows - first)
        outcomes = XorShares.zeros(len(parties), count, word=np.uint8)
        for party in engine.owners:
            tests = np.flatnonzero(parties == party)
            if len(tests):
                own = np.array(goes_left(block)) if party == engine.link.me else None
                outcomes[tests] = engine.share_bits(party, (len(tests), count), own)
        yield block, outcomes


def outcomes_of_bins(
    layout: Layout, one_hots: Octets, tests: Sequence[TwoWay], step: int
) -> Iterator[tuple[slice, XorShares]]:
    """As `shared_outcomes`, for rows that no owner could point to. Only the holders call it."""
    for block in (slice(first, first + step) for first in range(0, len(one_hots), step)):
        outcomes = XorShares.zeros(len(tests), len(one_hots[block]), word=np.uint8)
        for number, test in enumerate(tests):
            outcomes[number] = left_of(layout, one_hots, test, block).parity()
        yield block, outcomes


def left_of(
    layout: Layout, one_hots: Octets, test: TwoWay, rows: NDArray[np.intp] | slice
) -> Octets:
    """Shares of 1 for each row that goes left, and 0 for the others."""
    start, bins = layout.starts[test.column], layout.bins[test.column]
    left = one_hots[rows, start + test.start : start + test.stop].row_sums()
    return left + one_hots[rows, start + bins] if test.missing_left else left


@computation
def reached_nodes(
    engine: Engine, shapes: tuple[tuple[int, ...], ...], outcomes: XorShares
) -> XorShares:
    """(nodes, rows) bits: whether each row reaches each node, of all the trees in turn.

    A row reaches a left child if it reaches the parent AND goes left there. It reaches the right
    child if it reaches the parent but not the left child. Each depth takes one round.
    """
    sizes = np.array(list(map(len, shapes)))
    roots = sizes.cumsum() - sizes
    levels: dict[int, list[tuple[int, int, int]]] = {}  # by depth: (node, its test, its left child)
    tests = 0
    for root, shape in zip(roots.tolist(), shapes, strict=True):
        depths = [0]
        for node, children in enumerate(children_of(shape)):
            depths += [depths[node] + 1] * len(children)
            if children:
                levels.setdefault(depths[node], []).append((root + node, tests, root + children[0]))
                tests += 1
    reached = XorShares.zeros(sizes.sum(), outcomes.shape[1], word=np.uint8)
    reached[roots] = engine.constant_xor(np.ones(1, np.uint8))
    for depth in sorted(levels):
        parent, test, left = np.array(levels[depth]).T
        if depth == 0:
            reached[left] = outcomes[test]
        else:
            reached[left] = engine.all_of([reached[parent], outcomes[test]])
        reached[left + 1] = reached[parent] ^ reached[left]
    return reached


@computation
def _leaf_scores(
    engine: Engine, shapes: tuple[tuple[int, ...], ...], outcomes: XorShares, leaves: Words
) -> Shares:
    """(trees, rows) shares of the score of the leaf that each row reaches."""
    reached = reached_nodes(engine, shapes, outcomes)
    sizes = np.array(list(map(len, shapes)))
    # Each leaf has its number within its tree, and any other node has 0. A row reaches one leaf
    # of a tree, so the XOR over the nodes that it reaches is that leaf's number.
    is_leaf = [np.array(shape) == 0 for shape in shapes]
    numbers = np.concatenate([np.where(each, each.cumsum() - 1, 0) for each in is_leaf])
    number = reached.choose(numbers.astype(np.uint8)[:, None]).group_xors(sizes)
    return engine.look_up(leaves, number)

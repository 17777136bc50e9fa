"""Vertical data: the holders take shared rows through one tree, and tally them.

The rows come as [bits]. Each test in turn has one for each of its branches but the last and then,
if the tree divides rows, one for a missing value. At most one of a test's bits is set.

Gives: the class owner, numbers of the leaves and branches. The holders, shares.
Learns: nobody anything. Every row takes the same work at every node, whether or not it gets there,
so a dealer learns only the tree's shape and the numbers of rows and classes.

The work grows with the nodes times the rows. If rows stay whole, one AND for each branch and row
finds each row's leaf, and point functions count the rows by leaf and class. If the tree divides
rows, the holders mix the leaves' probabilities from the leaves up. That takes a product for each
branch and row, so a large tree is slow without a dealer.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ppdt_core.limits import MAX_ROWS
from ppdt_core.model.forest import Forest, children_in, missing_parts
from ppdt_core.model.links import scored_classes
from ppdt_core.model.shape import children_of
from ppdt_party.figures.held_rows import histograms
from ppdt_party.figures.log_odds import PROBABILITY_BITS
from ppdt_party.figures.marks import add_groups, add_single_rows, share_marks
from ppdt_party.figures.shared_tally import SharedTally
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, Sizes, XorShares
from ppdt_party.mpc.sharing.words import Words, fixed, positions_in_groups, words

Shape = tuple[int, ...]  # each node's number of branches, level by level

_BITS_AT_ONCE = 1 << 23  # nodes times rows
_NUMBERS_AT_ONCE = 1 << 21  # nodes times scored classes times rows
_PART_BITS = 29  # a probability times a part must leave `Engine.truncate` its spare bits


class SharedTree(Protocol):
    """Only the holders call the methods."""

    rows_at_once: int

    def add_rows(self, bits: XorShares, is_class: XorShares) -> None:
        """`is_class` is (classes + 1, rows), as in `tally_shared_rows`."""

    def finish(self) -> None:
        """After this, the tally has all the rows."""


def share_tree(engine: Engine, piece: Forest, tally: SharedTally, *, divides: bool) -> SharedTree:
    """Every owner calls this. Only the class owner's piece needs more than the shape."""
    kind = _DividedRows if divides else _WholeRows
    return kind(engine, piece, tally)


class _WholeRows:
    """Each row reaches one leaf, whose marks the class owner knows. So the rows are only counted.

    1. The [bits] give each row's [leaf].
    2. Point functions at [leaf] add up the [counts] of each leaf and class.
    3. The leaves go into the tally as groups, with the [marks] that the class owner shared.
    """

    def __init__(self, engine: Engine, piece: Forest, tally: SharedTally) -> None:
        self._engine, self._tally, self._shape = engine, tally, _shape_of(piece)
        leaves = _leaf_probabilities(engine, piece, tally.confusion.shape[1])
        self._marks = share_marks(engine, piece.class_owner or "", leaves, tally)
        self._counts = Shares.zeros(len(tally.confusion), len(leaves))
        self.rows_at_once = max(1, _BITS_AT_ONCE // (len(self._shape) + 32 * len(self._counts)))

    def add_rows(self, bits: XorShares, is_class: XorShares) -> None:
        engine = self._engine
        leaves = _leaves_reached(engine, self._shape, bits)
        ones = engine.as_numbers(is_class)
        self._counts += histograms(engine, leaves, [self._counts.shape[1]], ones)[0]

    def finish(self) -> None:
        add_groups(self._engine, self._tally, self._marks, self._counts, MAX_ROWS.bit_length())


class _DividedRows:
    """A row that lacks a tested value reaches several leaves, so it has probabilities of its own.

    1. The class owner shares each leaf's [probabilities], and each branch's [part] of such a row.
    2. Those and the [bits] give each row's [probabilities].
    3. The rows go into the tally one by one.
    """

    def __init__(self, engine: Engine, piece: Forest, tally: SharedTally) -> None:
        self._engine, self._tally, self._shape = engine, tally, _shape_of(piece)
        classes, givers = tally.confusion.shape[1], [piece.class_owner or ""]
        scored = _leaf_probabilities(engine, piece, classes)[:, scored_classes(classes)]
        self._leaves = engine.pool(fixed(np.ascontiguousarray(scored), PROBABILITY_BITS), givers)
        self._parts = engine.pool(_parts_of_branches(engine, piece), givers)
        numbers = (len(self._shape) + 8) * scored.shape[1]
        self.rows_at_once = max(1, _NUMBERS_AT_ONCE // numbers)

    def add_rows(self, bits: XorShares, is_class: XorShares) -> None:
        engine = self._engine
        probabilities = _mixed_leaves(engine, self._shape, bits, self._leaves, self._parts)
        ones = engine.as_numbers(is_class)
        add_single_rows(engine, self._tally, probabilities, ones)

    def finish(self) -> None:
        pass


def _shape_of(piece: Forest) -> Shape:
    return tuple(node.branches for node in piece.trees[0])


def _leaf_probabilities(engine: Engine, piece: Forest, classes: int) -> NDArray[np.float64]:
    """(leaves, classes) at the class owner, and zeros elsewhere."""
    if engine.link.me != piece.class_owner:
        return np.zeros((_shape_of(piece).count(0), classes))
    return np.array(list(piece.leaf_values(piece.trees[0]).values()))


def _parts_of_branches(engine: Engine, piece: Forest) -> Words:
    """Each node's part of a row that its parent divides. Any party but the class owner has zeros.

    A test's parts add up to exactly 1. A class that none of a row's leaves has then keeps a
    probability of exactly 0, whose loss is far from that of any small number.
    """
    (tree,) = piece.trees
    parts = np.zeros(len(tree), np.int64)
    if engine.link.me == piece.class_owner:
        for children in filter(None, children_in(tree)):
            running = np.cumsum([0, *missing_parts(tree, children)])
            parts[children] = np.diff(np.rint(np.ldexp(running / running[-1], _PART_BITS)))
    return words(parts)


class _Level(NamedTuple):
    """The tests at one depth. The branches with a bit are all but each test's last."""

    tests: NDArray[np.intp]  # as numbers of nodes, like the next two
    last_children: NDArray[np.intp]
    other_children: NDArray[np.intp]
    sizes: Sizes  # how many of `other_children` each test has
    branch_bits: NDArray[np.intp]  # the places of their bits
    missing_bits: NDArray[np.intp]  # if the tree divides rows


def _levels(shape: Sequence[int], *, divides: bool) -> list[_Level]:
    branches = np.array(shape)
    first_child = np.array([each.start for each in children_of(shape)])
    bits = np.where(branches > 0, branches - 1 + int(divides), 0)
    first_bit = bits.cumsum() - bits
    levels, nodes = [], np.arange(1)
    while len(tests := nodes[branches[nodes] > 0]):
        sizes = branches[tests] - 1
        places, last = positions_in_groups(sizes), first_child[tests] + sizes
        others = first_child[tests].repeat(sizes) + places
        branch_bits = first_bit[tests].repeat(sizes) + places
        levels.append(_Level(tests, last, others, sizes, branch_bits, first_bit[tests] + sizes))
        nodes = np.arange(others[0], last[-1] + 1)
    return levels


@computation
def _leaves_reached(engine: Engine, shape: Shape, bits: XorShares) -> XorShares:
    """(1, rows) labels: the place among the leaves of the one that each row reaches.

    From the root down, a row [reaches] a child if it reaches the test and has the branch's bit. It
    reaches the last child if it reaches the test and no other child. Each depth takes one round.
    """
    reaches = bits.blank(len(shape))
    reaches[0] = engine.negated(reaches[0])
    for level in _levels(shape, divides=False):
        at_tests = reaches[level.tests]
        at_others = engine.all_of([at_tests.repeat(level.sizes), bits[level.branch_bits]])
        reaches[level.other_children] = at_others
        reaches[level.last_children] = at_tests ^ at_others.group_xors(level.sizes)
    at_leaves = reaches[np.array(shape) == 0]
    places = np.arange(len(at_leaves), dtype=np.min_scalar_type(len(at_leaves)))
    return at_leaves.choose(places[:, None]).group_xors(np.array([len(places)]))


@computation
def _mixed_leaves(
    engine: Engine, shape: Shape, bits: XorShares, leaves: Shares, parts: Shares
) -> Shares:
    """(scored classes, rows): each row's probabilities.

    From the deepest tests upwards, each starts from what its last child has [found] for each row.

    1. Each other child has a [change] from that. Their sum by the [parts] is the [mixed] change.
    2. The row's bits choose one of those changes, or none.
    """
    found = Shares.zeros(len(shape), leaves.shape[1], bits.shape[1])
    found[np.array(shape) == 0] = leaves[..., None]
    for level in reversed(_levels(shape, divides=True)):
        last = found[level.last_children]
        changes = found[level.other_children] - last.repeat(level.sizes)
        weighted = engine.multiply_narrow(
            parts[level.other_children, None, None], _PART_BITS + 1, changes
        )
        mixed = engine.truncate(weighted.group_sums(level.sizes), _PART_BITS)
        choices = Shares.concatenate([changes, mixed])
        chosen = keep_numbers(
            engine,
            bits[np.concatenate([level.branch_bits, level.missing_bits])],
            *(choices[:, place] for place in range(leaves.shape[1])),
        )
        by_branch, by_missing = Shares.stack(list(chosen), axis=1).split([len(changes), len(mixed)])
        found[level.tests] = last + by_branch.group_sums(level.sizes) + by_missing
    return found[0]

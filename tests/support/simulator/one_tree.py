"""What the training of one tree opens under a floor, from one role's `Knowledge`."""

from dataclasses import replace

import numpy as np

from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.rules import class_weights, is_heavy, is_shallow, may_split
from ppdt_core.model.shape import children_of
from ppdt_party.mpc.dealer.engine import DealerEngine
from ppdt_party.mpc.transfer.engine import TransferEngine
from ppdt_party.splitting.few_values import RowWeights, shortest_first
from ppdt_party.splitting.layout import Layout
from tests.support.simulator.boosting import digests
from tests.support.simulator.schema_steps import Shuffled, columns_of


def growing(known):
    """From `LoadRows` to the end of the last tree."""
    if known.is_owner:
        each_tree = _vertical if known.public.roles.is_vertical else _horizontal
        for number, tree in enumerate(known.result.grown):
            yield from each_tree(replace(known, public=known.public.of_model(number)), number, tree)


def _horizontal(known, number, tree):
    public = known.public
    yield [[True]]  # The rows keep the floor.
    yield pooled_counts(public, tree, [0])
    for level in levels_of(tree):
        yield from winners(public, tree, level)
        if children := children_at(tree, level):
            yield pooled_counts(public, tree, children)
    yield from digests(
        known, Piece.of(known.job, public.roles.owners, known.result.forests[number])
    )


def _vertical(known, number, tree):
    public, unit = known.public, 1 << _layout(known.public).fraction_bits
    owns_class = known.me == public.roles.class_parties[0]
    weighs = owns_class and public.options.class_weight

    def counts(nodes):
        return [[[rows * unit for rows in tree[node].class_rows] for node in nodes]]

    if known.is_holder:
        yield [Shuffled([public.sizes.rows - tree[0].rows, tree[0].rows])]
    if weighs:
        yield counts([0])
    # The models of a validation grow at once, so a tree that has ended adds empty levels.
    levels, deepest = levels_of(tree), max(len(levels_of(each)) for each in known.result.grown)
    for level in [*levels, *[[]] * (deepest - len(levels))]:
        if weighs:
            nodes = searched(public, tree, level)
            if not known.is_holder:
                yield [[unit]] * len(nodes)  # Every row is whole.
            yield counts(nodes)
        if known.is_holder:
            yield from winners(public, tree, level)
            if tests := branch_rows(tree, level):
                yield [[Shuffled(rows)] for rows in tests]

    (pruned,) = public.shapes[number]
    kept = list(zip(kept_nodes(public.unpruned[number], pruned), pruned, strict=True))
    if owns_class:
        if not known.is_holder:
            yield [node.branches for node in tree]
        yield counts(range(len(tree)))
    elif known.is_holder:
        yield [[node if branches else None, False] for node, (branches, _) in kept]  # none is empty
    if not known.is_holder:
        yield [[*shape, _own_test(known, tree[node].test)] for node, shape in kept]
    if known.me in public.roles.class_parties[1:]:
        yield [(_weights(public, tree) * tree[node].class_rows).tolist() for node, _ in kept]


def _own_test(known, test):
    if test is None:
        return None
    position = columns_of(known.public, known.me).index(test.column)
    return [position, test.cut, test.categories and list(test.categories), test.largest, None]


def searched(public, tree, level):
    """The nodes of a level whose best tests are sought."""
    options = public.options

    def is_worth_it(node):
        if public.has_uniform_work:
            return True
        if not public.roles.is_vertical:
            return may_split(_weights(public, tree) * node.class_rows, options)
        if options.class_weight:
            return node.rows >= 2 * options.min_branch
        return is_heavy(node.rows, options)

    depth = levels_of(tree).index(level) if level else 0
    return [node for node in level if is_shallow(depth, options) and is_worth_it(tree[node])]


def winners(public, tree, level):
    """A level's two openings. It is small enough here to be scored in one batch."""
    layout, nodes = _layout(public), [tree[node] for node in searched(public, tree, level)]
    if not nodes:
        return
    if not (public.has_uniform_work or public.options.class_weight):
        engine = DealerEngine if public.roles.dealer else TransferEngine
        order = shortest_first(engine, [RowWeights.of_whole(node.rows) for node in nodes])
        nodes = [nodes[place] for place in order]
    tests = [node.test for node in nodes]
    no_cut = (1 << max(layout.bins).bit_length()) - 1
    yield [
        [test.column + 1 if test else 0 for test in tests],
        [no_cut if test is None or test.cut is None else test.cut for test in tests],
    ]
    branches = [(test.categories or (0, 1)) if test else () for test in tests]
    most = max(
        2 if numeric else bins for bins, numeric in zip(layout.bins, layout.numeric, strict=True)
    )
    yield [
        [own[test.largest] if test else 0 for test, own in zip(tests, branches, strict=True)],
        [[branch in own for own in branches] for branch in range(max(most, 2))],
    ]


def pooled_counts(public, tree, nodes):
    """On horizontal data. The root is counted before the classes are weighed."""
    layout = _layout(public)
    weights = layout.rounded(_weights(public, tree)) if nodes != [0] else 1
    counts = np.array([tree[node].class_rows for node in nodes]) * weights
    return [np.ldexp(counts, layout.fraction_bits).astype(np.int64).tolist()]


def branch_rows(tree, level):
    """For each test of a level, the number of rows in each branch."""
    families = (children_at(tree, [node]) for node in level)
    return [[tree[child].rows for child in children] for children in families if children]


def levels_of(tree):
    levels = [[0]]
    while below := children_at(tree, levels[-1]):
        levels.append(below)
    return levels


def children_at(tree, level):
    children = children_of([node.branches for node in tree])
    return [child for node in level for child in children[node]]


def kept_nodes(unpruned, pruned):
    """The number that each node of the pruned shape has in the other."""
    children, kept = children_of([branches for branches, _ in unpruned]), [0]
    for place, (branches, _) in enumerate(pruned):
        if branches:
            kept += children[kept[place]]
    return kept


def _weights(public, tree):
    return class_weights(np.array(tree[0].class_rows, np.float64), public.options)


def _layout(public):
    bins = tuple(bins for _, bins in public.sizes.columns)
    return Layout(public.sizes.rows, public.sizes.classes, bins, public.surplus.numeric)

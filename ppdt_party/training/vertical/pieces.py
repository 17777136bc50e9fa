"""Handing each owner its piece of the finished tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.nodes import Split, tree_with_tests
from ppdt_core.model.forest import TreeNode
from ppdt_core.model.shape import ShapeNode, children_of
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.pruning import GrownTree, KeptNode
from ppdt_party.training.vertical.sizes import PooledSizes

Counts = list[NDArray[np.float64]]  # each node's class weights


class OwnTest(NamedTuple):
    """A `Split`, by its column's position among its owner's."""

    column: int
    cut: int | None
    categories: tuple[int, ...] | None
    largest: int | None
    weights: tuple[float, ...] | None  # without a floor: 0 for each empty branch, and 1 for others


class PieceNode(NamedTuple):
    """What an owner is told of one node."""

    branches: int
    party: str
    test: OwnTest | None  # only if the test is this owner's


class PrunedTree(NamedTuple):
    """What one owner knows of the finished tree, level by level."""

    shape: list[ShapeNode]
    tests: list[Split | None] | None  # at the holders, by serial number
    counts: Counts | None  # at the parties with the class
    own_tests: dict[int, OwnTest]  # by the node's number


def hand_out_tree(
    owner: Owner, sizes: PooledSizes, grown: GrownTree | None, kept: list[KeptNode], counts: Counts
) -> PrunedTree:
    """Every owner calls this. The holders have `grown` and `kept`, and the class owner `counts`.

    Gives: the holders, the pruned tree, whose tests are serial numbers of columns and bins. The
    class owner, its nodes' class counts.
    Learns: each owner, the tree's shape, each node's party and its own tests. Any other party that
    has the class, the counts.

    1. The first holder tells each other owner the `nodes` as that owner may see them.
    2. The class owner tells the counts to the other parties that have the class.
    """
    engine, link, row = owner.engine, owner.engine.link, catalogue.training.OWN_NODES
    tests = None
    if grown is None:
        nodes = link.learn(engine.holders[0], row, list[PieceNode])
    else:
        tests = [None if node.test is None else grown.tests[node.test] for node in kept]
        nodes = _seen_by(owner.me, owner, sizes, tests, kept)
        if engine.is_first:
            for party in engine.other_owners:
                link.tell([party], row, _seen_by(party, owner, sizes, tests, kept))

    row = catalogue.training.CLASS_COUNTS
    if owner.me == owner.class_owner:
        link.tell(owner.class_parties, row, [each.tolist() for each in counts])
    elif owner.me in owner.class_parties:
        counts = list(map(np.array, link.learn(owner.class_owner, row, list[list[float]])))
    return PrunedTree(
        [ShapeNode(node.branches, node.party) for node in nodes],
        tests,
        counts or None,
        {number: node.test for number, node in enumerate(nodes) if node.test},
    )


def piece_of(owner: Owner, tree: PrunedTree) -> Piece:
    """With this owner's own names and values in place of the numbers."""
    nodes = [
        TreeNode(
            branches=node.branches,
            party=node.party,
            weights=tree.own_tests[number].weights if number in tree.own_tests else None,
            counts=tuple(tree.counts[number].tolist()) if tree.counts else None,
        )
        for number, node in enumerate(tree.shape)
    ]
    tests = {
        number: Split(test.column, test.cut, categories=test.categories, largest=test.largest)
        for number, test in tree.own_tests.items()
    }
    return Piece.of(owner.job, owner.engine.owners, tree_with_tests(owner.own.schema, nodes, tests))


def party_of(owner: Owner, sizes: PooledSizes, test: Split | None) -> str:
    """A test belongs to the owner of its column, and a leaf to the class owner."""
    return sizes.columns[test.column].party if test else owner.class_owner


def _seen_by(
    party: str,
    owner: Owner,
    sizes: PooledSizes,
    tests: Sequence[Split | None],
    kept: Sequence[KeptNode],
) -> list[PieceNode]:
    branches = [test.branches(sizes.columns[test.column].bins) if test else 0 for test in tests]
    nodes = []
    for test, children in zip(tests, children_of(branches), strict=True):
        nodes_party, own = party_of(owner, sizes, test), None
        if test and nodes_party == party:
            # In prediction, a row that is divided takes every branch that is not empty.
            weights = tuple(0.0 if kept[child].is_empty else 1.0 for child in children)
            own = OwnTest(
                sizes.columns[test.column].position,
                test.cut,
                test.categories,
                test.largest,
                weights if test.largest is None else None,
            )
        nodes.append(PieceNode(len(children), nodes_party, own))
    return nodes

"""Handing each owner its piece of the finished tree."""

from collections.abc import Sequence
from typing import NamedTuple

from ppdt_core.disclosure import catalogue
from ppdt_core.jobs.stored import Piece
from ppdt_core.learning.nodes import Node, Split, tree_with_tests
from ppdt_core.model.forest import TreeNode
from ppdt_party.training.vertical.owner import Owner
from ppdt_party.training.vertical.sizes import PooledSizes

ClassCounts = list[tuple[float, ...]]  # of each node


class OwnTest(NamedTuple):
    column: int  # its position among its owner's columns
    cut: int | None
    weights: tuple[float, ...]  # of the branches


class PieceNode(NamedTuple):
    """What an owner is told of one node."""

    branches: int
    party: str
    test: OwnTest | None  # only if the test is this owner's


def hand_out_pieces(owner: Owner, sizes: PooledSizes, root: Node | None) -> Piece:
    """Every owner calls this, and gets its own piece. Only the holders have the `root`.

    Gives: the holders, the pruned tree, whose tests are serial numbers of columns and bins.
    Learns: each owner, the tree's shape, each node's party, and its own tests with their
    branches' weights. Each party that has the class, every node's class counts.

    1. The first holder tells each other owner the `nodes` as that owner may see them.
    2. If that owner has the class, the first holder also tells it the `counts`.
    3. Each owner puts its own names and values in place of the numbers.
    """
    engine, link = owner.engine, owner.engine.link
    has_class = owner.me in owner.class_parties
    counts: ClassCounts = []
    if root is None:
        nodes = link.learn(engine.holders[0], catalogue.vertical.OWN_NODES, list[PieceNode])
        if has_class:
            counts = link.learn(engine.holders[0], catalogue.vertical.FINAL_COUNTS, ClassCounts)
    else:
        nodes = _seen_by(owner.me, owner, sizes, root)
        counts = [tuple(node.counts.tolist()) for node in root.walk()]
        if engine.is_first:
            for party in engine.other_owners:
                link.tell(
                    [party], catalogue.vertical.OWN_NODES, _seen_by(party, owner, sizes, root)
                )
                if party in owner.class_parties:
                    link.tell([party], catalogue.vertical.FINAL_COUNTS, counts)
    return _named(owner, nodes, counts if has_class else None)


def party_of(owner: Owner, sizes: PooledSizes, node: Node) -> str:
    """A test belongs to the owner of its column, and a leaf to the class owner."""
    return sizes.columns[node.split.column].party if node.split else owner.class_owner


def _seen_by(party: str, owner: Owner, sizes: PooledSizes, root: Node) -> list[PieceNode]:
    # Under class weights, a branch's weight would give its class counts away. Prediction only
    # asks which branches are empty, so a party that does not know the counts is told just that.
    knows_counts = party in (*owner.engine.holders, *owner.class_parties)
    hides_weights = owner.job.training.class_weight and not knows_counts
    nodes = []
    for node in root.walk():
        nodes_party = party_of(owner, sizes, node)
        test = None
        if node.split and nodes_party == party:
            if hides_weights:
                weights = tuple(0.0 if child.is_empty else 1.0 for child in node.children)
            else:
                weights = tuple(child.weight for child in node.children)
            test = OwnTest(sizes.columns[node.split.column].position, node.split.cut, weights)
        nodes.append(PieceNode(len(node.children), nodes_party, test))
    return nodes


def _named(owner: Owner, nodes: Sequence[PieceNode], counts: ClassCounts | None) -> Piece:
    stored = [
        TreeNode(
            branches=node.branches,
            party=node.party,
            weights=node.test.weights if node.test else None,
            counts=counts[number] if counts else None,
        )
        for number, node in enumerate(nodes)
    ]
    tests = {
        number: Split(node.test.column, node.test.cut)
        for number, node in enumerate(nodes)
        if node.test
    }
    return Piece.of(
        owner.job, owner.engine.owners, tree_with_tests(owner.own.schema, stored, tests)
    )

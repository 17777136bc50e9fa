"""A party's piece of a vertical model as it sees it: its own tests, and the others' as opaque."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ppdt_core.exports.render import leaf_text
from ppdt_core.model.ensemble import EnsembleNode
from ppdt_core.model.shape import children_of
from ppdt_core.model.stored import Model, StoredNode
from ppdt_core.text import ordered_text, printable

_Nodes = Sequence[StoredNode | EnsembleNode]  # of one tree, level by level


def conditions(piece: Model, number: int) -> list[str] | None:
    """The condition of each of a node's branches, if the piece has its test."""
    node = piece.nodes[number]
    if node.column is None:
        return None
    if node.threshold is None:
        return [f"{node.column} = {value}" for value in piece.categories[node.column]]
    threshold = ordered_text(node.threshold, dates=node.column in piece.dates)
    return [f"{node.column} {sign} {threshold}" for sign in ("<=", ">")]


def constraint_sets(piece: Model) -> list[tuple[str, ...]]:
    """For each node, this party's tests on the path to it."""
    return tests_above(piece.nodes, [conditions(piece, k) for k in range(len(piece.nodes))])


def piece_as_json(piece: Model) -> list[dict[str, Any]]:
    return listed_nodes(piece.nodes, [conditions(piece, k) for k in range(len(piece.nodes))])


def tests_above(nodes: _Nodes, known: Sequence[list[str] | None]) -> list[tuple[str, ...]]:
    """`known` has each node's `conditions`."""
    found: list[tuple[str, ...]] = [()]
    for number, (node, own) in enumerate(zip(nodes, known, strict=True)):
        found += [(*found[number], *([own[k]] if own else [])) for k in range(node.branches)]
    return found


def listed_nodes(nodes: _Nodes, known: Sequence[list[str] | None]) -> list[dict[str, Any]]:
    children, above = children_of([node.branches for node in nodes]), tests_above(nodes, known)
    return [
        {
            "node": number,
            **node.model_dump(exclude_none=True, exclude={"branches"}),
            "children": list(children[number]),
            "conditions": known[number],
            "constraints": above[number],
        }
        for number, node in enumerate(nodes)
    ]


def piece_as_text(piece: Model) -> str:
    children = piece.children()

    def leaf(number: int, parent: int) -> str:
        if not piece.classes:
            return f": [{piece.nodes[number].party}'s leaf]"
        counts, above = (np.array(piece.nodes[k].counts) for k in (number, parent))
        return leaf_text(piece.classes, counts, above)

    def lines(number: int, indent: str) -> Iterator[str]:
        own, party = conditions(piece, number), piece.nodes[number].party
        for branch, child in enumerate(children[number]):
            condition = own[branch] if own else f"[{party}'s node {number}, branch {branch + 1}]"
            yield indent + condition + ("" if children[child] else leaf(child, number))
            yield from lines(child, indent + "|   ")

    return "\n".join(map(printable, lines(0, "") if children[0] else [leaf(0, 0)]))

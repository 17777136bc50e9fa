"""A party's piece of a vertical model as it sees it: its own tests, and the others' as opaque."""

from typing import Any

from ppdt_core.exports import render
from ppdt_core.exports.wording import counted
from ppdt_core.model.forest import Forest, Missing, Nodes, TreeNode, children_in
from ppdt_core.text import printable


def constraint_sets(piece: Forest) -> dict[str, tuple[str, ...]]:
    """This party's tests on the path to each node, by a name for the node."""
    found = {}
    for number, tree in enumerate(piece.trees, start=1):
        prefix = f"tree {number}, node " if piece.is_boosted else ""
        for node, tests in enumerate(_tests_above(piece, tree)):
            found[f"{prefix}{node}"] = tests
    return found


def piece_as_json(piece: Forest) -> list[dict[str, Any]] | dict[str, Any]:
    trees = [_listed_nodes(piece, tree) for tree in piece.trees]
    if not piece.is_boosted:
        return trees[0]
    return {
        "kind": "boosted piece",
        "classes": piece.classes,
        "baselines": dict(zip(piece.score_names, piece.baselines, strict=False)),
        "trees": trees,
    }


def piece_as_text(piece: Forest) -> str:
    if not piece.is_boosted:
        return render.as_text(piece)
    tests = sum(1 for tree in piece.trees for node in tree if node.branches)
    own = sum(1 for _ in piece.tests())
    summary = (
        f"A piece of {counted(len(piece.trees), 'boosted tree')}. "
        f"This party has {own:,} of {counted(tests, 'test')}."
    )
    lines = [summary, *render.baseline_lines(piece), *render.forest_lines(piece)]
    return "\n".join(map(printable, lines))


def _tests_above(piece: Forest, tree: Nodes) -> list[tuple[str, ...]]:
    found: list[tuple[str, ...]] = [()]
    for number, node in enumerate(tree):
        if own := render.conditions(piece, node):
            found += [(*found[number], condition) for condition in own]
        else:
            found += [found[number]] * node.branches
    return found


def _listed_nodes(piece: Forest, tree: Nodes) -> list[dict[str, Any]]:
    children, above = children_in(tree), _tests_above(piece, tree)
    return [
        {
            "node": number,
            **_known_of(piece, node),
            "children": list(children[number]),
            "conditions": render.conditions(piece, node),
            "constraints": above[number],
        }
        for number, node in enumerate(tree)
    ]


def _known_of(piece: Forest, node: TreeNode) -> dict[str, Any]:
    """A holder's shares are left out: they are secret, and mean nothing alone."""
    counts = node.counts
    if counts and piece.is_boosted:
        counts = tuple(map(int, counts))
    known = {
        "party": node.party,
        "column": node.column,
        "threshold": node.threshold,
        "category": node.category,
        "listed": node.listed,
        "others": node.others,
        "missing_left": node.missing is Missing.LEFT if node.has_missing_side else None,
        "weights": node.weights,
        "counts": counts,
        "score": node.score,
        "cover": node.cover,
        "gain": node.gain,
    }
    return {key: value for key, value in known.items() if value is not None}

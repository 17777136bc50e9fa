"""A party's piece of vertical boosted trees: its own tests, and the others' as opaque."""

from typing import Any

from ppdt_core.exports.boosted import render
from ppdt_core.exports.pieces import listed_nodes, tests_above
from ppdt_core.exports.wording import counted
from ppdt_core.model.stored import BoostedModel
from ppdt_core.text import printable


def constraint_sets(piece: BoostedModel) -> dict[str, tuple[str, ...]]:
    """For each node of each tree, this party's tests on the path to it."""
    return {
        f"tree {number}, node {node}": tests
        for number, tree in enumerate(piece.trees, start=1)
        for node, tests in enumerate(tests_above(tree, _conditions(piece, tree)))
    }


def piece_as_json(piece: BoostedModel) -> dict[str, Any]:
    return {
        "kind": "boosted piece",
        "classes": piece.classes,
        "baselines": dict(zip(render.scored_names(piece), piece.baselines, strict=False)),
        "trees": [listed_nodes(tree, _conditions(piece, tree)) for tree in piece.trees],
    }


def piece_as_text(piece: BoostedModel) -> str:
    tests = sum(bool(node.branches) for tree in piece.trees for node in tree)
    own = sum(1 for _ in piece.tests())
    summary = (
        f"A piece of {counted(len(piece.trees), 'boosted tree')}. "
        f"This party has {own:,} of {counted(tests, 'test')}."
    )
    lines = [summary, *render.baseline_lines(piece), *render.forest_lines(piece)]
    return "\n".join(map(printable, lines))


def _conditions(piece: BoostedModel, tree: render.Nodes) -> list[list[str] | None]:
    return [render.conditions(piece, node) for node in tree]

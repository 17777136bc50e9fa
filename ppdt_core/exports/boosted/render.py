"""Boosted trees as JSON for programs and as text for people."""

from collections.abc import Iterator, Sequence
from typing import Any

from ppdt_core.exports.wording import counted, percent
from ppdt_core.learning.boosting import scored_classes
from ppdt_core.model.ensemble import Ensemble, EnsembleNode
from ppdt_core.model.importance import importance
from ppdt_core.model.shape import children_of
from ppdt_core.text import ordered_text, printable

KIND, JSON_VERSION = "boosted", 1

Nodes = Sequence[EnsembleNode]  # of one tree, level by level


def scored_names(model: Ensemble) -> list[str]:
    """The classes that have a score, in the order of a round's trees."""
    return [model.classes[k] for k in scored_classes(len(model.classes))]


def rounds_of(model: Ensemble) -> int:
    return len(model.trees) // len(model.baselines)


def children_in(tree: Nodes) -> list[range]:
    return children_of([node.branches for node in tree])


def as_json(model: Ensemble) -> dict[str, Any]:
    """docs/formats.md describes the keys."""
    names = scored_names(model)
    return {
        "kind": KIND,
        "version": JSON_VERSION,
        "label": model.label,
        "classes": list(model.classes),
        "categories": {name: list(model.categories[name]) for name in sorted(model.categories)},
        "dates": sorted(model.dates),
        "rounds": rounds_of(model),
        "baselines": dict(zip(names, model.baselines, strict=True)),
        "trees": {
            name: [_nested(model, tree) for tree in model.trees[first :: len(names)]]
            for first, name in enumerate(names)
        },
    }


def _nested(model: Ensemble, tree: Nodes) -> dict[str, Any]:
    entries = [_entry(model, node) for node in tree]
    for entry, below in zip(entries, children_in(tree), strict=True):
        if below:
            entry["left"], entry["right"] = (entries[child] for child in below)
    return entries[0]


def _entry(model: Ensemble, node: EnsembleNode) -> dict[str, Any]:
    if not node.branches:
        return {"score": node.score or 0.0, "counts": list(node.counts or (0, 0))}
    entry = node.model_dump(include={"column", "threshold", "category"}, exclude_none=True)
    if node.threshold is not None and node.column in model.dates:
        entry["date"] = ordered_text(node.threshold, dates=True)
    return entry | {"missing": "left" if node.missing_left else "right"}


def as_text(model: Ensemble) -> str:
    """A summary, each column's importance and then every tree, without a final newline."""
    lines = [
        f"Boosted trees that predict {model.label}: {counted(rounds_of(model), 'round')}, "
        f"{counted(len(model.trees), 'tree')}.",
        "A score is in log odds: its start, plus the leaf that a row reaches in each of its trees.",
        "A leaf's (3 of 8) says that 8 rows of its tree's sample reached it, 3 with the class.",
        *baseline_lines(model),
    ]
    if shares := importance(model):
        lines += ["", "Column importance"]
        lines += [f"{percent(share):>7}  {name}" for name, share in shares.items()]
    return "\n".join(map(printable, [*lines, *forest_lines(model)]))


def baseline_lines(model: Ensemble) -> Iterator[str]:
    for name, start in zip(scored_names(model), model.baselines, strict=False):
        yield f"The score of {name} starts at {start:+.3f}."


def forest_lines(model: Ensemble) -> Iterator[str]:
    for number, tree in enumerate(model.trees):
        yield from ("", tree_title(model, number), *tree_lines(model, tree))


def tree_title(model: Ensemble, number: int) -> str:
    if not (names := scored_names(model)):
        return f"Tree {number + 1}"
    earlier, position = divmod(number, len(names))
    return f"Tree {number + 1}: round {earlier + 1}, score of {names[position]}"


def tree_lines(model: Ensemble, tree: Nodes) -> Iterator[str]:
    """A line for each branch. What a party's piece lacks is shown as its owner's."""
    children = children_in(tree)

    def lines(number: int, indent: str) -> Iterator[str]:
        own, party = conditions(model, tree[number]), tree[number].party
        for branch, child in enumerate(children[number]):
            condition = own[branch] if own else f"[{party}'s node {number}, branch {branch + 1}]"
            yield indent + condition + ("" if children[child] else _leaf_text(tree[child]))
            yield from lines(child, indent + "|   ")

    return lines(0, "") if children[0] else iter([f"every row{_leaf_text(tree[0])}"])


def conditions(model: Ensemble, node: EnsembleNode) -> list[str] | None:
    """The condition of each of a node's branches, if the model has its test."""
    if node.column is None:
        return None
    if node.threshold is not None:
        value = ordered_text(node.threshold, dates=node.column in model.dates)
        sides = [f"{node.column} {sign} {value}" for sign in ("<=", ">")]
    elif node.category is not None:
        sides = [f"{node.column} {sign} {node.category}" for sign in ("=", "!=")]
    else:
        return [f"{node.column} is missing", f"{node.column} is known"]
    sides[0 if node.missing_left else 1] += " (or missing)"
    return sides


def _leaf_text(leaf: EnsembleNode) -> str:
    if leaf.score is None:
        return ": [a leaf]"
    rows = f" ({leaf.counts[1]} of {sum(leaf.counts)})" if leaf.counts else ""
    return f": {leaf.score:+.3f}{rows}"

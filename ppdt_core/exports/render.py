"""A tree as JSON for programs and as text for people."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdt_core.learning.rules import EPSILON, errors, majority
from ppdt_core.model.schema import NominalFeature, Schema
from ppdt_core.model.tree import Node, Split, Tree
from ppdt_core.text import printable

JSON_VERSION = 1


def as_json(tree: Tree) -> dict[str, Any]:
    """Nested nodes, each in one of three forms.

    {"leaf": class, "weight": weight, "counts": {class: weight}}
    {"column": name, "branches": {value: node}}
    {"column": name, "threshold": number, "le": node, "gt": node}

    A test of a date also has "date", and the root also has "version" and "label".
    """
    root = _json_node(tree.schema, tree.root, tree.root)
    return {"version": JSON_VERSION, "label": tree.schema.label, **root}


def as_text(tree: Tree) -> str:
    """A line for each branch, as J48 prints it, without a final newline."""
    if tree.root.split is None:
        return printable(_leaf_text(tree.schema, tree.root, tree.root))
    return "\n".join(map(printable, _lines(tree.schema, tree.root, tree.root.split, "")))


def _json_node(schema: Schema, node: Node, parent: Node) -> dict[str, Any]:
    if node.split is None:
        return {
            "leaf": _leaf_class(schema, node, parent),
            "weight": node.weight,
            "counts": dict(zip(schema.classes, node.counts.tolist(), strict=True)),
        }
    feature = schema.features[node.split.column]
    children = [_json_node(schema, child, node) for child in node.children]
    if isinstance(feature, NominalFeature):
        branches = dict(zip(feature.values, children, strict=True))
        return {"column": feature.name, "branches": branches}
    threshold = float(feature.edges[node.split.cut])
    date = {"date": feature.text(node.split.cut)} if feature.dates else {}
    below, above = children
    return {"column": feature.name, "threshold": threshold, **date, "le": below, "gt": above}


def _lines(schema: Schema, node: Node, split: Split, indent: str) -> Iterator[str]:
    for condition, child in zip(_conditions(schema, split), node.children, strict=True):
        if child.split is None:
            yield indent + condition + _leaf_text(schema, child, node)
        else:
            yield indent + condition
            yield from _lines(schema, child, child.split, indent + "|   ")


def _conditions(schema: Schema, split: Split) -> list[str]:
    feature = schema.features[split.column]
    if isinstance(feature, NominalFeature):
        return [f"{feature.name} = {value}" for value in feature.values]
    threshold = feature.text(split.cut)
    return [f"{feature.name} <= {threshold}", f"{feature.name} > {threshold}"]


def _leaf_text(schema: Schema, leaf: Node, parent: Node) -> str:
    return leaf_text(schema.classes, leaf.counts, parent.counts)


def leaf_text(
    classes: Sequence[str], counts: NDArray[np.float64], parent_counts: NDArray[np.float64]
) -> str:
    weight, wrong = float(counts.sum()), errors(counts)
    weights = f"{round(weight, 2)}" + (f"/{round(wrong, 2)}" if wrong > EPSILON else "")
    return f": {classes[majority(parent_counts if weight < EPSILON else counts)]} ({weights})"


def _leaf_class(schema: Schema, leaf: Node, parent: Node) -> str:
    return schema.classes[majority((parent if leaf.is_empty else leaf).counts)]

"""Trees whose tests keep rows whole, built by hand, each with rows to score."""

from dataclasses import replace
from datetime import datetime
from itertools import product

import numpy as np

from ppdt_core.learning.nodes import Node, Split, finished_tree
from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.schema import NominalFeature, NumericFeature, Schema


def leaf(*counts):
    return Node(np.array(counts, float))


def fork(split, *children):
    return Node(sum(child.counts for child in children), split, list(children))


def every_row(**values):
    rows = product(*values.values())
    return dict(zip(values, map(list, zip(*rows, strict=True)), strict=True))


# No test lists "rare", and only the second test of its column lists "gout".
CLINIC_SCHEMA = Schema(
    (
        NominalFeature("dx", ("cold", "flu", "gout", "mumps", "rare")),
        NumericFeature("age", np.array([20.0, 40.0, 60.0])),
    ),
    "stay",
    ("long", "short"),
)
CLINIC = finished_tree(
    CLINIC_SCHEMA,
    fork(
        Split(0, categories=(0, 1, 3), largest=1),
        leaf(1, 9),
        fork(
            Split(1, 1, largest=0),
            fork(Split(1, 0, largest=1), leaf(0, 5), leaf(12, 8)),
            fork(Split(0, categories=(1, 2), largest=0), leaf(7, 3), leaf(1, 4)),
        ),
        leaf(5, 0),
    ),
)
PATIENTS = every_row(
    dx=["cold", "flu", "gout", "mumps", "rare", "unseen", None], age=[20.0, 40.0, 41.0, None]
)


def long_stay(dx, age):
    """The probability that `CLINIC` gives, written out."""
    if dx in ("cold", "mumps"):
        return 0.1 if dx == "cold" else 1.0
    if age is None or age <= 40:
        return 0.0 if age is not None and age <= 20 else 0.6
    return 0.2 if dx == "gout" else 0.7


def pieces():
    """The clinic has the diagnosis and the class, and the registry has the age."""
    owners = {"dx": "clinic", None: "clinic", "age": "registry"}

    def piece(party):
        nodes = []
        for node in CLINIC.trees[0]:
            known = {"branches": node.branches, "party": owners[node.column]}
            if known["party"] == party:
                known = node.model_dump() | known
            nodes.append(TreeNode(**known | {"counts": node.counts if party == "clinic" else None}))
        schema = CLINIC_SCHEMA
        return Forest.one_tree(
            schema if party == "clinic" else replace(schema, label="", classes=()), nodes
        )

    return piece("clinic"), piece("registry")


def clinic():
    return CLINIC, PATIENTS


def random_tree(seed):
    """It has two to four classes, and some ties and empty leaves."""
    rng, classes = np.random.default_rng(seed), 2 + seed % 3
    names, edges = tuple("abcde"), np.array([0.1, 2.0, 7.5])

    def grown(depth):
        if depth == 4 or (depth and rng.random() < 0.2):
            return leaf(*rng.integers(0, 3, classes))
        column, branches = int(rng.integers(4)), 2
        if column < 2:
            branches = int(rng.integers(2, 5))
            listed = tuple(sorted(rng.choice(5, branches, replace=False).tolist()))
            split = Split(column, categories=listed, largest=int(rng.integers(branches)))
        else:
            split = Split(column, int(rng.integers(3)), largest=int(rng.integers(2)))
        children = [grown(depth + 1) for _ in range(branches)]
        if all(child.is_empty for child in children):
            children[0] = leaf(*np.ones(classes))
        return fork(split, *children)

    features = (
        *(NominalFeature(k, names) for k in "pq"),
        *(NumericFeature(k, edges) for k in "xy"),
    )
    tree = finished_tree(Schema(features, "class", tuple("klmn"[:classes])), grown(0))
    kinds = dict.fromkeys("pq", (*names, "unseen", None)) | dict.fromkeys(
        "xy", (0.1, 2.0, 3.0, 9.0, None)
    )
    return tree, {
        name: [each[k] for k in rng.integers(len(each), size=200)] for name, each in kinds.items()
    }


def hostile_whole_rows(text):
    """The text names the column, the label, a class and a category. Others go with "plain"."""
    values = tuple(sorted([text, "plain"]))
    split = Split(0, categories=(0, 1), largest=values.index("plain"))
    schema = Schema((NominalFeature(text, values),), text, values)
    return finished_tree(schema, fork(split, leaf(5, 0), leaf(0, 5)))


def dated(largest):
    feature = NumericFeature("x", np.array([1.0, 9.0]), dates=True)
    root = fork(Split(0, 0, largest=largest), leaf(5, 1), leaf(2, 5))
    moments = [datetime(1970, 1, 2), datetime(1970, 1, 2, 0, 0, 1), None]
    return finished_tree(Schema((feature,), "class", ("no", "yes")), root), {"x": moments}


def deep(depth):
    """Every test is on the side that missing values do not take, so SQL nests them all."""
    node = leaf(1, 0)
    for cut in range(depth):
        node = fork(Split(0, cut, largest=1), node, leaf(cut % 3, 1))
    schema = Schema((NumericFeature("x", np.arange(float(depth))),), "class", ("no", "yes"))
    return finished_tree(schema, node), {"x": [*map(float, range(depth + 1)), None]}


def wide(categories):
    values = tuple(f"v{k:04}" for k in range(categories))
    split = Split(0, categories=tuple(range(categories)), largest=3)
    root = fork(split, *(leaf(k % 7, 3) for k in range(categories)))
    schema = Schema((NominalFeature("x", values),), "class", ("no", "yes"))
    return finished_tree(schema, root), {"x": [*values, "unseen", None]}

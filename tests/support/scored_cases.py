"""Models, each with rows to score, for the exports that must answer as `predict` does."""

import math
import warnings
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pytest

from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.nodes import Node, Split, finished_tree
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.limits import MAX_BOOST, MAX_BOOSTED_DEPTH, MAX_DEPTH
from ppdt_core.model import prediction
from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.frames import table_of
from ppdt_core.model.schema import NominalFeature, NumericFeature, Schema
from ppdt_core.tables.table import NumericColumn
from tests.support import whole_rows
from tests.support.boosted_models import LOANS, PRICES, ROWS, fork, hostile_model, leaf, model_of
from tests.support.tables import EMPTY_BRANCH, WEATHER, random_case, reference_table, table_from
from tests.support.trees import HOSTILE, cells_of, dated_tree, hostile_tree, train, two_way_tree

TEXTS = [*HOSTILE, "100% %s ? :a $1", "`a` [b] /*", "${env:HOME}", "a\tb\rc", "a  b\x85c", "😀"]


def params(named, *marks):
    return [pytest.param(case, id=name, marks=marks) for name, case in named.items()]


def assert_as_predict(model, cells, labels, probabilities):
    with warnings.catch_warnings(action="ignore"):  # of unseen categories
        table = table_of(pd.DataFrame(cells, dtype=object), list(model.features().values()))
    if model.is_regression:
        np.testing.assert_allclose(labels, prediction.predictions(model, table), rtol=1e-12)
        return
    expected = prediction.probabilities(model, table)
    np.testing.assert_allclose(probabilities, expected, rtol=0, atol=1e-12)
    assert list(labels) == [model.classes[k] for k in prediction.predicted(expected)]


def with_gaps(table, rows=300):
    """Rows of the table, a third of them whole, and the rest with missing and unseen values."""
    rng = np.random.default_rng(0)
    chosen, rates = rng.integers(table.rows, size=rows), rng.choice([0, 0.15, 0.6], rows)
    cells = {}
    for name, column in cells_of(table).items():
        gaps = [None, "unseen"] if any(isinstance(cell, str) for cell in column) else [None]
        cells[name] = [
            gaps[rng.integers(len(gaps))] if rng.random() < rate else column[row]
            for row, rate in zip(chosen, rates, strict=True)
        ]
    return cells


def trained(table, rows=300, **options):
    model = boost(table, TrainingOptions(**options), 0) if "boost" in options else None
    return model or train(table, **options), with_gaps(table, rows)


def reference(name, rows=300, **options):
    return trained(reference_table(name), rows, **options)


def _random_tree(seed):
    table, options = random_case(seed)
    return plain.train(table, options), with_gaps(table)


def _random_boosted(seed):
    return trained(random_case(seed)[0], boost=3)


def regression_table(unit=1.0, rows=120):
    """The outcome follows a number, a category and whether each of them is missing."""
    rng = np.random.default_rng(0)
    sizes = rng.choice([None, 0, 0.1, 0.2, 1, 3, 7], rows)
    zones = rng.choice([None, "north", "south", "west"], rows)
    by_zone = {None: 9, "north": -3, "south": 0, "west": 5}
    means = [
        (-6 if size is None else size) + by_zone[zone]
        for size, zone in zip(sizes, zones, strict=True)
    ]
    outcome = (50 + np.array(means) + rng.normal(size=rows)) * unit
    cells = list(zip(sizes, zones, map(str, outcome), strict=True))
    table = table_from(["size", "zone", "price"], cells, numeric=["size"])
    return replace(table, outcome=NumericColumn("price", outcome))


def regression(unit=1.0):
    return trained(regression_table(unit), 60, boost=3, objective="regression")


def _whole_leaves():
    """The leaves fit a 4-byte integer, and their sums do not."""
    nodes = [TreeNode(value=(value,), cover=1) for value in (2e9, -2e9)]
    tree = [TreeNode(branches=2, column="x", threshold=0, missing="left", cover=2, gain=1), *nodes]
    model = Forest(link="identity", label="y", baselines=[2e9], trees=[tree] * 2, adds_to=[0, 0])
    return model, {"x": [0.0, 1.0, None]}


def _fork(column, *children, cut=None):
    return Node(sum(child.counts for child in children), Split(column, cut), list(children))


def _leaf(*counts):
    return Node(np.array(counts, float))


def chain(depth, classes=2):
    """Each test has a leaf on one side. A row's class depends on how far it gets."""
    rng = np.random.default_rng(depth)
    node = _leaf(*rng.random(classes) * 500)
    for level in reversed(range(depth)):
        node = _fork(level, *[_leaf(*rng.random(classes)), node][:: 1 if level % 3 else -1], cut=0)
    features = tuple(NumericFeature(f"c{k}", np.array([0.0, 1.0])) for k in range(depth))
    stops = [*range(0, depth, 13), depth - 1, depth] * 2
    cells = {
        f"c{k}": [
            None if row % 2 and rng.random() < 0.3 else float((k != stop) == bool(k % 3))
            for row, stop in enumerate(stops)
        ]
        for k in range(depth)
    }
    return finished_tree(
        Schema(features, "class", tuple(f"k{k:03}" for k in range(classes))), node
    ), cells


def wide(categories):
    """Most categories have a subtree, and some an empty leaf."""
    rng, values = np.random.default_rng(0), tuple(f"v{k:04}" for k in range(categories))
    children = [
        _fork(1, _leaf(*rng.random(2)), _leaf(*rng.random(2)), cut=0) if k % 5 else _leaf(0, k % 2)
        for k in range(categories)
    ]
    features = NominalFeature("code", values), NumericFeature("x", np.array([0.0, 1.0]))
    rows = [(code, x) for code in [*values, None, "unseen"] for x in (0.0, 1.0, None)]
    cells = dict(zip(["code", "x"], map(list, zip(*rows, strict=True)), strict=True))
    return finished_tree(Schema(features, "class", ("no", "yes")), _fork(0, *children)), cells


def _near_ties(classes):
    """The last class leads the first by nothing, by less than a near tie, and by more."""
    leaves = [_leaf(1, *[0.5] * (classes - 2), 1 + lead) for lead in (0, 1e-6, 5e-6)]
    schema = Schema((NominalFeature("x", ("a", "b", "c")),), "class", tuple("pqrst"[:classes]))
    return finished_tree(schema, _fork(0, *leaves)), {"x": ["a", "b", "c", None]}


def _scores(*rows, **fields):
    """A boosted model that gives each row these scores."""
    values = tuple(f"v{k}" for k in range(len(rows)))
    trees = [
        (fork("x", category=value), leaf(score), leaf(0.0))
        for value, row in zip(values, rows, strict=True)
        for score in row
    ]
    classes, starts = tuple("pqr"[: max(2, len(rows[0]))]), (0.0,) * len(rows[0])
    model = model_of(*trees, classes=classes, baselines=starts, categories={"x": values}, **fields)
    return model, {"x": [*values, None]}


def _deepest_boosted(classes):
    """Every test is on the side that missing values do not take, so SQL nests them all."""
    tree = [fork("x", threshold=float(MAX_BOOSTED_DEPTH))]
    for level in reversed(range(1, MAX_BOOSTED_DEPTH)):
        tree += [fork("x", threshold=float(level)), leaf(level / 4)]
    trees = [(*tree, leaf(k - 1.0), leaf(1.0 - k)) for k in range(classes)]
    model = model_of(*trees, classes=tuple("pqrst"[:classes]), baselines=(0.0,) * classes)
    return model, {"x": [*map(float, range(MAX_BOOSTED_DEPTH + 2)), None]}


def _most_rounds():
    trees = [(fork("x", threshold=k % 7.0), leaf(0.002), leaf(-0.003)) for k in range(MAX_BOOST)]
    return model_of(*trees), {"x": [0.0, 3.0, 9.0, None]}


def _loans():
    cells = {name: [None if pd.isna(c) else c for c in ROWS[name]] for name in ROWS.columns[:3]}
    return LOANS, cells | {"seen": [c and datetime.fromisoformat(c) for c in cells["seen"]]}


def _dates(threshold):
    moment = datetime.fromisoformat(threshold)
    moments = [moment + timedelta(seconds=s) for s in (-1, 0, 0.5, 1, 86_400)]
    return dated_tree(threshold), {"x": [*moments, None]}


def _last_bit(x):
    near = [math.nextafter(x, -math.inf), x, math.nextafter(x, math.inf)]
    return two_way_tree(x, 1e30), {"x": [*near, None, math.nan]}


def _hostile(make, text):
    return make(text), {text: [text, "plain", "x", None]}


def colliding(**options):
    """Columns are named as the outputs and as PMML's inner fields. Classes differ only in case."""
    names = ["predicted", "p_a", "node(1)", "score(0)"]
    rows = [
        (*(str(k >> bit & 1) for bit in range(4)), ["A", "a", "a_"][k.bit_count() % 3])
        for k in range(16)
    ]
    table = table_from([*names, "p_A"], rows * 8)
    return trained(table, 60, **options)


def _one_class():
    return finished_tree(Schema((), "play", ("only",)), _leaf(3)), {"x": [1.0]}


CASES = {
    "weather": partial(trained, WEATHER),
    "one leaf": partial(trained, WEATHER, max_depth=0),
    "one class": _one_class,
    "empty leaf": partial(trained, EMPTY_BRANCH),
    "wide": partial(wide, 30),
    "deep": partial(chain, 30, 3),
    "loans": _loans,
    "boosted leaves": lambda: (model_of((leaf(0.5),), baselines=(-1.0,)), {"x": [1.0]}),
    "boosted ties": partial(_scores, [0.0], [1e-6], [3e-6], [900.0], [-900.0]),
    "boosted ties of 3": partial(
        _scores,
        [0, 0, 5e-6],
        [0, 0, 7e-6],
        [14, 20, 0],
        [11, 20, 0],
        [-900, 900, 2],
        [-40, -39, -41],
    ),
    "softmax": partial(
        _scores,
        [0, 0, 2e-6],
        [0, 0, 4e-6],
        [14, 20, 0],
        [-900, 900, 2],
        [-40, -39, -41],
        link="softmax",
    ),
    "prices": lambda: (PRICES, {"x": [1.0, 3.0, 3.0, None], "a": ["p", "p", "unseen", None]}),
    "whole leaves": _whole_leaves,
    **{f"regression in {unit:g}": partial(regression, unit) for unit in (1e-9, 1e12)},
    "boosted deepest": partial(_deepest_boosted, 5),
    "colliding": partial(colliding, algorithm="id3"),
    "colliding boosted": partial(colliding, boost=2),
    **{f"near ties of {k}": partial(_near_ties, k) for k in (2, 3, 5)},
    **{f"date {d}": partial(_dates, d) for d in ("2020-02-29", "1960-01-05 23:59:59")},
    **{f"last bit {x}": partial(_last_bit, x) for x in (0.1 + 0.2, -2.5, 1e22, 0.002877)},
    **{f"random tree {seed}": partial(_random_tree, seed) for seed in range(6)},
    **{f"random boosted {seed}": partial(_random_boosted, seed) for seed in (1, 2)},
    "whole rows": whole_rows.clinic,
    "whole rows deep": partial(whole_rows.deep, 30),
    **{f"date of whole rows {side}": partial(whole_rows.dated, side) for side in (0, 1)},
    **{f"random whole rows {seed}": partial(whole_rows.random_tree, seed) for seed in range(3)},
}
HOSTILE_CASES = {
    f"{make.__name__} {text!a}": partial(_hostile, make, text)
    for make in (hostile_tree, hostile_model, whole_rows.hostile_whole_rows)
    for text in TEXTS
}
LARGE_CASES = {
    "deepest": partial(chain, MAX_DEPTH),
    "deepest of 3": partial(chain, MAX_DEPTH, 3),
    "many classes": partial(chain, 4, 300),
    "widest": partial(wide, 1000),
    "whole rows deepest": partial(whole_rows.deep, MAX_DEPTH),
    "whole rows widest": partial(whole_rows.wide, 1000),
    "most rounds": _most_rounds,
    **{f"random tree {seed}": partial(_random_tree, seed) for seed in range(6, 40)},
    **{f"random boosted {seed}": partial(_random_boosted, seed) for seed in range(3, 10)},
}
REFERENCE_CASES = {
    "adult": partial(reference, "adult", 1000),
    "adult unpruned": partial(reference, "adult", pruning="none"),
    "adult boosted": partial(reference, "adult", 1000, boost=30),
    "adult under a floor": partial(reference, "adult", 1000, min_branch=5),
    "soybean under a floor": partial(reference, "soybean", min_branch=5),
    "soybean": partial(reference, "soybean"),
    "iris boosted": partial(reference, "iris", boost=30),
}

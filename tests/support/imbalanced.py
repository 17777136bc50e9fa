"""Small tables with rare classes, and Weka's trees for some of them under balanced weights.

The trees in imbalanced_trees.json are those of Weka 3.9.7's J48, with -U, -S or neither and with
-M as the options say. Each row that has a class was given the instance weight
(rows with a class) / (classes with rows) / (rows of its class). Weights are kept to six places.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from ppdt_core.learning.options import TrainingOptions
from tests.support.tables import table_from


def imbalanced_case(seed):
    """Odd seeds have missing values, and every fourth has a class without rows."""
    rng = np.random.default_rng(seed)
    rows, classes = int(rng.integers(30, 160)), int(rng.integers(2, 5))
    columns, numeric, signal = {}, [], np.zeros(rows)
    for position in range(4):
        levels = int(rng.choice([2, 3, 5, 12]))
        codes = rng.integers(0, levels, rows)
        signal += rng.normal(size=levels).cumsum()[codes] * rng.random()
        if position == 0 or rng.random() < 0.5:
            numeric.append(f"c{position}")
        cells = [code if f"c{position}" in numeric else f"v{code}" for code in codes.tolist()]
        gaps = rng.random(rows) < seed % 2 * rng.choice([0, 0.1, 0.5])
        columns[f"c{position}"] = [None if gap else c for c, gap in zip(cells, gaps, strict=True)]
    ranks = (signal + rng.normal(size=rows) * 0.5).argsort().argsort()
    labels = np.searchsorted(rng.uniform(0.03, 0.15, classes - 1).cumsum() * rows, ranks)
    columns["class"] = [None if rng.random() < 0.03 else f"k{label}" for label in labels]
    table = table_from(list(columns), list(zip(*columns.values(), strict=True)), numeric)
    if seed % 4 == 3:
        table = replace(table, label=replace(table.label, values=(*table.label.values, "unused")))
    options = TrainingOptions(
        class_weight="balanced",
        pruning=("none", "replace", "raise")[seed % 3],
        min_leaf=int(rng.choice([1, 2, 2, 4])),
    )
    return table, options


def weka_trees():
    """By seed."""
    trees = json.loads(Path(__file__).with_name("imbalanced_trees.json").read_text())
    return {int(seed): tree for seed, tree in trees.items()}

"""Made-up tables for boosting, with classes or a number to predict, and perhaps with weights."""

from dataclasses import replace

import numpy as np

from ppdt_core.tables.table import MISSING, NumericColumn
from tests.support.tables import table_from


def noisy(seed, rows=400, classes=2, values=(30, 6, 5, 2)):
    """Two numeric and two nominal columns with gaps. A few rows have no label.

    With `classes=0` the label is a number.
    """
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, values, (rows, 4))
    gaps = rng.random((rows, 4)) < [0.1, 0.3, 0.2, 0]
    signal = (codes / codes.std(axis=0)) @ rng.normal(size=4) + gaps @ rng.normal(size=4)
    signal += rng.normal(size=rows)
    labels = signal.argsort().argsort() * classes // rows if classes else (signal * 90).round(1)
    cells = np.column_stack([codes.astype(str), labels.astype(str)]).astype(object)
    unlabelled = rng.random(rows) < 0.03
    cells[np.column_stack([gaps, unlabelled])] = None
    table = table_from(["x", "y", "a", "b", "label"], cells.tolist(), numeric=["x", "y"])
    if classes:
        return table
    return replace(table, outcome=NumericColumn("label", np.where(unlabelled, np.nan, labels)))


def weighted(table, largest=3.0):
    """About one row in ten weighs nothing."""
    rng = np.random.default_rng(table.rows)
    weights = rng.random(table.rows) * largest * (rng.random(table.rows) > 0.1)
    return replace(table, weights=NumericColumn("weight", weights))


def gaps_of(column):
    if isinstance(column, NumericColumn):
        return np.isnan(column.numbers)
    return column.codes == MISSING


def rows_by_node(table, tree):
    """For each node of a boosted tree, whether each row reaches it."""
    columns, reaching = {each.name: each for each in table.features}, [np.ones(table.rows, bool)]
    for node, rows in zip(tree, reaching, strict=True):
        if not node.branches:
            continue
        column, left = columns[node.column], False
        if node.threshold is not None:
            left = column.numbers <= node.threshold
        elif node.category is not None:
            left = column.codes == column.values.index(node.category)
        left = np.where(gaps_of(column), node.missing == "left", left)
        reaching += [rows & left, rows & ~left]
    return reaching


def gains_of_all_tests(table, rows, gradients, hessians, reg_lambda, is_allowed):
    """The gain in floating point of each way to divide `rows`, by the side without the first."""

    def worth(side):
        return gradients[side].sum() ** 2 / (hessians[side].sum() + reg_lambda)

    gains = {}
    for column in table.features:
        gaps = gaps_of(column)
        if isinstance(column, NumericColumn):
            tests = [column.numbers <= each for each in np.unique(column.numbers[~gaps])]
        else:
            tests = [column.codes == code for code in range(len(column.values))]
        for left in (gaps, *tests, *(each | gaps for each in tests)):
            sides = rows & left, rows & ~left
            if all(map(is_allowed, sides)):
                gains[division(rows, left)] = sum(map(worth, sides)) - worth(rows)
    return gains


def division(rows, left):
    """Equal for two tests just if they divide `rows` alike."""
    return (left[rows] != left[rows][0]).tobytes()


def assert_same_model(found, expected):
    """Bit for bit, but for the nodes' parties, which the plain trainer does not have."""

    def without_parties(model):
        trees = [[node.model_dump(exclude={"party"}) for node in tree] for tree in model.trees]
        return trees, model.baselines, model.link, model.classes

    assert without_parties(found) == without_parties(expected)

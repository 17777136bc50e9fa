"""--class-weight balanced in the clear."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.exports.render import as_json, as_text
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions, with_changes
from tests.support.imbalanced import imbalanced_case, weka_trees
from tests.support.reference import assert_same_tree
from tests.support.tables import table_from

BALANCED = TrainingOptions(class_weight="balanced")


@pytest.mark.parametrize("seed", weka_trees())
def test_the_tree_is_wekas(seed):
    assert_same_tree(as_json(plain.train(*imbalanced_case(seed))), weka_trees()[seed])


def test_only_rows_with_a_class_and_classes_with_rows_count():
    table = table_from(["a", "class"], [("p", "no")] * 9 + [("q", "yes")] * 3 + [("q", None)] * 5)
    table = replace(table, label=replace(table.label, values=("no", "yes", "unused")))
    assert plain.train(table, BALANCED).trees[0][0].counts == pytest.approx([6, 6, 0])


def test_a_numeric_column_needs_rows_as_well_as_weight():
    def tree(common_rows_with_a_value):
        rows = [(1, "yes"), (2, "maybe")] + [(2, "no")] * common_rows_with_a_value
        rows += [(None, "no")] * (28 - common_rows_with_a_value)
        options = with_changes(BALANCED, {"pruning": "none"})
        return as_text(plain.train(table_from(["x", "class"], rows, ["x"]), options))

    # Either side weighs 10 or more, but --min-leaf 2 asks for four rows with a value.
    assert tree(1).startswith(": ")
    assert tree(2).startswith("x <= 1")


@pytest.mark.parametrize("seed", range(12))
def test_the_floor_is_still_one_of_rows(seed):
    table, options = imbalanced_case(seed)
    tree = plain.train(table, with_changes(options, {"min_branch": 3, "pruning": "none"}))
    rows = np.bincount(
        table.label.codes[table.label.codes >= 0], minlength=len(tree.trees[0][0].counts)
    )
    rows_per_weight = rows / np.maximum(tree.trees[0][0].counts, 1)
    assert all(n.is_empty or rows_per_weight @ n.counts > 3 - 1e-6 for n in tree.trees[0])

import math

import numpy as np
import pytest

from ppdt_core.errors import DataError
from ppdt_core.exports import render
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.limits import MAX_BINS, MAX_CATEGORIES, MAX_DEPTH
from ppdt_core.model.schema import NumericFeature, bin_numbers
from ppdt_core.tables.table import NumericColumn, Table
from tests.support.reference import CASES, FLAGS, assert_same_tree, needs_reference, weka_tree
from tests.support.tables import RULE_TABLES, RULE_TREES, WEATHER, reference_table, table_from


@needs_reference
@pytest.mark.parametrize(
    ("name", "variant"),
    [pytest.param(*case, marks=[pytest.mark.slow] if case[0] == "adult" else []) for case in CASES],
)
def test_tree_equals_wekas(name, variant):
    flag, value = FLAGS[variant]
    options = TrainingOptions(max_bins=MAX_BINS, **{flag.removeprefix("--"): value})

    tree = plain.train(reference_table(name), options)

    assert_same_tree(render.as_json(tree), weka_tree(name, variant))


@pytest.mark.parametrize("name", RULE_TABLES)
def test_rule(name):
    assert render.as_text(plain.train(*RULE_TABLES[name])) == RULE_TREES[name]


def test_entropy():
    assert plain.entropy([9, 5]) == pytest.approx(0.940, abs=5e-4)
    assert plain.entropy([2, 2, 0, 2, 2]) == pytest.approx(2)
    assert plain.entropy([7, 0]) == plain.entropy([0, 0]) == 0


@pytest.mark.parametrize("seed", range(5))
def test_gain_equals_mutual_information(seed):
    counts = np.random.default_rng(seed).integers(1, 50, size=(4, 3))
    counts[0] = 0  # a value that no row has
    counts[1, 1:] = 0  # a pure branch
    joint = counts / counts.sum()

    bits = sum(
        chance * math.log2(chance / (joint[value].sum() * joint[:, label].sum()))
        for (value, label), chance in np.ndenumerate(joint)
        if chance
    )

    assert plain.information_gain(counts) == pytest.approx(bits)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (WEATHER, "'temperature' is numeric"),
        (table_from(["a", "class"], [("p", "no"), (None, "yes")]), "'a' has missing values"),
    ],
)
def test_id3_refusal_points_to_c45(table, cause):
    with pytest.raises(DataError, match=f"{cause}.*--algorithm c45"):
        plain.train(table, TrainingOptions(algorithm="id3"))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (table_from(["a", "class"], []), "No row"),
        (table_from(["a", "class"], [("p", None)]), "No row"),
        (Table(WEATHER.rows, WEATHER.features, None), "No row"),
        (table_from(["class"], [("no",), ("yes",)]), "no feature column"),
        (
            table_from(["a", "class"], [(str(row), "no") for row in range(MAX_CATEGORIES + 1)]),
            "'a' has 32,769 different values",
        ),
    ],
)
def test_unusable_table_is_refused(table, cause):
    with pytest.raises(DataError, match=cause):
        plain.train(table, TrainingOptions())


def test_depth_limit():
    # Each value has the opposite class to its neighbours, so each test peels off one value.
    rows = [(x, "ny"[x % 2]) for x in range(MAX_DEPTH + 11) for _ in range(30)]
    table = table_from(["x", "class"], rows, numeric=["x"])

    with pytest.raises(DataError, match="--max-depth"):
        plain.train(table, TrainingOptions())
    tree = plain.train(table, TrainingOptions(max_depth=MAX_DEPTH, pruning="none"))

    assert len(render.as_text(tree).splitlines()) == 2 * MAX_DEPTH
    assert render.as_json(tree)["column"] == "x"


@pytest.mark.parametrize("edges", [[-3, 0, 1, 7], [-2.5, 4], [1, np.inf], [5], []])
def test_a_number_falls_in_the_bin_of_the_least_edge_at_or_above_it(edges):
    numbers = [*np.arange(-5, 9, 0.5), -1e300, 1e300, 1e-300, np.nan]
    expected = [next((k for k, e in enumerate(edges) if x <= e), len(edges)) for x in numbers]
    column, feature = (
        NumericColumn("x", np.array(numbers)),
        NumericFeature("x", np.array(edges, float)),
    )
    assert bin_numbers(column, feature).tolist() == expected

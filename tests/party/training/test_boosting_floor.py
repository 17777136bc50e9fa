"""The floor in boosting: no test, side, cut, baseline or leaf describes a few rows."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import RefusedError
from ppdt_core.learning.boosting import formulas
from ppdt_core.learning.boosting.candidates import TwoWay, candidates_for
from ppdt_core.learning.boosting.floor import group_terms
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.boosting.setup import arithmetic_for
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.tables.table import MISSING, NumericColumn
from ppdt_party.boosting.best_tests import best_tests
from ppdt_party.matching.target_columns import target_columns
from tests.support.federation import Federation, by_rows, federation, with_ids
from tests.support.memory import on_shares
from tests.support.noisy import assert_same_model, noisy, rows_by_node, weighted
from tests.support.tables import table_from

slow = pytest.mark.slow
FLOOR = 5
OPTIONS = TrainingOptions(boost=2, max_depth=3, min_branch=FLOOR)
STUMP = with_changes(OPTIONS, {"boost": 1, "max_depth": 1})


def keeps_floor(parties):
    """Rule 3 of docs/reference/models.md, for a group whose rows are these parties'."""
    counts = np.unique(parties, return_counts=True)[1]
    if len(counts) == 1:
        return counts[0] >= FLOOR
    return np.minimum(counts, FLOOR).sum() >= 2 * FLOOR


def pooled(table, sizes):
    """The table as the plain trainer takes it, if each party has so many consecutive rows."""
    parties = np.repeat(np.arange(len(sizes), dtype=np.uint8), sizes)
    return replace(with_ids(table, list(map(str, range(table.rows)))), parties=parties)


def sites_of(table, **settings):
    blocks = [np.flatnonzero(table.parties == party) for party in np.unique(table.parties)]
    parts = (replace(part, parties=None) for part in by_rows(table, blocks))
    ids = (list(map(str, block)) for block in blocks)
    return Federation(list(map(with_ids, parts, ids)), **settings)


def few_row_nodes(table, model):
    is_used = table.label.codes != MISSING
    if table.weights:
        is_used &= table.weights.numbers > 0
    nodes = (rows for tree in model.trees for rows in rows_by_node(table, tree))
    return sum(not keeps_floor(table.parties[rows & is_used]) for rows in nodes)


@pytest.mark.parametrize(
    ("sizes", "classes", "changes", "dealer"),
    [
        ((130, 30), 2, {}, True),
        ((100, 25, 20, 15), 0, {"objective": "regression", "subsample": 0.7}, True),
        pytest.param(
            (100, 40, 20), 3, {"class_weight": "balanced", "min_leaf": 14}, True, marks=slow
        ),
        pytest.param((110, 30, 20), 2, {"subsample": 0.8, "boost": 1}, False, marks=slow),
    ],
)
def test_no_party_can_subtract_its_way_to_a_few_rows_of_a_node(sizes, classes, changes, dealer):
    table = noisy(7, 160, classes, values=(6, 4, 3, 2))
    table = pooled(weighted(table) if classes == 3 else table, sizes)
    options = with_changes(OPTIONS, changes)

    found = sites_of(table, dealer=dealer, seed=1).train(options)

    assert_same_model(found, boost(table, options, 1))
    assert len(list(found.tests())) > 2
    assert few_row_nodes(table, found) == 0
    assert few_row_nodes(table, boost(replace(table, parties=None), options, 1)) > 0


def stump_of(rows):
    return boost(table_from(["x", "class"], rows, ["x"]), STUMP).trees[0][0]


@pytest.mark.parametrize(("lacking", "side"), [(0, "left"), (1, "left"), (4, "left"), (5, "right")])
def test_the_side_for_missing_values_shows_nothing_of_fewer_rows_than_the_floor(lacking, side):
    rows = [(1, "low")] * 30 + [(2, "high")] * 30 + [(None, "high")] * lacking
    assert stump_of(rows).missing == side


@pytest.mark.parametrize(
    ("dealer", "by_party"), [(True, False), (True, True), pytest.param(False, True, marks=slow)]
)
def test_a_cut_lies_halfway_through_the_empty_bins(dealer, by_party):
    """Each node has ten rows of one class in bin `low`, and ten of the other in bin `high`."""
    bins, numeric = (3, 21), (False, True)
    nodes = [(0, 1), (0, 20), (3, 5), (3, 6), (2, 11), (1, 18), (19, 20), (12, 20)]
    histograms = np.zeros((3, 26, len(nodes)), np.int64)
    for node, (low, high) in enumerate(nodes):
        for slot, sign in ((low, 1), (high, -1)):
            histograms[:, [0, 4 + slot], node] += np.array([[sign * 5 << 15], [10 << 13], [10]])
    arithmetic, candidates = arithmetic_for(OPTIONS, 20, 2, None), candidates_for(bins, numeric)

    def search(engine, sums, terms):
        terms = terms if by_party else None
        return best_tests(engine, arithmetic, bins, numeric, sums, None, terms)

    terms = group_terms(candidates, histograms[-1], FLOOR)
    first, second, *_ = on_shares(search, histograms, terms, dealer=dealer)

    expected = [TwoWay(1, 0, (low + high + 1) // 2, True) for low, high in nodes]
    assert [candidates.tests[k] for k in (first + second).local.tolist()] == expected
    assert formulas.best_tests(arithmetic, candidates, histograms[None], np.zeros(2)) == expected


def labelled(classes):
    return table_from(["x", "class"], [(k % 2, each) for k, each in enumerate(classes)], ["x"])


def test_a_root_of_which_one_party_has_a_few_rows_is_refused_without_naming_it():
    table = pooled(labelled(["no", "yes"] * 22), (40, 4))
    for train in (sites_of(table).train, lambda options: boost(table, options)):
        with pytest.raises(RefusedError, match="do not keep the floor of 5") as refusal:
            train(STUMP)
        assert "p2" not in refusal.value.cause


def test_a_vertical_root_needs_rows_that_have_a_label_and_some_weight():
    table = weighted(labelled(["no", "yes"] * 20))
    table = replace(table, features=(*table.features, replace(table.features[0], name="y")))
    table.weights.numbers[:] = np.arange(40) < FLOOR - 1
    for train in (federation(table, "vertical", 2).train, lambda options: boost(table, options)):
        with pytest.raises(RefusedError, match="Fewer than 5 of the rows to train on"):
            train(STUMP)


def test_no_baseline_is_opened_for_a_class_of_a_few_rows():
    table = weighted(labelled(["rare"] * 6 + ["no", "yes"] * 20))
    table.weights.numbers[:] = np.arange(46) >= 2
    table = pooled(table, (26, 20))
    for train in (sites_of(table).train, lambda options: boost(table, options)):
        with pytest.raises(RefusedError, match="Some class has fewer than 5 of the rows"):
            train(STUMP)


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_a_round_whose_sample_is_too_small_adds_nothing(partition):
    table = noisy(3, 60, values=(3, 2, 2, 2))
    share = 0.2 if partition == "horizontal" else 0.08
    options = with_changes(OPTIONS, {"boost": 6, "max_depth": 0, "subsample": share})
    table = pooled(table, (30, 30))
    if partition == "horizontal":
        found = sites_of(table, seed=2).train(options)
    else:
        table = replace(table, parties=None)
        found = federation(table, partition, 2, seed=2).train(options)

    assert_same_model(found, boost(table, options, 2))
    without = boost(table, with_changes(options, {"min_branch": 1}), 2)
    assert all(tree[0].cover for tree in without.trees)
    assert {tree[0].score == 0 for tree in found.trees} == {True, False}


def test_the_bounds_on_weights_and_outcomes_do_not_follow_the_largest_row():
    def told(largest, floor):
        table = labelled(["any"] * 40)
        numbers = NumericColumn("n", np.append(np.linspace(1, 3, 39), largest))
        table = replace(table, outcome=numbers, weights=numbers)
        options = TrainingOptions(boost=1, objective="regression", min_branch=floor)
        found = target_columns(table, options)
        return found.weight_exponent, found.outcome_exponent

    assert (told(3, floor=1), told(15, floor=1)) == ((2, 2), (4, 6))
    assert told(3, FLOOR) == told(15, FLOOR) == (4, 6)
    assert told(1000, FLOOR) == (10, 12)  # It must still fit, since nothing is clipped.

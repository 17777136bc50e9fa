"""The floor on the branches of one tree: rules 1 to 3 of docs/reference/models.md."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import RefusedError
from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.model.forest import children_in
from ppdt_core.model.prediction import Router, arrivals
from ppdt_core.tables.table import MISSING
from ppdt_party.site.bins import is_incomplete
from tests.support.federation import Federation, by_columns, by_rows, mixed, with_ids
from tests.support.reference import assert_same_tree
from tests.support.tables import random_case, table_from

UNPRUNED = TrainingOptions(min_branch=5, pruning="none")


def at_parties(table, parties):
    return replace(table, parties=np.array(parties, np.uint8))


def outline(forest):
    """Each node's column and class counts."""
    return [(node.column, node.counts) for node in forest.trees[0]]


def test_a_light_category_and_a_missing_value_follow_the_largest_branch():
    rows = [("p", "yes")] * 6 + [("q", "no")] * 7 + [("r", "yes")] * 4 + [(None, "yes")]
    model = plain.train(table_from(["a", "class"], rows), UNPRUNED)
    assert outline(model) == [("a", (7, 11)), (None, (0, 6)), (None, (7, 5))]
    assert (model.trees[0][0].listed, model.trees[0][0].others) == (("p", "q"), 1)


def test_a_category_that_is_light_at_one_node_does_not_bar_its_column():
    rows = [("u", "p", "yes")] * 6 + [("u", "q", "no")] * 7 + [("u", "r", "yes")]
    rows += [("v", category, "odd") for category in "pqr" * 10]
    model = plain.train(table_from(["a", "b", "class"], rows), UNPRUNED)
    assert [node.listed for node in model.tests()] == [("u", "v"), ("p", "q")]
    assert outline(model)[3:] == [(None, (0, 0, 6)), (None, (7, 0, 1))]


def test_a_cut_moves_to_keep_the_floor():
    rows = [(0, "yes")] * 9 + [(1, "no")] * 9 + [(2, "no")] * 22
    table = table_from(["x", "class"], rows, ["x"])
    assert outline(plain.train(table, UNPRUNED))[1:] == [(None, (0, 9)), (None, (31, 0))]
    wider = with_changes(UNPRUNED, {"min_branch": 10, "pruning": "replace", "min_leaf": 1})
    assert all(node.weight >= 10 for node in plain.train(table, wider).trees[0])


def lopsided(mine, theirs):
    """Two categories, of which p has so many rows at each party. Both have plenty of q and r."""
    common = [("q", "no")] * 10 + [("r", "yes")] * 8
    rows = [("p", "no")] * mine + common + [("p", "yes")] * theirs + common
    parties = [0] * (mine + len(common)) + [1] * (theirs + len(common))
    return at_parties(table_from(["a", "class"], rows), parties)


@pytest.mark.parametrize(
    ("mine", "theirs", "has_branch"), [(40, 1, False), (40, 4, False), (5, 5, True), (5, 0, True)]
)
def test_no_party_can_subtract_its_way_to_a_few_rows(mine, theirs, has_branch):
    root = plain.train(lopsided(mine, theirs), UNPRUNED).trees[0][0]
    assert root.listed == (("p", "q", "r") if has_branch else ("q", "r"))


def test_missing_values_do_not_join_a_branch_that_is_all_another_partys():
    rows = [("p", "yes")] * 30 + [("q", "no")] * 10 + [("q", "no")] * 6 + [(None, "yes")]
    table = at_parties(table_from(["a", "class"], rows), [0] * 40 + [1] * 7)
    assert plain.train(table, UNPRUNED).trees[0][0].others == 1
    no_spread_branch = at_parties(table, [0] * 30 + [1] * 17)
    assert outline(plain.train(no_spread_branch, UNPRUNED)) == [(None, (16, 31))]


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_the_root_keeps_the_floor(partition):
    rows = [("p", "u", "no")] * 11 + [("p", "u", "yes")] * 11
    table = table_from(["a", "b", "class"], rows)
    tables = by_rows(table, [np.arange(20), np.arange(20, 22)])
    if partition == "vertical":
        first, second = by_columns(table, 2)
        tables = [with_ids(first, list(map(str, range(19, 41)))), second]
    with pytest.raises(RefusedError, match="floor") as refusal:
        Federation(tables, partition).train(UNPRUNED)
    assert "p2" not in str(refusal.value)


def test_the_root_keeps_the_floor_under_the_commutative_protocol():
    rows = [("p", "u", "no")] * 11 + [("p", "u", "yes")] * 11
    table = table_from(["a", "b", "class"], rows)
    first, second = by_columns(table, 2)
    tables = [with_ids(first, list(map(str, range(19, 41)))), second]
    federation = Federation(tables, "vertical", dealer=False)
    with pytest.raises(RefusedError, match="floor"):
        federation.train(with_changes(UNPRUNED, {"protocol": "commutative"}))
    assert not federation.received("p1", "node-counts")


def assert_keeps_the_floor(model, table, floor):
    """The rows at each node are found by predicting, and the rule is spelt out afresh."""
    (tree,) = model.trees
    reached = {
        node: rows for node, rows, _ in arrivals(tree, table.rows, Router(model, table).route(tree))
    }
    assert len(reached) == len(tree)
    for rows in reached.values():
        rows = rows[table.label.codes[rows] != MISSING]
        by_party = np.bincount(table.parties[rows]) if table.parties is not None else [len(rows)]
        if np.count_nonzero(by_party) == 1:
            assert len(rows) >= floor
        else:
            assert np.minimum(by_party, floor).sum() >= 2 * floor
    for node, children in enumerate(children_in(tree)):
        assert not children or sum(len(reached[k]) for k in children) == len(reached[node])


def case(seed):
    """Every other case is larger, so that several parties can fill a branch."""
    table, options = random_case(seed)
    if seed % 2:
        table = mixed(rows=300, classes=2 + seed % 3, seed=seed)
        options = TrainingOptions(
            pruning="none", class_weight="balanced" if seed % 4 == 1 else None, max_depth=4
        )
    return table, with_changes(options, {"min_branch": 2 + seed % 3})


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 20))]
)
def test_every_protocol_keeps_the_floor_as_plain_does(seed):
    table, options = case(seed)
    rng, dealer = np.random.default_rng(seed), seed % 5 != 3
    shares = [0.8, 0.2] if seed % 3 else [0.5, 0.4, 0.1]
    parties = rng.choice(len(shares), table.rows, p=shares)
    blocks = [np.flatnonzero(parties == party) for party in range(len(shares))]
    class_at = (seed % 3,)
    runs = [
        (at_parties(table, parties), Federation(by_rows(table, blocks), dealer=dealer), options),
        (table, Federation(by_columns(table, 3, class_at), "vertical", dealer=dealer), options),
    ]
    if seed > 3 and not any(map(is_incomplete, table.features)):
        commutative = with_changes(options, {"protocol": "commutative"})
        runs.append(
            (table, Federation(by_columns(table, 2), "vertical", dealer=False), commutative)
        )
    for pooled, federation, chosen in runs:
        expected = plain.train(pooled, options)
        assert_keeps_the_floor(expected, pooled, options.min_branch)
        assert_same_tree(as_json(federation.train(chosen)), as_json(expected))

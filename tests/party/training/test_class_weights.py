"""--class-weight balanced under every protocol."""

import pytest

from ppdt_core.exports.render import as_json
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions, with_changes
from tests.support.federation import Federation, by_columns, by_rows
from tests.support.imbalanced import imbalanced_case
from tests.support.noisy import noisy
from tests.support.plain_model import plain_model
from tests.support.reference import assert_same_tree
from tests.support.tables import table_from

BALANCED = TrainingOptions(class_weight="balanced")
PROTOCOLS = ("horizontal", "vertical", "commutative")


def federation_for(protocol, table, options, parties=3):
    if protocol == "horizontal":
        return Federation(by_rows(table, parties)), options
    if protocol == "vertical":
        return Federation(by_columns(table, parties), "vertical"), options
    federation = Federation(by_columns(table, 2), "vertical", dealer=False)
    return federation, with_changes(options, {"protocol": "commutative"})


def assert_as_plain(protocol, table, options, parties=3):
    federation, chosen = federation_for(protocol, table, options, parties)
    assert_same_tree(as_json(federation.train(chosen)), as_json(plain_model(federation, chosen)))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


# In each of these the rule on a numeric column's rows decides a node. Odd ones have gaps.
@pytest.mark.parametrize(
    ("protocol", "seed"),
    [
        ("horizontal", 107),
        ("vertical", 107),
        *(slow(protocol, seed) for protocol in PROTOCOLS[:2] for seed in (1, 4, 9, 27, 33, 55)),
        *(slow("commutative", seed) for seed in (16, 56)),
    ],
)
def test_the_tree_is_the_plain_one(protocol, seed):
    assert_as_plain(protocol, *imbalanced_case(seed), parties=2 + seed % 3 % 2)


@pytest.mark.parametrize("min_leaf", [150, 3000, slow(10**9)])
def test_a_least_leaf_above_all_the_rows_leaves_the_root_a_leaf(min_leaf):
    """The holders do not know what a node weighs, so they search it all the same."""
    options = with_changes(BALANCED, {"min_leaf": min_leaf, "max_depth": 1, "pruning": "none"})
    assert_as_plain("vertical", noisy(0, 100), options, parties=2)


@pytest.mark.parametrize(
    ("protocol", "seed"),
    [
        slow("horizontal", 3),
        ("vertical", 3),
        slow("commutative", 6),
        *(slow(protocol, seed) for protocol in PROTOCOLS[:2] for seed in (0, 6, 9)),
    ],
)
def test_the_floor_is_the_plain_one(protocol, seed):
    table, options = imbalanced_case(seed)
    assert_as_plain(protocol, table, with_changes(options, {"min_branch": 3}), parties=2)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_resumed_run_has_the_same_weights(protocol):
    table, options = imbalanced_case(14)
    federation, chosen = federation_for(protocol, table, options)
    federation.open("train", model="m", training=chosen)
    federation.step(Rpc.SECURE_UNION)
    if protocol != "horizontal":
        federation.step(Rpc.INTERSECTION_SIZE)
    federation.step(Rpc.LOAD_ROWS)
    federation.step(Rpc.COMPARE_GAIN, open_nodes=1)
    federation.replies.clear()

    resumed = federation.train(chosen, resume=True)

    assert any(reply.levels == 1 for reply in federation.replies)
    assert_same_tree(as_json(resumed), as_json(plain.train(table, options)))


@pytest.mark.parametrize("protocol", PROTOCOLS[:2])
def test_rounded_weights_do_not_break_the_tie_at_the_root(protocol):
    rows = [("p", "u", "no")] * 7_001 + [("p", "u", "yes")] * 30_001
    federation, options = federation_for(protocol, table_from(["a", "b", "c"], rows), BALANCED, 2)
    assert federation.train(options).trees[0][0].counts == pytest.approx([18_501] * 2, abs=1e-9)


def test_commutative_owners_weigh_their_counts():
    rows = [("k", "p", "no")] * 9 + [("k", "q", "no")] * 3 + [("k", "q", "yes")] * 2
    assert_as_plain("commutative", table_from(["a", "b", "class"], rows), BALANCED)


def test_a_party_without_the_class_gets_no_weights_that_would_show_it():
    rows = [("k", "k", "p", "no")] * 9 + [("k", "k", "q", "no")] + [("k", "k", "q", "yes")] * 3
    tables = by_columns(table_from(["a", "b", "c", "class"], rows), 3, class_at=(0,))
    federation = Federation(tables, "vertical")
    federation.train(BALANCED)
    assert federation.piece("p3").forest.trees[0][0].weights == (1, 1)

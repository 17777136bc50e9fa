"""The miner's relay sees every message's length. Under a floor, those must not show the nodes."""

from dataclasses import replace

import pytest

from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from tests.support.federation import federation
from tests.support.reference import assert_same_tree
from tests.support.tables import table_from

OPTIONS = TrainingOptions(min_branch=3, min_leaf=12)


def table(no_fever, mild_fever, high_fever):
    """Whatever the three groups' sizes, the tree tests the fever and then whether it is high."""
    groups = [("n", "n", "well", no_fever // 2), ("n", "y", "well", no_fever // 2)]
    groups += [("y", "n", "cold", mild_fever), ("y", "y", "flu", high_fever)]
    rows = [row for *row, count in groups for _ in range(count)]
    rows = [rows[k] for first in range(6) for k in range(first, len(rows), 6)]
    return table_from(["fever", "high", "class"], rows)


def lengths(rows, partition, dealer, relayed):
    # A third horizontal owner is the dealer, and knows the tree.
    parties = federation(
        rows, partition, 3 if dealer and partition == "horizontal" else 2, dealer=dealer
    )
    parties.sites["p2"] = replace(parties.sites["p2"], has_relay=relayed)
    forest = parties.train(OPTIONS)
    assert len(forest.trees[0]) == 5
    assert_same_tree(as_json(forest), as_json(plain.train(rows, OPTIONS)))
    received = parties.network.received
    return {
        (sender, receiver): [
            len(payload) for its, _, payload in received[receiver] if its == sender
        ]
        for sender in parties.names
        for receiver in parties.names
    }


@pytest.mark.parametrize(
    ("partition", "dealer"),
    [
        ("vertical", True),
        pytest.param("horizontal", True, marks=pytest.mark.slow),
        pytest.param("horizontal", False, marks=pytest.mark.slow),
        pytest.param("vertical", False, marks=pytest.mark.slow),
    ],
)
def test_trees_of_one_shape_have_the_same_lengths_once_any_party_has_a_relay(partition, dealer):
    tables = table(540, 30, 30), table(300, 282, 18)
    direct, relayed = (
        [lengths(each, partition, dealer, has_relay) for each in tables]
        for has_relay in (False, True)
    )
    assert direct[0] != direct[1]
    assert relayed[0] == relayed[1]

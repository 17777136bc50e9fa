"""The floor on every branch."""

import pytest

from ppdt_core.exports.render import as_json, as_text
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_party.site.bins import is_incomplete
from tests.support.federation import Federation, by_columns, by_rows
from tests.support.reference import assert_same_tree
from tests.support.tables import random_case, table_from


def test_a_split_with_a_light_branch_yields_to_the_next_best():
    rows = [("p", "u", "yes")] * 6 + [("q", "v", "no")] * 6 + [("r", "u", "no")]
    table = table_from(["a", "b", "class"], rows)

    def tree(floor):
        return as_text(plain.train(table, TrainingOptions(algorithm="id3", min_branch=floor)))

    assert tree(1).startswith("a = p")
    assert tree(2) == tree(6) == "b = u: yes (7.0/1.0)\nb = v: no (6.0)"
    assert tree(7) == ": no (13.0/6.0)"


def test_a_cut_moves_to_keep_the_floor():
    table = table_from(["x", "class"], [(x, "yes" if x < 7 else "no") for x in range(40)], ["x"])
    assert as_text(plain.train(table, TrainingOptions())).startswith("x <= 6:")
    assert as_text(plain.train(table, TrainingOptions(min_branch=9))).startswith("x <= 8:")


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 30))]
)
def test_every_protocol_keeps_the_floor_as_plain_does(seed):
    table, options = random_case(seed)
    options = with_changes(options, {"min_branch": 2 + seed % 4})
    expected = plain.train(table, options)
    assert all(n.is_empty or n.weight > options.min_branch - 1e-6 for n in expected.trees[0])
    runs = [
        (Federation(by_rows(table, 3)), options),
        (Federation(by_columns(table, 3), "vertical"), options),
    ]
    if seed > 5 and not any(map(is_incomplete, table.features)):
        commutative = with_changes(options, {"protocol": "commutative"})
        runs.append((Federation(by_columns(table, 2), "vertical", dealer=False), commutative))
    for federation, chosen in runs:
        assert_same_tree(as_json(federation.train(chosen)), as_json(expected))

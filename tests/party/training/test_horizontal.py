from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import DataError, RefusedError
from ppdt_core.exports.render import as_json, as_text
from ppdt_core.jobs.job import Declared
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_party.site.site import Leniency
from tests.support.federation import Federation, by_rows
from tests.support.reference import assert_same_tree
from tests.support.tables import RULE_TABLES, WEATHER, random_case, table_from


def assert_trains_as_plain(tables, table, options):
    found = Federation(tables).train(options)
    assert_same_tree(as_json(found), as_json(plain.train(table, options)))


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 80))]
)
def test_secure_tree_equals_plain_tree_on_random_tables_and_splits(seed):
    table, options = random_case(seed)
    rng = np.random.default_rng(seed)
    ends = np.sort(rng.choice(np.arange(1, table.rows), rng.integers(1, 4), replace=False))
    blocks = np.split(rng.permutation(table.rows), ends)
    assert_trains_as_plain(by_rows(table, blocks), table, options)


@pytest.mark.parametrize("name", RULE_TABLES)
def test_each_rule_holds_on_shares(name):
    table, options = RULE_TABLES[name]
    assert_trains_as_plain(by_rows(table, 3), table, options)


def test_columns_match_by_name_in_any_order_and_case():
    first, second, third = by_rows(WEATHER, 3)
    shouted = [replace(column, name=column.name.upper()) for column in reversed(second.features)]
    tables = [first, replace(second, features=tuple(shouted)), third]
    assert_trains_as_plain(tables, WEATHER, TrainingOptions())


def test_a_party_may_lack_a_class_a_category_and_a_whole_column():
    rows = [(1, "p", "no")] * 5 + [(2, "q", "yes")] * 5 + [(None, "r", "maybe")] * 4
    header = ["x", "a", "class"]
    tables = [table_from(header, rows[:5], ["x"]), table_from(header, rows[5:10], ["x"])]
    tables.append(table_from(header, rows[10:]))  # x has no value, so it was read as nominal
    assert_trains_as_plain(tables, table_from(header, rows, ["x"]), TrainingOptions())


@pytest.mark.parametrize(
    ("header", "numeric"), [(["secret", "class"], ["secret"]), (["x", "class"], [])]
)
def test_the_party_whose_column_differs_is_named_but_not_the_column(header, numeric):
    usual = table_from(["x", "class"], [(1, "no")], ["x"])
    with pytest.raises(DataError, match="columns of p2 differ") as caught:
        Federation([usual, table_from(header, [("1", "no")], numeric), usual]).train()
    assert "secret" not in str(caught.value)


def test_quantiles_are_those_of_the_pooled_column():
    values = [-1e300, -2.5, -5e-324, 0, 1e-9, 1, 1, 1, 2, 3.25, 7e10, 1.7e308] * 6
    rows = [
        (x, "no" if x in (-2.5, -1e300, -5e-324, 7e10, 1.7e308, 3.25) else "yes") for x in values
    ]
    table, options = table_from(["x", "class"], rows, ["x"]), TrainingOptions(max_bins=4)
    assert len(list(plain.train(table, options).trees[0])) > 3
    assert_trains_as_plain(by_rows(table, 3), table, options)


DECLARED = Declared(
    classes=("yes", "no"),
    categories={"Outlook": ("sunny", "overcast", "rainy"), "windy": ("TRUE", "FALSE")},
    cuts={"temperature": (70,), "humidity": (75, 90)},
)


def test_declared_values_replace_the_union():
    federation = Federation(by_rows(WEATHER, 3))
    assert "|   humidity <= 75: yes (2.0)" in as_text(federation.train(declared=DECLARED))
    steps = {step for each in federation.network.received.values() for _, step, _ in each}
    assert not steps & {"values", "ciphertext"}


def test_an_undeclared_category_is_refused_without_naming_it():
    declared = Declared(categories={"outlook": ("sunny", "rainy")})
    with pytest.raises(DataError, match="does not declare") as caught:
        Federation(by_rows(WEATHER, 3)).train(declared=declared)
    assert not [word for word in ("overcast", "p1", "p2", "p3") if word in str(caught.value)]


def test_opened_counts_do_not_depend_on_how_the_parties_divide_the_rows():
    rows = [(f"v{n % 7}", "yes" if n % 7 < 3 else "no") for n in range(31)] + [(None, "yes")] * 9
    table = table_from(["a", "class"], rows)
    federation = Federation(by_rows(table, [np.arange(n, 40, 3) for n in range(3)]))
    for leaf in federation.train(TrainingOptions(pruning="none")).trees[0][4:]:
        assert leaf.counts[1] * 2**32 % 9 == 0  # nine equal parts, whoever holds them


def test_id3_points_to_c45_for_numbers():
    with pytest.raises(DataError, match="c45"):
        Federation(by_rows(WEATHER, 3)).train(TrainingOptions(algorithm="id3"))


def test_union_keeps_values_of_any_length_and_script():
    sets = [["a", "Ωμέγα", "x" * 200], ["a", "東京", "x" * 199 + "y"], ["🌳", "a\0b"]]
    tables = [table_from(["c", "class"], [(value, "k") for value in each]) for each in sets]
    assert Federation(tables).union("C") == sorted({value for each in sets for value in each})


def test_steps_out_of_order_are_refused():
    federation = Federation(by_rows(WEATHER, 3))
    federation.open("train", model="m")
    with pytest.raises(RefusedError, match="out of order"):
        federation.step(Rpc.COMPARE_GAIN, open_nodes=1)


def coded(*codings):
    return [table_from(["sex", "class"], [(a, "no"), (b, "yes")] * 3) for a, b in codings]


@pytest.mark.parametrize(
    ("codings", "advice", "leniency"),
    [
        (
            ["fm", "fm", "FM"],
            "case_sensitive",
            Leniency(case_sensitive=True, local_values=("sex",)),
        ),
        (["fm", "12", "fm"], "local_values", Leniency(local_values=("SEX",))),
    ],
)
def test_categories_coded_in_two_ways_stop_the_run(codings, advice, leniency, caplog):
    with pytest.raises(DataError, match=rf"table.values.*{advice}") as caught:
        Federation(coded(*codings), leniency=Leniency()).train()
    assert "sex" in caplog.text
    assert "sex" not in str(caught.value)
    assert Federation(coded(*codings), leniency=leniency).train().trees[0][0].branches == 4


def test_categories_that_overlap_in_a_chain_are_one_coding():
    assert (
        Federation(coded("ab", "cd", "cb"), leniency=Leniency()).train().trees[0][0].branches == 4
    )

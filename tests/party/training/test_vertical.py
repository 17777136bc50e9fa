import logging
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from ppdt_core.errors import ConfigError, DataError, RefusedError
from ppdt_core.exports.pieces import constraint_sets, piece_as_text
from ppdt_core.exports.render import as_json
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import Table
from ppdt_party.mpc.link import Hidden
from ppdt_party.splitting.layout import Layout
from ppdt_party.training.vertical.memory import holder_bytes, require_memory
from tests.support.federation import Federation, by_columns, with_ids
from tests.support.reference import assert_same_tree
from tests.support.tables import RULE_TABLES, WEATHER, random_case, table_from


def vertical(tables):
    return Federation(tables, "vertical")


def assert_trains_as_plain(tables, table, options=None):
    options = options or TrainingOptions()
    assert_same_tree(as_json(vertical(tables).train(options)), as_json(plain.train(table, options)))


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 80))]
)
def test_secure_tree_equals_plain_tree_wherever_the_class_is(seed):
    table, options = random_case(seed)
    rng = np.random.default_rng(seed)
    parties = int(rng.integers(2, 6))
    class_at = rng.choice(parties, rng.integers(1, parties + 1)).tolist()
    assert_trains_as_plain(by_columns(table, parties, class_at, seed), table, options)


@pytest.mark.parametrize("name", RULE_TABLES)
def test_each_rule_holds(name):
    table, options = RULE_TABLES[name]
    assert_trains_as_plain(by_columns(table, 3), table, options)


def test_large_nodes_with_missing_values_and_many_categories():
    rng = np.random.default_rng(0)
    x, wide = rng.integers(0, 300, 6000), rng.integers(0, 300, 6000)
    classes = np.where((x // 100 + (wide % 2) * (x > 150)) % 2, "yes", "no")
    gaps = np.where(rng.random(6000) < 0.1, None, x)
    rows = list(zip(gaps, map(str, wide), classes, strict=True))
    table = table_from(["x", "wide", "class"], rows, ["x"])
    options = TrainingOptions(max_depth=3, pruning="none")
    assert_trains_as_plain(by_columns(table, 3), table, options)


def only(table, ids):
    own = row_ids(table)
    rows = np.array([row for row, each in enumerate(own) if int(each) in ids])
    return with_ids(table.at(rows), [own[row] for row in rows])


def overlapping():
    table, _ = random_case(1)
    kept = [range(table.rows - 3), range(2, table.rows), [*range(5), *range(6, table.rows)]]
    common = np.array(sorted(set.intersection(*map(set, kept))))
    return list(map(only, by_columns(table, 3), kept)), table.at(common)


def test_only_the_common_ids_are_trained_on():
    assert_trains_as_plain(*overlapping())


@pytest.mark.parametrize("protocol", ["shares", "commutative"])
def test_overlap_counts_the_common_ids_and_opens_none(protocol):
    tables, common = overlapping()
    federation = vertical(tables)
    federation.open("overlap", training=TrainingOptions(protocol=protocol))
    assert federation.step(Rpc.INTERSECTION_SIZE).sizes.rows == common.rows
    assert federation.received("p3", Hidden.TRANSFER)  # the ring would show what only some share
    assert not any(federation.received(name, "common-ids") for name in federation.names)


def test_equal_id_sets_cost_cipher_work_that_does_not_grow_with_rows():
    def cipher_bytes(table):
        federation = vertical(by_columns(table, 3))
        federation.train(TrainingOptions(max_depth=0))
        return sum(map(len, federation.received("p2", "ciphertext")))

    assert cipher_bytes(WEATHER.at(np.arange(1400) % 14)) == cipher_bytes(WEATHER)


@pytest.mark.parametrize(("odd", "problem"), [("3", "duplicate"), ("", "blank")])
def test_bad_ids_are_named_only_in_the_local_log(odd, problem, caplog):
    tables = by_columns(WEATHER, 3)
    tables[1] = with_ids(tables[1], [*map(str, range(13)), odd])
    with caplog.at_level(logging.ERROR), pytest.raises(DataError, match=problem) as caught:
        vertical(tables).train()
    assert "14. Correct or remove" in caplog.text
    assert "14" not in str(caught.value)


def test_ids_are_text():
    tables = by_columns(WEATHER, 3)
    tables[0] = with_ids(tables[0], [f"00{n}" for n in range(14)])
    with pytest.raises(DataError, match="No ID is in every"):
        vertical(tables).train()


def test_ids_may_span_columns():
    def in_two(table):
        numbers = list(map(int, row_ids(table)))
        # The pairs ("a|", "b") and ("a", "|b") must stay apart.
        left = with_ids(table, [f"{n // 2}" + "|" * (n % 2) for n in numbers])
        right = with_ids(table, ["|" * (1 - n % 2) + "x" for n in numbers])
        return replace(table, ids=left.ids + right.ids)

    assert_trains_as_plain(list(map(in_two, by_columns(WEATHER, 3))), WEATHER)


def test_classes_that_disagree_are_found():
    tables = by_columns(WEATHER, 3, class_at=(0, 2))
    codes = tables[0].label.codes.copy()
    codes[5] ^= 1
    tables[0] = replace(tables[0], label=replace(tables[0].label, codes=codes))
    with pytest.raises(DataError, match="p1, p3 disagree"):
        vertical(tables).train()


@pytest.mark.parametrize("name", ["OUTLOOK", "play"])
def test_a_name_at_two_parties_says_how_to_rename_or_drop_it(name):
    tables = by_columns(WEATHER, 3)
    tables[1] = replace(tables[1], features=(replace(tables[1].features[0], name=name),))
    with pytest.raises(DataError, match=r"rename.*ignore") as caught:
        vertical(tables).train()
    assert name.lower() not in str(caught.value).lower()


def test_someone_must_have_the_class():
    with pytest.raises(ConfigError, match="No party has a class"):
        vertical(by_columns(WEATHER, 3, class_at=())).train()


def test_a_piece_has_only_its_own_tests():
    federation = vertical(by_columns(WEATHER, 3))
    federation.train()
    piece = federation.piece("p2")
    assert "|   humidity <= 75: [p3's leaf]" in piece_as_text(piece.forest)
    assert constraint_sets(piece.forest)["7"] == ("humidity > 75",)
    stored = piece.model_dump_json()
    assert not [word for word in ("outlook", "sunny", "windy", "yes", "play") if word in stored]


def test_the_miner_receives_only_sizes_and_the_shape():
    def received(table):
        federation = vertical(by_columns(table, 3))
        federation.train(TrainingOptions(pruning="none"))
        for reply in federation.replies:
            reply.bytes_sent = 0
        return [reply.SerializeToString() for reply in federation.replies]

    def table(prefix, yes):
        rows = [("p", "u", "yes")] * yes + [("q", "u", "no")] * (20 - yes) + [("q", "v", "no")]
        named = [[prefix + cell for cell in row] for row in [("a", "b", "class"), *rows]]
        return table_from(named[0], named[1:])

    # Other names, values, classes and class counts, but the same shape.
    assert received(table("x", yes=5)) == received(table("secret", yes=12))


def test_the_opened_routing_is_in_an_order_unrelated_to_the_rows_and_fresh():
    rows = 2000
    classes = ["a"] * (rows // 2) + ["b"] * (rows // 2)
    table = table_from(["x", "class"], list(zip(classes, classes, strict=True)))
    ids = [f"{n:04}" for n in range(rows)]
    tables = [Table(rows, table.features, None), Table(rows, (), table.label)]

    def opened_branches():
        federation = vertical([with_ids(each, ids) for each in tables])
        federation.train()
        shares = [
            np.frombuffer(federation.received(p, "divided-rows")[-1], np.uint8)
            for p in ("p1", "p2")
        ]
        return shares[0] + shares[1]

    first, second = opened_branches(), opened_branches()
    assert np.bincount(first).tolist() == [rows // 2] * 2
    for other in (table.label.codes, second):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.15  # over six standard deviations


def test_past_the_memory_limit_the_advice_is_the_most_bins_that_fit():
    def layout(bins):
        return Layout(1_000_000, 2, (bins, bins, 300), (True, True, False))

    needs = partial(holder_bytes, max_depth=None)
    require_memory("p1", layout(255), needs, needs(layout(255)))
    with pytest.raises(RefusedError, match="--max-bins 100 would fit"):
        require_memory("p1", layout(255), needs, needs(layout(101)) - 1)
    with pytest.raises(RefusedError, match="No --max-bins"):
        require_memory("p1", layout(255), needs, 10**6)


@pytest.mark.parametrize(
    ("rows", "columns", "bins", "classes", "max_depth", "measured_mb"),
    [
        (14, 4, 3, 2, None, 159),
        (2_000, 40, 250, 2, 4, 349),
        (20_000, 40, 250, 2, 7, 1098),
        (5_000, 40, 250, 20, 1, 1385),
        (1_000_000, 10, 32, 2, 6, 1195),
    ],
)
def test_the_memory_estimate_is_within_twice_a_real_holders_peak(
    rows, columns, bins, classes, max_depth, measured_mb
):
    layout = Layout(rows, classes, (bins,) * columns, (True,) * columns)
    assert measured_mb <= holder_bytes(layout, max_depth) / 1e6 <= 2 * measured_mb

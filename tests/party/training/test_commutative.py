import itertools
from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.errors import ConfigError, DataError
from ppdt_core.exports.render import as_json
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.tables.table import NumericColumn
from ppdt_party.mpc.cipher.comparison import be_compared, prefixes, which_exceed
from ppdt_party.mpc.cipher.counting import OwnersPass, Ring, pass_on
from ppdt_party.mpc.cipher.curve import hashed_points
from ppdt_party.mpc.cipher.intersection import Intersection
from ppdt_party.site.bins import coarse_feature, is_incomplete
from ppdt_party.training.commutative.compare_gain import MASKED_WIDTH, SCORE_WIDTH, GainComparison
from tests.support.federation import Federation, by_columns, by_rows
from tests.support.memory import Network
from tests.support.reference import assert_same_tree
from tests.support.tables import RULE_TABLES, WEATHER, random_case, table_from

COMMUTATIVE = TrainingOptions(protocol="commutative")


def is_complete(table):
    return not any(map(is_incomplete, table.features))


def assert_trains_as_plain(tables, table, options):
    options = with_changes(options, {"protocol": "commutative"})
    found = Federation(tables, "vertical", dealer=False).train(options)
    assert_same_tree(as_json(found), as_json(plain.train(table, options)))


SEEDS = [seed for seed in range(45) if is_complete(random_case(seed)[0])]


@pytest.mark.parametrize(
    "seed",
    [*SEEDS[1:3], *(pytest.param(n, marks=pytest.mark.slow) for n in (SEEDS[0], *SEEDS[3:]))],
)
def test_the_tree_equals_the_plain_tree_wherever_the_class_is(seed):
    table, options = random_case(seed)
    rng = np.random.default_rng(seed)
    parties = int(rng.integers(2, 5))
    class_at = rng.choice(parties, rng.integers(1, parties + 1)).tolist()
    assert_trains_as_plain(by_columns(table, parties, class_at, seed), table, options)


@pytest.mark.parametrize("name", [n for n, (table, _) in RULE_TABLES.items() if is_complete(table)])
def test_each_rule_holds(name):
    table, options = RULE_TABLES[name]
    assert_trains_as_plain(by_columns(table, 2), table, options)


def compared(pairs, width):
    network, (xs, ys) = Network("ab"), zip(*pairs, strict=True)
    sides = {"a": (which_exceed, "b", xs), "b": (be_compared, "a", ys)}
    return network.run(lambda me: sides[me][0](network.link(me), *sides[me][1:], width))["a"]


def test_comparison_of_every_pair_of_four_bits():
    pairs = list(itertools.product(range(16), repeat=2))
    assert compared(pairs, 4) == [x > y for x, y in pairs]


@pytest.mark.parametrize("width", [SCORE_WIDTH, MASKED_WIDTH])
def test_comparison_at_the_ends_of_the_real_widths(width):
    top = 2**width
    pairs = list(itertools.product([0, 1, top // 2 - 1, top // 2, top - 2, top - 1], repeat=2))
    assert compared(pairs, width) == [x > y for x, y in pairs]
    with pytest.raises(ValueError, match="out of range"):
        prefixes(top, width, 1)


def test_the_comparison_is_j48s_scan_even_through_chains_of_near_ties():
    step = 0.6e-6
    scores = {
        "a": [[0.5], [0.5], [], [0.0]],
        "b": [[0.5 + step, 0.5 + 2 * step], [0.5], [0.1], [step]],
        "c": [[0.5 + 3 * step], [0.2], [0.3], []],
    }
    network = Network("abc")
    found = network.run(
        lambda me: GainComparison(network.link(me), "abc", list(map(len, scores[me]))).winners(
            scores[me]
        )
    )
    assert found["b"] == [("b", 1), ("a", None), ("c", None), None]


def test_a_pass_equals_one_ring_for_each_count_and_no_tag_recurs():
    rng, rows, names = np.random.default_rng(1), 40, "abc"
    kept = {name: rng.random(rows) < 0.8 for name in names}
    values, classes = rng.integers(0, 3, rows), rng.integers(0, 2, rows)
    network, points = Network(names), hashed_points([b"%d" % n for n in range(rows)], b"test")

    def one_pass(me):
        ring = Ring(network.link(me), names, points, np.bincount(classes).tolist())
        if me == "a":
            return OwnersPass(ring, kept[me], values).counts(3).tolist()
        return pass_on(ring, kept[me], classes)

    def one_ring(value, label):
        narrowed = {"a": values == value, "b": True, "c": classes == label}
        sets = {n: [b"%d" % k for k in np.flatnonzero(kept[n] & narrowed[n])] for n in names}
        other = Network(names)
        return other.run(
            lambda n: (
                Intersection(other.link(n), names, sets[n], catalogue.commutative.ID_SETS).size
            )
        )["a"]

    expected = [[one_ring(value, label) for label in range(2)] for value in range(3)]
    assert [network.run(one_pass)["a"] for _ in range(3)] == [expected] * 3
    for received in network.received.values():
        data = b"".join(payload for _, _, payload in received) + points.tobytes()
        tags = [data[start : start + 32] for start in range(0, len(data), 32)]
        assert len(set(tags)) == len(tags) > 6 * rows


def test_small_bins_are_merged():
    column = NumericColumn("x", np.array([1, 2, 2, 3, 4, 4, 4, 4, 5, 6, 7, 8], float))
    assert coarse_feature(column, TrainingOptions(), 3).edges.tolist() == [2, 4, 8]
    assert coarse_feature(column, TrainingOptions(), 50).edges.tolist() == [8]
    policy = Policy.allowing_everything("miner").model_copy(update={"min_bin_size": 5})
    federation = Federation(by_columns(WEATHER, 2), "vertical", dealer=False, policy=policy)
    federation.train(COMMUTATIVE)
    assert max(reply.sizes.binned_columns for reply in federation.replies) == 2


def test_what_the_protocol_cannot_do_points_to_shares():
    gaps = table_from(["a", "class"], [("p", "no"), (None, "yes")])
    with pytest.raises(DataError, match=r"missing values.*--protocol shares"):
        Federation(by_columns(gaps, 2), "vertical", dealer=False).train(COMMUTATIVE)
    with pytest.raises(DataError, match=r"horizontal.*--protocol shares"):
        Federation(by_rows(WEATHER, 3)).train(COMMUTATIVE)
    pair = Federation(by_columns(WEATHER, 2), "vertical", dealer=False)
    pair.sites = {name: replace(site, holders=None) for name, site in pair.sites.items()}
    with pytest.raises(ConfigError, match="A `dealer` is optional") as raised:
        pair.train()
    assert "commutative" not in str(raised.value)

"""Boosting on shares gives the plain trainer's model exactly."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import ConfigError, DataError, RefusedError
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.model.schema import feature_of
from ppdt_core.tables.table import MISSING, NumericColumn
from ppdt_miner.run import Run
from ppdt_party.mpc.points import functions
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.training import booster
from ppdt_party.training.vertical import scored_rows, shared_bins
from tests.support.federation import Federation, by_rows, federation, mixed, with_ids
from tests.support.noisy import assert_same_model, noisy, rows_by_node, weighted
from tests.support.tables import random_case, table_from

slow = pytest.mark.slow
partitions = pytest.mark.parametrize("partition", ["horizontal", "vertical"])
OPTIONS = TrainingOptions(boost=3, max_depth=3)
SMALL = TrainingOptions(boost=2, max_depth=2)


def assert_boosts_as_plain(table, options, partition, *layout, seed=None, **settings):
    table = with_ids(table, list(map(str, range(table.rows))))
    together = federation(table, partition, *layout, seed=seed, **settings)
    found = together.train(options)
    if partition == "horizontal":
        sizes = [each.rows for each in together.tables.values()]
        table = replace(table, parties=np.repeat(np.arange(len(sizes), dtype=np.uint8), sizes))
    assert_same_model(found, boost(table, options, seed))
    return found


@pytest.mark.parametrize(
    ("partition", "parties", "class_at", "classes"),
    [
        ("horizontal", 2, (), 2),
        ("horizontal", 4, (), 3),
        ("vertical", 2, (0,), 3),
        ("vertical", 4, (3,), 2),
        pytest.param("vertical", 3, (1, 2), 3, marks=slow),
    ],
)
def test_without_a_seed_the_model_is_the_plain_trainers(partition, parties, class_at, classes):
    found = assert_boosts_as_plain(mixed(classes=classes), OPTIONS, partition, parties, class_at)
    assert len(list(found.tests())) > 9


CONTROLS = {
    "regression": (0, False, {"objective": "regression", "max_bins": 8}),
    "weighted monotone regression": (
        0,
        True,
        {"objective": "regression", "monotone": {"x": "-", "y": "+"}, "min_branch": 9},
    ),
    "weights of rows and classes": (3, True, {"class_weight": "balanced", "reg_lambda": 0}),
    "class weights": (2, False, {"class_weight": "balanced", "min_child_weight": 0}),
    "monotone": (2, False, {"monotone": {"x": "+", "y": "+"}, "learning_rate": 1}),
}
QUICK_CONTROLS = ("weighted monotone regression", "weights of rows and classes")


@partitions
@pytest.mark.parametrize(
    ("name", "dealer"),
    [
        pytest.param(name, dealer, marks=() if dealer and name in QUICK_CONTROLS else slow)
        for name in CONTROLS
        for dealer in (True, False)
    ],
)
def test_every_control_gives_the_plain_trainers_model(partition, name, dealer):
    classes, has_weights, changes = CONTROLS[name]
    table = noisy(1, 150, classes)
    table = weighted(table, largest=70) if has_weights else table
    options = with_changes(SMALL, changes)
    found = assert_boosts_as_plain(table, options, partition, 2, dealer=dealer)
    assert len(list(found.tests())) > 3


@partitions
def test_one_seed_gives_the_plain_trainers_samples(partition):
    assert_boosts_as_plain(
        noisy(2, 150), with_changes(SMALL, {"subsample": 0.5}), partition, seed=3
    )


@slow
@pytest.mark.parametrize("seed", range(12))
def test_random_tables_options_and_floors(seed):
    table, drawn = random_case(seed)
    options = TrainingOptions(
        boost=4, max_depth=seed % 6, min_branch=1 + seed % 4, max_bins=drawn.max_bins
    )
    assert_boosts_as_plain(table, options, ("horizontal", "vertical")[seed // 2 % 2], 2 + seed % 2)


@pytest.mark.parametrize("remembered", [0, pytest.param(10**6, marks=slow)])
def test_rows_in_several_blocks_and_nodes_in_several_batches(remembered, monkeypatch):
    monkeypatch.setattr(shared_bins, "_ROWS_AT_ONCE", 64)
    monkeypatch.setattr(functions, "BLOCK_ROWS", 8)
    monkeypatch.setattr(scored_rows, "_SUMS_AT_ONCE", 1)
    monkeypatch.setattr(scored_rows, "_WORDS_OF_A_LEVEL", remembered)
    monkeypatch.setattr(booster, "CANDIDATES_AT_ONCE", 1)
    assert_boosts_as_plain(noisy(3, 150), with_changes(OPTIONS, {"boost": 2}), "vertical")


def test_a_heavy_value_takes_one_bin_across_the_parties():
    table = noisy(4, 300, values=(200, 6, 5, 2))
    x = table.features[0].numbers
    table = replace(table, features=(NumericColumn("x", x * (x > 150)),))
    found = assert_boosts_as_plain(table, with_changes(OPTIONS, {"max_bins": 8}), "horizontal")
    assert set(found.features()["x"].edges) - set(feature_of(table.features[0], 8).edges)


def test_a_sample_may_be_empty():
    table = table_from(["a", "class"], [("p", "no"), ("q", "yes")] * 2)
    options = TrainingOptions(boost=3, max_depth=1, subsample=0.05)
    found = assert_boosts_as_plain(table, options, "vertical", 2, seed=1)
    assert 0 in [tree[0].cover for tree in found.trees]


def test_without_a_seed_no_two_trainings_have_the_same_samples():
    together = federation(mixed(classes=2), "horizontal", 2)
    options = with_changes(SMALL, {"subsample": 0.5})
    first, second = (together.train(options, overwrite=True) for _ in range(2))
    assert first != second


def test_a_vertical_piece_has_no_number_in_the_clear():
    together = federation(mixed(), "vertical", 3)
    together.train(TrainingOptions(boost=1))
    pieces = [together.piece(name).forest for name in together.names]
    for piece in pieces:
        numbers = {(n.value, n.counts, n.cover, n.gain) for tree in piece.trees for n in tree}
        assert (numbers, piece.baselines) == ({(None, None, None, None)}, ())
    assert [piece.has_shared_leaves for piece in pieces] == [True, True, False]
    assert ["k0" in piece.model_dump_json() for piece in pieces] == [False, False, True]
    # A share is as likely to be anywhere in the ring, and a leaf is near 0.
    shares = np.array([n.shares.value for tree in pieces[0].trees for n in tree], np.uint64)
    assert np.abs(shares.view(np.int64)).min() > 2**32


@partitions
@pytest.mark.parametrize("subsample", [pytest.param(None, marks=slow), 0.7])
def test_a_resumed_training_has_the_same_model_and_is_charged_once(
    partition, subsample, monkeypatch
):
    together = federation(mixed(classes=2), partition)
    options, take, snapshots = with_changes(SMALL, {"subsample": subsample}), Run.step, {}

    def step(run, rpc, **fields):
        if rpc is Rpc.BOOST_ROUND and fields["rounds_left"] == 1:
            snapshots.update({n: s.checkpoints.load("m") for n, s in together.sites.items()})
        return take(run, rpc, **fields)

    monkeypatch.setattr(Run, "step", step)
    whole = together.train(options)
    for name, checkpoint in snapshots.items():
        together.sites[name].checkpoints.save("m", checkpoint)
    resumed = together.train(options, resume=True, overwrite=True)
    assert max(reply.levels for reply in together.replies) == 1
    assert resumed == whole
    assert Quotas(together.sites["p1"]).usage().runs == 1


def test_a_policy_must_allow_the_rounds_and_its_floor_holds():
    table = mixed(classes=2)

    def under(**rules):
        policy = Policy.allowing_everything("miner").model_copy(update=rules)
        return federation(table, "vertical", policy=policy).train(OPTIONS)

    for most in (0, 2):
        with pytest.raises(RefusedError, match=r"policy\.max_boost"):
            under(max_boost=most)
    trees = under(max_boost=3, min_branch=15).trees
    labelled = table.label.codes != MISSING
    assert min(rows[labelled].sum() for tree in trees for rows in rows_by_node(table, tree)) >= 15


def test_weights_at_only_some_parties_are_refused():
    first, second = by_rows(noisy(0, 100), 2)
    with pytest.raises(ConfigError, match="Some parties' rows have weights"):
        Federation([weighted(first), second]).train(SMALL)


@pytest.mark.parametrize("partition", ["horizontal", "vertical", "plain"])
def test_too_large_a_model_is_refused_before_any_tree(partition):
    def train(options):
        plain = partition == "plain"
        return boost(mixed(), options) if plain else federation(mixed(), partition).train(options)

    with pytest.raises(DataError, match=r"1,533,000 nodes.*Lower --boost"):
        train(TrainingOptions(boost=1000, max_depth=8))

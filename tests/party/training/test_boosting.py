"""Boosting on shares: the plain trainer's model, with nothing opened that should not be."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Audience, Topic
from ppdt_core.errors import ConfigError, DataError, RefusedError
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.model.prediction import probabilities
from ppdt_miner.run import Run
from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.randomness import Stream
from ppdt_party.oversight.quotas import Quotas
from tests.support.federation import federation, mixed, with_ids
from tests.support.tables import random_case, table_from

OPTIONS = TrainingOptions(boost=3, max_depth=3)


def nodes_of(model):
    return [[node.model_dump(exclude={"party"}) for node in tree] for tree in model.trees]


def assert_boosts_as_plain(table, options, partition, *layout):
    found = federation(table, partition, *layout, seed=7).train(options)
    expected = boost(table, options, 7)
    assert nodes_of(found) == nodes_of(expected)
    assert np.abs(probabilities(found, table) - probabilities(expected, table)).max() < 1e-12
    return found


@pytest.mark.parametrize(
    ("partition", "parties", "class_at", "classes"),
    [
        ("horizontal", 2, (), 2),
        ("horizontal", 4, (), 3),
        ("vertical", 2, (0,), 3),
        ("vertical", 4, (3,), 2),
        pytest.param("vertical", 3, (1, 2), 3, marks=pytest.mark.slow),
    ],
)
def test_one_seed_gives_the_plain_trainers_model(partition, parties, class_at, classes):
    found = assert_boosts_as_plain(mixed(classes=classes), OPTIONS, partition, parties, class_at)
    assert len(list(found.tests())) > 9


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_random_tables_options_and_floors(seed):
    table, drawn = random_case(seed)
    options = TrainingOptions(
        boost=4, max_depth=seed % 6, min_branch=1 + seed % 4, max_bins=drawn.max_bins
    )
    table = with_ids(table, list(map(str, range(table.rows))))
    assert_boosts_as_plain(table, options, ("horizontal", "vertical")[seed // 2 % 2], 2 + seed % 2)


def test_samples_may_be_empty():
    table = with_ids(table_from(["a", "class"], [("p", "no")] * 5), list("01234"))
    found = assert_boosts_as_plain(table, TrainingOptions(boost=6), "vertical", 2)
    assert (0, 0) in [tree[0].counts for tree in found.trees]


def predicted(parties, ids):
    run = parties.piece("p1").run
    parties.open("predict", model="m", model_run=run, training=parties.piece("p1").training)
    parties.step(Rpc.PREDICT, ids=ids)
    answers = [each.prediction for each in parties.replies[-len(parties.names) :]]
    return next(each for each in answers if each.answered)


@pytest.mark.parametrize(("parties", "class_at"), [(2, (1,)), (4, (3,)), (3, (2,))])
def test_vertical_prediction_opens_only_the_scores(parties, class_at):
    table = mixed()
    together = federation(table, "vertical", parties, class_at)
    model = together.train(TrainingOptions(boost=2, max_depth=2))
    found = predicted(together, ["nobody", *map(str, range(table.rows))])
    assert found.answered == list(range(1, table.rows + 1))
    assert np.allclose(found.probabilities, probabilities(model, table).ravel(), 0, 1e-12)
    for party, received in together.network.received.items():
        kinds = {kind for _, kind, _ in received} - set(Hidden) - {"job", "work-sizes"}
        assert kinds == ({"scores"} if party == f"p{class_at[0] + 1}" else set())

    piece = together.piece("p1")
    together.open("evaluate", model="m", model_run=piece.run, training=piece.training)
    together.step(Rpc.EVALUATE)
    (confusion,) = [r.confusion for r in together.replies[-len(together.names) :] if r.confusion]
    right = probabilities(model, table).argmax(axis=1) == table.label.codes
    assert np.trace(np.reshape(confusion, (4, 3))) == right.sum()


def test_a_record_that_a_party_lacks_gets_no_score():
    together = federation(mixed(), "vertical", 3)
    together.train(TrainingOptions(boost=2, max_depth=2))
    predicted(together, ["nobody", "5"])
    *_, first, second = (np.frombuffer(d, np.int64) for d in together.received("p3", "scores")[-2:])
    assert ((first + second).reshape(3, 2) != 0).tolist() == [[False, True]] * 3


def test_the_leaves_stay_with_the_holders():
    together = federation(mixed(), "vertical", 3)
    together.train(TrainingOptions(boost=1))
    stored = {
        name: together.piece(name).model_dump_json(exclude_none=True) for name in together.names
    }
    assert ['"value"' in each and '"counts"' in each for each in stored.values()] == [
        True,
        True,
        False,
    ]
    assert ["k0" in each for each in stored.values()] == [False, False, True]
    together.sites["p1"] = replace(together.sites["p1"], holders=("p1", "p3"), dealer="p2")
    with pytest.raises(ConfigError, match="other holders"):
        predicted(together, ["1"])


def opened(together, what, modulus=2):
    """What the holders opened to each other, message by message."""
    pairs = zip(*(together.received(name, what) for name in ("p1", "p2")), strict=True)
    return [sum(np.frombuffer(each, np.uint8) for each in pair) % modulus for pair in pairs]


def test_nothing_is_opened_about_a_row_outside_the_sample():
    together = federation(mixed(400, classes=2), "vertical", 2)
    model = together.train(OPTIONS)
    samples = opened(together, "samples")
    assert [len(each) for each in samples] == [400] * 3
    assert [each.sum() for each in samples] == [sum(tree[0].counts) for tree in model.trees]
    # One bit for each sampled row's class, and one for each test that it passes.
    expected = sum(
        sum(tree[0].counts) + sum(sum(node.counts) for node in tree if node.branches)
        for tree in model.trees
    )
    assert sum(map(len, opened(together, "routing"))) == expected
    listed = {e.topic for e in catalogue.rows_for(together.job) if e.audience is not Audience.MINER}
    assert {kind for _, kind, _ in together.network.received["p1"]} <= listed | set(Hidden)
    assert Topic.RECORD_PATHS not in listed


def test_each_tree_has_fresh_permutations_and_masks(monkeypatch):
    orders, permutation = [], Stream.permutation

    def recorded(stream, size):
        order = permutation(stream, size)
        orders.extend([order.tobytes()] * (size == 400))
        return order

    monkeypatch.setattr(Stream, "permutation", recorded)
    together = federation(mixed(400), "vertical", 2, seed=1)
    together.train(OPTIONS)
    # Nine trees have three permutations each, and two parties know each of those.
    assert (len(orders), len(set(orders))) == (54, 27)
    masked = [
        data[start : start + 64]
        for received in together.network.received.values()
        for _, kind, data in received
        for start in range(0, len(data) - 63, 64)
        if kind in set(Hidden)
    ]
    assert len(set(masked)) == len(masked) > 10_000

    # Even the same samples come in another order.
    first = opened(together, "samples")
    together.train(OPTIONS, overwrite=True)
    for before, again in zip(first, opened(together, "samples"), strict=True):
        assert before.sum() == again.sum()
        assert (before != again).any()


def test_without_a_seed_no_two_trainings_have_the_same_samples():
    together = federation(mixed(classes=2), "horizontal", 2)
    first, second = (together.train(OPTIONS, overwrite=True) for _ in range(2))
    assert nodes_of(first) != nodes_of(second)


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_a_resumed_training_has_the_same_samples_and_is_charged_once(partition, monkeypatch):
    together = federation(mixed(classes=2), partition)
    take, snapshots = Run.step, {}

    def step(run, rpc, **fields):
        if rpc is Rpc.BOOST_ROUND and fields["rounds_left"] == 2:
            snapshots.update({n: s.checkpoints.load("m") for n, s in together.sites.items()})
        return take(run, rpc, **fields)

    monkeypatch.setattr(Run, "step", step)
    whole = together.train(OPTIONS)
    for name, checkpoint in snapshots.items():
        together.sites[name].checkpoints.save("m", checkpoint)
    resumed = together.train(OPTIONS, resume=True, overwrite=True)
    assert max(reply.levels for reply in together.replies) == 1
    assert nodes_of(resumed) == nodes_of(whole)
    assert Quotas(together.sites["p1"]).usage().runs == 1


def test_a_policy_must_allow_the_rounds_and_its_floor_holds():
    def under(**rules):
        policy = Policy.allowing_everything("miner").model_copy(update=rules)
        return federation(mixed(classes=2), "vertical", policy=policy).train(OPTIONS)

    for most in (Policy().max_boost, 2):
        with pytest.raises(RefusedError, match=r"policy\.max_boost"):
            under(max_boost=most)
    sizes = [sum(n.counts) for tree in under(max_boost=3, min_branch=15).trees for n in tree[1:]]
    assert min(sizes) >= 15


@pytest.mark.parametrize("partition", ["horizontal", "vertical", "plain"])
def test_too_large_a_model_is_refused_before_any_tree(partition):
    def train(options):
        plain = partition == "plain"
        return boost(mixed(), options) if plain else federation(mixed(), partition).train(options)

    with pytest.raises(DataError, match=r"1,533,000 nodes.*Lower --boost"):
        train(TrainingOptions(boost=1000, max_depth=8))


def test_a_party_that_drops_its_table_does_not_become_a_mere_dealer():
    together = federation(mixed(), "vertical", 3)
    together.train(TrainingOptions(boost=1, max_depth=1))
    together.sites["p3"] = replace(together.sites["p3"], has_table=False)
    with pytest.raises(ConfigError, match="p3 helped to train m, but now has no table"):
        predicted(together, ["1"])

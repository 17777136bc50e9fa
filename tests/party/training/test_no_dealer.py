"""Whole runs on oblivious transfer: the same results as with a dealer, and nothing used twice."""

from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.plan import annex
from ppdt_core.disclosure.row import Audience, Topic
from ppdt_core.errors import ConfigError, RefusedError
from ppdt_core.exports.render import as_json
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import TrainingOptions
from ppdt_miner.validation import validate_in_the_clear
from ppdt_party.mpc.link import Hidden
from ppdt_party.mpc.randomness import Stream
from ppdt_party.mpc.transfer import extension
from ppdt_party.mpc.transfer.hashing import Hash
from ppdt_party.mpc.transfer.stock import Stock
from ppdt_party.oversight.signoff import SignOff
from tests.support.federation import Federation, by_columns, by_rows, federation, mixed
from tests.support.noisy import assert_same_model
from tests.support.plain_model import plain_model
from tests.support.reference import assert_same_tree
from tests.support.tables import random_case
from tests.support.views import is_uniform, same_tree_table

slow = pytest.mark.slow
SHALLOW, BOOSTED = TrainingOptions(max_depth=2), TrainingOptions(boost=2, max_depth=2)
CUTS = {"horizontal": by_rows, "vertical": by_columns}
partitions = pytest.mark.parametrize("partition", CUTS)


def alone(table, partition, parties=2, **settings):
    return federation(table, partition, parties, dealer=False, **settings)


@partitions
@pytest.mark.parametrize(
    ("options", "parties"),
    [
        ({"pruning": "raise", "max_depth": 3}, 2),
        pytest.param({"min_branch": 7}, 3, marks=slow),
        pytest.param({"class_weight": "balanced"}, 4, marks=slow),
    ],
)
def test_the_tree_is_the_plain_trainers(partition, options, parties):
    table, options = mixed(), TrainingOptions(**options)
    sites = alone(table, partition, parties)
    assert_same_tree(as_json(sites.train(options)), as_json(plain_model(sites, options)))


@slow
@partitions
@pytest.mark.parametrize("seed", range(15))
def test_random_tables_and_options(seed, partition):
    table, options = random_case(seed)
    found = Federation(CUTS[partition](table, 2), partition, dealer=False).train(options)
    assert_same_tree(as_json(found), as_json(plain.train(table, options)))


@pytest.mark.parametrize(("partition", "parties"), [("horizontal", 2), ("vertical", 3)])
def test_boosting_is_the_plain_trainers(partition, parties):
    found = alone(table := mixed(), partition, parties).train(BOOSTED)
    assert_same_model(found, boost(table, BOOSTED))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("partition", "options"),
    [
        ("vertical", BOOSTED),
        ("vertical", SHALLOW),
        ("horizontal", SHALLOW),
        ("horizontal", BOOSTED),
    ],
)
def test_validation_is_the_plain_trainers(partition, options):
    found = alone(table := mixed(classes=2), partition, seed=1).validate(options, folds=2)
    expected = validate_in_the_clear(table, options, 2, 1)
    assert found.confusion == expected.confusion
    assert found.auc == pytest.approx(expected.auc, abs=1e-6)


@partitions
def test_other_secrets_give_messages_of_the_same_kinds_and_lengths(partition):
    def view(seed):
        sites = Federation(CUTS[partition](same_tree_table(seed), 3), partition, dealer=False)
        tree, streams = as_json(sites.train(TrainingOptions(pruning="raise"))), defaultdict(list)
        for party, received in sites.network.received.items():
            for sender, kind, data in received:
                streams[sender, party].append((kind, len(data)))
        return tree, streams, sites

    *first, sites = view(1)
    assert first == [*view(2)[:2]]
    heard = {party: {kind for _, kind, _ in got} for party, got in sites.network.received.items()}
    listed = {e.topic for e in catalogue.rows_for(sites.job) if e.audience is not Audience.DEALER}
    assert set.union(*heard.values()) <= listed | set(Hidden) - {Hidden.DEALT}
    assert Topic.WORK_SIZES not in listed
    assert Hidden.TRANSFER in heard["p1"] & heard["p2"] - heard["p3"]
    for holder in ("p1", "p2"):
        long = [data for data in sites.received(holder, Hidden.TRANSFER) if len(data) > 256]
        assert len(long) > 10
        assert all(map(is_uniform, long))


def test_no_seed_key_or_transfer_serves_twice_even_after_a_resume(monkeypatch):
    seeds, keys, transfers = [], [], defaultdict(list)
    new_stream, take, next_key = Stream.__init__, Stock.take, Hash._next_key
    new_sums = extension._Sums.__init__

    def stream(self, seed=None):
        seeds[-1].add(seed)
        new_stream(self, seed)

    def leaves(self, by_digit):
        seeds[-1].update(*by_digit)
        new_sums(self, by_digit)

    def keyed(self):
        keys.append(key := next_key(self))
        return key

    def handed_out(self, count):
        for part in take(self, count):
            transfers["chosen"].append(part.chosen.view(np.uint64)[:, 0])
            transfers["offered"].append(part.offered.view(np.uint64)[..., 0].ravel())
            yield part

    monkeypatch.setattr(Stream, "__init__", stream)
    monkeypatch.setattr(extension._Sums, "__init__", leaves)
    monkeypatch.setattr(Stock, "take", handed_out)
    monkeypatch.setattr(Hash, "_next_key", keyed)
    sites = alone(table := mixed(), "vertical")
    seeds.append(set())
    sites.open("train", model="m", training=SHALLOW)
    for rpc in (Rpc.SECURE_UNION, Rpc.INTERSECTION_SIZE, Rpc.LOAD_ROWS):
        sites.step(rpc)
    sites.step(Rpc.COMPARE_GAIN, open_nodes=1)
    seeds.append(set())
    found = sites.train(SHALLOW, resume=True)

    assert any(reply.levels == 1 for reply in sites.replies)
    assert_same_tree(as_json(found), as_json(plain.train(table, SHALLOW)))
    assert len(seeds[0]) > 1024  # each direction's leaves
    assert seeds[0] & seeds[1] == {None}  # which stands for a fresh one
    assert max(Counter(keys).values()) == 2  # A key has two ends, though one may never need it.
    assert sum(map(len, transfers["chosen"])) > 1000
    for used in transfers.values():
        assert np.diff(np.sort(np.concatenate(used))).all()


def test_parties_that_differ_on_the_dealer_do_not_run():
    sites = federation(mixed(), "horizontal")
    sites.sites["p2"] = replace(sites.sites["p2"], dealer=None)
    with pytest.raises(ConfigError, match="the holders or the dealer differ at p2"):
        sites.train()


def test_an_approval_and_a_checkpoint_are_for_one_mode():
    sites = federation(mixed(), "horizontal")
    sites.begin("train", model="m")
    site, table = sites.sites["p1"], sites.sites["p1"].tables.training()
    code, _ = SignOff(site).file(sites.job, "miner", table)
    SignOff(site).approve(sites.ledgers["p1"], code, table)
    assert SignOff(site).is_approved(sites.job, "miner", table)
    assert not SignOff(replace(site, dealer=None)).is_approved(sites.job, "miner", table)
    sites.sites = {name: replace(each, dealer=None) for name, each in sites.sites.items()}
    with pytest.raises(RefusedError, match="cannot resume m: dealer changed"):
        sites.train(resume=True)


def test_the_memory_estimate_allows_for_the_transfers():
    for dealer in (True, False):
        sites = federation(mixed(), "vertical", 2, dealer=dealer)
        sites.sites["p1"] = replace(sites.sites["p1"], memory_limit=300_000_000)
        with nullcontext() if dealer else pytest.raises(RefusedError, match="p1 would need about"):
            sites.train(TrainingOptions(max_depth=0))


def test_the_plan_names_only_the_holders():
    (sites := alone(mixed(), "vertical", 3)).open("train", model="m", training=BOOSTED)
    text = " ".join(annex(sites.job, {Audience.HOLDERS: ["p1", "p2"], Audience.DEALER: []}).split())
    assert "There is no dealer. p1 and p2 together could recover" in text
    assert "the dealer" not in text.lower()

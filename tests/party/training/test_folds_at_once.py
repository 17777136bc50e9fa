"""A validation's models share their rounds and their point functions. They never share a mask.

tests/party/privacy/test_fresh_masks.py looks for a repeated mask in the messages themselves.
"""

import threading
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from ppdt_core.errors import RefusedError
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_party.figures import held_rows
from ppdt_party.mpc.points.functions import PointFunctions
from ppdt_party.mpc.points.payloads import Payloads
from ppdt_party.mpc.randomness import Stream
from ppdt_party.mpc.strands import _Strand
from ppdt_party.runs.steps import Steps
from ppdt_party.training.vertical import memory
from tests.support import federation as support
from tests.support.federation import federation, mixed
from tests.support.ticks import TickingNetwork

slow, long = pytest.mark.slow, pytest.mark.long
TABLE = mixed(120, classes=2)
BOOSTED = TrainingOptions(boost=1, max_depth=2)
STUMPS = TrainingOptions(boost=1, max_depth=1)
ONE_TREE = TrainingOptions(max_depth=2)


def delays(monkeypatch, sites, job):
    """The one-way delays in each kind of step, as the network counts them."""
    found, ask = Counter(), sites.ask
    take, latest = Steps.take, []

    def noting_take(steps, rpc, step):
        latest.append(rpc)
        return take(steps, rpc, step)

    def counting_ask(call):
        before, replies = sites.network.ticks, ask(call)
        found[latest[-1]] += sites.network.ticks - before
        return replies

    with monkeypatch.context() as patch:
        patch.setattr(support, "Network", TickingNetwork)
        patch.setattr(support, "Endpoint", lambda network, me: network.end(network, me))
        patch.setattr(Steps, "take", noting_take)
        patch.setattr(sites, "ask", counting_ask)
        job()
    return found


@pytest.mark.parametrize(
    ("partition", "parties", "dealer", "options", "asked"),
    [
        pytest.param("horizontal", 2, True, STUMPS, {"folds": 3}, id="horizontal"),
        pytest.param("vertical", 2, True, BOOSTED, {"folds": 5}, id="vertical", marks=slow),
        pytest.param("vertical", 3, True, ONE_TREE, {"folds": 5}, id="one tree", marks=long),
        pytest.param("vertical", 3, False, BOOSTED, {"folds": 5}, id="no dealer", marks=long),
        pytest.param("horizontal", 4, False, ONE_TREE, {"by_site": True}, id="sites", marks=long),
    ],
)
def test_all_the_models_grow_in_the_rounds_of_one(
    partition, parties, dealer, options, asked, monkeypatch
):
    sites = federation(TABLE, partition, parties, dealer=dealer, seed=0)
    one = delays(monkeypatch, sites, lambda: sites.train(options))
    every = delays(monkeypatch, sites, lambda: sites.validate(options, **asked))
    growing = Rpc.BOOST_ROUND if options.boost else Rpc.COMPARE_GAIN
    assert 10 < every[growing] <= 1.2 * one[growing]
    # The rounds that the parties report are those that the network saw.
    reported = max(reply.rounds for reply in sites.replies[-len(sites.names) :])
    assert reported == pytest.approx(every.total(), rel=0.05)


def test_the_models_share_their_point_functions_and_no_stream(monkeypatch):
    """Two folds of the joint model, and two without the partner's columns."""
    turn, drawers, made, used = threading.local(), defaultdict(set), [], {}

    def before(owner, name, note):
        method = getattr(owner, name)

        def noting(*arguments):
            note(*arguments)
            return method(*arguments)

        monkeypatch.setattr(owner, name, noting)

    def take_turn(strand, take_turn=_Strand.take_turn):
        turn.strand = strand.link.strand
        found, turn.strand = take_turn(strand), None
        return found

    def note_use(payloads, engine, functions):
        if engine.is_first:
            used[engine.link.strand] = {group for _, group in functions.groups()}

    sites = federation(TABLE, "vertical", 2)
    sites.begin("validate", training=BOOSTED, folds=2)
    monkeypatch.setattr(_Strand, "take_turn", take_turn)
    before(Stream, "draw", lambda stream, *_: drawers[stream].add(getattr(turn, "strand", None)))
    before(PointFunctions, "__init__", lambda _, engine, *__: made.append(engine.link.me))
    before(Payloads, "__init__", note_use)
    sites._grow()
    assert sorted(made) == ["p1", "p2"]
    assert used[1] == used[2] > used[3] == used[4] != set()
    # The run's own streams, and chores, draw outside any strand's turn.
    assert {frozenset(each - {None}) for each in drawers.values()} == {
        frozenset(each) for each in ([], [1], [2], [3], [4])
    }


def groups_of(sites):
    return [reply.models for reply in sites.replies if reply.models][:: len(sites.names)]


def with_limit(sites, party, limit):
    sites.sites[party] = replace(sites.sites[party], memory_limit=limit)
    return sites


@pytest.mark.parametrize(
    "options",
    [pytest.param(STUMPS, id="boosted", marks=slow), pytest.param(ONE_TREE, id="tree", marks=long)],
)
def test_a_holder_that_lacks_memory_grows_fewer_at_once_with_the_same_figures(options, monkeypatch):
    monkeypatch.setattr(held_rows, "_NUMBERS_AT_ONCE", 250)  # The rows are tallied in 3 blocks.
    monkeypatch.setattr(memory, "further_model_bytes", lambda *_: 10**10)
    found = []
    # Half of 5e10 is room for two further models, and groups are made even.
    for limit, groups in ((2**40, [4]), (5 * 10**10, [2, 2]), (10**9, [1] * 4)):
        sites = with_limit(federation(TABLE, "vertical", 2, seed=0), "p2", limit)
        found.append(replace(sites.validate(options, folds=2), cost=""))
        assert groups_of(sites) == groups
    assert str(found[0]) == str(found[1]) == str(found[2])
    assert found[0].gains == found[1].gains == found[2].gains != ()


@pytest.mark.parametrize("party", ["p1", "dealer"])
def test_any_party_that_computes_can_make_the_models_take_turns(party):
    sites = with_limit(federation(TABLE, "horizontal", 2), party, 10**8)
    sites.begin("validate", training=ONE_TREE, folds=3)
    assert sites.step(Rpc.LOAD_ROWS).models == 1


def test_under_a_floor_the_dealer_does_not_pass_on_the_rounds_that_the_holders_hide(monkeypatch):
    told, put = defaultdict(set), support.Endpoint.put

    def noting_put(end, peer, message):
        told[end.me, peer].add(message.round)
        put(end, peer, message)

    sites = federation(TABLE, "vertical", 3, seed=0)
    sites.names.append("dealer")  # It has no table, and p3 neither holds nor deals.
    sites.roles = ("p1", "p2"), "dealer"
    sites.sites = {name: sites._site(name) for name in sites.names}
    sites.begin("validate", training=TrainingOptions(max_depth=2, min_branch=5), folds=2)
    monkeypatch.setattr(support.Endpoint, "put", noting_put)
    sites.step(Rpc.LOAD_ROWS)
    assert told["p1", "p3"] == told["p2", "p3"] == told["dealer", "p3"] == {0}


def test_the_miner_must_name_the_open_nodes_of_all_the_models():
    sites = federation(TABLE, "horizontal", 2)
    sites.begin("validate", training=ONE_TREE, folds=3)
    assert sites.step(Rpc.LOAD_ROWS).models == 3
    with pytest.raises(RefusedError, match="out of order"):
        sites.step(Rpc.COMPARE_GAIN, open_nodes=1)

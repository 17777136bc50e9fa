"""Everything that each role receives, against the catalogue."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Audience, Topic
from ppdt_core.exports.render import as_text
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning.options import TrainingOptions
from ppdt_party.mpc.dealer.dealing import Dealing
from ppdt_party.mpc.link import Hidden, Link
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.shares import Shares
from ppdt_party.oversight.outlet import UnlistedDisclosureError
from tests.support.federation import Federation, by_columns, by_rows
from tests.support.views import is_uniform, same_tree_table

RAISING = TrainingOptions(pruning="raise")
# p1 and p2 are the holders, p3 deals, and p4 is a plain owner.
EVERYONE = {"p1", "p2", "p3", "p4"}
MEMBERS = {
    Audience.MINER: set(),
    Audience.EVERYONE: EVERYONE,
    Audience.DATA_PARTIES: EVERYONE,
    Audience.FIRST_PARTY: {"p1"},
    Audience.HOLDERS: {"p1", "p2"},
    Audience.DEALER: {"p3"},
}
# The disclosure that each field of a reply to the miner falls under.
REPLY_FIELDS = {
    "min_branch": Topic.STATUS,
    "sizes": Topic.TABLE_SIZE,
    "nodes": Topic.SHAPE,
    "bytes_sent": Topic.STATUS,
    "rounds": Topic.STATUS,
    "model_version": Topic.STATUS,
}


def trained(partition, seed=0, options=RAISING):
    split = by_rows if partition == "horizontal" else by_columns
    federation = Federation(split(same_tree_table(seed), 4), partition)
    federation.tree = as_text(federation.train(options))
    return federation


@pytest.mark.parametrize(
    ("partition", "protocol"),
    [("horizontal", "shares"), ("vertical", "shares"), ("vertical", "commutative")],
)
def test_every_message_is_masked_or_in_the_table(partition, protocol):
    federation = trained(partition, options=TrainingOptions(pruning="raise", protocol=protocol))
    members = MEMBERS | {Audience.CLASS_PARTIES: EVERYONE if partition == "horizontal" else {"p4"}}
    listed = catalogue.rows_for(federation.job)
    for party in EVERYONE:
        allowed = {entry.topic for entry in listed if party in members[entry.audience]}
        kinds = {kind for _, kind, _ in federation.network.received[party]}
        assert kinds & set(Hidden)
        assert kinds <= allowed | set(Hidden)
    for_miner = {e.topic for e in listed if e.audience in (Audience.MINER, Audience.EVERYONE)}
    fields = {field.name for reply in federation.replies for field, _ in reply.ListFields()}
    assert {REPLY_FIELDS[name] for name in fields} <= for_miner
    assert not unmasked(federation)


@pytest.mark.parametrize(
    ("partition", "protocol"),
    [("horizontal", "shares"), ("vertical", "shares"), ("vertical", "commutative")],
)
def test_a_party_learns_under_exactly_the_rows_that_were_sent(partition, protocol, monkeypatch):
    sent, learned, send = set(), set(), Link.send

    def recording_send(link, peer, step, *arrays):
        if not isinstance(step, Hidden):
            sent.add((peer, step))
        send(link, peer, step, *arrays)

    monkeypatch.setattr(Link, "send", recording_send)
    monkeypatch.setattr(Link, "observe", lambda link, row, _: learned.add((link.me, row)))
    trained(partition, options=TrainingOptions(pruning="raise", protocol=protocol))

    assert learned == sent
    raised = {
        ("horizontal", "shares"): catalogue.lowered.EXACT_VALUES,
        ("vertical", "shares"): catalogue.lowered.DIVIDED_ROWS,
        ("vertical", "commutative"): catalogue.commutative.RAISED_COUNTS,
    }
    assert ("p2", raised[partition, protocol]) in learned


@pytest.mark.parametrize(
    ("row", "to"),
    [
        (catalogue.training.ROUTES, "p3"),  # who is not a holder
        (catalogue.training.BINS, "p2"),  # in a vertical job
        (catalogue.lowered.COMMON_IDS, "p2"),  # under hidden matching
        (catalogue.commutative.NODE_COUNTS, "p4"),  # though p4 may get another row of that topic
    ],
    ids=catalogue.NAMES.get,
)
def test_an_unlisted_disclosure_does_not_leave(row, to):
    federation = Federation(by_columns(same_tree_table(0), 4), "vertical")
    federation.open("train", model="m", training=TrainingOptions(match="hidden"))
    link = federation.steps["p1"].me.link
    with pytest.raises(UnlistedDisclosureError):
        link.tell([to], row, 1)
    assert not federation.received(to, row.topic)

    link.tell(["p2"], catalogue.training.ROUTES, 1)
    assert federation.received("p2", Topic.ROUTING) == [b"1"]


@pytest.mark.parametrize("row", [catalogue.lowered.EXACT_VALUES, catalogue.lowered.DIVIDED_ROWS])
@pytest.mark.parametrize(("asked", "of_p4"), [(1, 1), (2, 1), (1, 2)])
def test_anyones_floor_closes_the_rows_of_a_floor_of_1(row, asked, of_p4):
    federation = Federation(by_columns(same_tree_table(0), 4), "vertical")
    site = federation.sites["p4"]
    policy = site.policy.model_copy(update={"min_branch": of_p4})
    federation.sites["p4"] = replace(site, policy=policy)
    federation.open("train", model="m", training=TrainingOptions(min_branch=asked))

    with nullcontext() if asked == of_p4 == 1 else pytest.raises(UnlistedDisclosureError):
        federation.steps["p1"].me.link.tell(["p2"], row, 1)


def test_an_overlap_lists_the_dealers_row_whatever_protocol_is_asked_for():
    federation = Federation(by_columns(same_tree_table(0), 2), "vertical")
    federation.open("overlap", training=TrainingOptions(protocol="commutative"))
    assert federation.step(Rpc.INTERSECTION_SIZE).sizes.rows == 180
    assert federation.received("dealer", Topic.WORK_SIZES)


def test_the_miner_is_cleared_only_for_its_own_rows():
    federation = Federation(by_columns(same_tree_table(0), 4), "vertical")
    federation.open("train", model="m")
    link = federation.steps["p1"].me.link
    link.clear_for_miner(catalogue.training.SHAPE)
    for row in (catalogue.training.WINNERS, catalogue.uses.EXPORT):
        with pytest.raises(UnlistedDisclosureError):
            link.clear_for_miner(row)


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_tables_with_the_same_outputs_give_the_same_kinds_and_sizes(partition):
    def view(federation):
        streams = defaultdict(list)
        for party, received in federation.network.received.items():
            for sender, kind, data in received:
                streams[sender, party].append((kind, len(data)))
        return federation.tree, streams, [each.SerializeToString() for each in federation.replies]

    assert view(trained(partition, seed=1)) == view(trained(partition, seed=2))


def unmasked(federation):
    """The hidden messages that are not uniform, alone or with the other holder's counterpart.

    A share is uniform even without its mask. It is the pair that would give the value away.
    """
    failures = []
    for party, received in federation.network.received.items():
        for sender, kind, data in received:
            moduli = (4, 12) if kind == Hidden.RESIDUES else (256,)
            if kind in set(Hidden) and not any(is_uniform(data, each) for each in moduli):
                failures.append((sender, party, kind))
    for pair in zip(*(federation.received(p, Hidden.MASKED) for p in ("p1", "p2")), strict=True):
        first, second = (np.frombuffer(data, np.uint8) for data in pair)
        if not (is_uniform((first ^ second).tobytes()) and is_uniform((first + second).tobytes())):
            failures.append(("p1", "p2", "opened"))
    return failures


def test_removing_the_mask_of_an_opening_fails_the_uniformity_test(monkeypatch):
    monkeypatch.setattr(Dealing, "random", lambda _, shape: np.zeros(shape, np.uint64))
    federation = trained("vertical")
    assert federation.tree.startswith("a = a0: k (60.0)")  # nothing else would notice
    assert ("p1", "p2", "opened") in unmasked(federation)


def test_removing_the_mask_of_an_input_fails_the_uniformity_test(monkeypatch):
    def pool_in_the_clear(engine, own, givers=("p3", "p4")):
        others = [party for party in engine.other_owners if party in givers]
        if engine.link.me in others:
            engine.link.send("p2", Hidden.INPUT, own)
        if engine.link.me != "p2":
            return Shares(own.copy() if engine.is_first else np.zeros_like(own))
        received = (engine.link.receive(p, Hidden.INPUT, np.uint64, own.shape) for p in others)
        return Shares(sum(received, own.copy()))

    monkeypatch.setattr(Engine, "pool", pool_in_the_clear)
    assert ("p4", "p2", Hidden.INPUT) in unmasked(trained("horizontal"))

"""Several protocols at once over one link."""

import asyncio
import threading
import traceback
from functools import partial

import numpy as np
import pytest
from greenlet import getcurrent, greenlet

from ppdt_core.errors import RefusedError
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.mpc import strands
from ppdt_party.mpc.link import Hidden, Link, Message
from ppdt_party.mpc.strands import Strands
from ppdt_party.server import mailbox
from tests.support.memory import Endpoint, Network
from tests.support.ticks import TickingNetwork

OTHER = {"a": "b", "b": "a"}


def on_strands(network, *protocols, end=Endpoint):
    """Run each `protocol(link)` on a strand at every party. Gives (results, trunk) by name."""

    def at(me):
        transport = end(network, me)
        trunk = Link(me, transport, lambda *_: None)
        together = Strands(trunk, transport, network.names, range(1, len(protocols) + 1))
        return together.run(list(map(partial, protocols, together.links))), trunk

    return network.run(at)


def swaps(count, size=1):
    def protocol(link):
        own = np.full(size, 10 * link.strand + (link.me == "a"), np.uint8)
        found = [link.exchange(OTHER[link.me], Hidden.MASKED, own) for _ in range(count)]
        return {each.max() for (each,) in found}

    return protocol


def test_strands_take_the_rounds_of_the_longest_and_keep_their_own_messages():
    network = TickingNetwork("ab")
    found = on_strands(network, swaps(7), swaps(0), swaps(20), swaps(3), end=network.end)
    results, trunk = found["a"]
    assert results == [{10}, set(), {30}, {40}]
    assert trunk.round == network.ticks == 20 + 1  # The last says that a party has finished.
    assert trunk.bytes_sent == 30


def test_strands_may_wait_for_different_parties_in_any_order():
    def relay(*path):
        def protocol(link):
            place = path.index(link.me)
            word = link.receive(path[place - 1], Hidden.INPUT, np.uint8) if place else np.ones(1)
            for peer in path[place + 1 : place + 2]:
                link.send(peer, Hidden.INPUT, word.astype(np.uint8) * 2)
            return word.item()

        return protocol

    network = TickingNetwork("abc")
    found = on_strands(network, relay(*"bca"), relay(*"cab"), relay(*"abc"), end=network.end)
    assert found["a"][0] == [4, 2, 1]
    assert network.ticks == 2 + 1


def test_a_strand_may_run_tasks_side_by_side_that_wait_for_messages():
    def protocol(link):
        def task():
            link.send(OTHER[link.me], Hidden.DEALT, np.array([link.strand], np.uint8))
            dealt = link.receive(OTHER[link.me], Hidden.DEALT, np.uint8)
            return dealt.item(), swaps(2)(link)

        return link.side_by_side(task, task)

    results, _ = on_strands(Network("ab"), protocol, protocol)["b"]
    assert results == [[(1, {11})] * 2, [(2, {21})] * 2]


def test_chores_are_done_only_while_no_strand_can_go_on():
    events = []

    def protocol(link):
        def chore():
            link.chores.clear()
            events.append((link.me, "chore"))
            return True

        link.chores.append(chore)
        events.append((link.me, "work"))
        swaps(1)(link)

    network = TickingNetwork("ab")
    on_strands(network, protocol, protocol, end=network.end)
    assert [what for who, what in events if who == "a"] == ["work", "work", "chore", "chore"]


def test_a_failure_in_one_strand_unwinds_the_others_and_keeps_no_greenlet():
    ended = []

    def waits(link):
        try:
            link.side_by_side(partial(link.receive, "b", Hidden.DEALT, np.uint8))
        finally:
            ended.append(link.strand)

    network = Network("ab")
    together = Strands(network.link("a"), Endpoint(network, "a"), "ab", range(1, 4))
    first, _, last = together.links
    with pytest.raises(ZeroDivisionError) as failure:
        together.run([partial(waits, first), lambda: 1 / 0, partial(waits, last)])
    assert ended == [1]  # The last never began.
    kept = [each for frame, _ in traceback.walk_tb(failure.tb) for each in frame.f_locals.values()]
    assert getcurrent() not in [each for each in kept if isinstance(each, greenlet)]


@pytest.mark.parametrize(
    ("sent", "problem"),
    [
        ([Message(Hidden.MASKED, 1, [], 7)], "other work"),
        ([Message(Hidden.MASKED, 1, [], 0)], "other work"),
        ([Message(Hidden.PACING, 1, [], 0)], "too few messages"),
        ([Message(Hidden.MASKED, 1, [bytes(1000)], 2)] * 3, "more than there is room for"),
    ],
)
def test_a_peer_that_is_out_of_step_stops_the_run(sent, problem, monkeypatch):
    monkeypatch.setattr(strands, "PARCEL_BYTES", 1000)
    network = Network("ab")
    for message in sent:
        Endpoint(network, "b").put("a", message)
    together = Strands(network.link("a"), Endpoint(network, "a"), "ab", range(1, 3))
    with pytest.raises(RefusedError, match=f"b sent .*{problem}"):
        together.run([partial(swaps(1), together.links[0]), list])


def test_a_sender_does_not_wait_for_room_at_a_peer_that_has_finished(monkeypatch):
    monkeypatch.setattr(strands, "PARCEL_BYTES", 1000)
    monkeypatch.setattr(Endpoint, "wait", lambda _: pytest.fail("Nothing more can come."))
    network = Network("ab")
    Endpoint(network, "b").put("a", Message(Hidden.PACING, 1, [], 0))
    together = Strands(network.link("a"), Endpoint(network, "a"), "ab", [1])

    def floods():
        for _ in range(3):
            together.links[0].send("b", Hidden.DEALT, np.zeros(1000, np.uint8))

    with pytest.raises(RefusedError, match="b sent too few messages"):
        together.run([floods])


def test_a_sender_stays_two_parcels_ahead_of_a_strand_that_is_busy(monkeypatch):
    monkeypatch.setattr(strands, "PARCEL_BYTES", 1000)
    sent, sent_meanwhile = [], []

    def floods(link):
        if link.me == "b":
            swaps(5)(link)
            sent_meanwhile.append(len(sent))
        elif link.me == "a":
            swaps(5)(link)
        for _ in range(20):
            if link.me == "c":
                link.send("b", Hidden.DEALT, np.zeros(1000, np.uint8))
                sent.append(1)
            elif link.me == "b":
                link.receive("c", Hidden.DEALT, np.uint8)

    network = TickingNetwork("abc")
    on_strands(network, floods, end=network.end)
    assert (sent_meanwhile, len(sent)) == ([2], 20)


class Mailboxes:
    """The daemon's own bounded queues, with a loop that moves frames between them."""

    def __init__(self, names):
        self.names, self.loop = names, asyncio.new_event_loop()
        self.stirred = {name: threading.Event() for name in names}
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        asyncio.run_coroutine_threadsafe(self._connect(), self.loop).result()

    async def _connect(self):
        self.outboxes = {me: mailbox.Outbox(OTHER[me], self.stirred[me]) for me in self.names}
        self.inboxes = {me: mailbox.Inbox(OTHER[me], self.stirred[me]) for me in self.names}
        self.carriers = [asyncio.create_task(self._carry(me)) for me in self.names]

    async def _carry(self, me):
        while await self.outboxes[me].fill(envelope := wire.Envelope()):
            await self.inboxes[OTHER[me]].add(envelope.frames)

    def run(self, step):
        try:
            return Network(self.names).run(step)
        finally:
            asyncio.run_coroutine_threadsafe(self._close(), self.loop).result()
            self.loop.call_soon_threadsafe(self.loop.stop)
            self.thread.join()
            self.loop.close()

    async def _close(self):
        for carrier in self.carriers:
            carrier.cancel()
        await asyncio.wait(self.carriers)


class MailboxEnd(Endpoint):
    def put(self, peer, message):
        assert self.has_room(peer), "this would block the other strands"
        self.network.outboxes[self.me].put(message)

    def has_room(self, peer):
        return self.network.outboxes[self.me].has_room()

    def is_ready(self, peer):
        return self.network.inboxes[self.me].is_ready()

    def get(self, peer):
        return self.network.inboxes[self.me].get()


def test_strands_that_all_send_more_than_the_queues_hold_do_not_deadlock(monkeypatch):
    monkeypatch.setattr(mailbox, "_BACKLOG_BYTES", 1000)
    monkeypatch.setattr(strands, "PARCEL_BYTES", 1000)
    found = on_strands(Mailboxes("ab"), *[swaps(6, size=5000)] * 8, end=MailboxEnd)
    assert found["a"][0] == [{10 * strand} for strand in range(1, 9)]

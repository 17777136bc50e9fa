"""The relay's rules, with the relay and its members on one event loop."""

import asyncio
import random
import socket
from contextlib import ExitStack, asynccontextmanager
from functools import wraps

import pytest
import uvloop

from ppdt_core.errors import PartyLostError, RefusedError
from ppdt_core.net.identity import create_identity, load_key
from ppdt_core.net.relay import splice
from ppdt_core.net.relay.accepting import accept_all
from ppdt_core.net.relay.client import Relay
from ppdt_core.net.relay.line import Tls, Word
from ppdt_core.net.trust import Trust, to_pem
from ppdt_miner.relay import switchboard
from tests.daemons.test_certificates import issue, new_authority
from tests.support.proxy import ConnectProxy


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    made = {name: create_identity(name, folder) for name in ("miner", "north", "south", "west")}
    return made | {"another north": create_identity("north", folder / "another")}


class Exchange:
    """A relay for north and south."""

    def __init__(self, keys, tasks, sockets):
        self.keys, self.tasks, self.sockets = keys, tasks, sockets
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.board = switchboard.Switchboard("miner", self.tls("north", "south"))
        tasks.create_task(accept_all(listener, tasks, self.board.serve))

    def tls(self, *parties):
        trusts, own = [Trust.of(self.keys[n]) for n in ("miner", *parties)], self.keys["miner"]
        return Tls(own.certificate, own.key, trusts, serving=True)

    def by(self, name, trusting="miner"):
        own = self.keys[name]
        return Relay(self.address, name, own.certificate, own.key, [Trust.of(self.keys[trusting])])

    @asynccontextmanager
    async def attending(self, name):
        async with self.by(name).asked(Word.ATTEND) as (line, _):
            yield line

    async def call(self, caller, party, line):
        """The two ends of a call to a party that attends on this line."""
        calling = asyncio.create_task(self.by(caller).joined(Word.CALL, party))
        _, ticket = await line.receive()
        ends = await asyncio.gather(calling, self.by(party).joined(Word.ANSWER, ticket))
        return [self.sockets.enter_context(each) for each in ends]


def on_a_relay(test):
    @wraps(test)
    def run(*, relay, **fixtures):
        async def main():
            with ExitStack() as sockets:
                async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
                    await test(Exchange(relay, tasks, sockets), **fixtures)
                    for task in asyncio.all_tasks() - {asyncio.current_task()}:
                        task.cancel()

        uvloop.run(main())

    return run


@pytest.fixture
def relay(keys):
    """`on_a_relay` puts an `Exchange` in its place."""
    return keys


async def received(end, count):
    data = bytearray()
    while len(data) < count and (more := await asyncio.get_running_loop().sock_recv(end, 1 << 20)):
        data += more
    return data


async def passes(source, sink, data=b"word"):
    sending = asyncio.get_running_loop().sock_sendall(source, data)
    return (await asyncio.gather(sending, received(sink, len(data))))[1] == data


@on_a_relay
async def test_bytes_pass_both_ways_unchanged_and_so_does_the_end(relay):
    data = random.Random(0).randbytes(12 << 20)
    async with relay.attending("north") as line:
        near, far = await relay.call("south", "north", line)
        assert await asyncio.gather(passes(near, far, data), passes(far, near, data)) == [True] * 2
        near.send(b"last")
        near.close()
        assert await received(far, 5) == b"last"


@on_a_relay
async def test_only_the_topologys_certificates_are_admitted(relay):
    for stranger in ("west", "another north"):
        with pytest.raises(RefusedError, match=f"does not accept the certificate of {stranger}"):
            await relay.by(stranger).look()


@on_a_relay
async def test_a_site_accepts_only_a_relay_with_its_miners_certificate(relay):
    with pytest.raises(PartyLostError, match="does not show a valid certificate of a miner"):
        await relay.by("north", trusting="south").look()


@on_a_relay
async def test_a_party_attends_and_answers_only_as_itself(relay):
    for name, request in (("south", [Word.ATTEND, "north"]), ("miner", [Word.ATTEND])):
        with pytest.raises(PartyLostError, match="no place for that request"):
            await relay.by(name).joined(*request)
    async with relay.attending("north") as line:
        assert (await relay.by("miner").look()).attending == ["north"]
        relay.tasks.create_task(relay.by("miner").joined(Word.CALL, "north"))
        _, ticket = await line.receive()
        with pytest.raises(PartyLostError, match="no place for that request"):
            await relay.by("south").joined(Word.ANSWER, ticket)


@on_a_relay
async def test_a_call_reaches_nothing_but_a_party_that_attends(relay):
    for target in ("south", "miner", relay.address):
        with pytest.raises(PartyLostError, match="that party is not connected"):
            await relay.by("north").joined(Word.CALL, target)


@on_a_relay
async def test_a_caller_with_too_many_connections_hinders_nobody_else(relay, monkeypatch):
    monkeypatch.setattr(switchboard, "MOST_CALLS", 2)
    async with relay.attending("north") as line:
        for _ in range(2):
            await relay.call("south", "north", line)
        with pytest.raises(PartyLostError, match="2 connections to north already"):
            await relay.by("south").joined(Word.CALL, "north")
        assert await passes(*await relay.call("miner", "north", line))


@on_a_relay
async def test_a_stalled_receiver_holds_up_only_its_sender(relay):
    async with relay.attending("north") as line:
        (near, far), other = [await relay.call(n, "north", line) for n in ("south", "miner")]
        sent = refusals = 0
        while refusals < 200:
            try:
                sent, refusals = sent + near.send(bytes(1 << 20)), 0
            except BlockingIOError:
                refusals += 1
            assert sent < 200 << 20  # far more than the kernel's buffers hold
            await asyncio.sleep(0)
        assert await passes(*other)
        assert len(await received(far, sent)) == sent


@on_a_relay
async def test_strangers_who_say_nothing_are_dropped_to_make_room(relay, monkeypatch):
    monkeypatch.setattr(switchboard, "MOST_OPENINGS", 4)
    address = ("127.0.0.1", relay.port)
    silent = [relay.sockets.enter_context(socket.create_connection(address)) for _ in range(8)]
    assert (await relay.by("north").look()).attending == []
    silent[0].setblocking(False)
    assert await received(silent[0], 1) == b""


@on_a_relay
async def test_a_connection_that_has_gone_quiet_is_closed(relay, monkeypatch):
    monkeypatch.setattr(splice, "IDLE_SECONDS", 0.05)
    async with relay.attending("north") as line:
        near, _ = await relay.call("south", "north", line)
        assert await received(near, 1) == b""


@on_a_relay
async def test_a_new_topology_drops_only_those_whom_it_leaves_out(relay):
    async with relay.attending("north") as line:
        kept, dropped = [await relay.call(n, "north", line) for n in ("miner", "south")]
        relay.board.admit_only("miner", relay.tls("north", "west"))
        assert await received(dropped[0], 1) == b""
        assert await passes(*kept)
        assert await passes(*await relay.call("west", "north", line))


@on_a_relay
async def test_the_environments_proxy_is_used_unless_no_proxy_names_the_relay(relay, monkeypatch):
    with ConnectProxy(relay.address, "north:p@ss word") as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"north:p%40ss%20word@{proxy.address}")
        await relay.by("north").look()
        monkeypatch.setenv("no_proxy", "example.org,127.0.0.1")
        await relay.by("north").look()
    assert proxy.requests == [(relay.address, 200)]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("http://north:secret@{}", "answers with HTTP status 407"),
        ("http://north:secret/1@{}", "is not of the form"),
        ("http://localhost:1/secret@{}", "is not of the form"),
        ("https://north:secret@{}", "is not of the form"),
    ],
)
@on_a_relay
async def test_a_proxys_fault_is_told_without_its_password(relay, monkeypatch, setting, cause):
    with ConnectProxy(relay.address, "north:right") as proxy:
        monkeypatch.setenv("https_proxy", setting.format(proxy.address))
        with pytest.raises(PartyLostError, match=f"through its proxy: .*{cause}") as caught:
            await relay.by("north").look()
    assert "secret" not in str(caught.value)
    assert proxy.address not in str(caught.value)


@on_a_relay
async def test_an_authority_admits_only_the_name_that_it_is_listed_for(relay, tmp_path):
    root = new_authority("root")
    issuing = new_authority("issuing", root)
    (tmp_path / "root.pem").write_bytes(to_pem([root[0]]))
    relay.keys = dict(relay.keys)
    for name in ("miner", "north", "west"):
        own = create_identity(name, tmp_path)
        own.certificate.write_bytes(to_pem([issue(name, load_key(own), issuing)[0], issuing[0]]))
        relay.keys[name] = own.model_copy(update={"authority": tmp_path / "root.pem"})
    relay.board.admit_only("miner", relay.tls("north", "south"))
    async with relay.attending("north") as line:
        assert await passes(*await relay.call("south", "north", line))
    with pytest.raises(PartyLostError, match="does not list that certificate"):
        await relay.by("west").look()

"""Slow links, and failures on a link that must keep their cause."""

import asyncio
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health, health_pb2_grpc

from benchmarks.wide_area import wide_area
from ppdt_core.errors import PartyLostError, PpdtError, RefusedError
from ppdt_core.net.channels import FAILURE_KEY, SERVER_OPTIONS, Route, failure_to_wire
from ppdt_core.net.config import PartyConfig, Topology
from ppdt_core.net.connection import Connection
from ppdt_core.net.identity import load_identity
from ppdt_core.settings import load_settings
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyServicer, add_PartyServicer_to_server
from ppdt_miner.parties import Parties
from ppdt_party.server.transport import GrpcTransport
from tests.support.commands import miner, split, wait_until

ONE_MEGABIT = 1e6 / 8


class StandIn(PartyServicer):
    """Answers in place of a daemon, with a daemon's settings."""

    def GetProfile(self, request, context):
        return wire.Profile()

    def Predict(self, request, context):
        return wire.StepReply(values=["x" * request.number])


@contextmanager
def serving(servicer, folder, name):
    config = load_settings(PartyConfig, folder / name / "party.yaml")
    server = grpc.server(ThreadPoolExecutor(8), options=SERVER_OPTIONS)
    add_PartyServicer_to_server(servicer, server)
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    credentials = grpc.ssl_server_credentials([load_identity(config).pem()])
    server.add_secure_port(config.listen, credentials)
    server.start()
    try:
        yield
    finally:
        server.stop(None).wait()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return split(tmp_path_factory.mktemp("network")).folder


@pytest.mark.slow
def test_a_full_slow_link_is_kept_until_a_party_freezes(tmp_path):
    table, cells = tmp_path / "table.csv", np.random.default_rng(0).integers(0, 32, (100_000, 11))
    cells[:, -1] %= 2
    np.savetxt(table, cells, "%d", ",", header=",".join("abcdefghijk"), comments="")
    folder = tmp_path / "slow"
    daemons = split(folder, table=table, label="k", partition="vertical")
    with wide_area(folder, ONE_MEGABIT), ThreadPoolExecutor() as pool, daemons:
        training = pool.submit(miner, "train", folder / "topology.yaml", "--model", "m", status=4)
        wait_until(lambda: "load_rows" in daemons.log("party1").read_text())
        with pytest.raises(TimeoutError):  # twice what a ping may take; the rows take minutes
            print(training.result(30).stderr)
        daemons.processes["party2"].send_signal(signal.SIGSTOP)
        try:
            assert "lost party2" in training.result(30).stderr
        finally:
            daemons.processes["party2"].send_signal(signal.SIGCONT)


@pytest.mark.slow
def test_the_miner_sends_and_receives_over_slow_links(tmp_path):
    size = 3_500_000  # 28 seconds
    requests = {"party1": wire.Step(ids=["x" * size]), "party2": wire.Step(number=size)}
    split(tmp_path)
    with (
        wide_area(tmp_path, ONE_MEGABIT),
        serving(StandIn(), tmp_path, "party1"),
        serving(StandIn(), tmp_path, "party2"),
        Parties(load_settings(Topology, tmp_path / "topology.yaml"), list(requests)) as parties,
    ):
        parties.profiles()
        replies = parties.ask(lambda stub, name: stub.Predict(requests[name]))
        assert [len(each.values[0]) for each in replies.values()] == [0, size]


def test_a_missed_deadline_is_not_a_refused_certificate(folder):
    done = threading.Event()

    class Late(StandIn):
        def GetProfile(self, request, context):
            done.wait()

    topology = load_settings(Topology, folder / "topology.yaml")
    with serving(Late(), folder, "party1"), Parties(topology, ["party1"]) as parties:
        try:
            with pytest.raises(PartyLostError, match="did not answer miner within"):
                parties.ask(lambda stub, _: stub.GetProfile(wire.Nothing(), timeout=0.5))
        finally:
            done.set()


def test_a_watch_that_starts_after_its_connection_was_closed_ends_quietly(folder):
    topology = load_settings(Topology, folder / "topology.yaml")
    connection = Connection(Route.to(topology.parties[0], load_identity(topology.miner)), "miner")
    connection.close()
    connection._watch(time.monotonic())
    assert connection.is_lost


def test_a_job_over_the_limit_is_refused_with_the_limit(folder):
    topology = load_settings(Topology, folder / "topology.yaml")
    job = topology.job(declared={"categories": {"Wind": [f"{k:0500}" for k in range(9_000)]}})
    with serving(StandIn(), folder, "party1"), Parties(topology, ["party1"]) as parties:
        parties.profiles()
        with pytest.raises(PpdtError, match="declared values, is larger than 4 MiB") as caught:
            parties.ask(lambda stub, _: stub.Inspect(wire.Inspection(job=job.to_wire())))
    assert caught.value.exit_status == 2


def failure_of_a_wait(folder, peer):
    """What party1 hears as it waits for `peer`, whose own stream is open and silent."""
    config = load_settings(PartyConfig, folder / "party1/party.yaml")

    async def wait():
        transport = GrpcTransport(
            "party1", "run", [Route.to(config.peers[0], load_identity(config))]
        )
        transport.inboxes["party2"].claimed = True
        transport.connect()
        try:
            await asyncio.wait_for(asyncio.to_thread(transport.get, "party2"), 20)
        finally:
            transport.close(PartyLostError("The test is over.", fix=""))

    with serving(peer, folder, "party2"), pytest.raises(PpdtError) as caught:
        asyncio.run(wait())
    return caught.value


def abort(context, code, error):
    context.set_trailing_metadata([(FAILURE_KEY, failure_to_wire(error).SerializeToString())])
    context.abort(code, error.cause)


def test_a_refusal_survives_a_failed_write(folder):
    class Refusing(StandIn):
        def Deliver(self, envelopes, context):
            if next(envelopes).run:  # all that grpc.aio shows of a refusal that fails a write
                context.abort(grpc.StatusCode.INTERNAL, "")
            abort(context, grpc.StatusCode.PERMISSION_DENIED, RefusedError("Who?", fix="Say."))

    assert str(failure_of_a_wait(folder, Refusing())) == "Who? Say."


def test_no_wait_outlives_a_stream_that_the_peer_ended(folder):
    class Leaving(StandIn):
        def Deliver(self, envelopes, context):
            next(envelopes)
            abort(context, grpc.StatusCode.FAILED_PRECONDITION, PartyLostError("Gone.", fix=""))

    assert "party2 left the run" in str(failure_of_a_wait(folder, Leaving()))

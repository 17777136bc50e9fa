"""The miner's connections to the daemons, and which failure to report when several fail."""

import math
import queue
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Self, TypeVar

from ppdt_core.errors import ConfigError, PartyLostError, PpdtError, RefusedError, together
from ppdt_core.net.channels import CONNECT_SECONDS, Route, SecondhandError
from ppdt_core.net.config import Topology
from ppdt_core.net.connection import Connection
from ppdt_core.net.identity import load_identity
from ppdt_core.net.relay.client import Relay
from ppdt_core.net.relay.tunnels import TunnelThread
from ppdt_core.net.trust import Trust
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyStub

Reply = TypeVar("Reply")

_GRACE_SECONDS = 2  # for a party with a better reason, once another has failed
_ECHO_SECONDS = 8  # for any reason at all: another party may notice a loss a few pings earlier


class Parties:
    """Closing it cancels every call, which makes each daemon drop this miner's runs."""

    def __init__(self, topology: Topology, only: Sequence[str] | None = None) -> None:
        identity = load_identity(topology.miner)
        self.topology, self.certificate = topology, identity.chain[0]
        peers = {peer.name: peer for peer in topology.parties}
        if unknown := [name for name in only or () if name not in peers]:
            raise ConfigError(
                f"The model needs {unknown[0]}, which the topology does not list.",
                fix="Add it under `parties`.",
            )
        names = only or list(peers)
        self._tunnelling = _tunnel_to(topology, names)
        tunnels = self._tunnelling.tunnels if self._tunnelling else None
        routes = [Route.to(peers[name], identity, tunnels) for name in names]
        self._connections = {each.name: Connection(each, topology.miner.name) for each in routes}
        self.names = tuple(self._connections)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for connection in self._connections.values():
            connection.close()
        if self._tunnelling:
            self._tunnelling.close()

    @property
    def has_lost_one(self) -> bool:
        return any(each.is_lost for each in self._connections.values())

    def profiles(self) -> dict[str, wire.Profile | PpdtError]:
        """Each daemon's account of itself, or why it gives none."""
        return self.survey(lambda stub, _: stub.GetProfile(wire.Nothing(), timeout=CONNECT_SECONDS))

    def survey(
        self, call: Callable[[PartyStub, str], Reply], names: Iterable[str] | None = None
    ) -> dict[str, Reply | PpdtError]:
        """As `ask`, but waits for every party and gives each failure in place of its reply."""
        calls = self._start(call, self.names if names is None else names)
        return {name: _outcome(each) for name, each in calls.items()}

    def ask(
        self, call: Callable[[PartyStub, str], Reply], names: Iterable[str] | None = None
    ) -> dict[str, Reply]:
        """Make `call(stub, name)` at all parties at once, and fail soon after any of them does."""
        calls = self._start(call, self.names if names is None else names)
        finished: queue.SimpleQueue[Future[Reply]] = queue.SimpleQueue()
        for each in calls.values():
            each.add_done_callback(finished.put)
        deadline = None
        for _ in calls:
            try:
                patience = None if deadline is None else max(0, deadline - time.monotonic())
                failed = finished.get(timeout=patience).exception()
            except queue.Empty:
                break
            if failed:
                grace = _ECHO_SECONDS if isinstance(failed, SecondhandError) else _GRACE_SECONDS
                deadline = min(deadline or math.inf, time.monotonic() + grace)
        if deadline is not None:
            raise _likeliest_cause(calls)
        return {name: each.result() for name, each in calls.items()}

    def _start(
        self, call: Callable[[PartyStub, str], Reply], names: Iterable[str]
    ) -> dict[str, Future[Reply]]:
        return {name: self._connections[name].start(call) for name in names}


def _tunnel_to(topology: Topology, names: Sequence[str]) -> TunnelThread | None:
    """Tunnels to those of these parties that have no address, if there are any."""
    hidden = [each.name for each in topology.parties if each.name in names and not each.address]
    if not (hidden and topology.relay):
        return None
    miner = topology.miner
    relay = Relay(topology.relay, miner.name, miner.certificate, miner.key, [Trust.of(miner)])
    relay.await_parties(names)
    return TunnelThread(relay, hidden)


def _outcome(call: Future[Reply]) -> Reply | PpdtError:
    try:
        return call.result()
    except PpdtError as error:
        return error


def _likeliest_cause(calls: Mapping[str, Future[Any]]) -> BaseException:
    """One party's failure makes the others fail, so prefer a reason to a loss to an echo.

    Each refusal needs its own steward to act, so the analyst hears of them all at once.
    """
    errors = [error for call in calls.values() if call.done() and (error := call.exception())]
    if len(refusals := [each for each in errors if isinstance(each, RefusedError)]) > 1:
        return together(refusals)
    return min(
        errors,
        key=lambda error: (isinstance(error, SecondhandError), isinstance(error, PartyLostError)),
    )

"""gRPC settings for every link, and how failures cross one."""

from collections.abc import Iterable
from dataclasses import dataclass

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from ppdt_core.errors import (
    AwaitingApprovalError,
    ConfigError,
    PartyLostError,
    PpdtError,
    QuotaError,
    RefusedError,
)
from ppdt_core.net.config import Peer
from ppdt_core.net.diagnosis import own_fault, their_fault
from ppdt_core.net.identity import Identity
from ppdt_core.net.relay.client import Relay
from ppdt_core.net.relay.tunnels import Tunnels
from ppdt_core.net.trust import Trust
from ppdt_core.wire import ppdt_pb2 as wire

Options = list[tuple[str, int | str]]

FAILURE_KEY = "ppdt-failure-bin"
TABLE_HEALTH = "ppdt.table"  # a health service, which is not serving while a database stalls
CHUNK_BYTES = 1 << 20
CONNECT_SECONDS = 5
LOSS_SECONDS = 30  # the pings below notice a lost peer within this
HEARTBEAT_SECONDS = 2
MAX_REQUEST_BYTES = 4 << 20
MAX_REPLY_BYTES = 64 << 20

# gRPC answers pings outside Python, so a busy party passes and a frozen one does not. But a ping
# waits behind its connection's data, for minutes on a slow link. So a caller has two connections,
# and judges the daemon by the one that carries nothing.
_WATCH: Options = [
    ("grpc.keepalive_time_ms", 4_000),
    ("grpc.keepalive_timeout_ms", 12_000),
    ("grpc.http2.ping_timeout_ms", 12_000),
]
# These pings are there to be heard, not answered.
_DATA: Options = [
    ("grpc.keepalive_time_ms", 1_000 * HEARTBEAT_SECONDS),
    ("grpc.keepalive_timeout_ms", 900_000),
    ("grpc.http2.ping_timeout_ms", 900_000),
]
# A daemon cannot tell the two apart, so it pings only a caller that has gone silent.
SERVER_OPTIONS: Options = [
    ("grpc.keepalive_time_ms", 8_000),
    ("grpc.keepalive_timeout_ms", 20_000),  # also how long TCP may make no headway
    ("grpc.http2.ping_timeout_ms", 12_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Sizing the window takes pings in the midst of data, so it is fixed.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 16 << 20),
    ("grpc.http2.max_frame_size", CHUNK_BYTES),
    ("grpc.http2.min_ping_interval_without_data_ms", 1_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.so_reuseport", 0),
]
_ERRORS = {kind.exit_status: kind for kind in (ConfigError, RefusedError, PartyLostError)}


class SecondhandError(PartyLostError):
    """A run stopped because another party left it. That party knows the real cause."""


@dataclass(frozen=True)
class Route:
    """How to reach one daemon, which must show a certificate that the configuration trusts."""

    address: str
    trust: Trust
    own: Identity
    via_proxy: bool = False
    relay: Relay | None = None  # With one, `address` is a tunnel's entrance.

    @classmethod
    def to(
        cls, peer: Peer, own: Identity, tunnels: Tunnels | None = None, *, only_relay: bool = False
    ) -> "Route":
        """`only_relay` is for a site that dials one address, whatever addresses its peers have."""
        if peer.address and not only_relay:
            return cls(peer.address, Trust.of(peer), own, peer.via_proxy)
        assert tunnels is not None
        return cls(f"unix:{tunnels.entrance(peer.name)}", Trust.of(peer), own, relay=tunnels.relay)

    @property
    def name(self) -> str:
        return self.trust.name

    def channel(self, *, watch: bool = False) -> grpc.Channel:
        """For data; or to `watch`, in which case its calls fail soon after the daemon is lost."""
        return grpc.secure_channel(self.address, self._credentials(), self._options(watch=watch))

    def aio_channel(self, *, watch: bool = False) -> grpc.aio.Channel:
        options = self._options(watch=watch)
        return grpc.aio.secure_channel(self.address, self._credentials(), options)

    def probe(self, caller: str, *, table_too: bool = False) -> PpdtError | None:
        """Why the daemon's health service does not answer, if it does not."""
        request = HealthCheckRequest(service=TABLE_HEALTH if table_too else "")
        with self.channel(watch=True) as channel:
            try:
                status = HealthStub(channel).Check(request, timeout=CONNECT_SECONDS).status
            except grpc.RpcError as error:
                return self.why_unreachable(caller, error.code())
        if table_too and status == HealthCheckResponse.NOT_SERVING:
            return waits_for_table(self.name)
        return None

    def why_unreachable(self, caller: str, code: grpc.StatusCode) -> PpdtError:
        """Why a first call ended with `code`. A refusal is all that leaves no trace."""
        where = (
            f"{self.name} behind {self.relay}" if self.relay else f"{self.name} at {self.address}"
        )
        if self.relay and (
            fault := own_fault(self.own, caller) or self.relay.why_unreachable(self.name)
        ):
            return fault
        if self.via_proxy:
            return own_fault(self.own, caller) or PartyLostError(
                f"{caller} cannot reach {where} through its proxy.",
                fix="Check https_proxy and no_proxy, the daemon, and both sides' certificates.",
                shareable=True,
            )
        theirs = their_fault(self.address, where, self.trust, caller)
        if fault := theirs or own_fault(self.own, caller):
            return fault
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return PartyLostError(
                f"{where} did not answer {caller} within {CONNECT_SECONDS} seconds.",
                fix="Its machine or the link is overloaded. Try again, or ask its steward.",
                shareable=True,
            )
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return RefusedError(
                f"{where} runs an older release of ppdt than {caller}, or another program.",
                fix=f"{self.name}'s steward must upgrade it, and restart the daemon.",
                shareable=True,
            )
        if code != grpc.StatusCode.UNAVAILABLE:
            return PartyLostError(
                f"{where} ended the call of {caller} with gRPC status {code.name}.",
                fix=f"Check that {self.name}'s daemon is what runs there, and see its log.",
                shareable=True,
            )
        return RefusedError(
            f"{where} does not accept the certificate of {caller}.",
            fix=f"{self.name}'s steward must list it in party.yaml. "
            "One from an authority must be followed by its intermediates.",
            shareable=True,
        )

    def why_lost(self, caller: str, reached: float) -> PpdtError:
        """Whom to name for the end of a connection that worked at that monotonic time."""
        return (self.relay and self.relay.why_lost(reached)) or PartyLostError(
            f"{caller} lost {self.name}: it has stopped, frozen or been cut off.",
            fix=f"Ask {self.name}'s steward to check the daemon and its network.",
            shareable=True,
        )

    def _credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.trust.roots(), *self.own.pem())

    def _options(self, *, watch: bool) -> Options:
        return [
            *(_WATCH if watch else _DATA),
            ("grpc.http2.max_pings_without_data", 0),
            ("grpc.ssl_target_name_override", self.trust.dns_name),
            ("grpc.enable_http_proxy", int(self.via_proxy)),
            ("grpc.enable_retries", 0),
            ("grpc.use_local_subchannel_pool", 1),  # its own connection, and no earlier back-off
            ("grpc.min_reconnect_backoff_ms", 2_000 * CONNECT_SECONDS),  # the connect timeout
            ("grpc.max_send_message_length", MAX_REQUEST_BYTES),
            ("grpc.max_receive_message_length", MAX_REPLY_BYTES),
        ]


def failure_to_wire(error: PpdtError) -> wire.Failure:
    return wire.Failure(
        exit_status=error.exit_status,
        cause=error.cause[:1000],
        fix=error.fix[:1000],
        secondhand=isinstance(error, SecondhandError),
        awaits_approval=isinstance(error, AwaitingApprovalError),
        uncharged=error.is_uncharged,
        over_quota=isinstance(error, QuotaError),
    )


def failure_from_wire(failure: wire.Failure) -> PpdtError:
    kind = SecondhandError if failure.secondhand else _ERRORS.get(failure.exit_status)
    if failure.awaits_approval:
        kind = AwaitingApprovalError
    if failure.over_quota:
        kind = QuotaError
    error = (kind or PartyLostError)(failure.cause, fix=failure.fix, shareable=True)
    error.uncharged = failure.uncharged
    return error


def reported_failure(metadata: Iterable[tuple[str, str | bytes]] | None) -> PpdtError | None:
    """The failure that a daemon sent with its status, if it lived to send one."""
    for key, value in metadata or ():
        if key == FAILURE_KEY and isinstance(value, bytes):
            return failure_from_wire(wire.Failure.FromString(value))
    return None


def waits_for_table(name: str) -> PartyLostError:
    return PartyLostError(
        f"{name} is waiting for its table.", fix=f"{name}'s log says why.", shareable=True
    )

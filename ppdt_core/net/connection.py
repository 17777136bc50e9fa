"""A blocking caller's hold on one daemon: calls that end with a reply or a cause, and soon."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from ppdt_core.errors import ConfigError, PpdtError
from ppdt_core.net.channels import (
    HEARTBEAT_SECONDS,
    MAX_REPLY_BYTES,
    MAX_REQUEST_BYTES,
    TABLE_HEALTH,
    Route,
    reported_failure,
    waits_for_table,
)
from ppdt_core.wire.ppdt_pb2_grpc import PartyStub

log = logging.getLogger(__name__)

Reply = TypeVar("Reply")

_CLOSE_SECONDS = 1


class Connection:
    """gRPC cannot end a call while its write to a lost daemon is stuck, so nothing waits for it."""

    def __init__(self, route: Route, caller: str) -> None:
        self._route, self._caller = route, caller
        self._data, self._quiet = route.channel(), route.channel(watch=True)
        # To make a stub of a closed channel crashes the process, so no background thread makes one.
        self._stub = PartyStub(self._data)
        self._data_health, self._quiet_health = HealthStub(self._data), HealthStub(self._quiet)
        self._reached: float | None = None  # when it first answered
        self._gone: PpdtError | None = None
        self._under_way: set[Future[Any]] = set()
        self._closed = threading.Event()

    def start(self, call: Callable[[PartyStub, str], Reply]) -> Future[Reply]:
        """Make `call(stub, the daemon's name)` in the background."""
        outcome: Future[Reply] = Future()
        self._under_way.add(outcome)
        outcome.add_done_callback(self._under_way.discard)

        def make() -> None:
            try:
                reply = self._call(call)
            except BaseException as error:
                _fail(outcome, error)
            else:
                with suppress(InvalidStateError):
                    outcome.set_result(reply)

        if self._gone:
            _fail(outcome, self._gone)
        else:
            _in_background(make)
        return outcome

    @property
    def is_lost(self) -> bool:
        return self._gone is not None

    def close(self) -> None:
        self._closed.set()
        self._quiet.close()
        _in_background(self._data.close).join(_CLOSE_SECONDS)

    def _call(self, call: Callable[[PartyStub, str], Reply]) -> Reply:
        try:
            reply = call(self._stub, self._route.name)
        except grpc.RpcError as error:
            raise self._cause_of(error) from None
        if self._reached is None:
            self._reached = time.monotonic()
            _in_background(partial(self._watch, self._reached))
            _in_background(self._be_heard)
        return reply

    def _cause_of(self, error: grpc.RpcError) -> PpdtError:
        metadata: Any = error.trailing_metadata()
        if reported := reported_failure(metadata):
            return reported
        name, code, details = self._route.name, error.code(), error.details() or ""
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in details:
            return _too_large(name, sent="Sent message" in details)
        if self._reached is not None and code != grpc.StatusCode.DEADLINE_EXCEEDED:
            return self._loss(self._reached)
        return self._route.why_unreachable(self._caller, code)

    def _loss(self, reached: float) -> PpdtError:
        # Closing ends every call too, and then the relay need not be asked about it.
        route = replace(self._route, relay=None) if self._closed.is_set() else self._route
        return route.why_lost(self._caller, reached)

    def _watch(self, reached: float) -> None:
        with suppress(grpc.RpcError, ValueError):  # the second if the channel is closed
            for each in self._quiet_health.Watch(HealthCheckRequest(service=TABLE_HEALTH)):
                if each.status == HealthCheckResponse.NOT_SERVING:
                    log.warning("%s", waits_for_table(self._route.name))
        self._gone = loss = self._loss(reached)
        for call in self._under_way.copy():
            _fail(call, loss)

    def _be_heard(self) -> None:
        """gRPC sends no pings while it receives, and the daemon's would wait behind its reply."""
        while not self._closed.wait(HEARTBEAT_SECONDS):
            with suppress(grpc.RpcError, ValueError):
                self._data_health.Check(HealthCheckRequest(), timeout=1)


def _too_large(name: str, *, sent: bool) -> ConfigError:
    if sent:
        return ConfigError(
            f"The job, with its declared values, is larger than {MAX_REQUEST_BYTES >> 20} MiB, "
            "the limit.",
            fix="Declare fewer or shorter values, or have the parties set `values: union`.",
        )
    return ConfigError(
        f"A reply from {name} is larger than {MAX_REPLY_BYTES >> 20} MiB, the limit.",
        fix="Ask for less, such as a shallower tree or a column with fewer values.",
    )


def _fail(call: Future[Any], error: BaseException) -> None:
    with suppress(InvalidStateError):  # The call and the watch may both end it.
        call.set_exception(error)


def _in_background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread

"""Predictions for a program that keeps asking: runs that stay open, and requests in batches."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import partial
from typing import Self

from ppdt_core.errors import BusyError, ConfigError, DataError, DeadlineError, PpdtError
from ppdt_core.exports.predictions import Predictions
from ppdt_core.limits import MAX_RECORDS_WAITING
from ppdt_core.model.aims import asks_reasons
from ppdt_miner.lane import Lane, Request
from ppdt_miner.predicting import OpenModel
from ppdt_miner.records import Record

log = logging.getLogger(__name__)

DEFAULT_TIMEOUT = 10.0
_TICK_SECONDS = 0.1

Records = Iterable[Record | str | int] | Record | str


class Session:
    """Safe for many threads. `Miner.session` makes one, and its first request opens a run.

    Requests for reasons have a `Lane` of their own, so that they never slow the other callers, and
    a policy that refuses reasons refuses only them.

        with Miner("topology.yaml").session("loans") as session:
            session.predict(["c17"], explain="default")
            future = session.submit(["c18"])  # for asyncio: await asyncio.wrap_future(future)

    The methods are `predict`, `submit`, `check`, `healthy` and `close`. `classes` and `version` are
    those of the model that last answered.

    A lone request goes at once, and those that arrive meanwhile share the next batch. Before each
    batch, every party applies its policy, charges its quota and writes its ledger. The next batch
    sees a changed prediction table. After a change to a party.yaml, or the release of another
    version, the session opens a new run, which callers do not notice. It keeps its topology until
    that fails, and then takes the file's.

    A request can raise:

    - RefusedError, from the first batch after a steward withdraws or a policy expires.
    - QuotaError, if it would overrun a quota. It is not charged, and the other requests go on.
    - BusyError, if 10,000 records are waiting.
    - PartyLostError, while a party or the relay is down. The session reopens once it is back.
    - DeadlineError, after the timeout. A request that had not yet been sent is not charged.

    A batch that fails under way may have been charged, and is then not sent again. Each attempt to
    reopen is written in the ledgers, so after a failure the session repeats the error for a while:
    at most 5 seconds after a loss, and 30 after a refusal.
    """

    def __init__(
        self,
        open_model: Callable[[bool], AbstractContextManager[OpenModel]],
        timeout: float,
        on_batch: Callable[[int], object],
    ) -> None:
        if not timeout > 0:
            raise ConfigError(f"timeout cannot be {timeout!r}.", fix="Give a number of seconds.")
        self.classes: tuple[str, ...] = ()  # as of the latest answer
        self.version = 0  # of the model, as of the latest answer or check
        self._open_model, self._timeout, self._on_batch = open_model, timeout, on_batch
        self._lock = threading.Lock()
        self._lanes: dict[bool, Lane] = {}  # by whether they give reasons
        self._unanswered: dict[Request, None] = {}  # in the order of their deadlines
        self._records_waiting = 0
        self._closed = threading.Event()
        threading.Thread(target=self._keep_deadlines, name="session", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def predict(self, records: Records, *, explain: bool | str = False) -> Predictions:
        """As `Miner.predict`. Requests that arrive while a batch is under way share the next."""
        return self.submit(records, explain=explain).result()

    def submit(self, records: Records, *, explain: bool | str = False) -> Future[Predictions]:
        """As `predict`, without waiting. One that is cancelled before its batch costs nothing."""
        several = [records] if isinstance(records, Record | str) else records
        asked = list(map(Record.of, several))
        if len(asked) > MAX_RECORDS_WAITING:
            raise DataError(
                f"The request has more than {MAX_RECORDS_WAITING:,} records, the limit.",
                fix="Send them in several requests, or use `predict` without a session.",
            )
        with self._lock:
            if self._closed.is_set():
                raise _closed()
            request = Request(asked, time.monotonic() + self._timeout, explain)
            if self._records_waiting + request.weight > MAX_RECORDS_WAITING:
                raise BusyError(
                    f"The session is busy: it keeps at most {MAX_RECORDS_WAITING:,} records "
                    "waiting.",
                    fix="Try again shortly. Nothing was charged.",
                )
            lane = self._lane_for(asks_reasons(explain))
            self._unanswered[request] = None
            self._records_waiting += request.weight
            request.answer.add_done_callback(partial(self._forget, request))
            lane.add(request)
        return request.answer

    def check(self) -> None:
        """Raise unless every party is there and allows predictions. Nothing is charged."""
        self.predict([])

    def healthy(self) -> bool:
        """Whether `check` passes."""
        try:
            self.check()
        except PpdtError:
            return False
        return True

    def close(self) -> None:
        """End the runs. Requests that are still waiting fail."""
        with self._lock:
            self._closed.set()
            lanes, unanswered = list(self._lanes.values()), list(self._unanswered)
        for request in unanswered:
            request.fail(_closed())
        for lane in lanes:
            lane.close()
        for lane in lanes:
            lane.join()

    def _lane_for(self, explain: bool) -> Lane:
        if explain not in self._lanes:
            self._lanes[explain] = Lane(partial(self._open_model, explain), self._note_model)
        return self._lanes[explain]

    def _note_model(self, model: OpenModel, records: int) -> None:
        self.version = model.version
        if records:
            self.classes = model.classes
            try:
                self._on_batch(records)
            except Exception:  # The parties have been charged, so the answers must not be lost.
                log.exception("on_batch failed.")

    def _forget(self, request: Request, _: object) -> None:
        with self._lock:
            del self._unanswered[request]
            self._records_waiting -= request.weight

    def _keep_deadlines(self) -> None:
        """On a thread of its own, since a lane's may be waiting for a party that has frozen."""
        while not self._closed.wait(_TICK_SECONDS):
            now = time.monotonic()
            with self._lock:
                late = [request for request in self._unanswered if request.deadline <= now]
            for request in late:
                request.fail(
                    DeadlineError(
                        f"The parties did not answer within {self._timeout:g} seconds.",
                        fix="Try again. If it goes on, `ppdt-miner check` names a party at fault.",
                    )
                )


def _closed() -> ConfigError:
    return ConfigError("The session is closed.", fix="Open another with Miner.session.")

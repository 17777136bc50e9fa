"""One queue of a session: its requests go to one open run, in batches, on one thread.

A request is sent again only if a party has said that nobody was charged for it.
"""

import copy
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ppdt_core.errors import ConfigError, PartyLostError, PpdtError, QuotaError
from ppdt_core.exports.predictions import Predictions
from ppdt_core.model.aims import Explain, aim_of
from ppdt_miner.predicting import OpenModel
from ppdt_miner.records import Record

_BATCH_RECORDS = 500  # A larger batch is hardly cheaper, and keeps its first caller waiting.
_BATCHES_OF_A_RUN = 1_000_000  # A step's number has 32 bits, so a run cannot go on for ever.
_LOOK_SECONDS = 1  # while nobody calls, for a run that a party has left
_CLOSE_SECONDS = 5
_LEAST_PAUSE_SECONDS = 0.25
_MOST_PAUSE_AFTER_LOSS = 5
_MOST_PAUSE_AFTER_REFUSAL = 30


@dataclass(eq=False)
class Request:
    records: Sequence[Record]  # With none, it asks only whether the parties would answer.
    deadline: float  # on the monotonic clock
    explain: Explain = False
    answer: Future[Predictions] = field(default_factory=Future)

    @property
    def weight(self) -> int:
        return max(len(self.records), 1)

    def succeed(self, found: Predictions) -> None:
        with suppress(InvalidStateError):  # It was cancelled, or is past its deadline.
            self.answer.set_result(found)

    def fail(self, error: BaseException) -> None:
        with suppress(InvalidStateError):
            self.answer.set_exception(_copy_of(error))


class Pause:
    """After a failure, callers get the same error at once, and the parties are left alone.

    Each attempt is written in every ledger. So the pause is a quarter of the time for which the
    failures have lasted, within bounds: a restart is soon noticed, and a refusal costs little.
    """

    def __init__(self) -> None:
        self._error: BaseException | None = None
        self._since = self._until = 0.0

    @property
    def error(self) -> BaseException | None:
        return self._error if time.monotonic() < self._until else None

    def begin(self, error: BaseException) -> None:
        now, is_loss = time.monotonic(), isinstance(error, PartyLostError)
        most = _MOST_PAUSE_AFTER_LOSS if is_loss else _MOST_PAUSE_AFTER_REFUSAL
        if self._error is None or now > self._until + _MOST_PAUSE_AFTER_REFUSAL:
            self._since = now
        self._error = _copy_of(error)
        self._until = now + min(most, max(_LEAST_PAUSE_SECONDS, (now - self._since) / 4))

    def end(self) -> None:
        self._error = None


class Lane:
    def __init__(
        self,
        open_model: Callable[[], AbstractContextManager[OpenModel]],
        note: Callable[[OpenModel, int], None],
    ) -> None:
        """`note` is told of the open model and a batch's records, before any caller hears."""
        self._open_model, self._note = open_model, note
        self._changed = threading.Condition()
        self._waiting: dict[Request, None] = {}  # oldest first
        self._is_working = self._is_closed = False
        # The rest belongs to the lane's thread.
        self._run = ExitStack()
        self._model: OpenModel | None = None
        self._batches = 0  # that the open run has answered
        self._outage, self._overrun = Pause(), Pause()
        self._too_many = 0  # the records of the request that began the `_overrun`
        self._thread = threading.Thread(target=self._work, name="lane", daemon=True)
        self._thread.start()

    @property
    def is_idle(self) -> bool:
        with self._changed:
            return not (self._waiting or self._is_working)

    def add(self, request: Request) -> None:
        with self._changed:
            self._waiting[request] = None
            self._changed.notify()
        request.answer.add_done_callback(partial(self._drop, request))

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def join(self) -> None:
        """Wait a while for the run to close. A batch under way ends first."""
        if threading.current_thread() is not self._thread:
            self._thread.join(_CLOSE_SECONDS)

    def _drop(self, request: Request, _: object) -> None:
        with self._changed:
            self._waiting.pop(request, None)

    def _work(self) -> None:
        with self._run:
            while (batch := self._next_batch()) is not None:
                try:
                    if self._is_run_spent() or (batch and self._is_run_superseded()):
                        self._close_run()
                    self._serve(batch)
                except (
                    Exception
                ) as error:  # Nothing may end this thread, or leave a caller waiting.
                    _fail(batch, error)
                    self._close_run()

    def _is_run_spent(self) -> bool:
        return bool(self._model and (self._model.has_ended or self._batches >= _BATCHES_OF_A_RUN))

    def _is_run_superseded(self) -> bool:
        return bool(self._model and self._model.is_superseded())

    def _next_batch(self) -> list[Request] | None:
        """Whatever is waiting, so that a lone caller waits for no company. None once closed."""
        with self._changed:
            self._is_working = False
            self._changed.wait_for(lambda: self._waiting or self._is_closed, _LOOK_SECONDS)
            batch: list[Request] = []
            records = 0
            for request in self._waiting:
                records += request.weight
                if batch and records > _BATCH_RECORDS:
                    break
                batch.append(request)
            for request in batch:
                del self._waiting[request]
            self._is_working = bool(batch)
            return None if self._is_closed else batch

    def _serve(self, batch: Sequence[Request]) -> None:
        if refusal := self._overrun.error:
            _fail([each for each in batch if each.weight >= self._too_many], refusal)
        if not _unanswered(batch):
            return
        was_open = self._model is not None
        if error := self._outage.error or self._open_run():
            _fail(batch, error)
        # Opening takes a while, and a caller who has given up meanwhile must not be charged.
        elif error := self._ask(batch := _unanswered(batch)):
            self._close_run()
            self._recover(batch, error, was_open=was_open)

    def _recover(self, batch: Sequence[Request], error: Exception, *, was_open: bool) -> None:
        asking = [each for each in _unanswered(batch) if each.records]
        is_free = not asking or (isinstance(error, PpdtError) and error.is_uncharged)
        if was_open and is_free and not isinstance(error, QuotaError):
            self._serve(batch)  # Something has changed since the run was opened.
        elif isinstance(error, PartyLostError) or not (asking and is_free):
            self._outage.begin(error)
            _fail(batch, error)
        elif len(asking) > 1:  # This finds the request that the parties could not take.
            for request in batch:
                self._serve([request])
        else:
            if isinstance(error, QuotaError):
                self._too_many = asking[0].weight
                self._overrun.begin(error)
            _fail(asking, error)
            self._serve(batch)  # Only checks are left.

    def _open_run(self) -> Exception | None:
        if self._model is None:
            try:
                self._model, self._batches = self._run.enter_context(self._open_model()), 0
            except Exception as error:  # Even a bug must reach the callers.
                self._outage.begin(error)
                return error
        return None

    def _ask(self, batch: Sequence[Request]) -> Exception | None:
        assert self._model
        model, aimed = self._model, _aims_of(batch, self._model.classes)
        records = [record for request in aimed for record in request.records]
        aims = [aim for request, aim in aimed.items() for _ in request.records]
        try:
            if records:
                found = model.predict(records, aims, wants_newest=True, are_unrelated=True)
            else:
                model.check()
                found = Predictions.of([], [], model.classes, np.empty((0, 0)))
                found = replace(found, version=model.version)
        except Exception as error:
            return error
        self._batches += 1
        self._outage.end()
        self._note(self._model, len(records))
        first = 0
        for request in aimed:
            request.succeed(found.part(first, first + len(request.records)))
            first += len(request.records)
        return None

    def _close_run(self) -> None:
        self._model = None
        self._run.close()


def _aims_of(requests: Sequence[Request], classes: Sequence[str]) -> dict[Request, int]:
    """A request that names no class of the model fails alone, and is not sent."""
    aims = {}
    for request in requests:
        try:
            aims[request] = aim_of(request.explain, classes)
        except ConfigError as error:
            request.fail(error)
    return aims


def _unanswered(requests: Sequence[Request]) -> list[Request]:
    return [each for each in requests if not each.answer.done()]


def _fail(requests: Sequence[Request], error: BaseException) -> None:
    for request in requests:
        request.fail(error)


def _copy_of(error: BaseException) -> BaseException:
    """An error's traceback grows each time it is raised, so no two callers may share one."""
    return copy.copy(error) if isinstance(error, PpdtError) else error

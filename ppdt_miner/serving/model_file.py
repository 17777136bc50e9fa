"""An exported model that scores requests in batches, and follows its file.

While the file is broken or gone, the loaded model stays in service. The model's version in the
metrics is the start of the file's SHA-256.
"""

import hashlib
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ppdt_core.errors import BusyError, DataError
from ppdt_core.exports.loading import load_exported
from ppdt_core.exports.predictions import PREDICTED, Predictions
from ppdt_core.limits import MAX_RECORDS_WAITING
from ppdt_core.model.aims import Explain, asks_reasons
from ppdt_core.model.forest import Forest
from ppdt_core.model.prediction import outputs
from ppdt_core.model.reasons import effects
from ppdt_core.model.record_values import ValuesReader
from ppdt_miner.records import Record

log = logging.getLogger(__name__)


class _Waiting(NamedTuple):
    records: Sequence[Record]
    reply: Future[Predictions]


class ModelFile:
    """One thread does the work. Whatever arrives while it is busy becomes its next batch."""

    def __init__(self, path: Path, on_batch: Callable[[int], None]) -> None:
        self._path, self._on_batch = path, on_batch
        self._seen = self._signature()
        self._load()
        self._worker = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._waiting: dict[Explain, list[_Waiting]] = defaultdict(list)  # by `explain`
        self._records_waiting = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.shutdown()

    def submit(self, records: Sequence[Record], *, explain: Explain = False) -> Future[Predictions]:
        reply: Future[Predictions] = Future()
        with self._lock:
            if self._records_waiting + len(records) > MAX_RECORDS_WAITING:
                raise BusyError(
                    f"The server is busy: it keeps at most {MAX_RECORDS_WAITING:,} records "
                    "waiting.",
                    fix="Try again shortly.",
                )
            self._records_waiting += len(records)
            if not self._waiting:
                self._worker.submit(self._answer_waiting)
            self._waiting[explain].append(_Waiting(records, reply))
        return reply

    def _answer_waiting(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, defaultdict(list)
            self._records_waiting = 0
        for explain, requests in waiting.items():
            wanted = [each for each in requests if each.reply.set_running_or_notify_cancel()]
            try:
                self._follow_file()
                found = self._predict([one for each in wanted for one in each.records], explain)
            except Exception as error:
                for each in wanted:
                    each.reply.set_exception(error)
                continue
            first = 0
            for each in wanted:
                each.reply.set_result(found.part(first, first + len(each.records)))
                first += len(each.records)

    def _predict(self, records: Sequence[Record], explain: Explain) -> Predictions:
        if records:
            self._on_batch(len(records))
        forest, statuses, rows = self._forest, [], []
        for record in records:
            if record.values is None:
                statuses.append("bad record: it has no values, which an exported model needs")
                continue
            try:
                rows.append(self._reader.row(record.values))
                statuses.append(PREDICTED)
            except DataError as error:
                statuses.append(f"bad values: {error.cause}")
        table, scored = self._reader.table(rows), [each == PREDICTED for each in statuses]
        found = np.full((len(records), len(forest.classes) or 1), np.nan)
        found[scored] = outputs(forest, table)
        reasons = None
        if asks_reasons(explain):
            of_scored = iter(effects(forest, table, explain))
            reasons = [next(of_scored) if is_scored else None for is_scored in scored]
        ids = [each.id_text for each in records]
        return Predictions.of(ids, statuses, forest.classes, found, effects=reasons)

    def _follow_file(self) -> None:
        """A file that is gone, broken or half written leaves the loaded model in service."""
        if (signature := self._signature()) == self._seen:
            return
        self._seen = signature
        try:
            self._load()
        except (DataError, OSError) as fault:
            log.warning("%s Version %s stays in service.", fault, self.version)
        else:
            log.info("Serving version %s of %s.", self.version, self._path)

    def _load(self) -> None:
        forest = load_exported(self._path)
        version = hashlib.sha256(self._path.read_bytes()).hexdigest()[:12]
        self._forest: Forest = forest
        self._reader, self.version = ValuesReader(forest), version

    def _signature(self) -> tuple[int, ...]:
        try:
            found = self._path.stat()
        except OSError:
            return ()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

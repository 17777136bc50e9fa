"""What Prometheus may scrape. No label has anything that a caller sent.

    ppdt_requests_total     Calls of /predict, by HTTP `code`.
    ppdt_request_seconds    A histogram of their times.
    ppdt_records_total      Records, by `status`: ok, partial, unknown, refused, bad or other.
    ppdt_batch_records      A histogram of how many records were scored together.
    ppdt_model_info         The model's `version`.
    ppdt_score              A histogram of the second class's probability. With more classes, each
                            `class` has one for the records that were given it.
    ppdt_regression_score   A histogram of a regression's numbers.

To watch for drift, compare the scores with an earlier week's. They start afresh with each version.
"""

from collections.abc import Sequence

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from ppdt_core.exports.predictions import PREDICTED
from ppdt_miner.serving.messages import Prediction

_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_RECORDS = tuple(2**power for power in range(13))
_PROBABILITIES = (0.01, 0.02, *(step / 20 for step in range(1, 20)), 0.98, 0.99, 1)
# A regression's unit is unknown here, so its buckets cover thirteen decades of either sign.
_SIZES = [float(f"{lead}e{power}") for power in range(-4, 9) for lead in (1, 1.5, 2, 3, 5, 7)]
_NUMBERS = (*(-size for size in reversed(_SIZES)), 0, *_SIZES)
_KINDS_OF_STATUS = ("unknown", "refused", "bad")  # A status may go on to quote a value.


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "ppdt_requests", "Calls of /predict, by HTTP status.", ["code"], registry=registry
        )
        self._seconds = Histogram(
            "ppdt_request_seconds", "Time to answer /predict.", buckets=_SECONDS, registry=registry
        )
        self._records = Counter(
            "ppdt_records", "Records, by their kind of status.", ["status"], registry=registry
        )
        self._batches = Histogram(
            "ppdt_batch_records", "Records scored together.", buckets=_RECORDS, registry=registry
        )
        self._model = Gauge(
            "ppdt_model_info", "The model's version.", ["version"], registry=registry
        )
        self._scores = Histogram(
            "ppdt_score",
            "The probability of the second of two classes, or else of the predicted class.",
            ["version", "class"],
            buckets=_PROBABILITIES,
            registry=registry,
        )
        self._numbers = Histogram(
            "ppdt_regression_score",
            "The predicted number.",
            ["version"],
            buckets=_NUMBERS,
            registry=registry,
        )
        self._version = ""

    def count_request(self, code: int, seconds: float) -> None:
        self._requests.labels(code).inc()
        self._seconds.observe(seconds)

    def count_batch(self, records: int) -> None:
        self._batches.observe(records)

    def count_records(self, replies: Sequence[Prediction]) -> None:
        for reply in replies:
            self._records.labels(_kind_of_status(reply)).inc()
            if reply.probabilities:
                classes = list(reply.probabilities)
                watched = classes[1] if len(classes) == 2 else str(reply.predicted)
                self._scores.labels(self._version, watched).observe(reply.probabilities[watched])
            elif isinstance(reply.predicted, float):
                self._numbers.labels(self._version).observe(reply.predicted)

    def note_version(self, version: str) -> None:
        """Another version's scores start afresh, or a new model would look like drift."""
        if version == self._version:
            return
        self._version = version
        for each in (self._model, self._scores, self._numbers):
            each.clear()
        self._model.labels(self._version).set(1)

    def text(self) -> bytes:
        return generate_latest(self._registry)


def _kind_of_status(reply: Prediction) -> str:
    if reply.predicted is not None:
        return PREDICTED if reply.status == PREDICTED else "partial"
    return next((kind for kind in _KINDS_OF_STATUS if reply.status.startswith(kind)), "other")

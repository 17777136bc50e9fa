"""What the server needs of a model, wherever that is."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Protocol

from ppdt_core.exports.predictions import Predictions
from ppdt_core.model.aims import Explain
from ppdt_miner.records import Record


class Scorer(Protocol):
    @property
    def version(self) -> int | str:
        """That of the model which answers now, or empty while it is unknown."""

    def submit(self, records: Sequence[Record], *, explain: Explain = False) -> Future[Predictions]:
        """It must not block. With no records, it checks that records could be scored."""

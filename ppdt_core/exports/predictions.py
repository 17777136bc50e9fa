"""Predictions, as Python has them and as the commands print them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.prediction import predicted
from ppdt_core.text import csv_text

PREDICTED = "ok"


@dataclass(frozen=True, eq=False)
class Predictions:
    ids: Sequence[str]
    statuses: Sequence[str]  # PREDICTED, why not, or without whose columns
    classes: Sequence[str]
    probabilities: NDArray[np.float64]  # (records, classes); NaN where there is no prediction
    # For each passing of control, how many records each party handled.
    steps: Sequence[Mapping[str, int]] = ()
    notes: Sequence[str] = ()
    reasons: Sequence[str] | None = None  # if asked for; empty where there is no prediction

    @property
    def predicted(self) -> list[str | None]:
        lacking = np.isnan(self.probabilities.sum(axis=1)).tolist()
        best = zip(predicted(self.probabilities).tolist(), lacking, strict=True)
        return [None if unknown else self.classes[k] for k, unknown in best]

    def csv(self) -> str:
        blank = [""] * len(self.classes)
        columns = (self.ids, self.predicted, self.statuses, self.probabilities.tolist())
        rows: Iterable[list[str | float]] = (
            [record, best or "", status, *(each if best else blank)]
            for record, best, status, each in zip(*columns, strict=True)
        )
        header = ["id", "predicted", "status", *(f"p_{c}" for c in self.classes)]
        if self.reasons is not None:
            header.append("reasons")
            rows = ([*row, why] for row, why in zip(rows, self.reasons, strict=True))
        return csv_text([header, *rows])

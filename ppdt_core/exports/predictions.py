"""Predictions, as Python has them and as the commands print them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.prediction import predicted
from ppdt_core.model.reasons import Reason, reasons_text
from ppdt_core.text import csv_text

PREDICTED = "ok"


@dataclass(frozen=True, eq=False)
class Predictions:
    """The answers for some records, in the order in which they were asked.

    `ids`, `predicted` and `statuses` have an item for each record. `probabilities` has a row for
    each record and a column for each of `classes`. A regression has `numbers` instead. Both arrays
    have NaN where there is no prediction.

    If reasons were asked for, `effects` has a list of `Reason` for each record, or None for one
    without a prediction. `reasons` has the same as text. `version` is that of the model that
    answered, `notes` are the run's warnings, and `csv()` gives what the command prints.
    """

    ids: Sequence[str]
    statuses: Sequence[str]  # PREDICTED, why not, or without whose columns
    classes: Sequence[str]
    probabilities: NDArray[np.float64]  # (records, classes); NaN where there is no prediction
    # For each passing of control, how many records each party handled.
    steps: Sequence[Mapping[str, int]] = ()
    notes: Sequence[str] = ()
    # Each record's reasons, if they were asked for. None for a record without a prediction.
    effects: Sequence[Sequence[Reason] | None] | None = None
    # Only a regression has these, and it has no classes. NaN where there is no prediction.
    numbers: NDArray[np.float64] | None = None
    version: int | None = None  # of the model at the parties

    @classmethod
    def of(
        cls,
        ids: Sequence[str],
        statuses: Sequence[str],
        classes: Sequence[str],
        outputs: NDArray[np.float64],
        steps: Sequence[Mapping[str, int]] = (),
        notes: Sequence[str] = (),
        effects: Sequence[Sequence[Reason] | None] | None = None,
    ) -> Self:
        """`outputs` has a column for each class, or with no classes one for the number."""
        numbers = None if classes else outputs.ravel()
        probabilities = outputs[:, : len(classes)]
        return cls(ids, statuses, classes, probabilities, steps, notes, effects, numbers)

    def part(self, first: int, end: int) -> Self:
        """Some consecutive records. The `steps` are of all together, so a part has none."""
        if end - first == len(self.ids):
            return self
        of_records = {
            name: values[first:end]
            for name, values in vars(self).items()
            if values is not None and name not in ("classes", "steps", "notes", "version")
        }
        return replace(self, steps=(), **of_records)

    @property
    def predicted(self) -> list[str | float | None]:
        """Each record's class, or in regression its number. None where there is no prediction."""
        if self.numbers is not None:
            return [None if math.isnan(number) else number for number in self.numbers.tolist()]
        lacking = np.isnan(self.probabilities.sum(axis=1)).tolist()
        best = zip(predicted(self.probabilities).tolist(), lacking, strict=True)
        return [None if unknown else self.classes[k] for k, unknown in best]

    @property
    def reasons(self) -> list[str] | None:
        """The `effects` as a line of text for each record, empty where there is no prediction."""
        if self.effects is None:
            return None
        return ["" if own is None else reasons_text(own, self.classes) for own in self.effects]

    def csv(self) -> str:
        blank = [""] * len(self.classes)
        columns = (self.ids, self.predicted, self.statuses, self.probabilities.tolist())
        rows: Iterable[list[str | float]] = (
            [record, "", status, *blank] if best is None else [record, best, status, *each]
            for record, best, status, each in zip(*columns, strict=True)
        )
        header = ["id", "predicted", "status", *(f"p_{c}" for c in self.classes)]
        if (reasons := self.reasons) is not None:
            header.append("reasons")
            rows = ([*row, why] for row, why in zip(rows, reasons, strict=True))
        return csv_text([header, *rows])

"""What one tree and boosted trees have in common, for use from Python."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError
from ppdt_core.exports.output import TreeFormat, formatted
from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.frames import Frame
from ppdt_core.model.importance import importance
from ppdt_core.model.prediction import predicted
from ppdt_core.model.tree import Tree

Whole = TypeVar("Whole", bound=Tree | Ensemble)


class ExportedModel(ABC, Generic[Whole]):
    def __init__(self, model: Whole) -> None:
        self._model = model

    @property
    @abstractmethod
    def classes(self) -> tuple[str, ...]:
        """The classes as text, in the order of the columns of `predict_proba`."""

    @property
    def importance(self) -> dict[str, float]:
        """Each tested column's share of the entropy that the tests remove, largest first."""
        return importance(self._model)

    @property
    def warnings(self) -> list[str]:
        """Why the model may be of little use."""
        return []

    def predict(self, frame: Frame) -> NDArray[np.object_]:
        """(rows,) each row's likeliest class, as text. See `predict_proba` for the frame."""
        return np.array(self.classes, object)[predicted(self.predict_proba(frame))]

    @abstractmethod
    def predict_proba(self, frame: Frame) -> NDArray[np.float64]:
        """(rows, classes) probabilities for a pandas data frame."""

    def export(
        self, format: str = "text", *, scores: bool = False, dialect: str | None = None
    ) -> str:
        """The model as text, json, sql, pmml or html. One tree also has rules and dot.

        With `scores` or a `dialect`, sql is a select list of the class and its probabilities.
        """
        if format not in list(TreeFormat):
            raise ConfigError(
                f"There is no format named {format!r}.", fix=f"Use one of {', '.join(TreeFormat)}."
            )
        return formatted(self._model, TreeFormat(format), scores=scores, dialect=dialect)

    def __str__(self) -> str:
        return self.export()

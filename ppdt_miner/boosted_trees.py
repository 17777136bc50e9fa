"""Whole boosted trees, for use from Python."""

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.frames import Frame, table_of
from ppdt_core.model.reasons import reasons
from ppdt_miner.exported_model import ExportedModel


class BoostedTrees(ExportedModel[Ensemble]):
    """An exported boosted model. It predicts on this machine, with no party involved.

    model = load_model("model.json")
    frame["risk"] = model.predict_proba(frame)[:, 1]
    """

    @property
    def classes(self) -> tuple[str, ...]:
        return self._model.classes

    def predict_proba(self, frame: Frame) -> NDArray[np.float64]:
        """(rows, classes) probabilities for a pandas data frame.

        The frame needs the columns that the trees test, in any order and letter case. A missing
        cell or an unseen category takes the branch that each test names for it.
        Raises DataError if a column is absent or holds another kind of value than in training.
        """
        return self._model.probabilities(table_of(frame, list(self._model.features().values())))

    def explain(self, frame: Frame) -> list[str]:
        """For each row, the columns that moved its score most."""
        return reasons(self._model, table_of(frame, list(self._model.features().values())))

    def __repr__(self) -> str:
        return f"<BoostedTrees label={self._model.label!r} trees={len(self._model.trees)}>"

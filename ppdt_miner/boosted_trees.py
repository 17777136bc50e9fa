"""Whole boosted trees, for use from Python."""

import numpy as np
from numpy.typing import NDArray

from ppdt_core.exports.xgboost.encoding import Encoding
from ppdt_core.model.frames import Frame
from ppdt_miner.exported_model import ExportedModel


class BoostedTrees(ExportedModel):
    """An exported boosted model. It predicts on this machine, with no party involved.

    model = load_model("model.json")
    frame["risk"] = model.predict_proba(frame)[:, 1]
    """

    @property
    def encoded_names(self) -> list[str]:
        """What each column of `encode` means, such as "age" or "colour = red".

        "age" is the number, or a date as days since 1970-01-01 in UTC. "colour = red" is 1 or 0.
        Both are NaN if the value is missing or was unseen in training. "colour is missing" is 1 in
        those cases and otherwise 0, and is there only if a test asks just that.
        """
        return list(Encoding(self._model).names)

    def encode(self, frame: Frame) -> NDArray[np.float32]:
        """(rows, encoded_names) input for the model that `export("xgboost")` gives.

        The frame is read as `predict_proba` reads it. Each number becomes the nearest float32 that
        is on the same side of every threshold, so that XGBoost takes the branches of `predict`.
        """
        return Encoding(self._model).matrix(self._table(frame))

    def __repr__(self) -> str:
        return f"<BoostedTrees label={self._model.label!r} trees={len(self._model.trees)}>"

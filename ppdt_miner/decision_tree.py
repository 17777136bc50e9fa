"""A whole tree, for use from Python."""

from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import DataError
from ppdt_core.exports.loading import load_exported
from ppdt_core.exports.one_score import tree_warnings
from ppdt_core.model.frames import Frame, table_of
from ppdt_core.model.prediction import probabilities, tested_features
from ppdt_core.model.reasons import reasons
from ppdt_core.model.tree import Tree
from ppdt_core.reports.svg import as_svg
from ppdt_miner.exported_model import ExportedModel


class DecisionTree(ExportedModel[Tree]):
    """An exported tree. It predicts on this machine, with no party involved.

    Printing it gives the text form, and a notebook shows it as a picture.

        tree = DecisionTree.load("tree.json")
        frame["predicted"] = tree.predict(frame)
    """

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file written with `--format json`. Raises DataError for any other."""
        if not isinstance(model := load_exported(Path(path)), Tree):
            raise DataError(
                f"{path} holds boosted trees, not one tree.",
                fix="Read it with ppdt_miner.load_model, which takes either kind.",
            )
        return cls(model)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._model.schema.classes

    @property
    def warnings(self) -> list[str]:
        return tree_warnings(self._model)

    def predict_proba(self, frame: Frame) -> NDArray[np.float64]:
        """(rows, classes) probabilities for a pandas data frame.

        The frame needs the columns that the tree tests, in any order and letter case. A missing
        cell or an unseen category follows every branch, weighted by its training rows.
        Raises DataError if a column is absent or holds another kind of value than in training.
        """
        return probabilities(self._model, table_of(frame, tested_features(self._model)))

    def explain(self, frame: Frame) -> list[str]:
        """For each row, the rule that applied."""
        return reasons(self._model, table_of(frame, tested_features(self._model)))

    def __repr__(self) -> str:
        nodes = sum(1 for _ in self._model.root.walk())
        return f"<DecisionTree label={self._model.schema.label!r} nodes={nodes}>"

    def _repr_svg_(self) -> str:
        return as_svg(self._model)

"""A whole tree, for use from Python."""

from os import PathLike
from pathlib import Path
from typing import Self

from ppdt_core.errors import DataError
from ppdt_core.exports.loading import load_exported
from ppdt_core.reports.svg import as_svg
from ppdt_miner.exported_model import ExportedModel


class DecisionTree(ExportedModel):
    """An exported tree. It predicts on this machine, with no party involved.

    Printing it gives the text form, and a notebook shows it as a picture.

        tree = DecisionTree.load("tree.json")
        frame["predicted"] = tree.predict(frame)
    """

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file written with `--format json`. Raises DataError for any other."""
        model = load_exported(Path(path))
        if model.is_boosted:
            raise DataError(
                f"{path} holds boosted trees, not one tree.",
                fix="Read it with ppdt_miner.load_model, which takes either kind.",
            )
        return cls(model)

    def __repr__(self) -> str:
        return f"<DecisionTree label={self._model.label!r} nodes={len(self._model.trees[0])}>"

    def _repr_svg_(self) -> str:
        return as_svg(self._model)

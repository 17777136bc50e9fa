"""Either kind of exported model."""

from os import PathLike
from pathlib import Path

from ppdt_core.exports.loading import load_exported
from ppdt_core.model.forest import Forest
from ppdt_miner.boosted_trees import BoostedTrees
from ppdt_miner.decision_tree import DecisionTree


def load_model(path: str | PathLike[str]) -> DecisionTree | BoostedTrees:
    """Read a file written with `--format json`. Raises DataError for any other."""
    return for_python(load_exported(Path(path)))


def for_python(model: Forest) -> DecisionTree | BoostedTrees:
    return BoostedTrees(model) if model.is_boosted else DecisionTree(model)

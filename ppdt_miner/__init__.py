"""The coordinator. The names below and the `ppdt-miner` command are public; see docs/python.md."""

from ppdt_core.errors import ConfigError, DataError, PartyLostError, PpdtError, RefusedError
from ppdt_core.exports.importance import Importance
from ppdt_core.exports.predictions import Predictions
from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_miner.boosted_trees import BoostedTrees
from ppdt_miner.check import Check
from ppdt_miner.client import Miner
from ppdt_miner.decision_tree import DecisionTree
from ppdt_miner.models import load_model
from ppdt_miner.training import Training

__all__ = [
    "BoostedTrees",
    "Check",
    "ConfigError",
    "DataError",
    "DecisionTree",
    "Evaluation",
    "Importance",
    "Miner",
    "PartyLostError",
    "PpdtError",
    "Predictions",
    "RefusedError",
    "Training",
    "Validation",
    "load_model",
]

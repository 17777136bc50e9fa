"""The coordinator. The names below and the `ppdt-miner` command are public.

docs/reference/python.md lists them. Of their members, those that the page or the docstring of the
class names are public. All other modules and members are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ppdt_core.errors import (
    AwaitingApprovalError,
    BusyError,
    ConfigError,
    DataError,
    DeadlineError,
    PartyLostError,
    PpdtError,
    QuotaError,
    RefusedError,
)

if TYPE_CHECKING:
    from ppdt_core.exports.importance import Importance
    from ppdt_core.exports.predictions import Predictions
    from ppdt_core.metrics.description import Description
    from ppdt_core.metrics.evaluation import Evaluation, Validation
    from ppdt_core.model.reasons import Reason
    from ppdt_miner.boosted_trees import BoostedTrees
    from ppdt_miner.check import Check
    from ppdt_miner.client import Miner
    from ppdt_miner.decision_tree import DecisionTree
    from ppdt_miner.models import load_model
    from ppdt_miner.records import Record
    from ppdt_miner.session import Session
    from ppdt_miner.training import Training
    from ppdt_miner.versions import ModelVersion

__all__ = [
    "AwaitingApprovalError",
    "BoostedTrees",
    "BusyError",
    "Check",
    "ConfigError",
    "DataError",
    "DeadlineError",
    "DecisionTree",
    "Description",
    "Evaluation",
    "Importance",
    "Miner",
    "ModelVersion",
    "PartyLostError",
    "PpdtError",
    "Predictions",
    "QuotaError",
    "Reason",
    "Record",
    "RefusedError",
    "Session",
    "Training",
    "Validation",
    "load_model",
]

# Each is imported when it is first used, so that `ppdt-miner --version` need not wait for them.
_MODULES = {
    "Importance": "ppdt_core.exports.importance",
    "Predictions": "ppdt_core.exports.predictions",
    "Description": "ppdt_core.metrics.description",
    "Evaluation": "ppdt_core.metrics.evaluation",
    "Validation": "ppdt_core.metrics.evaluation",
    "Reason": "ppdt_core.model.reasons",
    "BoostedTrees": "ppdt_miner.boosted_trees",
    "Check": "ppdt_miner.check",
    "Miner": "ppdt_miner.client",
    "DecisionTree": "ppdt_miner.decision_tree",
    "load_model": "ppdt_miner.models",
    "Record": "ppdt_miner.records",
    "Session": "ppdt_miner.session",
    "Training": "ppdt_miner.training",
    "ModelVersion": "ppdt_miner.versions",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # A type checker must still refuse a misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

"""# TRANSITION: use ppdt_core.model.forest and ppdt_core.learning.boosted_nodes."""

from typing import Any

from ppdt_core.learning.boosted_nodes import forest_of, grown_forest, named
from ppdt_core.model.forest import TreeNode as EnsembleNode
from ppdt_core.model.links import log_odds_link

__all__ = ["Ensemble", "EnsembleNode", "named", "probabilities_of"]


class Ensemble:
    @staticmethod
    def grown(schema: Any, baselines: Any, trees: Any) -> Any:
        return lambda rounds: grown_forest(schema, baselines, trees)

    @staticmethod
    def of(schema: Any, baselines: Any, trees: Any) -> Any:
        return lambda rounds: forest_of(schema, baselines, trees, rounds)


def probabilities_of(scores: Any, classes: int) -> Any:
    return log_odds_link(classes).apply(scores)

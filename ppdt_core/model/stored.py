"""# TRANSITION: use ppdt_core.jobs.stored."""

from typing import Any

from ppdt_core.jobs.stored import Piece, Shape
from ppdt_core.learning.nodes import finished_tree, tree_with_tests
from ppdt_core.model.forest import TreeNode as StoredNode

__all__ = ["BoostedModel", "Kept", "Model", "Piece", "Shape", "StoredNode", "whole"]
Kept = Piece


def whole(piece: Piece) -> Any:
    return piece.forest


class Model(Piece):
    @staticmethod
    def of_tree(job: Any, parties: Any, tree: Any) -> Any:
        return Piece.of(job, parties, finished_tree(tree.schema, tree.root))

    @staticmethod
    def of_nodes(job: Any, parties: Any, schema: Any, nodes: Any, tests: Any) -> Any:
        return Piece.of(job, parties, tree_with_tests(schema, nodes, tests))


class BoostedModel(Piece):
    @staticmethod
    def of_ensemble(job: Any, parties: Any, forest: Any, holders: Any = None) -> Any:
        return Piece.of(job, parties, forest(job.training.boost), holders)

"""# TRANSITION: import Node and Split from ppdt_core.learning.nodes."""

from dataclasses import dataclass

from ppdt_core.learning.nodes import Node, Split
from ppdt_core.model.schema import Schema

__all__ = ["Node", "Split", "Tree"]


@dataclass(frozen=True, eq=False)
class Tree:
    schema: Schema
    root: Node
